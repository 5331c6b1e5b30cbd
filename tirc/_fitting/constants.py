"""The names of a fit's constants, and the options that go by them: start, fixed, bounds, shared."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.labels import Label
from .assumptions import read_ends
from .solver import open_bounds

AUTOMATIC = "auto"


class Constants(NamedTuple):
    """A fit's values are those of each group in turn. Without labels there is one group."""

    names: Sequence[str]
    labels: Sequence[Label] = ()
    is_shared: Sequence[bool] = ()

    @property
    def total(self) -> int:
        return len(self.names) * max(len(self.labels), 1)

    def full_names(self) -> list[str]:
        """One for each value, such as "Km" or "Vmax[treated]"."""
        if not self.labels:
            return list(self.names)
        pairs = list(zip(self.names, self.is_shared, strict=True))
        return [
            name if shared else f"{name}[{label}]"
            for label in self.labels
            for name, shared in pairs
        ]

    def places(self) -> dict[str, list[int]]:
        """Among the values, for each full name, in the order of the formula and then the groups."""
        found: dict[str, list[int]] = {}
        full, width = self.full_names(), len(self.names)
        for place in sorted(range(len(full)), key=lambda place: place % width):
            found.setdefault(full[place], []).append(place)
        return found

    def by_place(self, option: str, given: Any) -> Iterator[tuple[str, list[int], Any]]:
        """A name without a label stands for every label's, and one with a label overrides it."""
        if given is None:
            return
        if not isinstance(given, Mapping):
            raise TypeError(f'{option} must map names to values, such as {{"Km": ...}}')
        width = len(self.names)
        known = {name: list(range(i, self.total, width)) for i, name in enumerate(self.names)}
        for place, (title, bracket, _) in enumerate(name.partition("[") for name in self.names):
            known.setdefault(title, []).extend([place] * len(bracket))
        known |= self.places()
        if unknown := [name for name in given if name not in known]:
            raise ValueError(f"{option} names {unknown}, but the constants are {list(known)[:30]}")
        for name in sorted(given, key=lambda name: "[" in name):
            yield f"{option}[{name!r}]", known[name], given[name]

    def numbers(self, option: str, given: Any) -> dict[int, float]:
        return {
            place: limits.real_number(label, value)
            for label, places, value in self.by_place(option, given)
            for place in places
        }

    def bounds(self, given: Any, start: Mapping[int, float]) -> Floats | None:
        """`start` has the values that must lie within them."""
        if given is None:
            return None
        found = open_bounds(self.total)
        for label, places, pair in self.by_place("bounds", given):
            found[places] = low, high = read_ends(label, pair)
            if low == high:
                raise ValueError(f"{label} is an empty range; to hold a constant, use fixed")
        for place, value in start.items():
            if not found[place, 0] <= value <= found[place, 1]:
                raise ValueError(
                    f"{self.full_names()[place]} is given the value {value:g}, which is outside "
                    f"its bounds, {found[place, 0]:g} to {found[place, 1]:g}"
                )
        return found if np.isfinite(found).any() else None


def declared_constants(options: Mapping[str, Any]) -> set[str]:
    """The names that start, fixed and bounds list, without their groups' labels."""
    given = (options.get(option) for option in ("start", "fixed", "bounds"))
    return {
        str(name).partition("[")[0] for each in given if isinstance(each, Mapping) for name in each
    }


def read_shared(shared: Any, names: Sequence[str]) -> list[bool] | None:
    """None lets the evidence decide."""
    if isinstance(shared, str) and shared == AUTOMATIC:
        return None
    listed = [] if shared is None else [shared] if isinstance(shared, str) else shared
    if not isinstance(listed, Iterable):
        raise TypeError(f'shared must be a list of constants or "{AUTOMATIC}", not {shared!r}')
    listed = list(listed)
    if unknown := [name for name in listed if name not in names]:
        raise ValueError(f"shared names {unknown}, but the constants are {list(names)}")
    return [name in listed for name in names]
