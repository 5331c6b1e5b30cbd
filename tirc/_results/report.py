"""A result as a table that fits a screen, in text and in HTML."""

import html
from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .._fitting.fit import Fit
from .selection import CRITERIA, Candidate, Outcome
from .shortlist import Shortlist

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
            line if line.lstrip().startswith("*") else _shortened(line)
            for line in aligned([HEADER, *self.rows])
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


def report(outcome: Outcome) -> Report:
    front, best, rule, rows = outcome.front, outcome.pick(), outcome.rule, outcome.rows
    pick, criterion = front.index(best), rule if rule in CRITERIA else "mdl"
    before = np.unique(np.linspace(0, pick, BEFORE + 1).round().astype(int)).tolist()
    shown = [front[i] for i in before] + list(front[pick + 1 : pick + 1 + BEYOND])
    # Enough decimals for the models to differ.
    closest = min((b.fit.score - a.fit.score for a, b in pairwise(shown)), default=1)
    decimals = int(np.clip(np.ceil(-np.log10(closest)), 4, 10))

    def line(mark: str, candidate: Candidate | None, number: int = 0) -> tuple[str, ...]:
        if candidate is None:
            return mark, "", "", "", "", f"guess {number} has no value, or breaks a constraint"
        behind = CRITERIA[criterion](candidate, rows) - CRITERIA[criterion](best, rows)
        fit = candidate.fit
        rmse = f"{fit.statistics.rmse:.3g}" if fit.statistics else ""
        return mark, str(fit.size), f"{fit.r2:.{decimals}f}", rmse, f"{behind:.1f}", fit.line()

    table = [line("*" if candidate is best else "", candidate) for candidate in shown]
    table += [line(f"g{number}", guess, number) for number, guess in enumerate(outcome.guesses)]
    notes = [*_of_the_pick(best.fit), *_of_rivals(Shortlist.of(outcome), rows)]
    notes.append(
        f"* best, by {rule}.{' g: your guesses.' * bool(outcome.guesses)} "
        f"behind: in the {criterion} score, where 3 is odds of 20 to 1."
    )
    if outcome.totals is not None:
        notes.append(
            f"Row {outcome.totals}, counted from 0, holds the others' totals; it is left out."
        )
    if len(shown) < len(front):
        notes.append(f"{len(shown)} of {len(front)} models are shown; result.front has them all.")
    return Report(table, [*notes, *_advice(best.fit, rows)])


def _of_the_pick(pick: Fit) -> Iterator[str]:
    if pick.curve:
        yield f"The pick is the standard curve {pick.curve}: {pick.text_with_names()}"
    if pick.groups:
        yield (
            f"Each of {len(pick.groups):,} groups has its own named constants; see best.summary()."
        )


def _of_rivals(shortlist: Shortlist, rows: int) -> Iterator[str]:
    fits, weights, worth = shortlist
    # A column far from zero, such as a date, needs more digits.
    low, high = (fits[0].statistics and fits[0].statistics.span) or (0, 1)
    more = int(np.log10(max(abs(low) / ((high - low) or abs(low) or 1), 1)))
    if len(fits) > 1:
        yield (
            f"The data {'favour one of' if weights[0] >= DECIDED else 'cannot decide between'} "
            f"{len(fits)} formulas. The likeliest in result.shortlist, with their weights:"
        )
        for fit, weight in zip(fits[:RIVALS], weights, strict=False):
            title = f"{fit.curve}: " if fit.curve else ""
            yield _shortened(f"  {weight:4.0%}  {title}{fit.line(4 + more)}")
    if agreed := shortlist.agreed_range():
        name, low, high = agreed
        ends = [
            f"{word} {name} = {end:.{3 + more}g}"
            for word, end in (("below", low), ("above", high))
            if np.isfinite(end)
        ]
        if ends:
            yield _shortened(f"They part {' and '.join(ends)}; rows there would decide.")
    if worth < 0.5:
        yield f"Neighbouring rows may err alike, so the {rows:,} rows count as {worth * rows:,.0f}."


def _advice(pick: Fit, rows: int) -> Iterator[str]:
    """Where the pick should not be taken at its word."""
    is_y_constant = pick.size == 2 and pick.score == 1
    if rows - len(pick.places) < FEWEST_SPARE_ROWS and not is_y_constant:
        yield (
            f"{rows} rows are too few to tell a formula from chance. Add rows, or fit a formula "
            "that you expect with tirc.fit."
        )
    if pick.size == 2 and pick.score < 1:
        yield (
            "The pick is a constant: no formula beat the noise. Try more rows, "
            'loss="relative" or "huber", or guesses.'
        )
