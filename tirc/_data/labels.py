"""Labels of groups and of categories, and the 0/1 columns that stand for categories."""

import contextlib
import warnings
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import limits
from .arrays import Floats
from .columns import DROP_HINT, Flags, missing_in
from .frames import Features

Label: TypeAlias = str | int | float
Codes: TypeAlias = NDArray[np.intp]


class Category(NamedTuple):
    """A column of labels. Each has a 0/1 column, after all of the user's."""

    column: int
    labels: tuple[Label, ...]


def as_label(value: Any) -> Label:
    """1 and 1.0 are one label, and whatever is no number is text."""
    value = value.item() if isinstance(value, np.number | np.bool_) else value
    if isinstance(value, float) and np.isfinite(value):
        return int(value) if value.is_integer() and abs(value) < 2**53 else value
    return value if isinstance(value, int) else str(value)


def read_labels(
    name: str, column: NDArray[Any], kept: Flags | None = None
) -> tuple[tuple[Label, ...], Codes]:
    """The distinct labels in order, and each row's place among them."""
    if (missing := missing_in(column) & (True if kept is None else kept)).any():
        raise ValueError(f"{name} has a missing label in row {np.argmax(missing)}{DROP_HINT}")
    values = np.asarray(column if kept is None else column[kept])
    if values.dtype.kind != "O":
        distinct, codes = np.unique(values, return_inverse=True)
        return tuple(map(as_label, distinct)), codes
    each = [value if type(value) is str else as_label(value) for value in values]
    labels = tuple(sorted(set(each), key=lambda label: (isinstance(label, str), label)))
    if len(set(map(str, labels))) < len(labels):
        raise ValueError(f"{name} has a label both as a number and as text")
    places = {label: place for place, label in enumerate(labels)}
    return labels, np.array([places[label] for label in each], np.intp)


def places_among(
    known: Sequence[Label], name: str, column: NDArray[Any], kept: Flags | None = None
) -> tuple[Codes, list[Label]]:
    """Each row's place among the `known` labels or else −1, and the labels that are unknown."""
    labels, codes = read_labels(name, column, kept)
    places = {str(label): place for place, label in enumerate(known)}
    found = np.array([places.get(str(label), -1) for label in labels], np.intp)
    return found[codes], [label for label in labels if str(label) not in places]


def find_categories(
    features: Features, columns: Collection[int], kept: Flags | None
) -> tuple[Category, ...]:
    """Among these columns, those of text or of a categorical type."""
    found = []
    for i in sorted(columns):
        values, name = features.columns[i], f"column {features.names[i]!r} of X"
        if i in features.categorical or _is_text(values):
            labels = read_labels(name, values, kept)[0]
            if len(labels) <= limits.CATEGORIES:
                found.append(Category(i, labels))
            elif _is_text(values):
                raise ValueError(
                    f"{name} has {len(labels):,} labels, but a category has at most "
                    f"{limits.CATEGORIES}; leave it out, or give it as groups"
                )
    return tuple(found)


def _is_text(column: NDArray[Any]) -> bool:
    """Numbers that were read as text are no category, but a mistake to report."""
    if column.dtype.kind != "O":
        return False
    values = np.asarray(column)[~missing_in(column)]
    if not (len(values) and all(isinstance(value, str) for value in values)):
        return False
    distinct, numbers = set(values), 0
    for text in distinct:
        with contextlib.suppress(ValueError):
            numbers += np.isfinite(float(text))
    return 2 * numbers <= len(distinct)


def indicator_names(names: Sequence[str], categories: Sequence[Category]) -> tuple[str, ...]:
    return tuple(f"{names[column]}[{label}]" for column, labels in categories for label in labels)


def sources(count: int, categories: Sequence[Category]) -> list[int]:
    """For each column of a formula, the one of the user's `count` that it comes from."""
    return [*range(count), *(column for column, labels in categories for _ in labels)]


def with_indicators(
    matrix: Floats,
    features: Features,
    categories: Sequence[Category],
    used: Collection[int],
    kept: Flags | None = None,
) -> Floats:
    """Those of categories that are not `used` stay 0."""
    blocks = [matrix]
    for column, labels in categories:
        name, codes = f"column {features.names[column]!r} of X", np.full(len(matrix), -1)
        if column in used:
            codes, unknown = places_among(labels, name, features.columns[column], kept)
            if unknown:
                warnings.warn(
                    f"{name} has the labels {unknown[:10]}, which the fit did not see; "
                    "all of its 0/1 factors are 0 on those rows",
                    stacklevel=5,
                )
        blocks.append((codes[:, None] == np.arange(len(labels))).astype(float))
    if categories:
        blocks[0] = np.where(np.isin(range(matrix.shape[1]), [c for c, _ in categories]), 0, matrix)
    return np.hstack(blocks) if categories else matrix
