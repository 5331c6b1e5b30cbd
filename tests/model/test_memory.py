"""What a fit remembers of its rows, and what it gives away."""

import copy
import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
import sklearn
from matplotlib import pyplot
from samples import noise, quick
from sklearn.ensemble import AdaBoostClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold, cross_val_score
from sklearn.utils import get_tags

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


def test_a_profile_needs_each_row_with_its_own_y():
    law = tirc.fit("a*x", X, Y, groups=SITE)
    with pytest.raises(ValueError, match="each with its own y"):
        law.profile(X[::-1].to_numpy(), Y, groups=SITE)
    with pytest.raises(ValueError, match="whole formula's profile"):
        law.of("north").profile(X, Y)
    backwards = law.profile(X[::-1], Y[::-1], groups=SITE[::-1])
    assert backwards["a[east]"] == pytest.approx(law.profile(X, Y, groups=SITE)["a[east]"])


def test_the_text_has_the_groups_values_and_reads_back():
    law = tirc.fit("a*x + b", X, Y, groups=SITE, shared=["b"])
    shown = {f"a[{k}]": v for k, v in re.findall(r"# +(\w+) +([\d.]+)", str(law))}
    expected = {name: value for name, value in law.constants.items() if name != "b"}
    assert {name: float(value) for name, value in shown.items()} == pytest.approx(expected, 1e-5)
    assert tirc.fit(str(law), X, Y, groups=SITE).r2 == pytest.approx(law.r2)


@pytest.mark.parametrize("option", ["sigma", "sample_weight", "exposure"])
def test_a_file_or_a_pickle_holds_no_row(option, tmp_path):
    frame = X.assign(site=SITE, patient=[f"patient-{i:02}" for i in range(90)])
    options = {option: EXPOSURE, "loss": "poisson" if option == "exposure" else None}
    result = quick(frame, COUNTS if option == "exposure" else Y, **options)
    listed = [*result.front, *(rival.formula for rival in result.shortlist)]
    for found, formulas in ((result, listed), (result.best, [result.best])):
        found.save(path := tmp_path / "file.json")
        used = set(re.findall(r"patient-\d+", " ".join(map(str, formulas))))
        assert set(re.findall(r"patient-\d+", path.read_text() + str(pickle.dumps(found)))) == used
        # A kink may be fitted at a row's x, and is then the model's own.
        constants = [value for formula in formulas for value in formula.constants.values()]
        places = [x for x in X.x if not np.isclose(np.abs(constants), x, rtol=1e-9).any()]
        assert len(places) > 80
        for value in (*np.sort(EXPOSURE)[1:], *places):  # the least error bar is the others' unit
            assert repr(float(value))[:12] not in path.read_text()
            assert np.array(value, ">f8").tobytes() not in pickle.dumps(found)
        for again in (tirc.load(path), pickle.loads(pickle.dumps(found))):
            assert again == found
            assert np.array_equal(again.interval(frame), found.interval(frame))


def test_a_saved_formula_asks_for_the_weights_again(tmp_path):
    law = tirc.fit("a*x", X, Y, sigma=EXPOSURE)
    law.save(tmp_path / "law.json")
    with pytest.raises(ValueError, match="each row's sigma; give it again"):
        tirc.load(tmp_path / "law.json").profile(X, Y)
    assert tirc.load(tmp_path / "law.json").profile(X, Y, sigma=EXPOSURE) == law.profile(X, Y)


@pytest.mark.parametrize(
    "options", [{"loss": "poisson"}, {"loss": "huber"}, {"loss": "poisson", "groups": SITE}]
)
def test_a_checkpoint_rebuilds_its_weights_from_a_formula(options, tmp_path):
    options = options | {"population": 30, "generations": 8}
    path, unbroken = tmp_path / "state", quick(X, COUNTS, **options)
    quick(X, COUNTS, **options, checkpoint=path, callback=lambda search: search.generation == 6)
    focus = json.loads(path.read_text())["focus"]
    assert focus["guide"]
    assert len(re.findall(r"\d\.\d{9}", json.dumps(focus))) < 30
    assert quick(X, COUNTS, **options, checkpoint=path) == unbroken


def test_the_next_save_removes_what_a_killed_one_left(rate, tmp_path, monkeypatch):
    def die(*_, **__):
        raise SystemExit

    for name in ("law.json", "other.json"):
        with monkeypatch.context() as patched, pytest.raises(SystemExit):  # noqa: PT012
            patched.setattr("os.fsync", die)
            patched.setattr("pathlib.Path.unlink", lambda *_, **__: None)
            rate.save(tmp_path / name)
    assert len(list(tmp_path.glob(".tirc-*.tmp"))) == 2
    rate.save(tmp_path / "law.json")
    assert len(list(tmp_path.glob(".tirc-*.tmp"))) == 1


@pytest.mark.parametrize("scale", [0.01, 1000])
@pytest.mark.parametrize("loss", ["poisson", "binomial"])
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


def test_the_classifier_can_be_boosted():
    y = X.x + np.random.default_rng(1).logistic(0, 0.3, 90) > 3
    boosted = AdaBoostClassifier(tirc.TIRClassifier(**SMALL), n_estimators=2).fit(X, y)
    assert boosted.estimators_[0].score(X.to_numpy(), y) > 0.8


def test_the_estimators_tags_and_a_failed_fit():
    assert get_tags(tirc.TIRRegressor(missing="drop")).input_tags.allow_nan
    assert not get_tags(tirc.TIRClassifier()).input_tags.allow_nan
    regressor = tirc.TIRRegressor(**SMALL).fit(X, Y)
    with pytest.raises(ValueError, match="population"):
        regressor.set_params(population=0).fit(X, Y)
    with pytest.raises(NotFittedError):
        regressor.predict(X)
