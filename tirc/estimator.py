"""The estimators offer `evolve` as a scikit-learn regressor and classifier."""

from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature
from typing import Any, ClassVar, Self

import numpy as np

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
    from sklearn.metrics import accuracy_score, r2_score
    from sklearn.utils import check_random_state
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data
except ImportError as error:
    raise ImportError(
        "the estimators need scikit-learn: pip install 'scikit-learn>=1.6'"
    ) from error

from ._data import limits
from ._data.arrays import Floats
from ._data.columns import (
    Flags,
    as_array,
    as_vector,
    is_categorical,
    missing_in,
    read_column,
    read_weights,
)
from ._data.frames import Features, find_features, frame_columns, only_column, outputs_of
from ._data.indexes import common_index
from ._data.matching import loose, tidy
from ._data.reading import ROW_OPTIONS, SIZE_OPTIONS, complete_rows
from ._data.totals import totals_row
from ._data.units import unit_of
from ._evolve import run_searches
from ._results.formula import fit_of
from ._results.result import Result
from ._results.rows import observed_rows
from ._results.selection import RESOLUTION
from ._search.options import CHECKS
from ._search.threads import available_cores

__all__ = ["TIRClassifier", "TIRRegressor"]

_MOST_REPEATS, _MOST_LEAST_COUNT = 10_000, 4
_RENAMED = {"n_threads": "n_jobs", "seed": "random_state", "sample_weight": "that of fit"}
_OPTIONS = [_RENAMED.get(name, name) for name in CHECKS if name != "sample_weight"]
_DEFAULTS = dict.fromkeys(_OPTIONS) | {"preset": "default", "progress": False}


class _Searcher(BaseEstimator):  # type: ignore[misc]
    """Holds what the estimators share: the options of `evolve`, and the checks of data."""

    def __init__(self, **options: Any) -> None:
        for name in (name for name in options if name not in _DEFAULTS):
            remedy = f"use {_RENAMED[name]}" if name in _RENAMED else f"allowed: {[*_DEFAULTS]}"
            raise TypeError(f"{type(self).__name__} has no option {name!r}; {remedy}")
        self.__dict__.update(_DEFAULTS | options)

    # scikit-learn reads the options from the signature.
    vars(__init__)["__signature__"] = Signature(
        [Parameter("self", Parameter.POSITIONAL_OR_KEYWORD)]
        + [Parameter(name, Parameter.KEYWORD_ONLY, default=v) for name, v in _DEFAULTS.items()]
    )

    def _validated(self, X: Any, y: Any, per_row: Mapping[str, Any]) -> tuple[Any, Any]:
        """Forgets any earlier fit, and returns X and y as the search takes them.

        An array of numbers gets scikit-learn's checks. A table is left for tirc to read.
        """
        for name in [name for name in vars(self) if name.endswith("_")]:  # of an earlier fit
            delattr(self, name)
        is_table = self._is_table(X)
        y = only_column(y)
        self._columns: tuple[str, ...] | None = None
        features = find_features(X, text=self.form or "") if is_table else X
        common_index(X=features, y=y, **per_row)
        if is_table:
            if not isinstance(X, Mapping):  # which scikit-learn cannot read
                validate_data(self, X, y, skip_check_array=True)
            self.n_features_in_, self._columns = len(features.names), features.names
            return features, y
        is_numeric = isinstance(self, RegressorMixin)
        has_named_outputs = is_numeric and frame_columns(y) is not None and outputs_of(y)
        has_gaps = self.missing == "drop" and not has_named_outputs and _has_gaps("y", y)
        if unit_of(y) is not None or has_named_outputs or has_gaps:
            return validate_data(self, _unmasked("X", X), dtype=np.float64), y
        X, y = _unmasked("X", X), _unmasked("y", y)
        checks = {"dtype": np.float64, "y_numeric": is_numeric, "multi_output": is_numeric}
        X, y = validate_data(self, X, y, **checks)
        return X, y

    def _new_rows(self, X: Any) -> Any:
        """Checks the rows to predict against the columns of the fit.

        A table's values are left to the formula, which reads only the columns that it uses.
        """
        check_is_fitted(self)
        array = None if self._is_table(X) else np.asarray(X)
        if array is not None and (array.ndim != 2 or array.dtype != object):
            return validate_data(self, _unmasked("X", X), dtype=np.float64, reset=False)
        if not isinstance(X, Mapping):
            validate_data(self, X, skip_check_array=True, reset=False)
        return find_features(X, self._columns)

    def _predicted(self, X: Any, groups: Any) -> tuple[Floats, Flags]:
        """Returns a column of values for each formula, and flags the rows that had a gap.

        Under missing="drop", a formula is NaN in a row that lacks a value which it uses.
        """
        rows = self._new_rows(X)
        if self.missing != "drop":
            found = np.column_stack([model.predict(rows, groups) for model in self.models_])
            return found, np.zeros(len(found), bool)
        rows = find_features(rows)
        common_index(X=rows, groups=groups)
        found, has_gap = np.full((rows.rows, len(self.models_)), np.nan), np.zeros(rows.rows, bool)
        for values, model in zip(found.T, self.models_, strict=True):
            fit = fit_of(model)
            given = fit.schema.group_column if groups is None else groups
            kept = complete_rows(rows, given, fit.schema, fit.columns)
            labels = as_vector("groups", given, rows.rows)[kept] if _is_per_row(given) else given
            if kept.any():
                values[kept] = model.predict(rows.take(np.flatnonzero(kept)), labels)
            has_gap |= ~kept
        return found, has_gap

    def _is_table(self, X: Any) -> bool:
        """Tells whether X may hold names, units, labels or gaps, which tirc must read itself."""
        if frame_columns(X) is not None or unit_of(X) is not None:
            return True
        if hasattr(type(X), "nnz") or (array := as_array("X", X)).ndim != 2 or not array.size:
            return False
        has_text = array.dtype.kind == "O" and any(isinstance(cell, str) for cell in array.flat)
        has_gaps = self.missing == "drop" and _has_gaps("X", array)
        return bool(has_text or has_gaps or isinstance(self.groups, str))

    def _search(self, X: Any, y: Any, **given: Any) -> list[Result]:
        """Runs a search for each column of y. The `given` options replace the estimator's."""
        outputs = outputs_of(y) or {None: y}
        options = self.get_params(deep=False)
        options |= {name: values for name, values in given.items() if values is not None}
        per_row = [name for name in (*ROW_OPTIONS, "groups") if _is_per_row(options.get(name))]
        is_plain = not any(map(unit_of, outputs.values()))
        has_gaps = self.missing == "drop" and _has_gaps("sample_weight", given["sample_weight"])
        if per_row == ["sample_weight"] and is_plain and not has_gaps:
            X, outputs, options["sample_weight"] = _repeated(X, outputs, given["sample_weight"])
        seed = options.pop("random_state")
        options["seed"] = check_random_state(None) if seed is None and not self.checkpoint else seed
        options["n_threads"] = _threads(options.pop("n_jobs"))
        if options["feature_names"] is None:
            options["feature_names"] = getattr(self, "feature_names_in_", None)
        # Each class, fold and setting of a cross-validation needs a checkpoint of its own.
        shares_path = getattr(self, "_is_clone", False) or isinstance(self, ClassifierMixin)
        outcomes = run_searches(X, outputs, options, shares_path)
        if any(outcome.stop_reason == "interrupted" for outcome in outcomes):
            raise KeyboardInterrupt  # so that a cross-validation stops too
        return [*map(Result, outcomes)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "results_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags

    def __sklearn_clone__(self) -> Self:
        """Returns an unfitted copy. It shares the executor, which cannot be copied."""
        given = self.get_params(deep=False)
        twin = type(self)(
            **{n: v if n == "executor" else clone(v, safe=False) for n, v in given.items()}
        )
        if self.checkpoint:
            twin._is_clone = True  # noqa: SLF001
        if hasattr(self, "_metadata_request"):
            twin._metadata_request = clone(self._metadata_request, safe=False)  # noqa: SLF001
        return twin

    def __getstate__(self) -> dict[str, Any]:
        """Returns the state to pickle, without the executor, which never changes a result."""
        return {**super().__getstate__(), "executor": None}


class TIRRegressor(RegressorMixin, _Searcher):  # type: ignore[misc]
    """Symbolic regression by `evolve`, as a scikit-learn estimator. It needs the `sklearn` extra.

    Parameters
    ----------
    random_state : int, numpy.random.Generator or RandomState, optional
        The `seed` of `evolve`. None follows NumPy's global state.
    n_jobs : int, optional
        The `n_threads` of `evolve`. None is one thread, and -1 all cores.
    preset, population, generations, max_time, functions, outer_functions, exponents, max_terms
    crossover_rate, mutation_rate, penalty, select, feature_names, guesses, loss, sigma, exposure
    trials, groups, missing, intercept, domain, y_range, monotonic, units, y_units, max_rows
    max_size, form, tolerance, progress, callback, checkpoint, runs, executor
        As in `evolve`, but `progress` is off by default.

    Attributes
    ----------
    result_ : Result
        The search that `fit` ran.
    model_ : Formula
        Its best formula.
    results_, models_ : list
        The same for each column of y. With several columns, only these exist.

    Notes
    -----
    Ctrl-C raises, so that a cross-validation stops. Each copy in a cross-validation shares the
    `executor`, and gets a `checkpoint` file of its own beside the given path.

    Examples
    --------
    >>> X = np.linspace(1, 5, 30).reshape(-1, 1)
    >>> regressor = tirc.TIRRegressor(random_state=0, population=50, generations=10)
    >>> print(regressor.fit(X, 3 / X[:, 0] ** 2).model_)
    3/x0**2
    """

    # Under metadata routing, these reach it without a request.
    __metadata_request__fit: ClassVar = dict.fromkeys(["sigma", *SIZE_OPTIONS], True)
    __metadata_request__score: ClassVar = dict.fromkeys(SIZE_OPTIONS, True)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        sigma: Any = None,
        exposure: Any = None,
        trials: Any = None,
        groups: Any = None,
    ) -> Self:
        """Searches. What differs by row is given here, so that a cross-validation can split it.

        Parameters
        ----------
        X, y, sample_weight, sigma, exposure, trials, groups
            As in `evolve`. As scikit-learn expects, weights in the ratios of small whole numbers,
            which total up to 10,000, count as repeated rows.

        Returns
        -------
        self
        """
        per_row = {name: each for name, each in locals().items() if name not in ("self", "X", "y")}
        self.results_ = self._search(*self._validated(X, y, per_row), **per_row)
        self.models_ = [result.best for result in self.results_]
        if len(self.results_) == 1:
            self.result_, self.model_ = self.results_[0], self.models_[0]
        return self

    def predict(self, X: Any, groups: Any = None) -> Floats:
        """Computes `model_` on each row, or `models_` in a column each.

        Parameters
        ----------
        X, groups
            As in `Formula.predict`, with the columns of `fit` in their order.

        Returns
        -------
        ndarray
            Under ``missing="drop"``, a row that lacks a value which the formula uses gets NaN.
        """
        found = self._predicted(X, groups)[0]
        return found[:, 0] if len(self.models_) == 1 else found

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        exposure: Any = None,
        trials: Any = None,
        groups: Any = None,
    ) -> float:
        """Computes R². That of counts is of the expected counts, for the rows' exposure or trials.

        Parameters
        ----------
        X, y, sample_weight, exposure, trials, groups
            As in `fit`.

        Returns
        -------
        float
            For several columns of y, the mean.
        """
        sizes = {"exposure": exposure, "trials": trials}
        common_index(X=X, y=y, sample_weight=sample_weight, **sizes, groups=groups)
        rows = self._new_rows(X)
        outputs = outputs_of(y) or {None: y}
        if len(outputs) != len(self.models_):
            raise ValueError(f"y has {len(outputs)} columns, but the fit had {len(self.models_)}")
        for name in SIZE_OPTIONS:  # one number that the estimator was made with holds for all rows
            if sizes[name] is None and not _is_per_row(getattr(self, name)):
                sizes[name] = getattr(self, name)
        options = {"sample_weight": sample_weight, "groups": groups, "missing": self.missing}
        scores = []
        for fit, column in zip(map(fit_of, self.models_), outputs.values(), strict=True):
            data = observed_rows(fit, rows, column, fit.columns, **options, **sizes)
            each = data.row_sizes
            weights = data.row_weights / each
            scores.append(r2_score(data.y * each, fit.predict(data) * each, sample_weight=weights))
        return float(np.mean(scores))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class TIRClassifier(ClassifierMixin, _Searcher):  # type: ignore[misc]
    """A scikit-learn classifier whose probabilities are formulas. It needs the `sklearn` extra.

    Parameters
    ----------
    preset, population, generations, max_time, functions, outer_functions, exponents, max_terms
    crossover_rate, mutation_rate, penalty, select, feature_names, guesses, loss, sigma, exposure
    trials, groups, missing, intercept, domain, y_range, monotonic, units, y_units, max_rows
    max_size, form, tolerance, progress, callback, checkpoint, runs, executor, random_state, n_jobs
        As in `TIRRegressor`, but the only `loss` is "binomial", and `exposure`, `trials` and
        `tolerance` are refused.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    models_ : list of Formula
        For two classes one formula, the second's probability. For more, one for each class against
        the rest.
    results_ : list of Result
        Their searches.

    Examples
    --------
    >>> X = np.linspace(-3, 3, 100).reshape(-1, 1)
    >>> y = np.where(X[:, 0] > np.random.default_rng(0).normal(size=100), "high", "low")
    >>> classifier = tirc.TIRClassifier(random_state=0, population=30, generations=3)
    >>> classifier.fit(X, y).predict([[-2.5], [2.5]]).tolist()
    ['low', 'high']
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Searches for each formula of `models_`.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `TIRRegressor.fit`, but y has the rows' classes.

        Returns
        -------
        self
        """
        if self.loss not in (None, "binomial"):
            raise ValueError(f'a classifier has loss="binomial", not {self.loss!r}')
        if sizes := [name for name in SIZE_OPTIONS if getattr(self, name) is not None]:
            raise ValueError(
                f"a classifier takes no {sizes[0]}, since each row is one trial; for counts, use "
                'TIRRegressor with loss="binomial" or loss="poisson"'
            )
        spelling = tidy if is_categorical(y) else loose
        X, y = self._validated(X, y, {"sample_weight": sample_weight, "groups": groups})
        y = column_or_1d(y)
        known = ~missing_in(y)
        if not known.all() and self.missing != "drop":
            raise ValueError(
                f"y has a missing label in row {known.argmin()}; "
                'missing="drop" leaves out such rows'
            )
        check_classification_targets(y[known] if y.dtype.kind != "O" else y[known].tolist())
        self.classes_ = np.unique(y[known])
        _refuse_alike(self.classes_.tolist(), spelling)
        known = _with_weight(known, sample_weight) if self.missing == "drop" else known
        weights = read_weights(sample_weight, len(y), known)
        codes = np.searchsorted(self.classes_, y[known])
        self._shares = np.bincount(codes, weights, len(self.classes_))
        present = self.classes_[self._shares > 0]
        if len(present) < 2:
            raise ValueError(
                f"y has only one class, {present.tolist()}; a classifier needs two or more"
            )
        labels = np.where(known, y, present[0])  # a missing label cannot be compared
        options = {"loss": "binomial", "sample_weight": sample_weight, "groups": groups}
        searched = present[1:] if len(self.classes_) == 2 else present
        targets = (np.where(known, labels == label, np.nan) for label in searched)
        self.results_ = [self._search(X, is_class, **options)[0] for is_class in targets]
        self.models_ = [result.best for result in self.results_]
        return self

    def predict_proba(self, X: Any, groups: Any = None) -> Floats:
        """Computes the classes' probabilities, scaled to sum to 1.

        Parameters
        ----------
        X, groups
            As in `TIRRegressor.predict`.

        Returns
        -------
        ndarray of shape (rows, classes)
            Where a formula has no value, it warns and counts as 0.5. Under ``missing="drop"``, a
            row that lacks a value which a formula uses gets the classes' shares in the fit.
        """
        found, has_gap = self._predicted(X, groups)
        found = np.clip(np.nan_to_num(found, nan=0.5), RESOLUTION, 1 - RESOLUTION)
        if len(self.classes_) == 2:
            found = np.column_stack([1 - found, found])
        chances = np.zeros((len(found), len(self.classes_)))
        chances[:, self._shares > 0] = found
        chances[has_gap] = self._shares
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict(self, X: Any, groups: Any = None) -> Any:
        """Finds each row's likeliest class.

        Parameters
        ----------
        X, groups
            As in `TIRRegressor.predict`.

        Returns
        -------
        ndarray
        """
        likeliest = self.predict_proba(X, groups).argmax(axis=1)
        return self.classes_[likeliest]

    def score(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> float:
        """Computes the share of the rows whose class it predicts.

        Parameters
        ----------
        X, y, sample_weight, groups
            As in `fit`.

        Returns
        -------
        float
        """
        common_index(X=X, y=y, sample_weight=sample_weight, groups=groups)
        predicted = self.predict(X, groups)
        if self.missing == "drop":
            y = as_vector("y", only_column(y), len(predicted))
            known = _with_weight(~missing_in(y), sample_weight)
            sample_weight = read_weights(sample_weight, len(y), known)
            y, predicted = y[known].tolist(), predicted[known].tolist()
        return float(accuracy_score(y, predicted, sample_weight=sample_weight))


def _with_weight(known: Flags, sample_weight: Any) -> Flags:
    """Flags those of the `known` rows whose weight is not missing."""
    if sample_weight is None:
        return known
    return known & ~missing_in(as_vector("sample_weight", sample_weight, len(known)))


def _refuse_alike(classes: Iterable[object], spelling: Callable[[str], str]) -> None:
    """Raises an error if two classes have the same `spelling`, which is likely a typo."""
    firsts: dict[str, object] = {}
    for label in classes:
        if (first := firsts.setdefault(spelling(str(label)), label)) != label:
            raise ValueError(
                f"y has the classes {first!r} and {label!r}. If they are one, spell them alike, as "
                "by .str.strip().str.lower(); if their case matters, give y a categorical type"
            )


def _repeated(X: Any, outputs: dict[Any, Any], sample_weight: Any) -> tuple[Any, Any, Any]:
    """Turns weights in the ratios of small whole numbers into repeated rows.

    scikit-learn expects the two to give the same fit. Other weights are returned as they are, and
    so are those beside a row of totals, which repeats would hide.
    """
    features = find_features(X)
    if any(totals_row(features, y) is not None for y in outputs.values()):
        return X, outputs, sample_weight
    rows = features.rows
    weights = read_weights(sample_weight, rows)
    ratios = np.ones(rows) if weights is None else weights / weights[weights > 0].min()
    for counts in (ratios * least for least in range(1, _MOST_LEAST_COUNT + 1)):
        if counts.sum() < _MOST_REPEATS + 0.5 and np.allclose(counts, np.rint(counts), 1e-12):
            repeated = np.repeat(np.arange(rows), np.rint(counts).astype(int))
            taken = X.take(repeated) if isinstance(X, Features) else X[repeated]
            return taken, {k: as_vector("y", y, rows)[repeated] for k, y in outputs.items()}, None
    return X, outputs, sample_weight


def _has_gaps(name: str, values: Any) -> bool:
    return values is not None and bool(missing_in(as_array(name, values).ravel()).any())


def _is_per_row(option: Any) -> bool:
    return option is not None and np.asarray(getattr(option, "magnitude", option)).ndim > 0


def _unmasked(name: str, values: Any) -> Any:
    """Returns the values without their mask, and refuses any that are masked.

    scikit-learn would drop the mask, and read the values that it hides.
    """
    if not (hasattr(values, "mask") and isinstance(values, np.ndarray)):
        return values
    array = as_array(name, values)
    for column in array.reshape(len(array), -1).T:
        read_column(name, column)
    return np.asarray(array)


def _threads(n_jobs: int | None) -> int:
    """Converts scikit-learn's `n_jobs` to a number of threads."""
    jobs = 1 if n_jobs is None else limits.whole_number("n_jobs", n_jobs, -(2**16), 2**16)
    if jobs == 0:
        raise ValueError("n_jobs must be None, positive, or negative to count back from all cores")
    return min(jobs if jobs > 0 else max(1, available_cores() + 1 + jobs), limits.THREADS)
