"""The conversations that an earlier release stored can be found and read."""

import re
from importlib import import_module

import sqlalchemy as sa
from alembic.migration import MigrationContext
from alembic.operations import Operations

from conation.finding import Finder
from conation.store import word_index
from tests.releases.test_releases import engine, files, release, stored_url, written  # noqa: F401


def test_every_stored_conversation_is_found(engine, written):  # noqa: F811
    finder = Finder.of(engine)
    for user, then in written["exports"].items():
        found = {one.session: one for one in finder.conversations(user=user)}
        assert set(found) == {row["session"] for row in then["decisions"]}
        for row in then["decisions"]:
            if row["feedback"] and not row["feedback"]["success"]:
                assert "negative_feedback" in found[row["session"]].marks
        for session, one in found.items():
            assert one in finder.conversations(search=one.opening)
            assert finder.transcript(session=session).user == user
    assert finder.overview().total.asked > 0


def test_words_that_an_earlier_release_cut_up_are_found_whole(database_url, make_engine, monkeypatch):
    with monkeypatch.context() as earlier, make_engine() as writer:
        earlier.setattr(word_index, "split_words", re.compile(r"\w+").findall)
        for session, text in {"hindi": "मेरी किताब", "danish": "ask søren", "plain": "hello there"}.items():
            writer.decide(text, session=session, user="u")
        assert not Finder.of(writer).conversations(search="soren")
        totals = Finder.of(writer).overview().total
    with (
        sa.create_engine(database_url, poolclass=sa.NullPool).begin() as connection,
        Operations.context(MigrationContext.configure(connection)),
    ):
        import_module("conation.store.migrations.versions.0005_whole_words").upgrade()
    finder = Finder.of(make_engine())
    for search, session in {"किताब": "hindi", "soren": "danish", "hello": "plain"}.items():
        assert [one.session for one in finder.conversations(search=search)] == [session]
    assert finder.overview().total == totals
