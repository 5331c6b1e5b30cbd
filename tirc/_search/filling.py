"""Fits a form's fillings to the rows, and shows each part what the others leave for it."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain, compress, count
from typing import NamedTuple

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset, Schema
from .._data.frames import default_names
from .._expr import tree as trees
from .._expr.folding import Folded, folded
from .._expr.printing import to_text
from .._expr.tree import Expression, Node, column, constant, in_reading_order
from .._fitting.conventions import conventional
from .._fitting.estimation import check_finite
from .._fitting.fit import Fit
from .._fitting.jumps import with_located_jumps
from .._fitting.label_starts import best_optimum
from .._fitting.labelling import constants_nats
from .._fitting.residuals import unit_rows
from .._fitting.snapping import refined
from .._fitting.solver import CLEARLY_INDEPENDENT, Solution, Solver, nats_lost
from .._fitting.tables import by_groups
from .._results.selection import TIED_NATS
from .finish import Finish
from .forms import Filling, Form
from .price import plain_terms, structure_nats
from .proposal import Contender, Proposal

DAMPING = 1e-6  # of the mean squared slope; a row where a part hardly counts keeps its value


class Trial(NamedTuple):
    """A filling that has been fitted by least squares."""

    filling: Filling
    fit: Fit
    solution: Solution
    nats: float  # roughly


class Filler:
    """Fits, shares and scores the fillings of one form on one sample."""

    def __init__(self, form: Form, finish: Finish, guide: Filling | None) -> None:
        """Weights the rows as the loss asks at the predictions of the `guide`, if there is one."""
        self.form, self.finish, self.view = form, finish, finish.draft.first_view
        if guide:
            predictions, loss = self.values(form.tree, guide)[0], finish.loss
            working = None if loss.is_counted else loss.working(finish.sample, predictions)
            view = working.applied_to(finish.sample) if working else None
            self.view = view or loss.view(finish.sample, predictions)

    @quietly
    def first_trials(self) -> list[Trial]:
        """Fits the form with parts that are constant, linear, exponential or power laws."""
        form, found = self.form, []
        own = (0.0,) * len(form.names)
        for shapes in zip(*(_first_shapes(len(call.children)) for call in form.calls), strict=True):
            prices = [
                structure_nats(plain_terms(shape), len(call.children))[0]
                for shape, call in zip(shapes, form.calls, strict=True)
            ]
            filling = Filling(own, (True,) * len(form.names), shapes, (*prices,))
            blank = Expression(form.filled(form.tree, filling), (0.0,) * form.starts(filling)[-1])
            solver = Solver(blank, self.view.thinned(limits.JUDGED_ROWS))
            matrix = np.array([best_optimum(solver, [""] * solver.count, {}).values])
            found.append(self.reshared(self.fitted(form.with_matrix(filling, matrix))))
        check_finite(min(found, key=lambda trial: trial.nats).solution)
        return found

    def values(
        self, node: Node, filling: Filling, probed: int | None = None
    ) -> tuple[Floats, Floats]:
        """Returns a filled node's values, and its gradient by each constant and then the probe."""
        matrix = np.pad(self._matrix(filling), [(0, 0), (0, 1)])
        tree, is_own = self.form.filled(node, filling, probed), np.ptp(matrix, axis=0) > 0
        fold = Folded(tree, self.view.schema.group_codes, is_own, np.zeros(0, np.intp), matrix)
        return fold.with_gradient(matrix, self.view.X)

    def _matrix(self, filling: Filling) -> Floats:
        """Returns the filling's constants in a row for each group."""
        matrix = self.form.matrix(filling)
        return np.resize(matrix, (len(self.view.schema.groups) or 1, matrix.shape[1]))

    @quietly
    def part_rows(self, filling: Filling, index: int) -> Dataset:
        """Returns the least-squares problem that the form, linearised, sets for one part.

        If the form F has the slope F′ by the part f, the targets are f + (y − F)/F′, and the
        weights F′².
        """
        call = self.form.calls[index]
        *X, part = (self.values(node, filling)[0] for node in (*call.children, call))
        predictions, slopes = self.values(self.form.tree, filling, index)
        unit = np.abs(slopes[-1]).max() or 1.0
        squares = np.square(slope := slopes[-1] / unit)
        squares += DAMPING * np.average(squares, weights=self.view.weights) or 1.0
        targets = part + (self.view.y - predictions) / unit * slope / squares
        columns, targets = (np.nan_to_num(a, posinf=0, neginf=0) for a in (np.array(X).T, targets))
        rows = Dataset(columns, targets, self.view.weights, schema=Schema(default_names(len(X))))
        return rows.reweighted(squares)

    @quietly
    def fitted(self, filling: Filling) -> Trial:
        """Fits all constants of the filled form together, by least squares."""
        form, view, matrix = self.form, self.view, self._matrix(filling)
        tree, taken = form.filled(form.tree, filling), {*form.names, *view.schema.names}
        free = (f"c{i}" for i in count() if f"c{i}" not in taken)
        order = trees.indices(tree, "constant")
        names = dict(enumerate(form.names)) | {i: next(free) for i in order if i >= len(form.names)}
        listed = [names.get(i, "") for i in range(matrix.shape[1])]
        unshared = {*compress(form.names, np.logical_not(filling.is_shared))}
        fit = Fit.unfitted(Expression(tree, (*matrix[0],)), view.schema, listed)
        fit = by_groups(fit, {*names.values()} - unshared)
        fold = folded(fit.expression.tree, view.schema.group_codes)
        start = Expression(fit.expression.tree, (*fold.values(matrix[: len(fold.indices), order]),))
        solution = with_located_jumps(refined(start, view, self.finish.draft.boxes))
        matrix[:, order], own = fold.matrix(solution.values), int(fold.is_own.sum())
        nats = nats_lost(solution.error, 1, view) + sum(filling.prices)
        nats += constants_nats(len(order) - own if own else solution.rank, own, view)
        filling = form.with_matrix(filling, matrix)
        return Trial(filling, fit.with_values(solution.values), solution, nats)

    def reshared(self, trial: Trial) -> Trial:
        """Shares each of the form's own constants among the groups or not, whichever is cheaper."""
        for index in range(len(self.form.names) if self.view.schema.groups else 0):
            matrix, flags = self._matrix(trial.filling), [*trial.filling.is_shared]
            matrix[:, index], flags[index] = np.median(matrix[:, index]), not flags[index]
            other = self.form.with_matrix(trial.filling._replace(is_shared=(*flags,)), matrix)
            trial = min(trial, self.fitted(other), key=lambda each: each.nats)
        return trial

    @quietly
    def finished(self, trial: Trial) -> tuple[Contender, Filling] | None:
        """Scores a trial after holding each constant of a part that only repeats others.

        Such a constant is held at 0 if it is added, or at ±1. An added number that a constant
        can take over is dropped.
        """
        while trial.nats < math.inf:
            repeats = trial.solution.independence < CLEARLY_INDEPENDENT
            held = self._with_one_held(trial.filling) if repeats else ()
            for other in map(self.fitted, chain(held, _with_one_number_less(trial.filling))):
                if nats_lost(other.solution.error, trial.solution.error, self.view) < TIED_NATS:
                    trial = other
                    break
            else:
                break
        return self.scored(trial)

    @quietly
    def scored(self, trial: Trial) -> tuple[Contender, Filling] | None:
        """Finishes a trial, and returns it with its filling under the loss and the constraints."""
        form, (filling, fit, solution, _), schema = self.form, trial, self.view.schema
        order = trees.indices(form.filled(form.tree, filling), "constant")
        first = folded(fit.tree, schema.group_codes).indices[0]
        varied = (constant(int(i)) for i in first if fit.parameters[i].vary)
        leaves = dict(zip(order, varied, strict=True))
        parts = [
            (to_text(call, schema.columns, form.names), trees.replaced(tree, "constant", leaves))
            for call in form.calls
            if {*trees.indices(tree := form.filled(call, filling), "constant")} <= leaves.keys()
        ]
        fit, price = fit.with_values(conventional(solution, fit.names).values), sum(filling.prices)
        if not (found := self.finish(Proposal(fit, price, price, parts=parts))):
            return None
        matrix = self._matrix(filling)
        matrix[:, order] = folded(fit.expression.tree, schema.group_codes).matrix(found.fit.values)
        return found, form.with_matrix(filling, matrix)

    def _with_one_held(self, filling: Filling) -> Iterator[Filling]:
        """Yields the filling with each of its parts' constants held in turn.

        The other constants move so that the predictions stay, if they can.
        """
        form, matrix = self.form, self._matrix(filling)
        slopes = self.values(form.tree, filling)[1][:-1]
        by_ratio = slopes * matrix[self.view.group_codes].T
        for plain in (0, 1, -1):
            for part, (tree, values) in reversed([*enumerate(filling.parts)]):
                added = [t.index for t in trees.parts(tree, "sum") if t.kind == "constant"]
                for index in range(len(values)) if plain else added:
                    at = form.starts(filling)[part] + index
                    if plain:
                        powers, ratio = _shares(by_ratio, at), plain / (values[index] or plain)
                        moved = matrix * abs(ratio) ** -powers * np.sign(ratio) ** np.rint(powers)
                    else:
                        moved = matrix + _shares(slopes, at) * values[index]
                    other = form.with_matrix(filling, moved)
                    held = _held(other.parts[part], index, plain)
                    yield other.with_part(part, held, filling.prices[part])


def best_trials(trials: Iterable[Trial], most: int) -> list[Trial]:
    """Returns the `most` likeliest trials, and then the others' Pareto front of size and error."""
    finite = sorted((t for t in trials if t.nats < math.inf), key=lambda trial: trial.nats)
    front, least = [], math.inf
    for trial in sorted(finite[most:], key=lambda each: (each.fit.size, each.solution.error)):
        if trial.solution.error < least:
            front.append(trial)
            least = trial.solution.error
    return finite[:most] + front


def _first_shapes(arguments: int) -> list[Expression]:
    """Returns a constant, a linear, an exponential and a power law of so many arguments."""
    slopes = [trees.product([constant(i + 1), column(i)]) for i in range(arguments)]
    powers = [trees.power(column(i), constant(i + 1)) for i in range(arguments)]
    shapes = [
        trees.total([constant(0), *slopes]),
        trees.product([constant(0), trees.call("exp", trees.total(slopes))]),
        trees.product([constant(0), *powers]),
    ]
    values = (0.7,) * (arguments + 1)
    return [Expression(constant(0), (1.0,)), *(Expression(shape, values) for shape in shapes)]


def _with_one_number_less(filling: Filling) -> Iterator[Filling]:
    """Yields the filling without each term of a part that is a mere number, such as 1 or exp(1)."""
    for index, (tree, values) in enumerate(filling.parts):
        for term in (terms := trees.parts(tree, "sum")) if tree != trees.ZERO else ():
            if not (trees.contains(term, "column") or trees.contains(term, "constant")):
                rest = Expression(trees.total(each for each in terms if each != term), values)
                yield filling.with_part(index, rest, filling.prices[index])


def _shares(slopes: Floats, index: int) -> Floats:
    """Returns the coefficients with which the other rows of a gradient make up this one."""
    others, sizes = np.nan_to_num(unit_rows(slopes), posinf=0, neginf=0), np.abs(slopes).max(axis=1)
    own, others[index] = others[index].copy(), 0
    shares = np.linalg.lstsq(others.T, own, rcond=1e-9)[0]
    return np.where(np.abs(shares) > 1e-9, shares * sizes[index] / sizes, 0)


def _held(part: Expression, index: int, plain: float) -> Expression:
    """Returns the part with one constant replaced by a plain number."""
    tree = trees.replaced(part.tree, "constant", {index: trees.number(plain)})
    kept = (term for term in trees.parts(tree, "sum") if term != trees.ZERO)
    return in_reading_order(Expression(trees.total(kept), part.values))[0]
