"""Two more peers, with their authors' settings. Each is imported only when it is asked for."""

from collections.abc import Callable

import numpy as np

Predict = Callable[[np.ndarray], np.ndarray]


def fit_rils_rols(X: np.ndarray, y: np.ndarray, seed: int, fits: int) -> Predict:
    """With the package's defaults."""
    from rils_rols.rils_rols import RILSROLSRegressor

    regressor = RILSROLSRegressor(max_fit_calls=fits, random_state=seed)
    regressor.fit(X, y)
    return regressor.predict


def fit_eggp(X: np.ndarray, y: np.ndarray, seed: int, generations: int) -> Predict:
    """With the settings of its README's example. It takes no seed."""
    from eggp import EGGP

    operators = "add,sub,mul,div,power,exp,log"
    regressor = EGGP(gen=generations, nTournament=5, pc=0.8, pm=0.2, nonterminals=operators)
    regressor.fit(X, y)
    return regressor.predict
