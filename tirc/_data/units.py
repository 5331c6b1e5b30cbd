"""The units of the columns and of y, and conversions between units."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from .arrays import Floats
from .inputs import Features, by_column
from .quantities import in_known_units, is_foreign, parse_unit, registry, to_astropy


class Units(NamedTuple):
    """None stands for a unit that is not known."""

    columns: tuple[str | None, ...]
    y: str | None


def converted(values: Floats, source: str | None, target: str | None, name: str) -> Floats:
    """Plain numbers are taken to be in the `target` unit already."""
    if source is None or target is None or source == target:
        return values
    try:
        (factor, old), (divisor, new) = in_known_units(source), in_known_units(target)
        if is_foreign(old) or is_foreign(new):
            found = to_astropy(old).to(to_astropy(new), values * factor)
        else:
            found = registry().Quantity(values * factor, parse_unit(old)).to(new).magnitude
        return np.asarray(found / divisor)
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"{name} is in {source or 'no unit'}, which cannot be converted to {target}"
        ) from error


def converted_differences(
    values: Floats, source: str | None, target: str | None, name: str
) -> Floats:
    """As `converted`, but without the offset of a temperature's scale."""
    if source is None or target is None:
        return values
    source, target = (text.replace("delta_", "").replace("Δ", "") for text in (source, target))
    zero, one = converted(np.array([0.0, 1.0]), source, target, name)
    return values * float(one - zero)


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
