"""Values that are worked out when they are first wanted, so that a quick fit stays quick."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, Generic, TypeVar

Made = TypeVar("Made")


class Deferred(Generic[Made]):
    """A value with the means to make it. Comparing it or pickling it makes it."""

    def __init__(self, make: Callable[[], Made]) -> None:
        self.make = make

    @cached_property
    def value(self) -> Made:
        return self.make()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Deferred) and bool(self.value == other.value)

    def __reduce__(self) -> tuple[Any, ...]:
        return known, (self.value,)


def known(value: Made) -> Deferred[Made]:
    """Wraps a value that is already at hand."""
    return Deferred(lambda: value)
