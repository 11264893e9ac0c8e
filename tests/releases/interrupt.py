"""Migrate a database again and again, and stop the process one statement later each time.

    python -m tests.releases.interrupt URL kill|interrupt

It fails if a stopped migration changes anything, and prints how many were stopped before one finished.
"""

import itertools
import os
import signal
import sys
from pathlib import Path

import alembic.command  # noqa: F401 (once, and not in every child)
import sqlalchemy as sa

from conation.store.database import Database


def contents(url):
    """The tables, with their indexes and their rows."""
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        inspector = sa.inspect(connection)
        return {
            table: (
                sorted((index["name"], index["column_names"]) for index in inspector.get_indexes(table)),
                sorted(map(repr, connection.exec_driver_sql(f"SELECT * FROM {table}"))),
            )
            for table in inspector.get_table_names()
        }


def migrate(url, statements, how):
    count = itertools.count(1)

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def stop(*_):
        if next(count) == statements:
            signal.raise_signal(signal.SIGKILL if how == "kill" else signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    database = Database(url, Path())
    try:
        database.migrate()
    except KeyboardInterrupt:
        database.close()
        os._exit(130)
    os._exit(0)


if __name__ == "__main__":
    url, how = sys.argv[1:]
    before = contents(url)
    for statements in itertools.count(1):
        if not (child := os.fork()):
            migrate(url, statements, how)
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        if code == 0:
            break
        assert code in (130, -signal.SIGKILL), code
        assert contents(url) == before, f"A stop after statement {statements} left changes."
    print(statements - 1)
