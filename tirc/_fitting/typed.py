"""Reads a formula that the user typed, together with the rows and the columns that it uses."""

from collections.abc import Iterable, Mapping
from typing import Any

from .._data.dataset import Dataset, Schema
from .._data.frames import Features, read_names, renamed
from .._data.labels import find_categories, read_category
from .._data.reading import kept_rows, read_data
from .._expr.definitions import Definition
from .._expr.dimensions import with_conversions
from .._expr.parsing import Parsed, calls_the_column_x, indexing_columns, parse
from .._expr.printing import has_factor_of
from .._expr.tree import contains, indices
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
    kept = kept_rows([features.columns[i] for i in factored + coded], y, options, features.rows)
    categories = find_categories(features, factored, kept)
    categories += tuple(read_category(features, i, kept, is_coded=True) for i in coded)
    schema = Schema(features.names, None, categories)
    read_names(schema.columns)
    defined = [each for each in functions if isinstance(each, Definition)]
    tree, constants = parse(text, schema, declared, defined, takes_parts)
    if not contains(tree, "column") and len(constants) > 1:
        raise ValueError(
            f"the formula uses none of the columns, which are {list(features.names[:20])}; "
            "name them as it does, with feature_names"
        )
    data = read_data(features, y, options, schema, indices(tree, "column"))
    if data.schema.units:
        tree = with_conversions(tree, data.schema.units, schema.columns, constants)
    return Parsed(tree, constants), data
