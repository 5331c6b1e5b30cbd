"""The wide operators, tuning and admission, seen in the children of chosen parents."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np
import pytest
from samples import IN_THE_USERS_ORDER

import tirc
from tirc._expr.parsing import parse
from tirc._expr.printing import to_text
from tirc._expr.products import calls, from_expression, to_expression
from tirc._expr.tree import Expression
from tirc._search.population import to_products, to_structure
from tirc._search.presets import PRESETS
from tirc._search.settings import Edits, Moves, Shapes

X = np.random.default_rng(0).uniform(1, 4, (200, 2))
x, z = X.T
DECAY = np.exp(-0.7 * x)
UNIFORM = np.random.default_rng(0).uniform(1, 3, (300, 4))
a, b, c, d = UNIFORM.T


def only(kind, name):
    return kind(**dict.fromkeys(kind._fields, 0) | {name: 1})


def structure(text, *values):
    terms = from_expression(Expression(parse(text, ["x", "z"])[0], values))
    return to_structure(terms, {0: 0, 1: 1})


def population(y, parent, **settings):
    """Of that one member, whose children are all drafted and tuned."""
    usual = PRESETS["wide"]
    changed = {"wide": lambda *shape: replace(usual(*shape), tuned_shares=(1, 1), **settings)}
    with patch.dict(PRESETS, changed), IN_THE_USERS_ORDER:
        search = tirc.Search(X, y, preset="wide", population=300, seed=0, n_threads=1)
    found = search._evolution.islands.populations[0]
    found.restore([parent], [])
    return found


def children(y, parent, move, **settings):
    """Each as its terms."""
    found = population(y, parent, move_odds=only(Moves, move), **settings)
    found.breed_and_score(1, 1, np.inf)
    born = (own for own in found.engine.children() if own[1] and own != parent)
    return [
        to_products(own, [1.0] * len(own[1] + own[2]) + [0.0, 1.0], found.variables) for own in born
    ]


def texts(born):
    """With a c for each fitted constant."""
    return {to_text(to_expression(own)[0].tree, ["x", "z"], ["c"] * 50) for own in born}


def test_tuning_takes_a_rate_to_its_optimum():
    born = children(DECAY, structure("exp(k*x)", -0.2), "retune")
    rates = [next(calls(own))[2].terms[0].coefficient.number for own in born]
    assert rates == pytest.approx([-0.7] * len(born), rel=1e-6)
    assert born


def test_freed_exponents_are_fitted_and_may_be_rounded():
    born = children(x**3 / z**2, structure("x/z"), "fit_exponents")
    assert "c*x**3/z**2" in texts(born)


def test_dropping_takes_one_term_away():
    born = children(DECAY + z + x * z, structure("exp(k*x) + z + x*z", -0.7), "drop_term")
    assert {len(own) for own in born} == {2}
    assert len(texts(born)) >= 3


def test_a_new_term_can_explain_the_residuals():
    born = children(z + 3 * DECAY, structure("z"), "add_new_term", shape_odds=only(Shapes, "decay"))
    assert texts(born) & {"c*z + c*exp(c*x)", "c*exp(c*x) + c*z"}


@pytest.mark.parametrize(
    ("shape", "functions"),
    [
        ("decay", {"exp"}),
        ("wave", {"sin", "cos"}),
        ("gaussian", {"exp"}),
        ("kink", {"min", "max", "abs"}),
    ],
)
def test_each_shape_brings_its_function(shape, functions):
    born = children(DECAY, structure("z"), "replace_term", shape_odds=only(Shapes, shape))
    used = [{call.function for _, _, call in calls(own)} for own in born]
    assert np.mean([bool(own & functions) for own in used]) > 0.8


@pytest.mark.parametrize(
    ("edit", "y", "parent", "expected"),
    [
        ("add_variable", z * DECAY, ("exp(k*x)", -0.7), "c*exp(c*x)*z"),
        ("remove_part", DECAY, ("z*exp(k*x)", -0.7), "c*exp(c*x)"),
        ("shift", DECAY * (1 / x + 2), ("exp(k*x)/x", -0.7), "c*(1/x + c)*exp(c*x)"),
        ("add_summand", np.exp(z / 2 - x), ("exp(k*x)", -1), "c*exp(c*z + c*x)"),
        ("free_value", x**0.3, ("x",), "c*x**c"),
        ("hold_value", x**2, ("x**k", 2.1), "c*x**2"),
    ],
)
def test_each_edit_reaches_its_neighbour(edit, y, parent, expected):
    born = children(y, structure(*parent), "edit_term", edit_odds=only(Edits, edit))
    assert expected in texts(born)


@pytest.mark.parametrize(
    ("text", "value", "is_admitted"),
    [
        ("1/(k + x)", 1, True),
        ("log(k + x)", -2, False),
        ("exp(k*x)", 500, False),  # too large
        ("exp(k*x)", 1e-15, False),  # constant but for rounding
        ("sin(k*x)", 3, True),
        ("sin(k*x)", 3000, False),  # faster than the rows
    ],
)
def test_admission(text, value, is_admitted):
    assert len(population(DECAY, structure(text, value)).engine.members()) == is_admitted


def test_a_pole_between_the_rows_is_admitted_at_a_high_risk():
    def risk(k):
        engine = population(1 / (k + x), structure("1/(k + x)", k)).engine
        return next(own[2] for own in engine.front(1) if own[0] == engine.members()[0])

    assert risk(1) < 3 < 30 < risk(-2)


def test_tuned_children_get_the_share_that_they_earn():
    def shares(y):
        search = tirc.Search(UNIFORM, y + np.random.default_rng(0).normal(0, 1e-3, 300), seed=0)
        population = search._evolution.islands.populations[0]
        return [search.step() or population.tuned_share for _ in range(40)]

    line, peak = shares(2 * a), shares(np.exp(-((a * b - 4.3) ** 2) / 1.7) + c**0.37)
    assert line[-1] == PRESETS["default"](300, 4).tuned_shares[0]
    assert np.mean(peak[10:]) > 2 * np.mean(line[10:])  # both start from the same share
