"""Named settings of the one engine: tirc's own search, and each system of the paper."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from .._formula.functions import OUTER_FUNCTIONS, TERM_FUNCTIONS, WIDE_FUNCTIONS
from .operators import Edits, Moves, Shapes

MANY_ROWS = 2500


@dataclass(frozen=True)
class Settings:
    """All that decides a search's course, beside its data and seed. The defaults are Table 1."""

    max_terms: int
    population: int = 1000
    generations: int = 500
    functions: tuple[str, ...] = TERM_FUNCTIONS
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
    # What the default search adds to the paper's.
    growth_operators: bool = False  # start small, and grow by the neighbours of useful terms
    prune_terms: bool = False  # that depend on the others, or whose weight is rounding error
    stop_when_exact: bool = False
    charge_risks: bool = False  # against models that may go wild on new rows
    centred_regression: bool = False  # holds the denominator's mean at 1; weighs by g's slope
    paper_fit: bool = True  # the final fit is the paper's regression, and the front is all there is
    rivals: int = 0  # members of the lowest loss that join the front in the final fit
    structure_weight: float = 0.0  # of the nats that name a structure, in the loss
    price_share: float = 1.0  # the same in the score that picks, for a long formula
    precise_nats: float = 0.0  # in that score, for the further digits of a constant in a close fit
    constant_nats: float = 0.0  # in the loss, for each fitted constant
    relative_view: bool = False  # a second population, where y spans decades
    own_origins: bool = False  # columns far from zero are searched from an origin near them too
    intercept: bool = True
    patience: int | None = None  # generations without a gain, after which the search stops
    least_gain: float = 0.0  # in R²
    late_patience: float = 0.5  # or this share of those before the last gain, if that is more
    # What the wide search adds to that.
    wide: bool = False  # terms may have fitted constants inside
    tuned_share: float = 0.0  # of the children, whose terms are drafted and tuned
    unit_bound_nats: float = 0.0  # in the loss, for each held coefficient that suits only one unit
    screening: bool = False  # a child is fitted in full only if a cheap regression is promising
    catalogue: bool = False  # the standard curves compete
    move_odds: Moves = field(default_factory=Moves)
    edit_odds: Edits = field(default_factory=Edits)
    shape_odds: Shapes = field(default_factory=Shapes)


def _default(rows: int, features: int) -> Settings:
    return Settings(
        max_terms=max(5, min(rows // 5, 20), min(rows // 300, 32)),
        exponents=(-5, 5),
        tournament=4,
        crossover_rate=0.2,
        mutation_rate=0.2,
        select="mdl",
        holdout=False,
        largest_term=1e150,  # quantities in SI units pass the paper's limit easily
        growth_operators=True,
        prune_terms=True,
        stop_when_exact=True,
        charge_risks=True,
        centred_regression=True,
        paper_fit=False,
        rivals=8,
        relative_view=True,
        own_origins=True,
        patience=60,
        least_gain=0.001,
        late_patience=0.5 if rows >= MANY_ROWS else 1.0,
        constant_nats=1.5,  # so that little is bred from models far larger than the pick
        # Chance fits abound in few rows; in many, a costly term is a step to a better model.
        structure_weight=min(0.75, 75 / rows),
        precise_nats=2.0,  # or Kepler's eight planets get a fitted exponent of 1.4998
        price_share=0.5,  # a predictor gains by terms that a law would not need
    )


def _wide(rows: int, features: int) -> Settings:
    return replace(
        _default(rows, features),
        population=500,
        functions=WIDE_FUNCTIONS,
        exponents=(-16, 16),
        structure_weight=1.0,
        precise_nats=0.0,  # such constants are snapped instead
        price_share=1.0,
        screening=rows >= MANY_ROWS,
        patience=80,
        least_gain=0.0,
        late_patience=0.5,
        wide=True,
        tuned_share=0.33,
        catalogue=True,
        rivals=24,
        unit_bound_nats=math.log(rows) / 4,
        constant_nats=math.log(rows) / 2,
    )


def on_a_link(settings: Settings) -> Settings:
    """For counts, whose link takes the place of g, and whose long formulas are overconfident."""
    return replace(settings, outer_functions=("id",), relative_view=False, price_share=1)


def _tirmoo(rows: int, penalised: bool = False, select: str = "accuracy") -> Settings:
    return Settings(max(5, min(15, rows // 10)), penalty=0.01 * penalised, select=select)


def _tir(rows: int, penalised: bool = False) -> Settings:
    return replace(_tirmoo(rows, penalised), generational=True)


def _few_points(rows: int, features: int) -> bool:
    return rows * features <= 1000


OWN_PRESETS = ("default", "wide")

# Each takes the rows and the features of the data.
PRESETS: dict[str, Callable[[int, int], Settings]] = {
    "default": _default,
    "wide": _wide,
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
