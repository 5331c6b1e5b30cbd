import os

import pytest
from hypothesis import settings
from samples import enzyme

import tirc

os.environ.setdefault("MPLBACKEND", "agg")
settings.register_profile("tirc", derandomize=True, database=None, deadline=None, max_examples=80)
settings.load_profile("tirc")


@pytest.fixture(scope="session")
def enzyme_result():
    names = ["S", "E", "I", "temp C"]
    return tirc.evolve(*enzyme(), preset="tir-plus", seed=0, generations=150, feature_names=names)
