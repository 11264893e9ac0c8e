"""The inspector's page, in Chromium: reading, finding, playing, signing in, and what it does when things fail."""

import pytest
from playwright.sync_api import expect

from conation import Engine, ToolCall
from conation.finding import transcripts
from conation.plugin import Guidance, Memory, Plugin, hookimpl
from conation_plugins.memory import MemoryPlugin
from conation_server import ServerSettings, create_app
from tests.server.browser import PHONE, scrolls_sideways
from tests.server.support import AGENT, KEYS, open_question, secret, serving

MARKUP = "<u>x</u><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script>&amp;"
FOR_A_PERSON = "I want to talk to a human being"
LONG_ID = "0123456789abcdef" * 6


class Echo(Plugin):
    """Puts markup wherever a plugin can put text."""

    name = "echo"

    @hookimpl
    def guide(self, turn):
        if turn.request == MARKUP or turn.observation.text == FOR_A_PERSON:
            passage = Memory(id="m", text=MARKUP, source=MARKUP, partition=MARKUP)
            return Guidance(passages=[passage], instructions=[MARKUP], summary=MARKUP, reply="A help passage")


@pytest.fixture(scope="module")
def engine(embedder, tmp_path_factory):
    help_page = tmp_path_factory.mktemp("help") / "branches.md"
    help_page.write_text("# Opening hours\n\nOur branches open at nine on weekdays, and at ten on Saturdays.")
    config = {**AGENT, "database": "sqlite://", "knowledge": [help_page]}
    with Engine(config, embedder=embedder, plugins=[Echo]) as engine:
        marked = engine.decide(MARKUP, session=MARKUP, user=MARKUP, tenant="acme")
        engine.report(marked, reply=MARKUP, tools=[MARKUP])
        for number in range(105):
            engine.decide("close my account", session=f"crowd-{number}", user="cy", tenant="crowd")
        engine.remember("My dog is called Biscuit", user="bo")
        engine.settle(engine.decide("What is my dog called?", session=LONG_ID, user="bo"))
        option = open_question(engine, session="card", user="al").policy.options[0]
        engine.feedback(engine.choose(option, session="card", user="al"), success=True)
        yield engine


@pytest.fixture(scope="module")
def url(engine):
    with serving(create_app(engine, ServerSettings(tick_seconds=0))) as url:
        yield url


def test_a_decision_is_told_plainly_with_its_workings_behind_a_fold(page, url, engine):
    *_, asked, answered = (entry.decision for entry in engine.history(session="card"))
    page.goto(url)
    page.locator(".conversation").first.click()
    expect(page.locator("#reason")).to_have_text(answered.reason)
    expect(page.locator(".about")).to_contain_text("al")
    expect(page.locator(".step").last).to_contain_text("success")
    believed = page.locator("#beliefs tr", has_text=answered.choice).locator(".figure").first
    expect(believed).to_have_text(f"{asked.beliefs.goals[answered.choice]:.0%}")

    page.locator(".step").nth(-2).click()
    best = asked.candidates[0]
    expect(page.locator("#reason")).to_have_text(asked.reason)
    expect(page.locator("#task")).to_contain_text(asked.request)
    expect(page.locator("#alternatives .chosen")).to_contain_text(asked.policy.options[0])
    expect(page.locator("#alternatives .chosen .figure")).to_have_text(f"{best.expected_cost:.2f}")
    assert not {"G", "γ", "Q"} & set(
        page.locator(".decision").inner_text().partition("How it was")[0].split()
    )
    page.get_by_text("How it was scored").click()
    shown = page.locator("#terms .chosen .figure").all_inner_texts()[:6]
    terms = [best.pragmatic, best.information_gain, best.novelty, best.risk, best.ambiguity, best.efe]
    assert [float(text.replace("−", "-")) for text in shown] == pytest.approx(terms, abs=0.006)
    expect(page.locator("#affect polyline")).to_have_count(5)

    page.reload()
    expect(page.locator("#reason")).to_have_text(asked.reason)
    page.go_back()
    expect(page.locator("#reason")).to_have_text(answered.reason)
    page.go_back()
    expect(page.get_by_text("Pick a conversation")).to_be_visible()


def test_the_page_says_when_the_habit_decided(page, embedder):
    config = {**AGENT, "database": "sqlite://", "precision": {"habit": {"CLARIFYING_INTERACTION": 1e6}}}
    with Engine(config, embedder=embedder) as engine, serving(create_app(engine)) as url:
        asked = engine.decide("I lost my card", session="s", user="u")
        assert asked.candidates[0].efe > asked.candidates[1].efe
        page.goto(f"{url}#decision={asked.id}")
        expect(page.locator("#verdict")).to_contain_text("The habit decided")


def test_conversations_are_searched_and_paged(page, url, engine):
    page.goto(url)
    for wanted in ("BO", "9ABCDEF01", "dog called", engine.history(session=LONG_ID)[-1].decision.id):
        for text, count in (("nobody", 0), (wanted, 1)):
            page.get_by_label("Search").fill(text)
            page.keyboard.press("Enter")
            expect(page.locator("#count")).to_contain_text(f"{count} conversation")
    page.locator(".conversation").click()
    expect(page.locator("#memories")).to_contain_text("My dog is called Biscuit")
    assert (
        page.get_by_text(LONG_ID).evaluate_all("ids => ids.map((id) => id.scrollWidth > id.clientWidth)")
        == [False] * 2
    )

    page.get_by_label("Tenant").fill("crowd")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_contain_text("105 conversations")
    page.locator(".conversation").first.focus()
    page.keyboard.press("ArrowDown")
    expect(page.locator(".about")).to_contain_text("crowd-103")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Older")).to_be_focused()
    for first in ("crowd-54", "crowd-4"):
        page.get_by_role("link", name="Older").click()
        expect(page.locator(".conversation").first).to_contain_text(first)
    expect(page.locator(".conversation")).to_have_count(5)


def test_a_link_to_what_is_not_there_says_so(page, url, engine):
    forgotten = engine.decide("I lost my card", session="gone", user="gone")
    engine.forget(user="gone")
    others = engine.history(tenant="acme")[0].decision
    for place in (
        f"session=gone&decision={forgotten.id}",
        f"decision={others.id}",
        "session=card&decision=0",
    ):
        page.goto(f"{url}/#session=card")
        expect(page.locator("#reason")).to_be_visible()
        page.goto(f"{url}/#{place}")
        expect(page.get_by_role("alert")).to_contain_text("Not found")
        expect(page.locator(".said")).to_have_count(0)
        assert page.url.endswith(place)


def test_an_old_decision_keeps_its_outcome_and_a_handoff_its_own_words(page, url, engine, monkeypatch):
    monkeypatch.setattr(transcripts, "STRETCH", 4)
    who = {"session": "long", "user": "u", "tenant": "long"}
    old = engine.settle(engine.decide("I lost my card", **who))
    engine.report(old, reply="It is frozen now.")
    engine.feedback(old, success=False)
    for text in ["close my account", "when will my card arrive"] * 3:
        engine.decide(text, **who)
    handoff = engine.decide(FOR_A_PERSON, **who, settle=True)
    assert (handoff.policy.action, handoff.guidance.reply) == ("handoff", "A help passage")

    page.goto(f"{url}#tenant=long&session=long&decision={old.id}")
    expect(page.locator(".turn").first).to_contain_text("It is frozen now.")
    expect(page.locator("#guidance")).to_contain_text("failure")
    expect(page.get_by_role("link", name="Later turns")).to_be_visible()
    page.goto(f"{url}#tenant=long&session=long")
    expect(page.locator(".reply").last).to_contain_text(engine.config.replies.person)


def test_a_trial_holds_a_whole_conversation_and_changes_nothing(page, url, engine):
    def everything():
        engine.plugin(MemoryPlugin).flush()
        engine.store.summaries.catch_up()
        with engine.store.database.read() as connection:
            return list(connection.connection.driver_connection.iterdump())

    def say(text):
        page.keyboard.type(text)
        page.keyboard.press("Enter")
        expect(page.locator(".said").last).to_have_text(text)

    asked = open_question(engine, session="probe", user="probe", commit=False)
    first, second = (engine.goals[option].answer for option in asked.policy.options[:2])
    before = everything()
    page.goto(f"{url}#view=play")
    expect(page.get_by_label("Message")).to_be_focused()
    say(asked.message)
    say("1")
    expect(page.locator(".reply").last).to_have_text(first)
    page.get_by_role("button", name="Start again").click()
    say("What time do your branches open on Saturdays?")
    expect(page.locator(".turn").last.locator(".badge")).to_have_text(["retrieve", "answer"])
    expect(page.locator("#memories")).to_contain_text("at ten on Saturdays")

    page.get_by_role("button", name="Start again").click()
    say(asked.message)
    page.locator("#menu button").nth(1).click()
    expect(page.locator(".reply").last).to_have_text(second)
    expect(page.locator(".said")).to_have_count(2)
    assert everything() == before


def test_markup_stays_text_and_a_key_shows_its_own_tenant(page, engine):
    def sign_in(key):
        page.get_by_label("Admin API key").fill(key)
        page.get_by_role("button", name="Sign in").click()

    with serving(create_app(engine, ServerSettings(keys=KEYS, tick_seconds=0))) as url:
        page.goto(url)
        for key, refusal in (
            ("wrong", "That key is not known."),
            (secret("acme", "app"), "That is not an admin key."),
        ):
            sign_in(key)
            expect(page.get_by_role("alert")).to_have_text(refusal)
        sign_in(secret("acme"))
        page.locator(".conversation").click()
        for place in (".conversation b", ".about h2", ".said", ".reply", "#memories p", "#guidance dd"):
            expect(page.locator(place).first).to_contain_text(MARKUP)
        assert page.locator("body u, body script, img[src=x]").count() == 0
        assert page.title() == "Conation inspector"
        assert secret("acme") not in page.url

        page.get_by_role("button", name="Sign out").click()
        expect(page.locator(".said")).to_have_count(0)
        sign_in(secret("acme-corp"))
        expect(page.locator("#agent")).to_contain_text("acme-corp")
        expect(page.locator("#found")).to_contain_text("No conversations were found.")
        expect(page.get_by_role("alert")).to_contain_text("Not found")


def test_a_server_that_is_stopped_paused_or_behind_a_failing_proxy_is_reported(page, engine):
    page.set_viewport_size(PHONE)
    # The page's 20 seconds pass in two.
    page.add_init_script(
        "const wait = AbortSignal.timeout; AbortSignal.timeout = (ms) => wait(window.isPaused ? 2000 : ms)"
    )
    with serving(create_app(engine, ServerSettings(tick_seconds=0))) as url:
        page.goto(url)
        expect(page.locator(".conversation").first).to_be_visible()
        page.route("**/v1/sessions?*", lambda route: route.fulfill(status=502, body="<h1>Bad gateway</h1>"))
        page.get_by_role("button", name="Find").click()
        expect(page.get_by_role("alert")).to_contain_text("status 502")

        held = []
        page.route("**/v1/sessions?*", lambda route: held.append(route))
        page.evaluate("window.isPaused = true")
        page.get_by_role("button", name="Try again").click()
        expect(page.get_by_role("status")).to_contain_text("Waiting for the server")
        expect(page.get_by_role("alert")).to_contain_text("did not answer")
        held[0].abort()
        page.unroute_all()
    page.get_by_role("button", name="Try again").click()
    expect(page.get_by_role("alert")).to_contain_text("The server cannot be reached.")
    expect(page.get_by_role("alert")).to_be_in_viewport()
    expect(page.get_by_text("No conversations")).to_have_count(0)


def test_nothing_scrolls_sideways_on_a_phone(page, url):
    page.set_viewport_size(PHONE)
    for place, ready in {
        "view=overview": "#goals",
        "": ".conversation",
        f"session={LONG_ID}": "#reason",
        "view=review": "#request",
        "view=lessons": ".lesson",
        "view=play": "#say",
    }.items():
        page.goto(f"{url}/#{place}")
        expect(page.locator(ready).first).to_be_visible()
        assert not scrolls_sideways(page), place


def test_stopped_calls_are_shown(page, embedder):
    config = {"tools": [{"name": "pay", "confirm": True}, {"name": "close", "requires": ["sign_in"]}]}
    with Engine({**config, "defer": True, "database": "sqlite://"}, embedder=embedder) as engine:
        first = engine.decide("Pay my bill", session="s", user="al", settle=True)
        engine.gate(first, [ToolCall(name="pay", arguments={"to": MARKUP}), ToolCall(name="close")])
        with serving(create_app(engine, ServerSettings(tick_seconds=0))) as url:
            page.goto(f"{url}#decision={first.id}")
            expect(page.locator("#guidance")).to_contain_text("Call held")
            expect(page.locator("#guidance")).to_contain_text("close: sign_in must succeed first.")
            page.locator(".step").last.click()
            expect(page.get_by_text("pay needs a yes").first).to_be_visible()
            expect(page.locator(".reply").last).to_contain_text("<u>x</u>")
