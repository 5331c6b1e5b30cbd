from typing import final

import numpy as np
from numpy.typing import NDArray

from ._data.arrays import Floats

OPERATIONS: dict[str, int]

def orthonormalise(rows: Floats, count: int) -> None: ...

@final
class Constraints:
    def __new__(
        cls,
        domain: Floats,
        y_range: tuple[float, float] = ...,
        slopes: NDArray[np.int8] | None = None,
    ) -> Constraints: ...

@final
class Program:
    def __new__(cls, steps: list[tuple[int, int, int, float]], constants: int) -> Program: ...
    def evaluate(self, X: Floats, constants: Floats, gradient: Floats | None = None) -> Floats: ...
    def obeys(self, constants: Floats, constraints: Constraints, boxes: int) -> bool: ...

@final
class Fitter:
    def __new__(
        cls,
        formula: Program,
        is_linear: bytes,
        X: Floats,
        y: Floats,
        root_weights: Floats | None,
        unit: float,
        rounding: float,
        bounds: Floats | None = None,
    ) -> Fitter: ...
    def refine(
        self,
        starts: Floats,
        steps: int,
        tolerance: float,
        constraints: Constraints | None = None,
        project: bool = True,
    ) -> Floats: ...
    @property
    def remaining_gain(self) -> float: ...
    @property
    def independence(self) -> float: ...
    def projected_residuals(self) -> Floats: ...
    def jacobian_root(self) -> Floats: ...

def refine_groups(
    formula: Program,
    is_linear: NDArray[np.uint8],
    X: Floats,
    y: Floats,
    root_weights: Floats | None,
    edges: NDArray[np.intp],
    units: Floats,
    roundings: Floats,
    bounds: Floats,
    starts: Floats,
    steps: int,
    tolerance: float,
    roots: Floats | None = None,
) -> Floats: ...
def mixture_quantiles(
    components: Floats, table: Floats, chance: float, quantile: float
) -> Floats: ...
