"""The costs behind the "mdl" pick, against plain sums and refits."""

import math

import numpy as np
import oracles
import pytest

import tirc
from tirc._data.table import Table, widened
from tirc._fit.assumptions import Assumptions
from tirc._fit.evidence import left_out_nats
from tirc._formula.functions import CODES

X = np.random.default_rng(0).uniform(1, 3, (60, 4))


def left_out_by_refits(design, y):
    kept = ~np.eye(len(y), dtype=bool)
    fits = (np.linalg.lstsq(design[rows], y[rows], rcond=None)[0] for rows in kept)
    return np.abs(y - [row @ fit for row, fit in zip(design, fits, strict=True)])


@pytest.mark.parametrize("noise", ["gauss", "heavy tails", "growing"])
def test_left_out_residuals_in_the_shortest_code(noise):
    rng, curve = np.random.default_rng(1), X[:, 0] ** 4
    draws = {"gauss": rng.uniform(-1, 1, 60), "heavy tails": rng.standard_t(2, 60)}
    y = curve + 5 * (draws | {"growing": 0.05 * curve * draws["gauss"]})[noise]
    law = tirc.fit("a*x0**4 + b", X, y)
    design, predictions = np.column_stack([curve, np.ones(60)]), law.predict(X)
    plain = left_out_by_refits(design, y)
    sizes = np.abs(predictions) + 0.1 * np.abs(predictions).mean()
    relative = left_out_by_refits(design / sizes[:, None], y / sizes)
    codes = {
        "gauss": 30 * np.log(2 * np.pi * np.e * np.mean(plain**2)),
        "heavy tails": 60 * np.log(2 * np.e * plain.mean()),
        "growing": 30 * np.log(2 * np.pi * np.e * np.mean(relative**2)) + np.log(sizes).sum(),
    }
    fitted = 30 * np.log(2 * np.pi * np.e * np.mean((y - predictions) ** 2))
    assert min(codes, key=codes.get) == noise
    assert law.r2 < 0.99
    assert left_out_nats(law._expression, Table(X, y, None), Assumptions()) == pytest.approx(
        codes[noise] - fitted
    )


def engine_costs(structure, y):
    engine = tirc.Search(X, y, population=1, seed=0)._populations.all[0].engine
    engine.adopt([structure])
    engine.score(0, 0, 1, 0)
    engine.survive(True)
    return next(costs for found, *costs in engine.front() if found == structure)


def test_the_nats_that_name_a_structure():
    terms = (CODES["id"], ((0, 2), (1, -1))), (CODES["sin"], ((0, 1),))
    y = X[:, 0] ** 2 / X[:, 1] + 5 * np.sin(X[:, 0]) + np.random.default_rng(0).normal(0, 0.1, 60)
    bits = 2 + 3 + 3 + 2  # plain or not, and each factor with its exponent
    choices = 6 * math.comb(4, 2) * 2**3  # the function, the variables in use, each factor's
    orders = 2 * 2  # of the terms, and of the first one's factors
    nats = engine_costs((CODES["id"], terms, ()), y)[0]
    assert nats == pytest.approx(math.log(2**bits * choices / orders))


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


def test_in_a_close_fit_the_residuals_are_only_brought_to_one_variance():
    design = np.column_stack([X[:, 0], np.ones(60)])
    y = X[:, 0] + 1e-8 * np.random.default_rng(1).choice([-1, 1], 60)
    hat = design @ np.linalg.pinv(design)
    squares = (y - hat @ y) ** 2
    expected = 30 * np.log(np.sum(squares / (1 - np.diag(hat))) / squares.sum())
    law = tirc.fit("a*x0 + b", X, y)
    found = left_out_nats(law._expression, Table(X, y, None), Assumptions())
    assert found == pytest.approx(expected, rel=1e-4)
