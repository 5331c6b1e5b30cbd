"""The speed and memory of `tirc.evolve`, as ratios within one run. Use an idle machine."""

import argparse
import itertools
import multiprocessing
import os
import pickle
import resource
import signal
import subprocess
import sys
import time
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from threadpoolctl import threadpool_limits

import tirc
from tirc._search.threads import score_children

from .datasets import LARGE, SEEDS, cached_names, load, scores, split
from .jobs import read_records, record_path, run_jobs, write_record

# From 80 to 750 training rows and from 4 to 50 features; half real, half synthetic.
VARIED_SETS = [
    "210_cloud", "195_auto_price", "1027_ESL", "547_no2",
    "635_fri_c0_250_10", "582_fri_c1_500_25", "612_fri_c1_1000_5", "622_fri_c2_1000_50",
]  # fmt: skip
DEFAULT, WIDE, OPERON, FORMER = "default auto", "wide auto", "pyoperon 500000", "former auto"
FULL = "default 500"  # as many generations as the former release runs
# Each is a system and its budget: generations for tirc, and evaluations for pyoperon.
METHODS = [
    "default 10", "default 30", DEFAULT, FULL, "wide 10", "wide 30", WIDE,
    "pyoperon 15000", "pyoperon 100000", OPERON,
]  # fmt: skip
FORMER_METHODS = ["former 30", FORMER]


def friedman(rows: int, features: int = 10) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.random((rows, features))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    return X, y + 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(size=rows)


def seconds(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return time.perf_counter() - started


def ratio(first: Callable[[], object], second: Callable[[], object]) -> str:
    """Of the best of three times, taken in turns so that both meet the same machine."""
    a, b = np.min([(seconds(first), seconds(second)) for _ in range(3)], axis=0)
    return f"{a / b:.2f} ({a:.2f} s / {b:.2f} s)"


def search(data: tuple[np.ndarray, np.ndarray], **options: object) -> Callable[[], tirc.Result]:
    return partial(tirc.evolve, *data, **{"seed": 0, "n_threads": 1, "progress": False} | options)


def run_method(method: str, dataset: str, seed: int, args: argparse.Namespace, out: Path) -> None:
    system, budget = method.split()
    data = split(dataset, args.data, seed)
    if system == "pyoperon":
        from .operon import fit_operon

        started = time.process_time()
        predict = fit_operon(data.X, data.y, seed, int(budget))
        spent, predictions = time.process_time() - started, predict(data.X_test)
    else:
        options = {"seed": seed, "generations": None if budget == "auto" else int(budget)}
        options["preset"] = "wide" if system == "wide" else "default"
        folder = args.former if system == "former" else Path(tirc.__file__).parents[1]
        spent, predictions = search_in(folder, data[:3], options)
    r2 = scores(data.y_test, predictions)["r2"]
    write_record(out, {"method": method, "dataset": dataset, "seed": seed, "cpu": spent, "r2": r2})


def run_methods(
    methods: list[str], sets: list[str], seeds: int, args: argparse.Namespace, out: Path
) -> pd.DataFrame:
    jobs = [
        (method, dataset, seed, args, out)
        for seed, dataset, method in itertools.product(SEEDS[:seeds], sets, methods)
        if not record_path(out, method, dataset, seed).exists()
    ]
    run_jobs(run_method, jobs, workers=1)
    return read_records(out)


def search_in(folder: Path, data: tuple, options: dict) -> tuple[float, np.ndarray]:
    """The CPU seconds and the test predictions of the tirc that is built in the folder."""
    code = (
        "import pickle, sys, time, tirc; (X, X_test, y), options = pickle.load(sys.stdin.buffer); "
        "tirc.evolve(X, y, population=2, generations=0); started = time.process_time(); "
        "result = tirc.evolve(X, y, n_threads=1, **options); "
        "spent = time.process_time() - started; "
        "pickle.dump((spent, result.predict(X_test)), sys.stdout.buffer)"
    )
    done = subprocess.run(
        [sys.executable, "-c", code], input=pickle.dumps((data, options)), cwd=folder,
        capture_output=True, check=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )  # fmt: skip
    return pickle.loads(done.stdout)


def against_operon(args: argparse.Namespace) -> None:
    methods = METHODS + FORMER_METHODS * bool(args.former)
    records = run_methods(methods, VARIED_SETS, 1, args, args.out / "varied")
    cpu = records.pivot(index="dataset", columns="method", values="cpu")
    table = cpu[[DEFAULT, WIDE, OPERON]].assign(
        over_default=cpu[OPERON] / cpu[DEFAULT], over_wide=cpu[OPERON] / cpu[WIDE]
    )
    if args.former:
        table["former_over_default"] = cpu[FORMER] / cpu[DEFAULT]
        table["former_over_full"] = cpu[FORMER] / cpu[FULL]
    table.loc["median"] = table.median()
    print(table.round(2).to_string())
    medians = records.groupby("method")[["cpu", "r2"]].median().loc[methods]
    print(medians.round(3).to_string())
    draw_tradeoff(medians, args.out / "tradeoff.png")


def large_sets(args: argparse.Namespace) -> None:
    """Against the earlier release."""
    if not args.former:
        return
    sets = [name for name in cached_names(args.data) if len(load(name, args.data)[1]) > LARGE]
    records = run_methods([DEFAULT, FORMER], sets, args.large_seeds, args, args.out / "large")
    table = records.pivot_table(["cpu", "r2"], "dataset", "method", "median")
    table["faster"] = table["cpu", FORMER] / table["cpu", DEFAULT]
    total = table["cpu"].sum()
    table.loc["median"] = table.median()
    print(table.round(4).to_string(), f"\nIn all: {total[FORMER] / total[DEFAULT]:.2f}")


def draw_tradeoff(medians: pd.DataFrame, path: Path) -> None:
    figure, axes = pyplot.subplots(figsize=(6.4, 4), layout="constrained")
    for system, points in medians.groupby(lambda method: method.split()[0], sort=False):
        budgets = ", ".join(method.split()[1] for method in points.index)
        unit = "evaluations" if system == "pyoperon" else "generations"
        axes.plot(points["cpu"], points["r2"], "o-", label=f"{system}: {budgets} {unit}")
    axes.set(xscale="log", xlabel="median CPU seconds", ylabel="median test R²")
    axes.margins(0.1)
    figure.legend(loc="outside lower center", ncols=2, fontsize=8)
    figure.savefig(path, dpi=110)


def threads(args: argparse.Namespace) -> None:
    for preset, rows in itertools.product(("default", "wide"), (750, 10_000)):
        one, two = (
            search(friedman(rows), preset=preset, generations=40, n_threads=n) for n in (1, 2)
        )
        print(f"{preset}, {rows:,} rows, one thread / two:", ratio(one, two))


def constraints(args: argparse.Namespace) -> None:
    known = {"y_range": (0, None), "monotonic": {3: 1, 4: 1}, "domain": {3: (0, 2)}}
    for preset in ("default", "wide"):
        free, held = (
            search(friedman(300), preset=preset, generations=100, **own) for own in ({}, known)
        )
        print(f"{preset}, constrained / free:", ratio(held, free))


def scaling(args: argparse.Namespace) -> None:
    base = search(friedman(1000))
    print("10,000 rows / 1,000:", ratio(search(friedman(10_000)), base))
    print("100 features / 10:", ratio(search(friedman(1000, 100)), base))


def peak_megabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024


def measure_a_million_rows() -> str:
    data = friedman(1_000_000)
    with open("/proc/self/statm") as status:
        before = int(status.read().split()[1]) * resource.getpagesize() / 2**20
    whole = seconds(search(data, n_threads=None))
    limited = seconds(search(data, n_threads=None, max_time=2))
    pressed = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it

    def press_ctrl_c(running: tirc.Search) -> None:
        if running.generation == 20:
            pressed.append(time.perf_counter())
            signal.raise_signal(signal.SIGINT)

    with warnings.catch_warnings(action="ignore"):
        search(data, n_threads=None, callback=press_ctrl_c)()
    return (
        f"1,000,000 × 10: {whole:.1f} s and {peak_megabytes() - before:.0f} MB beyond the data; "
        f"with max_time=2, {limited:.1f} s; {time.perf_counter() - pressed[0]:.2f} s after Ctrl-C"
    )


def million(args: argparse.Namespace) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:  # for its own peak
        print(fresh.submit(measure_a_million_rows).result())


def phases(args: argparse.Namespace) -> None:
    """Where a generation's time goes."""
    for rows in (100, 750, 10_000):
        engine = tirc.Search(*friedman(rows), seed=0, n_threads=1)._populations.all[0].engine
        spent: Counter[str] = Counter()
        for generation in range(1, 501):
            spent["variation"] += seconds(partial(engine.breed, 0, generation))
            spent["terms and fits"] += seconds(partial(score_children, engine, np.inf))
            spent["survival"] += seconds(partial(engine.survive, False))
        shares = (f"{name} {value / spent.total():.0%}" for name, value in spent.items())
        print(f"{rows} rows, {spent.total() * 2:.1f} ms a generation:", ", ".join(shares))


PARTS = {
    part.__name__: part
    for part in (against_operon, large_sets, threads, constraints, scaling, million, phases)
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.evolve", description=__doc__)
    parser.add_argument("data", type=Path, help="the cache folder of the pmlb package")
    parser.add_argument("--out", type=Path, default=Path("results/evolve"))
    parser.add_argument("--former", type=Path, help="a built checkout of an earlier release")
    parser.add_argument("--large-seeds", type=int, default=3)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    with threadpool_limits(1):
        for name in args.parts:
            PARTS[name](args)


if __name__ == "__main__":
    main()
