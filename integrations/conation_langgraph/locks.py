"""Locks on conversations, shared by every process that uses a database. A killed process lets go of its own."""

from __future__ import annotations

import hashlib
import logging
import os
import stat
import sys
import threading
import time
import weakref
from collections import deque
from contextlib import suppress
from dataclasses import dataclass

import sqlalchemy as sa

from conation.forks import watch_forks
from conation.store.database import Database

if sys.platform != "win32":
    import fcntl

logger = logging.getLogger("conation")
OUTAGE_SECONDS = 1.0


class ByteLocks:
    """One byte each of an empty file beside the SQLite database."""

    def __init__(self, database: Database) -> None:
        path = str(database.url.database)
        self._file = os.open(f"{path}.turns", os.O_RDWR | os.O_CREAT, stat.S_IMODE(os.stat(path).st_mode))
        weakref.finalize(self, os.close, self._file)

    def set(self, number: int, locked: bool) -> bool:
        if sys.platform != "win32":
            try:
                fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, number)
            except (BlockingIOError, PermissionError):
                return False
        return True

    def rest(self, broken: bool) -> None:
        """The file stays open for the next turn."""


class AdvisoryLocks:
    """PostgreSQL's advisory locks, all on one connection, which even a pooler keeps on one server session."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._connection: sa.Connection | None = None

    def set(self, number: int, locked: bool) -> bool:
        self._connection = self._connection or self._database.pin()
        function = "pg_try_advisory_lock" if locked else "pg_advisory_unlock"
        return bool(self._connection.exec_driver_sql(f"SELECT {function}(%s)", (number,)).scalar())

    def rest(self, broken: bool) -> None:
        """Give the connection back, now that it holds no lock."""
        connection, self._connection = self._connection, None
        if connection is not None:
            if broken:
                connection.invalidate()
            connection.close()


@dataclass(eq=False, slots=True)
class Claim:
    """A place in the queue for one lock."""

    number: int
    owner: object
    paused_at: float | None = None
    """Since when its holder has been doing nothing with it."""
    has_lapsed: bool = False


class Locks:
    """This process's queues for one database. Both kinds of lock belong to a process, so there is only one."""

    _by_url: weakref.WeakValueDictionary[sa.URL, Locks] = weakref.WeakValueDictionary()
    _making = threading.Lock()

    def __init__(self, database: Database) -> None:
        self._database = database
        self.may_block = not database.is_sqlite
        self._shared: ByteLocks | AdvisoryLocks | None = None
        self._inherited: list[AdvisoryLocks] = []
        self._down_until = 0.0
        if database.is_sqlite:
            with suppress(OSError):  # now rather than on an event loop; the first turn tries again, and logs
                self._shared = ByteLocks(database)
        self._start_afresh()
        watch_forks(self)

    @classmethod
    def of(cls, database: Database) -> Locks:
        with cls._making:
            return cls._by_url.get(database.url) or cls._by_url.setdefault(database.url, cls(database))

    def join(self, name: str, owner: object = None) -> Claim:
        """Queue for a lock. Always `leave` afterwards."""
        digest = hashlib.blake2b(name.encode(errors="surrogatepass"), digest_size=8).digest()
        claim = Claim(int.from_bytes(digest) >> 2, owner)
        with self._queueing:
            self._queues.setdefault(claim.number, deque()).append(claim)
        return claim

    def first(self, claim: Claim) -> Claim | None:
        """Who heads the claim's queue."""
        with self._queueing:
            queue = self._queues.get(claim.number)
            return queue[0] if queue else None

    def take(self, claim: Claim) -> bool:
        """Try for the lock. While the database is down, only this process's turns are ordered."""
        with self._sharing:
            if self.first(claim) is not claim:
                return False
            return time.monotonic() < self._down_until or self._set(claim, True)

    def leave(self, claim: Claim) -> None:
        with self._sharing:
            if claim in self._held:
                self._set(claim, False)
            with self._queueing:
                if claim in (queue := self._queues.get(claim.number, deque())):
                    queue.remove(claim)
                    if not queue:
                        del self._queues[claim.number]

    def resume(self, claim: Claim) -> bool:
        """End a claim's pause, and say whether it still stands."""
        with self._queueing:
            if not claim.has_lapsed:
                claim.paused_at = None
            return not claim.has_lapsed

    def lapse(self, paused_before: float) -> bool:
        """Take the locks from those who have paused too long, and say whether any claim is left."""
        with self._queueing:
            heads = [queue[0] for queue in list(self._queues.values())]
            lapsed = [claim for claim in heads if (claim.paused_at or paused_before) < paused_before]
            for claim in lapsed:
                claim.has_lapsed = True
        for claim in lapsed:
            self.leave(claim)
        return bool(self._queues)

    def before_fork(self) -> None:
        """Nothing need wait."""

    def after_fork(self, *, in_child: bool) -> None:
        if in_child:
            self._start_afresh()
            if isinstance(self._shared, AdvisoryLocks):
                self._inherited.append(self._shared)  # closing its connection would end the parent's
                self._shared = None

    def _start_afresh(self) -> None:
        self._queues: dict[int, deque[Claim]] = {}
        self._held: set[Claim] = set()
        # Reentrant, as the collector may close an abandoned stream at any point.
        self._queueing, self._sharing = threading.RLock(), threading.RLock()

    def _set(self, claim: Claim, locked: bool) -> bool:
        done = True
        try:
            kind = ByteLocks if self._database.is_sqlite else AdvisoryLocks
            self._shared = self._shared or kind(self._database)
            done = self._shared.set(claim.number, locked)
            (self._held.add if locked and done else self._held.discard)(claim)
            if not self._held:
                self._shared.rest(broken=False)
        except (OSError, sa.exc.SQLAlchemyError) as error:
            logger.error("Turns are not ordered across processes for now: %s", type(error).__name__)
            self._down_until = time.monotonic() + OUTAGE_SECONDS
            self._held.clear()
            if self._shared:
                self._shared.rest(broken=True)
        return done
