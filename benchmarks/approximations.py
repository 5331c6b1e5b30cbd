"""Functions without a closed form, each beside a published short approximation.

A search gets 500 exact rows, the corners among them. A formula's *worst error* is its largest
relative one on 10,000 other rows. The search is asked for the published formula's worst error, and
*wins* if it keeps to that and is no larger.
"""

import argparse
import itertools
import time
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import special

import tirc

from .jobs import read_records, record_path, run_jobs, write_record

ROWS, FRESH_ROWS = 500, 10_000
MARGIN = 1.05  # by which a formula may miss its tolerance between the rows


class Task(NamedTuple):
    exact: Callable
    ranges: dict  # low and high, and "log" if the rows are spread so
    published: str
    source: str


def root(rising, low, high):
    """Of a rising function, for all rows at once."""
    for _ in range(200):
        is_above = rising(middle := (low + high) / 2) > 0
        low, high = np.where(is_above, low, middle), np.where(is_above, middle, high)
    return middle


def voigt_width(L):
    """With a Gaussian width of 1."""

    def shape(x):
        return special.voigt_profile(x, 1 / np.sqrt(8 * np.log(2)), L / 2)

    return 2 * root(lambda x: shape(0) / 2 - shape(x), 0, 100)


TASKS = {
    "pipe_friction": Task(
        lambda Re, k: root(lambda r: r + 2 * np.log10(k / 3.7 + 2.51 * r / Re), 1, 30) ** -2,
        {"Re": (4e3, 1e8, "log"), "k": (1e-6, 0.05, "log")},
        "1.6364/log((k/3.7)**1.11 + 6.9/Re)**2",
        "Haaland 1983",
    ),
    "inverse_langevin": Task(
        lambda x: root(lambda u: 1 / np.tanh(u) - 1 / u - x, 1e-3, 1e3),
        {"x": (0.01, 0.99)},
        "3*x + x**2/5*sin(3.5*x) + x**3/(1 - x)",
        "Petrosyan 2017",
    ),
    "wave_number": Task(
        lambda x: root(lambda u: u * np.tanh(u) - x, 0, 100),
        {"x": (0.01, 10, "log")},
        "x/(1 - exp(-x**1.2454))**0.40148",
        "Guo 2002",
    ),
    "ellipse_perimeter": Task(
        lambda b: 4 * special.ellipe(1 - b**2),
        {"b": (0.01, 1)},
        "pi*(3 + 3*b - sqrt((3 + b)*(1 + 3*b)))",
        "Ramanujan 1914",
    ),
    "lambert_w": Task(
        lambda x: special.lambertw(x).real,
        {"x": (0.01, 1000, "log")},
        "log(1 + x)*(1 - log(1 + log(1 + x))/(2 + log(1 + x)))",
        "Winitzki 2003",
    ),
    "mills_ratio": Task(
        lambda x: np.sqrt(np.pi / 2) * special.erfcx(x / np.sqrt(2)),
        {"x": (0, 10)},
        "1/(0.661*x + 0.339*sqrt(x**2 + 5.51))",
        "Börjesson and Sundberg 1979",
    ),
    "voigt_width": Task(
        voigt_width,
        {"L": (0.01, 30, "log")},
        "0.5346*L + sqrt(0.2166*L**2 + 1)",
        "Olivero and Longbothum 1977",
    ),
    "chi_square_quantile": Task(
        lambda k, z: special.chdtri(k, special.ndtr(-z)),
        {"k": (3, 100, "log"), "z": (0, 3)},
        "k*(1 - 0.22222/k + 0.4714*z/sqrt(k))**3",
        "Wilson and Hilferty 1931",
    ),
}


def spread(shares: np.ndarray, low: float, high: float, log: str | None = None) -> np.ndarray:
    return low * (high / low) ** shares if log else low + (high - low) * shares


def rows(task: Task, count: int, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    rng, columns = np.random.default_rng([seed, count]), len(task.ranges)
    corners = [*itertools.product((0, 1), repeat=columns)]
    shares = np.vstack([corners, rng.random((count, columns))])[:count]
    spans = zip(shares.T, task.ranges.items(), strict=True)
    X = {name: spread(own, *span) for own, (name, span) in spans}
    return pd.DataFrame(X), np.asarray(task.exact(**X))


def run(name: str, seed: int, out: Path) -> None:
    task = TASKS[name]
    (X, y), (fresh, truth) = (rows(task, count, seed) for count in (ROWS, FRESH_ROWS))

    def worst(formula: tirc.Formula) -> float:
        return float(np.nan_to_num(np.abs(formula.predict(fresh) / truth - 1).max(), nan=np.inf))

    with warnings.catch_warnings(action="ignore"):
        published = tirc.fit(task.published, X, y)
        asked, started = worst(published), time.process_time()
        pick = tirc.evolve(X, y, loss="relative", tolerance=asked, seed=seed, n_threads=1).best
        seconds, reached = time.process_time() - started, worst(pick)
    record = {"method": "default", "dataset": name, "seed": seed, "seconds": seconds}
    record |= {"asked": asked, "reached": reached, "published": published.size, "size": pick.size}
    write_record(out, record | {"pick": str(pick)})


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.approximations", description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("results/approximations"))
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [
        (name, seed, args.out)
        for name, seed in itertools.product(TASKS, args.seeds)
        if not record_path(args.out, "default", name, seed).exists()
    ]
    run_jobs(run, jobs, args.jobs)
    runs = read_records(args.out).drop(columns="method")
    keeps = runs["reached"] <= MARGIN * runs["asked"]
    wins = keeps & (runs["size"] <= runs["published"])
    print(
        runs.to_string(index=False), f"keeps {keeps.mean():.0%}, wins {wins.mean():.0%}", sep="\n"
    )


if __name__ == "__main__":
    main()
