"""Whatever a search offers as a probability stays one, also far from its rows."""

import numpy as np
import pytest
from samples import quick


@pytest.mark.filterwarnings("ignore:far outside")
def test_no_rival_leaves_zero_to_one_beyond_the_rows():
    x = np.linspace(1, 5, 40)
    successes = np.random.default_rng(0).binomial(200, 0.1 * x)
    result = quick(x, successes, loss="binomial", trials=200)
    for formula in (*result.front, *(rival.formula for rival in result.shortlist)):
        chances = formula.predict([0.01, 12, 50, 1000])
        assert not ((chances < 0) | (chances > 1)).any(), formula
