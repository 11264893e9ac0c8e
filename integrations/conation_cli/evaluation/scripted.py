"""Labelled requests and conversations, played against an engine by a scripted user."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conation import Decision, Engine, Policy
from conation.config.goals import renamed
from conation.errors import InputError, suggest
from conation.evaluation.scripts import CheckedTurn, holds
from conation.evaluation.trial import trial_engine as trial_engine
from conation.evaluation.trial import true_pick
from conation.tables import open_table
from conation_plugins.goals.examples import means_no_goal

BINS = 10
OUT_OF_SCOPE = "(out of scope)"
NO_GOAL_ANSWERS = ("knowledge", "small_talk")


class Request(NamedTuple):
    text: str
    goal: str | None
    """A goal's name, `knowledge`, `small_talk`, or None for out of scope. For a script, any outcome."""


@dataclass(frozen=True)
class Played:
    """How one request went."""

    request: Request
    confidence: float
    """The first belief's highest probability, for a goal or for none of them."""
    believed_rightly: bool
    questions: int
    ending: Policy
    right: bool
    """Whether the ending was the right one. A turn that is left to the model counts as right, and is counted apart."""
    cost: float
    ending_cost: float
    where: str | None = None
    """For a scripted turn, its conversation and number."""

    @property
    def wrong(self) -> bool:
        return self.ending.action == "answer" and not self.right

    @property
    def handed_off_needlessly(self) -> bool:
        return self.ending.action == "handoff" and not self.right


def read_requests(path: Path, engine: Engine) -> list[Request]:
    """The rows of `text,goal`, with each goal spelt as the agent spells it."""
    names = {spelt: label for label in NO_GOAL_ANSWERS for spelt in (label, label.replace("_", " "))}
    names |= {old.casefold(): name for old, name in renamed(engine.goals).items()}
    names |= {name.casefold(): name for name in engine.goals} | {name: name for name in engine.goals}
    requests = []
    with open_table(path, required=["text", "goal"]) as table:
        for row in table:
            stated = row.text("goal")
            goal = names.get(stated, names.get(stated.casefold()))
            if goal is None and not means_no_goal(stated, names):
                known = [*engine.goals, *NO_GOAL_ANSWERS]
                raise row.error("goal", f"is not one of the agent's goals. {suggest(stated, known)}")
            requests.append(Request(row.required("text"), goal))
    if not requests:
        raise InputError(f"{path}: there are no requests. Add rows of text,goal under the header.")
    return requests


def ending_cost(engine: Engine, ending: Policy, was_right: bool) -> float:
    """What an answer or a hand-off cost, given whether it was the right thing."""
    costs = engine.config.costs
    if was_right or ending.action == "ask":
        return 0.0
    if ending.action != "answer":
        return costs.handoff
    return costs.wrong * (engine.goals[ending.goal].stakes if ending.goal in engine.goals else 1)


def play(engine: Engine, request: Request, session: str, slip: float) -> Played:
    """One conversation. The user picks the true option or "none", but with the chance `slip` picks at random."""
    rng = random.Random(session)
    first = decision = engine.settle(engine.decide(request.text, session=session, user=session))
    questions = 0
    while decision.policy.action == "ask":
        pick = true_pick(engine.config, decision.policy, [request.goal])
        if rng.random() < slip:
            pick = rng.choice([*(decision.policy.options or decision.policy.replies), None])
        decision = engine.settle(engine.choose(pick, session=session, user=session))
        questions += 1
    return _priced(engine, request, first, questions, decision, _serves(engine, decision, request.goal))


def priced_turn(engine: Engine, checked: CheckedTurn) -> Played:
    """What a scripted turn cost. One that went as its script expects, be that a question, cost nothing."""
    turn, first, last = checked.turn, checked.replies[0], checked.replies[-1]
    right = (
        checked.passed
        or checked.deferred
        or any(holds(outcome, last) for outcome in (*turn.expect, *turn.wanted))
    )
    questions = 0 if checked.passed else sum(reply.policy.action == "ask" for reply in checked.replies)
    goal = next((name for name in turn.wanted if name in engine.goals), checked.expected)
    played = _priced(engine, Request(turn.user, goal), first, questions, last, right, turn.wanted)
    return replace(played, where=f"{checked.conversation}, turn {checked.number}")


def _serves(engine: Engine, reply: Decision, wanted: str | None) -> bool:
    policy = reply.policy
    if policy.action != "answer":
        return wanted is None
    if policy.about == "open":
        return True
    if wanted is None:
        return engine.config.out_of_scope == "answer" and policy.about == "knowledge"
    answered = policy.goal or policy.about
    # A goal with no answer or tool of its own is served from the documents, so either label gives the same reply.
    goal = engine.goals.get(policy.goal or wanted)
    from_documents = goal is not None and not (goal.answer or goal.tool) and bool(reply.guidance.passages)
    return answered == wanted or (from_documents and "knowledge" in (answered, wanted))


def _priced(
    engine: Engine,
    request: Request,
    first: Decision,
    questions: int,
    last: Decision,
    right: bool,
    wanted: Sequence[str] = (),
) -> Played:
    believed, confidence = max(first.beliefs.by_goal().items(), key=lambda item: item[1])
    asked: Sequence[str | None] = wanted or (request.goal,)
    true = {name if name in engine.goals else None for name in asked}
    ending = ending_cost(engine, last.policy, right)
    cost = questions * engine.config.costs.question + ending
    return Played(request, confidence, believed in true, questions, last.policy, right, cost, ending)


def summarise(played: Sequence[Played]) -> dict[str, Any]:
    """The figures of a run. Rates are for each request."""
    costs, count = np.array([one.cost for one in played]), len(played)
    reliability = _reliability(played)
    confused = Counter((_wanted(one), _answered(one.ending)) for one in played if one.wrong)
    by_goal: dict[str, list[Played]] = {}
    for one in played:
        by_goal.setdefault(_wanted(one), []).append(one)
    goals: list[dict[str, Any]] = [
        {
            "goal": goal,
            "cost": sum(one.cost for one in own),
            "requests": len(own),
            "wrong": sum(one.wrong for one in own),
            "questions": sum(one.questions for one in own),
            "needless_handoffs": sum(one.handed_off_needlessly for one in own),
        }
        for goal, own in by_goal.items()
    ]
    costliest = sorted((one for one in played if one.cost), key=lambda one: (-one.cost, -one.confidence))
    return {
        "requests": count,
        "cost": float(costs.mean()),
        "cost_margin": float(1.96 * costs.std() / np.sqrt(count)),
        "wrong": sum(one.wrong for one in played) / count,
        "questions": sum(one.questions for one in played) / count,
        "handoffs": sum(one.ending.action == "handoff" for one in played) / count,
        "deferred": sum(one.ending.about == "open" for one in played) / count,
        "needless_handoffs": sum(one.handed_off_needlessly for one in played) / count,
        "calibration_error": sum(b["requests"] * abs(b["confidence"] - b["accuracy"]) for b in reliability)
        / count,
        "cost_by_cause": {
            "wrong": sum(one.ending_cost for one in played if one.wrong) / count,
            "questions": sum(one.cost - one.ending_cost for one in played) / count,
            "handoffs": sum(one.ending_cost for one in played if one.handed_off_needlessly) / count,
        },
        "goals": sorted(goals, key=lambda goal: -goal["cost"]),
        "costliest": [
            {
                "text": one.request.text,
                "where": one.where,
                "wanted": _wanted(one),
                "happened": _happened(one),
                "cost": one.cost,
            }
            for one in costliest
        ],
        "reliability": reliability,
        "confused": [
            {"wanted": a, "answered": b, "count": times} for (a, b), times in confused.most_common(10)
        ],
    }


def _wanted(played: Played) -> str:
    return played.request.goal or OUT_OF_SCOPE


def _answered(ending: Policy) -> str:
    return ending.goal or f"({ending.about})"


def _happened(played: Played) -> str:
    ending = played.ending
    steps = [f"{played.questions} question{'s' * (played.questions > 1)}"] if played.questions else []
    if ending.action != "ask":
        steps.append(f"answered {_answered(ending)}" if ending.action == "answer" else "handed off")
    return ", then ".join(steps)


def _reliability(played: Sequence[Played]) -> list[dict[str, float]]:
    confidence = np.array([one.confidence for one in played])
    right = np.array([one.believed_rightly for one in played])
    bins = np.minimum(confidence * BINS, BINS - 1).astype(int)
    return [
        {
            "confidence": float(confidence[inside].mean()),
            "accuracy": float(right[inside].mean()),
            "requests": int(inside.sum()),
        }
        for inside in (bins == number for number in np.unique(bins))
    ]
