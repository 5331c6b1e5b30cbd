import gc
import os

import pytest
from hypothesis import settings
from samples import enzyme

import tirc

os.environ.setdefault("MPLBACKEND", "agg")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers, which have a core each
settings.register_profile("tirc", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("tirc")


def pytest_collection_finish():
    """The test libraries hold millions of objects, which each full collection would walk."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture(scope="session")
def enzyme_result():
    names = ["S", "E", "I", "temp C"]
    return tirc.evolve(*enzyme(), preset="tir-plus", seed=0, generations=150, feature_names=names)
