"""The threads that serve async calls, shared so that a blocked session or tenant cannot fill them all."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, ParamSpec, TypeVar

from conation.errors import ClosedError

T = TypeVar("T")
P = ParamSpec("P")

PATIENCE_SECONDS = 0.01
"""A worker that spends longer on one job is taken to be blocked, and loses its turn."""
QUICK_SECONDS = 0.0003
"""A call that takes less is not worth a change of threads."""
SHARES = 4
"""A tenant may occupy one such share of all threads, and a session one such share of its tenant's."""


class Caller(NamedTuple):
    tenant: Hashable = "default"
    subject: Hashable = None
    """The session, or else the user, if the call names one."""


class _Lane:
    __slots__ = ("running", "waiting")

    def __init__(self) -> None:
        self.running = 0
        self.waiting: deque[_Job] = deque()


class _Job(NamedTuple):
    work: Callable[[], None]
    lanes: list[tuple[Hashable, int]]
    """Each lane that it must get into, with its width."""
    entered: list[Hashable]


class Workers:
    """Threads that compute at once double their cost in fighting for the GIL. So unless they mostly wait, as for a
    remote database, they should `take_turns`: one does job after job, and another stands by in case it blocks."""

    def __init__(self, count: int, take_turns: bool) -> None:
        self._count, self._patience = count, PATIENCE_SECONDS if take_turns else 0
        self._pool = ThreadPoolExecutor(SHARES * count, thread_name_prefix="conation")
        self._lock = threading.Lock()
        self._turn_ended = threading.Condition(self._lock)
        self._lanes: dict[Hashable, _Lane] = {}
        self._ready: deque[_Job] = deque()
        self._holder: int | None = None
        self._held_since = 0.0
        self._returning = 0
        """How many threads are back from `aside`. Their jobs are half done, so they go first."""
        self._quick: deque[object] = deque(maxlen=8)
        """The functions that were quick when they were last called `aside`."""
        self._has_standby = self._closed = False

    def submit(self, work: Callable[[], None], caller: Caller) -> None:
        """Run `work`, which must not raise."""
        lanes: list[tuple[Hashable, int]] = [((caller.tenant,), self._count)]
        if caller.subject is not None:
            lanes.insert(0, (caller, max(1, self._count // SHARES)))
        with self._lock:
            if self._closed:
                raise ClosedError
            self._enter(_Job(work, lanes, []))
            if not self._call_standby():
                raise ClosedError

    def aside(self, slow: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        if self._holder != threading.get_ident():
            return slow(*args, **kwargs)
        with self._lock:
            if slow in self._quick:
                self._quick.remove(slow)
            else:
                self._end_turn()
        began = time.monotonic()
        try:
            return slow(*args, **kwargs)
        finally:
            is_quick = time.monotonic() - began < QUICK_SECONDS
            with self._lock:
                if is_quick:
                    self._quick.append(slow)
                self._returning += 1
                while seconds := self._turn_lasts():
                    self._turn_ended.wait(seconds)
                self._returning -= 1
                self._begin_turn()

    def close(self) -> None:
        """Finish what has been submitted."""
        with self._lock:
            self._closed = True
        self._pool.shutdown()

    def _serve(self) -> None:
        with self._lock:
            while self._ready and (seconds := self._patience if self._returning else self._turn_lasts()):
                self._turn_ended.wait(seconds)
            self._has_standby = False
            job = self._take()
        while job:
            job.work()
            with self._lock:
                self._leave(job)
                if (self._returning or self._turn_lasts()) and self._call_standby():
                    self._end_turn()
                    return
                job = self._take()

    # The rest run under the lock.

    def _enter(self, job: _Job) -> None:
        for key, width in job.lanes[len(job.entered) :]:
            lane = self._lanes.get(key) or self._lanes.setdefault(key, _Lane())
            if lane.running >= width:
                lane.waiting.append(job)
                return
            lane.running += 1
            job.entered.append(key)
        self._ready.append(job)

    def _leave(self, job: _Job) -> None:
        for key in reversed(job.entered):
            lane = self._lanes[key]
            lane.running -= 1
            if lane.waiting:
                self._enter(lane.waiting.popleft())
            elif not lane.running:
                del self._lanes[key]

    def _take(self) -> _Job | None:
        if not self._ready:
            self._end_turn()
            return None
        job = self._ready.popleft()
        self._begin_turn()
        self._call_standby()
        return job

    def _call_standby(self) -> bool:
        """Have a thread wait for the jobs that are ready. False if none can be had, as everything is closing."""
        if self._ready and not self._has_standby:
            try:
                self._pool.submit(self._serve)
            except RuntimeError:
                return False
            self._has_standby = True
        return True

    def _turn_lasts(self) -> float:
        """For how many seconds another thread may keep the turn."""
        if self._holder in (None, threading.get_ident()):
            return 0
        return max(0, self._held_since + self._patience - time.monotonic())

    def _begin_turn(self) -> None:
        self._holder, self._held_since = threading.get_ident(), time.monotonic()

    def _end_turn(self) -> None:
        if self._holder == threading.get_ident():
            self._holder = None
            self._turn_ended.notify_all()
