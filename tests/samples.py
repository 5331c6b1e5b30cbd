"""Data and small helpers that several test modules share."""

import os
import signal
import subprocess
import sys
import warnings
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np

import tirc
from tirc._expr.curves import CURVES
from tirc._search.presets import OWN_PRESETS, PRESETS

TESTS = Path(__file__).parent
ROOT = TESTS.parent
FIXTURES = TESTS / "fixtures"
# Treloar (1974), as in R's `datasets`: an enzyme's rate with and without the drug.
PUROMYCIN = {
    "conc": np.repeat([0.02, 0.06, 0.11, 0.22, 0.56, 1.1] * 2, 2)[:23],
    "state": ["treated"] * 12 + ["untreated"] * 11,
    "rate": [
        76, 47, 97, 107, 123, 139, 159, 152, 191, 201, 207, 200,
        67, 51, 84, 86, 98, 115, 131, 124, 144, 158, 160,
    ],
}  # fmt: skip
QUICK = {"seed": 0, "population": 100, "generations": 15}
SHARED = ["-shared"] if sys.platform == "win32" else ["-shared", "-fPIC"]  # for cc
KILL = getattr(signal, "SIGKILL", signal.SIGTERM)  # on Windows, that too ends a process at once


def unaligned(array):
    return np.frombuffer(b"." + array.tobytes(), offset=1).reshape(array.shape)


def enzyme(rows=200, noise=0.02, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(0.5, 5, (rows, 4))
    y = 3 * X[:, 1] * X[:, 0] / (2 + X[:, 2] / 2 + X[:, 0])
    return X, y + rng.normal(0, noise, rows)


def rough(rows=300, features=5, seed=0):
    """Data that no small formula fits, so that fronts are long."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(0, 1, (rows, features))
    y = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
    return X, y + rng.normal(0, 0.3, rows)


def noise(size, rows, seed=0):
    return np.random.default_rng(seed).normal(0, size, rows)


def fit_quietly(*arguments, **options):
    with warnings.catch_warnings(action="ignore"):
        return tirc.fit(*arguments, **options)


# For tests that name the engine's columns by number.
IN_THE_USERS_ORDER = patch("tirc._search.evolution.canonical_columns", lambda _: None)


def quick(X, y, **options):
    return tirc.evolve(X, y, **QUICK | options)


@contextmanager
def brief_finish(**settings):
    """Lets only a few rivals, regressions and standard curves into this process's finishes.

    The finish is most of a small search's time. This is for tests that compare two searches, or
    that check what holds for any formula, and not for those that ask which formula wins.
    Further `settings` replace those of tirc's own presets.
    """

    def briefer(usual):
        return lambda *shape: replace(usual(*shape), rivals=3, **settings)

    names = "line", "power_law", "exponential", "michaelis_menten", "logit"
    with (
        patch("tirc._search.standard_curves.CURVES", {name: CURVES[name] for name in names}),
        patch("tirc._search.regressions.KEPT", 1),
        patch("tirc._search.gathering.MOST_SNAPPED", 2),
        patch.dict(PRESETS, {name: briefer(usual) for name, usual in OWN_PRESETS.items()}),
    ):
        yield


def shapes(terms):
    return {(term.function, tuple(term.exponents.items())) for term in terms}


def python_command(code):
    return [sys.executable, "-c", f"import sys; sys.path.insert(0, {str(TESTS)!r})\n{code}"]


def run(command, cwd=TESTS, **environment):
    done = subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, **environment):
    """In a new process, which can import this module."""
    return run(python_command(code), **environment)


def assert_honest(result, X, y, weights=None):
    import oracles  # here, since both are slow to import and no new process needs them
    import pytest

    sizes, scores = zip(*((model.size, model.r2) for model in result.front), strict=True)
    assert (np.diff(sizes) > 0).all()
    assert (np.diff(scores) > 0).all()
    assert result.best in result.front
    for model in result.front:
        assert not isinstance(model, tirc.Model) or model.size == oracles.size(model)
        assert model.r2 == pytest.approx(oracles.r2(y, model.predict(X), weights), abs=1e-9)
