"""A result as it is printed: the pick, a short front and the rivals; in text and in HTML."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._data import limits
from .._expr.definitions import definitions_in
from .._expr.printing import aligned, broken, latex_lines, latex_symbol, text_symbol
from .._fitting.fit import Fit
from .selection import Candidate, Outcome
from .shortlist import Shortlist

BEFORE, BEYOND = 3, 2  # formulas of the front on each side of the pick
RIVALS = 4
MOST_GROUPS = 12
WIDTH = 80
FEWEST_SPARE_ROWS = 6  # beyond the pick's constants; with fewer, chance fits are common

Table = list[list[str]]  # whose first row is its heading


class Listing(NamedTuple):
    title: str
    rows: Table  # the last cell of each is a formula


class Report(NamedTuple):
    target: str
    pick: Fit
    parts: Sequence[str]  # of a form
    values: list[Table]  # those that go by labels
    facts: list[str]
    listings: list[Listing]
    remarks: list[str]

    def text(self) -> str:
        blocks = [broken(f"{text_symbol(self.target)} = {self.pick.line()}", WIDTH)]
        blocks.append([line for part in self.parts for line in broken(part, WIDTH)])
        blocks += [[f"    {line}" for line in aligned(rows)] for rows in self.values]
        blocks.append(_wrapped(self.facts))
        for title, rows in self.listings:
            lines = aligned(rows, left=(0, len(rows[0]) - 1))
            blocks.append([*_wrapped([title]), *map(_shortened, lines)])
        blocks.append(_wrapped(self.remarks))
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def html(self) -> str:
        """Only the pick is left to MathJax."""
        pick = self.pick
        lines = latex_lines(
            pick.rounded(None), pick.schema.columns, [p.name for p in pick.parameters], WIDTH
        )
        formula = (
            rf"\[\begin{{aligned}}{latex_symbol(self.target)} = {{}} & {lines}\end{{aligned}}\]"
        )
        rest = [*map(_paragraph, self.parts), *map(_html_table, self.values)]
        rest += map(_paragraph, self.facts)
        rest += [_paragraph(title) + _html_table(rows) for title, rows in self.listings]
        rest += map(_paragraph, self.remarks)
        return (
            f'<div style="overflow-x:auto">{html.escape(formula)}</div>'
            f'<div class="tex2jax_ignore mathjax_ignore">{"".join(rest)}</div>'
        )


def _wrapped(sentences: Sequence[str]) -> list[str]:
    return [
        line for text in sentences for line in textwrap.wrap(text, WIDTH, break_on_hyphens=False)
    ]


def _shortened(line: str) -> str:
    return line if len(line) <= WIDTH else line[: WIDTH - 2] + " …"


def _escaped(text: str) -> str:
    """JupyterLab typesets between dollar signs wherever they are, but not across tags."""
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _paragraph(text: str) -> str:
    return f"<p>{_escaped(text)}</p>"


def _html_table(rows: Table) -> str:
    def row(tag: str, cells: list[str]) -> str:
        bold = ' style="font-weight:bold"' if cells[0] == "*" else ""
        left = (f'<{tag} style="text-align:left">{_escaped(cell)}</{tag}>' for cell in cells)
        return f"<tr{bold}>{''.join(left)}</tr>"

    body = "".join(row("td", cells) for cells in rows[1:])
    return f"<table><thead>{row('th', rows[0])}</thead><tbody>{body}</tbody></table>"


def report(outcome: Outcome, shortlist: Shortlist) -> Report:
    pick = outcome.pick().fit
    return Report(
        outcome.target,
        pick,
        outcome.pick().parts,
        pick.label_tables(most=MOST_GROUPS if pick.groups else limits.CATEGORIES),
        [*_facts(pick, outcome.linear)],
        [_front(outcome, shortlist), *_rivals(outcome, shortlist)],
        [*outcome.remarks, *_advice(pick, outcome, shortlist.worth)],
    )


def _facts(pick: Fit, linear: tuple[float, float] | None) -> Iterator[str]:
    yield from (f"where {definition}" for definition in definitions_in(pick.tree))
    statistics = pick.statistics
    fact = (
        f"{'Weighted ' * bool(statistics and statistics.is_weighted)}R² {_near_one(pick.r2 or 0)}"
    )
    fact += f", RMSE {pick.statistics.rmse:.3g}." if pick.statistics else "."
    yield fact + (
        f" A linear regression has R² {_near_one(linear[0])}, RMSE {linear[1]:.3g}."
        if linear
        else ""
    )
    if linear and statistics and statistics.loss.name != "squared" and linear[0] > (pick.r2 or 0):
        yield "R² counts squared errors, which are not what this loss minimises."
    if pick.written_curve:
        yield f"It is the standard curve {pick.written_curve}: {pick.text_with_names()}"


def _near_one(r2: float) -> str:
    """With two digits of what it lacks of 1."""
    return f"{r2:.{int(np.clip(1 - np.floor(np.log10(max(1 - r2, 1e-15))), 3, 8))}f}"


def _share(weight: float) -> str:
    return "<1%" if weight < 0.005 else f"{weight:.0%}"


def _short_line(candidate: Candidate) -> str:
    """Only its parts, if it has any. A column far from zero, such as a date, needs more digits."""
    ranges = candidate.fit.ranges.value.values()
    ratios = (abs(low) / ((high - low) or abs(low) or 1) for low, high in ranges)
    digits = min(4 + int(np.log10(max(ratios, default=1) + 1)), 17)
    return "; ".join(candidate.parts) or candidate.fit.line(digits)


def _front(outcome: Outcome, shortlist: Shortlist) -> Listing:
    front, best = outcome.front, outcome.pick()
    first = min(outcome.rivals or front, key=lambda candidate: candidate.nats)
    place = next(i for i, candidate in enumerate(front) if candidate is best)
    before = np.unique(np.linspace(0, place, BEFORE + 1).round().astype(int)).tolist()
    shown = [front[i] for i in before] + list(front[place + 1 : place + 1 + BEYOND])
    # Enough decimals for the formulas to differ.
    closest = min((b.fit.score - a.fit.score for a, b in pairwise(shown)), default=1)
    decimals = int(np.clip(np.ceil(-np.log10(closest)), 3, 10))

    def row(mark: str, candidate: Candidate | None) -> list[str]:
        if candidate is None:
            return [mark, "", "", "", "", "has no value, or breaks a constraint"]
        fit, weight = candidate.fit, _share(shortlist.weight_of(candidate, first))
        rmse = f"{fit.statistics.rmse:.3g}" if fit.statistics else ""
        return [mark, str(fit.size), f"{fit.r2:.{decimals}f}", rmse, weight, _short_line(candidate)]

    rows = [["", "size", "R²", "RMSE", "weight", "formula"]]
    rows += [row("*" * (candidate is best), candidate) for candidate in shown]
    rows += [row(f"g{number}", guess) for number, guess in enumerate(outcome.guesses)]
    part = f"{len(shown)} of the {len(front)} in " * (len(shown) < len(front))
    marks = f"* is the pick{f' by {outcome.select}' * (outcome.select != 'mdl')}"
    marks += ", g a guess" * bool(outcome.guesses)
    return Listing(f"The best of each size, {part}result.front ({marks}):", rows)


def _rivals(outcome: Outcome, shortlist: Shortlist) -> Iterator[Listing]:
    if (count := len(shortlist.fits)) > 1:
        rows, own = [["", "weight", "formula"]], {c.fit: c for c in outcome.front + outcome.rivals}
        for fit, weight in zip(shortlist.fits[:RIVALS], shortlist.weights, strict=False):
            name = f"{curve}: " if (curve := fit.written_curve) else ""
            rows.append(["", _share(weight), name + _short_line(own[fit])])
        yield Listing(f"The likeliest of the {count} rivals in result.shortlist:", rows)


def _advice(pick: Fit, outcome: Outcome, worth: float) -> Iterator[str]:
    """Where the pick should not be taken at its word."""
    rows, is_constant = outcome.rows, pick.size == 2
    if worth < 0.5:
        yield f"Neighbouring rows err alike, so the {rows:,} rows count as {worth * rows:,.0f}."
    if rows - len(pick.free) < FEWEST_SPARE_ROWS and not (is_constant and pick.score == 1):
        yield (
            f"{rows} rows are too few to tell a formula from chance. Add rows"
            + ", or fit a formula that you expect with tirc.fit" * (not outcome.guesses)
            + "."
        )
    elif is_constant and pick.score < 1 and outcome.stop_reason in ("max_time", "interrupted"):
        yield "The search was cut short before any formula beat the noise. Give it more time."
    elif is_constant and pick.score < 1:
        is_plain = (
            pick.statistics and pick.statistics.loss.name == "squared" and not outcome.remarks
        )
        tries = ['loss="huber" if a few rows are far off'] * bool(is_plain)
        tries += ["guesses"] * (not (outcome.guesses or outcome.pick().parts))
        yield f"No formula beat the noise. Try {', or '.join(['more rows', *tries])}."
