"""The units that a formula's constants must have, given those of its columns and of y."""

from typing import Any

import numpy as np

from .._data.units import Units, parse_unit
from .compiling import evaluate
from .tree import Expression, Node, indices


def constant_units(expression: Expression, units: Units) -> dict[int, str]:
    """By index, for those that follow. A column without a unit counts as a pure number."""
    inference = _Inference(expression, units)
    for _ in range(len(expression.values) + 1):
        known = len(inference.found)
        inference.require(expression.tree, None if units.y is None else parse_unit(units.y))
        if len(inference.found) == known and not inference.choose_pure_number():
            break
    return {index: _text(unit) for index, unit in inference.found.items()}


def _text(unit: Any) -> str:
    return f"{unit:~C}".replace("**", "^")


class _Inference:
    def __init__(self, expression: Expression, units: Units) -> None:
        self.expression, self.pure = expression, parse_unit("")
        self.columns = [parse_unit(unit or "") for unit in units.columns]
        self.found: dict[int, Any] = {}
        self.open: list[
            int
        ] = []  # constants that share a unit with others, which none of them fixes

    def unit(self, node: Node) -> Any:
        """None while it is not known."""
        if not node.children:
            own = self.columns[node.index] if node.kind == "column" else self.pure
            return self.found.get(node.index) if node.kind == "constant" else own
        if node.kind in ("sum", "negative", "abs"):
            return next((u for u in map(self.unit, node.children) if u is not None), None)
        result = self.pure
        for child, power in self._factors(node):
            if (own := self.unit(child)) is None:
                return None
            result = result * own**power
        return result

    def require(self, node: Node, wanted: Any) -> None:
        if node.kind == "constant" and wanted is not None:
            self.found.setdefault(node.index, wanted)
        elif node.kind in ("sum", "negative", "abs"):
            own = self.unit(node)
            for child in node.children:
                self.require(child, wanted if own is None else own)
        elif factors := self._factors(node):
            self._require_product(factors, wanted)
            if node.kind == "power":
                self.require(node.children[1], self.pure)
        else:
            for child in node.children:
                self.require(child, self.pure)

    def choose_pure_number(self) -> bool:
        waiting = [index for index in self.open if index not in self.found]
        if waiting:
            self.found[waiting[-1]] = self.pure
        return bool(waiting)

    def _require_product(self, factors: list[tuple[Node, float]], wanted: Any) -> None:
        unknown = [(child, power) for child, power in factors if self.unit(child) is None]
        for child, power in factors:
            if wanted is not None and (own := self.unit(child)) is not None:
                wanted = wanted / own**power
            self.require(child, None)
        if wanted is not None and len(unknown) == 1 and unknown[0][1]:
            self.require(unknown[0][0], wanted ** (1 / unknown[0][1]))
        elif wanted is not None:
            self.open += (index for child, _ in unknown for index in indices(child, "constant"))

    def _factors(self, node: Node) -> list[tuple[Node, float]]:
        """With their powers. A function of a pure number has none."""
        if node.kind == "power" and not indices(node.children[1], "column"):
            exponent = evaluate(
                Expression(node.children[1], self.expression.values), np.zeros((1, 1))
            )
            return [(node.children[0], round(float(exponent[0]), 4))]
        powers = {"product": [1.0] * len(node.children), "quotient": [1.0, -1.0], "sqrt": [0.5]}
        return list(zip(node.children, powers.get(node.kind, []), strict=False))
