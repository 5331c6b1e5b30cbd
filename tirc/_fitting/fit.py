"""`Fit`: the one record of a formula, its columns, its constants and their errors.

The constants of its `tree` are the rows of its table of `parameters`. Solvers and statistics see
only its `expression`, in which those that are held have become numbers.
"""

import itertools
from collections.abc import Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from .._data import limits
from .._data.arrays import Floats, quietly, row_blocks
from .._data.columns import Flags
from .._data.dataset import Dataset, Schema
from .._data.frames import default_names
from .._data.labels import HIDDEN, Label
from .._data.reading import ROW_OPTIONS
from .._expr.evaluation import evaluate
from .._expr.folding import folded
from .._expr.printing import aligned, printable, to_text
from .._expr.size import tree_size
from .._expr.tir import Tir, used_columns
from .._expr.tree import (
    Expression,
    Node,
    constant,
    divisors,
    in_reading_order,
    indices,
    number,
    number_in,
    replaced,
    substituted,
    table,
    tables,
    with_leaves,
)
from .catalogue import curve_name, written_name
from .deferred import Deferred
from .gaps import Gap
from .parameters import Parameter, moved_to
from .residuals import slopes_of
from .statistics import FEWEST_DIGITS, Statistics, rounded

MOST_LISTED = 200  # labels of one category, in a formula's text


@dataclass(frozen=True, eq=False)
class Fit:
    """A formula with its constants. Before those are fitted, it has no statistics and no R²."""

    tree: Node
    parameters: tuple[Parameter, ...]  # in reading order
    schema: Schema
    tir: Tir | None = None  # the same formula, if it is to be shown as a `Model`
    statistics: Statistics | None = None
    r2: float | None = None
    score: float = 0.0  # 1, less the loss over that of the best constant; R² for squared errors
    fingerprint: str | None = None  # of the rows
    options: Mapping[str, Any] = field(default_factory=dict)  # to read them again
    cautions: Deferred[Sequence[str]] = field(default_factory=lambda: Deferred(list))
    # By the columns' names: where the rows lay, and how much each moves the prediction.
    ranges: Deferred[dict[str, tuple[float, float]]] = field(default_factory=lambda: Deferred(dict))
    gaps: Deferred[tuple[Gap, ...]] = field(default_factory=lambda: Deferred(tuple))
    effects: Deferred[dict[str, float]] = field(default_factory=lambda: Deferred(dict))

    @classmethod
    def unfitted(
        cls, formula: Expression | Tir, schema: Schema, names: Sequence[str] | None = None
    ) -> "Fit":
        """Makes the record of a formula. A number in one of its tables is a baseline.

        Without `names`, the constants are c0, c1, …
        """
        tir = formula if isinstance(formula, Tir) else None
        tree, values = tir.expression if tir else cast(Expression, formula)
        given = names or [""] * len(values)
        parameters, whole = [*map(Parameter, given, itertools.repeat(None), values)], {}
        for node in tables(tree) if schema.categories else ():
            (codes, *leaves), first = node.children, indices(node, "constant")[0]
            for i, label in enumerate(schema.coded[codes.index].labels):
                if (held := number_in(leaves[i])) is not None:
                    leaves[i] = constant(len(parameters))
                    parameters.append(Parameter(given[first], value=held, held="baseline"))
                parameters[leaves[i].index] = parameters[leaves[i].index]._replace(label=str(label))
            whole[node] = table(codes.index, leaves)
        found = cls(*_in_order(tree, whole, parameters), schema, tir)
        return found if names else found.numbered()

    @classmethod
    def of_tir(cls, tir: Tir, schema: Schema | None) -> "Fit":
        """Makes the record of a `Model`. Without a `schema`, the columns go by position."""
        count = max(used_columns(tir.p + tir.q), default=-1) + 1
        schema = schema or Schema(default_names(count), is_named=False)
        if count > (given := len(schema.columns)):
            raise ValueError(f"a term uses column {count - 1}, but there are {given} feature_names")
        return cls.unfitted(tir, schema)

    def rewritten(self, changes: Mapping[Node, Node], added: Sequence[Parameter] = ()) -> "Fit":
        """Replaces some constants or tables by nodes that may use the `added` parameters."""
        tree, parameters = _in_order(self.tree, changes, (*self.parameters, *added))
        return replace(self, tree=tree, parameters=parameters)

    def numbered(self) -> "Fit":
        """Names the constants c0, c1, … in reading order."""
        fit, parameters = self.rewritten({}), list[Parameter]()
        taken = {name.partition("[")[0] for name in self.schema.names}
        free = (f"c{i}" for i in itertools.count() if f"c{i}" not in taken)
        for slot, name in zip(fit.slots, free, strict=False):
            parameters += (fit.parameters[i]._replace(name=name) for i in indices(slot, "constant"))
        return replace(fit, parameters=(*parameters,))

    def with_values(self, values: ArrayLike) -> "Fit":
        """Gives the parameters that vary these values."""
        return replace(self, parameters=moved_to(self.parameters, values))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fit) and self._identity() == other._identity()

    def __hash__(self) -> int:
        return hash(self.expression)

    def _identity(self) -> tuple[object, ...]:
        """Returns all that a file keeps of the formula itself."""
        schema = self.schema.showing(self.columns)
        return self.tree, self.parameters, schema, self.tir, self.statistics, self.r2

    def without_rows(self, columns: Collection[int] | None = None) -> "Fit":
        """Drops each row's weight, and the labels of other columns, before it is saved or sent."""
        options = {
            name: None if name in ROW_OPTIONS and isinstance(value, list) else value
            for name, value in self.options.items()
        }
        columns, parameters = self.columns if columns is None else columns, list(self.parameters)
        for codes in self.columns.difference(columns):
            for index in (i for node in self.tables_of(codes) for i in indices(node, "constant")):
                parameters[index] = parameters[index]._replace(label=HIDDEN)
        schema = self.schema.showing(columns)
        return replace(self, parameters=(*parameters,), schema=schema, options=options)

    @cached_property
    def free(self) -> list[Parameter]:
        """The parameters that vary, which are the constants of `expression`."""
        return [each for each in self.parameters if each.vary]

    @cached_property
    def expression(self) -> Expression:
        """The formula with numbers for the parameters that are held."""
        held = {i: number(each.value) for i, each in enumerate(self.parameters) if not each.vary}
        whole = Expression(self.tree, tuple(each.value for each in self.parameters))
        if not held:
            return whole
        return in_reading_order(whole._replace(tree=replaced(self.tree, "constant", held)))[0]

    @property
    def values(self) -> tuple[float, ...]:
        """The values of the parameters that vary."""
        return self.expression.values

    @property
    def names(self) -> list[str]:
        """The names of the parameters that vary, without their labels."""
        return [each.name for each in self.free]

    @property
    def bounds(self) -> Floats:
        """The lower and upper bound of each parameter that varies."""
        return np.array([(each.low, each.high) for each in self.free]).reshape(-1, 2)

    @cached_property
    def slots(self) -> dict[Node, str]:
        """Each constant or table of the tree, with its name, in reading order."""
        found = tables(self.tree) if self.schema.categories else ()
        owners = {leaf.index: node for node in found for leaf in node.children[1:]}
        # The values of a table have one name, and follow each other.
        return {owners.get(i, constant(i)): each.name for i, each in enumerate(self.parameters)}

    def tables_of(self, codes: int | None) -> list[Node]:
        """Returns the tables that go by this column."""
        return [slot for slot in self.slots if slot.children and slot.children[0].index == codes]

    @property
    def groups(self) -> tuple[Label, ...]:
        return self.schema.groups

    @cached_property
    def common_tree(self) -> Node:
        """The formula that all groups have, in which one constant stands for a table of theirs."""
        if not self.groups:
            return self.tree
        firsts = {node: node.children[1] for node in self.tables_of(self.schema.group_codes)}
        return substituted(self.tree, firsts) if firsts else self.tree

    @property
    def shared_names(self) -> list[str]:
        """The plain constants, if there are groups to share them."""
        return [name for slot, name in self.slots.items() if self.groups and not slot.children]

    @cached_property
    def members(self) -> list[Expression]:
        """Each group's formula, with a constant for each parameter; without groups, the one."""
        values = tuple(each.value for each in self.parameters)
        if not self.groups:
            return [Expression(self.tree, values)]
        return folded(self.tree, self.schema.group_codes).members(values)

    def statistics_for(self, use: str) -> Statistics:
        """Returns the statistics, or raises an error that names the `use` which needs them."""
        if not self.statistics:
            raise ValueError(f"{use} needs the errors of a fit; call refit(X, y) first")
        return self.statistics

    def check_likeliest(self, use: str) -> None:
        """Refuses a `use` that needs the likeliest constants, if they are of least worst error."""
        if "tolerance" in self.options:
            raise ValueError(
                f"{use} needs a fit by likelihood, and with a tolerance the worst error is least; "
                "fit this formula's text with tirc.fit"
            )

    def for_all(self, values: Floats) -> Floats:
        """Spreads an array over all parameters, with zeros for those that are held."""
        is_free = [each.vary for each in self.parameters]
        found = np.zeros((len(is_free),) * values.ndim)
        found[np.ix_(*[np.flatnonzero(is_free)] * values.ndim)] = values
        return found

    @cached_property
    def columns(self) -> frozenset[int]:
        """The columns of the schema that it uses, without that of the groups."""
        return frozenset(indices(self.common_tree, "column"))

    @cached_property
    def used(self) -> frozenset[int]:
        """The user's columns that it uses."""
        return self.schema.sources(self.columns)

    @property
    def curve_column(self) -> int | None:
        """The column of numbers that it is a curve of, if it uses no other."""
        return min(self.used) if len(self.columns) == 1 and self.columns == self.used else None

    @cached_property
    def size(self) -> int:
        return self.tir.size if self.tir else tree_size(self.common_tree)

    @cached_property
    def curve(self) -> str | None:
        """The standard curve that it is, however it is written."""
        span = self.statistics.span if self.statistics else None
        return curve_name(self.members[0], [*self.slots.values()], span)

    @property
    def written_curve(self) -> str | None:
        """The standard curve that it is written as, which takes no fit to tell."""
        return written_name(self.members[0].tree, [*self.slots.values()])

    def write(self, tree: Node) -> str:
        """Writes a tree of its columns and parameters as text."""
        return to_text(tree, self.schema.columns, [each.name for each in self.parameters])

    def line(self, digits: int | None = None, of: Node | None = None) -> str:
        """Writes the formula, or a piece `of` it, without the values that go by labels."""
        return self.write(self.rounded(digits, of=of))

    def label_tables(
        self, digits: int | None = None, most: int = MOST_LISTED
    ) -> list[list[list[str]]]:
        """Returns a table of text for each category in use, with a row for each label's values."""
        digits, found = digits or self._digits, []
        for codes, (title, _, labels, _) in self.schema.coded.items():
            if not (own := self.tables_of(codes)):
                continue
            rows = [[printable(title), *(self.slots[node] for node in own)]]
            for i, label in enumerate(labels[:most], 1):
                values = (self.parameters[node.children[i].index].value for node in own)
                rows.append([printable(label), *(f"{value:.{digits}g}" for value in values)])
            if len(labels) > most:
                rows.append([f"({len(labels) - most:,} more)", *[""] * len(own)])
            found.append(rows)
        return found

    def text(self, digits: int | None = None) -> str:
        """Writes the formula, and below it the values that go by labels, as a comment."""
        lines = (line for rows in self.label_tables(digits) for line in aligned(rows))
        return "\n#   ".join([self.line(digits), *lines])

    def text_with_names(self) -> str:
        """Writes the formula with its constants' names, and says which ones the groups share."""
        sharing = f", sharing {', '.join(self.shared_names)}" if self.shared_names else ""
        return self.write(self.common_tree) + sharing

    @cached_property
    def _digits(self) -> int:
        return self.statistics.digits(self.values) if self.statistics else FEWEST_DIGITS

    def rounded(
        self, digits: int | None, kept: Container[str] = (), of: Node | None = None
    ) -> Node:
        """Puts rounded numbers in place of the plain constants, but for those that are `kept`."""
        tree = of or self.common_tree
        if digits is not None:
            digits = limits.whole_number("digits", digits, 1, 17)
            tree = with_leaves(tree, partial(_rounded_leaf, digits=digits))
        numbers = {
            i: number(*rounded([each.value], digits or (self._digits if each.vary else 17)))
            for i, each in enumerate(self.parameters)
            if each.label is None and each.name not in kept
        }
        return replaced(tree, "constant", numbers)

    def along(self, x: Floats, group: int = 0) -> Dataset:
        """Returns rows of one group in which every column is x, for a formula of one column."""
        X = np.broadcast_to(x[:, None], (len(x), len(self.schema.columns)))
        return Dataset.of_new_rows(np.c_[X[:, :-1], np.full(len(x), group)] if self.groups else X)

    def predict(self, rows: Dataset) -> Floats:
        """Computes the formula. A row with a new label gets the mean over the known ones."""
        values = evaluate(self.expression, rows.X)
        for column in divisors(self.tree) if self.tir else ():  # the TIR form protects nothing
            values[(rows.X[:, column] == 0) & np.isfinite(values)] = np.nan
        for is_new, counts, variants in self._as_known_labels(rows):
            values[is_new] = np.average([*map(self.predict, variants)], axis=0, weights=counts)
        return values

    @quietly
    def curve_errors(self, rows: Dataset) -> Floats:
        """Returns the predictions' standard errors. A new label may differ as the known ones do."""
        errors, statistics = np.empty(len(rows.X)), self.statistics_for("interval")
        for block in row_blocks(len(errors)):
            slopes = slopes_of(self.expression, rows.X[block], statistics.root.codes)[1]
            errors[block] = statistics.curve_errors(slopes)
        for is_new, counts, variants in self._as_known_labels(rows):
            values, squares = np.transpose(
                [(self.predict(v), self.curve_errors(v) ** 2) for v in variants], (1, 0, 2)
            )
            labels, mean = sum(counts), np.average(values, axis=0, weights=counts)
            spread = (values - mean) ** 2 * (labels + 1) / max(labels - 1, 1)
            errors[is_new] = np.sqrt(np.average(squares + spread, axis=0, weights=counts))
        return errors

    def _as_known_labels(
        self, rows: Dataset
    ) -> Iterator[tuple[Flags, list[int], Iterator[Dataset]]]:
        """Yields the rows with a new label in the first category that has any, and their variants.

        A variant is those rows with one known label.

        Labels that the formula does not use are all alike, so each variant has a count of labels.
        """
        for category, added in self.schema.added_columns:
            used = [i for i in self.columns if i in added]
            if used and (is_new := np.isnan(rows.X[:, used[0]])).any():
                counts = [1] * len(used)
                if len(added) > len(used):
                    counts.append(len(added) - len(used))
                each = np.eye(len(counts), len(used))
                if category.is_coded:
                    counts, each = [1] * len(category.labels), np.c_[: len(category.labels) + 0.0]
                yield is_new, counts, map(partial(_with_label, rows.take(is_new), used), each)
                return


def _in_order(
    tree: Node, changes: Mapping[Node, Node], parameters: Sequence[Parameter]
) -> tuple[Node, tuple[Parameter, ...]]:
    """Returns the changed tree, and the parameters that it uses in reading order."""
    tree = substituted(tree, changes) if changes else tree
    (tree, _), order = in_reading_order(Expression(tree, (0.0,) * len(parameters)))
    return tree, tuple(parameters[index] for index in order)


def _with_label(rows: Dataset, columns: list[int], values: Floats) -> Dataset:
    X = rows.X.copy()
    X[:, columns] = values
    return replace(rows, X=X)


def _rounded_leaf(leaf: Node, digits: int) -> Node:
    is_plain = leaf.kind != "number" or leaf.value % 1 == 0 or leaf.value == np.pi
    return leaf if is_plain else number(*rounded([leaf.value], digits))
