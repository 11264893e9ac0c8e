"""A belief about one task's goal, and the evidence that moves it."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from operator import itemgetter

KEPT = 12
MISREAD = 0.02
"""The share of a refused goal's chance that goes to "none", so that a remote goal does not win by default."""


@dataclass(frozen=True, slots=True)
class Evidence:
    """How likely something that was observed is under each hypothesis. Only the ratios matter."""

    goals: Mapping[str, float] = field(default_factory=dict)
    other: float = 1.0
    """Under each goal that is not named."""
    none: float = 1.0
    """If the user wants no goal."""

    def __post_init__(self) -> None:
        values = (*self.goals.values(), self.other, self.none)
        if not (all(0 <= value < math.inf for value in values) and any(values)):
            raise ValueError(f"Evidence: got {values}. Give finite likelihoods of at least 0, not all zero.")


@dataclass(frozen=True, slots=True)
class GoalBelief:
    """Probabilities that sum to one."""

    goals: Mapping[str, float] = field(default_factory=dict)
    """The most probable first."""
    other: float = 0.0
    """A goal that is not listed."""
    none: float = 0.0
    knowledge: float = 0.0

    @classmethod
    def of(
        cls,
        goals: Mapping[str, float],
        other: float = 0.0,
        none: float = 0.0,
        knowledge: float = 0.0,
        kept: int = KEPT,
    ) -> GoalBelief:
        """From weights in any order and scale."""
        total = sum(goals.values()) + other + none + knowledge
        if total <= 0:
            return cls({}, 1.0)
        ranked = sorted(goals.items(), key=itemgetter(1), reverse=True)
        other += sum([weight for _, weight in ranked[kept:]])
        listed = {name: weight / total for name, weight in ranked[:kept] if weight > 0}
        return cls(listed, other / total, none / total, knowledge / total)

    @classmethod
    def mix(cls, parts: Iterable[tuple[float, GoalBelief]]) -> GoalBelief:
        """The average of beliefs, by their weights."""
        parts = [part for part in parts if part[0] > 0]
        if len(parts) == 1:
            return parts[0][1]
        goals: dict[str, float] = {}
        other = none = knowledge = 0.0
        for weight, belief in parts:
            for name, chance in belief.goals.items():
                goals[name] = goals.get(name, 0.0) + weight * chance
            other += weight * belief.other
            none += weight * belief.none
            knowledge += weight * belief.knowledge
        return cls.of(goals, other, none, knowledge)

    @property
    def best(self) -> tuple[str | None, float]:
        """The likeliest goal, and its chance."""
        return next(iter(self.goals.items()), (None, 0.0))

    def weighed(self, likelihood: Callable[[str | None], float]) -> GoalBelief:
        """After something that has this likelihood under each goal. None stands for all that are not listed."""
        rest = likelihood(None)
        goals = {name: chance * likelihood(name) for name, chance in self.goals.items()}
        return GoalBelief.of(goals, self.other * rest, self.none * rest, self.knowledge * rest)

    def given(self, evidence: Evidence) -> GoalBelief:
        """A goal that only the evidence names takes a share of `other`."""
        unlisted = [name for name in evidence.goals if name not in self.goals]
        share = self.other / (len(unlisted) + 1)
        goals = {
            name: chance * evidence.goals.get(name, evidence.other)
            for name, chance in {**self.goals, **dict.fromkeys(unlisted, share)}.items()
        }
        return GoalBelief.of(
            goals, share * evidence.other, self.none * evidence.none, self.knowledge * evidence.none
        )

    def without(self, names: Collection[str | None]) -> GoalBelief:
        """After a refusal of these goals. None refuses an answer from knowledge."""
        kept = {name: chance for name, chance in self.goals.items() if name not in names}
        knowledge = 0.0 if None in names else self.knowledge
        refused = sum(self.goals.values()) - sum(kept.values()) + self.knowledge - knowledge
        return GoalBelief.of(kept, self.other, self.none + MISREAD * refused, knowledge)

    def given_pick(self, options: Collection[str], pick: str | None, slip: float) -> GoalBelief:
        """After a pick from a menu, which with the chance `slip` was an accident."""
        by_chance = slip / (len(options) + 1)
        return self.weighed(
            lambda name: by_chance + (1 - slip) * ((name if name in options else None) == pick)
        )
