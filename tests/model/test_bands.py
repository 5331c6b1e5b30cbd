"""Bands and solutions where the data or the constraints leave off."""

import numpy as np
import pandas as pd
import pytest

import tirc

x = np.arange(1.0, 21)
X, WIGGLE = {"x": x}, np.sin(7 * x)
Y = 5 + 2 * x + 0.1 * WIGGLE
RISING, FALLING = (3 + sign * (4 * x / (6 + x) - 2) + 0.005 * WIGGLE for sign in (1, -1))


@pytest.mark.filterwarnings("ignore:the data cannot")
@pytest.mark.parametrize("loss", ["squared", "relative", "poisson"])
@pytest.mark.parametrize("kind", ["mean", "prediction"])
def test_a_band_is_infinite_only_where_the_data_leave_it_open(loss, kind):
    frame, y = pd.DataFrame({"x": x, "s": [*"abcd"] * 5}), np.rint(Y + WIGGLE)
    law, seen = tirc.fit("a + b*x + c*`s[b]` + d*`s[c]`", frame, y, loss=loss), frame.s != "c"
    low, high = law.refit(frame[seen], y[seen]).interval(frame, kind=kind)
    assert np.array_equal(high == np.inf, ~seen)
    assert (low[~seen] < 1e-300).all()
    assert np.isfinite(tirc.fit("a*b*x", X, y, loss=loss).interval({"x": [0, 5, 1e6]})).all()


def test_a_band_follows_a_prediction_out_of_y_range():
    law = tirc.fit("a + b*x", X, 50 - 2 * x + WIGGLE, y_range=(0, None))
    low, high = law.interval({"x": [24.8, 40]})
    assert low[0] == 0
    assert low[1] < law.predict({"x": [40]})[0] < high[1] < 0


def test_a_solution_outside_the_domain_is_not_reached():
    law = tirc.fit("emax(x)", X, RISING, domain={"x": (0, 100)})
    with pytest.warns(UserWarning, match="does not reach 2 of"):
        found = law.solve([0, 3, 4.9, *law.predict({"x": [0, 100]})])[0]
    np.testing.assert_allclose(found, [np.nan, 6, np.nan, 0, 100], atol=0.1)
