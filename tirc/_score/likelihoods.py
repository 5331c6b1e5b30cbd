"""The likelihoods, by the names that the `loss` option takes."""

from .families import Binomial, Poisson, Relative
from .gaussian import Likelihood
from .huber import Huber

SQUARED = Likelihood()
LIKELIHOODS = {own.name: own for own in (SQUARED, Relative(), Huber(), Poisson(), Binomial())}
