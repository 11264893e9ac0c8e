"""The inspector, in Chromium."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from conation import Engine
from conation.plugin import Guidance, Memory, Plugin, hookimpl
from conation_plugins.memory import MemoryPlugin
from conation_server import ServerSettings, create_app
from tests.server.support import AGENT, KEYS, open_question, secret, serving

CHROMIUM = shutil.which("chromium")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
MARKUP = "<u>x</u><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>&amp;"
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


class Echo(Plugin):
    """Puts a message that holds markup wherever a plugin can put text."""

    name = "echo"

    @hookimpl
    def guide(self, turn):
        if turn.request == MARKUP:
            passage = Memory(id="m", text=MARKUP, source=MARKUP, partition=MARKUP)
            return Guidance(passages=[passage], instructions=[MARKUP], summary=MARKUP)


@pytest.fixture(scope="module")
def engine(embedder):
    with Engine({**AGENT, "database": "sqlite://"}, embedder=embedder, plugins=[Echo]) as engine:
        marked = engine.decide(MARKUP, session=MARKUP, user=MARKUP, tenant="acme")
        engine.report(marked, reply=MARKUP, tools=[MARKUP])
        engine.remember("My dog is called Biscuit", user="bo")
        engine.settle(engine.decide("What is my dog called?", session="dog", user="bo"))
        option = open_question(engine, session="card", user="al").policy.options[0]
        engine.feedback(engine.choose(option, session="card", user="al"), success=True)
        yield engine


@pytest.fixture(scope="module")
def url(engine):
    with serving(create_app(engine, ServerSettings(tick_seconds=0))) as url:
        yield url


@pytest.fixture
def page(browser):
    """A page that must raise no error and call nothing but loopback."""
    page, faults = browser.new_page(viewport={"width": 1440, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda request: request.url.startswith("http://127.0.0.1:") or faults.append(request))
    yield page
    page.close()
    assert not faults


def figures(row):
    return [float(text.replace("−", "-")) for text in row.locator(".figure").all_inner_texts()[:4]]


def test_a_decision_shows_its_terms_beliefs_and_affect(page, url, engine):
    *_, asked, answered = (entry.decision for entry in engine.history(session="card"))
    page.goto(url)
    expect(page.locator("#reason")).to_have_text(answered.reason)
    expect(page.locator(".conversation")).to_have_count(2)
    expect(page.locator(".step").last).to_contain_text("success")
    believed = page.locator("#beliefs tr", has_text=answered.choice).locator(".figure").first
    expect(believed).to_have_text(f"{asked.beliefs.goals[answered.choice]:.0%}")
    expect(page.locator("#affect polyline")).to_have_count(5)

    page.locator(".step").nth(-2).click()
    expect(page.locator("#reason")).to_have_text(asked.reason)
    rows, best = page.locator("#terms tbody tr"), asked.candidates[0]
    expect(rows).to_have_count(6)
    assert figures(rows.first) == pytest.approx(
        [best.pragmatic, best.information_gain, best.novelty, best.efe], abs=0.006
    )
    widths = [bar.bounding_box()["width"] for bar in page.locator(".bars .term-0").all()]
    assert widths[0] / widths[1] == pytest.approx(best.pragmatic / asked.candidates[1].pragmatic, rel=0.02)
    page.get_by_role("button", name="risk + ambiguity").click()
    assert figures(rows.first) == pytest.approx(
        [best.risk, best.ambiguity, best.novelty, best.efe], abs=0.006
    )
    page.reload()
    expect(page.locator("#reason")).to_have_text(asked.reason)


def test_a_user_session_or_decision_is_found_with_its_memories(page, url, engine):
    page.goto(url)
    for wanted in ("bo", "dog", engine.history(session="dog")[-1].decision.id):
        for text, count in (("nobody", 0), (wanted, 1)):
            page.get_by_label("Find").fill(text)
            page.keyboard.press("Enter")
            expect(page.locator(".conversation")).to_have_count(count)
        expect(page.locator("#memories")).to_contain_text("My dog is called Biscuit")


def test_a_trial_changes_nothing(page, url, engine):
    def everything():
        engine.plugin(MemoryPlugin).flush()
        with engine.store.database.read() as connection:
            return list(connection.connection.driver_connection.iterdump())

    before = everything()
    page.goto(url)
    expect(page.locator("#terms")).to_be_visible()
    for continues, text, goal in (
        (True, "close my account", "close_account"),
        (False, "I lost my card", "lost_card"),
    ):
        page.get_by_label("As the next turn").set_checked(continues)
        page.get_by_label("Message to try").fill(text)
        page.get_by_role("button", name="Try", exact=True).click()
        expect(page.locator(".trial .said")).to_have_text(text)
        expect(page.locator("#beliefs tbody tr").first).to_contain_text(goal)
    assert everything() == before


def test_markup_stays_text_and_a_key_shows_its_own_tenant(page, engine):
    with serving(create_app(engine, ServerSettings(keys=KEYS, tick_seconds=0))) as url:
        page.goto(url)
        expect(page.get_by_role("alert")).to_have_text("Enter an admin key.")
        page.get_by_label("API key").fill(secret("acme"))
        page.keyboard.press("Enter")
        for place in (".conversation b", ".said", ".reply", "#memories p", "#guidance dd"):
            expect(page.locator(place).first).to_contain_text(MARKUP)
        assert page.locator("body u, body script, img[src=x]").count() == 0
        assert page.title() == "Conation inspector"
        assert secret("acme") not in page.url

        page.get_by_label("API key").fill(secret("acme-corp"))
        page.keyboard.press("Enter")
        expect(page.locator("#agent")).to_contain_text("acme-corp")
        expect(page.locator("#conversations")).to_have_text("No conversations were found.")
        expect(page.locator(".said")).to_have_count(0)
