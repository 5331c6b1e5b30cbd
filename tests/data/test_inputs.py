"""Data as users hold it."""

import datetime
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from astropy.table import MaskedColumn, Table
from astropy.utils.masked import Masked
from samples import brief_finish, quick, unaligned
from scipy import sparse

import tirc

rng = np.random.default_rng(0)
X = rng.integers(1, 9, (60, 3)).astype(float)
Y = X[:, 0] * X[:, 1] + rng.integers(0, 3, 60)
NAMES = ["x0", "x1", "x2"]


def frozen(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
    "read-only": (frozen(X), frozen(Y)),
    "strided": (np.repeat(X, 2, axis=1)[:, ::2], np.repeat(Y, 2)[::2]),
    "fortran": (np.asfortranarray(X), Y[:, None]),
    "unaligned": (unaligned(X.T).T, unaligned(Y)),
    "float32": (X.astype("f4"), Y.astype("f4")),
    "integer": (X.astype("u1"), Y.astype(">i4")),
    "lists": (X.tolist(), Y.tolist()),
    "decimals": ([[Decimal(v) for v in row] for row in X], Y),
    "unmasked": (np.ma.array(X), np.ma.array(Y)),
    "records": (np.rec.fromarrays(X.T, names=NAMES), Y),
    "pandas": (pd.DataFrame(X, columns=NAMES, index=range(60, 0, -1)), pd.Series(Y)),
    "nullable": (
        pd.DataFrame(X, columns=NAMES).astype({"x0": "Int64", "x1": object, "x2": "Float32"}),
        pd.DataFrame({"y": Y}, dtype="Int64"),
    ),
    "polars": (pl.DataFrame(X, schema=NAMES), pl.Series(Y)),
    "lazy": (pl.LazyFrame(X, schema=NAMES), Y),
    "pyarrow": (pa.table(list(X.T), names=NAMES), pa.array(Y)),
    "xarray": (xr.DataArray(X, {"column": NAMES}, ["row", "column"]), xr.DataArray(Y)),
    "astropy": (Table(X, names=NAMES, masked=True), Y),
    "dict": (dict(zip(NAMES, X.T, strict=True)), Y),
    "shuffled": (X[::-1], Y[::-1]),
}


@pytest.fixture(scope="module")
def of_float64():
    with brief_finish():
        return quick(X, Y, generations=3)


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
@brief_finish()
def test_any_form_gives_the_result_of_float64(form, of_float64):
    assert quick(*form, generations=3) == of_float64


@brief_finish()
def test_a_memmap_is_read_and_not_written(tmp_path):
    np.save(tmp_path / "X.npy", X)
    mapped, y = np.load(tmp_path / "X.npy", mmap_mode="r+"), Y.copy()
    assert quick(mapped, y) == quick(X, Y)
    assert np.array_equal(mapped, X)
    assert np.array_equal(y, Y)


@brief_finish()
def test_labelled_columns_keep_their_names():
    labelled = xr.DataArray(X, {"column": list("abc")}, ["row", "column"])
    for data in (labelled, labelled.to_dataset("column"), pa.table(list(X.T), names=list("abc"))):
        assert quick(data, Y).best.feature_names == ("a", "b", "c")


@brief_finish()
def test_a_row_of_weight_zero_is_not_read():
    kept = np.arange(60) != 7
    holed = spoiled(X, (7, 1), np.nan), spoiled(Y, 7, np.inf)
    assert quick(*holed, sample_weight=kept) == quick(X[kept], Y[kept])
    with pytest.raises(ValueError, match="in row 9"):
        quick(spoiled(X, (9, 1), np.nan), Y, sample_weight=kept)


def test_the_limits_of_y_are_as_stated():
    assert quick(X, Y / Y.max() * 1.01e-280).best.r2 > 0.9


def test_booleans_are_zeros_and_ones():
    assert quick(X > 4, Y > 20) == quick((X > 4) * 1.0, (Y > 20) * 1.0)


@brief_finish()
def test_one_dimension_is_one_feature():
    assert quick(X[:, 0], Y) == quick(X[:, :1], Y)
    assert quick(pd.Series(X[:, 0], name="t"), Y).best.feature_names == ("t",)


def spoiled(array, place, value):
    array = array.astype(object if value is None else float)
    array[place] = value
    return array


def frame(**columns):
    return pd.DataFrame({"a": X[:, 0], **columns})


@pytest.mark.parametrize(
    ("features", "target", "message"),
    [
        (spoiled(X, (7, 1), np.nan), Y, "'x1' of X has NaN or a missing value in row 7"),
        (spoiled(X, (9, 2), -np.inf), Y, "'x2' of X has infinity in row 9"),
        (X, spoiled(Y, 4, np.nan), "y has NaN or a missing value in row 4"),
        (spoiled(X, (3, 0), None), Y, "'x0' of X has a missing value in row 3.*drop"),
        (np.ma.array(X, mask=np.arange(180) == 16), Y, "'x1' of X has a masked value in row 5"),
        (X, np.ma.array(Y, mask=np.arange(60) == 2), "y has a masked value in row 2"),
        (frame(b=pd.array([1, None] * 30, dtype="Int64")), Y, "'b' of X .* row 1"),
        (pl.DataFrame({"b": [1, 2, None] * 20}), Y, "'b' of X .* row 2"),
        (
            Table({"b": MaskedColumn(Y, mask=np.arange(60) == 3)}),
            Y,
            "'b' of X has a masked value in row 3",
        ),
        (X, Masked(Y, np.arange(60) == 4), "y has a masked value in row 4"),
        (pa.table({"b": [1, None] * 30}), Y, "'b' of X .* row 1"),
        (frame(mixed=[1, "2"] * 30), Y, "'mixed' of X .* row 1 has '2'"),
        ([[1, 2], [3, "four"]], [1, 2], "'x1' of X .* row 1 has 'four'"),
        (frame(day=pd.Timestamp("2020-01-01")), Y, "'day' of X .* row 0"),
        (frame(span=pd.Timedelta(1, "s")), Y, "'span' of X .* row 0"),
        (pl.DataFrame({"day": [datetime.date(2020, 1, 1)] * 60}), Y, "'day' of X .* row 0"),
        (frame(z=1j), Y, "'z' of X .* row 0 has 1j"),
        ([[10**400], [1]], [1, 2], "'x0' of X has a number too large"),
        (X, Y * 1e300, "from 1e-280 to 1e.280"),
        (X, Y[1:], "X has 60 rows, but y has 59"),
        (X[:0], Y[:0], "no rows"),
        (X[:, :0], Y, "no columns"),
        (sparse.csr_matrix(X), Y, "sparse"),
        (X, X[None], "y must be 1-D"),
        (X[None], Y, "X must be 1-D or 2-D"),
        ([[1, 2], [3]], [1, 2], "rows differ in length"),
        (pd.DataFrame(X, columns=["a", "b", "a"]), Y, r"duplicates: \['a'\]"),
        (pd.DataFrame(X, columns=[1, "1", 2]), Y, r"duplicates: \['1'\]"),
        (np.broadcast_to(1.0, (10**9, 1)), Y, "limits are 100,000,000 rows"),
        (np.broadcast_to(1.0, (60, 10**7)), Y, "100,000 columns"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_data_is_named(features, target, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tirc.evolve(features, target)


def test_the_papers_presets_take_fewer_columns():
    with pytest.raises(ValueError, match="at most 5,000 columns"):
        tirc.evolve(np.eye(3, 5001), [1, 2, 3], preset="tirmoo")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"populaton": 5}, "unknown option 'populaton'; allowed: .*population"),
        ({"preset": "gp"}, "allowed: default, wide, tir-plus, it, tir,"),
        ({"functions": ["id", "cube"]}, "'cube'; allowed: id, tanh"),
        ({"functions": []}, "empty; allowed"),
        ({"outer_functions": ["sin"]}, "allowed: id, atan"),
        ({"outer_functions": ["tanh"]}, "none of the outer functions"),
        ({"select": "best"}, "allowed: accuracy"),
        ({"population": 0}, "from 1 to 100,000"),
        ({"population": 10**9}, "from 1 to 100,000"),
        ({"population": 2.5}, "whole number"),
        ({"generations": -1}, "from 0 to"),
        ({"exponents": (0, 0)}, "non-zero power"),
        ({"exponents": (3, 1)}, "low <= high"),
        ({"exponents": 3}, r"\(low, high\)"),
        ({"exponents": (-1000, 3)}, "from -100 to 100"),
        ({"max_terms": 101}, "from 1 to 100"),
        ({"crossover_rate": 1.5}, "from 0 to 1"),
        ({"penalty": np.nan}, "finite"),
        ({"max_time": -1}, "max_time"),
        ({"seed": -1}, "seed"),
        ({"n_threads": 0}, "from 1 to 64"),
        ({"runs": 0}, "from 1 to 10,000"),
        ({"executor": "dask"}, "Executor"),
        ({"callback": 3}, "a function"),
        ({"checkpoint": 3}, "a path"),
        ({"guesses": [3]}, "tirc.Model"),
        ({"feature_names": ["a"]}, "1 feature_names for 3 columns"),
        ({"feature_names": "abc"}, "list of names"),
        ({"sample_weight": -np.ones(60)}, "negative in row 0"),
        ({"sample_weight": np.zeros(60)}, "zero in all rows"),
        ({"sample_weight": np.ones(3)}, "sample_weight has 3"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_option_lists_what_is_allowed(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        tirc.evolve(X, Y, **options)


def test_a_copy_of_a_column_is_that_column():
    assert [str(found.best) for found in tirc.evolve(X, X, seed=0).values()] == NAMES
