"""The thread that does slow work off the reply path."""

from __future__ import annotations

import contextlib
import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from conation.decision import Failure
from conation.embedding import Vectors
from conation_plugins.memory.episodes import record_episodes
from conation_plugins.memory.jobs import run_jobs
from conation_plugins.memory.library import Forgotten, Library

QUIET_SECONDS = 1.0
"""Work waits until the engine has been quiet for this long, so that it does not slow a reply."""
OVERDUE_SECONDS = 30.0
CLOSING_SECONDS = 10.0
"""How long `close` waits for a model that has not answered."""
MAX_WAITING = 256
"""Messages of one user that are kept in memory. Any others are read from the log and embedded again."""
MAX_USERS = 2000
"""Users whose work is waiting here. That of any others is left to a tick, a flush or their next message."""

log = logging.getLogger("conation.memory")

Who = tuple[str, str]


class Said(NamedTuple):
    """A message that is not yet an episode."""

    session: str
    turn: int
    text: str
    vector: Vectors


class Upkeep:
    """Only hints are kept here. What is to be done is in the database, and a tick or a flush finds it."""

    def __init__(self, library: Library, *, episodes: bool) -> None:
        self.waiting: dict[Who, dict[str, Said]] = {}
        """The users with work to do, and their latest messages by decision."""
        self.failures: deque[Failure] = deque(maxlen=100)
        self._library, self._episodes = library, episodes
        self._chores: set[Callable[[], None]] = set()
        self._touched = 0.0
        self._lock, self._working = threading.Lock(), threading.RLock()
        self._episode_locks = [threading.Lock() for _ in range(16)]
        self._closed = threading.Event()
        self._thread: threading.Thread | None = None

    def expect(self, who: Who, decision: str = "", said: Said | None = None) -> None:
        with self._lock:
            if len(self.waiting) >= MAX_USERS and who not in self.waiting:
                return
            messages = self.waiting.setdefault(who, {})
            if said is not None and len(messages) < MAX_WAITING:
                messages[decision] = said
            self._wake()

    def soon(self, chore: Callable[[], None]) -> None:
        with self._lock:
            self._chores.add(chore)
            self._wake()

    def drop(self, who: Who) -> None:
        with self._lock:
            self.waiting.pop(who, None)

    def record(self, who: Who) -> None:
        """Bring a user's episodes up to date now."""
        if not self._episodes:
            return
        with self._episode_locks[hash(who) % len(self._episode_locks)], contextlib.suppress(Forgotten):
            with self._lock:
                messages = self.waiting.get(who, {})
                vectors = {decision: said.vector for decision, said in messages.items()}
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
        """Stop, and store the waiting episodes. Jobs stay in the database for the next engine."""
        self._closed.set()
        if thread := self._thread:
            thread.join(CLOSING_SECONDS)
        for who in list(self.waiting):
            try:
                self.record(who)
            except Exception as error:
                self._report(error)
                break
        self.waiting.clear()

    def _wake(self) -> None:
        self._touched = time.monotonic()
        if self._thread is None and not self._closed.is_set() and (self.waiting or self._chores):
            self._thread = threading.Thread(target=self._run, name="conation-memory", daemon=True)
            self._thread.start()

    def _run(self) -> None:
        rested = time.monotonic()
        while not self._closed.wait(QUIET_SECONDS / 2):
            with self._lock:
                chores, self._chores, users = self._chores, set(), list(self.waiting)
                if not (chores or users):
                    self._thread = None
                    return
            for chore in chores:
                try:
                    chore()
                except Exception as error:
                    self._report(error)
            overdue = time.monotonic() - rested > OVERDUE_SECONDS
            for who in users:
                if self._closed.is_set() or not (overdue or time.monotonic() - self._touched > QUIET_SECONDS):
                    break
                self.serve(who)
            else:
                rested = time.monotonic()

    def _report(self, error: Exception) -> Failure:
        log.error("Memory upkeep failed", exc_info=error)
        self.failures.append(failure := Failure(plugin="memory", hook="upkeep", error=repr(error)[:500]))
        return failure
