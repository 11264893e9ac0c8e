"""What a learner may reach by themselves: their token, and their day."""

from __future__ import annotations

import hashlib
import json
import secrets
from base64 import urlsafe_b64decode, urlsafe_b64encode
from typing import NamedTuple

from conation.calls.arguments import check_names
from conation.errors import InputError
from conation.store import Store
from conation_plugins.next_task.decisions import TaskDecision
from conation_plugins.next_task.inputs import Outcome, Signals
from conation_plugins.next_task.learner import Data, Learner
from conation_plugins.next_task.ledger import LearnerLedger
from conation_plugins.next_task.progress import Pattern
from conation_plugins.next_task.setup import Setup
from conation_plugins.next_task.wording import spoken

MAX_TOKEN = 5000
_OPEN_SECONDS = 12 * 3600


class Plant(Data):
    """One axis, as its learner sees it."""

    name: str
    practised: int
    """It never falls."""
    review_due: bool


class Today(Data):
    """All that a learner's own page shows. It holds no flag, score or level."""

    decision: str | None
    """None while there is no task to answer."""
    message: str
    minutes: float | None
    last_decision: str | None
    """The one whose outcome can be amended."""
    last_outcome: Outcome | None
    last_emotion: float | None
    garden: list[Plant]
    patterns: list[Pattern]


class Holder(NamedTuple):
    tenant: str
    user: str


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()


def issue_token(book: LearnerLedger, expires_at: float) -> str:
    """It names its holder, so that one read checks it. Only its digest is kept."""
    name = urlsafe_b64encode(json.dumps([book.tenant, book.user]).encode()).decode().rstrip("=")
    token = f"{name}.{secrets.token_urlsafe(32)}"
    book.keep("token", {"sha256": _digest(token), "expires_at": expires_at})
    return token


def revoke_token(book: LearnerLedger) -> None:
    if book.kept("token"):
        book.keep("token", {})


def holder(store: Store, token: str, now: float) -> Holder | None:
    try:
        named = Holder(*json.loads(urlsafe_b64decode(token[:MAX_TOKEN].partition(".")[0] + "==")))
        check_names(tenant=named.tenant, user=named.user)
    except (ValueError, TypeError, RecursionError, InputError):
        return None
    kept = LearnerLedger(*named, store.get).kept("token")
    valid = kept and now < kept["expires_at"] and secrets.compare_digest(kept["sha256"], _digest(token))
    return named if valid else None


def _stands(setup: Setup, last: TaskDecision, fresh: TaskDecision) -> bool:
    """Whether to show the last decision again, so that looking at the page uses up no tasks."""
    if last.outcome or last.status != fresh.status or (fresh.at - last.at).total_seconds() > _OPEN_SECONDS:
        return False
    if last.task is None or fresh.task is None:
        return last.message == fresh.message
    if (last.assigned or fresh.assigned) and last.task.id != fresh.task.id:
        return False
    unchanged = last.conditions.flags == fresh.conditions.flags and last.framing == fresh.framing
    return unchanged and setup.selector.allows(last.task, fresh.conditions, setup.rules)


def today(setup: Setup, book: LearnerLedger, learner: Learner, now: float) -> Today:
    last, answered = (
        book.decision(id) if id else None for id in (learner.last_decision, learner.last_answered)
    )
    if last and last.id == learner.outdated:  # it was chosen for a slip
        learner.recent, last = learner.recent[: -1 if last.task and not last.outcome else None], None
    made = setup.selector.choose(learner, Signals(), setup.rules, now, secrets.token_hex(12))
    if last and _stands(setup, last, made):
        made = last
    else:
        book.save(learner)
        book.give(learner, made)
    if now - learner.answered_at > _OPEN_SECONDS:
        answered = None
    progress = setup.selector.progress(learner, now)
    return Today(
        decision=made.id if made.task else None,
        message=made.message,
        minutes=made.task.duration if made.task else None,
        last_decision=answered.id if answered else None,
        last_outcome=answered.outcome if answered else None,
        last_emotion=answered.emotion if answered else None,
        garden=[
            # While no task is given, nothing invites more practice.
            Plant(name=spoken(name), practised=axis.attempts, review_due=axis.review_due and bool(made.task))
            for name, axis in progress.axes.items()
            if axis.attempts or axis.goal_weight
        ],
        patterns=progress.patterns if made.task and not learner.flags else [],
    )
