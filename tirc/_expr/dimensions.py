"""Dimensional analysis gives a formula's constants their units, and inserts conversions."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from .._data.units import Units, is_foreign, parse_unit, pint_text, registry
from .definitions import Part, expanded
from .evaluation import value_of
from .printing import to_text
from .tree import Expression, Node, contains, divisors, indices, number, product, rebuilt

OF_ONE_UNIT = ("sum", "negative", "abs", "min", "max", "table")  # their operands' unit is theirs


def constant_units(expression: Expression, units: Units) -> dict[int, str]:
    """Returns the unit of each constant for which one follows, by the constant's index.

    A column without a unit counts as a pure number.
    """
    expression = expression._replace(tree=expanded(expression.tree))
    inference = _Inference(expression, units)
    for _ in range(len(expression.values) + 1):
        known = len(inference.found)
        inference.require(expression.tree, None if units.y is None else inference.read(units.y))
        if len(inference.found) == known and not inference.choose_pure_number():
            break
    return {index: inference.text(unit) for index, unit in inference.found.items()}


def factors_of(node: Node, values: tuple[float, ...]) -> list[tuple[Node, float]]:
    """Returns a node's factors with their powers. A function of a pure number has none."""
    if node.kind == "power" and not contains(node.children[1], "column"):
        return [(node.children[0], round(value_of(Expression(node.children[1], values)), 4))]
    powers = {"product": [1.0] * len(node.children), "quotient": [1.0, -1.0], "sqrt": [0.5]}
    return list(zip(node.children, powers.get(node.kind, []), strict=False))


def _operands(node: Node) -> list[Node]:
    """Returns the children that share a node's unit. Of a table, those are its constants."""
    return [child for child in node.children if node.kind != "table" or child.kind == "constant"]


def _exponents(unit: Any) -> Any:
    """Maps the name of each unit in a compound unit to its power."""
    from pint.util import to_units_container

    return to_units_container(unit)


class _Inference:
    """Finds the constants' units by passing known units up the tree, and wanted ones down."""

    def __init__(self, expression: Expression, units: Units) -> None:
        self.expression, self.pure = expression, parse_unit("")
        self.foreign: set[str] = set()
        self.columns = dict(enumerate(self.read(unit or "") for unit in units.columns))
        self.found: dict[int, Any] = {}
        self.open: list[int] = []  # constants that share a unit, which none of them fixes

    def read(self, text: str) -> Any:
        """Reads a unit. One that pint lacks becomes a symbol, which it never looks up."""
        if not is_foreign(text):
            return parse_unit(text)
        self.foreign.add(name := text[1:-1] if text[1:-1].isidentifier() else f"({text[1:-1]})")
        return registry().Unit(registry().UnitsContainer({name: 1}))

    def text(self, unit: Any) -> str:
        exponents = _exponents(unit)
        if self.foreign.isdisjoint(exponents):
            return pint_text(unit).replace("**", "^")
        names = (n if n in self.foreign else pint_text(parse_unit(n)) for n in exponents)
        powers = ("" if power == 1 else f"^{power:g}" for power in exponents.values())
        return "*".join(name + power for name, power in zip(names, powers, strict=True))

    def is_alike(self, a: Any, b: Any) -> bool:
        """Tells whether two units are known to have the same dimension."""
        is_known = self.foreign.isdisjoint([*_exponents(a), *_exponents(b)])
        return bool(a.dimensionality == b.dimensionality) if is_known else False

    def unit(self, node: Node) -> Any:
        """Returns a node's unit, or None while it is not known."""
        if not node.children:
            unit = self.columns.get(node.index, self.pure) if node.kind == "column" else self.pure
            return self.found.get(node.index) if node.kind == "constant" else unit
        if node.kind in OF_ONE_UNIT:
            return next((u for u in map(self.unit, _operands(node)) if u is not None), None)
        result = self.pure
        for child, power in factors_of(node, self.expression.values):
            if (unit := self.unit(child)) is None:
                return None
            result = result * unit**power
        return result

    def require(self, node: Node, wanted: Any) -> None:
        """Records the constants' units that follow if the node has the `wanted` unit."""
        if node.kind == "constant" and wanted is not None:
            self.found.setdefault(node.index, wanted)
        elif node.kind in OF_ONE_UNIT:
            unit = self.unit(node)
            is_wanted = unit is None or (wanted is not None and self.is_alike(unit, wanted))
            for child in _operands(node):
                self.require(child, wanted if is_wanted else unit)
        elif factors := factors_of(node, self.expression.values):
            self._require_product(factors, wanted)
            if node.kind == "power":
                self.require(node.children[1], self.pure)
        else:
            for child in node.children:
                self.require(child, None if node.kind == "step" else self.pure)

    def choose_pure_number(self) -> bool:
        """Makes one of the `open` constants a pure number, and tells whether there was one."""
        waiting = [index for index in self.open if index not in self.found]
        if waiting:
            self.found[waiting[-1]] = self.pure
        return bool(waiting)

    def _require_product(self, factors: list[tuple[Node, float]], wanted: Any) -> None:
        unknown = [(child, power) for child, power in factors if self.unit(child) is None]
        for child, power in factors:
            if wanted is not None and (unit := self.unit(child)) is not None:
                wanted = wanted / unit**power
            self.require(child, None)
        if wanted is not None and len(unknown) == 1 and unknown[0][1]:
            self.require(unknown[0][0], wanted ** (1 / unknown[0][1]))
        elif wanted is not None:
            self.open += (index for child, _ in unknown for index in indices(child, "constant"))


class _Measure(NamedTuple):
    unit: Any
    number: float = 1.0  # the product of the numbers in it, which may stand for units themselves


def with_conversions(
    tree: Node, units: Units, columns: Sequence[str], constants: Sequence[str]
) -> Node:
    """Inserts the factors that convert between units of one dimension, such as km and m.

    It raises an error where the dimensions plainly disagree. If a factor is needed, the user's
    functions are written out, since it may belong inside one.
    """

    def read(text: str | None) -> Any:
        return None if text is None or is_foreign(text) else parse_unit(text)

    known, pure = {i: read(text) for i, text in enumerate(units.columns)}, parse_unit("")

    def measure(node: Node) -> _Measure | None:
        """Returns a node's unit, or None where a constant or a column leaves it open."""
        if node.kind == "number":
            return _Measure(pure, node.value)
        if not node.children or node.kind == "table" or isinstance(node.kind, Part):
            unit = known.get(node.index) if node.kind == "column" else None
            return None if unit is None else _Measure(unit)
        if node.kind in OF_ONE_UNIT:
            found = [measure(child) for child in node.children if contains(child, "column")]
            return min(filter(None, found), key=lambda term: term.number != 1, default=None)
        if node.kind == "power" and contains(node.children[1], "constant"):
            return None
        result = _Measure(pure)
        for child, power in factors_of(node, ()):
            if not ((base := measure(child)) and 1e-30 < base.number < 1e30 and abs(power) <= 10):
                return None
            result = _Measure(result.unit * base.unit**power, result.number * base.number**power)
        return result

    def convert(node: Node, wanted: Any, is_strict: bool) -> Node:
        """Converts a node to the `wanted` unit. Another dimension passes unless `is_strict`."""
        if node.kind == "table":
            return node
        measured = measure(node) if contains(node, "column") else None
        if node.kind in OF_ONE_UNIT:
            if measured and (wanted is None or not check(node, measured, wanted, is_strict)):
                wanted, is_strict = measured.unit, measured.number == 1
            is_strict |= bool(measured and measured.number == 1)
            return rebuilt(node.kind, [convert(c, wanted, is_strict) for c in node.children])
        if node.children:
            is_product = node.kind in ("product", "quotient", "power", "sqrt", "step")
            is_product |= isinstance(node.kind, Part)
            inner = [convert(c, None if is_product else pure, False) for c in node.children]
            node = rebuilt(node.kind, inner)
        if measured is None or wanted is None or not check(node, measured, wanted, is_strict):
            return node
        factor = _size(measured.unit) / _size(wanted)
        # A number that is nearer to the factor than to 1 is a conversion by hand.
        is_done = abs(math.log(measured.number / factor)) <= abs(math.log(measured.number)) + 1e-12
        return node if is_done else product([number(float(f"{factor:.15g}")), node])

    def check(node: Node, measured: _Measure, wanted: Any, is_strict: bool) -> bool:
        """Tells whether the dimensions agree. If `is_strict`, a plain conflict is an error."""
        if measured.unit.dimensionality == wanted.dimensionality:
            return True
        if is_strict and measured.number == 1 and measured.unit != pure:
            raise ValueError(
                f"{to_text(node, columns, constants):.200} is in {measured.unit:~C}, where "
                f"{f'{wanted:~C}' or 'a pure number'} is needed; multiply it by a constant"
            )
        return False

    for i in divisors(written := expanded(tree)):
        if known.get(i) is not None and known[i] in (read("degC"), read("degF")):
            raise ValueError(
                f"the formula divides by {columns[i]}, but the zero of {known[i]:~C} is arbitrary; "
                f"give it in kelvin, or for °C write ({columns[i]} + 273.15)"
            )
    converted = convert(written, read(units.y), True)
    return tree if converted == written else converted


def _size(unit: Any) -> float:
    """Returns how many base units make up one of this unit."""
    return float(registry().get_root_units(unit, check_nonmult=False)[0])
