"""A plugin's own Alembic revisions, as docs/plugins.md describes them."""

import sqlalchemy as sa

from conation.plugin import Plugin

REVISION = """
import sqlalchemy as sa
from alembic import op

revision, down_revision = {!r}, {!r}

def upgrade():
    op.{}
"""


def test_a_later_release_migrates_its_table_and_keeps_the_rows(make_engine, tmp_path):
    (folder := tmp_path / "revisions").mkdir()

    def release(revision, parent, change, *columns):
        (folder / f"{revision}.py").write_text(REVISION.format(revision, parent, change))
        table = sa.Table("notes", sa.MetaData(), *(sa.Column(name, sa.Text) for name in columns))
        plugin = type(
            "Notes", (Plugin,), {"name": "my-notes", "tables": table.metadata, "migrations": folder}
        )
        return make_engine(plugins=[plugin]), table

    create = 'create_table("notes", sa.Column("tenant", sa.Text), sa.Column("user", sa.Text))'
    engine, table = release("first", None, create, "tenant", "user")
    with engine.store.transaction() as transaction:
        transaction.connection.execute(table.insert(), {"tenant": "default", "user": "u"})

    add = 'add_column("notes", sa.Column("mood", sa.Text, server_default="calm"))'
    engine, _ = release("second", "first", add, "tenant", "user", "mood")
    assert engine.export(user="u")["notes"] == [{"tenant": "default", "user": "u", "mood": "calm"}]
    engine.forget(user="u")
    assert engine.export(user="u")["notes"] == []
