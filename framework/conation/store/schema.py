"""The tables. A change here needs a migration, and `HEAD` must name the newest one."""

from __future__ import annotations

from typing import Any

import numpy as np
from sqlalchemy import (
    BigInteger,
    Column,
    Dialect,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)
from sqlalchemy.types import TypeEngine

from conation.embedding import Vectors
from conation.errors import import_extra

HEAD = "0006"


class Vector(TypeDecorator[Vectors]):
    """float32 values: a pgvector column on PostgreSQL, little-endian bytes on SQLite."""

    impl = LargeBinary
    cache_ok = True

    def load_dialect_impl(self, dialect: Dialect) -> TypeEngine[Any]:
        if dialect.name == "postgresql":
            return dialect.type_descriptor(import_extra("pgvector.sqlalchemy", "postgres").VECTOR())
        return dialect.type_descriptor(LargeBinary())

    def process_bind_param(self, value: Vectors | None, dialect: Dialect) -> Any:
        if value is None or dialect.name == "postgresql":
            return value
        return np.asarray(value, dtype="<f4").tobytes()

    def process_result_value(self, value: Any, dialect: Dialect) -> Vectors | None:
        if value is None:
            return None
        return np.frombuffer(value, "<f4") if isinstance(value, bytes) else np.asarray(value, np.float32)


metadata = MetaData()

# JSON is kept in text columns, because PostgreSQL's JSONB refuses NUL, which users can type.
sessions = Table(
    "conation_sessions",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("session", Text, primary_key=True),
    Column("user", Text, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("state", Text, nullable=False),
    Column("inbox", Text, nullable=False),
    Column("updated_at", Double, nullable=False),
    # When the session may next be ticked. NULL once it has rested.
    Column("due_at", Double),
    Index("conation_sessions_user", "tenant", "user"),
    Index("conation_sessions_due", "due_at"),
    sqlite_with_rowid=False,
)

decisions = Table(
    "conation_decisions",
    metadata,
    Column("sequence", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("id", Text, nullable=False),
    Column("tenant", Text, nullable=False),
    Column("user", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("at", Double, nullable=False),
    Column("decision", Text, nullable=False),
    Column("report", Text),
    Column("feedback", Text),
    Index("conation_decisions_id", "id", unique=True),
    # Without the tenant, as three ids can be more than PostgreSQL's 2,704 bytes for an entry.
    Index("conation_decisions_session", "user", "session", "sequence"),
    sqlite_autoincrement=True,
)

collections = Table(
    "conation_collections",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    # A deletion starts a new epoch. It is random, so that a collection made anew never matches an old cache.
    Column("epoch", BigInteger, nullable=False),
    Column("version", BigInteger, nullable=False),
)

records = Table(
    "conation_records",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("owner", Text, primary_key=True),
    Column("topic", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("user", Text, nullable=False),
    Column("version", BigInteger, nullable=False),
    Column("body", Text, nullable=False),
    Column("embedder", Text),
    Column("vector", Vector),
    Index("conation_records_version", "tenant", "owner", "topic", "version"),
    Index("conation_records_user", "tenant", "user"),
)

embedders = Table(
    "conation_embedders",
    metadata,
    Column("id", Text, primary_key=True),
    Column("probes", LargeBinary, nullable=False),
)


# The next four tables are derived from the decisions, by `summaries.py`.
_SERIAL = BigInteger().with_variant(Integer, "sqlite")

# Triggers add a row here for each new decision and each change of feedback.
unsummarised = Table(
    "conation_unsummarised",
    metadata,
    Column("place", _SERIAL, primary_key=True),
    Column("sequence", BigInteger, nullable=False),
    sqlite_autoincrement=True,
)

# One row for each conversation, kept narrow because a search for part of an id reads them all.
summaries = Table(
    "conation_summaries",
    metadata,
    Column("tenant", Text, primary_key=True),
    # The sequence of its last decision.
    Column("latest", BigInteger, primary_key=True, autoincrement=False),
    Column("ids", Text, nullable=False),
    Column("goals", Text, nullable=False),
    Column("marks", Integer, nullable=False),
    Column("started_at", Double, nullable=False),
    Column("updated_at", Double, nullable=False),
    Column("session", Text, nullable=False),
    Column("user", Text, nullable=False),
    Index("conation_summaries_marks", "tenant", "marks", "started_at", "updated_at"),
    Index("conation_summaries_user", "tenant", "user"),
    Index("conation_summaries_session", "tenant", "session", unique=True),
    sqlite_with_rowid=False,
)

# `words` has a full-text index, conation_words, which SQLAlchemy cannot describe.
summary_details = Table(
    "conation_summary_details",
    metadata,
    Column("latest", _SERIAL, primary_key=True, autoincrement=False),
    Column("opening", Text, nullable=False),
    Column("words", Text, nullable=False),
    Column("steps", Text, nullable=False),
)

COUNTED = ("conversations", "answered", "wrong", "asked", "handed_off", "out_of_scope", "deferred")
daily_totals = Table(
    "conation_daily_totals",
    metadata,
    Column("tenant", Text, primary_key=True),
    Column("day", Integer, primary_key=True, autoincrement=False),
    Column("goal", Text, primary_key=True),
    *(Column(name, Integer, nullable=False) for name in COUNTED),
    sqlite_with_rowid=False,
)
