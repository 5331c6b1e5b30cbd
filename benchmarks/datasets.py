"""PMLB's data sets, split as SRBench splits them."""

from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pmlb
from sklearn.model_selection import train_test_split

SEEDS = (860, 5390, 6265, 11284, 11964, 15795, 21575, 22118, 23654, 29802)
MOST_TRAINING_ROWS = 10_000
LARGE = 1100  # sets with more rows get fewer seeds


class Split(NamedTuple):
    X: np.ndarray
    X_test: np.ndarray
    y: np.ndarray
    y_test: np.ndarray


def cached_names(folder: Path) -> list[str]:
    return sorted(path.parent.name for path in folder.glob("*/*.tsv.gz"))


@lru_cache(maxsize=2)
def load(name: str, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """From the cache folder; `pmlb` downloads what is not there."""
    X, y = pmlb.fetch_data(name, return_X_y=True, local_cache_dir=str(folder))
    return X.astype(float), y.astype(float)


def split(name: str, folder: Path, seed: int) -> Split:
    X, X_test, y, y_test = train_test_split(
        *load(name, folder), train_size=0.75, test_size=0.25, random_state=seed
    )
    # The rows are shuffled, so the first of them are a random sample.
    return Split(X[:MOST_TRAINING_ROWS], X_test, y[:MOST_TRAINING_ROWS], y_test)


@np.errstate(all="ignore")
def scores(y: np.ndarray, predictions: np.ndarray) -> dict[str, float]:
    """One prediction that is not finite gives the worst scores; no run is ever dropped."""
    errors = np.abs(predictions - y) if np.isfinite(predictions).all() else np.inf
    mse = float(np.mean(np.square(errors)))
    return {"r2": float(1 - mse / y.var()), "mse": mse, "mae": float(np.mean(errors))}
