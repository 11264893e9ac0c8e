"""Listing and counting conversations."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime
from typing import Annotated, Any

import sqlalchemy as sa
from pydantic import BeforeValidator, Field

from conation.calls.arguments import MAX_NAME
from conation.config import Settings
from conation.reading.words import fold
from conation.state import Model
from conation.store import word_index
from conation.store.database import unindexed
from conation.store.marks import BITS, DAY, Mark, name_marks
from conation.store.schema import decisions, summaries
from conation.store.summaries import WITH_DETAILS, ConversationSummary, goal_list
from conation.store.word_index import contains

MAX_COUNTED_MATCHES = 1000
EPOCH = date(1970, 1, 1)
_PART_OF_A_DECISION_ID = re.compile("[0-9a-f]{6,32}")

Text = Annotated[str, Field(max_length=MAX_NAME, pattern=r"^[^\x00]*$")]
Conditions = list[sa.ColumnElement[bool]]


class Filter(Settings):
    """Which conversations are wanted. They must pass all that is given."""

    search: Text = ""
    """Part of the id of a session, user or decision, or words that the user wrote. Case and accents are ignored."""
    marks: Annotated[list[Mark], BeforeValidator(lambda m: [m] if isinstance(m, str) else m)] = []
    """What happened in it."""
    goal: Text | None = None
    user: Text | None = None
    since: date | None = None
    """The first day, in UTC, on which it may have been under way."""
    until: date | None = None
    """The last such day."""

    def conditions(self) -> Conditions:
        """All but the search."""
        columns, found = summaries.c, []
        if bits := sum({BITS[mark] for mark in self.marks}):
            found.append(columns.marks.bitwise_and(bits) == bits)
        if self.since is not None:
            found.append(columns.updated_at >= day_number(self.since) * float(DAY))
        if self.until is not None:
            found.append(columns.started_at < (day_number(self.until) + 1) * float(DAY))
        if self.user is not None:
            found.append(columns.user == self.user)
        return found


class FoundConversation(Model):
    """One conversation in a list."""

    session: str
    user: str
    started_at: datetime
    updated_at: datetime
    turns: int
    opening: str
    """The start of its first message."""
    action: str | None
    """Of the last decision."""
    goal: str | None
    goals: list[str]
    """All that it was about."""
    marks: list[Mark]
    sequence: int
    """Of the last decision."""
    decision: str | None
    """The decision whose id the search found."""


class ConversationCount(Model):
    """How many conversations were found."""

    count: int
    is_capped: bool
    """Whether there are more. A search stops counting at 1,000."""
    is_current: bool
    """False while some decisions have yet to be indexed, as after an upgrade."""


def day_number(day: date) -> int:
    return (day - EPOCH).days


def list_conversations(
    connection: sa.Connection, tenant: str, wanted: Filter, last: int, before: int | None
) -> list[FoundConversation]:
    newest, named = _newest(connection, tenant, wanted, last, before)
    chosen = WITH_DETAILS.where(summaries.c.tenant == tenant, summaries.c.latest.in_(newest))
    rows = connection.execute(chosen.order_by(summaries.c.latest.desc()))
    return [_describe(row, named.get(row.session)) for row in rows]


def count_conversations(connection: sa.Connection, tenant: str, wanted: Filter) -> tuple[int, bool]:
    """The count, and whether it was cut short."""
    if wanted.search.strip():
        count = len(_newest(connection, tenant, wanted, MAX_COUNTED_MATCHES + 1, None)[0])
        return min(count, MAX_COUNTED_MATCHES), count > MAX_COUNTED_MATCHES
    query = sa.select(sa.func.count()).where(summaries.c.tenant == tenant, *_conditions(connection, wanted))
    return connection.execute(query).scalar_one(), False


def _newest(
    connection: sa.Connection, tenant: str, wanted: Filter, last: int, before: int | None
) -> tuple[list[int], dict[str, str]]:
    """The `latest` of the newest conversations that are wanted, and each one's decision if the search names it."""
    columns, text = summaries.c, fold(wanted.search.strip())
    conditions = [columns.tenant == tenant, *_conditions(connection, wanted)]
    unordered = columns.latest + 0  # keeps the planner from walking all conversations in order to find a few

    def newest(latest: sa.ColumnElement[int], *further: sa.ColumnElement[bool]) -> set[int]:
        query = sa.select(latest).where(*conditions, *further).order_by(latest.desc()).limit(last)
        return set(connection.scalars(query if before is None else query.where(latest < before)))

    def walk(*further: sa.ColumnElement[bool]) -> set[int]:
        return newest(columns.latest if wanted.user is None else unordered, *further)

    if not text:
        return sorted(walk(), reverse=True), {}
    in_ids, words = contains(connection, columns.ids, text), word_index.split_words(text)
    if not words:
        found = walk(in_ids)
    elif word_index.are_common(connection, words):
        found = walk(in_ids | word_index.holds(connection, columns.latest, words))
    else:  # two queries, as an OR would use no index
        said = word_index.matching(connection, words).c.latest
        found = walk(in_ids) | newest(said, columns.latest == said + 0)
    named = {}
    if not found and _PART_OF_A_DECISION_ID.fullmatch(text):
        named = _decisions_by_session(connection, tenant, text)
        found = newest(unordered, columns.session.in_(named))
    return sorted(found, reverse=True)[:last], named


def _decisions_by_session(connection: sa.Connection, tenant: str, part: str) -> dict[str, str]:
    id = decisions.c.id
    query = sa.select(decisions.c.session, id).where(unindexed(decisions.c.tenant) == tenant)
    inside = sa.select(id).where(contains(connection, id, part)).correlate(None)
    for condition in (id.between(part, part.ljust(32, "f")), id.in_(inside)):
        if found := connection.execute(query.where(condition).limit(MAX_COUNTED_MATCHES)).all():
            break
    return {row.session: row.id for row in sorted(found, reverse=True)}  # the first of each conversation


def _conditions(connection: sa.Connection, wanted: Filter) -> Conditions:
    about = [] if wanted.goal is None else [contains(connection, summaries.c.goals, goal_list([wanted.goal]))]
    return [*wanted.conditions(), *about]


def _describe(row: sa.Row[Any], decision: str | None) -> FoundConversation:
    steps = list(ConversationSummary.of(row).steps.values())
    return FoundConversation(
        session=row.session,
        user=row.user,
        started_at=datetime.fromtimestamp(row.started_at, UTC),
        updated_at=datetime.fromtimestamp(row.updated_at, UTC),
        turns=sum(step.is_turn for step in steps),
        opening=row.opening,
        action=steps[-1].action,
        goal=steps[-1].goal if steps[-1].action == "answer" and steps[-1].goal else None,
        goals=list(dict.fromkeys(step.goal for step in steps if step.goal)),
        marks=name_marks(row.marks),
        sequence=row.latest,
        decision=decision,
    )
