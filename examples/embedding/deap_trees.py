"""DEAP's own tree GP, with tirc's kernels to fit the trees' constants and to select."""

import operator
import random
from functools import partial

import numpy as np
from deap import algorithms, base, creator, gp, tools

from tirc import kernels

# DEAP needs only their names and arities, since tirc computes them.
OPERATORS = {"add": 2, "sub": 2, "mul": 2, "aq": 2, "sin": 1, "exp": 1}
DEEPEST = 6

creator.create("Costs", base.Fitness, weights=(-1.0, -1.0))
creator.create("Tree", gp.PrimitiveTree, fitness=creator.Costs)


def primitives(features: int) -> gp.PrimitiveSet:
    found = gp.PrimitiveSet("formula", features, prefix="x")
    for name, arity in OPERATORS.items():
        found.addPrimitive(None, arity, name)
    found.addEphemeralConstant("constant", partial(random.uniform, -2, 2))
    return found


def postfix(tree: gp.PrimitiveTree) -> list[str | float]:
    stack: list[list[str | float]] = []
    for node in reversed(tree):
        operands = [token for _ in range(node.arity) for token in stack.pop()]
        stack.append([*operands, node.name if node.arity else node.value])
    return stack[0]


def tirc_errors(X: np.ndarray, y: np.ndarray, trees: list[list[str | float]]) -> np.ndarray:
    return kernels.fit_trees(X, y, trees, steps=10).sse


def search(X: np.ndarray, y: np.ndarray, errors=tirc_errors, generations: int = 25) -> float:
    """The best R². A tree is scored with its best constants, and keeps its own."""
    random.seed(0)
    allowed, toolbox = primitives(X.shape[1]), base.Toolbox()
    grow = partial(gp.genHalfAndHalf, min_=1, max_=3)
    limited = gp.staticLimit(operator.attrgetter("height"), DEEPEST)
    toolbox.register("mate", limited(gp.cxOnePoint))
    toolbox.register("mutate", limited(partial(gp.mutUniform, expr=grow, pset=allowed)))
    members, children = [], [creator.Tree(grow(allowed)) for _ in range(200)]
    for _ in range(generations):
        for tree, error in zip(children, errors(X, y, list(map(postfix, children))), strict=True):
            tree.fitness.values = error, len(tree)
        members += children
        costs = [tree.fitness.values for tree in members]
        members = [members[place] for place in kernels.nsga2_select(costs, 200)]
        children = algorithms.varOr(tools.selTournament(members, 200, 3), toolbox, 200, 0.6, 0.4)
    return 1 - min(tree.fitness.values[0] for tree in members) / (len(y) * y.var())


def wave_data() -> tuple[np.ndarray, np.ndarray]:
    X = np.random.default_rng(0).uniform(0, 2, (1000, 2))
    return X, 3 * np.sin(1.7 * X[:, 0]) * X[:, 1] + 1


if __name__ == "__main__":
    print(f"R2: {search(*wave_data()):.6f}")
