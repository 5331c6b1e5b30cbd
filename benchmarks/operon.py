"""The peer: pyoperon with SRBench's settings."""

from collections.abc import Callable

import numpy as np
from pyoperon.sklearn import SymbolicRegressor

SRBENCH_EVALUATIONS = 500_000


def fit_operon(
    X: np.ndarray, y: np.ndarray, seed: int, evaluations: int = SRBENCH_EVALUATIONS
) -> Callable[[np.ndarray], np.ndarray]:
    """Fits to standardised data, and returns a function that predicts in y's units."""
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
    return lambda rows: regressor.predict((rows - mean) / spread) * y.std() + y.mean()
