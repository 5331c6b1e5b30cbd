"""tirc as a scikit-learn regressor."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from typing import Any, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, RegressorMixin
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("TIRRegressor needs scikit-learn: pip install 'scikit-learn>=1.6'") from error

from ._data import limits
from ._data.arrays import Floats
from ._data.inputs import read_weights
from ._model.formula import Formula
from ._model.storage import FilePath
from ._search.evolve import run_search
from ._search.search import Search
from ._search.threads import available_cores

__all__ = ["TIRRegressor"]

_MOST_REPEATS = 10_000


class TIRRegressor(RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Symbolic regression by `tirc.evolve`, whose options it takes.

    `seed` is spelled `random_state`, and `n_threads` is `n_jobs`: None is one thread and -1 is
    all cores. After `fit`, `result_` is the `Result` and `model_` its best `Model`.
    """

    def __init__(
        self,
        *,
        preset: str = "default",
        random_state: int | np.random.Generator | np.random.RandomState | None = None,
        population: int | None = None,
        generations: int | None = None,
        max_time: float | None = None,
        functions: Iterable[str] | None = None,
        outer_functions: Iterable[str] | None = None,
        exponents: tuple[int, int] | None = None,
        max_terms: int | None = None,
        crossover_rate: float | None = None,
        mutation_rate: float | None = None,
        penalty: float | None = None,
        select: str | None = None,
        feature_names: Iterable[object] | None = None,
        guesses: Iterable[Formula | str] | None = None,
        max_rows: int | None = None,
        n_jobs: int | None = None,
        progress: bool | None = False,
        callback: Callable[[Search], object] | None = None,
        checkpoint: FilePath | None = None,
        runs: int | None = None,
        executor: Executor | None = None,
    ) -> None:
        for name, value in dict(locals()).items():
            if name != "self":
                setattr(self, name, value)

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """As scikit-learn expects, whole weights that total up to 10,000 are repeated rows."""
        X, y = validate_data(self, X, y, dtype=np.float64, y_numeric=True)
        weights = read_weights(sample_weight, len(y))
        if weights is not None and not (weights % 1).any() and weights.sum() <= _MOST_REPEATS:
            rows = np.repeat(np.arange(len(y)), weights.astype(int))
            X, y, weights = X[rows], y[rows], None
        options = self.get_params(deep=False)
        options["sample_weight"] = weights
        options["seed"] = options.pop("random_state")
        options["n_threads"] = _threads(options.pop("n_jobs"))
        if options["feature_names"] is None:
            options["feature_names"] = getattr(self, "feature_names_in_", None)
        result = run_search(X, y, options)
        if result.stop_reason == "interrupted":
            raise KeyboardInterrupt  # so that a cross-validation stops too
        self.result_, self.model_ = result, result.best
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        return self.model_.predict(validate_data(self, X, dtype=np.float64, reset=False))


def _threads(n_jobs: int | None) -> int:
    jobs = 1 if n_jobs is None else limits.whole_number("n_jobs", n_jobs, -(2**16), 2**16)
    if jobs == 0:
        raise ValueError("n_jobs must be None, positive, or negative to count back from all cores")
    return min(jobs if jobs > 0 else max(1, available_cores() + 1 + jobs), limits.THREADS)
