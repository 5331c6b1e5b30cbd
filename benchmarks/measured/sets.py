"""Reads the measured sets, and judges a formula against the accepted law."""

import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import tirc

MOST_ROWS = 400
SAME = 0.002  # of y's standard deviation


class Measured(NamedTuple):
    name: str
    kind: str  # curve, group, poisson or binomial
    law: str
    source: str  # the package or the institute
    rows: pd.DataFrame  # x and y, and group or trials


def read_sets(folder: Path, *kinds: str) -> list[Measured]:
    index = pd.read_csv(folder / "index.tsv", sep="\t")
    found = []
    for own in index[index["kind"].isin(kinds)].itertuples():
        rows = pd.read_csv(folder / f"{own.name}.csv")
        if own.kind == "curve" and len(rows) > MOST_ROWS:
            rows = rows.sample(MOST_ROWS, random_state=0)
        found.append(Measured(own.name, own.kind, own.law, own.source.partition("/")[0], rows))
    return found


def fit_law(law: str, rows: pd.DataFrame, **options: object) -> tirc.Formula:
    with warnings.catch_warnings(action="ignore"):
        return tirc.fit(law, rows.drop(columns="y"), rows["y"], **options)


def is_near(rows: pd.DataFrame) -> pd.Series:
    """The lowest 75% of the distinct x, on which a formula is fitted to predict the rest."""
    levels = np.unique(rows["x"])
    return rows["x"] <= levels[int(np.ceil(0.75 * len(levels))) - 1]


def wider_grid(rows: pd.DataFrame) -> np.ndarray:
    low, high = rows["x"].min(), rows["x"].max()
    return np.linspace(low, high + (high - low) / 2, 300)


def is_same_form(formula: tirc.Formula, law: tirc.Formula, rows: pd.DataFrame) -> bool:
    grid = wider_grid(rows)
    return len(formula.constants) <= len(law.constants) and agree(
        formula.predict(grid), law.predict(grid), rows
    )


def agree(first: np.ndarray, second: np.ndarray, rows: pd.DataFrame) -> bool:
    return np.allclose(first, second, rtol=0, atol=SAME * rows["y"].std(ddof=0), equal_nan=True)


def rmse(predictions: np.ndarray, y: pd.Series) -> float:
    return float(np.sqrt(np.mean(np.square(predictions - y.to_numpy()))))


def clipped(value: float) -> float:
    return float(np.clip(value, 0.01, 100)) if np.isfinite(value) else 100.0


def interval_score(low: np.ndarray, high: np.ndarray, y: pd.Series, spread: float) -> float:
    outside = np.maximum(low - y.to_numpy(), 0) + np.maximum(y.to_numpy() - high, 0)
    return clipped(np.mean(high - low + 40 * outside) / spread)


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values.astype(float)).mean()))
