"""One formula over several experiments, and tables with categories and gaps."""

import ctypes
import re
import shutil

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from samples import PUROMYCIN, SHARED, brief_finish, noise, quick, run
from scipy import optimize

import tirc

LABELS = ["plain", 'a "b" \\ */ c', "x0`]", "$\\frac\n温"]
GROUP, T = np.arange(60) // 15, np.tile(np.linspace(0, 8, 15), 4)
DATA = pd.DataFrame({"t": T, "run": np.array(LABELS)[GROUP]})
Y = (2 + GROUP) * np.exp(-0.5 * T) + noise(0.03, 60)
rng = np.random.default_rng(0)
X = pd.DataFrame({"x": rng.uniform(1, 5, 90)})
EXPOSURE, SITE = rng.uniform(2, 20, 90), np.array(["north", "south", "east"])[np.arange(90) % 3]
RESPONSES = np.array([2, 3, 4])[np.arange(90) % 3] * X.x.to_numpy() + noise(0.1, 90)


@pytest.fixture(scope="module")
def law():
    return tirc.fit("A*exp(-k*t)", DATA, Y, groups="run", shared=["k"])


@pytest.fixture(scope="module")
def result():
    return tirc.evolve(DATA, Y, groups="run", seed=0, population=40, generations=10)


def test_a_global_fit_and_its_errors_are_scipys(law):
    values, covariance = optimize.curve_fit(
        lambda t, *c: np.take(c, GROUP) * np.exp(-c[4] * t), T, Y, np.ones(5)
    )
    names = [*(f"A[{label}]" for label in LABELS), "k"]
    order = [list(law.constants).index(name) for name in names]
    assert [law.constants[name] for name in names] == pytest.approx(values, rel=1e-6)
    np.testing.assert_allclose(law.covariance[np.ix_(order, order)], covariance, rtol=1e-4)
    assert law.of("plain").errors["A"] == law.errors["A[plain]"]
    assert law.estimate("A/k")["plain"].value == pytest.approx(values[0] / values[4])
    low, high = law.profile(DATA, Y)["k"]
    assert high - low == pytest.approx(4 * law.errors["k"], rel=0.02)


def test_shuffled_groups_of_unlike_sizes_each_reach_their_own_bounded_optimum():
    order = np.random.default_rng(0).permutation(60)[:50]
    t, group, y = T[order], GROUP[order], (Y * 10.0 ** (2 * GROUP))[order]
    weights, options = 1 + t, {"bounds": {"k": (0.5, 2)}}
    joint = tirc.fit("A*exp(-k*t)", {"t": t}, y, groups=group, sample_weight=weights, **options)
    for label in range(4):
        own = group == label
        alone = tirc.fit(
            "A*exp(-k*t)", {"t": t[own]}, y[own], sample_weight=weights[own], **options
        )
        assert joint.of(label).constants == pytest.approx(alone.constants, rel=1e-6)


def test_puromycin_shares_its_km():
    X, y = PUROMYCIN, PUROMYCIN["rate"]
    apart, joint, automatic = (
        tirc.fit("michaelis_menten(conc)", X, y, groups="state", shared=shared)
        for shared in (None, ["Km"], "auto")
    )
    assert (joint.sse / apart.sse - 1) * apart.dof == pytest.approx(1.72, abs=0.005)
    assert tirc.compare(joint, apart)[0].p == pytest.approx(0.21, abs=0.005)
    assert list(automatic.constants) == ["Vmax[treated]", "Vmax[untreated]", "Km"]
    assert joint.estimate("Vmax[treated]/Vmax[untreated]").value == pytest.approx(1.25, abs=0.01)


def test_options_take_either_spelling():
    options = {"bounds": {"k": (0, None), "k[plain]": (0.6, 1)}, "fixed": {"A[plain]": 2}}
    with pytest.warns(UserWarning, match=r"k\[plain\] ended on a bound"):
        found = tirc.fit("A*exp(-k*t)", DATA, Y, groups="run", **options)
    assert dict(found.of("plain").constants) == {"A": 2, "k": 0.6}


def test_the_order_of_the_rows_does_not_matter(law, result):
    rows = np.random.default_rng(0).permutation(60)
    X, y = DATA.iloc[rows], Y[rows]
    assert tirc.fit("A*exp(-k*t)", X, y, groups="run", shared="k").constants == law.constants
    again = tirc.evolve(X, y, groups="run", seed=0, population=40, generations=10)
    assert again.best.constants == result.best.constants


def test_a_search_finds_the_form_and_what_is_shared(result):
    assert result.best.name == "exponential"
    assert [name.partition("[")[0] for name in result.best.constants] == [*"AAAAk"]
    low, high = result.interval(DATA)
    assert np.mean((low < Y) & (high > Y)) > 0.9
    assert len(result.plot(DATA, Y).axes) == 3


@brief_finish()
def test_groups_are_saved_and_resumed(result, tmp_path):
    result.save(tmp_path / "result.json")
    assert tirc.load(tmp_path / "result.json") == result
    options, path = {"groups": "run", "population": 20, "generations": 8}, tmp_path / "state"
    quick(DATA, Y, **options, checkpoint=path, callback=lambda search: search.generation == 6)
    assert quick(DATA, Y, **options, checkpoint=path) == quick(DATA, Y, **options)


def test_labels_stay_text_in_every_export(law, tmp_path):
    exec(law.to_python(), names := {})
    rows = DATA.to_numpy()
    assert names["predict"](rows, DATA["run"]) == pytest.approx(law.predict(DATA))
    factors = {f"run[{label}]" for label in LABELS}
    assert {own.name for own in law.to_sympy().free_symbols} == {"t", *factors}
    assert len(law.summary().splitlines()) == 9
    law.plot(DATA, Y).savefig(tmp_path / "fit.png")
    if shutil.which("cc"):
        (tmp_path / "law.c").write_text(law.to_c())
        run(["cc", *SHARED, "-Wall", "-Werror", "law.c", "-olaw.so", "-lm"], cwd=tmp_path)
        predict = ctypes.CDLL(tmp_path / "law.so").predict
        predict.restype = ctypes.c_double
        found = [predict((ctypes.c_double * 2)(1, 0), law.groups.index(own)) for own in LABELS]
        assert found == pytest.approx(law.predict({"t": np.ones(4), "run": LABELS}))


def test_faulty_groups_are_named(law):
    with pytest.raises(ValueError, match=r"did not see the groups \['new'\]"):
        law.predict({"t": [1], "run": ["new"]})
    with pytest.raises(ValueError, match=r"missing .* row 2"):
        tirc.fit("a*x", T[:4], Y[:4], groups=["a", "a", None, "b"])
    with pytest.warns(UserWarning, match=r"groups \['b'\] have too few rows|cannot determine"):
        tirc.fit("a*x + b", T[:4], Y[:4], groups=[*"aaab"])
    with pytest.raises(ValueError, match="5,000"):
        tirc.fit("a*x", np.ones(5001), np.ones(5001), groups=np.arange(5001))
    with pytest.raises(ValueError, match="presets do not take groups"):
        tirc.evolve(DATA, Y, groups="run", preset="tirmoo")


def test_a_thousand_groups():
    groups, t = np.arange(8000) // 8, np.tile(np.linspace(0, 5, 8), 1000)
    y = (1 + groups / 500) * np.exp(-0.5 * t) + noise(0.02, 8000)
    found = tirc.fit("A*exp(-k*x)", t, y, groups=groups, shared=["k"])
    assert abs(found.constants["k"] - 0.5) < 3 * found.errors["k"] < 0.003


@pytest.mark.parametrize("preset", ["default", "wide"])
def test_a_column_of_text_is_a_category(preset, tmp_path):
    y = T * (1 + 2 * (GROUP == 1)) + noise(0.01, 60)
    best = tirc.evolve(DATA, y, preset=preset, seed=0, population=300).best
    assert best.r2 > 0.9999
    assert len({name.partition("[")[0] for name in best.constants}) == 1
    assert tirc.fit(str(best), DATA, y).predict(DATA) == pytest.approx(y, abs=0.05)
    best.save(tmp_path / "best.json")
    assert tirc.load(tmp_path / "best.json") == best
    exec(best.to_python(), names := {})
    assert names["predict"](DATA.to_numpy()) == pytest.approx(best.predict(DATA))
    with pytest.warns(UserWarning, match="new"):
        best.predict({"t": [1], "run": ["new"]})


@brief_finish()
def test_every_kind_of_categorical_column_gives_the_same():
    runs, expected = DATA["run"].tolist(), quick(DATA, Y)
    frames = [
        DATA.astype({"run": "category"}),
        pl.DataFrame({"t": T, "run": pl.Series(runs, dtype=pl.Categorical)}),
        pa.table({"t": T, "run": pa.array(runs).dictionary_encode()}),
    ]
    assert all(quick(frame, Y) == expected for frame in frames)
    fitted = tirc.TIRRegressor(population=100, generations=15, random_state=0).fit(DATA, Y)
    assert fitted.predict(DATA) == pytest.approx(expected.predict(DATA))


def test_rows_with_gaps_are_dropped_on_request():
    t, y = np.where(T == 0, np.nan, T), np.r_[Y[:-1], np.nan]
    with pytest.raises(ValueError, match='missing="drop"'):
        tirc.fit("a*x", t, y)
    with pytest.warns(UserWarning, match=r"\b5 of .*60 rows"):
        found = tirc.fit("a*x", t, y, missing="drop")
    kept = ~np.isnan(t + y)
    assert found.constants == tirc.fit("a*x", t[kept], y[kept]).constants


def test_the_solver_for_many_groups_gives_the_profile_of_the_whole_fit(monkeypatch):
    labels, t = np.arange(32).repeat(6), np.tile(np.arange(6.0), 32)
    y = (1 + labels / 9) * np.exp(-t / 2) + np.random.default_rng(0).normal(0, 0.05, len(t))
    law = tirc.fit("A*exp(-k*x)", t, y, groups=labels, shared=["A"], start={"A": 2, "k": 0.5})
    quick_limits = law.profile(t, y, groups=labels)
    monkeypatch.setattr("tirc._fitting.schur.MANY_VALUES", 0)
    for name, limits in law.profile(t, y, groups=labels).items():
        assert quick_limits[name] == pytest.approx(limits, abs=0.03 * np.ptp(limits))


def test_groups_are_a_short_way_to_write_tables(law):
    written = tirc.fit("A[run]*exp(-k*t)", DATA, Y)
    assert written.constants == pytest.approx(law.constants, rel=1e-9)
    np.testing.assert_allclose(written.covariance, law.covariance, rtol=1e-6)
    assert written.of("plain").errors == pytest.approx(law.of("plain").errors, rel=1e-6)
    np.testing.assert_allclose(written.of("plain").solve(1.0), law.of("plain").solve(1.0), 1e-6)
    with pytest.raises(ValueError, match=r"of\(label\)"):
        written.solve(1.0)


def test_groups_go_beside_a_table_of_another_column(tmp_path):
    data = DATA.assign(day=np.resize(["mon", "tue", "wed"], 60))
    y = Y + np.resize([0, 0.5, 1], 60)
    law = tirc.fit("A*exp(-k*t) + b[day]", data, y, groups="run", shared=["k"])
    written = tirc.fit("A[run]*exp(-k*t) + b[day]", data, y)
    assert law.errors == pytest.approx(written.errors, rel=1e-6)
    curve, rows = law.of("plain").of("tue"), data.query("run == 'plain' and day == 'tue'")
    assert curve.errors["b"] == pytest.approx(law.errors["b[tue]"])
    np.testing.assert_allclose(curve.interval(rows), law.interval(rows))
    law.save(tmp_path / "law.json")
    assert tirc.load(tmp_path / "law.json") == law
    exec(law.to_python(), names := {})
    np.testing.assert_allclose(names["predict"](data), law.predict(data))
    found = tirc.evolve(data, y, groups="run", seed=0, population=300).best
    assert found.r2 > law.r2 - 1e-3


@pytest.mark.filterwarnings("ignore:the data cannot")
@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("A*exp(-k*t) + c", {"shared": ["k"], "fixed": {"c[plain]": 0}}),
        ("A*exp(-k*t)", {"loss": "huber", "bounds": {"k": (0.2, 2)}}),
        ("A*exp(-k*t) + b*c", {"shared": ["k", "c"]}),
        ("A*exp(-k*t) + b*step(t - s)", {"shared": ["k"], "start": {"s": 0.3}}),
    ],
)
def test_the_solver_for_many_groups_agrees_with_the_dense_one(text, options, monkeypatch, tmp_path):
    dense = tirc.fit(text, DATA, Y, groups="run", **options)
    monkeypatch.setattr("tirc._fitting.schur.MANY_VALUES", 0)
    tirc.fit(text, DATA, Y, groups="run", **options).save(tmp_path / "law.json")
    law = tirc.load(tmp_path / "law.json")
    assert (law.dof, law.errors) == (dense.dof, pytest.approx(dense.errors, rel=1e-4))
    assert law.of("plain").errors == pytest.approx(dense.of("plain").errors, rel=1e-4)
    np.testing.assert_allclose(law.covariance, dense.covariance, rtol=1e-3, atol=1e-9)
    np.testing.assert_allclose(law.interval(DATA), dense.interval(DATA), atol=1e-6)


def test_a_search_of_many_groups_gives_each_its_own_constant():
    groups, t = np.arange(1600) // 8, np.tile(np.linspace(0, 5, 8), 200)
    y = (1 + groups / 50) * np.exp(-0.5 * t) + noise(0.02, 1600)
    best = tirc.evolve(t, y, groups=groups, seed=0, population=40, generations=10).best
    assert (best.name, len(best.constants)) == ("exponential", 201)
    assert best.constants["A[199]"] == pytest.approx(4.98, abs=0.1)


def test_the_text_has_the_groups_values_and_reads_back():
    law = tirc.fit("a*x + b", X, RESPONSES, groups=SITE, shared=["b"])
    shown = {f"a[{k}]": v for k, v in re.findall(r"# +(\w+) +([\d.]+)", str(law))}
    expected = {name: value for name, value in law.constants.items() if name != "b"}
    assert {name: float(value) for name, value in shown.items()} == pytest.approx(expected, 1e-5)
    assert tirc.fit(str(law), X, RESPONSES, groups=SITE).r2 == pytest.approx(law.r2)


def saturations_with_offsets():
    rng = np.random.default_rng(1)
    x = rng.uniform(0.2, 8, 90)
    X = pd.DataFrame({"x": x, "g": np.repeat([*"abc"], 30), "o": ["p", "q"] * 45})
    y = np.repeat([5, 8, 11], 30) * x / (2 + x) + np.tile([1, 2], 45) + rng.normal(0, 0.15, 90)
    return X, y


def test_a_value_fixed_for_the_only_group_stays_that_groups_own():
    X, y = saturations_with_offsets()
    first = tirc.fit("V*x/(K + x) + b[o]", X[:30], y[:30], groups="g", fixed={"K[a]": 3})
    constants = first.refit(X, y).constants
    assert constants["K[a]"] == 3
    assert constants["K[c]"] == pytest.approx(2, abs=0.4)


def test_an_estimate_takes_a_groups_constant_beside_a_labelled_one():
    X, y = saturations_with_offsets()
    found = tirc.fit("V*x/(K + x) + b[o]", X, y, groups="g", shared=["K", "b"])
    expected = found.constants["V[c]"] + found.constants["b[q]"]
    assert found.estimate("V + b[q]")["c"].value == pytest.approx(expected)


def test_unnamed_groups_keep_apart_from_a_category_named_group():
    X, y = saturations_with_offsets()
    rows = pd.DataFrame({"x": X["x"], "group": ["b", "a"] * 45})
    found = tirc.fit("V*x/(K + x) + b[group]", rows, y, groups=X["g"].to_numpy())
    assert len(found.to_sympy().free_symbols) == 1 + 2 + 3
