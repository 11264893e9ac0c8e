"""A database that goes away, and a plugin that fails."""

import socket
import socketserver
import sqlite3
import threading
from contextlib import contextmanager, suppress

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from conation import Engine
from conation.plugin import Plugin, hookimpl
from conation.testing import FakeEmbeddings
from conation_server import create_app
from tests.server.support import wait_for

MESSAGE = {"text": "hello", "session": "s", "user": "u"}


class Relay(socketserver.ThreadingTCPServer):
    """Stands between the engine and the tests' PostgreSQL, so that it can be cut without stopping that."""

    daemon_threads = True

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), None)
        self.target, self.is_cut, self.open = target, False, []

    def finish_request(self, near, _):
        if not self.is_cut:
            with socket.create_connection(self.target) as far:
                self.open += [near, far]
                threading.Thread(target=copy, args=[far, near], daemon=True).start()
                copy(near, far)

    @contextmanager
    def cut(self):
        self.is_cut = True
        for end in self.open:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)
        yield
        self.is_cut = False


def copy(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)


@pytest.fixture
def fragile(database_url, tmp_path):
    """An engine, and a context in which its database cannot be reached."""
    url = sa.make_url(database_url)
    if url.get_backend_name() == "sqlite":
        with Engine({"database": database_url}, embedder=FakeEmbeddings()) as engine:

            @contextmanager
            def without_tables():
                connection = sqlite3.connect(url.database, isolation_level=None)
                names = ("conation_sessions", "conation_decisions", "conation_collections")
                connection.executescript("".join(f"ALTER TABLE {n} RENAME TO gone_{n};" for n in names))
                yield
                connection.executescript("".join(f"ALTER TABLE gone_{n} RENAME TO {n};" for n in names))
                connection.close()

            yield engine, without_tables
        return
    with Relay((url.host, url.port or 5432)) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01], daemon=True).start()
        near = url.set(host="127.0.0.1", port=relay.server_address[1]).render_as_string(False)
        with Engine({"database": near}, embedder=FakeEmbeddings()) as engine:
            yield engine, relay.cut
        relay.shutdown()


def test_calls_fail_clearly_while_the_database_is_down_and_then_recover(fragile, make_http, caplog):
    engine, outage = fragile
    http = make_http(engine=engine, tick_seconds=0.05)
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
        wait_for(lambda: "No tick" in caplog.text)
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
