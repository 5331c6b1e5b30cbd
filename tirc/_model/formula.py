"""`Formula`: a tree with its constants and its columns' names, and what users do with one."""

import itertools
import re
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.columns import as_array, read_column, read_positive
from .._data.inputs import Features, default_names, find_features
from .._data.labels import Category, Label, as_label, places_among, sources
from .._data.quantities import unit_of
from .._data.reading import Data, Layout, find_groups, read_data, warn_if_misaligned
from .._data.table import Table
from .._data.units import Units, converted, converted_differences
from .._fit.assumptions import Assumptions, read_assumptions
from .._fit.cautions import cautions
from .._fit.constants import Constants
from .._fit.finishing import Finished
from .._fit.profiles import profile_limits
from .._fit.recognition import curve_name
from .._fit.request import Outcome, fit_tree
from .._fit.sharing import shared_in
from .._fit.uncertainty import FEWEST_DIGITS, Statistics, reordered, rounded
from .._formula import export
from .._formula.compiling import evaluate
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
from .call import Call, Deferred, fingerprint, known, remember
from .curve import NewRows, band, curve_errors
from .encoding import encode_expression, encode_fit
from .estimates import Estimate, read_quantity, value_and_slopes
from .groups import Groups
from .plot import Curve, Points, grid_for, plot_fit
from .solving_for_x import solve_for_x
from .storage import Document, FilePath
from .summary import Summary, summarise

KINDS = ("prediction", "mean")
Ends = tuple[float | None, float | None]


@dataclass(frozen=True, init=False, repr=False)
class Formula:
    """An immutable expression of columns, constants and functions.

    `tirc.fit`, `tirc.load` and searches make these. `r2` is the R² on all the rows that it was
    fitted to, or None before a fit.
    """

    _expression: Expression  # with groups, that of the first
    _constant_names: tuple[str, ...]
    _statistics: Statistics | None  # likewise
    _units: Units | None
    feature_names: tuple[str, ...] | None
    r2: float | None
    _categories: tuple[Category, ...] = ()
    _groups: Groups | None = None
    _call: Call | None = field(default=None, compare=False)
    _cautions: Deferred[list[str]] | None = field(default=None, compare=False)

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

    @property
    def groups(self) -> tuple[Label, ...]:
        return self._groups.labels if self._groups else ()

    def of(self, label: object) -> "Formula":
        """One group's curve, with its errors."""
        if (text := str(as_label(label))) not in (texts := list(map(str, self.groups))):
            raise ValueError(f"there is no group {label!r}; they are {list(self.groups[:20])}")
        return self._members[texts.index(text)]

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """One value per row. A frame's columns are matched by name, an array's by position."""
        values = self._values_on(self._read_rows(X, groups))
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
        rows = self._read_rows(X, groups, sigma=sigma, exposure=exposure, trials=trials)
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
        statistics, used = (
            self._fitted_statistics("solve"),
            indices(self._expression.tree, "column"),
        )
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
        data, assumptions, options = self._as_fitted(X, y, options)
        fixed = {n: v for n, v in options.get("fixed", {}).items() if n in self._places}
        ends = {
            n: v
            for n, v in options.get("bounds", {}).items()
            if n in self._places or n in self._constant_names
        }
        limits_of = profile_limits(
            Expression(self._expression.tree, self._values), self._constants, data.table, assumptions,
            ends, fixed, statistics.quantile((1 + level) / 2),
        )  # fmt: skip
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
            options["shared"] = list(
                itertools.compress(self._constant_names, self._groups.is_shared)
            )
        if loss is None and self._statistics and self._statistics.likelihood.size_option:
            options["loss"] = self._statistics.loss
        data, assumptions = read_assumptions(options, self._read_data(X, y, options))
        warn_if_misaligned(X, y=y, sample_weight=sample_weight, sigma=sigma, groups=groups)
        fitted, doubts = self._refitted(data, assumptions, options)
        for doubt in doubts:
            warnings.warn(doubt, stacklevel=2)
        return fitted

    def summary(self) -> Summary:
        """The constants with their errors, the quality of the fit, and any reason to distrust it."""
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
        points = self._points(X, y, groups, sizes)
        if points.x is None:
            return plot_fit(points, [])
        grid = grid_for(points.x)
        return plot_fit(points, [member._curve(grid) for member in self._members])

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

    @cached_property
    def _layout(self) -> Layout:
        count = max(indices(self._expression.tree, "column"), default=-1) + 1
        names = default_names(count) if self.feature_names is None else self.feature_names
        return Layout(names, self._units, self._categories)

    @property
    def _names(self) -> tuple[str, ...]:
        return self._layout.columns

    @cached_property
    def _used(self) -> frozenset[int]:
        """Of the user's columns."""
        source = sources(len(self._layout.names), self._categories)
        return frozenset(source[index] for index in indices(self._expression.tree, "column"))

    @property
    def _constants(self) -> Constants:
        return Constants(
            self._constant_names, self.groups, self._groups.is_shared if self._groups else ()
        )

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        return self._constants.places()

    @property
    def _values(self) -> tuple[float, ...]:
        return (
            tuple(itertools.chain(*self._groups.values))
            if self._groups
            else self._expression.values
        )

    @cached_property
    def _members(self) -> list["Formula"]:
        """A formula without groups for each of them."""
        if not self._groups:
            return [self]
        return [
            Formula._make(
                Expression(self._expression.tree, values),
                self._layout,
                self._constant_names,
                own,
                self.r2,
            )
            for values, own in zip(self._groups.values, self._groups.statistics, strict=True)
        ]

    def _by_name(self, values: Sequence[float]) -> Mapping[str, float]:
        return MappingProxyType({name: values[places[0]] for name, places in self._places.items()})

    def _fitted_statistics(self, use: str) -> Statistics:
        if self._statistics is None:
            raise ValueError(f"{use} needs the errors of a fit; call refit(X, y) first")
        return self._statistics

    def _described(self) -> str:
        """With the constants' names, and with groups what they share."""
        text = to_text(self._expression.tree, self._names, self._constant_names)
        shared = self._groups and list(
            itertools.compress(self._constant_names, self._groups.is_shared)
        )
        return text + (f", sharing {', '.join(shared)}" if shared else "")

    def _written(self, digits: int | None, kept: Sequence[str] = ()) -> Node:
        """With rounded numbers for the constants, but for a group's own and those `kept` by name."""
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
            return Estimate(
                value, float(np.sqrt(max(variance, 0))) if variance < np.inf else np.inf
            )
        gradient = (
            np.bincount(places, slopes, len(self._values))
            if places
            else np.zeros(len(self._values))
        )
        return Estimate(
            value, self._fitted_statistics("estimate").error_along(gradient.astype(float))
        )

    def _find_features(
        self, X: Any, used: Iterable[int], groups: Any = None
    ) -> tuple[Features, Any]:
        """X with its columns in the formula's order, and the groups."""
        names = self._layout.names
        if groups is None and self._groups and (groups := self._groups.column) is None:
            raise ValueError("this formula was fitted to groups, so it needs groups=")
        if isinstance(groups, str) and groups not in names:
            groups = find_groups(find_features(X), groups)[1]
        needed = [names[i] for i in used] + ([groups] if isinstance(groups, str) else [])
        features = find_features(X, self.feature_names, needed)
        if (given := len(features.names)) < len(names) or (
            self.feature_names and given > len(names)
        ):
            raise ValueError(f"X has {given} columns, but the model takes {len(names)} features")
        return features._replace(names=self.feature_names or features.names), groups

    def _read_rows(
        self, X: Any, groups: Any = None, used: Iterable[int] | None = None, **extras: Any
    ) -> NewRows:
        """`extras` are the rows' sigma, exposure and trials."""
        if groups is not None and not self._groups:
            raise ValueError("this formula was not fitted to groups")
        features, groups = self._find_features(
            X, used := self._used if used is None else set(used), groups
        )
        rows = NewRows(self._layout.matrix(features, used))
        if (labels := find_groups(features, groups)[1]) is not None:
            codes, unknown = places_among(self.groups, "groups", labels)
            if unknown:
                raise ValueError(
                    f"the fit did not see the groups {unknown[:20]}; it has {list(self.groups[:20])}"
                )
            rows = rows._replace(groups=codes)
        for name, given in ((name, own) for name, own in extras.items() if own is not None):
            size_option = self._fitted_statistics("interval").likelihood.size_option
            if name != (size_option or "sigma"):
                raise ValueError(
                    f"this formula's new rows take {size_option or 'sigma'}, not {name}"
                )
            values = read_positive(name, given, features.rows)
            if size_option:
                rows = rows._replace(sizes=values)
            else:
                y_unit = self._units and self._units.y
                rows = rows._replace(
                    sigma=converted_differences(values, unit_of(given), y_unit, name)
                )
        return rows

    def _read_data(
        self, X: Any, y: Any, options: Mapping[str, Any], used: Iterable[int] | None = None
    ) -> Data:
        used = self._used if used is None else set(used)
        features, groups = self._find_features(X, used, options.get("groups"))
        layout = self._layout._replace(names=features.names)
        return read_data(features, y, {**options, "groups": groups}, used, layout)

    def _as_fitted(
        self, X: Any, y: Any, more: Mapping[str, Any]
    ) -> tuple[Data, Assumptions, dict[str, Any]]:
        """The rows of the fit, read again under its options."""
        statistics = self._fitted_statistics("profile")
        if unknown := sorted(
            more.keys() - {"groups", "sample_weight", "sigma", "exposure", "trials"}
        ):
            raise TypeError(f"profile takes no option {unknown[0]!r}")
        options = {
            "loss": statistics.loss,
            "missing": "drop",
            **(self._call.options if self._call else {}),
            **more,
        }
        if forgotten := [name for name, value in options.items() if value is None]:
            raise ValueError(
                f"the fit had too many rows to keep their {forgotten[0]}; give it again"
            )
        if isinstance(weight := options.get("sample_weight"), float):
            options["sample_weight"] = np.full(len(as_array("y", y)), weight)
        with warnings.catch_warnings(action="ignore"):
            data, assumptions = read_assumptions(options, self._read_data(X, y, options))
        is_other = self._call and self._call.fingerprint != fingerprint(data.table)
        if (
            is_other
            or len(data.table.y) != statistics.rows
            or (data.grouping and data.grouping.labels != self.groups)
        ):
            raise ValueError(
                "profile needs the rows that the formula was fitted to; for others, refit first"
            )
        return data, assumptions, options

    def _along(self, x: Floats, group: int | None = None) -> NewRows:
        """Rows in which every column is x, for a formula of one column."""
        X = np.broadcast_to(x[:, None], (len(x), len(self._names)))
        return NewRows(X, None if group is None else np.full(len(x), group))

    def _curve(self, grid: Floats) -> Curve:
        rows, statistics = self._along(grid), self._statistics
        values, kinds = (
            self._values_on(rows),
            {"95% of new rows": "prediction", "95% for the curve": "mean"},
        )
        if statistics is None:
            return Curve(grid, values, {})
        errors = self._errors_on(rows)
        shown = list(kinds.items())[bool(statistics.likelihood.size_option) :]
        return Curve(
            grid,
            values,
            {label: band(values, errors, statistics, rows, 0.95, kind) for label, kind in shown},
        )

    def _points(self, X: Any, y: Any, groups: Any, sizes: Mapping[str, Any]) -> Points:
        if unknown := sorted(sizes.keys() - {"exposure", "trials"}):
            raise TypeError(f"plot takes no option {unknown[0]!r}")
        with warnings.catch_warnings(action="ignore"):
            data = self._read_data(X, y, {"groups": groups, "missing": "drop", **sizes})
        rows, used = self._rows_of(data), indices(self._expression.tree, "column")
        units = self._units or Units((None,) * len(self._names), None)
        points = Points(
            data.table.y,
            self._values_on(rows),
            _label("y", units.y),
            groups=rows.groups,
            labels=self.groups,
        )
        if len(used) != 1 or used[0] >= len(self._layout.names):
            return points
        return points._replace(
            x=rows.X[:, used[0]], x_label=_label(self._names[used[0]], units.columns[used[0]])
        )

    def _rows_of(self, data: Data) -> NewRows:
        """With the groups numbered as the formula has them."""
        if not (self._groups and data.grouping):
            return NewRows(data.table.X)
        places, unknown = places_among(
            self.groups, "groups", np.array(data.grouping.labels, object)
        )
        if unknown:
            raise ValueError(f"the fit did not see the groups {unknown[:20]}")
        return NewRows(data.table.X, places[data.table.groups])

    def _evaluate(self, X: Floats) -> Floats:
        return evaluate(self._expression, X)

    def _values_on(self, rows: NewRows) -> Floats:
        return self._by_group(rows, lambda own, X: own._evaluate(X))

    def _errors_on(self, rows: NewRows) -> Floats:
        return self._by_group(
            rows,
            lambda own, X: curve_errors(own._expression, own._fitted_statistics("interval"), X),
        )

    def _by_group(self, rows: NewRows, compute: Callable[["Formula", Floats], Floats]) -> Floats:
        if not self._groups or rows.groups is None:
            return compute(self, rows.X)
        found, order = np.empty(len(rows.X)), np.argsort(rows.groups, kind="stable")
        present, starts = np.unique(rows.groups[order], return_index=True)
        for group, own in zip(present, np.split(order, starts[1:]), strict=False):
            found[own] = compute(self._members[group], rows.X[own])
        return found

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

    def _with(self, **fields: Any) -> Self:
        """For a formula that is still being made."""
        vars(self).update(fields)
        return self

    def _with_cautions(
        self, table: Table, assumptions: Assumptions, bounds: Floats | None = None
    ) -> Self:
        """They are judged on a copy of the rows, or of a sample of very many."""
        rows = table.thinned(limits.KEPT_ROWS)
        judge = partial(
            cautions, Expression(self._expression.tree, self._values), self._constants, bounds,
            replace(rows, X=rows.X.copy(), y=rows.y.copy()), assumptions, self._fitted_statistics("summary"),
        )  # fmt: skip
        return self._with(
            _cautions=Deferred(judge) if rows.X.size < 100 * limits.KEPT_ROWS else known(judge())
        )

    @classmethod
    def _make(
        cls,
        expression: Expression,
        layout: Layout | None,
        constant_names: Sequence[str] | None = None,
        statistics: Statistics | None = None,
        r2: float | None = None,
    ) -> Self:
        """From parts that are known to be sound, with the constants in reading order."""
        if constant_names is None:
            free = (
                f"c{i}"
                for i in itertools.count()
                if f"c{i}" not in (layout.names if layout else ())
            )
            constant_names = list(itertools.islice(free, len(expression.values)))
        return object.__new__(cls)._with(
            _expression=expression,
            _constant_names=tuple(constant_names),
            _statistics=statistics,
            _units=layout and layout.units,
            _categories=layout.categories if layout else (),
            feature_names=layout and layout.names,
            r2=r2,
        )

    @classmethod
    def _from_finished(
        cls, finished: Finished, data: Data, call: Call, constant_names: Sequence[str] | None = None
    ) -> Self:
        fit, count = finished.fit, len(finished.statistics)
        each = np.reshape(fit.values, (count, len(fit.values) // count)).tolist()
        expression, order = in_reading_order(Expression(fit.solver.tree, tuple(each[0])))
        statistics = tuple(reordered(own, order) for own in finished.statistics)
        names = constant_names and [constant_names[index] for index in order]
        formula = cls._make(expression, data.layout, names, statistics[0], finished.r2)._with(
            _call=call
        )
        if not data.grouping:
            return formula
        is_shared, copies = (
            shared_in(fit) or [True] * len(each[0]),
            len(data.grouping.labels) // count,
        )
        values = tuple(tuple(own[index] for index in order) for own in each)
        shared = tuple(is_shared[index] for index in order)
        return formula._with(
            _groups=Groups(*data.grouping, shared, values * copies, statistics * copies)
        )

    @classmethod
    def _from_outcome(
        cls, outcome: Outcome, data: Data, assumptions: Assumptions, options: Mapping[str, Any]
    ) -> Self:
        formula = cls._from_finished(outcome.finished, data, remember(data, options), outcome.names)
        return formula._with_cautions(
            outcome.table, assumptions, outcome.finished.fit.solver.bounds
        )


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


def _label(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def _rounded_leaf(leaf: Node, digits: int) -> Node:
    is_plain = leaf.kind != "number" or leaf.value % 1 == 0 or leaf.value == np.pi
    return leaf if is_plain else number(*rounded([leaf.value], digits))
