"""Keys, tenants, Host, Origin and limits."""

import asyncio
import re
import threading
from types import SimpleNamespace

import httpx
import pytest
from fastapi.testclient import TestClient

from conation import Engine
from conation.plugin import Plugin, hookimpl
from conation.testing import FakeEmbeddings
from conation_server import ApiKey, ServerSettings, create_app, gate
from conation_server.app import Api
from tests.server.support import AGENT, KEYS, bearer

MESSAGE = {"text": "hello", "session": "s", "user": "u"}


@pytest.fixture(scope="module")
def engine():
    plugins = {"monitor": True, "next_task": {"tasks": [{"id": "t", "axis": "sums", "difficulty": 9}]}}
    with Engine({"database": "sqlite://", "plugins": plugins}, embedder=FakeEmbeddings()) as engine:
        yield engine


def serve(engine, client=("127.0.0.1", 1), **settings):
    """A client that calls the app in this process. No socket is opened, whatever address it claims."""
    return TestClient(create_app(engine, ServerSettings(**settings)), "http://localhost:8000", client=client)


def test_every_route_but_health_needs_a_key(engine):
    http = serve(engine, keys=KEYS)
    for path, operations in Api().openapi()["paths"].items():
        for method in operations:
            for headers in ({}, {"Authorization": "Bearer wrong"}):
                response = http.request(method, re.sub("{.*?}", "x", path), headers=headers)
                assert response.status_code == (200 if path.startswith("/health/") else 401), path


def test_a_role_opens_only_its_own_routes(engine):
    http = serve(engine, keys=KEYS)
    paths = ("/v1/agent", "/v1/sessions", "/v1/history", "/v1/export?user=u", "/metrics")
    expected = {"app": paths[:1], "admin": paths[:4], "metrics": paths[4:]}
    for role, allowed in expected.items():
        for path in paths:
            assert http.get(path, headers=bearer("acme", role)).status_code == (
                200 if path in allowed else 403
            )


def test_an_apps_key_can_neither_read_nor_mend_the_tenant(engine):
    http = serve(engine, keys=KEYS)
    for path, operations in Api().openapi()["paths"].items():
        for method, operation in operations.items():
            if {"finding", "mending", "trials"} & set(operation["tags"]):
                assert http.request(method, path, headers=bearer("acme", "app")).status_code == 403, path


@pytest.mark.parametrize(("owner", "other"), [("acme", "acme-corp"), ("acme-corp", "acme")])
def test_a_key_sees_one_tenant(make_http, owner, other):
    http = make_http(AGENT, keys=KEYS)
    mine, theirs = (bearer(tenant) | {"Idempotency-Key": "same"} for tenant in (owner, other))
    message, question = {**MESSAGE, "text": "I lost my card in Zanzibar"}, {"query": "Zanzibar", "user": "u"}
    id = http.post("/v1/decide", json=message, headers=mine).json()["id"]
    http.post("/v1/remember", json={"text": "I live in Zanzibar", "user": "u"}, headers=mine)

    for path in ("sessions", "history", "history?session=s", "history?user=u", "episodes?user=u"):
        assert http.get(f"/v1/{path}", headers=theirs).json() == []
        assert http.get(f"/v1/{path}", headers=mine).json() != []
    for path in ("recall", "search"):
        assert http.post(f"/v1/{path}", json=question, headers=theirs).json() == []
    assert "Zanzibar" not in http.get("/v1/export?user=u", headers=theirs).text
    assert http.get(f"/v1/decisions/{id}", headers=theirs).status_code == 404
    for path, body in (("perform", {}), ("report", {}), ("feedback", {"success": False})):
        assert http.post(f"/v1/{path}", json={"decision": id, **body}, headers=theirs).status_code == 404
    for query in (f"tenant={owner}", f"tenant={other}&tenant={owner}", f"tenant={owner}&tenant={other}"):
        assert http.get(f"/v1/history?{query}", headers=theirs).status_code == 403

    twin = http.post("/v1/decide", json=message, headers=theirs).json()
    assert (twin["tenant"], twin["parent"]) == (other, None)
    assert twin["id"] != id
    assert http.post("/v1/prune", json={"before": "9000-01-01"}, headers=theirs).json() == {"decisions": 1}
    http.post("/v1/forget", json={"user": "u"}, headers=theirs)
    assert http.get(f"/v1/decisions/{id}", headers=mine).status_code == 200
    assert "I live in Zanzibar" in http.post("/v1/recall", json=question, headers=mine).text


def test_users_are_kept_apart(make_http):
    http = make_http(AGENT)
    http.post("/v1/decide?tenant=acme", json={**MESSAGE, "user": "corp-ann"})
    http.post("/v1/remember?tenant=acme", json={"text": "I live in Zanzibar", "user": "corp-ann"})
    for tenant, user in [("acme", "corp"), ("acme", "corp-%"), ("acme", "Corp-ann"), ("acme-corp", "ann")]:
        where = {"tenant": tenant}
        assert http.post("/v1/recall", params=where, json={"query": "Zanzibar", "user": user}).json() == []
        assert http.get("/v1/history", params={**where, "user": user, "session": "s"}).json() == []
        http.post("/v1/forget", params=where, json={"user": user})
    intrusion = http.post("/v1/decide?tenant=acme", json={**MESSAGE, "user": "bob"})
    assert (intrusion.status_code, intrusion.json()["error"]) == (403, "other_user")
    assert "Zanzibar" in http.get("/v1/export?tenant=acme&user=corp-ann").text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "127.0.0.1:8000"}, 200),
        ({"Host": "[::1]:8000"}, 200),
        ({"Host": "LOCALHOST"}, 200),
        ({"Origin": "http://localhost:8000"}, 200),
        ({"Host": "other.test"}, 403),
        ({"Host": "localhost.other.test"}, 403),
        ({"Host": "192.0.2.1"}, 403),
        ({"Host": "["}, 403),
        ({"Host": ""}, 403),
        ({"Origin": "http://other.test"}, 403),
        ({"Origin": "http://localhost:9000"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(engine, headers, status):
    assert serve(engine).post("/v1/decide", json=MESSAGE, headers=headers).status_code == status


def test_other_machines_and_names_need_keys(engine):
    remote = ("192.0.2.1", 1)
    assert "only its own machine" in serve(engine, remote).get("/v1/agent").json()["message"]
    with pytest.raises(ValueError, match="needs API keys"):
        ServerSettings(hosts=["bot.test"])
    for host in ("https://bot.test", "bot.test:8443", "*"):
        with pytest.raises(ValueError, match="no host name"):
            ServerSettings(keys=KEYS, hosts=[host])
    http = serve(engine, remote, keys=KEYS, hosts=["Bot.test"])
    for host, status in {"bot.test": 200, "192.0.2.2:8000": 200, "other.test": 403}.items():
        assert http.get("/v1/agent", headers={"Host": host, **bearer("acme")}).status_code == status


def test_weak_and_repeated_keys_are_refused():
    with pytest.raises(ValueError, match="at least 16"):
        ApiKey.of("password")
    with pytest.raises(ValueError, match="listed twice"):
        ServerSettings(keys=[ApiKey.of("k" * 16, "acme"), ApiKey.of("k" * 16, "acme-corp")])


def test_a_large_body_is_refused_however_it_is_sent(engine):
    http = serve(engine, body_bytes=100)
    assert http.post("/v1/decide", json=MESSAGE).status_code == 200
    for path in ("/v1/decide", "/v1/forget"):
        for content in (b" " * 101, iter([b" " * 60] * 2)):
            response = http.post(path, content=content, headers={"Content-Type": "application/json"})
            assert (response.status_code, response.json()["error"]) == (413, "too_large")


def test_each_tenant_has_a_rate_of_its_own(engine, monkeypatch):
    now = [0.0]
    monkeypatch.setattr(gate, "time", SimpleNamespace(monotonic=lambda: now[0]))
    http = serve(engine, rate=2)
    assert [http.get("/v1/agent").status_code for _ in range(5)] == [200] * 4 + [429]
    assert http.get("/v1/agent").headers["Retry-After"] == "1"
    assert http.get("/health/ready").status_code == 200
    assert http.get("/v1/agent?tenant=acme").status_code == 200
    now[0] += 0.5
    assert [http.get("/v1/agent").status_code for _ in range(2)] == [200, 429]


async def test_requests_under_way_are_bounded():
    entered, released = threading.Event(), threading.Event()

    class Slow(Plugin):
        name = "slow"

        @hookimpl
        def perceive(self):
            entered.set()
            released.wait(30)

    with Engine({"database": "sqlite://"}, embedder=FakeEmbeddings(), plugins=[Slow]) as engine:
        transport = httpx.ASGITransport(create_app(engine, ServerSettings(concurrency=1)))
        async with httpx.AsyncClient(transport=transport, base_url="http://localhost") as http:
            first = asyncio.create_task(http.post("/v1/decide", json=MESSAGE))
            await asyncio.to_thread(entered.wait, 30)
            second = await http.get("/v1/agent")
            released.set()
            assert (second.status_code, (await first).status_code) == (429, 200)
            assert (await http.get("/v1/agent")).status_code == 200
