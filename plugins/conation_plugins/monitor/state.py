"""What all streams of an engine share, and what each one carries from row to row."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from conation.config import Config
from conation.embedding import Vectors
from conation.voting.arbiter import Reliability, Vote
from conation_plugins.monitor.actions import Actions
from conation_plugins.monitor.advice import Advice, Reflection
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.hypotheses import Hypotheses, SurpriseFunction
from conation_plugins.monitor.sensing import Senses
from conation_plugins.monitor.settings import WAIT, Hypothesis, MonitorSettings

Module = Callable[[Mapping[str, float], str | None], Vote | None]
"""From an observation's values and text to a vote for an action, or None to abstain."""


@dataclass(frozen=True)
class Model:
    """The settings, and what was built from them."""

    settings: MonitorSettings
    hypotheses: Hypotheses
    actions: Actions
    modules: Mapping[str, Module]

    @classmethod
    def build(
        cls,
        settings: MonitorSettings,
        config: Config,
        embed: Callable[[Sequence[str]], Vectors],
        added: Sequence[Hypothesis] = (),
        functions: Mapping[str, SurpriseFunction] | None = None,
        modules: Mapping[str, Module] | None = None,
    ) -> Model:
        hypotheses = Hypotheses([*settings.hypotheses, *added], functions or {}, embed)
        return cls(settings, hypotheses, Actions(settings.actions, hypotheses, config), dict(modules or {}))


@dataclass
class Settlement:
    """The action that proved right for the incident in progress, and how that incident looked."""

    episode: int
    action: str
    choices: dict[str, str | None]
    signals: list[str]

    def covers(self, choices: Mapping[str, str | None], signals: set[str]) -> bool:
        """Until a module changes its mind, the alarm ends or another signal joins it."""
        same_alarm = signals <= {*self.signals} and bool(signals) == bool(self.signals)
        return same_alarm and {**choices, "memory": None} == {**self.choices, "memory": None}


@dataclass
class StreamState:
    """Enough to go on after a restart as if there had been none."""

    hypotheses: list[str]
    beliefs: Floats
    version: Literal[1] = 1
    rows: int = 0
    latest: float | None = None
    """The latest time seen."""
    senses: Senses = field(default_factory=Senses)
    outcomes: dict[str, tuple[int, int]] = field(default_factory=dict)
    """For each hypothesis, its advice's successes and failures."""
    reliability: Reliability = field(default_factory=Reliability)
    conflicts: int = 0
    """In a row, up to now."""
    settlement: Settlement | None = None
    action: str = WAIT
    episode: int = 0
    """The one in which `action` was last announced."""
    announced: list[str] = field(default_factory=list)
    """The signals that have been given as its causes."""
    alarm: bool = False
    spiking: bool = False
    deadlock: bool = False
    remembered: int = 0
    """The row of the latest episode."""
    dormant: list[str] = field(default_factory=list)
    """As of the last reflection."""
    reflected_row: int = 0
    reflected_at: float | None = None
    reflection: Reflection | None = None
    advice: Advice | None = None
    untrained: int = 0
    """Outcomes since the gate was last fitted."""
    seen: str = ""
    """Marks of the latest observations, by which a resend is known."""
