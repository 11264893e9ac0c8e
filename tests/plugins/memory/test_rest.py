from datetime import UTC, datetime

import pytest

from conation.reading.words import count_tokens
from conation_plugins.memory import MemoryPlugin

CHATTER = "The weather was mild and the afternoon went by as such afternoons do, without much to report. " * 2
SMALL = {"limits": {"context_tokens": 400}}


def recalled(engine, query, k=10):
    return [memory.id for memory in engine.recall(query, user="u1", k=k)]


def remember(engine, **facts):
    for id, text in facts.items():
        engine.remember(text, user="u1", id=id)


def idle(engine):
    engine.decide("what's up?", session="idle", user="u1")
    return [decision.policy.action for decision in engine.tick()]


def talk_until_reflection(engine):
    engine.decide("My booking reference is QX4471.", session="s", user="u1")
    for number in range(30):
        decision = engine.decide(f"{CHATTER}{'Well. ' * number}", session="s", user="u1")
        if decision.policy.action == "reflect":
            return engine.perform(decision)
    pytest.fail("The agent never reflected.")


@pytest.mark.parametrize(("load", "action"), [(0.2, "answer"), (0.9, "reflect")])
def test_load_flips_an_answer_to_a_reflection(make_engine, load, action):
    decision = make_engine().decide("Name a river", session="s", user="u1", affect={"load": load})
    assert decision.policy.action == action


@pytest.mark.parametrize(("second", "reflects"), [("I was born in York", False), ("I moved to York", True)])
def test_an_outdated_fact_flips_waiting_to_a_reflection(make_engine, second, reflects):
    engine = make_engine()
    remember(engine, first="I live in Leeds", second=second)
    assert ("reflect" in idle(engine)) == reflects


@pytest.mark.parametrize(("facts", "wanders"), [({}, False), ({"home": "I live in Leeds"}, True)])
def test_something_to_link_flips_waiting_to_wandering(make_engine, facts, wanders):
    engine = make_engine()
    remember(engine, **facts)
    assert ("wander" in idle(engine)) == wanders
    assert engine.tick() == []


def test_the_newer_fact_supersedes_whichever_was_stored_first(make_engine):
    engine = make_engine()
    engine.remember("I moved to York", user="u1", id="york", at=datetime(2024, 1, 1, tzinfo=UTC))
    engine.remember("I live in Leeds", user="u1", id="leeds", at=datetime(2020, 1, 1, tzinfo=UTC))
    assert recalled(engine, "where do I live?") == ["leeds", "york"]
    idle(engine)
    assert recalled(engine, "where do I live?") == recalled(make_engine(), "where do I live?") == ["york"]
    assert recalled(engine, "where did I live before?") == ["york", "leeds"]


def test_something_said_in_passing_never_hides_a_stored_fact(make_engine):
    engine = make_engine()
    engine.remember("I live in Leeds", user="u1")
    engine.decide("I moved to Premium", session="s", user="u1")
    engine.tick()
    assert "I live in Leeds" in [found.text for found in engine.recall("where do I live?", user="u1")]


def test_duplicates_merge_and_come_back_if_the_survivor_is_rewritten(make_engine):
    engine = make_engine()
    remember(
        engine, a="I'm allergic to peanuts.", b="i am allergic to peanuts", c="I am allergic to shellfish"
    )
    assert engine.plugin(MemoryPlugin).rest(user="u1")["merged"] == 1
    assert sorted(recalled(engine, "allergies")) == ["b", "c"]
    remember(engine, b="I play the cello")
    assert (
        sorted(recalled(engine, "allergies"))
        == sorted(recalled(make_engine(), "allergies"))
        == ["a", "b", "c"]
    )


def test_the_same_words_on_two_days_are_two_events(make_engine):
    engine = make_engine()
    for day in (1, 2):
        engine.remember("I ran 5 km today", user="u1", at=datetime(2024, 1, day, tzinfo=UTC))
    engine.plugin(MemoryPlugin).rest(user="u1")
    assert len(recalled(engine, "running")) == 2


def test_searches_follow_the_links_that_wandering_made(make_engine):
    engine = make_engine()
    facts = {
        "sister": "My sister is Joanna Reed",
        "diet": "Joanna Reed cannot eat gluten",
        "car": "My car is blue",
    }
    for year, (id, text) in enumerate(facts.items(), 2020):
        engine.remember(text, user="u1", id=id, at=datetime(year, 1, 1, tzinfo=UTC))

    def passages(session):
        answer = engine.settle(engine.decide("what gift would my sister like?", session=session, user="u1"))
        return [passage.id for passage in answer.guidance.passages]

    assert passages("before") == ["sister"]
    engine.tick()
    assert passages("after") == ["sister", "diet"]


def test_reflection_sets_a_budget_and_a_summary_that_last(make_engine):
    engine = make_engine(SMALL)
    answer = talk_until_reflection(engine)
    later = engine.settle(engine.decide("Name a river", session="s", user="u1"))
    for guidance in (answer.guidance, later.guidance):
        assert guidance.token_budget == 400
        assert "QX4471" in guidance.summary
        assert count_tokens(guidance.summary) <= 62
    assert engine.history(session="s")[0].decision.message == "My booking reference is QX4471."
    assert engine.decide("Name a river", session="other", user="u1").guidance.summary is None


def summary_now(engine):
    return engine.decide("Name a river", session="s", user="u1", commit=False).guidance.summary


def test_a_model_improves_the_summary_even_after_a_restart(make_engine):
    prompts = []
    first = make_engine(SMALL, llm=lambda prompt: prompts.append(prompt))
    talk_until_reflection(first)
    first.close()
    assert prompts == []
    second = make_engine(SMALL, llm=lambda prompt: "Booking QX4471." if "QX4471" in prompt else "[]")
    second.plugin(MemoryPlugin).flush()
    assert summary_now(second) == "Booking QX4471."


@pytest.mark.parametrize("llm", [lambda _: 1 / 0, lambda _: " ", lambda _: "word " * 500])
def test_a_failed_summary_changes_nothing_and_is_reported(make_engine, llm, monkeypatch):
    monkeypatch.setattr("conation_plugins.memory.upkeep.QUIET_SECONDS", 600)
    engine = make_engine(SMALL, llm=llm)
    before, memory = talk_until_reflection(engine).guidance.summary, engine.plugin(MemoryPlugin)
    assert [bool(memory.flush()) for _ in range(4)] == [True, True, True, False]
    assert summary_now(engine) == before
    assert memory.failures[0].hook == "upkeep"


def test_a_user_forgotten_while_the_model_writes_stays_forgotten(make_engine):
    engine = make_engine(SMALL, llm=lambda _: engine.forget(user="u1") or "[] Booking QX4471.")
    talk_until_reflection(engine)
    engine.plugin(MemoryPlugin).flush()
    assert engine.export(user="u1")["records"] == []


def test_a_model_supersedes_what_the_rules_cannot(make_engine):
    engine = make_engine(llm=lambda prompt: "Pair [0].")
    remember(
        engine, old="I drive a Skoda", new="I sold the Skoda and drive a Ford", other="Parking is in bay 4"
    )
    engine.plugin(MemoryPlugin).rest(user="u1")
    assert engine.plugin(MemoryPlugin).failures == []
    answer = engine.settle(engine.decide("which car do I drive?", session="s", user="u1"))
    assert [passage.id for passage in answer.guidance.passages] == ["new"]


def test_the_gate_learns_what_is_useful_and_deep_search_finds_the_rest(make_engine):
    engine = make_engine({"disabled": ["reflect"]})
    memory = engine.plugin(MemoryPlugin)

    def teach(user):
        for n in range(30):
            engine.decide(
                f"I visited my cousin in Town{n} last year for {n} days.", session=f"{user}{n}", user=user
            )
            engine.decide(f"Haha, nice one{'!' * n}", session=f"{user}{n}", user=user)
        assert {episode.verdict for episode in memory.episodes(user=user)} == {
            "held"
        }  # whatever others taught
        memory.credit([e.id for e in memory.episodes(user=user) if "cousin" in e.text], user=user)
        assert memory.rest(user=user)["revoted"] == 60

    for user in ("u1", "bo", "cy"):
        teach(user)
    said = ["I joined my aunt in Bath last week for 3 days.", "Ooh, we adore zebras!"]
    for text in said:
        engine.decide(text, session="new", user="u2")
    engine.remember("Haha, nice one!", user="u2", id="explicit")
    assert [episode.verdict for episode in memory.episodes(user="u2")] == ["committed", "archived"]
    assert {m.text for m in engine.recall("zebras", user="u2")} == {said[0], "Haha, nice one!"}
    assert memory.search("zebras", user="u2", deep=True)[0].text == said[1]
    assert engine.decide("do I adore zebras?", session="next", user="u2").policy.arguments["deep"]

    engine.forget(user="u1")
    assert {episode.score for episode in memory.episodes(user="u2")} == {0.5}


def test_an_outlier_is_held_and_flagged_until_a_revote(make_engine):
    engine = make_engine({"disabled": ["reflect"]})
    memory = engine.plugin(MemoryPlugin)
    for n in range(110):
        engine.decide(f"Parcel {n} arrived{' at my door' * (n % 2)}.", session="s", user="u1")
    memory.credit([e.id for e in memory.episodes(user="u1") if "door" in e.text], user="u1")
    memory.flush()
    for text in ("Parcel 57 arrived.", "Photosynthesis needs light."):
        engine.decide(text, session="s", user="u1")
    assert [(e.outlier, e.verdict) for e in memory.episodes(user="u1")[-2:]] == [
        (False, "archived"),
        (True, "held"),
    ]
    memory.rest(user="u1")
    last = memory.episodes(user="u1")[-1]
    assert (last.outlier, last.verdict) == (False, "archived")
