"""Puts the user's guesses on the data's own columns, or says why one cannot be used."""

import math
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from .. import _core
from .._data.dataset import Dataset, Schema
from .._data.frames import are_placeholders
from .._expr.definitions import definitions_in
from .._expr.dimensions import with_conversions
from .._expr.parsing import parse
from .._expr.printing import text_symbol, to_text
from .._expr.tir import Tir, as_tir, renumbered, term_tree, used_columns
from .._expr.tree import Expression, column, contains, indices, replaced
from .._fitting.conventions import conventional
from .._fitting.estimation import check_finite
from .._fitting.fit import Fit
from .._fitting.label_starts import best_optimum
from .._fitting.loss import Loss
from .._fitting.solver import Solver
from .._fitting.tables import pooled, with_baselines
from .._fitting.tir_weights import can_reach, started
from .._fitting.typed import check_nonlinear
from .._results.formula import Formula, fit_of
from .settings import SCOUTED_ROWS, Settings


class Guess(NamedTuple):
    """A formula from which the user wants the search to start."""

    fit: Fit  # as it was given, with its first constants
    tir: Tir | None  # the same formula, if it is of that form
    is_model: bool  # it was given as one


def read_guesses(
    guesses: Sequence[Formula | str], data: Dataset, settings: Settings, loss: Loss
) -> tuple[Guess, ...]:
    """Reads each guess, or raises an error that names the invalid one."""
    found = []
    for index, guess in enumerate(guesses):
        try:
            found.append(_read(guess, data, settings, loss))
            _check_size(found[-1].fit.size, settings)
        except ValueError as error:
            message = f"guess {index}, {guess!s:.200}, is invalid on this data: {error}"
            raise ValueError(message) from None
    return tuple(found)


def _read(guess: Formula | str, data: Dataset, settings: Settings, loss: Loss) -> Guess:
    """Puts one guess on the data's columns, and fits its first constants."""
    columns, rows = data.schema.columns, loss.first_view(data.thinned(SCOUTED_ROWS))
    # A formula with a category is read from its text, since the labels may be others here.
    if isinstance(guess, str) or fit_of(guess).columns & fit_of(guess).schema.coded.keys():
        known = {} if isinstance(guess, str) else guess.constants
        text = guess if isinstance(guess, str) else fit_of(guess).write(fit_of(guess).common_tree)
        defined = [*settings.definitions]
        defined += [] if isinstance(guess, str) else definitions_in(fit_of(guess).tree)
        tree, names = parse(text, data.schema, known, defined)
        check_nonlinear(tree, names)
        if not contains(tree, "column"):
            raise ValueError(f"it uses none of the columns, which are {list(columns[:20])}")
        _check_categories(indices(tree, "column"), data.schema)
        if data.schema.units and settings.wide:
            tree = with_conversions(tree, data.schema.units, columns, names)
    else:
        given = pooled(fit_of(guess), fit_of(guess).tables_of(fit_of(guess).schema.group_codes))
        moved = _match_columns(given, columns)
        _check_categories(moved.values(), data.schema)
        if given.tir and not loss.is_counted:
            tir = _checked(Tir.blank(renumbered(given.tir.structure, moved)), data, settings)
            return Guess(Fit.unfitted(started(tir, rows, True).expression, data.schema), tir, True)
        tree = replaced(given.tree, "column", {old: column(new) for old, new in moved.items()})
        names, known = (*given.slots.values(),), {p.name: p.value for p in given.parameters}
    form = as_tir(Expression(tree, generic_values(len(names))))
    if not (settings.wide or loss.is_counted):
        if form is None:
            raise ValueError('it is not of the TIR form, so it needs the default preset, or "wide"')
        _checked(form, data, settings)
    fit = with_baselines(Fit.unfitted(Expression(tree, (0.0,) * len(names)), data.schema, names))
    start = {i: known[each.full_name] for i, each in enumerate(fit.free) if each.full_name in known}
    check_finite(solution := best_optimum(Solver(fit.expression, rows), fit.names, start))
    fit = fit.with_values(conventional(solution, fit.names, start).values)
    return Guess(fit, None if loss.is_counted else form, False)


def generic_values(count: int) -> tuple[float, ...]:
    """Returns constants that all differ, so that no two terms cancel."""
    return tuple(1 + 1 / (i + math.pi) for i in range(count))


def _check_categories(used: Collection[int], schema: Schema) -> None:
    """Refuses a guess that uses a category's codes as numbers."""
    for name, sources, labels, is_coded in schema.categories:
        if len(sources) == 1 and sources[0] in used:
            factors = f"write its 0/1 factors, such as {text_symbol(f'{name}[{labels[-1]}]')}"
            table = f"give each label a constant, as in a[{text_symbol(name)}], or "
            remedy = table + factors if is_coded else factors
            raise ValueError(
                f"it uses the category {name!r} as a number; {remedy}, "
                "or give the column as numbers"
            )


def _check_size(size: int, settings: Settings) -> None:
    if size > settings.max_size:
        raise ValueError(f"its size is {size}, and max_size is {settings.max_size}")


def _checked(guess: Tir, data: Dataset, settings: Settings) -> Tir:
    """Returns a guess of the TIR form, or raises if the search could not hold it."""
    _check_size(guess.size, settings)
    if max(len(guess.p), len(guess.q)) > settings.max_terms:
        raise ValueError(f"it has more terms than max_terms, which is {settings.max_terms}")
    if not can_reach(guess.g, data, settings.centred_regression):
        raise ValueError(f"y has values that its outer function {guess.g} cannot reach")
    names = data.schema.columns
    for shape in guess.p + guess.q:
        if not np.isfinite(_core.term_bounds(shape, data.box)).all():
            ranges = (
                f"{names[i]} runs from {data.box[i, 0]:g} to {data.box[i, 1]:g}"
                for i in used_columns([shape])
            )
            raise ValueError(
                f"the term {to_text(term_tree(shape), names)} is undefined or infinite somewhere, "
                f"as {' and '.join(ranges)}"
            )
    return guess


def _match_columns(guess: Fit, names: tuple[str, ...]) -> dict[int, int]:
    """Maps the guess's columns to the data's.

    They match by name where the data has the guess's names, or both have real ones, and otherwise
    by position.
    """
    used, given = indices(guess.tree, "column"), guess.schema.columns
    if guess.tir:  # a column may cancel in the tree
        used = used_columns(guess.tir.p + guess.tir.q)
    has_names = guess.schema.is_named and set(given) <= set(names)
    if not has_names and (are_placeholders(given) or are_placeholders(names)):
        if used and max(used) >= len(names):
            raise ValueError(f"it uses column {max(used)}, but X has {len(names)} columns")
        return {index: index for index in used}
    if missing := [given[index] for index in used if given[index] not in names]:
        raise ValueError(f"X is missing the columns {missing}")
    return {index: names.index(given[index]) for index in used}
