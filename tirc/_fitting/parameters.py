"""The one table of a formula's constants, and the options that fill it: start, fixed and bounds."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._data import limits
from .assumptions import read_ends

HOLDS: tuple[str, ...] = ("fixed", "baseline")


class Parameter(NamedTuple):
    """A constant, or one label's value of a constant that has a value for each."""

    name: str
    label: str | None = None
    value: float = 0.0
    low: float = -math.inf
    high: float = math.inf
    # Why it does not vary: the user "fixed" it, or it is a "baseline" that others would repeat.
    held: str | None = None

    @property
    def full_name(self) -> str:
        """Its name as users write it, such as "Km" or "Vmax[treated]"."""
        return self.name if self.label is None else f"{self.name}[{self.label}]"

    @property
    def vary(self) -> bool:
        """Whether a fit may move it."""
        return self.held is None

    def at(self, value: float, held: str | None = None) -> "Parameter":
        """Returns it with this value, and free to vary unless it is `held`."""
        return Parameter(self.name, self.label, value, self.low, self.high, held)


def moved_to(parameters: Iterable[Parameter], values: ArrayLike) -> tuple[Parameter, ...]:
    """Gives the parameters that vary these values."""
    rest = iter(np.asarray(values, float).tolist())
    return tuple(each.at(next(rest)) if each.vary else each for each in parameters)


def with_options(
    parameters: Sequence[Parameter], options: Mapping[str, Any]
) -> tuple[list[Parameter], set[str]]:
    """Applies bounds, start and fixed. Returns the table, and the full names given a value."""
    table, given = list(parameters), set()
    for index, title, pair in _entries(table, "bounds", options):
        low, high = read_ends(title, pair)
        if low == high:
            raise ValueError(f"{title} is an empty range; to hold a constant, use fixed")
        table[index] = table[index]._replace(low=low, high=high)
    for option, held in (("start", None), ("fixed", "fixed")):
        for index, title, value in _entries(table, option, options):
            table[index] = table[index].at(limits.real_number(title, value), held)
            given.add(table[index].full_name)
    for each in table:
        if (each.full_name in given or not each.vary) and not each.low <= each.value <= each.high:
            raise ValueError(
                f"{each.full_name} is given the value {each.value:g}, which is outside its bounds, "
                f"{each.low:g} to {each.high:g}"
            )
    return table, given


def _entries(
    parameters: Sequence[Parameter], option: str, options: Mapping[str, Any]
) -> Iterator[tuple[int, str, Any]]:
    """Yields each parameter that an option names: its index, the entry's title and its value.

    A name without a label stands for every label's value, and one with a label overrides it.
    """
    if (given := options.get(option)) is None:
        return
    if not isinstance(given, Mapping):
        raise TypeError(f'{option} must map names to values, such as {{"Km": ...}}')
    pairs = [(each.name, each.full_name) for each in parameters]
    known = {name: None for pair in pairs for name in pair}
    if unknown := [name for name in given if name not in known]:
        raise ValueError(f"{option} names {unknown}, but the constants are {list(known)[:30]}")
    for index, (plain, full) in enumerate(pairs):
        if (name := full if full in given else plain) in given:
            yield index, f"{option}[{name!r}]", given[name]


def declared_constants(options: Mapping[str, Any]) -> set[str]:
    """Returns the names that start, fixed and bounds list, before there is a formula."""
    given = (options.get(option) for option in ("start", "fixed", "bounds"))
    names = (name for each in given if isinstance(each, Mapping) for name in each)
    return {str(name).partition("[")[0] for name in names}


def read_shared(shared: Any, names: Sequence[str]) -> list[str] | None:
    """Returns the names of the constants that groups share, or None if the evidence decides."""
    if isinstance(shared, str) and shared == "auto":
        return None
    listed = [] if shared is None else [shared] if isinstance(shared, str) else shared
    if not isinstance(listed, Iterable):
        raise TypeError(f'shared must be a list of constants or "auto", not {shared!r}')
    chosen = list(listed)
    if unknown := [name for name in chosen if name not in names]:
        raise ValueError(f"shared names {unknown}, but the constants are {list(names)}")
    return chosen
