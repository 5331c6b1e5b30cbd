"""A column of labels becomes a `Category`, which adds columns of numbers to the data.

Each row's label is kept as a *code*, which is its index among the sorted labels. A *pair* of
columns is a category too, whose labels are the pairs of labels that occur.
"""

import re
from collections import Counter
from collections.abc import Collection, Container, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import limits
from .columns import DROP_HINT, Flags, looks_like_a_date, looks_numeric, missing_in
from .frames import Features
from .matching import as_label, digest, loose, pair_label, places_of, tidy

Label: TypeAlias = str | int | float
Codes: TypeAlias = NDArray[np.intp]
HIDDEN = ""  # in place of each label of a category that is not used
PAIRED = "[] by "  # between the two names, in that of a pair's column of codes


class Category(NamedTuple):
    """Describes a column of labels. It adds its own columns after all of the user's."""

    name: str
    sources: tuple[int, ...]  # the user's column with the labels; two for a pair, none for groups
    labels: tuple[Label, ...]
    is_coded: bool = False  # it adds one with the labels' numbers, and not a 0/1 factor for each

    @property
    def width(self) -> int:
        """Counts the columns that it adds."""
        return 1 if self.is_coded else len(self.labels)

    def showing(self, used: Container[int]) -> "Category":
        """Hides the labels that are not `used`. A digest still tells each from a new one."""
        if not self.sources:
            return self
        if not any(index in used for index in range(len(self.labels))):
            return self._replace(labels=(HIDDEN,) * len(self.labels))
        if self.is_coded:
            return self
        alike = Counter(map(loose, self.labels))

        def hidden(label: Label) -> Label:
            if re.fullmatch("#[0-9a-f]{16}", str(label)):
                return label
            return digest(loose(label) if alike[loose(label)] == 1 else str(label))

        shown = (label if i in used else hidden(label) for i, label in enumerate(self.labels))
        return self._replace(labels=tuple(shown))


def read_labels(
    name: str, column: NDArray[Any], kept: Flags | None = None, is_categorical: bool = False
) -> tuple[tuple[Label, ...], Codes]:
    """Returns the distinct labels in order, and each row's code. Outer spaces do not count."""
    spellings, codes = _distinct(name, column, kept)
    each = [tidy(label) if isinstance(label, str) else label for label in spellings]
    labels = tuple(sorted(set(each), key=lambda label: (isinstance(label, str), label)))
    if len(set(map(str, labels))) < len(labels):
        raise ValueError(f"{name} has a label both as a number and as text")
    firsts: dict[str, Label] = {}
    for label in () if is_categorical else labels:
        if (first := firsts.setdefault(loose(label), label)) != label:
            raise ValueError(
                f"{name} has the labels {first!r} and {label!r}. If they are one, spell them "
                "alike, as by .str.lower(); if they differ, give the column a categorical type"
            )
    indices = {label: index for index, label in enumerate(labels)}
    return labels, np.array([indices[label] for label in each], np.intp)[codes]


def codes_among(
    known: Sequence[Label], name: str, column: NDArray[Any], kept: Flags | None = None
) -> tuple[Codes, list[Label]]:
    """Returns each row's index among the `known` labels or else −1, and the new labels."""
    labels, codes = _distinct(name, column, kept)
    indices = places_of(labels, known)
    if -2 in indices:
        unclear = labels[indices.index(-2)]
        raise ValueError(f"{name} has the label {unclear!r}, which could be several of the fit's")
    new = [label for label, index in zip(labels, indices, strict=True) if index < 0]
    return np.array(indices, np.intp)[codes], new


def _distinct(name: str, column: NDArray[Any], kept: Flags | None) -> tuple[list[Label], Codes]:
    """Returns the labels as they are spelt, and each row's index among them."""
    if (missing := missing_in(column) & (True if kept is None else kept)).any():
        raise ValueError(f"{name} has a missing label in row {np.argmax(missing)}{DROP_HINT}")
    values = np.asarray(column if kept is None else column[kept])
    if values.dtype.kind != "O":
        distinct, codes = np.unique(values, return_inverse=True)
        return [*map(as_label, distinct)], codes
    indices: dict[Label, int] = {}
    labels = (value if type(value) is str else as_label(value) for value in values)
    found = [indices.setdefault(label, len(indices)) for label in labels]
    return list(indices), np.array(found, np.intp)


def find_categories(
    features: Features, columns: Collection[int], kept: Flags | None, coded: Container[int] = ()
) -> tuple[Category, ...]:
    """Reads a category from each of these columns that has text or a categorical type."""
    return tuple(
        read_category(features, i, kept, i in coded)
        for i in sorted(columns)
        if i in features.categorical
        or is_text(features.columns[i] if kept is None else features.columns[i][kept])
    )


def with_labels(features: Features, columns: Collection[int]) -> Features:
    """Takes any text in these columns as labels, even if it looks like numbers or dates."""
    cells = {i: features.columns[i] for i in columns if not is_text(features.columns[i])}
    texts = {i for i in cells if any(isinstance(cell, str) and cell.strip() for cell in cells[i])}
    return features._replace(categorical=features.categorical | texts)


def read_category(features: Features, column: int, kept: Flags | None, is_coded: bool) -> Category:
    name = f"column {features.names[column]!r} of X"
    labels = read_labels(name, features.columns[column], kept, column in features.categorical)[0]
    if len(labels) > limits.CATEGORIES:
        raise ValueError(
            f"{name} has {len(labels):,} labels, but a category has at most "
            f"{limits.CATEGORIES}. If they are ids, leave the column out; if they are "
            "numbers, give it a numeric type; otherwise join the rare labels into one"
        )
    return Category(features.names[column], (column,), labels, is_coded)


def pair_column(features: Features, sources: Sequence[int], kept: Flags | None) -> NDArray[Any]:
    """Returns the label of each kept row in a pair of columns."""
    (firsts, rows), (seconds, columns) = (
        _distinct(f"column {features.names[i]!r} of X", features.columns[i], kept) for i in sources
    )
    cells, codes = np.unique(rows * len(seconds) + columns, return_inverse=True)
    labels = [pair_label(firsts[i // len(seconds)], seconds[i % len(seconds)]) for i in cells]
    return np.array(labels, object)[codes]


def paired(first: Category, second: Category, codes: Sequence[Codes]) -> tuple[Category, Codes]:
    """Returns the pair of two categories and each row's code in it, given the rows' own codes."""
    name, width = f"{first.name}, {second.name}", len(second.labels)
    cells, found = np.unique(codes[0] * width + codes[1], return_inverse=True)
    if len(cells) > limits.CATEGORIES:
        raise ValueError(
            f"the columns {first.name!r} and {second.name!r} of X have {len(cells):,} pairs of "
            f"labels, but a constant has a value for at most {limits.CATEGORIES}; join rare labels"
        )
    labels = tuple(pair_label(first.labels[i // width], second.labels[i % width]) for i in cells)
    return Category(name, first.sources + second.sources, labels, True), found


def read_coded(features: Features, sources: Sequence[int], kept: Flags | None) -> Category:
    """Reads the category that indexes a constant, from one column or from a pair."""
    each = [read_category(features, i, kept, is_coded=True) for i in sources]
    if len(each) == 1:
        return each[0]
    codes = [codes_among(c.labels, c.name, features.columns[c.sources[0]], kept)[0] for c in each]
    return paired(each[0], each[1], codes)[0]


def is_text(column: NDArray[Any]) -> bool:
    """Tells whether a column holds labels in text.

    Numbers and dates that were read as text are no labels, but a mistake to report.
    """
    if column.dtype.kind != "O":
        return False
    values = np.asarray(column)[~missing_in(column)]
    if not (len(values) and all(isinstance(value, str) for value in values)):
        return False
    counts = Counter(values)
    values_in_text = [text for text in counts if looks_numeric(text) or looks_like_a_date(text)]
    rows = sum(counts[text] for text in values_in_text)
    # A few numbers among words are labels, as "01" is beside "A" and "B".
    return 2 * len(values_in_text) < len(counts) + (2 * rows <= len(values))


def added_names(categories: Sequence[Category], names: Sequence[str]) -> tuple[str, ...]:
    """Names the categories' own columns: state[treated] for a factor, and state[] for codes.

    A factor gets underscores while one of the user's columns has its name.
    """
    found, taken = [], set(names)
    for name, sources, labels, is_coded in categories:
        title = PAIRED.join(names[i] for i in sources) or name
        found += [f"{title}[]"] if is_coded else [free_name(f"{title}[{k}]", taken) for k in labels]
    return (*found,)


def free_name(name: str, taken: Container[str]) -> str:
    """Appends underscores to a name until it is not `taken`."""
    while name in taken:
        name += "_"
    return name
