"""Summaries of conversations, by which they are found and counted. Every stored decision is queued for them.

Release 0.2.0 could be interrupted between two of these statements on SQLite, so each may have run before.
"""

from functools import partial
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

QUEUE = "INSERT INTO conation_unsummarised (sequence) VALUES (NEW.sequence)"
BODY = f"BEGIN {QUEUE}; END"
SQLITE = [
    f"CREATE TRIGGER IF NOT EXISTS conation_decided AFTER INSERT ON conation_decisions {BODY}",
    f"CREATE TRIGGER IF NOT EXISTS conation_rated AFTER UPDATE OF feedback ON conation_decisions {BODY}",
    "CREATE VIRTUAL TABLE IF NOT EXISTS conation_words USING fts5(words, content=conation_summary_details, "
    "content_rowid=latest, detail=none, columnsize=0, tokenize=ascii)",
]
POSTGRESQL = [
    "CREATE FUNCTION conation_queue_summary() RETURNS trigger LANGUAGE plpgsql "
    f"AS 'BEGIN {QUEUE}; RETURN NULL; END'",
    "CREATE TRIGGER conation_decided AFTER INSERT OR UPDATE OF feedback ON conation_decisions "
    "FOR EACH ROW EXECUTE FUNCTION conation_queue_summary()",
    "CREATE INDEX conation_words ON conation_summary_details "
    "USING gin (array_to_tsvector(string_to_array(words, ' ')))",
]


def required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def upgrade() -> None:
    create_table = partial(op.create_table, if_not_exists=True)
    create_index = partial(op.create_index, if_not_exists=True)
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    create_table(
        "conation_unsummarised",
        sa.Column("place", serial, primary_key=True),
        *required(sa.BigInteger, "sequence"),
        sqlite_autoincrement=True,
    )
    create_table(
        "conation_summaries",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("latest", sa.BigInteger, primary_key=True, autoincrement=False),
        *required(sa.Text, "ids", "goals"),
        *required(sa.Integer, "marks"),
        *required(sa.Double, "started_at", "updated_at"),
        *required(sa.Text, "session", "user"),
        sqlite_with_rowid=False,
    )
    create_index(
        "conation_summaries_marks", "conation_summaries", ["tenant", "marks", "started_at", "updated_at"]
    )
    create_index("conation_summaries_user", "conation_summaries", ["tenant", "user"])
    create_index("conation_summaries_session", "conation_summaries", ["tenant", "session"], unique=True)
    create_table(
        "conation_summary_details",
        sa.Column("latest", serial, primary_key=True, autoincrement=False),
        *required(sa.Text, "opening", "words", "steps"),
    )
    create_table(
        "conation_daily_totals",
        sa.Column("tenant", sa.Text, primary_key=True),
        sa.Column("day", sa.Integer, primary_key=True, autoincrement=False),
        sa.Column("goal", sa.Text, primary_key=True),
        *required(sa.Integer, "conversations", "answered", "wrong", "asked", "handed_off", "out_of_scope"),
        sqlite_with_rowid=False,
    )
    for statement in SQLITE if op.get_bind().dialect.name == "sqlite" else POSTGRESQL:
        op.execute(statement)
    op.execute(
        "INSERT INTO conation_unsummarised (sequence) SELECT sequence FROM conation_decisions ORDER BY sequence"
    )
