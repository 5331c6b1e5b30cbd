"""A result as it is printed: the pick, a short front and the rivals; in text and in HTML."""

import html
import textwrap
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from .._data import limits
from .._expr.definitions import definitions_in
from .._expr.printing import MOST_SHOWN, aligned, broken, latex_lines, latex_symbol, text_symbol
from .._fitting.fit import Fit
from .measures import error_text, main_measure, missed_tolerance
from .selection import RESOLUTION, Candidate, Outcome
from .shortlist import Shortlist

DROPS, BEYOND = 3, 2  # formulas of the front that are printed for their gains, and after the pick
MOST_GROUPS = 12
WIDTH = 80
REGRESSIONS = {"binomial": "logistic regression", "poisson": "log-linear regression"}
FEWEST_SPARE_ROWS = 6  # beyond the pick's constants; with fewer, chance fits are common

Table = list[list[str]]  # whose first row is its heading
Listing = tuple[str, Table]  # a title, and rows that each end in a formula


class Report:
    """Gathers all that the printout of a result says, for text and HTML to lay out."""

    def __init__(self, outcome: Outcome, shortlist: Shortlist) -> None:
        self.target, self.parts = outcome.target, outcome.pick().parts
        pick = self.pick = outcome.pick().fit
        self.values = pick.label_tables(most=MOST_GROUPS if pick.groups else limits.CATEGORIES)
        self.facts = [*_facts(pick, outcome)]
        self.listings = [_front(outcome, shortlist), *_rivals(outcome, shortlist)]
        advice = () if outcome.tolerance else _advice(pick, outcome, shortlist.worth)
        self.remarks = [*outcome.remarks, *advice]

    def text(self) -> str:
        """Lays the report out for a terminal."""
        blocks = [broken(f"{text_symbol(self.target)} = {self.pick.line()}", WIDTH)]
        blocks.append([line for part in self.parts for line in broken(part, WIDTH)])
        blocks += [[f"    {line}" for line in aligned(rows)] for rows in self.values]
        blocks.append(_wrapped(self.facts))
        for title, rows in self.listings:
            blocks.append([*_wrapped([title]), *_listed(rows)])
        blocks.append(_wrapped(self.remarks))
        return "\n\n".join("\n".join(block) for block in blocks if block)

    def html(self) -> str:
        """Lays the report out for a notebook. Only the pick is left to MathJax."""
        pick = self.pick
        names, target = [each.name for each in pick.parameters], latex_symbol(self.target)
        lines = latex_lines(pick.rounded(None), pick.schema.columns, names, WIDTH)
        # Without its braces, a target in brackets would be read as the environment's option.
        formula = rf"\[\begin{{aligned}}{{{target}}} = {{}} & {lines}\end{{aligned}}\]"
        rest = [*map(_paragraph, self.parts), *map(_html_table, self.values)]
        rest += map(_paragraph, self.facts)
        rest += [_paragraph(title) + _html_table(rows) for title, rows in self.listings]
        rest += map(_paragraph, self.remarks)
        return (
            f'<div style="overflow-x:auto">{html.escape(formula)}</div>'
            f'<div class="tex2jax_ignore mathjax_ignore">{"".join(rest)}</div>'
        )


def _wrapped(sentences: Sequence[str]) -> list[str]:
    wrapper = textwrap.TextWrapper(WIDTH, break_on_hyphens=False)
    return [line for sentence in sentences for line in wrapper.wrap(sentence)]


def _listed(rows: Table) -> Iterator[str]:
    """Yields a table's lines. A formula that is too long for its cell goes on below it."""
    figures = aligned([[*row[:-1], "|"] for row in rows])
    margin = len(figures[0]) - 1
    for start, row in zip(figures, rows, strict=True):
        first, *rest = broken(row[-1], WIDTH - margin)
        yield start[:-1] + first
        yield from (" " * margin + line for line in rest)


def _escaped(text: str) -> str:
    """Escapes text for HTML, and keeps it from being typeset as mathematics.

    JupyterLab typesets between dollar signs wherever they are, but not across tags.
    """
    return html.escape(text).replace("$", "<span>$</span>").replace("\\", "<span>\\</span>")


def _paragraph(text: str) -> str:
    return f"<p>{_escaped(text)}</p>"


def _html_table(rows: Table) -> str:
    def row(tag: str, cells: list[str]) -> str:
        bold = ' style="font-weight:bold"' if cells[0] == "*" else ""
        style = 'style="text-align:left;padding:0.2em 0.6em"'
        left = (f"<{tag} {style}>{_escaped(cell)}</{tag}>" for cell in cells)
        return f"<tr{bold}>{''.join(left)}</tr>"

    body = "".join(row("td", cells) for cells in rows[1:])
    return f"<table><thead>{row('th', rows[0])}</thead><tbody>{body}</tbody></table>"


def _facts(pick: Fit, outcome: Outcome) -> Iterator[str]:
    """Yields the sentences below the pick: its definitions, its accuracy and its standard name."""
    yield from (f"where {definition}" for definition in definitions_in(pick.tree))
    statistics, (name, error) = pick.statistics, main_measure(pick)
    r2_name = "Weighted R²" if statistics and statistics.is_weighted else "R²"
    rmse = f", RMSE {statistics.rmse:.3g}" if statistics else ""
    fact = f"{r2_name} {_near_one(pick.r2 or 0)}{rmse}."
    own = f"{name.capitalize()} {error_text(pick, error)}"
    if outcome.tolerance and (miss := missed_tolerance(pick)):
        yield f"This is only the closest, since {miss}."
    elif outcome.tolerance:
        yield f"{own}, within the tolerance of {error_text(pick, outcome.tolerance)}."
    elif name != "RMSE":
        kind = REGRESSIONS.get(pick.statistics_for("a printout").loss.name, "linear regression")
        baseline = error_text(pick, outcome.baseline)
        yield f"{own}. A {kind} under the same loss has {baseline}." if baseline else f"{own}."
    elif linear := outcome.linear:
        fact += f" A linear regression has R² {_near_one(linear[0])}, RMSE {linear[1]:.3g}."
    yield fact
    if pick.written_curve:
        yield f"It is the standard curve {pick.written_curve}: {pick.text_with_names()}"


def _near_one(r2: float) -> str:
    """Writes an R² with two digits of what it lacks of 1."""
    return f"{r2:.{int(np.clip(1 - np.floor(np.log10(max(1 - r2, 1e-15))), 3, 8))}f}"


def _share(weight: float | None) -> str:
    """Writes a rival's weight. None is certain, since the search may have missed another."""
    if weight is None:
        return "-"
    return "<1%" if weight < 0.005 else ">99%" if weight > 0.995 else f"{weight:.0%}"


def _short_line(candidate: Candidate) -> str:
    """Writes a formula with few digits, or only its parts if it has any.

    A column far from zero, such as a date, needs more digits.
    """
    if "tolerance" in candidate.fit.options:  # which fewer digits might break
        return "; ".join(candidate.parts) or candidate.fit.line()
    ranges = candidate.fit.ranges.value.values()
    ratios = (abs(low) / ((high - low) or abs(low) or 1) for low, high in ranges)
    digits = min(4 + int(np.log10(max(ratios, default=1) + 1)), 17)
    return "; ".join(candidate.parts) or candidate.fit.line(digits)


def _shown(front: Sequence[Candidate], pick: int) -> list[Candidate]:
    """Chooses the simplest formula, the pick, a few beyond it, and those at the largest drops."""
    errors = np.array([max(1 - candidate.fit.score, RESOLUTION) for candidate in front])
    ends = 1 + np.argsort(np.diff(np.log(errors)), kind="stable")[:DROPS]
    largest = 1 + np.argsort(np.diff(errors), kind="stable")[:1]
    indices = {0, *ends, *ends[:1] - 1, *largest, *range(pick, pick + 1 + BEYOND)}
    return [candidate for index, candidate in enumerate(front) if index in indices]


def _front(outcome: Outcome, shortlist: Shortlist) -> Listing:
    """Lists a few formulas of the front, and then the guesses."""
    front, best = outcome.front, outcome.pick()
    shown = _shown(front, next(i for i, candidate in enumerate(front) if candidate is best))
    # Enough decimals for the formulas to differ, where they are ordered by R².
    steps = (b.fit.score - a.fit.score for a, b in pairwise(shown) if b.fit.score == b.fit.r2)
    closest = min(steps, default=1)
    decimals = int(np.clip(np.ceil(-np.log10(closest)), 3, 10))
    heading = ["", "size", "R²", main_measure(best.fit)[0], "weight", "formula"]

    def row(mark: str, candidate: Candidate | None) -> list[str]:
        if candidate is None:
            fault = "has a pole or no value" if outcome.tolerance else "has no value"
            return [mark, "", "", "", "", f"{fault}, or breaks a constraint"]
        fit, line = candidate.fit, _short_line(candidate)
        line = "as above" if candidate is best and len(line) > WIDTH else line
        error, weight = error_text(fit, main_measure(fit)[1]), _share(shortlist.weight_of(fit))
        return [mark, str(fit.size), f"{fit.r2:.{decimals}f}", error, weight, line]

    rows = [heading, *(row("*" if candidate is best else "", candidate) for candidate in shown)]
    rows += [row(f"g{number}", guess) for number, guess in enumerate(outcome.guesses)]
    part = f"{len(shown)} of the {len(front)} in " if len(shown) < len(front) else ""
    marks = "* is the pick" if outcome.select == "mdl" else f"* is the pick by {outcome.select}"
    marks += ", g a guess" if outcome.guesses else ""
    if outcome.tolerance:  # where no evidence is weighed
        rows = [[*cells[:2], cells[3], cells[5]] for cells in rows]
    else:
        marks += "; a weight is a share of result.shortlist"
    return f"The best of each size, {part}result.front ({marks}):", rows


def _rivals(outcome: Outcome, shortlist: Shortlist) -> Iterator[Listing]:
    """Yields the list of the likeliest rivals, if the pick has any."""
    if (count := len(shortlist.fits)) > 1 and not outcome.tolerance:
        rows, own = [["", "weight", "formula"]], {c.fit: c for c in outcome.front + outcome.rivals}
        for fit, weight in zip(shortlist.fits[:MOST_SHOWN], shortlist.weights, strict=False):
            name = f"{curve}: " if (curve := fit.written_curve) else ""
            line = name + _short_line(own[fit])
            is_above = fit is outcome.pick().fit and len(line) > WIDTH
            rows.append(["", _share(weight), "the pick" if is_above else line])
        yield f"The likeliest of the {count} rivals in result.shortlist:", rows


def _advice(pick: Fit, outcome: Outcome, worth: float) -> Iterator[str]:
    """Yields the reasons why the pick should not be taken at its word."""
    rows, is_constant = outcome.rows, pick.size == 2
    if worth < 0.5:
        yield f"Neighbouring rows err alike, so the {rows:,} rows count as {worth * rows:,.0f}."
    if rows - len(pick.free) < FEWEST_SPARE_ROWS and not (is_constant and pick.score == 1):
        instead = "" if outcome.guesses else ", or fit a formula that you expect with tirc.fit"
        yield f"{rows} rows are too few to tell a formula from chance. Add rows{instead}."
    elif is_constant and pick.score < 1 and outcome.stop_reason in ("max_time", "interrupted"):
        yield "The search was cut short before any formula beat the noise. Give it more time."
    elif is_constant and pick.score < 1 and "max_size=" not in "".join(outcome.remarks):
        tries = "more rows"
        if pick.statistics and pick.statistics.loss.name == "squared" and not outcome.remarks:
            tries += ', or loss="huber" if a few rows are far off'
        if not (outcome.guesses or outcome.pick().parts):
            tries += ", or guesses"
        yield f"No formula beat the noise. Try {tries}."
