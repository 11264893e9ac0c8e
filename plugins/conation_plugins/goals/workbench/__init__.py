"""The owner's work on a live agent: finding missing goals, labelling requests and reviewing lessons."""

from __future__ import annotations

import reprlib
import tempfile
import threading
from collections.abc import Callable, Iterable, Sequence
from datetime import datetime
from functools import cached_property
from hashlib import sha256
from itertools import islice
from pathlib import Path
from typing import get_args

import numpy as np
from cachetools import LRUCache, cached

from conation import Engine
from conation.calls.arguments import check_names
from conation.embedding import Vectors
from conation.errors import ConfigError, InputError, NotFoundError, suggest
from conation.evaluation import (
    LoggedRequest,
    Script,
    begins_exchange,
    logged_requests,
    logged_turns,
    scripts_as_yaml,
)
from conation.evaluation.scripts import describe
from conation.masking import mask_personal
from conation.plugin import Collection, Decision, Record
from conation.state import Model
from conation.tables import write_table
from conation_plugins.goals import GoalsPlugin
from conation_plugins.goals.examples import ANSWER, means_no_goal
from conation_plugins.goals.lessons.precedence import wording
from conation_plugins.goals.lessons.teaching import MAX_CHARACTERS
from conation_plugins.goals.workbench.cases import checked_case
from conation_plugins.goals.workbench.discovery import Grouper, is_unserved, without_details
from conation_plugins.goals.workbench.ledger import EXPORT_NAME, Ledger, Lesson, Status
from conation_plugins.goals.workbench.queueing import doubt, most_teaching

ANSWERS = "goals.answers"
"""The collection of the answers that the owner has given to new goals."""
EXPORT_ADVICE = (
    f"Save it as {EXPORT_NAME} beside agent.yaml, list it under goals.file with your examples, and restart."
)
MAX_DECISIONS, MAX_DISTINCT, MAX_LISTED = 200_000, 4000, 1000
MAX_ANSWER = 4000
SUGGESTIONS = 5


class RequestGroup(Model):
    """Requests that no goal served, and that are about one thing."""

    name: str
    """A suggestion for the goal's name."""
    size: int
    """How many requests, with repeats."""
    users: int
    messages: list[str]
    """Each wording once, the most typical first, with personal details masked."""
    requests: list[str]
    """The id of the latest request with each of those wordings."""
    nearest_goal: str | None


class Suggestion(Model):
    goal: str | None
    """None is out of scope."""
    chance: float


class QueuedRequest(Model):
    """A request that is worth labelling."""

    id: str
    text: str
    at: datetime
    user: str
    session: str
    outcome: str
    deferred: bool
    """Whether it was left to the model."""
    suggestions: list[Suggestion]
    value: float
    """How many wrong first guesses its label stands to remove, among the logged requests."""


class LabelledMessage(Model):
    """A message of a conversation, and what it has been taught to mean."""

    id: str
    text: str
    decisions: list[str]
    """The one on it, and those on the inward steps and picks that followed."""
    lesson: Lesson | None
    """Its own, or else the latest label on the same words."""


class Workbench:
    """Keep one for each engine, as it remembers vectors. It is safe to share between threads.

    A request's id is that of the decision on its message.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, self._plugin = engine, engine.plugin(GoalsPlugin)
        if self._plugin.learner is None:
            raise ConfigError("goals: the agent has none, so there is nothing to review. Add goals.file.")
        self._learner = self._plugin.learner
        # The cache holds no words, so that it keeps nothing readable of a user who has been forgotten.
        remembering = cached(LRUCache(4 * MAX_DISTINCT), _digest, threading.Lock())
        self._vector = remembering(engine.embedder.query)

    def discover(self, *, limit: int = 50, last: int = 20_000, tenant: str = "default") -> list[RequestGroup]:
        """The requests that no goal served, among the `last` decisions, in groups. The largest comes first."""
        _check_count("limit", limit, MAX_LISTED)
        # What was only marked as out of scope may yet deserve a goal.
        placed = {wording(one.text) for one in self._ledger(tenant).verdicts("approved") if one.goal}
        tools = {tool for goal in self._engine.goals.values() for tool in goal.tools}
        unserved = [one for one in self._requests(tenant, last) if is_unserved(one, tools)]
        masked = {text: mask_personal(text[:MAX_CHARACTERS]) for text in {one.text for one in unserved}}
        repeats = []
        for words, same in _by_wording(unserved, masked.__getitem__).items():
            said, bare = same[0].text[:MAX_CHARACTERS], without_details(masked[same[0].text])
            is_detail = masked[same[0].text] != said and not self._grouper.asks(bare, self._vector(bare))
            if not (is_detail or words in placed or wording(said) in placed):
                repeats.append(same)
        texts = [without_details(masked[same[0].text]) for same in repeats]
        vectors, lessons = self._embed(texts), self._learner.lessons_of(tenant)
        members = [
            ([one for row in rows for one in repeats[row]], rows) for rows in self._grouper.group(vectors)
        ]
        members.sort(key=lambda pair: (-len(pair[0]), -len(pair[1])))
        groups, taken = [], set(self._engine.goals)
        for requests, rows in members[:limit]:
            taken.add(name := self._grouper.name([texts[row] for row in rows], vectors[rows], taken))
            typical, _ = self._learner.believe(texts[rows[0]], vectors[rows[0]], lessons)
            groups.append(
                RequestGroup(
                    name=name,
                    size=len(requests),
                    users=len({one.first.user for one in requests}),
                    messages=[masked[repeats[row][0].text] for row in rows],
                    requests=[repeats[row][0].first.id for row in rows],
                    nearest_goal=typical.best[0],
                )
            )
        return groups

    def queue(self, *, limit: int = 20, last: int = 5000, tenant: str = "default") -> list[QueuedRequest]:
        """The requests among the `last` decisions whose labels would teach most, the best first."""
        _check_count("limit", limit, MAX_LISTED)
        known = {key for one in self._ledger(tenant).verdicts() for key in (one.id, wording(one.text))}
        asked = [
            one
            for one in self._requests(tenant, last)
            if one.ending.policy.about not in ("small_talk", "person", "emergency")
        ]
        repeats = [
            same
            for words, same in _by_wording(asked).items()
            if not (words in known or same[0].first.id in known or self._learner.precedence.example(words))
        ]
        # The logged beliefs cost nothing, and show which requests are worth embedding and matching again.
        repeats.sort(key=lambda same: -doubt(same[0].first.beliefs.about_task(), same))
        del repeats[MAX_LISTED:]
        texts = [same[0].text[:MAX_CHARACTERS] for same in repeats]
        vectors, lessons = self._embed(texts), self._learner.lessons_of(tenant)
        beliefs = [self._learner.believe(*row, lessons)[0] for row in zip(texts, vectors, strict=True)]
        doubts = [doubt(belief, same) for belief, same in zip(beliefs, repeats, strict=True)]
        queued = []
        for row, value in most_teaching(self._learner.classifier.evidence.whiten(vectors), doubts, limit):
            request, chances = repeats[row][0], dict([*beliefs[row].goals.items(), (None, beliefs[row].none)])
            told = (request.feedback and request.feedback.goal) or ""
            ranked = sorted(chances, key=lambda goal: (goal != told, -chances[goal]))
            queued.append(
                QueuedRequest(
                    id=request.first.id,
                    text=request.text,
                    at=request.first.at,
                    user=request.first.user,
                    session=request.first.session,
                    outcome=_outcome(request),
                    deferred=request.ending.policy.about == "open",
                    suggestions=[
                        Suggestion(goal=goal, chance=chances[goal]) for goal in ranked[:SUGGESTIONS]
                    ],
                    value=value,
                )
            )
        return queued

    def lessons(
        self,
        *,
        status: Status | None = None,
        goal: str | None = None,
        limit: int = 100,
        offset: int = 0,
        tenant: str = "default",
    ) -> list[Lesson]:
        """Each user's latest lesson on each goal, and all that the owner has reviewed. The newest comes first."""
        _check_count("limit", limit, MAX_LISTED)
        _check_count("offset", offset, 10**9)
        if status is not None and status not in get_args(Status):
            raise InputError(f"status: got {reprlib.repr(status)}. {suggest(str(status), get_args(Status))}")
        wanted = (
            one for one in self._ledger(tenant) if status in (None, one.status) and goal in (None, one.goal)
        )
        return list(islice(wanted, offset, offset + limit))

    def messages(self, decisions: Iterable[Decision], *, tenant: str = "default") -> list[LabelledMessage]:
        """The messages that a label on each of a conversation's decisions would teach."""
        ledger, found = self._ledger(tenant), []
        for decision in decisions:
            if begins_exchange(decision):
                text = (decision.message or "")[:MAX_CHARACTERS]
                lesson = ledger.get(decision.id) or ledger.label_of(text)
                found.append(LabelledMessage(id=decision.id, text=text, decisions=[], lesson=lesson))
            if found and not decision.idle:
                found[-1].decisions.append(decision.id)
        return found

    def label(self, id: str, goal: str | None, *, tenant: str = "default") -> Lesson:
        """Say which goal a decision's message meant, or with None that it is out of scope."""
        ledger, goals = self._ledger(tenant), self._engine.goals
        if not (
            goal is None or goal in goals or any(one.goal == goal for one in ledger.verdicts("approved"))
        ):
            raise InputError(f"goal: there is no goal {reprlib.repr(goal)}. {suggest(str(goal), goals)}")
        return self._approve(ledger, [self._find(id, ledger)], goal=goal)[0]

    def approve(self, id: str, *, tenant: str = "default") -> Lesson:
        """Let a lesson count as one of the owner's examples."""
        ledger = self._ledger(tenant)
        return self._approve(ledger, [self._find(id, ledger, must_be_taught=True)])[0]

    def reject(self, id: str, *, tenant: str = "default") -> Lesson:
        """Withdraw a request's lesson or label for good, and keep the request out of the queue."""
        ledger = self._ledger(tenant)
        return ledger.judge([self._find(id, ledger)], None)[0]

    def undo(self, id: str, *, tenant: str = "default") -> Lesson | None:
        """Take back the last label or verdict on a request. Returns the lesson that holds again, if any."""
        lesson = self._find(id, ledger := self._ledger(tenant))
        return ledger.undo(lesson, self._vector(lesson.text))

    def add_goal(
        self, name: str, requests: Sequence[str], *, answer: str | None = None, tenant: str = "default"
    ) -> list[Lesson]:
        """Make requests the examples of a goal. A new goal and its answer are served by way of the export."""
        name = name.strip() if isinstance(name, str) else name
        check_names(name=name)
        spellings = self._plugin.examples.spellings
        if not (name[0].isalnum() and name.isprintable()) or means_no_goal(name, spellings):
            raise InputError(f"name: {reprlib.repr(name)} cannot name a goal. Give one such as track_order.")
        if isinstance(requests, str) or not 0 < len(requests) <= MAX_DISTINCT:
            raise InputError(
                f"requests: got {reprlib.repr(requests)}. Give a list of 1 to {MAX_DISTINCT:,} ids."
            )
        if answer is not None and not (isinstance(answer, str) and len(answer) <= MAX_ANSWER):
            raise InputError(f"answer: got {reprlib.repr(answer)}. Give up to {MAX_ANSWER:,} characters.")
        ledger, name = self._ledger(tenant), spellings.get(name.casefold(), name)
        if answer and name in self._engine.goals:
            raise InputError(f"answer: the agent has {name!r} already. Set its answer under goals.items.")
        found = [self._find(id, ledger) for id in dict.fromkeys(requests)]
        found = [
            one.model_copy(update={"text": mask_personal(one.text)}) for one in found
        ]  # as they were shown
        if answer:
            self._engine.store.put(Collection(ANSWERS, tenant), Record(name, text=answer))
        return self._approve(ledger, found, goal=name)

    def export(self, *, tenant: str = "default") -> str:
        """All that is approved, as a table of `text,goal`, in an order that keeps its changes easy to read."""
        rows = sorted(
            (one.goal or "", " ".join(one.text.split())) for one in self._ledger(tenant).exportable()
        )
        answers = {one.key: one.text for one in self._engine.store.records(Collection(ANSWERS, tenant))}
        header = ["text", "goal", ANSWER][: 3 if any(goal in answers for goal, _ in rows) else 2]
        with tempfile.TemporaryDirectory() as folder:
            with write_table(path := Path(folder, EXPORT_NAME), header) as write:
                for goal, text in rows:
                    write([text, goal, answers.pop(goal, "")][: len(header)])
            return path.read_text(encoding="utf-8")

    def script(self, session: str, *, tenant: str = "default") -> Script:
        """A conversation as a test. Each turn that the agent's files would fail has a `note` of what it lacks."""
        turns = logged_turns(self._engine.history(session=session, tenant=tenant, last=MAX_LISTED))
        if not any(turn.first.message for turn in turns):
            raise NotFoundError(f"session: tenant {tenant!r} has no conversation {session!r}. Check its id.")
        return checked_case(self._engine, self._ledger(tenant), session, turns)

    def case(self, session: str, *, tenant: str = "default") -> str:
        """The same as YAML, for `conation test`."""
        return scripts_as_yaml([self.script(session, tenant=tenant)])

    @cached_property
    def _grouper(self) -> Grouper:
        host = self._plugin.host
        return Grouper(host.language, host.embedder, self._learner.classifier.evidence.mean)

    def _requests(self, tenant: str, last: int) -> list[LoggedRequest]:
        _check_count("last", last, MAX_DECISIONS)
        return logged_requests(self._engine.history(tenant=tenant, last=last))

    def _embed(self, texts: Sequence[str]) -> Vectors:
        vectors = np.array([self._vector(text) for text in texts], np.float32)
        return vectors.reshape(len(texts), self._engine.embedder.dimensions)

    def _ledger(self, tenant: str) -> Ledger:
        check_names(tenant=tenant)
        return Ledger(self._engine.store, self._learner, tenant)

    def _find(self, id: str, ledger: Ledger, *, must_be_taught: bool = False) -> Lesson:
        """The lesson of a decision's message, which outlives the decision, or else a blank one."""
        check_names(id=id)
        if lesson := ledger.get(id):
            return lesson
        decision = asked = self._engine.lookup(id, tenant=ledger.tenant)
        while decision.parent and not (asked.idle or begins_exchange(decision)):
            if lesson := ledger.get(decision.parent):
                return lesson
            decision = self._engine.lookup(decision.parent, tenant=ledger.tenant)
        if must_be_taught or not decision.message:
            raise NotFoundError(f"id: {id!r} has taught no lesson. Label a message that made a request.")
        text = decision.message[:MAX_CHARACTERS]
        return Lesson(id=decision.id, text=text, goal=None, user=decision.user, status="rejected")

    def _approve(self, ledger: Ledger, lessons: Sequence[Lesson], **changes: str | None) -> list[Lesson]:
        changed = [one.model_copy(update=changes) for one in lessons]
        return ledger.judge(changed, self._embed([one.text for one in lessons]))


def _by_wording(
    requests: Sequence[LoggedRequest], shown: Callable[[str], str] = str
) -> dict[str, list[LoggedRequest]]:
    """The latest wordings, each with its requests, the latest first."""
    repeats: dict[str, list[LoggedRequest]] = {}
    for request in reversed(requests):
        words = wording(shown(request.text)[:MAX_CHARACTERS])
        if words and (words in repeats or len(repeats) < MAX_DISTINCT):
            repeats.setdefault(words, []).append(request)
    return repeats


def _digest(text: str) -> bytes:
    return sha256(text.encode(errors="replace")).digest()


def _outcome(request: LoggedRequest) -> str:
    steps = [
        "left to the model" if turn.reply.policy.about == "open" else describe(turn.reply)
        for turn in request.opening
    ]
    if feedback := request.feedback:
        steps.append(f"marked as {feedback.goal or ('helpful' if feedback.success else 'unhelpful')}")
    return ", then ".join(steps)


def _check_count(field: str, value: int, most: int) -> None:
    if not (isinstance(value, int) and 0 <= value <= most):
        raise InputError(f"{field}: got {reprlib.repr(value)}. Give a whole number from 0 to {most:,}.")
