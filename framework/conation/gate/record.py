"""The record of a conversation's calls. It holds digests, never arguments."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from pydantic import BaseModel, ConfigDict

from conation.calls.pipeline import no_such_decision
from conation.decision import Decision
from conation.gate.calls import Outcome
from conation.store import Store
from conation.store.database import Database
from conation.store.records import CALLS, Collection, Record, stored_key
from conation.store.schema import records
from conation.store.transaction import RECORD_COLUMNS, to_record, within

MAX_CALLS = 500
"""Beyond these, a conversation's oldest calls leave the record."""


class LoggedCall(BaseModel):
    """A call that came to the gate."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    decision: str
    turn: str
    """The id of the decision on the turn's message."""
    name: str
    digest: str
    outcome: Outcome
    success: bool | None = None
    """For a call that was let through, how it ended. None until that is known."""
    reason: str | None = None
    """Why it was refused."""
    consent: str | None = None
    """A digest of what the user's yes covered."""
    attempt: str | None = None
    """The host's own name for it."""
    result: str | None = None
    """Kept only until the host has reported the call."""


class CallRecord(BaseModel):
    calls: list[LoggedCall] = []
    succeeded: list[str] = []
    """The tools that others require, and that have succeeded."""


class Records:
    """One record for each conversation, among its user's own, so that `forget` and `export` cover it."""

    def __init__(self, store: Store) -> None:
        self._store = store

    def read(self, tenant: str, user: str, session: str) -> CallRecord:
        return _parsed(self._store.get(Collection(CALLS, tenant, user), session))

    @contextmanager
    def changing(self, decision: Decision) -> Iterator[CallRecord]:
        """The record, to change in place. Other workers wait meanwhile."""
        collection = Collection(CALLS, decision.tenant, decision.user)
        with self._store.transaction() as transaction:
            if not transaction.lock_decision(decision.id):  # its user may have been forgotten
                raise no_such_decision(decision.tenant, decision.id)
            transaction.lock(collection)
            yield (record := _parsed(transaction.get(collection, decision.session)))
            del record.calls[:-MAX_CALLS]
            transaction.put(collection, Record(decision.session, record.model_dump(exclude_none=True)))


def read_calls(database: Database, tenant: str, user: str, session: str) -> list[LoggedCall]:
    """For a reader that has no engine."""
    own = within(records, Collection(CALLS, tenant, user)), records.c.key == stored_key(session)
    with database.read() as connection:
        row = connection.execute(sa.select(*RECORD_COLUMNS).where(*own)).first()
    return _parsed(to_record(*row) if row else None).calls


def _parsed(stored: Record | None) -> CallRecord:
    return CallRecord.model_validate(stored.data if stored else {})
