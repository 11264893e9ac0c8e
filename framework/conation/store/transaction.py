"""Reading and writing records on one connection."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from conation.embedding import Vectors
from conation.store.database import Database, bound, equal
from conation.store.records import Change, Collection, Edit, Record, Version, stored_key
from conation.store.schema import collections, decisions, records

KEYS_A_QUERY = 5000
ALL = 2**62
RECORD_COLUMNS = (records.c.key, records.c.body, records.c.user, records.c.version)


def within(table: sa.Table, collection: Collection) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == value for name, value in collection._asdict().items()))


def to_record(key: str, body: str, user: str, version: int, vector: Vectors | None = None) -> Record:
    data, text, *long_key = from_json(body)
    return Record(long_key[0] if long_key else key, data, text, vector, user, version)


def new_epoch() -> int:
    return secrets.randbits(62)


def _named(collection: Collection, **further: Any) -> dict[str, Any]:
    return {
        "p_topic": collection.topic,
        "p_tenant": collection.tenant,
        "p_owner": collection.owner,
        **further,
    }


class RecordStatements:
    """The queries on records, built once for a database's dialect."""

    def __init__(self, database: Database) -> None:
        prepare, dialect = database.prepare, database.engine.dialect
        insert = database.insert(collections).values(bound(collections, *collections.c.keys()))
        self.advance = prepare(
            insert.on_conflict_do_update(
                index_elements=collections.primary_key,
                set_={"version": collections.c.version + insert.excluded.version},
            )
        )
        # The database works out each record's version, so that a write needs no answer before its commit.
        newest = sa.select(collections.c.version).where(equal(collections, *Collection._fields))
        version = newest.scalar_subquery() - sa.bindparam("p_behind", type_=sa.BigInteger)
        insert = database.insert(records).values({**bound(records, *records.c.keys()), "version": version})
        replaced = {
            column.name: insert.excluded[column.name] for column in records.c if not column.primary_key
        }
        self.put = prepare(insert.on_conflict_do_update(index_elements=records.primary_key, set_=replaced))
        self.version = prepare(
            sa.select(collections.c.epoch, collections.c.version).where(
                equal(collections, *Collection._fields)
            )
        )
        chosen = sa.select(*RECORD_COLUMNS).where(equal(records, *Collection._fields))
        self.get = prepare(chosen.where(equal(records, "key")))
        self.latest = prepare(
            chosen.add_columns(records.c.vector, records.c.embedder)
            .where(records.c.version > sa.bindparam("p_after"))
            .order_by(records.c.version.desc())
            .limit(sa.bindparam("p_last", type_=sa.BigInteger))
        )
        self.lock_decision = prepare(
            sa.select(decisions.c.id).where(equal(decisions, "id")).with_for_update()
        )
        self.read_vector: Any = records.c.vector.type.dialect_impl(dialect).result_processor(dialect, None)


class Transaction:
    """Changes that commit together. `connection` is there for a plugin's own tables."""

    def __init__(
        self,
        connection: sa.Connection,
        statements: RecordStatements,
        space: Callable[[sa.Connection], str],
        rewrite: Callable[[sa.Connection, Collection, Edit], None],
    ) -> None:
        self.connection, self._statements, self._space, self._rewrite = connection, statements, space, rewrite

    def lock(self, collection: Collection) -> None:
        """Hold off the collection's other writers until this transaction ends. Call it before reading."""
        self._statements.advance.run(self.connection, _named(collection, p_epoch=new_epoch(), p_version=0))

    def lock_decision(self, id: str) -> bool:
        """Whether a decision is still stored. If so, `forget` waits until this transaction ends."""
        return bool(self._statements.lock_decision.run(self.connection, {"p_id": id}))

    def get(self, collection: Collection, key: str) -> Record | None:
        """One record. Its vector is left out, as it may come from another embedder."""
        rows = self._statements.get.run(self.connection, _named(collection, p_key=stored_key(key)))
        return to_record(*rows[0]) if rows else None

    def latest(self, collection: Collection, after: int, last: int | None) -> list[tuple[Record, str | None]]:
        """Records with the names of their embedders, the oldest first."""
        values = _named(collection, p_after=after, p_last=ALL if last is None else last)
        rows, read_vector = self._statements.latest.run(self.connection, values), self._statements.read_vector
        return [
            (to_record(key, body, user, version, read_vector(vector)), space)
            for key, body, user, version, vector, space in rows
        ][::-1]

    def version(self, collection: Collection) -> Version | None:
        rows = self._statements.version.run(self.connection, _named(collection))
        return Version(*rows[0]) if rows else None

    def put(self, collection: Collection, *new: Record) -> None:
        """Write records. Each replaces the one with its key."""
        unique = {record.key: record for record in new}.values()
        if not unique:
            return
        self._statements.advance.send(
            self.connection, _named(collection, p_epoch=new_epoch(), p_version=len(unique))
        )
        rows = [
            _named(
                collection,
                p_key=stored_key(record.key),
                p_user=collection.owner or record.user,
                p_behind=len(unique) - 1 - offset,
                p_body=record.encode(),
                p_embedder=None if record.vector is None else self._space(self.connection),
                p_vector=record.vector,
            )
            for offset, record in enumerate(unique)
        ]
        self._statements.put.run_many(self.connection, rows)

    def delete(self, collection: Collection, keys: Iterable[str]) -> None:
        """Remove records. If any existed, every view of the collection is built anew."""
        self.lock(collection)
        remaining, removed = map(stored_key, keys), 0
        while batch := list(islice(remaining, KEYS_A_QUERY)):
            chosen = records.delete().where(within(records, collection), records.c.key.in_(batch))
            removed += self.connection.execute(chosen).rowcount
        if removed:
            self.renew(collection)

    def renew(self, collection: Collection) -> None:
        self.connection.execute(
            collections.update().where(within(collections, collection)).values(epoch=new_epoch())
        )

    def apply(self, changes: Sequence[Change]) -> None:
        # Writers that take collections in one order cannot deadlock.
        for change in sorted(changes, key=lambda change: change.collection):
            if change.delete:
                self.delete(change.collection, change.delete)
            self.put(change.collection, *change.put)
        for change in changes:
            if change.elsewhere:
                self._rewrite(self.connection, change.collection, change.elsewhere)
