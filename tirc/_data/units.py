"""Units: those of pint's and astropy's quantities, their text, conversions and base dimensions.

A unit is kept as text that pint reads. One that pint lacks, or would take for another, stands in
braces: astropy's "{solMass}", which only astropy can convert, or a user's own "{smoot = 1.7018 m}".
"""

import contextlib
import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from . import limits
from .arrays import Floats


@cache
def registry() -> Any:
    """Returns pint's registry of units. pint is optional, so it is imported on first use."""
    try:
        import pint
    except ImportError as error:
        raise ImportError("units need pint: pip install pint") from error
    return pint.get_application_registry()


def is_foreign(text: str) -> bool:
    """Tells whether a unit stands in braces, because pint cannot read it."""
    return text.startswith("{")


def parse_unit(text: str) -> Any:
    units = registry()
    if not isinstance(text, str):
        raise TypeError(f'a unit must be text, such as "m/s", not {text!r}')
    try:
        return units.parse_units(text)
    except Exception as error:  # pint's parser raises errors of many kinds
        raise ValueError(f"pint cannot read the unit {text!r}: {error}") from error


def is_xarray(values: Any) -> bool:
    return hasattr(type(values), "coords") and hasattr(type(values), "indexes")


def unwrapped(values: Any) -> Any:
    """Returns the array inside a DataArray, which may be a quantity, or else the values."""
    return values.data if is_xarray(values) and hasattr(type(values), "data") else values


def _pint_quantity(values: Any) -> Any:
    if hasattr(getattr(values, "dtype", None), "units"):  # a column of pint-pandas
        return getattr(values, "array", values).quantity
    return values if hasattr(type(values), "magnitude") and hasattr(type(values), "units") else None


def magnitude_of(values: Any) -> Any:
    quantity = _pint_quantity(values := unwrapped(values))
    return values if quantity is None else quantity.magnitude


def unit_of(values: Any) -> str | None:
    """Returns the text of a pint or astropy quantity's unit, or None for plain values."""
    if (quantity := _pint_quantity(values := unwrapped(values))) is not None:
        return pint_text(quantity.units)
    is_astropy = hasattr(type(values), "unit") and hasattr(values.unit, "is_equivalent")
    return _astropy_text(values.unit) if is_astropy else None


def pint_text(unit: Any) -> str:
    """Writes a unit by its symbols, unless they read as another, as "kt" for kilotonnes does."""
    for text in (f"{unit:~C}", f"{unit:C}"):
        with contextlib.suppress(ValueError):
            # In a product, pint reads a temperature with an offset as a difference.
            if f"{parse_unit(text):C}".replace("delta_", "") == f"{unit:C}".replace("delta_", ""):
                return text
    plain = (1.0 * unit).to_base_units()
    return f"{{{unit:~C} = {plain.magnitude!r} {plain.units:~C}}}"


def in_known_units(text: str) -> tuple[float, str]:
    """Returns a factor and a unit, which for a user's own unit are those of its definition."""
    if not (is_foreign(text) and " = " in text):
        return 1.0, text
    factor, _, unit = text[:-1].partition(" = ")[2].partition(" ")
    return float(factor), unit


@cache
def _astropy_text(unit: Any) -> str:
    """Writes an astropy unit as pint reads it, or else in braces."""
    if getattr(unit, "scale", None) == 1 and not hasattr(unit, "physical_unit"):
        names = [_pint_name(base) for base in unit.bases]
        if all(names):
            powers = zip(names, unit.powers, strict=True)
            return "*".join(f"{n}" if k == 1 else f"{n}**{float(k):g}" for n, k in powers)
    return f"{{{unit}}}"


def _pint_name(base: Any) -> str | None:
    """Returns one of an astropy unit's names under which pint has the same unit, or None."""
    if base.name == "deg_C":
        return "degC"
    for name in dict.fromkeys([base.name, *base.names, *map(str.lower, base.names)]):
        with contextlib.suppress(ImportError, ValueError, TypeError):
            if math.isclose(to_astropy(name).to(base), 1, rel_tol=1e-6):
                return str(name)
    return None


def to_astropy(text: str) -> Any:
    from astropy import units

    if is_foreign(text):
        return units.Unit(text[1:-1])
    plain = registry().Quantity(1.0, parse_unit(text)).to_base_units()
    # pint's absorbance is a pure number whose symbol is astropy's astronomical unit.
    symbols = "" if plain.dimensionless and "rad" not in str(plain.units) else f"{plain.units:~C}"
    return units.Unit(plain.magnitude * units.Unit(symbols))


class Units(NamedTuple):
    """Holds the units of the columns and of y. None stands for one that is not known."""

    columns: tuple[str | None, ...]
    y: str | None


def converted(values: Floats, source: str | None, target: str | None, name: str) -> Floats:
    """Converts values between units. Plain numbers are taken to be in the `target` unit."""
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
    """Converts differences between units, so without the offset of a temperature's scale."""
    if source is None or target is None:
        return values
    source, target = (text.replace("delta_", "").replace("Δ", "") for text in (source, target))
    zero, one = converted(np.array([0.0, 1.0]), source, target, name)
    return values * float(one - zero)


def base_exponents(units: Units, columns: int) -> Floats:
    """Returns the powers of the base dimensions, in a row for each column and one for y.

    A column without a unit counts as a pure number.
    """
    texts = [*units.columns, *[None] * (columns - len(units.columns)), units.y]
    found = [parse_unit(text or "").dimensionality for text in texts]
    bases = sorted({base for dimension in found for base in dimension})
    if len(bases) > limits.BASE_UNITS:
        raise ValueError(
            f"the units have {len(bases)} base dimensions; the limit is {limits.BASE_UNITS}"
        )
    exponents = np.zeros((len(found), limits.BASE_UNITS))
    exponents[:, : len(bases)] = [[dimension.get(base, 0) for base in bases] for dimension in found]
    return exponents
