"""Two categories interact if the means of their cells differ from what each adds by itself.

Such a pair joins the data as one more category, which the search treats as it does any other.
"""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import combinations

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset, canonical_columns, canonical_order
from .._data.labels import Codes, paired
from .._expr.tree import nodes
from .._fitting.fit import Fit
from .._fitting.labelling import effects_evidence
from .._fitting.loss import Loss
from .._fitting.residuals import unit_rows
from .._programs import orthonormalise
from .settings import MOST_REGRESSED, SCOUTED_ROWS

MOST_PAIRS = 3
LEAST_SHARE = 0.1  # of the residuals; with enough rows, any two categories interact a little
MOST_LONE = 0.1  # of the cells
CLEAR_NATS = 3.0  # beyond the price of naming the pair; noise passes in about 1 search of 300


def with_pairs(data: Dataset, pairs: Iterable[tuple[int, ...]]) -> Dataset:
    """Adds a category for each of these pairs of columns, if both are coded categories."""
    coded = {each.sources: (each, data.codes(i)) for i, each in data.schema.coded.items()}
    for first, second in pairs:
        if (first,) in coded and (second,) in coded:
            (one, codes), (other, other_codes) = coded[first,], coded[second,]
            pair, cells = paired(one, other, [codes, other_codes])
            every = [*data.schema.categories]
            every.insert(len(every) - bool(data.schema.groups), pair)
            X = np.insert(data.X, data.features, cells, axis=1)
            data = replace(data, X=X, schema=data.schema._replace(categories=(*every,)))
    return data


def repeats_a_pair(fit: Fit) -> bool:
    """Tells whether a table adds nothing to a pair's, as a[drug] in a[drug]*k[drug, strain]."""
    coded = fit.schema.coded
    for parent in (node for node in nodes(fit.common_tree) if node.kind in ("product", "sum")):
        own = (node for node in parent.children if node.kind == "table")
        sources = [{*coded[table.children[0].index].sources} for table in own]
        if any(one < other for one in sources for other in sources):
            return True
    return False


@quietly
def clear_pairs(data: Dataset, loss: Loss) -> list[tuple[int, ...]]:
    """Returns the pairs of columns whose interaction is clear, the clearest first."""
    coded = data.schema.coded
    columns = sorted(data.varying_codes, key=lambda i: coded[i].name)
    if len(columns) < 2:
        return []
    rows = data.thinned(limits.KEPT_ROWS)
    rows = rows.take(canonical_order(rows, canonical_columns(rows))).thinned(SCOUTED_ROWS)
    rows = loss.first_view(rows)
    residuals, degrees = _additive_residuals(rows)
    error = float(np.square(residuals).sum())
    if degrees < 2 or rows.is_exact(error):
        return []

    def cells_of(data: Dataset, first: int, second: int) -> Codes:
        return data.codes(first) * len(coded[second].labels) + data.codes(second)

    found, weights = {}, rows.row_weights
    least = CLEAR_NATS + math.log(math.comb(len(columns), 2)) + LEAST_SHARE * len(rows.y) / 2
    for pair in combinations(columns, 2):
        seen, cells = np.unique(cells_of(rows, *pair), return_inverse=True)
        count = len(seen) + 1 - sum(len(np.unique(rows.codes(i))) for i in pair)
        # As often as a row has a cell to itself, a new row will fall into one that was not seen.
        if not 0 < count < degrees or (np.bincount(cells) == 1).mean() > MOST_LONE:
            continue
        sums = np.bincount(cells, residuals * np.sqrt(weights))
        share = float((sums**2 / np.bincount(cells, weights)).sum()) / error
        nats = effects_evidence(min(share, 1 - 1e-12), count, degrees)
        if nats > least and len(np.unique(cells_of(data, *pair))) <= limits.CATEGORIES:
            found[coded[pair[0]].sources + coded[pair[1]].sources] = nats
    return sorted(found, key=found.__getitem__, reverse=True)[:MOST_PAIRS]


def _additive_residuals(rows: Dataset) -> tuple[Floats, int]:
    """Regresses y on all columns, labels and groups. Returns the residuals and their degrees."""
    coded, roots = rows.schema.coded, np.sqrt(rows.row_weights)
    terms = [roots, *(rows.X[:, i] * roots for i in rows.varying_columns if i not in coded)]
    for codes in map(rows.codes, coded):
        terms += [(codes == label) * roots for label in np.unique(codes)[1:]]
    if len(terms) >= min(len(rows.y), MOST_REGRESSED):
        return np.zeros(len(rows.y)), 0
    left = np.vstack([unit_rows(np.array(terms)), rows.residuals(np.full_like(rows.y, rows.mean))])
    orthonormalise(left, len(terms))
    return left[-1], len(rows.y) - int(left[:-1].any(axis=1).sum())
