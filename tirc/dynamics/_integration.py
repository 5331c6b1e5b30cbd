"""Integrates a system with LSODA, which changes its method where the system turns stiff.

One compiled program gives all rates and their exact derivatives. With those, the *sensitivities*,
which are the states' derivatives by the first state and the constants, are integrated too.
"""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from scipy.integrate import ODEintWarning, odeint

from .._data.arrays import Floats, quietly
from .._expr.evaluation import compile_tree
from .._expr.tree import ZERO, Node, column, constant, contains, indices, number_in, product, total


class Flow:
    """The compiled rates of a system, with values for its constants."""

    def __init__(self, trees: Sequence[Node], constants: Floats, known: Floats, top: float) -> None:
        """Compiles a program whose constants are the states, the inputs and these constants.

        Its rows are those of an identity matrix, so that row i gives rate i. `known` has the inputs
        on all the rows of a fit. A solution that passes `top` has blown up.
        """
        self.n, self.values = len(trees), np.r_[[0] * len(trees), known[0], constants]
        self.is_driven = max(indices(total(trees), "column"), default=0) >= self.n
        self.top, self.span = top, np.ptp(known[:, 0]) if contains(total(trees), "step") else np.inf
        rates = (product([column(i), self._lowered(t, len(known.T))]) for i, t in enumerate(trees))
        self.program = compile_tree(total(rates), len(self.values))

    def _lowered(self, node: Node, inputs: int) -> Node:
        """Turns every variable into one of the program's constants."""
        if node.kind in ("column", "constant"):
            return constant(node.index + (self.n + inputs if node.kind == "constant" else 0))
        children = [self._lowered(child, inputs) for child in node.children]
        # A step may take a state just below zero, as when a tank runs empty.
        if node.kind == "sqrt" or (node.kind == "power" and (number_in(children[1]) or 0.5) % 1):
            children[0] = Node("max", (children[0], ZERO))
        return Node(node.kind, (*children,), node.value)

    @quietly
    def follow(
        self, start: Floats, known: Floats, floors: Floats, tolerance: float, calls: Iterator[int]
    ) -> Floats:
        """Returns the states on each row of the `known` inputs, whose times rise or else fall.

        `floors` has a row of magnitudes below which the states' relative errors do not matter. If
        it has one more for each state and constant, the result has the sensitivities too, in the
        same layout. Each evaluation of the rates takes one of the `calls`.
        """
        n, values, rows, (times, *inputs) = self.n, self.values, np.eye(self.n), known.T.copy()
        gradient, sign, reached = np.empty((len(values), n)), np.sign(times[-1] - times[0]), [0.0]
        state, flat, elapsed, m = values[:n], gradient.ravel(), abs(times - times[0]), len(known.T)

        def rates(z: Floats, now: float) -> Any:
            state[:] = z[:n]
            if not (state.dot(state) < self.top**2 and next(calls, 0)):
                raise ODEintWarning
            reached[0] = time = times[0] + sign * now
            if self.is_driven:
                values[n : n + m] = time, *(np.interp(now, elapsed, u) for u in inputs)
            own = self.program.evaluate(rows, values, gradient)
            if not math.isfinite(flat.dot(flat)):
                gradient[~np.isfinite(gradient)] = 0
            found = z.reshape(-1, n).dot(gradient[:n])
            found[0] = own
            found[n + 1 :] += gradient[n + m : m + len(found) - 1]
            return found.ravel() if sign > 0 else -found.ravel()

        def bands(z: Floats, now: float) -> Floats:
            """Returns the Jacobian's diagonal blocks, which are all that LSODA needs."""
            _, block, (j, i) = rates(z, now), np.zeros((2 * n - 1, n)), np.indices((n, n))
            block[i - j + n - 1, j] = sign * gradient[:n]
            return np.tile(block, len(floors))

        grid, places = np.unique(elapsed, return_inverse=True)
        first = np.r_[[start], np.eye(len(floors) - 1, n)].ravel()
        rtol = np.where(np.arange(len(first)) < n, tolerance, 100 * tolerance)
        # A step must not leap over a pulse. So it stops at each row of an input, and where the
        # rates have jumps it is short beside the fit's whole span, however small this piece is.
        work: Any = {"tcrit": grid[1:] if self.is_driven and sign else None, "mxstep": 10**7}
        work.update(rtol=rtol, atol=rtol * floors.ravel(), hmax=max(self.span, grid[-1]) / 300)
        with suppress(ODEintWarning), warnings.catch_warnings(action="error"):
            z: Floats = odeint(rates, first, grid, (), bands, ml=n - 1, mu=n - 1, **work)
            if np.isfinite(z).all():
                return z.take(places, axis=0).reshape(len(times), -1, n)
        cause = "blows up or has no value" if next(calls, 0) else "is too stiff or fast to follow"
        raise ValueError(f"the solution {cause} at time {reached[0]:.6g}")
