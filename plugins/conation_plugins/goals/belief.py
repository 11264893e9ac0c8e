"""A belief about the goal, and how picks and further messages move it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from typing import NamedTuple

from conation.plugin import Beliefs

KEPT = 12
MAX_LIKELIHOOD_RATIO = 20
MISREAD = 0.02
"""The share of a refused goal's chance that goes to "none", so that a remote goal does not win by default."""


class Belief(NamedTuple):
    """Probabilities that sum to one."""

    goals: Mapping[str, float]
    """The most probable first."""
    other: float
    none: float

    @classmethod
    def of(cls, goals: Mapping[str, float], other: float, none: float) -> Belief:
        """From weights in any order and scale."""
        total = sum(goals.values()) + other + none
        if total <= 0:
            return cls({}, 1.0, 0.0)
        ranked = sorted(goals.items(), key=lambda item: -item[1])
        other += sum(weight for _, weight in ranked[KEPT:])
        return cls({name: weight / total for name, weight in ranked[:KEPT]}, other / total, none / total)

    @property
    def best(self) -> tuple[str | None, float]:
        return next(iter(self.goals.items()), (None, 0.0))

    def given(self, likelihood: Callable[[str | None], float]) -> Belief:
        """After something that has this likelihood under each goal. None stands for all that are not listed."""
        rest = likelihood(None)
        return Belief.of(
            {n: p * likelihood(n) for n, p in self.goals.items()}, self.other * rest, self.none * rest
        )

    def without(self, names: Collection[str | None]) -> Belief:
        """After a refusal of these goals."""
        kept = {name: chance for name, chance in self.goals.items() if name not in names}
        refused = sum(self.goals.values()) - sum(kept.values())
        return Belief.of(kept, self.other, self.none + MISREAD * refused)

    def given_pick(self, options: Collection[str], pick: str | None, slip: float) -> Belief:
        by_chance = slip / (len(options) + 1)
        return self.given(lambda name: by_chance + (1 - slip) * ((name if name in options else None) == pick))

    def followed_by(
        self, heard: Belief, goals: int, continuity: float, vagueness: float
    ) -> tuple[Belief, float]:
        """The belief after a further message that alone would give `heard`, and the chance that the topic held.

        While the topic holds, a message may point to its goal or, like "the blue one", to none in particular.
        `vagueness` is how far a message that fits no goal is read in that way.
        """
        ratio, vague = min(goals, MAX_LIKELIHOOD_RATIO), heard.none * vagueness
        same = {n: continuity * p * (ratio * heard.goals.get(n, 0) + vague) for n, p in self.goals.items()}
        other, none = continuity * self.other * vague, continuity * self.none * heard.none
        held, change = sum(same.values()) + other + none, 1 - continuity
        merged = {
            name: same.get(name, 0) + change * heard.goals.get(name, 0) for name in {**same, **heard.goals}
        }
        return Belief.of(merged, other + change * heard.other, none + change * heard.none), held / (
            held + change
        )

    def stated(self, shortlist: int, continues: bool, surprise: float) -> Beliefs:
        """For the planner, with all but a shortlist pooled."""
        ranked = list(self.goals.items())
        other = self.other + sum([chance for _, chance in ranked[shortlist:]])
        return Beliefs(
            dict(ranked[:shortlist]), other, self.none, 0.0, 0.0, continues=continues, surprise=surprise
        )
