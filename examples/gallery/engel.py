"""The budgets of 235 households, from Engel (1857), as in statsmodels (public domain)."""

from statsmodels.datasets import engel

import tirc

homes = engel.load_pandas().data
X, food = homes[["income"]], homes["foodexp"]

upper = tirc.evolve(X, food, loss="max(0.9*(y - pred), 0.1*(pred - y))", seed=0).best
print(f"{upper:.3}, with {(food < upper.predict(X)).mean():.0%} below")
upper.plot(X, food).savefig("engel.png")
