import pytest

from tests.plugins.next_task.support import TASKS
from tests.server.support import KEYS, bearer


@pytest.fixture
def call(make_http):
    http = make_http({"plugins": {"next_task": {"tasks": TASKS}}}, keys=KEYS)

    def call(path, body=None, *, role="app", tenant="acme", status=200, **headers):
        method = "GET" if body is None else "POST"
        response = http.request(
            method, f"/v1/tasks/{path}", json=body, headers=bearer(tenant, role) | headers
        )
        assert response.status_code == status, response.text
        return response.json() if "json" in response.headers["content-type"] else response.text

    return call


def test_a_lesson_over_http(call):
    ask, key = {"user": "a/b", "goal": {"reading": 1}, "rr": [800, 845] * 50}, {"Idempotency-Key": "k"}
    made = call("next", ask, **key)
    assert (made["task"]["id"], made["conditions"]["rmssd_ms"]) == ("reading-10", 45)
    assert call("next", ask, **key) == made
    for _ in range(5):
        progress = call("respond", {"user": "a/b", "outcome": "correct"})
        call("next", {"user": "a/b"})
    marked = call("mark", {"user": "a/b", "pattern": progress["patterns"][0]["id"], "mark": "confirmed"})
    assert marked["axes"]["reading"]["posterior"][-1] > progress["axes"]["reading"]["posterior"][-1]
    assert call("progress?user=a/b") == marked
    assert call("summary?user=a/b", role="admin")["outcomes"] == {"correct": 5, "open": 1}
    assert "<svg" in call("report?user=a/b", role="admin")
    assert call("learners", role="admin") == ["a/b"]
    assert call("learners", role="admin", tenant="acme-corp") == []
    call("respond", {"user": "a/b", "outcome": "refused", "decision": made["id"]}, status=409)
    assert (
        "Did you mean 'reading'" in call("next", {"user": "a", "goal": {"raeding": 1}}, status=422)["message"]
    )
    assert "5 answers" in call("fit", {}, role="admin", status=422)["message"]


@pytest.mark.parametrize("path", ["next", "sense", "profile"])
def test_a_refused_body_still_raises_its_flags(call, path):
    call(path, {"user": "ann", "flags": ["crisis"], "rmssd_ms": -1}, role="admin", status=422)
    call(path, {"user": ["bob"], "flags": ["crisis"]}, role="admin", status=422)
    assert call("sense", {"user": "ann"})["conditions"]["flags"] == ["crisis"]
    assert call("progress?user=ann", tenant="acme-corp", role="admin")["flags"] == []


@pytest.mark.parametrize(
    ("path", "rest", "status"),
    [
        ("next", ', "rmssd_ms": NaN}', 422),
        ("sense", ', "load": -Infinity}', 422),
        ("next?verbose=1", "}", 422),
        ("next", ', "rr": [800, 81', 422),
        ("next", f', "rr": {[800] * 1000}}}', 413),
        ("respond", ', "outcome": "correct"}', 422),
        ("profile", "}", 403),
    ],
    ids=range(7),
)
def test_no_refusal_of_a_request_drops_its_flags(make_http, path, rest, status):
    http = make_http({"plugins": {"next_task": {"tasks": TASKS}}}, keys=KEYS, body_bytes=2000)
    body, headers = '{"user": "ann", "flags": ["suicidal"]' + rest, {"Content-Type": "application/json"}
    tasks = http.app.state.engine.plugins["next_task"]
    assert http.post(f"/v1/tasks/{path}", content=body, headers=headers).status_code == 401
    assert tasks.learners(tenant="acme") == tasks.learners() == []
    refused = http.post(f"/v1/tasks/{path}", content=body, headers=headers | bearer("acme", "app"))
    assert refused.status_code == status
    assert tasks.next_task(user="ann", tenant="acme").status == "crisis_protocol"


def test_only_a_supervisor_clears_flags_and_sets_rules(call):
    assert call("next", {"user": "ann", "flags": ["suicidal_ideation"]})["status"] == "crisis_protocol"
    clear = {"user": "ann", "clear_flags": ["suicidal_ideation"]}
    stricter = {"by": "sam", "rules": {"min_rmssd_ms": 30}}
    for path, body in [("profile", clear), ("rules", stricter), ("audit", None), ("report?user=ann", None)]:
        call(path, body, status=403)
    call("next", clear, status=422)
    assert call("profile", clear, role="admin")["flags"] == []
    assert call("rules", stricter, role="admin") == call("rules", role="admin")
    call("rules", {"by": "sam", "rules": {"tenant": "acme-corp"}}, role="admin", status=422)
    assert call("next", {"user": "ann", "rmssd_ms": 25})["task"]["regulation"]
    assert call("audit", role="admin")["statuses"] == {"crisis_protocol": 1, "task": 1}


def test_erasing_a_flagged_learner_needs_an_admin(make_http):
    http = make_http({"plugins": {"next_task": {"tasks": TASKS}}}, keys=KEYS)
    tasks = http.app.state.engine.plugins["next_task"]
    tasks.next_task(user="ann", flags=["suicidal_ideation"], tenant="acme")
    tasks.next_task(user="bob", tenant="acme")

    def forget(user, role):
        return http.post("/v1/forget", json={"user": user}, headers=bearer("acme", role)).status_code

    assert (forget("ann", "app"), forget("bob", "app")) == (403, 204)
    assert tasks.next_task(user="ann", tenant="acme").status == "crisis_protocol"
    assert [event.kind for event in tasks.audit(tenant="acme").events] == ["flags"]
    assert (forget("ann", "admin"), tasks.learners(tenant="acme")) == (204, [])


def test_grades_amendments_limits_and_the_roster_over_http(call):
    call("profile", {"user": "ann", "assign": ["writing-7"], "difficulty_cap": 9}, role="admin")
    made = call("next", {"user": "ann", "hour": 9, "context": ["poor sleep"], "breathing_rate": 14})
    assert (made["task"]["id"], made["conditions"]["contexts"]) == ("writing-7", ["poor_sleep", "morning"])
    call("respond", {"user": "ann", "outcome": 0.25, "emotion": -1})
    call("respond", {"user": "ann", "outcome": 1, "amend": True})
    call("respond", {"user": "ann", "outcome": 2}, status=422)
    assert call("summary?user=ann", role="admin")["outcomes"] == {"correct": 1}
    call("roster", status=403)
    assert call("roster", role="admin")["learners"][0]["concerns"][0]["kind"] == "strained"
