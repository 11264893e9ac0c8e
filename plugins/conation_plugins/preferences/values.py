"""How the soul's values weigh on the cost table."""

from __future__ import annotations

from collections.abc import Iterable

from conation.config import Costs, Value

WEIGHT = 2.0
KNOWN_VALUES = {
    "wrong": ("accuracy", "accurate", "care", "careful", "caution", "cautious", "correctness", "safety"),
    "question": (
        "brevity",
        "brief",
        "concise",
        "decisive",
        "decisiveness",
        "efficiency",
        "efficient",
        "speed",
    ),
    "handoff": ("autonomy", "independence", "self-reliance", "self-sufficiency"),
}
"""The cost that each well-known value doubles. Only a whole name counts: a sentence could mean the opposite."""


def weigh(costs: Costs, values: Iterable[Value]) -> Costs:
    """The cost table under these values. Synonyms count once."""
    named = {value.name.strip(" .").casefold() for value in values if value.costs is None}
    weighed = {
        cost: getattr(costs, cost) * (1 if named.isdisjoint(names) else WEIGHT)
        for cost, names in KNOWN_VALUES.items()
    }
    for value in values:
        for cost, multiplier in (value.costs or {}).items():
            weighed[cost] *= multiplier
    return costs.model_copy(update=weighed)
