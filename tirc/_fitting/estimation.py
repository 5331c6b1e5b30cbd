"""From a solution by least squares to one under the user's loss and constraints, and its record."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from .._data.arrays import Floats, quietly, rounded_outward
from .._data.dataset import EPSILON, Dataset, Schema
from .._expr.tree import Expression, indices
from .._programs import Constraints
from .assumptions import Assumptions, Requirements
from .constraints import obeying
from .convergence import diverging, unsettled
from .deferred import Deferred
from .descent import under_loss
from .fit import Fit
from .jumps import jump_errors
from .loss import Loss
from .measurements import root_mean_square
from .minimax import least_worst
from .optimum import search_within
from .parameters import moved_to
from .proofs import holds, is_proved, seems_to_obey
from .solver import CLEARLY_INDEPENDENT, NEGLIGIBLE, PROOF_BOXES, Solution, Solver, Values
from .statistics import Statistics, standard_errors, text_tolerance

SPAN_STEPS = (1e-2, 1e-3, 1e-4)  # of the rows' width, to which their span may be rounded
CALMED = 0.02  # of y's departures from its level
PRECISION = 1e-6  # standard errors, by which the last reweighting moves the constants


def solve(
    least_squares: Callable[[Dataset], Solution],
    data: Dataset,
    assumptions: Assumptions,
    start: Values | None,
) -> Solution:
    """Returns the best solution under the loss and the constraints, or raises if there is none.

    `least_squares` gives the formula's best solution on the data with some weights.
    """
    loss, requirements = assumptions.loss, assumptions.requirements
    check_finite(first := least_squares(loss.first_view(data)))
    found = under_assumptions(first, data, assumptions)
    others: list[Solution | None] = []
    if loss.weights_follow_fit:
        # The first weights may have led to the wrong optimum, so look again with better ones.
        predictions = (found or first).predict(data)
        working, view = loss.working(data, predictions), loss.view(data, predictions)
        if working and working.targets is None:
            view = working.applied_to(data)
        others.append(least_squares(view))
    if requirements and first.solver.is_dense and (not found or found.unconstrained):
        others.append(search_within(first.solver, requirements.compiled()))
    if start is not None and (others or not found):
        others.append(first.solver.measure(start))

    def misfit(solution: Solution | None) -> float:
        return 1 - scores(data, solution.predict(data), loss)[1] if solution else math.inf

    if loss.weights_follow_fit and misfit(found) > 1 + NEGLIGIBLE:
        # Worse than a constant: least squares has spiked to a few rows, so calm those first.
        level = np.full(len(data.y), loss.level(data))
        calmed = replace(loss.view(data, level), y=level + CALMED * (data.y - level))
        others.append(least_squares(calmed))
    for other in filter(None, others):
        rival = under_assumptions(other, data, assumptions)
        if rival and misfit(rival) < misfit(found) * (1 - NEGLIGIBLE):
            free = (found and found.unconstrained) or rival.unconstrained
            found = rival._replace(unconstrained=free)
    if not found or (others and misfit(found) == math.inf):
        aim = assumptions.constraints_text or f'loss="{loss.name}"'
        raise ValueError(f"no constants were found with which the formula obeys {aim}")
    is_near = np.allclose(found.values, first.values, rtol=0.3, atol=0) if first.twin else False
    twin = first.twin if is_near else None
    found = found._replace(twin=twin, better=first.better, abandoned=first.abandoned)
    if not found.values or _is_plainly_settled(found, loss) or not misfit(found) < math.inf:
        return found
    statistics = _statistics(found, data, found.predict(data), loss)
    return found._replace(unsettled=unsettled(found, statistics))


@quietly
def _is_plainly_settled(solution: Solution, loss: Loss) -> bool:
    """Tells whether the fit has converged with every constant larger than its error."""
    view, root = solution.solver.data, solution.root
    if loss.weights_follow_fit or view.is_absolute or not solution.remaining_gain <= NEGLIGIBLE:
        return False
    sizes = np.abs(solution.values)
    if solution.solver.is_dense and solution.independence > CLEARLY_INDEPENDENT:
        noise = math.sqrt(solution.error / max(len(view.y) - solution.rank, 1)) * view.unit
        with suppress(np.linalg.LinAlgError):  # a plain inverse is quicker than the root's axes
            return bool((noise * np.hypot.reduce(np.linalg.inv(root.common), 1) < sizes).all())
    return bool((standard_errors(root, solution.error, view) < sizes).all())


def check_finite(solution: Solution) -> None:
    """Raises an error unless the solution has a value on every row."""
    if solution.error == math.inf:
        undefined = ~np.isfinite(solution.predict(solution.solver.data))
        raise ValueError(
            f"no constants were found with which the formula has a value on every row; with the "
            f"last ones tried it has none on {undefined.sum()} of {len(undefined)} rows"
        )


@quietly
def under_assumptions(
    solution: Solution, data: Dataset, assumptions: Assumptions
) -> Solution | None:
    """Moves a solution on the loss's first view to the optimum under loss and constraints.

    Returns None if it has no value, or breaks a constraint. The Jacobian of what it returns gives
    the constants' errors.
    """
    if solution.error == math.inf:
        return None
    solution = under_loss(solution, data, assumptions.loss, PRECISION)
    return concluded(solution, data, assumptions, needs_proof=False)


@quietly
def concluded(
    solution: Solution, data: Dataset, assumptions: Assumptions, needs_proof: bool = True
) -> Solution | None:
    """Does the rest of `under_assumptions` for a solution that is at the loss's optimum."""
    loss, requirements = assumptions.loss, assumptions.requirements
    found = obeying(solution, requirements, needs_proof) if requirements else solution
    if found and found.unconstrained and requirements and not (loss.is_likelihood or needs_proof):
        # Least squares met the constraints, so their weights must settle to stand for the loss.
        obey = partial(obeying, requirements=requirements, needs_proof=False)
        found = found._replace(values=under_loss(found, data, loss, PRECISION, obey).values)
    if found and assumptions.tolerance:
        values = least_worst(found, data, loss, partial(_still_obeys, found, requirements))
        levelled = found.solver.measure(values)
        found = found._replace(values=values, error=levelled.error, root=levelled.root)
    if not (found and loss.weights_follow_fit):
        return found
    if not np.isfinite(predictions := found.predict(data)).all():
        return None
    informed = found.solver.on(loss.information_view(data, predictions)).measure(found.values)
    return found._replace(
        solver=informed.solver,
        error=informed.error,
        root=informed.root,
        independence=informed.independence,
    )


def scores(data: Dataset, predictions: Floats, loss: Loss) -> tuple[float, float]:
    """Returns R², and the share of the best constant's loss that the predictions remove."""
    r2 = 1 - data.relative_error(data.squared_error(predictions))
    if r2 == -math.inf or not np.isfinite(predictions).all():
        return -math.inf, -math.inf
    if not loss.weights_follow_fit:
        return r2, r2
    plain = loss.error(data, np.full(len(data.y), loss.level(data)))
    return r2, 1 - loss.error(data, predictions) / plain if plain else r2


def _still_obeys(start: Solution, requirements: Requirements | None, moved: Expression) -> bool:
    """Tells whether moved constants obey the constraints as surely as those of the start do."""
    test = is_proved if start.is_proved else seems_to_obey
    return not requirements or test(moved, requirements)


def measured(fit: Fit, data: Dataset, predictions: Floats, assumptions: Assumptions) -> Fit:
    """Gives a fit its R², its score and its measures of error on these rows.

    With a tolerance, the score goes by the worst error, and the text gets the digits to keep to it.
    """
    loss, tolerance, statistics = assumptions.loss, assumptions.tolerance, fit.statistics
    r2, score = scores(data, predictions, loss)
    if not statistics or score == -math.inf:
        return replace(fit, r2=r2, score=score, statistics=None)
    worst, rounding = float(loss.misses(data, predictions).max()), statistics.text_tolerance
    if tolerance:
        ends, units = [data.y.argmin(), data.y.argmax()], loss.miss_units(data)
        plain = np.ptp(data.y[ends] / 2) / np.mean(units[ends])  # that of the best constant
        score = 1 - worst / plain if plain else score
        # The fit's weights have a mean of 1, and bound the length of all rows' changes together.
        room = (tolerance - worst) / 2 * units.min() / root_mean_square(units.min() / units)
        rounding = min(rounding, room) if room >= 0 else rounding
    measure = loss.measure(data, predictions) if loss.measure_name else statistics.rmse
    worst, measure = min(worst, 1e300), min(measure, 1e300)
    statistics = replace(statistics, worst_error=worst, measure=measure, text_tolerance=rounding)
    return replace(fit, r2=r2, score=score, statistics=statistics)


@quietly
def recorded(fit: Fit, solution: Solution, data: Dataset, assumptions: Assumptions) -> Fit:
    """Returns the fit with the values of a `concluded` solution, and with all that they imply."""
    tir, loss = fit.tir and fit.tir.with_values(solution.values), assumptions.loss
    if tir and tir.expression.tree != fit.tree:  # the signs decide the order of its terms
        fit, values = Fit.unfitted(tir, data.schema), tir.expression.values
        moving = [abs(solution.values[index]) for index in solution.unsettled]
        running = tuple(index for index, value in enumerate(values) if abs(value) in moving)
        solver = Solver(tir.expression, solution.solver.data)
        solution = solver.measure(values)._replace(unsettled=running)
    has_error = data.squared_error(predictions := solution.predict(data)) < math.inf
    statistics = _statistics(solution, data, predictions, loss) if has_error else None
    statistics = statistics and statistics.for_mean_weight(data)
    parameters, options = moved_to(fit.parameters, solution.values), assumptions.options
    fit = Fit(
        fit.tree, parameters, data.schema, tir, statistics, None, 0, data.fingerprint, options
    )
    return measured(fit, data, predictions, assumptions)


@quietly
def _statistics(solution: Solution, data: Dataset, predictions: Floats, loss: Loss) -> Statistics:
    """Gathers the noise, the constants' errors and the measures of fit of a solution."""
    root, degrees = solution.root, len(data.y) - solution.rank
    noise = loss.noise(data, predictions, degrees)
    if jumps := jump_errors(solution, noise.scale):
        noise = loss.noise(data, predictions, degrees := degrees - len(jumps))
        errors = np.array([jumps.get(index, np.inf) for index in range(len(solution.values))])
        # Without noise, a jump is still known only to the gap between two rows.
        noise = noise._replace(scale=max(noise.scale, EPSILON * data.unit))
        root = root.with_columns(noise.scale / errors)
    error = data.squared_error(predictions)
    endless = set(solution.unsettled)
    if loss.weights_follow_fit:
        endless.update(np.flatnonzero(diverging(solution, data, predictions, loss)).tolist())
    span = partial(_span, solution.expression, data.schema, data.box)
    return Statistics(
        root=root,
        rows=len(data.y),
        rmse=data.rmse(error),
        noise=noise,
        text_tolerance=text_tolerance(solution.error, solution.solver.data),
        loss=loss,
        chi_squared=data.chi_squared(error) if data.is_absolute and not loss.is_counted else None,
        degrees_of_freedom=degrees,
        sse=loss.sse(data, predictions),
        nats=loss.nats(data, predictions),
        is_weighted=data.weights is not None,
        deferred_span=Deferred(span),
        robust_loss=loss.robust_loss(data, predictions, degrees),
        unsettled=(*sorted(endless),),
    )


def _span(expression: Expression, schema: Schema, box: Floats) -> tuple[float, float] | None:
    """Returns the ends of the one column of numbers, rounded outward but not as far as a pole."""
    if len(used := {*indices(expression.tree, "column")} - schema.coded.keys()) != 1:
        return None
    (low, high), box = box[[*used]][0].tolist(), box.copy()
    for share in SPAN_STEPS:
        box[[*used]] = span = rounded_outward(low, high, share)
        if holds(expression, Constraints(box), PROOF_BOXES):
            return span
    return rounded_outward(low, high, SPAN_STEPS[0])
