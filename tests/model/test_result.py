"""`tirc.Result`: its rules of selection, its history and its plot."""

import numpy as np
import oracles
import pytest
from matplotlib import pyplot
from samples import enzyme, quick, rough

RULES = ["accuracy", "within95", "aic", "bic", "mdl"]


@pytest.mark.parametrize(("rule", "price"), [("aic", 2), ("bic", np.log(300))])
def test_information_criteria(rule, price):
    X, y = rough()
    result = quick(X, y, preset="tirmoo", generations=200)

    def criterion(model):
        return 300 * np.log(np.mean((model.predict(X) - y) ** 2)) + price * len(model.p + model.q)

    assert result.select(rule) is min(result.front, key=criterion)


@pytest.mark.parametrize("preset", ["tir-plus", "tirmoo"])
def test_no_pick_depends_on_the_units_of_y(preset):
    X, y = enzyme(noise=0.3)
    options = {"preset": preset, "generations": 60, "outer_functions": ["id"]}
    picks = {
        tuple(quick(X, y * scale, select=rule, **options).best.size for rule in RULES)
        for scale in (1, 2.0**-100, 2.0**100)
    }
    assert len(picks) == 1


def test_selection_on_held_out_rows(enzyme_result):
    X, y = enzyme(seed=5)
    expected = max(enzyme_result.front, key=lambda model: oracles.r2(y, model.predict(X)))
    assert enzyme_result.select(X=X, y=y) is expected
    X[0, 0] = 0  # some models have no value here, and must lose without a warning
    assert np.isfinite(enzyme_result.select(X=X, y=y).predict(X)).all()


def test_bad_selections(enzyme_result):
    with pytest.raises(ValueError, match="allowed: accuracy"):
        enzyme_result.select("best")
    with pytest.raises(ValueError, match="both X and y"):
        enzyme_result.select(X=enzyme()[0])


def test_history_has_a_row_per_generation():
    result = quick(*rough())
    generations, scores, _ = zip(*result.history, strict=True)
    assert generations == tuple(range(16))
    assert list(scores) == sorted(scores)
    assert (result.evaluations, result.stop_reason) == (1600, "generations")


def test_the_plot_shows_the_front_the_pick_and_the_predictions(enzyme_result):
    X, y = enzyme()
    assert len(enzyme_result.plot().axes) == 1
    front, fit, *_ = enzyme_result.plot(X, y).axes
    assert list(front.lines[0].get_xdata()) == [model.size for model in enzyme_result.front]
    assert list(front.lines[1].get_xdata()) == [enzyme_result.best.size]
    assert np.array_equal(fit.lines[0].get_xydata().T, [y, enzyme_result.predict(X)])
    pyplot.close("all")
