"""The wide search finds and tidies a formula as a sum of products of powers.

Unlike a tree, that form is mutable, and marks each number as fitted or held. It converts to and
from a tree, and to the engine's parts.
"""

import math
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial, reduce

from .._engines import DEFINED, FACTOR, PRODUCT, VARIABLE
from . import tree as trees
from .definitions import is_defined
from .evaluation import value_of
from .functions import CHOICES, CODES
from .tree import Expression, Node, contains

Part = tuple[int, int, int, bool, float]


@dataclass
class Value:
    """Holds a coefficient or an exponent, and whether it is fitted or held."""

    number: float = 1.0
    fitted: bool = False

    @property
    def is_whole(self) -> bool:
        """Tells whether it is held at a whole number."""
        return not self.fitted and self.number % 1 == 0

    def plus(self, other: "Value") -> "Value":
        return Value(self.number + other.number, self.fitted or other.fitted)


@dataclass
class Call:
    """Applies a function to a sum.

    With "id" it is the sum itself, and "min" and "max" choose among its terms. The terms of a
    "table" are a column of codes, and then each label's value. Those of a user's function are its
    operands.
    """

    function: str
    terms: list["Product"]


@dataclass
class Power:
    base: int | Call  # a column, or a function
    exponent: Value = field(default_factory=Value)


@dataclass
class Product:
    coefficient: Value = field(default_factory=Value)
    powers: list[Power] = field(default_factory=list)
    divides: bool = False  # its coefficient is a divisor


def copied(terms: Sequence[Product]) -> list[Product]:
    """Returns a deep copy of the terms, in a tenth of the time that `deepcopy` takes."""

    def copy(value: Value) -> Value:
        return Value(value.number, value.fitted)

    def copy_power(power: Power) -> Power:
        base = power.base
        base = base if isinstance(base, int) else Call(base.function, copied(base.terms))
        return Power(base, copy(power.exponent))

    return [Product(copy(t.coefficient), [*map(copy_power, t.powers)], t.divides) for t in terms]


def calls(terms: Sequence[Product]) -> Iterator[tuple[Product, Power, Call]]:
    """Yields each function with its power and the product around it, the innermost first."""
    for product in list(terms):
        for power in list(product.powers):
            if isinstance(power.base, Call):
                yield from calls(power.base.terms)
                yield product, power, power.base


def is_list(function: str) -> bool:
    """Tells whether a function takes its terms one by one, and does not add them up."""
    return function in (*CHOICES, "table") or is_defined(function)


def sums(terms: list[Product]) -> list[list[Product]]:
    """Lists every sum in the formula, the outermost last."""
    return [*(call.terms for _, _, call in calls(terms) if not is_list(call.function)), terms]


def column_exponents(terms: list[Product]) -> set[float]:
    """Returns the exponents to which columns are raised, at any depth."""
    powers = (power for term in terms for power in term.powers)
    inner = (p for _, _, call in calls(terms) for term in call.terms for p in term.powers)
    return {power.exponent.number for power in (*powers, *inner) if isinstance(power.base, int)}


def tables_of(term: Product) -> list[Call]:
    """Lists the tables among a term's factors."""
    return [k.base for k in term.powers if isinstance(k.base, Call) and k.base.function == "table"]


def only_call(term: Product, *functions: str) -> Call | None:
    """Returns a term's only factor if that calls one of these functions, and otherwise None."""
    base = term.powers[0].base if len(term.powers) == 1 else None
    return base if isinstance(base, Call) and base.function in functions else None


def add_table(terms: list[Product], codes: int, count: int) -> None:
    """Gives a regression an offset for each label, in place.

    The offsets replace its intercept. If it has none, the first label's offset is held at 0.
    """
    offsets = [Value(0, label > 0 or not terms[0].powers) for label in range(count)]
    table = Call("table", [Product(powers=[Power(codes)]), *map(Product, offsets)])
    terms.append(Product(powers=[Power(table)]))
    if not terms[0].powers:
        terms[0] = terms.pop()


def drop_tables(terms: list[Product], codes: Container[int | None]) -> None:
    """Replaces each table of these categories by its mean, in place."""
    for product, power, call in list(calls(terms)):
        if call.function == "table" and call.terms[0].powers[0].base in codes:
            mean = sum(label.coefficient.number / (len(call.terms) - 1) for label in call.terms[1:])
            product.coefficient = Value(product.coefficient.number * mean, True)
            product.powers.remove(power)


def constant_term(terms: Sequence[Product]) -> Product | None:
    """Returns the first term that has no factors, or None."""
    return next((term for term in terms if not term.powers), None)


def varying_terms(terms: Sequence[Product]) -> list[Product]:
    return [term for term in terms if term.powers]


def to_expression(terms: Sequence[Product], roots: bool = True) -> tuple[Expression, list[Value]]:
    """Converts terms to an expression, and returns the `Value` behind each constant too.

    With `roots`, a power of ½ is a sqrt. Equal switches become one, with one threshold.
    """
    fitted: list[Value] = []
    switches: list[tuple[Call, Node]] = []

    def leaf(value: Value) -> Node:
        if not value.fitted:
            return trees.number(value.number)
        fitted.append(value)
        return trees.constant(len(fitted) - 1)

    def write_power(power: Power) -> Node:
        inner = power.base
        if isinstance(inner, int):
            base = trees.column(inner)
        elif inner.function == "table" or is_defined(inner.function):
            base = trees.call(inner.function, *map(write_product, inner.terms))
        elif inner.function == "step":
            if not any(switch == inner for switch, _ in switches):
                switches.append((inner, trees.call("step", write(inner.terms))))
            power.base, base = next(pair for pair in switches if pair[0] == inner)
        elif pair := _table_exponent(inner):
            base = trees.power(write(pair[0].terms), write_power(pair[1]))
        elif inner.function in CHOICES:
            choices = sorted(inner.terms, key=lambda term: not term.powers)
            base = reduce(partial(trees.call, inner.function), map(write_product, choices))
        else:
            base = trees.call(inner.function, write(inner.terms))
        if power.exponent.fitted:
            return trees.power(base, leaf(power.exponent))
        size = abs(power.exponent.number)
        if size == 0.5 and roots:
            return trees.call("sqrt", base)
        return trees.power(base, trees.number(size))

    def write_product(product: Product) -> Node:
        coefficient = leaf(product.coefficient)
        above, below = ([], [coefficient]) if product.divides else ([coefficient], [])
        for power in product.powers:
            is_below = power.exponent.number < 0 and not power.exponent.fitted
            (below if is_below else above).append(write_power(power))
        return trees.quotient(trees.product(above), trees.product(below))

    def write(sum_terms: Sequence[Product]) -> Node:
        return trees.total(map(write_product, sum_terms))

    tree = write(terms)
    return Expression(tree, tuple(value.number for value in fitted)), fitted


def _table_exponent(call: Call) -> tuple[Call, Power] | None:
    """Returns log(u) and the table, if the call is exp(table·log(u)), which stands for a power."""
    match call:
        case Call("exp", [Product(Value(1, False), factors)]):
            match factors:
                case [Power(Call("table"), Value(1)) as table, Power(Call("log") as log, Value(1))]:
                    return log, table
    return None


def from_expression(expression: Expression) -> list[Product]:
    """Converts an expression to terms. A constant that is used twice becomes two."""

    def value(node: Node) -> Value:
        return Value(value_of(Expression(node, expression.values)), contains(node, "constant"))

    def multiply(product: Product, node: Node, sign: int) -> None:
        if not contains(node, "column"):
            factor = value(node)
            product.coefficient.number *= factor.number if sign > 0 else _reciprocal(factor.number)
            product.coefficient.fitted |= factor.fitted
        elif node.kind in ("product", "quotient", "negative"):
            product.coefficient.number *= -1 if node.kind == "negative" else 1
            for index, child in enumerate(node.children):
                multiply(product, child, -sign if node.kind == "quotient" and index else sign)
        else:
            power = read_power(node)
            power.exponent.number *= sign
            product.powers.append(power)

    def read_power(node: Node) -> Power:
        exponent = Value()
        if node.kind == "power" and contains(node.children[1], "column"):
            base, raised_to = node.children
            node = trees.call("exp", trees.product([raised_to, trees.call("log", base)]))
        elif node.kind in ("power", "sqrt"):
            exponent = value(node.children[1]) if node.kind == "power" else Value(0.5)
            node = node.children[0]
        if node.kind == "column":
            return Power(node.index, exponent)
        if is_list(node.kind):
            return Power(Call(node.kind, [*map(read_product, node.children)]), exponent)
        if len(node.children) == 1 and node.kind not in ("negative", "sqrt"):
            return Power(Call(node.kind, read(node.children[0])), exponent)
        return Power(Call("id", read(node)), exponent)

    def read_product(node: Node) -> Product:
        multiply(term := Product(), node, 1)
        return term

    def read(node: Node) -> list[Product]:
        return [*map(read_product, trees.parts(node, "sum"))]

    return read(expression.tree)


def _reciprocal(number: float) -> float:
    return 1 / number if number else math.inf


def to_parts(
    term: Product, new_columns: Mapping[int, int] | None = None, defined: Sequence[str] = ()
) -> list[tuple[Part, Value]]:
    """Lists a term's parts as the engine's compounds do, each with its `Value`.

    `new_columns` renumbers the columns. With it, a column or a function that the engine lacks is a
    KeyError.
    """
    found: list[tuple[Part, Value]] = []
    codes = CODES | {text: DEFINED + index for index, text in enumerate(defined)}

    def add(kind: int, parent: int, which: int, value: Value) -> int:
        found.append(((kind, parent, which, value.fitted, value.number), value))
        return len(found)

    def add_powers(product: Product, parent: int) -> None:
        for power in product.powers:
            if isinstance(base := power.base, int):
                column = base if new_columns is None else new_columns[base]
                add(VARIABLE, parent, column, power.exponent)
            elif (function := base.function) == "table":
                add_powers(base.terms[0], parent)
            else:
                code = codes.get(function, DEFINED) if new_columns is None else codes[function]
                factor = add(FACTOR, parent, code, power.exponent)
                for operand, inner in enumerate(base.terms):
                    value = Value(1, True) if tables_of(inner) else inner.coefficient
                    addend = add(PRODUCT, factor, operand if code >= DEFINED else 0, value)
                    add_powers(inner, addend)

    add_powers(term, 0)
    return found
