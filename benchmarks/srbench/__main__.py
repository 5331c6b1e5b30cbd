"""Runs SRBench's protocol on tirc's presets, and reports on the records."""

import argparse
from pathlib import Path

from tirc._search.presets import PRESETS

from ..datasets import LARGE, SEEDS, cached_names, load
from ..jobs import record_path, run_jobs
from .protocol import run_presets

PAPER = ["tirmoo", "tirmoo-points", "tirmoo-select", "tirmoo-sel-points", "tir", "tir-points"]


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.srbench", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="the cache folder of the pmlb package")
    add("--out", type=Path, default=Path("results/srbench"), help="for records and the report")
    add("--presets", nargs="*", choices=PRESETS, default=PAPER, help="none: only report")
    add("--sets", nargs="+", help="PMLB's names; by default, all that are in the cache")
    add("--seeds", type=int, default=3, help="how many of SRBench's ten")
    add("--large-seeds", type=int, default=1, help=f"the same, on sets above {LARGE} rows")
    add("--jobs", type=int, default=1, help="processes")
    add("--published", type=Path, help="CSV: algorithm, dataset, r2_test, model_size, seconds")
    add("--generations", type=int, help="for a quick trial; the protocol takes the preset's")
    return parser.parse_args()


def main() -> None:
    args = parse()
    names = args.sets or cached_names(args.data)
    if not names:
        raise SystemExit(f"{args.data} holds no data sets; name some with --sets")
    rows = {name: len(load(name, args.data)[1]) for name in names}
    options, jobs = {"generations": args.generations}, []
    for name in sorted(names, key=rows.__getitem__):
        for seed in SEEDS[: args.large_seeds if rows[name] > LARGE else args.seeds]:
            missing = [p for p in args.presets if not record_path(args.out, p, name, seed).exists()]
            if missing:
                jobs.append((missing, name, seed, args.data, args.out, options))
    run_jobs(run_presets, jobs, args.jobs)

    from .report import report  # the plotting libraries are slow to import

    report(args.out, args.published)


if __name__ == "__main__":
    main()
