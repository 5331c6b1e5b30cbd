"""`compare` sets fits to the same rows side by side, by AICc and by a test against the fullest."""

import math
from typing import NamedTuple

import numpy as np

from .._data.arrays import TINY
from .._expr.printing import aligned, for_console
from .._fitting.statistics import Statistics
from .formula import Formula, fit_of


class Entry(NamedTuple):
    """One fit of a comparison."""

    formula: Formula
    aicc: float
    weight: float  # Akaike's; those of a comparison sum to 1
    p: float  # against the fit with most constants; NaN for one with as many


class Comparison(tuple[Entry, ...]):
    """The entries of a comparison, which print as a table."""

    def __repr__(self) -> str:
        rows = [("constants", "AICc", "weight", "p", "formula")]
        for formula, aicc, weight, p in self:
            fit, chance = fit_of(formula), "" if math.isnan(p) else f"{p:.2g}"
            count = fit.statistics_for("compare").spent
            rows.append((str(count), f"{aicc:.1f}", f"{weight:.3f}", chance, fit.text_with_names()))
        note = "p holds if the fit with most constants contains the other; a small p favours it."
        return for_console("\n".join([*aligned(rows, left=[4]), note]))


def compare(*formulas: Formula) -> Comparison:
    """Weighs fits by AICc, and tests each against the one with most constants.

    Parameters
    ----------
    *formulas : Formula
        Two or more fits to the same rows, with the same weights and loss.

    Returns
    -------
    tuple of (formula, aicc, weight, p)
        Named tuples in the given order, which print as a table. `weight` is Akaike's. `p` is from
        the F test, or for error bars and counts the likelihood ratio test. It holds only if the
        fit with most constants contains the other, and is NaN for one with as many.

    Examples
    --------
    >>> x, y = [1, 2, 3, 4, 5, 6, 7, 8], [1.2, 3.9, 9.1, 15.8, 25.2, 35.9, 49.1, 63.8]
    >>> fits = [tirc.fit(text, x, y) for text in ("a*x", "a*x**b")]
    >>> [round(entry.weight, 2) for entry in tirc.compare(*fits)]
    [0.0, 1.0]
    """
    if len(formulas) < 2 or not all(isinstance(formula, Formula) for formula in formulas):
        raise TypeError("compare takes two or more fitted formulas")
    fits = [fit_of(formula).statistics_for("compare") for formula in formulas]
    fingerprints = {fit_of(formula).fingerprint for formula in formulas}
    if None in fingerprints:
        raise ValueError("a formula from an older file does not know its rows; refit it first")
    if len({fit.loss for fit in fits}) > 1:
        raise ValueError("compare needs fits under the same loss")
    for formula in formulas:
        fit_of(formula).check_likeliest("compare")
    if not fits[0].loss.is_likelihood:
        raise ValueError(
            "compare needs a likelihood, and a loss in text is none; compare their sse"
        )
    if len(fingerprints) > 1:
        raise ValueError(
            "compare needs the same rows and weights, but these fits are to different rows"
        )
    fullest = max(fits, key=lambda fit: (fit.spent, -fit.sse))
    # Counts that scatter too much tell less, by the dispersion of the fullest fit.
    criteria = np.array([fit.aicc(fullest.noise.dispersion) for fit in fits])
    with np.errstate(invalid="ignore"):
        weights = np.exp(np.nan_to_num(criteria.min() - criteria, neginf=-np.inf) / 2)
    shares = (weights / weights.sum()).tolist()
    chances = [_chance(fit, fullest) for fit in fits]
    return Comparison(map(Entry, formulas, criteria.tolist(), shares, chances))


def _chance(plainer: Statistics, fuller: Statistics) -> float:
    """Returns the chance that the fuller fit would gain so much, if the plainer one were true."""
    from scipy.special import chdtrc, fdtrc

    spared, degrees = fuller.spent - plainer.spent, fuller.degrees_of_freedom
    rise = 2 * max(plainer.nats - fuller.nats, 0)
    if fuller.loss.resists_outliers:  # Schrader and Hettmansperger's test
        loss, unit = fuller.robust_loss or (math.nan, 1)
        drop = min(max((plainer.robust_loss or [math.nan])[0] - loss, 0) / max(unit, TINY), 1e100)
        # This loss grows as the root of the squares, and the F test is of the squares themselves.
        rise = drop * (1 + drop / 4 / max(degrees, 1))
    elif fuller.noise.is_known:
        return float(chdtrc(spared, rise)) if spared else math.nan
    elif fuller.loss.is_counted:
        rise /= fuller.noise.dispersion
    else:
        rise = math.expm1(min(rise / fuller.rows, 700)) * degrees
    return float(fdtrc(spared, degrees, rise / spared)) if spared and degrees > 0 else math.nan
