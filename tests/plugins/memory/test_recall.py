import json
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from conation.errors import InputError
from conation_plugins.memory import MemoryPlugin

FACTS = {"home": "I live in Leeds", "pet": "My dog is called Rex", "food": "I am allergic to peanuts"}


def ids(memories):
    return [memory.id for memory in memories]


def filled(engine, user="u1", **options):
    for id, text in FACTS.items():
        engine.remember(text, user=user, id=id, **options)
    return engine


def test_recall_ranks_by_meaning_and_keeps_the_time(make_engine):
    at = datetime(1965, 3, 4, 5, 6, tzinfo=UTC)
    found = filled(make_engine(), at=at).recall("what's my pet's name?", user="u1", k=2)
    assert (found[0].id, found[0].text, found[0].at, len(found)) == ("pet", FACTS["pet"], at, 2)
    assert found[0].score > found[1].score


def test_recall_tells_apart_numbers_and_words_that_the_embedder_cannot(make_engine):
    engine = make_engine()
    facts = {f"order {n}": f"Order {n} was delivered." for n in range(48210, 48230)}
    facts |= {"बिल्ली": "मेरी बिल्ली का नाम मीरा है", "दिल्ली": "मैं दिल्ली में रहता हूँ"}
    for query, fact in facts.items():
        engine.remember(fact, user="u1", id=query)
    assert [engine.recall(query, user="u1")[0].id for query in facts] == list(facts)


def test_memories_belong_to_one_user_and_tenant(make_engine):
    engine = filled(make_engine())
    assert engine.recall("where do I live?", user="u2") == []
    assert engine.recall("where do I live?", user="u1", tenant="other") == []
    assert engine.decide("where do I live?", session="s", user="u2").policy.action == "answer"


def test_another_engine_sees_a_replacement_and_a_forget_at_once(make_engine):
    one, other = filled(make_engine()), make_engine()
    assert other.recall("where do I live?", user="u1")[0].text == "I live in Leeds"
    one.remember("I live in York", user="u1", id="home")
    assert [m.text for m in other.recall("Leeds", user="u1") if m.id == "home"] == ["I live in York"]
    one.forget(user="u1")
    assert other.recall("where do I live?", user="u1") == []


def test_export_shows_everything_and_forget_leaves_nothing(make_engine):
    engine = filled(filled(make_engine()), user="u2")
    engine.decide("My sister is called Joanna", session="a", user="u1")
    answer = engine.settle(engine.decide("what is my sister's name?", session="b", user="u1"))
    engine.feedback(answer, success=True)
    topics = {record["topic"] for record in engine.export(user="u1")["records"]}
    assert topics >= {"memory.items", "memory.outcomes", "memory.uses"}
    engine.decide("I also keep bees", session="a", user="u1")
    engine.forget(user="u1")
    assert engine.plugin(MemoryPlugin).flush() == []
    assert not any(engine.export(user="u1")[part] for part in ("records", "decisions", "sessions"))
    assert len(engine.recall("anything", user="u2")) == 3


def test_a_forget_during_upkeep_brings_nothing_back(make_engine, embedder):
    class Forgetful:
        embed_query = staticmethod(embedder.embed_query)

        def embed_documents(self, texts):
            if "I keep bees" in texts:
                first.forget(user="u1")
            return embedder.embed_documents(texts)

    first, second = make_engine({"learning": False}), make_engine(embedder=Forgetful())
    first.decide("I keep bees", session="s", user="u1")
    assert second.plugin(MemoryPlugin).flush() == []
    assert second.export(user="u1")["records"] == []


def test_episodes_survive_a_killed_process(make_engine, database_url):
    script = (
        f"import os; from conation import Engine; engine = Engine({json.dumps({'database': database_url})});"
        "engine.decide('I keep bees', session='s', user='u1'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    engine = make_engine()
    engine.tick()
    assert [memory.text for memory in engine.recall("my hobby", user="u1")] == ["I keep bees"]


@pytest.mark.parametrize("config", [{"learning": False}, {"plugins": {"memory": {"episodes": False}}}])
def test_episodes_can_be_turned_off(make_engine, config):
    engine = make_engine(config)
    engine.decide("I keep bees", session="s", user="u1")
    engine.tick()
    assert engine.recall("bees", user="u1") == []


def test_episodes_reach_another_engine_without_a_flush(make_engine, monkeypatch):
    monkeypatch.setattr("conation_plugins.memory.upkeep.QUIET_SECONDS", 0.02)
    one, other = make_engine(), make_engine()
    one.decide("I keep bees", session="s", user="u1")
    deadline = time.monotonic() + 20
    while not (found := other.recall("bees", user="u1")) and time.monotonic() < deadline:
        time.sleep(0.02)
    assert [memory.text for memory in found] == ["I keep bees"]


def test_a_flood_of_users_is_not_held_in_memory_and_a_tick_finds_their_episodes(make_engine, monkeypatch):
    monkeypatch.setattr("conation_plugins.memory.upkeep.MAX_USERS", 1)
    monkeypatch.setattr("conation_plugins.memory.upkeep.QUIET_SECONDS", 60)
    engine = make_engine()
    for user in ("u1", "u2"):
        engine.decide("I live in Leeds", session=user, user=user)
    assert engine.recall("Leeds", user="u2") == []
    engine.tick()
    assert [found.text for found in engine.recall("Leeds", user="u2")] == ["I live in Leeds"]


def test_threads_remember_and_recall_at_once(make_engine):
    engine = make_engine()

    def work(number):
        engine.remember(f"Locker {number} holds my boots", user="u1", id=str(number))
        return str(number) in ids(engine.recall(f"locker {number}", user="u1", k=40))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(work, range(40)))


async def test_odd_text_is_kept_and_blank_text_is_refused(make_engine):
    engine = make_engine()
    for text in ("???", "a\x00b", "🐝", "word " * 15_000):
        await engine.aremember(text, user="u1", id="odd")
        assert [memory.text for memory in await engine.arecall("?", user="u1")] == [text]
    with pytest.raises(InputError, match="text"):
        engine.remember("  ", user="u1")
