"""Draws constants toward their priors' centres, as far as the evidence says.

Each prior's width is the one under which the rows are likeliest: this is empirical Bayes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .descent import Step, descend
from .loss import Loss
from .priors import Prior
from .solver import Solution, Values

WIDTH_STEPS, WIDTH_TOLERANCE = 6, 0.01  # the latter is a share of the freedom that a prior spares
LEAST_SPARED = 0.5  # degrees of freedom, for which a regression's slopes are drawn toward 0
SETTLED = 0.05  # standard errors, by which the last step moves the usual constant
# Rows that are nearly separated would take any slope. Few standardised ones are far above 1.5.
CLASS_STIFFNESS = 1 / 1.5**2
STIFFEST = 1e3  # times the curvature that the rows give


class Shrinkage(NamedTuple):
    """What the priors did to a formula."""

    indices: frozenset[int] = frozenset()  # of the constants that have a prior
    nats: float = 0.0  # what those cost: minus the logarithm of Occam's factor
    idle: frozenset[int] = frozenset()  # the categories whose labels were drawn all together
    kinds: tuple[str, ...] = ()  # of the constants that moved, as in `Statistics.shrunk`


def shrunk(
    start: Solution, data: Dataset, loss: Loss, priors: Sequence[Prior]
) -> tuple[Shrinkage, Solution | None]:
    """Fits under the priors. There is no solution where the plain estimates should stay."""
    if not (found := _penalised(start, data, loss, priors)):
        return Shrinkage(nats=math.inf), None
    solution, nats, spared = found
    kept = [len(prior.contrasts) - each for prior, each in zip(priors, spared, strict=True)]
    live = {prior.codes for prior, each in zip(priors, kept, strict=True) if each > LEAST_SPARED}
    live |= {prior.codes for prior in priors if prior.hits}
    idle = frozenset(prior.codes for prior in priors if prior.codes is not None) - live
    nats += sum(prior.hits * math.log(len(prior.places)) for prior in priors)  # which name them
    shrinkage = Shrinkage(frozenset(i for prior in priors for i in prior.places), nats, idle)
    if priors[-1].codes is None and spared[-1] < LEAST_SPARED and loss.may_scatter(data):
        priors = priors[:-1]
        found = _penalised(solution, data, loss, priors) if priors else None
    kinds = sorted({"slopes" if prior.codes is None else "labels" for prior in priors})
    return shrinkage._replace(kinds=(*kinds,)), found[0] if found else None


@quietly
def _penalised(
    start: Solution, data: Dataset, loss: Loss, priors: Sequence[Prior]
) -> tuple[Solution, float, Floats] | None:
    """Takes penalised Gauss-Newton steps. Returns None if the fit has no value.

    With the solution come the priors' cost, and the degrees of freedom that each gives back.
    """
    frame, rows = _Frame(start.values, priors), len(data.y)
    stiffness, spared = np.zeros((2, len(priors)))
    least = 1e-300 if loss.may_scatter(data) else CLASS_STIFFNESS
    latest: tuple[Solution, _Linearised, bool] | None = None

    def propose(values: Floats, before: Floats) -> Step | None:
        nonlocal stiffness, spared, latest
        solver, point = start.solver.on(view := loss.view(data, before)), frame.point(values)
        if not ((solution := solver.measure(values)).error < np.inf):
            return None
        noise = loss.noise(data, before, max(round(rows - len(point) + spared.sum()), 1))
        scale = max(noise.scale, math.sqrt(view.exact_error * view.variation / rows) * view.unit)
        slopes = solution.root.common @ frame.slopes(values) / scale
        residuals = solver.fitter.projected_residuals() / scale
        if not np.isfinite(np.square(slopes).sum() + np.square(residuals).sum()):
            return None
        near = _Linearised(slopes, residuals, point, frame.owners, least)
        step, stiffness, spared = near.step(stiffness)
        latest, penalties = (solution, near, noise.is_known), np.append(stiffness, 0)[frame.owners]
        if np.square(slopes @ step).sum() < SETTLED**2 * len(point):
            return None
        unit = loss.rise_unit(data, before, noise._replace(scale=scale))

        def rise(values: Floats, after: Floats) -> float:
            penalty = penalties @ (frame.point(values) ** 2 - point**2)
            return float(loss.rise(data, after, before) / unit + penalty)

        return Step(frame.values(point + step), rise, lambda _: False)

    descend(start.solver, np.array(start.values), data, propose)
    if not latest:
        return None
    solution, nats = latest[0], latest[1].nats(spared)
    if not latest[2]:  # the residuals understate the noise, by what the values have fitted
        spent = np.count_nonzero(frame.owners >= 0) - spared.sum()
        nats -= rows / 2 * math.log(1 - spent / rows) + spent / 2 if spent < rows else -math.inf
    return solution._replace(remaining_gain=0), nats, spared


class _Frame:
    """Coordinates of the constants, each of which is free, or a contrast of one prior."""

    def __init__(self, values: Values, priors: Sequence[Prior]) -> None:
        count = len(values)
        self.owners, self.centres = np.full(count, -1), np.zeros(count)
        self.signs = np.zeros(count)  # a sign marks a value that enters by its logarithm
        self.contrasts, self.axes = np.eye(count), np.eye(count)  # each is the other's inverse
        for owner, (places, contrasts, centre, is_logarithmic, *_) in enumerate(priors):
            mean = np.ones((len(places) - len(contrasts), len(places)))
            self.contrasts[block := np.ix_(places, places)] = square = np.vstack([mean, contrasts])
            sizes = np.abs(square).max(axis=0)
            self.axes[block] = np.linalg.pinv(square / sizes) / sizes[:, None]
            self.owners[places[len(mean) :]], self.centres[places] = owner, centre
            self.signs[places] = np.sign(np.take(values, places)) if is_logarithmic else 0

    def point(self, values: Floats) -> Floats:
        """Converts values to coordinates."""
        plain = np.where(self.signs, np.log(np.abs(values)), values)
        return np.asarray(self.contrasts @ (plain - self.centres))

    def values(self, point: Floats) -> Floats:
        """Converts coordinates to values."""
        plain = self.axes @ point + self.centres
        return np.where(self.signs, self.signs * np.exp(plain), plain)

    def slopes(self, values: Floats) -> Floats:
        """Returns the derivatives of the values by the coordinates."""
        return np.asarray(np.where(self.signs, values, 1)[:, None] * self.axes)


class _Linearised:
    """The fit near one point, in units of the noise, once the free constants have adjusted."""

    def __init__(
        self, slopes: Floats, residuals: Floats, point: Floats, owners: np.ndarray, least: float
    ) -> None:
        self.point, self.residuals, self.least = point, residuals, least
        self.has_prior = owners >= 0
        free, self.bound = slopes[:, ~self.has_prior], slopes[:, self.has_prior]
        lengths = np.maximum(np.hypot.reduce(free, axis=0), 1e-300)
        inverse = np.linalg.pinv(free := free / lengths, rcond=1e-12)
        self.inverse, rest = inverse / lengths[:, None], self.bound - free @ (inverse @ self.bound)
        self.gram, self.owners = rest.T @ rest, owners[self.has_prior]
        self.gradient = rest.T @ residuals + self.gram @ point[self.has_prior]
        self.counts = np.bincount(self.owners)
        totals = np.bincount(self.owners, self.gram.diagonal())
        self.curvatures = np.maximum(totals / self.counts, 1e-300)

    def step(self, stiffness: Floats) -> tuple[Floats, Floats, Floats]:
        """Returns the step to the optimum, the priors' stiffness, and the freedom they spare."""
        first = np.maximum(self.curvatures / STIFFEST, self.least)
        stiffness = np.where(stiffness > 0, stiffness, first)
        spread, spared = self._spread(stiffness)
        for _ in range(WIDTH_STEPS):
            stiffness, former = self._likeliest(spread @ self.gradient, spared), spared
            spread, spared = self._spread(stiffness)
            if (np.abs(spared - former) < WIDTH_TOLERANCE * spared).all():
                break
        step = np.zeros(len(self.point))
        step[self.has_prior] = change = spread @ self.gradient - self.point[self.has_prior]
        step[~self.has_prior] = self.inverse @ (self.residuals - self.bound @ change)
        return step, stiffness, spared

    def nats(self, spared: Floats) -> float:
        """Returns the priors' cost here, since the next step may only trade two tables' scales."""
        values = self.point[self.has_prior]
        roots = np.sqrt(self._likeliest(values, spared))[self.owners]
        system = np.eye(len(values)) + self.gram / roots / roots[:, None]
        if not np.isfinite(system).all():
            return math.inf
        logs = np.log(np.maximum(np.linalg.eigvalsh(system), 1))
        return float(logs.sum() + np.square(roots * values).sum()) / 2

    def _spread(self, stiffness: Floats) -> tuple[Floats, Floats]:
        units = np.sqrt(self.gram.diagonal() + stiffness[self.owners])
        system = self.gram / units / units[:, None]
        np.fill_diagonal(system, 1 + 1e-13)
        spread = np.linalg.inv(system) / units / units[:, None]
        return spread, np.bincount(self.owners, spread.diagonal()) * stiffness

    def _likeliest(self, values: Floats, spared: Floats) -> Floats:
        """Returns the likeliest stiffness of each prior, by MacKay's update."""
        squares = np.maximum(np.bincount(self.owners, values**2), 1e-300)
        stiffness = np.minimum((self.counts - spared) / squares, STIFFEST * self.curvatures)
        return np.asarray(np.maximum(stiffness, self.least))
