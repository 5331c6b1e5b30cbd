"""The printout and the table show what each formula of a front gains, by the loss's own measure."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib import pyplot
from samples import quick
from sklearn.linear_model import LogisticRegression, QuantileRegressor
from sklearn.metrics import log_loss, mean_pinball_loss

from tirc._results.report import _listed, _shown
from tirc._results.selection import Candidate

X = np.random.default_rng(0).uniform(1, 3, (150, 2))


def test_the_table_has_the_whole_front_for_pandas_and_polars(enzyme_result):
    table = enzyme_result.table()
    names = ["size", "constants", "r2", "rmse", "worst_error", "weight", "is_pick", "formula"]
    assert list(pd.DataFrame(table)) == pl.DataFrame(table).columns == names
    assert table["formula"] == [*map(str, enzyme_result.front)]
    assert enzyme_result.front[table["is_pick"].index(True)] == enzyme_result.best
    assert 0 < sum(table["weight"]) <= 1 + 1e-12


def test_a_weight_is_a_share_of_the_shortlist_and_never_certain():
    text = str(quick(X[:, 0], X[:, 0] ** 1.5))
    assert "a weight is a share of result.shortlist" in " ".join(text.split())
    assert ">99%" in text
    assert "100%" not in text


def test_the_printed_rows_hold_both_ends_of_the_largest_drop():
    errors = [1, 0.9, 0.8, 0.7, 0.6, 0.5, 0.45, 0.4, 0.01, 0.009, 0.008]
    fits = [type("Fit", (), {"score": 1 - error}) for error in errors]
    shown = [candidate.fit for candidate in _shown([*map(Candidate, fits)], 1)]
    assert {fits[1], fits[7], fits[8]} <= {*shown}


def test_a_long_formula_is_wrapped_whole():
    formula = " + ".join(f"{i}.5*column_{i}" for i in range(20))
    lines = [*_listed([["weight", "formula"], ["12%", formula]])]
    assert max(map(len, lines)) <= 80
    assert "".join("".join(lines[1:]).split()) == "12%" + "".join(formula.split())


def test_classes_have_their_log_loss_beside_a_logistic_regression():
    y = 1.0 * (np.random.default_rng(1).random(150) < X[:, 0] ** 2 / 10)
    result = quick(X, y, loss="binomial", generations=2)
    own = log_loss(y, result.predict(X))
    plain = log_loss(y, LogisticRegression(C=1e9).fit(X, y).predict_proba(X))
    assert f"Log-loss {own:.3g}. A logistic regression under the same loss has {plain:.3g}." in str(
        result
    )
    assert pd.DataFrame(result.table()).query("is_pick")["log_loss"].item() == pytest.approx(own)


def test_a_quantile_has_its_mean_loss_beside_a_quantile_regression():
    y = X[:, 0] ** 3 + np.random.default_rng(1).normal(size=150)
    result = quick(X, y, loss="max(0.9*(y - pred), 0.1*(pred - y))", generations=2)
    plain = QuantileRegressor(quantile=0.9, alpha=0).fit(X, y).predict(X)
    own, plain = (mean_pinball_loss(y, each, alpha=0.9) for each in (result.predict(X), plain))
    assert f"Mean loss {own:.3g}." in str(result)
    assert result._outcome.baseline == pytest.approx(plain, rel=0.01)


def test_relative_errors_are_in_percent():
    y = X[:, 0] ** 3 * np.random.default_rng(1).normal(1, 0.02, 150)
    result = quick(X, y, loss="relative", generations=2)
    share = pd.DataFrame(result.table()).query("is_pick")["relative_error"].item()
    assert share == pytest.approx(np.std(y / result.predict(X)), rel=0.02)
    assert f"Relative error {100 * share:.3g}%." in str(result)
    assert result.best.worst_error == pytest.approx(np.abs(result.predict(X) / y - 1).max())


def test_a_shrunken_regression_says_that_its_slopes_were():
    wide = np.random.default_rng(1).normal(size=(60, 12))
    summary = quick(
        wide, np.random.default_rng(1).normal(wide.sum(axis=1), 3), generations=1
    ).best.summary()
    assert "The search drew weak slopes toward 0," in summary
    assert "labels" not in summary


def test_several_outputs_print_a_short_line_each():
    results = quick(X, {"u": 2 * X[:, 0], "v": X[:, 1] ** 2}, generations=1)
    assert [line.split(",")[0] for line in str(results).splitlines()] == [
        "{'u': <Result 2*x0",
        " 'v': <Result x1**2",
    ]


def test_a_dose_of_zero_gets_a_symmetric_logarithmic_axis_and_residuals():
    dose = {"dose": np.repeat([0, 0.01, 0.1, 1, 10, 100], 3)}
    y = np.random.default_rng(1).normal(90 / (1 + dose["dose"]), 1)
    figure = quick(dose, y, generations=1).plot(dose, y)
    assert [axes.get_xscale() for axes in figure.axes] == ["linear", "symlog", "symlog"]
    assert figure.axes[2].get_ylabel() == "residual"
    assert "95% of new rows, over the rivals" in [t.get_text() for t in figure.legends[0].texts]
    pyplot.close(figure)
