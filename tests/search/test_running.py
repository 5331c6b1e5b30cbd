"""Seeds, threads, processes, signals and memory."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import quick, rough, run_python

import tirc
from tirc._search import threads

ENDLESS = {"generations": 10_000_000, "population": 200}
LINUX = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def threaded_search(seed=0):
    return quick(*rough(), seed=seed, n_threads=2)


@pytest.mark.parametrize("preset", ["default", "tirmoo", "tir"])
def test_one_seed_gives_one_result_on_any_number_of_threads(preset):
    first, *others = (
        quick(*rough(), preset=preset, generations=60, n_threads=n) for n in (1, 2, 4)
    )
    assert others == [first, first]


@pytest.mark.parametrize("preset", ["default", "tir-plus"])
def test_final_fits_on_threads_give_the_same_result(preset):
    one, two = (quick(*rough(3000), preset=preset, generations=5, n_threads=n) for n in (1, 2))
    assert one == two


@pytest.mark.parametrize("preset", ["default", "tir"])
def test_the_size_of_the_cache_changes_nothing(preset, monkeypatch):
    roomy = quick(*rough(), preset=preset, generations=60)
    monkeypatch.setattr("tirc._search.population.CACHE_BYTES", 0)
    assert quick(*rough(), preset=preset, generations=60) == roomy


def test_a_new_process_with_other_blas_threads_gives_the_same_bits():
    code = """
import pickle, hashlib, samples
result = samples.quick(*samples.rough(30_000), max_rows=20_000, generations=8, preset="tir-plus")
print([(dict(m.constants), m.r2) for m in result.front], result.best)
"""
    assert len({run_python(code, OPENBLAS_NUM_THREADS=n, PYTHONHASHSEED=n) for n in "12"}) == 1


def test_seeds():
    drawn = quick(*rough(), seed=None)
    assert quick(*rough(), seed=drawn.seed) == drawn != quick(*rough(), seed=drawn.seed + 1)
    for make in (np.random.default_rng, np.random.RandomState):
        assert quick(*rough(), seed=make(1)) == quick(*rough(), seed=make(1))


def test_searches_at_once_share_nothing():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(threaded_search, range(3))) == list(map(threaded_search, range(3)))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_child_process_searches_after_its_parent(method):
    expected = threaded_search()
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply_async(threaded_search).get(timeout=120) == expected


def signal_soon(number):
    def callback(search):
        if search.generation == 3:
            threading.Timer(0.02, os.kill, (os.getpid(), number)).start()

    return callback


@pytest.fixture
def ctrl_c():
    """A shell starts its background jobs with SIGINT ignored."""
    former = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield signal_soon(signal.SIGINT)
    signal.signal(signal.SIGINT, former)


def worker_threads():
    """The other threads that have anything to do in tirc's code, but for returning."""
    others = (f for thread, f in sys._current_frames().items() if thread != threading.get_ident())
    stacks = ([f.f_globals["__name__"] for f, _ in traceback.walk_stack(frame)] for frame in others)
    return [stack for stack in stacks if sum(name.startswith("tirc.") for name in stack) > 1]


def test_worker_threads_are_seen_while_they_work():
    search, seen = tirc.Search(*rough(3000), seed=0), False
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(lambda: [search.step() for _ in range(30)])
        while not (seen or running.done()):
            seen = bool(worker_threads())
    assert seen


@pytest.mark.parametrize("count", [1, 2])
def test_ctrl_c_keeps_the_front(count, ctrl_c):
    with pytest.warns(UserWarning, match="interrupted"):
        result = quick(*rough(), **ENDLESS, n_threads=count, callback=ctrl_c)
    assert result.stop_reason == "interrupted"
    assert result.best.r2 > 0.5
    assert not worker_threads()


def test_ctrl_c_stops_the_estimator(ctrl_c):
    with pytest.raises(KeyboardInterrupt):
        tirc.TIRRegressor(**ENDLESS, callback=ctrl_c).fit(*rough())


@pytest.fixture
def alarm():
    def ring(*_):
        raise TimeoutError

    former = signal.signal(signal.SIGALRM, ring)
    yield signal_soon(signal.SIGALRM)
    signal.signal(signal.SIGALRM, former)


def test_an_alarm_propagates(alarm):
    with pytest.raises(TimeoutError):
        quick(*rough(), **ENDLESS, n_threads=2, callback=alarm)
    assert not worker_threads()


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_signal_may_strike_at_any_moment_of_a_generation(alarm):
    search = tirc.Search(*rough(), population=200, n_threads=2, seed=0)

    def step_for(seconds):
        # It repeats, since Python drops an exception that strikes in a finaliser.
        signal.setitimer(signal.ITIMER_REAL, seconds, 1)
        try:
            for _ in range(100_000):
                search.step()
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)

    for seconds in np.linspace(0.0005, 0.004, 500):
        with pytest.raises(TimeoutError):
            step_for(seconds)
        assert not worker_threads()
    assert search.result().best.r2 > 0.5


def test_a_callback_sees_each_generation_and_can_stop_or_raise():
    seen = []
    result = quick(*rough(), callback=lambda s: seen.append(s.generation) or s.generation == 4)
    assert (seen, result.stop_reason) == ([1, 2, 3, 4], "callback")
    assert result.front == quick(*rough(), generations=4).front
    with pytest.raises(ZeroDivisionError):
        quick(*rough(), callback=lambda search: 1 / 0)


@pytest.mark.parametrize("seconds", [0, 0.2])
def test_max_time_keeps_the_front(seconds):
    result = quick(*rough(), **ENDLESS, max_time=seconds)
    assert result.stop_reason == "max_time"
    assert result.best.r2 > 0.5


def test_a_finish_that_runs_out_of_time_says_so():
    result = quick(*rough(), generations=0, max_time=0)
    assert result.stop_reason == "max_time"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_search_goes_on_in_the_child_of_a_fork_without_its_helpers():
    expected, children, status = threaded_search(), [], 1

    def fork_once(search):
        if search.generation == 2:
            children.append(os.fork())

    try:
        status = int(str(quick(*rough(), n_threads=2, callback=fork_once)) != str(expected))
    finally:
        if children == [0]:
            os._exit(status)
    assert status == os.waitpid(children[0], 0)[1] == 0


def test_one_helper_serves_a_whole_call_and_then_ends():
    before, helpers = set(sys._current_frames()), set()
    quick(*rough(), n_threads=2, callback=lambda _: helpers.update(sys._current_frames()))
    helpers -= before
    assert len(helpers) == 1
    while helpers & set(sys._current_frames()):
        time.sleep(0.001)


@pytest.mark.parametrize(("quota", "cores"), [(1.5, 2), (0.2, 1), (64.0, 16), (None, 16)])
def test_the_cores_are_those_that_a_container_grants(quota, cores, monkeypatch):
    monkeypatch.setattr("proclimits.get_cpu_limit", lambda: quota)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert threads.available_cores() == cores


def test_only_a_search_without_a_given_length_stops_once_it_has_converged():
    free, given = (quick(*rough(60), generations=count) for count in (None, 200))
    assert (free.stop_reason, given.stop_reason) == ("converged", "generations")
    assert free.history == given.history[: len(free.history)]


def test_the_bar_shows_only_when_asked_or_watched(capsys):
    quick(*rough())
    assert capsys.readouterr() == ("", "")
    latest = quick(*rough(), progress=True).history[-1]
    assert f"R2={latest.r2:.6g}, size={latest.size}" in capsys.readouterr().err


@LINUX
def test_memory_stays_flat():
    code = """
import samples, tirc
def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096 / 2**20
search, marks = tirc.Search(*samples.rough(60), population=200, seed=0), []
for generation in range(500):
    search.step()
    if generation in (250, 499):
        marks.append(resident())
for call in range(20):
    samples.quick(*samples.rough(60), generations=2)
    if call in (5, 19):
        marks.append(resident())
print(marks[1] - marks[0], marks[3] - marks[2])
"""
    assert all(float(megabytes) < 5 for megabytes in run_python(code).split())


@LINUX
def test_out_of_memory_is_a_memory_error():
    code = """
import resource, samples, tirc
X, y = samples.rough(10_000)
samples.quick(X[:100], y[:100])
mapped = int(open("/proc/self/statm").read().split()[0]) * 4096
resource.setrlimit(resource.RLIMIT_AS, (mapped + 100 * 2**20,) * 2)
for population in (100, 100_000):
    try:
        tirc.evolve(X, y, population=population)
    except MemoryError:
        print("refused")
"""
    assert run_python(code).split() == ["refused", "refused"]


def test_no_file_is_touched_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick(*rough(), progress=True, runs=2)
    assert not list(tmp_path.iterdir())
