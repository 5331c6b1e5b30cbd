"""The kernels for other programs' trees, against NumPy and SciPy."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import curve_fit

from tirc._expr.functions import FUNCTIONS
from tirc.kernels import evaluate_trees, fit_trees

X = np.random.default_rng(0).uniform(-2, 2, (700, 3))
X[0] = 0
OF_ONE = {name: oracles.MATHS[name] for name, own in FUNCTIONS.items() if own.arguments == 1} | {
    "neg": np.negative,
    "square": np.square,
    "plog": lambda a: np.where(a == 0, 0, np.log(np.abs(a))),
    "psqrt": lambda a: np.sqrt(np.abs(a)),
}
OF_TWO = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide, "pow": np.power,
    "min": np.minimum, "max": np.maximum, "aq": lambda a, b: a / np.sqrt(1 + b * b),
    "pdiv": lambda a, b: np.where(b == 0, 1, a / b),
}  # fmt: skip
LEAVES = ["x0", "x1", "x2", 0.5, -1.25, 2]
TREES = st.recursive(
    st.sampled_from(LEAVES).map(lambda leaf: [leaf]),
    lambda part: st.one_of(
        st.builds(lambda a, name: [*a, name], part, st.sampled_from(list(OF_ONE))),
        st.builds(lambda a, b, name: [*a, *b, name], part, part, st.sampled_from(list(OF_TWO))),
    ),
    max_leaves=8,
)
DECAY = ["x0", -0.3, "mul", "exp"]
Y = 1 + 3 * np.exp(-0.8 * X[:, 0]) + np.random.default_rng(1).normal(0, 0.1, 700)


@np.errstate(all="ignore")
def value(tree, X, constants=None):
    stack, given = [], iter(() if constants is None else constants)
    for token in tree:
        if token in OF_TWO:
            stack[-2:] = [OF_TWO[token](*stack[-2:])]
        elif token in OF_ONE:
            stack[-1] = OF_ONE[token](stack[-1])
        elif isinstance(token, str):
            stack.append(X[:, int(token[1:])])
        else:
            stack.append(np.full(len(X), float(next(given, token))))
    return stack[0]


@given(TREES)
@np.errstate(all="ignore")
def test_values_are_numpys(tree):
    expected = value(tree, X)
    tame = np.abs(value(tree, X * (1 + 1e-12)) - expected) < 1e-8
    np.testing.assert_allclose(evaluate_trees(X, [tree])[tame, 0], expected[tame], 1e-6, 1e-9)


@given(TREES, st.booleans())
def test_the_error_is_that_of_the_constants_and_never_rises(tree, scale):
    before, after = (fit_trees(X, Y, [tree], steps=steps, scale=scale) for steps in (0, 10))
    assert after.sse[0] <= before.sse[0] * (1 + 1e-9)
    if after.sse[0] < 1e100:
        constants = iter(after.constants[0])
        fitted = [own if isinstance(own, str) else next(constants) for own in tree]
        found = after.intercept + after.slope * evaluate_trees(X, [fitted])[:, 0]
        assert after.sse[0] == pytest.approx(np.square(found - Y).sum(), rel=1e-5)


def test_a_weighted_fit_is_scipys_on_any_threads():
    weights = np.linspace(1, 4, 700)
    expected = curve_fit(
        lambda x, k, a, b: b + a * np.exp(k * x), X[:, 0], Y, [-0.3, 1, 0], weights**-0.5
    )[0]
    one, many = (fit_trees(X, Y, [DECAY] * 9, sample_weight=weights, n_threads=n) for n in (1, 3))
    assert [*one.constants[8], one.slope[8], one.intercept[8]] == pytest.approx(expected, rel=1e-5)
    assert np.array_equal(one.sse, many.sse)


def test_whole_powers_and_special_cases_are_cs():
    special = [0.0, -0.0, 1, -1, 2, -2, 4, np.inf, -np.inf, np.nan]
    pairs = np.array([(a, b) for a in special for b in [*special, 3, -3]] + [(10, 15), (9, 0.5)])
    with np.errstate(all="ignore"):
        expected = np.power(*pairs.T)
    np.testing.assert_array_equal(evaluate_trees(pairs, [["x0", "x1", "pow"]])[:, 0], expected)


@pytest.mark.parametrize("exponent", [[2.0], [1.0, 1.0, "add"]])
def test_the_exponent_of_a_negative_base_is_held_and_the_rest_is_fitted(exponent):
    x = np.linspace(5, 0, 700)
    tree = ["x0", 2.0, "sub", *exponent, "pow", 1.0, "x0", "mul", "sin", "add"]
    fits = fit_trees(x[:, None], (x - 2.3) ** 2 + np.sin(1.2 * x), [tree], steps=30)
    assert fits.constants[0] == pytest.approx([2.3, *exponent[:2], 1.2])


def test_other_spellings_of_functions():
    usual, other = (
        [["x0", name] for name in names] for names in (["log", "atan"], ["ln", "arctan"])
    )
    np.testing.assert_array_equal(evaluate_trees(X, other), evaluate_trees(X, usual))


def test_only_an_exact_zero_is_protected():
    found = evaluate_trees([[0.0], [1e-4]], [[2, "x0", "pdiv"], ["x0", "plog"]])
    np.testing.assert_allclose(found, [[1, 0], [2e4, np.log(1e-4)]])


def test_a_tree_without_a_value_has_an_infinite_error():
    assert fit_trees(X, Y, [["x0", "log"], DECAY]).sse[0] == np.inf


@pytest.mark.parametrize(
    ("tree", "message"),
    [
        (["x0", "add"], "token 1"),
        (["x0", "x1"], "token 1.* more than one value"),
        ([], "tree 1"),
        (["x3"], "token 0"),
        (["x0", "foo"], "token 1.*foo"),
        ([None], "token 0"),
        (["x0", *["neg"] * 2000], "2,?000"),
    ],
)
def test_a_malformed_tree_is_named(tree, message):
    with pytest.raises((ValueError, TypeError), match=message) as caught:
        evaluate_trees(X, [DECAY, tree])
    assert "tree 1" in str(caught.value)


def test_the_longest_and_deepest_trees():
    wide = [*[0.001] * 1000, *["add"] * 999]
    assert evaluate_trees(X, [wide, ["x0", *["neg"] * 1999]])[1] == pytest.approx([1, -X[1, 0]])
    assert fit_trees(X[:20], Y[:20], [wide], steps=1).sse[0] == pytest.approx(20 * Y[:20].var())
