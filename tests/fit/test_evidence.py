"""The costs behind the "mdl" pick, against plain sums and refits."""

import math

import numpy as np
import oracles
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import IN_THE_USERS_ORDER, noise

import tirc
from tirc._data.dataset import Dataset, widened
from tirc._expr.evaluation import evaluate
from tirc._expr.functions import CODES
from tirc._expr.parsing import parse
from tirc._expr.products import to_expression, to_parts
from tirc._expr.tir import Tir
from tirc._expr.tree import Expression
from tirc._fitting.losses import SQUARED
from tirc._fitting.residuals import Slopes, refitted
from tirc._results.formula import fit_of
from tirc._search.population import to_products
from tirc._search.price import plain_terms, price_of, structure_nats
from tirc._search.proposal import Contender, Proposal

X = np.random.default_rng(0).uniform(1, 3, (60, 4))


def left_out_nats(design, y):
    """Less those of the fit's own residuals."""
    data, predictions = Dataset(X, y, None), design @ np.linalg.lstsq(design, y, rcond=None)[0]
    nats = SQUARED.left_out_nats(data, predictions, Slopes(design.T.copy()))
    return nats - 30 * np.log(data.squared_error(predictions) / 60)


def left_out_by_refits(design, y):
    """The nats of each row under the Gaussian that the other rows predict for it."""
    errors, variances = [], []
    for row, others in enumerate(~np.eye(len(y), dtype=bool)):
        inverse = np.linalg.pinv(design[others])
        errors.append(y[row] - design[row] @ inverse @ y[others])
        variances.append(1 + np.square(design[row] @ inverse).sum())
    noise = np.mean(np.square(errors) / variances)
    return np.log(2 * np.pi * np.e * noise * np.array(variances)).sum() / 2


@pytest.mark.parametrize("kind", ["gauss", "outlier", "growing"])
def test_left_out_residuals_in_the_shortest_code(kind):
    rng, curve = np.random.default_rng(1), X[:, 0] ** 4
    draws, is_first = rng.uniform(-1, 1, 60), np.arange(60) == 0
    errors = {"gauss": draws, "outlier": draws + 15 * is_first, "growing": 0.05 * curve * draws}
    y = curve + 5 * errors[kind]
    law = tirc.fit("a*x0**4 + b", X, y)
    design, predictions = np.column_stack([curve, np.ones(60)]), law.predict(X)
    plain = left_out_by_refits(design, y)
    sizes = np.abs(predictions) + 0.1 * np.abs(predictions).mean()
    relative = left_out_by_refits(design / sizes[:, None], y / sizes)
    others = left_out_by_refits(design[1:], y[1:])
    outright = np.log(60 * max(abs(y[0] - predictions[0]), y.std()))
    codes = {
        "gauss": plain,
        "outlier": others + np.log(2 * np.pi * np.e) / 2 + outright,
        "growing": relative + np.log(sizes).sum(),
    }
    fitted = 30 * np.log(2 * np.pi * np.e * np.mean((y - predictions) ** 2))
    assert min(codes, key=codes.get) == kind
    assert law.r2 < 0.99
    assert left_out_nats(design, y) == pytest.approx(codes[kind] - fitted)


def test_the_pulls_of_rows_in_groups_are_those_of_the_whole_design():
    groups = np.arange(60) % 5
    design = np.column_stack([*(X[:, :2] * (groups == g)[:, None] for g in range(5)), X[:, 2]])
    hat = design @ np.linalg.pinv(design)
    residuals, pulls = refitted(X[:, 3], Slopes(X.T[:3].copy(), groups, 2))
    np.testing.assert_allclose([residuals, pulls], [X[:, 3] - hat @ X[:, 3], np.diag(hat)])


def engine_costs(structure, y):
    with IN_THE_USERS_ORDER:
        search = tirc.Search(X, y, preset="tir-plus", population=1, seed=0)
    engine = search._evolution.islands.populations[0].engine
    engine.adopt([structure])
    engine.score(0, 0, 1, 0)
    engine.survive(True)
    return next(costs for found, *costs in engine.front(0) if found == structure)


def test_the_nats_that_name_a_structure():
    terms = (CODES["id"], ((0, 2), (1, -1))), (CODES["sin"], ((0, 1),))
    y = X[:, 0] ** 2 / X[:, 1] + 5 * np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 60)
    # Two terms; x0², 1/x1 and x0, with a bit for the variable, each unit of power and a minus.
    bits, sine = 2 + 3 + 3 + 2, 3
    choices = math.comb(4, 2) * 2**3  # the variables in use, and each factor's
    orders = 2 * 2  # of the terms, and of the first one's factors
    nats = engine_costs((CODES["id"], terms, ()), y)[0]
    assert nats == pytest.approx(math.log(2**bits * choices / orders) + sine)


@pytest.mark.parametrize("g", ["id", "exp", "sqrt", "log", "atan"])
@pytest.mark.parametrize("q", [(), ((CODES["id"], ((2, 1),)),), ((CODES["cos"], ((3, 1),)),)])
def test_the_engine_and_python_agree_on_the_price_of_ratios_and_outer_functions(g, q):
    structure = CODES[g], ((CODES["id"], ((0, 1),)), (CODES["sin"], ((1, 1),))), q
    tir = Tir.blank(structure).with_coefficients([0.3, 0.2, *[0.1] * len(q), 1.5])
    nats = engine_costs(structure, evaluate(tir.expression, X) + noise(1e-4, 60))[0]
    assert structure_nats(plain_terms(tir.expression), 4)[0] == pytest.approx(nats, abs=1e-4)


def _parts(terms):
    """The kinds of each term's parts, and the held exponents."""
    kinds = (
        [(part[0], part[3] or part[0] == 1 or part[4]) for part, _ in to_parts(t)] for t in terms
    )
    return sorted(map(sorted, kinds))


def price(text):
    tree, names = parse(text, ["x", "z"])
    return structure_nats(plain_terms(Expression(tree, (1.5,) * len(names))), 2)[0]


@pytest.mark.parametrize(
    "texts",
    [
        ("a*x*x/z", "a/z*x^2", "x^2*a*z^-1", "a*x/(z/x)"),
        ("a*sin(x) + b*z + c", "c + z*b + sin(x)*a"),
        ("a*sqrt(x)", "a*x^0.5"),
        ("a*x/(b + x)", "x*a*(x + b)^-1"),
    ],
)
def test_a_formula_has_one_price_however_it_is_written(texts):
    assert list(map(price, texts)) == pytest.approx([price(texts[0])] * len(texts))


@settings(max_examples=15)
@given(st.integers(0, 2**32), st.sampled_from(["default", "tir-plus"]))
def test_the_engine_and_python_agree_on_the_price_of_random_formulas(seed, preset):
    y = np.exp(-X[:, 0] * X[:, 1]) + np.sin(X[:, 2]) / X[:, 3]
    search = tirc.Search(X, y, preset=preset, population=60, seed=seed)
    for _ in range(5):
        search.step()
    population = search._evolution.islands.populations[0]
    for structure, nats, _, _, coefficients in population.engine.front(60):
        found = to_products(structure, coefficients, population.variables)
        terms = plain_terms(to_expression(found)[0])
        # Terms that simplify, such as x and sqrt(x²), are another formula by then.
        if _parts(terms) == _parts(found):
            assert structure_nats(terms, 4)[0] == pytest.approx(nats, abs=1e-4), structure


@settings(max_examples=15)
@given(st.integers(0, 2**32))
def test_the_engine_and_python_agree_on_the_size_of_the_tir_form(seed):
    search = tirc.Search(
        X, np.exp(X[:, 0]) / X[:, 1] + X[:, 2], preset="tir-plus", population=30, seed=seed
    )
    population = search._evolution.islands.populations[0]
    for structure in population.engine.members():
        population.restore([structure], [])
        assert population.engine.most_accurate()[1] == Tir.blank(structure).size


@pytest.mark.parametrize("preset", ["default", "tir-plus"])
def test_a_score_follows_from_the_printed_formula_and_the_rows(preset):
    y = 2 * X[:, 0] / X[:, 1] + np.sin(3 * X[:, 2]) + noise(0.1, 60)
    search = tirc.Search(X, y, preset=preset, seed=0, population=300)
    for _ in range(40):
        search.step()
    best, score = search.result()._outcome.pick(), search._evolution.contest().finish.score
    again = tirc.fit(best.fit.text_with_names(), X, y, start=search.result().best.constants)
    price = price_of(plain_terms(fit_of(again).expression), score.problem)
    scored = score(Contender(fit_of(again), proposal=Proposal(fit_of(again), price, price)))
    assert scored.nats == pytest.approx(best.residuals + best.description, abs=0.05)


def test_the_risk_of_a_term():
    term = X[:, 0] ** -5.0
    y = term + np.random.default_rng(0).normal(0, 0.3 * term.std(), 60)
    wide_low = widened(np.column_stack([X.min(axis=0), X.max(axis=0)]), X)[0, 0]
    reach = (wide_low**-5 - term.mean()) / term.std()
    leverage = np.square(term - term.mean()).max() / (60 * term.var())
    weight = np.corrcoef(term, y)[0, 1]
    expected = 3 * (np.log(reach / 3) ** 2 - np.log(1 - leverage) + np.log(1 + weight**2) / 2)
    assert reach > 3
    assert oracles.r2(y, term) < 0.99
    risk = engine_costs((CODES["id"], ((CODES["id"], ((0, -5),)),), ()), y)[1]
    assert risk == pytest.approx(expected, rel=1e-5)


def test_one_wild_row_earns_no_spike():
    y = 2 * X[:, 0] + 1 + noise(0.01, 60)
    y[X[:, 1].argmax()] += 1
    best = tirc.evolve(X, y, preset="wide", seed=0, population=300, generations=40).best
    assert best.size == 8
