"""`TIRClassifier`: what it takes and refuses, and its use inside scikit-learn."""

import numpy as np
import pandas as pd
import pytest
from samples import brief_finish
from sklearn.ensemble import AdaBoostClassifier
from sklearn.utils.estimator_checks import _NotAnArray

import tirc

x = np.arange(1.0, 21)
WIGGLE = np.sin(7 * x)
SMALL = {"random_state": 0, "population": 20, "generations": 2}
rng = np.random.default_rng(0)
DOSES = pd.DataFrame({"x": rng.uniform(1, 5, 90)})
BRIEF = {"random_state": 0, "population": 40, "generations": 5}


@pytest.mark.parametrize("option", ["trials", "exposure"])
def test_a_classifier_takes_no_counts(option):
    with pytest.raises(ValueError, match=f"no {option}"):
        tirc.TIRClassifier(**{option: 5}).fit(x[:, None], WIGGLE > 0)


@pytest.mark.parametrize("labels", [["hi", "hi ", "lo", "lo "], ["hi", "Hi", "lo", "lo"]])
def test_classes_that_are_spelt_almost_alike_are_refused(labels):
    with pytest.raises(ValueError, match="spell them alike"):
        tirc.TIRClassifier(**SMALL).fit(x[:, None], labels * 5)


@brief_finish()
def test_a_classifier_predicts_from_what_only_converts_to_an_array():
    classifier = tirc.TIRClassifier(**SMALL).fit(x[:, None], x + 15 * WIGGLE > 10)
    assert len(classifier.predict(_NotAnArray(x[:, None]))) == 20


@brief_finish()
def test_the_classifier_can_be_boosted():
    y = DOSES.x + np.random.default_rng(1).logistic(0, 0.3, 90) > 3
    boosted = AdaBoostClassifier(tirc.TIRClassifier(**BRIEF), n_estimators=2).fit(DOSES, y)
    assert boosted.estimators_[0].score(DOSES.to_numpy(), y) > 0.8
