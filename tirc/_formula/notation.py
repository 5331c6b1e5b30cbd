"""Writes a formula in one of several languages, which differ only in their spelling."""

from collections.abc import Mapping, Sequence

from .tir import Term, Tir, in_lowest_terms


class Notation:
    """Plain text, as a person would write it. Subclasses respell the parts."""

    times = "*"

    def __init__(self, symbols: Sequence[str]) -> None:
        self.symbols = symbols

    def number(self, value: float) -> str:
        if value == 0 or value >= 1e-3:
            return f"{value:.6g}"
        mantissa, exponent = f"{value:.5e}".split("e")
        return f"{float(mantissa):g}e{exponent}"

    def power(self, symbol: str, exponent: int) -> str:
        return f"{symbol}**{exponent}"

    def call(self, function: str, argument: str) -> str:
        return f"{function}({argument})"

    def fraction(self, above: str, below: str, group_above: bool, group_below: bool) -> str:
        above = self.group(above) if group_above else above
        return f"{above}/{self.group(below) if group_below else below}"

    def group(self, text: str) -> str:
        return f"({text})"

    def formula(self, formula: Tir) -> str:
        formula, constant = in_lowest_terms(formula)
        text = self._sum(formula.intercept, formula.p, constant_first=False)
        several = len(formula.p) + (formula.intercept != 0) > 1
        if not constant and [term.function for term in formula.q] == ["id"]:
            text = self._over_product(formula, self.group(text) if several else None)
        elif formula.q:
            below = self._sum(constant, formula.q, constant_first=True)
            text = self.fraction(text, below, several, True)
        return text if formula.g == "id" else self.call(formula.g, text)

    def _over_product(self, formula: Tir, numerator: str | None) -> str:
        """A denominator that is one product joins the factors: x*sin(t), not sin(t)/(1/x)."""
        powers = {column: -power for column, power in formula.q[0].exponents.items()}
        if numerator:
            return self._product(1.0, powers, numerator)
        weight = formula.p[0].weight if formula.p else formula.intercept
        last = self._term(1.0, formula.p[0]) if formula.p else None
        return "-" * (weight < 0) + self._product(abs(weight), powers, last)

    def _sum(self, constant: float, terms: Sequence[Term], constant_first: bool) -> str:
        parts = [(term.weight < 0, self._term(abs(term.weight), term)) for term in terms]
        if constant or not parts:
            # "3 - x" reads better than "-x + 3".
            leads = constant_first or (constant > 0 and bool(parts) and parts[0][0])
            parts.insert(0 if leads else len(parts), (constant < 0, self.number(abs(constant))))
        (negative, first), *rest = parts
        signed = (f" {'-' if minus else '+'} {text}" for minus, text in rest)
        return ("-" if negative else "") + first + "".join(signed)

    def _term(self, weight: float, term: Term) -> str:
        if term.function == "id":
            return self._product(weight, term.exponents)
        return self._product(
            weight, {}, self.call(term.function, self._product(1.0, term.exponents))
        )

    def _product(self, weight: float, powers: Mapping[int, int], last: str | None = None) -> str:
        above = [self.number(weight)] if self.number(weight) != self.number(1.0) else []
        below: list[str] = []
        for column, exponent in powers.items():
            symbol = self.symbols[column]
            factor = symbol if abs(exponent) == 1 else self.power(symbol, abs(exponent))
            (above if exponent > 0 else below).append(factor)
        text = self.times.join([*above, last] if last else above) or self.number(1.0)
        return self.fraction(text, self.times.join(below), False, len(below) > 1) if below else text


def to_text(formula: Tir, names: Sequence[str]) -> str:
    return Notation([_text_symbol(name) for name in names]).formula(formula)


def _text_symbol(name: str) -> str:
    """Backticks keep a name such as "a + b" from reading as mathematics."""
    if name.isidentifier():
        return name
    return f"`{name if name.isprintable() else repr(name)[1:-1]}`"
