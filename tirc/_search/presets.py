"""A preset gives the `Settings` for data of a given shape.

tirc's own three are here, with the table of all presets. The paper's are in `paper.py`.
"""

import math
from collections.abc import Callable
from dataclasses import replace

from .._expr.functions import WIDE_FUNCTIONS
from .paper import PAPER_PRESETS
from .settings import COSTLY_ROWS, Settings


def _own(rows: int) -> Settings:
    """Returns what all of tirc's own presets change in the paper's settings."""
    return Settings(
        max_terms=max(5, min(rows // 5, 20), min(rows // 300, 32)),
        tournament=4,
        crossover_rate=0.2,
        mutation_rate=0.2,
        select="mdl",
        largest_term=1e150,  # quantities in SI units pass the paper's limit easily
        is_paper=False,
        growth_operators=True,
        prune_terms=True,
        charge_risks=True,
        centred_regression=True,
        relative_view=True,
        origins=True,
    )


def _default(rows: int, features: int) -> Settings:
    """Returns the default settings, whose terms may have constants inside."""
    return replace(
        _own(rows),
        population=500,
        functions=WIDE_FUNCTIONS,
        exponents=(-16, 16),
        rivals=24,
        structure_weight=1.0,
        constant_nats=math.log(rows) / 2,
        patience=80,
        noise_patience=25,
        wide=True,
        tuned_shares=(0.03, 0.5),
        unit_bound_nats=math.log(rows) / 4,
        screening=rows >= COSTLY_ROWS,
        catalogue=True,
    )


def _wide(rows: int, features: int) -> Settings:
    """Returns the default settings with more members, more patience and more tuned children."""
    default = _default(rows, features)
    return replace(
        default, population=1000, patience=120, noise_patience=40, tuned_shares=(0.1, 0.5)
    )


def _tir_plus(rows: int, features: int) -> Settings:
    """Returns the settings of tirc's search held to the TIR form.

    Without constants inside its terms, it needs more terms to follow a curve.
    """
    return replace(
        _own(rows),
        exponents=(-5, 5),
        rivals=8,
        # Chance fits abound in few rows; in many, a costly term is a step to a better model.
        structure_weight=min(0.75, 75 / rows),
        price_share=0.5,
        constant_nats=1.5,  # so that little is bred from models far larger than the pick
        patience=60,
        least_gain=0.001,
        late_patience=0.5 if rows >= COSTLY_ROWS else 1.0,
    )


# Each takes the numbers of rows and of features.
OWN_PRESETS: dict[str, Callable[[int, int], Settings]] = {
    "default": _default,
    "wide": _wide,
    "tir-plus": _tir_plus,
}
WIDE_PRESETS = ("default", "wide")  # those whose `Settings.wide` is true
PRESETS = OWN_PRESETS | PAPER_PRESETS
