"""Writes a formula in one of several languages, which differ only in their spelling."""

from collections.abc import Sequence

from ._formula import Formula, Term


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
        return f"{f'({above})' if group_above else above}/{f'({below})' if group_below else below}"

    def formula(self, formula: Formula) -> str:
        text = self._sum(formula.intercept, formula.p, constant_first=False)
        if formula.q:
            several = len(formula.p) + (formula.intercept != 0) > 1
            text = self.fraction(text, self._sum(1.0, formula.q, constant_first=True), several, True)
        return text if formula.g == "id" else self.call(formula.g, text)

    def _sum(self, constant: float, terms: Sequence[Term], constant_first: bool) -> str:
        parts = [(term.weight < 0, self._term(term)) for term in terms]
        if constant or not parts:
            # "3 - x" reads better than "-x + 3".
            leads = constant_first or (constant > 0 and bool(parts) and parts[0][0])
            parts.insert(0 if leads else len(parts), (constant < 0, self.number(abs(constant))))
        (negative, first), *rest = parts
        signed = (f" {'-' if minus else '+'} {text}" for minus, text in rest)
        return ("-" if negative else "") + first + "".join(signed)

    def _term(self, term: Term) -> str:
        weight = self.number(abs(term.weight))
        scale = [] if weight == self.number(1.0) else [weight]
        if term.function == "id":
            return self._product(scale, term)
        return self.times.join([*scale, self.call(term.function, self._product([], term))])

    def _product(self, scale: list[str], term: Term) -> str:
        above, below = list(scale), []
        for column, exponent in term.exponents.items():
            symbol = self.symbols[column]
            factor = symbol if abs(exponent) == 1 else self.power(symbol, abs(exponent))
            (above if exponent > 0 else below).append(factor)
        text = self.times.join(above) or self.number(1.0)
        return self.fraction(text, self.times.join(below), False, len(below) > 1) if below else text


def to_text(formula: Formula, names: Sequence[str]) -> str:
    return Notation([_text_symbol(name) for name in names]).formula(formula)


def _text_symbol(name: str) -> str:
    """Backticks keep a name such as "a + b" from reading as mathematics."""
    if name.isidentifier():
        return name
    return f"`{name if name.isprintable() else repr(name)[1:-1]}`"
