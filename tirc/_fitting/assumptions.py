"""What the scientist knows beside the data: how errors count, and what the formula must obey."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._data import limits
from .._data.arrays import Floats
from .._data.columns import as_array
from .._data.dataset import Dataset
from .._data.frames import by_column
from .._data.reading import SIZE_OPTIONS
from .._data.units import converted_differences, unit_of
from .._programs import Constraints
from .loss import Loss
from .losses import LOSSES, SQUARED, read_loss

CONSTRAINTS = ("domain", "y_range", "monotonic")
TOLERANT_LOSSES = ("squared", "relative")


class Requirements(NamedTuple):
    domain: Floats  # the two ends of each column
    y_range: tuple[float, float]
    slopes: NDArray[np.int8]  # the sign of each column's, or 0
    text: str  # as the user gave them; empty if they are only the likelihood's

    def compiled(self) -> Constraints:
        return Constraints(self.domain, self.y_range, self.slopes if self.slopes.any() else None)


@dataclass(frozen=True, eq=False)
class Assumptions:
    loss: Loss = SQUARED
    intercept: bool = True
    requirements: Requirements | None = None
    options: Mapping[str, Any] = field(default_factory=dict)  # to read the same rows again
    tolerance: float | None = None  # with one, constants are fitted for the least worst error

    @property
    def constraints_text(self) -> str:
        texts = [] if self.intercept else ["intercept=False"]
        if self.requirements:
            texts.append(self.requirements.text or f'loss="{self.loss.name}"')
        return ", ".join(texts)


def read_assumptions(options: Mapping[str, Any], data: Dataset) -> tuple[Dataset, Assumptions]:
    """Reads the loss and the constraints, and returns them with the data as the loss needs it.

    Options that are None count as not given.
    """
    loss = read_loss(_given(options, "loss", "squared"))
    for name in SIZE_OPTIONS:
        if options.get(name) is not None and name != loss.size_option:
            suited = next(each.name for each in LOSSES if each.size_option == name)
            raise ValueError(f'{name} needs loss="{suited}"')
    if loss.size_option and options.get("sample_weight") is not None:
        # Only the weights' ratios count, so on average a row is one observation.
        data = replace(data, sigma=math.sqrt(np.mean(data.row_weights / data.row_sizes)))
    data = loss.prepared(data)
    intercept = _given(options, "intercept", True)
    if not isinstance(intercept, bool | np.bool_):
        raise TypeError(f"intercept must be True or False, not {intercept!r}")
    given = {name: options[name] for name in CONSTRAINTS if options.get(name) is not None}
    is_bounded = given or np.isfinite(loss.link.mean_range).any()
    requirements = _requirements(given, data, loss) if is_bounded else None
    remembered = {**data.given, **_plain_constraints(given, data.schema.columns)}
    remembered |= {} if intercept else {"intercept": False}
    if (tolerance := options.get("tolerance")) is not None:
        remembered["tolerance"] = tolerance = _tolerance(tolerance, options, data, loss)
    return data, Assumptions(loss, bool(intercept), requirements, remembered, tolerance)


def _tolerance(given: Any, options: Mapping[str, Any], data: Dataset, loss: Loss) -> float:
    """Checks a tolerance against the other options, and returns it in y's units or as a share."""
    if loss.name not in TOLERANT_LOSSES:
        raise ValueError(
            f'tolerance does not go with loss="{loss.name}", since it bounds every row\'s error '
            'in y\'s units, or under loss="relative" as a share of y'
        )
    for name in (name for name in ("sigma", "sample_weight") if options.get(name) is not None):
        raise ValueError(f"tolerance does not go with {name}, since it holds for every row alike")
    if (count := sum(len(each.labels) for each in data.schema.categories)) > limits.LEVELLED_LABELS:
        raise ValueError(
            f"tolerance takes at most {limits.LEVELLED_LABELS} groups and labels, not {count:,}"
        )
    if (unit := unit_of(given)) is not None:
        target = "" if loss.name == "relative" else data.schema.units and data.schema.units.y
        if target is None:
            raise ValueError(f"tolerance is in {unit}, but y has no unit")
        given = converted_differences(as_array("tolerance", given), unit, target, "tolerance")[()]
    found = limits.real_number("tolerance", given)
    if not 0 < found < (1 if loss.name == "relative" else math.inf):
        raise ValueError(
            'tolerance must be above 0, and under loss="relative" a share of y below 1, such as '
            f"0.005 for 0.5%; not {found:g}"
        )
    return found


def _plain_constraints(given: Mapping[str, Any], columns: Sequence[str]) -> dict[str, Any]:
    """Returns the constraints as plain values that JSON can hold."""
    plain: dict[str, Any] = {"y_range": plain_ends(given["y_range"])} if "y_range" in given else {}
    for name, convert in (("domain", plain_ends), ("monotonic", int)):
        if name in given:
            values = by_column(name, given[name], columns)
            plain[name] = {columns[index]: convert(value) for index, value in values.items()}
    return plain


def plain_ends(pair: Any) -> list[float | None]:
    """Returns the two ends of a range, with None for an open one."""
    return [end if math.isfinite(end) else None for end in read_ends("", pair)]


def _given(options: Mapping[str, Any], name: str, default: object) -> Any:
    return default if options.get(name) is None else options[name]


def _requirements(given: Mapping[str, Any], data: Dataset, loss: Loss) -> Requirements:
    """Checks the given constraints against the data, and adds the range of the loss's mean."""
    names = data.schema.columns
    domain, slopes = data.box.copy(), np.zeros(len(names), np.int8)
    labelled = [i for category in data.schema.categories for i in category.sources]
    for option, index in itertools.product(("domain", "monotonic"), labelled):
        if index in by_column(option, given.get(option, {}), names) and not data.X[:, index].any():
            raise ValueError(f"{option} names {names[index]!r}, whose labels have no order")
    for index, ends in by_column("domain", given.get("domain", {}), names).items():
        label = f"domain[{names[index]!r}]"
        domain[index] = read_ends(label, ends)
        if not np.isfinite(domain[index]).all():
            raise ValueError(f"{label} needs two finite ends, since a proof must cover all of it")
    for index, sign in by_column("monotonic", given.get("monotonic", {}), names).items():
        slopes[index] = limits.whole_number(f"monotonic[{names[index]!r}]", sign, -1, 1)
    low, high = read_ends("y_range", given.get("y_range", (None, None)))
    covers_rows = (domain[:, 0] <= data.box[:, 0]).all() and (domain[:, 1] >= data.box[:, 1]).all()
    if covers_rows and (low > data.y.max() or high < data.y.min()):
        raise ValueError(
            f"y_range={given['y_range']!r} contradicts the data, where y runs from "
            f"{data.y.min():g} to {data.y.max():g}"
        )
    if low == high and slopes.any():
        raise ValueError("y_range allows only a constant, which contradicts monotonic")
    text = ", ".join(f"{name}={value!r}" for name, value in given.items())
    least, most = loss.link.mean_range
    return Requirements(domain, (max(low, least), min(high, most)), slopes, text)


def read_ends(label: str, pair: Any) -> tuple[float, float]:
    """Checks a (low, high) pair, and returns it with infinities for its open ends."""
    ends = list(pair) if isinstance(pair, Iterable) and not isinstance(pair, str) else []
    if len(ends) != 2:
        raise TypeError(f"{label} must be (low, high), not {pair!r}")
    low, high = (
        bound if end is None or end == bound else limits.real_number(f"an end of {label}", end)
        for end, bound in zip(ends, (-math.inf, math.inf), strict=True)
    )
    if low > high:
        raise ValueError(f"{label} contradicts itself: {low:g} is above {high:g}")
    return low, high
