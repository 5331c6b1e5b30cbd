"""The one finish: it fits any proposal under the user's loss and constraints, and scores it."""

import math
from dataclasses import replace

from .._data.arrays import quietly
from .._data.dataset import Dataset
from .._expr.products import column_exponents
from .._fitting.catalogue import is_standard
from .._fitting.descent import under_loss
from .._fitting.diagnostics import separating_columns
from .._fitting.estimation import concluded, measured, recorded
from .._fitting.fit import Fit
from .._fitting.schur import solver_for
from .._fitting.shrinkage import Shrinkage, shrunk
from .._fitting.snapping import refined
from .._fitting.solver import Solver
from .drafting import Drafter
from .pairs import repeats_a_pair
from .price import plain_terms
from .problem import Problem
from .proposal import Contender, Proposal
from .risks import is_bounded
from .score import Score

PRECISION = 0.01  # standard errors, to which the constants are fitted
# Where a column tells some rows' class for certain, further steps only add overconfidence.
CLASS_PRECISION = 0.7


class Finish:
    """Each method returns None for a formula that has no value, or that the options rule out."""

    def __init__(self, problem: Problem, sample: Dataset, view: Dataset) -> None:
        """Takes the sample, and the `view` in which the search sees it."""
        self.problem, self.settings, self.sample = problem, problem.settings, sample
        self.assumptions, self.loss = problem.assumptions, problem.assumptions.loss
        self.is_sampled = len(problem.data.y) > len(sample.y)
        self.draft, self.score = Drafter(problem, sample, view), Score(problem, sample)

    def __call__(self, proposal: Proposal | None, data: Dataset | None = None) -> Contender | None:
        """Scores a proposal on the sample, or on other `data`."""
        found = proposal and self.unscored(proposal, data)
        return found if found and (found := self.score(found)).nats < math.inf else None

    @quietly
    def rough_nats(self, proposal: Proposal) -> float:
        """Estimates a proposal's score from its error and its price, without finishing it."""
        fit, rows = proposal.fit, len(self.sample.y)
        nats = self.loss.nats(self.sample, fit.predict(self.sample))
        nats += len(fit.slots) / 2 * math.log(rows) + proposal.price
        return nats if nats < math.inf else math.inf

    def on_all_rows(self, contender: Contender, refits: bool) -> Contender | None:
        """Takes a contender to all rows. Unless it `refits`, its constants stay the sample's."""
        data, fit, proposal = self.problem.data, contender.fit, contender.proposal
        if refits:
            if not (self.loss.weights_follow_fit or proposal.rows):
                fit = fit.with_values(refined(fit.expression, data, self.draft.boxes).values)
            return self(proposal._replace(fit=fit), data)
        if not (fit := measured(fit, data, fit.predict(data), self.assumptions)).statistics:
            return None
        residuals = contender.residuals * len(data.y) / len(self.sample.y)
        found = replace(contender, fit=fit, residuals=residuals)
        return self.score(found) if self.assumptions.tolerance else found

    def unscored(self, proposal: Proposal, data: Dataset | None = None) -> Contender | None:
        """Fits a proposal under its priors, the loss and the constraints."""
        view = self.loss.first_view(data) if data else self.draft.first_view
        data = data or self.sample
        expression, shrinkage, drawn = proposal.fit.expression, Shrinkage(), None
        solver = (solver_for if data.schema.groups else Solver)(expression, view)
        if (start := solver.measure(expression.values)).error == math.inf:
            return None
        # Where one column tells every class, caution would only put rows on the wrong side.
        is_separable = bool(separating_columns(expression.tree, data, self.loss))
        has_priors = self.loss.is_likelihood and solver.is_dense and not is_separable
        has_priors &= not self.assumptions.tolerance
        if has_priors and proposal.priors and (priors := proposal.priors(expression, data)):
            shrinkage, drawn = shrunk(start, data, self.loss, priors)
        precision = PRECISION if is_separable or self.loss.may_scatter(data) else CLASS_PRECISION
        solution = drawn or under_loss(start, data, self.loss, precision)
        if proposal.curve and not is_standard(proposal.curve, solution, self.assumptions):
            return None
        found = concluded(solution, data, self.assumptions)
        fit = found and recorded(proposal.fit, found, data, self.assumptions)
        if not (fit and fit.statistics and self._is_allowed(fit, proposal)):
            return None
        if self.assumptions.tolerance and not is_bounded(fit.expression, self.problem.data):
            return None
        if drawn:
            fit = replace(fit, statistics=replace(fit.statistics, shrunk=shrinkage.kinds))
        return Contender(fit, proposal=proposal, shrinkage=shrinkage)

    def _is_allowed(self, fit: Fit, proposal: Proposal) -> bool:
        """Checks the size, and the powers, which a fit may have moved beyond the user's limits."""
        if not fit.used or (proposal.bends is None and not proposal.curve):
            return fit.size <= self.settings.max_size
        if len(fit.free) >= len(self.problem.data.y) or fit.size > self.settings.max_size:
            return False
        if fit.schema.pairs and repeats_a_pair(fit):
            return False
        if not (self.settings.wide and "exponents" in self.problem.choices):
            return True
        (low, high), roots = self.settings.exponents, "sqrt" in self.settings.functions
        return all(
            low <= k <= high or (roots and 2 * k % 1 == 0 and low <= 2 * k <= high)
            for k in column_exponents(plain_terms(fit.expression))
        )
