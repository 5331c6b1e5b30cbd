"""Whether the plain call stays honest: on pure noise, on derivatives, and in its shortlist."""

import argparse
import warnings
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import sympy
from joblib import Parallel, delayed
from scipy.integrate import solve_ivp

import tirc

from .equations import Equation, is_plain_enough, is_the_law, read_equations, sample

NOISE = 0.02  # of a curve's standard deviation
NOISE_ROWS = (10, 30, 100, 300, 1000)
# Each system has its rates, its start and its duration.
SYSTEMS = {
    "Lorenz": (["10*(y - x)", "x*(28 - z) - y", "x*y - 8*z/3"], [-8, 7, 27], 10),
    "Van der Pol": (["y", "2*(1 - x**2)*y - x"], [2, 0], 20),
    "Lotka-Volterra": (["1.5*x - x*y", "x*y - 3*y"], [10, 5], 10),
}
STEPS = 2000


def search(X: object, y: np.ndarray, seed: int) -> tirc.Result:
    warnings.simplefilter("ignore")
    return tirc.evolve(X, y, seed=seed, n_threads=1)


def on_noise(rows: int, seed: int) -> dict:
    rng = np.random.default_rng([rows, seed])
    X, y = rng.uniform(1, 5, (rows, 1 + seed % 3)), 10 * (seed % 2) + rng.normal(size=rows)
    return {"rows": rows, "constant": search(X, y, seed).best.size == 2}


def on_derivatives(system: str, place: int, seed: int) -> dict:
    texts, start, duration = SYSTEMS[system]
    names, t = list("xyz"[: len(texts)]), np.linspace(0, duration, STEPS)
    rates = sympy.lambdify(["t", names], sympy.sympify(texts))
    states = solve_ivp(rates, t[[0, -1]], start, t_eval=t, rtol=1e-11, atol=1e-11).y
    best = search(dict(zip(names, states, strict=True)), np.gradient(states[place], t), seed).best

    def terms(text: str) -> set:
        return set(sympy.expand(sympy.sympify(text)).as_coefficients_dict())

    return {
        "rate": texts[place],
        "found": terms(str(best)) == terms(texts[place]),
        "pick": f"{best:.4}",
    }


def on_curve(equation: Equation, seed: int) -> dict:
    rng = np.random.default_rng([seed, zlib.crc32(equation.name.encode())])
    (X, clean), (new, truth) = (sample(equation, rows, rng) for rows in (equation.rows, 2000))
    y, fresh = (own + rng.normal(0, NOISE * clean.std(), len(own)) for own in (clean, truth))
    result, within = search(X, y, seed), ((new >= X.min()) & (new <= X.max())).all(axis=1)
    low, high = result.interval(new[within])
    return {
        "law on the shortlist": any(
            is_plain_enough(own, equation) and is_the_law(own, equation, rng, (X, clean))
            for own, _ in result.shortlist
        ),
        "new rows in the band": np.mean((low <= fresh[within]) & (fresh[within] <= high)),
    }


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.trust", description=__doc__)
    parser.add_argument("curves", type=Path, help="as for benchmarks.laws")
    parser.add_argument("--seed", type=int, default=860)
    parser.add_argument("--repeats", type=int, default=12, help="of each size of pure noise")
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()

    def table(function: object, cases: list[tuple]) -> pd.DataFrame:
        return pd.DataFrame(
            Parallel(args.jobs, batch_size=1)(delayed(function)(*own) for own in cases)
        )

    seeds = range(args.seed, args.seed + args.repeats)
    runs = table(on_noise, [(rows, seed) for rows in NOISE_ROWS for seed in seeds])
    print(runs.groupby("rows").mean().T.round(2), f"\nIn all: {runs['constant'].mean():.3f}")
    rates = [(name, i, args.seed) for name, own in SYSTEMS.items() for i in range(len(own[0]))]
    print(table(on_derivatives, rates).to_string(index=False, max_colwidth=100))
    runs = table(on_curve, [(own, args.seed) for own in read_equations(args.curves)])
    print(runs.astype(float).agg(["mean", "min", "max"]).round(3))


if __name__ == "__main__":
    main()
