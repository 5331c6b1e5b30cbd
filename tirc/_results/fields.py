"""The checks by which a file is decoded. A table gives each field its check, so nothing is trusted.

A check takes a field's name and its JSON value, and returns the Python value or raises.
"""

from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import Any, TypeAlias

from .._data import limits

Check: TypeAlias = Callable[[str, Any], Any]

number: Check = limits.real_number
size: Check = partial(limits.real_number, low=0)
share: Check = partial(limits.real_number, high=1)


def whole(low: int, high: int = limits.SEED) -> Check:
    """Takes a whole number between these two."""
    return partial(limits.whole_number, low=low, high=high)


def choice(allowed: Collection[str]) -> Check:
    """Takes one of these words."""
    return partial(limits.one_of, allowed=allowed)


def of_type(kind: Any, description: str) -> Check:
    """Takes any value of this type."""

    def check(name: str, value: Any) -> Any:
        if not isinstance(value, kind):
            raise TypeError(f"{name} must be {description}, not {value!r:.60}")
        return value

    return check


text, flag = of_type(str, "text"), of_type(bool, "true or false")
array, mapping = of_type(list, "a list"), of_type(dict, "a mapping")


def optional(check: Check) -> Check:
    """Takes null too."""
    return lambda name, value: None if value is None else check(name, value)


def each(check: Check) -> Check:
    """Takes a list of any length, and returns a tuple."""
    return lambda name, values: tuple(check(name, value) for value in array(name, values))


def row(*checks: Check, make: Callable[..., Any] = lambda *values: values) -> Check:
    """Takes a list with a value for each check, and passes those to `make`."""
    return lambda name, values: make(
        *(check(name, value) for check, value in zip(checks, array(name, values), strict=True))
    )


def by_name(check: Check) -> Check:
    """Takes a mapping from any names."""
    return lambda name, values: {key: check(name, v) for key, v in mapping(name, values).items()}


def record(table: Mapping[str, Check], make: Callable[..., Any] = dict) -> Check:
    """Takes a mapping with the table's fields, and passes those to `make` by name."""
    return lambda name, values: make(**decoded(mapping(name, values), table))


def decoded(document: Mapping[str, Any], table: Mapping[str, Check]) -> dict[str, Any]:
    """Checks each field that the table lists, and ignores any others."""
    return {name: check(name, document[name]) for name, check in table.items()}
