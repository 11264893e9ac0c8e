"""What affect does to the costs. After failure or anger a mistake costs more, and under urgency a question does."""

from __future__ import annotations

from collections.abc import Mapping

from conation.beliefs import Preferences
from conation.config import Goal
from conation.plugin.turn import Turn

CALM, EXTREME = 0.25, 0.6
"""Affect that is no further from zero than the first changes no cost. From the second on it has its full effect."""
CAREFUL, HASTY = 1.5, 1.2
"""At full effect, the share that is added to `costs.wrong`, and to `costs.question`."""


def under_affect(turn: Turn, catalog: Mapping[str, Goal]) -> tuple[Preferences, str]:
    """The turn's preferences, and a clause on what has changed. A model is told of the mood instead."""
    affect, calm = turn.homeostasis, turn.preferences
    if turn.defers or turn.observation.idle:
        return calm, ""
    if caution := calm.precision.caution * _strength(-affect.dominance):
        wrong = min(calm.costs.wrong * (1 + CAREFUL * caution), 1e6)
        cause = f"failure or anger has lowered dominance to {affect.dominance:.2f}"
        return calm.with_costs(wrong=wrong), f"{cause}, so a wrong answer costs {wrong:.3g}"
    leading = catalog.get(next(iter(turn.beliefs.goals), ""))
    if (haste := calm.precision.haste * _strength(affect.arousal)) and leading and leading.stakes <= 1:
        question = min(calm.costs.question * (1 + HASTY * haste), 1e6)
        cause = f"urgency has raised arousal to {affect.arousal:.2f}"
        return calm.with_costs(question=question), f"{cause}, so a question costs {question:.3g}"
    return calm, ""


def _strength(affect: float) -> float:
    return round(min(max((affect - CALM) / (EXTREME - CALM), 0.0), 1.0), 1)
