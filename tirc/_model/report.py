"""A result as a table that fits a screen, in text and in HTML."""

import html
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .formula import Formula
from .selection import COSTS, Candidate
from .shortlist import Rival, agreed_range

BEFORE, BEYOND = 9, 3  # models shown on each side of the pick
RIVALS = 5
DECIDED = 0.75  # a pick with less weight has rivals that the data cannot tell from it
WIDTH = 100  # of a line; only the pick is never cut short
FEWEST_SPARE_ROWS = 6  # beyond the pick's constants; with fewer, chance fits are common
HEADER = ("", "size", "R2", "RMSE", "behind", "formula")


class Report(NamedTuple):
    rows: list[tuple[str, ...]]  # marked "*" for the pick, and "g" for a guess
    notes: list[str]

    def text(self) -> str:
        lines = [
            own if own.lstrip().startswith("*") else _shortened(own)
            for own in aligned([HEADER, *self.rows])
        ]
        return "\n".join(lines + self.notes)

    def html(self) -> str:
        def row(tag: str, cells: tuple[str, ...]) -> str:
            bold = ' style="font-weight:bold"' if cells[0] == "*" else ""
            left = (f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells)
            return f"<tr{bold}>{''.join(left)}</tr>"

        return (
            '<table class="tex2jax_ignore mathjax_ignore">'
            '<caption style="caption-side:bottom;text-align:left">'
            f"{'<br>'.join(map(html.escape, self.notes))}</caption>"
            f"<thead>{row('th', HEADER)}</thead>"
            f"<tbody>{''.join(row('td', cells) for cells in self.rows)}</tbody></table>"
        )


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines in which all cells but the last stand to the right."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join([*map(str.rjust, row[:-1], widths), row[-1]]) for row in rows]


def _shortened(line: str) -> str:
    return line if len(line) <= WIDTH else line[: WIDTH - 2] + " …"


def report(
    front: Sequence[Candidate],
    pick: int,
    guesses: Sequence[Candidate | None],
    rule: str,
    rows: int,
    shortlist: Sequence[Rival],
    worth: float,
) -> Report:
    """A guess is None if it could not meet the constraints."""
    best, scoring = front[pick], rule if rule in COSTS else "mdl"
    before = np.unique(np.linspace(0, pick, BEFORE + 1).round().astype(int)).tolist()
    shown = [front[i] for i in before] + list(front[pick + 1 : pick + 1 + BEYOND])
    # Enough decimals for the models to differ.
    closest = min((b.score - a.score for a, b in pairwise(shown)), default=1)
    decimals = int(np.clip(np.ceil(-np.log10(closest)), 4, 10))

    def line(mark: str, own: Candidate | None, number: int = 0) -> tuple[str, ...]:
        if own is None:
            return mark, "", "", "", "", f"guess {number} has no value, or breaks a constraint"
        behind = COSTS[scoring](own, rows) - COSTS[scoring](best, rows)
        statistics = own.model._statistics
        rmse = f"{statistics.rmse:.3g}" if statistics else ""
        return (
            mark,
            str(own.model.size),
            f"{own.model.r2:.{decimals}f}",
            rmse,
            f"{behind:.1f}",
            str(own.model),
        )

    table = [line("*" if own is best else "", own) for own in shown]
    table += [line(f"g{number}", own, number) for number, own in enumerate(guesses)]
    notes = [
        f"* best, by {rule}.{' g: your guesses.' * bool(guesses)} "
        f"behind: in the {scoring} score, where 3 is odds of 20 to 1."
    ]
    if len(shown) < len(front):
        notes.append(f"{len(shown)} of {len(front)} models are shown; result.front has them all.")
    return Report(
        table,
        _of_the_pick(best.model) + _of_rivals(shortlist, worth, rows) + notes + advice(best, rows),
    )


def _of_the_pick(pick: Formula) -> list[str]:
    notes = []
    if pick.name:
        notes.append(f"The pick is the standard curve {pick.name}: {pick._described()}")
    if pick.groups:
        notes.append(
            f"Each of {len(pick.groups):,} groups has its own named constants; see best.summary()."
        )
    return notes


def _of_rivals(shortlist: Sequence[Rival], worth: float, rows: int) -> list[str]:
    notes = []
    if len(shortlist) > 1:
        is_decided = shortlist[0].weight >= DECIDED
        notes.append(
            f"The data {'favour one of' if is_decided else 'cannot decide between'} "
            f"{len(shortlist)} formulas. The likeliest in result.shortlist, with their weights:"
        )
        for formula, weight in shortlist[:RIVALS]:
            title = f"{formula.name}: " if formula.name else ""
            notes.append(_shortened(f"  {weight:4.0%}  {title}{formula:.4}"))
    if agreed := agreed_range(shortlist):
        name, low, high = agreed
        ends = [
            f"{word} {name} = {end:.3g}"
            for word, end in (("below", low), ("above", high))
            if np.isfinite(end)
        ]
        if ends:
            notes.append(_shortened(f"They part {' and '.join(ends)}; rows there would decide."))
    if worth < 0.5:
        notes.append(
            f"Neighbouring rows may err alike, so the {rows:,} rows count as {worth * rows:,.0f}."
        )
    return notes


def advice(best: Candidate, rows: int) -> list[str]:
    """Where the pick should not be taken at its word."""
    notes = []
    is_y_constant = best.model.size == 2 and best.score == 1
    if rows - len(best.model.constants) < FEWEST_SPARE_ROWS and not is_y_constant:
        notes.append(
            f"{rows} rows are too few to tell a formula from chance. Add rows, or fit a formula "
            "that you expect with tirc.fit."
        )
    if best.model.size == 2 and best.score < 1:
        notes.append(
            'The pick is a constant: no formula beat the noise. Try preset="wide", more rows, '
            'loss="relative" or "huber", or guesses.'
        )
    return notes
