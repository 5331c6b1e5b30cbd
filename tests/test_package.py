"""The public names, the imports, and the examples in the docs."""

import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from matplotlib import pyplot
from samples import ROOT, brief_finish, run, run_python

import tirc

examples = SimpleNamespace(**runpy.run_path(str(ROOT / "docs" / "make_examples.py")))


def test_the_public_names():
    public = {name for name in vars(tirc) if not name.startswith("_")} - {"dynamics", "estimator"}
    assert public == {*tirc.__all__, "cython_kernels"}
    with pytest.raises(AttributeError, match="no attribute 'evolution'"):
        _ = tirc.evolution


def test_import_is_light():
    loaded = run_python("import tirc; print(*sys.modules)").split()
    assert not {
        "sklearn",
        "sympy",
        "matplotlib",
        "pandas",
        "tqdm",
        "distributed",
        "pint",
        "narwhals",
    } & set(loaded)


def test_a_missing_extra_is_named():
    code = """
sys.modules.update(sklearn=None, sympy=None, matplotlib=None, pint=None)
import tirc
result = tirc.evolve([1], [1])
for use in (lambda: tirc.TIRRegressor, result.best.to_sympy, result.plot,
            lambda: tirc.evolve([1], [1], y_units="m")):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    assert re.findall(r"pip install '?([a-z-]+)", run_python(code)) == [
        "scikit-learn", "sympy", "matplotlib", "pint",
    ]  # fmt: skip


def test_an_unbuilt_checkout_says_what_to_do(tmp_path):
    (tmp_path / "tirc").mkdir()
    shutil.copy(tirc.__file__, tmp_path / "tirc")
    command = [sys.executable, "-S", "-c", "import tirc"]
    assert b"pip install -e ." in subprocess.run(command, cwd=tmp_path, capture_output=True).stderr


def test_the_quickstart_finds_its_laws():
    output = run([sys.executable, ROOT / "examples" / "quickstart.py"])
    assert re.search(r"T = [\d.]+\*(sqrt\(a\*\*3\)|a\*\*1\.(5|499\d+))\n", output)
    assert re.search(r"v = [\d.]+\*S\*E/\([\d.]+ \+ (0\.\d+\*)?S \+ 0\.\d+\*I\)", output)
    assert re.search(r"x = [\d.]+\*exp\(-0\.[34]\d*\*t\)\*sin\(7\.[23]\d*\*t \+ [\d.]+\)\n", output)


@pytest.mark.filterwarnings("ignore:the pick is only the closest")
@pytest.mark.parametrize("page", examples.PAGES, ids=lambda page: page.stem)
@brief_finish(population=20, generations=3)
def test_the_examples_in_the_docs_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pyplot.Figure, "savefig", lambda *_: None)  # drawing is slow
    monkeypatch.setattr("tirc.dynamics._starts.HITS", 1)
    examples.with_fresh_outputs(page)
    pyplot.close("all")


def test_the_gallery_shows_every_script():
    page = ROOT / "docs" / "gallery" / "index.md"
    shown = [Path(match["script"]) for match in examples.EXAMPLE.finditer(page.read_text("utf-8"))]
    assert {(page.parent / script).resolve() for script in shown} == {
        *(ROOT / "examples" / "gallery").resolve().glob("*.py")
    }


def test_the_build_keeps_the_usual_flags_and_refuses_unsafe_ones(monkeypatch, tmp_path):
    built = {}
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "Cython.Build", SimpleNamespace(cythonize=lambda *_, **k: k))
    monkeypatch.setitem(sys.modules, "setuptools", SimpleNamespace(Extension=0, setup=built.update))
    monkeypatch.setenv("CFLAGS", "-g0")
    flags = runpy.run_path(ROOT / "setup.py")["flags"]
    assert sys.platform == "win32" or {"-O3", "-DNDEBUG", "-fwrapv"} <= {*flags}
    for flag in ("-Ofast", "-funsafe-math-optimizations", "-ffinite-math-only"):
        monkeypatch.setenv("CFLAGS", f"-g {flag}")
        with pytest.raises(SystemExit, match=f"{flag}; take it out of CFLAGS"):
            runpy.run_path(ROOT / "setup.py")
