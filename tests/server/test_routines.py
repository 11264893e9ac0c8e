"""Routines over HTTP, and their savings."""

from playwright.sync_api import expect

from tests.plugins.procedures.library import CONFIG, TRANSCRIPTS, says
from tests.plugins.procedures.test_routines import talk


def test_the_host_is_handed_the_calls_and_its_reports_teach(make_http):
    http = make_http(CONFIG)
    for number, messages in enumerate(TRANSCRIPTS[:5]):
        who = {"session": f"s{number}", "user": f"u{number}", "settle": True, "defer": True}
        decision = http.post("/v1/decide", json={"text": says(number)[1], **who}).json()["id"]
        calls = http.post("/v1/look-ups", json={"decision": decision, "messages": messages[:3]}).json()
        assert http.post("/v1/report", json={"decision": decision, "messages": messages}).status_code == 204
        http.post("/v1/tick", json={"idle_seconds": 0})
    assert [call["arguments"] for call in calls] == [{"first": "Ed", "last": "Novak", "postcode": 10028}]
    refused = http.post("/v1/look-ups", json={"decision": decision, "messages": [{"role": 5}]})
    assert (refused.status_code, "messages[0]" in refused.text) == (422, True)


def test_savings_are_counted_by_day(make_http):
    http = make_http(CONFIG)
    http.app.state.engine.learn(TRANSCRIPTS)
    talk(http.app.state.engine, 100)
    assert http.get("/v1/procedures/savings").json() == {"model_calls": 3, "look_ups": 3, "unused": 0}
    assert http.get("/v1/procedures/savings", params={"until": "2020-01-01"}).json()["look_ups"] == 0


def test_the_overview_shows_them(page, site):
    (engine := site.start(CONFIG)).learn(TRANSCRIPTS)
    talk(engine, 100)
    page.goto(f"{site.url}#view=overview")
    expect(page.locator(".headline", has_text="Model calls saved")).to_contain_text("by 3 early look-ups")
