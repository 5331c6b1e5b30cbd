"""The adapter that SRBench asks of a method. Like TIR, tirc runs there on unscaled data."""

import pandas as pd
import sympy

import tirc

est = tirc.TIRRegressor()
hyper_params = [{}]
eval_kwargs = {"scale_x": False, "scale_y": False}


def model(est: tirc.TIRRegressor, X: pd.DataFrame | None = None) -> str:
    """Text that SymPy reads, in the names of X's columns."""
    names = est.model_.feature_names
    wanted = getattr(X, "columns", names)
    symbols = {
        sympy.Symbol(old): sympy.Symbol(str(new)) for old, new in zip(names, wanted, strict=True)
    }
    return str(est.model_.to_sympy().xreplace(symbols))


def complexity(est: tirc.TIRRegressor) -> int:
    return est.model_.size
