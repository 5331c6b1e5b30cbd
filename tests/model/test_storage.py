"""Saved models, results and checkpoints."""

import contextlib
import json
import pickle
import shutil
import subprocess
import sys

import numpy as np
import oracles
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import FIXTURES, KILL, enzyme, python_command, quick, rough, run_python

import tirc
from tirc import Model, Term

# Whole numbers, so that the checkpoint's hash of the data holds on every machine.
GRID = np.array([[i, j] for i in range(1, 8) for j in range(1, 8)])
TARGET = GRID[:, 0] * GRID[:, 1] + GRID.sum(axis=1) % 3
SAVED_RUN = {"seed": 7, "population": 12, "generations": 3, "feature_names": ["µ", "temp C"]}
WIDE_RUN = SAVED_RUN | {"preset": "wide", "generations": 5, "loss": "huber", "guesses": ["a*µ**k"]}
GROUPED_RUN = SAVED_RUN | {"generations": 5, "loss": "poisson", "groups": GRID[:, 1] % 2}
FORM_RUN = SAVED_RUN | {"generations": 5, "form": "sq(µ)*f(`temp C`)", "functions": ["sq(u) = u^k"]}


def test_a_result_comes_back_whole(enzyme_result, tmp_path):
    enzyme_result.save(tmp_path / "result.json")
    loaded = tirc.load(tmp_path / "result.json")
    assert loaded == enzyme_result == pickle.loads(pickle.dumps(enzyme_result))
    assert [path.name for path in tmp_path.iterdir()] == ["result.json"]


@pytest.mark.parametrize("model", [Model([]), Model([Term("log", {3: -2}, 0.1)], g="tan")])
def test_a_model_built_by_hand_comes_back(model, tmp_path):
    model.save(str(tmp_path / "model.json"))
    assert tirc.load(str(tmp_path / "model.json")) == model


def test_a_new_process_predicts_the_same(enzyme_result, tmp_path):
    path = tmp_path / "model.json"
    enzyme_result.best.save(path)
    code = f"import samples, tirc; model = tirc.load({str(path)!r})\n"
    code += "print(model.predict(samples.enzyme()[0]).tolist())"
    assert json.loads(run_python(code)) == enzyme_result.predict(enzyme()[0]).tolist()
    assert path.stat().st_size < 1500


def test_a_failed_write_leaves_the_old_file(enzyme_result, tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError("no space left")

    enzyme_result.best.save(tmp_path / "file")
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        enzyme_result.save(tmp_path / "file")
    assert [tirc.load(path) for path in tmp_path.iterdir()] == [enzyme_result.best]


def test_version_1_model_opens():
    p, q = [Term("id", {0: 1, 1: -2}, 1.5)], [Term("cos", {1: 1}, 0.25)]
    assert tirc.load(FIXTURES / "model-v1.json") == Model(p, q, "sqrt", 0.5, ["µ", "temp C"])


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX's file modes")
def test_saving_keeps_a_files_mode(tmp_path):
    (path := tmp_path / "file").touch(mode=0o600)
    Model([]).save(path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_version_2_files_open(tmp_path):
    law, result = (tirc.load(FIXTURES / f"{kind}-v2.json") for kind in ("model", "result"))
    again = tirc.fit(
        "a*µ**k*`temp C` + b", GRID, TARGET, feature_names=law.feature_names, sigma=0.8
    )
    np.testing.assert_allclose(law.covariance, again.covariance, rtol=1e-6)
    assert law.summary().splitlines()[3].endswith(" N")
    assert "g0" in str(result)
    for model in result.front:
        assert model.r2 == pytest.approx(oracles.r2(TARGET, model.predict(GRID)))
    path, seen = shutil.copy(FIXTURES / "checkpoint-v2.json", tmp_path), []
    options = WIDE_RUN | {"generations": 7, "callback": lambda s: seen.append(s.generation)}
    assert tirc.evolve(GRID, TARGET, checkpoint=path, **options).history[:6] == result.history
    assert seen == [6, 7]


def test_version_3_files_open(tmp_path):
    law, result = (tirc.load(FIXTURES / f"{kind}-v3.json") for kind in ("model", "result"))
    groups, names = GROUPED_RUN["groups"], law.feature_names
    options = {"feature_names": names, "groups": groups, "loss": "poisson", "shared": ["k"]}
    again = tirc.fit("a*µ**k*`temp C`", GRID, TARGET, bounds={"k": (0, None)}, **options)
    np.testing.assert_allclose(law.covariance, again.covariance, rtol=1e-6)
    assert law.profile(GRID, TARGET, groups=groups)["k"] == pytest.approx(
        again.profile(GRID, TARGET, groups=groups)["k"]
    )
    assert tirc.compare(result.best, law)[1].aicc == pytest.approx(again.aicc)
    for model, _ in result.shortlist:
        assert model.r2 == pytest.approx(oracles.r2(TARGET, model.predict(GRID, groups)))
    path, seen = shutil.copy(FIXTURES / "checkpoint-v3.json", tmp_path), []
    options = GROUPED_RUN | {"generations": 7, "callback": lambda s: seen.append(s.generation)}
    assert tirc.evolve(GRID, TARGET, checkpoint=path, **options).history[:6] == result.history
    assert seen == [6, 7]


def test_version_4_files_open(tmp_path):
    law, result = (tirc.load(FIXTURES / f"{kind}-v4.json") for kind in ("model", "result"))
    table = {"x": GRID[:, 0], "site": np.array(["north", "south"])[GRID[:, 1] % 2]}
    again = tirc.fit("a[site]*sq(x)", table, TARGET, functions=FORM_RUN["functions"])
    np.testing.assert_allclose(law.predict(table), again.predict(table), rtol=1e-6)
    np.testing.assert_allclose(law.covariance, again.covariance, rtol=1e-5)
    for formula, _ in result.shortlist:
        assert formula.r2 == pytest.approx(oracles.r2(TARGET, formula.predict(GRID)))
    path, seen = shutil.copy(FIXTURES / "checkpoint-v4.json", tmp_path), []
    options = FORM_RUN | {"generations": 7, "callback": lambda s: seen.append(s.generation)}
    assert tirc.evolve(GRID, TARGET, checkpoint=path, **options).history[:6] == result.history
    assert seen == [6, 7]


def test_version_1_result_opens():
    result = tirc.load(FIXTURES / "result-v1.json")
    assert (result.seed, result.stop_reason, len(result.history)) == (7, "generations", 4)
    assert (result.best.feature_names, result.evaluations) == (("µ", "temp C"), 48)
    assert result.best.size == 11
    for model in result.front:
        error = np.mean((model.predict(GRID) - TARGET) ** 2)
        assert model.r2 == pytest.approx(1 - error / TARGET.var())


def test_version_1_checkpoint_resumes(tmp_path):
    path, seen = shutil.copy(FIXTURES / "checkpoint-v1.json", tmp_path), []
    options = SAVED_RUN | {"generations": 5, "callback": lambda s: seen.append(s.generation)}
    result = tirc.evolve(GRID, TARGET, checkpoint=path, **options)
    assert seen == [4, 5]
    assert result.history[:4] == tirc.load(FIXTURES / "result-v1.json").history


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "not valid JSON"),
        (lambda text: "[" * 100_000, "not valid JSON"),
        (lambda text: '{"weights": []}', "not a tirc file"),
        (lambda text: "[1]", "not a tirc file"),
        (lambda text: text.replace('"version":1', '"version": 9'), "version 9, from a newer tirc"),
        (lambda text: text.replace("tirc.model", "tirc.checkpoint"), "'tirc.checkpoint'"),
        (lambda text: text.replace('"intercept"', '"offset"'), "'intercept' is missing"),
        (lambda text: text.replace('"cos"', '"eval"'), "damaged: unknown function 'eval'"),
        (lambda text: text.replace("1.5", "NaN"), "damaged: weight must be a finite"),
        (lambda text: text.replace("[1,-2]", "[9,-2]"), "damaged: a term uses column 9"),
    ],
)
def test_a_bad_file_is_explained(change, message, tmp_path):
    (tmp_path / "file").write_text(change((FIXTURES / "model-v1.json").read_text()))
    with pytest.raises(ValueError, match=message):
        tirc.load(tmp_path / "file")


def test_a_pickle_and_an_oversized_file_are_refused(tmp_path):
    path = tmp_path / "file"
    path.write_bytes(pickle.dumps(Model([])))
    with pytest.raises(ValueError, match="not a tirc file"):
        tirc.load(path)
    with path.open("wb") as file:
        file.truncate(2**28 + 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        tirc.load(path)


JUNK = [None, True, -1, 0, 3, 2**31, 10**400, 0.5, float("nan"), "", "sin", [], [[]], [0, 0], {}]


@given(
    st.sampled_from(["model", "result", "checkpoint"]),
    st.sampled_from([1, 2, 3, 4]),
    st.randoms(use_true_random=False),
)
def test_any_damage_is_a_value_error_or_harmless(tmp_path_factory, kind, version, random):
    node = document = json.loads((FIXTURES / f"{kind}-v{version}.json").read_text())
    while True:
        key = random.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not (isinstance(node[key], list | dict) and node[key]) or random.random() < 0.15:
            break
        node = node[key]
    node[key] = random.choice(JUNK)
    path = tmp_path_factory.getbasetemp() / "damaged.json"
    path.write_text(json.dumps(document))
    with contextlib.suppress(ValueError), np.errstate(all="ignore"):
        if kind == "checkpoint":
            run = [SAVED_RUN, WIDE_RUN, GROUPED_RUN, FORM_RUN][version - 1]
            found = tirc.evolve(GRID, TARGET, checkpoint=path, **run | {"generations": 6})
        else:
            found = tirc.load(path)
        assert str(found)


@pytest.mark.parametrize("preset", ["default", "tirmoo", "tir"])
def test_a_stopped_run_resumes_to_the_unbroken_result(preset, tmp_path):
    options = {"preset": preset, "generations": 40, "checkpoint": tmp_path / "state"}
    seed = quick(*rough(), **options, seed=None, callback=lambda s: s.generation == 17).seed
    resumed = quick(*rough(), **options, seed=None, n_threads=2)
    assert resumed == quick(*rough(), preset=preset, generations=40, seed=seed)


def test_sigkill_during_a_write_loses_nothing(tmp_path):
    path = tmp_path / "state"
    code = f"""
import os, samples, tirc._search.checkpoint
tirc._search.checkpoint.SHORTEST_INTERVAL = tirc._search.checkpoint.WORK_PER_WRITE = 0
writes = iter(range(10 if os.name == "nt" else 20, -1, -1))  # of the file, and on POSIX its folder
os.fsync = lambda descriptor: next(writes) or os.kill(os.getpid(), samples.KILL)
samples.quick(*samples.rough(), checkpoint={str(path)!r})
"""
    assert abs(subprocess.run(python_command(code), cwd=tmp_path).returncode) == KILL
    seen = []
    resumed = quick(*rough(), checkpoint=path, callback=lambda s: seen.append(s.generation))
    assert (seen[0], resumed) == (10, quick(*rough()))


@pytest.mark.parametrize(
    ("data", "options", "name"),
    [
        (rough(seed=1), {}, "data"),
        (rough(), {"sample_weight": np.arange(1, 301)}, "data"),
        (rough(), {"seed": 1}, "seed"),
        (rough(), {"population": 99}, "population"),
        (rough(), {"preset": "tir"}, "preset"),
        (rough(), {"generations": 2}, "generations"),
        (rough(), {"guesses": [Model([Term("id", {0: 1})])]}, "guesses"),
    ],
)
def test_a_checkpoint_of_another_run_is_refused_and_kept(data, options, name, tmp_path):
    path = tmp_path / "state"
    quick(*rough(), checkpoint=path)
    saved = path.read_bytes()
    with pytest.raises(ValueError, match=f"does not match this call: .*{name}"):
        quick(*data, checkpoint=path, **options)
    assert path.read_bytes() == saved


def test_a_missing_folder_is_reported_before_the_search(tmp_path):
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        quick(*rough(), checkpoint=tmp_path / "no" / "state", callback=lambda search: 1 / 0)


def test_a_cut_first_population_is_not_saved(tmp_path):
    options = {"population": 3000, "generations": 2, "checkpoint": tmp_path / "state"}
    options["preset"] = "tir-plus"
    assert quick(*rough(10_000), **options, max_time=0).stop_reason == "max_time"
    assert quick(*rough(10_000), **options) == quick(
        *rough(10_000), **options | {"checkpoint": None}
    )


def test_a_failed_last_write_does_not_lose_the_result(tmp_path):
    (folder := tmp_path / "gone").mkdir()
    with pytest.warns(UserWarning, match="checkpoint could not be written"):
        result = quick(
            *rough(), checkpoint=folder / "state", callback=lambda _: shutil.rmtree(folder, True)
        )
    assert result == quick(*rough())


def test_the_next_save_removes_what_a_killed_one_left(enzyme_result, tmp_path, monkeypatch):
    def die(*_, **__):
        raise SystemExit

    for name in ("law.json", "other.json"):
        with monkeypatch.context() as patched, pytest.raises(SystemExit):  # noqa: PT012
            patched.setattr("os.fsync", die)
            patched.setattr("pathlib.Path.unlink", lambda *_, **__: None)
            enzyme_result.save(tmp_path / name)
    assert len(list(tmp_path.glob(".tirc-*.tmp"))) == 2
    enzyme_result.save(tmp_path / "law.json")
    assert len(list(tmp_path.glob(".tirc-*.tmp"))) == 1
