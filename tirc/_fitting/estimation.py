"""From a solution by least squares to one under the user's loss and constraints, and its record."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from .._data.arrays import Floats, quietly, rounded_outward
from .._data.dataset import Dataset
from .._expr.evaluation import compile_tree
from .._expr.tree import Expression, contains, indices
from .._programs import Constraints
from .assumptions import Assumptions, Requirements
from .constraints import constrained, is_proved, seems_to_obey
from .descent import under_loss
from .fit import Fit
from .loss import Loss
from .optimum import CONVERGED, search_within, unsettled_places, with_jump_errors
from .sharing import shared_in
from .solver import PROOF_BOXES, Solution, Solver, Values
from .statistics import Statistics, as_rows, decompose, standard_errors, text_tolerance

SPAN_STEPS = (1e-2, 1e-3, 1e-4)  # of the rows' width, to which their span may be rounded
CALMED = 0.02  # of y's departures from its level
PRECISION = 1e-6  # standard errors, by which the last reweighting moves the constants


def solve(
    least_squares: Callable[[Dataset], Solution],
    data: Dataset,
    assumptions: Assumptions,
    start: Values | None = None,
) -> Solution:
    """`least_squares` gives the formula's best solution on the data with some weights."""
    loss, requirements = assumptions.loss, assumptions.requirements
    check_finite(first := least_squares(loss.first_view(data)))
    found = under_assumptions(first, data, assumptions, needs_proof=False)
    others: list[Solution | None] = []
    if loss.weights_follow_fit:
        # The first weights may have led to the wrong optimum, so look again with better ones.
        predictions = (found or first).predict(data)
        working, view = loss.working(data, predictions), loss.view(data, predictions)
        if working and working.targets is None:
            view = working.applied_to(data)
        others.append(least_squares(view))
    if requirements and isinstance(first.solver, Solver) and (not found or found.unconstrained):
        others.append(search_within(first.solver, requirements.compiled()))
    if start is not None and (others or not found):
        others.append(first.solver.measure(start))

    def misfit(solution: Solution | None) -> float:
        return 1 - scores(data, solution.predict(data), loss)[1] if solution else math.inf

    if loss.weights_follow_fit and misfit(found) > 1 + 1e-7:
        # Worse than a constant: least squares has spiked to a few rows, so calm those first.
        level = np.full(len(data.y), loss.level(data))
        calmed = replace(loss.view(data, level), y=level + CALMED * (data.y - level))
        others.append(least_squares(calmed))
    for other in filter(None, others):
        rival = under_assumptions(other, data, assumptions, needs_proof=False)
        if rival and misfit(rival) < misfit(found) * (1 - 1e-7):
            free = (found and found.unconstrained) or rival.unconstrained
            found = rival._replace(unconstrained=free)
    if not found or (others and misfit(found) == math.inf):
        aim = assumptions.constraints_text or f'loss="{loss.name}"'
        raise ValueError(f"no constants were found with which the formula obeys {aim}")
    is_near = np.allclose(found.values, first.values, rtol=0.3, atol=0) if first.twin else False
    twin = first.twin if is_near else None
    found = found._replace(twin=twin, better=first.better, abandoned=first.abandoned)
    if not (found.values and misfit(found) < math.inf) or _is_plainly_settled(found, loss):
        return found
    statistics = _statistics(found, data, found.predict(data), loss)
    return found._replace(unsettled=unsettled_places(found, statistics))


def _is_plainly_settled(solution: Solution, loss: Loss) -> bool:
    """As most fits are: converged, and with every constant larger than its error."""
    view, root = solution.solver.data, solution.jacobian_root
    if loss.weights_follow_fit or view.is_absolute or root.ndim > 2:
        return False
    errors = standard_errors(root, solution.error, view)
    return solution.remaining_gain <= CONVERGED and bool((errors < np.abs(solution.values)).all())


def check_finite(solution: Solution) -> None:
    if solution.error == math.inf:
        undefined = ~np.isfinite(solution.predict(solution.solver.data))
        raise ValueError(
            f"no constants were found with which the formula has a value on every row; with the "
            f"last ones tried it has none on {undefined.sum()} of {len(undefined)} rows"
        )


@quietly
def under_assumptions(
    solution: Solution,
    data: Dataset,
    assumptions: Assumptions,
    needs_proof: bool = True,
    precision: float = PRECISION,
) -> Solution | None:
    """From one on the likelihood's first view. None if it has no value, or breaks a constraint.

    The Jacobian of what it returns gives the constants' errors.
    """
    if solution.error == math.inf:
        return None
    solution = under_loss(solution, data, assumptions.loss, precision)
    return concluded(solution, data, assumptions, needs_proof)


@quietly
def concluded(
    solution: Solution, data: Dataset, assumptions: Assumptions, needs_proof: bool = True
) -> Solution | None:
    """As `under_assumptions`, from one that is at its optimum under the loss."""
    loss, requirements = assumptions.loss, assumptions.requirements
    found = obeying(solution, requirements, needs_proof) if requirements else solution
    if found and found.unconstrained and requirements and not (loss.is_likelihood or needs_proof):
        # Least squares met the constraints, so their weights must settle to stand for the loss.
        obey = partial(obeying, requirements=requirements, needs_proof=False)
        found = found._replace(values=under_loss(found, data, loss, PRECISION, obey).values)
    if not (found and loss.weights_follow_fit):
        return found
    if not np.isfinite(predictions := found.predict(data)).all():
        return None
    measured = found.solver.on(loss.information_view(data, predictions)).measure(found.values)
    return found._replace(
        solver=measured.solver,
        error=measured.error,
        jacobian_root=measured.jacobian_root,
        independence=measured.independence,
    )


def scores(data: Dataset, predictions: Floats, loss: Loss) -> tuple[float, float]:
    """R², and its like under the likelihood."""
    r2 = 1 - data.relative_error(data.squared_error(predictions))
    if r2 == -math.inf or not np.isfinite(predictions).all():
        return -math.inf, -math.inf
    if not loss.weights_follow_fit:
        return r2, r2
    plain = loss.error(data, np.full(len(data.y), loss.level(data)))
    return r2, 1 - loss.error(data, predictions) / plain if plain else r2


def obeying(solution: Solution, requirements: Requirements, needs_proof: bool) -> Solution | None:
    """The solution itself if it obeys, or else the best that does."""
    held: list[float] = []
    proved = True
    for solver, values in solution.solver.curves(solution.values):
        expression = Expression(solver.tree, values)
        if is_proved(expression, requirements):
            held += values
        elif not needs_proof and seems_to_obey(expression, requirements):
            held, proved = [*held, *values], False
        elif (moved := constrained(solver, values, requirements)) is not None:
            held += moved
        else:
            return None
    if tuple(held) == solution.values:
        return solution._replace(is_proved=proved)
    found = solution.solver.measure(tuple(held))
    return found._replace(remaining_gain=0, unconstrained=solution.values, is_proved=proved)


@quietly
def recorded(fit: Fit, solution: Solution, data: Dataset, assumptions: Assumptions) -> Fit:
    """The `fit` with these values, which `under_assumptions` gave, and all that they imply."""
    tir, loss = fit.tir and fit.tir.with_values(solution.values), assumptions.loss
    if tir and tir.expression.tree != fit.tree:  # the signs decide the order of its terms
        values = tir.expression.values
        moving = [abs(solution.values[place]) for place in solution.unsettled]
        unsettled = tuple(place for place, value in enumerate(values) if abs(value) in moving)
        solution = Solver(tir.expression, solution.solver.data).measure(values)
        solution = solution._replace(unsettled=unsettled)
    predictions, groups = solution.predict(data), data.schema.groups
    r2, score = scores(data, predictions, loss)
    statistics = _statistics(solution, data, predictions, loss) if r2 > -math.inf else ()
    return Fit(
        solution.expression,
        fit.names,
        data.schema,
        tir,
        tuple(shared_in(solution)),
        statistics * (len(groups) if groups and not fit.names else 1),
        r2,
        score,
        data.fingerprint,
        assumptions.options,
    )


@quietly
def _statistics(
    solution: Solution, data: Dataset, predictions: Floats, loss: Loss
) -> tuple[Statistics, ...]:
    rows, view = len(data.y), solution.solver.data
    degrees = rows - solution.solver.rank(solution)
    noise = loss.noise(data, predictions, degrees)
    roots = with_jump_errors(solution, noise.scale)
    if roots.shape != solution.jacobian_root.shape:
        degrees = rows - solution.solver.rank(solution._replace(jacobian_root=roots))
        former, noise = noise, loss.noise(data, predictions, degrees)
        # A jump's error is from its gaps, and must not follow the noise.
        roots[..., solution.jacobian_root.shape[-2] :, :] *= noise.scale / (former.scale or 1) or 1
    error = data.squared_error(predictions)
    has_bars = data.is_absolute and not loss.is_counted
    common = Statistics(
        jacobian_root=(),
        rows=rows,
        rmse=data.rmse(error),
        noise=noise.scale,
        new_row_noise=noise.new_row,
        text_tolerance=text_tolerance(solution.error, view),
        loss=loss,
        chi_squared=data.chi_squared(error) if has_bars else None,
        degrees_of_freedom=degrees,
        is_noise_known=noise.is_known,
        sse=loss.sse(data, predictions),
        dispersion=noise.dispersion,
        nats=loss.nats(data, predictions),
        is_weighted=data.weights is not None,
        span=_span(solution, data),
        robust_loss=loss.robust_loss(data, predictions, degrees),
    )
    is_unsettled = diverging(solution, data, predictions, loss)
    is_unsettled[list(solution.unsettled)] = True
    roots = roots if roots.ndim == 3 else roots[None]
    return tuple(
        replace(common, jacobian_root=as_rows(root), unsettled=(*np.flatnonzero(flags).tolist(),))
        for root, flags in zip(roots, is_unsettled.reshape(len(roots), -1), strict=True)
    )


@quietly
def diverging(
    solution: Solution, data: Dataset, predictions: Floats, loss: Loss
) -> NDArray[np.bool_]:
    """For each value, whether it serves only to take some means to an end of their range."""
    count, is_saturated = len(solution.values), loss.saturated_rows(data, predictions)
    if is_saturated.all() or loss.is_separated(data, predictions):
        return np.ones(count, bool)
    if not (count and is_saturated.any()):
        return np.zeros(count, bool)
    solver = solution.solver
    rest = solver.on(solver.data.take(~is_saturated)).measure(solution.values)

    def undetermined(root: Floats) -> NDArray[np.bool_]:
        return np.concatenate([decompose(each)[1] for each in root.reshape(-1, *root.shape[-2:])])

    has_slope = solution.jacobian_root.any(axis=-2).ravel()  # a jump has none
    return np.asarray(undetermined(rest.jacobian_root) & has_slope)


def _span(solution: Solution, data: Dataset) -> tuple[float, float] | None:
    """In round numbers, but not as far as a pole."""
    tree, count = solution.solver.tree, solution.solver.count
    if len(used := indices(tree, "column")) != 1 or contains(tree, "table"):
        return None
    (low, high), program = data.box[used[0]].tolist(), compile_tree(tree, count)
    curves = np.reshape(solution.values, (-1, count) if count else (1, 0))

    def is_finite_on(span: tuple[float, float]) -> bool:
        box = data.box.copy()
        box[used[0]] = span
        return all(program.obeys(row, Constraints(box), PROOF_BOXES) for row in curves)

    spans = (rounded_outward(low, high, share) for share in SPAN_STEPS)
    return next(filter(is_finite_on, spans), None) or rounded_outward(low, high, SPAN_STEPS[0])
