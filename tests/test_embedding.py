"""The Cython and C surfaces: what downstream code compiles against must never change."""

import ctypes
import re
import shutil
import sys
import sysconfig
from pathlib import Path

import pytest
from samples import ROOT, run

import tirc
from tirc import cython_kernels
from tirc._expr.functions import CODES

EXAMPLES = ROOT / "examples" / "embedding"
HEADER = Path(tirc.get_include(), "tirc.h").read_text()
IN, OUT, SIZE, CODE = "double const *", "double *", "Py_ssize_t", "int const *"
TOKEN = "struct __pyx_t_4tirc_14cython_kernels_Token"
FIT = f"{OUT}, {OUT}, {OUT}"

# In the order of the table. Entries may be appended, and never changed.
SIGNATURES = {
    "terms_scratch": f"size_t ({SIZE})",
    "evaluate_terms": f"int ({IN}, {SIZE}, {SIZE}, {CODE}, {CODE}, {SIZE}, {OUT}, void *)",
    "fit_scratch": f"size_t ({SIZE})",
    "solve_ols": f"int ({IN}, {SIZE}, {SIZE}, {IN}, {IN}, {FIT}, int *, void *)",
    "fit_rational": f"int ({IN}, {IN}, {SIZE}, {SIZE}, {SIZE}, {IN}, {IN}, int, {FIT}, void *)",
    "ranking_scratch": f"size_t ({SIZE}, {SIZE})",
    "pareto_ranks": f"int ({IN}, {SIZE}, {SIZE}, {SIZE} *, void *)",
    "crowding_distance": f"int ({IN}, {SIZE}, {SIZE}, {SIZE} const *, {OUT}, void *)",
    "nsga2_select": f"int ({IN}, {SIZE}, {SIZE}, {SIZE}, {SIZE} *, void *)",
    "trees_scratch": f"size_t ({SIZE})",
    "tree_fault": f"{SIZE} ({TOKEN} const *, {SIZE}, {SIZE})",
    "evaluate_trees": (
        f"int ({IN}, {SIZE}, {SIZE}, {TOKEN} const *, {SIZE} const *, {SIZE}, {OUT}, void *)"
    ),
    "fit_trees": (
        f"int ({IN}, {SIZE}, {SIZE}, {IN}, {IN}, {TOKEN} *, {SIZE} const *, {SIZE}, int, int, "
        f"{OUT}, void *)"
    ),
}
STATUSES = ["OK", "BAD_ARGUMENT", "NOT_FINITE", "OUTSIDE_DOMAIN"]
FUNCTIONS = ["ID", "TANH", "SIN", "COS", "LOG", "EXP", "SQRT", "ATAN", "TAN"]
CONSTANTS = {name: code for names in (STATUSES, FUNCTIONS) for code, name in enumerate(names)}


class Table(ctypes.Structure):
    _fields_ = (("version", ctypes.c_int), *((name, ctypes.c_void_p) for name in SIGNATURES))


def capsule_pointer(capsule, name):
    """Fails unless the capsule has that name, which for Cython's is the signature."""
    prototype = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    return prototype(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, name.encode())


TABLE = Table.from_address(capsule_pointer(cython_kernels._C_API, "tirc.cython_kernels._C_API"))


def test_the_signatures_and_the_tables_layout_are_pinned():
    assert TABLE.version == 2
    assert set(cython_kernels.__pyx_capi__) == set(SIGNATURES)
    assert re.findall(r"\(\*(\w+)\)", HEADER) == list(SIGNATURES)
    for name, signature in SIGNATURES.items():
        assert getattr(TABLE, name) == capsule_pointer(cython_kernels.__pyx_capi__[name], signature)


def test_the_codes_are_pinned():
    declarations = Path(tirc.__file__).with_name("cython_kernels.pxd").read_text()
    for name, value in CONSTANTS.items():
        assert f"TIRC_{name} = {value}" in HEADER
        assert f" {name} = {value}\n" in declarations
        assert CODES.get(name.lower(), value) == value


@pytest.mark.parametrize("name", [name for name in SIGNATURES if SIGNATURES[name][:3] == "int"])
@pytest.mark.parametrize("size", [-1, 2])
def test_null_pointers_and_negative_sizes_are_a_status(name, size):
    kinds = SIGNATURES[name].removeprefix("int (").removesuffix(")").split(", ")
    arguments = [None if "*" in kind else ctypes.c_ssize_t(size) for kind in kinds]
    function = ctypes.CFUNCTYPE(ctypes.c_int)(getattr(TABLE, name))
    assert function(*arguments) == CONSTANTS["BAD_ARGUMENT"]


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = shutil.copytree(EXAMPLES, tmp_path_factory.mktemp("embedding") / "examples")
    run([sys.executable, "setup.py", "build_ext", "--inplace"], cwd=folder, CFLAGS="-O0")
    return lambda code: run([sys.executable, "-c", code], cwd=folder).strip()


def test_the_cython_example(built):
    code = """
import numpy as np, cython_example
X = np.asfortranarray(np.random.default_rng(0).uniform(1, 2, (101, 2)))
y = X[:, 0] + X[:, 1]
found = cython_example.monomial_error(X, y, np.array([2, -1], np.intc))
print(found / np.polyfit(X[:, 0] ** 2 / X[:, 1], y, 1, full=True)[1][0])
"""
    assert float(built(code)) == pytest.approx(1)


def test_the_c_example(built):
    code = """
import array, c_example
print(c_example.survivors(array.array("d", [5, 5, 1, 4, 2, 3, 4, 1, 3, 3]), 4))
"""
    assert built(code) == "[1, 3, 2, 4]"


def test_an_older_library_is_a_clear_error(built):
    code = """
import ctypes, tirc.cython_kernels
prototype = ctypes.PYFUNCTYPE(ctypes.POINTER(ctypes.c_int), ctypes.py_object, ctypes.c_char_p)
pointer = prototype(("PyCapsule_GetPointer", ctypes.pythonapi))
pointer(tirc.cython_kernels._C_API, b"tirc.cython_kernels._C_API")[0] = 0
try:
    import c_example
except ImportError as error:
    print(error)
"""
    assert "built for version 2 of tirc's C API, but the installed tirc has version 0" in built(
        code
    )


@pytest.mark.parametrize("compiler", ["cc -x c -std=c11", "c++ -x c++"])
def test_the_header_is_clean_c_and_cpp(compiler):
    if not shutil.which(compiler.split()[0]):
        pytest.skip(f"needs {compiler}")
    includes = ["-I", tirc.get_include(), "-isystem", sysconfig.get_path("include")]
    flags = ["-fsyntax-only", "-Wall", "-Wextra", "-Werror"]
    assert run([*compiler.split(), *flags, *includes, EXAMPLES / "c_example.c"]) == ""


@pytest.mark.parametrize("script", ["deap_multigene.py", "deap_trees.py", "islands.py"])
def test_the_host_programs_fit_their_data(script):
    assert float(run([sys.executable, EXAMPLES / script]).split("R2:")[1]) > 0.99
