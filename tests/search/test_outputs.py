"""A y of several columns."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from samples import brief_finish, noise, quick

import tirc

X = pd.DataFrame({"u": np.linspace(1, 5, 40), "v": np.linspace(2, 3, 40) ** 2 % 1 + 1})
Y = pd.DataFrame({"area": X.u * X.v + noise(0.01, 40), "ratio": X.u / X.v, "level": 2.0})
FEW = {"population": 30, "generations": 3}


@pytest.mark.parametrize(
    "options", [{"n_threads": 1}, {"n_threads": 2, "runs": 2}, {"executor": 2}]
)
@brief_finish()
def test_each_result_is_that_of_its_own_call(options):
    with ThreadPoolExecutor(2) as pool:
        options = FEW | options | ({"executor": pool} if "executor" in options else {})
        results = quick(X, Y, **options)
        assert results == {name: quick(X, Y[name], **options) for name in Y}
    assert str(results["ratio"]).startswith("ratio = ")


@pytest.mark.parametrize(
    ("y", "keys"),
    [
        (Y.to_numpy(), [0, 1, 2]),
        (Y.to_numpy().tolist(), [0, 1, 2]),
        (dict(Y), [*Y]),
        (pl.from_pandas(Y), [*Y]),
    ],
)
@brief_finish()
def test_columns_go_by_name_or_place(y, keys):
    results = tirc.evolve(X, y, population=10, generations=0)
    assert [*results] == keys
    assert len({result.seed for result in results.values()}) == 1


@brief_finish()
def test_each_output_has_its_own_gaps_and_checkpoint(tmp_path):
    y = Y.assign(area=Y.area.mask(Y.index == 3))
    with pytest.raises(ValueError, match="column 'area' of y"):
        quick(X, y)
    with pytest.warns(UserWarning, match="1 of 40 rows"):
        quick(X, y, missing="drop", checkpoint=tmp_path / "run", **FEW)
    assert len([*tmp_path.iterdir()]) == 3
    longer = FEW | {"generations": 6, "missing": "drop"}
    with pytest.warns(UserWarning, match="1 of 40 rows"):
        assert quick(X, y, checkpoint=tmp_path / "run", **longer) == quick(X, y, **longer)


@brief_finish()
def test_the_time_is_shared_and_ctrl_c_leaves_every_output_a_front():
    y = np.column_stack([noise(1, 40, seed) for seed in range(3)])
    results = quick(
        X, y, n_threads=1, max_time=3, generations=10**6, callback=lambda _: time.sleep(0.01)
    )
    assert all(len(result.history) > 1 for result in results.values())

    def press(search):
        raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="interrupted"):
        results = quick(X, y, callback=press)
    assert [result.stop_reason for result in results.values()] == ["interrupted"] * 3


@brief_finish()
def test_the_estimator_predicts_a_column_for_each():
    estimator = tirc.TIRRegressor(random_state=0, **FEW).fit(X, Y[["area", "ratio"]])
    assert estimator.models_ == [quick(X, Y[name], **FEW).best for name in ("area", "ratio")]
    np.testing.assert_allclose(estimator.predict(X), Y[["area", "ratio"]], atol=0.05)
    assert estimator.score(X, Y[["area", "ratio"]]) > 0.999
    assert not hasattr(estimator, "model_")
