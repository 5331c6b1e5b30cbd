"""The settings of the one engine, and their presets: tirc's own, and each system of the paper."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._data import limits
from .._expr.definitions import Definition
from .._expr.functions import OUTER_FUNCTIONS, TERM_FUNCTIONS, WIDE_FUNCTIONS

MANY_ROWS = 2500


class Moves(NamedTuple):
    """What happens to a child; see `_engine/widening.pyx`."""

    edit_term: int = 42
    add_new_term: int = 14
    replace_term: int = 12
    fit_exponents: int = 7
    drop_term: int = 8
    retune: int = 2


class Edits(NamedTuple):
    """How one term changes; see `_engine/edits.pyx`."""

    add_factor: int = 16
    replace_by_factor: int = 12
    add_variable: int = 10
    add_summand: int = 12
    shift: int = 12
    remove_part: int = 12
    free_value: int = 9
    hold_value: int = 8


class Shapes(NamedTuple):
    """What a new factor looks like; see `_engine/factors.pyx`."""

    decay: int = 26
    power: int = 24
    wave: int = 12
    angle: int = 10
    gaussian: int = 7
    lorentzian: int = 3
    logistic: int = 5
    saturation: int = 7
    shifted: int = 6
    kink: int = 4
    switch: int = 4
    defined: int = 40  # if there are any


@dataclass(frozen=True)
class Settings:
    """All that decides a search's course, beside its data and seed. The defaults are Table 1."""

    max_terms: int
    max_size: int = limits.SIZE
    population: int = 1000
    generations: int = 500
    functions: tuple[str, ...] = TERM_FUNCTIONS
    definitions: tuple[Definition, ...] = ()  # of the user's own functions
    outer_functions: tuple[str, ...] = tuple(OUTER_FUNCTIONS)
    exponents: tuple[int, int] = (0, 3)
    tournament: int = 2
    crossover_rate: float = 0.3
    mutation_rate: float = 0.7
    penalty: float = 0.0
    select: str = "accuracy"
    max_rows: int = 10_000
    rational: bool = True  # q may have terms
    generational: bool = False  # children replace their parents; otherwise NSGA-II
    holdout: bool = True  # fit on the first nine tenths of the rows, and score on the last
    largest_term: float = 1e50
    is_paper: bool = True  # the final fit is the paper's regression, and the front is all there is
    # What tirc's own search adds to the paper's.
    growth_operators: bool = False  # start small, and grow by the neighbours of useful terms
    prune_terms: bool = False  # that depend on the others, or whose weight is rounding error
    charge_risks: bool = False  # against models that may go wild on new rows
    centred_regression: bool = False  # holds the denominator's mean at 1; weighs by g's slope
    rivals: int = 0  # members of the lowest loss that join the front in the finish
    structure_weight: float = 0.0  # of the nats that name a structure, in the loss
    price_share: float = 1.0  # the same in the score that picks, for a long formula
    constant_nats: float = 0.0  # in the loss, for each fitted constant
    relative_view: bool = False  # a second population, where y spans decades
    origins: bool = False  # a column far from zero is also searched from an origin of its own
    intercept: bool = True
    patience: int | None = None  # generations without a gain, after which the search stops
    least_gain: float = 0.0  # in R²
    late_patience: float = 0.5  # or this share of those before the last gain, if that is more
    # What it adds unless it is held to the TIR form.
    wide: bool = False  # terms may have fitted constants inside
    tuned_shares: tuple[float, float] = (0, 0)  # of the children: the least and the most
    unit_bound_nats: float = 0.0  # in the loss, for each held coefficient that suits only one unit
    screening: bool = False  # a child is fitted in full only if a cheap regression is promising
    catalogue: bool = False  # the standard curves compete
    move_odds: Moves = field(default_factory=Moves)
    edit_odds: Edits = field(default_factory=Edits)
    shape_odds: Shapes = field(default_factory=Shapes)


def _default(rows: int, features: int) -> Settings:
    return Settings(
        max_terms=max(5, min(rows // 5, 20), min(rows // 300, 32)),
        population=500,
        functions=WIDE_FUNCTIONS,
        exponents=(-16, 16),
        tournament=4,
        crossover_rate=0.2,
        mutation_rate=0.2,
        select="mdl",
        holdout=False,
        largest_term=1e150,  # quantities in SI units pass the paper's limit easily
        is_paper=False,
        growth_operators=True,
        prune_terms=True,
        charge_risks=True,
        centred_regression=True,
        rivals=24,
        structure_weight=1.0,
        constant_nats=math.log(rows) / 2,
        relative_view=True,
        origins=True,
        patience=80,
        wide=True,
        tuned_shares=(0.08, 0.5),
        unit_bound_nats=math.log(rows) / 4,
        screening=rows >= MANY_ROWS,
        catalogue=True,
    )


def _wide(rows: int, features: int) -> Settings:
    return replace(_default(rows, features), population=1000, patience=120, tuned_shares=(0.2, 0.5))


def _tir_plus(rows: int, features: int) -> Settings:
    """Without constants inside its terms, it needs more of them to follow a curve."""
    return replace(
        _default(rows, features),
        population=1000,
        functions=TERM_FUNCTIONS,
        exponents=(-5, 5),
        rivals=8,
        # Chance fits abound in few rows; in many, a costly term is a step to a better model.
        structure_weight=min(0.75, 75 / rows),
        price_share=0.5,
        constant_nats=1.5,  # so that little is bred from models far larger than the pick
        patience=60,
        least_gain=0.001,
        late_patience=0.5 if rows >= MANY_ROWS else 1.0,
        wide=False,
        tuned_shares=(0, 0),
        unit_bound_nats=0.0,
        screening=False,
        catalogue=False,
    )


def on_a_link(settings: Settings) -> Settings:
    """For counts and for parts: a link or a form takes the place of g."""
    return replace(settings, outer_functions=("id",), relative_view=False, price_share=1)


def _tirmoo(rows: int, penalised: bool = False, select: str = "accuracy") -> Settings:
    return Settings(max(5, min(15, rows // 10)), penalty=0.01 * penalised, select=select)


def _tir(rows: int, penalised: bool = False) -> Settings:
    return replace(_tirmoo(rows, penalised), generational=True)


def _few_points(rows: int, features: int) -> bool:
    return rows * features <= 1000


OWN_PRESETS = ("default", "wide", "tir-plus")

# Each takes the rows and the features of the data.
PRESETS: dict[str, Callable[[int, int], Settings]] = {
    "default": _default,
    "wide": _wide,
    "tir-plus": _tir_plus,
    "it": lambda n, d: replace(_tir(n), outer_functions=("id",), rational=False),
    "tir": lambda n, d: _tir(n),
    "tir-samples": lambda n, d: _tir(n, penalised=n <= 100),
    "tir-dim": lambda n, d: _tir(n, penalised=d <= 6),
    "tir-points": lambda n, d: _tir(n, penalised=_few_points(n, d)),
    "tirmoo": lambda n, d: _tirmoo(n),
    "tirmoo-points": lambda n, d: _tirmoo(n, penalised=_few_points(n, d)),
    "tirmoo-select": lambda n, d: _tirmoo(n, select="within95"),
    "tirmoo-sel-points": lambda n, d: _tirmoo(
        n, select="within95" if _few_points(n, d) else "accuracy"
    ),
}
