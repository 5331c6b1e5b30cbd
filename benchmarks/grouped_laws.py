"""How often a search of ten groups finds their common law, and what they share."""

import argparse
import re
import time
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd

import tirc
from tirc._results.formula import fit_of

from .datasets import SEEDS
from .equations import Equation, is_the_law, sample
from .jobs import read_records, record_path, run_jobs, write_record

GROUPS, ROWS = 10, 100


def drawn_group(law: dict, rng: np.random.Generator) -> Equation:
    """The law, with numbers for the group's own constants."""
    formula = law["formula"]
    for name, low, high in (field.split(":") for field in law["own"].split()):
        formula = re.sub(rf"\b{name}\b", f"({rng.uniform(float(low), float(high))})", formula)
    return Equation(law["name"], formula, law["ranges"])


def run_law(law: dict, noise: float, seed: int, out: Path) -> None:
    rng = np.random.default_rng([seed, zlib.crc32(law["name"].encode())])
    equations = [drawn_group(law, rng) for _ in range(GROUPS)]
    frames, curves = zip(*(sample(own, ROWS, rng) for own in equations), strict=True)
    X, clean, groups = pd.concat(frames), np.concatenate(curves), np.arange(GROUPS).repeat(ROWS)
    y = clean + noise * np.repeat([own.std() for own in curves], ROWS) * rng.normal(size=len(X))
    warnings.simplefilter("ignore")
    started = time.process_time()
    best = tirc.evolve(X, y, groups=groups, seed=seed, n_threads=1).best
    record = {"method": f"noise {noise}", "dataset": law["name"], "seed": seed}
    record |= {"seconds": time.process_time() - started, "formula": fit_of(best).text_with_names()}
    refitted, own = (
        best.refit(X, clean, groups=groups),
        sum("[0]" in name for name in best.constants),
    )
    record["found"] = own <= len(law["own"].split()) and all(
        is_the_law(refitted.of(label), equation, rng) for label, equation in enumerate(equations)
    )
    write_record(out, record)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.grouped_laws", description=__doc__)
    parser.add_argument("laws", type=Path, help="TSV: name, formula, ranges, own")
    parser.add_argument("--out", type=Path, default=Path("results/grouped_laws"))
    parser.add_argument("--noise", nargs="+", type=float, default=[0.01, 0.1])
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:5])
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [
        (law, noise, seed, args.out)
        for seed in args.seeds
        for noise in args.noise
        for law in pd.read_csv(args.laws, sep="\t").to_dict("records")
        if not record_path(args.out, f"noise {noise}", law["name"], seed).exists()
    ]
    run_jobs(run_law, jobs, args.jobs)
    runs = read_records(args.out)
    print(runs[~runs["found"]].round(1).to_string(index=False, max_colwidth=110))
    print(runs.groupby("method")[["found", "seconds"]].mean().round(3).to_string())


if __name__ == "__main__":
    main()
