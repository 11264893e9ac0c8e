"""A team's second day, in Chromium: find what went wrong, mend it, export it and keep it as a test."""

from playwright.sync_api import expect

from conation import Config
from conation.evaluation import play_scripts, read_scripts, trial_engine
from tests.server.support import AGENT, KEYS, open_question, secret

MISHEARD = "my card was stolen from the post before it got here"
UNSERVED = [
    "what is the exchange rate for euros",
    "what is today's exchange rate for dollars",
    "tell me the exchange rate for yen",
    "which exchange rate do you use for pesos",
    "current exchange rate of the euro please",
]


def go_live(engine):
    for number, text in enumerate(UNSERVED):
        engine.settle(
            engine.decide(text, session=f"rate-{number}", user=f"u{number}", tenant="acme", without=["ask"])
        )
    who = {"session": "picked", "user": "pia", "tenant": "acme"}
    engine.choose(open_question(engine, **who).policy.options[0], **who)
    wrong = engine.settle(
        engine.decide(MISHEARD, session="misheard", user="mo", tenant="acme", without=["ask"])
    )
    assert wrong.policy.goal != "card_arrival"
    engine.feedback(wrong, success=False)


def visit(page, view):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=view).click()


def save(page, folder, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_the_whole_loop(page, site, embedder, tmp_path):
    go_live(engine := site.start(AGENT, keys=KEYS))
    page.goto(f"{site.url}#view=overview")
    page.get_by_label("Admin API key").fill(secret("acme"))
    page.keyboard.press("Enter")

    # Find, and mend on the spot.
    expect(page.locator("#marks tr", has_text="out of scope")).to_contain_text(str(len(UNSERVED)))
    page.get_by_role("link", name="negative feedback").click()
    expect(page.locator("#count")).to_contain_text("1 conversation.")
    page.locator(".conversation").click()
    page.get_by_label("The right goal").fill("card_arrival")
    page.keyboard.press("Enter")
    expect(page.locator("#label")).to_contain_text("Labelled as card_arrival. It counts")
    case = save(page, tmp_path, "Save as a test case")

    visit(page, "Play")
    page.get_by_label("Message").fill(MISHEARD)
    page.keyboard.press("Enter")
    expect(page.locator(".reply")).to_have_text(engine.goals["card_arrival"].answer)

    visit(page, "Discover")
    group = page.locator(".group").first
    expect(group).to_contain_text(f"{len(UNSERVED)} requests")
    group.get_by_label(UNSERVED[-1]).uncheck()
    group.get_by_label("The goal's name").fill("exchange_rate")
    page.keyboard.press("Enter")
    expect(group).to_contain_text("exchange_rate has gained 4 examples")

    visit(page, "Review")
    queued = page.locator("#request .message").inner_text()
    page.keyboard.press("1")
    expect(page.locator("#labelled")).to_contain_text(queued)
    page.keyboard.press("b")
    expect(page.locator("#request .message")).to_have_text(queued)
    page.keyboard.press("0")
    expect(page.locator("#labelled b")).to_have_text("out of scope")

    visit(page, "Lessons")
    for text, verdicts in ((queued, ["Reject"]), (MISHEARD, ["Reject", "Approve"])):
        lesson = page.locator(".lesson", has=page.get_by_text(text, exact=True))
        for verdict in verdicts:
            lesson.get_by_role("button", name=verdict).click()
            expect(lesson.locator("b")).to_contain_text(verdict.lower())
    exported = save(page, tmp_path, "Export what is approved")

    rows = exported.read_text().splitlines()[1:]
    assert sorted(rows) == sorted(
        [f"{MISHEARD},card_arrival", *(f"{text},exchange_rate" for text in UNSERVED[:-1])]
    )
    for goals, holds in (({}, False), ({"file": exported}, True)):
        config = Config.from_mapping({"goals": {"items": AGENT["goals"], **goals}})
        with trial_engine(config, embedder) as agent:
            assert all(turn.passed for turn in play_scripts(agent, read_scripts(case))) == holds
            assert (agent.decide(UNSERVED[-1], session="s", user="u").policy.goal == "exchange_rate") == holds
