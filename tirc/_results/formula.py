"""`Formula`: what users do with a formula and its fit."""

import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.columns import as_array, read_column
from .._data.labels import Label, as_label
from .._data.reading import warn_if_misaligned
from .._data.units import converted, unit_of
from .._expr import export
from .._expr.printing import to_latex
from .._expr.tree import indices
from .._fitting.assumptions import read_assumptions
from .._fitting.fit import Fit
from .._fitting.inference import Estimate, band_around, estimated, read_quantity, solve_for_x
from .._fitting.profiles import profile_limits
from .._fitting.request import fit_constants, start_of_refit
from . import storage
from .encoding import encode_formula
from .plots import plot_fit, points_of
from .rows import read_as_fitted, read_data_for, read_rows
from .storage import FilePath
from .summary import Summary, summarise

KINDS = ("prediction", "mean")
Ends = tuple[float | None, float | None]


@dataclass(frozen=True, init=False, repr=False)
class Formula:
    """An immutable expression of columns, constants and functions.

    `tirc.fit`, `tirc.load` and searches make these.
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
        """On all the rows that it was fitted to; None before a fit."""
        return self._fit.r2

    @property
    def size(self) -> int:
        """The count of nodes that a search trades against accuracy."""
        return self._fit.size

    @property
    def name(self) -> str | None:
        """That of the standard curve that the formula is, however it is written."""
        return self._fit.curve

    @property
    def groups(self) -> tuple[Label, ...]:
        """Their labels."""
        return self._fit.groups

    @property
    def constants(self) -> Mapping[str, float]:
        """The fitted constants, in reading order."""
        return self._fit.by_name(self._fit.values)

    @property
    def errors(self) -> Mapping[str, float] | None:
        """The constants' standard errors, which assume that the formula's structure is right."""
        return self._fit.errors

    @property
    def covariance(self) -> Floats | None:
        """Of the constants, in their order."""
        places = [places[0] for places in self._fit.places.values()]
        return self._fit.covariance(places) if self._fit.statistics else None

    @property
    def sse(self) -> float | None:
        """The weighted sum of squares; for counts, the deviance."""
        return self._fit.statistics.sse if self._fit.statistics else None

    @property
    def dof(self) -> int | None:
        """The rows, less the constants that they determine."""
        return self._fit.statistics.degrees_of_freedom if self._fit.statistics else None

    @property
    def aicc(self) -> float | None:
        """Akaike's criterion, corrected for few rows. Of fits to the same rows, lower is better."""
        return self._fit.statistics.aicc() if self._fit.statistics else None

    def of(self, label: object) -> "Formula":
        """One group's curve, with its errors."""
        if (text := str(as_label(label))) not in (texts := list(map(str, self.groups))):
            raise ValueError(f"there is no group {label!r}; they are {list(self.groups[:20])}")
        return viewed(self._fit.members[texts.index(text)], Formula)

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """One value per row. A frame's columns are matched by name, an array's by position."""
        warn_of_undefined(values := self._fit.predict(read_rows(self._fit, X, groups)))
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
        """Bounds that hold a new measurement, or with kind="mean" the curve, at that level.

        `sigma`, `exposure` and `trials` are those of the new rows.
        """
        statistics = self._fit.statistics_for("interval")
        check_band(level, kind)
        rows = read_rows(self._fit, X, groups, sigma=sigma, exposure=exposure, trials=trials)
        warn_of_undefined(values := self._fit.predict(rows))
        return band_around(values, self._fit.curve_errors(rows), statistics, rows, level, kind)

    def estimate(self, expression: str) -> Estimate | Mapping[Label, Estimate]:
        """The value and the standard error of an expression of the constants, such as "log(2)/k".

        With groups there is one for each label, unless the text names groups, as in "K[a]/K[b]".
        """
        fit = self._fit
        fit.statistics_for("estimate")
        tree, used = read_quantity(expression, [*dict.fromkeys([*fit.names, *fit.places])])
        if fit.groups and set(used) <= set(fit.names):
            each = (estimated(member, tree, used) for member in fit.members)
            return MappingProxyType(dict(zip(fit.groups, each, strict=True)))
        if vague := [name for name in used if name not in fit.places]:
            raise ValueError(f"{vague[0]} differs by group, so it needs a label here too")
        return estimated(fit, tree, used)

    def solve(
        self, y: Any, level: float = 0.95, kind: str = "prediction"
    ) -> tuple[Floats, Floats, Floats]:
        """For a formula of one column: the x at which it takes each y, and that x's interval.

        With kind="prediction" each y is a new measurement; with "mean" it is an exact level.
        """
        fit, statistics = self._fit, self._fit.statistics_for("solve")
        check_band(level, kind)
        if fit.groups:
            raise ValueError("solve needs one curve; choose a group with of(label)")
        if (count := len(indices(fit.tree, "column"))) != 1:
            raise ValueError(f"solve needs a formula of one column, and this has {count}")
        if statistics.span is None:
            raise ValueError("a formula from an older file does not know its rows; refit it first")
        targets = read_column("y", as_array("y", y).ravel())
        targets = converted(targets, unit_of(y), fit.schema.units and fit.schema.units.y, "y")
        # One trial says next to nothing of x, so for counts a level is what is meant.
        kind = "mean" if statistics.likelihood.size_option else kind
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
        """Each constant's limits from the profile likelihood, on the rows of the fit.

        Further options are for what the formula does not remember: `groups` that were no column,
        and weights of very many rows.
        """
        statistics = self._fit.statistics_for("profile")
        check_band(level, "mean")
        data, assumptions = read_as_fitted(self._fit, X, y, options)
        quantile = statistics.quantile((1 + level) / 2)
        return MappingProxyType(profile_limits(self._fit, data, assumptions, quantile))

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
        """A new formula of this structure, with the constants that fit this data best.

        It takes the options of `tirc.fit`, and `intercept=False`. A fit to groups keeps its groups'
        column and what they share, and a fit to counts its loss.
        """
        options = {
            name: value for name, value in locals().items() if name not in ("self", "X", "y")
        }
        former = self._fit
        if former.groups and shared is None:
            options["shared"] = former.shared_names
        if loss is None and former.statistics and former.statistics.likelihood.size_option:
            options["loss"] = former.statistics.loss
        data, assumptions = read_assumptions(options, read_data_for(former, X, y, options))
        warn_if_misaligned(X, y=y, sample_weight=sample_weight, sigma=sigma, groups=groups)
        start, values = start_of_refit(former, data, assumptions, options)
        fit = fit_constants(start, data, assumptions, options, values)
        return viewed(fit, type(self) if fit.tir else Formula)

    def summary(self) -> Summary:
        """The constants with their errors, the fit's quality, and any reason to distrust it."""
        return summarise(self._fit)

    def plot(self, X: Any, y: Any, groups: Any = None, **sizes: Any) -> Any:
        """A matplotlib figure of the residuals, and for one column of the curve with its bands.

        For counts, give their `exposure` or `trials`.
        """
        return plot_fit(self._fit, points_of(self._fit, X, y, groups, sizes))

    def to_sympy(self) -> Any:
        """A SymPy expression, with one plain `Symbol` for each column name.

        A label's 0/1 factor is a `Symbol` too, such as "state[treated]".
        """
        return export.to_sympy(self._fit.expression, self._fit.is_shared, self._fit.schema)

    def to_latex(self, digits: int | None = None, symbols: Mapping[str, str] | None = None) -> str:
        """LaTeX for maths mode. `symbols` has your own LaTeX for columns and constants."""
        columns, names = self._fit.schema.columns, self._fit.names
        symbols = read_symbols(symbols, (*columns, *names))
        return to_latex(self._fit.rounded(digits, kept=symbols), columns, names, symbols)

    def to_python(self) -> str:
        """The source of a ``predict(X)``, or ``predict(X, groups)``, that needs only NumPy."""
        return export.to_python(self._fit.expression, self._fit.is_shared, self._fit.schema)

    def to_c(self) -> str:
        """The source of ``double predict(const double *x)``, for one row."""
        return export.to_c(self._fit.expression, self._fit.is_shared, self._fit.schema)

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        storage.write(path, "tirc.model", encode_formula(self._fit))

    def __str__(self) -> str:
        return self._fit.text()

    def __format__(self, spec: str) -> str:
        """``f"{formula:.3}"`` has three significant digits."""
        if digits := re.fullmatch(r"\.(\d+)g?", spec):
            return self._fit.text(int(digits[1]))
        return format(str(self), spec)

    def __repr__(self) -> str:
        score = "" if self.r2 is None else f", r2 {self.r2:.6g}"
        return f"<{type(self).__name__} {self}, size {self.size}{score}>"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.to_latex()}$"


def viewed(fit: Fit, kind: type[Formula]) -> Formula:
    """The users' view of a fit."""
    formula = object.__new__(kind)
    object.__setattr__(formula, "_fit", fit)
    return formula


def fit_of(formula: Formula) -> Fit:
    return formula._fit  # noqa: SLF001


def check_band(level: float, kind: str) -> None:
    if not 0 < limits.real_number("level", level, 0, 1) < 1:
        raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
    limits.one_of("kind", kind, KINDS)


def read_symbols(symbols: Mapping[str, str] | None, names: Sequence[str]) -> Mapping[str, str]:
    symbols = {} if symbols is None else symbols
    if not (isinstance(symbols, Mapping) and all(isinstance(s, str) for s in symbols.values())):
        raise TypeError('symbols must map names to LaTeX, such as {"Km": "K_m"}')
    if unknown := [name for name in symbols if name not in names]:
        raise ValueError(f"symbols has names that are no column and no constant: {unknown}")
    return symbols


def warn_of_undefined(values: Floats) -> None:
    if undefined := np.count_nonzero(~np.isfinite(values)):
        warnings.warn(
            f"the formula has no finite value on {undefined} of {len(values)} rows",
            RuntimeWarning,
            stacklevel=3,
        )
