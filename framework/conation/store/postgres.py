"""PostgreSQL: a transaction's statements travel together, and nothing is assumed of the server's session.

Each transaction states its own isolation and lock timeout, which is what a pooler such as PgBouncer needs.
"""

from __future__ import annotations

import hashlib
import selectors
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from typing import Any

import psycopg
import sqlalchemy as sa
from psycopg.adapt import Transformer
from psycopg.pq import ExecStatus, TransactionStatus
from psycopg.pq.abc import PGresult

from conation.store.prepared import Bound, Rows

MIGRATION_LOCK = 0x636F6E6174696F6E
MAX_CONNECTIONS = 32
TRUSTED_SECONDS = 5.0
"""A connection that has been idle for longer is pinged before use."""
GRACE_SECONDS = 1.0
"""How much longer than a lock's timeout the server may stay silent."""
CONNECTING = {
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "tcp_user_timeout": 15_000,
}
BEGIN = "BEGIN ISOLATION LEVEL READ COMMITTED"
LOCK_TIMEOUT = "SELECT set_config('lock_timeout', $1, true)"
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)  # these two need no file of their own

Statement = tuple[str, Sequence[Any], type[Exception] | None]
"""SQL, its parameters, and what to raise if it changes no row."""


class Wire:
    """One connection, spoken to in libpq's pipeline mode. psycopg's own takes seven times the processor time."""

    def __init__(self, driver: psycopg.Connection[Any]) -> None:
        self.driver, self._pq, self._rows = driver, driver.pgconn, Transformer(driver)
        self.waiting: list[Statement] = []
        self.seconds: float | None = None
        """How long to wait for a lock. None while the connection is not the store's."""
        self.writing, self.used_at = False, 0.0
        # A pooler makes up the process id that it announces, and may lose prepared statements.
        self._is_direct = driver.execute("SELECT pg_backend_pid()").fetchone() == (self._pq.backend_pid,)
        driver.rollback()
        self._prepared: set[bytes] = set()
        self._selector = Selector()
        self._selector.register(self._pq.socket, selectors.EVENT_READ)

    @property
    def in_transaction(self) -> bool:
        return bool(self._pq.transaction_status != TransactionStatus.IDLE)

    @property
    def is_fresh(self) -> bool:
        """A server that has hung up leaves something to read."""
        return time.monotonic() - self.used_at < TRUSTED_SECONDS and not self._selector.select(0)

    def flush(self, queries: Sequence[Statement] = (), *, commit: bool = False) -> list[Rows]:
        """Send what is waiting, and the queries, in one round trip. Returns the queries' rows."""
        statements, self.waiting = [*self.waiting, *queries], []
        if not self.in_transaction:
            statements[:0] = [
                (BEGIN, (), None),
                (LOCK_TIMEOUT, [max(1, int(1000 * (self.seconds or 0)))], None),
            ]
        end = len(statements)
        if commit:
            statements.append(("COMMIT", (), None))
        if not statements:
            return []
        results = self._exchange([(sql, list(map(_dump, values))) for sql, values, _ in statements])
        for (_, _, unchanged), result in zip(statements, results, strict=True):
            if result.status == ExecStatus.FATAL_ERROR:
                error = psycopg.errors.error_from_result(result)
                raise unchanged if unchanged and isinstance(error, psycopg.errors.DivisionByZero) else error
        return list(map(self._load, results[end - len(queries) : end]))

    def _exchange(self, statements: Sequence[tuple[str, list[bytes | None]]]) -> list[PGresult]:
        pq = self._pq
        new = {_name(sql) for sql, _ in statements} - self._prepared if self._is_direct else set()
        preparing: list[bytes | None] = []  # for each command that is sent, the name that it prepares
        try:
            pq.enter_pipeline_mode()
            for sql, values in statements:
                if not self._is_direct:
                    pq.send_query_params(sql.encode(), values)
                else:
                    if (name := _name(sql)) in new:
                        new.remove(name)
                        pq.send_prepare(name, sql.encode())
                        preparing.append(name)
                    pq.send_query_prepared(name, values)
                preparing.append(None)
            pq.pipeline_sync()
            while pq.flush():
                self._wait(selectors.EVENT_READ | selectors.EVENT_WRITE)
            results, failed = [], None
            for prepared in preparing:
                result = self._receive()
                if prepared is None:
                    results.append(failed or result)
                elif result.status == ExecStatus.COMMAND_OK:
                    self._prepared.add(prepared)
                else:
                    failed = result
            self._receive()  # the end of the pipeline
            pq.exit_pipeline_mode()
            return results
        except BaseException:
            with suppress(psycopg.Error):  # or the server would commit once it had its lock
                self.driver.cancel_safe(timeout=GRACE_SECONDS)
            self.driver.close()
            raise

    def _receive(self) -> PGresult:
        for _ in range(2):  # each command's result is followed by None
            while self._pq.is_busy():
                self._wait()
            if (result := self._pq.get_result()) is not None:
                return result
        raise psycopg.OperationalError("the connection was lost")

    def _wait(self, events: int = selectors.EVENT_READ) -> None:
        self._selector.modify(self._pq.socket, events)
        if not self._selector.select((self.seconds or 0) + GRACE_SECONDS):
            raise TimeoutError
        self._pq.consume_input()

    def _load(self, result: PGresult) -> Rows:
        if not result.ntuples:
            return Rows([], result.command_tuples or 0)
        self._rows.set_pgresult(result)
        return Rows(self._rows.load_rows(0, result.ntuples, tuple), result.ntuples)


class Postgres:
    idle_connections = 16
    is_scrubbed = True

    def __init__(self, url: sa.URL, wait_seconds: float) -> None:
        defaults = {name: value for name, value in CONNECTING.items() if name not in url.query}
        self.engine = sa.create_engine(
            url,
            connect_args={**defaults, "prepare_threshold": None, "client_encoding": "utf8"},
            isolation_level="READ COMMITTED",
            pool_pre_ping=True,
            pool_size=self.idle_connections,
            max_overflow=MAX_CONNECTIONS - self.idle_connections,
            pool_timeout=wait_seconds,
        )
        self._numbered = type(self.engine.dialect)(paramstyle="numeric_dollar")  # type: ignore[call-arg]
        sa.event.listen(self.engine, "before_cursor_execute", _catch_up)
        sa.event.listen(self.engine, "checkin", _restore)

    def compile(self, statement: sa.ClauseElement, *, must_change: bool) -> tuple[str, Any]:
        compiled = statement.compile(dialect=self._numbered)
        if must_change:  # only an error can stop the COMMIT that is already on its way
            return f"WITH changed AS ({compiled} RETURNING 1) SELECT 1 / count(*) FROM changed", compiled
        return str(compiled), compiled

    def run(self, connection: sa.Connection, statements: Sequence[Bound]) -> list[Rows]:
        wire: Wire = connection.info["wire"]
        queries = [(statement.sql, values, statement.must_change) for statement, values in statements]
        return wire.flush(queries, commit=not (wire.writing or wire.in_transaction))

    def send(self, connection: sa.Connection, statements: Sequence[Bound]) -> None:
        connection.info["wire"].waiting += [
            (each.sql, values, each.must_change) for each, values in statements
        ]

    def is_usable(self, connection: sa.Connection) -> bool:
        return bool(connection.info["wire"].is_fresh)

    def begin(self, connection: sa.Connection, seconds: float, *, writing: bool) -> None:
        if (wire := connection.info.get("wire")) is None:
            wire = connection.info["wire"] = Wire(connection.connection.driver_connection)  # type: ignore[arg-type]
        if wire.seconds is None:
            wire.driver.autocommit = True
        wire.seconds, wire.writing, wire.waiting = seconds, writing, []

    def end(self, connection: sa.Connection, *, writing: bool, commit: bool) -> None:
        if connection.invalidated:
            return
        wire: Wire = connection.info["wire"]
        if commit and (wire.waiting or wire.in_transaction):
            if writing:
                wire.flush(commit=True)
            else:
                wire.driver.rollback()
        wire.used_at = time.monotonic()

    @contextmanager
    def migration(self, write: AbstractContextManager[sa.Connection]) -> Iterator[sa.Connection]:
        with write as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = 0")  # another worker's migration may be long
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
            yield connection

    def scrub(self) -> None:
        """Deleted rows stay until the server's own vacuum."""

    resume_scrub = close = scrub

    def after_fork(self) -> None:
        self.engine.dispose(close=False)


def _catch_up(connection: sa.Connection, *_: object) -> None:
    """Before SQLAlchemy runs a statement, open the transaction and send what is waiting."""
    if (wire := connection.info.get("wire")) is not None and wire.seconds is not None:
        wire.flush()


def _restore(driver: psycopg.Connection[Any] | None, record: Any) -> None:
    """A connection that is back in the pool is an ordinary one again."""
    if driver is not None and (wire := record.info.get("wire")) is not None:
        wire.seconds, driver.autocommit = None, False


@cache
def _name(sql: str) -> bytes:
    return b"conation_" + hashlib.sha256(sql.encode()).hexdigest()[:24].encode()


def _dump(value: Any) -> bytes | None:
    if value is None:
        return None
    if isinstance(value, bytes):
        return b"\\x" + value.hex().encode()
    if "\0" in (text := str(value)):  # libpq would cut the text there
        raise psycopg.DataError("PostgreSQL's text cannot hold NUL")
    return text.encode()
