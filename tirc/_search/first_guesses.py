"""Models that can be read off the data, with which the default search starts."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from .. import _core
from .._data.arrays import Floats, quietly
from .._data.table import Table
from .._formula.functions import CODES
from .._formula.tir import Tir, make_term
from .presets import Settings

MOST_COLUMNS = 200  # in one regression


@quietly
def first_guesses(sample: Table, columns: Sequence[int], settings: Settings) -> list[Tir]:
    """Only what the settings allow."""
    if "id" not in settings.functions:
        return []
    low, high = settings.exponents
    ranked = _by_correlation(sample, columns)
    guesses = [*_linear_models(ranked, settings), *_power_laws(sample, ranked)]
    return [
        guess
        for guess in guesses
        if guess.g in settings.outer_functions
        and all(low <= power <= high for term in guess.p for power in term.exponents.values())
    ]


def _by_correlation(sample: Table, columns: Sequence[int]) -> list[int]:
    def standard(x: Floats) -> Floats:
        scaled: Floats = x / np.abs(x).max(axis=0)  # so that squares cannot overflow
        scaled -= scaled.mean(axis=0)
        scaled /= np.sqrt(np.einsum("i...,i...", scaled, scaled))
        return scaled

    strengths = np.abs(np.einsum("ij,i", standard(sample.X[:, columns]), standard(sample.y)))
    return [columns[i] for i in np.argsort(-strengths, kind="stable")]


def _linear_models(ranked: Sequence[int], settings: Settings) -> Iterator[Tir]:
    terms = [make_term((CODES["id"], ((column, 1),))) for column in ranked[: settings.max_terms]]
    return (Tir(tuple(terms[:count])) for count in range(1, len(terms) + 1))


def _power_laws(sample: Table, ranked: Sequence[int]) -> Iterator[Tir]:
    """Regressing log|y| on log|x| gives the exponents of a product; under sqrt, also halves."""
    most = min(MOST_COLUMNS, len(sample.y) // 2)
    columns = sorted(itertools.islice((i for i in ranked if sample.X[:, i].all()), most))
    if not (columns and sample.y.all()):
        return
    logs = np.asfortranarray(np.log(np.abs(sample.X[:, columns])))
    slopes = _core.solve_ols(logs, np.log(np.abs(sample.y)), sample.weights)[0]
    for g, multiple in (("id", 1), ("sqrt", 2)):
        powers = zip(columns, np.rint(multiple * slopes).tolist(), strict=True)
        if factors := tuple((column, int(power)) for column, power in powers if power):
            yield Tir((make_term((CODES["id"], factors)),), g=g)
