"""What each part of the default search contributes: the same runs, with one part left out."""

import argparse
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import tirc
from tirc._search import presets as all_presets

from .datasets import LARGE, SEEDS, cached_names, load, scores, split
from .equations import Equation, is_the_law, read_equations, sample
from .jobs import read_records, record_path, run_jobs, write_record

CHANGES = {
    "nothing": {},
    "growth operators": {"growth_operators": False, "crossover_rate": 0.3, "mutation_rate": 0.7},
    "guards and risks": {"charge_risks": False},
    "structure in the loss": {"structure_weight": 0.0},
    "centred and refined fit": {"refine": False},
    "first guesses": {"first_guesses": False},
}
OTHER_PICK = "the mdl pick"  # shares the runs of "nothing", and picks by accuracy
FEW_ROWS, NOISE = 100, 0.05  # of a law; the noise is of y's standard deviation
MOST_CONSTANTS = 6  # more would hold a law only among spare terms


def picks(change: str, X: ArrayLike, y: ArrayLike, seed: int) -> dict[str, tirc.Model]:
    presets = all_presets.PRESETS  # through the module: a worker gets mere copies of our globals
    presets["trial"] = lambda *shape: replace(presets["default"](*shape), **CHANGES[change])
    result = tirc.evolve(X, y, preset="trial", seed=seed, n_threads=1)
    return ({OTHER_PICK: result.front[-1]} if change == "nothing" else {}) | {change: result.best}


def run_case(change: str, case: str | Equation, seed: int, folder: Path, out: Path) -> None:
    """A case is the name of a data set, or a law."""
    if isinstance(case, str):
        X, X_test, y, y_test = split(case, folder, seed)
        with warnings.catch_warnings(action="ignore"):
            records = {
                method: {
                    "dataset": case,
                    "size": model.size,
                    "r2": scores(y_test, model.predict(X_test))["r2"],
                }
                for method, model in picks(change, X, y, seed).items()
            }
    else:
        rng = np.random.default_rng(seed)
        X, y = sample(case, FEW_ROWS, rng)
        noisy = y + rng.normal(0, NOISE * y.std(), len(y))
        records = {
            method: {
                "dataset": case.name,
                "found": is_the_law(model, case, rng, (X, y))
                and len(model.constants) <= MOST_CONSTANTS,
            }
            for method, model in picks(change, X, noisy, seed).items()
        }
    for method, record in records.items():
        write_record(out, {"method": method, "seed": seed, **record})


def summary(runs: pd.DataFrame) -> pd.Series:
    laws = runs["found"].notna()
    sets = runs[~laws].assign(r2=runs["r2"].clip(lower=-10))
    medians = sets.groupby("dataset")[["r2", "size"]].median()
    friedman = medians.index.str.contains("_fri_")
    return pd.Series({
        "Friedman": medians["r2"][friedman].median(),
        "others": medians["r2"][~friedman].median(),
        "mean R², at least 0": sets["r2"].clip(lower=0).mean(),
        "runs below 0": (sets["r2"] < 0).sum(),
        "size": medians["size"].median(),
        "noisy laws found": runs["found"][laws].astype(float).mean(),
        "seeds": runs["seed"].nunique(),
    })  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("data", type=Path, help="the cache folder of the pmlb package")
    parser.add_argument("equations", type=Path, help="as for benchmarks.laws")
    parser.add_argument("--out", type=Path, default=Path("results/ablation"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--every", type=int, default=3, help="takes every so many equations")
    parser.add_argument("--changes", nargs="+", choices=CHANGES, default=CHANGES)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    cases = {n: n for n in cached_names(args.data) if len(load(n, args.data)[1]) <= LARGE}
    equations = read_equations(args.equations)[:: args.every]
    cases |= {equation.name: equation for equation in equations}
    jobs = [
        (change, case, seed, args.data, args.out)
        for seed in SEEDS[: args.seeds]
        for name, case in cases.items()
        for change in args.changes
        if not record_path(args.out, change, name, seed).exists()
    ]
    run_jobs(run_case, jobs, args.jobs)
    table = read_records(args.out).groupby("method").apply(summary, include_groups=False)
    print(
        table.reindex([*CHANGES, OTHER_PICK])
        .dropna(how="all")
        .rename_axis("left out")
        .round(4)
        .to_string()
    )


if __name__ == "__main__":
    main()
