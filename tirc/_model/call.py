"""What a formula remembers of the call that fitted it, for `profile`, `compare` and `summary`."""

import math
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from .._data import limits
from .._data.inputs import by_column
from .._data.reading import Data
from .._data.table import Table
from .._fit.assumptions import read_ends

Value = TypeVar("Value")


class Deferred(Generic[Value]):
    """A value that is worked out when it is first wanted, so that a quick fit stays quick."""

    def __init__(self, make: Callable[[], Value]) -> None:
        self.make = make

    @cached_property
    def value(self) -> Value:
        return self.make()

    def __reduce__(self) -> tuple[Any, ...]:
        return known, (self.value,)


def known(value: Value) -> Deferred[Value]:
    return Deferred(lambda: value)


class Call(NamedTuple):
    fingerprint: str  # of y and the weights, in any order
    options: dict[str, Any]  # as JSON holds them; None for one that had too many rows to keep


def remember(data: Data, options: Mapping[str, Any]) -> Call:
    kept: dict[str, Any] = {}
    for name, values in data.row_options.items():
        is_each = data.kept is not None or values.min() < values.max()
        if is_each and len(values) <= limits.KEPT_ROWS:
            full = np.full(len(values) if data.kept is None else len(data.kept), None)
            full[slice(None) if data.kept is None else data.kept] = values
            kept[name] = full.tolist()
        else:
            kept[name] = None if is_each else float(values[0])
    columns = data.layout.columns
    if (given := options.get("domain")) is not None:
        kept["domain"] = {
            columns[i]: _ends(own) for i, own in by_column("domain", given, columns).items()
        }
    if (given := options.get("monotonic")) is not None:
        kept["monotonic"] = {
            columns[i]: int(own) for i, own in by_column("monotonic", given, columns).items()
        }
    if (given := options.get("y_range")) is not None:
        kept["y_range"] = _ends(given)
    for name, read in (("bounds", _ends), ("fixed", float)):
        if (given := options.get(name)) is not None:
            kept[name] = {constant: read(own) for constant, own in given.items()}
    return Call(fingerprint(data.table), kept)


def fingerprint(table: Table) -> str:
    """A sum of the rows' hashes. Weights count to seven digits, since they are ratios."""
    keys = (table.y + 0.0).view(np.uint64).copy()
    if table.weights is not None:
        keys += table.weights.astype(np.float32).view(np.uint32).astype(np.uint64) << np.uint64(7)
    for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        keys = (keys ^ keys >> np.uint64(30)) * np.uint64(factor)
    return f"{int(keys.sum()):016x}" + f" {table.sigma:.6g}" * table.is_absolute


def _ends(pair: Any) -> list[float | None]:
    return [end if math.isfinite(end) else None for end in read_ends("", pair)]
