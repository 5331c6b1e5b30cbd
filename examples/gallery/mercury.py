"""Mercury's vapour pressure in mm Hg, from Weast (1973), as in R's `datasets`."""

import numpy as np

import tirc

X = {"T": np.arange(0, 361, 20) + 273.15}
pressure = [0.0002, 0.0012, 0.006, 0.03, 0.09, 0.27, 0.75, 1.85, 4.2, 8.8]
pressure += [17.3, 32.1, 57, 96, 157, 247, 376, 558, 806]

result = tirc.evolve(X, pressure, loss="relative", seed=0)
print(result.best.name, result.best)

figure = result.best.plot(X, pressure)
figure.axes[0].set(yscale="log", ylabel="pressure")
figure.savefig("mercury.png")
