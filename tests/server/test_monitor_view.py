"""The inspector's view of streams, in a real browser."""

import pytest
from playwright.sync_api import expect

from conation.testing import FakeClock
from conation_plugins.monitor import MonitorPlugin
from conation_server import create_app
from tests.plugins.monitor.support import PUMP, eventful, noise, readings
from tests.server.browser import PHONE, scrolls_sideways
from tests.server.support import serving

NAME = "<b>pump</b> & #2"


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_operator_finds_the_stream_in_alarm_and_judges_its_advice(make_engine, page):
    engine = make_engine({"plugins": {"monitor": {**PUMP, "limits": {"pressure": {"max": 30}}}}})
    monitor = engine.plugin(MonitorPlugin)
    with serving(create_app(engine)) as url:
        page.goto(f"{url}/#view=streams")
        expect(page.get_by_text("No stream has been observed yet")).to_be_visible()
        monitor.observe_many(readings(noise(250)), stream="0 boiler")
        monitor.observe_many(readings(eventful()[:680]), stream=NAME)
        page.reload()
        expect(page.locator("main h2")).to_have_text("1 of 2 streams in alarm")
        expect(page.locator("#list th")).to_have_text([NAME, "0 boiler"])

        page.get_by_role("link", name=NAME).click()
        expect(page.locator("#summary")).to_contain_text("Recommended: vent. Alarm: pressure is high.")
        expect(page.locator("#signals b")).to_have_text(["pressure", "flow", "heat"])
        expect(page.locator("#signals rect")).to_have_count(2)
        expect(page.locator("#alarms tbody tr")).to_contain_text(["still standing", "flow is low"])
        expect(page.locator("#hypotheses tr").first).to_contain_text("surging")
        page.set_viewport_size(PHONE)
        assert not scrolls_sideways(page)

        page.get_by_role("button", name="No", exact=True).click()
        expect(page.get_by_text("Noted.")).to_be_visible()
        assert monitor.observe({"pressure": 15}, stream=NAME).action == "ask_person"
        page.get_by_role("link", name="Whole history").click()
        expect(page.locator("#signals .span")).to_contain_text("row 681")

        page.goto(f"{url}/#view=streams&stream=absent")
        expect(page.get_by_role("alert")).to_contain_text("no stream 'absent'")


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_server_that_hangs_is_not_taken_for_calm(make_engine, page):
    engine = make_engine({"plugins": {"monitor": PUMP}})
    engine.plugin(MonitorPlugin).observe_many(readings(noise(250)))
    with serving(create_app(engine)) as url:
        page.clock.install()
        page.goto(f"{url}/#view=streams")
        expect(page.locator("main")).to_contain_text("There is no alarm.")
        page.route("**/v1/monitor/streams?*", lambda route: None)
        page.clock.run_for(17_000)
        expect(page.locator(".age")).to_contain_text("Out of date")
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
        page.clock.run_for(12_000)
        expect(page.get_by_role("alert")).to_be_visible()
        expect(page.locator("main")).not_to_contain_text("no alarm")
        page.unroute_all(behavior="ignoreErrors")
        expect(page.locator("main")).to_contain_text("There is no alarm.", timeout=60_000)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_silent_stream_says_so_and_its_outage_stays_on_the_record(make_engine, page):
    engine = make_engine({"plugins": {"monitor": PUMP}}, clock=(clock := FakeClock()))
    monitor = engine.plugin(MonitorPlugin)
    monitor.observe_many(readings(noise(250)))
    monitor.observe_many(readings(noise(20)), stream="new")
    clock.advance(3 * 3600)
    with serving(create_app(engine)) as url:
        page.goto(f"{url}/#view=streams")
        expect(page.locator("#list .badge")).to_have_text(["in alarm"] * 2)
        page.get_by_role("link", name="default").click()
        expect(page.locator("#alarms")).to_contain_text("still standingNothing has arrived for 3 hours.")
        expect(page.locator("#hypotheses")).not_to_contain_text("%")
        monitor.observe({"flow": 0})
        page.reload()
        expect(page.locator("#alarms tbody tr")).to_contain_text(["Nothing arrived for 3 hours."])
        expect(page.locator("#alarms")).not_to_contain_text("still standing")
