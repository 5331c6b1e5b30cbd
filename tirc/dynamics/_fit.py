"""`fit` finds the constants of differential equations that the user wrote."""

import warnings
from collections.abc import Mapping
from itertools import compress
from typing import Any

import numpy as np

from .._fitting.parameters import declared_constants, with_options
from .._results.formula import Ends
from ._courses import columns_of, read_courses
from ._equations import read_equations
from ._fitted import finished, parameters_for
from ._noise import read_noise
from ._shooting import Shooter
from ._starts import best_fits
from ._system import System


def fit(
    equations: str, data: Any, time: str = "t", *, groups: Any = None,
    start: Mapping[str, float] | None = None, fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, Ends] | None = None, sigma: Any = None, loss: str | None = None,
) -> System:  # fmt: skip
    """Fits the constants of differential equations that you write. It needs no starting values.

    Parameters
    ----------
    equations : str
        Such as ``"A' = -k*A; dB/dt = k*A"``, parted by semicolons or lines. A *state* has an
        equation; if it is no column, it was not measured. Any other column is an *input*, which is
        linear between its rows. Other names are constants, which equations may share.
    data : data frame or dict of columns
        An empty cell was not measured.
    time : str, default "t"
        The column of times. They may be uneven, unsorted or repeated.
    groups : str or array_like, optional
        The column that tells several runs apart, or a label for each row. Each run has its own
        first state, and they share the equations.
    start, fixed, bounds : mapping, optional
        As in `tirc.fit`. ``"A(0)"`` is the state A at the first row's time, and ``"A(0)[a]"``
        that in the run a.
    sigma : float or mapping of str to float, optional
        The noise of all states, or of each; by default each state's own is estimated. If the
        residuals contradict it, only its ratios count, so ``sigma=1`` is plain least squares.
    loss : {"squared", "relative"}, default "squared"
        "relative" is for noise in proportion to the state. Not with `sigma`.

    Returns
    -------
    System

    Warns
    -----
    UserWarning
        It names the constants that the data cannot determine. It also warns if it met another
        solution that fits as well, or if the solution is chaotic and was fitted in pieces.

    Examples
    --------
    >>> data = {"t": [0, 1, 2, 3, 4], "x": [8.1, 3.9, 2.1, 1.0, 0.5]}
    >>> print(format(tirc.dynamics.fit("x' = -k*x", data, time="t"), ".2"))
    x' = -0.7*x
    """
    options = {"start": start, "fixed": fixed, "bounds": bounds}
    columns, labels = columns_of(data, time, groups)
    trees, constants, *names = read_equations(equations, columns, time, declared_constants(options))
    courses = read_courses(columns, labels, *names)
    table, given = with_options(parameters_for(courses, constants), options)
    if (free := sum(each.vary for each in table)) > courses.counts.sum():
        raise ValueError(f"there are too few rows for {free} constants and first states")
    ends = np.array([(p.low, p.high) if p.vary else (p.value,) * 2 for p in table])
    shooter = Shooter(courses, read_noise(courses, sigma, loss), bounds=ends)
    values = np.array([each.value if each.full_name in given else np.nan for each in table])
    found, count = best_fits(shooter, trees, values), len(constants)
    # Of solutions that fit alike, as aliased waves do, the slowest is the likeliest.
    paces = np.array([np.log(abs(each.values[:count]) + 1e-300).sum() for each in found])
    fitted = finished(shooter, found[0 if start else paces.argmin()], table)
    gaps = 3 * np.array(fitted.errors[:count]) + np.abs(best := fitted.trial.values[:count]) / 100
    slow = compress(found, paces <= paces.min() + count)
    for twin in [each for each in slow if (abs(each.values[:count] - best) > gaps).any()][:1]:
        listed = ", ".join(map("{} = {:.4g}".format, constants, twin.values))
        fitted.cautions.append(f"Another solution fits as well: {listed}. Choose by bounds.")
    if fitted.cautions:
        warnings.warn(" ".join(fitted.cautions), stacklevel=2)
    return System(fitted, groups if isinstance(groups, str) else None)
