"""A search inside a form. Each part has a population, which works on what a guide leaves for it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import cast

from .._data import limits
from .._data.arrays import quietly
from .._expr.products import from_expression
from .._expr.size import tree_size
from .._fitting.assumptions import Assumptions
from .._fitting.fit import Fit
from .._fitting.snapping import plainer_terms
from .._results.measures import missed_tolerance
from .._results.selection import Outcome
from .contest import Contest
from .evolution import FEWEST_ROWS, Evolution
from .filling import Filler, Trial, best_trials
from .finish import Finish
from .forms import Filling, Form, check_arguments, is_known
from .gathering import gather
from .guesses import Guess
from .islands import Islands, State
from .population import Member, Population
from .price import plain_terms, price_of
from .problem import Problem
from .proposal import Contender, Proposal
from .ranking import ranked
from .regressions import regressions
from .sampling import Adjustments
from .settings import TURNS, on_a_link
from .shortening import OFFERS, held_to, most_error

SCORED, FINALISTS = 4, 16  # fillings: in a turn, and at the end
LEAST_GAIN = 1.0  # nats, of a new guide


class Turns(Evolution):
    """The *guide* is the best filling so far. In a turn, each part offers its front to it."""

    @property
    def form(self) -> Form:
        return cast(Form, self.problem.form)

    @cached_property
    def regressions(self) -> list[Proposal]:
        return []

    def admit(self, guesses: Sequence[Guess]) -> None:
        raise ValueError("a search inside a form takes no other formulas")

    def members(self) -> list[Fit]:
        with self._lock:
            filler, guide, trials = self._filler, self._guide, []
            for index, (finish, population) in enumerate(self._parts()):
                offers = (finish.draft(member.terms) for member in population.members())
                trials += _tried(filler, guide, index, finish, offers)
        trials.sort(key=lambda trial: trial.nats)
        return [found[0].fit for found in map(filler.scored, trials) if found]

    def _first_adjustments(self) -> Adjustments:
        check_arguments(self.form, self.whole.data)
        filler = Filler(self.form, self._first_finish, None)
        trials = sorted(filler.first_trials(), key=lambda trial: trial.nats)
        return Adjustments(filling=_likeliest(filler, trials)[1] or trials[0].filling)

    @quietly
    def _adjust(self, adjustments: Adjustments, state: State | None) -> None:
        guide, sample = cast(Filling, adjustments.filling), self._drawn
        filler, problem = Filler(self.form, self._first_finish, guide), self.problem
        finishes, populations = [], []
        scored = problem.assumptions.tolerance and filler.scored(filler.fitted(guide))
        is_good_enough = bool(scored and not missed_tolerance(scored[0].fit))
        if is_good_enough:
            problem = replace(problem, settings=held_to(problem.settings, limits.SIZE))
        for index, call in enumerate(self.form.calls):
            rows, count = filler.part_rows(guide, index), len(self.form.calls)
            # The members count the variables, so no origin may come or go as the guide changes.
            stays = all(map(is_known, call.children))
            settings = replace(on_a_link(problem.settings), origins=stays)
            if is_good_enough:
                settings = held_to(settings, tree_size(guide.parts[index].tree))
            own = Problem(rows, Assumptions(), None, settings, problem.choices, ())
            finishes.append(Finish(own, rows, rows))
            columns = {i: i for i in range(len(call.children))}
            populations.append(Population(rows, own, columns, self.threads, index, count, {}))
        is_searched = sample.variation and len(sample.y) >= FEWEST_ROWS
        islands = Islands(populations if is_searched else [], problem)
        if state:
            islands.restore(state)
        self._adjustments, self.islands = adjustments, islands
        self._filler, self._guide, self._finishes = filler, guide, finishes
        self.sample, self._view = sample, filler.view

    def _parts(self) -> list[tuple[Finish, Population]]:
        """Pairs each part's finish with its population, if there is anything to search."""
        return [*zip(self._finishes, self.islands.populations, strict=False)]

    def _is_time_to_readjust(self, generation: int) -> bool:
        return generation in TURNS or self._wait_for_shrinking(generation) == 1

    def _readjust(self, state: State) -> None:
        filler, guide = self._filler, self._guide
        nats = first_nats = _likeliest(filler, [filler.fitted(guide)])[0]
        for index, (finish, population) in enumerate(self._parts()):
            front = population.front()
            # Those of the lowest loss, and about as many from the rest of the front.
            offered = front[:OFFERS] + front[OFFERS :: max(len(front) // OFFERS, 1)]
            trials = _tried(filler, guide, index, finish, (finish.draft(m.terms) for m in offered))
            best = best_trials(trials, SCORED)[:SCORED]
            if tolerance := self.problem.assumptions.tolerance:
                bar = most_error(filler.view, tolerance)
                hopes = (trial for trial in trials if trial.solution.error < bar)
                best = sorted(hopes, key=lambda trial: trial.fit.size)[:OFFERS] + best
            found, filling = _likeliest(filler, [*best, *map(filler.reshared, best[:1])])
            nats, guide = (found, filling) if filling and found < nats else (nats, guide)
        if nats < first_nats - LEAST_GAIN:
            self._adjust(Adjustments(filling=guide), state)

    def _most_accurate(self) -> tuple[float, int]:
        error = self.sample.squared_error(self._filler.values(self.form.tree, self._guide)[0])
        size = tree_size(self.form.filled(self.form.tree, self._guide))
        return min(self.sample.relative_error(error), 1e300), size

    def _best_on_sample(self) -> Fit | None:
        found = self._filler.scored(self._filler.fitted(self._guide))
        return found[0].fit if found else None

    def _finisher(self) -> Callable[[Contest], Outcome]:
        fronts = [(finish, population.front()) for finish, population in self._parts()]
        return partial(_outcome, self._filler, self._guide, fronts)


def _likeliest(filler: Filler, trials: Sequence[Trial]) -> tuple[float, Filling | None]:
    """Returns the nats and the filling of the trial that finishes best."""
    finite = (trial for trial in trials if trial.nats < math.inf)
    found = ((each[0].nats, each[1]) for each in map(filler.finished, finite) if each)
    return min(found, key=lambda each: each[0], default=(math.inf, None))


@quietly
def _outcome(
    filler: Filler, guide: Filling, fronts: Sequence[tuple[Finish, list[Member]]], contest: Contest
) -> Outcome:
    """Tries each part's finished front in the guide, and does so again if there are other parts."""
    offers = [
        gather(front, regressions(finish.draft), Contest(finish, 1, contest.deadline))[0]
        if finish.sample.variation
        else []
        for finish, front in fronts
    ]
    found = [filler.finished(filler.fitted(guide))]

    def take_turn(index: int) -> None:
        nonlocal guide
        finish, likeliest = fronts[index][0], sorted(offers[index], key=lambda offer: offer.nats)
        trials = best_trials(_tried(filler, guide, index, finish, likeliest, contest), FINALISTS)
        # The part's own finish held the other constants, and so was too sure of its own.
        for filling, *_ in trials[:SCORED]:
            terms = from_expression(filling.parts[index])
            plainer = contest.each(finish.draft, plainer_terms(terms))
            trials += _tried(filler, filling, index, finish, plainer, contest)
        found.extend(contest.each(filler.finished, best_trials(trials, FINALISTS), 1))
        guide = min(filter(None, found), key=lambda each: each[0].nats, default=(None, guide))[1]

    turns = [*range(len(fronts))] * min(len(fronts), 2)
    Contest(contest.finish, 1, contest.deadline).each(take_turn, turns, 1)
    return ranked([contender for contender, _ in filter(None, found)], [], contest)


def _tried(
    filler: Filler,
    guide: Filling,
    index: int,
    finish: Finish,
    offers: Iterable[Proposal | Contender | None],
    contest: Contest | None = None,
) -> list[Trial]:
    """Puts each distinct offer into the guide as that part, and fits all constants together."""

    def tried(offer: Proposal | Contender) -> Trial:
        part = offer.fit.expression
        curve = offer.proposal if isinstance(offer, Contender) and offer.proposal.curve else None
        price = curve.price if curve else price_of(plain_terms(part), finish.problem)
        return filler.fitted(guide.with_part(index, part, price))

    distinct = {each.fit.tree: each for each in offers if each}.values()
    return (contest or Contest(finish)).each(tried, distinct, 1)
