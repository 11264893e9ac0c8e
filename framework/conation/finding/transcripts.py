"""Reading a stretch of one conversation."""

from __future__ import annotations

from typing import Self

import sqlalchemy as sa

from conation.calls.arguments import check_names
from conation.config import Config
from conation.decision import LoggedDecision
from conation.errors import InputError, NotFoundError
from conation.gate.record import LoggedCall
from conation.replies import stock_reply
from conation.state import Model
from conation.store.conversations import Conversations
from conation.store.database import Database
from conation.store.schema import decisions, sessions

STRETCH = 200


class TranscriptEntry(LoggedDecision):
    """A stored decision, as a reader is shown it."""

    stock_reply: str | None
    """What the agent says when no model writes the reply. None for a step that has no reply."""
    calls: list[LoggedCall] = []
    """The calls under this decision that the gate has a record of."""

    @classmethod
    def of(cls, config: Config, logged: LoggedDecision) -> Self:
        decision = logged.decision
        is_silent = decision.idle or decision.policy.inward
        return cls(**dict(logged), stock_reply=None if is_silent else stock_reply(config, decision))


class Transcript(Model):
    """Up to 200 decisions of one conversation, the oldest first."""

    session: str
    user: str
    entries: list[TranscriptEntry]
    earlier: str | None
    """The id of the decision before these, if there is one."""
    later: str | None


def read_transcript(
    database: Database,
    conversations: Conversations,
    config: Config,
    tenant: str,
    session: str | None,
    decision: str | None,
) -> Transcript:
    named = {name: id for name, id in (("session", session), ("decision", decision)) if id is not None}
    if not named:
        raise InputError("session: none was given. Name a session, a decision or both.")
    check_names(tenant=tenant, **named)
    columns = decisions.c
    with database.read() as connection:
        if decision is None:
            query = sa.select(sessions.c.user, sessions.c.session, sa.null())
        else:
            query = sa.select(columns.user, columns.session, columns.sequence).filter_by(id=decision)
        query = query.filter_by(tenant=tenant)
        found = connection.execute(query if session is None else query.filter_by(session=session)).first()
        user, session, middle = found or ("", "", None)
        own = sa.select(columns.sequence, columns.id).filter_by(tenant=tenant, user=user, session=session)
        later = None
        if middle is not None:
            onwards = own.where(columns.sequence >= middle).order_by(columns.sequence)
            later = connection.execute(onwards.offset(STRETCH // 2).limit(1)).first()
        if later is not None:
            own = own.where(columns.sequence < later.sequence)
        rows = list(connection.execute(own.order_by(columns.sequence.desc()).limit(STRETCH + 1)))
    earlier = rows.pop() if len(rows) > STRETCH else None
    history = conversations.history(
        tenant, user=user, session=session, after=earlier.sequence if earlier else 0
    )
    entries = [TranscriptEntry.of(config, logged) for _, logged in zip(rows, history, strict=False)]
    if not entries:
        wanted = " in ".join(f"{name} {id!r}" for name, id in reversed(named.items()))
        raise NotFoundError(
            f"Not found: tenant {tenant!r} has no {wanted}. Check the id. It may have been forgotten or pruned."
        )
    return Transcript(
        session=session,
        user=user,
        entries=entries,
        earlier=earlier.id if earlier else None,
        later=later.id if later else None,
    )
