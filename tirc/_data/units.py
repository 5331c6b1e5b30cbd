"""The units of the columns and of y, kept as text. Only working with them needs pint."""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

from .arrays import Floats
from .inputs import Features, by_column


class Units(NamedTuple):
    """None stands for a unit that is not known."""

    columns: tuple[str | None, ...]
    y: str | None


@cache
def registry() -> Any:
    try:
        import pint
    except ImportError as error:
        raise ImportError("units need pint: pip install pint") from error
    return pint.get_application_registry()


def parse_unit(text: str) -> Any:
    units = registry()
    if not isinstance(text, str):
        raise TypeError(f'a unit must be text, such as "m/s", not {text!r}')
    try:
        return units.parse_units(text)
    except Exception as error:  # pint's parser raises errors of many kinds
        raise ValueError(f"pint cannot read the unit {text!r}: {error}") from error


def converted(values: Floats, source: str | None, target: str | None, name: str) -> Floats:
    """Plain numbers are taken to be in the `target` unit already."""
    if source is None or target is None or source == target:
        return values
    own, wanted = parse_unit(source), parse_unit(target)
    if own.dimensionality != wanted.dimensionality:
        raise ValueError(
            f"{name} is in {source or 'no unit'}, which cannot be converted to {target}"
        )
    result: Floats = registry().Quantity(values, own).to(wanted).magnitude
    return result


def in_units(matrix: Floats, features: Features, targets: Sequence[str | None]) -> Floats:
    pairs = enumerate(zip(features.units, targets, strict=False))
    changed = [i for i, (own, target) in pairs if None not in (own, target) and own != target]
    matrix = matrix.copy() if changed else matrix
    for i in changed:
        label = f"column {features.names[i]!r}"
        matrix[:, i] = converted(matrix[:, i], features.units[i], targets[i], label)
    return matrix


def chosen_units(
    features: Features, y_unit: str | None, units: Any, y_units: Any, remembered: Units | None
) -> Units | None:
    """The options come first, then what a formula remembers, and then what quantities bring."""
    given = {} if units is None else by_column("units", units, features.names)
    for text in [*given.values(), *([] if y_units is None else [y_units])]:
        parse_unit(text)
    former = remembered or Units((None,) * len(features.names), None)
    columns = tuple(
        _first(given.get(i), old, own)
        for i, (old, own) in enumerate(zip(former.columns, features.units, strict=True))
    )
    found = Units(columns, _first(y_units, former.y, y_unit))
    return found if any(unit is not None for unit in (*columns, found.y)) else None


def _first(*units: str | None) -> str | None:
    return next((unit for unit in units if unit is not None), None)
