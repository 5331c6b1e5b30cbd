"""`dynamics.evolve`, and the search for subsets that it rests on."""

import itertools
from functools import cache

import numpy as np
import pandas as pd
import pytest
from samples import run_python
from test_fitting_equations import T, chain, solved

from tirc import dynamics
from tirc._expr.parsing import parse_quietly
from tirc._expr.tree import Expression
from tirc.dynamics import _evolve, _search, _terms
from tirc.dynamics._subsets import best_subsets


@pytest.fixture(autouse=True)
def brief_search(monkeypatch):
    for name, value in {"ROUNDS": 2, "TRIED": 2, "KEPT": 2}.items():
        monkeypatch.setattr(_search, name, value)
    monkeypatch.setitem(_terms.BRIEF, "generations", 1)


def noisy(columns, share=0.01, times=T):
    rng = np.random.default_rng(0)
    return {"t": times} | {k: rng.normal(y, share * np.abs(y).max()) for k, y in columns.items()}


@cache
def found():
    return dynamics.evolve(noisy(chain(T)), seed=0)


def test_equations_share_a_constant_and_have_rivals():
    system = found()
    assert sorted(system.constants.values())[1:3] == pytest.approx([0.3, 0.9], rel=0.03)
    assert len(system.constants) == 4
    assert system.rates["A"].constants.keys() < system.rates["B"].constants.keys()
    weights = [system.weight, *(weight for _, weight in system.rivals)]
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(1)


def test_a_seed_repeats_on_any_threads():
    again = dynamics.evolve(noisy(chain(T)), seed=0, n_threads=2)
    assert again.summary() == found().summary()


def test_a_constant_inside_a_term_is_found_from_several_runs():
    runs = (
        pd.DataFrame({"t": T, "run": S, "S": solved(lambda S: -2 * S / (1.5 + S), [S], T)[0]})
        for S in (2, 8)
    )
    system = dynamics.evolve(pd.concat(runs), groups="run", seed=0)
    assert f"{system:.3}" == "S' = -2*S/(1.5 + S)"


def test_a_term_that_replaces_another_is_tried_in_every_state():
    def law(text, *weights):
        tree, names = parse_quietly(text, ["x", "y"])
        return [[Expression(tree, (weight, 1.5)[: len(names)])] for weight in weights]

    growth, monod = law("w*x*sqrt(y)", 1, -2), law("w*x*y/(K + y)", 3, -6)
    assert [*_search._with_sum(growth, 0, monod[0])] == [[monod[0], growth[1]], monod]


def test_an_input_drives_a_state():
    times = np.linspace(0, 9, 36)
    x = (np.sin(times) - 2 * np.cos(times) + 2 * np.exp(-times / 2)) * 1.2
    data = noisy({"x": x}, 0.02, times) | {"u": np.sin(times)}
    system = dynamics.evolve(data, inputs=["u"], seed=0)
    assert system.rates["x"].predict({"x": [1, 0], "u": [0, 1]}) == pytest.approx([-0.5, 3], 0.05)


def test_a_step_among_the_terms_does_not_use_up_the_integrators_work(monkeypatch):
    step = Expression(parse_quietly("w*step(x - c)", ["x"]).tree, (1.0, 0.5))
    monkeypatch.setattr(_evolve, "evolved", lambda *_: [step])
    failures, shoot = [], _search.Shooter.shoot

    def watched(shooter, trial):
        found = shoot(shooter, trial)
        failures.extend([found[0].nats == np.inf] if trial.count > 20 else [])
        return found

    monkeypatch.setattr(_search.Shooter, "shoot", watched)
    times = np.linspace(0, 3, 80)
    dynamics.evolve(noisy({"x": np.exp(-times)}, times=times), seed=0)
    assert failures
    assert not any(failures)


def test_noise_gives_no_law():
    x = np.random.default_rng(1).normal(5, 1, 25)
    assert str(dynamics.evolve({"t": T, "x": x}, seed=0)) == "x' = 0"


def test_size_and_functions_are_obeyed():
    data = noisy({"x": solved(lambda x: 0.3 - np.sin(x), [-3], T)[0]})
    system = dynamics.evolve(data, seed=0, functions=["id"], max_size=14)
    for each in (system, *(rival for rival, _ in system.rivals)):
        assert "(" not in str(each)
        assert each.rates["x"].size <= 14


def test_without_time_the_first_laws_are_still_fitted(monkeypatch, capsys):
    shots, shoot = [], _search.Shooter.shoot
    monkeypatch.setattr(_search.Shooter, "shoot", lambda *given: shots.append(1) or shoot(*given))
    system = dynamics.evolve(noisy(chain(T)), seed=0, max_time=0, progress=True)
    assert system.simulate(T)["B"] == pytest.approx(chain(T)["B"], abs=0.15)
    assert len(shots) < 150
    assert "cut short" in system.summary()
    assert "round" in capsys.readouterr().err


def test_ctrl_c_inside_the_integrator_returns_the_best_so_far(monkeypatch):
    calls, interp = itertools.count(), np.interp

    def interrupted(x, *rest):
        if np.ndim(x) == 0 and next(calls) == 5_000:
            raise KeyboardInterrupt
        return interp(x, *rest)

    monkeypatch.setattr(np, "interp", interrupted)
    data = {"t": T, "x": 1 + np.sin(T), "u": np.cos(T)}
    with pytest.warns(UserWarning, match="interrupted"):
        system = dynamics.evolve(data, inputs="u", seed=0)
    assert system.simulate(T)["x"] == pytest.approx(data["x"], abs=0.05)


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        ({"t": T[:5], "x": T[:5]}, {}, "too few rows"),
        ({"t": T}, {}, "leave a state"),
        ({"t": T, "x": T}, {"inputs": ["u"]}, "must be among"),
        ({"t": T, "x": ["a"] * 25}, {}, "'x' must hold real numbers"),
        (dict.fromkeys("tabcdefghi", T), {}, "at most 8 columns"),
        ({"t": T, "x": T}, {"max_time": -1}, "max_time"),
    ],
)
def test_bad_input_is_refused_with_its_cause(data, options, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        dynamics.evolve(data, **options)


@pytest.mark.parametrize("seed", range(3))
def test_the_best_subsets_are_those_of_an_exhaustive_search(seed):
    rng = np.random.default_rng(seed)
    columns, others, prices = rng.normal(size=(30, 6)), rng.normal(size=(30, 2)), rng.random(6) * 3
    target = columns[:, :3] @ [1, 0.5, 0.2] + others[:, 0] + rng.normal(size=30) / 2

    def fitted(chosen):
        weights, error, *_ = np.linalg.lstsq(np.c_[columns[:, chosen], others], target, rcond=None)
        return 15 * np.log(error[0]) + prices[chosen].sum(), chosen, weights[:-2]

    every = sorted(fitted([*c]) for k in range(7) for c in itertools.combinations(range(6), k))
    with np.errstate(all="ignore"):
        best = [*best_subsets(prices, columns, others, target, 30)]
    for (_, chosen, weights), own in zip(every[:5], best, strict=False):
        assert (own[0], own[1]) == (chosen, pytest.approx(weights))


def test_the_core_never_imports_it():
    code = "import tirc; tirc.fit('a*x', [1, 2], [1, 2]); print('tirc.dynamics' in sys.modules)"
    assert run_python(code).strip() == "False"
