"""The search and the global fit on measured sets with groups, beside the accepted law."""

import argparse
import time
import warnings
from pathlib import Path

import pandas as pd

import tirc
from tirc._results.formula import fit_of

from ..jobs import read_records, record_path, run_jobs, write_record
from . import sets
from .sets import Measured


def run_set(own: Measured, seed: int, out: Path) -> None:
    rows = own.rows.sort_values(["group", "x"], kind="stable")
    is_test = rows.groupby("group").cumcount() % 4 == 2
    train, test = rows[~is_test], rows[is_test]
    warnings.simplefilter("ignore")
    alone = pd.concat(
        pd.Series(sets.fit_law(own.law, train[train["group"] == label]).predict(part), part.index)
        for label, part in test.groupby("group")
    )
    error, started = sets.rmse(alone[test.index].to_numpy(), test["y"]), time.process_time()
    best = tirc.evolve(
        train[["x", "group"]], train["y"], groups="group", seed=seed, n_threads=1
    ).best
    record = {"method": "groups", "dataset": own.name, "seed": seed}
    record |= {"seconds": time.process_time() - started, "formula": fit_of(best).text_with_names()}
    joint = sets.fit_law(own.law, train, groups="group", shared="auto")
    for name, formula in {"search": best, "shared": joint}.items():
        record[name] = sets.clipped(sets.rmse(formula.predict(test), test["y"]) / error)
    write_record(out, record)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.measured.groups", description=__doc__)
    parser.add_argument("data", type=Path, help="a CSV file for each set, and index.tsv")
    parser.add_argument("--out", type=Path, default=Path("results/groups"))
    parser.add_argument("--seed", type=int, default=860)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [
        (own, args.seed, args.out)
        for own in sets.read_sets(args.data, "group")
        if not record_path(args.out, "groups", own.name, args.seed).exists()
    ]
    run_jobs(run_set, jobs, args.jobs)
    records = read_records(args.out).query(f"seed == {args.seed}").drop(columns=["method", "seed"])
    print(records.round(2).to_string(index=False, max_colwidth=80))
    print(records[["search", "shared"]].apply(sets.geometric_mean).round(3).to_string())
    print("Searches above 1.3:", (records["search"] > 1.3).sum())


if __name__ == "__main__":
    main()
