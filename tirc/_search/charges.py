"""The settings of the score that picks, as one record. docs/algorithm.md states the whole score.

A charge is in nats, or is a factor on nats. At 0 it is left out, which is how an ablation works.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Charges:
    """What a formula pays beyond its residuals, its constants and the price of its structure."""

    # For itself.
    digits: float = 2.0  # for each constant of a close fit
    run_off: float = 1.0  # for constants that the rows leave open
    poles_and_waves: float = 1.0
    explosion: float = 3.0  # out of y's range, beside the rows
    outlook: float = 1.0  # the same, for a curve a little beyond them
    # For a loose fit.
    margin: float = 1e-3  # on its price, for each row
    spikes: float = 1.0
    untraced_wave: float = 8.0
    # For the excuses.
    spare_rows: float = 5.0  # to each constant; with fewer, a good fit may be chance
    log_scale: float = 10.0  # for counting the residuals on the scale of log y
    drift: float = 12.0
    fewest_cells: int = 30  # in which a drift is new
    least_drift: float = 1e-5  # of y's variance; so much is expected, as in a numerical derivative
    # Beside the other formulas.
    head_start: float = 8.0  # of the standard curves, over other formulas that are no simpler
    oddness: float = 3.0  # for leaving the rivals' consensus
    odd_gap: float = 0.1  # of y's standard deviation; a smaller gap from it hardly counts
    typical_error: float = 1.5  # the most by which a more typical pick may raise the error
