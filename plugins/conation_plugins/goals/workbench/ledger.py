"""A tenant's lessons in words, the owner's verdicts on them, and what each really does."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from conation.embedding import Vectors
from conation.errors import NotFoundError
from conation.plugin import Collection, Record
from conation.state import Model
from conation.store import Store
from conation.store.records import Change
from conation_plugins.goals.lessons.precedence import wording
from conation_plugins.goals.lessons.teaching import (
    APPROVED_A_GOAL,
    OWN,
    REVIEWED,
    SHARED,
    TaughtClassifier,
    TenantLessons,
    lesson_records,
)

EXPORT_NAME = "reviewed.csv"
RECORD_BYTES = 700
UNDOABLE = 10
"""How many verdicts in a row on one request can be taken back."""

Status = Literal["personal", "shared", "approved", "rejected"]
USUAL_EFFECTS = {
    "personal": "It counts for its user alone.",
    "shared": "It counts for everyone.",
    "approved": "It counts for everyone, as one of your examples.",
    "rejected": "It does not count.",
}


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
    effect: str = ""
    """What it does to the running agent, in a sentence or two."""
    is_in_force: bool = True
    """False if its effect is not the one that its status suggests."""


@dataclass
class _Records:
    """The shared records without their vectors, the oldest first."""

    by_key: dict[str, Record] = field(default_factory=dict)

    @property
    def nbytes(self) -> int:
        return RECORD_BYTES * len(self.by_key)


def _fold(old: _Records | None, records: list[Record]) -> _Records:
    view = _Records(dict(old.by_key) if old else {})
    for record in records:
        view.by_key.pop(record.key, None)
        if record.text:
            view.by_key[record.key] = Record(record.key, record.data, record.text, None, record.user)
    return view


class Ledger:
    def __init__(self, store: Store, learner: TaughtClassifier, tenant: str) -> None:
        self._store, self._learner, self.tenant = store, learner, tenant
        self._shared = Collection(SHARED, tenant)
        self._read()

    def __iter__(self) -> Iterator[Lesson]:
        """The newest first."""
        return map(self._as_lesson, reversed(self._records.values()))

    def get(self, request: str) -> Lesson | None:
        record = self._records.get(REVIEWED + request) or self._taught.get(request)
        return self._as_lesson(record) if record else None

    def label_of(self, text: str) -> Lesson | None:
        """The latest approved lesson with a text's words."""
        labels = [*self._counting.labels.get(wording(text), {}).values()]
        return self._as_lesson(labels[-1]) if labels else None

    def is_filed(self, lesson: Lesson) -> bool:
        """Whether the agent's files have a lesson's words."""
        return self._learner.precedence.example(wording(lesson.text)) is not None

    def verdicts(self, status: Status | None = None) -> list[Lesson]:
        """What the owner has reviewed, the oldest first."""
        lessons = (self._as_lesson(one) for key, one in self._records.items() if key.startswith(REVIEWED))
        return [lesson for lesson in lessons if status in (None, lesson.status)]

    def exportable(self) -> list[Lesson]:
        """The latest label on each wording, less any that would contradict the agent's other examples."""
        latest = {wording(one.text): one for one in self.verdicts("approved")}
        return [
            one
            for words, one in latest.items()
            if not (example := self._learner.precedence.example(words))
            or example.goal == one.goal
            or example.table in self._exports
        ]

    def judge(self, lessons: Sequence[Lesson], vectors: Vectors | None) -> list[Lesson]:
        """Put a verdict in the place of whatever each request has taught. With their vectors, it approves them."""
        verdicts, changes = [], []
        for row, one in enumerate(lessons):
            data = {"goal": one.goal, "request": one.id, "approved": vectors is not None}
            vector = None if vectors is None else vectors[row]
            verdicts.append(
                Record(REVIEWED + one.id, {**data, "earlier": self._so_far(one)}, one.text, vector, one.user)
            )
            blanks = self._learner.withdrawal(self.tenant, one.user, one.id)
            changes += [Change(collection, [blank]) for collection, blank in blanks]
        self._write([*changes, Change(self._shared, verdicts)])
        return [self._as_lesson(verdict) for verdict in verdicts]

    def undo(self, lesson: Lesson, vector: Vectors) -> Lesson | None:
        """Take back the last verdict on a request, and put back what it replaced."""
        id, text, user = lesson.id, lesson.text, lesson.user
        if (verdict := self._records.get(REVIEWED + id)) is None:
            raise NotFoundError(f"id: {id!r} has no label or verdict, so there is nothing to undo.")
        *earlier, last = verdict.data.get("earlier") or [{}]
        restored, changes = Record(verdict.key, user=user), []
        if "approved" in last:
            data = {**last, "request": id, "earlier": earlier}
            restored = Record(verdict.key, data, text, vector if last["approved"] else None, user)
        elif last:
            own, counted = lesson_records(user, id, text, vector, last["goal"])
            changes.append(Change(Collection(OWN, self.tenant, user), [own]))
            if counted.key not in self._records:  # or else the user has taught that goal again since
                changes.append(Change(self._shared, [counted]))
        self._write([*changes, Change(self._shared, [restored])])
        return self.get(id)

    @cached_property
    def _exports(self) -> set[str]:
        """The tables that the next export replaces: under any name, those in which most rows were once labels."""
        precedence, names, labelled = self._learner.precedence, self._learner.present_names, set()
        for record in self._records.values():
            if record.key.startswith(REVIEWED) and (
                example := precedence.example(wording(record.text or ""))
            ):
                goals = [one["goal"] for one in (record.data, *record.data.get("earlier", ()))]
                if example.goal in [names.get(goal, goal) for goal in goals]:
                    labelled.add(example)
        counts = Counter(example.table for example in labelled)
        return {
            EXPORT_NAME,
            *(name for name, n in counts.items() if name and 2 * n > precedence.table_sizes[name]),
        }

    def _read(self) -> None:
        self._records = (self._store.view(self._shared, _fold) or _Records()).by_key
        self._counting = self._learner.lessons_of(self.tenant) or TenantLessons()
        self._taught = {one.data["request"]: one for one in self._records.values()}

    def _write(self, changes: Sequence[Change]) -> None:
        with self._store.transaction() as transaction:
            transaction.apply(changes)
        self._read()

    def _so_far(self, lesson: Lesson) -> list[dict[str, Any]]:
        """What a request has been taught to mean: by its user, and then by each verdict."""
        if verdict := self._records.get(REVIEWED + lesson.id):
            last = {key: verdict.data[key] for key in ("goal", "approved")}
            return [*verdict.data.get("earlier", ()), last][-UNDOABLE:]
        own = self._store.get(Collection(OWN, self.tenant, lesson.user), lesson.id)
        return [dict(own.data)] if own and own.text else []

    def _goal(self, record: Record) -> str | None:
        goal: str | None = record.data["goal"]
        return goal and self._learner.present_names.get(goal, goal)

    def _as_lesson(self, record: Record) -> Lesson:
        shared = self._counting.shared
        status: Status = "shared" if shared.labels.get(record.key) in shared.points else "personal"
        if record.key.startswith(REVIEWED):
            status = "approved" if record.data["approved"] else "rejected"
        goal = self._goal(record)
        is_new_goal = goal is not None and goal not in self._learner.present_names
        words = wording(record.text or "") or record.key
        obstacle = self._obstacle(words, goal, status, is_new_goal)
        return Lesson(
            id=record.data["request"],
            text=record.text or "",
            goal=goal,
            user=record.user,
            status=status,
            is_new_goal=is_new_goal,
            effect=obstacle or USUAL_EFFECTS[status],
            is_in_force=not obstacle,
        )

    def _obstacle(self, words: str, goal: str | None, status: Status, is_new_goal: bool) -> str | None:
        """Why a lesson does not do what its status says. The files outrank labels, and the latest label all else."""
        example = self._learner.precedence.example(words)
        labels = [self._goal(one) for one in [*self._counting.labels.get(words, {}).values()]]
        if example:
            has = f"{example.table or 'the agent'} has the example “{example.text}” as {named(example.goal)}"
            is_export = example.table in self._exports
            fix = (
                "Export again and restart the agent." if is_export else "Change that example if it is wrong."
            )
            if status == "rejected" and example.goal == goal and not (is_export and goal in labels[-1:]):
                return f"It still counts, because {has}. {fix}"
            if status == "approved" and example.goal != goal and goal in labels[-1:]:
                left_out = "yet" if is_export else "and is left out of the export"
                return f"It does not count {left_out}, because {has}. {fix}"
            if status in ("personal", "shared") and example.goal != goal:
                return f"It does not count, because {has}."
        if labels and (status == "rejected") == (labels[-1] == goal):
            verdict = "still counts" if status == "rejected" else "does not count"
            return f"It {verdict}, because another label gives the same words as {named(labels[-1])}."
        if status == "approved" and not example and words not in self._counting.approved.labels:
            why = "is a new goal" if is_new_goal else f"has {APPROVED_A_GOAL} later labels"
            return (
                f"It counts once you export the lessons and restart the agent, because {named(goal)} {why}."
            )
        if status != "rejected" and is_new_goal:
            return f"It does not count, because the agent no longer has {goal}."
        return None


def named(goal: str | None) -> str:
    return goal or "out of scope"
