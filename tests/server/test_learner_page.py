"""The learner's own page and the inspector's cohort, in Chromium."""

import pytest
from playwright.sync_api import expect

from conation import Engine
from conation_plugins.next_task.report import render
from conation_server import ServerSettings, create_app
from tests.plugins.next_task.support import TASKS, Clock
from tests.server.browser import PHONE, scrolls_sideways
from tests.server.support import KEYS, bearer, secret, serving

MARKUP = "<u>x</u><img src=x>&amp;"
PLUGINS = {"next_task": {"tasks": [*TASKS, {"id": MARKUP, "axis": [MARKUP], "difficulty": 9}]}}


@pytest.fixture
def school(embedder, tmp_path):
    clock, config = Clock(), {"database": f"sqlite:///{tmp_path}/school.db", "plugins": PLUGINS}
    with (
        Engine(config, embedder=embedder, clock=clock) as engine,
        serving(create_app(engine, ServerSettings(keys=KEYS, tick_seconds=0))) as url,
    ):
        yield engine.plugins["next_task"], url, clock


def test_a_learner_practises_mends_a_slip_comes_back_and_is_stopped(page, school):
    (tasks, url, clock), ann = school, {"user": "ann", "tenant": "acme"}
    tasks.update_learner(**ann, goal="reading")
    page.set_viewport_size(PHONE)
    page.goto(f"{url}/learner#{tasks.issue_token(**ann, days=365)}")
    message, garden = page.locator("#message"), page.locator("#garden")
    expect(message).to_have_text("Do reading at 10.")
    page.get_by_role("button", name="Settled").click()
    page.get_by_role("button", name="Not yet").click()
    expect(garden).to_contain_text("Tasks tried: 1")
    page.get_by_role("button", name="Change it").click()
    page.locator("#last").get_by_role("button", name="Got it").click()
    expect(page.locator("#last")).to_contain_text("Your last answer: Got it.")
    first, *_ = tasks.summary(**ann).decisions
    assert (first.outcome, first.emotion) == ("correct", 0.7)

    plant = garden.locator("svg").inner_html()
    clock.now += 100 * 86_400
    tasks.update_learner(**ann, assign=[MARKUP])
    page.reload()
    expect(garden).to_contain_text("Ready for a review")
    assert garden.locator("svg").inner_html() == plant
    expect(message).to_contain_text(MARKUP)

    tasks.sense(**ann, flags=["self_harm"])
    page.get_by_role("button", name="Got it").click()
    expect(message).to_have_text(tasks.rules().crisis_protocol)
    expect(page.locator("#task button")).to_have_text(["Check again"])
    expect(garden).to_contain_text(MARKUP)
    assert page.locator("main u, main img").count() == 0
    assert not scrolls_sideways(page)

    tasks.revoke_token(**ann)
    page.get_by_role("button", name="Check again").click()
    expect(page.locator("main")).to_have_text(
        "Your practiceThis link does not work any more. Ask for a new one."
    )


def test_a_supervisor_goes_from_the_roster_to_one_learner_and_sets_limits(page, school):
    tasks, url, _ = school
    tasks.next_task(user="fine", tenant="acme")
    tasks.next_task(user=MARKUP, flags=["overdose"], tenant="acme")
    page.goto(f"{url}/#view=learners")
    page.get_by_label("Admin API key").fill(secret("acme"))
    page.keyboard.press("Enter")
    expect(page.locator("#summary")).to_have_text(
        "Of 2 learners, 1 needs your attention. It is urgent for 1."
    )
    page.set_viewport_size(PHONE)
    assert page.locator("#roster td").nth(1).bounding_box()["width"] > 300
    page.locator("#roster").get_by_role("link", name=MARKUP).click()
    expect(page.locator("#overview")).to_contain_text("All tasks are stopped for overdose.")
    page.on("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Clear").click()
    expect(page.get_by_label("Your name")).to_be_focused()
    assert tasks.progress(user=MARKUP, tenant="acme").flags == ["overdose"]
    page.get_by_label("Your name").fill("Sam")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator(".standing")).to_have_count(0)
    assert tasks.audit(tenant="acme").events[-1].by == "Sam"
    page.get_by_label("Task never to give").fill("breath")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean 'breathe'")
    page.get_by_label("Highest level").fill("7")
    page.keyboard.press("Enter")
    expect(page.locator(".standing")).to_contain_text("Cap: level 7")
    assert page.locator("main u, main img").count() == 0
    page.get_by_role("button", name="Make a link").click()
    page.goto(page.get_by_label("Their link").input_value())
    expect(page.locator("#message")).to_contain_text("at 7.")


def sign_in(page, address):
    page.goto(address)
    page.get_by_label("Admin API key").fill(secret("acme"))
    page.keyboard.press("Enter")


def test_a_double_tap_answers_once_and_a_mended_slip_leaves_no_trace(page, school):
    tasks, url, _ = school
    for user in ("bob", "ann"):
        tasks.update_learner(user=user, goal="reading", tenant="acme")
    tasks.today(user="bob", tenant="acme")
    tasks.respond("correct", user="bob", tenant="acme")
    page.goto(f"{url}/learner#{tasks.issue_token(user='ann', tenant='acme')}")
    page.get_by_role("button", name="Tense").click()
    page.get_by_role("button", name="Not yet").click()
    page.locator("#last").wait_for(state="attached")
    page.locator("#task").get_by_role("button", name="Not yet").evaluate("(button) => button.click()")
    expect(page.locator("#message")).to_contain_text("low on energy")

    page.get_by_role("button", name="Change it").click()
    page.locator("#last").get_by_role("button", name="Tense", pressed=True).click()
    expect(page.locator("#message")).not_to_contain_text("low on energy")
    page.locator("#last").get_by_role("button", name="Got it").click()
    expect(page.locator("#last")).to_contain_text("Got it.")
    expect(page.locator("#message")).to_have_text(tasks.today(user="bob", tenant="acme").message)
    assert [made.outcome for made in tasks.summary(user="ann", tenant="acme").decisions if made.outcome] == [
        "correct"
    ]


def test_a_supervisor_picks_a_task_raises_a_flag_and_saves_the_report_on_a_phone(page, school):
    tasks, url, _ = school
    tasks.next_task(user="ann", tenant="acme")
    tasks.update_learner(user="ann", difficulty_cap=9, tenant="acme")
    page.set_viewport_size(PHONE)
    sign_in(page, f"{url}/#view=learners&learner=ann")
    page.get_by_label("Safety flag").fill("self harm")
    page.keyboard.press("Enter")
    expect(page.locator("#overview")).to_contain_text("All tasks are stopped for self harm.")
    page.get_by_label("Your name").fill("Sam")
    page.get_by_label("Task to give next").fill("Writing at 13")
    expect(page.locator("#tasks option")).to_have_count(1)
    page.get_by_label("Task to give next").fill(page.locator("#tasks option").get_attribute("value"))
    page.keyboard.press("Enter")
    expect(page.locator(".standing").last).to_contain_text("blocked: writing-13, since it is above their cap")
    # A label that is part of the layout cannot lie over its value.
    cell = page.locator('#latest td[data-heading="Chance of success"]').first
    assert cell.evaluate("(cell) => getComputedStyle(cell, '::before').position") == "static"
    assert not scrolls_sideways(page)
    with page.expect_download() as saved:
        page.get_by_role("link", name="Full report").click()
    assert "All tasks are stopped for self harm." in saved.value.path().read_text("utf-8")


def test_the_roster_refreshes_itself(page, school):
    tasks, url, _ = school
    page.clock.install()
    sign_in(page, f"{url}/#view=learners")
    expect(page.locator(".age")).to_contain_text("Updated")
    tasks.sense(user="ann", flags=["self harm"], tenant="acme")
    page.clock.run_for(11_000)
    expect(page.locator("#roster")).to_contain_text("All tasks are stopped for self harm.")


def test_the_report_fits_a_phone(page, school):
    tasks, user = school[0], "a" * 80
    tasks.next_task(user=user, flags=["trauma"], minutes=5)
    tasks.respond("incorrect", user=user, emotion=1)
    page.set_viewport_size(PHONE)
    page.set_content(render(tasks.summary(user=user)))
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def test_a_token_opens_its_own_learners_data_and_nothing_else(make_http):
    http = make_http({"plugins": PLUGINS}, keys=KEYS)
    engine, app_key = http.app.state.engine, bearer("acme", "app")
    token = http.post("/v1/tasks/token", json={"user": "ann"}, headers=app_key).json()["token"]
    own, bobs = (
        {"Authorization": f"Bearer {token}"},
        engine.plugins["next_task"].next_task(user="bob", tenant="acme"),
    )
    assert token not in str(engine.export(user="ann", tenant="acme"))
    assert http.post("/learner/today", headers=own).json()["decision"]
    assert http.post(f"/learner/respond?decision={bobs.id}&outcome=correct", headers=own).status_code == 404
    assert http.get("/v1/tasks/progress?user=ann", headers=own).status_code == 401
    assert [http.post("/learner/today", headers=other).status_code for other in ({}, app_key)] == [401, 401]
    assert any(http.post("/learner/today", headers=own).status_code == 429 for _ in range(250))
    engine.forget(user="ann", tenant="acme")
    assert http.post("/learner/today", headers=own).status_code == 401
