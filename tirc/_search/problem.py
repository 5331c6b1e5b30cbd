"""Everything that a search is asked: the data, the settings and the user's guesses."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

from .._data import limits
from .._data.inputs import read_named_features
from .._data.table import Table, read_table
from .._formula.functions import TERM_FUNCTIONS
from .._model.model import can_reach
from .guesses import Guess, read_guesses
from .presets import PRESETS, Settings


@dataclass(frozen=True, eq=False)
class Problem:
    table: Table
    names: tuple[str, ...]
    settings: Settings
    choices: dict[str, Any]  # the options that the user set, of those that decide the settings
    guesses: tuple[Guess, ...] = ()


def read_problem(X: Any, y: Any, options: Mapping[str, Any]) -> Problem:
    """`options` are those that `check_options` returned."""
    matrix, names = read_named_features(X, options.get("feature_names"))
    table = read_table(matrix, y, options.get("sample_weight"))
    if not 1 / limits.Y_MAGNITUDE < table.unit < limits.Y_MAGNITUDE:
        raise ValueError(
            f"y's largest magnitude must be from {1 / limits.Y_MAGNITUDE:g} to "
            f"{limits.Y_MAGNITUDE:g}; use other units"
        )
    preset = options.get("preset", "default")
    chosen = {
        field.name: options[field.name] for field in fields(Settings) if field.name in options
    }
    settings = replace(PRESETS[preset](*table.X.shape), **chosen)
    if not settings.growth_operators and len(names) > limits.PAPER_FEATURES:
        raise ValueError(f"the paper's presets take at most {limits.PAPER_FEATURES:,} columns")
    if not settings.wide_share and (more := sorted({*settings.functions} - {*TERM_FUNCTIONS})):
        raise ValueError(f'the functions {", ".join(more)} need preset="wide"')
    if "generations" in chosen:
        settings = replace(settings, patience=None)
    outers = tuple(g for g in settings.outer_functions if can_reach(g, table))
    if not outers:
        raise ValueError(
            f"y has values that none of the outer functions can reach: "
            f"{', '.join(settings.outer_functions)}; allow 'id' too"
        )
    settings = replace(settings, outer_functions=outers)
    guesses = read_guesses(options.get("guesses", ()), table, names, settings)
    return Problem(table, names, settings, {"preset": preset, **chosen}, guesses)
