"""`tirc.Model`: how it is built, predicts and is refitted."""

import copy
import dataclasses
import pickle

import numpy as np
import oracles
import pandas as pd
import polars as pl
import pytest
from samples import enzyme
from scipy.optimize import least_squares

from tirc import Model, Term

LAW = Model(
    [Term("id", {0: 1, 1: 1}, 1.5)],
    [Term("id", {0: 1}, 0.5), Term("id", {2: 1}, 0.25)],
    feature_names=["S", "E", "I", "T"],
)
X, Y = enzyme()


def coefficients(model):
    return [model.intercept, *(term.weight for term in model.p + model.q)]


@pytest.mark.parametrize("g", oracles.INVERSES)
def test_predict_matches_the_definition(g):
    terms = [Term(f, {0: 1, 2: -1}, 0.1 / 3**i) for i, f in enumerate(list(oracles.FUNCTIONS)[:5])]
    model = Model(terms, [Term("sqrt", {1: 3}, 0.2), Term("exp", {3: -2}, 2)], g, intercept=1)
    rows = enzyme(rows=20_001)[0]
    np.testing.assert_allclose(model.predict(rows), oracles.predict(model, rows), rtol=1e-12)
    assert (model.size, model.r2) == (oracles.size(model), None)


def test_models_are_immutable_values():
    with pytest.raises(dataclasses.FrozenInstanceError):
        LAW.intercept = 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        LAW.p[0].weight = 1
    with pytest.raises(TypeError):
        LAW.p[0].exponents[0] = 2
    assert len({LAW, copy.deepcopy(LAW), pickle.loads(pickle.dumps(LAW))}) == 1
    assert eval(repr(LAW.p[0])) == LAW.p[0] == Term("id", {1: 1, 0: 1, 3: 0}, 1.5)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Term("tan", {0: 1}), "allowed: id"),
        (lambda: Term("id", {}), "at least one exponent"),
        (lambda: Term("id", [1, 2]), "map column indices"),
        (lambda: Term("id", {-1: 1}), "column index"),
        (lambda: Term("id", {0: 0.5}), "whole number"),
        (lambda: Term("id", {0: 101}), "-100 to 100"),
        (lambda: Term("id", {0: 1}, np.inf), "finite"),
        (lambda: Model(["x0"]), "list of tirc.Term"),
        (lambda: Model(LAW.p, g="cos"), "allowed: id"),
        (lambda: Model(LAW.p, feature_names=["S"]), "uses column 1"),
        (lambda: Model(LAW.p, feature_names=["S", "S"]), "duplicates"),
        (lambda: Model(LAW.p * 1001), "at most 1,000 terms"),
    ],
)
def test_bad_parts_are_named(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_are_matched_by_name(library):
    columns = {"label": ["a"] * 200, "T": X[:, 3], "I": X[:, 2], "E": X[:, 1], "S": X[:, 0]}
    assert np.array_equal(LAW.predict(library.DataFrame(columns)), LAW.predict(X))
    del columns["I"]
    with pytest.raises(ValueError, match=r"missing the columns \['I'\]"):
        LAW.predict(library.DataFrame(columns))


def test_position_counts_only_where_one_side_has_no_real_names():
    named = pd.DataFrame(X, columns=list("abcd"))
    unnamed = Model(LAW.p, LAW.q, feature_names=["x0", "x1", "x2", "x3"])
    assert np.array_equal(LAW.predict(pd.DataFrame(X)), unnamed.predict(named))
    with pytest.raises(ValueError, match="missing the columns"):
        LAW.predict(named)


@pytest.mark.parametrize("wrong", [X[:, :3], np.hstack([X, X]), X[0]])
def test_an_array_of_the_wrong_width_is_refused(wrong):
    with pytest.raises(ValueError, match="the model takes 4 features"):
        LAW.predict(wrong)


def test_no_rows_give_no_predictions():
    assert LAW.predict(X[:0]).shape == (0,)


@pytest.mark.parametrize(
    "model", [Model([Term("id", {0: -1})]), Model([], [Term("id", {0: -1})], intercept=1)]
)
def test_outside_the_domain_one_warning_counts_the_rows(model):
    with pytest.warns(RuntimeWarning, match="2 of 3 rows") as caught:
        values = model.predict([0, 1, 0])
    assert len(caught) == 1
    assert np.isfinite(values).tolist() == [False, True, False]


@pytest.mark.parametrize("g", ["id", "sqrt", "exp"])
def test_refit_minimises_the_true_error(g):
    X, y = enzyme(noise=0.1)
    y = np.abs(y)
    fitted = Model(LAW.p, LAW.q, g).refit(X, y)
    P, Q = oracles.columns(LAW.p, X), oracles.columns(LAW.q, X)

    def residuals(w):
        return oracles.FUNCTIONS[g]((w[0] + P @ w[1:2]) / (1 + Q @ w[2:])) - y

    with np.errstate(all="ignore"):
        best = least_squares(residuals, coefficients(fitted)).fun
    assert fitted.r2 == pytest.approx(oracles.r2(y, fitted.predict(X)), abs=1e-12)
    assert fitted.r2 == pytest.approx(oracles.r2(y, y + best), abs=2e-3 if g == "sqrt" else 1e-6)
    assert LAW.r2 is None


def test_a_weight_counts_as_repeated_rows():
    counts = np.arange(200) % 3
    weighted = LAW.refit(X, Y, sample_weight=counts)
    repeated = LAW.refit(np.repeat(X, counts, axis=0), np.repeat(Y, counts))
    np.testing.assert_allclose(coefficients(weighted), coefficients(repeated), rtol=1e-9)
    assert weighted.r2 == pytest.approx(repeated.r2, abs=1e-12)


def test_refit_says_why_it_cannot():
    with pytest.raises(ValueError, match=r"log\(x0\) is undefined or infinite on 1 of 3 rows"):
        Model([Term("log", {0: 1})]).refit([0, 1, 2], [1, 2, 3])
    with pytest.raises(ValueError, match="outer function exp cannot reach"):
        Model([Term("id", {0: 1})], g="exp").refit([0, 1, 2], [-1, 2, 3])
