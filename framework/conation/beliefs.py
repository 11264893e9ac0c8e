"""What plugins tell the planner: what is so, what is wanted and how the agent feels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from conation.config import Costs, Precision, Setpoints
from conation.dialogue import Evidence, GoalBelief

MAX_SHORTLIST = 64

MISSING = "missing"
"""The hazard that the answer needs something that has not been retrieved. It alone ends with the request."""


@dataclass(frozen=True, slots=True)
class Beliefs:
    """What the user wants, and what could spoil an answer.

    `goals`, `other`, `none`, `small_talk` and `knowledge` are exclusive and sum to one. The defaults
    are those of an ordinary assistant, which answers whatever it is asked.
    """

    goals: Mapping[str, float] = field(default_factory=dict)
    """A shortlist, most probable first."""
    other: float = 0.0
    """A goal that is not on the shortlist."""
    none: float = 0.0
    """None of these: the request is out of scope."""
    small_talk: float = 0.0
    knowledge: float = 1.0
    """A question that the knowledge, the memory or the model answers."""
    hazards: Mapping[str, float] = field(default_factory=dict)
    """The chance that each cause spoils an answer: `missing`, `load`, `drift`, or a plugin's own."""
    turns_expected: float = 2.0
    """Turns still to come, each of which suffers the hazards that are left. It is estimated from the dialogue."""
    surprise: float = 0.0
    """−ln p of what was just observed."""
    reliability: float = 0.97
    """The chance that the model serves a turn well if the turn is left to it."""

    def hypotheses(self) -> list[float]:
        """The probabilities in the order that likelihoods and costs use: the goals, then the other four."""
        return [*self.goals.values(), self.other, self.none, self.small_talk, self.knowledge]

    def by_goal(self) -> dict[str | None, float]:
        """The shortlist, and under None the chance that the user wants no goal at all."""
        return dict([*self.goals.items(), (None, self.none + self.small_talk + self.knowledge)])

    def about_task(self) -> GoalBelief:
        """What the user wants, given that this is not small talk."""
        return GoalBelief.of(self.goals, self.other, self.none, self.knowledge, MAX_SHORTLIST)

    def with_goals(self, belief: GoalBelief | Mapping[str | None, float]) -> Beliefs:
        """With another belief about the goal. A mapping gives weights in any scale, and None is "none of these"."""
        if not isinstance(belief, GoalBelief):
            goals = {name: weight for name, weight in belief.items() if name is not None}
            belief = GoalBelief.of(goals, none=belief.get(None, 0.0))
        share = 1 - self.small_talk
        return replace(
            self,
            goals={name: share * chance for name, chance in belief.goals.items()},
            other=share * belief.other,
            none=share * belief.none,
            knowledge=share * belief.knowledge,
        )

    def given(self, evidence: Evidence | Mapping[str, float]) -> Beliefs:
        """After evidence. A mapping says how many times likelier it is under some goals than under all else."""
        evidence = evidence if isinstance(evidence, Evidence) else Evidence(evidence)
        return self.with_goals(self.about_task().given(evidence))

    def with_hazard(self, name: str, probability: float) -> Beliefs:
        return replace(self, hazards={**self.hazards, name: probability})

    def check(self) -> None:
        hypotheses = self.hypotheses()
        if not (abs(sum(hypotheses) - 1) < 1e-3 and min(hypotheses) > -1e-6):
            raise ValueError(f"Beliefs: the hypotheses are {hypotheses}. They must be ≥ 0 and sum to 1.")
        if len(self.goals) > MAX_SHORTLIST:
            raise ValueError(f"Beliefs.goals: keep {MAX_SHORTLIST} at most, and pool the rest in `other`.")
        check_hazards(self.hazards)
        if not 0 <= self.reliability <= 1:
            raise ValueError(f"Beliefs.reliability is {self.reliability}. It must be from 0 to 1.")
        if not (0 <= self.turns_expected <= 1e6 and math.isfinite(self.surprise)):
            raise ValueError("Beliefs: turns_expected must be from 0 to 1e6, and surprise finite.")


def check_hazards(hazards: Mapping[str, float]) -> None:
    for name, probability in hazards.items():
        if not 0 <= probability <= 1:
            raise ValueError(f"hazards[{name!r}] is {probability}. It must be from 0 to 1.")


@dataclass(frozen=True, slots=True)
class Preferences:
    """The one cost table that all plans share, and where the agent comes to rest."""

    costs: Costs
    setpoints: Setpoints
    precision: Precision
    _is_checked: bool = field(default=False, init=False, repr=False, compare=False)

    @property
    def beta(self) -> float:
        """Nats for one unit of cost."""
        return self.precision.beta / self.costs.question

    def with_costs(self, **costs: float) -> Preferences:
        """With some costs replaced: `with_costs(wrong=30)`."""
        return replace(self, costs=self.costs.changed(**costs))

    def check(self) -> None:
        if self._is_checked:  # a plugin may return the same one on every turn
            return
        # model_copy skips validation, so a plugin can get any number in here.
        costs = self.costs
        if not (0 < costs.wrong < 1e9 and 0 < costs.question < 1e9 and 0 <= costs.handoff < 1e9):
            raise ValueError(f"Preferences.costs: got {costs}. Costs must be positive and finite.")
        Precision.model_validate(vars(self.precision))
        Setpoints.model_validate(vars(self.setpoints))
        object.__setattr__(self, "_is_checked", True)


@dataclass(frozen=True, slots=True)
class Homeostasis:
    """Affect, each part from −1 to 1, and load from 0 to 1. These are control signals."""

    valence: float = 0.0
    arousal: float = 0.0
    dominance: float = 0.0
    load: float = 0.0

    def check(self) -> None:
        affect = abs(self.valence) <= 1 and abs(self.arousal) <= 1 and abs(self.dominance) <= 1
        if not (affect and 0 <= self.load <= 1):
            raise ValueError(f"Got {self}. Affect must be from −1 to 1, and load from 0 to 1.")
