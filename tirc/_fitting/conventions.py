"""Of solutions that draw the same curve, picks the one whose constants mean what they are called.

The rules are the catalogue's mirrors. One applies to any formula that has constants of its
names, and whose values it leaves as they are.
"""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.columns import Flags
from .._expr.curves import CURVES, Mirror
from .._expr.evaluation import evaluate
from .._expr.folding import folded, largest_category
from .._expr.parsing import parse_quietly
from .._expr.tree import Expression, Node, column, replaced
from .batch import Batch
from .solver import SAME_VALUE, Solution, Start, Values

MOST_READINGS = 200  # of one mirror, among numbered constants
POSITIVE = dict.fromkeys(name for curve in CURVES.values() for name in curve.positive.split())
MIRRORS = (
    *dict.fromkeys(mirror for curve in CURVES.values() for mirror in curve.mirrors),
    *(Mirror(name, name, f"-{name}") for name in POSITIVE),
)


class _Rule(NamedTuple):
    """A mirror for one formula. The columns of its trees are that formula's constants."""

    positive: Node
    images: dict[int, Node]


@quietly
def conventional(solution: Solution, names: Sequence[str], start: Start | None = None) -> Solution:
    """Mirrors a solution to its usual form, unless its bounds or its `start` say otherwise."""
    solver, twin, start = solution.solver, solution.twin, start or {}
    if not (twin or _rules((*dict.fromkeys(names),))):
        return solution
    codes = largest_category(solver.tree, solver.data.schema.group_codes)
    if codes is None and not twin:
        row = np.array([solution.values, [start.get(i, np.nan) for i in range(solver.count)]])
        signs = (_value(rule.positive, row).tolist() for rule in _rules(tuple(names)))
        if not any(found < 0 and not begun < 0 for found, begun in signs):
            return solution
    fold = folded(solver.tree, codes)
    bounds = np.stack([fold.matrix(ends) for ends in solver.ends.T], axis=2)
    names = [names[index] for index in fold.indices.max(axis=0, initial=-1)]

    def usual(values: Values, start: Start) -> Values:
        begun = fold.matrix([start.get(index, np.nan) for index in range(solver.count)])
        matrix = _mirrored(fold.matrix(values), names, begun, bounds, ~fold.is_own, predict)
        return (*fold.values(matrix).tolist(),)

    def predict(matrix: Floats) -> Floats:
        return solver.predict(fold.values(matrix), solver.data)

    values = usual(solution.values, start)
    # The twin is no news if it only exchanges names and signs.
    if twin and np.allclose(usual(twin, {}), values, 1e-3, 0):
        twin = solution.values if np.allclose(twin, values, 1e-3, 0) else twin
        sizes = np.sort(np.abs([twin, values]))
        twin = None if np.allclose(sizes[0], sizes[1], 1e-3, 0) else twin
    root = solution.root if values == solution.values else solver.measure(values).root
    return solution._replace(values=values, root=root, twin=twin)


def aligned(batch: Batch, matrix: Floats, names: Sequence[str], start: Floats) -> Floats:
    """Mirrors each label's own fit, so that a constant means the same in all labels."""

    def sizes(matrix: Floats) -> Floats:
        return np.sqrt(batch.linearised(matrix)[0]) + math.sqrt(batch.data.variation)

    return _mirrored(matrix, names, start, batch.bounds, np.zeros(len(names), bool), sizes)


@quietly
def turned(names: Sequence[str], matrix: Floats) -> set[str]:
    """Returns the constants of direction that some groups defy by swapping top and bottom."""
    signs = ((name, _value(rule.positive, matrix) < 0) for name, rule in _turns(names))
    return {name for name, is_wrong in signs if is_wrong.any() and not is_wrong.all()}


@quietly
def facing_alike(names: Sequence[str], matrix: Floats, is_own: Flags) -> Iterator[Floats]:
    """Yields the labels' curves with one sign of a shared direction, whose mean may well be 0."""
    for name, rule in _turns(names):
        is_falling = matrix[:, names.index(name)] < 0
        if not is_own[names.index(name)] and is_falling.any() and not is_falling.all():
            yield np.where(is_falling[:, None], _image(rule, matrix), matrix)


def _turns(names: Sequence[str]) -> Iterator[tuple[str, _Rule]]:
    """Yields each constant of direction, with the mirror that changes its sign."""
    for curve in (curve for curve in CURVES.values() if curve.direction in names):
        for mirror in curve.mirrors:
            yield from ((curve.direction, rule) for rule in _readings(mirror, names))


@quietly
def _mirrored(
    matrix: Floats,
    names: Sequence[str],
    start: Floats,
    bounds: Floats,
    is_shared: Flags,
    outcome: Callable[[Floats], Floats],
) -> Floats:
    """Applies each rule to the rows that break it, where that leaves the `outcome` as it is."""
    for rule in _rules(tuple(names)):
        is_wrong = (_value(rule.positive, matrix) < 0) & ~(_value(rule.positive, start) < 0)
        if not is_wrong.any():
            continue
        image = _image(rule, matrix)
        is_within = (bounds[..., 0] <= image) & (image <= bounds[..., 1])
        is_allowed = (np.isfinite(image) & is_within).all(axis=1)
        if not is_shared[[*rule.images]].any():
            image = np.where((is_wrong & is_allowed)[:, None], image, matrix)
        elif is_wrong.mean() <= 0.5 or not is_allowed.all() or np.ptp(image[:, is_shared], 0).any():
            continue  # the labels can only turn together
        before = outcome(matrix)
        if np.abs(outcome(image) - before).max() <= SAME_VALUE * np.abs(before).max():
            matrix = image
    return matrix


def _image(rule: _Rule, matrix: Floats) -> Floats:
    image = matrix.copy()
    for index, tree in rule.images.items():
        image[:, index] = _value(tree, matrix)
    return image


def _value(tree: Node, matrix: Floats) -> Floats:
    return evaluate(Expression(tree, ()), matrix)


@lru_cache(maxsize=256)
def _rules(names: tuple[str, ...]) -> list[_Rule]:
    return [rule for mirror in MIRRORS for rule in _readings(mirror, names)]


def _readings(mirror: Mirror, names: Sequence[str]) -> Iterator[_Rule]:
    """Yields a rule for each way in which the mirror's constants are among these names.

    A curve's constants are numbered, or gain an underscore, where their names are taken.
    """
    usual = mirror.constants.split()
    choices = [
        [i for i, name in enumerate(names) if re.fullmatch(rf"{each}(_?\d+)?_*", name)]
        for each in usual
    ]
    for chosen in islice(product(*choices), MOST_READINGS):
        columns = dict(enumerate(map(column, chosen)))
        positive, *images = (
            replaced(parse_quietly(text, usual).tree, "column", columns)
            for text in (mirror.positive, *mirror.images.split(","))
        )
        yield _Rule(positive, dict(zip(chosen, images, strict=True)))
