import subprocess
import sys
import threading
import time

import pytest

from conation.background import Background


@pytest.fixture
def background():
    yield (background := Background())
    background.close()


def test_requests_made_during_a_run_are_served_by_one_more(background):
    runs, began, go_on = [], threading.Event(), threading.Event()

    def work():
        runs.append("begin")
        began.set()
        go_on.wait(5)
        runs.append("end")

    background.soon(work)
    assert began.wait(5)
    for _ in range(20):
        background.soon(work)
    go_on.set()
    assert background.wait()
    assert runs == ["begin", "end"] * 2


def test_blocked_work_holds_up_no_other(background):
    blocked, done = threading.Event(), threading.Event()
    background.soon(blocked.wait)
    background.soon(done.set)
    assert done.wait(5)
    blocked.set()


def test_repeated_work_outlives_its_failures_until_cancelled(background, caplog):
    runs = threading.Semaphore(0)

    def work():
        runs.release()
        raise ValueError("broken")

    background.every(0.001, work)
    assert all(runs.acquire(timeout=5) for _ in range(3))
    background.cancel(work)
    assert background.wait()
    while runs.acquire(blocking=False):
        pass
    assert not runs.acquire(timeout=0.05)
    assert "broken" in caplog.text


def test_work_rests_in_proportion_to_its_length(background):
    starts = []

    def work():
        starts.append(time.monotonic())
        time.sleep(0.01)

    for _ in range(2):
        background.soon(work, rest=9)
        assert background.wait()
    assert starts[1] - starts[0] >= 0.1


def test_the_earliest_request_counts_and_closing_drops_the_rest(background):
    before, early, late = set(threading.enumerate()), threading.Event(), threading.Event()
    background.soon(early.set, after=600)
    background.soon(early.set)
    background.soon(late.set, after=600)
    assert early.wait(5)
    background.close()
    background.soon(late.set)
    assert not late.is_set()
    assert set(threading.enumerate()) <= before


def test_a_program_that_ends_waits_for_work_under_way():
    program = """
import threading, time
from conation.background import Background
begun = threading.Event()
Background().soon(lambda: (begun.set(), time.sleep(0.5), print("finished")))
begun.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "finished\n"
