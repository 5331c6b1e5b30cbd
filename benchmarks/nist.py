"""`tirc.fit` on NIST's problems, beside `scipy.optimize.curve_fit`. Use an idle machine."""

import argparse
import timeit
import tracemalloc
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import curve_fit, linear_sum_assignment
from threadpoolctl import threadpool_limits

import tirc

from .nist_data import NistProblem, read_problems

MANY_ROWS = 100_000


def numpy_model(problem: NistProblem) -> Callable[..., np.ndarray]:
    columns = "".join(f"{name}, " for name in problem.X)
    source = (
        f"def model(X, {', '.join(problem.constants)}):\n {columns} = X\n return {problem.formula}"
    )
    exec(source, namespace := dict(vars(np)))
    return namespace["model"]


def scipy_fit(problem: NistProblem, start: dict[str, float] | None) -> Callable[[], tuple]:
    p0 = list(start.values()) if start else np.ones(len(problem.constants))
    X = np.ascontiguousarray(problem.X.to_numpy().T)
    return partial(curve_fit, numpy_model(problem), X, problem.y, p0, maxfev=100_000)


def tirc_fit(problem: NistProblem, start: dict[str, float] | None, seed: int = 0) -> Callable:
    X, names = problem.X.to_numpy(), list(problem.X)
    return partial(
        tirc.fit, problem.formula, X, problem.y, feature_names=names, start=start, seed=seed
    )


def seconds(action: Callable[[], object], repeats: int) -> float:
    return min(timeit.repeat(action, number=1, repeat=repeats))


def is_certified(problem: NistProblem, predictions: np.ndarray) -> bool:
    """The floor is for residuals that are the rounding of the printed data."""
    squares = np.square(predictions - problem.y).sum()
    return bool(squares <= problem.squares * (1 + 1e-6) + 1e-26 * np.square(problem.y).sum())


def scipy_reaches(problem: NistProblem, start: dict[str, float] | None) -> bool:
    try:
        values = scipy_fit(problem, start)()[0]
    except RuntimeError:
        return False
    return is_certified(problem, numpy_model(problem)(problem.X.to_numpy().T, *values))


def digits(problem: NistProblem, law: tirc.Formula) -> tuple[float, float]:
    """The fewest right digits of the constants and of their errors, up to signs and order."""
    found, certified = (
        np.log(np.abs([list(values.values()), list(errors.values())]))
        for values, errors in ((law.constants, law.errors), (problem.constants, problem.errors))
    )
    misses = np.abs(found[:, :, None] - certified[:, None, :])
    rows, columns = linear_sum_assignment(misses[0])
    return tuple(-np.log10(misses[:, rows, columns].max(axis=1) + 1e-16))


def small_table(problem: NistProblem, start: dict[str, float] | None, seeds: int) -> dict:
    laws = [tirc_fit(problem, start, seed)() for seed in range(seeds)]
    constants, errors = np.min([digits(problem, law) for law in laws], axis=0)
    record = {
        "tirc certified": np.mean([is_certified(problem, law.predict(problem.X)) for law in laws]),
        "digits of constants": constants,
        "digits of errors": errors,
        "curve_fit certified": scipy_reaches(problem, start),
        "tirc ms": 1e3 * seconds(tirc_fit(problem, start), 20 if start else 1),
    }
    if start:
        record["times as fast"] = 1e3 * seconds(scipy_fit(problem, start), 20) / record["tirc ms"]
    return record


def enlarged(problem: NistProblem, rows: int) -> NistProblem:
    """The certified curve with its noise, at many of the problem's own x."""
    rng = np.random.default_rng(0)
    X = problem.X.sample(rows, replace=True, random_state=rng)
    curve = numpy_model(problem)(X.to_numpy().T, *problem.constants.values())
    noise = max(np.sqrt(problem.squares / len(problem.y)), 1e-6 * problem.y.std())
    return problem._replace(X=X, y=curve + rng.normal(0, noise, rows))


def large_table(problem: NistProblem) -> dict:
    large = enlarged(problem, MANY_ROWS)
    own, peer = (seconds(fit(large, large.first_start), 2) for fit in (tirc_fit, scipy_fit))
    return {"tirc ms": 1e3 * own, "times as fast": peer / own}


def peak_megabytes(action: Callable[[], object]) -> float:
    tracemalloc.start()
    action()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def show(title: str, records: dict[str, dict]) -> None:
    table = pd.DataFrame(records).T.astype(float)
    table.loc["median"], table.loc["mean"] = table.median(), table.mean()
    print(f"\n{title}\n{table.round(2).to_string()}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.nist", description=__doc__)
    parser.add_argument("data", type=Path, help="NIST's .dat files, and models.tsv")
    parser.add_argument("--seeds", type=int, default=1, help="for the fits without a start")
    args = parser.parse_args()
    problems = {problem.name: problem for problem in read_problems(args.data)}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        show("No start", {n: small_table(p, None, args.seeds) for n, p in problems.items()})
        show("First start", {n: small_table(p, p.first_start, 1) for n, p in problems.items()})
        show(f"{MANY_ROWS:,} rows", {n: large_table(p) for n, p in problems.items()})
        widest = max(problems.values(), key=lambda problem: len(problem.constants))
        for rows in (MANY_ROWS, 10 * MANY_ROWS):
            large = enlarged(widest, rows)
            own, peer = (
                peak_megabytes(fit(large, large.constants)) for fit in (tirc_fit, scipy_fit)
            )
            print(f"{widest.name}, {rows:,} rows: tirc {own:.1f} MB, curve_fit {peer:.1f} MB")


if __name__ == "__main__":
    main()
