"""What a conversation's summary keeps of each decision, and the marks that it earns."""

from __future__ import annotations

import zlib
from collections.abc import Sequence
from typing import Literal, NamedTuple, get_args

from conation.decision import Decision, LoggedDecision

Mark = Literal[
    "negative_feedback",
    "handoff",
    "handoff_out_of_scope",
    "handoff_person",
    "handoff_failing",
    "handoff_forbidden",
    "many_questions",
    "repeated",
    "answer_refused",
    "low_confidence",
    "plugin_failed",
    "deferred",
    "handoff_emergency",
    "handoff_transferred",
]
BITS: dict[str, int] = {mark: 1 << place for place, mark in enumerate(get_args(Mark))}
"""These are stored, so add a new mark at the end."""

CONFIDENT = 0.8
MANY_QUESTIONS = 2
WORDS_OF_A_REQUEST = 3
"""A shorter message, such as "yes please", may come twice with nothing amiss."""
DAY = 86_400


class StepSummary(NamedTuple):
    """One decision. It is stored as a JSON list."""

    sequence: int
    day: int
    """Since 1970, in UTC."""
    is_turn: bool
    action: str
    goal: str
    """Empty if it was about no goal."""
    outcome: str
    """The column of the daily totals that counts it. Empty for an inward step."""
    marks: int
    message: int
    """A checksum of its words, by which a repeat is known. 0 for a short message."""


def summarise_step(logged: LoggedDecision, words: Sequence[str]) -> StepSummary:
    decision, policy = logged.decision, logged.decision.policy
    has_failed = logged.feedback is not None and not logged.feedback.success
    marks = BITS["negative_feedback"] * has_failed | BITS["plugin_failed"] * bool(decision.failures)
    if reading := decision.reading:
        marks |= BITS["repeated"] * (reading.fails > 0.5) | BITS["answer_refused"] * (reading.refuses > 0.5)
    goal, outcome = policy.goal or "", ""
    if policy.action == "answer":
        outcome = "wrong" if has_failed else "deferred" if policy.about == "open" else "answered"
        if policy.about == "open":
            goal, marks = _likeliest_goal(decision), marks | BITS["deferred"]
    elif policy.action == "ask":
        goal, outcome = _likeliest_goal(decision), "asked"
    elif policy.action == "handoff" and not (decision.state.dialogue.held and decision.handover is None):
        reason = _handoff_reason(decision)
        marks |= BITS["handoff"] | BITS[f"handoff_{reason}"]
        outcome = "out_of_scope" if reason == "out_of_scope" and not has_failed else "handed_off"
        goal = "" if reason == "out_of_scope" else _likeliest_goal(decision)
        goal = (logged.feedback and logged.feedback.goal) or goal
    is_guess = policy.about not in ("person", "open", "emergency", "transferred")
    if outcome and is_guess and max(decision.beliefs.hypotheses()) < CONFIDENT:
        marks |= BITS["low_confidence"]
    return StepSummary(
        logged.sequence,
        int(decision.at.timestamp() // DAY),
        decision.trigger not in ("result", "hold"),
        policy.action,
        goal,
        outcome,
        marks,
        zlib.crc32(" ".join(words).encode()) if len(words) >= WORDS_OF_A_REQUEST else 0,
    )


def _likeliest_goal(decision: Decision) -> str:
    goal, chance = next(iter(decision.beliefs.goals.items()), ("", 0.0))
    return goal if (decision.policy.action == "ask" and decision.policy.options) or chance > 0.5 else ""


def _handoff_reason(decision: Decision) -> str:
    if f"handoff_{decision.policy.about}" in BITS:
        return str(decision.policy.about)
    # Decisions from before there were reasons.
    return "failing" if max(decision.beliefs.goals.values(), default=0) > 0.9 else "out_of_scope"


def marks_of(steps: Sequence[StepSummary]) -> int:
    """A whole conversation's marks."""
    messages = [step.message for step in steps if step.message]
    marks = BITS["repeated"] * (len(set(messages)) < len(messages))
    marks |= BITS["many_questions"] * (sum([step.action == "ask" for step in steps]) >= MANY_QUESTIONS)
    for step in steps:
        marks |= step.marks
    return marks


def name_marks(marks: int) -> list[Mark]:
    return [mark for mark in get_args(Mark) if marks & BITS[mark]]
