"""Checks the options of a search, each on its own and before any work."""

import math
import os
import secrets
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from .._data import limits
from .._data.frames import read_names
from .._data.limits import one_of, real_number, whole_number
from .._data.reading import MISSING_RULES, SIZE_OPTIONS
from .._expr.defining import read_definitions
from .._expr.functions import OUTER_FUNCTIONS, WIDE_FUNCTIONS
from .._fitting.assumptions import CONSTRAINTS
from .._results.fields import of_type
from .._results.formula import Formula
from .._results.selection import RULES
from .presets import PRESETS

# What the user knows about the data. The paper's presets take none of it.
KNOWLEDGE = (
    "loss",
    "sigma",
    "intercept",
    *CONSTRAINTS,
    "units",
    "y_units",
    "groups",
    *SIZE_OPTIONS,
    "tolerance",
)


def draw_seed() -> int:
    return secrets.randbits(32)


def _seed(name: str, seed: object) -> int:
    """Returns a whole number as it is, or draws one from a NumPy generator."""
    if isinstance(seed, np.random.Generator):
        return int(seed.integers(2**32))
    if isinstance(seed, np.random.RandomState):
        return int(seed.randint(2**32, dtype=np.uint32))
    return whole_number("seed, unless a NumPy Generator or RandomState,", seed, 0, limits.SEED)


def _listed(given: object) -> list[Any]:
    """Returns the items of a collection, or a single item in a list."""
    return [*given] if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _names(name: str, names: object, allowed: Collection[str]) -> tuple[str, ...]:
    """Returns the given name or names, each once and in the order of `allowed`."""
    chosen = {one_of(f"name in {name}:", item, allowed) for item in _listed(names)}
    if not chosen:
        raise ValueError(f"{name} is empty; allowed: {', '.join(allowed)}")
    return tuple(item for item in allowed if item in chosen)


def read_functions(name: str, given: object) -> tuple[str, ...]:
    """Returns the names of the built-in functions, followed by the user's definitions."""
    listed = _listed(given)
    texts = [item for item in listed if _defines(item)]
    names = [item for item in listed if not _defines(item)]
    built_in = _names(name, names, WIDE_FUNCTIONS) if names or not texts else ()
    return (*built_in, *read_definitions(texts))


def _defines(item: object) -> bool:
    """Tells whether an item of `functions` is a definition rather than a name."""
    return isinstance(item, str) and ("(" in item or "=" in item)


def _exponents(name: str, pair: object) -> tuple[int, int]:
    ends = list(pair) if isinstance(pair, Iterable) else []
    ends = [whole_number(name, end, -limits.EXPONENT, limits.EXPONENT) for end in ends]
    if len(ends) != 2 or ends[0] > ends[1] or not any(ends):
        raise ValueError(
            f"exponents must be (low, high) from {-limits.EXPONENT} to {limits.EXPONENT}, with "
            f"low <= high and a non-zero power among them, such as (-3, 3); not {pair!r}"
        )
    return ends[0], ends[1]


def _seconds(name: str, seconds: object) -> float:
    return math.inf if seconds == math.inf else real_number(name, seconds, 0)


def read_formulas(name: str, given: object) -> tuple[Formula | str, ...]:
    """Returns one formula or several as a tuple, and refuses anything else."""
    found = tuple(_listed(given))
    if not all(isinstance(formula, Formula | str) for formula in found):
        raise TypeError(f"{name} must be a list of tirc.Model, tirc.Formula or text")
    return found


CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "preset": partial(one_of, allowed=PRESETS),
    "seed": _seed,
    "population": partial(whole_number, low=1, high=limits.POPULATION),
    "generations": partial(whole_number, low=0, high=limits.GENERATIONS),
    "max_time": _seconds,
    "functions": read_functions,
    "outer_functions": partial(_names, allowed=OUTER_FUNCTIONS),
    "exponents": _exponents,
    "max_terms": partial(whole_number, low=1, high=limits.TERMS),
    "max_size": partial(whole_number, low=limits.LEAST_SIZE, high=limits.SIZE),
    "crossover_rate": partial(real_number, low=0, high=1),
    "mutation_rate": partial(real_number, low=0, high=1),
    "penalty": partial(real_number, low=0, high=1),
    "select": partial(one_of, allowed=RULES),
    # These are checked with the data.
    **dict.fromkeys(["sample_weight", *KNOWLEDGE], lambda name, value: value),
    "missing": partial(one_of, allowed=MISSING_RULES),
    "feature_names": lambda name, names: read_names(names),
    "guesses": read_formulas,
    "form": of_type(str, 'text, such as "A*exp(-t*f(T))"'),
    "max_rows": partial(whole_number, low=10, high=limits.ROWS),
    "n_threads": partial(whole_number, low=1, high=limits.THREADS),
    "progress": of_type(bool | np.bool_, "True, False or None"),
    "callback": of_type(Callable, "a function"),
    "checkpoint": lambda name, path: Path(of_type(str | os.PathLike, "a path")(name, path)),
    "runs": partial(whole_number, low=1, high=limits.RUNS),
    "executor": of_type(Executor, "a concurrent.futures.Executor"),
}


def check_options(options: Mapping[str, Any], allowed: Collection[str] = CHECKS) -> dict[str, Any]:
    """Checks the options that are not None, and returns them in their plain forms."""
    if unknown := [name for name in options if name not in allowed]:
        raise TypeError(f"unknown option {unknown[0]!r}; allowed: {', '.join(allowed)}")
    return {name: CHECKS[name](name, value) for name, value in options.items() if value is not None}
