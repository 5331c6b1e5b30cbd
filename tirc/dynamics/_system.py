"""`System`: what users do with differential equations and their fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from .._data.arrays import Floats
from .._data.dataset import Schema
from .._expr import printing
from .._expr.tree import Expression, Node, with_numbers
from .._fitting.fit import Fit
from .._results.formula import Formula, read_symbols, viewed
from .._results.frozen import Frozen
from .._results.panels import name_axes
from .._results.plots import Panel, figure_of, with_legend
from .._results.summary import Summary, summary_of
from ._courses import columns_of, read_courses
from ._fitted import Fitted
from ._simulation import simulated


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """Differential equations with fitted constants. It is immutable, and can be pickled.

    `dynamics.fit` and `dynamics.evolve` make these. ``str(system)`` has the equations with their
    numbers, as text that `dynamics.fit` reads again; ``format(system, ".3")`` has three digits.

    Parameters
    ----------
    weight : float
        Its share of the evidence, beside its rivals.
    rivals : tuple of (System, float)
        The other systems of a search with their weights, likeliest first. Both are attributes.

    Examples
    --------
    >>> data = {"t": [0, 1, 2, 3, 4], "x": [8.1, 3.9, 2.1, 1.0, 0.5]}
    >>> decay = tirc.dynamics.fit("x' = -k*x", data, time="t")
    >>> print(decay.simulate([0, 1], start={"x": 100})["x"].round())
    [100.  50.]
    """

    _fitted: Fitted
    _groups: str | None  # the column that told the runs apart
    weight: float = 1.0
    rivals: tuple[tuple["System", float], ...] = ()

    @property
    def constants(self) -> Mapping[str, float]:
        """The constants by name, and then the first states, as ``"x(0)"`` or ``"x(0)[run]"``."""
        return Frozen({each.full_name: each.value for each in self._fitted.parameters})

    @property
    def errors(self) -> Mapping[str, float]:
        """Their standard errors: infinite if the data cannot determine one, and 0 if it is held."""
        return Frozen(zip(self.constants, self._fitted.errors, strict=True))

    @property
    def rates(self) -> Mapping[str, Formula]:
        """Each state's rate, as a formula of the states, the inputs and the time."""
        (states, inputs, *_), (trees, values, *_), *_ = self._fitted
        each = (Expression(tree, (*values.tolist(),)) for tree in trees)
        fits = (Fit.unfitted(own, Schema(states + inputs), [*self.constants]) for own in each)
        return Frozen({x: viewed(f, Formula) for x, f in zip(states, fits, strict=True)})

    def simulate(
        self, times: Any, start: Any = None, inputs: Any = None, group: object = None
    ) -> dict[str, Floats]:
        """Integrates the equations.

        Parameters
        ----------
        times : array_like
            In any order. Those before the start are reached backwards.
        start : mapping of str to float, optional
            Each state at the first of `times`. Without it, the fitted solution is followed.
        inputs : mapping of str to float or array_like, optional
            An input's one value, or its value at each of `times`. By default those of the fit.
        group : object, optional
            The run whose first state and inputs are meant, if the fit had several.

        Returns
        -------
        dict of str to ndarray
            Each state's values.

        Raises
        ------
        ValueError
            If the solution blows up, with the time at which it does.
        """
        return simulated(self._fitted, times, start, inputs, group)

    def summary(self) -> Summary:
        """Reports the constants with their errors, each state's fit, any doubts and any rivals.

        Returns
        -------
        Summary
            As from `Formula.summary`.
        """
        (_, trial, parameters, errors, notes, cautions), rivals = self._fitted, self.rivals[:4]
        notes = [*notes, *cautions, "± is one standard error, if the equations are right."]
        notes += [f"Its weight is {self.weight:.0%}. The likeliest rivals:"] if rivals else []
        notes += (f"{weight:5.0%}  {each:.3}".replace("\n", "; ") for each, weight in rivals)
        own = [*{each.name: None for each in parameters if each.label is not None}]
        return summary_of(self._text(trial.trees), parameters, errors, notes, own, {})

    def plot(self, data: Any, groups: Any = None) -> Any:
        """Draws each state's measurements and its fitted solution, with a colour for each run.

        Parameters
        ----------
        data : data frame or dict of columns
            The rows, as in `fit`.
        groups : str or array_like, optional
            The rows' labels, unless the system was fitted by the name of a column.

        Returns
        -------
        matplotlib.figure.Figure
        """
        states, (time, *_), *_ = self._fitted.courses
        columns = columns_of(data, time, self._groups if groups is None else groups)
        _, _, labels, edges, y, times, *_ = read_courses(*columns, states, [time])
        figure = figure_of([Panel(partial(name_axes, x=time, y=state)) for state in states])
        for k, ((a, b), label) in enumerate(zip(pairwise(edges), labels or [None], strict=True)):
            grid, style = np.linspace(times[a, 0], times[b - 1, 0], 2000), {"color": f"C{k}"}
            for i, curve in enumerate(self.simulate(grid, group=label).values()):
                figure.axes[i].plot(times[a:b], y[a:b, i], ".", alpha=0.6, **style)
                figure.axes[i].plot(grid, curve, label=f" {label}" if labels else None, **style)
        return with_legend(figure, "outside lower center")

    def to_latex(self, digits: int = 6, symbols: Mapping[str, str] | None = None) -> str:
        """Exports to LaTeX, as an aligned environment for maths mode.

        Parameters
        ----------
        digits, symbols
            As in `Formula.to_latex`.

        Returns
        -------
        str
        """
        (states, inputs, *_), lines = self._fitted.courses, []
        symbols = read_symbols(symbols, (*states, *inputs, *self.constants))
        for state, rate in self.rates.items():
            own = {k: symbols[k] for k in symbols.keys() & {*states, *inputs, *rate.constants}}
            x, t = (printing.chosen_symbol(name, symbols) for name in (state, inputs[0]))
            lines.append(rf"\frac{{d\,{x}}}{{d\,{t}}} &= {rate.to_latex(digits, own)}")
        return r"\begin{aligned}" + r" \\ ".join(lines) + r"\end{aligned}"

    def _text(self, trees: Iterable[Node]) -> str:
        (states, inputs, *_), names = self._fitted.courses, [*self.constants]
        sides = (printing.to_text(tree, states + inputs, names) for tree in trees)
        return "\n".join(map("{}' = {}".format, map(printing.text_symbol, states), sides))

    def __format__(self, spec: str) -> str:
        values = [float(format(value, spec or ".6")) for value in self.constants.values()]
        return self._text(with_numbers(tree, values) for tree in self._fitted.trial.trees)

    def __repr__(self) -> str:
        return format(self)
