"""A migration happens whole or not at all, and one that 0.2.0 left half done is finished."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa

from conation import Config, Engine
from conation.store.database import Database
from tests.releases.interrupt import contents
from tests.releases.test_releases import assert_holds, files, stored_url, written  # noqa: F401

ROOT = Path(__file__).parents[2]


@pytest.fixture
def release():
    return "0.1.0"


def interrupt(url, how):
    command = [sys.executable, "-m", "tests.releases.interrupt", url, how]
    assert int(subprocess.check_output(command, cwd=ROOT)) > 20


def test_a_first_start_can_be_killed_after_any_statement(database_url, make_engine):
    interrupt(database_url, "kill")
    assert make_engine().decide("hello", session="s", user="u").failures == []


@pytest.mark.parametrize("how", ["kill", "interrupt"])
def test_an_upgrade_can_be_stopped_after_any_statement(stored_url, files, written, embedder, how):  # noqa: F811
    interrupt(stored_url, how)
    with Engine(Config.from_file(files / "agent.yaml", database=stored_url), embedder=embedder) as engine:
        for user, then in written["exports"].items():
            assert_holds(engine.export(user=user), then, user)


@pytest.mark.parametrize("files", ["sqlite"], indirect=True)
def test_a_half_migrated_file_is_mended(stored_url, files):  # noqa: F811
    halves, statements = [], []

    def commit_and_copy(connection, cursor, statement, *_):
        """As 0.2.0 did, each statement is committed by itself. Its last revision was 0003."""
        statements.append(statement)
        if not (
            statement.startswith(("SELECT", "PRAGMA")) or any("'0003'" in one for one in statements[:-1])
        ):
            cursor.connection.commit()
            halves.append(files / f"half-{len(halves)}.db")
            with closing(sqlite3.connect(halves[-1])) as copy:
                cursor.connection.backup(copy)

    def migrated(url, listener=lambda *_: None):
        with closing(Database(url, files)) as database:
            sa.event.listen(database.engine, "after_cursor_execute", listener)
            database.migrate()
            with database.read() as connection:
                schema = set(connection.exec_driver_sql("SELECT name, sql FROM sqlite_master"))
                queued = set(connection.exec_driver_sql("SELECT sequence FROM conation_unsummarised"))
        return schema, queued, contents(url) | {"conation_unsummarised": None}

    whole = migrated(stored_url, commit_and_copy)
    assert len(halves) > 15
    for half in halves:
        assert migrated(f"sqlite:///{half}") == whole, half.name
