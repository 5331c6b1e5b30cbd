"""The two ways to search: `evolve` runs to the end, and `Search` is stepped by its caller.

Both check the options, read the data into a `Problem`, and leave the work to `_search`.
"""

import math
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from copy import copy
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from ._data.frames import find_features, outputs_of
from ._fitting.assumptions import CONSTRAINTS
from ._fitting.diagnostics import separating_columns, separation
from ._results.formula import Formula
from ._results.measures import missed_tolerance
from ._results.model import formula_of
from ._results.report import FEWEST_SPARE_ROWS
from ._results.result import Result, Results
from ._results.selection import Outcome
from ._results.storage import FilePath
from ._search.checkpoint import has_factors, path_beside
from ._search.evolution import Evolution
from ._search.guesses import read_guesses
from ._search.options import CHECKS, check_options, draw_seed, read_formulas
from ._search.problem import Problem
from ._search.remarks import with_remarks
from ._search.request import read_problem
from ._search.runs import Run, kind_of, perform, perform_runs

SEARCH_OPTIONS = [
    name for name in CHECKS if name not in ("callback", "checkpoint", "runs", "executor")
]


class Search:
    """One population, which its caller steps. It can be pickled.

    Parameters
    ----------
    X, y, **options
        As in `evolve`, without `callback`, `checkpoint`, `runs` and `executor`. `generations`,
        `max_time` and `progress` do not act on `step`.

    Examples
    --------
    >>> x = np.linspace(1, 5, 30)
    >>> search = tirc.Search({"r": x}, 3 / x**2, seed=0, population=50)
    >>> search.inject(["a/r**2"])
    >>> search.step()
    >>> print(search.generation, search.result().best)
    1 3/r**2
    """

    def __init__(self, X: Any, y: Any, **options: Any) -> None:
        options = check_options(options, SEARCH_OPTIONS)
        seed = options["seed"] if "seed" in options else draw_seed()
        problem = read_problem(X, y, options)
        self._evolution = kind_of(problem)(problem, options.get("n_threads"), seed)

    @property
    def generation(self) -> int:
        """The number of steps taken. The first population exists at 0."""
        return self._evolution.generation

    @property
    def population(self) -> tuple[Formula, ...]:
        """The members, best first. They are fitted on each access, which takes a moment."""
        return tuple(map(formula_of, self._evolution.members()))

    def step(self) -> None:
        """Runs one generation."""
        self._evolution.advance()

    def inject(self, models: Iterable[Formula | str]) -> None:
        """Refits formulas here, and lets them compete for a place in the population.

        Parameters
        ----------
        models : iterable of Formula or str
            As `guesses` in `evolve`.
        """
        given, problem = read_formulas("models", models), self._evolution.whole
        loss = problem.assumptions.loss
        self._evolution.admit(read_guesses(given, problem.data, problem.settings, loss))

    def result(self) -> Result:
        """Finishes the best formulas so far. The search can go on afterwards.

        Returns
        -------
        Result
        """
        outcome = self._evolution.outcome(self._evolution.stop_reason() or "unfinished")
        return Result(with_remarks(outcome, self._evolution.whole))

    def __copy__(self) -> "Search":
        return _search_of(copy(self._evolution))


def _search_of(evolution: Evolution) -> Search:
    """Wraps an evolution that already exists in a `Search`."""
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
    max_size: int | None = None,
    crossover_rate: float | None = None,
    mutation_rate: float | None = None,
    penalty: float | None = None,
    select: str | None = None,
    tolerance: Any = None,
    sample_weight: Any = None,
    feature_names: Iterable[object] | None = None,
    guesses: Iterable[Formula | str] | None = None,
    form: str | None = None,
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
) -> Result | Any:
    """Searches for formulas that predict y from X, and returns the best one of each size.

    Those formulas are the *front*. The search builds them from *terms*, each a function of a
    product of powers, in the *TIR form* g(p/q), where p and q are sums of terms. By default it
    also has constants inside functions, powers of sums and the standard curves.

    An option left at None takes the preset's value. The defaults below are those of "default".

    Parameters
    ----------
    X : array_like, dict of columns or data frame
        A 2-D array, a nested list, or a frame of pandas, polars, pyarrow, xarray or astropy; 1-D
        means one feature. A column of text is a category; see docs/guide/tables.md#categories.
        Constant and duplicated columns are ignored.
    y : array_like, dict of columns or data frame
        With several columns, each gets a search of its own; see
        docs/guide/tables.md#several-outputs.
    preset : str, default "default"
        "wide" is the same search with more effort and patience. "tir-plus" is the same search held
        to the TIR form. For the paper's systems, see docs/paper.md#presets. Those and
        "tir-plus" give `Model`s; "default", "wide", groups and counts give `Formula`s.
    seed : int, numpy.random.Generator or RandomState, optional
        Without one, a seed is drawn and kept in `Result.seed`. See
        docs/guide/running.md#when-a-seed-repeats.
    population : int, default 500
        The formulas in each generation; 1,000 in all other presets.
    generations : int, default up to 500
        Without it, the search stops once it has converged. With it or not, it stops at an exact
        fit. The paper's presets do neither. See docs/guide/running.md#stopping.
    max_time : float, optional
        Seconds for the whole call. A fit that has begun is finished, which takes seconds only for a
        loss in text with hundreds of groups.
    functions : iterable of str, default all
        For terms: id, tanh, sin, cos, log, exp, sqrt; in "default" and "wide" also atan, abs, min,
        max and step, and definitions of your own; see docs/guide/forms.md#your-own-functions.
    outer_functions : iterable of str, default all
        For g: id, atan, tan, tanh, log, exp, sqrt. Those that cannot reach y are skipped.
    exponents : (int, int), default (-16, 16)
        The lowest and the highest power of a variable; (-5, 5) in "tir-plus".
    max_terms : int, optional
        Terms in p and q together: rows / 5, within 5 to 20, and above 6,000 rows, rows / 300, up to
        32. In the paper's presets it is the budget; see docs/paper.md#the-papers-search.
    max_size : int, optional
        No formula of a larger `Formula.size` is bred or returned. The least is 8, as for ``a*x``.
    crossover_rate, mutation_rate : float, default 0.2
        The chances that a child is crossed, and mutated. Outside the paper's presets, a child that
        is not crossed is always mutated.
    penalty : float, default 0
        Taken off R² for each unit of size.
    select : {"mdl", "accuracy", "within95", "aic", "bic"}, default "mdl"
        The rule for `Result.best`; see docs/algorithm.md#picking-a-model.
    tolerance : float, optional
        The largest error allowed on any row: in y's units, or under "relative" a share of y. The
        pick is the smallest formula that keeps to it; see docs/guide/tolerance.md.
    sample_weight : array_like, optional
        For constants, fitness, R² and selection. Only ratios count; a row of weight 0 is not read.
    feature_names : iterable, default a frame's, or x0, x1, ...
        They are turned into text, and must differ.
    guesses : iterable of Formula or str, optional
        They join the first population, matched by column name where both sides have names. Each is
        also refitted as it was given, and competes for the final front. Outside "default" and
        "wide" they must be of the TIR form. See docs/formulas.md.
    form : str, optional
        A formula with unknown *parts*, such as ``"A*exp(-t*f(T, pH))"``. Only those are searched
        for; see docs/guide/forms.md.
    loss : str, default "squared"
        "relative" is for errors in proportion to y, "huber" against outliers, "poisson" for counts
        and "binomial" for successes. Or it is a row's loss in `y` and `pred`, such as
        ``"abs(y - pred)"``. See docs/guide/losses.md.
    sigma : float or array_like, optional
        Absolute error bars. They weigh the rows and set the errors' scale, and a formula earns
        little by fitting more closely than they allow. Not with `sample_weight` or "relative".
    exposure, trials : float or array_like, optional
        What each count is out of, under "poisson" and under "binomial"; see docs/guide/counts.md.
    groups : str or array_like, optional
        The name of a column of X, or a label for each row. One formula serves all groups, and some
        constants may differ between them; see docs/guide/groups.md.
    missing : {"refuse", "drop"}, default "refuse"
        "drop" leaves out the rows with a missing value, and warns of how many.
    intercept : bool, default True
        False adds no constant to the formula or to its numerator.
    domain : mapping of column to (float, float), optional
        Where the formula will be used, such as ``{"S": (0, 50)}``; both ends are finite. Other
        columns have the range of their data. See docs/guide/knowledge.md#constraints.
    y_range : (float or None, float or None), optional
        Bounds on the prediction in the domain, such as ``(0, None)``.
    monotonic : mapping of column to int, optional
        The signs of the slopes in the domain, such as ``{"S": 1, "I": -1}``.
    units : mapping of column to str, optional
        Text that pint reads, such as ``{"r": "m"}``. pint and astropy quantities bring their own.
    y_units : str, optional
        The same for y, such as "N".
    max_rows : int, default 10,000
        The search uses a seeded sample of this size, and takes in rare rows that it fits badly.
        The front is refitted and scored on all rows.
    n_threads : int, optional
        Never changes the result. By default two from 500 rows and one more per 1,500 (in "wide",
        half those rows), up to 8, the cores or a container's quota.
    progress : bool, optional
        A bar with the best R² and its size. By default it shows after a second, on a terminal or
        in a notebook.
    callback : callable, optional
        Called with the `Search` after each generation; a true return stops the run.
    checkpoint : path, optional
        Written about once a second, and resumed if it exists; see docs/formats.md.
    runs : int, default 1
        Independent searches whose fronts are merged. The first is the one that ``runs=1`` gives.
    executor : concurrent.futures.Executor, optional
        For the runs, each on one thread unless `n_threads` is set. It takes no `callback`. Dask's
        gets the data once for each worker.
    **unknown
        Any other option is a TypeError that lists the allowed ones.

    Returns
    -------
    Result
        The front, and the pick from it. After Ctrl-C it warns, and returns the front so far. For
        several columns of y, a dict from each one's name, or its place, to its `Result`.

    Notes
    -----
    Any real type and layout gives the same result as float64, and inputs are never written. NaN,
    infinity, dates and masked values are refused, with their column and row. Rows are matched by
    position, so a pandas y or option whose index has X's labels elsewhere is refused.

    Examples
    --------
    >>> x = np.linspace(1, 5, 30)
    >>> print(tirc.evolve({"r": x}, 3 / x**2, seed=0, population=50, generations=10).best)
    3/r**2
    """
    options = {name: value for name, value in locals().items() if name not in ("X", "y", "unknown")}
    outputs = outputs_of(y)
    outcomes = run_searches(X, outputs or {None: y}, options | unknown)
    if any(outcome.stop_reason == "interrupted" for outcome in outcomes):
        warnings.warn("the search was interrupted; this is the front so far", stacklevel=2)
    for outcome in outcomes:
        pick = f"the pick for {outcome.target}" if outputs else "the pick"
        if outcome.tolerance:
            if miss := missed_tolerance(outcome.pick().fit):
                warnings.warn(f"{pick} is only the closest, since {miss}", stacklevel=2)
        elif reason := _reason_for_a_constant(outcome, options):
            warnings.warn(f"{pick} is a constant, since {reason}", stacklevel=2)
        elif form and outcome.pick().fit.score < -1e-9:
            cause = "the data contradict the form, or a constraint"
            warnings.warn(f"{pick} fits worse than a constant, so {cause}", stacklevel=2)
    results = [*map(Result, outcomes)]
    return Results(zip(outputs, results, strict=True)) if outputs else results[0]


def _reason_for_a_constant(outcome: Outcome, options: Mapping[str, Any]) -> str | None:
    """Returns why the pick is a constant, if the user may have missed the reason.

    The printed result tells of the other reasons.
    """
    pick = outcome.pick().fit
    if pick.size > 2 or pick.r2 == 1 or outcome.stop_reason == "interrupted":
        return None
    if given := [f"{name}={options[name]!r}" for name in CONSTRAINTS if options[name] is not None]:
        return f"no formula that obeys {', '.join(given)} did better"
    if outcome.rows <= FEWEST_SPARE_ROWS and outcome.stop_reason != "constant":
        return f"{outcome.rows} rows are too few to tell a formula from chance"
    return None


def run_searches(
    X: Any, outputs: Mapping[Any, Any], options: Mapping[str, Any], shares_path: bool = False
) -> list[Outcome]:
    """Runs a search for each of the `outputs`, and returns their outcomes.

    A single y has the key None. Searches that share the checkpoint's path get files beside it.
    """
    started = time.time()
    options = check_options(options)
    callback, path, seed = (options.get(name) for name in ("callback", "checkpoint", "seed"))
    X = X if None in outputs else find_features(X, text=options.get("form", ""))
    problems = [_read_output(X, name, y, options) for name, y in outputs.items()]
    seed = draw_seed() if seed is None and not path else seed
    search_of = lru_cache(maxsize=1)(_search_of)
    run = Run(
        seed,
        options.get("n_threads"),
        started + options.get("max_time", math.inf),
        options.get("progress"),
        callback and (lambda evolution: callback(search_of(evolution))),
        path,
    )
    is_shared = shares_path or len(problems) > 1
    runs = [
        replace(run, checkpoint=path_beside(path, problem, seed)) if path and is_shared else run
        for problem in problems
    ]
    count, executor = options.get("runs", 1), options.get("executor")
    if count == len(problems) == 1 and not executor:
        outcomes = [perform(problems[0], runs[0])]
    else:
        outcomes = perform_runs(problems, runs, count, executor)
    for problem, outcome in zip(problems, outcomes, strict=True):
        rows = problem.data.thinned(problem.settings.max_rows)
        fit, loss = outcome.pick().fit, problem.assumptions.loss
        columns = separating_columns(fit.tree, rows, loss)
        if columns or loss.is_separated(rows, fit.predict(rows)):
            warnings.warn(separation(columns or fit.columns, rows.schema), stacklevel=3)
    return [*map(with_remarks, outcomes, problems)]


def _read_output(X: Any, name: Any, y: Any, options: Mapping[str, Any]) -> Problem:
    """Reads the problem for one column of y, and names that column in any error."""
    try:
        problem = read_problem(X, y, options)
    except (TypeError, ValueError) as error:
        if name is not None:
            error.args = (f"for column {name!r} of y: {error}",)
        raise
    path = options.get("checkpoint")
    if path and problem.data.varying_codes and has_factors(path):
        problem = read_problem(X, y, options, has_factors=True)
    return replace(problem, target=name) if isinstance(name, str) else problem
