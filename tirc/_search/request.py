"""Reads a call of `evolve` into a `Problem`, and refuses options that do not go together."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import fields, replace
from itertools import compress
from typing import Any

import numpy as np

from .._data import limits
from .._data.arrays import Floats
from .._data.dataset import Dataset, Schema
from .._data.frames import find_features, renamed
from .._data.labels import is_text, with_labels
from .._data.reading import read_data
from .._data.units import base_exponents
from .._expr.definitions import Definition, is_defined
from .._expr.functions import TERM_FUNCTIONS
from .._expr.parsing import indexing_columns
from .._expr.printing import has_factor_of
from .._fitting.assumptions import Assumptions, read_assumptions
from .._fitting.tir_weights import can_reach
from .._fitting.typed import read_typed
from .._results.encoding import encode_tree
from .._results.formula import fit_of
from .checkpoint import saved_pairs
from .forms import read_form
from .guesses import read_guesses
from .options import KNOWLEDGE
from .pairs import clear_pairs, with_pairs
from .presets import OWN_PRESETS, PRESETS, WIDE_PRESETS
from .problem import Problem
from .settings import Settings, for_a_tolerance, on_a_link

SMALLEST_TERM = limits.LEAST_SIZE - 2  # in size


def read_problem(X: Any, y: Any, options: Mapping[str, Any], has_factors: bool = False) -> Problem:
    """Reads the data, the assumptions, the settings and the guesses of one search.

    `options` are those that `check_options` returned. `has_factors` asks for categories as 0/1
    factors.
    """
    preset = options.get("preset", "default")
    if preset not in OWN_PRESETS and (refused := [name for name in KNOWLEDGE if name in options]):
        raise ValueError(
            f'the paper\'s presets do not take {refused[0]}; use "tir-plus", or the default'
        )
    features = renamed(find_features(X, text=options.get("form", "")), options.get("feature_names"))
    form, options = None, {**options, "reports_totals": True}
    if "form" in options:
        _check_form(options)
        functions = options.get("functions", ())
        parsed, data = read_typed(options["form"], features, y, options, functions, True)
        form = read_form(parsed, data.schema)
    elif preset in OWN_PRESETS:
        coded = () if has_factors else _coded_columns(features.names, options)
        features = with_labels(features, _guessed_categories(features.names, options))
        data = read_data(features, y, {**options, "coded": coded})
    elif texts := [*compress(features.names, map(is_text, features.columns))]:
        raise TypeError(
            f'the paper\'s presets take no text, as in column {texts[0]!r}; use "tir-plus"'
        )
    else:
        data = read_data(features, y, options, Schema(features.names), range(len(features.names)))
    totals = data.totals
    prepared, assumptions = read_assumptions(options, data)
    if not form and (pairs := _pairs(prepared, assumptions, options)):
        prepared, assumptions = read_assumptions(options, with_pairs(data, pairs))
    data = prepared
    if len(data.schema.groups) > limits.SEARCHED_GROUPS:
        raise ValueError(
            f"a search takes at most {limits.SEARCHED_GROUPS:,} groups, "
            f"not {len(data.schema.groups):,}"
        )
    if options.get("select") in ("aic", "bic") and not assumptions.loss.is_likelihood:
        raise ValueError(
            f'select="{options["select"]}" needs a likelihood, and a loss in text is none'
        )
    if assumptions.tolerance and (rules := sorted({"select", "penalty"} & options.keys())):
        raise ValueError(f"tolerance does not go with {rules[0]}, since it decides the pick itself")
    largest = np.abs(data.y).max()
    if largest and not 1 / limits.Y_MAGNITUDE <= largest <= limits.Y_MAGNITUDE:
        raise ValueError(
            f"y's largest magnitude must be from {1 / limits.Y_MAGNITUDE:g} to "
            f"{limits.Y_MAGNITUDE:g}; use other units"
        )
    if preset not in OWN_PRESETS and len(data.schema.names) > limits.PAPER_FEATURES:
        raise ValueError(f"the paper's presets take at most {limits.PAPER_FEATURES:,} columns")
    chosen = {each.name: options[each.name] for each in fields(Settings) if each.name in options}
    exponents = _base_exponents(data, options) if preset in OWN_PRESETS else None
    settings = replace(PRESETS[preset](*data.X.shape), **chosen)
    settings = on_a_link(settings) if assumptions.loss.is_counted else settings
    settings = for_a_tolerance(settings) if assumptions.tolerance else settings
    settings = _suited(settings, data, exponents)
    settings = replace(settings, patience=None) if "generations" in chosen else settings
    choices = {"preset": preset, **chosen, **_knowledge_choices(options, data, assumptions)}
    if form and (least := form.least_size) > settings.max_size:
        raise ValueError(
            f"the form alone has a size of {least}, and max_size is {settings.max_size}"
        )
    if form and len(form.names) + len(form.calls) >= len(data.y):
        raise ValueError(f"{len(data.y)} rows are too few for the form's constants and parts")
    choices |= {"form": encode_tree(form.tree)} if form else {}
    guesses = read_guesses(options.get("guesses", ()), data, settings, assumptions.loss)
    target = name if isinstance(name := getattr(y, "name", None), str) and name else "y"
    return Problem(data, assumptions, exponents, settings, choices, guesses, totals, target, form)


def _check_form(options: Mapping[str, Any]) -> None:
    """Refuses the options that do not go with `form`."""
    if options.get("preset", "default") not in WIDE_PRESETS:
        raise ValueError('a form is not of the TIR form, so it needs the default preset, or "wide"')
    reasons = {
        "guesses": "since a guess does not say what its parts are; compare it by tirc.fit",
        "intercept": "since the form says itself where constants stand",
        "outer_functions": "since the form takes their place",
    }
    for name in (name for name in reasons if options.get(name, True) not in (True, ())):
        raise ValueError(f"form does not go with {name}, {reasons[name]}")


def _coded_columns(names: Sequence[str], options: Mapping[str, Any]) -> list[int]:
    """Returns the columns that are searched as one term if they are categories.

    None is in the TIR form. Nor is a column whose 0/1 factors an option or a guess names.
    """
    if options.get("preset") == "tir-plus":
        return []
    given = (options.get(name) for name in ("domain", "monotonic"))
    texts = [str(key) for each in given if isinstance(each, Mapping) for key in each]
    texts += _guessed_texts(options)
    return [i for i, name in enumerate(names) if not any(has_factor_of(t, name) for t in texts)]


def _guessed_texts(options: Mapping[str, Any]) -> list[str]:
    return [g if isinstance(g, str) else fit_of(g).line() for g in options.get("guesses", ())]


def _guessed_categories(names: Sequence[str], options: Mapping[str, Any]) -> set[int]:
    """Returns the columns whose labels a guess uses, in a constant or as 0/1 factors."""
    texts = _guessed_texts(options)
    coded = {i for text in texts for sources in indexing_columns(text, names) for i in sources}
    return coded | {i for i, name in enumerate(names) if any(has_factor_of(t, name) for t in texts)}


def _pairs(
    data: Dataset, assumptions: Assumptions, options: Mapping[str, Any]
) -> list[tuple[int, ...]]:
    """Returns the pairs of categories that a guess names, and those that clearly interact.

    A saved search goes on with the pairs that it had.
    """
    if len(data.schema.coded) < 2:
        return []
    named = (indexing_columns(text, data.schema.names) for text in _guessed_texts(options))
    guessed = sorted({sources for each in named for sources in each if len(sources) > 1})
    found = saved_pairs(path) if (path := options.get("checkpoint")) else None
    if found is None:
        found = clear_pairs(data, assumptions.loss)
    return guessed + [pair for pair in found if pair not in guessed and pair[::-1] not in guessed]


def _base_exponents(data: Dataset, options: Mapping[str, Any]) -> Floats | None:
    """Returns the exponents of the base units for each column and y, if they have units.

    Units that cannot be used raise an error only if an option gave them, and not if quantities
    brought them.
    """
    try:
        return data.schema.units and base_exponents(data.schema.units, len(data.schema.columns))
    except (ImportError, ValueError):
        if "units" in options or "y_units" in options:
            raise
        return None


def _suited(settings: Settings, data: Dataset, exponents: Floats | None) -> Settings:
    """Narrows the settings to what the data, its units and `max_size` allow."""
    if not settings.wide and (more := sorted({*settings.functions} - {*TERM_FUNCTIONS})):
        raise ValueError(f'the functions {", ".join(more)} need the default preset, or "wide"')
    is_centred = settings.centred_regression
    outers = [g for g in settings.outer_functions if can_reach(g, data, is_centred)]
    if not outers:
        raise ValueError(
            f"y has values that none of the outer functions can reach: "
            f"{', '.join(settings.outer_functions)}; allow 'id' too"
        )
    if exponents is not None and exponents[-1].any():
        # Only these can give a quantity; exp does by a factor that its intercept stands for.
        outers = [g for g in outers if g in ("id", "sqrt", "exp")] or outers
    most_terms = min(settings.max_terms, (settings.max_size - 2) // SMALLEST_TERM)
    return replace(
        settings,
        functions=tuple(name for name in settings.functions if not is_defined(name)),
        definitions=tuple(name for name in settings.functions if isinstance(name, Definition)),
        outer_functions=tuple(outers),
        max_terms=most_terms,
    )


def _knowledge_choices(
    options: Mapping[str, Any], data: Dataset, assumptions: Assumptions
) -> dict[str, Any]:
    """Returns what the user said about the data, as a checkpoint's identity records it."""
    units = data.schema.units
    found: dict[str, Any] = {
        "sigma": data.sigma if "sigma" in options else None,
        "tolerance": assumptions.tolerance,
        "loss": assumptions.loss.name if "loss" in options else None,
    }
    if data.schema.groups:
        found["groups"] = hashlib.sha256(data.group_codes.astype("<i8").tobytes()).hexdigest()
    if requirements := assumptions.requirements:
        count = data.features - len(data.schema.pairs)
        domain, slopes = requirements.domain[:count], requirements.slopes[:count]
        numbers = np.concatenate([domain.ravel(), requirements.y_range, slopes])
        found["constraints"] = hashlib.sha256(numbers.astype("<f8").tobytes()).hexdigest()
    if "units" in options or "y_units" in options:
        found["units"] = units and (*units.columns, units.y)
    return {name: value for name, value in found.items() if value is not None}
