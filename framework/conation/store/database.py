"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

from __future__ import annotations

import itertools
import sqlite3
import tempfile
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from filelock import FileLock
from sqlalchemy.dialects import sqlite

from conation.errors import ClosedError, ConfigError, UnavailableError, import_extra
from conation.store.schema import HEAD

MIGRATIONS = Path(__file__).with_name("migrations")
MIGRATION_LOCK = 0x636F6E6174696F6E
WAIT_SECONDS = 15
IDLE_CONNECTIONS = 32
PRAGMAS = ("synchronous=NORMAL", "secure_delete=ON", "wal_autocheckpoint=16000")
WRITES_A_CHECKPOINT = 250


class Database:
    """One SQLAlchemy engine, with the settings that keep concurrent writes whole."""

    def __init__(self, url: str, folder: Path) -> None:
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._idle: list[sa.Connection] = []
        self._closed = False
        self._writes = itertools.count(1)
        self._checkpointer = ThreadPoolExecutor(1, thread_name_prefix="conation-checkpoint")
        self.url = self._locate(url, folder)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._write_lock: AbstractContextManager[Any] = nullcontext()
        if self.is_sqlite:
            # Threads queue here, as SQLite's own waiting sleeps for whole milliseconds.
            self._write_lock = threading.RLock()
            arguments: dict[str, Any] = {
                "timeout": WAIT_SECONDS,
                "isolation_level": None,
                "check_same_thread": False,
            }
            self.engine = sa.create_engine(self.url, connect_args=arguments, poolclass=sa.NullPool)
            sa.event.listen(self.engine, "connect", _tune_sqlite)
        else:
            import_extra("psycopg", "postgres")
            arguments = {} if "connect_timeout" in self.url.query else {"connect_timeout": 5}
            self.engine = sa.create_engine(self.url, connect_args=arguments, pool_pre_ping=True, pool_size=8)
        self.engine.hide_parameters = True
        driver = self.engine.dialect.loaded_dbapi
        self._outages = (sa.exc.OperationalError, sa.exc.TimeoutError, driver.OperationalError)

    def _locate(self, text: str, folder: Path) -> sa.URL:
        fix = "Use sqlite:///file.db or postgresql://user@host/name."
        try:
            url = sa.make_url(text)
        except (sa.exc.ArgumentError, ValueError):
            raise ConfigError(f"database: {text.rpartition('@')[2]!r} is not a URL. {fix}") from None
        if url.get_backend_name() in ("postgresql", "postgres"):
            return url.set(drivername="postgresql+psycopg")
        if url.get_backend_name() != "sqlite":
            raise ConfigError(f"database: {url.drivername!r} is not supported. {fix}")
        if url.database in (None, "", ":memory:"):
            # SQLite's memory databases are empty from any other thread.
            self._scratch = tempfile.TemporaryDirectory(prefix="conation-", ignore_cleanup_errors=True)
            path = Path(self._scratch.name, "conation.db")
        else:
            path = Path(folder, Path(str(url.database)).expanduser()).absolute()
        if not path.parent.is_dir():
            raise ConfigError(f"database: the folder {path.parent} does not exist. Create it first.")
        return sa.URL.create("sqlite", database=str(path))

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """A connection for reading."""
        try:
            connection = self._take()
            try:
                yield connection
            except BaseException:
                connection.close()  # which rolls back
                raise
            self._give_back(connection)
        except self._outages as error:
            cause = str(getattr(error, "orig", error)).partition("\n")[0]
            raise UnavailableError(f"The database {self.url} failed: {cause}") from error

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction, committed on leaving. Never await, embed or open another inside one."""
        with self._write_lock, self.read() as connection:
            driver = connection.connection
            if self.is_sqlite:
                # A deferred transaction that reads first fails when it comes to write.
                driver.cursor().execute("BEGIN IMMEDIATE")
            yield connection
            # SQLAlchemy knows of no transaction if only prepared statements have run.
            (connection if connection.in_transaction() else driver).commit()
        # A checkpoint takes as long as thirty decisions. Done ahead on a thread, SQLite's own finds little left.
        if self.is_sqlite and next(self._writes) % WRITES_A_CHECKPOINT == 0:
            with suppress(RuntimeError):  # the interpreter is shutting down
                self._checkpointer.submit(self._checkpoint, "PASSIVE")

    def _take(self) -> sa.Connection:
        if self._closed:
            raise ClosedError
        try:
            return self._idle.pop()
        except IndexError:
            return self.engine.connect()

    def _give_back(self, connection: sa.Connection) -> None:
        # SQLite's connections never go stale, and a trip through the pool costs more than a query.
        if self.is_sqlite and len(self._idle) < IDLE_CONNECTIONS:
            connection.rollback()
            self._idle.append(connection)
        else:
            connection.close()

    def insert(self, table: sa.Table) -> sqlite.Insert:
        """An INSERT with `on_conflict_do_update`, which both dialects spell alike."""
        if self.is_sqlite:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)  # type: ignore[return-value]

    def prepare(self, statement: sa.ClauseElement) -> Prepared:
        return Prepared(statement, self.engine.dialect)

    def migrate(self, owner: str = "core", revisions: Path = MIGRATIONS / "versions") -> None:
        """Bring the framework's tables, or a plugin's, to their newest revision."""
        table = f"conation_migrations_{owner}"
        if owner == "core" and self._revision(table) == HEAD:
            return  # spares every later start the import of Alembic
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        settings.set_main_option("path_separator", "newline")
        settings.set_main_option("version_locations", str(revisions).replace("%", "%%"))
        with _ALEMBIC_LOCK, self.migration() as connection:
            settings.attributes.update(connection=connection, version_table=table)
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise ConfigError(
                    f"database: {self.url} was written by a newer release ({error}). Upgrade Conation."
                ) from error

    def _revision(self, table: str) -> str | None:
        try:
            with self.read() as connection:
                if not sa.inspect(connection).has_table(table):
                    return None
                return connection.scalar(sa.table(table, sa.column("version_num")).select())
        except (sa.exc.DatabaseError, sqlite3.DatabaseError) as error:
            raise ConfigError(f"database: cannot read {self.url}. Name a database or a new file.") from error

    @contextmanager
    def migration(self) -> Iterator[sa.Connection]:
        """A transaction in which no other process changes the tables."""
        if self.is_sqlite:
            with FileLock(f"{self.url.database}.lock"):
                with self.read() as connection:
                    connection.exec_driver_sql("PRAGMA journal_mode=WAL")
                with self.write() as connection:
                    yield connection
        else:
            with self.write() as connection:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
                yield connection

    def scrub(self) -> None:
        """Empty SQLite's write-ahead log, which still holds the pages of deleted rows."""
        if self.is_sqlite:
            deadline = time.monotonic() + WAIT_SECONDS
            with self._write_lock:
                while not self._checkpoint("TRUNCATE") and time.monotonic() < deadline:
                    time.sleep(0.005)  # SQLite does not wait for another checkpoint by itself

    def _checkpoint(self, mode: str) -> bool:
        with self.read() as connection:
            return not connection.exec_driver_sql(f"PRAGMA wal_checkpoint({mode})").one()[0]

    def close(self) -> None:
        self._checkpointer.shutdown(cancel_futures=True)
        self._closed = True
        while self._idle:
            self._idle.pop().close()
        self.engine.dispose()
        if self._scratch is not None:
            self._scratch.cleanup()


_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its context in a module global


def _tune_sqlite(connection: sqlite3.Connection, _: object) -> None:
    for pragma in PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


class Prepared:
    """A statement that runs on every turn, compiled once and run on the driver's cursor. Rows come back raw."""

    def __init__(self, statement: sa.ClauseElement, dialect: sa.Dialect) -> None:
        compiled: Any = statement.compile(dialect=dialect)
        self._sql = str(compiled)
        binds = compiled.bind_names.items()
        self._constants = {name: bind.value for bind, name in binds if not bind.required}
        self._converters: dict[str, Any] = {
            name: bind.type.dialect_impl(dialect).bind_processor(dialect)
            for bind, name in binds
            if isinstance(bind.type, sa.TypeDecorator)
        }
        self._order: list[str] | None = compiled.positiontup

    def run(self, connection: sa.Connection, values: Mapping[str, Any]) -> Any:
        """Execute, and return the cursor."""
        cursor = connection.connection.cursor()
        cursor.execute(self._sql, self._parameters(values))
        return cursor

    def run_many(self, connection: sa.Connection, rows: Iterable[Mapping[str, Any]]) -> None:
        connection.connection.cursor().executemany(self._sql, [self._parameters(row) for row in rows])

    def _parameters(self, stated: Mapping[str, Any]) -> Any:
        values = {**self._constants, **stated}
        for name, convert in self._converters.items():
            values[name] = convert(values[name])
        return values if self._order is None else [values[name] for name in self._order]


def bound(table: sa.Table, *names: str) -> dict[str, sa.BindParameter[Any]]:
    """A parameter `p_<name>` for each column."""
    return {name: sa.bindparam(f"p_{name}", type_=table.c[name].type) for name in names}


def equal(table: sa.Table, *names: str) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == parameter for name, parameter in bound(table, *names).items()))


def unindexed(column: sa.Column[str]) -> sa.ColumnElement[str]:
    """The column, in a form that keeps SQLite from choosing an index that would read a whole tenant."""
    return column.concat("")
