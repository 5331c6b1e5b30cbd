"""A host program's own loop: three searches in a ring, which pass on their best members."""

import numpy as np

import tirc

rng = np.random.default_rng(0)
X = rng.uniform(1, 3, size=(200, 3))
y = (X[:, 0] + X[:, 1]) / (1 + X[:, 0] * X[:, 1] / X[:, 2] ** 2)

islands = [tirc.Search(X, y, preset="tir-plus", population=200, seed=seed) for seed in range(3)]
for _ in range(3):
    for island in islands:
        for _ in range(70):
            island.step()
    emigrants = [island.population[:10] for island in islands]
    for island, arrivals in zip(islands, emigrants[1:] + emigrants[:1], strict=True):
        island.inject(arrivals)

best = islands[0].result().best
print(best)
print(f"R2: {best.r2:.5f}")
