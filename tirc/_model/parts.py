"""What a formula is made of, how it is made from a fit, and its values on rows that are read."""

import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.inputs import default_names
from .._data.labels import Category, Label, sources
from .._data.reading import Data, Layout
from .._data.table import Table
from .._data.units import Units
from .._fit.assumptions import Assumptions
from .._fit.cautions import cautions
from .._fit.constants import Constants
from .._fit.finishing import Finished
from .._fit.request import Outcome
from .._fit.sharing import shared_in
from .._fit.uncertainty import Statistics, reordered
from .._formula.compiling import evaluate
from .._formula.tree import Expression, in_reading_order, indices
from .bands import NewRows, curve_errors
from .call import Call, Deferred, known, remember
from .groups import Groups


@dataclass(frozen=True, init=False, repr=False)
class FormulaParts:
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

    @property
    def groups(self) -> tuple[Label, ...]:
        return self._groups.labels if self._groups else ()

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

    @property
    def _shared_names(self) -> list[str]:
        return list(itertools.compress(self._constant_names, self._constants.is_shared))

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
    def _members(self) -> list[Self]:
        """A formula without groups for each of them."""
        if not self._groups:
            return [self]
        return [
            self._make(
                Expression(self._expression.tree, values),
                self._layout,
                self._constant_names,
                own,
                self.r2,
            )
            for values, own in zip(self._groups.values, self._groups.statistics, strict=True)
        ]

    def _fitted_statistics(self, use: str) -> Statistics:
        if self._statistics is None:
            raise ValueError(f"{use} needs the errors of a fit; call refit(X, y) first")
        return self._statistics

    def _along(self, x: Floats, group: int | None = None) -> NewRows:
        """Rows in which every column is x, for a formula of one column."""
        X = np.broadcast_to(x[:, None], (len(x), len(self._names)))
        return NewRows(X, None if group is None else np.full(len(x), group))

    def _evaluate(self, X: Floats) -> Floats:
        return evaluate(self._expression, X)

    def _values_on(self, rows: NewRows) -> Floats:
        return self._by_group(rows, lambda own, X: own._evaluate(X))

    def _predictions(self, table: Table) -> Floats:
        return self._values_on(NewRows(table.X, table.groups))

    def _errors_on(self, rows: NewRows) -> Floats:
        return self._by_group(
            rows,
            lambda own, X: curve_errors(own._expression, own._fitted_statistics("interval"), X),
        )

    def _by_group(self, rows: NewRows, compute: Callable[[Self, Floats], Floats]) -> Floats:
        if not self._groups or rows.groups is None:
            return compute(self, rows.X)
        found, order = np.empty(len(rows.X)), np.argsort(rows.groups, kind="stable")
        present, starts = np.unique(rows.groups[order], return_index=True)
        for group, own in zip(present, np.split(order, starts[1:]), strict=False):
            found[own] = compute(self._members[group], rows.X[own])
        return found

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
            cautions,
            Expression(self._expression.tree, self._values),
            self._constants,
            bounds,
            replace(rows, X=rows.X.copy(), y=rows.y.copy()),
            assumptions,
            self._fitted_statistics("summary"),
        )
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
            taken = layout.names if layout else ()
            free = (f"c{i}" for i in itertools.count() if f"c{i}" not in taken)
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
        formula = cls._make(expression, data.layout, names, statistics[0], finished.r2)
        formula._with(_call=call)
        if not data.grouping:
            return formula
        is_shared = shared_in(fit) or [True] * len(each[0])
        copies = len(data.grouping.labels) // count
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
