"""Any two options are either refused with a clear message, or both keep their promises."""

import itertools
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from samples import brief_finish

import tirc

ROWS = 48
RNG = np.random.default_rng(0)
X = pd.DataFrame({"x": RNG.uniform(1, 5, ROWS), "z": RNG.uniform(1, 2, ROWS)})
X["site"], X["run"] = np.resize(["north", "south"], ROWS), np.repeat([*"abc"], ROWS // 3)
Y = RNG.poisson(40 * X["x"] / (2 + X["x"]) + 4 * X["z"] + 6 * (X["site"] == "south")) * 1.0
GRID = pd.DataFrame({"x": np.linspace(X["x"].min(), X["x"].max(), 200), "z": 1.5})
GRID = GRID.assign(site="south", run="b")
SHARED = {
    "weights": {"sample_weight": RNG.uniform(0.5, 2, ROWS)},
    "sigma": {"sigma": np.sqrt(Y)},
    **{loss: {"loss": loss} for loss in ("huber", "relative", "poisson")},
    "exposure": {"exposure": RNG.uniform(0.9, 1.1, ROWS)},
    "groups": {"groups": "run"},
    "monotonic": {"monotonic": {"x": 1}},
    "y_range": {"y_range": (0, 39)},
    "units": {"units": {"x": "m", "z": "s"}, "y_units": "kg"},
    "missing": {"missing": "drop"},
}
OF_FITS = SHARED | {"bounds": {"bounds": {"K": (2.5, 9)}}, "fixed": {"fixed": {"b": 3}}}
OF_SEARCHES = SHARED | {
    "max_size": {"max_size": 14},
    "intercept": {"intercept": False},
    "functions": {"functions": ["id", "log"]},
    "guesses": {"guesses": ["a*x/(K + x)"]},
    "form": {"form": "f(x) + b*z"},
    "tir-plus": {"preset": "tir-plus"},
}


def fitted(X, y, **options):
    return tirc.fit("V[site]*x/(K + x) + b*z", X, y, **options)


@brief_finish()
def searched(X, y, **options):
    return tirc.evolve(X, y, seed=0, population=20, generations=1, **options).best


def pairs_of(options):
    return st.sampled_from([*itertools.combinations(options, 2)])


def check_promises(call, options, folder):
    warnings.simplefilter("ignore", UserWarning)
    try:
        formula = call(X, Y, **options)
    except ValueError as error:
        if any(name in str(error) for name in options):  # a refusal that names its cause
            return
        raise
    values, curve = formula.predict(X), formula.predict(GRID)
    assert "monotonic" not in options or np.diff(curve).min() > -1e-9
    assert "y_range" not in options or 0 <= curve.min() <= curve.max() <= 39 + 1e-9
    assert formula.size <= options.get("max_size", np.inf)
    held = [value for name, value in formula.constants.items() if name.startswith("K")]
    assert "bounds" not in options or 2.5 <= min(held) <= max(held) <= 9

    formula.save(folder / "formula.json")
    loaded = tirc.load(folder / "formula.json")
    assert (loaded, loaded.summary()) == (formula, formula.summary())

    # The text holds the numbers, but for those of labels, which stand in a table below it.
    by_label = {name: value for name, value in formula.constants.items() if "[" in name}
    text, groups = str(formula).splitlines()[0], options.get("groups")
    again = tirc.fit(text, X, Y, fixed=by_label, groups=groups if by_label else None)
    assert again.predict(X) == pytest.approx(values, rel=1e-3)

    order = np.random.default_rng(1).permutation(ROWS)
    moved = {k: v[order] if isinstance(v, np.ndarray) else v for k, v in options.items()}
    assert call(X.iloc[order], Y[order], **moved).predict(X) == pytest.approx(values, rel=1e-3)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(pair=pairs_of(OF_FITS))
@example(pair=("groups", "y_range"))
def test_two_options_of_a_fit(pair, tmp_path_factory):
    check_promises(fitted, OF_FITS[pair[0]] | OF_FITS[pair[1]], tmp_path_factory.mktemp("fit"))


@settings(max_examples=10, derandomize=True, deadline=None)
@given(pair=pairs_of(OF_SEARCHES))
def test_two_options_of_a_search(pair, tmp_path_factory):
    options = OF_SEARCHES[pair[0]] | OF_SEARCHES[pair[1]]
    check_promises(searched, options, tmp_path_factory.mktemp("search"))
