"""The tasks on which an ablation judges a result, and their figures."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

import tirc

from . import clear_data, tables
from .datasets import scores, split
from .equations import Equation, is_plain_enough, is_the_law, sample
from .measured import sets

NOISY_ROWS, NOISE = 100, 0.05  # of y's standard deviation
MOST_CONSTANTS = 6  # in a noisy law; more would hold it only among spare terms


class Task(NamedTuple):
    X: ArrayLike
    y: ArrayLike
    figure: Callable[[tirc.Result], float]
    groups: str | None = None


def predicting(folder: Path, name: str, seed: int) -> Task:
    X, X_test, y, y_test = split(name, folder, seed)
    return Task(X, y, lambda result: max(scores(y_test, result.predict(X_test))["r2"], -1))


def clean_law(law: Equation, seed: int) -> Task:
    def is_found(result: tirc.Result) -> bool:
        return is_the_law(result.best, law, rng) and is_plain_enough(result.best, law)

    return Task(*sample(law, law.rows, rng := _stream(law, seed)), is_found)


def noisy_law(law: Equation, seed: int) -> Task:
    def is_found(result: tirc.Result) -> bool:
        is_short = len(result.best.constants) <= MOST_CONSTANTS
        return is_short and is_the_law(result.best, law, rng, (X, y))

    X, y = sample(law, NOISY_ROWS, rng := _stream(law, seed))
    return Task(X, y + rng.normal(0, NOISE * y.std(), len(y)), is_found)


def extrapolating(curve: sets.Measured, seed: int) -> Task:
    def error_ratio(result: tirc.Result) -> float:
        return sets.clipped(sets.rmse(result.predict(far), far["y"]) / bar)

    near, far = (curve.rows[sets.is_near(curve.rows) == side] for side in (True, False))
    bar = sets.rmse(sets.fit_law(curve.law, near).predict(far), far["y"])
    return Task(near[["x"]], near["y"], error_ratio)


def listing(curve: sets.Measured, seed: int) -> Task:
    def is_listed(result: tirc.Result) -> bool:
        return any(sets.is_same_form(own.formula, law, curve.rows) for own in result.shortlist)

    law = sets.fit_law(curve.law, curve.rows)
    return Task(curve.rows[["x"]], curve.rows["y"], is_listed)


def ordinary(folder: Path, name: str, seed: int) -> Task:
    data = tables.split(folder, name, seed)
    return Task(data.X, data.y, lambda result: data.ratio(result.predict(data.X_test)))


def clear(family: Callable, seed: int) -> Task:
    def is_sound(result: tirc.Result) -> bool:
        return ratio(result.predict(problem.fresh)) <= clear_data.SOUND

    problem, y, ratio = clear_data.drawn(family, seed)
    return Task(problem.X, y, is_sound, problem.groups)


def figures(runs: pd.DataFrame) -> pd.Series:
    """From records with the task's `kind`, its `figure`, and the pick's `constants`."""
    found = {
        kind: sets.geometric_mean(own) if kind in ("beyond", "tables") else own.astype(float).mean()
        for kind, own in runs.groupby("kind")["figure"]
    }
    return pd.Series(found | {"constants": runs["constants"].mean()})


def _stream(law: Equation, seed: int) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(law.name.encode())])
