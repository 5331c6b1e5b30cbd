"""The report of a fit: text for print, a table for notebooks, and LaTeX for a paper."""

import html
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations, repeat
from typing import Any, NamedTuple, Self

import numpy as np

from .._expr.definitions import definitions_in
from .._expr.dimensions import constant_units
from .._expr.folding import folded
from .._expr.printing import (
    MOST_SHOWN,
    aligned,
    chosen_symbol,
    for_console,
    latex_number,
    latex_symbol,
    latex_unit,
    printable,
    text_symbol,
)
from .._fitting.diagnostics import CHANCE
from .._fitting.fit import Fit
from .._fitting.parameters import Parameter
from .measures import error_text

STRONG_CORRELATION = 0.9
SHRUNK = {"labels": "labels' values toward their mean", "slopes": "weak slopes toward 0"}


class _Parts(NamedTuple):
    formula: str
    # The digits of each value and of its error, and their power of ten.
    constants: dict[Parameter, tuple[str, str, int]]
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
        return Summary, (super().__str__(), self._parts)

    def to_latex(self, symbols: Mapping[str, str] | None = None) -> str:
        """Writes the constants with their errors, as an array for maths mode."""
        lines = []
        for (name, label, *_), (value, error, exponent) in self._parts.constants.items():
            text = latex_number(value)
            text += rf" \pm {latex_number(error)}" if error not in ("", "0") else ""
            text = rf"\left({text}\right) \cdot 10^{{{exponent}}}" if exponent else text
            text += rf"\;{latex_unit(unit)}" if (unit := self._parts.units.get(name)) else ""
            symbol = chosen_symbol(name, symbols or {})
            symbol = symbol if label is None else f"{{{symbol}}}_{{{latex_symbol(label)}}}"
            # The line break before it would take a bracket or a star as its own option.
            symbol = f"{{{symbol}}}" if symbol.startswith(("[", "*")) else symbol
            lines.append(f"{symbol} & = & {text}")
        return r"\begin{array}{rcl}" + r" \\ ".join(lines) + r"\end{array}"

    def __str__(self) -> str:
        return for_console(super().__str__())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        def cell(text: str, span: int = 1) -> str:
            return f'<td colspan="{span}" style="text-align:left">{html.escape(text)}</td>'

        width = max(map(len, self._parts.table), default=2)
        rows = [cell(self._parts.formula, width)]
        rows += ("".join(map(cell, row)) for row in self._parts.table)
        rows += (cell(note, width) for note in self._parts.notes)
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def summarise(fit: Fit) -> Summary:
    """Lists a fit's constants with their errors and units, and then its notes."""
    inferred = constant_units(fit.members[0], fit.schema.units) if fit.schema.units else {}
    first = folded(fit.tree, fit.schema.group_codes).indices[0]
    units = {fit.parameters[first[index]].name: unit for index, unit in inferred.items()}
    errors = fit.for_all(fit.statistics.errors).tolist() if fit.statistics else repeat(None)
    own = [fit.slots[node] for node in fit.tables_of(fit.schema.group_codes)]
    notes = [f"where {definition}" for definition in definitions_in(fit.tree)]
    notes += [*_notes(fit), *fit.cautions.value]
    if len(effects := fit.effects.value) > 1:
        listed = ", ".join(f"{text_symbol(name)} {size:.3g}" for name, size in effects.items())
        notes.append(f"Effects, as the standard deviation that each column alone gives y: {listed}")
    if fit.statistics and (drawn := " and ".join(map(SHRUNK.__getitem__, fit.statistics.shrunk))):
        notes.append(
            f"The search drew {drawn}, as far as the evidence says; refit(X, y) gives the plain "
            "estimates."
        )
    if any(each.held == "baseline" for each in fit.parameters):
        notes.append("A baseline is held, and the other labels' values are relative to it.")
    return summary_of(fit.text_with_names(), fit.parameters, errors, notes, own, units)


def summary_of(
    formula: str,
    parameters: Sequence[Parameter],
    errors: Iterable[float | None],
    notes: list[str],
    own: Sequence[str],
    units: Mapping[str, str],
) -> Summary:
    """Lays out a summary. The constants that each group has for its `own` stand in a table."""
    pairs = zip(parameters, errors, strict=False)
    digits = {each: _digits(each.value, error if each.vary else None) for each, error in pairs}

    def text(each: Parameter) -> str:
        bounds = {each.low: "at its lower bound", each.high: "at its upper bound"}
        remark = each.held or bounds.get(each.value)
        return _text(*digits[each], units.get(each.name)) + (f" ({remark})" if remark else "")

    table = [[printable(p.full_name), text(p)] for p in parameters if p.name not in own]
    width = max((len(name) for name, _ in table), default=0)
    lines = [f"  {name:{width}} = {cell}" for name, cell in table]
    if own:
        groups = zip(*([p for p in parameters if p.name == name] for name in own), strict=True)
        rows = [["group", *map(printable, own)]]
        rows += ([printable(group[0].label), *map(text, group)] for group in groups)
        table += rows
        lines += [f"  {line}" for line in aligned(rows, left=range(len(own) + 1))]
    parts = _Parts(formula, digits, units, table, notes)
    return Summary("\n".join([formula, *lines, *notes]), parts)


def _notes(fit: Fit) -> Iterator[str]:
    """Yields the strong correlations, and what the fit's statistics say of its quality."""
    statistics, r2, names = fit.statistics, fit.r2, fit.names
    if statistics is None:
        if r2 is not None:
            yield f"R² {r2:.6g}"
        yield "The errors are not known; refit(X, y) gives them."
        return
    is_plain = np.array([each.label is None for each in fit.free], bool)
    plain = np.flatnonzero(is_plain & ~statistics.undetermined)
    correlations, names = statistics.root.correlations(plain)[:, plain], [names[i] for i in plain]
    pairs = sorted(combinations(range(len(plain)), 2), key=lambda pair: -abs(correlations[pair]))
    if strong := [
        f"{names[i]} with {names[j]} {correlations[i, j]:+.3f}"
        for i, j in pairs[:MOST_SHOWN]
        if abs(correlations[i, j]) > STRONG_CORRELATION
    ]:
        yield f"Strong correlations: {', '.join(strong)}"
    weighted = "weighted " if statistics.is_weighted else ""
    quality = f"{weighted}RMSE {statistics.rmse:.4g}, {weighted}R² {r2 or 0:.6g}"
    loss = "" if statistics.loss.name == "squared" else f", loss {statistics.loss.name}"
    yield f"{statistics.rows:,} rows, {quality}{loss}"
    if "tolerance" in fit.options:
        yield f"Fitted for the least worst error: {error_text(fit, statistics.worst_error)}"
    degrees, dispersion = statistics.degrees_of_freedom, statistics.noise.dispersion
    if statistics.chi_squared is not None:
        yield _chi_squared_note(statistics.chi_squared, degrees)
    if statistics.loss.is_counted:
        yield f"Deviance {statistics.sse:.4g} on {degrees:,} degrees of freedom"
        if dispersion > 1:
            yield (
                f"The counts are overdispersed: their variance is {dispersion:.3g} "
                "times that of chance alone, and the errors are widened to match."
            )
    yield "± is one standard error, if the formula's structure is right."


def _chi_squared_note(chi_squared: float, degrees: int) -> str:
    """States χ², and says so if noise of the size of the error bars would hardly reach it."""
    from scipy.special import chdtrc

    note = f"χ² {chi_squared:.4g} on {degrees:,} degrees of freedom"
    is_unlikely = degrees > 0 and chdtrc(degrees, chi_squared) < CHANCE
    return f"{note}: the formula misses, or the error bars are too small" if is_unlikely else note


def _digits(value: float, error: float | None) -> tuple[str, str, int]:
    """Writes an error with two significant digits, and its value with as many decimals.

    With them comes the power of ten that was taken out of both.
    """
    if not error or error == math.inf or error < 1e-12 * abs(value):
        digits = 6 if error == math.inf else 12
        return f"{value:.{digits}g}", "" if error is None else f"{error:.2g}", 0
    magnitude = math.floor(math.log10(max(abs(value), error)))
    exponent = 0 if -4 <= magnitude <= 5 and error < 1000 else max(magnitude, -300)
    value, error = value / 10.0**exponent, error / 10.0**exponent
    decimals = max(1 - math.floor(math.log10(error)), 0)
    return f"{value:.{decimals}f}", f"{error:.{decimals}f}", exponent


def _text(value: str, error: str, exponent: int, unit: str | None) -> str:
    text = f"{value} ± {error}" if error else value
    return (f"({text})e{exponent:+03}" if exponent else text) + (f" {unit}" if unit else "")
