"""`Formula`: a tree with its constants and its columns' names, and what users do with one."""

import math
import re
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.columns import as_array, read_column
from .._data.labels import Label, as_label
from .._data.quantities import unit_of
from .._data.reading import Data, warn_if_misaligned
from .._data.units import converted
from .._fit.assumptions import Assumptions, read_assumptions
from .._fit.profiles import profile_limits
from .._fit.recognition import curve_name
from .._fit.request import fit_tree
from .._fit.uncertainty import FEWEST_DIGITS, rounded
from .._formula import export
from .._formula.dimensions import constant_units
from .._formula.latex import to_latex
from .._formula.notation import to_text
from .._formula.size import tree_size
from .._formula.tree import (
    Expression,
    Node,
    column,
    in_reading_order,
    indices,
    number,
    product,
    replaced,
    total,
    with_leaves,
    without_intercept,
)
from . import storage
from .bands import band
from .encoding import encode_expression, encode_fit
from .estimates import Estimate, read_quantity, value_and_slopes
from .parts import FormulaParts
from .plot import grid_for, plot_fit
from .plotted import curve_of, points_of
from .rows import read_as_fitted, read_own_data, read_rows
from .solving_for_x import solve_for_x
from .storage import Document, FilePath
from .summary import Summary, summarise

KINDS = ("prediction", "mean")
Ends = tuple[float | None, float | None]


@dataclass(frozen=True, init=False, repr=False)
class Formula(FormulaParts):
    """An immutable expression of columns, constants and functions.

    `tirc.fit`, `tirc.load` and searches make these. `r2` is the R² on all the rows that it was
    fitted to, or None before a fit.
    """

    def __init__(self) -> None:
        raise TypeError('a Formula is made by a search, or by tirc.fit("a*x + b", X, y)')

    @cached_property
    def size(self) -> int:
        """The count of nodes that a search trades against accuracy."""
        return tree_size(self._expression.tree)

    @cached_property
    def name(self) -> str | None:
        """That of the standard curve that the formula is, however it is written."""
        span = self._statistics.span if self._statistics else None
        return curve_name(self._expression, self._constant_names, span)

    @property
    def constants(self) -> Mapping[str, float]:
        """The fitted constants, in reading order."""
        return self._by_name(self._values)

    @property
    def errors(self) -> Mapping[str, float] | None:
        """The constants' standard errors, which assume that the formula's structure is right."""
        if self._statistics is None:
            return None
        each = self._groups.statistics if self._groups else [self._statistics]
        return self._by_name(np.concatenate([own.errors for own in each]).tolist())

    @property
    def covariance(self) -> Floats | None:
        """Of the constants, in their order."""
        if self._groups:
            return self._groups.covariance([places[0] for places in self._places.values()])
        return self._statistics.covariance if self._statistics else None

    @property
    def sse(self) -> float | None:
        """The weighted sum of squares; for counts, the deviance."""
        return self._statistics.sse if self._statistics else None

    @property
    def dof(self) -> int | None:
        """The rows, less the constants that they determine."""
        return self._statistics.degrees_of_freedom if self._statistics else None

    @property
    def aicc(self) -> float | None:
        """Akaike's criterion, corrected for few rows. Of fits to the same rows, lower is better."""
        return self._statistics.aicc() if self._statistics else None

    def of(self, label: object) -> "Formula":
        """One group's curve, with its errors."""
        if (text := str(as_label(label))) not in (texts := list(map(str, self.groups))):
            raise ValueError(f"there is no group {label!r}; they are {list(self.groups[:20])}")
        return self._members[texts.index(text)]

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """One value per row. A frame's columns are matched by name, an array's by position."""
        values = self._values_on(read_rows(self, X, groups))
        warn_of_undefined(values)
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
        statistics = self._fitted_statistics("interval")
        check_band(level, kind)
        rows = read_rows(self, X, groups, sigma=sigma, exposure=exposure, trials=trials)
        warn_of_undefined(values := self._values_on(rows))
        return band(values, self._errors_on(rows), statistics, rows, level, kind)

    def estimate(self, expression: str) -> Estimate | Mapping[Label, Estimate]:
        """The value and the standard error of an expression of the constants, such as "log(2)/k".

        With groups there is one for each label, unless the text names groups, as in "K[a]/K[b]".
        """
        self._fitted_statistics("estimate")
        tree, used = read_quantity(
            expression, [*dict.fromkeys([*self._constant_names, *self._places])]
        )
        if self._groups and set(used) <= set(self._constant_names):
            each = (member._estimate(tree, used) for member in self._members)
            return MappingProxyType(dict(zip(self.groups, each, strict=True)))
        if vague := [name for name in used if name not in self._places]:
            raise ValueError(f"{vague[0]} differs by group, so it needs a label here too")
        return self._estimate(tree, used)

    def solve(
        self, y: Any, level: float = 0.95, kind: str = "prediction"
    ) -> tuple[Floats, Floats, Floats]:
        """For a formula of one column: the x at which it takes each y, and that x's interval.

        With kind="prediction" each y is a new measurement; with "mean" it is an exact level.
        """
        statistics = self._fitted_statistics("solve")
        used = indices(self._expression.tree, "column")
        check_band(level, kind)
        if self._groups:
            raise ValueError("solve needs one curve; choose a group with of(label)")
        if len(used) != 1:
            raise ValueError(f"solve needs a formula of one column, and this has {len(used)}")
        if statistics.span is None:
            raise ValueError("a formula from an older file does not know its rows; refit it first")
        targets = read_column("y", as_array("y", y).ravel())
        targets = converted(targets, unit_of(y), self._units and self._units.y, "y")
        # One trial says next to nothing of x, so for counts a level is what is meant.
        kind = "mean" if statistics.likelihood.size_option else kind

        def limits_at(x: Floats) -> tuple[Floats, Floats]:
            rows = self._along(x)
            return band(self._values_on(rows), self._errors_on(rows), statistics, rows, level, kind)

        found = solve_for_x(
            lambda x: self._values_on(self._along(x)), limits_at, statistics.span, targets
        )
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
        statistics = self._fitted_statistics("profile")
        check_band(level, "mean")
        data, assumptions, options = read_as_fitted(self, X, y, options)
        fixed = {n: v for n, v in options.get("fixed", {}).items() if n in self._places}
        ends = {
            n: v
            for n, v in options.get("bounds", {}).items()
            if n in self._places or n in self._constant_names
        }
        limits_of = profile_limits(
            Expression(self._expression.tree, self._values),
            self._constants,
            data.table,
            assumptions,
            ends,
            fixed,
            statistics.quantile((1 + level) / 2),
        )
        return MappingProxyType(limits_of)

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
        if self._groups and shared is None:
            options["shared"] = self._shared_names
        if loss is None and self._statistics and self._statistics.likelihood.size_option:
            options["loss"] = self._statistics.loss
        data, assumptions = read_assumptions(options, read_own_data(self, X, y, options))
        warn_if_misaligned(X, y=y, sample_weight=sample_weight, sigma=sigma, groups=groups)
        fitted, doubts = self._refitted(data, assumptions, options)
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=2)
        return fitted

    def summary(self) -> Summary:
        """The constants with their errors, the fit's quality, and any reason to distrust it."""
        units = constant_units(self._expression, self._units) if self._units else {}
        bounds = self._call.options.get("bounds") if self._call else None
        return summarise(
            self._described(),
            self._constants,
            self._values,
            self.errors,
            {self._constant_names[index]: unit for index, unit in units.items()},
            bounds or {},
            self._statistics,
            self.r2,
            self._cautions.value if self._cautions else [],
        )

    def plot(self, X: Any, y: Any, groups: Any = None, **sizes: Any) -> Any:
        """A matplotlib figure of the residuals, and for one column of the curve with its bands.

        For counts, give their `exposure` or `trials`.
        """
        points = points_of(self, X, y, groups, sizes)
        if points.x is None:
            return plot_fit(points, [])
        grid = grid_for(points.x)
        return plot_fit(points, [curve_of(member, grid) for member in self._members])

    def to_sympy(self) -> Any:
        """A SymPy expression, with one plain `Symbol` for each column name.

        A label's 0/1 factor is a `Symbol` too, such as "state[treated]".
        """
        tree, own = self._exported()
        first, source = len(self._names), self._groups and self._groups.column
        by_group = {
            index: total(product([number(v), column(first + g)]) for g, v in enumerate(values))
            for index, values in own.values.items()
        }
        factors = [f"{source or 'group'}[{label}]" for label in self.groups]
        return export.to_sympy(replaced(tree, "constant", by_group), [*self._names, *factors])

    def to_latex(self, digits: int | None = None, symbols: Mapping[str, str] | None = None) -> str:
        """LaTeX for maths mode. `symbols` has your own LaTeX for columns and constants."""
        symbols = read_symbols(symbols, (*self._names, *self._constant_names))
        tree = self._written(digits, kept=list(symbols))
        return to_latex(tree, self._names, self._constant_names, symbols)

    def to_python(self) -> str:
        """The source of a ``predict(X)``, or ``predict(X, groups)``, that needs only NumPy."""
        tree, own = self._exported()
        return export.to_python(tree, self._layout, own)

    def to_c(self) -> str:
        """The source of ``double predict(const double *x)``, for one row."""
        tree, own = self._exported()
        return export.to_c(tree, self._layout, own)

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        storage.write(path, "tirc.model", self._encode_common() | self._encode())

    def __str__(self) -> str:
        return to_text(self._written(None), self._names, self._constant_names)

    def __format__(self, spec: str) -> str:
        """``f"{formula:.3}"`` has three significant digits."""
        if digits := re.fullmatch(r"\.(\d+)g?", spec):
            return to_text(self._written(int(digits[1])), self._names, self._constant_names)
        return format(str(self), spec)

    def __repr__(self) -> str:
        score = "" if self.r2 is None else f", r2 {self.r2:.6g}"
        return f"<{type(self).__name__} {self}, size {self.size}{score}>"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.to_latex()}$"

    def _by_name(self, values: Sequence[float]) -> Mapping[str, float]:
        return MappingProxyType({name: values[places[0]] for name, places in self._places.items()})

    def _described(self) -> str:
        """With the constants' names, and with groups what they share."""
        text = to_text(self._expression.tree, self._names, self._constant_names)
        return text + (f", sharing {', '.join(self._shared_names)}" if self._shared_names else "")

    def _written(self, digits: int | None, kept: Sequence[str] = ()) -> Node:
        """With rounded numbers for the constants, but for a group's own and those `kept`."""
        tree, values = self._expression
        if digits is None:
            digits = self._statistics.digits(values) if self._statistics else FEWEST_DIGITS
        else:
            chosen = digits = limits.whole_number("digits", digits, 1, 17)
            tree = with_leaves(tree, lambda leaf: _rounded_leaf(leaf, chosen))
        named = enumerate(zip(self._constant_names, rounded(values, digits), strict=True))
        numbers = {i: number(v) for i, (n, v) in named if n in self._places and n not in kept}
        return replaced(tree, "constant", numbers)

    def _exported(self) -> tuple[Node, export.OwnConstants]:
        tree, values = self._expression
        own = {
            i: self._values[i :: len(values)]
            for i, n in enumerate(self._constant_names)
            if n not in self._places
        }
        numbers = {i: number(value) for i, value in enumerate(values) if i not in own}
        return replaced(tree, "constant", numbers), export.OwnConstants(self.groups, own)

    def _estimate(self, tree: Node, used: Sequence[str]) -> Estimate:
        places = [self._places[name][0] for name in used]
        value, slopes = value_and_slopes(tree, [self._values[place] for place in places])
        if self._groups:
            variance = slopes @ self._groups.covariance(places) @ slopes if places else 0
            return Estimate(value, math.sqrt(max(variance, 0)) if variance < math.inf else math.inf)
        gradient = np.zeros(len(self._values))
        gradient[places] = slopes
        return Estimate(value, self._fitted_statistics("estimate").error_along(gradient))

    def _refitted(
        self, data: Data, assumptions: Assumptions, options: Mapping[str, Any]
    ) -> tuple["Formula", list[str]]:
        tree, values = self._expression
        tree = tree if assumptions.intercept else without_intercept(tree)
        (tree, values), order = in_reading_order(Expression(tree, values))
        names = [self._constant_names[index] for index in order]
        former = dict(enumerate(values))
        if self._groups and data.grouping and data.grouping.labels == self.groups:
            former = dict(enumerate(own[i] for own in self._groups.values for i in order))
        outcome = fit_tree(tree, names, data, assumptions, options, former)
        return Formula._from_outcome(outcome, data, assumptions, options), outcome.doubts

    def _encode_common(self) -> Document:
        """What the formulas of a result have alike."""
        call = self._call and self._call._asdict()
        return {"feature_names": self.feature_names, "categories": self._categories, "call": call}

    def _encode(self) -> Document:
        return encode_expression(self._expression, self._constant_names) | self._encode_fit()

    def _encode_fit(self) -> Document:
        return {
            "r2": self.r2,
            **encode_fit(self._statistics, self._groups),
            "units": self._units and self._units._asdict(),
            "cautions": self._cautions.value if self._cautions else [],
        }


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


def _rounded_leaf(leaf: Node, digits: int) -> Node:
    is_plain = leaf.kind != "number" or leaf.value % 1 == 0 or leaf.value == np.pi
    return leaf if is_plain else number(*rounded([leaf.value], digits))
