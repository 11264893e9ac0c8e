import random
import threading
import time
from collections import Counter

import pytest

from conation.calls.workers import Caller, Workers
from conation.errors import ClosedError


@pytest.mark.parametrize("take_turns", [True, False])
def test_every_job_runs_once_within_its_share_and_closing_finishes_them(take_turns):
    workers, rng, lock = Workers(4, take_turns), random.Random(0), threading.Lock()
    running, most, done = Counter(), Counter(), []

    def submit(number, caller, seconds, aside):
        def work():
            with lock:
                running.update([caller, caller.tenant])
                most.update(running - most)
            workers.aside(time.sleep, seconds) if aside else time.sleep(seconds)
            with lock:
                running.subtract([caller, caller.tenant])
                done.append((caller, number))

        workers.submit(work, caller)

    for number in range(600):
        caller = Caller(rng.choice("abcdef"), rng.randrange(6))
        submit(number, caller, rng.choices([0, 0.001, 0.02], [30, 10, 1])[0], rng.random() < 0.5)
        if number % 50 == 0:
            time.sleep(0.02)
    workers.close()
    assert sorted(number for _, number in done) == list(range(600))
    assert sorted(done, key=lambda each: each[0]) == sorted(done)  # a session's calls keep their order
    assert all(count <= (1 if isinstance(key, Caller) else 4) for key, count in most.items())
    with pytest.raises(ClosedError):
        workers.submit(print, Caller())


@pytest.mark.parametrize("take_turns", [True, False])
def test_blocked_jobs_let_the_others_begin(take_turns):
    workers, together = Workers(4, take_turns), threading.Barrier(5, timeout=20)
    for _ in range(4):
        workers.submit(together.wait, Caller())
    together.wait()
    workers.close()
    assert not together.broken


def test_a_quick_call_aside_keeps_the_turn_until_it_proves_slow(monkeypatch):
    monkeypatch.setattr("conation.calls.workers.PATIENCE_SECONDS", 60)
    monkeypatch.setattr("conation.calls.workers.QUICK_SECONDS", 0.5)
    workers, has_run, finished, seen = Workers(4, True), threading.Event(), threading.Event(), []

    def work():
        workers.aside(has_run.wait, 0)
        workers.submit(has_run.set, Caller())
        seen.extend([workers.aside(has_run.wait, seconds) for seconds in (0.6, 20)])
        finished.set()

    workers.submit(work, Caller())
    assert finished.wait(30)
    workers.close()
    assert seen == [False, True]
