"""What the units tell a search: each variable's dimension, and the products that are consistent."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._data.quantities import parse_unit
from .._data.units import Units
from .._engines import MAX_BASE_UNITS
from .._formula.tir import Factors

MOST_SUBSETS = 4000
MOST_MONOMIALS = 100
HIGHEST_POWER = 6


class Dimensions(NamedTuple):
    exponents: Floats  # of the base units, in a row for each variable and then one for y
    pure_numbers: list[Factors]  # products without a dimension, the smallest first
    like_y: list[Factors]  # products with y's


def base_exponents(units: Units, columns: int) -> Floats:
    """A row for each column, and one for y. One without a unit counts as a pure number."""
    texts = [*units.columns, *[None] * (columns - len(units.columns)), units.y]
    found = [parse_unit(text or "").dimensionality for text in texts]
    bases = sorted({base for own in found for base in own})
    if len(bases) > MAX_BASE_UNITS:
        raise ValueError(
            f"the units have {len(bases)} base dimensions; the limit is {MAX_BASE_UNITS}"
        )
    exponents = np.zeros((len(found), MAX_BASE_UNITS))
    exponents[:, : len(bases)] = [[own.get(base, 0) for base in bases] for own in found]
    return exponents


def dimensions_of(exponents: Floats, columns: Sequence[int], plain: int) -> Dimensions:
    """For the engine's variables, of which only the first `plain` enter products."""
    own = exponents[[*columns, -1]]
    pure_numbers, like_y = [], []
    for subset, powers in _circuits(own[[*range(plain), -1]]):
        factors = tuple(zip(subset, powers, strict=True))
        if subset[-1] < plain:
            pure_numbers.append(factors)
        elif len(subset) > 1 and abs(powers[-1]) == 1:
            like_y.append(tuple((i, -power * powers[-1]) for i, power in factors[:-1]))
    smallest = (
        sorted(found, key=lambda factors: sum(abs(power) for _, power in factors))[:MOST_MONOMIALS]
        for found in (pure_numbers, like_y)
    )
    return Dimensions(own, *smallest)


def _circuits(exponents: Floats) -> Iterator[tuple[tuple[int, ...], list[int]]]:
    """Sets of rows that cancel, with whole powers, while no smaller set of them does."""
    count, rank = len(exponents), np.linalg.matrix_rank(exponents)
    subsets = itertools.chain(
        *(itertools.combinations(range(count), k + 1) for k in range(rank + 1))
    )
    for subset in itertools.islice(subsets, MOST_SUBSETS):
        vectors, singular, _ = np.linalg.svd(exponents[list(subset)])
        if (
            len(subset) - np.count_nonzero(singular > 1e-9) != 1
            or np.abs(vectors[:, -1]).min() < 1e-9
        ):
            continue
        ratios = vectors[:, -1] / np.abs(vectors[:, -1]).min() * math.copysign(1, vectors[0, -1])
        for powers in (ratios * multiple for multiple in (1, 2, 3)):
            if np.allclose(powers, np.rint(powers)) and np.abs(powers).max() < HIGHEST_POWER + 0.5:
                yield subset, np.rint(powers).astype(int).tolist()
                break
