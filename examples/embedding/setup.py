"""Builds the two extensions: `python setup.py build_ext --inplace`. Neither links to tirc."""

from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

import tirc

setup(
    py_modules=[],
    ext_modules=[
        Extension("c_example", ["c_example.c"], include_dirs=[tirc.get_include()]),
        # Cython finds an installed tirc by itself; the path is for an editable install.
        *cythonize(
            "cython_example.pyx",
            include_path=[str(Path(tirc.__file__).parents[1])],
            build_dir="build",
        ),
    ],
)
