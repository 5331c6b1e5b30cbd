"""`Formula`: what users do with a formula and its fit.

It wraps a `Fit`. Each method checks its arguments, reads any rows through `rows.py`, and leaves the
work to the layers below.
"""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.columns import as_array, read_column
from .._data.labels import Label
from .._data.matching import pair_label, places_of
from .._data.units import converted, unit_of
from .._expr import export
from .._expr.printing import to_latex
from .._fitting.fit import Fit
from .._fitting.inference import Estimate, band, estimated, read_quantity, solve_for_x
from .._fitting.profiles import profile_limits
from .._fitting.request import refit_constants
from .._fitting.tables import of_label
from . import storage
from .encoding import encode_formula
from .extrapolation import warn_of_far_rows
from .frozen import Frozen
from .plots import plot_fit
from .points import points_of
from .rows import fitted_rows, new_rows, refitted_rows
from .storage import FilePath
from .summary import Summary, summarise

KINDS = ("prediction", "mean")
Ends = tuple[float | None, float | None]


@dataclass(frozen=True, init=False, repr=False)
class Formula:
    """An immutable expression of columns, constants and functions.

    Searches, `fit` and `load` make these. ``str(formula)`` has six digits, or as many more as keep
    it within 1% of the residuals from `predict`; ``format(formula, ".3")`` has three. Odd names are
    in backticks.

    Notes
    -----
    Errors and intervals assume that the formula's structure is right, and that it is nearly linear
    in its constants within those errors. They ignore that a search chose the structure;
    `Result.interval` allows for that.

    Exports equal `predict` within rounding wherever it is finite. The paper's presets admit the
    sine of a huge product, whose value is itself a matter of rounding.

    Examples
    --------
    >>> decay = tirc.fit("A*exp(-k*t)", {"t": [0, 1, 2, 3, 4]}, [8.1, 3.9, 2.1, 1.0, 0.5])
    >>> print(f"{decay.constants['k']:.2f} ± {decay.errors['k']:.2f}")
    0.70 ± 0.02
    >>> print(f"half-life {decay.estimate('log(2)/k').value:.1f}")
    half-life 1.0
    """

    _fit: Fit

    def __init__(self) -> None:
        raise TypeError('a Formula is made by a search, or by tirc.fit("a*x + b", X, y)')

    @property
    def feature_names(self) -> tuple[str, ...] | None:
        """The columns' names."""
        return self._fit.schema.names if self._fit.schema.is_named else None

    @property
    def r2(self) -> float | None:
        """The weighted R² of `predict` on all the rows of the fit; None before a fit."""
        return self._fit.r2

    @property
    def size(self) -> int:
        """The count of nodes that a search trades against accuracy.

        It is 2, plus 3 for each term and each variable in it, 2 for a denominator or a further
        factor, and 1 for each constant inside a function and each power that is not whole.
        """
        return self._fit.size

    @property
    def name(self) -> str | None:
        """That of the standard curve that the formula is, however it is written; or None."""
        return self._fit.curve

    @property
    def groups(self) -> tuple[Label, ...]:
        """The groups' labels, or ``()``."""
        return self._fit.groups

    @property
    def constants(self) -> Mapping[str, float]:
        """The fitted constants by name, in reading order.

        A search names them c0, c1, ..., or as its standard curve does. One with a value for each
        label is listed for each, as in ``"a[north]"``.
        """
        return Frozen({each.full_name: each.value for each in self._fit.parameters})

    @property
    def errors(self) -> Mapping[str, float] | None:
        """The constants' standard errors, by name.

        One is infinite if the data cannot determine its constant. None before a fit, and for files
        of version 1.
        """
        if not (statistics := self._fit.statistics):
            return None
        errors = self._fit.for_all(statistics.errors).tolist()
        return Frozen(zip(self.constants, errors, strict=True))

    @property
    def covariance(self) -> Floats | None:
        """The constants' covariance matrix, in their order; None where `errors` is."""
        fit, every = self._fit, [*range(len(self._fit.free))]
        return fit.for_all(fit.statistics.covariance(every)) if fit.statistics else None

    @property
    def sse(self) -> float | None:
        """The weighted sum of squares; for counts, the deviance; and the sum of a loss in text."""
        return self._fit.statistics.sse if self._fit.statistics else None

    @property
    def worst_error(self) -> float | None:
        """The largest error on a row of the fit: in y's units, or under "relative" a share of y.

        None before a fit, and for files before version 5.
        """
        return self._fit.statistics.worst_error if self._fit.statistics else None

    @property
    def dof(self) -> int | None:
        """The residual degrees of freedom: the rows, less the constants that they determine."""
        return self._fit.statistics.degrees_of_freedom if self._fit.statistics else None

    @property
    def aicc(self) -> float | None:
        """Akaike's criterion, corrected for few rows. Of fits to the same rows, lower is better."""
        statistics = self._fit.statistics
        return statistics.aicc() if statistics and statistics.loss.is_likelihood else None

    def of(self, label: object) -> "Formula":
        """Takes the curve of one group, or of one label of a constant such as ``a[site]``.

        Parameters
        ----------
        label : object
            With groups, one of `groups`. Otherwise it must belong to just one of the categories
            that the formula uses. For ``k[drug, strain]``, give a tuple of two labels.

        Returns
        -------
        Formula
            With that label's values as plain constants, and with their errors.
        """
        fit, coded = self._fit, self._fit.schema.coded
        if isinstance(label, tuple) and fit.schema.pairs and not fit.groups:
            label = pair_label(*label)
        used = [len(fit.schema.columns) - 1] if fit.groups else sorted(fit.columns & coded.keys())
        found = {i: index for i in used if (index := places_of([label], coded[i].labels)[0]) >= 0}
        if len(found) != 1:
            known = [each for i in used for each in coded[i].labels][:20]
            fault = "several categories have the label" if found else "there is no group or label"
            raise ValueError(f"{fault} {label!r}; they are {known}")
        return viewed(of_label(fit, *found.popitem()), Formula)

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """Computes the formula on each row.

        Parameters
        ----------
        X : array_like or data frame
            A frame's columns are matched by name, and others are ignored. An array's go by
            position, as do a frame's when one side has no real names.
        groups : str or array_like, optional
            The rows' labels, unless the formula was fitted by the name of a column that X has.

        Returns
        -------
        ndarray
            NaN or infinite outside the formula's domain, with one RuntimeWarning.

        Warns
        -----
        UserWarning
            Once, naming the column, if a row lies outside the range of the fit's rows by more than
            that range's width, and outside any `domain`; or if two of its columns have values that
            are far from any pair that the fit had.
        """
        rows = new_rows(self._fit, X, self._fit.columns, groups=groups)
        warn_of_far_rows([self._fit], rows)
        warn_of_undefined(values := self._fit.predict(rows))
        return values

    def interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str = "prediction",
        *,
        groups: Any = None,
        sigma: Any = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> tuple[Floats, Floats]:
        """Bounds a new measurement, or the curve, on each row.

        Parameters
        ----------
        X, groups
            As in `predict`.
        level : float, default 0.95
            The chance that the bounds hold.
        kind : {"prediction", "mean"}, default "prediction"
            For a new row, of typical error unless `sigma` is given; or for the curve.
        sigma, exposure, trials : float or array_like, optional
            Those of the new rows.

        Returns
        -------
        low, high : ndarray
        """
        self._fit.statistics_for("interval")
        check_band(level, kind)
        options = {"groups": groups, "sigma": sigma, "exposure": exposure, "trials": trials}
        rows = new_rows(self._fit, X, self._fit.columns, **options)
        warn_of_undefined(self._fit.predict(rows))
        return band(self._fit, rows, level, kind)

    def estimate(self, expression: str) -> Estimate | Mapping[Label, Estimate]:
        """Computes a quantity from the constants, with its standard error.

        Parameters
        ----------
        expression : str
            Such as ``"log(2)/k"``.

        Returns
        -------
        (value, error)
            A named tuple. With groups, a mapping with one for each label, unless the text names
            them, as in ``"K[a]/K[b]"``.
        """
        fit = self._fit
        fit.statistics_for("estimate")
        names = dict.fromkeys([*fit.slots.values(), *self.constants])
        tree, used = read_quantity(expression, [*names])
        own = {fit.slots[node] for node in fit.tables_of(fit.schema.group_codes)}
        by_group = {each.full_name for each in fit.parameters if each.name in own}
        is_for_each = bool(fit.groups) and not by_group & {*used}
        known = {*self.constants, *(own if is_for_each else ())}
        if vague := [name for name in used if name not in known]:
            raise ValueError(f"{vague[0]} differs by label, so it needs a label here too")
        if is_for_each:
            each = (
                estimated(fit, tree, [f"{n}[{label}]" if n in own else n for n in used])
                for label in fit.groups
            )
            return Frozen(zip(fit.groups, each, strict=True))
        return estimated(fit, tree, used)

    def solve(
        self, y: Any, level: float = 0.95, kind: str = "prediction"
    ) -> tuple[Floats, Floats, Floats]:
        """Finds the x at which a formula of one column takes each y.

        Parameters
        ----------
        y : float or array_like
            New measurements; or with ``kind="mean"``, and for counts, exact levels.
        level, kind
            As in `interval`.

        Returns
        -------
        x, low, high : ndarray
            NaN, with a warning, where the curve or its band does not reach y. Several solutions
            are an error, and one outside the fit's `domain` does not count.
        """
        fit, statistics = self._fit, self._fit.statistics_for("solve")
        check_band(level, kind)
        if fit.groups or fit.columns & fit.schema.coded.keys():
            raise ValueError("solve needs one curve; choose a group or a label with of(label)")
        if (count := len(fit.columns)) != 1:
            raise ValueError(f"solve needs a formula of one column, and this has {count}")
        if statistics.span is None:
            raise ValueError("a formula from an older file does not know its rows; refit it first")
        targets = read_column("y", as_array("y", y).ravel())
        targets = converted(targets, unit_of(y), fit.schema.units and fit.schema.units.y, "y")
        # One trial says next to nothing of x, so for counts a level is what is meant.
        kind = "mean" if statistics.loss.is_counted else kind
        found = solve_for_x(fit, statistics.span, targets, level, kind)
        if lacking := np.count_nonzero(np.isnan(found).any(axis=0)):
            warnings.warn(
                f"the curve or its band does not reach {lacking} of the {len(targets)} values of y",
                stacklevel=2,
            )
        return found

    def profile(
        self, X: Any, y: Any, level: float = 0.95, **options: Any
    ) -> Mapping[str, tuple[float, float]]:
        """Finds each constant's limits from the profile likelihood, under the options of the fit.

        Parameters
        ----------
        X, y : array_like
            The rows of the fit.
        level : float, default 0.95
            The chance that the limits hold.
        **options
            What the formula does not remember: `groups` that were no column, and each row's
            `sample_weight`, `sigma`, `exposure` or `trials`, if it was saved or pickled since the
            fit, or has over 20,000 rows.

        Returns
        -------
        mapping of str to (low, high)
            An open end is infinite.
        """
        statistics = self._fit.statistics_for("profile")
        self._fit.check_likeliest("profile")
        check_band(level, "mean")
        data, assumptions = fitted_rows(self._fit, X, y, options)
        quantile = statistics.level(level).quantile
        return Frozen(profile_limits(self._fit, data, assumptions, quantile))

    def refit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        loss: str | None = None,
        sigma: Any = None,
        intercept: bool | None = None,
        domain: Mapping[Any, tuple[float, float]] | None = None,
        y_range: Ends | None = None,
        monotonic: Mapping[Any, int] | None = None,
        units: Mapping[Any, str] | None = None,
        y_units: str | None = None,
        bounds: Mapping[str, Ends] | None = None,
        groups: Any = None,
        shared: Iterable[str] | str | None = None,
        missing: str | None = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> "Formula":
        """Fits this structure to other data.

        It keeps what was `fixed`. Unless the call gives them, it also keeps the loss, `bounds`,
        `domain`, `y_range`, `monotonic`, `intercept`, a `sigma` that is one number, and the groups'
        column and what they share. To drop one, pass ``bounds={}``, ``domain={}``,
        ``y_range=(None, None)``, ``monotonic={}`` or ``intercept=True``; for `sigma`, a
        `sample_weight` of ones.

        Each row's own `sigma` or weight is not carried over. A fit that had `exposure` or `trials`
        needs those of the new rows. A label that the fit did not see is refused. A formula that
        was found with a `tolerance` is fitted for the least worst error again, unless the call
        gives weights or another loss.

        Parameters
        ----------
        X, y, sample_weight, loss, sigma, exposure, trials, groups, missing, intercept
        domain, y_range, monotonic, units, y_units
            As in `evolve`.
        bounds, shared
            As in `fit`.

        Returns
        -------
        Formula
            A new one, with the constants that fit best.
        """
        options = {
            name: value for name, value in locals().items() if name not in ("self", "X", "y")
        }
        if self.groups and shared is None:
            options["shared"] = self._fit.shared_names
        data, assumptions = refitted_rows(self._fit, X, y, options)
        fit = refit_constants(self._fit, data, assumptions, options)
        return viewed(fit, type(self) if fit.tir else Formula)

    def summary(self) -> Summary:
        """Reports the constants with their errors, the fit's quality, and any reason to doubt it.

        It has the constants' units, strong correlations, rows, RMSE, R² and χ², a row for each
        group, and each column's effect: the prediction's standard deviation while that column alone
        varies, averaged over the rows.
        It says if the residuals run in a pattern, if the curve misses replicates, if two
        constants are nearly one, and if errors are so uneven that `profile` is needed.

        Returns
        -------
        Summary
            Text, which is a table in a notebook. Its ``to_latex(symbols=None)`` gives the
            constants with ±.
        """
        return summarise(self._fit)

    def plot(self, X: Any, y: Any, groups: Any = None, **sizes: Any) -> Any:
        """Draws the curve and its bands, or each column's effect; and the residuals.

        An effect is the prediction along one column, with the others at their medians or commonest
        labels. Its points are *partial residuals*: the effect plus what the formula misses.

        Parameters
        ----------
        X, y, groups, **sizes
            The rows, as in `evolve`. Counts are drawn as rates, and `sizes` is their `exposure` or
            `trials`, which the rows of the fit do not need again.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_fit(points_of(self._fit, X, y, groups, sizes))

    def to_sympy(self) -> Any:
        """Exports to SymPy, and never simplifies.

        Returns
        -------
        sympy.Expr
            With a plain `Symbol` for each column, and for each 0/1 factor such as `state[treated]`.
        """
        return export.to_sympy(self._fit.expression, self._fit.schema)

    def to_latex(self, digits: int | None = None, symbols: Mapping[str, str] | None = None) -> str:
        """Exports to LaTeX, for maths mode. Letters that pdflatex lacks are transliterated.

        Parameters
        ----------
        digits : int, optional
            Significant digits; by default as in ``str(formula)``.
        symbols : mapping of str to str, optional
            Your own LaTeX for names. A constant among them is shown by its symbol.

        Returns
        -------
        str
        """
        columns, names = self._fit.schema.columns, [each.name for each in self._fit.parameters]
        symbols = read_symbols(symbols, (*columns, *names))
        return to_latex(self._fit.rounded(digits, kept=symbols), columns, names, symbols)

    def to_python(self) -> str:
        """Exports to Python that needs only NumPy.

        Returns
        -------
        str
            The source of ``predict(X)``, or with groups ``predict(X, groups)``. It reads a frame,
            a dict or an array of plain numbers as `predict` does, and refuses quantities.
        """
        return export.to_python(self._fit.expression, self._fit.without_rows().schema)

    def to_c(self) -> str:
        """Exports to C.

        Returns
        -------
        str
            The source of ``double predict(const double *x)``, for one row. `x` has an entry for
            each of `feature_names`, and a category's is its label's index, from 0. With groups, the
            group's index is a second argument.
        """
        return export.to_c(self._fit.expression, self._fit.schema)

    def save(self, path: FilePath) -> None:
        """Writes JSON that `load` reads.

        Parameters
        ----------
        path : str or path-like
            For the format, see docs/formats.md.
        """
        storage.write(path, "tirc.model", encode_formula(self._fit.without_rows()))

    def __reduce__(self) -> tuple[Any, ...]:
        return viewed, (self._fit.without_rows(), type(self))

    def __str__(self) -> str:
        return self._fit.text()

    def __format__(self, spec: str) -> str:
        """Writes the formula with so many significant digits, as in ``f"{formula:.3}"``."""
        if digits := re.fullmatch(r"\.(\d+)g?", spec):
            return self._fit.text(int(digits[1]))
        return format(str(self), spec)

    def __repr__(self) -> str:
        score = "" if self.r2 is None else f", r2 {self.r2:.6g}"
        return f"<{type(self).__name__} {self}, size {self.size}{score}>"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.to_latex()}$"


def viewed(fit: Fit, kind: type[Formula]) -> Formula:
    """Wraps a fit in the class that users see."""
    formula = object.__new__(kind)
    object.__setattr__(formula, "_fit", fit)
    return formula


def fit_of(formula: Formula) -> Fit:
    """Returns the fit that a formula wraps."""
    return formula._fit  # noqa: SLF001


def check_band(level: float, kind: str) -> None:
    """Refuses a level or a kind that no interval has."""
    if not 0 < limits.real_number("level", level, 0, 1) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    limits.one_of("kind", kind, KINDS)


def read_symbols(symbols: Mapping[str, str] | None, names: Sequence[str]) -> Mapping[str, str]:
    """Checks the user's LaTeX for these names, and returns it."""
    symbols = {} if symbols is None else symbols
    if not (isinstance(symbols, Mapping) and all(isinstance(s, str) for s in symbols.values())):
        raise TypeError('symbols must map names to LaTeX, such as {"Km": "K_m"}')
    if unknown := [name for name in symbols if name not in names]:
        raise ValueError(f"symbols has names that are no column and no constant: {unknown}")
    return symbols


def warn_of_undefined(values: Floats) -> None:
    """Warns once if any of the predictions is not finite."""
    if undefined := np.count_nonzero(~np.isfinite(values)):
        warnings.warn(
            f"the formula has no finite value on {undefined} of {len(values)} rows",
            RuntimeWarning,
            stacklevel=3,
        )
