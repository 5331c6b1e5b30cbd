"""How often the wide search uses each of its operators, in the order of the engine's enums."""

from typing import NamedTuple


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
