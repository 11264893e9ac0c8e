"""Connections, transactions and migrations, on SQLite or PostgreSQL."""

from __future__ import annotations

import os
import shutil
import tempfile
import threading
import time
import weakref
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import sqlalchemy as sa
from sqlalchemy.dialects import sqlite

from conation.deadline import Patience
from conation.errors import ClosedError, ConfigError, UnavailableError, import_extra
from conation.forks import watch_forks
from conation.store import failures
from conation.store.location import parse_url
from conation.store.prepared import Prepared, Rows
from conation.store.schema import HEAD
from conation.store.sqlite import Sqlite

if TYPE_CHECKING:
    from conation.store.postgres import Postgres

__all__ = ["Database", "Prepared", "bound", "equal", "unindexed"]

MIGRATIONS = Path(__file__).with_name("migrations")
WAIT_SECONDS = 15

_ALEMBIC_LOCK = threading.Lock()  # Alembic keeps its context in a module global


class Database:
    """One SQLAlchemy engine, with the settings that keep concurrent writes whole."""

    def __init__(self, url: str, folder: Path) -> None:
        self._idle: list[sa.Connection] = []
        self._open: set[sa.Connection] = set()
        self._connecting = threading.RLock()
        self._closed = self._forked_in_use = False
        self._patience = Patience(WAIT_SECONDS)
        self.url = parse_url(url, folder)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self._remove_scratch: Any = None
        if (
            self.is_sqlite and not self.url.database
        ):  # SQLite's memory databases are empty from any other thread
            scratch = tempfile.mkdtemp(prefix="conation-")
            self._remove_scratch = weakref.finalize(self, _remove, scratch, os.getpid())
            self.url = self.url.set(database=str(Path(scratch, "conation.db")))
        self._backend: Sqlite | Postgres
        if self.is_sqlite:
            self._backend = Sqlite(self.url, self.read)
        else:
            import_extra("psycopg", "postgres")
            from conation.store import postgres

            self._backend = postgres.Postgres(self.url, WAIT_SECONDS)
        self.engine = self._backend.engine
        self.engine.hide_parameters = True
        self._errors = (sa.exc.DBAPIError, sa.exc.TimeoutError, self.engine.dialect.loaded_dbapi.Error)
        watch_forks(self)

    def read(self) -> AbstractContextManager[sa.Connection]:
        """A connection for reading."""
        return self._use(writing=False)

    def write(self) -> AbstractContextManager[sa.Connection]:
        """A transaction, committed on leaving. Never await, embed or open another inside one."""
        return self._use(writing=True)

    def prepare(self, statement: sa.ClauseElement, *, must_change: type[Exception] | None = None) -> Prepared:
        """Compile a statement once. If it changes no row, `must_change` is raised and nothing is committed."""
        return Prepared(statement, self._backend, must_change)

    def gather(self, connection: sa.Connection, *queries: tuple[Prepared, Mapping[str, Any]]) -> list[Rows]:
        """Run several prepared statements in one round trip."""
        return self._backend.run(connection, [statement.bind(values) for statement, values in queries])

    def insert(self, table: sa.Table) -> sqlite.Insert:
        """An INSERT with `on_conflict_do_update`, which both dialects spell alike."""
        if self.is_sqlite:
            return sqlite.insert(table)
        from sqlalchemy.dialects import postgresql

        return postgresql.insert(table)  # type: ignore[return-value]

    def pin(self) -> sa.Connection:
        """A PostgreSQL connection that keeps one server session until it is closed, also behind a pooler."""
        connection = self.engine.connect()
        connection.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
        return connection

    @contextmanager
    def _use(self, *, writing: bool) -> Iterator[sa.Connection]:
        backend = self._backend
        try:
            connection = self._take()
            try:
                backend.begin(connection, self._patience.seconds(), writing=writing)
                try:
                    yield connection
                except BaseException:
                    backend.end(connection, writing=writing, commit=False)
                    raise
                backend.end(connection, writing=writing, commit=True)
                if connection.in_transaction():
                    connection.rollback()  # nothing is left to undo: it tells SQLAlchemy that this is over
            except BaseException:
                self._discard(connection)
                raise
            if len(self._idle) < backend.idle_connections and not self._closed:
                self._idle.append(connection)  # a trip through SQLAlchemy's pool costs more than a query
            else:
                self._discard(connection)
        except (TimeoutError, *self._errors) as error:
            if (cause := failures.explain(error)) is None:
                raise
            if cause is failures.LOCKED:
                self._patience.run_out()
            raise UnavailableError(f"The database {self.url} failed: {cause}") from error

    def _take(self) -> sa.Connection:
        if self._closed:
            raise ClosedError
        try:
            while not self._backend.is_usable(connection := self._idle.pop()):
                self._discard(connection)
            return connection
        except IndexError:
            pass
        if self._forked_in_use:
            raise UnavailableError(
                f"This process was forked while {self.url} was in use. Fork between calls."
            )
        if not self.is_sqlite:
            return self.engine.connect()
        with self._connecting:
            self._open.add(connection := self.engine.connect())
        return connection

    def _discard(self, connection: sa.Connection) -> None:
        try:
            if not connection.invalidated and getattr(
                connection.connection.dbapi_connection, "closed", False
            ):
                connection.invalidate()
            connection.close()  # which rolls back
        except self._errors:
            connection.invalidate()
        finally:
            self._open.discard(connection)

    def _drain(self) -> None:
        try:
            while True:
                self._discard(self._idle.pop())
        except IndexError:
            self.engine.dispose()

    def before_fork(self) -> None:
        # A child that inherits an open SQLite file believes that it holds its parent's locks, and loses its writes.
        self._connecting.acquire()
        deadline = time.monotonic() + WAIT_SECONDS
        self._drain()
        while self._open and time.monotonic() < deadline:
            time.sleep(0.001)
            self._drain()

    def after_fork(self, *, in_child: bool) -> None:
        if not in_child:
            self._connecting.release()
        else:
            self._connecting, self._forked_in_use, self._idle = threading.RLock(), bool(self._open), []
            self._backend.after_fork()

    @property
    def exists(self) -> bool:
        """Whether Conation has written here. Asking creates nothing."""
        if self.is_sqlite and not Path(str(self.url.database)).is_file():
            return False
        return self._revision("conation_migrations_core") is not None

    def migrate(self, owner: str = "core", revisions: Path = MIGRATIONS / "versions") -> None:
        """Bring the framework's tables, or a plugin's, to their newest revision."""
        table = f"conation_migrations_{owner}"
        found = self._revision(table) if owner == "core" else None
        if found == HEAD:
            self._backend.resume_scrub()
            return  # spares every later start the import of Alembic
        from alembic import command, config, util

        settings = config.Config()
        settings.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        settings.set_main_option("path_separator", "newline")
        settings.set_main_option("version_locations", str(revisions).replace("%", "%%"))
        with _ALEMBIC_LOCK, self.migration() as connection:
            settings.attributes.update(connection=connection, version_table=table, database=self)
            try:
                command.upgrade(settings, "head")
            except util.CommandError as error:
                raise ConfigError(
                    f"database: {self.url} was written by a newer release ({error}). Upgrade Conation."
                ) from error
        if found:  # a migration may have taken secrets out
            self.scrub()

    def _revision(self, table: str) -> str | None:
        with self._starting(), self.read() as connection:
            if not sa.inspect(connection).has_table(table):
                return None
            return connection.scalar(sa.table(table, sa.column("version_num")).select())

    @contextmanager
    def migration(self) -> Iterator[sa.Connection]:
        """A transaction in which no other process changes the tables."""
        with self._starting(), self._backend.migration(self.write()) as connection:
            yield connection

    @contextmanager
    def _starting(self) -> Iterator[None]:
        """At the start, a failure that waiting will not mend is a fault of the set-up."""
        try:
            yield
        except UnavailableError as error:
            if fix := failures.lasting(error.__cause__):
                raise ConfigError(f"database: cannot read or set up {self.url}: {fix}") from error
            raise
        except OSError as error:  # the lock file
            raise ConfigError(f"database: cannot read or set up {self.url}: {failures.READ_ONLY}") from error

    def scrub(self) -> None:
        """Overwrite what deleted rows have left in the files, now or as soon as their readers allow."""
        self._backend.scrub()

    @property
    def is_scrubbed(self) -> bool:
        """False while an erasure waits for another program to stop reading."""
        return self._backend.is_scrubbed

    def close(self) -> None:
        self._backend.close()
        self._closed = True
        self._drain()
        if self._remove_scratch is not None:
            self._remove_scratch()


def _remove(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # and not a forked worker that ends first
        shutil.rmtree(folder, ignore_errors=True)


def bound(table: sa.Table, *names: str) -> dict[str, sa.BindParameter[Any]]:
    """A parameter `p_<name>` for each column."""
    return {name: sa.bindparam(f"p_{name}", type_=table.c[name].type) for name in names}


def equal(table: sa.Table, *names: str) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == parameter for name, parameter in bound(table, *names).items()))


def unindexed(column: sa.Column[str]) -> sa.ColumnElement[str]:
    """The column, in a form that keeps SQLite from choosing an index that would read a whole tenant."""
    return column.concat("")
