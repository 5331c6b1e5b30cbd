"""`Fit`: the one record of a formula, its columns, its constants and their errors."""

import itertools
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from types import MappingProxyType
from typing import Any, Generic, TypeVar, cast

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly, row_blocks
from .._data.columns import Flags
from .._data.dataset import Dataset, Schema
from .._data.frames import default_names
from .._data.labels import Label
from .._data.reading import ROW_OPTIONS, SIZE_OPTIONS
from .._expr.evaluation import evaluate, evaluate_with_gradient, value_of
from .._expr.printing import aligned, printable, table_names, to_text
from .._expr.size import tree_size
from .._expr.tir import Tir, used_columns
from .._expr.tree import (
    Expression,
    Node,
    divisors,
    in_reading_order,
    indices,
    nodes,
    number,
    replaced,
    with_leaves,
)
from .catalogue import curve_name, written_name
from .constants import Constants
from .statistics import FEWEST_DIGITS, Statistics, rounded

MOST_LISTED = 200  # values of the groups, in a formula's text

Made = TypeVar("Made")


class Deferred(Generic[Made]):
    """A value that is worked out when it is first wanted, so that a quick fit stays quick."""

    def __init__(self, make: Callable[[], Made]) -> None:
        self.make = make

    @cached_property
    def value(self) -> Made:
        return self.make()

    def __reduce__(self) -> tuple[Any, ...]:
        return known, (self.value,)


def known(value: Made) -> Deferred[Made]:
    return Deferred(lambda: value)


@dataclass(frozen=True, eq=False)
class Fit:
    """Before its constants are fitted, it has no statistics and no R²."""

    expression: Expression  # with the constants in reading order, and each group's values in turn
    names: tuple[str, ...]  # of the constants
    schema: Schema
    tir: Tir | None = None  # the same formula, if it is to be shown as a `Model`
    is_shared: tuple[bool, ...] = ()  # with groups, for each constant
    statistics_by_group: tuple[Statistics, ...] = ()  # which differ only in their Jacobians
    r2: float | None = None
    # 1, less the loss as a share of that of the best constant; R² for squared errors.
    score: float = 0.0
    fingerprint: str | None = None  # of the rows
    options: Mapping[str, Any] = field(default_factory=dict)  # to read them again
    cautions: Deferred[list[str]] = field(default_factory=lambda: known([]))
    # By the columns' names: where the rows lay, and how much each moves the prediction.
    ranges: Deferred[dict[str, tuple[float, float]]] = field(default_factory=lambda: known({}))
    effects: Deferred[dict[str, float]] = field(default_factory=lambda: known({}))

    @classmethod
    def unfitted(
        cls, formula: Expression | Tir, schema: Schema, names: Sequence[str] | None = None
    ) -> "Fit":
        """Without `names`, the constants are c0, c1, …"""
        tir = formula if isinstance(formula, Tir) else None
        expression, order = in_reading_order(tir.expression if tir else cast(Expression, formula))
        if names is None:
            return cls(expression, _numbered_names(expression.tree, schema), schema, tir)
        return cls(expression, tuple(names[index] for index in order), schema, tir)

    @classmethod
    def of_tir(cls, tir: Tir, schema: Schema | None) -> "Fit":
        """Without a `schema`, the columns go by position."""
        count = max(used_columns(tir.p + tir.q), default=-1) + 1
        schema = schema or Schema(default_names(count), is_named=False)
        if count > (given := len(schema.columns)):
            raise ValueError(f"a term uses column {count - 1}, but there are {given} feature_names")
        return cls.unfitted(tir, schema)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fit) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self.expression)

    def _identity(self) -> tuple[object, ...]:
        """All that a file keeps of the formula itself."""
        schema, statistics = self.schema.showing(self.columns), self.statistics_by_group
        return self.expression, self.names, schema, self.tir, self.is_shared, statistics, self.r2

    def without_rows(self, columns: Collection[int] | None = None) -> "Fit":
        """To be saved or passed on: with no row's weight, and only these columns' labels."""
        options = {
            name: None if name in ROW_OPTIONS and isinstance(value, list) else value
            for name, value in self.options.items()
        }
        schema = self.schema.showing(self.columns if columns is None else columns)
        return replace(self, schema=schema, options=options)

    @property
    def tree(self) -> Node:
        return self.expression.tree

    @property
    def values(self) -> tuple[float, ...]:
        return self.expression.values

    @property
    def groups(self) -> tuple[Label, ...]:
        return self.schema.groups

    @property
    def statistics(self) -> Statistics | None:
        return self.statistics_by_group[0] if self.statistics_by_group else None

    def statistics_for(self, use: str) -> Statistics:
        if not self.statistics_by_group:
            raise ValueError(f"{use} needs the errors of a fit; call refit(X, y) first")
        return self.statistics_by_group[0]

    @property
    def constants(self) -> Constants:
        return Constants(self.names, self.groups, self.is_shared)

    @cached_property
    def places(self) -> dict[str, list[int]]:
        return self.constants.places()

    @property
    def shared_names(self) -> list[str]:
        return list(itertools.compress(self.names, self.is_shared))

    @cached_property
    def titles(self) -> list[str]:
        """The constants' names without their labels, so that a table counts once."""
        return [*dict.fromkeys(name.partition("[")[0] for name in self.names)]

    @cached_property
    def tables(self) -> dict[Node, tuple[str, str]]:
        """Each one's own name, and its category's."""
        return table_names(self.tree, self.schema.columns, self.names)

    @cached_property
    def columns(self) -> frozenset[int]:
        """Those of the schema that it uses."""
        return frozenset(indices(self.tree, "column"))

    @cached_property
    def used(self) -> frozenset[int]:
        """Of the user's columns."""
        return self.schema.sources(self.columns)

    @cached_property
    def size(self) -> int:
        return self.tir.size if self.tir else tree_size(self.tree)

    @cached_property
    def curve(self) -> str | None:
        """The standard curve that it is, however it is written."""
        span = self.statistics.span if self.statistics else None
        return curve_name(self.members[0].expression, self.names, span)

    @property
    def written_curve(self) -> str | None:
        """The same, if it is written as the catalogue has it, which takes no fit to tell."""
        return written_name(self.tree, self.names)

    @cached_property
    def members(self) -> list["Fit"]:
        """One without groups for each of them."""
        if not self.groups:
            return [self]
        schema = self.schema._replace(groups=(), group_column=None)
        options = {  # the lists go by all the groups' rows
            name: None if name in SIZE_OPTIONS and isinstance(value, list) else value
            for name, value in self.options.items()
            if name not in ("sample_weight", "sigma") or (name == "sigma" and type(value) is float)
        }
        rows = np.reshape(self.values, (len(self.groups), len(self.names))).tolist()
        return [
            Fit(
                Expression(self.tree, (*values,)),
                self.names,
                schema,
                None,
                (),
                (errors,),
                self.r2,
                options=options | self._named_options(label),
                ranges=self.ranges,
            )
            for label, values, errors in zip(
                self.groups, rows, self.statistics_by_group, strict=True
            )
        ]

    def _named_options(self, label: Label) -> dict[str, Any]:
        """The bounds and fixed values of one group, by the constants' plain names."""
        return {
            option: {name: value for name, value in given.items() if "[" not in name}
            | {name: given[full] for name in self.names if (full := f"{name}[{label}]") in given}
            for option in ("bounds", "fixed")
            if (given := self.options.get(option))
        }

    @property
    def baselines(self) -> list[str]:
        return [self.names[place] for place in self.statistics.baselines] if self.statistics else []

    @cached_property
    def held(self) -> frozenset[str]:
        """The constants that are fixed for their label. One that is fixed for all is a number."""
        fixed = {*self.options.get("fixed", ()), *self.baselines}
        return frozenset(n for n in self.places if n in fixed or n.partition("[")[0] in fixed)

    @property
    def errors(self) -> Mapping[str, float] | None:
        each = [statistics.errors for statistics in self.statistics_by_group]
        if not each:
            return None
        errors = self.by_name(np.concatenate(each).tolist())
        return MappingProxyType({**errors, **dict.fromkeys(self.held, 0.0)})

    def by_name(self, values: Sequence[float]) -> Mapping[str, float]:
        return MappingProxyType({name: values[places[0]] for name, places in self.places.items()})

    def line(self, digits: int | None = None, of: Node | None = None) -> str:
        """Without the values that go by labels. It may be `of` a piece of its tree."""
        piece = replace(self, expression=Expression(of, self.values)) if of else self
        return to_text(piece.rounded(digits), self.schema.columns, self.names)

    def label_tables(self, digits: int | None = None) -> list[list[list[str]]]:
        """For each category in use, a heading and a row for each label, with its tables' values."""
        digits = digits or (
            self.statistics.digits(self.values[: len(self.names)])
            if self.statistics
            else FEWEST_DIGITS
        )
        found: dict[int, list[list[str]]] = {}
        for node, (title, category) in self.tables.items():
            codes, *values = node.children
            labels = (category, *self.schema.coded[codes.index].labels)
            rows = found.setdefault(codes.index, [[printable(label)] for label in labels])
            numbers = (value_of(Expression(value, self.values)) for value in values)
            for row, cell in zip(rows, [title, *(f"{v:.{digits}g}" for v in numbers)], strict=True):
                row.append(cell)
        return [*found.values()]

    def text(self, digits: int | None = None) -> str:
        """The values that go by labels follow, as a comment."""
        text = self.line(digits)
        for rows in self.label_tables(digits):
            text += "".join(f"\n#   {line}" for line in aligned(rows))
        local = [
            (name, v) for name, v in self.by_name(self.values).items() if name not in self.names
        ]
        if not local:
            return text
        digits = digits or max(
            m.statistics_for("text").digits(m.values) for m in self.members[:MOST_LISTED]
        )
        listed = (f"{printable(name)} = {value:.{digits}g}" for name, value in local[:MOST_LISTED])
        rest = f", and {len(local) - MOST_LISTED:,} more in summary()" * (len(local) > MOST_LISTED)
        return f"{text}  # {', '.join(listed)}{rest}"

    def text_with_names(self) -> str:
        """And with groups, what they share."""
        text = to_text(self.tree, self.schema.columns, self.names)
        return text + (f", sharing {', '.join(self.shared_names)}" if self.shared_names else "")

    def rounded(self, digits: int | None, kept: Container[str] = ()) -> Node:
        """With rounded numbers for the constants, but for labels' own and those `kept`."""
        tree, values = self.tree, self.values[: len(self.names)]
        if digits is None:
            digits = self.statistics.digits(values) if self.statistics else FEWEST_DIGITS
        else:
            digits = limits.whole_number("digits", digits, 1, 17)
            tree = with_leaves(tree, partial(_rounded_leaf, digits=digits))
        plain = {name for name in self.places if "[" not in name}
        named = enumerate(zip(self.names, rounded(values, digits), strict=True))
        numbers = {i: number(v) for i, (n, v) in named if n in plain and n not in kept}
        return replaced(tree, "constant", numbers)

    def along(self, x: Floats, group: int = 0) -> Dataset:
        """Rows in which every column is x, for a formula of one column."""
        X = np.broadcast_to(x[:, None], (len(x), len(self.schema.columns)))
        return Dataset.of_new_rows(X, np.full(len(x), group) if self.groups else None)

    def predict(self, rows: Dataset) -> Floats:
        """A row with a new label gets the mean over the known ones."""
        values = self._by_group(rows, lambda fit, X: evaluate(fit.expression, X))
        for column in divisors(self.tree) if self.tir else ():  # the TIR form protects nothing
            values[(rows.X[:, column] == 0) & np.isfinite(values)] = np.nan
        for is_new, counts, variants in self._as_known_labels(rows):
            values[is_new] = np.average([*map(self.predict, variants)], axis=0, weights=counts)
        return values

    @quietly
    def curve_errors(self, rows: Dataset) -> Floats:
        """The standard errors of the predictions. A new label may differ as the known ones do."""
        errors = self._by_group(rows, _curve_errors)
        for is_new, counts, variants in self._as_known_labels(rows):
            values, squares = np.transpose(
                [(self.predict(v), self.curve_errors(v) ** 2) for v in variants], (1, 0, 2)
            )
            labels, mean = sum(counts), np.average(values, axis=0, weights=counts)
            spread = (values - mean) ** 2 * (labels + 1) / max(labels - 1, 1)
            errors[is_new] = np.sqrt(np.average(squares + spread, axis=0, weights=counts))
        return errors

    @quietly
    def covariance(self, places: Sequence[int]) -> Floats:
        """Of these among the values. Two groups covary only through what they share."""
        first = self.statistics_for("covariance")
        if not self.groups or not places:
            return first.covariance[np.ix_(places, places)]
        groups, constants = np.divmod(places, len(self.names))
        shared = np.flatnonzero(self.is_shared)
        blocks = {g: self.statistics_by_group[g].covariance for g in set(groups.tolist())}
        across = np.array([blocks[g][c, shared] for g, c in zip(groups, constants, strict=True)])
        across = np.nan_to_num(across / first.errors[shared], posinf=0, neginf=0)
        found: Floats = (
            across @ np.linalg.pinv(first.correlations[np.ix_(shared, shared)]) @ across.T
        )
        for group, block in blocks.items():
            rows = np.flatnonzero(groups == group)
            found[np.ix_(rows, rows)] = block[np.ix_(constants[rows], constants[rows])]
        return found

    def _as_known_labels(
        self, rows: Dataset
    ) -> Iterator[tuple[Flags, list[int], Iterator[Dataset]]]:
        """For the first category with new labels: those rows, and the same with each known label.

        Labels that it does not use are all alike, so each variant comes with its count of labels.
        """
        for category, places in self.schema.added_columns:
            used = [i for i in self.columns if i in places]
            if used and (is_new := np.isnan(rows.X[:, used[0]])).any():
                counts = [1] * len(used) + [len(places) - len(used)] * (len(places) > len(used))
                each = np.eye(len(counts), len(used))
                if category.is_coded:
                    counts, each = [1] * len(category.labels), np.c_[: len(category.labels) + 0.0]
                yield is_new, counts, map(partial(_with_label, rows.take(is_new), used), each)
                return

    def _by_group(self, rows: Dataset, compute: Callable[["Fit", Floats], Floats]) -> Floats:
        if not self.groups or rows.groups is None:
            return compute(self.members[0], rows.X)
        found, order = np.empty(len(rows.X)), np.argsort(rows.groups, kind="stable")
        present, starts = np.unique(rows.groups[order], return_index=True)
        for group, places in zip(present, np.split(order, starts[1:]), strict=False):
            found[places] = compute(self.members[group], rows.X[places])
        return found


def _numbered_names(tree: Node, schema: Schema) -> tuple[str, ...]:
    free, names = (
        (f"c{i}" for i in itertools.count() if f"c{i}" not in schema.names),
        dict[int, str](),
    )
    for node in nodes(tree):
        if node.kind == "table" and indices(node, "constant")[0] not in names:
            title, labels = next(free), schema.coded[node.children[0].index].labels
            pairs = zip(node.children[1:], labels, strict=True)
            names |= {v.index: f"{title}[{label}]" for v, label in pairs if v.kind == "constant"}
        elif node.kind == "constant" and node.index not in names:
            names[node.index] = next(free)
    return (*names.values(),)


def _with_label(rows: Dataset, columns: list[int], values: Floats) -> Dataset:
    X = rows.X.copy()
    X[:, columns] = values
    return replace(rows, X=X)


@quietly
def _curve_errors(fit: Fit, X: Floats) -> Floats:
    errors, statistics = np.empty(len(X)), fit.statistics_for("interval")
    for rows in row_blocks(len(X)):
        errors[rows] = statistics.curve_errors(evaluate_with_gradient(fit.expression, X[rows])[1])
    return errors


def _rounded_leaf(leaf: Node, digits: int) -> Node:
    is_plain = leaf.kind != "number" or leaf.value % 1 == 0 or leaf.value == np.pi
    return leaf if is_plain else number(*rounded([leaf.value], digits))
