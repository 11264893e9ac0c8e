"""Work that is done off the reply path."""

from __future__ import annotations

import atexit
import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from weakref import WeakSet

from conation.errors import ClosedError, UnavailableError
from conation.forks import watch_forks

Work = Callable[[], object]

PATIENCE_SECONDS = 10.0
"""How long closing or forking waits for work that is under way."""

log = logging.getLogger("conation")
_open: WeakSet[Background] = WeakSet()


@atexit.register
def _close_all() -> None:
    """A daemon thread that the interpreter's exit finds in native code can abort the process."""
    for background in list(_open):
        background.close()


@dataclass(slots=True)
class _Schedule:
    due: float = math.inf
    period: float = math.inf
    rest: float = 0.0
    rested_at: float = 0.0
    running: bool = False
    thread: threading.Thread | None = None


class Background:
    """Runs functions later. Each has a thread for as long as it is wanted, and never overlaps with itself.

    A function is known by equality, so pass the same function or bound method each time, and not a new lambda.
    What it raises is logged. Work that has not begun is dropped on closing, so keep in the database what must
    not be lost.
    """

    def __init__(self) -> None:
        self.closed = False
        """Long work should look at this between its steps, and return."""
        self._schedules: dict[Work, _Schedule] = {}
        self._changed = threading.Condition()
        self._forking = False
        watch_forks(self)
        _open.add(self)

    def soon(self, work: Work, *, after: float = 0.0, rest: float = 0.0) -> None:
        """Run `work` once, in `after` seconds. Requests made before it begins are served by that one run.

        With `rest`, it then pauses for that many times as long as it took: 9 keeps it to a tenth of a core.
        """
        self._request(work, after, math.inf, rest)

    def every(self, seconds: float, work: Work, *, rest: float = 0.0) -> None:
        """Run `work` again and again, with a pause of `seconds` before each run."""
        self._request(work, seconds, seconds, rest)

    def cancel(self, work: Work) -> None:
        """Drop the runs of `work` that have not begun."""
        with self._changed:
            if schedule := self._schedules.get(work):
                schedule.due = schedule.period = math.inf
                self._changed.notify_all()

    def wait(self, timeout: float = PATIENCE_SECONDS) -> bool:
        """Wait until all that was asked for with `soon` is done, and say whether it is."""
        with self._changed:
            return self._changed.wait_for(
                lambda: (
                    not any(
                        each.running or (each.period == math.inf > each.due and not self.closed)
                        for each in self._schedules.values()
                    )
                ),
                timeout,
            )

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify_all()
            threads = [schedule.thread for schedule in self._schedules.values()]
        deadline = time.monotonic() + PATIENCE_SECONDS
        for thread in threads:
            if thread is not None and thread is not threading.current_thread():
                thread.join(deadline - time.monotonic())

    def resume(self) -> None:
        """Take up, in a forked process, the work that its parent had planned."""
        with self._changed:
            for work, schedule in self._schedules.items():
                self._staff(work, schedule)

    def before_fork(self) -> None:
        own = threading.current_thread()
        with self._changed:
            self._forking = True
            self._changed.wait_for(
                lambda: not any(each.running and each.thread is not own for each in self._schedules.values()),
                PATIENCE_SECONDS,
            )

    def after_fork(self, *, in_child: bool) -> None:
        if in_child:
            self._changed = threading.Condition()
            for schedule in self._schedules.values():
                schedule.thread, schedule.running = None, False
                schedule.due = min(schedule.due, time.monotonic() + schedule.period)
        with self._changed:
            self._forking = False
            self._changed.notify_all()

    def _request(self, work: Work, after: float, period: float, rest: float) -> None:
        due = time.monotonic() + after
        with self._changed:
            if self.closed:
                return
            schedule = self._schedules.get(work) or self._schedules.setdefault(work, _Schedule())
            schedule.period, schedule.rest = min(schedule.period, period), rest
            if due < schedule.due:
                schedule.due = due
                self._changed.notify_all()
            self._staff(work, schedule)

    def _staff(self, work: Work, schedule: _Schedule) -> None:
        if schedule.thread is None:
            thread = threading.Thread(
                target=self._serve, args=[work, schedule], name="conation-background", daemon=True
            )
            try:
                thread.start()
            except RuntimeError:  # the interpreter is shutting down
                return
            schedule.thread = thread

    def _serve(self, work: Work, schedule: _Schedule) -> None:
        while self._await_turn(work, schedule):
            began = time.monotonic()
            try:
                work()
            except (ClosedError, UnavailableError) as error:
                log.log(logging.DEBUG if self.closed else logging.WARNING, "Upkeep was put off: %s", error)
            except Exception:
                log.exception("%s failed in the background", getattr(work, "__qualname__", work))
            with self._changed:
                now, schedule.running = time.monotonic(), False
                schedule.due = min(schedule.due, now + schedule.period)
                schedule.rested_at = now + schedule.rest * (now - began)
                self._changed.notify_all()

    def _await_turn(self, work: Work, schedule: _Schedule) -> bool:
        """Sleep until the work is due. False means that it is no longer wanted."""
        with self._changed:
            while not self.closed:
                now, start = time.monotonic(), max(schedule.due, schedule.rested_at)
                if start <= now and not self._forking:
                    schedule.due, schedule.running = math.inf, True
                    return True
                if start == math.inf:
                    if schedule.rested_at <= now:
                        break
                    start = schedule.rested_at  # a request that comes during the rest must find it
                self._changed.wait(None if self._forking else min(start - now, threading.TIMEOUT_MAX))
            del self._schedules[work]
            return False
