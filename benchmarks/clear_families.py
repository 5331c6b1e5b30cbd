"""Families of problems whose truth is short, and stands far above independent noise.

Each function draws one problem. Those of `HELD_BACK` had no say in any setting.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

FRESH = 1000  # rows, on which a formula is judged


class Problem(NamedTuple):
    X: pd.DataFrame
    fresh: pd.DataFrame
    law: Callable  # of a frame and the constants
    truth: list
    noise: float  # as a share of y's standard deviation
    groups: str | None = None


def uniform(rng, rows, **ranges):
    return pd.DataFrame({name: rng.uniform(*span, rows) for name, span in ranges.items()})


def crossed(replicates, **levels):
    cells = pd.MultiIndex.from_product(levels.values(), names=list(levels)).to_frame(index=False)
    return pd.concat([cells] * int(replicates), ignore_index=True)


def labels(prefix, count):
    return [f"{prefix}{chr(97 + i // 26)}{chr(97 + i % 26)}" for i in range(count)]


def code(column):
    return np.unique(column, return_inverse=True)[1]


def one_of(rng, options):
    return options[rng.integers(len(options))]


def many_columns(rng):
    """Every column counts, and there are two to four rows for each."""
    columns = one_of(rng, [8, 12, 20, 35, 80])

    def draw(rows):
        return pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")

    truth = [1, *rng.uniform(1, 2, columns) * rng.choice([-1, 1], columns)]
    rows = int(columns * rng.uniform(2, 4))
    return Problem(
        draw(rows),
        draw(FRESH),
        lambda X, c: c[0] + X.to_numpy() @ c[1:],
        truth,
        one_of(rng, [0.01, 0.1]),
    )


def few_of_many(rng):
    """Three of 15 to 40 columns count, two of them as a product."""
    spans = {f"x{i}": (1, 4) for i in range(rng.integers(15, 41))}

    def law(X, c):
        return c[0] + c[1] * X.x2 + c[2] * X.x7 * X.x11

    return Problem(
        uniform(rng, rng.integers(40, 120), **spans),
        uniform(rng, FRESH, **spans),
        law,
        [3, -4, 1.5],
        0.05,
    )


def cell_means(rng):
    """Two categories that interact."""
    a, b = rng.integers(2, 5, 2)
    X = crossed(rng.integers(5, 15), drug=labels("d", a), strain=labels("s", b))
    return Problem(
        X, X, lambda X, c: c[code(X.drug) * b + code(X.strain)], [*rng.uniform(5, 25, a * b)], 0.05
    )


def active_labels(rng):
    """A screen: one or two of many labels differ from the rest."""
    count = one_of(rng, [12, 20, 40, 80])
    X, truth = crossed(rng.integers(3, 7), compound=labels("c", count)), np.full(count, 5.0)
    truth[rng.choice(count, rng.integers(1, 3), replace=False)] += 10
    return Problem(X, X, lambda X, c: c[code(X.compound)], [*truth], 0.05)


def replicated_curves(rng):
    """A few doses, replicates, and a curve for each label."""
    count = rng.integers(2, 5)
    X = crossed(
        rng.integers(3, 7),
        dose=[0, *np.geomspace(25, 1200, rng.integers(6, 10))],
        kind=labels("k", count),
    )

    def law(X, c):
        return c[code(X.kind)] * X.dose / (c[count + code(X.kind)] + X.dose) + c[-1]

    halves = rng.uniform(120, 450, count)
    return Problem(X, X, law, [*(14 + halves / 40), *halves, -2], 0.04)


def wave_on_a_trend(rng):
    cycles, size = rng.uniform(4, 12), rng.uniform(0.05, 0.15)
    law = one_of(
        rng,
        [
            lambda X, c: c[0] * np.exp(-c[1] * X.t) * (1 + c[2] * np.sin(c[3] * X.t + c[4])),
            lambda X, c: c[0] * (1 - np.exp(-c[1] * X.t) + c[2] * np.sin(c[3] * X.t + c[4])),
        ],
    )
    X = pd.DataFrame({"t": np.linspace(0, 100, rng.integers(120, 400))})
    return Problem(
        X,
        uniform(rng, FRESH, t=(0, 100)),
        law,
        [50, 0.025, size, cycles * np.pi / 50, rng.uniform(0, 6)],
        0.02,
    )


def small_peak(rng):
    """A peak of a few percent on a smooth background."""

    def law(X, c):
        return c[0] * np.exp(-c[1] * X.x) + c[2] * np.exp(-0.5 * ((X.x - c[3]) / c[4]) ** 2)

    X = pd.DataFrame({"x": np.linspace(0, 10, rng.integers(150, 600))})
    truth = [100, 0.3, rng.uniform(1, 5), rng.uniform(3, 8), rng.uniform(0.3, 0.8)]
    return Problem(X, uniform(rng, FRESH, x=(0, 10)), law, truth, 0.003)


def small_correction(rng):
    """A precise table: a main term, and a correction of about 1%."""
    law = one_of(
        rng,
        [
            lambda X, c: c[0] * X.u / X.v + c[1] * 50 / X.u**2,
            lambda X, c: c[0] * X.u * X.v + c[1] * (X.u - X.v) ** 2,
            lambda X, c: c[0] * X.u**1.5 + c[1] * 3 * X.u / X.v,
        ],
    )
    spans = {"u": (2, 10), "v": (1, 8)}
    return Problem(
        uniform(rng, rng.integers(200, 1500), **spans),
        uniform(rng, FRESH, **spans),
        law,
        [8, rng.uniform(0.03, 0.2)],
        0.0005,
    )


def late_step(rng):
    """A switch in the last 3% to 10% of the rows."""
    rows = rng.integers(100, 300)
    X, start = pd.DataFrame({"t": np.arange(float(rows))}), int(rows * rng.uniform(0.9, 0.97))
    return Problem(
        X,
        X,
        lambda X, c: c[0] + c[1] * X.t / rows + c[2] * (X.t >= start),
        [4, rng.uniform(0, 1), 10],
        0.03,
    )


def calendar(rng):
    """Months of 8 to 15 years, judged on the next two."""
    first, years = rng.integers(1950, 2010), rng.integers(8, 16)

    def months(a, b):
        return pd.DataFrame({"year": first + np.arange(12 * a, 12 * b) / 12})

    def law(X, c):
        return c[0] * np.exp(c[1] * (X.year - first)) + c[2] * np.sin(
            c[3] * (X.year - first) + c[4]
        )

    truth = [100, rng.uniform(0.03, 0.1), rng.uniform(5, 15), 2 * np.pi, rng.uniform(0, 6)]
    return Problem(months(0, years), months(years, years + 2), law, truth, 0.05)


def rate_law(rng):
    """Adsorption in a denominator, on 40 to 90 runs."""
    power, spans = rng.integers(1, 3), {"pA": (0.1, 2), "pB": (0.1, 2), "T": (470, 540)}

    def law(X, c):
        return (
            c[0]
            * np.exp(-c[1] * (1e3 / X["T"] - 2))
            * X.pA
            * X.pB
            / (1 + c[2] * X.pA + c[3] * X.pB) ** power
        )

    truth = [4, rng.uniform(3, 7), *rng.uniform(0.5, 2.5, 2)]
    return Problem(
        uniform(rng, rng.integers(40, 90), **spans), uniform(rng, FRESH, **spans), law, truth, 0.01
    )


def grouped_regression(rng):
    """Ten to 30 columns, and a level for each group."""
    columns = rng.integers(10, 31)

    def draw(rows):
        return (
            pd.DataFrame(rng.normal(size=(rows, columns)))
            .add_prefix("x")
            .assign(site=np.resize(labels("s", 3), rows))
        )

    def law(X, c):
        return c[code(X.site)] + X.drop(columns="site").to_numpy() @ c[3:]

    return Problem(
        draw(10 * columns),
        draw(FRESH),
        law,
        [*rng.uniform(-5, 5, 3), *rng.uniform(1, 2, columns)],
        0.02,
        "site",
    )


def kink(rng):
    """A slope that sets in at a threshold, beside a second column."""
    spans, truth = {"load": (0, 10), "age": (1, 5)}, [2, rng.uniform(1, 3), rng.uniform(3, 8), 0.4]

    def law(X, c):
        return c[0] + c[1] * np.maximum(X.load - c[2], 0) + c[3] * X.age

    X = uniform(rng, rng.integers(60, 300), **spans)
    return Problem(X, uniform(rng, FRESH, **spans), law, truth, 0.03)


def timestamps(rng):
    """A decay to a level, along seconds since 1970."""
    start, span = rng.uniform(1.5e9, 1.8e9), rng.uniform(600, 90_000)

    def law(X, c):
        return c[0] + c[1] * np.exp(-c[2] * (X.t - start) / span)

    X, fresh = (uniform(rng, rows, t=(start, start + span)) for rows in (120, FRESH))
    return Problem(X, fresh, law, [20, 60, rng.uniform(2, 6)], 0.02)


def many_powers(rng):
    """A product of powers of 5 to 12 columns."""
    spans = {f"x{i}": (1, 3) for i in range(rng.integers(5, 13))}

    def law(X, c):
        return c[0] * np.exp(np.log(X.to_numpy()) @ c[1:])

    truth = [3, *rng.uniform(0.3, 1, len(spans)) * rng.choice([-1, 1], len(spans))]
    return Problem(
        uniform(rng, 6 * len(spans), **spans), uniform(rng, FRESH, **spans), law, truth, 0.02
    )


def slopes_by_label(rng):
    """Each of 3 to 12 labels has a line of its own."""
    count = rng.integers(3, 13)
    X = crossed(2, x=np.linspace(0, 4, 6), batch=labels("b", count))

    def law(X, c):
        return c[code(X.batch)] + c[count + code(X.batch)] * X.x

    return Problem(X, X, law, [*rng.normal(5, 2, count), *rng.normal(1, 1, count)], 0.03)


def two_tones(rng):
    """A wave, and a faster one of a tenth to a third of its height."""

    def law(X, c):
        return c[0] * np.sin(c[1] * X.t + c[2]) + c[3] * np.sin(c[4] * X.t + c[5])

    slow, fast, phases = rng.uniform(1, 2), rng.uniform(4, 9), rng.uniform(0, 6, 2)
    truth = [3, slow, phases[0], rng.uniform(0.3, 1), fast, phases[1]]
    X = pd.DataFrame({"t": np.linspace(0, 12, rng.integers(150, 400))})
    return Problem(X, uniform(rng, FRESH, t=(0, 12)), law, truth, 0.02)


FAMILIES = [
    many_columns, few_of_many, cell_means, active_labels, replicated_curves, wave_on_a_trend,
    small_peak, small_correction, late_step, calendar, rate_law, grouped_regression,
]  # fmt: skip
HELD_BACK = [kink, timestamps, many_powers, slopes_by_label, two_tones]
