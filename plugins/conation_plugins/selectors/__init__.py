"""The selectors: take the most probable policy type, or sample one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from conation.plugin import Candidate, Plugin, Selection, Settings, Turn, hookimpl


class SelectorSettings(Settings):
    mode: Literal["best", "sample"] = "best"
    """`sample` draws from Q and logs the propensity, so that `conation replay` can score other configs."""
    explore: float = Field(default=0.0, ge=0, le=1)
    """When sampling, the share of draws that is uniform over the candidates."""


class SelectorsPlugin(Plugin):
    name = "selectors"
    settings_model = SelectorSettings
    settings: SelectorSettings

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
