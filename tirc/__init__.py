"""tirc finds formulas in data: ``print(tirc.evolve(X, y))``."""

from importlib.util import find_spec as _find_spec
from pathlib import Path as _Path
from types import MappingProxyType as _MappingProxyType
from typing import TYPE_CHECKING as _TYPE_CHECKING

if _find_spec("tirc._core") is None:
    raise ImportError(
        f"tirc's compiled modules are missing from {_Path(__file__).parent}. If that is a "
        "checkout, build it with `pip install -e .`, or run Python from another folder."
    )

from . import kernels
from ._formula.curves import CURVES as _CURVES
from ._formula.tir import Term
from ._model.comparison import compare
from ._model.fitting import fit
from ._model.formula import Formula
from ._model.loading import load
from ._model.model import Model
from ._model.result import Result
from ._run.evolve import evolve
from ._run.search import Search

if _TYPE_CHECKING:
    from .estimator import TIRClassifier as TIRClassifier
    from .estimator import TIRRegressor as TIRRegressor

__version__ = "0.1.0"
curves = _MappingProxyType({name: curve.text for name, curve in _CURVES.items()})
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
    """The folder that holds `tirc.h`."""
    package = _Path(__file__).parent
    installed = package / "include"
    return str(installed if installed.is_dir() else package.parent / "include")


def __getattr__(name: str) -> object:
    if name in ("TIRClassifier", "TIRRegressor"):
        from . import estimator

        return getattr(estimator, name)
    raise AttributeError(f"module 'tirc' has no attribute {name!r}")
