"""Two precise tables, whose smooth errors tempt a score to settle for a crude formula."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

import tirc

from .datasets import SEEDS
from .measured.sets import rmse

TRAINING_ROWS = 1000


def nuclei(folder: Path, seed: int) -> tuple[float, tirc.Formula]:
    """Returns the test RMSE of the binding energy, in MeV, and the pick."""
    X = pd.read_csv(folder / "nuclei.csv").sample(frac=1, random_state=seed)
    y = X.pop("B")
    pick = tirc.evolve(X[:TRAINING_ROWS], y[:TRAINING_ROWS], seed=seed, n_threads=1).best
    return rmse(pick.predict(X[TRAINING_ROWS:]), y[TRAINING_ROWS:]), pick


def steam(folder: Path, seed: int) -> tuple[float, tirc.Formula]:
    """Returns the worst error of the saturation pressure, in percent, and the pick."""
    X = pd.read_csv(folder / "steam.csv")
    y = X.pop("P")
    pick = tirc.evolve(X, y, loss="relative", seed=seed, n_threads=1).best
    return 100 * np.abs(pick.predict(X) / y - 1).max(), pick


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.cases", description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of nuclei.csv and steam.csv")
    parser.add_argument("--seeds", nargs="+", type=int, default=SEEDS[:3])
    parser.add_argument("--jobs", type=int, default=1)
    args = parser.parse_args()
    jobs = [(case, seed) for case in (nuclei, steam) for seed in args.seeds]
    found = Parallel(args.jobs)(delayed(case)(args.data, seed) for case, seed in jobs)
    for (case, seed), (error, pick) in zip(jobs, found, strict=True):
        print(f"{case.__name__} {seed}: {error:.3g}  {pick:.3}")


if __name__ == "__main__":
    main()
