"""One learner's records in the store."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal, TypeVar

from pydantic import BaseModel

from conation.errors import ConationError
from conation.plugin import Collection, Record
from conation.store import Store
from conation_plugins.next_task.decisions import TaskDecision
from conation_plugins.next_task.learner import Data, Learner

FORMAT = 2
"""Each format only adds fields to the one before, so older records are read as they are."""
# Writers take collections in the order of these names, so that they cannot deadlock.
LEARNER, LOG, NOTES, ROSTER, SETUP = (
    f"next_task.{topic}" for topic in ("learner", "log", "notes", "roster", "setup")
)
_GIVEN = {"recent", "last_decision", "rest_at"}

M = TypeVar("M", bound=BaseModel)
Get = Callable[[Collection, str], Record | None]


class Event(Data):
    """A change to a learner's flags or profile, a mark, an amended outcome, a change of rules, or a fit."""

    at: datetime
    kind: Literal["flags", "profile", "mark", "amendment", "rules", "fit"]
    learner: str | None = None
    by: str | None = None
    details: dict[str, Any]


def pack(key: str, data: dict[str, Any], user: str = "") -> Record:
    return Record(key, {"format": FORMAT, **data}, user=user)


def unpack(record: Record) -> dict[str, Any]:
    data = dict(record.data)
    if (found := data.pop("format")) > FORMAT:
        raise ConationError(f"The stored tasks have format {found}, and this is {FORMAT}. Upgrade Conation.")
    return data


def read_all(store: Store, collection: Collection, kind: type[M], last: int | None = None) -> list[M]:
    return [kind.model_validate(unpack(record)) for record in store.records(collection, last=last)]


def event_record(event: Event) -> Record:
    return pack(secrets.token_hex(12), event.model_dump(mode="json"))


def learners_of(store: Store, tenant: str) -> list[str]:
    return sorted(record.key for record in store.records(Collection(ROSTER, tenant)))


def decisions_of(store: Store, tenant: str, user: str) -> list[TaskDecision]:
    """A learner's decisions, the oldest first."""
    return sorted(read_all(store, Collection(LOG, tenant, user), TaskDecision), key=lambda made: made.at)


@dataclass(slots=True)
class LearnerLedger:
    """Reads a learner's records, and gathers what is to be written."""

    tenant: str
    user: str
    get: Get
    writes: dict[Collection, list[Record]] = field(default_factory=dict)

    def learner(self, newcomer: Callable[[str], Learner]) -> Learner:
        kept, given = (self.get(self._own(LEARNER), key) for key in ("learner", "given"))
        if kept is None and given is None:
            self._write(Collection(ROSTER, self.tenant), pack(self.user, {}, self.user))
        learner = Learner.model_validate(unpack(kept)) if kept else newcomer(self.user)
        return learner.model_copy(update=unpack(given)) if given else learner

    def decision(self, id: str) -> TaskDecision | None:
        record = self.get(self._own(LOG), id)
        return None if record is None else TaskDecision.model_validate(unpack(record))

    def save(self, learner: Learner) -> None:
        self._write(self._own(LEARNER), pack("learner", learner.model_dump(mode="json", exclude=_GIVEN)))

    def keep(self, key: str, data: dict[str, Any]) -> None:
        """Keep something of the learner's that most calls do not need."""
        self._write(self._own(LEARNER), pack(key, data))

    def kept(self, key: str) -> dict[str, Any]:
        record = self.get(self._own(LEARNER), key)
        return {} if record is None else unpack(record)

    def give(self, learner: Learner, decision: TaskDecision) -> None:
        """What was given is kept apart, so that a chat turn, which takes no lock, cannot undo a flag."""
        self._write(self._own(LEARNER), pack("given", learner.model_dump(include={*_GIVEN, "joined_at"})))
        self.log(decision)

    def log(self, decision: TaskDecision) -> None:
        self._write(self._own(LOG), pack(decision.id, decision.model_dump(mode="json")))

    def note(self, event: Event) -> None:
        self._write(self._own(NOTES), event_record(event))

    def _own(self, topic: str) -> Collection:
        return Collection(topic, self.tenant, self.user)

    def _write(self, collection: Collection, record: Record) -> None:
        self.writes.setdefault(collection, []).append(record)


@contextmanager
def locked(store: Store, tenant: str, user: str) -> Iterator[LearnerLedger]:
    """A ledger that no other call changes meanwhile. Its writes commit together, or not at all."""
    with store.transaction() as transaction:
        transaction.lock(Collection(LEARNER, tenant, user))
        ledger = LearnerLedger(tenant, user, transaction.get)
        yield ledger
        for collection in sorted(ledger.writes):
            transaction.put(collection, *ledger.writes[collection])
