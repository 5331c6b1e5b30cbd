"""NIST's curves by search alone: how close the pick comes, and how well it extrapolates."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tirc

from .datasets import SEEDS
from .jobs import read_records, record_path, run_jobs, write_record
from .nist_data import NistProblem, read_problems

FITTED_SHARE = 0.8  # of the rows, by rising x
METHOD = "default"


def rmse(formula: tirc.Formula, X: pd.DataFrame, y: np.ndarray) -> float:
    return float(np.nan_to_num(np.sqrt(np.mean((formula.predict(X) - y) ** 2)), nan=np.inf))


def known_constraints(problem: NistProblem) -> dict | None:
    """The domain, the sign of the slope and the range of a certified curve that is monotonic."""
    x = problem.X["x"]
    curve = tirc.fit(problem.formula, problem.X, problem.y, fixed=problem.constants)
    values = curve.predict(np.linspace(x.min(), x.max(), 2000))
    if len(set(signs := np.sign(np.diff(values)))) > 1:
        return None
    return {
        "domain": {"x": (x.min(), x.max())},
        "monotonic": {"x": int(signs[0])},
        "y_range": (values.min(), values.max()),
    }


def extrapolation(problem: NistProblem, seed: int, **options: object) -> float:
    """The pick's error beyond the fitted rows, over that of NIST's model fitted likewise."""
    near, far = np.split(
        np.argsort(problem.X["x"].to_numpy(), kind="stable"), [int(FITTED_SHARE * len(problem.y))]
    )
    X, y = problem.X.iloc[near], problem.y[near]
    best = tirc.evolve(X, y, preset=METHOD, seed=seed, n_threads=1, **options).best
    accepted = tirc.fit(problem.formula, X, y, start=problem.constants)
    own, peer = (rmse(formula, problem.X.iloc[far], problem.y[far]) for formula in (best, accepted))
    return own / peer


def run_problem(problem: NistProblem, seed: int, out: Path) -> None:
    with warnings.catch_warnings(action="ignore"):
        best = tirc.evolve(problem.X, problem.y, preset=METHOD, seed=seed, n_threads=1).best
        record = {
            "method": METHOD,
            "dataset": problem.name,
            "seed": seed,
            "squares": rmse(best, problem.X, problem.y) ** 2 * len(problem.y) / problem.squares,
            "more constants": len(best.constants) - len(problem.constants),
        }
        if list(problem.X) == ["x"]:
            record["extrapolation"] = extrapolation(problem, seed)
            if constraints := known_constraints(problem):
                record["with constraints"] = extrapolation(problem, seed, **constraints)
    write_record(out, record | {"formula": f"{best:.4}"})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.nist_search", description=__doc__)
    parser.add_argument("data", type=Path, help="as for benchmarks.nist")
    parser.add_argument("--out", type=Path, default=Path("results/nist_search"))
    parser.add_argument("--seed", type=int, default=SEEDS[0])
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    # The Lanczos curves are generated without noise, and no search can tell their three decays.
    jobs = [
        (problem, args.seed, args.out)
        for problem in read_problems(args.data)
        if not problem.name.startswith("Lanczos")
        and not record_path(args.out, METHOD, problem.name, args.seed).exists()
    ]
    run_jobs(run_problem, jobs, args.jobs)
    table = read_records(args.out).set_index("dataset").drop(columns=["method", "seed"])
    table.loc["median"] = table.median(numeric_only=True)
    print(table.round(2).to_string(na_rep="", max_colwidth=80))


if __name__ == "__main__":
    main()
