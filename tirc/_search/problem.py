"""Everything that a search is asked: the data, the settings and what the user knows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._data.arrays import Floats
from .._data.dataset import Dataset
from .._fitting.assumptions import Assumptions
from .forms import Form
from .guesses import Guess
from .settings import Settings
from .variables import search_variables


@dataclass(frozen=True, eq=False)
class Problem:
    data: Dataset
    assumptions: Assumptions
    exponents: Floats | None  # of the base units, in each column and in y
    settings: Settings
    choices: dict[str, Any]  # the options that the user set, of those that decide the search
    guesses: tuple[Guess, ...]
    totals: int | None = None  # the user's row that holds the others' totals, and is left out
    target: str = "y"  # its name
    form: Form | None = None

    @cached_property
    def origins(self) -> dict[int, float]:
        """The origin of each column that is far from zero, if formulas may be written about one."""
        columns = self.data.varying_columns if self.settings.origins else []
        found = search_variables(columns, self.data.box, wide=True)
        return {variable.column: variable.origin for variable in found[len(columns) :]}

    @property
    def expects_a_curve(self) -> bool:
        """The standard curves tell what the law of one column is like, and little of any other."""
        return self.settings.catalogue and not self.form and len(self.data.varying_columns) == 1

    @property
    def makes_models(self) -> bool:
        """Whether its formulas are shown as `Model`s."""
        is_plain = not (self.assumptions.loss.is_counted or self.data.schema.groups)
        return is_plain and not self.settings.wide
