"""What stops a search: Ctrl-C, other signals, a callback, the clock and convergence."""

import signal
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from samples import enzyme, quick, rough

import tirc

ENDLESS = {"generations": 10_000_000, "population": 200}


def signal_soon(number):
    def callback(search):
        if search.generation == 3:
            threading.Timer(0.02, signal.raise_signal, (number,)).start()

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

    if not hasattr(signal, "SIGALRM"):
        pytest.skip("needs POSIX's alarm signal")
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


def test_only_a_search_without_a_given_length_stops_once_it_has_converged():
    free = quick(*enzyme(), generations=None)
    given = quick(*enzyme(), generations=len(free.history) + 20)
    assert (free.stop_reason, given.stop_reason) == ("converged", "generations")
    assert free.history == given.history[: len(free.history)]


@pytest.mark.parametrize(("degree", "step"), [(3, 1.0), (6, 1.0), (6, 10.0)])
def test_a_search_stops_as_exact_only_if_it_matches_the_small_rows_too(degree, step):
    x, must_be_exact = step * np.arange(12) + (step == 1), degree == 3
    y = np.polyval([1, -2, 3, 1, -4, 2, 5][: degree + 1], x)
    result = quick({"x": x}, y, population=300, generations=100, n_threads=1)
    matches = result.best.predict({"x": x}) == pytest.approx(y, rel=1e-7)
    assert matches >= (result.stop_reason == "exact") >= must_be_exact


def test_max_time_limits_the_labels_that_one_formula_fits():
    rng = np.random.default_rng(0)
    codes = rng.integers(0, 100, (5, 2000))
    X = {f"g{i}": np.char.add("l", each.astype(str)) for i, each in enumerate(codes)}
    y = sum(k * rng.normal(size=100)[each] for k, each in enumerate(codes)) + rng.normal(size=2000)
    result = quick(X, y, max_time=0)
    assert result.stop_reason == "max_time"
    assert result.best.r2 > 0.4
    assert max(len(formula.constants) for formula in result.front) < 300


def test_the_wait_is_short_where_noise_is_left_and_long_where_a_pattern_is():
    x = np.linspace(0, 6, 200)
    options = {"generations": None, "population": 40, "functions": ["id"], "max_terms": 1}
    noisy = quick(x, np.random.default_rng(0).normal(2 * x, 0.5), **options)
    patterned = quick(x, 2 * x + np.sin(9 * x), **options, max_size=8)
    assert noisy.stop_reason == patterned.stop_reason == "converged"
    assert len(noisy.history) < 40 < 80 < len(patterned.history)


def test_a_short_exact_formula_needs_only_a_short_wait():
    X = np.random.default_rng(0).uniform(1, 2, (50, 2))
    result = quick(X, 3 * X[:, 0] * X[:, 1], generations=None)
    assert (result.stop_reason, str(result.best)) == ("exact", "3*x0*x1")
    assert len(result.history) < 20


def test_a_pattern_in_two_of_five_columns_is_no_noise():
    rng = np.random.default_rng(0)
    X = rng.uniform(1, 3, (400, 5))
    y = X[:, 0] + np.cos(4 * (X[:, 2] - X[:, 3])) + rng.normal(0, 0.2, 400)
    result = quick(X, y, generations=None, population=20, functions=["id"], max_size=8)
    assert len(result.history) > 80
