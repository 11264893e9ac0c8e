from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

from conation import Engine
from conation.errors import ConfigError
from conation.plugin import Collection, Plugin, Record
from conation.store import schema
from conation.store.database import MIGRATIONS
from conation.testing import FakeEmbeddings
from tests.framework.support import BARE, WHO

NOTES, SHARED = Collection("notes", "default", "u"), Collection("notes", "default")


@dataclass
class Texts:
    by_key: dict
    folds: int
    nbytes = 100


def fold(view, records):
    return Texts(
        (view.by_key if view else {}) | {r.key: r.text for r in records}, view.folds + 1 if view else 1
    )


def test_migrations_build_the_declared_tables(engine):
    assert ScriptDirectory(str(MIGRATIONS)).get_current_head() == schema.HEAD
    with engine.store.database.read() as connection:
        options = {
            "version_table": "conation_migrations_core",
            "include_name": lambda name, *_: (
                not str(name).startswith("conation_words")
            ),  # the full-text index
        }
        context = MigrationContext.configure(connection, opts=options)
        assert compare_metadata(context, schema.metadata) == []


def test_a_database_from_a_later_release_is_refused(make_bare):
    with make_bare().store.database.write() as connection:
        connection.exec_driver_sql("UPDATE conation_migrations_core SET version_num = '9999'")
    with pytest.raises(ConfigError, match="newer release"):
        make_bare()


def test_a_file_that_is_no_database_is_left_alone(tmp_path):
    path = tmp_path / "notes.txt"
    path.write_text("shopping list\n" * 20)
    with pytest.raises(ConfigError, match="cannot read"):
        Engine({"database": f"sqlite:///{path}"})
    assert path.read_text() == "shopping list\n" * 20


def test_a_view_follows_another_engines_writes(make_bare):
    writer, reader = make_bare(), make_bare()
    assert reader.store.view(NOTES, fold) is None
    writer.store.put(NOTES, Record("a", text="one\0"))
    assert reader.store.view(NOTES, fold) is reader.store.view(NOTES, fold)
    writer.store.put(NOTES, Record("b", text="two"))
    assert reader.store.view(NOTES, fold) == Texts({"a": "one\0", "b": "two"}, folds=2)
    writer.forget(user="u")
    writer.store.put(NOTES, Record("c", text="three"))
    assert reader.store.view(NOTES, fold) == Texts({"c": "three"}, folds=1)


def test_forget_takes_a_users_share_of_shared_records(make_bare):
    engine, other = make_bare(), make_bare()
    engine.store.put(SHARED, Record("a", text="mine", user="u"), Record("b", text="theirs", user="v"))
    engine.decide("0.6", **WHO)
    assert len(other.store.view(SHARED, fold).by_key) == 2
    assert [len(engine.export(user="u")[part]) for part in ("sessions", "decisions", "records")] == [1, 1, 1]
    engine.forget(user="u")
    assert other.store.view(SHARED, fold).by_key == {"b": "theirs"}
    assert not any(engine.export(user="u")[part] for part in ("sessions", "decisions", "records"))


def test_forgotten_text_leaves_the_sqlite_files(tmp_path, embedder):
    with Engine({"database": f"sqlite:///{tmp_path}/c.db", "plugins": BARE}, embedder=embedder) as engine:
        engine.decide("my code word is zanzibar", **WHO)
        engine.forget(user="u")
        assert not any(b"zanzibar" in path.read_bytes() for path in tmp_path.iterdir())


def test_locked_updates_are_never_lost(make_bare):
    stores = [make_bare().store, make_bare().store]

    def increment(number):
        with stores[number % 2].transaction() as transaction:
            transaction.lock(NOTES)
            count = transaction.get(NOTES, "n")
            transaction.put(NOTES, Record("n", {"n": count.data["n"] + 1 if count else 1}))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(increment, range(50)))
    assert stores[0].get(NOTES, "n").data == {"n": 50}


def test_another_embedder_never_sees_the_old_vectors(make_engine):
    old = make_engine({"plugins": BARE})
    old.store.put(NOTES, Record("a", text="hello there", vector=old.embedder.query("hello there")))
    for engine in (make_engine({"plugins": BARE}, embedder=FakeEmbeddings()), old):
        for _ in range(2):
            np.testing.assert_allclose(
                engine.store.records(NOTES)[0].vector, engine.embedder.query("hello there")
            )


REVISION = """
import sqlalchemy as sa
from alembic import op
revision, down_revision = "1", None
def upgrade():
    op.create_table("visits", sa.Column("tenant", sa.Text), sa.Column("user", sa.Text))
"""


def test_a_plugins_own_table_is_migrated_exported_and_forgotten(make_bare, tmp_path):
    (tmp_path / "first.py").write_text(REVISION)
    visits = sa.Table("visits", sa.MetaData(), sa.Column("tenant", sa.Text), sa.Column("user", sa.Text))
    plugin = type("Visits", (Plugin,), {"name": "visits", "tables": visits.metadata, "migrations": tmp_path})
    with make_bare(plugin).store.transaction() as transaction:
        transaction.connection.execute(visits.insert().values(tenant="default", user="u"))
    engine = make_bare(plugin)
    assert engine.export(user="u")["visits"] == [{"tenant": "default", "user": "u"}]
    engine.forget(user="u")
    assert engine.export(user="u")["visits"] == []
