"""Finding conversations."""

import random
import threading
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic import command, config

from conation import Engine
from conation.errors import InputError, NotFoundError
from conation.finding import Finder, lists, transcripts
from conation.store import summaries, word_index
from conation.store.database import MIGRATIONS, Database
from conation.store.schema import decisions
from conation.testing import FakeClock
from tests.server.support import AGENT, open_question

DAY = 86_400
MARCH = datetime(2026, 3, 1, 12, tzinfo=UTC).timestamp()


@pytest.fixture
def agent(make_engine):
    transfer = {
        "name": "transfer",
        "confirm": True,
        "examples": ["send money to my sister", "make a transfer"],
    }
    return make_engine({"goals": [*AGENT["goals"], transfer], "learning": False}, clock=FakeClock(MARCH))


@pytest.fixture
def finder(agent):
    return Finder.of(agent)


def say(engine, session, *texts, user=None, **options):
    """The reply to the last message."""
    for text in texts:
        reply = engine.settle(engine.decide(text, session=session, user=user or f"of-{session}", **options))
    return reply


def found(finder, **filters):
    sessions = [one.session for one in finder.conversations(**filters)]
    assert finder.count(**filters).count == len(sessions)
    return sessions


def test_conversations_are_found_by_what_happened(agent, finder):
    say(agent, "fine", "I lost my card", "thanks")
    agent.feedback(say(agent, "failed", "close my account"), success=False)
    say(agent, "person", "I want to talk to a human being")
    say(agent, "astray", "what will the weather be like in Peru", without=["ask"])
    say(agent, "again", "when will my card arrive", "When will my card arrive?!")
    say(agent, "unsure", "close my account", user="u")
    agent.clock.advance(7200)
    open_question(agent, session="unsure", user="u")
    agent.clock.advance(7200)
    say(agent, "unsure", "send money to my sister", user="u")
    say(agent, "elsewhere", "I want to talk to a human being", tenant="other")

    assert found(finder) == ["unsure", "again", "astray", "person", "failed", "fine"]
    assert finder.conversations()[-1].marks == []
    assert found(finder, marks="negative_feedback") == ["failed"]
    assert found(finder, marks="handoff_person") == ["person"]
    assert "person" not in found(finder, marks="low_confidence")
    assert found(finder, marks=["handoff", "handoff_out_of_scope"]) == ["astray"]
    assert "again" in found(finder, marks="repeated")
    assert found(finder, marks=["many_questions", "low_confidence"]) == ["unsure"]
    assert found(finder, goal="close_account") == ["unsure", "failed"]
    assert found(finder, goal="close_account", marks="negative_feedback") == ["failed"]
    assert found(finder, goal="close") == []
    assert found(finder, user="u") == ["unsure"]
    assert found(finder, tenant="other") == ["elsewhere"]


@pytest.mark.parametrize("common", [0, word_index.COMMON])
def test_a_search_finds_whole_words_in_any_script(agent, finder, monkeypatch, common):
    monkeypatch.setattr(word_index, "COMMON", common)
    said = {
        "book": "मेरी किताब खो गई",
        "talk": "बात कितनी है",
        "dane": "Søren Łukasz",
        "card": "카드를 잃었어요",
    }
    for session, text in said.items():
        say(agent, session, text, user="Bjørn" if session == "talk" else "u")
    wanted = {
        "किताब": "book",
        "बात": "talk",
        "soren lukasz": "dane",
        "SØREN": "dane",
        "bjorn": "talk",
        "카드": "card",
    }
    assert {search: found(finder, search=search) for search in wanted} == {k: [v] for k, v in wanted.items()}


@pytest.mark.parametrize("common", [0, word_index.COMMON])
def test_a_search_finds_parts_of_ids_and_words(agent, finder, monkeypatch, common):
    monkeypatch.setattr(word_index, "COMMON", common)
    first = say(agent, "WEB-8F3k-2291", "I lost my card at the Café Zürich", user="Émile@example.com")
    say(agent, "app_100%", "my card was stolen", "我的卡丢了\0", user="Pat Doe")
    say(agent, "WEB-8F3k-2291", "I lost my card at the Café Zürich", tenant="other")
    web, app = ["WEB-8F3k-2291"], ["app_100%"]
    for search, sessions in {
        "8f3K": web,
        "ÉMILE@": web,
        " pat d ": app,
        "%": app,
        "_": app,
        "zurich CAFE": web,
        "stole": app,
        "丢了": app,
        "card": app + web,
        "stolen zürich": [],
        first.id: web,
        first.id[:6].upper(): web,
        first.id[20:30]: web,
        "'\" OR * NEAR( & | ! :* \\": [],
    }.items():
        assert found(finder, search=search) == sessions, search
    assert finder.conversations(search=first.id[:6])[0].decision == first.id
    assert found(finder, search=first.id, tenant="other") == []
    assert found(finder, search="card", goal="close_account") == []


def test_pages_cover_every_conversation_once(agent, finder, monkeypatch):
    monkeypatch.setattr(summaries, "BATCH", 4)
    monkeypatch.setattr(lists, "MAX_COUNTED_MATCHES", 8)
    names = [f"card-{number}" if number % 2 else f"s{number}" for number in range(11)]
    for name in names:
        say(agent, name, "close my account" if "card" in name else "I lost my card")
    for filters in ({}, {"search": "card"}):
        seen, before = [], None
        while page := finder.conversations(last=3, before=before, **filters):
            seen, before = seen + [one.session for one in page], page[-1].sequence
        assert seen == names[::-1]
    assert dict(finder.count(search="card")) == {"count": 8, "is_capped": True, "is_current": True}


def test_the_overview_prices_outcomes_by_day_and_goal(make_engine):
    goals = [{**goal, "stakes": 2} if goal["name"] == "close_account" else goal for goal in AGENT["goals"]]
    agent = make_engine({"goals": goals, "learning": False}, clock=FakeClock(MARCH))
    finder, wrong = Finder.of(agent), say(agent, "a", "close my account")
    say(agent, "b", "I lost my card")
    assert finder.overview().total.cost == 0
    agent.clock.advance(2 * DAY)
    agent.feedback(wrong, success=False)
    say(agent, "b", "I want to talk to a human being")
    say(agent, "c", "what will the weather be like in Peru", without=["ask"])
    seen = finder.overview()
    assert [(day.day.day, day.conversations, day.cost) for day in seen.days] == [(1, 2, 20), (3, 1, 4)]
    assert dict(seen.total) == {
        "deferred": 0,
        "answered": 1,
        "wrong": 1,
        "asked": 0,
        "handed_off": 1,
        "out_of_scope": 1,
        "cost": 24,
    }
    assert (seen.goals[0].goal, seen.goals[0].cost) == ("close_account", 20)
    assert (seen.conversations, seen.marks["handoff"], seen.marks["negative_feedback"]) == (3, 2, 1)
    assert finder.overview(since=date(2026, 3, 2)).total.cost == 4
    assert found(finder, since=date(2026, 3, 3)) == ["c", "b"]
    assert found(finder, until=date(2026, 3, 1)) == ["b", "a"]

    agent.feedback(wrong, success=True)
    assert (finder.overview().total.cost, found(finder, marks="negative_feedback")) == (4, [])


def test_forget_prune_and_export_cover_the_summaries(agent, finder):
    say(agent, "gone", "I lost my card in Xanaduvia", user="leaver")
    say(agent, "long", "I lost my card in Quexlington", user="stayer")
    agent.clock.advance(DAY)
    say(agent, "long", "close my account", user="stayer")
    assert found(finder, search="xanaduvia") == ["gone"]
    assert "xanaduvia" in agent.export(user="leaver")["summaries"][0]["words"]

    say(agent, "gone", "close my account", user="leaver")  # still queued
    agent.forget(user="leaver")
    assert (found(finder), agent.export(user="leaver")["summaries"]) == (["long"], [])
    assert finder.overview().total.answered == 2
    if (database := agent.store.database).is_sqlite:
        path = Path(database.url.database)
        assert not any(b"anaduvia" in file.read_bytes() for file in path.parent.glob(f"{path.name}*"))

    agent.prune(before=datetime.fromtimestamp(MARCH + 1, UTC))
    assert found(finder, search="quexlington") == []
    (left,) = finder.conversations(search="account")
    assert (left.turns, left.opening, left.goals) == (1, "close my account", ["close_account"])
    assert [day.day.day for day in finder.overview().days] == [2]


def test_workers_that_index_at_once_count_each_decision_once(agent, make_engine, monkeypatch):
    monkeypatch.setattr(summaries, "BATCH", 3)
    stopping, chance = threading.Event(), random.Random(0)

    def index(engine):
        while not stopping.wait(0.001):
            engine.store.summaries.catch_up()

    threads = [threading.Thread(target=index, args=[engine]) for engine in (agent, make_engine(AGENT))]
    for thread in threads:
        thread.start()
    try:
        for _ in range(60):
            name = f"s{chance.randrange(8)}"
            reply = say(agent, name, chance.choice(["I lost my card", "close my account"]))
            if chance.random() < 0.3:
                agent.feedback(reply, success=False)
            if chance.random() < 0.1:
                agent.forget(user=f"of-{name}")
    finally:
        stopping.set()
        for thread in threads:
            thread.join()
    answers = [logged for logged in agent.history(last=1000) if logged.decision.policy.action == "answer"]
    total = Finder.of(agent).overview().total
    assert (total.answered + total.wrong, total.wrong) == (
        len(answers),
        sum(bool(a.feedback) for a in answers),
    )


def test_decisions_from_before_the_summaries_are_indexed(database_url, embedder, make_engine, monkeypatch):
    with Engine({**AGENT, "database": "sqlite://"}, embedder=embedder) as earlier:
        earlier.feedback(say(earlier, "old", "I lost my card", "close my account"), success=False)
        with earlier.store.database.read() as connection:
            rows = [dict(row) for row in connection.execute(decisions.select()).mappings()]
    rows.insert(0, {**rows[0], "sequence": 0, "id": "damaged", "decision": "{}"})
    database, settings = Database(database_url, Path()), config.Config()
    settings.set_main_option("script_location", str(MIGRATIONS))
    with database.migration() as connection:
        settings.attributes.update(connection=connection, version_table="conation_migrations_core")
        command.upgrade(settings, "0002")
        connection.execute(sa.insert(decisions), rows)
    database.close()

    monkeypatch.setattr(summaries, "BATCH", 1)
    engine = make_engine(AGENT)
    assert not Finder.of(engine, patience=0).count().is_current
    with Finder.open(engine.config) as finder:
        assert found(finder, marks="negative_feedback", search="lost") == ["old"]


def test_a_transcript_holds_the_decisions_around_one(agent, finder, monkeypatch):
    monkeypatch.setattr(transcripts, "STRETCH", 4)
    for _ in range(5):
        say(agent, "long", "I lost my card", "close my account")
    ids = [logged.decision.id for logged in agent.history(session="long")]
    for wanted, start, earlier, later in ((None, len(ids) - 4, ids[-5], None), (ids[4], 2, ids[1], ids[6])):
        read = finder.transcript(session="long", decision=wanted)
        assert [entry.decision.id for entry in read.entries] == ids[start : start + 4]
        assert (read.user, read.earlier, read.later) == ("of-long", earlier, later)
    for wrong in (
        {"session": "x"},
        {"decision": ids[0], "session": "x"},
        {"decision": ids[0], "tenant": "x"},
    ):
        with pytest.raises(NotFoundError):
            finder.transcript(**wrong)


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_bad_filters_are_named(finder):
    for filters, words in [
        ({"marks": ["angry"]}, "marks.0: got 'angry'"),
        ({"mark": "handoff"}, "marks"),
        ({"since": "last week"}, "since: got 'last week'"),
        ({"search": "x" * 300}, "search"),
        ({"last": 0}, "last: got 0"),
    ]:
        with pytest.raises(InputError, match=words):
            finder.conversations(**filters)
