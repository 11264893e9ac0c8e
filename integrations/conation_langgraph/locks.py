"""Locks on conversations, shared by every process that uses a database. A killed process lets go of its own."""

from __future__ import annotations

import hashlib
import logging
import os
import sys
import threading
import time
import weakref
from collections import deque

import sqlalchemy as sa

from conation.store.database import Database

logger = logging.getLogger("conation")
OUTAGE_SECONDS = 1.0


class ByteLocks:
    """One byte each of an empty file beside the SQLite database."""

    def __init__(self, database: Database) -> None:
        self._file = os.open(f"{database.url.database}.turns", os.O_RDWR | os.O_CREAT, 0o666)

    def set(self, number: int, locked: bool) -> bool:
        if sys.platform == "win32":
            return True
        import fcntl

        try:
            fcntl.lockf(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, number)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def close(self, broken: bool) -> None:
        os.close(self._file)


class AdvisoryLocks:
    """PostgreSQL's advisory locks, all on one connection."""

    def __init__(self, database: Database) -> None:
        self._connection = database.engine.connect().execution_options(isolation_level="AUTOCOMMIT")

    def set(self, number: int, locked: bool) -> bool:
        function = "pg_try_advisory_lock" if locked else "pg_advisory_unlock"
        return bool(self._connection.exec_driver_sql(f"SELECT {function}(%s)", (number,)).scalar())

    def close(self, broken: bool) -> None:
        if broken:
            self._connection.invalidate()
        self._connection.close()


class Locks:
    """This process's queues for one database. Both kinds of lock belong to a process, so there is only one."""

    _by_url: weakref.WeakValueDictionary[sa.URL, Locks] = weakref.WeakValueDictionary()
    _making = threading.Lock()

    def __init__(self, database: Database) -> None:
        self._database = database
        self.may_block = not database.is_sqlite
        self._queues: dict[int, deque[Claim]] = {}
        self._held: set[Claim] = set()
        self._shared: ByteLocks | AdvisoryLocks | None = None
        self._down_until = 0.0
        # Reentrant, as the collector may close an abandoned stream at any point.
        self._queueing, self._sharing = threading.RLock(), threading.RLock()

    @classmethod
    def of(cls, database: Database) -> Locks:
        with cls._making:
            return cls._by_url.setdefault(database.url, cls(database))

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
                self._queues[claim.number].remove(claim)
                if not self._queues[claim.number]:
                    del self._queues[claim.number]

    def _set(self, claim: Claim, locked: bool) -> bool:
        done, broken = True, False
        try:
            kind = ByteLocks if self._database.is_sqlite else AdvisoryLocks
            self._shared = self._shared or kind(self._database)
            done = self._shared.set(claim.number, locked)
            (self._held.add if locked and done else self._held.discard)(claim)
        except (OSError, sa.exc.SQLAlchemyError) as error:
            logger.error("Turns are not ordered across processes for now: %s", type(error).__name__)
            broken, self._down_until = True, time.monotonic() + OUTAGE_SECONDS
            self._held.clear()
        if self._shared and not self._held:
            shared, self._shared = self._shared, None
            shared.close(broken)
        return done


class Claim:
    """A place in the queue for one lock."""

    __slots__ = ("number", "owner")

    def __init__(self, number: int, owner: object) -> None:
        self.number, self.owner = number, owner
