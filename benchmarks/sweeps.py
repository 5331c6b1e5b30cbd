"""Laws of two columns, measured in a few dense sweeps, each with a smooth drift of its own."""

import argparse
import time
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tirc

from .datasets import SEEDS, scores
from .equations import MATHS
from .jobs import read_records, record_path, run_jobs, write_record

ROWS_PER_SWEEP, NOISE = 120, 0.001  # of y's standard deviation
SPARE_CONSTANTS, LEAST_R2 = 3, 0.99


class Law(NamedTuple):
    formula: str  # x is swept, and s is set for each sweep
    x: tuple[float, float]
    s: tuple[float, float]
    constants: int


# Textbook forms, with model-chosen constants and ranges.
LAWS = {
    "pump": Law("12*s**2 - 0.8*x**2 + 0.9*s*x", (0, 3), (0.8, 1.1), 3),
    "ideal gas": Law("8.314*s/x", (1, 5), (250, 450), 1),
    "van der Waals": Law("8.314*s/(x - 0.3) - 900/x**2", (1, 5), (300, 450), 3),
    "resistor": Law("x*100*(1 + 0.004*s)", (0, 2), (0, 200), 2),
    "enzyme": Law("5*s*x/(2 + x)", (0.1, 15), (1, 4), 2),
    "inhibitor": Law("9*x/(1.5*(1 + s/2) + x)", (0.1, 15), (0, 8), 3),
    "decay": Law("7*exp(-0.3*s*x)", (0, 6), (0.5, 3), 2),
    "cooling": Law("20 + (s - 20)*exp(-x/40)", (0, 120), (50, 100), 3),
    "capacitor": Law("s*(1 - exp(-x/2.2))", (0, 8), (3, 12), 2),
    "drag": Law("0.4*s*x**2", (1, 30), (0.5, 2), 1),
    "creep": Law("0.02*s**1.6*x**0.33", (1, 100), (10, 40), 3),
    "diffusion": Law("3*sqrt(s*x)", (0.5, 50), (1, 6), 1),
    "throw": Law("s*x - 4.9*x**2", (0, 2), (10, 20), 2),
    "Langmuir": Law("4*x*s/(1 + x*s)", (0.05, 6), (0.3, 3), 2),
    "Curie": Law("2*tanh(1.3*x/s)", (0, 8), (2, 10), 2),
    "transistor": Law("0.5*(s - 1)**2*(1 + 0.05*x)", (4, 15), (2, 4), 3),
    "beam": Law("0.01*s*x**2*(9 - x)", (0, 3), (1, 5), 2),
    "Arrhenius": Law("2e4*x*exp(-3000/s)", (0.1, 2), (300, 380), 2),
    "Nernst": Law("0.8 + 8.6e-5*s*log(x)", (0.01, 10), (280, 600), 2),
    "low pass": Law("1/sqrt(1 + (x*s)**2)", (0, 10), (0.2, 1.5), 2),
    "spring": Law("30*x + 4*x**3 + 9.8*s", (-2, 2), (0, 6), 3),
    "growth": Law("s/(1 + 20*exp(-0.8*x))", (0, 10), (2, 8), 3),
}


def swept(name: str, seed: int) -> tuple[pd.DataFrame, np.ndarray, np.ndarray]:
    """The rows, the law's values, and those with 1 to 5% of drift: three slow sines to a sweep."""
    law, rng = LAWS[name], np.random.default_rng([seed, zlib.crc32(name.encode())])
    count, along = rng.integers(3, 9), np.linspace(0, 1, ROWS_PER_SWEEP)
    x, s = np.meshgrid(np.linspace(*law.x, ROWS_PER_SWEEP), np.linspace(*law.s, count))
    X = pd.DataFrame({"x": x.ravel(), "s": s.ravel()})
    clean = eval(law.formula, MATHS | {column: X[column].to_numpy() for column in X})
    periods, phases = rng.uniform(0.3, 2, (count, 3, 1)), rng.random((count, 3, 1))
    drift = np.sin(2 * np.pi * (periods * along + phases)).sum(axis=1).ravel()
    errors = rng.uniform(0.01, 0.05) * drift / drift.std() + NOISE * rng.normal(size=len(X))
    return X, clean, clean + clean.std() * errors


def is_found(pick: tirc.Formula, name: str, X: pd.DataFrame, clean: np.ndarray) -> bool:
    is_short = len(pick.constants) <= LAWS[name].constants + SPARE_CONSTANTS
    return is_short and scores(clean, pick.predict(X))["r2"] >= LEAST_R2


def run(name: str, seed: int, out: Path) -> None:
    (X, clean, y), started = swept(name, seed), time.process_time()
    pick = tirc.evolve(X, y, seed=seed, n_threads=1).best
    record = {"method": "default", "dataset": name, "seed": seed, "formula": f"{pick:.3}"}
    record |= {"found": is_found(pick, name, X, clean), "seconds": time.process_time() - started}
    write_record(out, record)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.sweeps", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/sweeps"))
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:1])
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [(name, seed, args.out) for seed in args.seeds for name in LAWS]
    missing = [job for job in jobs if not record_path(args.out, "default", *job[:2]).exists()]
    run_jobs(run, missing, args.jobs)
    records = read_records(args.out)
    print(records[["dataset", "found", "formula"]].to_string(index=False, max_colwidth=80))
    print(f"Found: {records['found'].sum()} of {len(records)}")


if __name__ == "__main__":
    main()
