"""Writes into a typed formula the factors that its columns' units call for.

Degrees become radians in a sine, and kilometres become metres in a sum with metres or for a y in
metres. A fitted constant takes whatever unit is needed, so nothing beside one is converted.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._data.quantities import is_foreign, parse_unit, registry
from .._data.units import Units
from .dimensions import OF_ONE_UNIT, factors_of
from .notation import to_text
from .tree import Node, contains, number, product, rebuilt


class _Measure(NamedTuple):
    unit: Any
    number: float = 1.0  # the product of the numbers in it, which may stand for units themselves


def with_conversions(
    tree: Node, units: Units, columns: Sequence[str], constants: Sequence[str]
) -> Node:
    def read(text: str | None) -> Any:
        return None if text is None or is_foreign(text) else parse_unit(text)

    known, pure = {i: read(text) for i, text in enumerate(units.columns)}, parse_unit("")

    def measure(node: Node) -> _Measure | None:
        """None where a constant or a column leaves the unit open."""
        if node.kind == "number":
            return _Measure(pure, node.value)
        if not node.children:
            unit = known.get(node.index) if node.kind == "column" else None
            return None if unit is None else _Measure(unit)
        if node.kind in OF_ONE_UNIT:
            found = [measure(child) for child in node.children if contains(child, "column")]
            return min(filter(None, found), key=lambda own: own.number != 1, default=None)
        if node.kind == "power" and contains(node.children[1], "constant"):
            return None
        result = _Measure(pure)
        for child, power in factors_of(node, ()):
            if not ((own := measure(child)) and 1e-30 < own.number < 1e30 and abs(power) <= 10):
                return None
            result = _Measure(result.unit * own.unit**power, result.number * own.number**power)
        return result

    def convert(node: Node, wanted: Any, is_strict: bool) -> Node:
        """Unless it `is_strict`, another dimension than the wanted one is let pass."""
        own = measure(node) if contains(node, "column") else None
        if node.kind in OF_ONE_UNIT:
            if own and (wanted is None or own.unit.dimensionality != wanted.dimensionality):
                check(node, own, wanted, is_strict)
                wanted, is_strict = own.unit, own.number == 1
            is_strict |= bool(own and own.number == 1)
            return rebuilt(node.kind, [convert(c, wanted, is_strict) for c in node.children])
        if node.children:
            is_product = node.kind in ("product", "quotient", "power", "sqrt", "step")
            inner = [convert(c, None if is_product else pure, False) for c in node.children]
            node = rebuilt(node.kind, inner)
        if own is None or wanted is None or not check(node, own, wanted, is_strict):
            return node
        factor = _size(own.unit) / _size(wanted)
        # A number that is nearer to the factor than to 1 is a conversion by hand.
        is_done = abs(math.log(own.number / factor)) <= abs(math.log(own.number)) + 1e-12
        return node if is_done else product([number(float(f"{factor:.15g}")), node])

    def check(node: Node, own: _Measure, wanted: Any, is_strict: bool) -> bool:
        if wanted is None or own.unit.dimensionality == wanted.dimensionality:
            return True
        if is_strict and own.number == 1 and own.unit != pure:
            raise ValueError(
                f"{to_text(node, columns, constants):.200} is in {own.unit:~C}, where "
                f"{f'{wanted:~C}' or 'a pure number'} is needed; multiply it by a constant"
            )
        return False

    return convert(tree, read(units.y), True)


def _size(unit: Any) -> float:
    return float(registry().get_root_units(unit, check_nonmult=False)[0])
