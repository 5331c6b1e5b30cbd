"""A row of totals is found beside columns that were not added up."""

import numpy as np
import pytest

import tirc


def with_total(column):
    return np.append(column, column.sum())


def test_serial_numbers_and_years_do_not_hide_the_totals():
    x, z = np.random.default_rng(0).uniform(1, 5, (2, 30))
    rows = np.arange(31)
    X = {"x": with_total(x), "z": with_total(z), "id": rows, "year": 2000 + rows, "day": rows % 7}
    with pytest.warns(UserWarning, match="totals"):
        formula = tirc.fit("a*x + b*z + c", X, with_total(2 * x + z + 3))
    assert formula.constants == pytest.approx({"a": 2, "b": 1, "c": 3})


def test_a_table_of_labels_alone_loses_its_totals():
    y = np.tile([1.0, 2.0], 15)
    with pytest.warns(UserWarning, match="totals"):
        formula = tirc.fit("a[site]", {"site": ["u", "v"] * 15 + ["Total"]}, with_total(y))
    assert formula.constants == pytest.approx({"a[u]": 1, "a[v]": 2})


@pytest.mark.filterwarnings("error")
def test_a_few_labels_may_add_up_by_chance():
    formula = tirc.fit("a[site]", {"site": [*"uuvvw"]}, [0.9, 1.1, 0.8, 1.2, 4])
    assert formula.constants["a[w]"] == pytest.approx(4)
