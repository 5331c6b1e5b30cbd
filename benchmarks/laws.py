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
from .presets import changed

OUTLIER_SIZES = (3, 10)  # in y's standard deviations
BASE_UNITS = ("m", "s", "kg", "K", "V")


class Trial(NamedTuple):
    system: str  # a preset, or pyoperon
    noise: float  # as a share of y's standard deviation, or if `proportional` of y
    proportional: bool
    outliers: float  # the share of the rows
    loss: str | None
    idle: int
    rows: int | None
    units: bool
    without_catalogue: bool

    def __str__(self) -> str:
        details = (f"{name} {value}" for name, value in list(self._asdict().items())[2:] if value)
        return ", ".join([self.system, f"noise {self.noise:g}", *details])


def read_units(path: Path) -> dict[str, dict]:
    """The options that give each equation's units."""

    def unit(exponents: str) -> str:
        return "*".join(
            f"{u}**{k}" for u, k in zip(BASE_UNITS, exponents.split(","), strict=True) if float(k)
        )

    return {
        name: {
            "units": {f.partition(":")[0]: unit(f.partition(":")[2]) for f in fields.split()},
            "y_units": unit(target),
        }
        for name, fields, target in pd.read_csv(path, sep="\t").to_numpy()
    }


def measured(trial: Trial, clean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    y = clean + trial.noise * (clean if trial.proportional else clean.std()) * rng.normal(
        size=len(clean)
    )
    spoiled = rng.choice(len(y), round(trial.outliers * len(y)), replace=False)
    y[spoiled] += (
        clean.std() * rng.uniform(*OUTLIER_SIZES, len(spoiled)) * rng.choice([-1, 1], len(spoiled))
    )
    return y


def run_trial(trial: Trial, equation: Equation, units: dict, seed: int, out: Path) -> None:
    rng = np.random.default_rng([seed, zlib.crc32(equation.name.encode())])
    equation = with_idle_columns(equation, trial.idle)
    X, clean = sample(equation, trial.rows or equation.rows, rng)
    y, started = measured(trial, clean, rng), time.process_time()
    if trial.system == "pyoperon":
        from .operon import operon_formula

        best = operon_formula(X, y, seed)
    else:
        # Relative errors have no meaning for a y of both signs.
        loss = None if trial.loss == "relative" and y.min() * y.max() <= 0 else trial.loss
        with changed(trial.system, **{"catalogue": False} if trial.without_catalogue else {}):
            best = tirc.evolve(
                X, y, preset=trial.system, seed=seed, n_threads=1, loss=loss, **units
            ).best
    record = {"method": str(trial), "dataset": equation.name, "seed": seed}
    record["seconds"] = time.process_time() - started
    is_clean = np.array_equal(y, clean) and trial.system != "pyoperon"
    holds_law = is_the_law(best, equation, rng, None if is_clean else (X, clean))
    record |= {"found": holds_law and is_plain_enough(best, equation), "holds the law": holds_law}
    write_record(out, record | {"formula": str(best), "law": equation.formula})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.laws", description=__doc__)
    add = parser.add_argument
    add("equations", type=Path, help="TSV: name, formula, ranges, and for curves constants")
    add("--out", type=Path, default=Path("results/laws"))
    add("--systems", nargs="+", default=["default"], help="presets, or pyoperon")
    add("--noise", nargs="+", type=float, default=[0], help="shares of y's standard deviation")
    add("--proportional", action="store_true", help="the noise is a share of y itself")
    add("--outliers", type=float, default=0, help="the share of the rows that are far off")
    add("--loss")
    add("--idle", type=int, default=0, help="columns that have no effect")
    add("--rows", type=int, help="in place of 300, or of 200 for curves")
    add("--units", type=Path, help="TSV: name, units, target_units")
    add("--without-catalogue", action="store_true", help="no standard curve competes")
    add("--seeds", nargs="+", type=int, default=SEEDS[:1])
    add("--every", type=int, default=1, help="takes every so many equations")
    add("--jobs", type=int, default=1)
    args = parser.parse_args()
    out, units = args.out / args.equations.stem, read_units(args.units) if args.units else {}
    details = args.proportional, args.outliers, args.loss, args.idle, args.rows, bool(units)
    details += (args.without_catalogue,)
    jobs = [
        (trial, equation, units.get(equation.name, {}), seed, out)
        for seed in args.seeds
        for trial in (
            Trial(system, noise, *details) for system in args.systems for noise in args.noise
        )
        for equation in read_equations(args.equations)[:: args.every]
        if not record_path(out, str(trial), equation.name, seed).exists()
    ]
    run_jobs(run_trial, jobs, args.jobs)
    groups = read_records(out).groupby("method")
    table = groups[["found", "holds the law"]].sum().assign(of=groups.size())
    print(table.assign(seconds=groups["seconds"].median().round(1)).to_string())


if __name__ == "__main__":
    main()
