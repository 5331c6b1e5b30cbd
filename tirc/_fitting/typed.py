"""Reads a formula that the user typed, together with the rows and the columns that it uses."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._data import limits
from .._data.dataset import Dataset, Schema
from .._data.frames import Features, only_column, read_names, renamed
from .._data.labels import find_categories, read_coded, with_labels
from .._data.reading import kept_rows, read_data
from .._data.totals import totals_row
from .._expr.definitions import Definition
from .._expr.dimensions import with_conversions
from .._expr.evaluation import linear_constants
from .._expr.parsing import Parsed, calls_the_column_x, indexing_columns, parse
from .._expr.printing import has_factor_of
from .._expr.tree import Node, contains, indices
from .parameters import declared_constants


def read_typed(
    text: str,
    features: Features,
    y: Any,
    options: Mapping[str, Any],
    functions: Iterable[str],
    takes_parts: bool = False,
) -> tuple[Parsed, Dataset]:
    """Parses a formula that the user typed, which may call the definitions in `functions`."""
    declared = declared_constants(options)
    if calls_the_column_x(text, features.names, declared):
        features = renamed(features, ["x"])
    factored = [i for i, name in enumerate(features.names) if has_factor_of(text, name)]
    coded = indexing_columns(text, features.names)
    labelled = [*factored, *(i for sources in coded for i in sources)]
    y, kept = only_column(y), None
    if vectors := {str(i): features.columns[i] for i in labelled}:
        kept = kept_rows(vectors, y, options, features.rows, totals_row(features, y))
    features = with_labels(features, factored)
    categories = find_categories(features, factored, kept)
    categories += tuple(read_coded(features, sources, kept) for sources in coded)
    schema = Schema(features.names, None, categories)
    read_names(schema.columns)
    defined = [each for each in functions if isinstance(each, Definition)]
    tree, constants = parse(text, schema, declared, defined, takes_parts)
    check_nonlinear(tree, constants)
    if not contains(tree, "column") and len(constants) > 1:
        raise ValueError(
            f"the formula uses none of the columns, which are {list(features.names[:20])}; "
            "name them as it does, with feature_names"
        )
    data = read_data(features, y, options, schema, indices(tree, "column"))
    if data.schema.units:
        tree = with_conversions(tree, data.schema.units, schema.columns, constants)
    return Parsed(tree, constants), data


def check_nonlinear(tree: Node, constants: Sequence[str]) -> None:
    """Refuses a formula with more non-linear constants than a search for their optimum can take."""
    linear = linear_constants(tree)
    count = len({name for index, name in enumerate(constants) if not linear >> index & 1})
    if count > limits.NONLINEAR_CONSTANTS:
        raise ValueError(
            f"{count} constants enter the formula non-linearly, as k does in exp(k*x); "
            f"the limit is {limits.NONLINEAR_CONSTANTS}"
        )
