"""`fit`: the constants of a formula that the user wrote."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from .._data import limits
from .._data.inputs import find_features, renamed
from .._data.reading import read_data, warn_if_misaligned
from .._fit.assumptions import read_assumptions
from .._fit.optimum import find_optimum
from .._fit.solving import solve
from .._formula.parsing import parse
from .._formula.tree import constant, indices, number, replaced
from .formula import Formula, warn_of_undetermined


def fit(
    formula: str,
    X: Any,
    y: Any,
    *,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    feature_names: Iterable[object] | None = None,
    seed: int = 0,
    sample_weight: Any = None,
    loss: str | None = None,
    sigma: Any = None,
    domain: Mapping[Any, tuple[float, float]] | None = None,
    y_range: tuple[float | None, float | None] | None = None,
    monotonic: Mapping[Any, int] | None = None,
    units: Mapping[Any, str] | None = None,
    y_units: str | None = None,
) -> Formula:
    """Fits a formula such as ``"Vmax*S/(Km + S)"`` by least squares. It needs no starting values.

    A name that is no column of X is a constant to fit, and numbers are held fixed. The text is
    parsed, and never run.

    Parameters
    ----------
    start : Values of some or all constants, which lead to the optimum nearest to them.
    fixed : Values of constants that are not to be fitted.
    feature_names : In place of a frame's columns, or of x0, x1, ...
    seed : For the random starting values.
    sample_weight : Relative weights of the rows.
    loss : "squared", "relative" for errors in proportion to y, or "huber" against outliers.
    sigma : Absolute error bars: a number, or one for each row.
    domain, y_range, monotonic : Where the formula will be used, and its bounds and the signs of
        its slopes there, such as {"S": (0, 50)}, (0, None) and {"S": 1}.
    units, y_units : Text that pint reads, such as {"r": "m"} and "N".
    """
    options = dict(locals())
    features = renamed(find_features(X), feature_names)
    names = features.names
    tree, constants = parse(formula, names)
    if not indices(tree, "column") and len(constants) > 1:
        raise ValueError(
            f"the formula uses none of the columns, which are {list(names[:20])}; "
            "name them as it does, with feature_names"
        )
    data = read_data(features, y, options)
    warn_if_misaligned(X, y=y, sample_weight=sample_weight, sigma=sigma)
    starts, held = _read_values("start", start, constants), _read_values("fixed", fixed, constants)
    free = [name for name in constants if name not in held]
    if held:
        leaves = (number(held[n]) if n in held else constant(free.index(n)) for n in constants)
        tree = replaced(tree, "constant", dict(enumerate(leaves)))
    given = {place: starts[name] for place, name in enumerate(free) if name in starts}
    optimum = partial(
        find_optimum, tree, len(free), given, seed=limits.whole_number("seed", seed, 0, limits.SEED)
    )
    finished = solve(optimum, data.table, read_assumptions(options, data))
    fitted = Formula._from_finished(finished, data, free)
    if finished.may_be_undetermined:
        warn_of_undetermined(fitted)
    return fitted


def _read_values(
    option: str, values: Mapping[str, float] | None, constants: Sequence[str]
) -> dict[str, float]:
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise TypeError(f'{option} must map names to values, such as {{"Km": 0.1}}')
    if unknown := [name for name in values if name not in constants]:
        raise ValueError(f"{option} names {unknown}, but the constants are {list(constants)}")
    return {name: limits.real_number(f"{option}[{name!r}]", v) for name, v in values.items()}
