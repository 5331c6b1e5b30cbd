"""The speed and memory of `tirc.evolve`, as ratios within one run. Use an idle machine."""

import argparse
import itertools
import multiprocessing
import signal
import time
import tracemalloc
import warnings
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, wait
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import pyplot
from threadpoolctl import threadpool_limits

import tirc
from tirc._search.threads import score_children

from .datasets import SEEDS, scores, split
from .jobs import read_records, record_path, run_jobs, write_record
from .operon import fit_operon
from .peers import fit_eggp, fit_rils_rols
from .timing import race, timed

# From 45 to 750 training rows and from 2 to 50 features.
VARIED_SETS = [
    "210_cloud", "195_auto_price", "1027_ESL", "547_no2",
    "635_fri_c0_250_10", "582_fri_c1_500_25", "612_fri_c1_1000_5", "622_fri_c2_1000_50",
    # Real and noisy, where a search has no law to stop at.
    "1029_LEV", "665_sleuth_case2002", "542_pollution", "712_chscase_geyser1", "230_machine_cpu",
]  # fmt: skip
DEFAULT, WIDE, OPERON = "default auto", "wide auto", "pyoperon 500000"
# Each is a system and its budget.
METHODS = [
    "default 10", DEFAULT, WIDE, "pyoperon 15000", "pyoperon 100000", OPERON,
    "RILS-ROLS 100000", "eggp 100",
]  # fmt: skip
PEERS = {"pyoperon": fit_operon, "RILS-ROLS": fit_rils_rols, "eggp": fit_eggp}
BUDGET_UNITS = {"pyoperon": "evaluations", "RILS-ROLS": "fits"}  # the others count generations


def friedman(rows: int, features: int = 10) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.random((rows, features))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2
    return X, y + 10 * X[:, 3] + 5 * X[:, 4] + rng.normal(size=rows)


def ratio(first: Callable[[], object], second: Callable[[], object]) -> str:
    (a, _), (b, _) = race(first, second, 3)
    return f"{a / b:.2f} ({a:.2f} s / {b:.2f} s)"


def search(data: tuple[np.ndarray, np.ndarray], **options: object) -> Callable[[], tirc.Result]:
    return partial(tirc.evolve, *data, **{"seed": 0, "n_threads": 1, "progress": False} | options)


def run_method(method: str, dataset: str, seed: int, args: argparse.Namespace, out: Path) -> None:
    system, budget = method.split()
    data = split(dataset, args.data, seed)
    if system in PEERS:
        started = time.process_time()
        predict = PEERS[system](data.X, data.y, seed, int(budget))
        spent, predictions = time.process_time() - started, predict(data.X_test)
    else:
        generations = None if budget == "auto" else int(budget)
        run = search((data.X, data.y), preset=system, seed=seed)
        run(population=2, generations=0)  # the imports
        started = time.process_time()
        result = run(generations=generations)
        spent, predictions = time.process_time() - started, result.predict(data.X_test)
    r2 = scores(data.y_test, predictions)["r2"]
    write_record(out, {"method": method, "dataset": dataset, "seed": seed, "cpu": spent, "r2": r2})


def against_operon(args: argparse.Namespace) -> None:
    jobs = [
        (method, dataset, SEEDS[0], args, args.out)
        for dataset, method in itertools.product(VARIED_SETS, METHODS)
        if not record_path(args.out, method, dataset, SEEDS[0]).exists()
    ]
    run_jobs(run_method, jobs, workers=1)
    records = read_records(args.out)
    cpu = records.pivot(index="dataset", columns="method", values="cpu")
    table = cpu[[DEFAULT, WIDE, OPERON]].assign(
        over_default=cpu[OPERON] / cpu[DEFAULT], over_wide=cpu[OPERON] / cpu[WIDE]
    )
    table.loc["median"] = table.median()
    print(table.round(2).to_string())
    medians = records.groupby("method")[["cpu", "r2"]].median().loc[METHODS]
    print(medians.round(3).to_string())
    draw_tradeoff(medians, args.out / "tradeoff.png")


def draw_tradeoff(medians: pd.DataFrame, path: Path) -> None:
    figure, axes = pyplot.subplots(figsize=(6.4, 4), layout="constrained")
    for system, points in medians.groupby(lambda method: method.split()[0], sort=False):
        budgets = ", ".join(method.split()[1] for method in points.index)
        unit = BUDGET_UNITS.get(system, "generations")
        axes.plot(points["cpu"], points["r2"], "o-", label=f"{system}: {budgets} {unit}")
    axes.set(xscale="log", xlabel="median CPU seconds", ylabel="median test R²")
    axes.margins(0.1)
    figure.legend(loc="outside lower center", ncols=2, fontsize=8)
    figure.savefig(path, dpi=110)


def threads(args: argparse.Namespace) -> None:
    """Beside what the machine gives to two processes that share nothing."""
    with ProcessPoolExecutor(2) as pool:
        for rows in (750, 10_000):
            one, two = (search(friedman(rows), n_threads=n) for n in (1, 2))
            print(f"{rows:,} rows, one thread / two:", ratio(one, two))
            print("  two searches in turn / in two processes:", ratio(*twice(one, pool)))


def twice(action: Callable[[], object], pool: Executor) -> tuple[Callable[[], object], ...]:
    return lambda: [action(), action()], lambda: wait([pool.submit(action) for _ in range(2)])


def constraints(args: argparse.Namespace) -> None:
    known = {"y_range": (0, None), "monotonic": {3: 1, 4: 1}, "domain": {3: (0, 2)}}
    for preset in ("default", "wide"):
        free, held = (
            search(friedman(300), preset=preset, generations=100, **own) for own in ({}, known)
        )
        print(f"{preset}, constrained / free:", ratio(held, free))


def max_size(args: argparse.Namespace) -> None:
    """Beside a free search, and its formulas of that size."""
    times, gains = [], []
    for dataset, seed in itertools.product(VARIED_SETS, SEEDS[:2]):
        data = split(dataset, args.data, seed)
        short, free = (timed(search((data.X, data.y), seed=seed, max_size=n)) for n in (20, None))
        peer = [formula for formula in free.answer.front if formula.size <= 20][-1]
        times.append(short.seconds / free.seconds)
        gains.append(short.answer.front[-1].r2 - peer.r2)
    print(f"max_size=20 / free, median time: {np.median(times):.2f}; its gain in R² at that size:")
    print(np.sort(gains).round(4))


def printing(args: argparse.Namespace) -> None:
    result, (X, _) = search(friedman(750))(), friedman(1_000_000)
    printed, predicted = (
        timed(act).seconds for act in (result.__str__, partial(result.predict, X))
    )
    print(f"A first printout / a prediction of a million rows: {printed / predicted:.2f}")


def band(args: argparse.Namespace) -> None:
    result, (X, _) = search(friedman(750))(), friedman(20_000)
    apart = lambda: [rival.interval(X) for rival, _ in result.shortlist]  # noqa: E731
    print("Result.interval / its rivals' own:", ratio(partial(result.interval, X), apart))


def decays(groups: int, rows: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    rng, labels = np.random.default_rng(0), np.arange(groups).repeat(rows)
    t = rng.uniform(0, 6, len(labels))
    return (
        t,
        rng.uniform(1, 3, groups)[labels] * np.exp(-t / 2) + rng.normal(0, 0.05, len(t)),
        labels,
    )


def groups(args: argparse.Namespace) -> None:
    def searched(count: int) -> Callable[[], object]:
        *data, labels = decays(count, 100)
        return search(data, groups=labels)

    def fitted(count: int) -> Callable[[], object]:
        *data, labels = decays(count, 20)
        return partial(tirc.fit, "A*exp(-k*x)", *data, groups=labels, shared=["k"])

    def profiled(count: int) -> Callable[[], object]:
        *data, labels = decays(count, 20)
        return partial(fitted(count)().profile, *data, groups=labels)

    plain = search(decays(1, 1000)[:2])
    print("10 groups of 100 rows / 1,000 plain rows:", ratio(searched(10), plain))
    calls = ("search", searched, 10), ("fit", fitted, 100), ("profile", profiled, 31)
    for name, call, count in calls:
        many, few = call(10 * count), call(count)
        print(f"{name}, {10 * count} groups / {count}:", ratio(many, few), end="; ")
        print(f"Python's memory {traced_bytes(many) / traced_bytes(few):.1f}")
    *data, labels = decays(1000, 20)
    limited = timed(search(data, groups=labels, max_time=5, n_threads=None))
    print(f"1,000 groups with max_time=5: {limited.seconds:.1f} s")


def traced_bytes(action: Callable[[], object]) -> int:
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def counts(args: argparse.Namespace) -> None:
    (X, y), rng = friedman(750), np.random.default_rng(0)
    targets = {"poisson": rng.poisson(y.clip(0.1)), "binomial": y > np.median(y)}
    for preset, (loss, own) in itertools.product(("default", "wide"), targets.items()):
        counted, plain = (search((X, own), preset=preset, loss=name) for name in (loss, None))
        print(f"{preset}, {loss} / squared:", ratio(counted, plain))


def scaling(args: argparse.Namespace) -> None:
    base = search(friedman(1000))
    print("10,000 rows / 1,000:", ratio(search(friedman(10_000)), base))
    print("100 features / 10:", ratio(search(friedman(1000, 100)), base))


def status_megabytes(field: str) -> float:
    """From Linux. Its peak, VmHWM, is not inherited from the parent as `ru_maxrss` is."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) / 1024


def measure_a_million_rows() -> str:
    data = friedman(1_000_000)
    before = status_megabytes("VmRSS")
    whole = timed(search(data, n_threads=None)).seconds
    limited = timed(search(data, n_threads=None, max_time=2)).seconds
    pressed = []
    signal.signal(signal.SIGINT, signal.default_int_handler)  # background jobs ignore it

    def press_ctrl_c(running: tirc.Search) -> None:
        if running.generation == 20:
            pressed.append(time.perf_counter())
            signal.raise_signal(signal.SIGINT)

    with warnings.catch_warnings(action="ignore"):
        search(data, n_threads=None, callback=press_ctrl_c)()
    beyond = status_megabytes("VmHWM") - before
    return (
        f"1,000,000 × 10: {whole:.1f} s and {beyond:.0f} MB beyond the data; "
        f"with max_time=2, {limited:.1f} s; {time.perf_counter() - pressed[0]:.2f} s after Ctrl-C"
    )


def million(args: argparse.Namespace) -> None:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:  # for its own peak
        print(fresh.submit(measure_a_million_rows).result())


def phases(args: argparse.Namespace) -> None:
    """Where a generation's time goes."""
    for rows in (100, 750, 10_000):
        engine = (
            tirc.Search(*friedman(rows), seed=0, n_threads=1)
            ._evolution.islands.populations[0]
            .engine
        )
        spent: Counter[str] = Counter()
        for generation in range(1, 501):
            engine.begin_generation(0, generation)
            spent["breeding and fits"] += timed(partial(score_children, engine, np.inf)).seconds
            spent["survival"] += timed(partial(engine.survive, False)).seconds
        shares = (f"{name} {value / spent.total():.0%}" for name, value in spent.items())
        print(f"{rows} rows, {spent.total() * 2:.1f} ms a generation:", ", ".join(shares))


PARTS = {
    part.__name__: part
    for part in (
        against_operon, threads, constraints, max_size, printing, band, groups, counts, scaling,
        million, phases,
    )
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.evolve", description=__doc__)
    parser.add_argument("data", type=Path, help="the cache folder of the pmlb package")
    parser.add_argument("--out", type=Path, default=Path("results/evolve"))
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    args = parser.parse_args()
    with threadpool_limits(1):
        for name in args.parts:
            PARTS[name](args)


if __name__ == "__main__":
    main()
