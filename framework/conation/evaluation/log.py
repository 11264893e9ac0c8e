"""Logged decisions, gathered into the turns and requests that they belong to."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field

from conation.decision import Decision, Feedback, LoggedDecision


def begins_exchange(decision: Decision) -> bool:
    """Whether a decision is on a message, and that is no answer to a question of Conation's own."""
    if decision.reading is None:  # in a log of version 1, only a reply to a question continued a request
        return decision.trigger == "message" and decision.state.request == decision.id
    return decision.trigger == "message" and decision.reading.picks <= 0.5


@dataclass
class LoggedTurn:
    """A message or a pick, and each decision up to its reply."""

    entries: list[LoggedDecision]

    @property
    def first(self) -> Decision:
        return self.entries[0].decision

    @property
    def reply(self) -> Decision:
        return self.entries[-1].decision

    @property
    def feedback(self) -> Feedback | None:
        return next((entry.feedback for entry in reversed(self.entries) if entry.feedback), None)

    @property
    def said(self) -> str | None:
        """The reply's words, if they were reported."""
        return next((e.report.reply for e in reversed(self.entries) if e.report and e.report.reply), None)

    @property
    def picks(self) -> bool:
        """Whether it answers a question of Conation's own."""
        return not begins_exchange(self.first)


@dataclass
class LoggedRequest:
    """A message that opened a task or was small talk, and the later turns of that task."""

    turns: list[LoggedTurn] = field(default_factory=list)

    @property
    def first(self) -> Decision:
        return self.turns[0].first

    @property
    def text(self) -> str:
        return self.first.message or ""

    @property
    def opening(self) -> list[LoggedTurn]:
        """The turns up to the first answer or hand-off."""
        for count, turn in enumerate(self.turns, 1):
            if turn.reply.shadow or turn.reply.policy.action != "ask":
                return self.turns[:count]
        return self.turns

    @property
    def ending(self) -> Decision:
        """The first answer or hand-off, or else the question that the user left unanswered."""
        return self.opening[-1].reply

    @property
    def feedback(self) -> Feedback | None:
        """The last that was given on the opening turns."""
        return next((turn.feedback for turn in reversed(self.opening) if turn.feedback), None)


def logged_turns(log: Iterable[LoggedDecision]) -> list[LoggedTurn]:
    """In the order in which they began. Upkeep, and turns that lack their start or their reply, are left out."""
    turns: list[LoggedTurn] = []
    by_last: dict[str | None, LoggedTurn] = {}
    for entry in log:
        decision = entry.decision
        if decision.trigger in ("message", "choice"):
            turns.append(turn := LoggedTurn([]))
        elif decision.idle or decision.trigger == "hold" or decision.parent not in by_last:
            continue
        else:
            turn = by_last.pop(decision.parent)
        turn.entries.append(entry)
        by_last[decision.id] = turn
    return [turn for turn in turns if not turn.reply.policy.inward]


def logged_requests(log: Iterable[LoggedDecision]) -> list[LoggedRequest]:
    """In the order in which they were made."""
    requests: dict[str | None, LoggedRequest] = {}
    for turn in logged_turns(log):
        first = turn.first
        if first.id == first.state.request and first.message:
            requests[first.id] = LoggedRequest([turn])
        elif first.state.request in requests:
            requests[first.state.request].turns.append(turn)
    return list(requests.values())
