"""The report of a fit: text for print, a table for notebooks, and LaTeX for a paper."""

import html
import math
from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import Any, NamedTuple, Self

from .._expr.definitions import definitions_in
from .._expr.dimensions import constant_units
from .._expr.printing import chosen_symbol, latex_symbol, latex_unit, printable, text_symbol
from .._fitting.fit import Fit
from .._fitting.statistics import Statistics

STRONG_CORRELATION = 0.9
MOST_CORRELATIONS = 5
UNLIKELY = 1e-3
SHRUNK = (
    "Labels' values are drawn toward their mean, and weak slopes toward 0, as far as the evidence "
    "says; refit(X, y) gives the plain estimates."
)


class _Parts(NamedTuple):
    formula: str
    constants: dict[str, tuple[str, str, int]]  # digits of value and error, and a power of ten
    units: Mapping[str, str]
    table: list[list[str]]
    notes: list[str]


class Summary(str):
    """Text that also shows as a table in a notebook."""

    def __new__(cls, text: str, parts: _Parts) -> Self:
        return super().__new__(cls, text)

    def __init__(self, text: str, parts: _Parts) -> None:
        self._parts = parts

    def __reduce__(self) -> tuple[Any, ...]:
        return Summary, (str(self), self._parts)

    def to_latex(self, symbols: Mapping[str, str] | None = None) -> str:
        """The constants with their errors, as an array for maths mode."""
        lines = []
        for full_name, (value, error, exponent) in self._parts.constants.items():
            name, bracket, label = full_name.partition("[")
            text = _latex_number(value) + (
                rf" \pm {_latex_number(error)}" if error not in ("", "0") else ""
            )
            text = rf"\left({text}\right) \cdot 10^{{{exponent}}}" if exponent else text
            text += rf"\;{latex_unit(unit)}" if (unit := self._parts.units.get(name)) else ""
            symbol = chosen_symbol(name, symbols or {})
            symbol = f"{{{symbol}}}_{{{latex_symbol(label[:-1])}}}" if bracket else symbol
            # The line break before it would take a bracket or a star as its own option.
            symbol = f"{{{symbol}}}" if symbol.startswith(("[", "*")) else symbol
            lines.append(f"{symbol} & = & {text}")
        return r"\begin{array}{rcl}" + r" \\ ".join(lines) + r"\end{array}"

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        def cell(text: str, span: int = 1) -> str:
            return f'<td colspan="{span}" style="text-align:left">{html.escape(text)}</td>'

        width = max(map(len, self._parts.table), default=2)
        rows = ["".join(map(cell, row)) for row in self._parts.table]
        rows = [
            cell(self._parts.formula, width),
            *rows,
            *(cell(note, width) for note in self._parts.notes),
        ]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def summarise(fit: Fit) -> Summary:
    inferred = (
        constant_units(fit.members[0].expression, fit.schema.units) if fit.schema.units else {}
    )
    units = {fit.names[index].partition("[")[0]: unit for index, unit in inferred.items()}
    found, errors, bounds = fit.by_name(fit.values), fit.errors, fit.options.get("bounds", {})
    digits = {
        name: _digits(value, errors[name] if errors and name not in fit.held else None)
        for name, value in found.items()
    }

    def text(full_name: str) -> str:
        name = full_name.partition("[")[0]
        low, high = bounds.get(full_name) or bounds.get(name) or (None, None)
        remarks = {low: " (at its lower bound)", high: " (at its upper bound)"}
        why = "baseline" if full_name in fit.baselines else "fixed"
        remark = f" ({why})" if full_name in fit.held else remarks.get(found[full_name], "")
        return _text(*digits[full_name], units.get(name)) + remark

    common, by_group = (
        [name for name in fit.names if (name in found) == is_common] for is_common in (True, False)
    )
    table = [[printable(name), text(name)] for name in common]
    width = max((len(name) for name, _ in table), default=0)
    lines = [f"  {name:{width}} = {cell}" for name, cell in table]
    if by_group:
        rows = [["group", *by_group]] + [
            [
                printable(label),
                *(text(f"{name}[{label}]") for name in by_group),
            ]
            for label in fit.groups
        ]
        widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
        table += rows
        lines += ["  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    notes = [f"where {definition}" for definition in definitions_in(fit.tree)]
    notes += [*_notes([] if by_group else common, fit.statistics, fit.r2), *fit.cautions.value]
    if len(effects := fit.effects.value) > 1:
        listed = ", ".join(f"{text_symbol(name)} {size:.3g}" for name, size in effects.items())
        notes.append(f"Effects, as the standard deviation that each column alone gives y: {listed}")
    if fit.statistics and fit.statistics.is_shrunk:
        notes.append(SHRUNK)
    if fit.baselines:
        notes.append("A baseline is held, and the other labels' values are relative to it.")
    formula = fit.text_with_names()
    parts = _Parts(formula, digits, units, table, notes)
    return Summary("\n".join([formula, *lines, *notes]), parts)


def _notes(names: list[str], statistics: Statistics | None, r2: float | None) -> Iterator[str]:
    if statistics is None:
        yield from [] if r2 is None else [f"R² {r2:.6g}"]
        yield "The errors are not known; refit(X, y) gives them."
        return
    correlations, known = statistics.correlations, ~statistics.undetermined
    pairs = list(combinations([i for i, n in enumerate(names) if known[i] and "[" not in n], 2))
    pairs.sort(key=lambda pair: -abs(correlations[pair]))
    if strong := [
        f"{names[i]} with {names[j]} {correlations[i, j]:+.3f}"
        for i, j in pairs[:MOST_CORRELATIONS]
        if abs(correlations[i, j]) > STRONG_CORRELATION
    ]:
        yield f"Strong correlations: {', '.join(strong)}"
    weighted, degrees = "weighted " * statistics.is_weighted, statistics.degrees_of_freedom
    yield (
        f"{statistics.rows:,} rows, {weighted}RMSE {statistics.rmse:.4g}, "
        f"{weighted}R² {r2 or 0:.6g}"
        + ("" if statistics.loss.name == "squared" else f", loss {statistics.loss.name}")
    )
    yield from _chi_squared_notes(statistics)
    if statistics.loss.is_counted:
        yield f"Deviance {statistics.sse:.4g} on {degrees:,} degrees of freedom"
        if statistics.dispersion > 1:
            yield (
                f"The counts are overdispersed: their variance is {statistics.dispersion:.3g} "
                "times that of chance alone, and the errors are widened to match."
            )
    yield "± is one standard error, if the formula's structure is right."


def _latex_number(text: str) -> str:
    digits, _, exponent = text.partition("e")
    return rf"{digits} \cdot 10^{{{int(exponent)}}}" if exponent else text.replace("inf", r"\infty")


def _chi_squared_notes(statistics: Statistics) -> list[str]:
    from scipy.special import chdtrc

    if statistics.chi_squared is None:
        return []
    degrees = statistics.degrees_of_freedom
    note = f"χ² {statistics.chi_squared:.4g} on {degrees:,} degrees of freedom"
    is_unlikely = degrees > 0 and chdtrc(degrees, statistics.chi_squared) < UNLIKELY
    return [note + ": the formula misses, or the error bars are too small" * bool(is_unlikely)]


def _digits(value: float, error: float | None) -> tuple[str, str, int]:
    """The error gets two significant digits, and the value as many decimals."""
    if not error or error == math.inf or error < 1e-12 * abs(value):
        return (
            f"{value:.12g}" if error != math.inf else f"{value:.6g}",
            "" if error is None else f"{error:.2g}",
            0,
        )
    magnitude = math.floor(math.log10(max(abs(value), error)))
    exponent = 0 if -4 <= magnitude <= 5 and error < 1000 else max(magnitude, -300)
    value, error = value / 10.0**exponent, error / 10.0**exponent
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{decimals}f}", f"{error:.{decimals}f}", exponent


def _text(value: str, error: str, exponent: int, unit: str | None) -> str:
    text = f"{value} ± {error}" if error else value
    return (f"({text})e{exponent:+03}" if exponent else text) + (f" {unit}" if unit else "")
