"""`Result`: what users do with the outcome of a search, and `load`."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from .._data import limits
from .._data.arrays import Floats
from .._expr.printing import for_console
from .._fitting.fit import Fit
from .._fitting.losses import SQUARED
from . import storage
from .encoding import decode_formula, decode_outcome, encode_outcome
from .extrapolation import warn_of_far_rows
from .formula import Formula, check_band, warn_of_undefined
from .measures import measures, missed_tolerance
from .migrations import Document
from .model import formula_of
from .plots import plot_front
from .points import points_of
from .report import Report
from .rows import new_rows, observed_rows
from .selection import RULES, Outcome, Progress, columns_of
from .shortlist import Shortlist
from .storage import FilePath

SHORT_LINE = 36  # characters of a formula, in the one line that stands for a result


class Rival(NamedTuple):
    """A formula of the shortlist, with its weight."""

    formula: Formula
    weight: float


@dataclass(frozen=True, repr=False)
class Result:
    """The trade-off between size and accuracy that a search found.

    ``print(result)`` opens with the pick, and its R² and RMSE beside a linear regression's. Then
    come a few formulas of the front, any guesses, and the likeliest rivals, each with its weight in
    the `shortlist`. It ends with any doubt or advice; see docs/guide/search.md#the-printout.

    Examples
    --------
    >>> x = np.linspace(1, 5, 30)
    >>> result = tirc.evolve({"r": x}, 3 / x**2, seed=0, population=50, generations=10)
    >>> result.best.size, result.stop_reason, result.predict({"r": [2]}).round(6)
    (8, 'generations', array([0.75]))
    """

    _outcome: Outcome

    def __post_init__(self) -> None:
        listed = Shortlist.of(self._outcome).fits
        object.__setattr__(self, "_outcome", self._outcome.showing(listed))

    @property
    def front(self) -> tuple[Formula, ...]:
        """Formulas whose size rises and whose loss falls, both strictly.

        Under the default loss, `r2` rises.
        """
        return tuple(self._formulas[candidate.fit] for candidate in self._outcome.front)

    @property
    def best(self) -> Formula:
        """The formula of the front that the `select` option picks."""
        return self.select()

    @property
    def shortlist(self) -> tuple[Rival, ...]:
        """The distinct formulas that the data do not rule out, likeliest first.

        Up to 20 named tuples ``(formula, weight)``, whose weights sum to 1. Under ``select="mdl"``
        the first is `best`. For the paper's presets and files before version 3, they come from the
        front.
        """
        fits, weights, _ = self._shortlist
        return tuple(map(Rival, (self._formulas[fit] for fit in fits), weights))

    @property
    def history(self) -> tuple[Progress, ...]:
        """The most accurate formula so far, as ``(generation, r2, size)`` for each one from 0.

        These are named tuples. Their `r2` is the search's own score, before the final fit.
        """
        return self._outcome.history

    @property
    def evaluations(self) -> int:
        """The population times the generations, counting the first."""
        return self._outcome.evaluations

    @property
    def seed(self) -> int:
        """The seed that repeats the run."""
        return self._outcome.seed

    @property
    def stop_reason(self) -> str:
        """Why the search ended; see docs/guide/running.md#stopping."""
        return self._outcome.stop_reason

    def table(self) -> dict[str, list[Any]]:
        """Lists the whole front as columns, which pandas.DataFrame and polars.DataFrame take.

        Returns
        -------
        dict of str to list
            `size`; `constants`, their count; `r2`; `rmse`; the loss's own measure if it has one,
            which is `relative_error`, `median_error`, `log_loss`, `mean_deviance` or `mean_loss`;
            `worst_error`; `weight`, the share of the `shortlist`, which is 0 for a formula that is
            not on it; `is_pick`; and `formula`, the full text.
        """
        pick = self._outcome.pick().fit
        rows = [
            {
                "size": fit.size,
                "constants": len(fit.free),
                "r2": fit.r2,
                **{re.sub(r"\W", "_", name.lower()): v for name, v in measures(fit).items()},
                "weight": self._shortlist.weight_of(fit) or 0.0,
                "is_pick": fit is pick,
                "formula": fit.text(),
            }
            for fit in (candidate.fit for candidate in self._outcome.front)
        ]
        return {name: [row[name] for row in rows] for name in rows[0]}

    def predict(self, X: Any, average: bool = False, groups: Any = None) -> Floats:
        """Computes `best`, or the consensus of the shortlist, on each row.

        Parameters
        ----------
        X, groups
            As in `Formula.predict`.
        average : bool, default False
            True takes the consensus: the weighted mean of the middle half of the formulas' values.

        Returns
        -------
        ndarray
        """
        pick = self._outcome.pick().fit
        fits = self._shortlist.fits if average else (pick,)
        rows = new_rows(pick, X, columns_of(fits), groups=groups)
        warn_of_far_rows(fits, rows)
        values = self._shortlist.consensus(rows) if average else pick.predict(rows)
        warn_of_undefined(values)
        return values

    def interval(
        self,
        X: Any,
        level: float = 0.95,
        kind: str = "prediction",
        *,
        groups: Any = None,
        sigma: Any = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> tuple[Floats, Floats]:
        """Bounds each row over the whole shortlist, so it allows for doubt about the structure.

        Parameters
        ----------
        X, level, kind, groups, sigma, exposure, trials
            As in `Formula.interval`.

        Returns
        -------
        low, high : ndarray
        """
        check_band(level, kind)
        options = {"groups": groups, "sigma": sigma, "exposure": exposure, "trials": trials}
        rows = new_rows(self._outcome.pick().fit, X, columns_of(self._shortlist.fits), **options)
        warn_of_undefined(self._shortlist.fits[0].predict(rows))
        return self._shortlist.band(rows, level, kind)

    def select(
        self,
        rule: str | None = None,
        *,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        groups: Any = None,
        exposure: Any = None,
        trials: Any = None,
    ) -> Formula:
        """Picks from the front by another rule, or by accuracy on held-out rows.

        Parameters
        ----------
        rule : str, optional
            As `select` in `evolve`.
        X, y, sample_weight, groups, exposure, trials
            The held-out rows, as in `evolve`; not with a rule.

        Returns
        -------
        Formula
        """
        if X is None and y is None and sample_weight is None:
            rule = None if rule is None else limits.one_of("rule", rule, RULES)
            return self._formulas[self._outcome.pick(rule).fit]
        if X is None or y is None or rule is not None:
            raise ValueError("select takes either a rule, or both X and y")
        fits = [candidate.fit for candidate in self._outcome.front]
        options = {"groups": groups, "exposure": exposure, "trials": trials}
        columns = columns_of(fits)
        data = observed_rows(fits[0], X, y, columns, sample_weight=sample_weight, **options)
        if not data.variation:
            raise ValueError("y is constant on the held-out rows, so they cannot rank the models")
        loss = fits[0].statistics.loss if fits[0].statistics else SQUARED
        data = loss.prepared(data)
        return self._formulas[min(fits, key=lambda fit: loss.error(data, fit.predict(data)))]

    def plot(self, X: Any = None, y: Any = None, groups: Any = None, **sizes: Any) -> Any:
        """Draws the front.

        With data it also shows the pick, its rivals, their band and the residuals, or for several
        columns predicted against observed and each column's effect, as in `Formula.plot`.

        Parameters
        ----------
        X, y, groups, **sizes
            As in `Formula.plot`, but optional.

        Returns
        -------
        matplotlib.figure.Figure
            In a notebook, end the line with ``;`` to see it once.
        """
        if (X is None) != (y is None):
            raise ValueError("plot takes both X and y, or neither")
        points = None if X is None else points_of(self._outcome.pick().fit, X, y, groups, sizes)
        return plot_front(self._outcome, points)

    def save(self, path: FilePath) -> None:
        """Writes JSON that `load` reads.

        Parameters
        ----------
        path : str or path-like
            For the format, see docs/formats.md.
        """
        storage.write(path, "tirc.result", encode_outcome(self._outcome.without_rows()))

    @cached_property
    def _formulas(self) -> dict[Fit, Formula]:
        candidates = self._outcome.rivals + self._outcome.front
        return {candidate.fit: formula_of(candidate.fit) for candidate in candidates}

    @cached_property
    def _shortlist(self) -> Shortlist:
        return Shortlist.of(self._outcome)

    @cached_property
    def _report(self) -> Report:
        return Report(self._outcome, self._shortlist)

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self._outcome.without_rows(),)

    def __str__(self) -> str:
        return for_console(self._report.text())

    def __repr__(self) -> str:
        pick = self._outcome.pick().fit
        line = pick.line(4)
        line = line if len(line) <= SHORT_LINE else f"{line[: SHORT_LINE - 4]} ..."
        is_outside = self._outcome.tolerance and missed_tolerance(pick)
        miss = ", outside the tolerance" if is_outside else ""
        return for_console(f"<Result {line}, size {pick.size}, r2 {pick.r2:.6g}{miss}>")

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # IPython shows a result by itself in full, and one inside a list or a dict in short.
        printer.text(repr(self) if len(printer.stack) > 1 else str(self))

    def _repr_html_(self) -> str:
        return self._report.html()


class Results(dict[Any, Result]):
    """The results for several columns of y, which print as a line for each."""

    def __repr__(self) -> str:
        lines = ",\n ".join(f"{name!r}: {result!r}" for name, result in self.items())
        return for_console(f"{{{lines}}}")


def load(path: FilePath) -> Result | Formula:
    """Reads what `save` wrote.

    Parameters
    ----------
    path : str or path-like
        A file of this release, or of an earlier one.

    Returns
    -------
    Result, Formula or Model

    Examples
    --------
    >>> tirc.Model([tirc.Term("log", {0: 1}, 2.5)]).save("law.json")
    >>> print(tirc.load("law.json"))
    2.5*log(x0)
    """
    readers: dict[str, Callable[[Document], Result | Formula]] = {
        "tirc.result": lambda document: Result(decode_outcome(document)),
        "tirc.model": lambda document: formula_of(decode_formula(document)),
    }
    return storage.read(path, readers)
