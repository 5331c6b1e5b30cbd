"""The options `runs` and `executor`: independent searches, whose fronts are merged."""

import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from distributed import Client, LocalCluster
from samples import KILL, quick, rough


def small(**options):
    return quick(*rough(60), **{"population": 12} | options)


@pytest.fixture(scope="module")
def merged():
    return small(runs=4)


@pytest.fixture(scope="module")
def client():
    cluster = LocalCluster(
        n_workers=2, threads_per_worker=1, processes=True, host="127.0.0.1", dashboard_address=None
    )
    with cluster, Client(cluster) as client:
        yield client


def test_the_merged_front_holds_the_best_of_each_run(merged):
    single = small()
    assert (merged.seed, merged.evaluations) == (0, 4 * single.evaluations)
    assert merged.front != single.front
    for model in single.front:
        is_matched = any(m.size <= model.size and m.r2 >= model.r2 for m in merged.front)
        assert is_matched or model.size <= merged.best.size  # no formula displaces the pick


@pytest.mark.parametrize(
    "make",
    [ThreadPoolExecutor, lambda n: ProcessPoolExecutor(n, multiprocessing.get_context("spawn"))],
    ids=["threads", "processes"],
)
def test_the_result_does_not_depend_on_the_executor(make, merged):
    with make(2) as executor:
        assert small(runs=4, executor=executor) == merged
        assert small(executor=executor) == small()


def test_dask(client, merged):
    assert small(runs=4, executor=client.get_executor()) == merged


def test_dask_loses_nothing_when_a_worker_is_killed(client, tmp_path):
    options, workers = {"runs": 4, "population": 30, "generations": 150}, client.run(os.getpid)
    with ThreadPoolExecutor(1) as background:
        running = background.submit(
            quick, *rough(), **options, executor=client.get_executor(), checkpoint=tmp_path / "run"
        )
        # A run writes its first checkpoint as it starts, so two files mean two busy workers.
        while len(list(tmp_path.glob("run*"))) < 2 and not running.done():
            time.sleep(0.005)
        assert not running.done()
        os.kill(min(workers.values()), KILL)
        assert running.result(timeout=200) == quick(*rough(), **options)


def test_runs_resume_from_their_checkpoints(merged, tmp_path):
    steps = iter(range(20, -1, -1))
    stopped = small(runs=4, checkpoint=tmp_path / "run", callback=lambda s: not next(steps))
    assert stopped.stop_reason == "callback"
    assert small(runs=4, checkpoint=tmp_path / "run", seed=None) == merged


@pytest.mark.parametrize("place", ["threads", "dask"])
def test_ctrl_c_stops_the_runs_and_keeps_their_fronts(place, client, tmp_path):
    def press_when_both_run():
        while len(list(tmp_path.glob("run*"))) < 2:
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)  # in this thread, so it breaks no wait, as on Windows

    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    options = {"runs": 6, "generations": 10_000_000, "checkpoint": tmp_path / "run"}
    with ThreadPoolExecutor(2) as pool, pytest.warns(UserWarning, match="interrupted"):
        result = threading.Thread(target=press_when_both_run).start() or quick(
            *rough(), **options, executor=pool if place == "threads" else client.get_executor()
        )
    signal.signal(signal.SIGINT, former)
    assert (result.stop_reason, result.best.r2 > 0.5) == ("interrupted", True)


def test_a_callback_cannot_go_to_an_executor():
    with ThreadPoolExecutor(1) as executor, pytest.raises(ValueError, match="callback"):
        quick(*rough(), executor=executor, callback=print)
