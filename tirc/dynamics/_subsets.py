"""Finds the subsets of a matrix's columns that explain a target best for their price.

It is a beam search: the best subsets of each size grow by every further column. A subset carries
its own Cholesky factor, so trying all columns on it is one pass over them.
"""

from collections.abc import Iterator

import numpy as np

from .._data.arrays import Floats

# While terms are missing, costly ones stand in for them best. So the beam has this width for each
# *thrift*, which is how many more times the prices count.
WIDTH, THRIFTS, MOST_TERMS = 60, (0, 10, 1000), 7


def best_subsets(
    prices: Floats, columns: Floats, others: Floats, target: Floats, count: int
) -> Iterator[tuple[list[int], Floats]]:
    """Yields subsets with their weights, best first. The `others` are always fitted too.

    A subset pays its prices, and the log-likelihood of `count` values with an unknown noise.
    """
    lengths = np.linalg.norm(table := np.c_[others, columns, target], axis=0) + 1e-300
    others, table = np.hsplit(table / lengths, [len(others.T)])
    table -= others @ np.linalg.lstsq(others, table, rcond=1e-8)[0]
    gram, subsets, spent = table.T @ table, [frozenset[int]()], np.zeros(1)
    # For each subset: what is left of each column's square, and of its product with the target.
    squares, products, factors = gram.diagonal()[None], gram[-1:], np.zeros((1, 0, len(gram)))
    found = {subsets[0]: count / 2 * np.log(gram[-1, -1] + 1e-11)}
    for _ in range(min(MOST_TERMS, count - len(others.T) - 2)):
        errors = np.fmax(squares[:, -1:] - (products**2 / squares)[:, :-1], 0) + 1e-11
        costs = np.where(squares[:, :-1] > 1e-11, spent[:, None] + prices, np.inf)
        nats = count / 2 * np.log(errors) + costs
        best = np.ravel([np.argsort(nats + k * costs, axis=None)[:WIDTH] for k in THRIFTS])
        pairs = (divmod(k, len(prices)) for k in best[np.isfinite(costs.flat[best])].tolist())
        grown = {subsets[i] | {j}: (i, j) for i, j in pairs}
        subsets, (i, j) = [*grown], np.array([*grown.values()], int).reshape(-1, 2).T
        found |= zip(subsets, nats[i, j], strict=True)
        row = gram[j] - np.einsum("bk,bkc->bc", factors[i, :, j], factors[i])
        row /= np.sqrt(squares[i, j])[:, None]
        factors, spent = np.concatenate([factors[i], row[:, None]], axis=1), costs[i, j]
        squares, products = squares[i] - row**2, products[i] - row * row[:, -1:]
    for chosen in map(sorted, sorted(found, key=found.__getitem__)):
        weights = np.linalg.lstsq(gram[np.ix_(chosen, chosen)], gram[chosen, -1], rcond=None)[0]
        yield chosen, weights * lengths[-1] / lengths[len(others.T) :][chosen]
