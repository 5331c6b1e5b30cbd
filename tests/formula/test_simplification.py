"""Simplification rewrites a formula only where that makes it plainer."""

import numpy as np
import pytest

from tirc._expr.evaluation import evaluate
from tirc._expr.parsing import parse
from tirc._expr.products import from_expression, to_expression
from tirc._expr.simplification import simplify
from tirc._expr.size import tree_size
from tirc._expr.tree import Expression

X = np.random.default_rng(0).uniform(1, 3, (300, 4))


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
