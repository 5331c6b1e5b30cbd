"""A *proposal* is a formula that asks to compete, and a *contender* is one that has its score.

The populations, regressions, standard curves, guesses and forms each make proposals, and say in
them all that depends on where a formula came from. The finish then treats them alike.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from .._data.dataset import Dataset
from .._expr.products import Product
from .._expr.tree import Expression, Node
from .._fitting.fit import Fit
from .._fitting.priors import Prior
from .._fitting.shrinkage import Shrinkage
from .._results.selection import Candidate


class Proposal(NamedTuple):
    fit: Fit  # with its constants at their optimum by least squares
    price: float  # of choosing its structure, in nats
    # The part of the price that goes beyond main effects. None if nobody searched for the formula.
    bends: float | None = None
    priors: Callable[[Expression, Dataset], list[Prior]] | None = None  # that shrink its constants
    is_listed: bool = False  # it is as usual a law as the standard curves are
    curve: str | None = None  # the standard curve that it is
    log_nats: float = math.inf  # of a row, where it was fitted to the logarithm of y
    parts: Sequence[tuple[str, Node]] = ()  # of a form, each after its call
    terms: list[Product] | None = None  # on the searched scale, if it may be snapped
    rows: Dataset | None = None  # to which it was fitted, if those are weighted in another way


@dataclass(frozen=True, kw_only=True)
class Contender(Candidate):
    proposal: Proposal = field(compare=False)
    shrinkage: Shrinkage = field(default_factory=Shrinkage, compare=False)
