"""Fits a form's fillings to the rows, and shows each part what the others leave for it."""

import math
from collections.abc import Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset, Schema
from .._data.frames import default_names
from .._expr import tree as trees
from .._expr.printing import to_text
from .._expr.size import tree_size
from .._expr.tree import Expression, Node, column, constant, in_reading_order
from .._fitting.conventions import conventional
from .._fitting.estimation import check_finite
from .._fitting.fit import Fit
from .._fitting.groups import predictions_and_slopes, solver_for
from .._fitting.optimum import with_located_jumps
from .._fitting.residuals import unit_rows
from .._fitting.sharing import constants_nats
from .._fitting.solver import CLEARLY_INDEPENDENT, Solution, Solver, nats_lost
from .._fitting.tables import best_optimum
from .._results.selection import TIED_NATS
from .finish import Finish
from .forms import Filling, Form
from .price import plain_terms, structure_nats
from .proposal import Contender, Proposal

STEPS, TOLERANCE = 40, 1e-8
FIRST_ROWS = 1000  # on which the first fillings are fitted
DAMPING = 1e-6  # of the mean squared slope; a row where a part hardly counts keeps its value


class Trial(NamedTuple):
    """A filling that has been fitted by least squares."""

    filling: Filling
    solution: Solution
    nats: float  # roughly

    @property
    def size(self) -> int:
        return tree_size(self.solution.solver.tree)


class Filler:
    def __init__(self, form: Form, finish: Finish, guide: Filling | None) -> None:
        """The rows are weighted as the loss asks where the `guide` predicts them."""
        self.form, self.finish, self.view = form, finish, finish.draft.first_view
        if guide:
            predictions, loss = self.values(form.tree, guide)[0], finish.loss
            working = None if loss.is_counted else loss.working(finish.sample, predictions)
            view = working.applied_to(finish.sample) if working else None
            self.view = view or loss.view(finish.sample, predictions)

    @quietly
    def first_trials(self) -> list[Trial]:
        """With constant parts, linear ones, exponentials of those, and products of powers."""
        form, found = self.form, []
        own = (0.0,) * len(form.names) * (form.groups or 1)
        for shapes in zip(*(_first_shapes(len(call.children)) for call in form.calls), strict=True):
            prices = [
                structure_nats(plain_terms(shape), len(call.children))[0]
                for shape, call in zip(shapes, form.calls, strict=True)
            ]
            filling = Filling(own, (True,) * len(form.names), shapes, (*prices,))
            blank = Expression(form.filled(form.tree, filling), (0.0,) * form.starts(filling)[-1])
            solution = best_optimum(Solver(blank, self.view.thinned(FIRST_ROWS)), {})
            matrix = np.tile(solution.values, (form.groups or 1, 1))
            found.append(self.reshared(self.fitted(form.with_matrix(filling, matrix))))
        check_finite(min(found, key=lambda trial: trial.nats).solution)
        return found

    def values(
        self, node: Node, filling: Filling, probed: int | None = None
    ) -> tuple[Floats, Floats]:
        """On the rows, with a row of slopes for each constant, and a last one for the probe."""
        matrix = np.pad(self.form.matrix(filling), [(0, 0), (0, 1)])
        sharing = self.form.sharing(filling) + [True] * bool(self.form.groups)
        expression = Expression(
            self.form.filled(node, filling, probed), (*matrix.ravel().tolist(),)
        )
        values, slopes = predictions_and_slopes(expression, sharing, self.view)
        order = np.argsort(np.argsort(sharing, kind="stable")) if sharing else slice(None)
        return values, slopes.values[order]

    @quietly
    def part_rows(self, filling: Filling, place: int) -> Dataset:
        """If the form F has the slope F′ by the part f: targets f + (y − F)/F′, and weights F′²."""
        call = self.form.calls[place]
        *X, part = (self.values(node, filling)[0] for node in (*call.children, call))
        predictions, slopes = self.values(self.form.tree, filling, place)
        unit = np.abs(slopes[-1]).max() or 1.0
        squares = np.square(slope := slopes[-1] / unit)
        squares += DAMPING * np.average(squares, weights=self.view.weights) or 1.0
        targets = part + (self.view.y - predictions) / unit * slope / squares
        columns, targets = (np.nan_to_num(a, posinf=0, neginf=0) for a in (np.array(X).T, targets))
        rows = Dataset(columns, targets, self.view.weights, schema=Schema(default_names(len(X))))
        return rows.reweighted(squares)

    @quietly
    def fitted(self, filling: Filling) -> Trial:
        form, view, sharing = self.form, self.view, self.form.sharing(filling)
        matrix = form.matrix(filling)
        blank = Expression(form.filled(form.tree, filling), (*matrix[0].tolist(),))
        solver, start = solver_for(blank, sharing, view), (*matrix.ravel().tolist(),)
        guard = solver.pole_guard(start, *self.finish.draft.boxes)
        solution = with_located_jumps(solver, solver.refine(start, STEPS, TOLERANCE, guard))
        if not solution.error < math.inf:
            return Trial(filling, solution, math.inf)
        nats = nats_lost(solution.error, 1, view) + sum(filling.prices)
        spent = solver.count if sharing else solver.rank(solution)
        nats += constants_nats(sharing, view) if sharing else spent * math.log(len(view.y)) / 2
        filling = form.with_matrix(filling, np.reshape(solution.values, matrix.shape))
        return Trial(filling, solution, nats)

    def reshared(self, trial: Trial) -> Trial:
        """Each of the form's own constants is shared by the groups or not, whichever is cheaper."""
        for place in range(len(self.form.names) * bool(self.form.groups)):
            matrix, flags = self.form.matrix(trial.filling), [*trial.filling.is_shared]
            matrix[:, place], flags[place] = np.median(matrix[:, place]), not flags[place]
            other = self.form.with_matrix(trial.filling._replace(is_shared=(*flags,)), matrix)
            trial = min(trial, self.fitted(other), key=lambda each: each.nats)
        return trial

    @quietly
    def without_repeats(self, trial: Trial) -> Trial:
        """A part's constant that only repeats others is held: at 0 if it is added, or else at 1."""
        while trial.nats < math.inf and trial.solution.independence < CLEARLY_INDEPENDENT:
            for other in map(self.fitted, self._with_one_held(trial.filling)):
                if nats_lost(other.solution.error, trial.solution.error, self.view) < TIED_NATS:
                    trial = other
                    break
            else:
                break
        return trial

    @quietly
    def scored(self, trial: Trial) -> tuple[Contender, Filling] | None:
        """With the filling as it stands under the user's loss and constraints."""
        form, filling, schema = self.form, trial.filling, self.view.schema
        matrix, sharing = form.matrix(filling), form.sharing(filling)
        whole = Expression(form.filled(form.tree, filling), (*matrix[0].tolist(),))
        blank, order = in_reading_order(whole)
        taken = {name.partition("[")[0] for name in (*form.names, *schema.names)}
        free = (f"c{i}" for i in count() if f"c{i}" not in taken)
        names = tuple(form.names[i] if i < len(form.names) else next(free) for i in order)
        places = {former: constant(place) for place, former in enumerate(order)}
        parts = [
            (head, trees.replaced(tree, "constant", places))
            for call in form.calls
            for head, tree in [
                (to_text(call, schema.columns, form.names), form.filled(call, filling))
            ]
            if set(trees.indices(tree, "constant")) <= places.keys()
        ]
        solver = solver_for(
            blank, [sharing[i] for i in order if sharing], self.finish.draft.first_view
        )
        solution = conventional(solver.measure((*matrix[:, order].ravel().tolist(),)), names)
        proposal = Proposal(
            Fit(blank, names, schema), price := sum(filling.prices), price, parts=parts
        )
        if not (found := self.finish(proposal, solution)):
            return None
        matrix[:, order] = np.reshape(found.fit.values, (len(matrix), len(order)))
        return found, form.with_matrix(filling, matrix)

    def _with_one_held(self, filling: Filling) -> Iterator[Filling]:
        """The other constants move so that the predictions stay, if they can."""
        form, matrix = self.form, self.form.matrix(filling)
        slopes = self.values(form.tree, filling)[1][:-1]
        by_ratio = slopes * matrix[self.view.group_codes * bool(form.groups)].T
        for plain in (0, 1, -1):
            for place, (tree, values) in reversed([*enumerate(filling.parts)]):
                added = [t.index for t in trees.parts(tree, "sum") if t.kind == "constant"]
                for index in range(len(values)) if plain else added:
                    at = form.starts(filling)[place] + index
                    if plain:
                        powers, ratio = _shares(by_ratio, at), plain / (values[index] or plain)
                        moved = matrix * abs(ratio) ** -powers * np.sign(ratio) ** np.rint(powers)
                    else:
                        moved = matrix + _shares(slopes, at) * values[index]
                    other = form.with_matrix(filling, moved)
                    held = _held(other.parts[place], index, plain)
                    yield other.with_part(place, held, filling.prices[place])


def best_trials(trials: Iterable[Trial], most: int) -> list[Trial]:
    """The likeliest, and then those that no smaller one is as accurate as."""
    finite = sorted((t for t in trials if t.nats < math.inf), key=lambda trial: trial.nats)
    front, least = [], math.inf
    for trial in sorted(finite[most:], key=lambda each: (each.size, each.solution.error)):
        front += [trial] * (trial.solution.error < least)
        least = min(least, trial.solution.error)
    return finite[:most] + front


def _first_shapes(arguments: int) -> list[Expression]:
    slopes = [trees.product([constant(i + 1), column(i)]) for i in range(arguments)]
    powers = [trees.power(column(i), constant(i + 1)) for i in range(arguments)]
    shapes = [
        trees.total([constant(0), *slopes]),
        trees.product([constant(0), trees.call("exp", trees.total(slopes))]),
        trees.product([constant(0), *powers]),
    ]
    return [
        Expression(constant(0), (1.0,)),
        *(Expression(s, (0.7,) * (arguments + 1)) for s in shapes),
    ]


def _shares(slopes: Floats, place: int) -> Floats:
    """How much of each other row of slopes makes up this one."""
    others, sizes = np.nan_to_num(unit_rows(slopes), posinf=0, neginf=0), np.abs(slopes).max(axis=1)
    own, others[place] = others[place].copy(), 0
    shares = np.linalg.lstsq(others.T, own, rcond=1e-9)[0]
    return np.where(np.abs(shares) > 1e-9, shares * sizes[place] / sizes, 0)


def _held(part: Expression, index: int, plain: float) -> Expression:
    tree = trees.replaced(part.tree, "constant", {index: trees.number(plain)})
    kept = (term for term in trees.parts(tree, "sum") if term != trees.ZERO)
    return in_reading_order(Expression(trees.total(kept), part.values))[0]
