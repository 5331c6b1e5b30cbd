"""A loss in text, against linear programs, statsmodels and the built-in losses."""

import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import brief_finish, quick
from scipy.optimize import linprog, minimize

import tirc

RNG = np.random.default_rng(0)
X = RNG.uniform(0, 5, 200)
Y = 1 + 2 * X + RNG.normal(0, 0.5, 200)
DECAY = 3 * np.exp(-0.7 * X) * RNG.lognormal(0, 0.1, 200)


def pinball(share):
    return f"max({share}*(y - pred), {1 - share:.3}*(pred - y))"


def least_pinball(design, y, share, weights):
    costs = np.r_[np.zeros(design.shape[1]), share * weights, (1 - share) * weights]
    bounds = [(None, None)] * design.shape[1] + [(0, None)] * 2 * len(y)
    return linprog(
        costs, A_eq=np.c_[design, np.eye(len(y)), -np.eye(len(y))], b_eq=y, bounds=bounds
    )


@settings(max_examples=25)
@given(st.integers(0, 2**32), st.sampled_from([0.05, 0.5, 0.9]), st.sampled_from([8, 40, 300]))
def test_a_kinked_loss_reaches_the_linear_program(seed, share, rows):
    rng = np.random.default_rng(seed)
    columns, weights = rng.normal(size=(rows, 3)), rng.uniform(0.5, 2, rows)
    y = columns.sum(axis=1) + rng.standard_cauchy(rows)
    law = tirc.fit("a + b*x0 + c*x1 + d*x2", columns, y, loss=pinball(share), sample_weight=weights)
    best = least_pinball(sm.add_constant(columns), y, share, weights)
    assert law.sse == pytest.approx(best.fun, 1e-7)
    np.testing.assert_allclose([*law.constants.values()], best.x[:4], atol=1e-4)


@pytest.mark.parametrize(("loss", "share"), [("abs(y - pred)", 0.5), (pinball(0.9), 0.9)])
def test_lines_equal_quantile_regression(loss, share):
    law, peer = tirc.fit("a + b*x", X, Y, loss=loss), sm.QuantReg(Y, sm.add_constant(X)).fit(share)
    # Its iterations may stop short on a nearly flat edge.
    assert np.abs([*law.constants.values()] - peer.params).max() < (0.05 if share == 0.5 else 1e-4)
    theirs = np.maximum(share * peer.resid, (share - 1) * peer.resid).sum() * (1 + (share == 0.5))
    assert theirs * (1 - 1e-4) < law.sse <= theirs * (1 + 1e-9)
    np.testing.assert_allclose([*law.errors.values()], peer.bse, 0.3)
    low, high = law.profile(X, Y)["b"]
    assert (high - low) / 2 == pytest.approx(2 * law.errors["b"], 0.5)


def test_a_curve_reaches_its_kinked_optimum():
    law = tirc.fit("A*exp(-k*x)", X, DECAY, loss="abs(y - pred)")
    start, limits = [*law.constants.values()], {"xatol": 1e-12, "fatol": 1e-14}
    peer = minimize(
        lambda c: np.abs(c[0] * np.exp(-c[1] * X) - DECAY).sum(),
        start,
        method="Nelder-Mead",
        options=limits,
    )
    assert law.sse == pytest.approx(peer.fun, 1e-8)
    assert np.count_nonzero(np.abs(law.predict(X) - DECAY) < 1e-6) >= 2


@pytest.mark.parametrize(
    ("text", "name"), [("(y - pred)^2", "squared"), ("y/pred + log(pred)", "relative")]
)
def test_a_built_in_loss_can_be_written(text, name):
    written, built_in = (tirc.fit("A*exp(-k*x)", X, DECAY, loss=loss) for loss in (text, name))
    assert dict(written.constants) == pytest.approx(dict(built_in.constants), 1e-6)
    assert dict(written.errors) == pytest.approx(dict(built_in.errors), 0.03)


def test_bounds_constraints_groups_and_labels_keep_the_quantile():
    groups, loss = np.arange(200) % 2, pinball(0.8)
    y, columns = Y + 3 * groups, {"x": X, "site": groups}
    grouped = tirc.fit("a + b*x", X, y, loss=loss, groups=groups, shared=["b"])
    labelled = tirc.fit("a[site] + b*x", columns, y, loss=loss)
    best = least_pinball(np.c_[1 - groups, groups, X], y, 0.8, np.ones(200)).fun
    assert (grouped.sse, labelled.sse) == pytest.approx((best, best), 1e-6)
    held = least_pinball(X[:, None], Y - 2, 0.8, np.ones(200)).fun
    for options in ({"bounds": {"a": (2, None)}}, {"y_range": (2, None), "domain": {0: (0, 5)}}):
        with pytest.warns(UserWarning, match="bound|contradict"):
            assert tirc.fit("a + b*x", X, Y, loss=loss, **options).sse == pytest.approx(held, 1e-3)


def test_a_searched_quantile_holds_its_share_of_fresh_rows(tmp_path):
    rng = np.random.default_rng(0)

    def rows(count):
        x = rng.uniform(1, 5, count)
        return x, 2 * np.sqrt(x) + 0.1 * x * rng.normal(size=count)

    result, (x, y) = quick(*rows(1500), loss=pinball(0.9), population=20), rows(5000)
    assert 0.88 < np.mean(y < result.predict(x)) < 0.92
    assert len(result.best.constants) <= 4
    result.save(tmp_path / "result.json")
    for copy in (tirc.load(tmp_path / "result.json"), pickle.loads(pickle.dumps(result))):
        np.testing.assert_array_equal(
            copy.interval(x[:5], kind="mean"), result.interval(x[:5], kind="mean")
        )
        assert 0.89 < np.mean(y < copy.best.refit(x, y).predict(x)) < 0.91


@brief_finish()
def test_what_a_loss_cannot_tell_is_refused():
    law = tirc.fit("a + b*x", X, Y, loss="abs(y - pred)")
    for use in (law.interval, law.solve, quick(X, Y, loss="abs(y - pred)", generations=0).interval):
        with pytest.raises(ValueError, match="how new rows scatter"):
            use([3.0])
    with pytest.raises(ValueError, match="needs a likelihood"):
        tirc.compare(law, law)
    assert law.aicc is None


@pytest.mark.parametrize(
    ("loss", "cause"),
    [
        ("y - pred", "least at pred = y"),
        ("(y - pred - 1)^2", "least at pred = y"),
        ("max(y - pred, 0)", "slope up on both sides"),
        ("step(abs(y - pred) - 1)", "slope up on both sides"),
        ("log(cosh(1e4*(y - pred)))", "overflows"),
        ("abs(y - p)", "no other name"),
        ("pred^2", "must use y and pred"),
        ("log(y - pred)", "no value at pred = y"),
        ("abs(y - pred", "cannot read"),
        ("absolute", "allowed: squared"),
    ],
)
def test_a_bad_loss_is_refused(loss, cause):
    for call in (quick, lambda *rows, loss: tirc.fit("a*x", *rows, loss=loss)):
        with pytest.raises(ValueError, match=cause):
            call(X, Y, loss=loss)


def test_errors_hold_for_rounded_rows_and_in_any_unit():
    y = np.round(3 + RNG.normal(0, 0.6, 200))
    assert 0.03 < tirc.fit("a + b*x", X, y, loss="abs(y - pred)").errors["a"] < 0.5
    plain, tiny = (tirc.fit("a + b*x", X, Y * unit, loss="abs(y - pred)") for unit in (1, 1e-100))
    assert tiny.errors["b"] * 1e100 == pytest.approx(plain.errors["b"], 1e-3)
