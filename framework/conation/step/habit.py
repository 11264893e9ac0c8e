"""From plans to Q = softmax(ln E − γG), in which affect sets both the precision γ and the habit E.

γ alone changes few choices, since it scales every plan alike. So low dominance also strengthens the careful
habits, and high arousal weakens the habit of asking where little is at stake.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conation import kernel
from conation.config import Goal
from conation.decision import Candidate
from conation.kernel.dialogue import EFE, read_terms
from conation.plugin.turn import Turn
from conation.step.pricing import Planner, PricedPlan

CALM, EXTREME = 0.25, 0.6
"""Affect that is no further from zero than the first leaves habit alone. From the second on it has its full effect."""
DESPERATE = 0.5, 0.75
"""The same two for the habit of handing off."""
CAREFUL_ASK, CAREFUL_HANDOFF, HASTY_ASK = 0.5, 0.65, -1.2
"""At full effect, the share of a move's cost that habit makes up for. Under 1, a sure answer still wins."""
MERELY_MENTIONED = 0.2
SHAKEN = "failure or anger has lowered dominance to {0.dominance:.2f}, so it falls back on a careful habit"
HURRIED = "urgency has raised arousal to {0.arousal:.2f} and the stakes are low, so it does not stop to ask"


class Sway(NamedTuple):
    """How affect changed a choice."""

    instead_of: Candidate
    """What the agent would have done if it were calm."""
    cause: str


def weigh(
    turn: Turn, plans: Sequence[PricedPlan], planner: Planner, catalog: Mapping[str, Goal]
) -> tuple[float, list[Candidate], Sway | None]:
    """γ, the plans as candidates with their Q, the most probable first, and what affect has changed."""
    settings, affect, beta = turn.preferences.precision, turn.homeostasis, turn.preferences.beta
    gamma = kernel.precision(
        affect.arousal, affect.dominance, settings.base, settings.arousal_gain, settings.dominance_gain
    )
    habit = [math.log(settings.habit.get(plan.policy.type, 1.0)) for plan in plans]
    calm = None
    if leaning := _leaning(turn, plans, catalog):
        calm = max(
            zip(plans, habit, strict=True), key=lambda pair: pair[1] - settings.base * pair[0].terms[EFE]
        )[0]
        if leaning.get("handoff"):  # it shares its type with the answer, and only one of them is a candidate
            handoff = planner.handoff()
            bar = handoff.terms[EFE] - beta * leaning["handoff"]
            plans = [handoff if p.policy.action == "answer" and p.terms[EFE] > bar else p for p in plans]
        habit = [
            usual + gamma * beta * leaning.get(plan.policy.action, 0.0)
            for usual, plan in zip(habit, plans, strict=True)
        ]
    posterior = kernel.policy_posterior([plan.terms[EFE] for plan in plans], gamma, habit).tolist()
    candidates = [_candidate(plan, chance, beta) for plan, chance in zip(plans, posterior, strict=True)]
    candidates.sort(key=lambda candidate: (-candidate.probability, candidate.efe))
    if calm is None or calm.policy is candidates[0].policy:
        return gamma, candidates, None
    cause = (SHAKEN if "handoff" in leaning else HURRIED).format(affect)
    return gamma, candidates, Sway(_candidate(calm, 0.0, beta), cause)


def _leaning(turn: Turn, plans: Sequence[PricedPlan], catalog: Mapping[str, Goal]) -> dict[str, float]:
    """By action, the cost that habit makes up for. An agent that is shaken is never hasty."""
    affect, settings, costs = turn.homeostasis, turn.preferences.precision, turn.preferences.costs
    if (-affect.dominance <= CALM and affect.arousal <= CALM) or turn.observation.idle:
        return {}
    if turn.beliefs.small_talk > 0.5 or turn.defers:
        return {}
    task, reading = turn.dialogue.task, turn.reading
    answer = next((plan.policy for plan in plans if plan.policy.action == "answer"), None)
    if answer is None:  # a hand-off is careful enough
        return {}
    if shaken := _strength(-affect.dominance):
        # Asking again about a task that is under way, or has been asked about, would be one more failure to listen.
        is_settled = task and (task.asked or (task.answers and reading and reading.refuses < 0.5))
        ask = 0.0 if is_settled else CAREFUL_ASK * costs.question * shaken
        # Giving up cannot be undone, so it takes a complaint, and more than mild annoyance.
        handoff = (
            CAREFUL_HANDOFF
            * costs.handoff
            * _strength(-affect.dominance, *DESPERATE)
            * (reading.fails if reading else 0.0)
        )
        return {"ask": settings.caution * ask, "handoff": settings.caution * handoff}
    if answer.goal is None or (answer.goal in catalog and catalog[answer.goal].stakes > 1):
        return {}
    if reading and reading.mentions > MERELY_MENTIONED:
        return {}
    haste = settings.haste * _strength(affect.arousal)
    return {"ask": haste * HASTY_ASK * costs.question} if haste else {}


def _strength(affect: float, none: float = CALM, full: float = EXTREME) -> float:
    return min(max((affect - none) / (full - none), 0.0), 1.0)


def _candidate(plan: PricedPlan, probability: float, beta: float) -> Candidate:
    return Candidate(policy=plan.policy, probability=probability, **read_terms(plan.terms, beta))
