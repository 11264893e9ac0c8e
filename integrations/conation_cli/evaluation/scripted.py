"""Labelled requests, played against an engine by a scripted user."""

from __future__ import annotations

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from conation import Engine, Policy
from conation.errors import InputError, suggest
from conation.evaluation.trial import trial_engine as trial_engine
from conation.evaluation.trial import true_pick
from conation.tables import open_table
from conation_plugins.goals.examples import means_no_goal

BINS = 10
OUT_OF_SCOPE = "(out of scope)"


class Request(NamedTuple):
    text: str
    goal: str | None


@dataclass(frozen=True)
class Played:
    """How one request went."""

    request: Request
    confidence: float
    """The first belief's highest probability, for a goal or for none of them."""
    believed_rightly: bool
    questions: int
    ending: Policy
    cost: float

    @property
    def wrong(self) -> bool:
        return self.ending.action == "answer" and (self.ending.goal or "") != self.request.goal


def read_requests(path: Path, engine: Engine) -> list[Request]:
    """The rows of `text,goal`, with each goal spelt as the agent spells it."""
    names = {name.casefold(): name for name in engine.goals} | {name: name for name in engine.goals}
    requests = []
    with open_table(path, required=["text", "goal"]) as table:
        for row in table:
            stated = row.text("goal")
            goal = names.get(stated, names.get(stated.casefold()))
            if goal is None and not means_no_goal(stated, names):
                raise row.error("goal", f"is not one of the agent's goals. {suggest(stated, engine.goals)}")
            requests.append(Request(row.required("text"), goal))
    if not requests:
        raise InputError(f"{path}: there are no requests. Add rows of text,goal under the header.")
    return requests


def ending_cost(engine: Engine, ending: Policy, was_right: bool) -> float:
    """What an answer or a hand-off cost, given whether it was the right thing."""
    costs = engine.config.costs
    if was_right:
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
    ending = decision.policy
    right = request.goal is None if ending.action != "answer" else (ending.goal or "") == request.goal
    cost = questions * engine.config.costs.question + ending_cost(engine, ending, right)
    believed, confidence = max(first.beliefs.by_goal().items(), key=lambda item: item[1])
    return Played(request, confidence, believed == request.goal, questions, ending, cost)


def summarise(played: Sequence[Played]) -> dict[str, Any]:
    """The figures of a run. Rates are for each request."""
    costs = np.array([one.cost for one in played])
    reliability = _reliability(played)
    confused = Counter(
        (one.request.goal or OUT_OF_SCOPE, one.ending.goal or f"({one.ending.about})")
        for one in played
        if one.wrong
    )
    return {
        "requests": len(played),
        "cost": float(costs.mean()),
        "cost_margin": float(1.96 * costs.std() / np.sqrt(len(costs))),
        "wrong": sum(one.wrong for one in played) / len(played),
        "questions": sum(one.questions for one in played) / len(played),
        "handoffs": sum(one.ending.action == "handoff" for one in played) / len(played),
        "needless_handoffs": sum(one.ending.action == "handoff" and bool(one.request.goal) for one in played)
        / len(played),
        "calibration_error": sum(b["requests"] * abs(b["confidence"] - b["accuracy"]) for b in reliability)
        / len(played),
        "reliability": reliability,
        "confused": [
            {"wanted": a, "answered": b, "count": count} for (a, b), count in confused.most_common(10)
        ],
    }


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


def headline(summary: dict[str, Any]) -> dict[str, str]:
    """The main figures, worded."""
    return {
        "Requests": f"{summary['requests']:,}",
        "Mean cost": f"{summary['cost']:.3f} ± {summary['cost_margin']:.3f}",
        "Wrong answers": f"{summary['wrong']:.1%}",
        "Questions a request": f"{summary['questions']:.2f}",
        "Hand-offs": f"{summary['handoffs']:.1%}",
        "Hand-offs that were in scope": f"{summary['needless_handoffs']:.1%}",
        "Calibration error": f"{summary['calibration_error']:.3f}",
    }
