"""`evolve`, the one call that most users need, and `Search`, which its caller steps."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from copy import copy
from functools import lru_cache
from typing import Any

import numpy as np

from ._fitting.assumptions import CONSTRAINTS
from ._fitting.counts import SEPARATION
from ._results.formula import Formula
from ._results.model import formula_of
from ._results.report import FEWEST_SPARE_ROWS
from ._results.result import Result
from ._results.selection import Outcome
from ._results.storage import FilePath
from ._search.checkpoint import path_beside
from ._search.evolution import Evolution
from ._search.guesses import read_guesses
from ._search.options import CHECKS, check_options, draw_seed, read_formulas
from ._search.problem import read_problem
from ._search.runs import Run, perform, perform_runs

SEARCH_OPTIONS = [
    name for name in CHECKS if name not in ("callback", "checkpoint", "runs", "executor")
]


class Search:
    """A search that its caller steps. It starts at generation 0, with a first population.

    It takes the options of `evolve`, except `callback`, `checkpoint`, `runs` and `executor`.
    `generations` and `max_time` do not hold `step` back: the caller owns the loop.
    """

    def __init__(self, X: Any, y: Any, **options: Any) -> None:
        options = check_options(options, SEARCH_OPTIONS)
        seed = options["seed"] if "seed" in options else draw_seed()
        self._evolution = Evolution(read_problem(X, y, options), options.get("n_threads"), seed)

    @property
    def generation(self) -> int:
        """The number of steps taken."""
        return self._evolution.generation

    @property
    def population(self) -> tuple[Formula, ...]:
        """The members, best first. They are fitted on each access, which takes a moment."""
        return tuple(map(formula_of, self._evolution.members()))

    def step(self) -> None:
        """Runs one generation."""
        self._evolution.advance()

    def inject(self, models: Iterable[Formula | str]) -> None:
        """Refits the formulas here, and lets them compete for a place in the population."""
        given, problem = read_formulas("models", models), self._evolution.problem
        likelihood = problem.assumptions.likelihood
        self._evolution.admit(read_guesses(given, problem.data, problem.settings, likelihood))

    def result(self) -> Result:
        """The front so far. The search can go on afterwards."""
        return Result(self._evolution.outcome(self._evolution.stop_reason() or "unfinished"))

    def __copy__(self) -> "Search":
        return _search_of(copy(self._evolution))


def _search_of(evolution: Evolution) -> Search:
    search = Search.__new__(Search)
    vars(search)["_evolution"] = evolution
    return search


def evolve(
    X: Any,
    y: Any,
    *,
    preset: str | None = "default",
    seed: int | np.random.Generator | np.random.RandomState | None = None,
    population: int | None = None,
    generations: int | None = None,
    max_time: float | None = None,
    functions: Iterable[str] | None = None,
    outer_functions: Iterable[str] | None = None,
    exponents: tuple[int, int] | None = None,
    max_terms: int | None = None,
    crossover_rate: float | None = None,
    mutation_rate: float | None = None,
    penalty: float | None = None,
    select: str | None = None,
    sample_weight: Any = None,
    feature_names: Iterable[object] | None = None,
    guesses: Iterable[Formula | str] | None = None,
    loss: str | None = None,
    sigma: Any = None,
    exposure: Any = None,
    trials: Any = None,
    groups: Any = None,
    missing: str | None = None,
    intercept: bool | None = None,
    domain: Mapping[Any, tuple[float, float]] | None = None,
    y_range: tuple[float | None, float | None] | None = None,
    monotonic: Mapping[Any, int] | None = None,
    units: Mapping[Any, str] | None = None,
    y_units: str | None = None,
    max_rows: int | None = None,
    n_threads: int | None = None,
    progress: bool | None = None,
    callback: Callable[[Search], object] | None = None,
    checkpoint: FilePath | None = None,
    runs: int | None = None,
    executor: Executor | None = None,
    **unknown: object,
) -> Result:
    """Searches for formulas that predict y from X, and returns the best one of each size.

    X is a 2-D array, a nested list or a data frame; 1-D means one feature. An option left at
    None takes the preset's value. After Ctrl-C, it warns and returns the front so far.

    Parameters
    ----------
    preset : "default"; "wide", for constants inside functions; or one of the paper's systems.
    seed : Makes the run repeatable. Without one, a seed is drawn and kept in `Result.seed`.
    population, generations, max_time : The effort; `max_time` is in seconds.
    functions : Allowed in terms, among id, tanh, sin, cos, log, exp, sqrt; if wide, also atan, abs,
        min and max.
    outer_functions : Allowed as g, among id, atan, tan, tanh, log, exp and sqrt.
    exponents : The lowest and the highest power of a variable.
    max_terms : The size budget.
    crossover_rate, mutation_rate : The probabilities of the two kinds of variation.
    penalty : Taken off R² for each unit of size.
    select : Which model is `best`: "accuracy", "within95", "aic", "bic" or "mdl".
    sample_weight : Relative weights of the rows.
    feature_names : In place of a frame's columns, or of x0, x1, ...
    guesses : Formulas, or their text, to start from. They are refitted.
    loss : "squared", "relative" for errors in proportion to y, "huber" against outliers,
        "poisson" for counts or "binomial" for successes.
    exposure, trials : What each count is out of.
    groups : A column's name, or each row's label. One form is found for all, by the wide search.
    missing : "drop" leaves out the rows with a missing value.
    sigma : Absolute error bars: a number, or one for each row.
    domain, y_range, monotonic : Where the formula will be used, and its bounds and the signs of
        its slopes there, such as {"S": (0, 50)}, (0, None) and {"S": 1}.
    units, y_units : Text that pint reads, such as {"r": "m"} and "N".
    intercept : False adds no constant to the formula or to its numerator.
    max_rows : The search samples so many rows; the front is refitted and scored on all.
    n_threads : Never changes the result. None takes the available cores where they pay.
    progress : Whether to show a bar. None shows it on a terminal or in a notebook.
    callback : Called with the `Search` after each generation; a true return stops the run.
    checkpoint : A file that is written now and then, and resumed if it exists.
    runs, executor : So many independent searches, whose fronts are merged, and where they run.
    """
    options = {name: value for name, value in locals().items() if name not in ("X", "y", "unknown")}
    outcome = run_search(X, y, options | unknown)
    pick = outcome.pick().fit
    if outcome.stop_reason == "interrupted":
        warnings.warn("the search was interrupted; this is the front so far", stacklevel=2)
    elif pick.size == 2 and pick.r2 != 1 and (reason := _reason_for_a_constant(outcome, options)):
        warnings.warn(f"the pick is a constant, since {reason}", stacklevel=2)
    return Result(outcome)


def _reason_for_a_constant(outcome: Outcome, options: Mapping[str, Any]) -> str | None:
    """One that the user may have missed; the printed result tells of the others."""
    if given := [f"{name}={options[name]!r}" for name in CONSTRAINTS if options[name] is not None]:
        return f"no formula that obeys {', '.join(given)} did better"
    if outcome.rows <= FEWEST_SPARE_ROWS and outcome.stop_reason != "constant":
        return f"{outcome.rows} rows are too few to tell a formula from chance"
    return None


def run_search(X: Any, y: Any, options: Mapping[str, Any], shares_path: bool = False) -> Outcome:
    """If other searches share the checkpoint's path, this one gets a file of its own beside it."""
    started = time.time()
    options = check_options(options)
    problem, callback, path = (
        read_problem(X, y, options),
        options.get("callback"),
        options.get("checkpoint"),
    )
    search_of = lru_cache(maxsize=1)(_search_of)
    run = Run(
        options.get("seed"),
        options.get("n_threads"),
        started + options.get("max_time", math.inf),
        options.get("progress"),
        callback and (lambda evolution: callback(search_of(evolution))),
        path_beside(path, problem, options.get("seed")) if path and shares_path else path,
    )
    count, executor = options.get("runs", 1), options.get("executor")
    is_single = count == 1 and not executor
    outcome = perform(problem, run) if is_single else perform_runs(problem, run, count, executor)
    rows = problem.data.thinned(problem.settings.max_rows)
    if problem.assumptions.likelihood.is_separated(rows, outcome.pick().fit.predict(rows)):
        warnings.warn(SEPARATION, stacklevel=3)
    return outcome
