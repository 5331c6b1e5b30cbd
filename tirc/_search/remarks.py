"""What the printout says of a result that only the rows can tell.

That is how a linear regression fares, where the rivals disagree, and whether another loss suits y.
"""

import math
from collections.abc import Iterator

import numpy as np

from .._data import limits
from .._data.arrays import Floats, quietly
from .._data.dataset import Dataset
from .._data.totals import describe_totals
from .._expr.printing import printable, text_symbol
from .._expr.products import Power, Product, Value, add_table, to_expression
from .._fitting.descent import under_loss
from .._fitting.effects import effects_on
from .._fitting.fit import Fit
from .._fitting.loss import Loss
from .._fitting.snapping import TRIAL_PRECISION
from .._fitting.solver import Solver
from .._results.selection import Outcome, columns_of
from .._results.shortlist import Shortlist
from .problem import Problem
from .risks import OUTLOOK
from .sampling import Adjustments, search_view
from .settings import MOST_REGRESSED

END = 0.1  # of the rows, at either end of a column
LEAST_GAP = 0.01  # of y's standard deviation; a smaller disagreement does not matter
NOISY_WORTH = 0.5  # of a row
PARTED = 1 / 3  # of the rivals' weight
BETTER_NOISE_NATS = 6  # by which another kind of noise must fit the residuals better


def with_remarks(outcome: Outcome, problem: Problem) -> Outcome:
    data, pick = problem.data, outcome.pick().fit
    rows, shortlist = data.thinned(limits.JUDGED_ROWS), Shortlist.of(outcome)
    # Where the residuals are drift and not noise, more rows among these would decide nothing.
    is_noisy = shortlist.worth > NOISY_WORTH
    within = _doubt_within(pick, shortlist, rows) if is_noisy else None
    remarks = [] if outcome.tolerance else [within or _doubt_beyond(pick, shortlist)]
    if "max_size" in problem.choices and not (pick.used or outcome.tolerance) and pick.score < 1:
        link = ", which counts the link too" if problem.assumptions.loss.is_counted else ""
        cap = f"max_size={problem.settings.max_size}"
        remarks.append(f"No formula within {cap} beat the noise. Try a larger max_size{link}.")
    if problem.totals is not None:
        remarks.append(describe_totals(problem.totals))
    if problem.assumptions.loss.name == "squared" and not (data.is_absolute or outcome.tolerance):
        remarks.append(None if problem.settings.is_paper else _loss_advice(pick, rows))
    loss, linear, baseline = problem.assumptions.loss, None, None
    if (predictions := _regressed(data, data.thinned(problem.settings.max_rows), loss)) is not None:
        error = data.squared_error(predictions)
        linear = 1 - data.relative_error(error), data.rmse(error)
        baseline = min(loss.measure(data, predictions), 1e300)
    return outcome.with_fits(effects_on(data))._replace(
        target=problem.target,
        linear=linear,
        baseline=baseline,
        remarks=(*filter(None, remarks),),
    )


@quietly
def _regressed(data: Dataset, sample: Dataset, loss: Loss) -> Floats | None:
    """Returns the predictions of a regression on all columns, under the loss and through its link.

    It has offsets for labels and groups. None where it would pass through every row.
    """
    coded, groups, terms = data.schema.coded, len(data.schema.groups), [Product(Value(0, True))]
    for column in [*sample.varying_columns, *range(data.features, len(data.X.T))]:
        if column in coded:
            add_table(terms, column, len(coded[column].labels))
        else:
            terms.append(Product(Value(0, True), [Power(column)]))
    expression, fitted = to_expression(terms)
    if len(expression.values) + groups > MOST_REGRESSED or not data.variation:
        return None
    view = search_view(sample, loss, Adjustments())
    solution = Solver(expression, view).refine(expression.values, 0)
    if solution.rank >= len(sample.y) or solution.error == math.inf:
        return None
    for value, number in zip(fitted, solution.values, strict=True):
        value.number = number
    mean = to_expression(loss.link.unlinked_terms(terms))[0]
    start = Solver(mean, loss.first_view(sample)).measure(mean.values)
    found = under_loss(start, sample, loss, TRIAL_PRECISION).predict(data)
    return found if data.squared_error(found) < math.inf else None


@quietly
def _doubt_within(pick: Fit, shortlist: Shortlist, rows: Dataset) -> str | None:
    """Names the end of a column, or the label, where the rivals differ by over the noise."""
    values, statistics = pick.predict(rows), pick.statistics_for("a remark")
    gaps = np.nan_to_num([fit.predict(rows) - values for fit in shortlist.fits]) / rows.unit
    squares = np.array(shortlist.weights) @ np.square(gaps)
    noise = statistics.scatter.deviations(values, statistics.noise, rows.row_sizes)
    bars = np.maximum(np.square(noise / rows.unit), LEAST_GAP**2 * np.var(rows.y / rows.unit))
    regions = [(where, at) for where, at in _regions(rows, columns_of(shortlist.fits)) if at.any()]
    doubts = [(squares[at].mean() / bars[at].mean(), where, at) for where, at in regions]
    if not (doubts := [doubt for doubt in doubts if doubt[0] > 1]):
        return None
    _, where, at = max(doubts, key=lambda doubt: doubt[0])
    gap = math.sqrt(squares[at].mean()) * rows.unit
    return (
        f"The rivals disagree by about {gap:.2g}, which is more than the noise, where {where}. "
        "More rows there would decide."
    )


def _regions(rows: Dataset, columns: frozenset[int]) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the name and the rows of each label, or of each end, of these columns."""
    schema = rows.schema
    for column in sorted(columns):
        x, name = rows.X[:, column], text_symbol(schema.columns[column])
        if category := schema.coded.get(column):
            name = text_symbol(category.name)
            for code, label in enumerate(category.labels):
                yield f"{name} is {printable(label)}", x == code
            continue
        low, high = np.quantile(x, [END, 1 - END])
        yield f"{name} is {_place(low, *rows.box[column])} or less", x <= low
        yield f"{name} is {_place(high, *rows.box[column])} or more", x >= high


@quietly
def _doubt_beyond(pick: Fit, shortlist: Shortlist) -> str | None:
    """Says where many rivals leave a curve by twice the noise, soon after the rows."""
    statistics, (fits, weights, _) = pick.statistics_for("a remark"), shortlist.within(pick.used)
    if not (statistics.span and fits) or pick.curve_column is None:
        return None
    (low, high), name, ends = statistics.span, pick.schema.columns[min(pick.columns)], []
    for start, side, word in ((low, -1, "below"), (high, 1, "above")):
        x = start + side * np.linspace(0, OUTLOOK * (high - low), 50)
        x = x[x * (low + high) > 0] if low * high >= 0 else x  # it keeps its sign
        rows = pick.along(x)
        values: Floats = pick.predict(rows)
        bar = max(2 * statistics.rmse, LEAST_GAP * np.abs(values[:1]).sum())
        gaps = np.abs([fit.predict(rows) - values for fit in fits])
        if len(parted := np.flatnonzero(np.array(weights) @ ~(gaps <= bar) > PARTED)):
            ends.append(f"{word} {text_symbol(name)} = {_place(x[parted[0]], low, high)}")
    return f"The rivals part {' and '.join(ends)}. Rows there would decide." if ends else None


def _place(x: float, low: float, high: float) -> str:
    """Writes a value of a column, with more digits if that is far from zero."""
    more = int(math.log10(max(abs(low) / ((high - low) or abs(low) or 1), 1)))
    return f"{float(f'{x:.{3 + more}g}'):.12g}"


@quietly
def _loss_advice(pick: Fit, rows: Dataset) -> str | None:
    y, means = rows.y, pick.predict(rows)
    if set(np.unique(y)) == {0, 1}:
        return 'y is 0 or 1, so loss="binomial" suits it: the formula is then a probability.'
    if y.min() < 0 or not np.isfinite(means).all() or rows.is_exact(rows.squared_error(means)):
        return None
    residuals, sizes = rows.residuals(means), np.maximum(means, np.quantile(y[y > 0], END) / 2)

    def gain(power: float) -> float:
        """Returns the nats gained if the noise follows this power of the prediction."""
        scaled = residuals * np.exp(power * (np.log(sizes).mean() - np.log(sizes)))
        return len(y) / 2 * math.log(np.square(residuals).sum() / np.square(scaled).sum())

    dispersion = float(np.mean((y - means) ** 2 / sizes))
    is_like_chance = 2 / 3 < dispersion < 3 / 2 and gain(0.5) > -1
    is_overdispersed = gain(0.5) > BETTER_NOISE_NATS and y.min() == 0
    if not (y % 1).any() and (is_like_chance or is_overdispersed):
        return 'y looks like counts. If it is, loss="poisson" suits it.'
    if y.min() > 0 and gain(1) > BETTER_NOISE_NATS:
        return 'The noise grows with y, so loss="relative" suits it.'
    return None
