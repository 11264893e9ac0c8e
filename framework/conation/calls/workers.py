"""The threads that serve async calls, shared so that a blocked session or tenant cannot fill them all."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Hashable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, ParamSpec, TypeVar

from conation.errors import ClosedError

T = TypeVar("T")
P = ParamSpec("P")

PATIENCE_SECONDS = 0.01
"""How long a worker waits for its turn. One that holds it longer is taken to be blocked."""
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
    """Threads that compute at once double their cost in fighting for the GIL. So unless they mostly wait,
    as for a remote database, they should `take_turns`."""

    def __init__(self, count: int, take_turns: bool) -> None:
        self._patience = PATIENCE_SECONDS if take_turns else 0
        self._count, self._closed = count, False
        self._pool = ThreadPoolExecutor(SHARES * count, thread_name_prefix="conation")
        self._lanes: dict[Hashable, _Lane] = {}
        self._admitting = threading.Condition(threading.Lock())
        self._turn = threading.Lock()
        self._holder: int | None = None

    def submit(self, work: Callable[[], None], caller: Caller) -> None:
        """Run `work`, which must not raise."""
        lanes: list[tuple[Hashable, int]] = [((caller.tenant,), self._count)]
        if caller.subject is not None:
            lanes.insert(0, (caller, max(1, self._count // SHARES)))
        with self._admitting:
            if self._closed:
                raise ClosedError
            admitted = self._enter(job := _Job(work, lanes, []))
        if admitted:
            try:
                self._pool.submit(self._serve, job)
            except RuntimeError as error:  # the interpreter is shutting down
                raise ClosedError from error

    def aside(self, slow: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        had_turn = self._end_turn()
        try:
            return slow(*args, **kwargs)
        finally:
            if had_turn:
                self._begin_turn()

    def close(self) -> None:
        """Finish what has been submitted."""
        with self._admitting:
            self._closed = True
            self._admitting.wait_for(lambda: not self._lanes)
        self._pool.shutdown()

    def _enter(self, job: _Job) -> bool:
        for key, width in job.lanes[len(job.entered) :]:
            lane = self._lanes.get(key) or self._lanes.setdefault(key, _Lane())
            if lane.running >= width:
                lane.waiting.append(job)
                return False
            lane.running += 1
            job.entered.append(key)
        return True

    def _leave(self, job: _Job) -> list[_Job]:
        """Returns the jobs that may run now."""
        admitted = []
        with self._admitting:
            for key in reversed(job.entered):
                lane = self._lanes[key]
                lane.running -= 1
                if lane.waiting:
                    if self._enter(following := lane.waiting.popleft()):
                        admitted.append(following)
                elif not lane.running:
                    del self._lanes[key]
            if self._closed:
                self._admitting.notify_all()
        return admitted

    def _serve(self, job: _Job) -> None:
        jobs = [job]
        while jobs:
            job = jobs.pop()
            self._begin_turn()
            try:
                job.work()
            finally:
                self._end_turn()
            for following in self._leave(job):
                try:
                    self._pool.submit(self._serve, following)
                except RuntimeError:  # the interpreter is shutting down
                    jobs.append(following)

    def _begin_turn(self) -> None:
        if self._turn.acquire(timeout=self._patience):
            self._holder = threading.get_ident()

    def _end_turn(self) -> bool:
        if had_turn := self._holder == threading.get_ident():
            self._holder = None
            self._turn.release()
        return had_turn
