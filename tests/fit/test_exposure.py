"""The exposures and weights of counts, in refits, plots, picks and scores."""

import copy

import numpy as np
import pandas as pd
import pytest
import sklearn
from matplotlib import pyplot
from samples import brief_finish, noise, quick
from sklearn.model_selection import KFold, cross_val_score

import tirc

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.uniform(1, 5, 90)})
EXPOSURE, SITE = rng.uniform(2, 20, 90), np.array(["north", "south", "east"])[np.arange(90) % 3]
COUNTS = rng.poisson(X.x * EXPOSURE)
Y = np.array([2, 3, 4])[np.arange(90) % 3] * X.x.to_numpy() + noise(0.1, 90)
SMALL = {"random_state": 0, "population": 40, "generations": 5}


@pytest.fixture(scope="module")
def rate():
    return tirc.fit("a*x", X, COUNTS, loss="poisson", exposure=EXPOSURE)


def test_a_refit_asks_for_the_exposure_and_keeps_the_loss(rate):
    for formula in (rate, copy.deepcopy(rate)):
        with pytest.raises(ValueError, match="refit needs these rows' exposure"):
            formula.refit(X, COUNTS)
    assert rate.refit(X, COUNTS, exposure=EXPOSURE).constants == pytest.approx(dict(rate.constants))
    spoiled = np.where(np.arange(90) == 3, 1e4, 2 * X.x + noise(0.1, 90))
    assert tirc.fit("a*x", X, spoiled, loss="huber").refit(X, spoiled).constants["a"] < 2.1


@brief_finish()
def test_counts_are_drawn_and_ranked_as_rates(rate):
    drawn = rate.plot(X, COUNTS).axes[0].lines[0].get_ydata()
    np.testing.assert_allclose(drawn, COUNTS / EXPOSURE)
    pyplot.close("all")
    with pytest.raises(ValueError, match="give these rows' exposure"):
        rate.plot(X[:50], COUNTS[:50])
    result = quick(X[:50], COUNTS[:50], loss="poisson", exposure=EXPOSURE[:50])
    with pytest.raises(ValueError, match="give these rows' exposure"):
        result.select(X=X[50:], y=COUNTS[50:])
    best = result.select(X=X[50:], y=COUNTS[50:], exposure=EXPOSURE[50:])
    np.testing.assert_allclose(best.predict(X), X.x, rtol=0.25)


@brief_finish()
def test_the_estimator_scores_like_with_like():
    counter = tirc.TIRRegressor(loss="poisson", **SMALL)
    assert counter.fit(X, COUNTS, exposure=EXPOSURE).score(X, COUNTS, exposure=EXPOSURE) > 0.85
    with pytest.raises(ValueError, match="exposure"):
        counter.score(X[:50], COUNTS[:50])
    fixed = tirc.TIRRegressor(loss="poisson", exposure=50, **SMALL)
    assert fixed.fit(X, many := rng.poisson(50 * X.x)).score(X, many) > 0.9
    with sklearn.config_context(enable_metadata_routing=True):
        assert cross_val_score(counter, X, COUNTS, params={"exposure": EXPOSURE}, cv=2).min() > 0.85
        grouped = tirc.TIRRegressor(**SMALL).set_fit_request(groups=True)
        grouped.set_score_request(groups=True)
        assert cross_val_score(grouped, X, Y, params={"groups": SITE}, cv=KFold(2)).min() > 0.99


@pytest.mark.parametrize("scale", [0.01, 1000])
@pytest.mark.parametrize("loss", ["poisson", "binomial"])
@brief_finish()
def test_only_the_ratios_of_the_weights_of_counts_matter(loss, scale):
    y = COUNTS if loss == "poisson" else 1 * (X.x + rng.logistic(0, 0.5, 90) > 3)
    text = "a*x" if loss == "poisson" else "logit(x)"
    plain, scaled = (
        tirc.fit(text, X, y, loss=loss, sample_weight=w) for w in (None, np.full(90, scale))
    )
    assert scaled.errors == pytest.approx(dict(plain.errors))
    assert (
        quick(X, y, loss=loss, sample_weight=np.full(90, scale)).best == quick(X, y, loss=loss).best
    )
