"""Sessions and their decisions."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import sqlalchemy as sa

from conation.decision import Decision, Feedback, LoggedDecision, Report
from conation.errors import ConationError
from conation.store.database import Database, Prepared, bound, equal, unindexed
from conation.store.packing import pack_decision, unpack
from conation.store.schema import decisions, sessions

PAGE = 500
MAX_INBOX = 256


class Superseded(ConationError):
    """Another call changed the session first. The transaction is rolled back and the call made again."""


class Addressed(Protocol):
    """Whatever belongs to one conversation."""

    @property
    def tenant(self) -> str: ...
    @property
    def user(self) -> str: ...
    @property
    def session(self) -> str: ...


@dataclass(frozen=True, slots=True)
class Session:
    """A conversation's row."""

    tenant: str
    session: str
    user: str
    revision: int = 0
    """0 until the session is stored."""
    state: str = "{}"
    inbox: str = "{}"
    """Signals that wait for the next step, by their source, so that a repeat replaces."""
    updated_at: float = 0.0


SESSION_COLUMNS = [sessions.c[name] for name in Session.__dataclass_fields__]


class LogRow(NamedTuple):
    sequence: int
    decision: str
    report: Any
    feedback: Any


class Conversations:
    """The queries on sessions and decisions."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._pages: dict[tuple[tuple[str, ...], bool], Prepared] = {}
        prepare = database.prepare
        self._decision = prepare(sa.select(decisions.c.decision).where(equal(decisions, "id", "tenant")))
        self._owner = prepare(sa.select(sessions.c.user).where(equal(sessions, "tenant", "session")))
        changing = bound(sessions, "state", "updated_at") | {
            "inbox": "{}",
            "due_at": sa.bindparam("p_updated_at"),
        }
        self._open = prepare(
            database.insert(sessions)
            .values(**bound(sessions, "tenant", "session", "user"), **changing, revision=1)
            .on_conflict_do_nothing(),
            must_change=Superseded,
        )
        self._advance = prepare(
            sessions.update()
            .where(equal(sessions, "tenant", "session", "user", "revision"))
            .values(**changing, revision=sessions.c.revision + 1),
            must_change=Superseded,
        )
        self._log = prepare(
            database.insert(decisions)
            .values(bound(decisions, "id", "tenant", "user", "session", "at", "decision"))
            .on_conflict_do_nothing()
            .inline(),
            must_change=Superseded,
        )
        mine = equal(sessions, "tenant", "session", "user")
        self._lock_inbox = prepare(sa.select(sessions.c.inbox).where(mine).with_for_update())
        due_at = sa.func.coalesce(bound(sessions, "due_at")["due_at"], sessions.c.due_at)
        self._post = prepare(
            sessions.update()
            .where(mine)
            .values(**bound(sessions, "inbox"), due_at=due_at, revision=sessions.c.revision + 1)
        )
        value = sa.bindparam("p_value", type_=sa.Text)
        self._annotate = {
            name: prepare(
                decisions.update()
                .where(equal(decisions, "id"), decisions.c[name].is_distinct_from(value))
                .values({name: value})
            )
            for name in ("report", "feedback")
        }

    def decision_json(self, connection: sa.Connection, tenant: str, id: str) -> str | None:
        rows = self._decision.run(connection, {"p_tenant": tenant, "p_id": id})
        return str(rows[0][0]) if rows else None

    def owner(self, tenant: str, session: str) -> str | None:
        with self._database.read() as connection:
            rows = self._owner.run(connection, {"p_tenant": tenant, "p_session": session})
        return str(rows[0][0]) if rows else None

    def advance(self, connection: sa.Connection, session: Session, state: str, now: float) -> None:
        """Store the state and empty the inbox, if nobody has changed the session since it was loaded."""
        values = {
            "p_tenant": session.tenant,
            "p_session": session.session,
            "p_user": session.user,
            "p_revision": session.revision,
            "p_state": state,
            "p_updated_at": now,
        }
        (self._advance if session.revision else self._open).send(connection, values)

    def log(self, connection: sa.Connection, decision: Decision, now: float) -> None:
        values = {
            "p_id": decision.id,
            "p_tenant": decision.tenant,
            "p_user": decision.user,
            "p_session": decision.session,
            "p_at": now,
            "p_decision": pack_decision(decision),
        }
        self._log.send(connection, values)

    def post(
        self,
        connection: sa.Connection,
        about: Addressed,
        source: str,
        signals: Mapping[str, float],
        due_at: float | None = None,
    ) -> None:
        """Leave signals for the session's next step, and perhaps make it due for a tick again."""
        values = {
            "p_tenant": about.tenant,
            "p_session": about.session,
            "p_user": about.user,
            "p_due_at": due_at,
        }
        rows = self._lock_inbox.run(connection, values)
        if not rows:
            raise Superseded
        inbox = {**json.loads(rows[0][0]), source: signals}
        waiting = [entry for entry in inbox.items() if entry[1]][-MAX_INBOX:]
        self._post.send(connection, {**values, "p_inbox": json.dumps(dict(waiting))})

    def annotate(self, connection: sa.Connection, id: str, column: str, value: str) -> bool:
        """Store a decision's report or feedback. False if it was there already, or the decision is gone."""
        return bool(self._annotate[column].run(connection, {"p_id": id, "p_value": value}).rowcount)

    def claim(self, tenant: str | None, before: float, until: float) -> Session | None:
        """Lease the session that has been due for longest, so that no other worker ticks it before `until`."""
        query = (
            sa.select(*SESSION_COLUMNS)
            .where(sessions.c.due_at <= before)
            .order_by(sessions.c.due_at)
            .limit(1)
        )
        if tenant is not None:
            query = query.where(sessions.c.tenant == tenant)
        with self._database.write() as connection:
            row = connection.execute(query.with_for_update(skip_locked=True)).first()
            if row is None:
                return None
            mine = (sessions.c.tenant == row.tenant, sessions.c.session == row.session)
            connection.execute(sessions.update().where(*mine).values(due_at=until))
        return Session(*row)

    def release(self, session: Session, until: float) -> None:
        """Mark a leased session as rested, unless it has been used since."""
        mine = (sessions.c.tenant == session.tenant, sessions.c.session == session.session)
        with self._database.write() as connection:
            connection.execute(sessions.update().where(*mine, sessions.c.due_at == until).values(due_at=None))

    def sessions(self, tenant: str, *, user: str | None = None, limit: int = 100) -> list[Session]:
        """The most recently used sessions."""
        query = sa.select(*SESSION_COLUMNS).where(sessions.c.tenant == tenant)
        if user is not None:
            query = query.where(sessions.c.user == user)
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(sessions.c.updated_at.desc()).limit(limit))
            return [Session(*row) for row in rows]

    def history(
        self,
        tenant: str,
        *,
        user: str | None = None,
        session: str | None = None,
        id: str | None = None,
        after: int = 0,
        last: int | None = None,
    ) -> Iterator[LoggedDecision]:
        """Decisions, the oldest first: those with a sequence above `after`, or only the `last` of them."""
        wanted = {name: v for name, v in (("user", user), ("session", session), ("id", id)) if v is not None}
        shape = tuple(wanted), last is not None
        if (page := self._pages.get(shape)) is None:
            page = self._pages[shape] = self._database.prepare(_page_of_history(*shape))
        values: dict[str, Any] = {f"p_{name}": value for name, value in wanted.items()}
        values.update(p_tenant=tenant, p_after=after, p_limit=PAGE if last is None else min(last, 2**62))
        while True:
            with self._database.read() as connection:
                rows = [LogRow(*row) for row in page.run(connection, values)]
            yield from map(to_logged, rows if last is None else reversed(rows))
            if last is not None or len(rows) < PAGE:
                return
            values["p_after"] = rows[-1].sequence


def _page_of_history(names: tuple[str, ...], newest_first: bool) -> sa.Select[Any]:
    sequence, tenant = decisions.c.sequence, bound(decisions, "tenant")["tenant"]
    query = sa.select(*decisions.c[LogRow._fields])
    if names:
        query = query.where(decisions.c.tenant == tenant, equal(decisions, *names))
    else:
        query = query.where(unindexed(decisions.c.tenant) == tenant)
    if "session" in names and "user" not in names:  # the index needs the user
        owner = sa.select(sessions.c.user).where(equal(sessions, "tenant", "session"))
        query = query.where(decisions.c.user == owner.scalar_subquery())
    return (
        query.where(sequence > sa.bindparam("p_after", type_=sa.BigInteger))
        .order_by(sequence.desc() if newest_first else sequence)
        .limit(sa.bindparam("p_limit", type_=sa.BigInteger))
    )


def to_logged(row: LogRow | sa.Row[Any]) -> LoggedDecision:
    """From a row with the columns of `decisions`."""
    return LoggedDecision(
        sequence=row.sequence,
        decision=Decision.model_validate_json(unpack(row.decision)),
        report=row.report and Report.model_validate_json(row.report),
        feedback=row.feedback and Feedback.model_validate_json(row.feedback),
    )
