"""Coordinates, indexes, unusual columns and rows of totals."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pint
import polars as pl
import pytest
import xarray as xr
from astropy.table import Table

import tirc

rng = np.random.default_rng(0)
P, TIME = rng.uniform(1, 9, 12), np.arange(12.0)
Y = 3 * P + 2 * TIME
NOISY = 5 + 2 * P + rng.normal(0, 0.1, 12)
DATA = xr.Dataset({"p": ("time", P)}, {"time": TIME})
DATES = pd.date_range("2020-01-01", periods=12, tz="UTC")
TINY = {"population": 20, "generations": 2}
SEARCH = {**TINY, "seed": 0, "n_threads": 1}


@pytest.mark.parametrize(
    "X", [DATA, DATA.p, DATA.to_dataarray().T, DATA.to_pandas(), DATA.p.to_pandas()]
)
def test_a_coordinate_is_a_column(X):
    law = tirc.fit("a*p + 2*time", X, Y)
    assert law.constants == pytest.approx({"a": 3})
    assert law.predict(X) == pytest.approx(Y)


def test_dates_as_a_coordinate_are_read_only_if_named():
    dated = DATA.assign_coords(time=DATES.tz_localize(None))
    assert tirc.evolve(dated, 3 * P, **SEARCH).predict(P) == pytest.approx(3 * P)
    with pytest.raises(TypeError, match=r"'time'.*convert dates"):
        tirc.fit("a*p + 2*time", dated, Y)


def test_an_xarray_y_in_another_order_is_refused():
    y = (3 * DATA.p)[::-1]
    with pytest.raises(ValueError, match="reindex_like"):
        tirc.fit("a*p", DATA, y)
    assert tirc.fit("a*p", DATA, y.reindex_like(DATA)).constants == pytest.approx({"a": 3})


def test_quantities_inside_xarray_are_converted():
    def lengths(values, unit):
        return xr.Dataset({"p": ("row", pint.Quantity(values, unit))})

    law = tirc.fit("a*p", lengths(P, "m"), lengths(3 * P, "m").p)
    assert law.predict(lengths([0.01], "km")) == pytest.approx([30])


ROWS = pd.RangeIndex(12)
PAIRS = pd.MultiIndex.from_product([range(3), range(4)])


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (ROWS, ROWS.astype("Int64")),
        (ROWS, ROWS.astype("int64[pyarrow]")),
        (DATES, DATES.tz_convert("Europe/Berlin")),
        (pd.MultiIndex.from_arrays([ROWS]), ROWS),
        (PAIRS, ROWS),
        (ROWS, PAIRS),
        (PAIRS, pd.MultiIndex.from_product([range(3), range(2), range(2)])),
    ],
)
def test_indexes_of_other_types(ours, theirs):
    X, y = pd.DataFrame({"p": P}, ours), pd.Series(3 * P, theirs)
    assert tirc.fit("a*p", X, y).constants == pytest.approx({"a": 3})
    if ours.nlevels == theirs.nlevels:
        with pytest.raises(ValueError, match="another order"):
            tirc.fit("a*p", X, y[::-1])


def test_a_subclass_of_a_frame_keeps_its_categories():
    class Column(pd.Series):
        pass

    class Frame(pd.DataFrame):
        _constructor_sliced = Column

    X = Frame({"run": pd.Categorical([1, 2, 5] * 4)})
    y = np.tile([7.0, 1, 4], 4)
    assert tirc.fit("a + b*`run[2]` + c*`run[5]`", X, y).predict(X) == pytest.approx(y)


@pytest.mark.parametrize(
    "X",
    [
        Table({"p": P, "odd": np.ones((12, 3))}),
        Table({"p": P, "odd": np.ones(12, "f8,f8")}),
        pl.DataFrame({"p": P, "odd": np.ones((12, 3))}),
        pl.DataFrame({"p": P, "odd": [{"u": 1, "v": 2}] * 12}),
    ],
)
def test_a_nested_column_matters_only_if_it_is_used(X):
    assert tirc.fit("a*p", X, 3 * P, missing="drop").constants == pytest.approx({"a": 3})
    with pytest.raises(TypeError, match="column 'odd'"):
        tirc.fit("a*odd", X, P)


def test_wide_integers_are_numbers():
    X = pl.DataFrame({"n": pl.Series(range(12), dtype=pl.Int128)})
    assert tirc.fit("a*n", X, 3 * TIME).constants == pytest.approx({"a": 3})


@pytest.mark.parametrize(
    "y", [pd.DataFrame({"nnz": 3 * P}), Table({"y": 3 * P}), xr.Dataset({"y": ("row", 3 * P)})]
)
def test_a_y_of_one_column(y):
    assert tirc.fit("a*x", P, y).constants == pytest.approx({"a": 3})


@pytest.mark.parametrize("gap", [Decimal("NaN"), "", " "])
def test_other_missing_values(gap):
    X = {"p": P, "run": [gap, *"ababababab", "a"]}
    with pytest.raises(ValueError, match="missing label in row 0"):
        tirc.fit("k[run]*p", X, NOISY)
    with pytest.warns(UserWarning, match="1 of 12 rows"):
        law = tirc.fit("a*x", P, [gap, *3 * P[1:]], missing="drop")
    assert law.constants == pytest.approx({"a": 3})


def test_numbers_in_text_are_labels_if_the_formula_says_so():
    X, y = {"p": P, "run": ["1", "2"] * 6}, P * np.tile([2, 5], 6)
    for text in ("a[run]*p", "(a + b*`run[2]`)*p"):
        assert tirc.fit(text, X, y).predict(X) == pytest.approx(y)
    assert tirc.evolve(X, y, guesses=["a[run]*p"], **SEARCH).predict(X) == pytest.approx(y)


SUMMED = np.append(P, P.sum()), np.append(NOISY, NOISY.sum())


def test_a_row_of_totals_in_fit_refit_and_profile():
    law = tirc.fit("a + b*x", P, NOISY)
    with pytest.warns(UserWarning, match="Row 12,"):
        summed = tirc.fit("a + b*x", *SUMMED)
    assert summed.constants == pytest.approx(law.constants)
    with pytest.warns(UserWarning, match="Row 12,"):
        assert law.refit(*SUMMED).constants == pytest.approx(law.constants)
    assert summed.profile(*SUMMED) == summed.profile(P, NOISY)


def test_the_label_of_a_row_of_totals_gets_no_constant():
    X = {"p": SUMMED[0], "site": [*"uv" * 6, "Total"]}
    with pytest.warns(UserWarning, match="Row 12,"):
        assert "Total" not in str(tirc.fit("a[site] + b*p", X, SUMMED[1]))


def test_a_row_of_totals_with_a_form_or_with_weights():
    assert "Row 12," in str(tirc.evolve(*SUMMED, form="a + f(x0)", **SEARCH))
    estimator = tirc.TIRRegressor(**TINY, random_state=0)
    estimator.fit(SUMMED[0][:, None], SUMMED[1], sample_weight=[1, 2] * 6 + [1])
    assert "Row 12," in str(estimator.result_)


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_proportional_row_is_no_total(noise):
    x = np.array([0, 5, 10, 15, 20, 25, 25, 100])
    y = 2 * x + noise * np.random.default_rng(0).normal(size=8)
    assert tirc.fit("a*x", x, y).constants == pytest.approx({"a": x @ y / (x @ x)}, rel=1e-9)
    with pytest.warns(UserWarning, match="Row 7,"):
        tirc.fit("a*x + b", x, y + np.append(np.ones(7), 7))
