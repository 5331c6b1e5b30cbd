"""How often the default search recovers the Feynman equations, without noise and with it."""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import tirc

from .datasets import SEEDS, scores
from .jobs import read_records, record_path, run_jobs, write_record

ROWS = 1000
NOISE = 0.01  # of y's standard deviation
EXACT, MOST_TERMS = 1e-14, 6
FUNCTIONS = ["sin", "cos", "tanh", "exp", "sqrt", "arcsin", "arccos"]
MATHS = {name: getattr(np, name) for name in FUNCTIONS} | {"ln": np.log, "pi": np.pi}


def sample(equation: dict[str, str], rng: np.random.Generator) -> tuple[pd.DataFrame, np.ndarray]:
    ranges = (field.split(":") for field in equation["ranges"].split())
    columns = {name: rng.uniform(float(low), float(high), ROWS) for name, low, high in ranges}
    return pd.DataFrame(columns), eval(equation["formula"], MATHS | columns)


def error(model: tirc.Model, X: pd.DataFrame, y: np.ndarray) -> float:
    return scores(y, model.predict(X))["mse"] / y.var()


def is_exact(model: tirc.Model, X: pd.DataFrame, y: np.ndarray) -> bool:
    return len(model.p + model.q) <= MOST_TERMS and bool(error(model, X, y) < EXACT)


def has_true_terms(model: tirc.Model, X: pd.DataFrame, y: np.ndarray) -> bool:
    """Its terms fit noise-free rows exactly, and none of them is idle in that fit."""

    def fits(p: tuple[tirc.Term, ...], q: tuple[tirc.Term, ...]) -> bool:
        try:
            return is_exact(tirc.Model(p, q, model.g).refit(X, y), X, y)
        except ValueError:  # a term or g is undefined on these rows
            return False

    p, q = model.p, model.q
    lesser = [(p[:i] + p[i + 1 :], q) for i in range(len(p)) if len(p) > 1]
    lesser += [(p, q[:i] + q[i + 1 :]) for i in range(len(q))]
    return fits(p, q) and not any(fits(*terms) for terms in lesser)


def run_equation(equation: dict[str, str], noise: float, seed: int, out: Path) -> None:
    rng = np.random.default_rng(seed)
    (X, y), fresh = sample(equation, rng), sample(equation, rng)
    best = tirc.evolve(X, y + rng.normal(0, noise * y.std(), ROWS), seed=seed, n_threads=1).best
    with warnings.catch_warnings(action="ignore"):
        record = {
            "method": f"noise-{noise}",
            "dataset": equation["name"],
            "seed": seed,
            "exact": is_exact(best, *fresh),
            "true terms": has_true_terms(best, *fresh),
            "R² above 0.999": bool(error(best, *fresh) < 1e-3),
            "plain": all(abs(term.weight) < 1e99 for term in best.q),
            "formula": str(best),
        }
    write_record(out, record)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.feynman", description=__doc__)
    parser.add_argument("equations", type=Path, help="TSV: name, formula, ranges (name:low:high …)")
    parser.add_argument("--out", type=Path, default=Path("results/feynman"))
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [
        (equation, noise, seed, args.out)
        for seed in SEEDS[: args.seeds]
        for noise in (0, NOISE)
        for equation in pd.read_csv(args.equations, sep="\t").to_dict("records")
        if not record_path(args.out, f"noise-{noise}", equation["name"], seed).exists()
    ]
    run_jobs(run_equation, jobs, args.jobs)
    records = read_records(args.out)
    records["exact, with the denominator's 1"] = records["exact"] & records["plain"]
    columns = ["exact", "exact, with the denominator's 1", "true terms", "R² above 0.999"]
    print(records.groupby("method")[columns].mean().to_string(float_format="{:.1%}".format))


if __name__ == "__main__":
    main()
