"""A database that is locked, being read, damaged or read-only."""

import asyncio
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from conation import Engine
from conation.errors import ConfigError, UnavailableError
from conation.testing import FakeEmbeddings
from tests.framework.support import BARE, WHO, Stated
from tests.server.support import wait_for

WAIT = 1.0


@pytest.fixture
def _short_waits(monkeypatch):
    monkeypatch.setattr("conation.store.database.WAIT_SECONDS", WAIT)


@contextmanager
def sessions_locked(url):
    """Another program has changed every session and not committed."""
    with sa.create_engine(url, poolclass=sa.NullPool).connect() as connection:
        connection.exec_driver_sql("UPDATE conation_sessions SET revision = revision")
        yield


def open_file(path):
    return Engine(
        {"database": f"sqlite:///{path}", "plugins": BARE}, embedder=FakeEmbeddings(), plugins=[Stated]
    )


@pytest.mark.usefixtures("_short_waits")
def test_threads_behind_a_lock_share_one_deadline(make_bare, database_url):
    engine = make_bare()
    engine.decide("0.9", **WHO)
    with sessions_locked(database_url), ThreadPoolExecutor(6) as pool:
        began = time.monotonic()
        errors = [call.exception() for call in [pool.submit(engine.decide, "0.9", **WHO) for _ in range(6)]]
        assert WAIT * 0.9 < time.monotonic() - began < 4 * WAIT  # one after another, it would be 6
    assert all(isinstance(error, UnavailableError) and "locked" in str(error) for error in errors)
    assert engine.decide("0.9", **WHO).state.turn == 2


@pytest.mark.usefixtures("_short_waits")
async def test_queued_async_calls_share_one_deadline(make_bare, database_url):
    engine = make_bare()
    engine.decide("0.9", **WHO)
    with sessions_locked(database_url):
        calls = asyncio.gather(*(engine.adecide("0.9", **WHO) for _ in range(24)), return_exceptions=True)
        errors = await asyncio.wait_for(calls, 4 * WAIT)
    assert all(isinstance(error, UnavailableError) for error in errors)


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
@pytest.mark.parametrize(("sessions", "other"), [(1, "default"), (30, "another")], ids=["session", "tenant"])
async def test_what_is_locked_stalls_nobody_else(make_bare, database_url, sessions, other):
    engine, names = make_bare(), [f"s{number % sessions}" for number in range(30)]
    for name in set(names):
        engine.decide("0.9", session=name, user="u")
    with sessions_locked(database_url):
        for name in names:  # a caller that gives up must not free its place while its worker is blocked
            with pytest.raises(TimeoutError):
                await asyncio.wait_for(engine.adecide("0.9", session=name, user="u"), 0.005)
        stuck = [asyncio.create_task(engine.adecide("0.9", session=name, user="u")) for name in names]
        await asyncio.sleep(0.05)
        await asyncio.wait_for(engine.adecide("0.9", session="free", user="v", tenant=other), 5)
        assert not any(call.done() for call in stuck)
    assert len(await asyncio.gather(*stuck)) == 30


def test_an_erasure_that_a_reader_holds_up_is_finished_later(tmp_path, caplog):
    with open_file(tmp_path / "c.db") as engine, closing(sqlite3.connect(tmp_path / "c.db")) as reader:
        engine.decide("0.987654321", **WHO)
        reader.execute("BEGIN").execute("SELECT * FROM conation_decisions").fetchall()
        engine.forget(user="u")
        assert "not finished" in caplog.text
        assert not engine.store.database.is_scrubbed
        engine.decide("0.9", session="other", user="v")
        reader.rollback()
        wait_for(lambda: engine.store.database.is_scrubbed)
        assert not any(b"0.987654321" in path.read_bytes() for path in tmp_path.iterdir())


@pytest.mark.parametrize("intact", [100, 4096, 4096 * 3])
def test_a_damaged_file_gives_an_error_that_says_so(tmp_path, intact):
    with open_file(path := tmp_path / "c.db") as engine:
        engine.decide("0.9", **WHO)
    path.write_bytes(path.read_bytes()[:intact].ljust(path.stat().st_size, b"\xa5"))
    with pytest.raises((ConfigError, UnavailableError), match=r"damaged.*Restore"), open_file(path) as engine:
        engine.decide("0.9", **WHO)
