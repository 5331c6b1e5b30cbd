"""Everything that a search is asked: the data, the settings and the user's guesses."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from .. import _core
from .._data import limits
from .._data.inputs import are_placeholders, read_features
from .._data.table import Table, read_table
from .._formula.tir import CODES, Tir, renumbered, shapes, used_columns
from .._model.model import Model, term_text
from .presets import PRESETS, Settings


@dataclass(frozen=True, eq=False)
class Problem:
    table: Table
    names: tuple[str, ...]
    settings: Settings
    choices: dict[str, Any]  # the options that the user set, of those that decide the settings
    guesses: tuple[Tir, ...] = ()


def read_problem(X: Any, y: Any, options: Mapping[str, Any]) -> Problem:
    """`options` are those that `check_options` returned."""
    matrix, names = read_features(X)
    table = read_table(matrix, y, options.get("sample_weight"))
    if not 1 / limits.Y_MAGNITUDE < table.unit < limits.Y_MAGNITUDE:
        raise ValueError(
            f"y's largest magnitude must be from {1 / limits.Y_MAGNITUDE:g} to "
            f"{limits.Y_MAGNITUDE:g}; use other units"
        )
    names = options.get("feature_names", names)
    if len(names) != matrix.shape[1]:
        raise ValueError(f"there are {len(names)} feature_names for {matrix.shape[1]} columns")
    preset = options.get("preset", "default")
    chosen = {
        field.name: options[field.name] for field in fields(Settings) if field.name in options
    }
    settings = replace(PRESETS[preset](*table.X.shape), **chosen)
    if not settings.growth_operators and len(names) > limits.PAPER_FEATURES:
        raise ValueError(f"the paper's presets take at most {limits.PAPER_FEATURES:,} columns")
    outers = tuple(g for g in settings.outer_functions if _can_reach(g, table))
    if not outers:
        raise ValueError(
            f"y has values that none of the outer functions can reach: "
            f"{', '.join(settings.outer_functions)}; allow 'id' too"
        )
    problem = Problem(
        table, names, replace(settings, outer_functions=outers), {"preset": preset, **chosen}
    )
    return replace(problem, guesses=read_guesses(options.get("guesses", ()), problem))


def read_guesses(models: Sequence[Model], problem: Problem) -> tuple[Tir, ...]:
    """The models on the problem's own column numbers, or an error that says why not."""
    guesses = []
    for place, model in enumerate(models):
        try:
            guesses.append(_read_guess(model, problem))
        except ValueError as error:
            raise ValueError(f"guess {place}, {model}, is invalid on this data: {error}") from None
    return tuple(guesses)


def _can_reach(g: str, table: Table) -> bool:
    # Every g is monotone, so the ends of y decide.
    return _core.invert(CODES[g], np.array([table.y.min(), table.y.max()])) is not None


def _read_guess(model: Model, problem: Problem) -> Tir:
    table, names, most = problem.table, problem.names, problem.settings.max_terms
    guess = renumbered(model, _match_columns(model, names))
    if max(len(guess.p), len(guess.q)) > most:
        raise ValueError(f"it has more terms than max_terms, which is {most}")
    if not _can_reach(guess.g, table):
        raise ValueError(f"y has values that its outer function {guess.g} cannot reach")
    for term, shape in zip(guess.p + guess.q, shapes(guess), strict=True):
        if not np.isfinite(_core.term_bounds(shape, table.box)).all():
            ranges = (
                f"{names[i]} runs from {table.box[i, 0]:g} to {table.box[i, 1]:g}"
                for i in term.exponents
            )
            raise ValueError(
                f"the term {term_text(term, names)} is undefined or infinite somewhere, "
                f"as {' and '.join(ranges)}"
            )
    return guess


def _match_columns(model: Model, names: tuple[str, ...]) -> dict[int, int]:
    """By name where both sides have real names, and otherwise by position."""
    used, own = used_columns(model), model.feature_names
    if own is None or are_placeholders(own) or are_placeholders(names):
        if used and used[-1] >= len(names):
            raise ValueError(f"it uses column {used[-1]}, but X has {len(names)} columns")
        return {column: column for column in used}
    if missing := [own[column] for column in used if own[column] not in names]:
        raise ValueError(f"X is missing the columns {missing}")
    return {column: names.index(own[column]) for column in used}
