"""From plans to Q = softmax(ln E − γG), in which γ says how far the agent trusts its plans over its habit E."""

from __future__ import annotations

import math
from collections.abc import Sequence

from conation import kernel
from conation.decision import Candidate
from conation.kernel.dialogue import EFE, read_terms
from conation.plugin.turn import Turn
from conation.step.pricing import PricedPlan


def weigh(turn: Turn, plans: Sequence[PricedPlan]) -> tuple[float, list[Candidate]]:
    """γ, and the plans as candidates with their Q, the most probable first."""
    settings, affect, beta = turn.preferences.precision, turn.homeostasis, turn.preferences.beta
    gamma = kernel.precision(
        affect.arousal, affect.dominance, settings.base, settings.arousal_gain, settings.dominance_gain
    )
    habit = [math.log(settings.habit.get(plan.policy.type, 1.0)) for plan in plans]
    posterior = kernel.policy_posterior([plan.terms[EFE] for plan in plans], gamma, habit).tolist()
    candidates = [
        Candidate(policy=plan.policy, probability=chance, **read_terms(plan.terms, beta))
        for plan, chance in zip(plans, posterior, strict=True)
    ]
    return gamma, sorted(candidates, key=lambda candidate: (-candidate.probability, candidate.efe))
