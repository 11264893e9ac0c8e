"""The database: conversations, decisions, and the records that plugins keep."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
import sqlalchemy as sa
from cachetools import LRUCache

from conation.embedding import Embedder, Vectors, alike
from conation.store import personal, word_index
from conation.store.conversations import Conversations
from conation.store.database import Database, unindexed
from conation.store.records import CALLS, Collection, Edit, Record, Version, Versions, stored_key
from conation.store.rewriting import Rewriting
from conation.store.schema import collections, decisions, embedders, records, sessions
from conation.store.summaries import Summaries
from conation.store.transaction import RECORD_COLUMNS, RecordStatements, Transaction, to_record, within

ENTRY_BYTES = 2048
MAX_VIEWS = 4096
"""Small views are quick to build again, and would otherwise pile up with every new user."""
BATCH = 1000


class View(Protocol):
    """Whatever a plugin builds from a collection: counts, an index, a model."""

    @property
    def nbytes(self) -> int: ...


V = TypeVar("V", bound=View)


class _Cached(NamedTuple):
    version: Version
    view: Any


class Store:
    """What one engine keeps, and this process's cached views of it."""

    def __init__(self, url: str, folder: Path, embedder: Embedder, cache_bytes: int) -> None:
        self.database = Database(url, folder)
        try:
            self.database.migrate()
        except BaseException:
            self.database.close()
            raise
        self.conversations = Conversations(self.database)
        self.summaries = Summaries(self.database)
        self._statements = RecordStatements(self.database)
        self._embedder = embedder
        self._space: str | None = None
        self._plugin_tables: list[sa.Table] = []
        # A view larger than the whole cache takes all of it, which beats building it on every call.
        least = cache_bytes // MAX_VIEWS
        self._views: LRUCache[Any, _Cached] = LRUCache(
            cache_bytes, lambda cached: min(cache_bytes, max(least, cached.view.nbytes + ENTRY_BYTES))
        )
        self._views_lock = threading.Lock()
        self._fold_locks = [threading.RLock() for _ in range(64)]

    def adopt(self, plugin: str, tables: sa.MetaData | None, migrations: Path | None) -> None:
        """Migrate a plugin's own tables, and include them in `forget` and `export`."""
        if migrations is not None:
            self.database.migrate(plugin, migrations)
        elif tables is not None:
            with self.database.migration() as connection:
                tables.create_all(connection)
        if tables is not None:
            self._plugin_tables += [
                t for t in reversed(tables.sorted_tables) if {"tenant", "user"} <= {*t.c.keys()}
            ]

    @contextmanager
    def transaction(self) -> Iterator[Transaction]:
        """Commit changes together. Never await, embed, or call the store itself inside."""
        with self.database.write() as connection:
            yield self.on(connection)

    def on(self, connection: sa.Connection) -> Transaction:
        return Transaction(connection, self._statements, self._identify_embedder, self._rewrite)

    def put(self, collection: Collection, *new: Record) -> None:
        with self.transaction() as transaction:
            transaction.put(collection, *new)

    def get(self, collection: Collection, key: str) -> Record | None:
        with self.database.read() as connection:
            return self.on(connection).get(collection, key)

    def version(self, collection: Collection) -> Version | None:
        with self.database.read() as connection:
            return self.on(connection).version(collection)

    def collections(self, prefix: str, tenant: str | None = None) -> dict[Collection, Version]:
        """The tenant-wide collections whose topic begins with `prefix`, in one tenant or in all."""
        # SQLite's LIKE would ignore the case.
        query = collections.select().where(sa.func.substr(collections.c.topic, 1, len(prefix)) == prefix)
        query = query.filter_by(owner="", **({} if tenant is None else {"tenant": tenant}))
        with self.database.read() as connection:
            rows = connection.execute(query).all()
        return {Collection(row.topic, row.tenant): Version(row.epoch, row.version) for row in rows}

    def records(self, collection: Collection, *, after: int = 0, last: int | None = None) -> list[Record]:
        """The records with a version above `after`, or only the `last` of them, the oldest first."""
        with self.database.read() as connection:
            found = self.on(connection).latest(collection, after, last)
        if any(space for _, space in found):
            current = self._current_space()
            if stale := [record for record, space in found if space not in (None, current)]:
                self._embed_again(collection, stale)
        return [record for record, _ in found]

    def nearest(
        self, collection: Collection, vector: Vectors, count: int, containing: Sequence[str] = ()
    ) -> list[Record]:
        """The records whose vectors are nearest to one, found by pgvector. On SQLite there are none.

        Those that contain any of some words, in whatever case, come before the others.
        """
        if self.database.is_sqlite:
            return []
        distance: sa.ColumnElement[Any] = records.c.vector.op("<#>", return_type=sa.Double)(
            sa.literal(vector, records.c.vector.type)
        )
        for word in containing:
            distance -= sa.case((records.c.body.icontains(word, autoescape=True), 1), else_=0)
        chosen = within(records, collection), records.c.embedder == self._current_space()
        best = sa.select(records.c.key).where(*chosen).order_by(distance).limit(count)
        with self.database.read() as connection:
            keys = connection.scalars(best).all()
        return self._indexed(collection, keys)

    def some(self, collection: Collection, keys: Sequence[str]) -> list[Record]:
        """Those of some records that exist, the oldest first. A vector from another embedder is left out."""
        return self._indexed(collection, list(map(stored_key, keys)))

    def _indexed(self, collection: Collection, keys: Sequence[str]) -> list[Record]:
        vector = sa.case((records.c.embedder == self._current_space(), records.c.vector))
        chosen = sa.select(*RECORD_COLUMNS, vector).where(
            within(records, collection), records.c.key.in_(keys)
        )
        with self.database.read() as connection:
            return [to_record(*row) for row in connection.execute(chosen.order_by(records.c.version))]

    def has_view(self, collection: Collection, fold: Callable[..., View], version: Version) -> bool:
        """Whether `view` would only have to bring a cached view up to date, and not build one."""
        return self._cached((collection, fold), version) is not None

    def view(
        self,
        collection: Collection,
        fold: Callable[[V | None, list[Record]], V],
        versions: Versions | None = None,
    ) -> V | None:
        """An up-to-date view of a collection, or None if the collection was never written.

        `fold(None, records)` builds a view, and `fold(view, records)` brings one up to date with records that
        are new or replace earlier ones with their keys. Folds on a collection never overlap, but other threads
        may be reading the old view. The cache is keyed by `fold`, so pass the same function each time.
        """
        version = self.version(collection) if versions is None else versions.get(collection)
        key = (collection, fold)
        if version is None:
            if key in self._views:  # another process has forgotten its user
                with self._views_lock:
                    self._views.pop(key, None)
            return None
        cached = self._cached(key, version)
        if cached is None or cached.version.number < version.number:
            with self._fold_locks[hash(collection) % len(self._fold_locks)]:
                cached = self._cached(key, version)
                if cached is None or cached.version.number < version.number:
                    with self._views_lock:  # a fold that fails half-way must not leave its view behind
                        self._views.pop(key, None)
                    new = self.records(collection, after=cached.version.number if cached else 0)
                    number = max(version.number, new[-1].version if new else 0)
                    cached = _Cached(
                        Version(version.epoch, number), fold(cached.view if cached else None, new)
                    )
                    if not hasattr(cached.view, "nbytes"):
                        raise TypeError(f"fold: got {type(cached.view).__name__}. Give a view with `nbytes`.")
                    with self._views_lock:
                        self._views[key] = cached
        return cached.view  # type: ignore[no-any-return]

    def forget(self, tenant: str, user: str) -> None:
        with self.transaction() as transaction:
            personal.erase(transaction, tenant, user, self._plugin_tables)
            self.summaries.erase(transaction.connection, tenant, user)
        with self._views_lock:
            for key in [key for key in self._views if key[0][1:] == (tenant, user)]:
                del self._views[key]
        self.database.scrub()

    def export(self, tenant: str, user: str) -> dict[str, Any]:
        with self.database.read() as connection:
            held = personal.export(connection, tenant, user, self._plugin_tables)
            return {**held, "summaries": self.summaries.export(connection, tenant, user)}

    def prune(self, tenant: str, before: float) -> int:
        """Delete the decisions made before a time, in batches that keep other writers waiting only briefly."""
        sequence, after, total = decisions.c.sequence, 0, 0
        old = sa.select(sequence).where(unindexed(decisions.c.tenant) == tenant, decisions.c.at < before)
        while True:
            with self.database.read() as connection:
                batch = connection.scalars(old.where(sequence > after).order_by(sequence).limit(BATCH)).all()
            if not batch:
                self.summaries.prune(tenant, before)
                idle = (
                    sa.select(sessions.c.session)
                    .filter_by(tenant=tenant)
                    .where(sessions.c.updated_at < before)
                )
                with self.database.write() as connection:
                    calls = records.delete().filter_by(tenant=tenant, topic=CALLS)
                    connection.execute(calls.where(records.c.key.in_(idle)))
                self.database.scrub()
                return total
            with self.database.write() as connection:
                total += connection.execute(decisions.delete().where(sequence.in_(batch))).rowcount
            after = batch[-1]

    def close(self) -> None:
        self.database.close()

    def _rewrite(self, connection: sa.Connection, spared: Collection, edit: Edit) -> None:
        rewriting = Rewriting(connection, spared.tenant, spared.owner, edit)
        has_changed = rewriting.of_log(spared="facts")
        rewriting.of_records(spared.topic)
        if has_changed and self.summaries.renew(connection, spared.tenant, spared.owner):
            word_index.purge(connection)

    def _cached(self, key: object, version: Version) -> _Cached | None:
        with self._views_lock:
            cached = self._views.get(key)
        return cached if cached is not None and cached.version.epoch == version.epoch else None

    def _current_space(self) -> str:
        if self._space is not None:
            return self._space
        self._embedder.fingerprint  # noqa: B018 (embeds before the transaction opens)
        with self.database.write() as connection:
            return self._identify_embedder(connection)

    def _identify_embedder(self, connection: sa.Connection) -> str:
        """The stored name of this embedder's vector space, matched by probes, as rounding differs by machine."""
        if self._space is None:
            probes = self._embedder.probes
            for name, stored in connection.execute(embedders.select().order_by(embedders.c.id)).all():
                if alike(np.frombuffer(stored, "<f4"), probes):
                    self._space = name
                    return str(name)
            row = {"id": self._embedder.fingerprint, "probes": probes.astype("<f4").tobytes()}
            connection.execute(self.database.insert(embedders).values(row).on_conflict_do_nothing())
            self._space = self._embedder.fingerprint
        return self._space

    def _embed_again(self, collection: Collection, stale: Sequence[Record]) -> None:
        unchanged = (records.c.key == sa.bindparam("p_key"), records.c.version == sa.bindparam("p_version"))
        update = records.update().where(within(records, collection), *unchanged)
        for start in range(0, len(stale), BATCH):
            batch = stale[start : start + BATCH]
            for record, vector in zip(
                batch, self._embedder.documents([r.text or "" for r in batch]), strict=True
            ):
                record.vector = vector
            rows = [
                {
                    "p_key": stored_key(r.key),
                    "p_version": r.version,
                    "vector": r.vector,
                    "embedder": self._space,
                }
                for r in batch
            ]
            with self.database.write() as connection:
                connection.execute(update, rows)
