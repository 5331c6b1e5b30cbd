"""Fits a system's solution to the measurements, by multiple shooting.

A run is cut into *pieces*, each of which is integrated from a first state of its own. On short
pieces the errors of poor constants have no time to grow, so a fit begins there and goes on to
whole runs. Only a chaotic system, which no first state can keep on course, stays in pieces.
"""

import math
import operator
import time
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from itertools import islice, pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares

from .._data.arrays import Floats, quietly
from .._expr.tree import Node
from ._courses import Courses
from ._integration import Flow
from ._noise import Noise

# How many times a small change in a first state grows in chaos; and how often all the fits of a
# shooter may evaluate the rates.
CHAOTIC, ALLOWANCE = 300, 2_000_000
NATS = operator.attrgetter("nats")


class Trial(NamedTuple):
    """A system with values for its constants, and then for the first state of each piece."""

    trees: tuple[Node, ...]
    values: Floats
    edges: tuple[int, ...]
    path: Any = None  # the solution on each row
    nats: float = math.inf  # minus the log-likelihood, and the price of each of the values
    is_chaotic: bool = False

    @property
    def count(self) -> int:  # type: ignore[override]
        """The number of its constants."""
        return len(self.values) - len(self.trees) * (len(self.edges) - 1)

    @property
    def starts(self) -> Floats:
        return self.values[self.count :].reshape(-1, len(self.trees))

    def places(self, runs: tuple[int, ...]) -> Any:
        """Flags the values that are constants, or the first state of a run."""
        is_first = np.isin(self.edges[:-1], runs).repeat(len(self.trees))
        return np.r_[np.ones(self.count, bool), is_first]


@dataclass
class Shooter:
    """Fits trials to one table. It counts its work, so that a call ends whatever the system."""

    courses: Courses
    noise: Noise
    most_calls: int = 20_000  # of the rates in one solution, beside those that its rows need
    bounds: Any = (-np.inf, np.inf)  # of the constants and the runs' first states
    deadline: float = math.inf
    tolerance: float = 1e-6

    def __post_init__(self) -> None:
        self.calls = iter(range(1, ALLOWANCE))
        # A value costs what it does in Schwarz's criterion, and more since terms are chosen.
        self.price = math.log(self.courses.counts.sum()) / 2 + 1.5

    def is_spent(self) -> bool:
        return not operator.length_hint(self.calls) or time.time() > self.deadline

    @quietly
    def shoot(self, trial: Trial) -> tuple[Trial, Floats, Floats]:
        """Integrates each piece, and returns the trial with its residuals and their slopes.

        Those two are over the noise that the residuals show. If the integration fails, the trial's
        nats are infinite.
        """
        (rows, n), courses, p = self.courses.y.shape, self.courses, trial.count
        starts, change, reach = trial.starts, np.zeros((n, n)), 1e3 if all(courses.counts) else 1e20
        flow = Flow(trial.trees, trial.values[:p], courses.known, reach * max(courses.scales))
        needed = 100 * len(starts) + rows * (50 if flow.is_driven else 5)
        calls = islice(self.calls, self.most_calls + needed)
        floors = np.fmin(self.noise.sizes, np.where(courses.counts, np.nan, abs(starts[0]) + 1e-9))
        floors = floors / 100 / (np.r_[1, courses.scales, abs(trial.values[:p])][:, None] + 1e-150)
        path, slopes = np.full((rows, n), np.nan), np.zeros((rows, n, len(trial.values)))
        with suppress(ValueError):
            for k, (a, b) in enumerate([] if self.is_spent() else pairwise(trial.edges)):
                found = flow.follow(starts[k], courses.known[a:b], floors, self.tolerance, calls)
                path[a:b], own = found[:, 0], found[:, 1:].transpose(0, 2, 1)
                slopes[a:b, :, np.r_[p + k * n : p + k * n + n, :p]] = own
                change = own[-1, :, :n] @ (np.diag(starts[k]) if a in courses.edges else change)
        # What is within the integrator's own error is no evidence.
        nats, residuals, weights = self.noise.weighed(courses, path, 100 * self.tolerance)
        jacobian = (slopes * weights[..., None]).reshape(rows * n, -1)
        if not np.isfinite(nats + np.square(jacobian).sum()):
            return trial._replace(nats=math.inf), np.full(rows * n, np.inf), jacobian
        nats, growth = nats + self.price * len(trial.values), abs(change.T / courses.scales).max()
        return Trial(*trial[:3], path, nats, growth > CHAOTIC), residuals.ravel(), jacobian

    def ends(self, trial: Trial) -> Floats:
        """Returns the lower and the upper bounds of a trial's values."""
        ends = np.tile([-np.inf, np.inf], (len(trial.values), 1))
        ends[trial.places(self.courses.edges)] = self.bounds
        return ends.T

    @quietly
    def refine(self, trial: Trial, steps: int) -> Trial:
        """Fits a trial's values, and the noise with them."""
        (low, high), count = self.ends(trial), self.courses.counts.sum()
        values, is_free, shots = np.clip(trial.values, low, high), low < high, list[Trial]()

        @lru_cache(maxsize=1)
        def scaled(free: tuple[float, ...]) -> tuple[Floats, Floats]:
            """Scales the residuals so that their sum of squares falls just as the nats do."""
            values[is_free] = free
            shot, residuals, slopes = self.shoot(trial._replace(values=values.copy()))
            shots.append(shot)
            factor = np.exp((shot.nats - shots[0].nats) / count)
            return -factor * residuals, factor * slopes[:, is_free]

        with suppress(ValueError, IndexError):  # if the start has no solution, or nothing is free
            least_squares(
                lambda x, *_: scaled((*x,))[0], values[is_free], lambda x, *_: scaled((*x,))[1],
                (low[is_free], high[is_free]), x_scale="jac", max_nfev=steps, gtol=None,
                ftol=1e4 * self.tolerance / count, xtol=self.tolerance,
            )  # fmt: skip
        return min(shots or [self.shoot(trial._replace(values=values))[0]], key=NATS)

    def joined(self, trial: Trial, cuts: list[tuple[int, ...]], steps: int) -> Trial:
        """Fits a trial on ever longer pieces, unless it is chaotic and they lose it."""
        for edges in cuts:
            values = np.r_[trial.values[: trial.count], trial.path[[*edges[:-1]]].ravel()]
            longer = self.refine(Trial(trial.trees, values, edges, trial.path), steps)
            trial = trial if trial.is_chaotic and trial.nats < longer.nats else longer
        return trial
