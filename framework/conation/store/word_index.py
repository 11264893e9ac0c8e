"""The full-text index of what users said: FTS5 on SQLite, and a GIN index, which keeps itself, on PostgreSQL."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

import sqlalchemy as sa

from conation.reading import words as reading
from conation.store.schema import summary_details

LONGEST_WORD = 40
SHORTEST_PREFIX = 4
COMMON = 10_000
"""Words in this many conversations are found sooner by reading the newest than through the index."""
_FTS = sa.table("conation_words", sa.column("conation_words"), sa.column("rowid"), sa.column("words"))
_COMMAND = _FTS.c.conation_words


def split_words(text: str) -> list[str]:
    """Decomposed, so that two Korean syllables are enough letters to find the words that they begin."""
    return [unicodedata.normalize("NFD", word[:LONGEST_WORD]) for word in reading.split_words(text)]


def matching(connection: sa.Connection, words: Sequence[str]) -> sa.FromClause:
    """The `latest` of the conversations that hold every word. One of four letters also finds longer words."""
    if connection.dialect.name == "sqlite":
        query = " ".join(f'"{word}"' + "*" * (len(word) >= SHORTEST_PREFIX) for word in words)
        return sa.select(_FTS.c.rowid.label("latest")).where(_COMMAND.op("MATCH")(query)).subquery()
    query = " & ".join(f"'{word}'" + ":*" * (len(word) >= SHORTEST_PREFIX) for word in words)
    is_match = sa.text("array_to_tsvector(string_to_array(words, ' ')) @@ CAST(:words AS tsquery)")
    found = sa.select(summary_details.c.latest).where(is_match.bindparams(words=query))
    return found.cte().prefix_with("MATERIALIZED")  # or a LIMIT tempts the planner to read every row


def are_common(connection: sa.Connection, words: Sequence[str]) -> bool:
    return (
        connection.execute(matching(connection, words).select().offset(COMMON).limit(1)).first() is not None
    )


def holds(connection: sa.Connection, latest: sa.Column[int], words: Sequence[str]) -> sa.ColumnElement[bool]:
    """As `matching`, for one conversation and without the index."""
    said = " " + summary_details.c.words + " "
    parts = [f" {word}" if len(word) >= SHORTEST_PREFIX else f" {word} " for word in words]
    has_all = sa.and_(*(contains(connection, said, part) for part in parts))
    return sa.select(has_all).where(summary_details.c.latest == latest).scalar_subquery()


def contains(connection: sa.Connection, text: sa.ColumnElement[str], part: str) -> sa.ColumnElement[bool]:
    position = sa.func.instr if connection.dialect.name == "sqlite" else sa.func.strpos
    return position(text, part) > 0


def add(connection: sa.Connection, latest: Sequence[int]) -> None:
    """Index rows of `summary_details` in one statement, as FTS5 writes a segment for each."""
    if connection.dialect.name == "sqlite" and latest:
        connection.execute(_FTS.insert().from_select(["rowid", "words"], _rows(latest)))


def remove(connection: sa.Connection, latest: Sequence[int]) -> None:
    """Call this before the rows are deleted."""
    if connection.dialect.name == "sqlite" and latest:
        rows = _rows(latest).add_columns(sa.literal("delete"))
        connection.execute(_FTS.insert().from_select(["rowid", "words", _COMMAND], rows))


def purge(connection: sa.Connection) -> None:
    """FTS5 only marks words as removed, until it is rewritten."""
    if connection.dialect.name == "sqlite":
        connection.execute(_FTS.insert().values({_COMMAND: "optimize"}))


def _rows(latest: Sequence[int]) -> sa.Select[int, str]:
    columns = summary_details.c
    return sa.select(columns.latest, columns.words).where(columns.latest.in_(latest)).order_by(columns.latest)
