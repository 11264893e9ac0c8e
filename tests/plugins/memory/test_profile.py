"""What is known of a user, in the prompt and in the belief about their goal."""

from datetime import UTC, datetime

import pytest

from conation.plugin import Plugin, hookimpl
from conation.replies import stock_reply, system_prompt
from conation_plugins.memory import MemoryPlugin
from conation_plugins.memory.library import Library

on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def say(engine, text, session="s", user="u1"):
    return engine.settle(engine.decide(text, session=session, user=user))


def prompt(engine, text, session="later", user="u1"):
    return system_prompt(engine.config, say(engine, text, session, user))


def test_a_stated_fact_is_in_every_prompt_on_any_worker_until_its_user_is_forgotten(make_engine):
    one, other = make_engine(), make_engine()
    say(one, "remember that I prefer aisle seats")
    say(one, "Hi. I'm allergic to sesame, can you book me a taxi?")
    say(one, "I lost my ticket")
    for text in ("pick a seat for me", "suggest a snack", "hello"):
        said = {fact.text for fact in say(other, text, "later").guidance.profile}
        assert said == {"remember that I prefer aisle seats", "I'm allergic to sesame"}
    assert "aisle" not in prompt(other, "pick a seat for me", "stranger", "u2")
    one.forget(user="u1")
    assert "aisle" not in prompt(other, "pick a seat for me")


@on_sqlite
@pytest.mark.parametrize("config", [{"learning": False}, {"plugins": {"memory": {"profile": 0}}}])
def test_nothing_stated_is_kept_when_that_is_off(make_engine, config):
    engine = make_engine(config)
    say(engine, "I'm allergic to sesame")
    assert say(engine, "suggest a snack", "later").guidance.profile == []


@on_sqlite
def test_the_profile_is_bounded_and_an_old_allergy_keeps_its_place(make_engine):
    engine = make_engine()
    engine.remember("I am allergic to peanuts", user="u1", at=datetime(2020, 1, 1, tzinfo=UTC))
    for number in range(100):
        engine.remember(f"I like the novels of author number {number}", user="u1")
    profile = say(engine, "suggest a snack").guidance.profile
    assert (len(profile), profile[-1].text) == (8, "I am allergic to peanuts")


@on_sqlite
def test_memories_are_dated_and_the_newer_comes_first(make_engine):
    engine = make_engine()
    engine.remember("Mushrooms put me off these days", user="u1", at=datetime(2026, 3, 1, tzinfo=UTC))
    engine.remember("I like mushrooms", user="u1", at=datetime(2024, 3, 1, tzinfo=UTC))
    written = prompt(engine, "do I like mushrooms?")
    assert written.index('2026-03-01", "text": "Mushrooms') < written.index('2024-03-01", "text": "I like')


@on_sqlite
def test_a_move_replaces_the_old_home_and_a_second_order_replaces_nothing(make_engine):
    engine = make_engine()
    for text in ("I live in Leeds", "actually I moved to York last month"):
        say(engine, text)
    for number in (1001, 1002):
        engine.remember(f"My order number is {number}", user="u1")
    engine.tick()
    decision = say(engine, "where do I live?", "later")
    assert "York" in decision.guidance.passages[0].text
    assert "Leeds" not in system_prompt(engine.config, decision)
    found = engine.recall("my order number", user="u1", k=2)
    assert {memory.text[-4:] for memory in found} == {"1001", "1002"}


@on_sqlite
@pytest.mark.parametrize(
    ("said", "asked"),
    [
        ("The frame size is 54cm", "Frame size I gave earlier, again please"),
        ("My loyalty code is ZK-4410", "use the loyalty code from last time"),
    ],
)
def test_workers_agree_on_what_was_just_said(make_engine, said, asked):
    heard, other = make_engine(), make_engine()
    say(heard, said)
    for engine, session in ((other, "a"), (heard, "b")):
        assert [passage.text for passage in say(engine, asked, session).guidance.passages] == [said]


@on_sqlite
@pytest.mark.parametrize(
    ("fact", "text", "likely"),
    [
        ("I like tea", "unblock my card", {"debit", "credit"}),
        ("I don't have a credit card", "unblock my card", {"debit"}),
        ("I only have a credit card", "unblock my card", {"credit"}),
        ("I don't have a credit card", "unblock my credit card", {"debit", "credit"}),
    ],
)
def test_a_fact_settles_a_doubt_that_the_message_leaves(make_engine, fact, text, likely):
    names = ("unblock_debit_card", "unblock_credit_card")

    class Torn(Plugin):
        @hookimpl
        def classify(self):
            return dict.fromkeys(names, 0.5)

    engine = make_engine({"goals": [{"name": n, "examples": [n], "tool": n} for n in names]}, plugins=[Torn])
    engine.remember(fact, user="u1")
    decision = say(engine, text)
    assert {name.split("_")[1] for name, p in decision.beliefs.goals.items() if p > 0.15} == likely
    assert likely != {"debit"} or names[1] not in decision.policy.options


@pytest.mark.parametrize("database_url", ["postgres"], indirect=True)
def test_postgresql_searches_many_memories_until_they_are_loaded(make_engine, monkeypatch):
    writer = make_engine()
    for text in ("I am allergic to peanuts", "I live in Leeds", "I moved to York", "Order 48213 was late"):
        writer.remember(text, user="u1", id=text)
    writer.plugin(MemoryPlugin).rest(user="u1")
    for number in range(30):
        writer.remember(f"Order {number + 48300} was late", user="u1")
    for name, value in {"LARGE": 10, "NEAREST": 2, "LATEST": 2, "LOAD_AFTER_SECONDS": 600}.items():
        monkeypatch.setattr(f"conation_plugins.memory.library.{name}", value)
    cold = make_engine()
    loaded, load = [], Library.load
    monkeypatch.setattr(Library, "load", lambda *arguments: loaded.append(True) or load(*arguments))
    assert cold.recall("where do I live?", user="u1", k=2)[0].id == "I moved to York"
    assert cold.recall("late order 48213", user="u1", k=1)[0].id == "Order 48213 was late"
    decision = say(cold, "which city do I live in?")
    assert [passage.id for passage in decision.guidance.passages] == ["I moved to York"]
    assert "peanuts" in system_prompt(cold.config, decision)
    assert not loaded
    monkeypatch.setattr("conation_plugins.memory.library.LOAD_AFTER_SECONDS", 0)
    cold.recall("orders", user="u1")
    assert cold.runner.background.wait(60)
    assert loaded


@on_sqlite
def test_a_fact_about_oneself_is_acknowledged_and_a_request_is_still_served(make_engine):
    goals = {
        "exchange": ["I want to exchange my tent", "swap this for another size", "exchange an item"],
        "track": ["where is my order", "track my parcel", "has my delivery shipped"],
    }
    engine = make_engine({"goals": [{"name": name, "examples": texts} for name, texts in goals.items()]})
    for fact in ("remember that I use a wheelchair", "My daughter has a nut allergy", "I live in Bristol"):
        assert stock_reply(engine.config, say(engine, fact, fact)) == engine.config.replies.noted
        assert say(engine, "track my parcel", fact).policy.goal == "track"
    assert say(engine, "I'm diabetic. Can you fix my laptop?", "other").policy.action == "handoff"
    assert say(engine, "Just get me a manager", "person").policy.about == "person"
    assert "manager" not in prompt(engine, "track my parcel")
