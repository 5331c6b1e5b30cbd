"""The errors of several constants that place one step."""

import numpy as np
import pytest

import tirc
from tirc._fitting.jumps import _drawn_moves

PULSES = "a + b*step(sin(w*t + p) - d)"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("noise", [0.05, 0.5])
def test_the_errors_of_a_pulse_train_match_its_misses(noise):
    rng, truth, misses = np.random.default_rng(0), {"w": 2.3, "d": 0.3}, []
    for _ in range(5):
        t = rng.uniform(0, 10, 120)
        y = 1 + 2 * (np.sin(2.3 * t + 0.4) > 0.3) + rng.normal(0, noise, 120)
        formula = tirc.fit(PULSES, {"t": t}, y)
        for name, value in truth.items():  # the signs of w and d are a convention
            misses.append((abs(formula.constants[name]) - value) / formula.errors[name])
    assert 0.3 < np.sqrt(np.mean(np.square(misses))) < 2


def test_each_group_has_errors_for_its_slanted_boundary():
    rng = np.random.default_rng(0)
    (x, z), group = rng.uniform(0, 5, (2, 200)), np.arange(200) % 2
    y = (x > 0.5 * z + 1 + group) + rng.normal(0, 0.05, 200)
    formula = tirc.fit("a + b*step(x - m*z - c)", {"x": x, "z": z}, y, groups=group)
    for name in ("m[0]", "m[1]"):
        assert abs(formula.constants[name] - 0.5) < 4 * formula.errors[name] < 1


def test_a_step_with_a_free_scale_stays_undetermined():
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 60)
    with pytest.warns(UserWarning, match="cannot determine"):
        formula = tirc.fit("a + b*step(m*x - c)", {"x": x}, (x > 4) + rng.normal(0, 0.05, 60))
    assert formula.errors["m"] == np.inf


def test_without_noise_a_threshold_is_known_only_to_its_gap():
    x = np.arange(10.0)
    found = tirc.fit("a + b*step(x - c)", {"x": x}, 1 + 2.0 * (x > 4))
    assert found.errors["c"] == pytest.approx(12**-0.5, rel=0.2)


def test_a_slanted_boundary_has_errors_where_tied_rows_disagree():
    u, v = (each.ravel().repeat(2) for each in np.mgrid[:6, :6])
    heights, slopes = u + 0.7 * v - 4.15, np.array([v, -np.ones(len(u))])
    costs = np.where(heights > 0, -1.0, 1.0) + np.tile([-9, 9], len(u) // 2)
    with np.errstate(all="ignore"):
        moves = _drawn_moves(heights, slopes, costs, 1e-13)
    assert moves.any()
    assert (np.sign(heights + moves @ slopes) == np.sign(heights)).all()
