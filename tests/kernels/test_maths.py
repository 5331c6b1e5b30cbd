"""The vectorised functions against mpmath, on each instruction set."""

import os
import subprocess
import sys

import mpmath
import numpy as np
import pytest

from tirc._expr.evaluation import evaluate
from tirc._expr.tree import Expression, call, column
from tirc._kernels.functions import LANES
from tirc.kernels import evaluate_trees

rng = np.random.default_rng(0)
SPECIAL = [
    0,
    -0.0,
    1,
    -1,
    2,
    -2,
    0.5,
    np.inf,
    -np.inf,
    np.nan,
    5e-324,
    1e-310,
    1.7e308,
    709.7,
    -745,
]
ANY = np.exp(rng.uniform(-700, 700, 300)) * rng.choice([-1, 1], 300)
USUAL = np.concatenate([rng.uniform(-size, size, 300) for size in (0.5, 3, 40, 700)])
TURNS = np.pi / 2 * np.r_[:40, rng.integers(2_500_000, size=200)]
ARGUMENTS = {
    "exp": USUAL,
    "log": np.abs(np.r_[ANY, USUAL, 1 + USUAL * 1e-9]),
    **dict.fromkeys(["sin", "cos", "tan"], np.r_[USUAL, 5000 * USUAL, TURNS, ANY[:50]]),
    **dict.fromkeys(["tanh", "atan"], np.r_[USUAL, ANY]),
}


def values(name, *columns):
    return evaluate_trees(np.column_stack(columns), [[*["x0", "x1"][: len(columns)], name]])[:, 0]


def exact(function, *columns):
    with mpmath.workprec(120):
        return np.array(
            [float(function(*map(mpmath.mpf, row))) for row in zip(*columns, strict=True)]
        )


@pytest.mark.parametrize("name", ARGUMENTS)
def test_a_function_is_within_four_units_in_the_last_place(name):
    x = ARGUMENTS[name]
    np.testing.assert_array_max_ulp(found := values(name, x), exact(getattr(mpmath, name), x), 4)
    assert np.array_equal(found[3:40], [values(name, [each])[0] for each in x[3:40]])
    assert name not in ("sin", "cos", "tanh") or np.abs(found).max() <= 1


@np.errstate(all="ignore")
def test_powers_are_too_and_whole_ones_are_exact():
    x = np.abs(np.r_[USUAL, ANY, rng.uniform(0.7, 1.42, 500)])
    y = rng.uniform(-1, 1, len(x)) * np.minimum(700 / np.abs(np.log(x)), 400)
    np.testing.assert_array_max_ulp(values("pow", x, y), exact(mpmath.power, x, y), 4)
    base, power = (each.ravel() for each in np.mgrid[1.0:40, 0.0:10])
    assert np.array_equal(values("pow", base, power), base**power)
    assert np.array_equal(values("pow", base**2, 0 * base + 0.5), base)


@pytest.mark.parametrize("name", [*ARGUMENTS, "pow"])
@np.errstate(all="ignore")
def test_special_values_follow_the_c_library(name):
    # Rows must be finite, so each value is made as a quotient.
    pairs = [
        (1, 0) if v == np.inf else (-1, 0) if v == -np.inf else (0, 0) if v != v else (v, 1)
        for v in SPECIAL
    ]
    X = np.array([[*a, *b] for a in pairs for b in pairs], float)
    tree = ["x0", "x1", "div", *["x2", "x3", "div"] * (name == "pow"), name]
    operands = [X[:, 0] / X[:, 1], X[:, 2] / X[:, 3]][: 1 + (name == "pow")]
    expected = getattr(np, {"atan": "arctan", "pow": "power"}.get(name, name))(*operands)
    np.testing.assert_allclose(evaluate_trees(X, [tree])[:, 0], expected, 1e-15)


@pytest.mark.parametrize(("name", "lanes"), [("scalar", 1), ("avx2", 4)])
def test_the_narrower_instruction_sets(name, lanes):
    if lanes >= LANES:
        pytest.skip("it is the widest here")
    command = [sys.executable, "-m", "pytest", "-q", "-n0", __file__, "-k", "not narrower"]
    subprocess.run(command, env=os.environ | {"TIRC_SIMD": name}, check=True)


@pytest.mark.parametrize("name", ["sin", "tan", "atan", "tanh"])
def test_an_odd_function_keeps_the_sign_of_zero(name):
    zeros = np.array([[-0.0], [0.0]] * 9)
    found = evaluate(Expression(call(name, column(0)), ()), zeros)
    np.testing.assert_array_equal(np.signbit(found), np.signbit(zeros[:, 0]))
