"""The way to a user's memories and a tenant's learning, through the store's cached views."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa

from conation.plugin import Collection, Host, Record
from conation.store.records import Versions
from conation.store.schema import decisions
from conation.store.transaction import Transaction
from conation_plugins.memory.index import new_index
from conation_plugins.memory.memories import MEMORIES, Memories
from conation_plugins.memory.outcomes import OUTCOMES, Outcomes
from conation_plugins.memory.usefulness import USES, Usefulness


class Forgotten(Exception):
    """The user was forgotten while work for them was under way."""


class Library:
    """With `versions` from a turn, a view that is up to date costs no query."""

    def __init__(self, host: Host) -> None:
        self.host = host
        self.stored = host.telemetry.meter.create_counter(
            "conation.memory.episodes", description="Episodes stored, by the commit gate's verdict"
        )
        by_id = sa.select(decisions.c.id).where(decisions.c.id == sa.bindparam("p_id"))
        self._lock_decision = host.store.database.prepare(by_id.with_for_update())
        self._order, self._order_lock = 0, threading.Lock()

    def memories(self, tenant: str, user: str, versions: Versions | None = None) -> Memories | None:
        return self.host.store.view(Collection(MEMORIES, tenant, user), self._fold, versions)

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
            if not self._lock_decision.run(transaction.connection, {"p_id": decision}).fetchall():
                raise Forgotten
            yield transaction

    def _fold(self, view: Memories | None, records: list[Record]) -> Memories:
        view = view or Memories(new_index(self.host.embedder))
        view.fold(records)
        return view
