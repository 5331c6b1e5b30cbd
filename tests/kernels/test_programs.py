"""The evaluator, the fitter and the proofs, at their own boundary."""

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tirc._expr.evaluation import compile_tree
from tirc._expr.functions import FUNCTIONS
from tirc._expr.parsing import parse
from tirc._programs import OPERATIONS, Constraints, Fitter, Program

GRID = np.stack(np.meshgrid(*[np.linspace(0, 1, 41)] * 2), axis=-1).reshape(-1, 2)


def program(text, columns=("x", "z")):
    tree, names = parse(text, columns)
    return compile_tree(tree, len(names)), names


@given(st.integers(0, 2**32), st.sampled_from([7, 511, 513, 1500]), st.booleans())
def test_a_linear_fit_matches_lstsq(seed, rows, weighted):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(rows, 2)) * [1e-100, 1e100], rng.normal(size=rows)
    weights = rng.uniform(0.1, 1, rows) if weighted else np.ones(rows)
    fitter = Fitter(program("a*x + b*z + c")[0], b"\1\1\1", X, y, np.sqrt(weights), 1, 0)
    error = fitter.refine(constants := np.zeros((1, 3)), 5, 0)[0]
    coef, intercept, squares = oracles.least_squares(X / [1e-100, 1e100], y, weights)
    np.testing.assert_allclose(constants[0] * [1e-100, 1e100, 1], [*coef, intercept], atol=1e-9)
    assert error == pytest.approx(squares)
    design, root = np.column_stack([X, np.ones(rows)]), fitter.jacobian_root()
    np.testing.assert_allclose(root.T @ root, design.T * weights @ design, rtol=1e-8)


def test_columns_too_alike_for_normal_equations_are_fitted():
    t = 1.7e9 + np.linspace(0, 86_400, 300)[:, None]
    y = np.square((t[:, 0] - t.mean()) / 86_400)
    fitter = Fitter(program("a*x**2 + b*x + c")[0], b"\1\1\1", t, y, None, 1, 0)
    fitter.refine(constants := np.zeros((1, 3)), 5, 0)
    assert np.square(np.polyval(constants[0], t[:, 0]) - y).sum() < 1e-10


@pytest.mark.parametrize("closeness", [1, 1e-2, 1e-3, 1e-7])
def test_the_root_keeps_its_digits_on_both_sides_of_the_change_to_reflections(closeness):
    X = np.random.default_rng(0).normal(size=(700, 2)) @ [[1, 1], [0, closeness]]
    fitter = Fitter(program("a*x + b*z")[0], b"\1\1", X, np.cos(X[:, 0]), None, 1, 0)
    fitter.refine(np.zeros((1, 2)), 5, 0)
    np.testing.assert_allclose(abs(fitter.jacobian_root()), abs(np.linalg.qr(X).R), rtol=1e-7)


def test_no_step_crosses_a_constraint():
    compiled, x = program("1/(a + x)")[0], np.array([[0.0], [1], [2], [3]])
    fitter, box = Fitter(compiled, b"\0", x, 1 / (x[:, 0] + 0.5), None, 1, 0), np.array([[-1.0, 3]])
    fitter.refine(free := np.array([[3.0]]), 50, 0)
    fitter.refine(held := np.array([[3.0]]), 3, 0, Constraints(box))
    assert free[0, 0] == pytest.approx(0.5)
    assert 1 < held[0, 0] < 3


@given(oracles.texts(FUNCTIONS), st.integers(0, 2**32))
def test_what_is_proved_holds_on_a_dense_grid(text, seed):
    rng, (compiled, names) = np.random.default_rng(seed), program(text)
    constants, box = rng.uniform(-1, 2, len(names)), np.sort(rng.uniform(-1, 3, (2, 2)))
    points = box[:, 0] + GRID * (box[:, 1] - box[:, 0])
    values = oracles.text_value(text, points, dict(zip(names, constants, strict=True)))
    if not compiled.obeys(constants, Constraints(box), 300):
        return
    assert np.isfinite(values).all()
    slack = 1e-9 * (1 + np.abs(values).max())
    assert not compiled.obeys(constants, Constraints(box, (values.min() + slack, np.inf)), 300)
    assert not compiled.obeys(constants, Constraints(box, (-np.inf, values.max() - slack)), 300)
    for sign in (-1, 1):
        rising = Constraints(box, slopes=np.array([sign, 0], np.int8))
        if compiled.obeys(constants, rising, 300):
            assert (sign * np.diff(values.reshape(41, 41))).min() >= -slack


@pytest.mark.parametrize(
    ("text", "obeys"), [("1/(x**2 - 2*x + 1.1)", True), ("1/(x**2 - 2*x + 0.9)", False)]
)
def test_coarse_bounds_are_subdivided(text, obeys):
    constraints, compiled = Constraints(np.array([[0.0, 3]])), program(text)[0]
    assert not compiled.obeys(np.zeros(0), constraints, 1)
    assert compiled.obeys(np.zeros(0), constraints, 500) == obeys


@pytest.mark.parametrize("column", [0, 1, 62, 63, 64, 69])
def test_a_slope_is_proved_among_many_variables(column):
    steps = [("column", 0, 0)]
    for other in range(1, 70):  # x0 − x1 − x2 − …
        steps += [("column", other, 0), ("subtract", len(steps) - 1, len(steps))]
    compiled = Program([(OPERATIONS[name], a, b, 0.0) for name, a, b in steps], 0)
    slopes, box = np.zeros(70, np.int8), np.tile([0.0, 1], (70, 1))
    for sign in (-1, 1):
        slopes[column] = sign
        obeys = compiled.obeys(np.zeros(0), Constraints(box, slopes=slopes), 50)
        assert obeys == (sign == (1 if column == 0 else -1))


@pytest.mark.parametrize(
    "steps", [[], [("add", 0, 0)], [("constant", 1, 0)], [("column", 0, 0), ("call", 0, 99)]]
)
def test_unsound_programs_are_refused(steps):
    with pytest.raises(ValueError, match=r"out of range|one tree"):
        Program([(OPERATIONS[name], a, b, 0.0) for name, a, b in steps], 1)
