"""`fit` without starts on the measured sets, beside many-start SciPy fits and lmfit."""

import argparse
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import lmfit
import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.optimize import least_squares
from scipy.special import xlogy

import tirc

from . import sets
from .sets import Measured

STARTS = 150
SAME = 1e-5  # of the sum of squares


def residuals_of(own: Measured, names: list[str]) -> Callable[[np.ndarray], np.ndarray]:
    """By NumPy alone. For counts they are the roots of the deviances."""
    code, (x, y) = (
        compile(own.law.replace("^", "**"), "law", "eval"),
        own.rows[["x", "y"]].T.to_numpy(float),
    )
    trials = np.asarray(own.rows.get("trials", 1), float)

    def residuals(values: np.ndarray) -> np.ndarray:
        mean = trials * eval(
            code, vars(np), {"x": x, **dict(zip(names, np.array(values), strict=True))}
        )
        if own.kind == "curve":
            return np.nan_to_num(mean - y, nan=1e50, posinf=1e50, neginf=1e50).clip(-1e50, 1e50)
        rest = xlogy(trials - y, trials - y) - xlogy(trials - y, trials - mean)
        halves = xlogy(y, y) - xlogy(y, mean) + (rest if own.kind == "binomial" else mean - y)
        return np.nan_to_num(
            np.sign(mean - y) * np.sqrt(2 * abs(halves)), nan=1e9, posinf=1e9, neginf=1e9
        )

    return residuals


def optimum(own: Measured) -> dict:
    options = {} if own.kind == "curve" else {"loss": own.kind, "trials": own.rows.get("trials")}
    with warnings.catch_warnings(record=True, action="always") as caught:
        law = tirc.fit(own.law, own.rows[["x"]], own.rows["y"], **options)
    rng, found = np.random.default_rng(0), np.array([*law.constants.values()])
    residuals = residuals_of(own, list(law.constants))
    scales = [1, np.ptp(own.rows["x"]), 1 / np.ptp(own.rows["x"]), own.rows["y"].abs().max()]
    # Half are at the data's scales, and half around tirc's answer.
    shape = STARTS // 2, len(found)
    starts = np.r_[rng.choice(scales, shape), np.tile(found, (shape[0], 1))]
    starts *= np.exp(rng.normal(0, 1, starts.shape)) * rng.choice([1, 1, 1, -1], starts.shape)
    with warnings.catch_warnings(action="ignore"):
        best = min(
            2 * least_squares(residuals, own, method="lm", max_nfev=2000).cost for own in starts
        )
    return {
        "name": own.name, "tirc": law.sse, "SciPy": best, "reached": law.sse <= best * (1 + SAME),
        "warning": str(caught[0].message)[:60] if caught else "",
    }  # fmt: skip


def beside_lmfit(own: Measured) -> dict | None:
    """For laws of three constants. lmfit starts at the free optimum; tirc gets no start."""
    warnings.simplefilter("ignore")
    X, y, started = own.rows[["x"]], own.rows["y"], time.perf_counter()
    law = tirc.fit(own.law, X, y)
    fit_seconds, names = time.perf_counter() - started, list(law.constants)
    if len(names) != 3 or not np.isfinite([*law.errors.values()]).all():
        return None
    residuals, parameters = residuals_of(own, names), lmfit.create_params(**law.constants)
    peer = lmfit.Minimizer(lambda given: residuals([given[n].value for n in names]), parameters)
    free, started = peer.leastsq(), time.perf_counter()
    ends = lmfit.conf_interval(peer, free, sigmas=[0.95])
    peer_seconds, started = time.perf_counter() - started, time.perf_counter()
    limits = law.profile(X, y)
    seconds = time.perf_counter() - started
    pairs = np.array([[limits[n], (ends[n][0][1], ends[n][2][1])] for n in names])
    gaps = np.abs(pairs[:, 0] - pairs[:, 1]) / np.abs(
        pairs[:, 0] - [[law.constants[n]] for n in names]
    )
    low = law.constants[names[-1]] + law.errors[names[-1]] / 2
    parameters[names[-1]].set(low + law.errors[names[-1]] / 10, min=low)
    bounded = tirc.fit(own.law, X, y, bounds={names[-1]: (low, None)})
    return {
        "name": own.name,
        "bounded, over lmfit's": bounded.sse / peer.least_squares(parameters).chisqr,
        "ends that both close": np.isfinite(pairs).all(axis=1).sum(),
        "that agree to 1%": (gaps < 0.01).sum(),
        "profile over fit": seconds / fit_seconds,
        "lmfit over profile": peer_seconds / seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.measured.optima", description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file for each set, and index.tsv")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    measured = sets.read_sets(args.data, "curve", "poisson", "binomial")
    table = pd.DataFrame(Parallel(args.jobs)(map(delayed(optimum), measured)))
    print(table[~table["reached"] | (table["warning"] != "")].to_string(index=False))
    print("Reached:", table["reached"].sum(), "of", len(table))
    table = pd.DataFrame(filter(None, map(beside_lmfit, sets.read_sets(args.data, "curve"))))
    print(table.round(4).to_string(index=False))
    print(table.drop(columns="name").agg(["sum", "min", "median", "max"]).round(4).to_string())


if __name__ == "__main__":
    main()
