"""What must not change a result: the weights' scale, the order of rows and columns, and names."""

import pickle
import shutil
import subprocess
import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from hypothesis import strategies as st
from samples import brief_finish

import tirc

TEXT = "exp(a*x + b*z + c*`site[{1}]` + d*`site[{2}]` - h)"
LABELS = ("ash", "birch", "cedar")


class Case(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    options: dict
    labels: tuple = LABELS

    def fit(self):
        shared = {"shared": [*"abcd"]} if "groups" in self.options else {}
        return tirc.fit(TEXT.format(*self.labels), self.X, self.y, **self.options, **shared)

    @brief_finish()
    def evolve(self):
        return tirc.evolve(self.X, self.y, seed=0, population=30, generations=2, **self.options)

    def take(self, rows):
        options = {n: v[rows] if isinstance(v, np.ndarray) else v for n, v in self.options.items()}
        return Case(self.X.iloc[rows], self.y[rows], options)


@st.composite
def cases(draw):
    rng, rows = np.random.default_rng(draw(st.integers(0, 2**32))), np.arange(48)
    X = pd.DataFrame(rng.uniform(1, 3, (48, 2)), columns=["x", "z"])
    X["site"], X["batch"] = np.array(LABELS)[rows % 3], np.array(["one", "two"])[rows // 24]
    mean = np.exp(0.4 * X.x - 0.3 * X.z + 0.2 * (rows % 3) - 2).to_numpy()
    loss = draw(st.sampled_from(["squared", "relative", "huber", "poisson", "binomial"]))
    options, y = (
        {"loss": loss, "sample_weight": rng.uniform(0.5, 2, 48)},
        mean * rng.normal(1, 0.05, 48),
    )
    if size := {"poisson": "exposure", "binomial": "trials"}.get(loss):
        options[size] = rng.integers(50, 90, 48)
        y = rng.binomial(options[size], mean)
    return Case(X, y, options | draw(st.sampled_from([{}, {"groups": "batch"}])))


def variants(case):
    """Each with the rows of the case, as it must be asked about them."""
    weights, order = case.options["sample_weight"], np.random.default_rng(0).permutation(48)
    names = ("z 3", "Y", "x-1")
    renamed = case.X.replace(dict(zip((*LABELS, "one", "two"), (*names, "q", "p"), strict=True)))
    for scale in (0.013, 1000):
        yield case._replace(options=case.options | {"sample_weight": weights * scale}), case.X
    yield case.take(order), case.X
    yield case._replace(X=case.X.iloc[:, ::-1]), case.X
    yield case._replace(X=renamed, labels=names), renamed


@settings(max_examples=10)
@given(cases())
def test_a_fit_stays_the_same(case):
    law, padded = case.fit(), case.X.assign(id=[f"{i},5" for i in range(48)], gap=None)
    for variant, X in [*variants(case), (case._replace(X=padded), padded)]:
        other = variant.fit()
        np.testing.assert_allclose(other.interval(X), law.interval(case.X), rtol=1e-5)
        assert (other.errors["a"], other.aicc) == pytest.approx((law.errors["a"], law.aicc), 1e-5)
    np.testing.assert_array_equal(law.predict(padded.iloc[:, ::-1]), law.predict(case.X))


@settings(max_examples=3)
@given(cases())
def test_a_search_stays_the_same(case):
    expected = case.evolve().predict(case.X)
    for variant, X in variants(case):
        np.testing.assert_allclose(variant.evolve().predict(X), expected, rtol=1e-3)


def in_c(formula, X, folder):
    groups = ", GROUP" * bool(formula.groups)
    numbered = X.assign(site=X.site.map(LABELS.index), batch=X.batch.map(["one", "two"].index))
    calls = "".join(
        f'printf("%.17g\\n", predict((double[]){{{", ".join(map(repr, row))}}}'
        f"{groups.replace('GROUP', str(int(row[-1])))}));"
        for row in numbered.to_numpy(float).tolist()
    )
    (folder / "f.c").write_text(f"#include <stdio.h>\n{formula.to_c()}int main(void) {{{calls}}}")
    subprocess.run(["cc", "f.c", "-lm", "-o", "f"], cwd=folder, check=True)
    return np.array(subprocess.check_output(folder / "f").split(), float)


def in_sympy(formula, X):
    expression, columns = formula.to_sympy(), dict(pd.get_dummies(X, prefix_sep="[").astype(float))
    symbols = [*expression.free_symbols]
    return sympy.lambdify(symbols, expression)(*(columns[s.name.rstrip("]")] for s in symbols))


@settings(max_examples=4)
@given(cases())
def test_one_row_every_export_and_every_file_equal_predict(tmp_path_factory, case):
    folder, result, X = tmp_path_factory.mktemp("exports"), case.evolve(), case.X
    for found in (case.fit(), result):
        found.save(folder / "file.json")
        formula, expected = getattr(found, "best", found), found.predict(X)
        exec(formula.to_python(), exported := {})
        values = [
            exported["predict"](X),
            in_sympy(formula, X),
            tirc.load(folder / "file.json").predict(X),
            pickle.loads(pickle.dumps(found)).predict(X),
            [found.predict(X[i : i + 1])[0] for i in range(len(X))],
            *([in_c(formula, X, folder)] if shutil.which("cc") else []),
        ]
        for each in values:
            np.testing.assert_allclose(each, expected, rtol=1e-10)
    with warnings.catch_warnings(action="ignore"):
        np.testing.assert_allclose(result.interval(X[5:6]), np.array(result.interval(X))[:, 5:6])
