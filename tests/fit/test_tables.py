"""A constant for each label, in a typed formula."""

import json
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
import sympy
from hypothesis import given
from hypothesis import strategies as st
from samples import fit_quietly, run

import tirc
from tirc._data.dataset import Dataset
from tirc._expr.evaluation import evaluate_with_gradient
from tirc._expr.tree import Expression, column, constant, number, product, table, total
from tirc._fitting.solver import Solver

rng = np.random.default_rng(0)
X = pd.DataFrame({
    "site": rng.choice([*"abcde"], 300),
    "breed": rng.choice(["x", "y z", "w"], 300),
    "dose": rng.uniform(1, 5, 300),
})  # fmt: skip
SITE = X.site.map(dict(zip("abcde", [1, 2, 3, 4, 6], strict=True))).to_numpy()
BREED = X.breed.map({"w": 1, "x": 2, "y z": 0.5}).to_numpy()
Y = SITE + BREED + 1.5 * X.dose + rng.normal(0, 0.1, 300)
COUNTS = rng.poisson(SITE * BREED * X.dose)
CLASSES = (rng.logistic(size=300) < SITE / 2 + BREED - X.dose).astype(int)
SUM = "a[site] + b[breed] + c*dose"


@given(st.integers(0, 2**32), st.integers(1, 9), st.integers(20, 1200))
def test_values_slopes_and_normal_equations_equal_those_of_0_1_columns(seed, labels, rows):
    rng = np.random.default_rng(seed)
    first, second, x = rng.integers(labels, size=rows), rng.integers(3, size=rows), rng.random(rows)
    a = table(0, map(constant, range(labels)))
    b = table(1, [number(-2), constant(labels), constant(labels + 1)])
    tree = total([a, product([a, b, column(2)]), product([constant(labels + 2), column(2)])])
    values, weights = rng.normal(size=labels + 3), rng.uniform(0.1, 1, rows)
    matrix, A, B = np.c_[first, second, x], values[first], np.r_[-2, values[-3:-1]][second]
    slopes = np.c_[
        np.eye(labels)[first] * (1 + B * x)[:, None], np.eye(3)[second, 1:] * (A * x)[:, None], x
    ]
    expression = Expression(tree, (*values,))
    found, gradient = evaluate_with_gradient(expression, matrix)
    np.testing.assert_allclose(found, A + A * B * x + values[-1] * x, atol=1e-12)
    np.testing.assert_allclose(gradient, slopes.T, atol=1e-12)
    root = Solver(expression, Dataset(matrix, x, weights)).measure((*values,)).root.common
    np.testing.assert_allclose(root.T @ root, slopes.T * weights @ slopes, atol=1e-8)


@pytest.mark.parametrize(
    ("text", "y", "loss", "family"),
    [
        (SUM, Y, None, sm.families.Gaussian()),
        (f"exp({SUM})", COUNTS, "poisson", sm.families.Poisson()),
        (f"1/(1 + exp(-({SUM})))", CLASSES, "binomial", sm.families.Binomial()),
    ],
)
def test_values_and_errors_equal_those_of_statsmodels(text, y, loss, family):
    law = tirc.fit(text, X, y, loss=loss)
    peer = smf.glm("y ~ 0 + site + breed + dose", X.assign(y=y), family=family).fit(tol=1e-13)
    assert (law.constants["b[w]"], law.errors["b[w]"]) == (0, 0)
    free = [name for name in law.constants if name != "b[w]"]
    scale = np.sqrt(law._fit.statistics.noise.dispersion)
    np.testing.assert_allclose([law.constants[name] for name in free], peer.params, 1e-6)
    np.testing.assert_allclose([law.errors[name] for name in free], peer.bse * scale, 1e-5)
    assert law.dof == peer.df_resid
    assert "b[w]   = 0 (baseline)" in law.summary()


@pytest.mark.parametrize(
    ("text", "held"),
    [
        ("a[site]*b[breed]*dose", {"b[w]": 1}),
        ("c + a[site] + b[breed]", {"a[a]": 0, "b[w]": 0}),
        ("a[site] + b[site]*dose", {}),
        ("a[site]*b[breed] + c[site]*dose", {"b[w]": 1}),
        ("dose*a[site]/b[breed]", {"b[w]": 1}),
    ],
)
def test_only_a_label_that_repeats_other_constants_is_held(text, held):
    law = tirc.fit(text, X, Y)
    assert {name: law.constants[name] for name in law.errors if not law.errors[name]} == held
    assert np.isfinite([*law.errors.values()]).all()


def test_nonlinear_constants_find_each_labels_own_optimum():
    y = 3 * np.exp(-((X.dose - 1 - SITE / 2) ** 2) / 0.1)
    law = tirc.fit("A*exp(-(dose - m[site])^2/w)", X, y)
    assert [*law.constants.values()] == pytest.approx([3, 1.5, 2, 2.5, 3, 4, 0.1])


def test_start_fixed_bounds_estimate_and_profile_take_the_labels():
    law = fit_quietly(SUM, X, Y, fixed={"b[x]": 2}, start={"a": 1}, bounds={"a[e]": (None, 5.5)})
    assert (law.constants["b[x]"], law.constants["a[e]"]) == (2, 5.5)
    assert law.errors["b[w]"] > 0
    assert "(fixed)" in law.summary()
    with pytest.warns(UserWarning, match="bound"):
        assert law.refit(X, Y).constants == pytest.approx(law.constants)
    law = tirc.fit(SUM, X, Y)
    assert law.estimate("b[x] - b[w]") == pytest.approx((law.constants["b[x]"], law.errors["b[x]"]))
    limits = law.profile(X, Y)
    assert limits["b[w]"] == (0, 0)
    assert np.ptp(limits["a[c]"]) == pytest.approx(2 * 1.968 * law.errors["a[c]"], 1e-3)


def test_it_is_printed_saved_and_exported(tmp_path):
    law = tirc.fit(SUM, X, Y)
    expected = law.predict(X)
    assert f"{law:.2}".splitlines()[:3] == [
        "a[site] + b[breed] + 1.5*dose",
        "#   site  a",
        "#   a     2",
    ]
    np.testing.assert_allclose(tirc.fit(str(law), X, Y).predict(X), expected, 1e-5)
    law.save(tmp_path / "law.json")
    assert tirc.load(tmp_path / "law.json") == law == pickle.loads(pickle.dumps(law))
    assert tirc.load(tmp_path / "law.json").summary() == law.summary()
    exec(law.to_python(), exported := {})
    np.testing.assert_allclose(exported["predict"](X), expected)
    row = {"site[c]": 1, "breed[x]": 1, "dose": 2}
    value = law.predict({"site": ["c"], "breed": ["x"], "dose": [2]})[0]
    symbolic = law.to_sympy()
    assert sympy.N(
        symbolic.subs({s: row.get(s.name, 0) for s in symbolic.free_symbols})
    ) == pytest.approx(value)
    main = '#include <stdio.h>\nint main(){double x[]={2,1,2};printf("%.15g",predict(x));}'
    (tmp_path / "law.c").write_text(law.to_c() + main)
    run(["cc", "-Wall", "-Werror", "law.c", "-lm", "-olaw"], tmp_path)
    assert float(run([tmp_path / "law"], tmp_path)) == pytest.approx(value)
    assert r"{a}_{\mathrm{site}}" in law.to_latex()


def test_a_damaged_table_is_refused(tmp_path):
    tirc.fit(SUM, X, Y).save(path := tmp_path / "law.json")
    document = json.loads(path.read_text())
    document["categories"][0][2].pop()
    path.write_text(json.dumps(document))
    with pytest.raises(ValueError, match="a constant for each label"):
        tirc.load(path)


def test_a_new_label_gets_the_mean():
    law, new = tirc.fit(SUM, X, Y), X.head(1).assign(site="f")
    known = law.predict(pd.concat([new.assign(site=label) for label in "abcde"]))
    exec(law.to_python(), exported := {})
    with pytest.warns(UserWarning, match="did not see"):
        assert law.predict(new) == pytest.approx(known.mean()) == exported["predict"](new)


def test_numbers_and_odd_names_can_be_labels():
    table = {"lot no": SITE, "dose": X.dose}
    law = tirc.fit("a[`lot no`]*dose", table, SITE**2 * X.dose)
    assert law.constants["a[6]"] == pytest.approx(36)
    assert tirc.fit("a[lot no]*dose", table, SITE**2 * X.dose) == law


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("a[place] + dose", {}, "must hold a column"),
        ("a[site] + a*dose", {}, "another name"),
        ("a[site] + a[breed]", {}, "another column"),
        ("dose[site]", {}, "another name"),
        ("a[dose]", {}, "at most 100"),
    ],
)
def test_what_cannot_be_meant_is_refused(text, options, cause):
    with pytest.raises(ValueError, match=cause):
        tirc.fit(text, X, Y, **options)


def test_memory_follows_the_rows_and_not_the_labels():
    codes = np.arange(200_000) % 100
    rows = {"lot": codes, "x": np.linspace(0, 1, len(codes))}
    tracemalloc.start()
    law = tirc.fit("a[lot] + b*x", rows, codes + rows["x"])
    np.testing.assert_allclose(law.predict(rows), codes + rows["x"], atol=1e-8)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * codes.nbytes


def _two_categories():
    rows = np.arange(60)
    X = pd.DataFrame({"x": rows % 7, "site": np.array([*"nse"])[rows % 3], "kind": rows // 30})
    return X, X.x + rows % 3 + X.kind + np.random.default_rng(0).normal(0, 0.1, 60)


def test_a_refit_forgets_the_labels_that_its_rows_lack():
    (X, y), text = _two_categories(), "a[site] + b*x + c[kind]"
    kept = X.site != "e"
    refitted, fresh = tirc.fit(text, X, y).refit(X[kept], y[kept]), tirc.fit(text, X[kept], y[kept])
    assert dict(refitted.errors) == pytest.approx(dict(fresh.errors))
    with pytest.warns(UserWarning, match="did not see"):
        np.testing.assert_allclose(refitted.predict(X), fresh.predict(X))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"sample_weight": np.arange(60) // 30}, "only one label"),
        ({"bounds": {"c": (1, 8)}}, "is a baseline"),
        ({"monotonic": {"site": 1}}, "have no order"),
    ],
)
def test_what_labels_cannot_obey_is_refused(options, cause):
    with pytest.raises(ValueError, match=cause):
        tirc.fit("a[site] + b*x + c[kind]", *_two_categories(), **options)
