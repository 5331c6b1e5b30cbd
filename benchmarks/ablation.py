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

from . import feynman
from .datasets import LARGE, SEEDS, cached_names, load, scores, split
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
FEW_ROWS, NOISE = 100, 0.05  # an equation's second run; the noise is of y's standard deviation


def picks(change: str, X: ArrayLike, y: ArrayLike, seed: int) -> dict[str, tirc.Model]:
    presets = all_presets.PRESETS  # through the module: a worker gets mere copies of our globals
    presets["trial"] = lambda *shape: replace(presets["default"](*shape), **CHANGES[change])
    result = tirc.evolve(X, y, preset="trial", seed=seed, n_threads=1)
    return ({OTHER_PICK: result.front[-1]} if change == "nothing" else {}) | {change: result.best}


def run_case(change: str, case: str | dict, seed: int, folder: Path, out: Path) -> None:
    """A case is the name of a data set, or a Feynman equation."""
    if isinstance(case, str):
        name, (X, X_test, y, y_test), noisy = case, split(case, folder, seed), {}
    else:
        name, rng = case["name"], np.random.default_rng(seed)
        (X, y), (X_test, y_test) = feynman.sample(case, rng), feynman.sample(case, rng)
        noise = rng.normal(0, NOISE * y.std(), FEW_ROWS)
        noisy = picks(change, X[:FEW_ROWS], y[:FEW_ROWS] + noise, seed)
    for method, model in picks(change, X, y, seed).items():
        record = {"method": method, "dataset": name, "seed": seed, "size": model.size}
        with warnings.catch_warnings(action="ignore"):
            record["r2"] = scores(y_test, model.predict(X_test))["r2"]
            if noisy:
                record["exact"] = feynman.is_exact(model, X_test, y_test)
                record["true terms"] = feynman.has_true_terms(noisy[method], X_test, y_test)
        write_record(out, record)


def summary(runs: pd.DataFrame) -> pd.Series:
    laws = runs["dataset"].str.startswith("feynman")
    sets = runs[~laws].assign(r2=runs["r2"].clip(lower=-10))
    medians = sets.groupby("dataset")[["r2", "size"]].median()
    friedman = medians.index.str.contains("_fri_")
    return pd.Series({
        "Friedman": medians["r2"][friedman].median(),
        "others": medians["r2"][~friedman].median(),
        "mean R², at least 0": sets["r2"].clip(lower=0).mean(),
        "runs below 0": (sets["r2"] < 0).sum(),
        "size": medians["size"].median(),
        "Feynman exact": runs["exact"][laws].mean(),
        "true terms, noisy": runs["true terms"][laws].mean(),
    })  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("data", type=Path, help="the cache folder of the pmlb package")
    parser.add_argument("equations", type=Path, help="as for benchmarks.feynman")
    parser.add_argument("--out", type=Path, default=Path("results/ablation"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--every", type=int, default=3, help="takes every so many equations")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    cases = {n: n for n in cached_names(args.data) if len(load(n, args.data)[1]) <= LARGE}
    equations = pd.read_csv(args.equations, sep="\t").to_dict("records")[:: args.every]
    cases |= {equation["name"]: equation for equation in equations}
    jobs = [
        (change, case, seed, args.data, args.out)
        for seed in SEEDS[: args.seeds]
        for name, case in cases.items()
        for change in CHANGES
        if not record_path(args.out, change, name, seed).exists()
    ]
    run_jobs(run_case, jobs, args.jobs)
    table = read_records(args.out).groupby("method").apply(summary, include_groups=False)
    print(table.loc[[*CHANGES, OTHER_PICK]].rename_axis("left out").round(4).to_string())


if __name__ == "__main__":
    main()
