"""Gives a formula's coefficients a value for each label, wherever the evidence pays for that."""

import math
import statistics
from collections.abc import Container, Iterator, Sequence

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._expr.evaluation import evaluate_with_gradient
from .._expr.products import (
    Product,
    Value,
    calls,
    copied,
    sums,
    table_power,
    tables_of,
    to_expression,
)
from .._expr.size import tree_size
from .._fitting.residuals import unit_rows
from .._fitting.snapping import fit_products
from .._programs import orthonormalise

MOST_TABLES = 8
ROUGH_STEPS = 4  # of the fit after each table; the caller fits to the end


def varying_codes(data: Dataset) -> dict[int, int]:
    """The columns of codes that have several labels, and how many each."""
    varying = data.varying_columns
    return {i: len(each.labels) for i, each in data.schema.coded.items() if i in varying}


@quietly
def label(
    terms: list[Product], data: Dataset, boxes: Sequence[Floats], max_size: int
) -> list[float]:
    """In place, and one coefficient after another. Returns the nats of each choice."""
    counts, nats = varying_codes(data), []
    for _ in range(MOST_TABLES):
        gain, place, codes = max(_gains(terms, data), default=(0, 0, 0))
        if gain <= (price := math.log(1 + len(slots := _slots(terms)) * len(counts)) + 1):
            break
        add_table(*_slots(trial := copied(terms))[place], codes, counts[codes])
        if tree_size(to_expression(trial)[0].tree) > max_size:
            break
        add_table(*slots[place], codes, counts[codes])
        fit_products(terms, data, boxes, ROUGH_STEPS)
        nats.append(price)
    return nats


def add_table(addends: list[Product], term: Product, codes: int, count: int) -> None:
    """The term's coefficient becomes one. After another table, it has a baseline."""
    if not tables_of(term):
        values = [Value(term.coefficient.number, True) for _ in range(count)]
        term.coefficient, term.powers = Value(), [table_power(codes, values), *term.powers]
    elif len(term.powers) == 1:
        addends.append(
            Product(powers=[table_power(codes, [Value(0, i > 0) for i in range(count)])])
        )
    else:
        term.powers.append(table_power(codes, [Value(1, i > 0) for i in range(count)]))


def drop_tables(terms: list[Product], codes: Container[int]) -> None:
    """In place: each table of these categories becomes its mean."""
    for product, power, call in list(calls(terms)):
        if call.function == "table" and call.terms[0].powers[0].base in codes:
            mean = statistics.fmean(label.coefficient.number for label in call.terms[1:])
            product.coefficient = Value(product.coefficient.number * mean, True)
            product.powers.remove(power)


def _slots(terms: list[Product]) -> list[tuple[list[Product], Product]]:
    """The terms whose coefficient is fitted, or is a table; each with its sum."""
    return [
        (addends, term)
        for addends in sums(terms)
        for term in addends
        if term.coefficient.fitted
        or any(call.terms[1].coefficient.fitted for call in tables_of(term))
    ]


def _codes_in(addends: list[Product], term: Product) -> set[object]:
    """The categories that this coefficient already goes by."""
    is_offset = len(term.powers) == len(tables_of(term)) == 1
    alike = [each for each in addends if len(each.powers) == 1] if is_offset else [term]
    return {call.terms[0].powers[0].base for each in alike for call in tables_of(each)}


def _gains(terms: list[Product], data: Dataset) -> Iterator[tuple[float, int, int]]:
    """In nats, by the score test, for each slot and category."""
    slots = _slots(terms := copied(terms))
    taken, rows = [_codes_in(*slot) for slot in slots], len(data.y)
    spent = len(to_expression(terms)[1])
    for _, _, call in calls(terms):
        for each in call.terms if call.function == "table" else ():
            each.coefficient.fitted = False
    for addends, term in slots:
        if len(term.powers) == len(tables_of(term)) == 1:  # another offset is added to this one
            addends.append(term := Product(Value(0)))
        term.coefficient.fitted = True
    expression, values = to_expression(terms)
    predictions, slopes = evaluate_with_gradient(expression, data.X)
    slopes = unit_rows(slopes if data.root_weights is None else slopes * data.root_weights)
    basis = np.vstack([slopes, data.residuals(predictions)])
    orthonormalise(basis, len(slopes))
    error, places = float(basis[-1] @ basis[-1]), {id(value): i for i, value in enumerate(values)}
    if not 0 < error < math.inf or data.is_exact(error):
        return
    for codes, count in varying_codes(data).items():
        order = np.argsort(labels := data.X[:, codes], kind="stable")
        starts, ordered = np.unique(labels[order], return_index=True)[1], basis[:, order]
        for place, (addends, term) in enumerate(slots):
            if codes in taken[place] or spent + count >= rows:
                continue
            moved = term if term.coefficient.fitted else addends[-1]
            slope = slopes[places[id(moved.coefficient)], order]
            sizes = np.add.reduceat(slope * slope, starts)
            explained = _explained(np.add.reduceat(ordered * slope, starts, axis=1), sizes)
            yield _evidence(explained / error, len(starts) - 1, rows - spent), place, codes


def _explained(products: Floats, sizes: Floats) -> float:
    """Of the squared residuals, by a value for each label.

    `products` are those of each label's slope with an orthonormal basis, and then the residuals.
    """
    scaled = np.where(sizes > 0, products / np.sqrt(sizes), 0)
    basis, pulls = scaled[:-1], scaled[-1]
    sizes, directions = np.linalg.eigh(np.eye(len(basis)) - basis @ basis.T)
    across = directions.T @ (basis @ pulls)
    return float(pulls @ pulls + (across**2 / sizes)[sizes > 1e-9].sum())


def _evidence(share: float, count: int, degrees: int) -> float:
    """For so many random effects of the likeliest size, which explain this share of the error."""
    rest = max(1 - share, 1e-15)
    ratio = share / count / rest * (degrees - count) if 0 < count < degrees else 0
    if ratio <= 1:
        return 0.0
    return -(degrees * math.log(rest * degrees / (degrees - count)) + count * math.log(ratio)) / 2
