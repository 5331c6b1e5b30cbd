"""How often a search's pick is the law that made the data."""

import argparse
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tirc

from .datasets import SEEDS
from .equations import (
    Equation,
    is_plain_enough,
    is_the_law,
    read_equations,
    sample,
    with_idle_columns,
)
from .jobs import read_records, record_path, run_jobs, write_record


class Trial(NamedTuple):
    system: str  # a preset, or pyoperon
    noise: float  # as a share of y's standard deviation
    idle: int

    def __str__(self) -> str:
        return f"{self.system}, noise {self.noise:g}" + f", {self.idle} idle" * bool(self.idle)


def pick(trial: Trial, X: pd.DataFrame, y: np.ndarray, seed: int) -> tirc.Formula:
    if trial.system == "pyoperon":
        from .operon import operon_formula

        return operon_formula(X, y, seed)
    return tirc.evolve(X, y, preset=trial.system, seed=seed, n_threads=1).best


def run_trial(trial: Trial, equation: Equation, seed: int, out: Path) -> None:
    rng = np.random.default_rng([seed, zlib.crc32(equation.name.encode())])
    equation = with_idle_columns(equation, trial.idle)
    X, clean = sample(equation, equation.rows, rng)
    y = clean + trial.noise * clean.std() * rng.normal(size=len(clean))
    started = time.process_time()
    best = pick(trial, X, y, seed)
    spent = time.process_time() - started
    holds_law = is_the_law(
        best, equation, rng, (X, clean) if trial.noise or trial.system == "pyoperon" else None
    )
    record = {"method": str(trial), "dataset": equation.name, "seed": seed, "seconds": spent}
    record |= {"found": holds_law and is_plain_enough(best, equation), "holds the law": holds_law}
    write_record(out, record | {"formula": str(best), "law": equation.formula})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.laws", description=__doc__)
    add = parser.add_argument
    add("equations", type=Path, help="TSV: name, formula, ranges, and for curves constants")
    add("--out", type=Path, default=Path("results/laws"))
    add("--systems", nargs="+", default=["wide"], help="presets, or pyoperon")
    add("--noise", nargs="+", type=float, default=[0], help="shares of y's standard deviation")
    add("--idle", type=int, default=0, help="columns that have no effect")
    add("--seeds", nargs="+", type=int, default=SEEDS[:1])
    add("--only", nargs="+", help="the names of some equations")
    add("--jobs", type=int, default=1)
    args = parser.parse_args()
    out = args.out / args.equations.stem
    trials = [Trial(system, noise, args.idle) for system in args.systems for noise in args.noise]
    jobs = [
        (trial, equation, seed, out)
        for seed in args.seeds
        for trial in trials
        for equation in read_equations(args.equations)
        if not record_path(out, str(trial), equation.name, seed).exists()
        and equation.name in (args.only or [equation.name])
    ]
    run_jobs(run_trial, jobs, args.jobs)
    groups = read_records(out).groupby("method")
    table = groups[["found", "holds the law"]].sum().assign(of=groups.size())
    print(table.assign(seconds=groups["seconds"].median().round(1)).to_string())


if __name__ == "__main__":
    main()
