"""`fit`: the constants of a formula that the user wrote."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._data import limits
from .._data.inputs import read_named_features
from .._data.table import read_table
from .._fit.optimum import find_optimum
from .._formula.parsing import parse
from .._formula.tree import constant, indices, number, replaced
from .formula import Formula, checked, warn_of_undetermined

CLEARLY_INDEPENDENT = 1e-5  # above this, working out the errors can wait until they are wanted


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
    """
    matrix, names = read_named_features(X, feature_names)
    tree, constants = parse(formula, names)
    if constants and not indices(tree, "column") and len(constants) > 1:
        raise ValueError(
            f"the formula uses none of the columns, which are {list(names[:20])}; "
            "name them as it does, with feature_names"
        )
    table = read_table(matrix, y, sample_weight)
    starts, held = _read_values("start", start, constants), _read_values("fixed", fixed, constants)
    free = [name for name in constants if name not in held]
    if held:
        leaves = (number(held[n]) if n in held else constant(free.index(n)) for n in constants)
        tree = replaced(tree, "constant", dict(enumerate(leaves)))
    given = {place: starts[name] for place, name in enumerate(free) if name in starts}
    found = find_optimum(
        tree, len(free), given, table, limits.whole_number("seed", seed, 0, limits.SEED)
    )
    fitted = Formula._from_fit(checked(found, table), table, names, free)
    if found.independence < CLEARLY_INDEPENDENT or len(table.y) <= len(free):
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
