"""A *link* maps a mean to a scale on which it may be any number, as in a generalised linear model.

A search works on that scale, so every formula that it finds keeps a rate positive and a
probability between 0 and 1.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats
from .._expr.products import Call, Power, Product, Value
from .._expr.simplification import simplify


class Link(NamedTuple):
    linked: Callable[[Floats], Floats]  # from the means to the link's scale
    unlinked: Callable[[Floats], Floats]  # and back
    slopes: Callable[[Floats], Floats]  # the derivatives of `unlinked`, given the means
    unlinked_terms: Callable[[list[Product]], list[Product]]  # `unlinked` for a formula
    mean_range: tuple[float, float]

    def inside(self, means: Floats, margin: Floats | float) -> Floats:
        """Clips the means so that they keep this margin from the ends of their range."""
        low, high = self.mean_range
        return np.clip(means, low + margin, high - np.maximum(margin, 1e-15))


def _exponential_terms(terms: list[Product]) -> list[Product]:
    simplify(mean := [Product(powers=[Power(Call("exp", terms))])])
    return mean


def _log_odds(means: Floats) -> Floats:
    return np.log(means / (1 - means))


def _logistic(values: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-values)))


def _logistic_slopes(means: Floats) -> Floats:
    return means * (1 - means)


def _logistic_terms(terms: list[Product]) -> list[Product]:
    negated = [
        replace(term, coefficient=replace(term.coefficient, number=-term.coefficient.number))
        for term in terms
    ]
    odds_against = Product(powers=[Power(Call("exp", negated))])
    return [Product(powers=[Power(Call("id", [Product(), odds_against]), Value(-1))])]


IDENTITY: Link = Link(np.asarray, np.asarray, np.ones_like, list, (-math.inf, math.inf))
LOG: Link = Link(np.log, np.exp, np.asarray, _exponential_terms, (0, math.inf))
LOGIT: Link = Link(_log_odds, _logistic, _logistic_slopes, _logistic_terms, (0, 1))
