"""The report of a fit: text for print, a table for notebooks, and LaTeX for a paper."""

import html
import math
from collections.abc import Mapping
from itertools import combinations

from .._fit.uncertainty import Statistics
from .._formula.latex import latex_symbol, latex_unit

STRONG_CORRELATION = 0.9
MOST_CORRELATIONS = 5
UNLIKELY = 1e-3


class Summary(str):
    """Text that also shows as a table in a notebook."""

    _formula: str
    _constants: dict[str, tuple[str, str, int]]  # digits of value and error, and a power of ten
    _units: Mapping[str, str]
    _notes: list[str]

    def to_latex(self, symbols: Mapping[str, str] | None = None) -> str:
        """The constants with their errors, as an array for maths mode."""
        lines = []
        for name, (value, error, exponent) in self._constants.items():
            text = rf"{value} \pm {error}".replace("inf", r"\infty") if error else value
            text = rf"\left({text}\right) \cdot 10^{{{exponent}}}" if exponent else text
            text += rf"\;{latex_unit(unit)}" if (unit := self._units.get(name)) else ""
            lines.append(f"{(symbols or {}).get(name) or latex_symbol(name)} & = & {text}")
        return r"\begin{array}{rcl}" + r" \\ ".join(lines) + r"\end{array}"

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        def cell(text: str, span: int = 1) -> str:
            return f'<td colspan="{span}" style="text-align:left">{html.escape(text)}</td>'

        rows = [
            cell(name) + cell(_text(*digits, self._units.get(name)))
            for name, digits in self._constants.items()
        ]
        rows = [cell(self._formula, 2), *rows, *(cell(note, 2) for note in self._notes)]
        body = "".join(f"<tr>{row}</tr>" for row in rows)
        return f'<table class="tex2jax_ignore mathjax_ignore">{body}</table>'


def summarise(
    formula: str,
    constants: Mapping[str, float],
    units: Mapping[str, str],
    statistics: Statistics | None,
    r2: float | None,
) -> Summary:
    errors = statistics.errors.tolist() if statistics else [None] * len(constants)
    digits = dict(zip(constants, map(_digits, constants.values(), errors), strict=True))
    notes = _notes(list(constants), statistics, r2)
    width = max(map(len, constants), default=0)
    lines = [f"  {name:{width}} = {_text(*own, units.get(name))}" for name, own in digits.items()]
    summary = Summary("\n".join([formula, *lines, *notes]))
    summary._formula, summary._constants, summary._notes = formula, digits, notes
    summary._units = units
    return summary


def _notes(names: list[str], statistics: Statistics | None, r2: float | None) -> list[str]:
    if statistics is None:
        score = [] if r2 is None else [f"R² {r2:.6g}"]
        return [*score, "The errors are not known; refit(X, y) gives them."]
    correlations, known = statistics.correlations, ~statistics.undetermined
    pairs = [(i, j) for i, j in combinations(range(len(names)), 2) if known[i] and known[j]]
    pairs.sort(key=lambda pair: -abs(correlations[pair]))
    strong = [
        f"{names[i]} with {names[j]} {correlations[i, j]:+.3f}"
        for i, j in pairs[:MOST_CORRELATIONS]
        if abs(correlations[i, j]) > STRONG_CORRELATION
    ]
    return [
        *([f"Strong correlations: {', '.join(strong)}"] if strong else []),
        f"{statistics.rows:,} rows, RMSE {statistics.rmse:.4g}, R² {r2:.6g}"
        + ("" if statistics.loss == "squared" else f", {statistics.loss} loss"),
        *_chi_squared_notes(statistics),
        "± is one standard error, if the formula's structure is right.",
    ]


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
