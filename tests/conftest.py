import gc
import os

import pytest
from hypothesis import settings

os.environ.setdefault("MPLBACKEND", "agg")
# Each worker has one core. NumPy reads this on import, so nothing above may import it.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("tirc", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("tirc")
gc.set_threshold(200_000)


def pytest_collection_finish():
    """The test libraries hold millions of objects, which each full collection would walk."""
    gc.freeze()


@pytest.fixture(scope="session")
def enzyme_result():
    from samples import enzyme

    import tirc

    names = ["S", "E", "I", "temp C"]
    return tirc.evolve(*enzyme(), preset="tir-plus", seed=0, generations=150, feature_names=names)
