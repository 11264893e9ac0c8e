"""What all streams of an engine share, and what each one carries from row to row."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Final, Literal

from conation.config import Config
from conation.embedding import Vectors
from conation.reading.language import Language
from conation.voting.arbiter import Reliability, Vote
from conation_plugins.monitor.actions import Actions
from conation_plugins.monitor.advice import Advice, Reflection
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.checks import Arrivals
from conation_plugins.monitor.hypotheses import Hypotheses, SurpriseFunction
from conation_plugins.monitor.outbox import Outbox
from conation_plugins.monitor.sensing import Senses
from conation_plugins.monitor.settings import WAIT, Hypothesis, MonitorSettings
from conation_plugins.monitor.wording import MonitorWords

VERSION: Final = 2

Module = Callable[[Mapping[str, float], str | None], Vote | None]
"""From an observation's values and text to a vote for an action, or None to abstain."""


class MonitorModel:
    """The settings, and what was built from them."""

    def __init__(
        self,
        settings: MonitorSettings,
        config: Config,
        embed: Callable[[Sequence[str]], Vectors],
        added: Sequence[Hypothesis] = (),
        functions: Mapping[str, SurpriseFunction] | None = None,
        modules: Mapping[str, Module] | None = None,
        language: Language | None = None,
    ) -> None:
        self.settings, self.modules = settings, dict(modules or {})
        self.hypotheses = Hypotheses([*settings.hypotheses, *added], functions or {}, embed)
        self.actions = Actions(settings, self.hypotheses, config)
        calls_for = {item.name: item.action for item in self.hypotheses.items}
        self.words = MonitorWords(language or Language(), self.actions.items, calls_for)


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
    version: Literal[1, 2] = VERSION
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
    """The keys of the causes that have been given for it."""
    departures: dict[str, float] = field(default_factory=dict)
    """How far out each signal in alarm was when it was last reported."""
    severity: int = 0
    incident: int = 0
    """The row at which the standing alarm began or, without one, the leading hypothesis took the lead."""
    leader: str = ""
    inferred: str | None = None
    """What the beliefs last called for, before any failure was counted."""
    alarm: bool = False
    spiking: bool = False
    deadlock: bool = False
    remembered: int = 0
    """The row of the latest episode."""
    dormant: list[str] = field(default_factory=list)
    """As of the last reflection."""
    drifts_told: list[str] = field(default_factory=list)
    arrivals: Arrivals = field(default_factory=Arrivals)
    outbox: Outbox = field(default_factory=Outbox)
    reflected_row: int = 0
    reflected_at: float | None = None
    reflection: Reflection | None = None
    advice: Advice | None = None
    untrained: int = 0
    """Outcomes since the gate was last fitted."""
    seen: str = ""
    """Marks of the latest observations, by which a resend is known."""

    def silence_deadline(self, settings: MonitorSettings) -> float | None:
        """When the stream will count as silent. Text alone comes when it comes, unless a time is set."""
        if settings.silent_after == "auto" and not self.senses.signals:
            return None
        interval = self.senses.interval if self.senses.collected > 1 else None
        return self.arrivals.deadline(settings.silent_after, interval)
