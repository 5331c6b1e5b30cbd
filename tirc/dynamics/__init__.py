"""Rate laws from time courses: differential equations, judged by their solutions.

`fit` finds the constants of equations that you write, and `evolve` finds the equations. See
docs/dynamics.md.
"""

from ._evolve import evolve
from ._fit import fit
from ._system import System

__all__ = ["fit", "evolve", "System"]  # noqa: RUF022  # in the order of the reference
