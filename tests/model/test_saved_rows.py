"""A file holds none of the rows, so whatever needs them asks for them again."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from samples import noise, quick

import tirc

rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.uniform(1, 5, 90)})
EXPOSURE, SITE = rng.uniform(2, 20, 90), np.array(["north", "south", "east"])[np.arange(90) % 3]
COUNTS = rng.poisson(X.x * EXPOSURE)
Y = np.array([2, 3, 4])[np.arange(90) % 3] * X.x.to_numpy() + noise(0.1, 90)


def test_a_profile_needs_each_row_with_its_own_y():
    law = tirc.fit("a*x", X, Y, groups=SITE)
    with pytest.raises(ValueError, match="each with its own y"):
        law.profile(X[::-1].to_numpy(), Y, groups=SITE)
    with pytest.raises(ValueError, match="whole formula's profile"):
        law.of("north").profile(X, Y)
    backwards = law.profile(X[::-1], Y[::-1], groups=SITE[::-1])
    assert backwards["a[east]"] == pytest.approx(law.profile(X, Y, groups=SITE)["a[east]"])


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
        for value in (*EXPOSURE, *places):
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


@pytest.mark.parametrize("guesses", [[], ["a[patient]*x"]])
def test_no_id_is_saved_that_the_user_cannot_see(guesses, tmp_path):
    frame = X.assign(patient=[f"patient-{i % 30:02}" for i in range(90)])
    result = quick(frame, 3 * X.x**2 + noise(0.1, 90), guesses=guesses, generations=2)
    listed = [*result.front, *(rival.formula for rival in result.shortlist)]
    result.save(path := tmp_path / "file.json")
    saved = path.read_text() + str(pickle.dumps(result))
    assert ("patient-" in saved) == ("patient-" in " ".join(map(str, listed)))
    assert len(json.loads(path.read_text())["shortlist"]) == len(result.shortlist)
    assert tirc.load(path) == result
    assert str(tirc.load(path)) == str(result)


@pytest.mark.parametrize("loss", ["squared", "huber"])
def test_no_number_in_a_file_is_a_rows_sigma(loss, tmp_path):
    sigma = EXPOSURE[:41]
    law = tirc.fit("a*x", X[:41], Y[:41], sigma=sigma, loss=loss)
    law.save(path := tmp_path / "law.json")
    numbers = np.array(re.findall(r"\d+\.\d+", path.read_text()), float)
    assert not np.isclose(numbers[:, None], sigma, rtol=1e-9).any()
    if loss == "squared":
        assert law.errors["a"] == pytest.approx(np.sum((X.x[:41] / sigma) ** 2) ** -0.5)
        low, high = law.profile(X[:41], Y[:41])["a"]
        assert high - low == pytest.approx(2 * 1.96 * law.errors["a"], rel=1e-3)


@pytest.mark.parametrize("preset", ["default", "tir-plus"])
def test_a_column_may_be_named_as_a_factor(preset):
    frame = pd.DataFrame({"a[north]": X.x, "a": SITE})
    y = 2 * X.x + 5 * (SITE == "north") + noise(0.01, 90)
    best = quick(frame, y, preset=preset, generations=3).best
    assert best.r2 > 0.999
    again = tirc.fit(str(best), frame, y)
    np.testing.assert_allclose(again.predict(frame), best.predict(frame), atol=0.01)


def test_an_export_refuses_an_empty_label_as_predict_does():
    X = {"site": ["a", "b"] * 5, "x": np.arange(10.0)}
    formula, exported = tirc.fit("c[site] + k*x", X, np.arange(10.0) ** 2), {}
    exec(formula.to_python(), exported)
    for predict in (formula.predict, exported["predict"]):
        with pytest.raises(ValueError, match="missing"):
            predict({"site": ["a", ""], "x": [1.0, 2.0]})
