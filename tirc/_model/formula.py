"""`Formula`: a tree with its constants and its columns' names, and what users do with one."""

import itertools
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from types import MappingProxyType
from typing import Any, Self

import numpy as np

from .._data import limits
from .._data.arrays import Floats, row_blocks
from .._data.inputs import default_names, read_features
from .._data.table import Table, read_table
from .._fit.driver import Fit, squared_error
from .._fit.optimum import SETTLED, find_optimum
from .._fit.uncertainty import FEWEST_DIGITS, Statistics, rounded, statistics_of
from .._formula import export
from .._formula.compiling import evaluate, evaluate_with_gradient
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
)
from . import storage
from .encoding import encode_expression, encode_statistics
from .storage import Document, FilePath
from .summary import Summary, summarise


@dataclass(frozen=True, init=False, repr=False)
class Formula:
    """An immutable expression of columns, constants and functions.

    `tirc.fit`, `tirc.load` and searches make these. `r2` is the R² on all the rows that it was
    fitted to, or None before a fit.
    """

    _expression: Expression
    _constant_names: tuple[str, ...]
    _statistics: Statistics | None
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
        return self._statistics and self._by_name(self._statistics.errors.tolist())

    @property
    def covariance(self) -> Floats | None:
        """Of the constants, in their order."""
        return self._statistics and self._statistics.covariance

    def predict(self, X: Any) -> Floats:
        """One value per row. A frame's columns are matched by name, an array's by position."""
        values = self._evaluate(self._read_features(X)[0])
        _warn_of_undefined(values)
        return values

    def interval(
        self, X: Any, level: float = 0.95, kind: str = "prediction"
    ) -> tuple[Floats, Floats]:
        """Bounds that hold a new measurement, or with kind="mean" the curve, at that level."""
        from scipy.special import stdtrit

        statistics = self._fitted_statistics("interval")
        if not 0 < limits.real_number("level", level, 0, 1) < 1:
            raise ValueError(f"level must be between 0 and 1, such as 0.95, not {level!r}")
        limits.one_of("kind", kind, ("prediction", "mean"))
        matrix = self._read_features(X)[0]
        values, errors = self._evaluate(matrix), np.empty(len(matrix))
        _warn_of_undefined(values)
        with np.errstate(all="ignore"):
            for rows in row_blocks(len(matrix)):
                gradient = evaluate_with_gradient(self._expression, matrix[rows])[1]
                errors[rows] = statistics.curve_errors(gradient)
            if kind == "prediction":
                errors = np.hypot(errors, statistics.new_row_noise)
            errors *= stdtrit(max(statistics.degrees_of_freedom, 1), (1 + level) / 2)
            return values - errors, values + errors

    def refit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """A new formula of this structure, with the constants that fit this data best."""
        matrix, names = self._read_features(X)
        fitted = self._refitted(read_table(matrix, y, sample_weight), names)
        warn_of_undetermined(fitted)
        return fitted

    def summary(self) -> Summary:
        """The constants with their errors, and the quality of the fit, as a table."""
        written = to_text(self._expression.tree, self._names, self._constant_names)
        return summarise(written, self.constants, self._statistics, self.r2)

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

    def _read_features(self, X: Any) -> tuple[Floats, tuple[str, ...]]:
        """X with its columns in the formula's order, and their names."""
        matrix, names = read_features(X, self.feature_names)
        width = len(self._names)
        if len(names) < width or (self.feature_names is not None and len(names) > width):
            raise ValueError(f"X has {len(names)} columns, but the model takes {width} features")
        return matrix, self.feature_names or names

    def _evaluate(self, X: Floats) -> Floats:
        return evaluate(self._expression, X)

    def _squared_error(self, table: Table) -> float:
        blocks = row_blocks(len(table.y))
        return sum(table.squared_error(self._evaluate(table.X[rows]), rows) for rows in blocks)

    def _refitted(self, table: Table, names: tuple[str, ...]) -> Self:
        tree, values = self._expression
        fit = find_optimum(tree, len(values), dict(enumerate(values)), table, seed=0)
        return self._from_fit(checked(fit, table), table, names, self._constant_names)

    def _encode(self) -> Document:
        return {
            **encode_expression(self._expression, self._constant_names),
            "r2": self.r2,
            "fit": encode_statistics(self._statistics),
        }

    @classmethod
    def _make(
        cls,
        expression: Expression,
        names: tuple[str, ...] | None,
        constant_names: Sequence[str] | None = None,
        statistics: Statistics | None = None,
        r2: float | None = None,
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
            feature_names=names,
            r2=r2,
        )
        return formula

    @classmethod
    def _from_fit(
        cls,
        fit: Fit,
        table: Table,
        names: tuple[str, ...],
        constant_names: Sequence[str] | None = None,
    ) -> Self:
        """R² is that of the formula's own predictions on the table."""
        expression, order = in_reading_order(fit.expression)
        error = squared_error(expression, table)
        statistics = None
        if error < np.inf:
            statistics = statistics_of(fit.jacobian_root[:, order], error, table)
        ordered = constant_names and [constant_names[index] for index in order]
        return cls._make(expression, names, ordered, statistics, 1 - table.relative_error(error))


def check_finite(fit: Fit, table: Table) -> None:
    if fit.error == np.inf:
        undefined = ~np.isfinite(evaluate(fit.expression, table.X))
        raise ValueError(
            f"no constants were found with which the formula has a value on every row; with the "
            f"last ones tried it has none on {undefined.sum()} of {len(undefined)} rows"
        )


def checked(fit: Fit, table: Table) -> Fit:
    """Raises if the fit failed, and warns if it did not converge."""
    check_finite(fit, table)
    is_exact = table.relative_error(fit.error) <= table.exact_error
    if fit.remaining_gain > max(SETTLED, 0.1 / len(table.y)) and not is_exact:
        warnings.warn(
            "the fit stopped short of an optimum, so its errors do not hold; a constant may be "
            "running off to zero or infinity, which calls for a simpler formula",
            stacklevel=3,
        )
    return fit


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
