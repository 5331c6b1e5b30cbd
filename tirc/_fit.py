"""`fit` finds the constants of a formula that the user wrote, and searches for no other."""

from collections.abc import Iterable, Mapping
from typing import Any

from ._data.frames import find_features, renamed
from ._expr.tree import Expression
from ._fitting.assumptions import read_assumptions
from ._fitting.fit import Fit
from ._fitting.request import fit_constants
from ._fitting.typed import read_typed
from ._results.formula import Ends, Formula
from ._results.model import formula_of
from ._search.options import read_functions


def fit(
    formula: str,
    X: Any,
    y: Any,
    *,
    start: Mapping[str, float] | None = None,
    fixed: Mapping[str, float] | None = None,
    bounds: Mapping[str, Ends] | None = None,
    functions: Iterable[str] | None = None,
    feature_names: Iterable[object] | None = None,
    seed: int = 0,
    sample_weight: Any = None,
    loss: str | None = None,
    sigma: Any = None,
    exposure: Any = None,
    trials: Any = None,
    groups: Any = None,
    shared: Iterable[str] | str | None = None,
    missing: str | None = None,
    domain: Mapping[Any, tuple[float, float]] | None = None,
    y_range: Ends | None = None,
    monotonic: Mapping[Any, int] | None = None,
    units: Mapping[Any, str] | None = None,
    y_units: str | None = None,
) -> Formula:
    """Fits the constants of a formula that you write. It needs no starting values.

    Parameters
    ----------
    formula : str
        Such as ``"Vmax*S/(Km + S)"`` or ``"hill(dose)"``. A name that is no column of X is a
        constant to fit, and numbers are held fixed. ``a[site]`` has a value for each label of the
        column `site`. See docs/formulas.md.
    start : mapping of str to float, optional
        Values of some or all constants. They lead to the nearest optimum; if that is not a sound
        one, the fit searches for the best.
    fixed : mapping of str to float, optional
        Values of constants that are not to be fitted.
    bounds : mapping of str to (float or None, float or None), optional
        Limits on constants, such as ``{"k": (0, None)}``. A start outside them, an empty range or
        an unknown name is an error.
    functions : iterable of str, optional
        Your own, for the formula to call, such as ``"softplus(u) = log(1 + exp(u))"``; see
        docs/guide/forms.md#your-own-functions.
    seed : int, default 0
        For further random starting values, which count only if they fit better.
    shared : iterable of str or "auto", optional
        The constants that all `groups` have in common; by default none. With "auto", a constant
        gets a value for each group only if the evidence pays for that.
    X, y, feature_names, sample_weight, loss, sigma, exposure, trials, groups, missing
    domain, y_range, monotonic, units, y_units
        As in `evolve`.

    Returns
    -------
    Formula

    Warns
    -----
    UserWarning
        It names the constants if the data cannot determine one, the optimum lies at infinity, one
        ended on a bound, or another solution fits equally well, which it gives. It also warns if
        the formula has a pole between the rows, or fits no better than a constant or than noise,
        and if the data contradict a constraint, or the constraint could not be proved.

    Examples
    --------
    >>> data, rate = {"S": [0.5, 1, 2, 4, 8, 16]}, [1.9, 3.4, 5.0, 6.6, 8.1, 8.8]
    >>> print(f"{tirc.fit('Vmax*S/(Km + S)', data, rate):.2}")
    10*S/(2 + S)
    """
    options = dict(locals())
    features = renamed(find_features(X, text=formula), feature_names)
    listed = read_functions("functions", functions) if functions else ()
    (tree, constants), data = read_typed(formula, features, y, options, listed)
    data, assumptions = read_assumptions(options, data)
    start_of_fit = Fit.unfitted(Expression(tree, (0.0,) * len(constants)), data.schema, constants)
    return formula_of(fit_constants(start_of_fit, data, assumptions, options))
