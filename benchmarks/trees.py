"""The kernels for trees, beside NumPy, SciPy and pyoperon. Use an idle machine."""

import argparse

import numpy as np
import pandas as pd
import pyoperon as operon
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from examples.embedding import deap_trees
from tirc import kernels

from .timing import race, timed

Tree = list[str | float]
NUMPY = {
    "add": np.add, "sub": np.subtract, "mul": np.multiply, "sin": np.sin, "exp": np.exp,
    "aq": lambda a, b: a / np.sqrt(1 + b * b),
}  # fmt: skip
FEATURES, NODES, STEPS = 5, 15, 10
ROUNDS = 10


def random_tree(nodes: int, rng: np.random.Generator) -> Tree:
    if nodes == 1:
        return [f"x{rng.integers(FEATURES)}" if rng.random() < 0.6 else rng.uniform(-1, 1)]
    if nodes == 2 or rng.random() < 0.15:
        return [*random_tree(nodes - 1, rng), "sin" if rng.random() < 0.7 else "exp"]
    left, name = int(rng.integers(1, nodes - 1)), str(rng.choice(["add", "sub", "mul", "aq"]))
    return [*random_tree(left, rng), *random_tree(nodes - 1 - left, rng), name]


def numpy_values(X: np.ndarray, tree: Tree, constants: np.ndarray | None = None) -> np.ndarray:
    stack, given = [], iter(() if constants is None else constants)
    for token in tree:
        if isinstance(token, float):
            stack.append(next(given, token))
        elif token in NUMPY:
            arity = deap_trees.OPERATORS[token]
            stack[-arity:] = [NUMPY[token](*stack[-arity:])]
        else:
            stack.append(X[:, int(token[1:])])
    return np.broadcast_to(stack[0], len(X))


@np.errstate(all="ignore")
def scipy_errors(X: np.ndarray, y: np.ndarray, trees: list[Tree]) -> np.ndarray:
    def error(tree: Tree) -> float:
        def residuals(c: np.ndarray) -> np.ndarray:
            return np.nan_to_num(c[0] + c[1] * numpy_values(X, tree, c[2:]) - y, nan=1e99).clip(
                -1e99, 1e99
            )

        start = [0, 1, *(token for token in tree if isinstance(token, float))]
        # Its count of evaluations leaves out those for the Jacobian.
        return 2 * least_squares(residuals, start, max_nfev=STEPS + 1).cost

    return np.array([error(tree) for tree in trees])


class Operon:
    """Its trees are built beforehand, and scaled by two more constants. It is in float32.

    A constant that starts at 0 would get no derivative.
    """

    def __init__(self, X: np.ndarray, y: np.ndarray, trees: list[Tree]) -> None:
        self.matrix = np.asfortranarray(np.column_stack([X, y]), np.float32)  # it is not copied
        self.data = operon.Dataset(self.matrix)
        self.variables = sorted(self.data.Variables, key=lambda own: own.Index)
        self.rows, self.table = operon.Range(0, len(y)), operon.DispatchTable()
        self.plain = [self.converted(tree) for tree in trees]
        self.scaled = [self.converted([*tree, 1.0, "mul", 0.01, "add"]) for tree in trees]
        self.problem = operon.Problem(self.data)
        self.problem.TrainingRange = self.problem.TestRange = self.rows
        self.problem.Target = self.variables[-1]
        self.problem.InputHashes = [own.Hash for own in self.variables[:-1]]
        self.optimiser = operon.LMOptimizer(self.table, self.problem, STEPS)
        self.out = np.empty(len(trees) * len(y), np.float32)

    def converted(self, tree: Tree) -> object:
        stack: list[list] = []
        for token in tree:
            if isinstance(token, float):
                stack.append([operon.Node.Constant(token)])
            elif token in NUMPY:  # it keeps the first operand last
                operands = [
                    node for _ in range(deap_trees.OPERATORS[token]) for node in stack.pop()
                ]
                stack.append([*operands, getattr(operon.Node, token.capitalize())()])
            else:
                node = operon.Node.Variable(1.0)
                node.HashValue, node.Optimize = self.variables[int(token[1:])].Hash, False
                stack.append([node])
        return operon.Tree(stack[0]).UpdateNodes()

    def values(self) -> np.ndarray:
        operon.EvaluateTrees(self.plain, self.data, self.rows, self.out, 1)
        return self.out.reshape(len(self.plain), -1).T

    def errors(self) -> np.ndarray:
        rng, optimise = operon.RandomGenerator(0), operon.CoefficientOptimizer(self.optimiser)
        return np.array([optimise(rng, tree)[1].FinalCost for tree in self.scaled])


@np.errstate(all="ignore")
def on_rows(rows: int) -> dict[str, float]:
    rng = np.random.default_rng(0)
    X = np.asfortranarray(rng.uniform(-1, 1, (rows, FEATURES)))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + rng.normal(0, 0.1, rows)
    trees = [random_tree(NODES, rng) for _ in range(min(1000, 10**7 // rows))]
    few = trees[: len(trees) // 5]
    found = {}
    for name, action in {
        "NumPy": lambda: np.array([numpy_values(X, tree) for tree in trees]).T,
        "pyoperon": Operon(X, y, trees).values,
    }.items():
        own, peer = race(lambda: kernels.evaluate_trees(X, trees), action, ROUNDS)
        assert np.isclose(peer.answer, own.answer, 1e-3, 1e-3).mean() > 0.99
        found[f"evaluate, {name}"] = peer.seconds / own.seconds
    peers = {"pyoperon": Operon(X, y, few).errors, "SciPy": lambda: scipy_errors(X, y, few)}
    for name, action in peers.items():
        rounds = 2 if name == "SciPy" else ROUNDS
        own, peer = race(lambda: kernels.fit_trees(X, y, few, steps=STEPS).sse, action, rounds)
        errors, theirs = own.answer, peer.answer
        found[f"fit, {name}"] = peer.seconds / own.seconds
        found[f"error over {name}'s, median"] = np.nanmedian(errors / theirs)
        found[f"error over {name}'s, geometric mean"] = np.exp(np.nanmean(np.log(errors / theirs)))
    return found


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.trees", description=__doc__)
    parser.add_argument("--rows", nargs="+", type=int, default=[100, 1000, 10_000, 100_000])
    args = parser.parse_args()
    with threadpool_limits(1):
        print(pd.DataFrame({rows: on_rows(rows) for rows in args.rows}).round(3))
        X, y = deap_trees.wave_data()
        own, r2 = timed(lambda: deap_trees.search(X, y))
        peer, peer_r2 = timed(lambda: deap_trees.search(X, y, scipy_errors))
    print(f"The DEAP example: {peer / own:.1f} times as fast; R² {r2:.4f} and {peer_r2:.4f}")


if __name__ == "__main__":
    main()
