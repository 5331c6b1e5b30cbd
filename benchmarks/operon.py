"""The peer: pyoperon with SRBench's settings."""

import re
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
from pyoperon.sklearn import SymbolicRegressor

import tirc

SRBENCH_EVALUATIONS = 500_000


def fit_operon(
    X: np.ndarray, y: np.ndarray, seed: int, evaluations: int = SRBENCH_EVALUATIONS
) -> Callable[[np.ndarray], np.ndarray]:
    """Returns a function that predicts in y's units."""
    regressor, mean, spread = _fitted(X, y, seed, evaluations)
    return lambda rows: regressor.predict((rows - mean) / spread) * y.std() + y.mean()


def operon_formula(X: pd.DataFrame, y: np.ndarray, seed: int) -> tirc.Formula:
    """Its pick in the data's own units, with each of its decimals as a constant to refit."""
    regressor, mean, spread = _fitted(X.to_numpy(), y, seed, SRBENCH_EVALUATIONS)
    start: dict[str, float] = {}

    def named(decimal: re.Match) -> str:
        start[f"k_{len(start)}"] = float(decimal[0])
        return f"k_{len(start) - 1}"

    def standardised(variable: re.Match) -> str:
        place = int(variable[1]) - 1
        return f"(({X.columns[place]} - {mean[place]:.17g})/{spread[place]:.17g})"

    text = re.sub(r"\d+\.\d+", named, regressor.get_model_string(regressor.model_, 12))
    text = f"{y.mean():.17g} + {y.std():.17g}*" + re.sub(r"X(\d+)", standardised, text)
    with warnings.catch_warnings(action="ignore"):
        return tirc.fit(text, X, y, start=start)


def _fitted(
    X: np.ndarray, y: np.ndarray, seed: int, evaluations: int
) -> tuple[SymbolicRegressor, np.ndarray, np.ndarray]:
    """To standardised data, with the columns' means and spreads."""
    mean, spread = X.mean(axis=0), np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    regressor = SymbolicRegressor(
        allowed_symbols="add,mul,aq,exp,log,sin,tanh,constant,variable",
        population_size=500,
        pool_size=500,
        generations=10_000,
        max_evaluations=evaluations,
        optimizer_iterations=5,
        max_length=50,
        tournament_size=5,
        n_threads=1,
        random_state=seed,
    ).fit((X - mean) / spread, (y - y.mean()) / y.std())
    return regressor, mean, spread
