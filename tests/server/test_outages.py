"""Workers that are killed, a database that goes away, and a plugin that fails."""

import os
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from langgraph.checkpoint.memory import InMemorySaver

from conation import Engine
from conation.plugin import Plugin, hookimpl
from conation.testing import FakeEmbeddings
from conation_langgraph import chat_graph
from conation_server import ServerSettings, create_app
from tests.benchmarks import bench_kills
from tests.langgraph.support import says, thread
from tests.server.support import AGENT, free_port, wait_for

MESSAGE = {"text": "hello", "session": "s", "user": "u"}
PROGRAMS = os.environ.get("CONATION_TEST_POSTGRES_BIN")


def test_killed_workers_lose_and_repeat_nothing(database_url, tmp_path):
    entries, kills = bench_kills.run(database_url, tmp_path, calls=400, kills=10)
    assert len(entries) == 400
    assert kills > 0
    assert bench_kills.audit(database_url, tmp_path, entries) == []
    unstored = [{"turn": "t"}, {"memory": "m", "user": "u0"}, {"said": "s", "reply": "r"}]
    assert len(bench_kills.audit(database_url, tmp_path, entries + unstored)) == 3


@pytest.fixture
def fragile_sqlite(tmp_path):
    """A database's URL, and a context in which it cannot be used."""

    @contextmanager
    def without_tables():
        names = ("conation_sessions", "conation_decisions", "conation_collections")
        with closing(sqlite3.connect(tmp_path / "conation.db", isolation_level=None)) as connection:
            connection.executescript("".join(f"ALTER TABLE {n} RENAME TO gone_{n};" for n in names))
            yield
            connection.executescript("".join(f"ALTER TABLE gone_{n} RENAME TO {n};" for n in names))

    return f"sqlite:///{tmp_path}/conation.db", without_tables


@pytest.fixture
def fragile_postgres():
    """The same for a server of the test's own, which is stopped and started."""
    if not PROGRAMS:
        pytest.skip("CONATION_TEST_POSTGRES_BIN is not set")
    port, user = free_port(), "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)

        def control(*arguments, check=True):
            command = [Path(PROGRAMS, "pg_ctl"), "--silent", "-D", "data", "-l", "log", *arguments]
            subprocess.run(command, check=check, user=user, cwd=folder)

        @contextmanager
        def stopped():
            control("stop", "--mode", "fast")
            yield
            control("start")

        control("init", "-o", "--username postgres --auth trust --encoding UTF8 --no-sync")
        with Path(folder, "data/postgresql.conf").open("a") as settings:
            settings.write(f"port = {port}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
        control("start")
        yield f"postgresql://postgres@127.0.0.1:{port}/postgres", stopped
        control("stop", "--mode", "immediate", check=False)


@pytest.fixture(params=["fragile_sqlite", "fragile_postgres"])
def fragile(request):
    url, outage = request.getfixturevalue(request.param)
    with (
        Engine({**AGENT, "database": url}, embedder=FakeEmbeddings()) as engine,
        TestClient(create_app(engine, ServerSettings(tick_seconds=0.05)), "http://localhost") as http,
    ):
        yield engine, http, outage


def test_calls_fail_clearly_while_the_database_is_down_and_then_recover(fragile, caplog):
    engine, http, outage = fragile
    graph = chat_graph(engine, checkpointer=InMemorySaver(), idle_seconds=None)

    def reply():
        return graph.invoke(says("I lost my card", id="resent"), thread())["messages"][-1].text

    id = http.post("/v1/decide", json=MESSAGE).json()["id"]
    with outage():
        for response in (
            http.get("/health/ready"),
            http.post("/v1/decide", json=MESSAGE),
            http.post("/v1/feedback", json={"decision": id, "success": True}),
            http.post("/v1/remember", json={"text": "I live in Leeds", "user": "u"}),
            http.post("/v1/recall", json={"query": "where?", "user": "u"}),
            http.post("/v1/forget", json={"user": "u"}),
            http.get("/v1/sessions"),
        ):
            assert (response.status_code, response.json()["error"]) == (503, "unavailable")
            assert response.headers["Retry-After"] == "1"
            assert "://" not in response.text
        assert http.get("/health/live").status_code == 200
        wait_for(lambda: "put off" in caplog.text)
        assert reply() == engine.config.replies.error
    assert reply() == engine.goals["lost_card"].answer
    assert http.get("/health/ready").json() == {"status": "ok"}
    assert http.post("/v1/decide", json=MESSAGE).json()["parent"] == id


def test_the_cause_of_a_failure_goes_to_the_log_alone(caplog):
    class Broken(Plugin):
        name, required = "broken", True

        @hookimpl
        def believe(self):
            raise KeyError("another user's secret")

    with Engine({"database": "sqlite://"}, embedder=FakeEmbeddings(), plugins=[Broken]) as engine:
        response = TestClient(create_app(engine), "http://localhost").post("/v1/decide", json=MESSAGE)
    assert (response.status_code, response.json()["error"]) == (500, "plugin_failed")
    assert "secret" not in response.text
    assert "secret" in caplog.text


def test_forget_says_when_a_reader_delays_the_erasure(make_http, make_engine, tmp_path):
    path = tmp_path / "read.db"
    http = make_http(engine=make_engine({"database": f"sqlite:///{path}"}))
    http.post("/v1/decide", json=MESSAGE)
    with closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN").execute("SELECT * FROM conation_decisions").fetchall()
        assert http.post("/v1/forget", json={"user": "u"}).status_code == 202
    assert http.post("/v1/forget", json={"user": "u"}).status_code == 204
