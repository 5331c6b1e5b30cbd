"""tirc finds formulas in data: ``print(tirc.evolve(X, y))``.

`evolve` searches for a formula, and `fit` fits one that you write. All examples assume
``import numpy as np`` and ``import tirc``.

Attributes
----------
curves : mapping of str to str
    The text in `x` of over 60 curves, by name; see docs/formulas.md#standard-curves.
"""

from importlib import import_module as _import_module
from importlib.util import find_spec as _find_spec
from pathlib import Path as _Path
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _find_spec("tirc._core") is None:
    raise ImportError(
        f"tirc's compiled modules are missing from {_Path(__file__).parent}. If that is a "
        "checkout, build it with `pip install -e .`, or run Python from another folder."
    )

from . import kernels
from ._evolve import Search, evolve
from ._expr.curves import CURVES as _CURVES
from ._fit import fit
from ._results.comparison import compare
from ._results.formula import Formula
from ._results.frozen import Frozen as _Frozen
from ._results.model import Model, Term
from ._results.result import Result, load

if _TYPE_CHECKING:
    from .estimator import TIRClassifier as TIRClassifier
    from .estimator import TIRRegressor as TIRRegressor

__version__ = "0.2.0"
curves = _Frozen({name: curve.text for name, curve in _CURVES.items()})
# Without the estimators, so that `import *` does not need scikit-learn.
__all__ = [
    "Formula",
    "Model",
    "Result",
    "Search",
    "Term",
    "compare",
    "curves",
    "evolve",
    "fit",
    "get_include",
    "kernels",
    "load",
]


def get_include() -> str:
    """Finds the header for C and C++ programs.

    Returns
    -------
    str
        The folder that holds `tirc.h`.
    """
    package = _Path(__file__).parent
    installed = package / "include"
    return str(installed if installed.is_dir() else package.parent / "include")


def __getattr__(name: str) -> object:
    """Imports `dynamics` and the estimators on first use, since they are slow to import."""
    if name == "dynamics":
        return _import_module("tirc.dynamics")
    if name in ("TIRClassifier", "TIRRegressor"):
        from . import estimator

        return getattr(estimator, name)
    raise AttributeError(f"module 'tirc' has no attribute {name!r}")
