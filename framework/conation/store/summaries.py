"""Keeping the summaries of conversations, and the daily totals, in step with the decisions.

A commit only queues its decision, by a trigger. Whoever is about to read the summaries works the queue off in
batches, which is several times cheaper than updating them and their indexes on each turn.
"""

from __future__ import annotations

import logging
import math
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

import sqlalchemy as sa
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from conation.decision import LoggedDecision
from conation.reading.words import fold
from conation.store import word_index
from conation.store.conversations import to_logged
from conation.store.database import Database, bound
from conation.store.marks import StepSummary, marks_of, summarise_step
from conation.store.schema import COUNTED, daily_totals, decisions, summaries, summary_details, unsummarised

BATCH = 500
MAX_WORDS = 5000
"""Different words in one conversation. Further ones are not found."""
OPENING_CHARACTERS = 120
LOCK = 0x73756D6D617279
WITH_DETAILS = sa.select(summaries, *summary_details.c["opening", "words", "steps"]).join_from(
    summaries, summary_details, summaries.c.latest == summary_details.c.latest
)

Changes = Counter[tuple[str, int, str, str]]
"""To the daily totals, by tenant, day, goal and column."""

log = logging.getLogger("conation")


class Note(NamedTuple):
    """All that a summary takes from one decision. A batch of whole decisions would keep the collector busy."""

    tenant: str
    session: str
    user: str
    at: float
    opening: str
    words: list[str]
    step: StepSummary

    @classmethod
    def of(cls, logged: LoggedDecision) -> Note:
        decision, message = logged.decision, logged.decision.message or ""
        words, opening = word_index.split_words(message), message[:OPENING_CHARACTERS].replace("\0", " ")
        who = decision.tenant, decision.session, decision.user
        return cls(*who, decision.at.timestamp(), opening, words, summarise_step(logged, words))


@dataclass(slots=True)
class ConversationSummary:
    """One conversation."""

    tenant: str
    session: str
    user: str
    started_at: float = math.inf
    updated_at: float = -math.inf
    opening: str = ""
    words: dict[str, None] = field(default_factory=dict)
    steps: dict[int, StepSummary] = field(default_factory=dict)

    @classmethod
    def of(cls, row: Sequence[Any]) -> ConversationSummary:
        """From a row of `WITH_DETAILS`."""
        tenant, _, _, _, _, started_at, updated_at, session, user, opening, words, steps = row
        by_sequence = {step[0]: StepSummary(*step) for step in from_json(steps)}
        return cls(
            tenant, session, user, started_at, updated_at, opening, dict.fromkeys(words.split()), by_sequence
        )

    def add(self, note: Note) -> None:
        """Adding a decision again replaces what was kept of it."""
        self.steps[note.step.sequence] = note.step
        self.words.update(dict.fromkeys(note.words))
        self.opening = self.opening or note.opening
        self.started_at, self.updated_at = min(self.started_at, note.at), max(self.updated_at, note.at)

    def count(self, changes: Changes, sign: int) -> None:
        changes[self.tenant, self.steps[min(self.steps)].day, "", "conversations"] += sign
        for step in self.steps.values():
            if step.outcome:
                changes[self.tenant, step.day, step.goal, step.outcome] += sign

    def parameters(self) -> dict[str, Any]:
        steps = sorted(self.steps.values())
        return {
            "p_latest": steps[-1].sequence,
            "p_tenant": self.tenant,
            "p_ids": fold(f"{self.session}\n{self.user}"),
            "p_goals": goal_list(dict.fromkeys([step.goal for step in steps if step.goal])),
            "p_marks": marks_of(steps),
            "p_started_at": self.started_at,
            "p_updated_at": self.updated_at,
            "p_session": self.session,
            "p_user": self.user,
            "p_opening": self.opening,
            "p_words": " ".join(islice(self.words, MAX_WORDS)),
            "p_steps": to_json(steps).decode(),
        }


def goal_list(goals: Iterable[str]) -> str:
    """The form of `summaries.goals`, in which the list of one goal is part of every list that has it."""
    return "\n" + "".join([f"{goal}\n" for goal in goals])


class Summaries:
    """The only writer of the summaries and totals. Any number of processes may have one."""

    def __init__(self, database: Database) -> None:
        self._database, self._working = database, threading.Lock()
        self._inserts = [
            database.prepare(table.insert().values(bound(table, *table.c.keys())).inline())
            for table in (summaries, summary_details)
        ]
        insert = database.insert(daily_totals).values(bound(daily_totals, *daily_totals.c.keys()))
        added = {name: daily_totals.c[name] + insert.excluded[name] for name in COUNTED}
        self._add_totals = database.prepare(
            insert.on_conflict_do_update(index_elements=daily_totals.primary_key, set_=added)
        )

    def catch_up(self, seconds: float = math.inf) -> bool:
        """Summarise what was queued before this call, and say whether that was finished in time."""
        deadline = time.monotonic() + seconds
        with self._database.read() as connection:
            last = connection.scalar(sa.select(sa.func.max(unsummarised.c.place)))
        while last is not None and self._summarise_batch(last) == BATCH:
            if time.monotonic() > deadline:
                return False
        return True

    def erase(self, connection: sa.Connection, tenant: str, user: str) -> None:
        """Call this in the transaction that has deleted the user's decisions."""
        if self._drop(connection, tenant, user):
            word_index.purge(connection)

    def renew(self, connection: sa.Connection, tenant: str, user: str) -> bool:
        """Call this in the transaction that has rewritten them. If it says so, the word index needs a purge."""
        had_any = self._drop(connection, tenant, user)
        own = sa.select(decisions.c.sequence).filter_by(tenant=tenant, user=user)
        # With new places in the queue, whatever another process has just read of them is not added.
        connection.execute(unsummarised.delete().where(unsummarised.c.sequence.in_(own)))
        connection.execute(
            unsummarised.insert().from_select(["sequence"], own.order_by(decisions.c.sequence))
        )
        return had_any

    def _drop(self, connection: sa.Connection, tenant: str, user: str) -> bool:
        self._lock(connection)
        own, has_erased = WITH_DETAILS.where(summaries.c.tenant == tenant, summaries.c.user == user), False
        while rows := connection.execute(own.limit(BATCH)).all():
            self._replace(connection, rows, [])
            has_erased = True
        return has_erased

    def export(self, connection: sa.Connection, tenant: str, user: str) -> list[dict[str, Any]]:
        rows = connection.execute(WITH_DETAILS.where(summaries.c.tenant == tenant, summaries.c.user == user))
        return [{**row, "steps": from_json(row["steps"])} for row in rows.mappings()]

    def prune(self, tenant: str, before: float) -> None:
        """Once old decisions are deleted, drop the summaries that had them, and queue what is left of those."""
        latest, after = summaries.c.latest, 0
        old = WITH_DETAILS.where(summaries.c.tenant == tenant, summaries.c.started_at < before)
        same = [summaries.c[name] == decisions.c[name] for name in ("tenant", "user", "session")]
        left = sa.select(decisions.c.sequence).where(*same).order_by(decisions.c.sequence)
        while True:
            with self._database.write() as connection:
                self._lock(connection)
                rows = connection.execute(old.where(latest > after).order_by(latest).limit(BATCH)).all()
                if not rows:
                    return word_index.purge(connection) if after else None
                theirs = left.where(summaries.c.tenant == tenant, latest.in_([row.latest for row in rows]))
                connection.execute(unsummarised.insert().from_select(["sequence"], theirs))
                self._replace(connection, rows, [])
            after = rows[-1].latest

    def _summarise_batch(self, last: int) -> int:
        place = unsummarised.c.place
        queue = unsummarised.outerjoin(decisions, decisions.c.sequence == unsummarised.c.sequence)
        with self._working:
            with self._database.read() as connection:
                head = sa.select(place, decisions).select_from(queue).where(place <= last)
                rows = connection.execute(head.order_by(place).limit(BATCH)).all()
            if not rows:
                return 0
            read = {row.place: _read(row) for row in rows}  # this is the slow part, so no lock is held
            with self._database.write() as connection:
                self._lock(connection)
                # Meanwhile another process may have done some of these, or their user may have been forgotten.
                taken = place.in_(list(read))
                left = sa.select(place).select_from(queue).where(taken, decisions.c.sequence.is_not(None))
                self.add(connection, filter(None, map(read.get, sorted(connection.scalars(left)))))
                connection.execute(unsummarised.delete().where(taken))
        return len(rows)

    def add(self, connection: sa.Connection, notes: Iterable[Note]) -> None:
        """Bring decisions into their summaries, within a transaction."""
        by_tenant: defaultdict[str, list[Note]] = defaultdict(list)
        for note in notes:
            by_tenant[note.tenant].append(note)
        for tenant, own in by_tenant.items():
            named = summaries.c.session.in_({note.session for note in own})
            rows = connection.execute(WITH_DETAILS.where(summaries.c.tenant == tenant, named)).all()
            changed = {summary.session: summary for summary in map(ConversationSummary.of, rows)}
            for note in own:
                if note.session not in changed:
                    changed[note.session] = ConversationSummary(tenant, note.session, note.user)
                changed[note.session].add(note)
            self._replace(connection, rows, list(changed.values()))

    def _replace(
        self, connection: sa.Connection, old: Sequence[sa.Row[Any]], new: Sequence[ConversationSummary]
    ) -> None:
        """Within one tenant."""
        changes: Changes = Counter()
        if removed := [row.latest for row in old]:
            word_index.remove(connection, removed)
            own = summaries.delete().filter_by(tenant=old[0].tenant)
            connection.execute(own.where(summaries.c.latest.in_(removed)))
            connection.execute(summary_details.delete().where(summary_details.c.latest.in_(removed)))
        for row in old:
            ConversationSummary.of(row).count(changes, -1)
        for summary in new:
            summary.count(changes, 1)
        rows = sorted([summary.parameters() for summary in new], key=lambda row: row["p_latest"])
        for insert in self._inserts:
            insert.run_many(connection, rows)
        word_index.add(connection, [row["p_latest"] for row in rows])
        self._add_totals.run_many(connection, _by_row(changes))

    def _lock(self, connection: sa.Connection) -> None:
        if not self._database.is_sqlite:  # which has one writer anyway
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK)))


def _read(row: sa.Row[Any]) -> Note | None:
    """None for what belongs in no summary."""
    if row.sequence is None:
        return None
    try:
        logged = to_logged(row)
    except ValidationError:  # one damaged row must not hold up the rest for ever
        log.warning("Decision %s cannot be read, so no search will find it.", row.id)
        return None
    return None if logged.decision.idle else Note.of(logged)


def _by_row(changes: Changes) -> Iterable[Mapping[str, Any]]:
    rows: dict[tuple[str, int, str], dict[str, Any]] = {}
    nothing = {f"p_{name}": 0 for name in COUNTED}
    for (tenant, day, goal, column), change in changes.items():
        if change:
            row = rows.setdefault(
                (tenant, day, goal), {"p_tenant": tenant, "p_day": day, "p_goal": goal, **nothing}
            )
            row[f"p_{column}"] = change
    return rows.values()
