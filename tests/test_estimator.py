"""`TIRRegressor` as an estimator of scikit-learn."""

import inspect
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from samples import brief_finish, enzyme, quick
from sklearn.exceptions import NotFittedError
from sklearn.experimental import enable_halving_search_cv  # noqa: F401
from sklearn.model_selection import HalvingGridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import parametrize_with_checks

import tirc
from tirc import TIRRegressor

SMALL = {"population": 100, "generations": 15, "random_state": 0}
X, Y = enzyme()
FRAME = pd.DataFrame(X, columns=["S", "E", "I", "temp C"])


@parametrize_with_checks([TIRRegressor(population=8, generations=2, random_state=0)])
@brief_finish()
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_has_the_options_of_evolve():
    options = set(inspect.signature(tirc.evolve).parameters)
    options -= {"X", "y", "sample_weight", "seed", "n_threads", "unknown"}
    assert set(TIRRegressor().get_params()) == options | {"random_state", "n_jobs"}


@pytest.mark.parametrize("weights", [None, np.linspace(0.1, 2, 200)])
@brief_finish()
def test_it_fits_as_evolve_does(weights):
    estimator = TIRRegressor(**SMALL, n_jobs=-1).fit(FRAME, Y, sample_weight=weights)
    assert estimator.result_ == quick(FRAME, Y, sample_weight=weights)
    assert np.array_equal(estimator.predict(FRAME), estimator.model_.predict(FRAME))


def test_in_a_cross_validated_pipeline():
    pipeline = make_pipeline(MinMaxScaler((1, 2)), TIRRegressor(**SMALL, max_time=60))
    assert cross_val_score(pipeline, FRAME, Y, cv=3, n_jobs=2).min() > 0.95


def test_in_a_halving_grid_search():
    estimator = TIRRegressor(preset="tirmoo", **SMALL)
    search = HalvingGridSearchCV(estimator, {"exponents": [(-5, 5), (0, 3)]}, cv=3, n_jobs=2)
    assert search.fit(FRAME, Y).best_estimator_.model_.feature_names == tuple(FRAME)
    assert search.score(FRAME, Y) > 0.9


def test_an_executor_and_a_checkpoint_work_in_cross_validation(tmp_path):
    expected = cross_val_score(TIRRegressor(**SMALL | {"population": 10}), X, Y, cv=2)
    with ThreadPoolExecutor(1) as executor:
        estimator = TIRRegressor(
            **SMALL | {"population": 10}, executor=executor, checkpoint=tmp_path / "state"
        )
        for jobs in (1, 2):
            assert np.array_equal(cross_val_score(estimator, X, Y, cv=2, n_jobs=jobs), expected)
    assert len(list(tmp_path.iterdir())) == 2


def test_no_random_state_follows_numpys_global_one():
    def drawn():
        np.random.seed(1)  # noqa: NPY002
        return TIRRegressor(population=5, generations=1).fit(X, Y).result_.seed

    assert drawn() == drawn()


def test_masked_values_are_refused():
    with pytest.raises(ValueError, match="masked value in row 2"):
        TIRRegressor(**SMALL).fit(np.ma.array(X, mask=np.arange(800) == 9), Y)


def test_the_estimators_tags_and_a_failed_fit():
    assert get_tags(tirc.TIRRegressor(missing="drop")).input_tags.allow_nan
    assert not get_tags(tirc.TIRClassifier()).input_tags.allow_nan
    regressor = tirc.TIRRegressor(**SMALL).fit(X, Y)
    with pytest.raises(ValueError, match="population"):
        regressor.set_params(population=0).fit(X, Y)
    with pytest.raises(NotFittedError):
        regressor.predict(X)


@brief_finish()
def test_a_row_with_a_gap_predicts_nan_or_the_classes_shares():
    x = np.linspace(1, 5, 40)
    gapped = np.where(np.arange(40) == 3, np.nan, x)[:, None]
    labels = np.where(x + np.random.default_rng(0).normal(size=40) > 3.5, "high", "low")
    options = {"population": 20, "generations": 2, "random_state": 0, "missing": "drop"}
    with pytest.warns(UserWarning, match="missing value"):
        regressor = TIRRegressor(**options).fit(gapped, 3 * x)
    assert regressor.predict(gapped) == pytest.approx(3 * gapped[:, 0], nan_ok=True)
    with pytest.warns(UserWarning, match="missing value"):
        classifier = tirc.TIRClassifier(**options).fit(gapped, labels)
    assert classifier.predict_proba(gapped)[3, 0] == pytest.approx(np.mean(labels == "high"))
    is_right = classifier.predict(gapped) == labels
    assert classifier.score(gapped, ["", *labels[1:]]) == pytest.approx(is_right[1:].mean())


def test_an_option_of_evolve_under_another_name():
    with pytest.raises(TypeError, match="TIRClassifier has no option 'n_threads'; use n_jobs"):
        tirc.TIRClassifier(n_threads=1)
