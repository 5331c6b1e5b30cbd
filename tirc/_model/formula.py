"""`Formula`: a tree with its constants and its columns' names, and what users do with one."""

import itertools
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from .._data import limits
from .._data.arrays import Floats, row_blocks
from .._data.inputs import Features, default_names, find_features
from .._data.reading import Data, read_data, warn_if_misaligned
from .._data.table import Table
from .._data.units import Units, in_units
from .._fit.assumptions import Assumptions, read_assumptions
from .._fit.finishing import Finished
from .._fit.optimum import find_optimum
from .._fit.solving import solve
from .._fit.uncertainty import FEWEST_DIGITS, Statistics, reordered, rounded
from .._formula import export
from .._formula.compiling import evaluate, evaluate_with_gradient
from .._formula.dimensions import constant_units
from .._formula.latex import to_latex
from .._formula.notation import to_text
from .._formula.size import tree_size
from .._formula.tree import (
    Expression,
    Node,
    in_reading_order,
    indices,
    number,
    replaced,
    with_leaves,
    with_numbers,
    without_intercept,
)
from . import storage
from .encoding import encode_expression, encode_statistics, encode_units
from .plot import Curve, Points, plot_fit, spans_decades
from .storage import Document, FilePath
from .summary import Summary, summarise

CURVE_POINTS = 600


@dataclass(frozen=True, init=False, repr=False)
class Formula:
    """An immutable expression of columns, constants and functions.

    `tirc.fit`, `tirc.load` and searches make these. `r2` is the R² on all the rows that it was
    fitted to, or None before a fit.
    """

    _expression: Expression
    _constant_names: tuple[str, ...]
    _statistics: Statistics | None
    _units: Units | None
    feature_names: tuple[str, ...] | None
    r2: float | None

    def __init__(self) -> None:
        raise TypeError('a Formula is made by a search, or by tirc.fit("a*x + b", X, y)')

    @cached_property
    def size(self) -> int:
        """The count of nodes that a search trades against accuracy."""
        return tree_size(self._expression.tree)

    @property
    def constants(self) -> Mapping[str, float]:
        """The fitted constants, in reading order."""
        return self._by_name(self._expression.values)

    @property
    def errors(self) -> Mapping[str, float] | None:
        """The constants' standard errors, which assume that the formula's structure is right."""
        return self._by_name(self._statistics.errors.tolist()) if self._statistics else None

    @property
    def covariance(self) -> Floats | None:
        """Of the constants, in their order."""
        return self._statistics.covariance if self._statistics else None

    def predict(self, X: Any) -> Floats:
        """One value per row. A frame's columns are matched by name, an array's by position."""
        values = self._evaluate(self._read_matrix(X))
        _warn_of_undefined(values)
        return values

    def interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction"
    ) -> tuple[Floats, Floats]:
        """Bounds that hold a new measurement, or with kind="mean" the curve, at that level."""
        statistics = self._fitted_statistics("interval")
        if not 0 < limits.real_number("level", level, 0, 1) < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        limits.one_of("kind", kind, ("prediction", "mean"))
        matrix = self._read_matrix(X)
        values, errors = self._evaluate(matrix), np.empty(len(matrix))
        _warn_of_undefined(values)
        with np.errstate(all="ignore"):
            for rows in row_blocks(len(matrix)):
                gradient = evaluate_with_gradient(self._expression, matrix[rows])[1]
                errors[rows] = statistics.curve_errors(gradient)
            if kind == "prediction":
                scale = np.abs(values) if statistics.loss == "relative" else 1
                errors = np.hypot(errors, statistics.new_row_noise * scale)
            errors *= statistics.quantile((1 + level) / 2)
            return values - errors, values + errors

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
        y_range: tuple[float | None, float | None] | None = None,
        monotonic: Mapping[Any, int] | None = None,
        units: Mapping[Any, str] | None = None,
        y_units: str | None = None,
    ) -> Self:
        """A new formula of this structure, with the constants that fit this data best.

        It takes the options of `tirc.fit`, and `intercept=False`.
        """
        options = dict(locals())
        data = self._read_data(X, y, options)
        warn_if_misaligned(X, y=y, sample_weight=sample_weight, sigma=sigma)
        fitted = self._refitted(data, read_assumptions(options, data))
        warn_of_undetermined(fitted)
        return fitted

    def summary(self) -> Summary:
        """The constants with their errors, and the quality of the fit, as a table."""
        written = to_text(self._expression.tree, self._names, self._constant_names)
        units = constant_units(self._expression, self._units) if self._units else {}
        named = {self._constant_names[index]: unit for index, unit in units.items()}
        return summarise(written, self.constants, named, self._statistics, self.r2)

    def plot(self, X: Any, y: Any) -> Any:
        """A matplotlib figure of the residuals, and for one column of the curve with its bands."""
        points, used = self._points(X, y), indices(self._expression.tree, "column")
        if points.x is None:
            return plot_fit(points, None)
        spaced = np.geomspace if spans_decades(points.x) else np.linspace
        grid = np.zeros((CURVE_POINTS, len(self._names)))
        grid[:, used[0]] = spaced(points.x.min(), points.x.max(), CURVE_POINTS)
        kinds = {"95% of new rows": "prediction", "95% for the curve": "mean"}
        with warnings.catch_warnings(action="ignore"):
            bands = {
                label: self.interval(grid, kind=kind)
                for label, kind in kinds.items()
                if self._statistics
            }
        return plot_fit(points, Curve(grid[:, used[0]], self._evaluate(grid), bands))

    def to_sympy(self) -> Any:
        """A SymPy expression, with one plain `Symbol` for each column name."""
        return export.to_sympy(with_numbers(*self._expression), self._names)

    def to_latex(self, digits: int | None = None, symbols: Mapping[str, str] | None = None) -> str:
        """LaTeX for maths mode. `symbols` has your own LaTeX for columns and constants."""
        symbols = read_symbols(symbols, (*self._names, *self._constant_names))
        tree = self._written(digits, kept=list(symbols))
        return to_latex(tree, self._names, self._constant_names, symbols)

    def to_python(self) -> str:
        """The source of a ``predict(X)`` that needs only NumPy."""
        return export.to_python(with_numbers(*self._expression), self._names)

    def to_c(self) -> str:
        """The source of ``double predict(const double *x)``, for one row."""
        return export.to_c(with_numbers(*self._expression), self._names)

    def save(self, path: FilePath) -> None:
        """Writes JSON that `tirc.load` reads."""
        storage.write(path, "tirc.model", {"feature_names": self.feature_names, **self._encode()})

    def __str__(self) -> str:
        return to_text(self._written(None), self._names)

    def __format__(self, spec: str) -> str:
        """``f"{formula:.3}"`` has three significant digits."""
        if digits := re.fullmatch(r"\.(\d+)g?", spec):
            return to_text(self._written(int(digits[1])), self._names)
        return format(str(self), spec)

    def __repr__(self) -> str:
        score = "" if self.r2 is None else f", r2 {self.r2:.6g}"
        return f"<{type(self).__name__} {self}, size {self.size}{score}>"

    def _repr_latex_(self) -> str:
        return rf"$\displaystyle {self.to_latex()}$"

    @property
    def _names(self) -> tuple[str, ...]:
        if self.feature_names is not None:
            return self.feature_names
        return default_names(max(indices(self._expression.tree, "column"), default=-1) + 1)

    @property
    def _coefficient_count(self) -> int:
        return len(self._constant_names)

    def _by_name(self, values: Sequence[float]) -> Mapping[str, float]:
        return MappingProxyType(dict(zip(self._constant_names, values, strict=True)))

    def _fitted_statistics(self, use: str) -> Statistics:
        if self._statistics is None:
            raise ValueError(f"{use} needs the errors of a fit; call refit(X, y) first")
        return self._statistics

    def _written(self, digits: int | None, kept: Sequence[str] = ()) -> Node:
        """The tree with rounded numbers in place of the constants, but for those `kept` by name."""
        tree, values = self._expression
        if digits is None:
            digits = self._statistics.digits(values) if self._statistics else FEWEST_DIGITS
        else:
            chosen = digits = limits.whole_number("digits", digits, 1, 17)
            tree = with_leaves(tree, lambda leaf: _rounded_leaf(leaf, chosen))
        named = enumerate(zip(self._constant_names, rounded(values, digits), strict=True))
        return replaced(tree, "constant", {i: number(v) for i, (n, v) in named if n not in kept})

    def _find_features(self, X: Any) -> Features:
        """X with its columns in the formula's order."""
        features, width = find_features(X, self.feature_names), len(self._names)
        if (given := len(features.names)) < width or (
            self.feature_names is not None and given > width
        ):
            raise ValueError(f"X has {given} columns, but the model takes {width} features")
        return features._replace(names=self.feature_names or features.names)

    def _read_matrix(self, X: Any) -> Floats:
        features = self._find_features(X)
        matrix = features.matrix()
        return in_units(matrix, features, self._units.columns) if self._units else matrix

    def _read_data(self, X: Any, y: Any, options: Mapping[str, Any]) -> Data:
        return read_data(self._find_features(X), y, options, self._units)

    def _points(self, X: Any, y: Any) -> Points:
        table, used = self._read_data(X, y, {}).table, indices(self._expression.tree, "column")
        units = self._units or Units((None,) * len(self._names), None)
        points = Points(table.y, self._evaluate(table.X), _label("y", units.y))
        if len(used) != 1:
            return points
        label = _label(self._names[used[0]], units.columns[used[0]])
        return points._replace(x=table.X[:, used[0]], x_label=label)

    def _evaluate(self, X: Floats) -> Floats:
        return evaluate(self._expression, X)

    def _squared_error(self, table: Table) -> float:
        blocks = row_blocks(len(table.y))
        return sum(table.squared_error(self._evaluate(table.X[rows]), rows) for rows in blocks)

    def _refitted(self, data: Data, assumptions: Assumptions) -> Self:
        tree, values = self._expression
        tree = tree if assumptions.intercept else without_intercept(tree)
        (tree, values), order = in_reading_order(Expression(tree, values))
        optimum = partial(find_optimum, tree, len(values), dict(enumerate(values)), seed=0)
        names = [self._constant_names[index] for index in order]
        return self._from_finished(solve(optimum, data.table, assumptions), data, names)

    def _encode(self) -> Document:
        return {
            **encode_expression(self._expression, self._constant_names),
            "r2": self.r2,
            "fit": encode_statistics(self._statistics),
            "units": encode_units(self._units),
        }

    @classmethod
    def _make(
        cls,
        expression: Expression,
        names: tuple[str, ...] | None,
        constant_names: Sequence[str] | None = None,
        statistics: Statistics | None = None,
        r2: float | None = None,
        units: Units | None = None,
    ) -> Self:
        """From parts that are known to be sound, with the constants in reading order."""
        if constant_names is None:
            free = (f"c{i}" for i in itertools.count() if f"c{i}" not in (names or ()))
            constant_names = list(itertools.islice(free, len(expression.values)))
        formula = object.__new__(cls)
        vars(formula).update(
            _expression=expression,
            _constant_names=tuple(constant_names),
            _statistics=statistics,
            _units=units,
            feature_names=names,
            r2=r2,
        )
        return formula

    @classmethod
    def _from_finished(
        cls, finished: Finished, data: Data, constant_names: Sequence[str] | None = None
    ) -> Self:
        expression, order = in_reading_order(finished.expression)
        statistics = finished.statistics and reordered(finished.statistics, order)
        ordered = constant_names and [constant_names[index] for index in order]
        return cls._make(expression, data.names, ordered, statistics, finished.r2, data.units)


def warn_of_undetermined(formula: Formula) -> None:
    if names := [name for name, error in (formula.errors or {}).items() if error == np.inf]:
        warnings.warn(
            f"the data cannot determine {', '.join(names)}, so the errors are infinite; "
            "hold a constant fixed, simplify the formula, or add rows",
            stacklevel=3,
        )


def read_symbols(symbols: Mapping[str, str] | None, names: Sequence[str]) -> Mapping[str, str]:
    symbols = {} if symbols is None else symbols
    if not (isinstance(symbols, Mapping) and all(isinstance(s, str) for s in symbols.values())):
        raise TypeError('symbols must map names to LaTeX, such as {"Km": "K_m"}')
    if unknown := [name for name in symbols if name not in names]:
        raise ValueError(f"symbols has names that are no column and no constant: {unknown}")
    return symbols


def _label(name: str, unit: str | None) -> str:
    return f"{name} ({unit})" if unit else name


def _rounded_leaf(leaf: Node, digits: int) -> Node:
    is_plain = leaf.kind != "number" or leaf.value % 1 == 0 or leaf.value == np.pi
    return leaf if is_plain else number(*rounded([leaf.value], digits))


def _warn_of_undefined(values: Floats) -> None:
    if undefined := np.count_nonzero(~np.isfinite(values)):
        warnings.warn(
            f"the formula has no finite value on {undefined} of {len(values)} rows",
            RuntimeWarning,
            stacklevel=3,
        )
