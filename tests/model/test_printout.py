"""What a printed result says, in a terminal and in a notebook."""

import contextlib
import io
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from samples import noise, quick, rough

import tirc

X = np.linspace(1, 10, 200)


def sentences(result):
    return " ".join(str(result).split())


@pytest.fixture(scope="module")
def long_result():
    return quick(*rough(), guesses=["a*x3 + b"], generations=40)


def test_it_opens_with_the_whole_pick_in_lines_that_fit(long_result):
    pick, facts, *_ = str(long_result).split("\n\n")
    rows, y = rough()
    design = np.c_[rows, np.ones(len(y))]
    linear = np.std(y - design @ np.linalg.lstsq(design, y)[0])
    assert len(pick.splitlines()) > 1
    assert "".join(pick.split()) == "".join(f"y = {long_result.best}".split())
    assert max(map(len, str(long_result).splitlines())) <= 80
    assert f"RMSE {np.std(y - long_result.predict(rows)):.3g}." in facts
    assert f"regression has R² {1 - linear**2 / y.var():.3f}, RMSE {linear:.3g}." in facts
    np.testing.assert_allclose(tirc.fit(pick, rows, y).r2, long_result.best.r2, 1e-4)


def test_the_front_and_the_rivals_have_one_measure(long_result):
    lines = [line.split() for line in str(long_result).splitlines() if line]
    (pick,), (guess,) = ([cells for cells in lines if cells[0] == mark] for mark in ("*", "g0"))
    first_rival = lines[lines.index(["weight", "formula"]) + 1]
    assert pick[4] == first_rival[0] == f"{long_result.shortlist[0].weight:.0%}"
    assert guess[4] == "-"  # the data rule it out, so it is not on the shortlist
    assert f"of the {len(long_result.front)} in result.front" in sentences(long_result)


def test_a_file_and_a_pickle_print_alike(long_result, tmp_path):
    long_result.save(tmp_path / "result.json")
    for copy in (tirc.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(long_result))):
        assert str(copy) == str(long_result)
        assert copy.best.summary() == long_result.best.summary()


def test_names_stay_text_in_a_notebook():
    name, labels = "<b>$x$", np.array(["<i>a", "$b$", "c&"])[np.arange(200) % 3]
    y = pd.Series(2 * X + np.arange(200) % 3 * 5 + noise(0.1, 200), name="<u>y")
    page = quick(pd.DataFrame({name: X, "<s>": labels}), y, generations=2)._repr_html_()
    assert page.count(r"\begin{aligned}") == 1
    assert "&lt;i&gt;a" in page
    assert not re.search(r"<[bius]>|\$[xb]\$", page)


def test_doubt_is_voiced_only_where_rivals_differ():
    assert "would decide" not in sentences(quick({"x": X}, 3 / X**2))
    few = np.linspace(1, 10, 9)
    result = quick({"t": few}, 5 / (1 + np.exp(3 - few / 1.5)) + noise(0.08, 9))
    assert re.search(r"The rivals (part|disagree).* t (=|is) .* would decide", sentences(result))


@pytest.mark.parametrize(
    ("draw", "loss"),
    [
        (lambda rng: 1 * (rng.random(200) < X / 11), "binomial"),
        (lambda rng: rng.poisson(X), "poisson"),
        (lambda rng: X**2 * rng.lognormal(0, 0.1, 200), "relative"),
        (lambda rng: X + rng.normal(5, 0.3, 200), None),
    ],
)
def test_another_loss_is_advised_until_it_is_used(draw, loss):
    y, advice = draw(np.random.default_rng(0)), r'loss="(\w+)" suits'
    assert re.findall(advice, sentences(quick(X, y, generations=2))) == [loss] * bool(loss)
    assert not re.findall(advice, sentences(quick(X, y, generations=2, loss=loss)))


def test_the_regression_has_an_offset_for_each_group():
    groups = np.arange(200) % 4
    result = quick(X, X + 9 * groups + noise(0.1, 200), groups=groups, generations=1)
    assert re.search(r"regression has R² 0\.9999\d*, RMSE 0\.09", sentences(result))


@pytest.mark.parametrize("preset", ["default", "tir-plus", "tirmoo"])
def test_no_formula_is_above_max_size(preset):
    search = tirc.Search(*rough(), seed=0, population=60, max_size=20, preset=preset)
    for _ in range(15):
        search.step()
    result = search.result()
    formulas = [*search.population, *result.front, *(rival.formula for rival in result.shortlist)]
    assert 14 <= max(formula.size for formula in formulas) <= 20
    with pytest.raises(ValueError, match="its size is 14, and max_size is 8"):
        quick(*rough(), max_size=8, guesses=["a*x0 + b*x1"], preset=preset)


@pytest.mark.parametrize("encoding", ["cp1252", "cp932", "cp1251", "ascii"])
def test_every_console_takes_the_printouts(encoding):
    y = 2 * X + noise(0.1, 200)
    law, result = tirc.fit("a*λ", {"λ": X}, y, sigma=0.1), quick({"λ": X}, y, generations=0)
    with contextlib.redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as console:
        print(result, law.summary(), f"{law.summary()}", law.estimate("a"), flush=True)
    assert re.search("R[²2] 0.9", console.buffer.getvalue().decode(encoding))
    assert "χ²" in str(law.summary())


def test_an_odd_target_is_no_option_of_the_environment():
    page = quick(X, pd.Series(2 * X, name="PM2.5"), generations=0)._repr_html_()
    assert r"\begin{aligned}{[\mathrm{PM2" in page


def test_a_formula_without_free_constants_has_a_summary():
    assert "3 rows, RMSE 0.08165" in tirc.fit("2*x", [1, 2, 3], [2.1, 3.9, 6]).summary()
