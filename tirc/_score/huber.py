"""Huber's loss: squared for small residuals, and linear for large ones."""

import math

import numpy as np

from .._data.arrays import Floats, quietly
from .._data.table import Table
from .gaussian import Likelihood, Noise, Working, typical_root_weight, weights_nats
from .left_out import Slopes, refitted

BEND = 1.345  # noise scales
EFFICIENCY = 0.95  # that this bend leaves under Gaussian noise
OUTLIER = 3.0  # noise scales, beyond which a search counts no more of a residual
MAD_TO_DEVIATION = 1.4826
TAIL_DEGREES = 3  # of the Student distribution that prices residuals with outliers
_STUDENT_TO_GAUSS = (
    math.sqrt(TAIL_DEGREES / 2 / math.e)
    * math.gamma(TAIL_DEGREES / 2)
    / math.gamma((TAIL_DEGREES + 1) / 2)
)


class Huber(Likelihood):
    name = "huber"
    weights_follow_fit = search_follows_fit = True

    @quietly
    def view(self, table: Table, predictions: Floats) -> Table:
        return table.reweighted(np.minimum(1, BEND / np.abs(_standardised(table, predictions)[0])))

    def information_view(self, table: Table, predictions: Floats) -> Table:
        return table

    @quietly
    def working(self, table: Table, predictions: Floats | None) -> Working | None:
        if predictions is None:
            return None
        return Working(
            np.clip(np.square(OUTLIER / _standardised(table, predictions)[0]), 1e-100, 1)
        )

    def level(self, table: Table) -> float:
        return float(np.median(table.y))

    @quietly
    def error(self, table: Table, predictions: Floats) -> float:
        return _heavy_tailed_spread(table.residuals(predictions)) ** 2

    @quietly
    def rise(self, table: Table, predictions: Floats, best: Floats) -> float:
        before, scale = _standardised(table, best)
        sizes = np.abs([table.residuals(predictions) / scale, before])
        totals = np.where(sizes < BEND, sizes**2, BEND * (2 * sizes - BEND)).sum(axis=1)
        return float(totals[0] - totals[1])

    def rise_unit(self, table: Table, best: Floats, noise: Noise) -> float:
        residuals, scale = _standardised(table, best)
        return float(np.mean(np.abs(residuals) < BEND)) * (noise.scale / table.unit / scale) ** 2

    def nats(self, table: Table, predictions: Floats) -> float:
        floor = max(table.exact_error * table.variation / len(table.y), 1e-300)
        spread = math.log(max(self.error(table, predictions), floor)) / 2 + math.log(table.unit)
        return len(table.y) * (spread + math.log(2 * math.pi * math.e) / 2) + weights_nats(table)

    def noise(self, table: Table, predictions: Floats, degrees: int) -> Noise:
        """From the error bars, or else Huber's sandwich estimate with his small-sample factor."""
        if table.is_absolute:
            known = super().noise(table, predictions, degrees)
            return known._replace(scale=known.scale / math.sqrt(EFFICIENCY))
        residuals, scale = _standardised(table, predictions)
        influences = np.square(np.clip(residuals, -BEND, BEND)).sum()
        inside = float(np.mean(np.abs(residuals) < BEND))
        factor = 1 + (1 - degrees / len(residuals)) * (1 - inside) / inside
        noise = factor * scale * table.unit * math.sqrt(influences / max(degrees, 1)) / inside
        return Noise(noise, noise / factor / typical_root_weight(table), False)

    @quietly
    def left_out_nats(self, table: Table, predictions: Floats, slopes: Slopes) -> float:
        residuals, view = table.residuals(predictions), self.view(table, predictions)
        columns = slopes.times(view.root_weights)
        spread = _heavy_tailed_spread(residuals / (1 - refitted(residuals, columns)[1]))
        floor = math.sqrt(table.exact_error * table.variation / len(residuals))
        return len(residuals) * math.log(max(spread, floor, 1e-300))


def _standardised(table: Table, predictions: Floats) -> tuple[Floats, float]:
    """The weighted residuals over a scale that outliers do not affect, and that scale."""
    residuals = table.residuals(predictions)
    scale = _robust_scale(residuals)
    return residuals / scale, scale


def _heavy_tailed_spread(residuals: Floats) -> float:
    """Residuals take as many nats in Student's code, as those of this size do in Gauss's."""
    scale = _robust_scale(residuals)
    for _ in range(8):
        squares = np.square(residuals / scale)
        scale *= math.sqrt(
            max(np.mean(squares * (TAIL_DEGREES + 1) / (TAIL_DEGREES + squares)), 0.01)
        )
    tails = np.log1p(np.square(residuals / scale) / TAIL_DEGREES).mean() * (TAIL_DEGREES + 1) / 2
    spread = float(scale * np.exp(tails) * _STUDENT_TO_GAUSS)
    return spread if math.isfinite(spread) else math.inf


def _robust_scale(residuals: Floats) -> float:
    sizes = np.abs(residuals)
    return max(MAD_TO_DEVIATION * float(np.median(sizes)), 1e-15 * float(sizes.max()), 1e-150)
