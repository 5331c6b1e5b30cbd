"""The user's guesses, put on the data's own columns, or an error that says why they cannot be."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._data.inputs import are_placeholders
from .._data.reading import Data
from .._data.table import Table
from .._fit.driver import Solver
from .._fit.optimum import find_optimum
from .._fit.solving import check_finite
from .._formula.converting import with_conversions
from .._formula.parsing import parse
from .._formula.products import Product, from_expression
from .._formula.recognising import as_tir
from .._formula.tir import Tir, renumbered
from .._formula.tree import Expression, column, contains, indices, replaced
from .._model.formula import Formula
from .._model.model import Model, can_reach, term_text
from .._score.gaussian import Likelihood
from .presets import Settings

FITTED_ROWS = 2000  # on which a guess gets its first constants

Form = Tir | list[Product]


class Guess(NamedTuple):
    form: Form | None  # for the population, if the search can breed from it
    given: Expression | None = None  # unless it was a `Model`
    names: tuple[str, ...] = ()  # of its constants


def read_guesses(
    guesses: Sequence[Formula | str], data: Data, settings: Settings, likelihood: Likelihood
) -> tuple[Guess, ...]:
    found = []
    for place, guess in enumerate(guesses):
        try:
            found.append(_read(guess, data, settings, likelihood))
        except ValueError as error:
            raise ValueError(
                f"guess {place}, {guess!s:.200}, is invalid on this data: {error}"
            ) from None
    return tuple(found)


def _read(guess: Formula | str, data: Data, settings: Settings, likelihood: Likelihood) -> Guess:
    table, columns, is_linked = data.table, data.layout.columns, likelihood.is_linked
    if isinstance(guess, Model) and not is_linked:
        tir = renumbered(guess._tir, _match_columns(guess, columns))
        return Guess(_checked(tir, table, columns, settings))
    if isinstance(guess, str):
        (tree, names), start = parse(guess, columns), {}
        if not contains(tree, "column"):
            raise ValueError(f"it uses none of the columns, which are {list(columns[:20])}")
        if data.layout.units and settings.wide:
            tree = with_conversions(tree, data.layout.units, columns, names)
    else:
        places = {own: column(index) for own, index in _match_columns(guess, columns).items()}
        tree, names = replaced(guess._expression.tree, "column", places), guess._constant_names
        start = dict(enumerate(guess._expression.values))
    form: Form | None = None
    if not (settings.wide or is_linked):
        if (recognised := as_tir(tree)) is None:
            raise ValueError('it is not of the TIR form, so it needs preset="wide"')
        form = _checked(recognised, table, columns, settings)
    rows = likelihood.first_view(table.thinned(FITTED_ROWS))
    fit = find_optimum(Solver(Expression(tree, (0.0,) * len(names)), rows), start).fit
    check_finite(fit)
    return Guess(
        None if is_linked else form or from_expression(fit.expression), fit.expression, names
    )


def _checked(guess: Tir, table: Table, names: tuple[str, ...], settings: Settings) -> Tir:
    if max(len(guess.p), len(guess.q)) > settings.max_terms:
        raise ValueError(f"it has more terms than max_terms, which is {settings.max_terms}")
    if not can_reach(guess.g, table, settings.centred_regression):
        raise ValueError(f"y has values that its outer function {guess.g} cannot reach")
    for term in guess.p + guess.q:
        if not np.isfinite(_core.term_bounds(term._shape, table.box)).all():
            ranges = (
                f"{names[i]} runs from {table.box[i, 0]:g} to {table.box[i, 1]:g}"
                for i in term.exponents
            )
            raise ValueError(
                f"the term {term_text(term, names)} is undefined or infinite somewhere, "
                f"as {' and '.join(ranges)}"
            )
    return guess


def _match_columns(guess: Formula, names: tuple[str, ...]) -> dict[int, int]:
    """By name where the data has the guess's names, or both have real ones; else by position."""
    used, own = indices(guess._expression.tree, "column"), guess.feature_names and guess._names
    if isinstance(guess, Model):
        used = sorted({index for term in guess.p + guess.q for index in term.exponents})
    has_names = own is not None and set(own) <= set(names)
    if own is None or (not has_names and (are_placeholders(own) or are_placeholders(names))):
        if used and max(used) >= len(names):
            raise ValueError(f"it uses column {max(used)}, but X has {len(names)} columns")
        return {index: index for index in used}
    if missing := [own[index] for index in used if own[index] not in names]:
        raise ValueError(f"X is missing the columns {missing}")
    return {index: names.index(own[index]) for index in used}
