"""`evolve` finds differential equations: it reads the rows, searches, and weighs the rivals."""

import math
import time as clock
import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise, product
from typing import Any

import numpy as np
from scipy.interpolate import make_smoothing_spline
from scipy.special import softmax

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.labels import free_name
from .._expr.functions import WIDE_FUNCTIONS
from .._search.options import check_options
from .._search.progress import progress_bar
from ._courses import Courses, columns_of, read_courses
from ._fitted import finished, parameters_for
from ._limits import SEARCHED_COLUMNS, SEARCHED_VALUES
from ._noise import FEWEST_VALUES, read_noise
from ._search import KEPT, ROUNDS, STEPS, Candidate, LawSearch, trial_of
from ._shooting import NATS, Shooter
from ._system import System
from ._terms import dictionary, evolved
from ._ties import tied

# Evaluations of the rates in one solution; the fewest and most pieces at first; and the nats by
# which a law that is no longer a rival is behind.
CALLS, PIECES, RULED_OUT = 3_000, (16, 100), 7
RUN_OPTIONS = {"seed", "max_time", "max_size", "functions", "n_threads", "progress"}


@quietly
def evolve(
    data: Any, time: str = "t", inputs: Iterable[str] = (), *, groups: Any = None,
    sigma: Any = None, loss: str | None = None, seed: Any = None, max_time: float | None = None,
    max_size: int | None = None, functions: Iterable[str] | None = None,
    n_threads: int | None = None, progress: bool | None = None,
) -> System:  # fmt: skip
    """Searches for the differential equations whose solution follows the rows.

    Parameters
    ----------
    data, time, groups, loss
        As in `fit`. Every column that no option names is a state.
    inputs : iterable of str, optional
        Columns on which the rates may depend, and which get no equation. List the time here if the
        rates may depend on it.
    sigma : float or mapping of str to float, optional
        As in `fit`. Without it, a state's noise may also grow with the state, if the rows show so.
    seed, max_time, functions, n_threads, progress
        As in `tirc.evolve`. Threads share only the search for unusual terms.
    max_size : int, optional
        No rate has a larger `Formula.size`.

    Returns
    -------
    System
        The likeliest, whose `rivals` are the others. After Ctrl-C it warns, and returns the best so
        far.

    Examples
    --------
    >>> t = np.linspace(0, 8, 20)
    >>> system = tirc.dynamics.evolve({"t": t, "N": 50 / (1 + 24 * np.exp(-2 * t))}, seed=0)
    >>> print(f"{system:.3}")
    N' = 2*N - 0.04*N**2
    """
    given, listed = locals(), [inputs] if isinstance(inputs, str) else [*inputs]
    options = check_options({name: given[name] for name in sorted(RUN_OPTIONS)})
    deadline = clock.time() + options.get("max_time", math.inf)
    smooth, rates = _smoothed(courses := _read(data, time, listed, groups))
    shooter = Shooter(courses, read_noise(courses, sigma, loss, smooth), CALLS)
    table, names = np.c_[smooth, courses.known], courses.states + courses.inputs
    columns = [i for i, x in enumerate(names) if (x != time or x in listed) and np.ptp(table[:, i])]
    terms = dictionary(table, columns, options.get("functions", WIDE_FUNCTIONS))
    search = LawSearch(shooter, terms, max(len(columns), 1), options.get("max_size", limits.SIZE))
    # At first a piece holds at most about half a period.
    crossings = np.diff(smooth > smooth.mean(axis=0), axis=0).sum(axis=0).max()
    cuts = courses.cuts(crossings.clip(*PIECES))
    try:
        with progress_bar(progress, ROUNDS * len(cuts), "round") as bar:
            options["max_time"] = max(deadline - clock.time(), 0) / 4 / len(names)
            for own in rates.T if columns else ():
                terms += evolved(table, columns, own, options)
            for _ in search.rounds(smooth, rates, cuts):
                shooter.deadline = deadline  # the first laws are fitted however late it is
                bar.update()
    except KeyboardInterrupt:
        warnings.warn("the search was interrupted; this is the best system so far", stacklevel=3)
        if not search.leaders:
            next(search.rounds(smooth, rates, cuts))
        shooter.deadline = 0
    by, is_cut = groups if isinstance(groups, str) else None, shooter.is_spent()
    (best, weight), *others = _weighed(shooter, search.leaders, cuts)
    best.cautions.extend(["The search was cut short, and may miss the law."] if is_cut else [])
    return System(best, by, weight, tuple((System(each, by, w), w) for each, w in others))


def _read(data: Any, time: str, inputs: list[str], groups: Any) -> Courses:
    """Reads every column that is no input as a state, and refuses what cannot be searched."""
    columns, labels = columns_of(data, time, groups)
    if {*inputs} - {*columns} or not (states := [x for x in columns if x not in (time, *inputs)]):
        raise ValueError(f"inputs {inputs} must be among {[*columns][:20]}, and leave a state")
    if len(columns) > SEARCHED_COLUMNS + 1 or len(columns[time]) * len(states) > SEARCHED_VALUES:
        raise ValueError(f"search at most {SEARCHED_COLUMNS} columns and {SEARCHED_VALUES} values")
    courses = read_courses(columns, labels, states, [*dict.fromkeys([time, *inputs])])
    if courses.counts.min() < (least := FEWEST_VALUES + len(courses.edges) - 1):
        raise ValueError(f"there are too few rows: each state needs {least} values")
    return courses


def _smoothed(courses: Courses) -> tuple[Floats, Floats]:
    """Returns a smoothing spline's values and slopes, which give the search its first ideas."""
    smooth, slopes = courses.path.copy(), np.zeros_like(courses.path)
    for (a, b), i in product(pairwise(courses.edges), range(len(courses.states))):
        if np.ptp(times := courses.known[a:b, 0]):
            rows, step = np.arange(count := max(b - a, 5)), np.ptp(times) / (count - 1)
            even = np.interp(rows, at := (times - times[0]) / step, smooth[a:b, i])
            spline = make_smoothing_spline(rows, even, lam=(count / 350) ** 2)
            smooth[a:b, i], slopes[a:b, i] = spline(at), spline(at, 1) / step
    return smooth, slopes


def _weighed(spent: Shooter, leaders: list[Candidate], cuts: list[Any]) -> list[tuple[Any, float]]:
    """Finishes the laws that the rows do not rule out, and returns them with their weights."""
    shooter, courses, found, fits = replace(spent, deadline=math.inf), spent.courses, [], []
    still = trial_of([()] * len(courses.states), courses.path, courses.edges)._replace(nats=0)
    for nats, law, trial in [*leaders[: 2 if spent.is_spent() else 2 * KEPT], (0, [], still)]:
        whole = shooter.joined(trial, [] if trial.is_chaotic else cuts[-1:], STEPS)
        if (nats := nats + whole.nats - trial.nats) < math.inf:
            found.append(tied(replace(spent), nats, law, whole))
    # One law may be written in two ways, and must not count twice.
    found = [*{round(c.trial.nats, 2): c for c in sorted(found, key=NATS, reverse=True)}.values()]
    found = sorted((c for c in found if c.nats < min(map(NATS, found)) + RULED_OUT), key=NATS)
    names = [free_name(f"c{i}", courses.states + courses.inputs) for i in range(limits.CONSTANTS)]
    for *_, trial in found:
        trial = replace(spent).joined(trial, cuts[cuts.index(trial.edges) + 1 :], STEPS)
        fits.append(finished(spent, trial, parameters_for(courses, names[: trial.count])))
        spent.deadline = 0  # the rivals need no more digits
    return [*zip(fits, softmax([-each.nats for each in found]).tolist(), strict=True)]
