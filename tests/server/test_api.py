"""Each call of the public interface, over HTTP."""

import json
from pathlib import Path

import pytest

from conation.plugin import Plugin, hookimpl
from conation.testing import FakeClock
from conation_server import openapi
from tests.server.support import AGENT, open_question, wait_for

WHO = {"session": "s1", "user": "u1"}


@pytest.fixture
def http(make_http):
    return make_http(AGENT)


def decide(http, text="my card never came", headers=None, **fields):
    response = http.post("/v1/decide", json={"text": text, **WHO, **fields}, headers=headers)
    assert response.status_code == 200, response.text
    return response.json()


def test_a_decision_is_the_engines_own_and_is_stored(http):
    decision = decide(http, without=["ask"])
    assert decision["policy"]["goal"] == "card_arrival"
    assert decision == http.app.state.engine.lookup(decision["id"]).model_dump(mode="json")
    assert http.get(f"/v1/decisions/{decision['id']}").json() == decision
    (listed,) = http.get("/v1/sessions").json()
    assert (listed["session"], listed["turns"], listed["goal"]) == ("s1", 1, "card_arrival")


def test_a_question_takes_only_its_own_options(http):
    option = open_question(http.app.state.engine, **WHO).policy.options[0]
    refused = http.post("/v1/choose", json={"option": "pizza", **WHO})
    assert (refused.status_code, refused.json()["error"]) == (422, "bad_input")
    assert "'pizza' was not offered" in refused.json()["message"]
    headers = {"Idempotency-Key": "k"}
    first, again = (http.post("/v1/choose", json={"option": option, **WHO}, headers=headers) for _ in "12")
    assert first.json()["choice"] == option
    assert again.json() == first.json()


def test_inward_policies_are_performed_once_or_settled(http):
    inward = decide(http, affect={"load": 0.95})
    assert inward["policy"]["inward"]
    first, again = (http.post("/v1/perform", json={"decision": inward["id"]}).json() for _ in "12")
    assert first == again
    assert first["parent"] == inward["id"]
    settled = decide(http, session="s2", affect={"load": 0.95}, settle=True)
    assert (settled["trigger"], settled["policy"]["inward"]) == ("result", False)


def test_performing_after_the_conversation_moved_on_is_a_conflict(http):
    inward = decide(http, affect={"load": 0.95})
    decide(http)
    assert http.post("/v1/perform", json={"decision": inward["id"]}).status_code == 409


def test_a_repeat_with_its_key_takes_effect_once(http):
    key = {"Idempotency-Key": "once"}
    assert decide(http, headers=key, settle=True) == decide(http, headers=key, settle=True)
    assert http.get("/v1/sessions").json()[0]["turns"] == 1
    assert decide(http, headers={"Idempotency-Key": "other"})["state"]["turn"] == 2
    fact = {"text": "I live in Leeds", "user": "u2"}
    assert len({http.post("/v1/remember", json=fact, headers=key).json()["id"] for _ in "12"}) == 1


def test_a_trial_leaves_nothing(http):
    trial = decide(http, commit=False, settle=True, affect={"load": 0.95})
    assert http.get(f"/v1/decisions/{trial['id']}").status_code == 404
    assert http.get("/v1/sessions").json() == []


def test_report_and_feedback_show_in_the_history_until_it_is_pruned(http):
    about = {"decision": decide(http, without=["ask"])["id"]}
    tools = ["track", {"name": "email", "success": False}]
    assert http.post("/v1/report", json={**about, "reply": "Soon.", "tools": tools}).status_code == 204
    assert http.post("/v1/feedback", json={**about, "success": False, "goal": "lost_card"}).status_code == 204
    (entry,) = http.get("/v1/history", params={"session": "s1"}).json()
    assert [tool["success"] for tool in entry["report"]["tools"]] == [True, False]
    assert entry["feedback"] == {"success": False, "goal": "lost_card"}
    assert http.post("/v1/prune", json={"before": "2000-01-01"}).json() == {"decisions": 0}
    assert http.post("/v1/prune", json={"before": "9000-01-01T00:00:00+02:00"}).json() == {"decisions": 1}


def test_memories_are_recalled_exported_and_forgotten(http):
    user = {"user": "ana/é?&@example.com"}
    http.post("/v1/remember", json={"text": "I live in Leeds", "id": "m1", "at": "2020-05-01T10:00", **user})
    for path in ("recall", "search"):
        (found,) = http.post(f"/v1/{path}", json={"query": "where do I live?", **user}).json()
        assert (found["id"], found["at"]) == ("m1", "2020-05-01T10:00:00Z")
    assert "Leeds" in http.get("/v1/export", params=user).text
    assert http.post("/v1/forget", json=user).status_code == 204
    assert "Leeds" not in http.get("/v1/export", params=user).text


def test_review_names_the_broken_guardrail(make_http):
    http = make_http({"soul": {"guardrails": ['Never say "guaranteed"']}})
    assert "guaranteed" in http.post("/v1/review", json={"output": "It is guaranteed."}).json()["refusal"]
    assert http.post("/v1/review", json={"output": {"name": "track"}}).json() == {"refusal": None}
    assert http.get("/v1/agent").json()["reviews_replies"]


def test_a_plugin_that_is_off_says_so(make_http):
    http = make_http({"plugins": {"memory": False, "procedures": False}})
    for response in (http.post("/v1/recall", json={"query": "x", "user": "u"}), http.get("/v1/procedures")):
        assert response.status_code == 404
        assert "under `plugins`" in response.json()["message"]


def test_the_server_rests_idle_conversations_by_itself(make_http, make_engine):
    class Watcher(Plugin):
        name, ticked = "watcher", set()

        @hookimpl
        def perceive(self, turn):
            if turn.observation.kind == "tick":
                self.ticked.add(turn.observation.session)

    clock = FakeClock()
    http = make_http(engine=make_engine(plugins=[Watcher], clock=clock), tick_seconds=0.01)
    decide(http, session="idle")
    clock.advance(50)
    decide(http, session="busy")
    clock.advance(11)
    assert wait_for(lambda: Watcher.ticked) == {"idle"}
    assert http.post("/v1/tick", json={}).status_code == 200
    assert Watcher.ticked == {"idle", "busy"}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_bad_input_names_the_field_and_changes_nothing(http):
    good = {"text": "hello", **WHO}
    for body, words in [
        (json.dumps(WHO), "text: this is required"),
        (json.dumps({**good, "text": "  "}), "text: got '  '"),
        (json.dumps({**good, "text": "x" * 100_001}), "limits.message_characters"),
        (json.dumps({**good, "user": 7}), "user: got 7"),
        (json.dumps({**good, "session": "a\0b"}), "session: got"),
        (json.dumps({**good, "tenant": "acme"}), "?tenant=NAME"),
        (json.dumps({**good, "affect": {"load": 2}}), "affect.load: got 2"),
        (json.dumps({**good, "affect": {"load": float("nan")}}), "Send JSON"),
        (json.dumps({**good, "text": "\ud800"}), "Send JSON"),
        ("[" * 100_000, "recursion limit"),
        ("[]", "body: "),
        ("", "body: "),
        (b"\xff\xfe", "Send JSON"),
    ]:
        response = http.post("/v1/decide", content=body, headers={"Content-Type": "application/json"})
        assert response.status_code == 422
        assert words in response.json()["message"]
    assert "Content-Type: application/json" in http.post("/v1/decide", content=json.dumps(good)).text
    assert "Did you mean 'tenant'" in http.post("/v1/decide?tennant=acme", json=good).json()["message"]
    assert "Did you mean 'session'" in http.get("/v1/history?sesion=s").json()["message"]
    assert http.get("/v1/sessions").json() == []


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_body_may_be_a_file_saved_on_windows(http):
    body, headers = (
        json.dumps({"text": "café", **WHO}, ensure_ascii=False),
        {"Content-Type": "application/json"},
    )
    for encoding in ("utf-8-sig", "utf-16"):
        assert (
            http.post("/v1/decide", content=body.encode(encoding), headers=headers).json()["message"]
            == "café"
        )


def test_the_openapi_file_is_current():
    stored = Path(__file__).parents[2] / "schemas" / "openapi.json"
    assert json.loads(stored.read_text()) == json.loads(openapi.generate()), "Run `make schemas`."
