"""Differential equations from one noisy trajectory, beside pysindy; and fits of known equations.

A system *reconstructs* the truth if its solution from the true first state has an R² above 0.9
against the clean one. It *generalises* if that holds from another first state too.
"""

import argparse
import json
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from scipy.integrate import solve_ivp

from tirc import dynamics

from .datasets import SEEDS
from .jobs import read_records, record_path, run_jobs, write_record

TIMES = np.linspace(0, 10, 512)
CONDITIONS = {"5% noise": (0.05, 512), "half of the rows": (0.05, 256), "no noise": (0, 512)}
EXPERIMENTS = {  # the equations, the true constants and first states, the noise, and the rows
    "logistic": ("N' = r*N*(1 - N/K)", {"r": 0.9, "K": 50, "N(0)": 2}, {"N": 1.5}, 20),
    "chain": (
        "A' = -k1*A; B' = k1*A - k2*B",
        {"k1": 0.8, "k2": 0.3, "A(0)": 10, "B(0)": 0},
        {"A": 0.3, "B": 0.05},
        25,
    ),
    "hidden velocity": (
        "x' = v; v' = -k*x - c*v",
        {"k": 4, "c": 0.3, "x(0)": 1, "v(0)": 0},
        {"x": 0.05},
        40,
    ),
}


def rates_of(equations: str, constants: dict | None = None) -> Callable:
    """Compiles equations through SymPy, so that the judge does not share tirc's integrator."""
    states, sides = zip(*(line.split("' =") for line in equations.split(";")), strict=True)
    symbols = {name.strip(): sympy.Symbol(name.strip()) for name in states}
    rates = [sympy.sympify(side, symbols | (constants or {})) for side in sides]
    compiled = sympy.lambdify([*symbols.values()], rates)
    return lambda x: compiled(*x)


def solution(rates: Callable, start: np.ndarray, times: np.ndarray = TIMES) -> np.ndarray:
    """Returns a column for each state, with NaN if the integration fails."""
    calls = iter(range(200_000))

    def bounded(_: float, x: np.ndarray) -> list:
        if not np.abs(x).max() < 1e12 or next(calls, None) is None:
            raise ArithmeticError
        return rates(x)

    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            found = solve_ivp(bounded, times[[0, -1]], start, "LSODA", times, rtol=1e-9, atol=1e-11)
        if found.success:
            return found.y.T
    except ArithmeticError:
        pass
    return np.full((len(times), len(start)), np.nan)


def by_tirc(times: np.ndarray, y: np.ndarray, seed: int) -> str:
    data = {"t": times} | {f"x_{i}": column for i, column in enumerate(y.T)}
    return f"{dynamics.evolve(data, time='t', seed=seed, n_threads=1):.9}".replace("\n", "; ")


def by_pysindy(times: np.ndarray, y: np.ndarray, seed: int) -> str:
    """Tries cubic polynomials with a few thresholds and smoothings, and keeps the best by BIC."""
    import pysindy

    def nats(text: str) -> float:
        squares = np.mean((solution(rates_of(text), y[0], times) - y) ** 2, axis=0)
        found = len(y) * np.log(squares + 1e-12).sum() + text.count("(") * np.log(y.size)
        return np.nan_to_num(found, nan=np.inf)

    names, found = [f"x_{i}" for i in range(y.shape[1])], []
    for window in (11, 31):
        for threshold in (0.003, 0.01, 0.03, 0.1, 0.3):
            model = pysindy.SINDy(
                pysindy.STLSQ(threshold),
                pysindy.PolynomialLibrary(3),
                pysindy.SmoothedFiniteDifference(smoother_kws={"window_length": window}),
            ).fit(y, times, feature_names=names)
            terms = [name.replace(" ", "*") for name in model.get_feature_names()]
            sums = (
                " + ".join(f"({w:.9g})*{term}" for w, term in zip(row, terms, strict=True) if w)
                for row in model.coefficients()
            )
            found.append("; ".join(f"{x}' = {s or 0}" for x, s in zip(names, sums, strict=True)))
    return min(dict.fromkeys(found), key=nats)


METHODS = {"tirc": by_tirc, "pysindy": by_pysindy}


def run(method: str, condition: str, system: dict, seed: int, out: Path) -> None:
    rng, (noise, rows) = np.random.default_rng([seed, system["id"]]), CONDITIONS[condition]
    starts = [np.array(str(system[name]).split(), float) for name in ("start", "other_start")]
    clean = [solution(rates_of(system["equations"]), start) for start in starts]
    y = clean[0] * (1 + noise * rng.normal(size=clean[0].shape))
    kept, started = np.sort(rng.choice(len(TIMES), rows, replace=False)), time.process_time()
    with warnings.catch_warnings(action="ignore"):
        text = METHODS[method](TIMES[kept], y[kept], seed)
    record = {"method": f"{method}, {condition}", "dataset": system["id"], "seed": seed}
    record |= {"seconds": time.process_time() - started, "system": text}
    for name, start, truth in zip(("reconstructs", "generalises"), starts, clean, strict=True):
        errors = np.mean((solution(rates_of(text), start) - truth) ** 2, axis=0)
        record[name] = bool(1 - errors.sum() / truth.var(axis=0).sum() > 0.9)
    write_record(out, record)


def odebench(args: argparse.Namespace) -> None:
    jobs = [
        (method, condition, system, seed, args.out)
        for seed in args.seeds
        for condition in args.conditions
        for method in args.methods
        for system in pd.read_csv(args.data / "odebench.tsv", sep="\t").to_dict("records")
        if not record_path(args.out, f"{method}, {condition}", system["id"], seed).exists()
    ]
    run_jobs(run, jobs, args.jobs)
    figures = {"reconstructs": "mean", "generalises": "mean", "seconds": "median"}
    print(read_records(args.out).groupby("method").agg(figures).round(3).to_string())


def measured(args: argparse.Namespace) -> None:
    for own in pd.read_csv(args.data / "index.tsv", sep="\t").itertuples():
        data = pd.read_csv(args.data / f"{own.name}.csv")
        fitted = dynamics.fit(own.equations, data, fixed=json.loads(own.fixed), sigma=1)
        sse = ((pd.DataFrame(fitted.simulate(data["t"])) - data) ** 2).sum().sum()
        found = dynamics.evolve(data, seed=args.seeds[0])
        print(f"{own.name}: the fit has {sse / own.sse:.6f} of the index's sum of squares")
        print(found.summary(), f"{found:.3}\n", sep="\n")


def coverage(args: argparse.Namespace) -> None:
    """Prints how often 1.96 errors on either side of a constant hold the truth."""
    for name, (equations, truth, noise, rows) in EXPERIMENTS.items():
        rng, times, held = np.random.default_rng(args.seeds[0]), np.linspace(0, 10, rows), []
        starts = {key[:-3]: value for key, value in truth.items() if key.endswith("(0)")}
        clean = solution(rates_of(equations, truth), np.array([*starts.values()], float), times)
        for _ in range(args.simulations):
            columns = zip(starts, clean.T, strict=True)
            data = {x: rng.normal(own, noise[x]) for x, own in columns if x in noise}
            found = dynamics.fit(equations, data | {"t": times})
            held.append(
                {k: abs(found.constants[k] - v) < 1.96 * found.errors[k] for k, v in truth.items()}
            )
        print(name, pd.DataFrame(held).mean().round(3).to_dict())


def main() -> None:
    parts = {part.__name__: part for part in (odebench, measured, coverage)}
    parser = argparse.ArgumentParser("python -m benchmarks.dynamics", description=__doc__)
    add = parser.add_argument
    add("data", type=Path, help="odebench.tsv, a CSV file for each measured course, and index.tsv")
    add("--parts", nargs="+", choices=parts, default=[*parts])
    add("--methods", nargs="+", choices=METHODS, default=[*METHODS])
    add("--conditions", nargs="+", choices=CONDITIONS, default=[*CONDITIONS])
    add("--seeds", nargs="+", type=int, default=SEEDS[:1])
    add("--simulations", type=int, default=300)
    add("--out", type=Path, default=Path("results/dynamics"))
    add("--jobs", type=int, default=1)
    args = parser.parse_args()
    for name in args.parts:
        parts[name](args)


if __name__ == "__main__":
    main()
