"""Slow work, done off the reply path."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections import deque

from conation.decision import Failure
from conation.embedding import Vectors
from conation_plugins.memory.episodes import record_episodes
from conation_plugins.memory.jobs import run_jobs
from conation_plugins.memory.library import Forgotten, Library

QUIET_SECONDS = 1.0
"""Work waits until the engine has been quiet for this long, so that it does not slow a reply."""
OVERDUE_SECONDS = 30.0
MAX_WAITING = 256
"""Messages of one user that are kept in memory. Any others are read from the log and embedded again."""
MAX_USERS = 2000
"""Users whose work is waiting here. That of any others is left to a tick, a flush or their next message."""

log = logging.getLogger("conation.memory")

Who = tuple[str, str]


class Upkeep:
    """Only hints are kept here. What is to be done is in the database, and a tick or a flush finds it."""

    def __init__(self, library: Library, *, episodes: bool) -> None:
        self.waiting: dict[Who, dict[str, Vectors]] = {}
        """The users with work to do, and the vectors of their latest messages by decision."""
        self.failures: deque[Failure] = deque(maxlen=100)
        self._library, self.keeps_episodes = library, episodes
        self._background = library.host.runner.background
        self._touched = self._waiting_since = 0.0
        self._lock, self._working = threading.Lock(), threading.RLock()
        self._episode_locks = [threading.Lock() for _ in range(16)]

    def expect(self, who: Who, decision: str = "", vector: Vectors | None = None) -> None:
        with self._lock:
            self._touched = time.monotonic()
            if not self.waiting:
                self._waiting_since = self._touched
            if len(self.waiting) < MAX_USERS or who in self.waiting:
                messages = self.waiting.setdefault(who, {})
                if vector is not None and len(messages) < MAX_WAITING:
                    messages[decision] = vector
        self._background.soon(self._work, after=QUIET_SECONDS)

    def drop(self, who: Who) -> None:
        with self._lock:
            self.waiting.pop(who, None)

    def record(self, who: Who) -> None:
        """Bring a user's episodes up to date now."""
        if not self.keeps_episodes:
            return
        with self._episode_locks[hash(who) % len(self._episode_locks)], contextlib.suppress(Forgotten):
            with self._lock:
                messages = self.waiting.get(who, {})
                vectors = dict(messages)
            record_episodes(self._library, *who, vectors)
            with self._lock:
                for decision in vectors:
                    messages.pop(decision, None)

    def serve(self, who: Who) -> list[Failure]:
        """Do all of a user's work now, and return what failed."""
        errors: list[Exception] = []
        with self._working:
            try:
                self._library.usefulness(who[0]).train()
                self.record(who)
                with self._lock:
                    if not self.waiting.get(who):
                        self.waiting.pop(who, None)
                if complete := self._library.host.complete:
                    errors += run_jobs(self._library, complete, *who)
            except Exception as error:
                self.drop(who)
                errors.append(error)
        return [self._report(error) for error in errors]

    def close(self) -> None:
        """Store the waiting episodes. Jobs stay in the database for the next engine."""
        for who in list(self.waiting):
            try:
                self.record(who)
            except Exception as error:
                self._report(error)
                break
        self.waiting.clear()

    def _work(self) -> None:
        overdue = time.monotonic() - self._waiting_since > OVERDUE_SECONDS
        for who in list(self.waiting):
            if self._background.closed or not (overdue or time.monotonic() - self._touched >= QUIET_SECONDS):
                break
            self.serve(who)
        else:
            self._waiting_since = time.monotonic()
        if self.waiting:
            self._background.soon(self._work, after=QUIET_SECONDS / 2)

    def _report(self, error: Exception) -> Failure:
        log.error("Memory upkeep failed", exc_info=error)
        self.failures.append(failure := Failure(plugin="memory", hook="upkeep", error=repr(error)[:500]))
        return failure
