"""Every entry point, with every container, kind of column and option, gives one result."""

import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from samples import brief_finish

import tirc

rng = np.random.default_rng(0)
ROWS = np.arange(36)
# A column of each kind. Those that a container marks as categorical come last.
TABLE = {
    "real": rng.uniform(1, 3, 36),
    "whole": rng.integers(1, 5, 36),
    "flag": rng.random(36) < 0.5,
    "text": np.array(["north", "south", "east"], object)[ROWS % 3],
    "batch": np.array(["one", "two"], object)[ROWS // 18],
    "category": np.array(["low", "high"], object)[ROWS // 3 % 2],
}
TEXT = "exp(a*real + b*whole + c*flag + d*`text[south]` + f*`category[low]` - h)"
MEAN = np.exp(0.3 * TABLE["real"] + 0.1 * TABLE["whole"] + 0.2 * (ROWS % 3 == 1) - 2.2)
MEASURED, SIZES = MEAN * rng.normal(1, 0.05, 36), rng.integers(50, 90, 36)
COUNTS, SPREAD = rng.binomial(SIZES, MEAN), rng.uniform(0.01, 0.02, 36)

# Each turns a table, and one column of it, into what a user holds.
CONTAINERS = {
    "dict": (dict, list),
    "numpy": (lambda table: pd.DataFrame(table).to_numpy(object), np.asarray),
    "pandas": (
        lambda table: pd.DataFrame(table).astype({"category": "category", "whole": "Int64"}),
        pd.Series,
    ),
    "polars": (lambda table: pl.DataFrame(table).cast({"category": pl.Categorical}), pl.Series),
    "pyarrow": (
        lambda table: pa.table(
            table | {"category": pa.array(table["category"]).dictionary_encode()}
        ),
        pa.array,
    ),
}
# A new option joins by one line: y, and the options. Arrays go into the container too.
OPTIONS = {
    "squared": (MEASURED, {}),
    "sigma": (MEASURED, {"sigma": SPREAD}),
    "weights": (MEASURED, {"sample_weight": SPREAD * (ROWS != 4)}),
    "relative": (MEASURED, {"loss": "relative"}),
    "huber": (MEASURED, {"loss": "huber"}),
    "written": (MEASURED, {"loss": "abs(y - pred)", "sample_weight": SPREAD}),
    "poisson": (COUNTS, {"loss": "poisson", "exposure": SIZES}),
    "binomial": (COUNTS, {"loss": "binomial", "trials": SIZES}),
}
SEARCH = {"population": 4, "generations": 0, "max_terms": 2, "preset": "tir-plus"}


def only(options, *names):
    return {name: options[name] for name in names if name in options}


def drawn(figure):
    points = [line.get_xydata() for axes in figure.axes for line in axes.lines]
    pyplot.close(figure)
    return np.concatenate(points)


def answers(container, option, is_grouped):
    """By entry point."""
    as_table, as_column = CONTAINERS[container]
    y, given = OPTIONS[option]
    X, y = as_table(TABLE), as_column(y)
    given = {n: as_column(v) if isinstance(v, np.ndarray) else v for n, v in given.items()}
    given |= {"groups": "batch"} if is_grouped else {}
    sizes, names = only(given, "exposure", "trials"), {"feature_names": [*TABLE]}
    law = tirc.fit(TEXT, X, y, shared=[*"abcdf"] if is_grouped else None, **given, **names)
    result = tirc.evolve(X, y, seed=0, **SEARCH, **given, **names)
    search = tirc.Search(X, y, seed=0, **SEARCH, **given, **names)
    per_row = only(given, "sample_weight", "sigma", "exposure", "trials")
    estimator = tirc.TIRRegressor(
        random_state=0, **SEARCH, **only(given, "loss", "groups"), **names
    )
    kind = "mean" if option == "written" else "prediction"
    exec(law.to_python(), exported := {})
    return {
        "fit": [*law.constants.values(), *law.errors.values()],
        "refit": [*law.refit(X, y, **given).constants.values()],
        "predict": law.predict(X),
        "python": exported["predict"](X),
        "pickle": pickle.loads(pickle.dumps(law)).predict(X),
        "interval": law.interval(X, kind=kind, **only(given, "sigma", *sizes)),
        "profile": () if is_grouped and option == "written" else law.profile(X, y)["a"],  # slow
        "plot": drawn(law.plot(X, y, **sizes)),
        "evolve": result.predict(X),
        "Search": search.population[0].predict(X),
        "consensus": result.predict(X, average=True),
        "band": result.interval(X, kind=kind, **only(given, "sigma", *sizes)),
        "select": result.select(X=X, y=y, **only(given, "sample_weight", *sizes)).predict(X),
        "regressor": estimator.fit(X, y, **per_row).predict(X),
        "score": estimator.score(X, y, **sizes),
    }


@pytest.mark.parametrize("is_grouped", [False, True], ids=["", "groups"])
@pytest.mark.parametrize("option", OPTIONS)
def test_every_entry_point_reads_every_container_alike(option, is_grouped):
    containers = [*CONTAINERS][1:]
    if is_grouped or option in ("written", "huber"):  # these are slow, so the containers take turns
        containers = [containers[([*OPTIONS].index(option) + is_grouped) % len(containers)]]
    with warnings.catch_warnings(action="ignore"):
        expected, *others = (answers(each, option, is_grouped) for each in ["dict", *containers])
    np.testing.assert_allclose(expected["predict"], MEAN, rtol=0.3)
    for same, first in (("python", "predict"), ("pickle", "predict"), ("regressor", "evolve")):
        np.testing.assert_allclose(expected[same], expected[first], rtol=1e-12)
    for container, found in zip(containers, others, strict=True):
        for entry in expected:
            np.testing.assert_array_equal(found[entry], expected[entry], f"{entry} of {container}")


@pytest.mark.parametrize("groups", [None, "batch"])
@brief_finish()
def test_a_form_with_a_definition_and_two_outputs_reads_every_container_alike(groups):
    options = {
        "form": "sq(whole)*f(real)" + "*a[text]" * (not groups),
        "functions": ["sq(u) = u^k"],
    }
    options |= {"population": 4, "generations": 0, "groups": groups, "feature_names": [*TABLE]}
    first, *others = (
        tirc.TIRRegressor(random_state=0, **options)
        .fit(as_table(TABLE), np.c_[MEASURED, MEAN], sample_weight=as_column(SPREAD))
        .predict(as_table(TABLE))
        for as_table, as_column in [*CONTAINERS.values()][:: 2 + bool(groups)]
    )
    np.testing.assert_allclose(first, np.c_[MEAN, MEAN], rtol=0.3)
    assert all(np.array_equal(first, found) for found in others)


@pytest.mark.parametrize("groups", [None, "batch"])
@brief_finish()
def test_the_classifier_reads_every_container_alike(groups):
    classes = np.where(np.median(MEASURED) < MEASURED, "high", "low")
    classifier = tirc.TIRClassifier(random_state=0, groups=groups, feature_names=[*TABLE], **SEARCH)
    first, *others = (
        classifier.fit(as_table(TABLE), as_column(classes)).predict_proba(as_table(TABLE))
        for as_table, as_column in CONTAINERS.values()
    )
    assert all(np.array_equal(first, found) for found in others)
