"""Counts, proportions and classes."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from samples import brief_finish, quick
from scipy.special import expit
from sklearn.utils.estimator_checks import parametrize_with_checks

import tirc

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 3, (200, 2))
SIZES = RNG.integers(5, 30, 200)
LINK = 0.8 * X[:, 0] - 0.5 * X[:, 1] - 0.3
COUNTS, SUCCESSES = RNG.poisson(SIZES * np.exp(LINK)), RNG.binomial(SIZES, expit(LINK))
CLASSES, SCATTERED = RNG.binomial(1, expit(LINK)), RNG.negative_binomial(3, expit(-LINK - 1))
RATE, CHANCE = "exp(a + b*x0 + c*x1)", "1/(1 + exp(-(a + b*x0 + c*x1)))"
POISSON, BINOMIAL = sm.families.Poisson, sm.families.Binomial


def glm(y, family, **options):
    return sm.GLM(y, sm.add_constant(X), family(), **options)


@pytest.mark.parametrize(
    ("text", "y", "options", "peer"),
    [
        (
            RATE,
            COUNTS,
            {"loss": "poisson", "exposure": SIZES},
            glm(COUNTS, POISSON, exposure=SIZES),
        ),
        (CHANCE, CLASSES, {"loss": "binomial"}, glm(CLASSES, BINOMIAL)),
        (
            CHANCE,
            SUCCESSES,
            {"loss": "binomial", "trials": SIZES},
            glm(np.c_[SUCCESSES, SIZES - SUCCESSES], BINOMIAL),
        ),
    ],
)
def test_a_linear_model_is_statsmodels(text, y, options, peer):
    law, expected = tirc.fit(text, X, y, **options), peer.fit(tol=1e-13)
    assert list(law.constants.values()) == pytest.approx(expected.params, rel=1e-6)
    assert list(law.errors.values()) == pytest.approx(expected.bse, rel=1e-6)
    assert law.sse == pytest.approx(expected.deviance, rel=1e-6)
    assert law.aicc == pytest.approx(expected.aic + 24 / 196, rel=1e-6)


def test_overdispersion_is_told_widens_the_errors_and_buys_no_terms():
    law = tirc.fit(RATE, X, SCATTERED, loss="poisson")
    expected = glm(SCATTERED, POISSON).fit(scale="X2", tol=1e-13)
    assert list(law.errors.values()) == pytest.approx(expected.bse, rel=1e-5)
    assert "overdispersed" in law.summary()
    best = tirc.evolve(X, SCATTERED, loss="poisson", seed=0, population=300).best
    assert len(best.constants) <= 3


@pytest.mark.parametrize("preset", ["default", "wide"])
@pytest.mark.parametrize(
    ("y", "loss", "sizes", "mean", "highest"),
    [
        (COUNTS, "poisson", {"exposure": SIZES}, np.exp(LINK), np.inf),
        (SUCCESSES, "binomial", {"trials": SIZES}, expit(LINK), 1),
    ],
)
def test_a_search_of_counts(preset, y, loss, sizes, mean, highest, tmp_path):
    result = tirc.evolve(X, y, preset=preset, loss=loss, seed=0, population=300, **sizes)
    assert np.mean(np.abs(result.predict(X) / mean - 1)) < 0.06
    between = np.random.default_rng(1).uniform(X.min(axis=0), X.max(axis=0), (5000, 2))
    for formula in result.front:
        assert 0 <= formula.predict(between).min() <= formula.predict(between).max() <= highest
    low, high = result.interval(X, **sizes)
    assert not (np.r_[low, high] % 1).any()
    assert 0.93 < np.mean((low <= y) & (y <= high)) < 1
    result.save(tmp_path / "result.json")
    assert tirc.load(tmp_path / "result.json") == result
    assert result.best.plot(X, y, **sizes).axes


def test_counts_in_groups():
    groups = np.arange(200) % 2
    y = np.random.default_rng(0).poisson((10 + 20 * groups) * np.exp(-X[:, 0]))
    law = tirc.fit("A*exp(-k*x0)", X, y, loss="poisson", groups=groups, shared="auto")
    expected = sm.GLM(y, np.c_[1 - groups, groups, -X[:, 0]], POISSON()).fit(tol=1e-13)
    assert (law.constants["k"], law.errors["k"], law.sse) == pytest.approx(
        (expected.params[2], expected.bse[2], expected.deviance), rel=1e-5
    )
    assert len(quick(X[:, 0], y, loss="poisson", groups=groups).best.constants) == 3


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        ([1, -1, 2], {"loss": "poisson"}, "negative in row 1"),
        ([1, 2, 2.5], {"loss": "poisson"}, "no whole number in row 2"),
        ([1, 5, 2], {"loss": "binomial", "trials": 4}, "more successes than trials in row 1"),
        ([1, 1, 1], {"loss": "binomial"}, "single class"),
        ([1, 2, 3], {"trials": 4}, 'trials needs loss="binomial"'),
    ],
)
def test_faulty_counts_are_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        tirc.fit("a*x", [1, 2, 3], y, **options)


def test_separated_classes_give_a_finite_formula_and_a_warning():
    with pytest.warns(UserWarning, match="perfectly separated"):
        found = tirc.fit(CHANCE, X, LINK > 0, loss="binomial")
    assert np.array_equal(found.predict(X) > 0.5, LINK > 0)
    with pytest.warns(UserWarning, match="perfectly separated"):
        found = quick(X[:, 0], X[:, 0] > 1, loss="binomial")
    assert np.array_equal(found.predict(X[:, 0]) > 0.5, X[:, 0] > 1)


@pytest.mark.filterwarnings("ignore:the classes are perfectly separated")
@parametrize_with_checks(
    [tirc.TIRClassifier(preset="tir-plus", population=6, generations=2, random_state=0)]
)
@brief_finish()
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_a_classifier_of_three_classes_with_a_category():
    frame = pd.DataFrame({"size": X[:, 0], "colour": np.where(X[:, 1] > 2, "red", "blue")})
    y = np.where(X[:, 1] > 2, "rose", np.where(X[:, 0] > 1.5, "iris", "flax"))
    y[::15] = y[1::15]
    fitted = tirc.TIRClassifier(population=200, generations=30, random_state=0).fit(frame, y)
    assert (fitted.classes_.tolist(), len(fitted.models_)) == (["flax", "iris", "rose"], 3)
    assert fitted.predict_proba(frame).sum(axis=1) == pytest.approx(1)
    assert fitted.score(frame, y) > 0.88
