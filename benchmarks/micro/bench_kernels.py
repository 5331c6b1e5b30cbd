"""pytest-benchmark cases. Each checks that its answer agrees with tirc's before it is timed."""

import moocore
import numpy as np
import pytest
from deap import base, tools
from pymoo.operators.survival.rank_and_crowding.metrics import calc_crowding_distance
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from threadpoolctl import threadpool_limits

from examples.embedding import deap_multigene
from tirc import kernels

NUMPY = {"id": np.asarray, "tanh": np.tanh, "sin": np.sin, "cos": np.cos}
NUMPY |= {"log": np.log, "exp": np.exp, "sqrt": np.sqrt}


@pytest.fixture
def measure(benchmark):
    def run(kernel, size, peer, function, *arguments, **details):
        benchmark.extra_info.update(kernel=kernel, size=size, peer=peer, **details)
        with threadpool_limits(1):
            benchmark(function, *arguments)

    return run


def uniform(*shape):
    return np.random.default_rng(0).random(shape)


RANKERS = {
    "tirc": kernels.pareto_ranks,
    "moocore": moocore.pareto_rank,
    "pymoo": lambda F: NonDominatedSorting().do(F, return_rank=True)[1],
}


def on_one_front(size, objectives):
    F = uniform(size, objectives)
    return F / F.sum(axis=1, keepdims=True)


@pytest.mark.parametrize("peer", RANKERS)
@pytest.mark.parametrize("size", [200, 2000, 20_000, 100_000])
@pytest.mark.parametrize("objectives", [2, 3, 5, 10])
@pytest.mark.parametrize("draw", [uniform, on_one_front])
def test_pareto_ranks(measure, draw, objectives, size, peer):
    F = draw(size, objectives)
    ranks = RANKERS[peer](F)
    assert np.array_equal(ranks - ranks.min(), kernels.pareto_ranks(F))
    measure(f"pareto_ranks, {objectives}, {draw.__name__}", size, peer, RANKERS[peer], F)


@pytest.mark.parametrize("size", [5000, 50_000])
def test_nsga2_select_on_one_front(measure, size):
    F = on_one_front(size, 3)
    assert len(set(kernels.nsga2_select(F, size // 2))) == size // 2
    measure("nsga2_select, 3, on_one_front", size, "tirc", kernels.nsga2_select, F, size // 2)


@pytest.mark.parametrize("peer", ["tirc", "pymoo"])
@pytest.mark.parametrize("size", [200, 2000, 20_000])
def test_crowding_distance(measure, size, peer):
    F = uniform(size, 2)
    np.testing.assert_allclose(2 * calc_crowding_distance(F), kernels.crowding_distance(F))
    function = kernels.crowding_distance if peer == "tirc" else calc_crowding_distance
    measure("crowding_distance", size, peer, function, F)


class Fitness(base.Fitness):
    weights = (-1.0, -1.0)


class Member:
    def __init__(self, row, values):
        self.row, self.fitness = row, Fitness(tuple(values))


@pytest.mark.parametrize("peer", ["tirc", "DEAP"])
@pytest.mark.parametrize("size", [200, 2000, 20_000])
def test_nsga2_select(measure, size, peer):
    F, k = uniform(size, 2), size // 2
    members = [Member(row, values) for row, values in enumerate(F.tolist())]
    chosen = {member.row for member in tools.selNSGA2(members, k, nd="log")}
    assert len(chosen - set(kernels.nsga2_select(F, k))) <= 1  # the ends of a front tie
    call = (kernels.nsga2_select, F, k) if peer == "tirc" else (tools.selNSGA2, members, k, "log")
    measure("nsga2_select", size, peer, *call)


@pytest.mark.parametrize("peer", ["tirc", "lstsq", "NumPy's normal equations"])
@pytest.mark.parametrize("size", [100, 1000, 10_000, 100_000])
def test_solve_ols(measure, size, peer):
    A = uniform(size, 10)
    y = A.sum(axis=1) ** 2
    design = np.column_stack([A, np.ones(size)])  # outside the peers' time
    solve = {
        "tirc": lambda: kernels.solve_ols(A, y),
        "lstsq": lambda: np.linalg.lstsq(design, y, rcond=None),
        "NumPy's normal equations": lambda: [np.linalg.solve(design.T @ design, design.T @ y)],
    }[peer]
    np.testing.assert_allclose(solve()[0][:10], kernels.solve_ols(A, y).coef)
    measure("solve_ols, 10 columns", size, peer, solve)


@pytest.mark.parametrize("peer", ["tirc", "lstsq"])
@pytest.mark.parametrize("size", [100, 1000, 10_000, 100_000])
def test_fit_rational(measure, size, peer):
    P, Q = np.split(uniform(size, 5), [3], axis=1)
    y = P.sum(axis=1) ** 2 / (1 + Q.sum(axis=1))
    assert deap_multigene.tirc_fit(P, Q, y) == pytest.approx(deap_multigene.numpy_fit(P, Q, y))
    fit = deap_multigene.tirc_fit if peer == "tirc" else deap_multigene.numpy_fit
    measure("fit_rational, 3 + 2 columns", size, peer, fit, P, Q, y)


def three_variable_terms(size, function, peer):
    rng = np.random.default_rng(0)
    X, exponents = rng.uniform(0.7, 1.5, (size, 5)), np.zeros((10, 5), int)
    for row in exponents:
        row[rng.choice(5, 3, replace=False)] = rng.choice([-2, -1, 1, 2, 3], 3)
    factors = [[(i, k) for i, k in enumerate(row) if k] for row in exponents.tolist()]

    def with_numpy():
        apply = NUMPY[function]
        return [
            apply(X[:, a] ** i * X[:, b] ** j * X[:, c] ** k) for (a, i), (b, j), (c, k) in factors
        ]

    def with_tirc():
        return kernels.evaluate_terms(X, exponents, [function] * 10)

    np.testing.assert_allclose(with_tirc().T, with_numpy(), rtol=1e-12, atol=1e-13)
    return with_tirc if peer == "tirc" else with_numpy


@pytest.mark.parametrize("peer", ["tirc", "NumPy"])
@pytest.mark.parametrize("size", [100, 1000, 10_000, 100_000])
def test_evaluate_terms(measure, size, peer):
    measure("evaluate_terms, 10 sin terms", size, peer, three_variable_terms(size, "sin", peer))


@pytest.mark.parametrize("peer", ["tirc", "NumPy"])
@pytest.mark.parametrize("function", NUMPY)
def test_each_function(measure, function, peer):
    evaluate = three_variable_terms(10_000, function, peer)
    measure(f"evaluate_terms, {function}", 10_000, peer, evaluate, values=100_000)


@pytest.mark.parametrize("peer", ["tirc", "lstsq and selNSGA2"])
def test_deap_example(measure, peer):
    X, y = deap_multigene.enzyme_data()
    own = () if peer == "tirc" else (deap_multigene.numpy_fit, deap_multigene.deap_select)
    assert deap_multigene.r2(deap_multigene.search(X, y, *own), y) > 0.99
    measure("the DEAP example", len(y), peer, deap_multigene.search, X, y, *own)
