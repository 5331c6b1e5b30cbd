"""Solutions that fit equally well, by a sign, phase, alias or exchange, and the one to report."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.definitions import expanded
from .._expr.evaluation import evaluate, evaluate_with_gradient
from .._expr.tree import Expression, Node, constant, contains, indices, nodes, replaced, unsigned
from .solver import MOST_PROBED, MOST_STEPS, NEGLIGIBLE, TOLERANCE, Solver, Values

WAVES = ("sin", "cos")


@quietly
def plainest(solver: Solver, values: Values) -> tuple[Values, Values | None]:
    """Returns the plainest of the solutions that fit as well as this one, and a rival to it.

    The plainest has the fewest minuses, then the least phases, then its larger constants first. The
    rival differs in more than signs and phases, and is None if there is no such solution.
    """
    phases = _phase_periods(solver, values)
    others = [i for i in range(len(values)) if i not in phases]
    order = sorted(others, key=lambda i: i not in solver.nonlinear)

    def rank(trial: Floats) -> tuple[float, ...]:
        turns = sum(abs(trial[i]) / period for i, period in phases.items())
        sizes = (-float(f"{trial[i]:.5g}") for i in order)
        minuses = [i for i in others if trial[i] < 0]
        return len(minuses), len({*minuses} & {*solver.nonlinear}), round(turns, 5), *sizes

    best, error = np.array(values), solver.refine(values, 0).error
    tied = best[None]
    # Rounding adds to the residuals, and not to their squares.
    most = (math.sqrt(error * (1 + NEGLIGIBLE)) + 100 * math.sqrt(solver.data.rounding)) ** 2
    for _ in range(4 * len(values) if error < math.inf else 0):
        trials = np.array([best, *_variants(solver, best, phases)])
        errors = solver.fitter.refine(trials, 0, 0)
        tied = np.vstack([best, trials[errors <= most]])
        if rank(plainer := min(tied, key=rank)) >= rank(best):
            break
        best = plainer
    rivals = [
        tuple(trial.tolist())
        for trial in tied
        if rank(trial)[0] == rank(best)[0]
        and not np.allclose(np.abs(trial[others]), np.abs(best[others]), rtol=1e-3, atol=0)
    ]
    return tuple(best.tolist()), rivals[0] if rivals else None


def angles(tree: Node) -> list[Node]:
    """Lists the distinct angles of the tree's waves that have both a constant and a column."""
    found = {node.children[0]: None for node in nodes(expanded(tree)) if node.kind in WAVES}
    return [angle for angle in found if contains(angle, "constant") and contains(angle, "column")]


@quietly
def slower_aliases(angle: Expression, X: Floats) -> list[Floats]:
    """Returns constants with which the angle turns by less than half a circle between rows.

    On a grid, whole turns between neighbours leave a wave as it is. There are two such sets, for
    the angle and for its negative, and none if the angle is that slow already.
    """
    found, excess = evaluate(angle, X), np.zeros(len(X))
    for column in indices(angle.tree, "column"):
        levels = np.unique(X[:, column])
        gaps = np.diff(levels)
        spacing = gaps[gaps > NEGLIGIBLE * np.ptp(levels)].min(initial=np.inf)
        moved = X.copy()
        moved[:, column] += spacing
        turns = np.rint(np.median(evaluate(angle, moved) - found) / math.tau)
        if np.isfinite(spacing * turns):
            excess += math.tau * turns * np.rint(X[:, column] / spacing - levels[0] / spacing % 1)
    if not (excess.any() and np.isfinite(found).all()):
        return []
    own = indices(angle.tree, "constant")
    aliases = np.tile(angle.values, (2, 1))
    for alias, sign in zip(aliases, (1, -1), strict=True):
        solver = Solver(angle, Dataset(X, sign * (found - excess), None))
        # No gradient leads a wavelength to its other sign.
        starts = alias * np.vstack([np.ones(len(alias)), 1 - 2 * np.eye(len(alias))[own]])
        errors = solver.refine_each(starts, MOST_STEPS, TOLERANCE)
        alias[own] = starts[errors.argmin(), own]
    return [*aliases]


def _variants(solver: Solver, values: Floats, phases: dict[int, float]) -> Iterator[Floats]:
    """Yields the values with signs flipped, constants exchanged, or a phase turned.

    The linear constants are left to be solved for afterwards.
    """
    free = solver.nonlinear
    pairs = [list(pair) for pair in combinations(free, 2)] if len(free) <= MOST_PROBED else []
    minuses = [i for i in free if values[i] < 0]
    for flipped in [minuses, [*{*minuses, *phases}], *([i] for i in free), *pairs]:
        mirrored = values.copy()
        mirrored[flipped] *= -1
        yield mirrored
    for first, second in [*(([i], [j]) for i, j in pairs), *_like_terms(solver.tree)]:
        exchanged = values.copy()
        exchanged[first], exchanged[second] = values[second], values[first]
        yield exchanged
    for i, period in phases.items():
        for shift in (0, period / 2) if math.isfinite(values[i]) else ():
            turned = values.copy()
            turned[i] = math.remainder(values[i] + shift, period)
            yield turned


def _like_terms(tree: Node) -> Iterator[tuple[list[int], list[int]]]:
    """Yields the indices of the constants of each two terms that differ in nothing else."""

    def shape(term: Node) -> Node:
        renumbered = {old: constant(new) for new, old in enumerate(indices(term, "constant"))}
        return replaced(unsigned(term)[1], "constant", renumbered)

    for node in nodes(tree):
        if node.kind in ("sum", "product", "min", "max"):
            terms = [(shape(t), indices(t, "constant")) for t in node.children if t.children]
            yield from ((a, b) for (p, a), (q, b) in combinations(terms, 2) if a and p == q)


def _phase_periods(solver: Solver, values: Values) -> dict[int, float]:
    """Returns the period of each constant that shifts a wave's angle alike on all rows."""
    periods = {}
    for node in nodes(solver.tree):
        if node.kind in ("sin", "cos", "tan") and contains(node, "constant"):
            angle = Expression(node.children[0], values)
            slopes = evaluate_with_gradient(angle, solver.data.thinned(50).X)[1]
            for i in indices(node, "constant"):
                if slopes[i, 0] and np.allclose(slopes[i], slopes[i, 0], atol=0):
                    periods[i] = 2 * math.pi / abs(slopes[i, 0])
    return periods
