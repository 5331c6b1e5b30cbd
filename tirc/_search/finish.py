"""The one finish: from a candidate to a plain formula, fitted under the user's assumptions."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset, canonical_columns, distinct_columns, is_binary, widened
from .._expr.evaluation import evaluate
from .._expr.presentation import present
from .._expr.products import (
    Product,
    Value,
    calls,
    column_exponents,
    constant_term,
    copied,
    from_expression,
    to_expression,
)
from .._expr.simplification import simplify, straighten, take_roots, take_thresholds
from .._expr.size import tree_size
from .._expr.tir import Tir, as_tir
from .._expr.tree import Expression, indices, parts, without_intercept
from .._fitting.catalogue import has_its_signs
from .._fitting.constraints import is_proved
from .._fitting.descent import under_loss
from .._fitting.estimation import concluded, recorded, scores, under_assumptions
from .._fitting.fit import Fit
from .._fitting.groups import solver_for
from .._fitting.priors import slope_prior, table_priors
from .._fitting.shrinkage import shrunk
from .._fitting.snapping import REFIT_STEPS, fit_products, sharpened, snapped
from .._fitting.solver import CLEARLY_INDEPENDENT, Solution, Solver
from .._results.selection import Candidate, Shrinkage
from .labelling import drop_tables, label, varying_codes
from .problem import Problem
from .score import Score, plain_terms, structure_nats

PRECISION = 0.01  # standard errors, to which the constants are fitted
# Where a column tells some rows' class for certain, further steps only add overconfidence.
CLASS_PRECISION = 0.7
CANCELLING = 20  # times a standard curve's largest value, for one of its terms
CHECKED_ROWS = 1000
LEAST_SPARED = 0.5  # degrees of freedom, for which a regression's slopes are drawn toward 0
THREADED_ROWS = 3000  # on fewer, a fit is mostly Python, which holds the GIL


class Finish:
    """Each step returns None for a candidate that has no value, or that the options rule out."""

    def __init__(self, problem: Problem, sample: Dataset, view: Dataset, threads: int = 1) -> None:
        """`view` is the sample as the search saw it."""
        self.problem, self.settings, self.assumptions = (
            problem,
            problem.settings,
            problem.assumptions,
        )
        self.sample, self.view, self.loss = sample, view, problem.assumptions.loss
        self.threads = threads
        self.scoring_threads = threads if len(sample.y) >= THREADED_ROWS else 1
        self.is_sampled = len(problem.data.y) > len(sample.y)
        self.score = Score(problem, sample)
        self.sample_view = self.loss.first_view(sample)
        self.switches = {
            i
            for i in np.flatnonzero(is_binary(sample.box, sample.X)).tolist()
            if problem.data.box[i].tolist() == [0, 1] and i not in sample.schema.coded
        }
        self.positive = set(np.flatnonzero(self.boxes[0][:, 0] >= 0).tolist())

    @cached_property
    def boxes(self) -> list[Floats]:
        """Where a formula should keep clear of poles, from the most to the least demanding."""
        requirements, box = self.assumptions.requirements, self.problem.data.box
        domains = [requirements.domain] if requirements and requirements.text else []
        return [*domains, widened(box, self.sample.X), box]

    @cached_property
    def columns(self) -> list[int]:
        """The distinct ones that vary, in an order that does not depend on the user's."""
        firsts = distinct_columns(self.sample, self.sample)
        return [i for i in canonical_columns(self.sample) if firsts.get(i) == i]

    def of_terms(self, terms: list[Product]) -> Candidate:
        """Its constants are yet to be fitted."""
        return Candidate(Fit.unfitted(to_expression(terms)[0], self.sample.schema), terms=terms)

    def simplified(self, candidate: Candidate) -> Candidate | None:
        """Fitted by least squares on the search's rows, and written plainly.

        Another population's weights stay only for one group, or for an exact fit, whose small
        terms they alone can find.
        """
        rows, terms = candidate.rows or self.view, copied(candidate.terms or [])
        if (
            not self.settings.wide
            and _has_origins(terms)
            and (tir := as_tir(candidate.fit.expression))
        ):
            terms = from_expression(tir.expression)
        if not self._tidy(terms):
            return None
        is_bred = not (candidate.regression or candidate.is_guess) and candidate.fit.used
        if varying_codes(rows) and is_bred:
            label(terms, rows, self.boxes, self.settings.max_size)
            self._tidy(terms)
        error = fit_products(terms, rows, self.boxes).error
        terms = self._sharpened(terms, rows)
        if any(call.function == "step" for _, _, call in calls(terms)):
            self._tidy(terms)  # two thresholds may have come to one gap
        if not (rows is self.view or self.view.groups is not None or rows.is_exact(error)):
            fit_products(terms, rows := self.view, self.boxes)
        return self._written(replace(candidate, rows=None if rows is self.view else rows), terms)

    def snapped(self, candidate: Candidate, worth: float = 1.0) -> Candidate | None:
        """With each coefficient that suits only one unit set free, and then all of them snapped."""
        if candidate.terms is None:
            return None
        terms, rows = copied(candidate.terms), candidate.rows or self.view
        for value in structure_nats(terms, len(rows.X.T))[1] if self.settings.wide else ():
            value.fitted = True
            freed = to_expression(terms)[0]
            solution = Solver(freed, rows).measure(freed.values)
            value.fitted = solution.independence >= CLEARLY_INDEPENDENT**2
        self._tidy(terms)
        terms = snapped(terms, rows, self.boxes, self._tidy, worth)
        return self._written(candidate, self._sharpened(terms, rows))

    def scored(self, candidate: Candidate | None) -> Candidate | None:
        """Under the user's assumptions, on the sample."""
        if candidate is None:
            return None
        is_rough = candidate.curve or candidate.is_guess or (candidate.fit.tir and candidate.terms)
        solution = self._solved(candidate, self.sample_view, bool(is_rough))
        found = self.scored_at(candidate, solution, self.sample)
        if found and found.regression and found.shrinkage.idle:
            drop_tables(terms := copied(found.terms or []), found.shrinkage.idle)
            return self.scored(self.simplified(replace(candidate, terms=terms)))
        return found

    def on_all_rows(self, candidate: Candidate, refits: bool) -> Candidate | None:
        """Unless it `refits`, the constants and their errors stay the sample's."""
        data = self.problem.data
        if refits:
            view, refines = self.loss.first_view(data), not self.loss.weights_follow_fit
            refines &= not self.settings.is_paper
            return self.scored_at(candidate, self._solved(candidate, view, refines), data)
        r2, score = scores(data, candidate.fit.predict(data), self.loss)
        fit = replace(candidate.fit, r2=r2, score=score)
        residuals = candidate.residuals * len(data.y) / len(self.sample.y)
        return replace(candidate, fit=fit, residuals=residuals) if score > -math.inf else None

    def scored_at(
        self, candidate: Candidate, solution: Solution, data: Dataset
    ) -> Candidate | None:
        found = self._recorded(candidate, solution, data)
        if not found or (found.curve and not has_its_signs(found.curve, found.fit.values)):
            return None
        if found.curve and _cancels(found.fit, data):
            return None
        if found.fit.used and not found.is_guess and not self._is_allowed(found.fit):
            return None
        found = self.score(found)
        return found if found.nats < math.inf else None

    def unscored(self, candidate: Candidate) -> Fit | None:
        """With groups, they share all its constants."""
        tree, values = candidate.fit.expression
        groups = len(self.sample.schema.groups)
        solver = solver_for(
            Expression(tree, values), [True] * len(values) * bool(groups), self.sample_view
        )
        found = self._recorded(candidate, solver.measure(values * max(groups, 1)), self.sample)
        return found.fit if found and found.fit.size <= self.settings.max_size else None

    def _sharpened(self, terms: list[Product], rows: Dataset) -> list[Product]:
        if "step" not in self.settings.functions:
            return terms
        return sharpened(terms, rows, self.boxes, self._tidy)

    def _solved(self, candidate: Candidate, view: Dataset, refines: bool) -> Solution:
        solver, values = Solver(candidate.fit.expression, view), candidate.fit.values
        if not refines or candidate.rows:
            return solver.measure(values)
        guard = solver.pole_guard(values, *self.boxes)
        return solver.refine(values, REFIT_STEPS, PRECISION**2 / len(view.y), guard)

    def _recorded(
        self, candidate: Candidate, solution: Solution, data: Dataset
    ) -> Candidate | None:
        tree = candidate.fit.tree
        if (
            candidate.is_guess
            and not self.assumptions.intercept
            and without_intercept(tree) != tree
        ):
            return None
        precision = PRECISION if self.loss.may_scatter(data) else CLASS_PRECISION
        needs = self.assumptions.requirements
        if candidate.curve and needs and not needs.text and data.groups is None:
            # A standard curve that leaves a rate's or a probability's range is not their law.
            solution = under_loss(solution, data, self.loss, precision)
            if solution.error == math.inf or not is_proved(solution.expression, needs):
                return None
        shrinkage, drawn = self._shrunk(candidate, solution, data)
        if drawn:
            found = concluded(drawn, data, self.assumptions)
        else:
            found = under_assumptions(solution, data, self.assumptions, precision=precision)
        fit = found and recorded(candidate.fit, found, data, self.assumptions)
        if not (fit and fit.score > -math.inf):
            return None
        if drawn and fit.statistics:
            fit = replace(fit, statistics_by_group=(replace(fit.statistics, is_shrunk=True),))
        return replace(candidate, fit=fit, shrinkage=shrinkage)

    def _shrunk(
        self, candidate: Candidate, solution: Solution, data: Dataset
    ) -> tuple[Shrinkage, Solution | None]:
        """Slopes that would hardly move keep their plain estimates."""
        is_plain = candidate.is_guess or candidate.price is not None or not self.loss.is_likelihood
        if is_plain or data.groups is not None or solution.error == math.inf:
            return Shrinkage(), None
        priors, slopes = [*table_priors(solution.expression)], None
        if candidate.regression:
            X = data.thinned(CHECKED_ROWS).X
            means = evaluate(solution.expression, X)
            is_logarithmic = candidate.regression.is_logarithmic
            link_slopes = means if is_logarithmic else self.loss.link.slopes(means)
            slopes = slope_prior(solution.expression, X, link_slopes)
        every = [*priors, slopes] if slopes else priors
        if not (found := every and shrunk(solution, data, self.loss, every)):
            return Shrinkage(nats=math.inf if every else 0), None
        codes = {
            i: node.children[0].index
            for node in candidate.fit.tables
            for i in indices(node, "constant")
        }
        kept = (len(prior.contrasts) - found.spared[i] for i, prior in enumerate(priors))
        live = {codes[p.places[0]] for p, k in zip(priors, kept, strict=True) if k > LEAST_SPARED}
        places = frozenset(i for prior in every for i in prior.places)
        shrinkage = Shrinkage(places, found.nats, frozenset(codes.values()) - live)
        if slopes and found.spared[-1] < LEAST_SPARED and self.loss.may_scatter(data):
            found = priors and shrunk(found.solution, data, self.loss, priors)
        return shrinkage, found.solution if found else None

    def _is_allowed(self, fit: Fit) -> bool:
        """Simplifying and fitting may have moved a power beyond the exponents that the user set."""
        if len(fit.names) >= len(self.problem.data.y) or fit.size > self.settings.max_size:
            return False
        if not (self.settings.wide and "exponents" in self.problem.choices):
            return True
        (low, high), roots = self.settings.exponents, "sqrt" in self.settings.functions
        return all(
            low <= k <= high or (roots and 2 * k % 1 == 0 and low <= 2 * k <= high)
            for k in column_exponents(plain_terms(fit.expression))
        )

    def _tidy(self, terms: list[Product]) -> bool:
        """Simplifies them. False if that brings out a constant term that the options forbid."""
        if self.settings.wide and not self.loss.is_counted:
            straighten(terms, self.switches)
        take_thresholds(terms, self.positive)
        keeps_tir, has_lines = not self.settings.wide, "id" in self.settings.functions
        if has_lines:
            take_roots(terms, self.positive, keeps_tir)
        simplify(terms, keeps_tir)
        if has_lines and take_roots(terms, self.positive, keeps_tir):  # simplifying bares some
            simplify(terms, keeps_tir)
        return self.settings.intercept or not constant_term(terms)

    def _written(self, former: Candidate, terms: list[Product]) -> Candidate | None:
        """With these terms, and the formula of the mean that they stand for."""
        candidate, functions = replace(former, terms=terms), self.settings.functions
        if not self.settings.wide:
            tir = as_tir(to_expression(terms)[0])
            if not (tir and self._keeps_to_options(tir := tir.tidied(), former.terms or [])):
                return None
            if self.problem.makes_models:
                return replace(candidate, fit=Fit.unfitted(tir, self.sample.schema))
        present(shown := copied(terms), has_sine="sin" in functions)
        fits = (
            tree_size(to_expression(shown)[0].tree) <= self.settings.max_size
            if "max_size" in self.problem.choices
            else True
        )
        terms = shown if fits else copied(terms)
        if any(term.powers for term in terms):
            terms = self.loss.link.unlinked_terms(terms)
        elif self.loss.is_counted:
            terms = [Product(Value(self.sample.mean, True))]
        expression = to_expression(terms, roots="sqrt" in functions)[0]
        return replace(candidate, fit=Fit.unfitted(expression, self.sample.schema))

    def _keeps_to_options(self, tir: Tir, former: list[Product]) -> bool:
        """Multiplying out adds terms and changes exponents. A guess may have brought others."""
        shapes, (low, high) = tir.p + tir.q, self.settings.exponents
        brought = column_exponents(former)
        return (
            len(shapes) <= min(self.settings.max_terms, max(len(self.sample.y) - 2, 0))
            and all(low <= k <= high or k in brought for _, factors in shapes for _, k in factors)
            and bool(np.isfinite(tir.expression.values).all())
        )


@quietly
def _cancels(fit: Fit, data: Dataset) -> bool:
    """As 2027·exp(x/1000) − 2026 does, which is a polynomial in disguise."""
    rows = data.thinned(CHECKED_ROWS)
    terms = (Expression(term, fit.members[0].values) for term in parts(fit.tree, "sum"))
    largest = max(np.abs(evaluate(term, rows.X)).max() for term in terms)
    is_large = largest > CANCELLING * np.abs(fit.predict(rows)).max()
    return bool(is_large and Solver(fit.members[0].expression, data).nonlinear)


def _has_origins(terms: list[Product]) -> bool:
    """Whether a column is measured from an origin, which the TIR form must multiply out."""
    shifts = (constant_term(call.terms) for _, _, call in calls(terms))
    return any(term and not term.coefficient.fitted and term != Product() for term in shifts)
