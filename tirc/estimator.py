"""tirc as a scikit-learn regressor."""

import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any, Self

import numpy as np

try:
    import joblib
    from sklearn.base import BaseEstimator, RegressorMixin, clone
    from sklearn.utils import check_random_state
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError("TIRRegressor needs scikit-learn: pip install 'scikit-learn>=1.6'") from error

from ._data import limits
from ._data.arrays import Floats
from ._data.columns import as_array, read_column, read_weights, unit_of
from ._data.inputs import find_features
from ._model.formula import Formula
from ._model.storage import FilePath
from ._search.evolve import run_search
from ._search.search import Search
from ._search.threads import available_cores

__all__ = ["TIRRegressor"]

_MOST_REPEATS = 10_000
_PASSING = ("callback", "executor", "generations", "max_time", "n_threads", "progress", "select")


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
        loss: str | None = None,
        sigma: Any = None,
        intercept: bool | None = None,
        domain: Mapping[Any, tuple[float, float]] | None = None,
        y_range: tuple[float | None, float | None] | None = None,
        monotonic: Mapping[Any, int] | None = None,
        units: Mapping[Any, str] | None = None,
        y_units: str | None = None,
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
        options = self.get_params(deep=False)
        given = _units_of(X, y)
        X, y = validate_data(
            self, _unmasked("X", X), _unmasked("y", y), dtype=np.float64, y_numeric=True
        )
        weights = read_weights(sample_weight, len(y))
        if weights is not None and not (weights % 1).any() and weights.sum() <= _MOST_REPEATS:
            rows = np.repeat(np.arange(len(y)), weights.astype(int))
            X, y, weights = X[rows], y[rows], None
        seed = options.pop("random_state")
        options |= {name: units for name, units in given.items() if options[name] is None}
        options["seed"] = check_random_state(None) if seed is None and not self.checkpoint else seed
        options["sample_weight"], options["n_threads"] = weights, _threads(options.pop("n_jobs"))
        if options["feature_names"] is None:
            options["feature_names"] = getattr(self, "feature_names_in_", None)
        if self.checkpoint and getattr(self, "_is_clone", False):
            # Each fold and each setting of a cross-validation needs a file of its own.
            own = {name: value for name, value in options.items() if name not in _PASSING}
            options["checkpoint"] = f"{os.fspath(self.checkpoint)}.{joblib.hash((X, y, own))[:12]}"
        result = run_search(X, y, options)
        if result.stop_reason == "interrupted":
            raise KeyboardInterrupt  # so that a cross-validation stops too
        self.result_, self.model_ = result, result.best
        return self

    def predict(self, X: Any) -> Floats:
        check_is_fitted(self, "model_")
        matrix = validate_data(self, _unmasked("X", X), dtype=np.float64, reset=False)
        return self.model_.predict(X if _units_of(X, None) else matrix)

    def __sklearn_clone__(self) -> Self:
        """The copy shares the executor, which cannot be copied."""
        given = self.get_params(deep=False)
        twin = type(self)(
            **{n: v if n == "executor" else clone(v, safe=False) for n, v in given.items()}
        )
        if self.checkpoint:
            twin._is_clone = True
        if hasattr(self, "_metadata_request"):
            twin._metadata_request = clone(self._metadata_request, safe=False)
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Without the executor, which never changes a result."""
        return {**super().__getstate__(), "executor": None}


def _unmasked(name: str, values: Any) -> Any:
    """scikit-learn would drop a mask, and read the values that it hides."""
    if not (hasattr(values, "mask") and isinstance(values, np.ndarray)) and unit_of(values) is None:
        return values
    array = as_array(name, values)
    for column in array.reshape(len(array), -1).T:
        read_column(name, column)
    return np.asarray(array)


def _units_of(X: Any, y: Any) -> dict[str, Any]:
    own = None if unit_of(X) is None else dict(enumerate(find_features(X).units))
    return {name: units for name, units in {"units": own, "y_units": unit_of(y)}.items() if units}


def _threads(n_jobs: int | None) -> int:
    jobs = 1 if n_jobs is None else limits.whole_number("n_jobs", n_jobs, -(2**16), 2**16)
    if jobs == 0:
        raise ValueError("n_jobs must be None, positive, or negative to count back from all cores")
    return min(jobs if jobs > 0 else max(1, available_cores() + 1 + jobs), limits.THREADS)
