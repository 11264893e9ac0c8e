"""The review loop's pages say what really happens, and keep what the user has done."""

import re
import time
from uuid import uuid4

import pytest
from playwright.sync_api import expect

from conation import Config
from conation.evaluation import play_scripts, read_scripts, trial_engine
from conation_cli.commands.chat import EXAMPLE
from conation_plugins.goals.workbench import Workbench
from tests.server.support import AGENT, open_question
from tests.server.test_loop import save, visit

SHIPPED, WRONG_SIZE = "Has my order been shipped?", "it came but it is the wrong size"
ODD = "Need the doodad sorted"
VOUCHERS = [
    "do you sell gift vouchers?",
    "I want to buy a gift voucher",
    "how much is a gift voucher",
    "can I get a gift voucher for my son",
    "are gift vouchers available",
    "where do I buy gift vouchers",
    "a gift voucher for my wife please",
    "send a gift voucher to sam@example.com",
]


def shop(*files):
    goals = Config.from_file(EXAMPLE / "agent.yaml").goals.model_dump()
    return {"goals": goals | {"file": [goals["file"], *files]}}


def say(engine, session, *texts, **options):
    return [engine.decide(text, session=session, user=session, settle=True, **options) for text in texts]


def label(page, goal):
    expect(page.get_by_role("button", name="Label", exact=True)).to_be_enabled()
    page.get_by_label("The right goal").fill(goal)
    page.keyboard.press("Enter")
    expect(page.locator("#label [role=status]")).to_contain_text(f"Labelled as {goal}")


def test_a_label_lands_on_the_message_that_is_quoted_and_can_be_undone(page, site):
    bench = Workbench(engine := site.start(shop()))
    first, second = say(engine, "s", SHIPPED, WRONG_SIZE, without=["ask"])
    assert second.request == SHIPPED, "the agent takes both for one task"
    engine.feedback(first, success=True)
    page.goto(f"{site.url}#session=s&decision={second.id}")
    expect(page.locator("#label blockquote")).to_have_text(WRONG_SIZE)
    label(page, "return_item")
    assert [(one.text, one.goal) for one in bench.lessons(status="approved")] == [(WRONG_SIZE, "return_item")]
    assert engine.decide(WRONG_SIZE, session="new", user="new").policy.goal == "return_item"

    page.reload()
    expect(page.locator(".turn").last.locator(".labelled")).to_have_text("labelled return_item")
    page.locator(".step").first.click()
    expect(page.locator("#label blockquote")).to_have_text(SHIPPED)
    label(page, "cancel_order")
    label(page, "book_repair")
    for restored in ("Labelled as cancel_order", "Learned as track_order. It counts for its user alone"):
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#label [role=status]")).to_contain_text(restored)
    expect(page.locator(".labelled")).to_have_count(1)


def test_the_pages_name_what_stops_a_label_or_a_rejection(page, site, tmp_path):
    engine = site.start(shop())
    example, goal = engine.plugins["goals"].examples.written[0]
    for session, text in (("odd", ODD), ("example", example.upper())):
        say(engine, session, text)
        page.goto(f"{site.url}#session={session}")
        expect(page.locator("#label blockquote")).to_have_text(text)
        label(page, "book_repair")
    expect(page.locator("#label .effect")).to_contain_text(
        f"does not count and is left out of the export, because examples.csv has the example “{example}” as {goal}"
    )
    visit(page, "Lessons")
    exported = save(page, tmp_path, "Export what is approved")
    assert exported.read_text().splitlines()[1:] == [f"{ODD},book_repair"]

    site.start(shop(exported))
    page.reload()
    lesson = page.locator(".lesson", has_text=ODD)
    (reject := lesson.get_by_role("button", name="Reject")).click()
    expect(lesson).to_contain_text(re.compile("still counts, because reviewed.csv has .* Export again"))
    expect(reject).to_be_focused()
    page.goto(f"{site.url}#session=odd")
    label(page, "return_item")
    expect(page.locator("#label .effect")).to_contain_text("does not count yet, because reviewed.csv has")
    visit(page, "Lessons")
    engine = site.start(shop(save(page, tmp_path, "Export what is approved")))
    assert engine.decide(ODD, session="new", user="new").policy.goal == "return_item"


def test_a_saved_case_takes_a_label_from_elsewhere_and_says_what_to_export(page, site, embedder, tmp_path):
    engine = site.start(shop())
    say(engine, "plain", SHIPPED)
    say(engine, "unlabelled", ODD.lower())
    Workbench(engine).label(say(engine, "labelled", ODD)[0].id, "book_repair")
    page.goto(f"{site.url}#session=plain")
    save(page, tmp_path, "Save as a test case")
    expect(page.locator(".about")).to_contain_text("It passes now.")
    page.goto(f"{site.url}#session=unlabelled")
    expect(page.locator("#label")).to_contain_text("labelled elsewhere as book_repair")
    (script,) = read_scripts(save(page, tmp_path, "Save as a test case"))
    expect(page.locator(".about")).to_contain_text("Turn 1 fails. Export the lessons first")
    assert script.turns[0].expect == ["book_repair"]
    visit(page, "Lessons")
    config = Config.from_mapping(shop(save(page, tmp_path, "Export what is approved")))
    with trial_engine(config, embedder) as agent:
        assert [turn.passed for turn in play_scripts(agent, [script])] == [True]


def test_discover_masks_details_keeps_ticks_adds_what_is_shown_and_asks_for_an_answer(page, site, tmp_path):
    engine = site.start(AGENT)
    details = [
        f"{start}user{n}@example.com" for n in range(4) for start in ("", "My email is ", "Sure, it's ")
    ]
    for number, text in enumerate([*VOUCHERS, *details]):
        say(engine, str(number), text, without=["ask"])
    page.goto(f"{site.url}#view=discover")
    group = page.locator(".group")
    expect(group).to_have_count(1)
    expect(group.get_by_role("button", name="Add 6 examples")).to_be_visible()
    group.get_by_role("button", name="Show all 8").click()
    expect(group).to_contain_text("send a gift voucher to [email]")
    group.get_by_label(VOUCHERS[0]).uncheck()
    group.get_by_label("The goal's name").fill("vouchers")
    group.get_by_label("Its answer").fill("Vouchers are under Gifts, from £10.")
    group.get_by_role("link", name="open").first.click()
    expect(page.locator("#reason")).to_be_visible()
    page.go_back()
    expect(group.get_by_label(VOUCHERS[0])).not_to_be_checked()
    group.get_by_role("button", name="Add 7 examples").click()
    expect(group).to_contain_text("vouchers has gained 7 examples")
    expect(group).to_be_focused()

    visit(page, "Lessons")
    exported = save(page, tmp_path, "Export what is approved")
    assert "@" not in exported.read_text()
    engine = site.start({"goals": {"items": AGENT["goals"], "file": exported}})
    assert say(engine, "new", VOUCHERS[0])[0].policy.text == "Vouchers are under Gifts, from £10."


def test_the_start_of_an_id_finds_its_step_and_the_search_keeps_the_focus(page, site):
    engine = site.start(AGENT)
    wanted, _ = say(engine, "wanted", "I lost my card", "close my account")
    say(engine, "other", "I lost my card")
    page.goto(site.url)
    for text in (wanted.id[:6], wanted.id):
        page.get_by_label("Search").fill(text)
        page.keyboard.press("Enter")
        expect(page).to_have_url(re.compile(f"search={text}$"))
        expect(page.locator("#count")).to_contain_text("1 conversation.")
        expect(page.get_by_label("Search")).to_be_focused()
        page.locator(".conversation").click()
        expect(page.locator("#heading .id")).to_contain_text(wanted.id)
    page.go_back()
    page.go_back()
    expect(page.get_by_label("Search")).to_have_value(wanted.id[:6])


def test_ids_that_begin_with_the_time_are_said_to_be_alike(page, site, monkeypatch):
    engine = site.start(AGENT)
    with monkeypatch.context() as patch:  # as 0.2.0 made them
        patch.setattr(
            "secrets.token_hex", lambda _: f"18a0c4{time.time_ns() % 16**10:010x}{uuid4().hex[16:]}"
        )
        first, second = say(engine, "wanted", "I lost my card", "close my account")
        say(engine, "other", "I lost my card")
    page.goto(f"{site.url}#search={second.id[:6]}")
    expect(page.locator("#ambiguous")).to_contain_text("Give all of the id, or its end")
    page.locator(".conversation", has_text="wanted").click()
    expect(page.locator("#heading .id")).to_contain_text(first.id)
    page.goto(f"{site.url}#search={second.id[-6:]}")
    expect(page.locator("#ambiguous")).to_have_count(0)
    page.locator(".conversation").click()
    expect(page.locator("#heading .id")).to_contain_text(second.id)


def test_escape_leaves_the_goal_field_and_a_label_is_undone(page, site):
    say(engine := site.start(shop()), "s", ODD)
    page.goto(f"{site.url}#view=review")
    expect(page.locator("#request")).to_be_focused()
    for key in ("g", "1", "Escape"):
        page.keyboard.press(key)
    expect(page.get_by_label("Another goal")).to_have_value("1")
    page.keyboard.press("0")
    expect(page.locator("#labelled")).to_contain_text("as out of scope. It counts for everyone")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    page.keyboard.press("b")
    expect(page.locator("#request .message")).to_have_text(ODD)
    assert Workbench(engine).lessons() == []


@pytest.mark.parametrize("failure", ["slow", "down"])
def test_play_keeps_what_is_typed_while_it_waits(page, site, failure):
    site.start(AGENT)
    held, texts = [], ["I lost my card", "close my account", "and a third"]
    page.route("**/v1/trial?*", lambda route: held.append(route), times=1)
    page.goto(f"{site.url}#view=play")
    page.get_by_label("Message").focus()
    page.keyboard.type("\n".join(texts))
    expect(page.locator(".waiting")).to_have_text(texts[:2])
    if failure == "slow":
        held[0].continue_()
    else:
        held[0].abort()
        page.get_by_role("button", name="Try again").click()
    expect(page.locator(".reply")).to_have_text(["I have frozen it.", "It is closed."])
    expect(page.get_by_label("Message")).to_have_value(texts[2])


def test_play_words_its_buttons_and_goes_on_after_the_agent_has_changed(page, site):
    titled = [{**goal, "title": f"title {number}"} for number, goal in enumerate(AGENT["goals"])]
    engine = site.start({"goals": titled})
    asked = open_question(engine, session="probe", user="probe", commit=False)
    titles = [engine.goals[option].title for option in asked.policy.options]
    page.goto(f"{site.url}#view=play")
    page.get_by_label("Message").fill(asked.message)
    page.keyboard.press("Enter")
    expect(page.locator("#menu button")).to_contain_text(titles)
    page.locator("#menu button").first.click()
    expect(page.locator(".said").last).to_have_text(f"Picked: {titles[0]}")

    site.start({"goals": titled, "disabled": ["ask"]})
    page.keyboard.type("close my account\n")
    expect(page.locator(".reply").last).to_have_text("It is closed.")
    expect(page.get_by_role("alert")).to_have_count(0)


def test_deferred_turns_are_shown_and_counted_apart(page, site, embedder, tmp_path):
    engine = site.start(AGENT)
    _, deferred = say(engine, "s", "close my account", VOUCHERS[0], defer=True)
    assert deferred.policy.about == "open"
    page.goto(f"{site.url}#view=overview")
    for label in ("Answered", "Deferred"):
        expect(page.locator(".headline", has_text=label)).to_contain_text("50%")
    page.get_by_role("link", name="left to the model").click()
    page.locator(".conversation").click()
    expect(page.locator(".about")).to_contain_text("Left to the model: 1 of 2 turns.")
    expect(page.locator(".step .badge").last).to_have_text("defer")
    scripts = read_scripts(save(page, tmp_path, "Save as a test case"))
    with trial_engine(Config.from_mapping(AGENT), embedder) as agent:
        assert [(turn.expected, turn.passed) for turn in play_scripts(agent, scripts)][1] == ("open", True)
    visit(page, "Review")
    expect(page.locator("#deferred")).to_contain_text("1 of the next 1 request")
    expect(page.locator("#request")).to_contain_text("left to the model")
    visit(page, "Discover")
    expect(page.locator(".group")).to_contain_text(VOUCHERS[0])

    visit(page, "Play")
    page.get_by_label("Message").fill(VOUCHERS[0])
    page.keyboard.press("Enter")
    expect(page.locator(".step .badge").last).to_have_text("hand off")
    page.get_by_label("Defer doubtful turns").check()
    expect(page.locator(".about")).to_contain_text("Left to the model: 1 of 1 turn.")
    expect(page.locator(".reply")).to_have_text("The model writes this reply.")
