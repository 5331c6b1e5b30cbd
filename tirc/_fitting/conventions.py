"""Of solutions that draw the same curve, picks the one whose constants mean what they are called.

The rules are the catalogue's mirrors. One applies to any formula that has constants of its
names, and whose values it leaves as they are.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._expr.curves import CURVES, Mirror
from .._expr.evaluation import evaluate
from .._expr.parsing import parse_curve, parse_quietly
from .._expr.tree import Expression, Node, column, replaced
from .sharing import GroupFitter, shared_in
from .solver import Solution

SAME = 1e-9  # of the largest prediction
MOST_READINGS = 200  # of one mirror, among numbered constants
MIRRORS = (
    *dict.fromkeys(mirror for curve in CURVES.values() for mirror in curve.mirrors),
    *dict.fromkeys(
        Mirror(name, name, f"-{name}")
        for curve in CURVES.values()
        for name in curve.positive.split()
    ),
)


class _Rule(NamedTuple):
    """A mirror for one formula. The columns of its trees are that formula's constants."""

    positive: Node
    images: dict[int, Node]


@quietly
def conventional(
    solution: Solution, names: Sequence[str], start: Mapping[int, float] | None = None
) -> Solution:
    """Within its bounds. A convention that the `start` itself breaks is waived."""
    values = _mirrored(solution, names, start or {})
    # The twin is no news if it only exchanges names and signs.
    twin = solution.twin
    if twin and np.allclose(_mirrored(solution._replace(values=twin), names, {}), values, 1e-3, 0):
        twin = solution.values if np.allclose(twin, values, 1e-3, 0) else twin
        sizes = np.sort(np.abs([twin, values]))
        twin = None if np.allclose(sizes[0], sizes[1], 1e-3, 0) else twin
    if values == solution.values:
        return solution._replace(twin=twin)
    root = solution.solver.measure(values).jacobian_root
    return solution._replace(values=values, jacobian_root=root, twin=twin)


def align(fitter: GroupFitter, names: Sequence[str], start: Mapping[int, float]) -> None:
    """So that a constant means the same in all groups, before any is shared."""
    for matrix in (fitter.separate, fitter.pooled) if _rules(tuple(names)) else ():
        solution = fitter.apart.measure(tuple(matrix.ravel().tolist()))
        matrix[:] = np.reshape(_mirrored(solution, names, start), matrix.shape)


@quietly
def turned(names: Sequence[str], matrix: Floats) -> set[str]:
    """The constants of direction against which some groups run, by a swapped top and bottom."""
    signs = ((name, _value(rule.positive, matrix) < 0) for name, rule in _turns(names))
    return {name for name, is_wrong in signs if is_wrong.any() and not is_wrong.all()}


@quietly
def facing_alike(names: Sequence[str], matrix: Floats, is_shared: Sequence[bool]) -> list[Floats]:
    """Starts with the groups' curves, but one sign of a shared direction, whose mean may be 0."""
    starts = []
    for name, rule in _turns(names):
        is_falling = matrix[:, names.index(name)] < 0
        if is_shared[names.index(name)] and is_falling.any() and not is_falling.all():
            starts.append(image := matrix.copy())
            for place, tree in rule.images.items():
                image[is_falling, place] = _value(tree, matrix)[is_falling]
    return starts


def _turns(names: Sequence[str]) -> Iterator[tuple[str, _Rule]]:
    """Each constant of direction, with the mirror that changes its sign."""
    for curve in (curve for curve in CURVES.values() if curve.direction in names):
        for mirror in curve.mirrors:
            yield from ((curve.direction, rule) for rule in _readings(mirror, names))


def check_direction(
    names: Sequence[str],
    matrix: Floats,
    errors: Floats,
    held: Collection[str],
    shared: Collection[str],
) -> None:
    """Refuses a curve that is held to run against the data, or against one group's.

    `matrix` has each group's values, and `held` the constants that may not change their signs.
    """
    for title, curve in CURVES.items():
        name = curve.direction
        if name not in (*held, *shared) or not set(parse_curve(title).constants) <= set(names):
            continue
        for text in (*(mirror.positive for mirror in curve.mirrors), *curve.positive.split()):
            words = re.findall(r"\w+", text)
            if all(word in held for word in words):
                continue
            values = _value(parse_quietly(text, names).tree, matrix)
            if name in held and (values < 0).all():
                raise ValueError(
                    f"with the constants that are held, {title} fits only with a negative {text}; "
                    f"the sign of {name} says whether it rises or falls, so fit it with "
                    f"{name} free, or give it the other sign in fixed or bounds"
                )
            # A flat group has either sign, by chance.
            doubt = 3 * np.hypot.reduce(errors[:, [*map(names.index, words)]], axis=1)
            if (values < -doubt).any() and (values >= 0).any():
                raise ValueError(
                    f"{title} fits some groups only with a negative {text}; the sign of {name} "
                    f"says whether a group rises or falls, so do not share or hold {name}, or fix "
                    f"each group's {name}[label] with its own sign"
                )


@quietly
def _mirrored(
    solution: Solution, names: Sequence[str], start: Mapping[int, float]
) -> tuple[float, ...]:
    if not (rules := _rules(tuple(names))):
        return solution.values
    solver, matrix = solution.solver, np.reshape(solution.values, (-1, len(names)))
    begun = np.reshape([start.get(place, np.nan) for place in range(matrix.size)], matrix.shape)
    shared, before = np.flatnonzero(shared_in(solution)), None
    for rule in rules:
        is_wrong = (_value(rule.positive, matrix) < 0) & ~(_value(rule.positive, begun) < 0)
        if not is_wrong.any():
            continue
        image = matrix.copy()
        for place, tree in rule.images.items():
            image[:, place] = _value(tree, matrix)
        if solver.bounds is not None:
            low, high = solver.bounds.T.reshape(2, *matrix.shape)
            is_allowed = ((low <= image) & (image <= high)).all(axis=1)
        else:
            is_allowed = np.isfinite(image).all(axis=1)
        if rule.images.keys().isdisjoint(shared.tolist()):
            image = np.where((is_wrong & is_allowed)[:, None], image, matrix)
        elif is_wrong.mean() <= 0.5 or not is_allowed.all() or np.ptp(image[:, shared], 0).any():
            continue  # the groups can only turn together
        before = solution.predict(solver.data) if before is None else before
        after = solver.predict(tuple(image.ravel().tolist()), solver.data)
        if np.abs(after - before).max() <= SAME * np.abs(before).max():
            matrix = image
    return tuple(matrix.ravel().tolist())


def _value(tree: Node, matrix: Floats) -> Floats:
    return evaluate(Expression(tree, ()), matrix)


@lru_cache(maxsize=256)
def _rules(names: tuple[str, ...]) -> list[_Rule]:
    return [rule for mirror in MIRRORS for rule in _readings(mirror, names)]


def _readings(mirror: Mirror, names: Sequence[str]) -> Iterator[_Rule]:
    """A curve's constants are numbered, or gain an underscore, where their names are taken."""
    usual = mirror.constants.split()
    choices = [
        [i for i, name in enumerate(names) if re.fullmatch(rf"{each}(_?\d+)?_*", name)]
        for each in usual
    ]
    for places in islice(product(*choices), MOST_READINGS):
        columns = dict(enumerate(map(column, places)))
        positive, *images = (
            replaced(parse_quietly(text, usual).tree, "column", columns)
            for text in (mirror.positive, *mirror.images.split(","))
        )
        yield _Rule(positive, dict(zip(places, images, strict=True)))
