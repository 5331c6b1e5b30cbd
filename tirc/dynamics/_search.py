"""Searches for the system whose solution explains the rows best for its price.

A *law* has a sum of terms for each state. The search rewrites one sum at a time. Near a law's
solution, the effect of any further term is linear in its weight, so one integration turns the
choice of terms into a regression. The best few choices are then fitted in full. As in a fit, this
begins on short pieces and ends on whole runs.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice, permutations, product, repeat, starmap
from typing import Any, NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._expr.evaluation import evaluate
from .._expr.size import tree_size
from .._expr.tree import Expression, Node, constant, replaced, total
from ._shooting import NATS, Shooter, Trial
from ._subsets import best_subsets
from ._terms import price

Law = Sequence[Sequence[Expression]]
# Laws for one state at each rewriting; laws that go on to longer pieces; rounds of rewriting on one
# length of pieces; and steps of a fit.
TRIED, KEPT, ROUNDS, STEPS = 4, 6, 8, 8
WORTHS = (4, 6, 15, 60)  # the slopes of a smooth path are taken as so many independent values


class Candidate(NamedTuple):
    nats: float
    law: Law
    trial: Trial


class LawSearch:
    """The laws that have been fitted on the present pieces, and the ways to get better ones."""

    def __init__(self, shooter: Shooter, terms: list[Expression], columns: int, size: int) -> None:
        self.shooter, self.terms, self.columns, self.max_size = shooter, terms, columns, size
        self.courses, self.fitted, self.leaders = shooter.courses, dict[Any, Any](), list[Any]()

    def rounds(self, smooth: Floats, rates: Floats, cuts: list[Any]) -> Iterator[None]:
        """Searches from laws for the `rates` of a smooth path, and yields before each round."""
        starts = zip(self._first_laws(smooth, rates), repeat(self.courses.path))
        for edges in cuts:
            self.fitted, rewritten = {}, set[float]()
            for law, path in [(c.law, c.trial.path) for c in self.leaders[:KEPT]] or starts:
                self._fit(law, path, edges)
            for _ in range(ROUNDS):
                ranked = sorted((c for c in self.fitted.values() if c.nats < math.inf), key=NATS)
                self.leaders = ranked or self.leaders
                yield
                for leader in [each for each in ranked[:2] if each.nats not in rewritten][:1]:
                    rewritten.add(leader.nats)
                    for state in range(len(rates.T)):
                        leader = min([leader, *self._rewrite(leader, state)], key=NATS)
            # On longer pieces, luck would decide which of several chaotic laws keeps on course.
            if ranked and ranked[0].trial.is_chaotic:
                return

    def _first_laws(self, smooth: Floats, rates: Floats) -> Iterator[Law]:
        """Regresses each state's rates on the terms, both as they are and over their noise."""
        terms, noise = self._usable(smooth), np.hypot(1, smooth / self.shooter.noise.knees).T
        values = np.array([evaluate(term, np.c_[smooth, self.courses.known]) for term in terms])
        for worth, sizes in product(np.minimum(WORTHS, len(smooth)), [noise**0, noise]):
            rows = [((values / s).T, rates[:, :0], rates[:, i] / s) for i, s in enumerate(sizes)]
            yield [next(self._sums(terms, (), *each, worth)) for each in rows]

    def _fit(self, law: Law, path: Floats, edges: tuple[int, ...]) -> Any:
        """Fits a law in pieces that start on the path, and keeps it."""
        trial = self.shooter.refine(trial_of(law, path, edges), STEPS)
        values = iter(trial.values.tolist())
        law = [[Expression(t, (*islice(values, len(old)),)) for t, old in terms] for terms in law]
        # A term that several states have, as in a reaction, is chosen only once.
        nats = trial.nats + math.fsum(price(tree, self.columns) for tree in dict(chain(*law)))
        return self.fitted.setdefault(_key(law), Candidate(nats, law, trial))

    def _usable(self, path: Floats) -> list[Expression]:
        """Returns the terms that have values wherever an integration along this path may stray."""
        error = self.shooter.tolerance * self.shooter.noise.sizes
        table = np.vstack([np.c_[path + k * error, self.courses.known] for k in (-1, 0, 1)])
        return [term for term in self.terms if np.abs(evaluate(term, table)).max() < 1e100]

    def _sums(self, terms: list[Expression], known: Any, *regression: Any) -> Iterator[Any]:
        """Yields the sums that a regression on the terms' columns chooses, best first."""
        prices = np.array([price(tree, self.columns) * (tree not in known) for tree, _ in terms])
        prices += [self.shooter.price * len(values) for _, values in terms]
        for chosen, weights in best_subsets(prices, *regression):
            own = {terms[i].tree: (weights[k], *terms[i].values[1:]) for k, i in enumerate(chosen)}
            if len(own) == len(chosen) and tree_size(total(own)) <= self.max_size:
                yield [Expression(t, own[t]) for t in sorted(own, key=lambda t: (own[t][0] < 0, t))]

    def _rewrite(self, leader: Candidate, state: int) -> list[Candidate]:
        """Fits the laws that differ from the leader in one state's sum, and promise most."""
        (_, _, edges, path, *_), law, count = leader.trial, leader.law, self.courses.counts.sum()
        before, after = law[:state], law[state + 1 :]
        idle = ((t, (0.0, *v[1:])) for t, v in self._usable(path) if t not in dict(law[state]))
        terms = [*law[state], *starmap(Expression, idle)]
        wide, target, slopes = self.shooter.shoot(trial_of([*before, terms, *after], path, edges))
        first = sum(len(term.values) for each in before for term in each)
        *places, last = np.cumsum([first, *(len(term.values) for term in terms)])
        columns, others = slopes[:, places], np.delete(slopes, slice(first, last), axis=1)
        target += columns @ wide.values[places]
        sums = self._sums(terms, dict(chain(*before, *after)), columns, others, target, count)
        laws = (each for own in islice(sums, 9 * TRIED) for each in _with_sum(law, state, own))
        fresh = islice((each for each in laws if _key(each) not in self.fitted), TRIED)
        return [self._fit(each, path, edges) for each in fresh] if wide.nats < math.inf else []


def _with_sum(law: Law, state: int, terms: Sequence[Expression]) -> Iterator[Law]:
    """Gives a state this sum. Where one term replaces another, it may do so in all states."""
    yield (changed := [*law[:state], terms, *law[state + 1 :]])
    match [[t for t in a if t.tree not in dict(b)] for a, b in permutations([law[state], terms])]:
        case [(old, (before, *_))], [(new, (after, *rest))] if before:
            moved = {t: Expression(new, (t[1][0] * after / before, *rest)) for t in chain(*law)}
            yield [[moved[t] if t.tree == old else t for t in each] for each in changed]


def trial_of(law: Law, path: Floats, edges: tuple[int, ...]) -> Trial:
    """Adds up each state's terms, in pieces that start on a path."""
    trees, values = [list[Node]() for _ in law], list[float]()
    for state, (tree, own) in ((i, term) for i, terms in enumerate(law) for term in terms):
        shifted = {i: constant(len(values) + i) for i in range(len(own))}
        trees[state].append(replaced(tree, "constant", shifted))
        values += own
    return Trial((*map(total, trees),), np.r_[values, path[[*edges[:-1]]].ravel()], edges, path)


def _key(law: Law) -> tuple[frozenset[Node], ...]:
    return tuple(frozenset(term.tree for term in terms) for terms in law)
