"""How often 95% intervals hold the truth, and cautions and tests are right, on known laws."""

import argparse
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy.stats import betabinom, norm, t

import tirc
from tirc._results.formula import fit_of

CAUTIONS = {
    "pattern": "run in a pattern",
    "lack of fit": "Lack of fit",
    "nearly one": "nearly one constant",
    "uneven": "are uneven",
}
TRIALS, GROUPS = 20, 4


class Case(NamedTuple):
    formula: str
    truth: dict[str, float]
    x: np.ndarray
    noise: float
    option: str = "squared"  # a loss, "sigma" or "groups"
    derived: str = ""  # a value to estimate
    fitted: str = ""  # a wrong formula, in place of the true one


ENZYME = "V*x0/(K + x0)", {"V": 212, "K": 0.064}
DECAY = "a + b*exp(-x0/c)", {"a": 20, "b": 80, "c": 400}
WAVE = "a*exp(-b*x0)*sin(c*x0)", {"a": 3, "b": 0.4, "c": 7}
DOSE = "1/(1 + exp(-b*(x0 - m)))", {"b": 1.2, "m": 3}
POWER = "a*x0**b", {"a": 3, "b": -2}
DOSES, TIMES = np.geomspace(0.02, 1.1, 12), np.linspace(60, 3060, 50)
CASES = {
    "enzyme, 12 rows": Case(*ENZYME, DOSES, 10, derived="V/K"),
    "enzyme, replicates": Case(*ENZYME, DOSES[::2].repeat(4), 10, derived="V/K"),
    "decay": Case(*DECAY, TIMES, 1, derived="c*log(2)"),
    "damped wave": Case(*WAVE, np.linspace(0, 6, 80), 0.2),
    "enzyme, sigma": Case(*ENZYME, DOSES, 8, "sigma", "V/K"),
    "power, relative": Case(*POWER, np.geomspace(1, 1e4, 40), 0.1, "relative", "a**(1/b)"),
    "decay, huber": Case(*DECAY, np.linspace(60, 3060, 100), 1, "huber", "c*log(2)"),
    "decay, poisson": Case(*DECAY, TIMES, 0, "poisson", "c*log(2)"),
    "dose, binomial": Case(*DOSE, np.linspace(0, 6, 12), 0, "binomial", "m + log(9)/b"),
    "enzyme, groups": Case(*ENZYME, np.tile(DOSES, GROUPS), 10, "groups"),
    # Each of these has a plain fault.
    "8 rows, far from saturation": Case(*ENZYME, np.linspace(0.004, 0.032, 8), 5),
    "8 rows, farther still": Case(*ENZYME, np.linspace(0.002, 0.016, 8), 3),
    "a hyperbola for a decay": Case(*DECAY, TIMES, 1, fitted="a + b/(c + x0)"),
    "a line for replicates": Case(*ENZYME, DOSES[::2].repeat(4), 10, fitted="a + b*x0"),
}  # fmt: skip


class Trial(NamedTuple):
    """Two nested formulas, of which the first is true."""

    formulas: tuple[str, str]
    rows: int
    draw: Callable[[np.random.Generator, np.ndarray], np.ndarray]  # y, for an x from 0 to 1
    loss: str
    trials: int | None = None


def with_outliers(rng: np.random.Generator, x: np.ndarray) -> np.ndarray:
    return rng.normal(x, np.where(rng.random(len(x)) < 0.1, 20, 1))


LINES = "a + b*x0", "a + b*x0 + c*x0**2"
RATES = "exp(a)", "exp(a + b*x0)"
CHANCES = "1/(1 + exp(-a))", "1/(1 + exp(-(a + b*x0)))"
DECAYS = "exp(a - 6*x0)", "exp(a + b*x0)"
TESTS = {
    "huber, 12 rows": Trial(LINES, 12, lambda rng, x: rng.normal(x), "huber"),
    "huber, 40 rows": Trial(LINES, 40, lambda rng, x: rng.normal(x), "huber"),
    "huber, 10% outliers": Trial(LINES, 40, with_outliers, "huber"),
    "poisson, mean 0.2": Trial(RATES, 100, lambda rng, x: rng.poisson(0.2, len(x)), "poisson"),
    "poisson, mean 20": Trial(RATES, 20, lambda rng, x: rng.poisson(20, len(x)), "poisson"),
    "poisson, 5 to 0.01": Trial(
        DECAYS, 60, lambda rng, x: rng.poisson(5 * np.exp(-6 * x)), "poisson"
    ),
    "binomial, 2% of 10": Trial(
        CHANCES, 100, lambda rng, x: rng.binomial(10, 0.02, len(x)), "binomial", 10
    ),
    "overdispersed, mean 0.2": Trial(
        RATES, 100, lambda rng, x: rng.negative_binomial(0.1, 1 / 3, len(x)), "poisson"
    ),
    "overdispersed litters": Trial(
        CHANCES, 24, lambda rng, x: betabinom.rvs(20, 1, 1, size=len(x), random_state=rng),
        "binomial", 20,
    ),
}  # fmt: skip


def measured(case: Case, curve: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if case.option in ("poisson", "binomial"):
        return rng.poisson(curve) if case.option == "poisson" else rng.binomial(TRIALS, curve)
    return rng.normal(curve, case.noise * (curve if case.option == "relative" else 1))


def one_simulation(case: Case, true: tirc.Formula, rng: np.random.Generator) -> dict[str, float]:
    curve, labels = true.predict(case.x), np.arange(len(case.x)) * GROUPS // len(case.x)
    y, again = measured(case, curve, rng), measured(case, curve, rng)
    rows = {"binomial": {"trials": TRIALS}, "groups": {"groups": labels}}.get(case.option, {})
    options = {"sigma": {"sigma": case.noise}, "groups": {"shared": ["K"]}}
    options = rows | options.get(case.option, {"loss": case.option})
    law = tirc.fit(case.fitted or case.formula, case.x, y, **options)
    shares = {name: words in law.summary() for name, words in CAUTIONS.items()}
    if case.fitted:
        return shares
    is_known = case.option in ("sigma", "poisson", "binomial")
    quantile = (norm if is_known else t(law.dof)).ppf(0.975)
    truth = {name: case.truth[name.partition("[")[0]] for name in law.constants}
    held = {n: abs(law.constants[n] - truth[n]) < quantile * law.errors[n] for n in truth}
    shares |= {"constants": np.mean([*held.values()]), "the last": [*held.values()][-1]}
    limits = law.profile(case.x, y, **rows)
    shares["profile"] = np.mean([low <= truth[n] <= high for n, (low, high) in limits.items()])
    for name, kind, values in (("curve", "mean", curve), ("new rows", "prediction", again)):
        low, high = law.interval(
            case.x, kind=kind, **rows if kind == "prediction" or law.groups else {}
        )
        shares[name] = np.mean((low <= values) & (values <= high))
    if case.derived:
        (value, error), place = law.estimate(case.derived), len(case.x) // 5
        shares["estimate"] = (
            abs(value - eval(case.derived, vars(np), case.truth)) < quantile * error
        )
        # For counts it solves for a level, and otherwise for a new row.
        _, low, high = law.solve(
            (curve if case.option in ("poisson", "binomial") else again)[place]
        )
        shares["solve"] = not (case.x[place] < low[0] or high[0] < case.x[place])
    return shares


def simulated(case: Case, count: int) -> pd.Series:
    warnings.simplefilter("ignore")
    true, rng = tirc.fit(case.formula, case.x, case.x, fixed=case.truth), np.random.default_rng(0)
    return pd.DataFrame(one_simulation(case, true, rng) for _ in range(count)).mean()


def tested(trial: Trial, count: int) -> pd.Series:
    """How often `compare` rejects the true formula, and counts are called overdispersed."""
    warnings.simplefilter("ignore")
    x, rng, found = np.linspace(0, 1, trial.rows), np.random.default_rng(0), []
    for _ in range(count):
        y, options = trial.draw(rng, x), {"loss": trial.loss, "trials": trial.trials}
        fits = [tirc.fit(text, x, y, **options) for text in trial.formulas]
        p, statistics = tirc.compare(*fits)[0].p, fit_of(fits[1]).statistics_for("compare")
        is_flagged = statistics.noise.dispersion > 1 if statistics.loss.is_counted else np.nan
        found.append({"p < 0.05": p < 0.05, "p < 0.01": p < 0.01, "overdispersed": is_flagged})
    return pd.DataFrame(found).mean()


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--only", choices=["intervals", "tests"])
    args = parser.parse_args()
    for part, simulate, cases in (("intervals", simulated, CASES), ("tests", tested, TESTS)):
        if args.only in (None, part):
            runs = (delayed(simulate)(case, args.simulations) for case in cases.values())
            table = pd.DataFrame(Parallel(args.jobs, batch_size=1)(runs), index=cases)
            print(table.to_string(float_format="{:.1%}".format, na_rep="-"))


if __name__ == "__main__":
    main()
