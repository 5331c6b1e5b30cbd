"""One seed gives one result, whatever the threads, the process and the cache."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import brief_finish, quick, rough, run_python


def threaded_search(seed=0):
    return quick(*rough(), seed=seed, n_threads=2)


@pytest.mark.parametrize("preset", ["default", "tirmoo", "tir"])
@brief_finish()
def test_one_seed_gives_one_result_on_any_number_of_threads(preset):
    first, *others = (
        quick(*rough(), preset=preset, generations=60, n_threads=n) for n in (1, 2, 4)
    )
    assert others == [first, first]


@pytest.mark.parametrize("preset", ["default", "tir-plus"])
@brief_finish()
def test_final_fits_on_threads_give_the_same_result(preset):
    one, two = (quick(*rough(3000), preset=preset, generations=5, n_threads=n) for n in (1, 2))
    assert one == two


@pytest.mark.parametrize("preset", ["default", "tir"])
@brief_finish()
def test_the_size_of_the_cache_changes_nothing(preset, monkeypatch):
    roomy = quick(*rough(), preset=preset, generations=60)
    monkeypatch.setattr("tirc._search.population.CACHE_BYTES", 0)
    assert quick(*rough(), preset=preset, generations=60) == roomy


def test_a_new_process_with_other_blas_threads_gives_the_same_bits():
    code = """
import pickle, hashlib, samples
result = samples.quick(*samples.rough(30_000), max_rows=20_000, population=20, generations=8,
                       preset="tir-plus")
print([(dict(m.constants), m.r2) for m in result.front], result.best)
"""
    assert len({run_python(code, OPENBLAS_NUM_THREADS=n, PYTHONHASHSEED=n) for n in "12"}) == 1


@brief_finish()
def test_seeds():
    drawn = quick(*rough(), seed=None)
    assert quick(*rough(), seed=drawn.seed) == drawn != quick(*rough(), seed=drawn.seed + 1)
    for make in (np.random.default_rng, np.random.RandomState):
        assert quick(*rough(), seed=make(1)) == quick(*rough(), seed=make(1))


@brief_finish()
def test_searches_at_once_share_nothing():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(threaded_search, range(3))) == list(map(threaded_search, range(3)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_searches_after_its_parent(method):
    if method not in multiprocessing.get_all_start_methods():
        pytest.skip(f"needs {method}")
    expected = threaded_search()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(threaded_search).get(timeout=120) == expected
