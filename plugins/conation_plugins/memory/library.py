"""The way to a user's memories and a tenant's learning, through the store's cached views."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from conation.embedding import Vectors
from conation.plugin import Collection, Host, Record
from conation.store.records import Versions
from conation.store.transaction import Transaction
from conation_plugins.memory.cues import Cues
from conation_plugins.memory.index import Index, Query
from conation_plugins.memory.memories import MEMORIES, Memories, is_remembered
from conation_plugins.memory.outcomes import OUTCOMES, Outcomes
from conation_plugins.memory.settings import Priors
from conation_plugins.memory.usefulness import USES, Usefulness
from conation_plugins.memory.vectors import Scale
from conation_plugins.memory.words import Lexicon

LARGE = 5000
"""From this many records, PostgreSQL searches a user's memories until they have been loaded."""
NEAREST, LATEST = 50, 300
LOAD_AFTER_SECONDS = 1.0
"""Loading competes for the interpreter, so it lets the turn that asked for it end first."""


class Forgotten(Exception):
    """The user was forgotten while work for them was under way."""


class Library:
    """With `versions` from a turn, a view that is up to date costs no query."""

    def __init__(self, host: Host, priors: Priors) -> None:
        self.host, self.lexicon = host, Lexicon(host.language)
        self.scale, self.cues = Scale.measure(host.embedder, host.language), Cues(host, priors, self.lexicon)
        self.stored = host.telemetry.meter.create_counter(
            "conation.memory.episodes", description="Episodes stored, by the commit gate's verdict"
        )
        self._order, self._order_lock = 0, threading.Lock()
        self._to_load: set[tuple[str, str]] = set()

    def query(self, text: str, vector: Vectors | None = None) -> Query:
        vector = self.host.embedder.query(text) if vector is None else vector
        return Query(text, vector, self.host.clock(), self.lexicon)

    def new_index(self) -> Index:
        return Index(self.host.embedder.dimensions, self.lexicon, self.scale)

    def load(self, tenant: str, user: str, versions: Versions | None = None) -> Memories | None:
        """All of a user's memories, however long that takes."""
        return self.host.store.view(Collection(MEMORIES, tenant, user), self._fold, versions)

    def memories(
        self,
        tenant: str,
        user: str,
        versions: Versions | None = None,
        near: Sequence[Query] = (),
        count: int = 0,
    ) -> Memories | None:
        """The same or, while many have yet to be loaded, those near some queries or else the latest."""
        store, collection = self.host.store, Collection(MEMORIES, tenant, user)
        version = store.version(collection) if versions is None else versions.get(collection)
        if version is None:
            return self.load(tenant, user, {})
        is_cold = version.number >= LARGE and not store.has_view(collection, self._fold, version)
        if not (is_cold and store.database.engine.dialect.name == "postgresql"):
            return self.load(tenant, user, {collection: version})
        found = [] if near else store.records(collection, last=LATEST)
        for query in near:
            codes = [term for term in query.terms if len(term) > 3 and term.isascii() and not term.isalpha()]
            found += store.nearest(collection, query.vector, max(NEAREST, count), codes[:1])
        # Rest's notes say which have been replaced, and by which.
        notes = store.some(collection, [f"n:{record.key[2:]}" for record in found])
        successors = [f"m:{note.data['successor'][0]}" for note in notes if "successor" in note.data]
        some = self._fold(None, [*found, *store.some(collection, successors), *notes])
        self._to_load.add((tenant, user))
        self.host.runner.background.soon(self._load_waiting, after=LOAD_AFTER_SECONDS)
        return some

    def outcomes(self, tenant: str, versions: Versions | None = None) -> Outcomes | None:
        return self.host.store.view(Collection(OUTCOMES, tenant), Outcomes.fold, versions)

    def usefulness(self, tenant: str, versions: Versions | None = None) -> Usefulness:
        return self.host.store.view(Collection(USES, tenant), Usefulness.fold, versions) or Usefulness()

    def next_order(self) -> int:
        """A number that rises with each memory written, whatever the engine's clock says."""
        with self._order_lock:
            self._order = max(self._order + 1, time.time_ns() // 1000)
            return self._order

    @contextmanager
    def writing(self, decision: str) -> Iterator[Transaction]:
        """A transaction for what was derived from a decision. `forget` comes wholly before or after it."""
        with self.host.store.transaction() as transaction:
            if not transaction.lock_decision(decision):
                raise Forgotten
            yield transaction

    def _load_waiting(self) -> None:
        while self._to_load and not self.host.runner.background.closed:
            self.load(*self._to_load.pop())

    def _fold(self, view: Memories | None, records: list[Record]) -> Memories:
        view = view or Memories(self.new_index())
        view.fold(records)
        facts = [record for record in records if is_remembered(record.data)]
        if facts:
            view.standing = self.cues.with_standing(view.standing, facts)
        return view
