"""Refuses a standard curve that is held to rise where the data fall, or the reverse."""

import re

import numpy as np

from .._expr.curves import CURVES
from .._expr.evaluation import evaluate
from .._expr.folding import folded
from .._expr.parsing import parse_curve, parse_quietly
from .._expr.tree import Expression
from .fit import Fit


def check_direction(fit: Fit) -> None:
    """Raises an error if the constant of direction is held against the data, or one group's.

    A constant is held if it may not change its sign, whether this fit or a former one said so.
    """
    fixed = fit.options.get("fixed", {})
    held = {p.name for p in fit.parameters if not (p.vary and p.low < 0 < p.high)} | {*fixed}
    shared = fit.shared_names if fit.groups else []
    if not (fit.parameters and (held or shared)) or fit.columns & fit.schema.coded.keys():
        return
    # Both tables have a row for each group, and a column for each of these names.
    names, fold = [*fit.slots.values(), *fixed], folded(fit.tree, fit.schema.group_codes)
    numbers = np.tile([*fixed.values()], (len(fold.indices), 1))
    matrix = np.hstack([fold.matrix([each.value for each in fit.parameters]), numbers])
    errors = np.hstack([fold.matrix(fit.for_all(fit.statistics_for("fit").errors)), 0 * numbers])
    for title, curve in CURVES.items():
        name = curve.direction
        if name not in (*held, *shared) or not set(parse_curve(title).constants) <= set(names):
            continue
        for text in (*(mirror.positive for mirror in curve.mirrors), *curve.positive.split()):
            words = re.findall(r"\w+", text)
            if all(word in held for word in words):
                continue
            values = evaluate(Expression(parse_quietly(text, names).tree, ()), matrix)
            if name in held and (values < 0).all():
                raise ValueError(
                    f"with the constants that are held, {title} fits only with a negative {text}; "
                    f"the sign of {name} says whether it rises or falls, so fit it with "
                    f"{name} free, or give it the other sign in fixed or bounds"
                )
            # A flat group has either sign, by chance.
            doubt = 3 * np.hypot.reduce(errors[:, [*map(names.index, words)]], axis=1)
            if (values < -doubt).any() and (values >= 0).any():
                raise ValueError(
                    f"{title} fits some groups only with a negative {text}; the sign of {name} "
                    f"says whether a group rises or falls, so do not share or hold {name}, or fix "
                    f"each group's {name}[label] with its own sign"
                )
