"""Slow, plain versions of what tirc computes. They share no code with it."""

import re

import numpy as np
from hypothesis import strategies as st
from scipy.special import erf

FUNCTIONS = {
    "id": lambda x: x,
    "tanh": np.tanh,
    "sin": np.sin,
    "cos": np.cos,
    "log": np.log,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "atan": np.arctan,
    "tan": np.tan,
}
INVERSES = {
    "id": lambda y: y,
    "atan": np.tan,
    "tan": np.arctan,
    "tanh": np.arctanh,
    "log": np.exp,
    "exp": np.log,
    "sqrt": np.square,
}


@np.errstate(all="ignore")
def term(X, exponents, function):
    product = np.prod(np.asarray(X, np.longdouble) ** np.asarray(exponents), axis=1)
    return FUNCTIONS[function](product)


def columns(terms, X):
    dense = [[t.exponents.get(i, 0) for i in range(X.shape[1])] for t in terms]
    found = [term(X, row, t.function) for row, t in zip(dense, terms, strict=True)]
    return np.array(found, float).reshape(len(terms), len(X)).T


def predict(model, X):
    p = model.intercept + columns(model.p, X) @ [t.weight for t in model.p]
    q = columns(model.q, X) @ [t.weight for t in model.q]
    return FUNCTIONS[model.g](p / (model.q_intercept + q))


def r2(y, predictions, weights=None):
    spread = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
    return 1 - np.average((y - predictions) ** 2, weights=weights) / spread


def least_squares(A, y, weights=None):
    """The coefficients, the intercept and the squared error."""
    roots = np.sqrt(np.ones(len(y)) if weights is None else weights)
    design = np.column_stack([A, np.ones(len(y))]) * roots[:, None]
    solution = np.linalg.lstsq(design, y * roots, rcond=None)[0]
    return solution[:-1], solution[-1], np.sum((design @ solution - y * roots) ** 2)


def rational_fit(P, Q, y, g, weights=None):
    """The weights of p and of q, the intercept, and a function of (P, Q) that predicts."""
    z = INVERSES[g](y)
    coef, intercept, _ = least_squares(np.column_stack([P, -z[:, None] * Q]), z, weights)
    p, q = np.split(coef, [P.shape[1]])
    return p, q, intercept, lambda P, Q: FUNCTIONS[g]((intercept + P @ p) / (1 + Q @ q))


def pareto_ranks(F):
    dominates = (F[:, None] <= F[None]).all(axis=2) & (F[:, None] < F[None]).any(axis=2)
    left, ranks, front = ~np.isnan(F).any(axis=1), np.full(len(F), -1), 0
    while left.any():
        free = left & ~dominates[left].any(axis=0)
        ranks[free], left, front = front, left & ~free, front + 1
    return np.where(ranks < 0, front, ranks)


def size(model):
    return 2 + sum(3 + 3 * len(t.exponents) for t in model.p + model.q) + 2 * bool(model.q)


MATHS = (
    vars(np)
    | {"a" + name[3:]: getattr(np, name) for name in dir(np) if name.startswith("arc")}
    | {"erf": erf, "step": lambda u: np.heaviside(u, 1), "min": np.minimum, "max": np.maximum}
)


def texts(functions):
    """A strategy for formulas in the columns x and z and the constants a, b and c."""
    of_two = [name for name in functions if name in ("min", "max")]
    of_one = [name for name in functions if name not in of_two]
    return st.recursive(
        st.sampled_from(["x", "z", "a", "b", "c", "2.0", "0.5", "1.0", "pi"]),
        lambda part: st.one_of(
            st.builds("({}){}({})".format, part, st.sampled_from([*"+-*/", "**"]), part),
            st.builds("{}{}{}".format, part, st.sampled_from("+-*/"), part),
            st.builds("{}({})".format, st.sampled_from([*of_one, "-"]), part),
            *(st.builds("{}({}, {})".format, st.just(name), part, part) for name in of_two),
            st.builds("({})**{}".format, part, st.integers(-3, 3)),
        ),
        max_leaves=8,
    )


@np.errstate(all="ignore")
def text_value(text, X, constants):
    numbers = {name: np.full(len(X), value) for name, value in constants.items()}
    code = re.sub(r"\d\.\d+(e-\d+)?|pi", r"np.float64(\g<0>)", text)
    names = MATHS | {"np": np, "x": X[:, 0], "z": X[:, 1]} | numbers
    return eval(code, names) + np.zeros(len(X))


@np.errstate(all="ignore")
def text_slope(text, X, constants, name, step):
    above, below = (
        text_value(text, X, constants | {name: constants[name] + h}) for h in (step, -step)
    )
    return (above - below) / (2 * step)


@np.errstate(all="ignore")
def is_tame(text, X, constants):
    """The rows on which the formula is moderate, and rounding is not magnified."""
    value = text_value(text, X, constants)
    moved = text_value(text, X * (1 + 1e-12), {n: v * (1 + 1e-12) for n, v in constants.items()})
    return (np.abs(value) < 1e3) & (np.abs(moved - value) < 1e-8)
