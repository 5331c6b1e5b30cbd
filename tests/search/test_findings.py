"""What the search finds and what it leaves alone, with all its forms and held to the TIR form."""

import re
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import oracles
import pytest
from samples import enzyme, quick, rough, shapes

import tirc
from tirc._data.dataset import widened
from tirc._expr.evaluation import evaluate
from tirc._expr.parsing import parse
from tirc._expr.products import from_expression, to_expression
from tirc._expr.simplification import simplify
from tirc._expr.size import tree_size
from tirc._expr.tree import Expression
from tirc._search.presets import PRESETS

X = np.random.default_rng(0).uniform(1, 3, (300, 4))
a, b, c, d = X.T
BOTH = pytest.mark.parametrize("preset", ["default", "tir-plus"])


@pytest.mark.parametrize(
    ("y", "text"),
    [
        (2 * a * b**2 / c**4, "2*a*b**2/c**4"),
        (3 - 2 * np.cos(a * d), "3 - 2*cos(a*d)"),
        (np.sqrt(a**2 + 4 * b**2), "sqrt(a**2 + 4*b**2)"),
        (np.exp(-(a**2) / 2), "exp(-0.5*a**2)"),
        ((a + b) / (1 + a * b / c**2), "(a + b)/(1 + a*b/c**2)"),
        (d * (a**2 + b**2 + c**2) / 2, "0.5*a**2*d + 0.5*b**2*d + 0.5*c**2*d"),
        (2 / (1 + a**2), "2/(1 + a**2)"),
        (-2 * a * np.sin(b) / c, "-2*a*sin(b)/c"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
@BOTH
def test_exact_laws_come_out_clean_and_end_the_search(preset, y, text):
    result = tirc.evolve(X, y, preset=preset, seed=0, feature_names=list("abcd"))
    assert result.stop_reason == "exact"
    np.testing.assert_allclose(result.predict(X), y, atol=1e-10)
    if preset == "default":  # it may factor the law otherwise
        assert len(str(result.best)) <= len(text) + 3
    else:
        assert str(result.best) == text
        np.testing.assert_allclose(oracles.predict(result.best, X), y, atol=1e-10)


@BOTH
def test_a_power_law_of_many_columns_is_found(preset):
    best = tirc.evolve(X, a**5 * b**-4 * c**3 / d, preset=preset, seed=0).best
    assert str(best) == "x0**5*x2**3/(x1**4*x3)"


def test_the_enzyme_law_from_noisy_data(enzyme_result):
    best = enzyme_result.best
    assert shapes(best.p) == {("id", ((0, 1), (1, 1)))}
    assert [term.weight for term in best.p + best.q] == pytest.approx([1.5, 0.5, 0.25], rel=0.02)


def test_of_two_equal_forms_the_one_without_negative_powers_is_given():
    inverted = tirc.Model(
        [tirc.Term("id", {1: 1})], [tirc.Term("id", {0: -1}), tirc.Term("id", {0: -1, 2: 1})]
    )
    best = quick(*enzyme(), preset="tir-plus", generations=0, guesses=[inverted]).best
    assert shapes(best.q) == {("id", ((0, 1),)), ("id", ((2, 1),))}


@BOTH
def test_a_denominator_may_be_far_below_its_mean(preset):
    rng = np.random.default_rng(0)
    S = rng.uniform(0.1, 50, 200)
    best = tirc.evolve(S, 10 * S / (2 + S) + rng.normal(0, 0.02, 200), preset=preset, seed=0).best
    grid = np.linspace(0.5, 200, 50)
    np.testing.assert_allclose(best.predict(grid), 10 * grid / (2 + grid), atol=0.03)


@BOTH
@pytest.mark.parametrize("noise", [0, 0.1])
def test_a_wave_with_few_rows_to_a_period_is_found_if_it_is_there(preset, noise):
    x = np.linspace(0, 40, 50)
    y = np.sin(x) + np.random.default_rng(0).normal(0, noise, 50)
    assert (
        oracles.r2(np.sin(x + 0.4), tirc.evolve(x, y, preset=preset, seed=0).predict(x + 0.4))
        > 0.98
    )


@BOTH
def test_noise_that_grows_with_y_is_not_fitted(preset):
    noises = np.random.default_rng(0).normal(1, 0.05, (3, 300))
    results = [
        tirc.evolve(X, a * b / c**3 * noise, preset=preset, seed=0, generations=40)
        for noise in noises
    ]
    assert [result.best.size for result in results] == [14] * 3


@BOTH
def test_five_rows_get_a_line(preset):
    y = 2 * np.arange(5) + 1 + np.random.default_rng(0).normal(0, 0.1, 5)
    assert tirc.evolve(np.arange(5), y, preset=preset, seed=0).best.size == 8


@BOTH
def test_noise_gets_the_constant_model(preset):
    rng = np.random.default_rng(0)
    assert (
        tirc.evolve(rng.normal(size=(60, 8)), rng.normal(size=60), preset=preset, seed=0).best.size
        == 2
    )


def test_outliers_get_no_terms_of_their_own():
    y = 2 * a + np.random.default_rng(0).normal(0, 0.05, 300)
    y[:3] += 3
    best = tirc.evolve(X, y, seed=0).best
    fresh = np.random.default_rng(1).uniform(0.9, 3.1, (5000, 4))
    assert np.abs(best.predict(fresh) - 2 * fresh[:, 0]).max() < 0.2


def test_no_denominator_changes_sign_in_the_box():
    X, y = rough(80)
    box = np.random.default_rng(1).uniform(X.min(axis=0), X.max(axis=0), (5000, 5))
    front = quick(
        X, np.exp(y / 5), preset="tir-plus", generations=200, outer_functions=["id"]
    ).front
    assert any(model.q for model in front)
    for model in front:
        denominator = model.q_intercept + oracles.columns(model.q, box) @ [
            term.weight for term in model.q
        ]
        assert len(set(np.sign(denominator))) == 1


def test_the_wide_box_follows_the_tails_and_keeps_signs():
    line = np.linspace(0, 1, 101)
    columns = np.column_stack([line * 20 - 10.5, line, line + 0.01, -line - 0.01, line > 0.5])
    box = np.column_stack([columns.min(axis=0), columns.max(axis=0)])
    expected = [[-11.5, 10.5], [0, 1.05], [0.01 / 6, 1.06], [-1.06, -0.01 / 6], [0, 1]]
    np.testing.assert_allclose(widened(box, columns), expected)


@pytest.mark.parametrize("preset", ["tir-plus", "tirmoo"])
@pytest.mark.parametrize("exponents", [(0, 2), (2, 3), (-2, -1)])
def test_options_bound_the_search(preset, exponents):
    options = {"functions": ["id", "log"], "outer_functions": ["id", "exp"], "max_terms": 3}
    search = tirc.Search(
        *enzyme(), preset=preset, population=200, exponents=exponents, seed=0, **options
    )
    for _ in range(30):
        search.step()
    for model in search.population + search.result().front:
        assert model.g in ("id", "exp")
        assert len(model.p + model.q) <= (3 if preset == "tir-plus" else 6)
        for term in model.p + model.q:
            assert term.function in ("id", "log")
            assert all(exponents[0] <= k <= exponents[1] for k in term.exponents.values())


def test_a_rounded_column_that_nears_zero_may_reach_it():
    rounded = np.append(np.arange(2, 9).repeat(20), 1) / 10
    columns = np.column_stack([rounded, -rounded, rounded + 1, np.geomspace(1e-4, 1, 141)])
    ends = widened(np.column_stack([columns.min(axis=0), columns.max(axis=0)]), columns)
    assert list(np.abs(ends).min(axis=1) == 0) == [True, True, False, False]


def test_screening_on_many_rows_keeps_the_law_and_one_result_on_any_threads():
    X = np.random.default_rng(0).uniform(1, 3, (3000, 4))
    y = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + 0.1 * X[:, 3] ** 2
    y += np.random.default_rng(1).normal(0, 0.1, 3000)
    usual = PRESETS["default"]
    one, two = (tirc.evolve(X, y, seed=0, population=200, n_threads=n) for n in (1, 2))
    assert one.front == two.front
    assert re.fullmatch(r"[\d.]+\*sin\(x2\) \+ [\d.]+\*x3\*\*2 \+ [\d.]+\*x0\*x1", str(one.best))
    with patch.dict(PRESETS, default=lambda *shape: replace(usual(*shape), screening=False)):
        assert tirc.evolve(X, y, seed=0, population=200).history != one.history


def test_tuned_children_get_the_share_that_they_earn():
    def shares(y):
        search = tirc.Search(X, y + np.random.default_rng(0).normal(0, 1e-3, 300), seed=0)
        population = search._evolution.islands.populations[0]
        return [search.step() or population.tuned_share for _ in range(40)]

    line, peak = shares(2 * a), shares(np.exp(-((a * b - 4.3) ** 2) / 1.7) + c**0.37)
    assert line[-1] == PRESETS["default"](300, 4).tuned_shares[0]
    assert np.mean(peak) > 2 * np.mean(line)


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("c/(x**2*(1 + 1/x**2))", "c/(1 + x**2)"),
        ("x*(c + 2/x)", "2 + c*x"),
        ("(z + c*z/x)/(1 + 1/x)", "(c + x)*z/(1 + x)"),
        ("c*x/(2 + x)", "c*x/(2 + x)"),
        ("c*x/sqrt(1 - z**2/x**2)", "c*x/sqrt(1 - z**2/x**2)"),
    ],
)
def test_a_power_moves_into_a_sum_only_if_that_is_plainer(text, plain):
    given, expected = (Expression(parse(each, ["x", "z"]).tree, (1.7,)) for each in (text, plain))
    simplify(terms := from_expression(given))
    found, rows = to_expression(terms)[0], X[:, :2] + [3, 0]
    np.testing.assert_allclose(evaluate(found, rows), evaluate(given, rows))
    assert tree_size(found.tree) == tree_size(expected.tree)
