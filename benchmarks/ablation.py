"""What each part of a search contributes: the same runs, with one part left out."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import tirc
from tirc._search.operators import Edits, Moves, Shapes

from .datasets import LARGE, SEEDS, cached_names, load, scores, split
from .equations import Equation, is_the_law, read_equations, sample
from .jobs import read_records, record_path, run_jobs, write_record
from .presets import changed

CHANGES = {
    "default": {
        "nothing": {},
        "growth operators": {
            "growth_operators": False, "crossover_rate": 0.3, "mutation_rate": 0.7,
        },
        "guards and risks": {"charge_risks": False},
        "structure in the loss": {"structure_weight": 0.0},
        "the centred regression": {"centred_regression": False},
    },
    "wide": {
        "nothing": {},
        "tuned children": {"tuned_share": 0.0},
        "guards and risks": {"charge_risks": False},
        "the catalogue": {"catalogue": False},
        "the price of a unit": {"unit_bound_nats": 0.0},
        "new terms": {"move_odds": Moves(add_new_term=0, replace_term=0)},
        "edited copies": {"move_odds": Moves(add_edited_term=0)},
        "fitted exponents": {"move_odds": Moves(fit_exponents=0)},
        "joining": {"move_odds": Moves(join_terms=0)},
        "dropping, growing and retuning": {"move_odds": Moves(drop_term=0, grow=0, retune=0)},
        "summands and shifts": {"edit_odds": Edits(add_summand=0, shift=0)},
        "freeing and holding": {"edit_odds": Edits(free_value=0, hold_value=0)},
        "swaps and wraps": {"edit_odds": Edits(swap_variable=0, change_function=0, wrap=0)},
        "peaks and sigmoids": {"shape_odds": Shapes(gaussian=0, lorentzian=0, logistic=0)},
        "kinks": {"shape_odds": Shapes(kink=0)},
    },
}  # fmt: skip
OTHER_PICK = "the mdl pick"  # shares the runs of "nothing", and picks by accuracy
FEW_ROWS, NOISE = 100, 0.05  # of a law; the noise is of y's standard deviation
MOST_CONSTANTS = 6  # more would hold a law only among spare terms


def picks(
    preset: str, change: str, X: ArrayLike, y: ArrayLike, seed: int
) -> dict[str, tirc.Formula]:
    with changed(preset, **CHANGES[preset][change]):
        result = tirc.evolve(X, y, preset=preset, seed=seed, n_threads=1)
    return ({OTHER_PICK: result.front[-1]} if change == "nothing" else {}) | {change: result.best}


def run_case(
    preset: str, change: str, case: str | Equation, seed: int, folder: Path, out: Path
) -> None:
    """A case is the name of a data set, or a law."""
    started = time.process_time()
    if isinstance(case, str):
        X, X_test, y, y_test = split(case, folder, seed)
        with warnings.catch_warnings(action="ignore"):
            records = {
                method: {
                    "dataset": case,
                    "size": model.size,
                    "r2": scores(y_test, model.predict(X_test))["r2"],
                }
                for method, model in picks(preset, change, X, y, seed).items()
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
            for method, model in picks(preset, change, X, noisy, seed).items()
        }
    for method, record in records.items():
        write_record(
            out,
            {"method": method, "seed": seed, "seconds": time.process_time() - started, **record},
        )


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
        "seconds": runs["seconds"].mean(),
        "seeds": runs["seed"].nunique(),
    })  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.ablation", description=__doc__)
    parser.add_argument("data", type=Path, help="the cache folder of the pmlb package")
    parser.add_argument("equations", type=Path, help="as for benchmarks.laws")
    parser.add_argument("--out", type=Path, default=Path("results/ablation"))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--every", type=int, default=3, help="takes every so many equations")
    parser.add_argument("--preset", choices=CHANGES, default="default")
    parser.add_argument("--sets-every", type=int, default=1, help="takes every so many sets")
    parser.add_argument("--changes", nargs="+", help="of those in CHANGES")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    names = [name for name in cached_names(args.data) if len(load(name, args.data)[1]) <= LARGE]
    cases, out = {name: name for name in names[:: args.sets_every]}, args.out / args.preset
    equations = read_equations(args.equations)[:: args.every]
    cases |= {equation.name: equation for equation in equations}
    jobs = [
        (args.preset, change, case, seed, args.data, out)
        for seed in SEEDS[: args.seeds]
        for name, case in cases.items()
        for change in args.changes or CHANGES[args.preset]
        if not record_path(out, change, name, seed).exists()
    ]
    run_jobs(run_case, jobs, args.jobs)
    table = read_records(out).groupby("method").apply(summary, include_groups=False)
    print(
        table.reindex([*CHANGES[args.preset], OTHER_PICK])
        .dropna(how="all")
        .rename_axis("left out")
        .round(4)
        .to_string()
    )


if __name__ == "__main__":
    main()
