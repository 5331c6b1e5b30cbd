"""How often a random small TIR law, given as a guess, beats the pick of a search without it.

It uses only names of release 1, so it runs on that too.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np

import tirc

from .jobs import read_records, record_path, run_jobs, write_record

FUNCTIONS = ["id"] * 6 + ["log", "sqrt"]  # the others would depend on the units
CLEAR_GAIN = 2  # times less squared error from the truth, on fresh rows
CLEAR_LOSS = 0.25  # of the noise's variance, which the pick's own error must exceed


def draw_columns(rng: np.random.Generator, rows: int) -> np.ndarray:
    """Each spans a factor of a few, spans decades, or lies far from zero; in any unit."""
    shares = rng.random((rng.integers(1, 4), rows))
    kinds = [lambda u: 1 + 4 * u, lambda u: 1000**u, lambda u: 10 ** rng.uniform(0.5, 3) + u]
    return np.column_stack([kinds[rng.integers(3)](u) * 10 ** rng.uniform(-6, 6) for u in shares])


def draw_law(rng: np.random.Generator, X: np.ndarray) -> tirc.Model:
    """Each term matters on the data, and the denominator stays positive."""

    def term(spread: float, is_divisor: bool) -> tuple[tirc.Term, float]:
        columns = rng.choice(X.shape[1], rng.integers(1, min(X.shape[1], 2) + 1), replace=False)
        powers = {int(i): int(rng.choice([-2, -1, 1, 1, 1, 2])) for i in columns}
        function = "id" if is_divisor else str(rng.choice(FUNCTIONS))
        values = tirc.Model([tirc.Term(function, powers)]).predict(X)
        weight = spread / (np.median(values) if is_divisor else np.ptp(values))
        return tirc.Term(function, powers, float(weight)), weight * values.min()

    g = str(rng.choice(["id", "id", "id", "exp", "sqrt"]))
    p = [term(rng.uniform(1, 4), False) for _ in range(rng.integers(1, 3))]
    q = [term(rng.uniform(0.5, 3), True)[0] for _ in range(g == "id" and rng.random() < 0.4)]
    needs_level = g != "id" or rng.random() < 0.5
    intercept = rng.uniform(0.5, 2) - sum(lowest for _, lowest in p) if needs_level else 0
    return tirc.Model([own for own, _ in p], q, g, float(intercept))


def run_law(seed: int, out: Path) -> None:
    rng = np.random.default_rng(seed)
    rows = int(rng.choice([30, 100, 300]))
    X = draw_columns(rng, 2 * rows)
    law = draw_law(rng, X)
    truth = law.predict(X) * 10 ** rng.uniform(-9, 9)
    is_weighted = rng.random() < 0.4 and truth.min() * truth.max() > 0
    errors = (
        rng.choice([0.002, 0.02])
        * truth.std()
        * (truth / np.median(truth) if is_weighted else np.ones(2 * rows))
    )
    errors = np.minimum(np.abs(errors), 0.2 * np.abs(truth)) if is_weighted else errors
    y, weights = (truth + errors * rng.normal(size=2 * rows))[:rows], errors[:rows] ** -2.0
    inside = (X[rows:] >= X[:rows].min(axis=0)).all(axis=1) & (
        X[rows:] <= X[:rows].max(axis=0)
    ).all(axis=1)

    def miss(model: tirc.Model) -> float:
        misses = (model.predict(X[rows:]) - truth[rows:]) / errors[rows:]
        return float(np.nan_to_num(np.mean(misses[inside] ** 2), nan=np.inf))

    with warnings.catch_warnings(action="ignore"):
        options = {"sample_weight": weights, "seed": seed, "n_threads": 1}
        pick = tirc.evolve(X[:rows], y, **options).best
        try:  # with no generations and one member, the guess has few rivals
            guessed = tirc.evolve(
                X[:rows], y, guesses=[law], generations=0, population=1, **options
            ).best
        except ValueError:  # noise has put y out of g's reach
            guessed = pick
        is_beaten = miss(pick) > max(CLEAR_GAIN * miss(guessed), CLEAR_LOSS + miss(guessed))
    record = {"method": "default", "dataset": "law", "seed": seed, "beaten": is_beaten}
    write_record(
        out, record | {"law": str(law), "pick": str(pick), "misses": [miss(pick), miss(guessed)]}
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.missed_laws", description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("results/missed_laws"))
    parser.add_argument("--laws", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    seeds = range(args.first_seed, args.first_seed + args.laws)
    jobs = [(s, args.out) for s in seeds if not record_path(args.out, "default", "law", s).exists()]
    run_jobs(run_law, jobs, args.jobs)
    beaten = read_records(args.out)["beaten"]
    print(f"The guess beats the pick for {beaten.sum()} of {len(beaten)} laws.")


if __name__ == "__main__":
    main()
