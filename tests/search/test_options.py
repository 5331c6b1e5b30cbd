"""The options that limit what a search may build: sizes, functions, exponents, the intercept."""

import numpy as np
import pytest
from samples import brief_finish, enzyme, quick

import tirc
from tirc._expr.products import column_exponents
from tirc._results.formula import fit_of
from tirc._search.price import plain_terms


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


def search(X, y, preset, **options):
    return tirc.evolve(X, y, preset=preset, seed=0, population=400, **options)


def test_no_intercept_means_none():
    x = np.linspace(0, 10, 60)
    for formula in search(x, 1 + 3 * np.exp(-0.4 * x), "default", intercept=False).front:
        assert not formula.to_sympy().as_independent(*formula.to_sympy().free_symbols, as_Add=True)[
            0
        ]


@pytest.mark.parametrize(("exponents", "power"), [((0, 2), 3.5), ((0, 1), -1)])
def test_exponents_bound_every_power_of_a_column(exponents, power):
    x = np.linspace(0.2, 6, 80)
    y = 3 * x**power * (1 + np.random.default_rng(0).normal(0, 0.01, 80))
    for formula in quick(x, y, exponents=exponents).front:
        found = column_exponents(plain_terms(fit_of(formula).expression))
        assert all(exponents[0] <= k <= exponents[1] for k in found), formula


@brief_finish()
def test_a_constant_under_a_cap_on_the_size_names_the_cap():
    x = np.linspace(-3, 3, 100)
    y = (x + np.random.default_rng(0).logistic(size=100) > 0).astype(float)
    printed = str(quick({"x": x}, y, loss="binomial", max_size=8, generations=2))
    assert "No formula within max_size=8" in printed
    assert "more rows" not in printed
