"""A tenant's lessons in words, and the owner's verdicts on them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from conation.embedding import Vectors
from conation.plugin import Collection, Record
from conation.state import Model
from conation.store import Store
from conation.store.records import Change
from conation_plugins.goals.lessons import REVIEWED, SHARED, TaughtClassifier

RECORD_BYTES = 700

Status = Literal["personal", "shared", "approved", "rejected"]


class Lesson(Model):
    """A request, and the goal that it was taught to mean."""

    id: str
    """The request's."""
    text: str
    goal: str | None
    user: str
    status: Status
    is_new_goal: bool = False
    """Whether the agent does not have the goal, so that the lesson waits for the export."""


@dataclass
class _Records:
    """The shared records without their vectors, the oldest first."""

    by_key: dict[str, Record] = field(default_factory=dict)
    keys: dict[str, str] = field(default_factory=dict)
    """Of the lesson that each request has taught."""
    verdicts: dict[str, Record] = field(default_factory=dict)
    """By their requests."""

    @property
    def nbytes(self) -> int:
        return RECORD_BYTES * len(self.by_key)


def _fold(old: _Records | None, records: list[Record]) -> _Records:
    view = _Records(dict(old.by_key), dict(old.keys), dict(old.verdicts)) if old else _Records()
    for record in records:
        if earlier := view.by_key.pop(record.key, None):
            view.keys.pop(earlier.data["request"], None)
            if earlier.key.startswith(REVIEWED):
                del view.verdicts[earlier.data["request"]]
        if record.text:
            view.by_key[record.key] = bare = Record(record.key, record.data, record.text, None, record.user)
            if record.key.startswith(REVIEWED):
                view.verdicts[record.data["request"]] = bare
            else:
                view.keys[record.data["request"]] = record.key
    return view


class Ledger:
    """As it stood when this was made."""

    def __init__(self, store: Store, learner: TaughtClassifier, tenant: str) -> None:
        self._store, self._learner, self.tenant = store, learner, tenant
        self._records = store.view(Collection(SHARED, tenant), _fold) or _Records()

    def __iter__(self) -> Iterator[Lesson]:
        """The newest first."""
        lessons = self._learner.lessons_of(self.tenant)
        for key, record in reversed(self._records.by_key.items()):
            yield self._as_lesson(
                record, bool(lessons and lessons.shared.labels.get(key) in lessons.shared.points)
            )

    def get(self, request: str) -> Lesson | None:
        records = self._records
        record = records.verdicts.get(request) or records.by_key.get(records.keys.get(request, ""))
        return self._as_lesson(record) if record else None

    def verdicts(self, status: Status | None = None) -> list[Lesson]:
        """What the owner has reviewed, the oldest first."""
        lessons = map(self._as_lesson, self._records.verdicts.values())
        return [lesson for lesson in lessons if status in (None, lesson.status)]

    def judge(self, lessons: Sequence[Lesson], vectors: Vectors | None) -> list[Lesson]:
        """Put a verdict in the place of whatever each request has taught. With their vectors, it approves them."""
        verdicts, changes = [], []
        for row, one in enumerate(lessons):
            data = {"goal": one.goal, "request": one.id, "approved": vectors is not None}
            vector = None if vectors is None else vectors[row]
            verdicts.append(Record(REVIEWED + one.id, data, one.text, vector, one.user))
            blanks = self._learner.withdrawal(self.tenant, one.user, one.id)
            changes += [Change(collection, [blank]) for collection, blank in blanks]
        with self._store.transaction() as transaction:
            transaction.apply([*changes, Change(Collection(SHARED, self.tenant), verdicts)])
        return [self._as_lesson(verdict) for verdict in verdicts]

    def _as_lesson(self, record: Record, is_shared: bool = False) -> Lesson:
        status: Status = "shared" if is_shared else "personal"
        if record.key.startswith(REVIEWED):
            status = "approved" if record.data["approved"] else "rejected"
        names, goal = self._learner.present_names, record.data["goal"]
        return Lesson(
            id=record.data["request"],
            text=record.text or "",
            goal=names.get(goal, goal),
            user=record.user,
            status=status,
            is_new_goal=goal is not None and goal not in names,
        )
