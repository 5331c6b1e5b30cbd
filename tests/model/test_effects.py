"""Each column's effect, in numbers and in pictures, and rows far outside those of the fit."""

import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from samples import noise, quick

import tirc
from tirc._results.formula import fit_of
from tirc._results.panels import EFFECT

rng = np.random.default_rng(0)
X = pd.DataFrame({"u": rng.uniform(1, 3, 201), "$v": np.geomspace(0.01, 100, 201)})
X["site"] = np.array(["_a", "$b$", "c"])[np.arange(201) % 5 // 2]
OFFSETS = X.site.map({"_a": 1, "$b$": 1.5, "c": 0.5})
Y = OFFSETS + 4 * X.u**2 + 0.5 * np.log(X["$v"]) + noise(0.05, 201)
LAW = tirc.fit("a[site] + b*u^2 + c*log(`$v`)", X, Y)


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


def panels(figure):
    """Each one's lines by their labels, by the name under it."""
    return {
        axes.get_xlabel(): {line.get_label(): line.get_xydata().T for line in axes.lines}
        | {"axes": axes}
        for axes in figure.axes
    }


def test_the_drawn_effects_are_the_closed_forms():
    drawn, constants = panels(LAW.plot(X, Y)), LAW.constants
    b, c, commonest = constants["b"], constants["c"], constants["a[_a]"]
    assert [*drawn][2:] == ["u", "$v", "site"]
    u, values = drawn["u"][EFFECT]
    np.testing.assert_allclose(values, commonest + b * u**2, atol=1e-9)  # the median v is 1
    residuals = Y - LAW.predict(X) + commonest + b * X.u**2
    np.testing.assert_allclose(drawn["u"]["partial residuals"], [X.u, residuals], atol=1e-9)
    v, values = drawn["$v"][EFFECT]
    np.testing.assert_allclose(values, commonest + b * X.u.median() ** 2 + c * np.log(v))
    assert [drawn[name]["axes"].get_xscale() for name in ("u", "$v")] == ["linear", "log"]


def test_each_label_has_a_point_and_an_interval():
    site = panels(LAW.plot(X, Y))["site"]
    labels = [text.get_text() for text in site["axes"].get_xticklabels()]
    typical = pd.DataFrame({"u": X.u.median(), "$v": 1.0, "site": labels})
    ends = np.array(site["axes"].collections[0].get_segments())[..., 1].T
    assert sorted(labels) == sorted(set(X.site))
    np.testing.assert_allclose(site[EFFECT][1], LAW.predict(typical))
    np.testing.assert_allclose(ends, LAW.interval(typical, kind="mean"))


def test_the_summary_orders_the_effects():
    found = re.findall(r"([\w$`]+) ([\d.]+)", LAW.summary().partition("gives y: ")[2])
    expected = [4 * np.std(X.u**2), 0.5 * np.std(np.log(X["$v"])), np.std(OFFSETS)]
    assert [name for name, _ in found] == ["u", "`$v`", "site"]
    np.testing.assert_allclose([float(size) for _, size in found], expected, rtol=0.03)


def test_no_label_overlaps_or_is_cut_off():
    wide = X.assign(u=X.u * 11_000).rename(columns={"u": "a long name of a column, " * 2})
    figure = quick(wide, Y, generations=2).plot(wide, Y)
    figure.draw_without_rendering()
    for axes in figure.axes:
        low, high = axes.get_xlim()
        ticks = [text for text in axes.get_xticklabels() if low <= text.get_position()[0] <= high]
        boxes = [text.get_window_extent() for text in (*ticks, axes.xaxis.label)]
        assert all(box.count_overlaps(boxes) <= 1 for box in boxes)
        assert figure.bbox.padded(1).count_contains(axes.get_tightbbox().corners()) == 4


def test_groups_classes_and_counts_have_their_own_pictures():
    x, groups = X.u.to_numpy(), np.arange(201) % 6
    grouped = tirc.fit("a*x", x, x * (1 + groups) + noise(0.1, 201), groups=groups)
    titles = [axes.get_title() for axes in grouped.plot(x, x, groups).axes]
    assert titles[:6] == [*"012345"]
    classes = np.random.default_rng(1).random(201) < (x - 1) / 2
    chance = tirc.fit("logit(u)", X, classes, loss="binomial")
    predicted, shares = chance.plot(X, classes).axes[1].lines[0].get_xydata().T
    assert len(shares) == 10
    assert np.mean(shares) == pytest.approx(classes.mean(), abs=0.01)
    assert np.corrcoef(predicted, shares)[0, 1] > 0.8
    exposure = 10.0 + np.arange(201)
    counts = np.random.default_rng(2).poisson(x * exposure)
    rate = tirc.fit("a*u", X, counts, loss="poisson", exposure=exposure)
    np.testing.assert_allclose(rate.plot(X, counts).axes[0].lines[0].get_ydata(), counts / exposure)


@pytest.mark.filterwarnings("error::UserWarning")
def test_predict_warns_once_of_far_rows():
    LAW.predict(X.assign(u=X.u + 1.5))
    with pytest.warns(UserWarning, match="far outside.*'u' in 201 of 201 rows") as caught:
        LAW.predict(X.assign(u=X.u * 10))
    assert len(caught) == 1
    LAW.refit(X, Y, domain={"u": (1, 50)}).predict(X.assign(u=X.u * 10))


def test_the_band_of_a_mistyped_row_holds_its_value():
    width, height = np.random.default_rng(0).uniform(4, 8, (2, 300))
    price = width**2 * height * np.exp(noise(0.1, 300))
    result = quick({"width": width, "height": height}, price, generations=5)
    low, high = result.interval({"width": [60], "height": [6]})
    assert low[0] < 6**3 < high[0]


@pytest.mark.filterwarnings("error:far outside")
def test_a_row_in_an_empty_corner_is_far(tmp_path):
    runs = pd.DataFrame(1.0, range(16), ["pT", "pH", "pB"]).assign(pB=0.0)
    runs.loc[:5, "pT"], runs.loc[6:10, "pH"] = [0.5, 1, 2, 4, 7, 10], [0.5, 1.5, 2, 3, 4]
    runs.loc[11:, "pB"] = [0.3, 0.6, 1, 2, 3]
    rate = runs.eval("95*pT*pH/(1 + 1.7*pB + 0.8*pT)") * (1 + noise(0.02, 16))
    quick(runs, rate, generations=10).save(tmp_path / "result.json")
    result, corner = tirc.load(tmp_path / "result.json"), {"pT": [10], "pH": [1], "pB": [3]}
    result.predict(runs)
    with pytest.warns(UserWarning, match="'pT' with 'pB' in 1 of 1 rows"):
        result.predict(corner)
    low, high = result.interval(corner)
    assert low[0] < 67.4 < high[0]


@pytest.mark.filterwarnings("error:far outside")
@pytest.mark.parametrize("rows", [40, 5000])
def test_columns_that_rise_together_leave_a_gap(rows):
    u, v, w = np.random.default_rng(0).uniform(0, 1, (3, rows))
    frame = {"u": u, "v": u + 0.05 * v, "w": np.exp(9 * w)}
    law = tirc.fit("a*u + b*v + c*w", frame, u + v + w)
    law.predict(frame)
    with pytest.warns(UserWarning, match="'u' with 'v'"):
        law.predict({"u": [0.2], "v": [0.8], "w": [5]})


def test_effects_do_not_depend_on_the_order_of_the_columns():
    draw = np.random.default_rng(0)
    table = pd.DataFrame({name: draw.permutation(np.geomspace(1, 5, 120)) for name in "pqrs"})
    y = table.prod(axis=1) * draw.lognormal(0, 0.01, 120)
    first, second = (
        fit_of(tirc.fit("a*p*q*r*s", table[[*order]], y)).effects.value
        for order in ("pqrs", "sqpr")
    )
    assert first == pytest.approx(second)
    for name, size in first.items():
        others = table.drop(columns=name).prod(axis=1)
        assert size == pytest.approx(table[name].std(ddof=0) * (others**2).mean() ** 0.5, 0.02)


def test_constants_are_read_only_dicts_that_pandas_and_json_take():
    table = pd.DataFrame({"value": LAW.constants, "error": LAW.errors})
    assert table.loc["b"].tolist() == [LAW.constants["b"], LAW.errors["b"]]
    assert json.loads(json.dumps(LAW.constants)) == pickle.loads(pickle.dumps(LAW.constants))
    with pytest.raises(TypeError, match="read-only"):
        LAW.constants["b"] = 1
