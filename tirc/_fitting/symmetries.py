"""Solutions that fit equally well, by a sign, a phase or an exchange, and the one to report."""

import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from .._data.arrays import Floats, quietly
from .._expr.evaluation import evaluate_with_gradient
from .._expr.tree import Expression, Node, constant, contains, indices, nodes, replaced, unsigned
from .solver import Solver, Values

TIED = 1e-7  # of the error
MOST_PAIRED = 12  # nonlinear constants; among more, only like terms are exchanged


@quietly
def plainest(solver: Solver, values: Values) -> tuple[Values, Values | None]:
    """The solution with the fewest minuses, the least phases and the larger constants first.

    With it comes another that differs in more than signs and phases, if there is one.
    """
    phases = _phase_periods(solver, values)
    others = [i for i in range(len(values)) if i not in phases]
    order = sorted(others, key=lambda i: i not in solver.nonlinear)

    def rank(trial: Floats) -> tuple[float, ...]:
        turns = sum(abs(trial[i]) / period for i, period in phases.items())
        sizes = (-float(f"{trial[i]:.5g}") for i in order)
        minuses = (
            int(np.count_nonzero(trial[some] < 0))
            for some in (others, [i for i in solver.nonlinear if i in others])
        )
        return *minuses, round(turns, 5), *sizes

    best, error = np.array(values), solver.refine(values, 0).error
    tied = best[None]
    # Rounding adds to the residuals, and not to their squares.
    most = (math.sqrt(error * (1 + TIED)) + 100 * math.sqrt(solver.data.rounding)) ** 2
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


def _variants(solver: Solver, values: Floats, phases: dict[int, float]) -> Iterator[Floats]:
    """The linear constants are solved for afterwards."""
    free = solver.nonlinear
    pairs = [list(pair) for pair in combinations(free, 2)] if len(free) <= MOST_PAIRED else []
    for flipped in [[i for i in free if values[i] < 0], *([i] for i in free), *pairs]:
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
    """The constants of two terms that differ in nothing else."""

    def shape(term: Node) -> Node:
        places = {index: constant(place) for place, index in enumerate(indices(term, "constant"))}
        return replaced(unsigned(term)[1], "constant", places)

    for node in nodes(tree):
        if node.kind in ("sum", "product", "min", "max"):
            terms = [(shape(t), indices(t, "constant")) for t in node.children if t.children]
            yield from ((a, b) for (p, a), (q, b) in combinations(terms, 2) if a and p == q)


def _phase_periods(solver: Solver, values: Values) -> dict[int, float]:
    """For each constant that shifts a wave's angle alike on all rows."""
    periods = {}
    for node in nodes(solver.tree):
        if node.kind in ("sin", "cos", "tan") and contains(node, "constant"):
            angle = Expression(node.children[0], values)
            slopes = evaluate_with_gradient(angle, solver.data.thinned(50).X)[1]
            for i in indices(node, "constant"):
                if slopes[i, 0] and np.allclose(slopes[i], slopes[i, 0], atol=0):
                    periods[i] = 2 * math.pi / abs(slopes[i, 0])
    return periods
