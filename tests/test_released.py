"""What the releases promised: their files open, and programs against their names still run."""

import json
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from samples import FIXTURES, brief_finish, enzyme
from sklearn.base import clone

import tirc
from tirc._results.formula import fit_of

FILES = FIXTURES / "released"
EXPECTED = json.loads((FILES / "expected.json").read_text())
# The rows and the call that wrote the files.
ROWS = 1 + np.arange(120)[:, None] * [37, 53, 71] % 120 / 30
# This is r*sin(θ). A checkpoint knows its rows to the last bit, in which platforms' sines differ.
TARGET = np.loadtxt(FIXTURES / "checkpoint-target.txt")
GUESS = tirc.Model([tirc.Term("sin", {1: 1})], [tirc.Term("id", {0: -1})])
CALL = {"seed": 3, "population": 200, "guesses": [GUESS], "feature_names": ["r", "θ", "idle"]}

X, Y = enzyme()
NAMES = ("S", "E", "I", "temp C")
PRESETS = [
    "tir-plus", "it", "tir", "tir-samples", "tir-dim", "tir-points",
    "tirmoo", "tirmoo-points", "tirmoo-select", "tirmoo-sel-points",
]  # fmt: skip
SEARCH_OPTIONS = {
    "preset": "default", "population": 60, "generations": 4, "max_time": 60,
    "functions": ["id", "log"], "outer_functions": ["id", "sqrt"], "exponents": (-2, 2),
    "max_terms": 4, "crossover_rate": 0.3, "mutation_rate": 0.5, "penalty": 1e-6, "select": "bic",
    "feature_names": NAMES, "guesses": [tirc.Model([tirc.Term("id", {0: 1})])], "max_rows": 150,
    "progress": False,
}  # fmt: skip


def test_the_saved_result_opens_whole():
    result = tirc.load(FILES / "result-limit-form.json")
    assert {rule: result.select(rule).size for rule in EXPECTED["picks"]} == EXPECTED["picks"]
    predictions = [model.predict(ROWS[:5]) for model in result.front]
    np.testing.assert_allclose(predictions, EXPECTED["predictions"], rtol=1e-13)
    assert (result.seed, result.stop_reason, len(result.history)) == (3, "generations", 21)


def test_the_saved_model_shows_its_true_weights(tmp_path):
    model = tirc.load(FILES / "model-limit-form.json")
    assert (str(model), model.size, model.r2) == ("r*sin(θ)", 16, 1)
    assert model.p + model.q == (tirc.Term("sin", {1: 1}, 1), tirc.Term("id", {0: -1}, 1))
    rebuilt = tirc.Model(model.p, model.q, model.g, model.intercept, None, model.q_intercept)
    assert (model.q_intercept, str(rebuilt)) == (0, "x0*sin(x1)")
    model.save(tmp_path / "again.json")
    assert tirc.load(tmp_path / "again.json") == model


def test_the_saved_checkpoint_with_guesses_resumes(tmp_path):
    path, seen = shutil.copy(FILES / "checkpoint-with-guesses.json", tmp_path), []
    options = CALL | {"generations": 22, "callback": lambda search: seen.append(search.generation)}
    assert str(tirc.evolve(ROWS, TARGET, checkpoint=path, **options).best) == "r*sin(θ)"
    assert seen == [21, 22]


@pytest.mark.parametrize("preset", PRESETS)
def test_every_preset_returns_models(preset):
    result = tirc.evolve(X, Y, preset=preset, seed=0, population=50, generations=3)
    assert all(isinstance(model, tirc.Model) for model in result.front)


@brief_finish()
def test_evolve_and_its_result(tmp_path):
    options = SEARCH_OPTIONS | {"seed": 1, "sample_weight": X[:, 0], "n_threads": 2, "runs": 2}
    result = tirc.evolve(X, Y, **options, callback=lambda _: False, checkpoint=tmp_path / "state")
    with ThreadPoolExecutor(2) as executor:
        assert tirc.evolve(X, Y, **options, executor=executor) == result
    assert isinstance(result, tirc.Result)
    assert result.best is result.select("bic")
    assert result.select(X=X, y=Y, sample_weight=X[:, 0]) is result.front[-1]
    assert np.array_equal(result.predict(X), result.best.predict(X))
    assert result.history[-1]._fields == ("generation", "r2", "size")
    assert (result.evaluations, result.seed, result.stop_reason) == (600, 1, "generations")
    assert (len(result.plot().axes), len(result.plot(X=X, y=Y).axes)) == (
        1,
        2 + len(fit_of(result.best).used),
    )
    pyplot.close("all")
    result.save(path=tmp_path / "result.json")
    assert tirc.load(path=tmp_path / "result.json") == result


def test_a_model_and_its_terms():
    term = tirc.Term(function="sin", exponents={0: 2, 3: -1}, weight=0.5)
    assert (term.function, term.exponents, term.weight) == ("sin", {0: 2, 3: -1}, 0.5)
    model = tirc.Model(p=[term], q=(), g="id", intercept=1.0, feature_names=NAMES)
    assert (model.p, model.q, model.g, model.intercept) == ((term,), (), "id", 1)
    assert (model.feature_names, model.size, model.r2) == (NAMES, 11, None)
    assert str(model) == "0.5*sin(S**2/`temp C`) + 1"
    frame = pd.DataFrame(X, columns=NAMES)
    fitted = model.refit(X=frame, y=3 * model.predict(X=frame), sample_weight=None)
    assert (fitted.p[0].weight, fitted.intercept, fitted.r2) == pytest.approx((1.5, 3, 1))
    assert r"\sin" in model.to_latex()
    assert {symbol.name for symbol in model.to_sympy().free_symbols} == {"S", "temp C"}
    assert "def predict(X)" in model.to_python()
    assert "double predict(const double *x)" in model.to_c()


@brief_finish()
def test_a_search():
    search = tirc.Search(X, Y, **SEARCH_OPTIONS, seed=0, sample_weight=None, n_threads=1)
    search.step()
    search.inject(models=search.population[:3])
    assert (search.generation, search.result().stop_reason) == (1, "unfinished")
    assert pickle.loads(pickle.dumps(search)).result() == search.result()


def test_the_regressor():
    more = {"callback": None, "checkpoint": None, "runs": 1, "executor": None}
    fitted = tirc.TIRRegressor(**SEARCH_OPTIONS, **more, random_state=0, n_jobs=-1).fit(X, Y)
    assert fitted.model_ is fitted.result_.best
    assert np.array_equal(fitted.predict(X), fitted.model_.predict(X))


def test_the_kernels_and_the_header():
    columns = tirc.kernels.evaluate_terms(X=X, exponents=[[1, 1, 0, 0]], functions=["id"])
    line = tirc.kernels.solve_ols(A=columns, y=Y, sample_weight=None)
    ratio = tirc.kernels.fit_rational(P=columns, Q=X[:, [0, 2]], y=Y, g="id", sample_weight=None)
    assert line._fields == ("coef", "intercept", "sse", "rank")
    assert ratio._fields == ("p_coef", "q_coef", "intercept", "sse")
    F = [[0, 1], [1, 0], [2, 2]]
    assert tirc.kernels.pareto_ranks(F=F).tolist() == [0, 0, 1]
    assert np.isinf(tirc.kernels.crowding_distance(F=F, ranks=[0, 0, 1])).all()
    assert set(tirc.kernels.nsga2_select(F=F, k=2)) == {0, 1}
    assert Path(tirc.get_include(), "tirc.h").is_file()


SECOND = FILES / "v2"
SECOND_EXPECTED = json.loads((SECOND / "expected.json").read_text())
# The rows and the call that wrote the files of version 2.
STEPS = np.arange(90)
COOLED = {"t": 10.0 * STEPS, "m (kg)": 1 + STEPS * 37 % 90 / 30}
WARMTH = 20 + 30 * COOLED["m (kg)"] * np.exp(-COOLED["t"] / 240) + np.sin(STEPS**2 * 1.7) * 0.4
WIDE_CALL = {"preset": "wide", "seed": 3, "population": 200, "loss": "huber", "y_range": (0, None)}


@pytest.mark.parametrize("name", ["wide-result", "default-result"])
def test_results_of_version_2_open_whole(name, tmp_path):
    tirc.load(SECOND / f"{name}.json").save(tmp_path / "again.json")
    for result in map(tirc.load, (SECOND / f"{name}.json", tmp_path / "again.json")):
        picks, predictions, interval = SECOND_EXPECTED[name].values()
        assert {rule: result.select(rule).size for rule in picks} == picks
        np.testing.assert_allclose(
            [own.predict(COOLED)[:5] for own in result.front], predictions, 1e-12
        )
        np.testing.assert_allclose(np.array(result.best.interval(COOLED))[:, :5], interval, 1e-12)
        assert result.shortlist[0].formula is result.best


def test_the_formula_of_version_2_opens_whole():
    law, expected = tirc.load(SECOND / "formula.json"), SECOND_EXPECTED["formula"]
    assert dict(law.constants) == expected["constants"]
    assert dict(law.errors) == pytest.approx(expected["errors"], rel=1e-12)
    np.testing.assert_allclose(np.array(law.interval(COOLED))[:, :5], expected["interval"], 1e-12)
    assert (law.dof, law.estimate("2*tau").error) == (87, pytest.approx(2 * law.errors["tau"]))


def resumed(file, tmp_path, X, y, **options):
    path, seen = shutil.copyfile(file, tmp_path / "state"), []
    options |= {"checkpoint": path, "callback": lambda search: seen.append(search.generation)}
    with brief_finish():  # only its checkpoint is used
        tirc.evolve(X, y, generations=21, **options)
    result = tirc.evolve(X, y, generations=22, **options)
    assert seen == [21, 22]
    assert result.history[20].r2 == json.loads(file.read_text())["history"][20][1]
    return result


def test_the_checkpoint_of_version_2_resumes(tmp_path):
    y = 20 + 30 * COOLED["m (kg)"] * np.exp(-COOLED["t"] / 240) + (STEPS**2 * 7 % 23 - 11) / 30
    options = WIDE_CALL | {"guesses": ["T0 + A*`m (kg)`*exp(-t/tau)"]}
    file = SECOND / "portable-checkpoint.json"
    assert resumed(file, tmp_path, COOLED, np.round(y, 3), **options).best.r2 > 0.999


def test_the_checkpoint_of_version_2_whose_rows_depend_on_the_processor_is_read(tmp_path):
    """Its hash of the data is replaced, since another processor's exp rounds otherwise."""
    options = WIDE_CALL | {"guesses": ["T0 + A*`m (kg)`*exp(-t/tau)"]}
    tirc.evolve(COOLED, WARMTH, generations=0, checkpoint=(file := tmp_path / "here"), **options)
    document = json.loads((SECOND / "wide-checkpoint.json").read_text())
    document["identity"]["data"] = json.loads(file.read_text())["identity"]["data"]
    file.write_text(json.dumps(document))
    assert resumed(file, tmp_path, COOLED, WARMTH, **options).best.r2 > 0.999


THIRD = FILES / "v3"
THIRD_EXPECTED = json.loads((THIRD / "expected.json").read_text())
DOSED = {"dose": 0.5 + STEPS * 37 % 90 / 6, "site": np.array(["north", "south", "east"])[STEPS % 3]}
RATES = np.array([20.0, 26.0, 33.0])[STEPS % 3] * DOSED["dose"] / (2.5 + DOSED["dose"])
RATES = np.round(RATES + (STEPS**2 * 7 % 23 - 11) / 40, 3)


@pytest.mark.parametrize("name", THIRD_EXPECTED)
def test_files_of_version_3_open_whole(name, tmp_path):
    tirc.load(THIRD / f"{name}.json").save(tmp_path / "again.json")
    expected = THIRD_EXPECTED[name]
    for found in map(tirc.load, (THIRD / f"{name}.json", tmp_path / "again.json")):
        best = getattr(found, "best", found)
        rivals = [rival.formula for rival in getattr(found, "shortlist", ())]
        formulas = [*getattr(found, "front", [found]), *rivals]
        values = {
            "predictions": [formula.predict(DOSED)[:5] for formula in formulas],
            "constants": list(best.constants.values()),
            "errors": list(best.errors.values()),
            "interval": np.array(best.interval(DOSED, **expected["interval_options"]))[:, :5],
        }
        for part, value in values.items():
            np.testing.assert_allclose(value, expected[part], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "preset"),
    [("default", "default"), ("default", "tir-plus"), ("wide", "wide"), ("wide", "default")],
)
def test_the_checkpoints_of_version_3_resume(name, preset, tmp_path):
    options = {"preset": preset, "seed": 3, "population": 200}
    result = resumed(THIRD / f"{name}-checkpoint.json", tmp_path, DOSED, RATES, **options)
    assert result.best.r2 > 0.999
    assert isinstance(result.best, tirc.Model) == (preset == "tir-plus")


FOURTH = FILES / "v4"
FOURTH_EXPECTED = json.loads((FOURTH / "expected.json").read_text())
AGED = {"dose": DOSED["dose"], "age": 20.0 + STEPS * 11 % 31, "site": DOSED["site"]}


@pytest.mark.parametrize("name", FOURTH_EXPECTED)
def test_files_of_version_4_open_whole(name, tmp_path):
    tirc.load(FOURTH / f"{name}.json").save(tmp_path / "again.json")
    expected = FOURTH_EXPECTED[name]
    for found in map(tirc.load, (FOURTH / f"{name}.json", tmp_path / "again.json")):
        best = getattr(found, "best", found)
        rivals = [rival.formula for rival in getattr(found, "shortlist", ())]
        formulas = [*getattr(found, "front", [found]), *rivals]
        assert list(best.constants) == expected["names"]
        values = {
            "predictions": [formula.predict(AGED)[:5] for formula in formulas],
            "constants": list(best.constants.values()),
            "errors": list(best.errors.values()),
            "interval": np.array(best.interval(AGED, kind="mean"))[:, :5],
        }
        for part, value in values.items():
            np.testing.assert_allclose(value, expected[part], rtol=1e-10)


@pytest.mark.parametrize(
    ("name", "options"),
    [("labelled", {}), ("grouped", {"groups": "site"}), ("form", {"form": "V[site]*dose/f(dose)"})],
)
def test_the_checkpoints_of_version_4_resume(name, options, tmp_path):
    file, options = FOURTH / f"{name}-checkpoint.json", {"seed": 3, "population": 200, **options}
    assert resumed(file, tmp_path, AGED, RATES, **options).best.r2 > 0.999


def test_a_cross_validation_finds_its_earlier_checkpoints(tmp_path):
    shutil.copyfile(FILES / "checkpoint-with-guesses.json", tmp_path / "state.0123456789ab")
    options, seen = {name: CALL[name] for name in CALL if name != "seed"}, []
    estimator = tirc.TIRRegressor(
        **options, random_state=3, generations=21, checkpoint=tmp_path / "state"
    )
    clone(estimator).set_params(callback=lambda search: seen.append(search.generation)).fit(
        ROWS, TARGET
    )
    assert seen == [21]


def test_a_tir_search_of_a_column_far_from_zero_goes_on_with_all_forms(tmp_path):
    x, options = (
        np.linspace(30, 40, 50),
        {"seed": 0, "population": 100, "checkpoint": tmp_path / "state"},
    )
    y = (x - 36) ** 3 + np.sin(x * x) / 10
    tirc.evolve(x, y, preset="tir-plus", generations=20, **options)
    assert tirc.evolve(x, y, generations=20, **options).best.r2 > 0.9999
    with pytest.raises(ValueError, match="different preset"):
        tirc.evolve(x, y, preset="tir-plus", generations=20, **options)


def test_a_checkpoint_with_more_members_than_the_preset_has_keeps_them(tmp_path):
    options, counts = {"seed": 0, "checkpoint": tmp_path / "state"}, []
    tirc.evolve(*enzyme(40), preset="wide", generations=1, **options)
    tirc.evolve(
        *enzyme(40),
        generations=2,
        callback=lambda own: counts.append(len(own.population)),
        **options,
    )
    assert counts[0] > 900
