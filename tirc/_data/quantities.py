"""The magnitudes and units of pint's and astropy's quantities, and the meaning of a unit's text.

A unit is kept as text that pint reads. One that pint lacks, or would take for another, stands in
braces: astropy's "{solMass}", which only astropy can convert, or a user's own "{smoot = 1.7018 m}".
"""

import contextlib
import math
from functools import cache
from typing import Any


@cache
def registry() -> Any:
    try:
        import pint
    except ImportError as error:
        raise ImportError("units need pint: pip install pint") from error
    return pint.get_application_registry()


def is_foreign(text: str) -> bool:
    return text.startswith("{")


def parse_unit(text: str) -> Any:
    units = registry()
    if not isinstance(text, str):
        raise TypeError(f'a unit must be text, such as "m/s", not {text!r}')
    try:
        return units.parse_units(text)
    except Exception as error:  # pint's parser raises errors of many kinds
        raise ValueError(f"pint cannot read the unit {text!r}: {error}") from error


def _pint_quantity(values: Any) -> Any:
    if hasattr(getattr(values, "dtype", None), "units"):  # a column of pint-pandas
        return getattr(values, "array", values).quantity
    return values if hasattr(type(values), "magnitude") and hasattr(type(values), "units") else None


def magnitude_of(values: Any) -> Any:
    quantity = _pint_quantity(values)
    return values if quantity is None else quantity.magnitude


def unit_of(values: Any) -> str | None:
    if (quantity := _pint_quantity(values)) is not None:
        return pint_text(quantity.units)
    is_astropy = hasattr(type(values), "unit") and hasattr(values.unit, "is_equivalent")
    return _astropy_text(values.unit) if is_astropy else None


def pint_text(unit: Any) -> str:
    """By its symbols, unless they read as another unit, as "kt" does for kilotonnes."""
    for text in (f"{unit:~C}", f"{unit:C}"):
        with contextlib.suppress(ValueError):
            if f"{parse_unit(text):C}" == f"{unit:C}":
                return text
    plain = (1.0 * unit).to_base_units()
    return f"{{{unit:~C} = {plain.magnitude!r} {plain.units:~C}}}"


def in_known_units(text: str) -> tuple[float, str]:
    """A factor and a unit, which for a user's own unit are those of its definition."""
    if not (is_foreign(text) and " = " in text):
        return 1.0, text
    factor, _, unit = text[:-1].partition(" = ")[2].partition(" ")
    return float(factor), unit


@cache
def _astropy_text(unit: Any) -> str:
    if getattr(unit, "scale", None) == 1 and not hasattr(unit, "physical_unit"):
        names = [_pint_name(base) for base in unit.bases]
        if all(names):
            powers = zip(names, unit.powers, strict=True)
            return "*".join(
                f"{n}" if power == 1 else f"{n}**{float(power):g}" for n, power in powers
            )
    return f"{{{unit}}}"


def _pint_name(base: Any) -> str | None:
    """One of an astropy unit's names under which pint has the same unit."""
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
