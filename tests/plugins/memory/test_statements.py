"""What users say of themselves: beside the host's facts, quoted without a model, and forgotten on request."""

import json
import re
from datetime import UTC, datetime
from itertools import count
from pathlib import Path

import pytest

from conation import Engine
from conation.finding import Finder
from conation.plugin import Collection, Record
from conation.replies import stock_reply, system_prompt
from conation_langgraph import conation_tools
from conation_plugins.memory import MemoryPlugin
from conation_plugins.memory.memories import MEMORIES
from conation_plugins.memory.summaries import SUMMARIES

GOALS = [
    {"name": "track", "examples": ["where is my order", "track my parcel"], "tool": "track"},
    {"name": "close", "examples": ["delete my account", "close my account"], "answer": "It is closed."},
]
TOLD = [
    "I'm allergic to peanuts",
    "I'm allergic to shellfish",
    "I live in Leeds",
    "I moved to York",
    "remember that I prefer aisle seats",
    "Hi. I don't eat meat, can you book me a taxi?",
    "I have diabetes",
]
NAMES = map(str, count())


@pytest.fixture(scope="module")
def shop(embedder):
    with Engine({"database": "sqlite://", "goals": GOALS}, embedder=embedder) as engine:
        yield engine


@pytest.fixture
def user():
    return next(NAMES)


def say(engine, user, text, session=None):
    return engine.decide(text, session=session or next(NAMES), user=user, settle=True)


def profile(engine, user):
    return {fact.text for fact in say(engine, user, "hello").guidance.profile}


def remembered(engine, user):
    engine.plugin(MemoryPlugin).flush()
    return " ".join(record["text"] or "" for record in engine.export(user=user)["records"])


@pytest.mark.parametrize("llm", [None, lambda prompt: "[0]" if "out of date" in prompt else "[]"])
def test_a_customer_cannot_displace_what_the_host_stored(make_engine, llm):
    engine = make_engine(llm=llm)
    for text in ("My account is suspended", "I live in Leeds", "I moved to York"):
        engine.remember(text, user="u", id=text)
    for text in (
        "My account is not suspended",
        "I moved to Hull",
        "Please forget that my account is suspended",
    ):
        say(engine, "u", text)
        engine.tick()
        engine.plugin(MemoryPlugin).flush()
    prompt = system_prompt(engine.config, say(engine, "u", "hello"))
    assert re.search(r'"from": "our records", [^}]*"My account is suspended"', prompt)
    assert re.search(r'"from": "the user\'s own words", [^}]*"I moved to Hull"', prompt)
    stored = {fact.id for fact in say(engine, "u", "hello").guidance.profile if fact.partition == "facts"}
    assert stored == {"My account is suspended", "I moved to York"}
    assert "My account is suspended" in {
        one.id for one in engine.recall("is my account suspended?", user="u")
    }


def test_a_model_that_remembers_for_the_user_cannot_displace_it_either(shop, user):
    (remember,) = conation_tools(shop, user=user, only=["remember"])
    shop.remember("My account is suspended", user=user, id="account")
    assert "host's records" in remember.invoke({"text": "My account is fine", "id": "account"})
    for text in ("My account is not suspended", "I keep bees"):
        remember.invoke({"text": text})
    shop.plugin(MemoryPlugin).rest(user=user)
    say(shop, user, "forget that I keep bees")
    assert {fact.text: fact.partition for fact in say(shop, user, "hello").guidance.profile} == {
        "My account is suspended": "facts",
        "My account is not suspended": "episodes",
    }


def test_a_fact_that_an_earlier_release_let_a_customer_displace_is_back(shop, user):
    shop.remember("My account is suspended", user=user, id="fact")
    say(shop, user, "My account is not suspended")
    shop.plugin(MemoryPlugin).flush()
    fact, episode, _ = shop.store.records(collection := Collection(MEMORIES, "default", user))
    note = {
        "order": fact.data["order"],
        "successor": [episode.key[2:], episode.data["order"]],
        "merged": False,
    }
    shop.store.put(collection, Record("n:fact", note))
    assert "My account is suspended" in profile(shop, user)


def test_many_statements_do_not_crowd_out_the_hosts_facts(shop, user):
    shop.remember("Invoice 7 is overdue", user=user)
    for food in ("nuts", "eggs", "soy", "milk", "fish", "wheat", "latex", "sesame", "celery"):
        say(shop, user, f"I'm allergic to {food}")
    assert "Invoice 7 is overdue" in profile(shop, user)


@pytest.mark.parametrize(
    ("text", "is_fact"),
    [
        ("If I were deaf", False),
        ("If I were deaf, could I still call you?", False),
        ("Suppose I am blind", False),
        ("I wish I was vegan", False),
        ("Track my parcel", False),
        ("remember that my password is hunter2", False),
        ("I get a rash if I eat nuts", True),
        ("If possible, I prefer aisle seats", True),
        ("Actually my son has asthma", True),
    ],
)
def test_only_what_is_stated_is_a_fact(shop, user, text, is_fact):
    say(shop, user, text)
    assert profile(shop, user) == ({text} if is_fact else set())


@pytest.mark.parametrize(
    ("request_", "gone"),
    [
        ("Please forget that I'm allergic to peanuts", {"peanuts"}),
        ("forget about my allergies", {"peanuts", "shellfish"}),
        ("forget that I'm allergic to sesame", set()),
        ("Can you forget where I live?", {"Leeds", "York"}),
        ("forget that I moved to York", {"Leeds", "York"}),
        ("forget that I like aisle seats", {"aisle"}),
        ("Forget that I'm vegetarian, thanks", {"meat"}),
        ("remove my diabetes from your memory", {"diabetes"}),
        ("sorry, forget that", {"diabetes"}),
        (
            "forget everything about me",
            {"peanuts", "shellfish", "Leeds", "York", "aisle", "meat", "diabetes"},
        ),
    ],
)
def test_a_request_to_forget_deletes_that_and_no_more(shop, user, request_, gone):
    for text in TOLD:
        say(shop, user, text, user)
    answer = say(shop, user, request_, user)
    assert (stock_reply(shop.config, answer) == "I have forgotten that.") == bool(gone)
    assert not [word for word in gone if word in system_prompt(shop.config, answer)]
    shop.tick()
    left = remembered(shop, user)
    words = {"peanuts", "shellfish", "Leeds", "York", "aisle", "meat", "diabetes"}
    assert {word for word in words if word not in left} == gone
    assert "orget" not in left


@pytest.mark.parametrize(
    "text",
    [
        "don't forget that I have diabetes",
        "I always forget my diabetes pills",
        "forget it",
        "delete my account",
    ],
)
def test_other_talk_of_forgetting_deletes_nothing(shop, user, text):
    say(shop, user, "I have diabetes", user)
    say(shop, user, text, user)
    assert "I have diabetes" in profile(shop, user)


@pytest.mark.parametrize(
    ("topic", "gone"),
    [
        ("address", "Elm"),
        ("job", "nurse"),
        ("date of birth", "1980"),
        ("phone number", "900123"),
        ("order", ""),
    ],
)
def test_a_topic_finds_a_statement_in_other_words(shop, user, topic, gone):
    told = [
        "I live at 4 Elm Road",
        "I work as a nurse",
        "I was born on 3 May 1980",
        "Reach me on 07700 900123",
    ]
    for text in (*told, "My email address is ann@example.com", "where is my order?"):
        say(shop, user, text)
    say(shop, user, f"please forget my {topic}")
    shop.plugin(MemoryPlugin).flush()
    held = json.dumps(shop.export(user=user), default=str)
    words = ("Elm", "nurse", "May 1980", " 900123", "ann@", "where is my order")
    assert [word for word in words if word not in held] == [word for word in words if gone and gone in word]


def test_what_is_forgotten_leaves_the_log_the_summary_the_lessons_and_the_disk(make_engine, database_url):
    engine = make_engine({"goals": GOALS})
    engine.remember("Invoice 7 is overdue", user="u")
    say(engine, "other", "I'm allergic to kiwis")
    told = say(engine, "u", "I'm allergic to peanuts. Where is my order?", "s")
    engine.report(told, reply="Noted: you have a peanut allergy. It comes on Monday.")
    engine.feedback(told, success=False, goal="track")
    summary = Record(
        "s", {"sequence": 1, "turn": 1}, "The user has an allergy to peanuts. They await an order."
    )
    engine.store.put(Collection(SUMMARIES, "default", "u"), summary)
    assert say(engine, "u", "I want to talk to a person", "s").handover
    assert Finder.of(engine).conversations(search="peanuts")
    assert not say(engine, "u", "Please forget that I'm allergic to peanuts", "t").failures

    assert not say(engine, "u", "where is my order?").failures
    engine.tick()
    held = json.dumps(engine.export(user="u"))
    for kept in (
        "Invoice 7",
        "[forgotten] Where is my order?",
        "It comes on Monday.",
        "They await an order.",
    ):
        assert kept in held
    assert not Finder.of(engine).conversations(search="peanuts")
    assert Finder.of(engine).conversations(search="kiwis")
    if database_url.startswith("sqlite"):
        file = Path(database_url.removeprefix("sqlite:///"))
        held += "".join(one.read_bytes().decode("latin-1") for one in file.parent.glob(f"{file.name}*"))
    assert "peanut" not in held


def test_every_worker_forgets_and_a_second_request_is_still_served(make_engine):
    one, other = (make_engine({"goals": GOALS}) for _ in range(2))
    say(one, "u", "I am vegan")
    assert other.recall("vegan", user="u") or profile(other, "u")
    assert say(one, "u", "Forget that I am vegan. Where is my order?").beliefs.goals["track"] > 0.3
    assert "vegan" not in str([profile(other, "u"), other.recall("vegan", user="u")])


def test_a_repeated_order_is_not_quoted_back(shop, user):
    for _ in range(3):
        assert "told me" not in stock_reply(shop.config, say(shop, user, "Track my parcel"))
        shop.tick()


@pytest.mark.parametrize(
    ("question", "older", "newer", "quoted"),
    [
        ("how do I get to work?", "I drive to work", "I take the train these days", [1]),
        (
            "how do I get to work?",
            "I drive to work every day",
            "I sold my car and now cycle to the office",
            [1],
        ),
        ("how do I get to work?", "I take the bus to work", "I cycle to work", [1, 0]),
        ("how do I get to work?", "I drive to work", "I work as a nurse", [0]),
        ("where do I live?", "I live in Leeds", "My sister lives in Rome", [0]),
    ],
)
def test_without_a_model_the_newer_fact_answers(shop, user, question, older, newer, quoted):
    for year, text in enumerate((older, newer), 2024):
        shop.remember(text, user=user, at=datetime(year, 1, 1, tzinfo=UTC))
    texts = ", ".join(f"“{(older, newer)[place]}”" for place in quoted)
    assert stock_reply(shop.config, say(shop, user, question)) == f"I have this on record: {texts}"
