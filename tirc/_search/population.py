"""Wraps one compiled population, and translates between its structures and the user's columns.

The engine holds a formula as a *structure* over its own variables (see `engine_rows.py`), and the
rest of tirc holds it as a sum of `Product`s over the columns.
"""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from .._data.arrays import Floats
from .._data.dataset import Dataset
from .._engines import COMPOUND, DEFINED, PRODUCT, VARIABLE, Engine
from .._expr.definitions import Definition, is_defined
from .._expr.functions import CODES, NAMES
from .._expr.origins import shifted
from .._expr.products import Call, Power, Product, Value, from_expression, to_expression, to_parts
from .._expr.tir import Structure, Tir, as_tir, renumbered, used_columns
from .._fitting.tir_weights import SLIGHT
from .engine_rows import EngineRows
from .guesses import Guess, generic_values
from .problem import Problem
from .proposal import Proposal
from .threads import default_threads, score_children
from .variables import Variable, search_variables

CACHE_BYTES = 128 * 2**20  # for all threads and populations together
MEMORY = 0.9  # the share of an advance that still counts a generation later


@dataclass
class Member:
    """An individual with its coefficients, in the user's columns."""

    population: "Population"
    structure: Structure
    coefficients: Sequence[float]
    loss: float

    @property
    def rows(self) -> Dataset:
        """Returns the rows of its population."""
        return self.population.sample

    @property
    def tir(self) -> Tir:
        """Returns its structure without weights. Its search must be held to the TIR form."""
        return Tir.blank(renumbered(self.structure, dict(enumerate(self.population.columns))))

    @cached_property
    def terms(self) -> list[Product]:
        """Returns its formula as a sum of products."""
        variables, defined = self.population.variables, self.population.settings.definitions
        terms = to_products(self.structure, self.coefficients, variables, defined)
        # Read again, what it made of a category's level joins its coefficients.
        has_levels = any(variable.levels for variable in variables)
        return from_expression(to_expression(terms)[0]) if has_levels else terms


class Population:
    """One compiled engine, with the rows and the variables that it searches."""

    def __init__(
        self,
        sample: Dataset,
        problem: Problem,
        first_equal: dict[int, int],
        threads: int | None,
        index: int,
        count: int,
        levels: Mapping[int, tuple[float, ...]],
    ) -> None:
        """Builds the population at `index` among the `count` that share the search's members.

        `first_equal` maps each column that may be used to the one that is searched for it, in the
        engine's order.
        """
        size = len(range(index, problem.settings.population, count)) or 1
        self.settings, self.sample = replace(problem.settings, population=size), sample
        self.is_linked = problem.assumptions.loss.is_counted
        self.columns = [column for column, first in first_equal.items() if column == first]
        variables = search_variables(self.columns, problem.data.box, self.settings.wide)
        variables = variables if self.settings.origins else variables[: len(self.columns)]
        self.variables = [each._replace(levels=levels.get(each.column, ())) for each in variables]
        indices = {column: index for index, column in enumerate(self.columns)}
        self.to_engine = {column: indices[first] for column, first in first_equal.items()}
        self.advances = [1.0, 1.0]  # of the front lately, by varied and by tuned children
        self.engine = Engine(
            EngineRows(sample, problem, self.variables),
            self.settings,
            threads or default_threads(len(sample.y), self.settings),
            CACHE_BYTES // count,
        )

    @property
    def tuned_share(self) -> float:
        """Returns the share of children to tune. They are dear, so they must earn it."""
        (varied, tuned), (least, most) = self.advances, self.settings.tuned_shares
        return min(max(tuned / (varied + tuned + 1), least), most)

    def breed_and_score(self, seed: int, generation: int, deadline: float) -> bool:
        """Breeds and scores the children, and returns False if the deadline came first.

        The members change only in `survive`.
        """
        self.engine.begin_generation(seed, generation, self.tuned_share)
        return score_children(self.engine, deadline)

    def survive(self) -> None:
        """Selects the next members, and notes which kind of child advanced the front."""
        self.engine.survive(replace=self.settings.generational)
        latest = zip(self.advances, self.engine.advances(), strict=True)
        self.advances = [MEMORY * former + new for former, new in latest]

    def admit(self, guesses: Sequence[Guess]) -> None:
        """Lets the guesses compete with the members, unless those are on the scale of a link."""
        structures = [] if self.is_linked else map(self._structure_of, guesses)
        self.admit_structures([structure for structure in structures if structure])

    def seed(self, regressions: Sequence[Proposal]) -> None:
        """Admits the regressions that have no more terms than a member may."""
        structures = (to_structure(each.terms or [], self.to_engine) for each in regressions)
        most = self.settings.max_terms
        if self.settings.wide:
            self.admit_structures([s for s in structures if s and len(s[1]) <= most])

    def admit_structures(self, structures: list[Structure]) -> None:
        """Scores the structures, a population's worth at a time, and lets them compete."""
        for start in range(0, len(structures), self.settings.population):
            self._score(structures[start : start + self.settings.population])
            self.engine.survive(replace=False)

    def restore(self, members: list[Structure], champions: list[Structure]) -> None:
        """Restores what the engine's `members` and `champions` returned."""
        self._score(champions)
        self.engine.survive(replace=True)
        self._score(members[: self.settings.population])
        self.engine.reinstate()

    def members(self) -> list[Member]:
        """Returns all members, in the engine's order."""
        return [Member(self, each[0], each[-1], 0) for each in self.engine.solved_members()]

    def front(self) -> list[Member]:
        """Returns the front and the members of lowest loss, with the lowest loss first."""
        entries = self.engine.front(self.settings.rivals)
        found = (Member(self, each[0], each[-1], each[3]) for each in entries)
        return sorted(found, key=lambda member: member.loss)

    def from_tir_search(self, structure: Structure, box: Floats) -> Structure:
        """Translates a member of a search in the TIR form, whose variables have other origins."""
        variables = search_variables(self.columns, box, wide=False)
        terms = structure[1] + structure[2]
        if not len(self.columns) <= max(used_columns(terms), default=0) < len(variables):
            return structure
        generic = generic_values(len(terms) + 2)
        tir = as_tir(to_expression(to_products(structure, generic, variables))[0])
        return renumbered(tir.structure, self.to_engine) if tir else structure

    def _structure_of(self, guess: Guess) -> Structure | None:
        """Returns a guess as the engine holds it, or None if the engine cannot."""
        if guess.tir and (guess.is_model or not self.settings.wide):
            return renumbered(guess.tir.structure, self.to_engine)
        terms = from_expression(guess.fit.expression)
        return to_structure(terms, self.to_engine, self.settings.definitions)

    def _score(self, structures: list[Structure]) -> None:
        self.engine.adopt(structures)
        score_children(self.engine, math.inf)


def to_products(
    structure: Structure,
    coefficients: Sequence[float],
    variables: Sequence[Variable],
    defined: Sequence[Definition] = (),
) -> list[Product]:
    """Translates a structure of the engine into a sum of products over the user's columns.

    The coefficients are the weights, the intercept and the denominator's constant.
    """
    g, p, q = structure
    *weights, intercept, constant = coefficients
    divisor = constant if abs(constant) > SLIGHT or not any(weights[len(p) :]) else weights[-1] or 1
    terms = [
        Product(Value(weight / divisor, True), _powers(term, variables, defined))
        for term, weight in zip(p + q, weights, strict=True)
    ]
    above = terms[: len(p)]
    if intercept:
        above.append(Product(Value(intercept / divisor, True)))
    if q:
        below = [*terms[len(p) :], Product(Value(constant / divisor, True))]
        below[-1 if divisor == constant else -2].coefficient = Value()
        above = [Product(powers=[Power(Call("id", above)), Power(Call("id", below), Value(-1))])]
    return [Product(powers=[_applied(NAMES[g], above)])] if g != CODES["id"] else above


def to_structure(
    terms: Sequence[Product], indices: Mapping[int, int], defined: Sequence[Definition] = ()
) -> Structure | None:
    """Translates a sum of products into a structure, or returns None if the engine cannot hold it.

    `indices` maps columns to the engine's variables.
    """
    try:
        listed = (to_parts(term, indices, defined) for term in terms if term.powers)
        p = tuple((COMPOUND, tuple(part for part, _ in parts)) for parts in listed)
    except KeyError:
        return None
    return CODES["id"], p, ()  # type: ignore[return-value]


def _powers(term: Any, variables: Sequence[Variable], defined: Sequence[Definition]) -> list[Power]:
    """Returns the factors of one term. A compound term lists each part after its parent."""
    function, parts = term
    if function != COMPOUND:
        powers = [Power(_base(variables[i]), Value(float(exponent))) for i, exponent in parts]
        name = NAMES[function]
        return powers if name == "id" else [_applied(name, [Product(powers=powers)])]
    found: list[Any] = [Product()]
    for kind, parent, which, fitted, number in parts:
        if kind == PRODUCT:
            found.append(Product(Value(number, fitted)))
            _operand(found[parent], which).append(found[-1])
        else:
            found.append(_base(variables[which]) if kind == VARIABLE else _call(which, defined))
            found[parent].powers.append(Power(found[-1], Value(number, fitted)))
    return list(found[0].powers)


def _call(code: int, defined: Sequence[Definition]) -> Call:
    """Returns an empty call to be filled. A user's function has an empty sum for each operand."""
    if code < DEFINED:
        return Call(NAMES[code], [])
    own = defined[code - DEFINED]
    return Call(own, [Product(powers=[Power(Call("id", []))]) for _ in range(own.operands)])


def _operand(call: Any, index: int) -> Any:
    """Returns the list of terms in one operand of a call."""
    return (call.terms[index].powers[0].base if is_defined(call.function) else call).terms


def _applied(function: str, terms: list[Product]) -> Power:
    """Returns the function of a sum as a factor, with a square root written as a power."""
    if function == "sqrt":
        return Power(Call("id", terms), Value(0.5))
    return Power(Call(function, terms))


def _base(variable: Variable) -> int | Call:
    """Returns a variable in terms of its column.

    A category is left at one level, since the finish decides which coefficients go by its labels.
    """
    if variable.levels:
        return Call("id", [Product(Value(statistics.median_high(variable.levels), True))])
    return shifted(variable.column, variable.origin) if variable.origin else variable.column
