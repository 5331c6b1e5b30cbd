"""How often 95% intervals hold the truth, in simulations of known laws."""

import argparse
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm, t

import tirc


class Case(NamedTuple):
    formula: str
    truth: dict[str, float]
    x: np.ndarray
    noise: float
    option: str = "squared"  # a loss, or "sigma"


ENZYME, DECAY = (
    ("V*x0/(K + x0)", {"V": 212, "K": 0.064}),
    ("a + b*exp(-x0/c)", {"a": 20, "b": 80, "c": 400}),
)
CASES = {
    "enzyme, 12 rows": Case(*ENZYME, np.geomspace(0.02, 1.1, 12), 10),
    "decay": Case(*DECAY, np.linspace(60, 3060, 50), 1),
    "damped wave": Case(
        "a*exp(-b*x0)*sin(c*x0)", {"a": 3, "b": 0.4, "c": 7}, np.linspace(0, 6, 80), 0.2
    ),
    "enzyme, sigma": Case(*ENZYME, np.geomspace(0.02, 1.1, 12), 8, "sigma"),
    "power, relative": Case(
        "a*x0**b", {"a": 3, "b": -2}, np.geomspace(1, 1e4, 40), 0.1, "relative"
    ),
    "decay, huber": Case(*DECAY, np.linspace(60, 3060, 100), 1, "huber"),
}


def one_simulation(case: Case, curve: np.ndarray, rng: np.random.Generator) -> dict[str, float]:
    y, again = curve + rng.normal(size=(2, len(curve))) * case.noise * (
        curve if case.option == "relative" else 1
    )
    options = {"sigma": case.noise} if case.option == "sigma" else {"loss": case.option}
    law = tirc.fit(case.formula, case.x, y, start=case.truth, **options)
    quantile = (norm if case.option == "sigma" else t(len(y) - len(case.truth))).ppf(0.975)
    misses = [abs(law.constants[n] - true) / law.errors[n] for n, true in case.truth.items()]
    shares = {"constants": np.mean(np.less(misses, quantile))}
    for name, kind, values in (("curve", "mean", curve), ("new rows", "prediction", again)):
        low, high = law.interval(case.x, kind=kind)
        shares[name] = np.mean((low <= values) & (values <= high))
    return shares


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.coverage", description=__doc__)
    parser.add_argument("--simulations", type=int, default=1000)
    args, rng, table = parser.parse_args(), np.random.default_rng(0), {}
    with warnings.catch_warnings(action="ignore"):
        for name, case in CASES.items():
            curve = tirc.fit(case.formula, case.x, case.x, fixed=case.truth).predict(case.x)
            runs = (one_simulation(case, curve, rng) for _ in range(args.simulations))
            table[name] = pd.DataFrame(runs).mean()
    print(pd.DataFrame(table).T.to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
