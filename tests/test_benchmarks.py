"""The benchmark harness, on two tiny data sets of its own."""

import contextlib
import io
import json
import pkgutil
import runpy
import sys
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
import sympy
from samples import ROOT, brief_finish, enzyme, rough, run
from sklearn.model_selection import train_test_split

import tirc
from tirc._search.charges import Charges

SETS = {"1027_ESL": enzyme(80), "594_fri_c2_100_5": rough(60)}  # pmlb insists on its own names
LAWS = "name\tformula\tranges\nfeynman_law\tm*v**2/2\tm:1:5 v:1:5\n"
PRESETS = ["tirmoo", "tirmoo-select", "tirmoo-points"]

# Appended, so that an installed tirc comes before the checkout's; and on import, so that joblib's
# workers, which the tests share, start with it.
sys.path.append(str(ROOT))


def benchmark(module, *arguments):
    """In this process, which has the slow imports already."""
    with (
        patch.object(sys, "argv", [module, *map(str, arguments)]),
        contextlib.redirect_stdout(io.StringIO()) as output,
    ):
        pkgutil.resolve_name(f"benchmarks.{module}:main")()
    return output.getvalue()


def command(module, *arguments):
    code = f"import sys, runpy; sys.path.append({str(ROOT)!r}); "
    code += f"runpy.run_module('benchmarks.{module}', run_name='__main__', alter_sys=True)"
    return run([sys.executable, "-c", code, *map(str, arguments)])


def write_sets(folder, sets=SETS):
    for name, (X, y) in sets.items():
        (folder / name).mkdir()
        table = pd.DataFrame(X).assign(target=y)
        table.to_csv(folder / name / f"{name}.tsv.gz", sep="\t", index=False)


def test_srbench_records_reports_and_resumes(tmp_path):
    write_sets(tmp_path)
    published, out = tmp_path / "published.csv", tmp_path / "out"
    rows = "".join(f"Operon,{name},0.5,50,100\n" for name in SETS)
    published.write_text(f"algorithm,dataset,r2_test,model_size,seconds\n{rows}")
    arguments = [tmp_path, "--out", out, "--seeds", 1, "--generations", 2, "--published", published]
    assert "Operon (published)" in benchmark("srbench.__main__", *arguments, "--presets", *PRESETS)
    assert len(list(out.glob("fig*.png"))) == 5

    records = {path: path.read_text() for path in out.glob("*/*.json")}
    X, _, y, _ = train_test_split(*SETS["1027_ESL"], train_size=0.75, random_state=860)
    for preset in PRESETS:  # a shared run gives what the preset gives alone
        record = json.loads(records[out / preset / "1027_ESL-860.json"])
        alone = tirc.evolve(
            X, y, preset=preset, exponents=record["exponents"], seed=860, generations=2
        )
        assert record["r2_train"] == pytest.approx(alone.best.r2, abs=1e-6)

    lost = out / "tirmoo" / "1027_ESL-860.json"
    lost.unlink()
    benchmark("srbench.__main__", *arguments, "--presets", *PRESETS)
    assert json.loads(lost.read_text())["formula"] == json.loads(records.pop(lost))["formula"]
    assert all(path.read_text() == text for path, text in records.items())


@brief_finish(population=100)
def test_laws_scores_a_law(tmp_path):
    (tmp_path / "laws.tsv").write_text(LAWS)
    output = benchmark("laws", tmp_path / "laws.tsv", "--out", tmp_path / "out", "--noise", 0, 100)
    assert [line.split()[3] for line in output.splitlines()[-2:]] == ["1", "0"]


@pytest.mark.parametrize(("parts", "rows", "fewest_figures"), [("search", 60, 3), ("score", 16, 2)])
def test_ablation_leaves_parts_out_in_its_workers(tmp_path, parts, rows, fewest_figures):
    """The score's parts need few rows to change the pick."""
    write_sets(tmp_path, {"594_fri_c2_100_5": rough(rows)})
    options = "--sets", tmp_path, "--out", tmp_path / "out"
    table = benchmark("ablation", "tir-plus", parts, *options, "--jobs", 2)
    records = [json.loads(path.read_text()) for path in tmp_path.glob("out/*/*/594*.json")]
    assert all(record["method"] in table for record in records)
    assert len(records) >= 5
    assert len({record["figure"] for record in records}) >= fewest_figures


def test_the_srbench_adapter_gives_text_that_sympy_reads():
    adapter = runpy.run_path(str(ROOT / "benchmarks" / "srbench" / "regressor.py"))
    X, y = enzyme()
    est = adapter["est"].set_params(generations=20, random_state=0).fit(X, y)
    expression = sympy.sympify(adapter["model"](est, pd.DataFrame(X, columns=list("abcd"))))
    np.testing.assert_allclose(sympy.lambdify(list("abcd"), expression)(*X.T), est.predict(X))


@brief_finish(population=100)
def test_tables_are_judged_against_ridge_regression(tmp_path):
    X, y = enzyme(40)
    pd.DataFrame(X).add_prefix("x").assign(rate=y).to_csv(tmp_path / "enzyme.csv", index=False)
    (tmp_path / "index.tsv").write_text("name\ttarget\nenzyme\trate\n")
    assert "consensus" in benchmark("tables", tmp_path, "--out", tmp_path / "out", "--seeds", 1)
    (record,) = (tmp_path / "out").glob("*/*.json")
    assert json.loads(record.read_text())["pick"] < 0.5


def test_the_cross_validated_numbers_are_those_of_the_score():
    grid = pkgutil.resolve_name("benchmarks.measured.curves.GRID")
    assert all(getattr(Charges(), name) in values for name, values in grid.items())


def test_clear_data_are_judged_against_the_true_form(tmp_path):
    table = command("clear_data", "cell_means", "--first", 200, "--draws", 1, "--out", tmp_path)
    (record,) = tmp_path.glob("*/*.json")
    assert "and plain" in table
    assert json.loads(record.read_text())["ratio"] == pytest.approx(1, abs=0.05)
