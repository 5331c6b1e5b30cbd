"""The stages of a finish do no more work than they need. Calls are counted, and never timed."""

import numpy as np
import pytest

import tirc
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
