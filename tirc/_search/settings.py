"""One engine serves every preset, and `Settings` tells it what to do.

`presets.py` and `paper.py` give the settings their values, and the user's options replace some.
"""

import math
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .._data import limits
from .._expr.definitions import Definition
from .._expr.functions import OUTER_FUNCTIONS, TERM_FUNCTIONS
from .charges import Charges

SCOUTED_ROWS = 2000  # of the quick fits that prepare a search: pairs, guesses and regressions
SAMPLED_GROUPS = 3  # that get a population of their own, or are judged for a formula's risks
COSTLY_ROWS = 2500  # from which the fits take most of a search's time
MOST_REGRESSED = 600  # columns and labels; more take seconds, which `max_time` cannot cut
# The generations at which a search's rows may follow its best formula. That changes ever less.
TURNS = tuple(round(2 * 1.5**turn) for turn in range(14))


class Moves(NamedTuple):
    """The odds of each thing that may happen to a tuned child; see `_engine/widening.pyx`."""

    edit_term: int = 42
    add_new_term: int = 14
    replace_term: int = 12
    fit_exponents: int = 7
    drop_term: int = 8
    retune: int = 2


class Edits(NamedTuple):
    """The odds of each way in which one term may change; see `_engine/edits.pyx`."""

    add_factor: int = 16
    replace_by_factor: int = 12
    add_variable: int = 10
    add_summand: int = 12
    shift: int = 12
    remove_part: int = 12
    free_value: int = 9
    hold_value: int = 8


class Shapes(NamedTuple):
    """The odds of each shape that a new factor may have; see `_engine/factors.pyx`."""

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
    most_values: float = math.inf  # of a formula's constants and labels; `max_time` limits them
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
    largest_term: float = 1e50
    is_paper: bool = True  # rows are held out for the score, and the finish is that of `paper.py`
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
    noise_patience: float = math.inf  # the same, where the residuals are noise
    least_gain: float = 0.0  # in R²
    most_demanded: float = 0.05  # of the error, where that would be more
    late_patience: float = 0.5  # or this share of those before the last gain, if that is more
    # What it adds unless it is held to the TIR form. `wide` means "wider than the TIR form": terms
    # may have fitted constants inside. It is true of the default preset as well as of "wide".
    wide: bool = False
    tuned_shares: tuple[float, float] = (0, 0)  # of the children: the least and the most
    unit_bound_nats: float = 0.0  # in the loss, for each held coefficient that suits only one unit
    screening: bool = False  # a child is fitted in full only if a cheap regression is promising
    catalogue: bool = False  # the standard curves compete
    charges: Charges = field(default_factory=Charges)  # of the score that picks
    move_odds: Moves = field(default_factory=Moves)
    edit_odds: Edits = field(default_factory=Edits)
    shape_odds: Shapes = field(default_factory=Shapes)


def on_a_link(settings: Settings) -> Settings:
    """Returns the settings for counts or for a part, where a link or a form replaces g."""
    return replace(settings, outer_functions=("id",), relative_view=False, price_share=1)


def for_a_tolerance(settings: Settings) -> Settings:
    """Returns the settings under which only size and error count, and not how usual a form is."""
    return replace(
        settings,
        structure_weight=0,
        constant_nats=0,
        unit_bound_nats=0,
        relative_view=False,
        least_gain=math.inf,
        charges=Charges(head_start=0, oddness=0),
    )
