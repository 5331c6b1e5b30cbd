"""Compiles a tree, evaluates it and its gradient, and finds the constants that enter linearly."""

from functools import lru_cache, reduce
from operator import or_

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._programs import OPERATIONS, Program
from .definitions import expanded, is_defined
from .functions import CODES
from .tree import Expression, Node, number_in, unsigned

Step = tuple[int, int, int, float]
_JOINS = {"sum": "add", "product": "multiply", "quotient": "divide", "power": "power"}


@lru_cache(maxsize=256)  # a final fit asks for the same few many times
def compile_tree(tree: Node, constants: int) -> Program:
    return Program(steps_of(tree), constants)


def steps_of(tree: Node) -> list[Step]:
    """Flattens a tree into a program's steps: an operation, two operands and a number each."""
    steps: list[Step] = []

    def step(operation: str, a: int = 0, b: int = 0, value: float = 0.0) -> int:
        steps.append((OPERATIONS[operation], a, b, value))
        return len(steps) - 1

    def add(node: Node) -> int:
        kind, children, value = node
        if not children:
            return step(kind, value=value) if kind == "number" else step(kind, int(value))
        if is_defined(kind):
            return add(expanded(node))
        result = add(children[0])
        if kind == "table":
            for child in children[1:]:
                held = number_in(child)
                add(child) if held is None else step("number", value=held)
            return step("lookup", result, len(children) - 1)
        if kind == "negative":
            return step("negate", result)
        if len(children) == 1:
            return step("call", result, CODES[kind])
        if kind == "power" and (exponent := _whole_exponent(children[1])):
            result = step("whole power", result, abs(exponent))
            return result if exponent > 0 else step("divide", step("number", value=1.0), result)
        for child in children[1:]:
            minus, child = unsigned(child) if kind == "sum" else (False, child)
            result = step("subtract" if minus else _JOINS.get(kind, kind), result, add(child))
        return result

    add(tree)
    return steps


def evaluate(expression: Expression, X: Floats) -> Floats:
    tree, values = expression
    return compile_tree(tree, len(values)).evaluate(X, np.array(values, float))


def value_of(expression: Expression) -> float:
    """Returns the value of an expression that has no columns."""
    tree, values = expression
    if tree.children:
        return float(evaluate(expression, np.zeros((1, 1)))[0])
    return values[tree.index] if tree.kind == "constant" else float(tree.value)


def evaluate_with_gradient(expression: Expression, X: Floats) -> tuple[Floats, Floats]:
    """Returns the values, and a row of derivatives for each constant.

    An undefined derivative is 0.
    """
    tree, values = expression
    gradient = np.empty((len(values), len(X)))
    found = compile_tree(tree, len(values)).evaluate(X, np.array(values, float), gradient)
    gradient[~np.isfinite(gradient)] = 0
    return found, gradient


@lru_cache(maxsize=256)
def linear_constants(tree: Node) -> int:
    """Returns a bit mask of constants in which, all together, the formula is linear."""
    nonlinear = 0
    products: list[list[int]] = []

    def constants_in(node: Node) -> int:
        nonlocal nonlinear
        if not node.children:
            return 1 << node.index if node.kind == "constant" else 0
        found = [constants_in(child) for child in node.children]
        every = reduce(or_, found)
        if node.kind == "product":
            products.append(found)
        elif node.kind not in ("sum", "negative", "table"):
            nonlinear |= found[1] if node.kind == "quotient" else every
        return every

    every = constants_in(tree)
    for factors in reversed(products):  # only one factor of each can keep its own
        factors.remove(max(factors, key=lambda bits: (bits & ~nonlinear).bit_count()))
        nonlinear |= reduce(or_, factors)
    return every & ~nonlinear


def _whole_exponent(node: Node) -> int | None:
    """Returns the node's value, if it is a small whole number other than 0."""
    value = number_in(node)
    return int(value) if value and value % 1 == 0 and abs(value) <= limits.EXPONENT else None
