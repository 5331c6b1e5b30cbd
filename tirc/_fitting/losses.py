"""The losses that the `loss` option names.

To add one, define its class here and list it in `LOSSES`. For a sum of each row's loss, such as
`log(cosh(y − pred))`, derive from `RowLoss` and give it a `name`, `values` and `gradients`. For a
likelihood whose noise follows the mean, derive from `Family`, as `Relative` does.
"""

from functools import lru_cache

from .._data import limits
from .counts import Binomial, Poisson
from .loss import Loss
from .measurements import Gaussian, Huber, Relative
from .row_losses import Written

SQUARED = Gaussian()
LOSSES: tuple[Loss, ...] = (SQUARED, Relative(), Huber(), Poisson(), Binomial())


def read_loss(given: object) -> Loss:
    """Returns the loss of this name, or the one that this text writes out."""
    if isinstance(given, str) and not given.isidentifier():
        return _written(given)
    named = {loss.name: loss for loss in LOSSES}
    return named[limits.one_of("loss", given, [*named, 'or text such as "abs(y - pred)"'])]


@lru_cache(maxsize=64)
def _written(text: str) -> Written:
    try:
        return Written(text)
    except ValueError as error:
        raise ValueError(f"the loss {text!r:.100} is invalid: {error}") from None
