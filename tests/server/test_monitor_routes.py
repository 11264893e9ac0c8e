import pytest
from fastapi.testclient import TestClient

from conation_server.app import create_app
from tests.plugins.monitor.support import PUMP, REGIMES, noise, readings
from tests.server.support import KEYS, bearer


@pytest.fixture
def connect(make_engine):
    def connect(settings):
        return TestClient(
            create_app(make_engine({"plugins": {"monitor": settings}})), base_url="http://localhost"
        )

    return connect


@pytest.mark.parametrize("path", ["/observe", "/v1/observe"])
def test_an_observation_gets_advice_and_a_resend_counts_once(connect, path):
    client = connect(REGIMES)
    body = {"timestamp": "2025-06-04T12:34:56Z", "type": "room", "values": {"x": 6, "y": None}}
    first, again = (client.post(path, json=body).json() for _ in range(2))
    assert (first["stream"], first["action"], first["at"], first["duplicate"]) == (
        "room",
        "cool",
        1749040496,
        False,
    )
    assert (again["row"], again["duplicate"]) == (1, True)
    keyed = [client.post(path, json={"text": "warm"}, headers={"Idempotency-Key": "k"}) for _ in range(2)]
    assert [response.json()["duplicate"] for response in keyed] == [False, True]
    assert client.get("/v1/monitor/status?stream=room&tenant=other").status_code == 404


def test_a_fault_from_alarm_to_outcome(connect):
    client, values = connect(PUMP), noise(260)
    values[230:, 0] -= 8
    last = client.post("/v1/monitor/observe", json={"readings": readings(values)}).json()[-1]
    assert (last["action"], last["causes"][0]["detail"]) == ("clear", "flow is low")
    assert (
        client.get("/v1/monitor/describe").json()["text"].startswith("Recommended: clear. Alarm: flow is low")
    )
    episode = {"episode": last["episode"]}
    assert (
        client.post("/v1/monitor/outcome", json={**episode, "success": True}).json()["trigger"] == "outcome"
    )
    assert client.post("/v1/monitor/rollback", json=episode).json()["rolled_back"] == last["episode"]
    assert "blocked" in client.get("/v1/monitor/status").json()["dormant"]
    assert client.post("/v1/monitor/reflect", json={}).json()["row"] == 260
    assert client.post("/v1/monitor/relearn", json={}).status_code == 204
    assert client.get("/v1/monitor/status").json()["learning"]
    assert client.post("/v1/monitor/drop", json={}).status_code == 204
    assert client.get("/v1/monitor/status").status_code == 404


def test_errors_name_the_field_or_the_fix(connect):
    bad = connect(True).post("/observe", json={"values": {"x": "warm"}})
    assert (bad.status_code, bad.json()["message"][:20]) == (422, "values.x: got 'warm'")
    off = connect(False).post("/observe", json={"values": {"x": 1}})
    assert off.status_code == 404
    assert "names it under `plugins`" in off.json()["message"]


@pytest.mark.parametrize("path", ["relearn", "drop"])
def test_only_an_admin_ends_an_alarm(make_http, path):
    http = make_http({"plugins": {"monitor": {"limits": {"x": {"max": 5}}}}}, keys=KEYS)

    def post(path, role="app", **body):
        return http.post(f"/v1/{path}", json=body, headers=bearer("acme", role))

    post("observe", stream="calm", values={"x": 1})
    post("observe", stream="hot", values={"x": 9})
    assert post(f"monitor/{path}", stream="calm").status_code == 204
    refused = post(f"monitor/{path}", stream="hot")
    assert (refused.status_code, "is in alarm" in refused.text) == (403, True)
    assert post("observe", stream="hot", values={"x": 1}).json()["alarm"]
    assert post(f"monitor/{path}", "admin", stream="hot").status_code == 204
