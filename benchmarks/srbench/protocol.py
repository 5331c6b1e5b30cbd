"""One data set and one seed: the grid search, the final fit and the record."""

import hashlib
import time
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV, KFold

import tirc
from tirc._search.presets import OWN_PRESETS, PRESETS

from ..datasets import scores, split
from ..jobs import write_record

EXPONENT_RANGES = [(-5, 5), (0, 3)]


class SharedFit(RegressorMixin, BaseEstimator):
    """`TIRRegressor`, except that presets which ask for the same search of the same rows share it.

    Each is still charged the search's whole time.
    """

    searches: ClassVar[dict[Any, tuple[tirc.Result, float]]] = {}
    seconds: ClassVar[list[float]] = []

    def __init__(self, preset: str, options: dict, exponents: tuple[int, int] | None = None):
        self.preset, self.options, self.exponents = preset, options, exponents

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        settings = PRESETS[self.preset](*X.shape)
        rows = hashlib.sha256(X.tobytes() + y.tobytes()).digest()
        key = rows, replace(settings, select=""), self.exponents
        if key not in self.searches:
            started = time.process_time()
            search = tirc.TIRRegressor(preset=self.preset, exponents=self.exponents, **self.options)
            self.searches[key] = search.fit(X, y).result_, time.process_time() - started
        self.result_, seconds = self.searches[key]
        self.model_ = self.result_.select(settings.select)
        self.seconds.append(seconds)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.model_.predict(X)


def run_presets(
    presets: Sequence[str], dataset: str, seed: int, folder: Path, out: Path, options: dict
) -> None:
    X, X_test, y, y_test = split(dataset, folder, seed)
    SharedFit.searches.clear()
    with warnings.catch_warnings(action="ignore"):  # a model without a value is scored, not news
        for preset in presets:
            SharedFit.seconds.clear()
            fit = _tuned(SharedFit(preset, {"random_state": seed, **options}), X, y, seed)
            train, test = scores(y, fit.predict(X)), scores(y_test, fit.predict(X_test))
            low, high = fit.model_.interval(X_test)
            front = [
                [model.size, model.r2, scores(y_test, model.predict(X_test))["r2"], str(model)]
                for model in fit.result_.front
            ]
            write_record(
                out,
                {
                    "method": preset,
                    "dataset": dataset,
                    "seed": seed,
                    "rows": len(y),
                    "features": X.shape[1],
                    "exponents": fit.exponents,
                    **{f"{name}_train": value for name, value in train.items()},
                    **{f"{name}_test": value for name, value in test.items()},
                    "size": fit.model_.size,
                    "constants": len(fit.model_.constants),
                    "coverage": float(np.mean((low <= y_test) & (y_test <= high))),
                    "seconds": sum(SharedFit.seconds),
                    "formula": str(fit.model_),
                    "front": front,  # size, training R², test R² and formula
                },
            )


def _tuned(estimator: SharedFit, X: np.ndarray, y: np.ndarray, seed: int) -> SharedFit:
    """The paper's presets get its grid search, and tirc's own get none."""
    if estimator.preset in OWN_PRESETS:
        return estimator.fit(X, y)
    grid = HalvingGridSearchCV(
        estimator,
        {"exponents": EXPONENT_RANGES},
        cv=KFold(5, shuffle=True, random_state=seed),
        scoring="r2",
        error_score=0.0,
        return_train_score=False,
        random_state=seed,
    )
    return grid.fit(X, y).best_estimator_
