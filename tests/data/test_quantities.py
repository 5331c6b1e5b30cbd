"""Units that must be converted, and frames with more in them than a formula reads."""

import astropy.units as u
import numpy as np
import pandas as pd
import pint
import pint_pandas  # noqa: F401
import pyarrow as pa
import pytest
from samples import noise
from sklearn.model_selection import cross_val_score

import tirc

X, Z = np.linspace(1, 80, 30), np.linspace(3, 1, 30) ** 2
SMALL = {"population": 100, "generations": 15, "random_state": 0}
UNITS = pint.get_application_registry()
x = np.arange(1.0, 21)
LINE_X, WIGGLE = {"x": x}, np.sin(7 * x)
Y = 5 + 2 * x + 0.1 * WIGGLE


@pytest.mark.parametrize(
    ("text", "units", "y", "constant"),
    [
        ("a*sin(x)", {"x": "degree"}, 2 * np.sin(np.radians(X)), 2),
        ("a*(x + z)", {"x": "m", "z": "km"}, 2 * (X + 1000 * Z), 2),
        ("z + a", {"z": "km"}, 1000 * Z + 7, 7),
    ],
)
def test_units_are_converted_inside_a_formula(text, units, y, constant):
    law = tirc.fit(text, {"x": X, "z": Z}, y, units=units, y_units="m")
    assert law.constants["a"] == pytest.approx(constant)
    np.testing.assert_allclose(law.predict({"x": X, "z": Z}), y)


def test_metres_and_seconds_do_not_add():
    with pytest.raises(ValueError, match=r"\bm\b.*\bs\b|\bs\b.*\bm\b"):
        tirc.fit("a*(x + z)", {"x": X, "z": Z}, X, units={"x": "m", "z": "s"})


def test_the_regressor_converts_in_fit_and_in_predict():
    regressor = tirc.TIRRegressor(units={0: "m"}, y_units="s", **SMALL)
    regressor.fit(X[:, None] * u.km, 2 * X * u.min)
    assert regressor.predict([[1]] * u.km) == pytest.approx(120)
    assert regressor.predict([[1000]]) == pytest.approx(120)


@pytest.mark.parametrize(
    ("unit", "other"),
    [
        (u.solMass, u.kg),
        (u.Jy, u.mJy),
        (u.Angstrom, u.nm),
        (u.Ohm, u.kOhm),
        (u.AU, u.m),
        (u.mag, u.mmag),
    ],
)
def test_astronomers_units_print_and_convert(unit, other):
    law = tirc.fit("a*x + b", {"x": X * unit}, 2 * X * u.s)
    assert "a = 2" in law.summary()
    assert law.predict({"x": (X * unit).to(other)}) == pytest.approx(2 * X, rel=1e-4)


def test_logarithmic_units_are_converted_or_refused():
    metres, centimetres = u.dex(u.m), u.dex(u.cm)
    try:
        found = tirc.fit("a*x", {"x": Z * metres}, Z).predict({"x": (Z + 2) * centimetres})
    except ValueError as error:
        assert "dex" in str(error)  # noqa: PT017
    else:
        assert found == pytest.approx(Z)


def test_a_users_own_unit_and_kilotonnes():
    registry = pint.UnitRegistry()
    registry.define("smoot = 1.7018 m")
    law = tirc.fit("a*x", {"x": X * registry.smoot}, 2 * X * registry.kilotonne)
    assert "knot" not in law.summary()
    assert law.predict({"x": [1.7018] * registry.m}) == pytest.approx(2)


def test_temperatures_with_their_differences_and_pint_columns():
    Q = pint.get_application_registry().Quantity
    frame = pd.DataFrame({"x": pd.Series(X, dtype="pint[km]")})
    law = tirc.fit("a*x + b", frame, Q(2 * X + 5, "degC"), sigma=Q(0.5, "delta_degC"))
    assert law.errors == tirc.fit("a*x + b", {"x": X}, 2 * X + 5, sigma=0.5).errors
    assert law.predict({"x": Q([1000.0], "m")}) == pytest.approx(7)


def test_arrow_nulls_are_refused_and_batches_have_names():
    column = pa.array([1.0, None, 3.0, 4.0]).dictionary_encode()
    with pytest.raises(ValueError, match="missing value in row 1"):
        tirc.fit("a*x", pa.table({"x": column}), [1, 2, 3, 4])
    law = tirc.fit("a*x", pa.record_batch({"z": Z, "x": X}), 2 * X)
    assert law.predict(pa.record_batch({"x": X, "z": Z})) == pytest.approx(2 * X)


def test_a_column_that_is_not_used_is_not_read():
    frame = pd.DataFrame({"note": "ok", "x": X, "gaps": np.nan})
    assert tirc.fit("a*x", frame, 2 * X).predict(frame) == pytest.approx(2 * X)


def test_error_bars_are_split_by_a_cross_validation():
    y, options = 2 * X + noise(1, 30), {"cv": 2, "params": {"sigma": Z}, "error_score": "raise"}
    assert cross_val_score(tirc.TIRRegressor(**SMALL), X[:, None], y, **options).min() > 0.9


def test_a_light_row_does_not_widen_the_intervals():
    y, weights = 2 * X + noise(1, 30), np.r_[1e-6, np.ones(29)]
    light, plain = (tirc.fit("a*x", X, y, sample_weight=own) for own in (weights, None))
    assert np.ptp(light.interval([40])) == pytest.approx(np.ptp(plain.interval([40])), rel=0.05)
    assert "weighted RMSE" in light.summary()


def test_error_bars_set_the_errors_under_huber():
    y = 2 * X + noise(1, 30)
    small, large = (tirc.fit("a*x", X, y, loss="huber", sigma=own) for own in (0.01, 100))
    assert large.errors["a"] == pytest.approx(1e4 * small.errors["a"])


def test_a_summary_is_proper_latex():
    latex = tirc.fit("a*x", {"x": X}, 2e-7 * X, units={"x": "s"}, y_units="Å").summary().to_latex()
    assert r"2 \cdot 10^{-7}" in latex
    assert r"\pm 0" not in latex
    assert r"\mathring{A}" in latex or r"\AA" in latex


def test_an_exposure_with_a_unit_is_refused():
    with pytest.raises(TypeError, match="plain numbers"):
        tirc.fit("a*x", LINE_X, 3 * x, loss="poisson", exposure=np.ones(20) * UNITS.hour)
    with pytest.raises(TypeError, match="plain numbers"):
        tirc.fit("a*x", LINE_X, 3 * x, loss="poisson").interval(LINE_X, exposure=60 * UNITS.minute)


def test_exported_python_refuses_quantities():
    exec(tirc.fit("a + b*x", {"x": x * UNITS.m}, Y).to_python(), exported := {})
    for rows in ({"x": [200.0] * UNITS.cm}, [[200.0]] * UNITS.cm):
        with pytest.raises(TypeError, match="plain numbers"):
            exported["predict"](rows)
    assert exported["predict"]({"x": [2.0]}) == pytest.approx(9, abs=0.1)


def test_a_constant_may_have_a_power_of_degrees_celsius():
    x = np.linspace(1, 3, 10)
    law = tirc.fit("sqrt(a*x) + 1/(b*x)", {"x": x}, 20 * x**0.5 + 5 / x, y_units="degC")
    assert "°C^2" in law.summary()


@pytest.mark.parametrize("unit", ["degC", "degF"])
def test_a_formula_may_not_divide_by_a_temperature_whose_zero_is_arbitrary(unit):
    T = np.arange(20.0, 80, 5)
    rate = 1e7 * np.exp(-6000 / (T + 273.15))
    with pytest.raises(ValueError, match=r"divides by T.*kelvin"):
        tirc.fit("arrhenius(T)", {"T": T}, rate, units={"T": unit})
    law = tirc.fit("A*exp(-B/(T + 273.15))", {"T": T}, rate, units={"T": unit})
    assert law.constants["B"] == pytest.approx(6000)


def test_dropped_rows_are_counted_by_column():
    X = {"u": [1, 2, 3, 4, 5, 6], "v": [1, None, None, 2, 5, 3]}
    with pytest.warns(UserWarning, match="3 of 6 rows .* 2 in 'v', 1 in y"):
        tirc.fit("a*u + b*v", X, [None, 1, 2, 3, 4, 6], missing="drop")
