"""Whose thread it is. LangGraph checkpoints a run's input before any node runs, so this is asked before the run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command
from sqlalchemy.exc import SQLAlchemyError

from conation import ConationError, Engine
from conation.errors import OwnershipError
from conation_langgraph.progress import TurnRecord
from conation_langgraph.runs import NodeRun, Participant
from conation_langgraph.transcript import is_from_user, unanswered


def admitted(record: TurnRecord, run: NodeRun, resumes: bool) -> Participant:
    """The caller, if the thread is theirs. A new message must name its user again, and a resume need not."""
    owner = Participant(record["tenant"], record["user"], record["session"])
    caller = run.caller(resumed=owner if resumes else None) if run.thread is not None else owner
    if caller != owner and caller.session == owner.session:
        raise not_yours(caller.session)
    return caller


def check_owner(engine: Engine, record: TurnRecord | None, run: NodeRun, input: Any = ()) -> None:
    """Raise if a run would put one user's words on another's thread. A reviewer may resume it with a verdict."""
    resumes = input is None or (isinstance(input, Command) and not input.update)
    answer = input.resume if isinstance(input, Command) else None
    is_asked = answer is not None and record is not None and record["phase"] == "done"
    if resumes and not (is_asked or isinstance(answer, str)):
        return
    if record:
        admitted(record, run, isinstance(input, Command))
    elif not isinstance(input, Command) or run.user:  # the turn broke off, or is in a subgraph's state
        caller = run.caller()
        try:
            owner = engine.store.conversations.owner(caller.tenant, caller.session)
        except (ConationError, SQLAlchemyError):
            return  # the turn fails in the same way, and apologises
        if owner not in (None, caller.user):
            raise not_yours(caller.session)


def not_yours(thread: str | None) -> OwnershipError:
    return OwnershipError(
        f"thread_id: {thread!r} belongs to another user or tenant. "
        "Pass the same ones on every turn, or open a new thread."
    )


def sent_since(messages: Sequence[BaseMessage], last: str | None) -> Sequence[BaseMessage]:
    """What a run has brought, given the id of the last message that the run before it brought."""
    ids = [message.id for message in messages]
    later = messages[ids.index(last) + 1 if last in ids else len(unanswered(messages)[1]) :]
    return next((later[index:] for index, message in enumerate(later) if is_from_user(message)), ())
