"""Multi-gene symbolic regression in DEAP, with tirc's kernels for the fit and the survival.

An individual is a list of trees. The first ones are the columns of a numerator and the last
ones those of a denominator, and linear regression finds their weights.
"""

import operator
import random
from collections.abc import Callable

import numpy as np
from deap import base, gp, tools

from tirc import kernels

P_GENES, Q_GENES = 3, 2
WORST = 1e30

Fit = Callable[[np.ndarray, np.ndarray, np.ndarray], float]


class Fitness(base.Fitness):
    weights = (-1.0, -1.0)  # squared error and size


class Individual(list):
    """Each gene is a tree and its column, so a child evaluates only the tree that changed."""

    def __init__(self, genes: list[tuple[gp.PrimitiveTree, np.ndarray]]) -> None:
        super().__init__(genes)
        self.fitness = Fitness()


def numpy_fit(P: np.ndarray, Q: np.ndarray, y: np.ndarray) -> float:
    A = np.column_stack([np.ones(len(y)), P, -y[:, None] * Q])
    coef = np.linalg.lstsq(A, y, rcond=None)[0]
    predictions = (coef[0] + P @ coef[1 : 1 + P_GENES]) / (1 + Q @ coef[1 + P_GENES :])
    return float(np.sum((predictions - y) ** 2))


def deap_select(population: list[Individual], k: int) -> list[Individual]:
    return tools.selNSGA2(population, k, nd="log")


def tirc_fit(P: np.ndarray, Q: np.ndarray, y: np.ndarray) -> float:
    return kernels.fit_rational(P, Q, y).sse


def tirc_select(population: list[Individual], k: int) -> list[Individual]:
    objectives = [individual.fitness.values for individual in population]
    return [population[i] for i in kernels.nsga2_select(objectives, k)]


def primitives(features: int) -> gp.PrimitiveSet:
    pset = gp.PrimitiveSet("gene", features)
    for function in (operator.add, operator.sub, operator.mul):
        pset.addPrimitive(function, 2)
    pset.addPrimitive(np.tanh, 1, name="tanh")
    return pset


def search(
    X: np.ndarray,
    y: np.ndarray,
    fit: Fit = tirc_fit,
    select: Callable[[list[Individual], int], list[Individual]] = tirc_select,
    size: int = 300,
    generations: int = 30,
) -> Individual:
    """Returns the most accurate individual."""
    random.seed(0)
    pset = primitives(X.shape[1])

    def gene(tree: gp.PrimitiveTree) -> tuple[gp.PrimitiveTree, np.ndarray]:
        return tree, gp.compile(tree, pset)(*X.T)

    def random_tree() -> gp.PrimitiveTree:
        return gp.PrimitiveTree(gp.genHalfAndHalf(pset, 0, 2))

    def scored(genes: list) -> Individual:
        individual, columns = Individual(genes), np.array([column for _, column in genes]).T
        error = fit(columns[:, :P_GENES], columns[:, P_GENES:], y)
        individual.fitness.values = min(WORST, error), sum(len(tree) for tree, _ in genes)
        return individual

    def child(parent: Individual, mate: Individual) -> Individual:
        genes, place = list(parent), random.randrange(len(parent))
        if random.random() < 0.5:
            genes[place] = random.choice(mate)
        else:
            tree = gp.PrimitiveTree(genes[place][0])
            genes[place] = gene(gp.mutUniform(tree, lambda **_: random_tree(), pset)[0])
        return scored(genes)

    population = [
        scored([gene(random_tree()) for _ in range(P_GENES + Q_GENES)]) for _ in range(size)
    ]
    for _ in range(generations):
        children = [child(*random.sample(population, 2)) for _ in range(size)]
        population = select(population + children, size)
    return min(population, key=lambda individual: individual.fitness.values)


def enzyme_data(rows: int = 1000) -> tuple[np.ndarray, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.uniform(0.5, 5, size=(rows, 3))
    return X, 3 * X[:, 0] * X[:, 1] / (2 + X[:, 2] / 2 + X[:, 0]) + rng.normal(0, 0.02, rows)


def r2(individual: Individual, y: np.ndarray) -> float:
    return 1 - individual.fitness.values[0] / (y.var() * len(y))


if __name__ == "__main__":
    X, y = enzyme_data()
    best = search(X, y)
    print("numerator:  ", *(tree for tree, _ in best[:P_GENES]))
    print("denominator:", *(tree for tree, _ in best[P_GENES:]))
    print(f"R2: {r2(best, y):.5f}")
