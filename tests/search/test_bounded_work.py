"""The stages of a finish do no more work than they need. Calls are counted, and never timed."""

import numpy as np
import pytest

import tirc
from tirc._expr.products import from_expression
from tirc._fitting import jumps
from tirc._fitting.labelling import _explained
from tirc._fitting.solver import Solver


def test_a_step_among_many_rows_is_located_as_well_by_few_refits(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 8000)
    y = 1 + 2 * (x > 4) + rng.normal(size=len(x))
    refits, refine_each = [], Solver.refine_each

    def counted(solver, starts, *options):
        refits.append(len(starts))
        return refine_each(solver, starts, *options)

    def fitted():
        refits.clear()
        return list(tirc.fit("a + b*step(x - c)", {"x": x}, y).constants.values()), sum(refits)

    monkeypatch.setattr(Solver, "refine_each", counted)
    values, few = fitted()
    monkeypatch.setattr(jumps, "MANY_ROWS", len(x))
    thorough, many = fitted()
    assert values == pytest.approx(thorough)
    assert few < many / 2


@pytest.mark.parametrize("count", [2, 9])
def test_all_slopes_are_screened_at_once_as_by_a_regression_for_each(count):
    rng = np.random.default_rng(0)
    slopes, y, labels = rng.normal(size=(4, 90)), rng.normal(size=90), np.arange(90) % count
    axes = np.linalg.qr(slopes.T)[0].T
    residuals = y - axes.T @ (axes @ y)
    designs = (np.vstack([slopes, slope * np.eye(count)[labels].T]).T for slope in slopes)
    gains = [np.square(each @ np.linalg.lstsq(each, residuals, 1e-10)[0]).sum() for each in designs]
    assert _explained(slopes, np.vstack([axes, residuals]), labels) == pytest.approx(gains)


def test_a_snap_outside_a_step_needs_no_scan(monkeypatch):
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (200, 4))
    y = 2 * (X[:, 0] > 2) + X[:, 1] * X[:, 2] ** 2 * X[:, 3] + rng.normal(0, 0.01, 200)
    start = tirc.fit("a*step(x0 - 2.001) + b*x1**k*x2**m*x3**n + c", X, y)
    guess = tirc.fit("a*step(x0 - d) + b*x1**k*x2**m*x3**n + c", X, y, start={**start.constants})
    draft = tirc.Search(X, y, population=2, seed=0)._evolution.contest().finish.draft
    proposal, scans, scan = draft(from_expression(guess._fit.expression)), [], jumps._scan
    monkeypatch.setattr(jumps, "_scan", lambda *given: scans.append(given[1]) or scan(*given))
    assert len(draft.snapped(proposal).fit.values) <= 3
    assert scans.count(1) <= 4  # at the start, after the snaps inside the step, and at the end
