"""`evolve`: the one call that most users need."""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from typing import Any

import numpy as np

from .._fit.assumptions import CONSTRAINTS
from .._model.formula import Formula
from .._model.report import FEWEST_SPARE_ROWS
from .._model.result import Result
from .._model.storage import FilePath
from .._score.families import SEPARATION
from .._search.options import check_options
from .._search.problem import read_problem
from .search import Search
from .several import perform_runs
from .single import Run, perform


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
    result = run_search(X, y, options | unknown)
    if result.stop_reason == "interrupted":
        warnings.warn("the search was interrupted; this is the front so far", stacklevel=2)
    elif (
        result.best.size == 2
        and result.best.r2 != 1
        and (reason := _reason_for_a_constant(result, options))
    ):
        warnings.warn(f"the pick is a constant, since {reason}", stacklevel=2)
    return result


def _reason_for_a_constant(result: Result, options: Mapping[str, Any]) -> str | None:
    """One that the user may have missed; the printed result tells of the others."""
    if given := [f"{name}={options[name]!r}" for name in CONSTRAINTS if options[name] is not None]:
        return f"no formula that obeys {', '.join(given)} did better"
    if result._rows <= FEWEST_SPARE_ROWS and result.stop_reason != "constant":
        return f"{result._rows} rows are too few to tell a formula from chance"
    return None


def run_search(X: Any, y: Any, options: Mapping[str, Any]) -> Result:
    started = time.time()
    options = check_options(options)
    problem = read_problem(X, y, options)
    run = Run(
        options.get("seed"),
        options.get("n_threads"),
        started + options.get("max_time", math.inf),
        options.get("progress"),
        options.get("callback"),
        options.get("checkpoint"),
    )
    count, executor = options.get("runs", 1), options.get("executor")
    is_single = count == 1 and not executor
    result = perform(problem, run) if is_single else perform_runs(problem, run, count, executor)
    rows = problem.table.thinned(problem.settings.max_rows)
    if problem.assumptions.likelihood.is_separated(rows, result.best._predictions(rows)):
        warnings.warn(SEPARATION, stacklevel=3)
    return result
