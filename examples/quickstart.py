"""Finds three laws of nature in data."""

import numpy as np

import tirc

# The planets' semi-major axes in astronomical units, and their periods in years.
axis = [0.387, 0.723, 1.000, 1.524, 5.203, 9.537, 19.19, 30.07]
period = [0.241, 0.615, 1.000, 1.881, 11.86, 29.45, 84.02, 164.8]

kepler = tirc.evolve(axis, period, feature_names=["a"], seed=0)
print(f"Kepler's third law\n{kepler}\n\nT = {kepler.best}\n")

# Reaction rates of an enzyme E on a substrate S, slowed by an inhibitor I, with noise.
# The temperature has no effect.
rng = np.random.default_rng(0)
X = rng.uniform(0.5, 5, size=(200, 4))
substrate, enzyme, inhibitor, _ = X.T
rate = 3 * enzyme * substrate / (2 + inhibitor / 2 + substrate) + rng.normal(0, 0.02, size=200)

law = tirc.evolve(X, rate, feature_names=["S", "E", "I", "temp"], seed=0)
print(f"An enzyme's rate law\n{law}\n\nv = {law.best}\n")

# A damped spring, whose rate and frequency stand inside functions.
t = np.linspace(0, 6, 200)
x = 0.05 * np.exp(-0.4 * t) * np.cos(7.3 * t + 0.6) + rng.normal(0, 0.001, size=200)

spring = tirc.evolve(t, x, feature_names=["t"], seed=0)
print(f"A damped oscillation\n{spring}\n\nx = {spring.best}\n\n{spring.best.summary()}")
