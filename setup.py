"""Builds the Cython modules. Everything else is in pyproject.toml."""

import os
import re
import sys
from importlib import resources
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

GENERATED = Path("build/generated")
UNSAFE = re.compile(
    r"-Ofast|-f(fast-math|unsafe-math-optimizations|(associative|reciprocal)-math|finite-math-only"
    r"|no-honor-\w+|no-signed-zeros|approx-func|fp-model=(fast|aggressive))|[-/]fp:fast"
)
# CFLAGS takes the place of Python's own flags. Each of these is added unless CFLAGS speaks of it.
USUAL = {"-O3": r"(^|\s)-O", "-DNDEBUG": "NDEBUG", "-fwrapv": "wrapv"}


def compiler_flags() -> list[str]:
    """Returns the flags to add, and refuses any that would change the arithmetic."""
    for name in ("CC", "CFLAGS", "CPPFLAGS", "LDFLAGS", "LDSHARED", "CL", "_CL_"):
        if unsafe := UNSAFE.search(os.environ.get(name, "")):
            sys.exit(f"tirc would compute wrong numbers with {unsafe[0]}; take it out of {name}")
    if sys.platform == "win32":
        return ["/std:c11"]  # with it, MSVC's preprocessor follows the standard
    given = os.environ.get("CFLAGS", "")
    usual = [flag for flag, pattern in USUAL.items() if not re.search(pattern, given)]
    return ["-fno-math-errno", "-fno-trapping-math", *usual]


def declare_blas_int() -> None:
    """SciPy exports the integer type of its BLAS from where that may be 64 bits wide."""
    exported = (resources.files("scipy") / "linalg" / "cython_blas.pxd").read_text("utf-8")
    text = "ctypedef int blas_int\n"
    if re.search(r"\bblas_int\b", exported):
        text = "from scipy.linalg.cython_blas cimport blas_int\n"
    path = GENERATED / "blas_int.pxi"
    if not path.exists() or path.read_text() != text:
        GENERATED.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def has_new_declarations() -> bool:
    """Cython does not see that a module depends on the .pxd files that it imports relatively."""
    declared = [*Path("tirc").rglob("*.pxd"), *Path("tirc").rglob("*.h")]
    built = min((path.stat().st_mtime for path in Path("build/cython").rglob("*.c")), default=0)
    return any(path.stat().st_mtime > built for path in declared)


flags = compiler_flags()
declare_blas_int()
extensions = [
    Extension(
        ".".join(source.with_suffix("").parts),
        [source.as_posix()],
        include_dirs=["include", "tirc/_kernels"],
        libraries=["m"] if sys.platform == "linux" else [],
        extra_compile_args=flags,
    )
    for source in sorted(Path("tirc").rglob("*.pyx"))
]

setup(
    ext_modules=cythonize(
        extensions,
        build_dir="build/cython",
        force=has_new_declarations(),
        include_path=[GENERATED.as_posix()],
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
