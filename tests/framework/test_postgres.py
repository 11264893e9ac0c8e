"""PostgreSQL as it is really deployed: behind a pooler, with other defaults, or with few rights."""

import random
import secrets
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
import sqlalchemy as sa

from conation import Engine
from conation.errors import ConfigError, UnavailableError
from conation.plugin import Collection, Record
from conation.store import postgres
from conation.store.conversations import Superseded
from conation.store.schema import sessions
from conation.testing import FakeEmbeddings
from tests.framework.support import WHO
from tests.pooler import pgbouncer

GOALS = [{"name": "card", "examples": ["my card is lost"]}, {"name": "loan", "examples": ["I need a loan"]}]


def start(url):
    return Engine({"database": url, "goals": GOALS}, embedder=FakeEmbeddings())


def with_setting(url, setting):
    url = sa.make_url(url)
    return url.update_query_dict({"options": f"{url.query['options']} -c{setting}"}).render_as_string(False)


def administer(url, *statements):
    with sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        for statement in statements:
            connection.exec_driver_sql(statement)


def converse_at_once(url, rounds):
    """Two engines serve one user from eight threads."""
    with start(url) as one, start(url) as other, ThreadPoolExecutor(8) as pool:

        def converse(number):
            engine = (one, other)[number % 2]
            engine.remember(f"note {number}", user="u")
            decision = engine.settle(engine.decide("my card is lost", session=f"s{number}", user="u"))
            engine.feedback(decision, success=True)
            return decision.failures

        assert not any(pool.map(converse, range(rounds)))
        notes = [row for row in one.export(user="u")["records"] if (row["text"] or "").startswith("note")]
        assert len(notes) == rounds


def test_every_call_works_behind_pgbouncer(postgres_url):
    with pgbouncer(postgres_url) as url:
        converse_at_once(url, 80)


def test_a_pinned_connection_keeps_its_locks_behind_pgbouncer(postgres_url):
    take, give = (sa.select(call(7)) for call in (sa.func.pg_try_advisory_lock, sa.func.pg_advisory_unlock))
    with pgbouncer(postgres_url) as url, start(url) as engine, closing(engine.store.database.pin()) as holder:
        assert holder.scalar(take)
        for _ in range(8):
            with closing(engine.store.database.pin()) as rival:
                assert not rival.scalar(take)
        assert holder.scalar(give)


@pytest.mark.parametrize("level", [r"repeatable\ read", "serializable"])
def test_the_servers_default_isolation_does_not_matter(postgres_url, level):
    converse_at_once(with_setting(postgres_url, f"default_transaction_isolation={level}"), 40)


def test_ids_of_the_greatest_length_fit(database_url):
    rng = random.Random(0)  # four bytes a character, which do not compress
    tenant, user, session, id = (
        "".join(chr(rng.randrange(0x20000, 0x2A000)) for _ in range(256)) for _ in range(4)
    )
    with start(database_url) as engine:
        decision = engine.decide("my card is lost", session=session, user=user, tenant=tenant, key=id)
        engine.report(decision, reply="It is blocked.")
        engine.feedback(decision, success=False, goal="loan")
        for text in ("I live in York", "I live in Leeds"):
            engine.remember(text, user=user, tenant=tenant, id=id)
        assert not any(each.failures for each in (decision, *engine.tick()))
        recalled = engine.recall("I live in", user=user, tenant=tenant)
        assert [memory.text for memory in recalled if memory.id == id] == ["I live in Leeds"]
        engine.store.put(notes := Collection("notes", tenant, user), Record(id))
        assert engine.store.get(notes, id).key == engine.store.some(notes, [id])[0].key == id
        with engine.store.transaction() as transaction:
            transaction.delete(notes, [id])
        assert engine.store.records(notes) == []


def test_a_write_that_must_change_a_row_undoes_its_transaction(database_url):
    notes = Collection("notes", "default")
    with start(database_url) as engine:
        update = engine.store.database.prepare(sessions.update().values(revision=0), must_change=Superseded)

        def write():
            with engine.store.transaction() as transaction:
                transaction.put(notes, Record("a"))
                update.send(transaction.connection, {})

        with pytest.raises(Superseded):
            write()
        assert engine.store.records(notes) == []
        engine.decide("my card is lost", **WHO)
        write()
        assert len(engine.store.records(notes)) == 1


def test_a_large_write_takes_one_round_trip(postgres_url, monkeypatch):
    trips, exchange = [], postgres.Wire._exchange
    with start(postgres_url) as engine:
        monkeypatch.setattr(postgres.Wire, "_exchange", lambda *given: trips.append(1) or exchange(*given))
        engine.store.put(
            notes := Collection("notes", "t"), *(Record(str(n), text="x" * 5000) for n in range(2000))
        )
        assert len(trips) == 1
        assert [record.version for record in engine.store.records(notes)] == list(range(1, 2001))


@pytest.mark.parametrize("host_keeps_state", [False, True])
def test_a_decision_takes_one_round_trip_to_read_and_one_to_write(
    postgres_url, monkeypatch, host_keeps_state
):
    trips, exchange, state = [], postgres.Wire._exchange, {}
    with start(postgres_url) as engine:
        monkeypatch.setattr(
            postgres.Wire,
            "_exchange",
            lambda *given: trips.append(threading.current_thread()) or exchange(*given),
        )
        for key, text in enumerate(["my card is lost", "it is the blue one", "I need a loan"]):
            trips.clear()
            state = engine.decide(text, **WHO, key=str(key), state=state if host_keeps_state else None).state
            assert trips.count(threading.current_thread()) == 2


def test_a_connection_that_the_server_has_closed_is_replaced(postgres_url):
    name = secrets.token_hex(4)
    with start(with_setting(postgres_url, f"application_name={name}")) as engine:
        engine.remember("I live in Leeds", user="u")
        administer(
            postgres_url,
            f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE application_name = '{name}'",
        )
        assert engine.recall("Leeds", user="u")


def test_a_read_only_server_is_explained(postgres_url):
    read_only = with_setting(postgres_url, "default_transaction_read_only=on")
    with pytest.raises(ConfigError, match=r"read-only.*primary"):
        start(read_only)
    start(postgres_url).close()
    with start(read_only) as engine, pytest.raises(UnavailableError, match=r"read-only.*primary"):
        engine.decide("my card is lost", **WHO)


def test_a_role_with_too_few_rights_is_told_what_to_ask_for(postgres_url):
    name = f"test_{secrets.token_hex(6)}"
    fresh = sa.make_url(postgres_url).set(database=name, query={})
    as_role = fresh.update_query_dict({"options": f"-crole={name}"}).render_as_string(False)
    administer(postgres_url, f"CREATE ROLE {name}", f"CREATE DATABASE {name}")
    try:
        administer(fresh, "REVOKE CREATE ON SCHEMA public FROM public")
        with pytest.raises(ConfigError, match="Grant the role CREATE"):
            start(as_role)
        administer(fresh, f"GRANT CREATE ON SCHEMA public TO {name}")
        with pytest.raises(ConfigError, match="CREATE EXTENSION vector"):
            start(as_role)
        administer(fresh, "CREATE EXTENSION vector")
        start(as_role).close()
    finally:
        administer(postgres_url, f"DROP DATABASE {name} WITH (FORCE)", f"DROP ROLE {name}")
