"""Reading and writing records on one connection."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import Any

import sqlalchemy as sa
from pydantic_core import from_json

from conation.store.database import Database
from conation.store.records import Change, Collection, Record, Version
from conation.store.schema import collections, records

KEYS_A_QUERY = 5000


def within(table: sa.Table, collection: Collection) -> sa.ColumnElement[bool]:
    return sa.and_(*(table.c[name] == value for name, value in collection._asdict().items()))


def to_record(row: sa.Row[*tuple[Any, ...]]) -> Record:
    data, text = from_json(row.body)
    return Record(row.key, data, text, row.vector, row.user, row.version)


def new_epoch() -> int:
    return secrets.randbits(62)


class RecordStatements:
    """The upserts, built once for a database's dialect."""

    def __init__(self, database: Database) -> None:
        insert = database.insert(collections)
        self.advance = insert.on_conflict_do_update(
            index_elements=collections.primary_key,
            set_={"version": collections.c.version + insert.excluded.version},
        ).returning(collections.c.version)
        insert = database.insert(records)
        replaced = {
            column.name: insert.excluded[column.name] for column in records.c if not column.primary_key
        }
        self.put = insert.on_conflict_do_update(index_elements=records.primary_key, set_=replaced)


class Transaction:
    """Changes that commit together. `connection` is there for a plugin's own tables."""

    def __init__(
        self, connection: sa.Connection, statements: RecordStatements, space: Callable[[sa.Connection], str]
    ) -> None:
        self.connection, self._statements, self._space = connection, statements, space

    def lock(self, collection: Collection) -> None:
        """Hold off the collection's other writers until this transaction ends. Call it before reading."""
        self._advance(collection, 0)

    def get(self, collection: Collection, key: str) -> Record | None:
        """One record. Its vector is left out, as it may come from another embedder."""
        columns = (
            records.c.key,
            records.c.body,
            records.c.user,
            records.c.version,
            sa.null().label("vector"),
        )
        query = sa.select(*columns).where(within(records, collection), records.c.key == key)
        row = self.connection.execute(query).first()
        return None if row is None else to_record(row)

    def version(self, collection: Collection) -> Version | None:
        query = sa.select(collections.c.epoch, collections.c.version).where(within(collections, collection))
        row = self.connection.execute(query).first()
        return None if row is None else Version(*row)

    def put(self, collection: Collection, *new: Record) -> None:
        """Write records. Each replaces the one with its key."""
        unique = {record.key: record for record in new}.values()
        if not unique:
            return
        first = self._advance(collection, len(unique)) - len(unique) + 1
        rows = [
            {
                **collection._asdict(),
                "key": record.key,
                "user": collection.owner or record.user,
                "version": first + offset,
                "body": record.encode(),
                "embedder": None if record.vector is None else self._space(self.connection),
                "vector": record.vector,
            }
            for offset, record in enumerate(unique)
        ]
        self.connection.execute(self._statements.put, rows)

    def delete(self, collection: Collection, keys: Iterable[str]) -> None:
        """Remove records. If any existed, every view of the collection is built anew."""
        self.lock(collection)
        remaining, removed = iter(keys), 0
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

    def _advance(self, collection: Collection, count: int) -> int:
        values = {**collection._asdict(), "epoch": new_epoch(), "version": count}
        return int(self.connection.execute(self._statements.advance, values).scalar_one())
