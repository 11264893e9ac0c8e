"""SQLite: one writer at a time, and a log that holds deleted rows until it is emptied."""

from __future__ import annotations

import itertools
import logging
import os
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock

from conation.background import Background
from conation.store.prepared import Bound, Rows

PRAGMAS = ("synchronous=NORMAL", "secure_delete=ON", "wal_autocheckpoint=16000")
WRITES_A_CHECKPOINT = 250
SCRUB_SECONDS = 0.5
"""How long `forget` tries to empty the log before it leaves that to the background."""
SCRUB_WAIT_SECONDS = 0.02
"""How long one try may hold up the writers."""

log = logging.getLogger("conation")


def create_private(path: Path) -> None:
    """Make a missing file, readable by its owner alone. SQLite gives its companions the same mode."""
    # Closing a file that this process already has open would drop SQLite's locks on it, hence O_EXCL.
    with suppress(OSError):
        os.close(os.open(path.resolve(), os.O_CREAT | os.O_EXCL, 0o600))


class Sqlite:
    idle_connections = 32

    def __init__(self, url: sa.URL, read: Callable[[], AbstractContextManager[sa.Connection]]) -> None:
        self._path, self._read, self._background = Path(str(url.database)), read, Background()
        self._unscrubbed = Path(f"{self._path}.erasing")
        self._writes = itertools.count(1)
        # Threads queue here, as SQLite's own waiting sleeps for whole milliseconds.
        self._writing = threading.RLock()
        self.engine = sa.create_engine(url, creator=self._connect, poolclass=sa.NullPool)

    def _connect(self) -> sqlite3.Connection:
        create_private(self._path)
        connection = sqlite3.connect(self._path, isolation_level=None, check_same_thread=False)
        for pragma in PRAGMAS:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def compile(self, statement: sa.ClauseElement, *, must_change: bool) -> tuple[str, Any]:
        compiled = statement.compile(dialect=self.engine.dialect)
        return str(compiled), compiled

    def run(self, connection: sa.Connection, statements: Sequence[Bound]) -> list[Rows]:
        driver, results = _driver(connection), []
        for statement, parameters in statements:
            cursor = driver.execute(statement.sql, parameters)
            results.append(Rows(cursor.fetchall(), cursor.rowcount))
            if statement.must_change and not cursor.rowcount:
                raise statement.must_change
        return results

    def send(self, connection: sa.Connection, statements: Sequence[Bound]) -> None:
        if len(statements) > 1 and not (first := statements[0][0]).must_change:
            _driver(connection).executemany(first.sql, [parameters for _, parameters in statements])
        else:
            self.run(connection, statements)

    def is_usable(self, connection: sa.Connection) -> bool:
        return True

    def begin(self, connection: sa.Connection, seconds: float, *, writing: bool) -> None:
        if not writing:
            _wait_for_locks(connection, seconds)
            return
        if not self._writing.acquire(blocking=False):
            deadline = time.monotonic() + seconds
            if not self._writing.acquire(timeout=seconds):
                raise TimeoutError
            seconds = deadline - time.monotonic()
        try:
            _wait_for_locks(connection, seconds)
            _driver(connection).execute("BEGIN IMMEDIATE")  # a deferred one that reads first fails on writing
        except BaseException:
            self._writing.release()
            raise

    def end(self, connection: sa.Connection, *, writing: bool, commit: bool) -> None:
        if not writing:
            return
        try:
            if commit:
                _driver(connection).commit()
            elif not connection.invalidated:
                _driver(connection).rollback()
        finally:
            self._writing.release()
        # A checkpoint takes as long as thirty decisions. Done ahead on a thread, SQLite's own finds little left.
        if next(self._writes) % WRITES_A_CHECKPOINT == 0:
            self._background.soon(self._checkpoint)

    @contextmanager
    def migration(self, write: AbstractContextManager[sa.Connection]) -> Iterator[sa.Connection]:
        with FileLock(f"{self._path}.lock"):
            with self._read() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with write as connection:
                connection.begin()  # or Alembic, which cannot see the driver's transaction, commits it half-way
                yield connection

    def _checkpoint(self) -> None:
        with self._read() as connection:
            connection.exec_driver_sql("PRAGMA wal_checkpoint(PASSIVE)")

    @property
    def is_scrubbed(self) -> bool:
        return not self._unscrubbed.exists()

    def scrub(self) -> None:
        """Empty the write-ahead log. While a reader prevents that, a file says so to whoever comes next."""
        deadline = time.monotonic() + SCRUB_SECONDS
        while time.monotonic() < deadline:
            if self._truncate():
                return
            time.sleep(SCRUB_WAIT_SECONDS)
        log.warning(
            "The erasure is not finished: another program is reading %s, so deleted text is still in its files. "
            "It is overwritten when that program stops, or at the next start.",
            self._path,
        )
        self._unscrubbed.touch()
        self.resume_scrub()

    def resume_scrub(self) -> None:
        if not self.is_scrubbed and not self._truncate():
            self._background.soon(self.resume_scrub, after=1)

    def _truncate(self) -> bool:
        with self._read() as connection:
            _wait_for_locks(connection, SCRUB_WAIT_SECONDS)
            with closing(_driver(connection).execute("PRAGMA wal_checkpoint(TRUNCATE)")) as cursor:
                if done := not cursor.fetchone()[0]:
                    self._unscrubbed.unlink(missing_ok=True)
        return done

    def after_fork(self) -> None:
        self._writing = threading.RLock()

    def close(self) -> None:
        self._background.close()


def _driver(connection: sa.Connection) -> sqlite3.Connection:
    return connection.connection.dbapi_connection  # type: ignore[return-value]


def _wait_for_locks(connection: sa.Connection, seconds: float) -> None:
    # Whole seconds, unless few are left, so that the setting seldom changes.
    milliseconds = 1000 * round(seconds) if seconds > 5 else int(1000 * seconds)
    if connection.info.get("busy_timeout") != milliseconds:
        _driver(connection).execute(f"PRAGMA busy_timeout={milliseconds}").fetchall()
        connection.info["busy_timeout"] = milliseconds
