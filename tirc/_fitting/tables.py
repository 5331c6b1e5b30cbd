"""Changes which constants of a formula have a value for each label.

Groups are nothing else than that: each constant that they do not share becomes a table.
"""

import statistics
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace

import numpy as np

from .._data.dataset import Dataset
from .._expr.definitions import without_parts
from .._expr.folding import folded
from .._expr.probing import probed
from .._expr.tree import Node, constant, indices, number, replaced, substituted, table, tables
from .fit import Fit

PROBED_LABELS = 4


def split(fit: Fit, slots: Iterable[Node], codes: int) -> Fit:
    """Gives each of these plain constants a value for each label, which starts at its own."""
    labels, changes, added = fit.schema.coded[codes].labels, {}, list(fit.parameters[:0])
    for slot in slots:
        first = len(fit.parameters) + len(added)
        changes[slot] = table(codes, map(constant, range(first, first + len(labels))))
        added += (fit.parameters[slot.index]._replace(label=str(label)) for label in labels)
    return replace(fit.rewritten(changes, added), tir=None)


def by_groups(fit: Fit, shared: Container[str] = ()) -> Fit:
    """Gives each plain constant that is not `shared` a value for each group, if there are any."""
    own = [slot for slot, name in fit.slots.items() if not (slot.children or name in shared)]
    return fit if (codes := fit.schema.group_codes) is None else split(fit, own, codes)


def pooled(fit: Fit, own: Sequence[Node]) -> Fit:
    """Replaces each of these tables by one constant, at the median of its values."""
    parameters = list(fit.parameters)
    for node in own:
        middle = statistics.median(parameters[leaf.index].value for leaf in node.children[1:])
        first = node.children[1].index
        parameters[first] = parameters[first]._replace(label=None, value=middle, held=None)
    return replace(fit, parameters=(*parameters,)).rewritten({n: n.children[1] for n in own})


def of_label(fit: Fit, codes: int, label: int) -> Fit:
    """Takes the formula of one label, with the errors that the whole fit gives its constants."""
    leaves = {node: node.children[1 + label] for node in fit.tables_of(codes)}
    parameters = list(fit.parameters)
    for leaf in leaves.values():
        parameters[leaf.index] = parameters[leaf.index]._replace(label=None)
    # Weights and error bars go by all the labels' rows, so only one error bar for all is kept.
    options = dict(fit.without_rows().options)
    options.pop("sample_weight", None)
    if type(options.get("sigma")) is not float:
        options.pop("sigma", None)
    kept, found = folded(fit.expression.tree, codes).indices[label if leaves else 0], fit.statistics
    if found:
        kept = kept[kept >= 0]
        unsettled = tuple(np.flatnonzero(np.isin(kept, found.unsettled)).tolist())
        found = replace(found, root=found.root.marginal(kept), unsettled=unsettled)
    schema = fit.schema.with_groups((), None) if codes == fit.schema.group_codes else fit.schema
    member = Fit(fit.tree, (*parameters,), schema, statistics=found, r2=fit.r2, options=options)
    return replace(member, ranges=fit.ranges, gaps=fit.gaps).rewritten(leaves)


def on_present_labels(fit: Fit, data: Dataset) -> tuple[Fit, Dataset]:
    """Drops the labels that no row has from both, since nothing would determine their values."""
    categories, X, kept = [], data.X, dict[Node, Node]()
    for category, columns in data.schema.added_columns:
        if own := fit.tables_of(codes := columns.start):
            present, renumbered = np.unique(data.codes(codes), return_inverse=True)
            if len(present) < len(category.labels):
                X = np.where(np.arange(len(X.T)) == codes, renumbered[:, None], X)
                kept |= {n: table(codes, [n.children[i + 1] for i in present]) for n in own}
                category = category._replace(labels=tuple(category.labels[i] for i in present))
        categories.append(category)
    schema = data.schema._replace(categories=(*categories,))
    if not kept:
        return fit, data
    return replace(fit.rewritten(kept), schema=schema), replace(data, X=X, schema=schema)


def with_baselines(fit: Fit) -> Fit:
    """Holds each first label that only repeats other constants: at 0, or at 1 if it is a factor."""
    if not tables(fit.common_tree):
        return fit
    parameters = list(fit.parameters)
    held = {i: number(each.value) for i, each in enumerate(parameters) if not each.vary}
    short = {node: _shortened(replaced(node, "constant", held)) for node in tables(fit.common_tree)}
    tree = without_parts(replaced(substituted(fit.common_tree, short), "constant", held))
    by_label = [index for node in short.values() for index in indices(node, "constant")[::-1]]
    order = [index for index in indices(tree, "constant") if index not in by_label] + by_label
    for node in short.values():
        has_effect, is_new = probed(tree, order)
        if (first := node.children[1]).kind != "constant" or first.index not in has_effect - is_new:
            continue
        if len(node.children) == 2:
            raise ValueError(
                "a category has only one label in these rows, so its constant only repeats "
                "another; leave it out"
            )
        trials = {v: replaced(tree, "constant", {first.index: number(v)}) for v in (0.0, 1.0)}
        value = max(trials, key=lambda v: len(probed(trials[v], order)[1]))
        each = parameters[first.index]
        if not each.low <= value <= each.high:
            raise ValueError(
                f"{each.full_name} is a baseline, held at {value:g}, which is outside its "
                "bounds; hold it at another value with fixed"
            )
        tree, parameters[first.index] = trials[value], each._replace(value=value, held="baseline")
    return replace(fit, parameters=(*parameters,))


def _shortened(node: Node) -> Node:
    """Keeps a table's first few labels, and one that is held if any is."""
    codes, *values = node.children
    held = [value for value in values[PROBED_LABELS:] if value.kind != "constant"]
    return table(codes.index, values[:PROBED_LABELS] + held[:1])
