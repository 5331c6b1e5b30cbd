"""Draws constants toward their priors' centres, as far as the evidence says.

Each prior's width is the one under which the rows are likeliest: this is empirical Bayes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .likelihood import Likelihood
from .priors import Prior
from .solver import Solution, Solver, Values

STEPS, HALVINGS, WIDTH_STEPS = 25, 6, 6
SETTLED = 0.05  # standard errors, by which the last step moves the constants
# Rows that are nearly separated would take any slope. Few standardised ones are far above 1.5.
CLASS_STIFFNESS = 1 / 1.5**2
STIFFEST = 1e3  # times the curvature that the rows give


class Shrunk(NamedTuple):
    solution: Solution
    nats: float  # what the values that have a prior cost: minus the logarithm of Occam's factor
    spared: Floats  # for each prior, the degrees of freedom that it gives back


@quietly
def shrunk(
    start: Solution, data: Dataset, likelihood: Likelihood, priors: Sequence[Prior]
) -> Shrunk | None:
    """By penalised Gauss-Newton steps, under weights that follow the fit."""
    frame, rows, solver = _Frame(start.values, priors), len(data.y), start.solver
    point, predictions = frame.start, start.predict(data)
    stiffness, spare = np.zeros(len(priors)), float(rows - len(point))
    least = 1e-300 if likelihood.may_scatter(data) else CLASS_STIFFNESS
    for _ in range(STEPS):
        view = likelihood.view(data, predictions)
        solution = (solver := solver.on(view)).measure(frame.values(point))
        if not (isinstance(solver, Solver) and solution.error < math.inf):
            return None
        noise = likelihood.noise(data, predictions, max(round(spare), 1))
        scale = max(noise.scale, math.sqrt(view.exact_error * view.variation / rows) * view.unit)
        slopes = solution.jacobian_root @ frame.slopes(point) / scale
        pulls = solver.fitter.projected_residuals() / scale
        if not np.isfinite(np.square(slopes).sum() + np.square(pulls).sum()):
            return None
        near = _Linearised(slopes, pulls, point, frame.owners, least)
        step, stiffness, spared = near.step(stiffness)
        spare, penalties = rows - len(point) + spared.sum(), np.append(stiffness, 0)[frame.owners]
        if np.square(slopes @ step).sum() < SETTLED**2:
            break
        unit = likelihood.rise_unit(data, predictions, noise._replace(scale=scale))
        for _ in range(HALVINGS):
            after = solver.predict(frame.values(point + step), data)
            rise = likelihood.rise(data, after, predictions) / unit
            if rise + penalties @ (step * (2 * point + step)) <= 0:
                break
            step = step / 2
        else:
            break
        point, predictions = point + step, after
    nats = near.nats(spared)
    if not noise.is_known:  # the residuals understate the noise, by what the values have fitted
        spent = np.count_nonzero(frame.owners >= 0) - spared.sum()
        nats -= rows / 2 * math.log(1 - spent / rows) + spent / 2 if spent < rows else -math.inf
    return Shrunk(solver.measure(frame.values(point))._replace(remaining_gain=0), nats, spared)


class _Frame:
    """Coordinates of the constants, each of which is free, or a contrast of one prior."""

    def __init__(self, values: Values, priors: Sequence[Prior]) -> None:
        count = len(values)
        self.owners, self.centres = np.full(count, -1), np.zeros(count)
        self.signs, self.axes = np.zeros(count), np.eye(count)  # a sign marks a logarithm
        self.start = np.array(values)
        for owner, (places, contrasts, centre, is_logarithmic) in enumerate(priors):
            if is_logarithmic:
                self.signs[places] = np.sign(self.start[places])
                self.start[places] = np.log(np.abs(self.start[places]))
            mean = np.ones((len(places) - len(contrasts), len(places)))
            square = np.vstack([mean, contrasts])
            self.start[places] = square @ (self.start[places] - centre)
            sizes = np.abs(square).max(axis=0)
            self.axes[np.ix_(places, places)] = np.linalg.pinv(square / sizes) / sizes[:, None]
            self.owners[places[len(mean) :]], self.centres[places] = owner, centre

    def values(self, point: Floats) -> Values:
        plain = self.axes @ point + self.centres
        return tuple(np.where(self.signs, self.signs * np.exp(plain), plain).tolist())

    def slopes(self, point: Floats) -> Floats:
        """Of the values by the coordinates."""
        return np.asarray(np.where(self.signs, self.values(point), 1)[:, None] * self.axes)


class _Linearised:
    """The fit near one point, in units of the noise, once the free constants have adjusted."""

    def __init__(
        self, slopes: Floats, pulls: Floats, point: Floats, owners: np.ndarray, least: float
    ) -> None:
        self.has_prior, self.point, self.pulls, self.least = owners >= 0, point, pulls, least
        free, self.bound = slopes[:, ~self.has_prior], slopes[:, self.has_prior]
        lengths = np.maximum(np.hypot.reduce(free, axis=0), 1e-300)
        inverse = np.linalg.pinv(free := free / lengths, rcond=1e-12)
        self.inverse, rest = inverse / lengths[:, None], self.bound - free @ (inverse @ self.bound)
        self.gram, self.owners = rest.T @ rest, owners[self.has_prior]
        self.pull, self.counts = (
            rest.T @ pulls + self.gram @ point[self.has_prior],
            np.bincount(self.owners),
        )
        self.curvatures = np.maximum(
            np.bincount(self.owners, self.gram.diagonal()) / self.counts, 1e-300
        )

    def step(self, stiffness: Floats) -> tuple[Floats, Floats, Floats]:
        """To the optimum; and the priors' stiffness there, and the freedom that they give back."""
        stiffness = np.where(
            stiffness > 0, stiffness, np.maximum(self.curvatures / STIFFEST, self.least)
        )
        for _ in range(WIDTH_STEPS):
            spread, spared = self._spread(stiffness)
            stiffness = self._likeliest(spread @ self.pull, spared)
        spread, spared = self._spread(stiffness)
        step = np.zeros(len(self.point))
        step[self.has_prior] = change = spread @ self.pull - self.point[self.has_prior]
        step[~self.has_prior] = self.inverse @ (self.pulls - self.bound @ change)
        return step, stiffness, spared

    def nats(self, spared: Floats) -> float:
        """At the point itself, since the next step may only trade a table's scale for another's."""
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
        """The stiffness, by MacKay's update."""
        squares = np.maximum(np.bincount(self.owners, values**2), 1e-300)
        stiffness = np.minimum((self.counts - spared) / squares, STIFFEST * self.curvatures)
        return np.asarray(np.maximum(stiffness, self.least))
