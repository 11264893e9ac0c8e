"""The selectors: take the most probable policy type, or sample one. The habit that they go by is learned."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from pydantic import Field

from conation.plugin import Candidate, Plugin, Preferences, Selection, Settings, Turn, hookimpl
from conation_plugins.selectors import habit


class SelectorSettings(Settings):
    mode: Literal["best", "sample"] = "best"
    """`sample` draws from Q and logs the propensity, so that `conation replay` can score other configs."""
    explore: float = Field(default=0.0, ge=0, le=1)
    """When sampling, the share of draws that is uniform over the candidates."""


class SelectorsPlugin(Plugin):
    name = "selectors"
    settings_model = SelectorSettings
    settings: SelectorSettings

    @hookimpl
    def perceive(self, turn: Turn) -> dict[str, float]:
        return habit.learned(self.host, turn)

    @hookimpl
    def preferences(self, turn: Turn) -> Preferences | None:
        if not (learned := turn.percepts[self.name]):
            return None
        precision = turn.preferences.precision
        weights = {way: ratio * precision.habit.get(way, 1.0) for way, ratio in learned.items()}
        return replace(
            turn.preferences, precision=precision.model_copy(update={"habit": precision.habit | weights})
        )

    @hookimpl
    def learn(self, turn: Turn) -> None:
        feedback, about = turn.observation.feedback, turn.observation.previous
        # A model's own faults are in its reliability, and say nothing of when to ask.
        if feedback and about and about.policy.action == "answer" and not (about.shadow or about.state.defer):
            habit.RECORDS[habit.way_of(about)].note(turn, float(not feedback.success))

    @hookimpl(trylast=True)
    def select(self, turn: Turn, candidates: Sequence[Candidate]) -> Selection:
        if self.settings.mode == "best" or turn.observation.idle:
            return Selection(candidates[0].policy)
        explore = self.settings.explore
        chances = [
            (1 - explore) * candidate.probability + explore / len(candidates) for candidate in candidates
        ]
        index = int(turn.rng.choice(len(chances), p=chances))
        return Selection(candidates[index].policy, min(1.0, chances[index]))
