"""What a search takes from its machine: threads, cores, memory, files and the terminal."""

import os
import sys
import time

import pytest
from samples import brief_finish, quick, rough, run_python

from tirc._search import threads

LINUX = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def threaded_search(seed=0):
    return quick(*rough(), seed=seed, n_threads=2)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@brief_finish()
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


@brief_finish()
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


@brief_finish()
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
    with samples.brief_finish():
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


@brief_finish()
def test_no_file_is_touched_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick(*rough(), progress=True, runs=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("count", "cores"), [("3", 3), ("default", 16), ("0", 16)])
def test_python_cpu_count_overrides_the_cores(count, cores, monkeypatch):
    monkeypatch.setenv("PYTHON_CPU_COUNT", count)
    monkeypatch.setattr("proclimits.get_cpu_limit", lambda: None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16), raising=False)
    assert threads.available_cores() == cores
