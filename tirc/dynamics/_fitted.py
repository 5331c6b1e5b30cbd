"""The record of a fitted system, with the notes of its summary. It holds no measured state."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from .._data.arrays import quietly
from .._fitting.convergence import NEARLY_ONE
from .._fitting.parameters import Parameter
from ._courses import Courses
from ._errors import covariance_of
from ._shooting import Shooter, Trial

CALLS, TOLERANCE, STEPS = 300_000, 1e-10, 50  # of the last fit


class Fitted(NamedTuple):
    courses: Courses
    trial: Trial
    parameters: tuple[Parameter, ...]  # the constants, and then each run's first state
    errors: tuple[float, ...]
    notes: list[str]
    cautions: list[str]


def parameters_for(courses: Courses, names: Sequence[str]) -> list[Parameter]:
    """Lists these constants, and then the states at each run's first time."""
    firsts = product(map(str, courses.labels) if courses.labels else [None], courses.states)
    return [*map(Parameter, names), *(Parameter(f"{x}(0)", label) for label, x in firsts)]


@quietly
def finished(shooter: Shooter, trial: Trial, parameters: Sequence[Parameter]) -> Fitted:
    """Fits a trial to full precision, if its stiffness and the time allow, and makes its record."""
    exact, courses = replace(shooter, most_calls=CALLS, tolerance=TOLERANCE), shooter.courses
    if (found := exact.refine(trial, STEPS)).nats < np.inf:
        shooter, trial = exact, found
    places, notes, cautions = trial.places(courses.edges), [], []
    errors = np.sqrt(np.diag(covariance := covariance_of(shooter, trial)[places][:, places]))
    table = [p.at(float(v), p.held) for p, v in zip(parameters, trial.values[places], strict=True)]
    for state, y, path in zip(courses.states, courses.y.T, trial.path.T, strict=True):
        if (count := np.isfinite(y).sum()) > 1:
            r2 = 1 - (square := np.nanmean((y - path) ** 2)) / np.nanvar(y)
            notes += [f"{state}: {count:,} values, RMSE {square**0.5:.4g}, R² {r2:.6g}"]
    for i, j in combinations(range(trial.count), 2):
        if abs(r := covariance[i, j] / errors[i] / errors[j]) > NEARLY_ONE:
            notes += [f"The data hardly tell {table[i].name} from {table[j].name}: r = {r:+.4f}."]
    if names := [each.full_name for each, e in zip(table, errors, strict=True) if e == np.inf]:
        cautions += [f"The data cannot determine {', '.join(names)}: other values fit as well."]
    if trial.edges != courses.edges:
        cautions += [f"The solution is chaotic, so it was fitted in {len(trial.starts)} pieces."]
    bare = courses._replace(y=np.empty(0), path=np.empty(0)), trial._replace(path=None)
    return Fitted(*bare, (*table,), (*errors.tolist(),), notes, cautions)
