"""Random tokens and random text get a result or a clear error. Run it under the sanitizers."""

import contextlib
import os
import random
import re
import warnings
from collections import Counter
from functools import partial

import numpy as np

import tirc
from tirc._expr.functions import FUNCTIONS
from tirc._trees import OPERATORS

CASES = int(os.environ.get("TIRC_FUZZ_CASES", 3000))
X = np.array([[0, -0.0], [1, 1e308], [-2, 1e-308], [0.5, 3], [7, -1]])
Y = np.arange(5.0)
NUMBERS = [0, -0.0, 1, -1.5, 2, 1e308, 1e-320, np.nan, np.inf, 10**400, True, np.float32(2)]
BINARY = ("add", "sub", "mul", "div", "pow", "min", "max", "minimum", "maximum", "aq", "pdiv")
JUNK = [None, "", "x", "x-1", "x2", "x" + "9" * 30, "x٣", "x0\0", b"x0", [], 1j, "\ud800"]
WORDS = [*FUNCTIONS, *"xab+-*/^(),.`[]=~ ²π\0\n", "x0", "x1", "1e999", "0", "2.5", "**", "hill("]


def random_tree(rng):
    """Nearly sound, so that most get past the reader."""
    tree = [rng.choice(["x0", "x1", *NUMBERS[:7]])]
    for _ in range(rng.choice([1, 3, 10, 60])):
        name = rng.choice(list(OPERATORS))
        is_binary = name in BINARY
        operand = [rng.choice(["x0", "x1", *NUMBERS[:7]])] * is_binary
        tree = [*tree, *operand, name] if rng.random() < 0.5 else [*operand, *tree, name]
    if rng.random() < 0.4:
        tree[rng.randrange(len(tree))] = rng.choice([*JUNK, *NUMBERS, *OPERATORS])
    return tree


def random_text(rng, depth=0):
    if rng.random() < 0.05:
        return "".join(rng.choices(WORDS, k=rng.randrange(6)))
    if rng.random() < depth / 4:
        return rng.choice(["x0", "x1", "a", "b", "0", "1e308", "2"])
    first, second = (random_text(rng, depth + 1) for _ in range(2))
    calls = [f"{rng.choice(list(FUNCTIONS))}({first})", f"min({first}, {second})"]
    return rng.choice([*calls, *(f"({first}){sign}({second})" for sign in "+-*/^")])


def test_the_tree_reader():
    rng, read = random.Random(0), 0
    for _ in range(CASES):
        trees = [random_tree(rng)]
        try:
            values = tirc.kernels.evaluate_trees(X, trees)
        except (ValueError, TypeError) as error:
            assert "tree 0" in str(error)  # noqa: PT017
        else:
            sse = tirc.kernels.fit_trees(X, Y, trees, scale=rng.random() < 0.5).sse[0]
            assert sse >= 0 if np.isfinite(values).all() else sse == np.inf
            read += 1
    assert CASES / 2 < read < CASES


def test_the_formula_parser():
    rng, fitted = random.Random(0), 0
    for _ in range(CASES // 20):
        with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
            law = tirc.fit(random_text(rng), X, Y)
            assert np.isfinite(law.predict(X)).all()
            fitted += 1
    assert fitted > CASES / 200


def test_forms_definitions_losses_and_labels():
    rng, columns, done = random.Random(0), {"x0": X[:, 0], "x1": Y, "site": [*"ababc"]}, Counter()
    search = partial(tirc.evolve, columns, Y**2, seed=0, population=6, generations=2)
    uses = {
        "form": lambda text: search(form=re.sub(r"\ba\b", "f(x0)", text) + "+ g(x1)").best,
        "definition": lambda text: search(functions=[f"f(x0, x1) = x0 + x1*({text})"]).best,
        "loss": lambda text: tirc.fit(
            "a*x1", columns, Y, loss="abs(y - pred)*abs(" + re.sub(r"x\d|\b[ab]\b", "y", text) + ")"
        ),
        "labels": lambda text: tirc.fit(re.sub(r"\bb\b", "b[site]", text), columns, Y),
    }
    for _ in range(CASES // 200):
        for name, use in uses.items():
            with contextlib.suppress(ValueError), warnings.catch_warnings(action="ignore"):
                assert np.isfinite(use(random_text(rng, 1)).predict(columns)).all()
                done[name] += 1
    assert len(done) == len(uses)
