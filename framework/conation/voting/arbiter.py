"""Weighs each module's confidence by its reliability, and learns that reliability."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real

from opentelemetry import metrics
from pydantic import Field

from conation.config import Settings
from conation.errors import InputError

LEAST_WEIGHT = 1e-9


class Rules(Settings):
    """How votes are weighed, and how weights move at each recalibration."""

    tie: float = Field(default=0.05, ge=0, lt=1)
    """Two choices tie when their scores differ by no more than this share of the higher."""
    decay: float = Field(default=0.1, ge=0, lt=1)
    tolerance: float = Field(default=0.05, ge=0, le=1)
    """With `decay`: w ← w·(1 − decay·max(0, conflict rate − tolerance))."""
    recovery: float = Field(default=0.1, ge=0, le=1)
    """How far a weight moves towards the module's accuracy on new outcomes."""
    window: int = Field(default=100, ge=1, le=10_000)
    """The conflict rate is taken over this many of a module's latest votes."""
    patience: int = Field(default=10, ge=1)
    """Conflicts in a row after which a person is asked."""
    dissent: float = Field(default=0.25, ge=0, le=1)
    """A conflict counts towards `patience` only if the runner-up has this share of the winner's score."""


@dataclass(frozen=True, slots=True)
class Vote:
    """One module's choice, and its confidence from 0 to 1."""

    choice: str | None
    confidence: float = 1.0

    def __post_init__(self) -> None:
        if not (self.choice is None or isinstance(self.choice, str)):
            raise InputError(f"choice: got {self.choice!r}. Give a name.")
        if not (isinstance(self.confidence, float | Real) and 0 <= self.confidence <= 1):
            raise InputError(f"confidence: got {self.confidence!r}. Give a number from 0 to 1.")


@dataclass(frozen=True, slots=True)
class Ruling:
    """The choice with the most weighted confidence behind it. In a deadlock it is not to be followed."""

    choice: str | None
    conflict: bool
    contested: bool
    """Whether the losing side is strong enough that, if this goes on, a person should decide."""
    deadlock: bool
    scores: dict[str, float]
    """Each module's weight times its confidence."""

    def explain(self, votes: Mapping[str, Vote]) -> str:
        return ", ".join(
            f"{module} is for {vote.choice or 'none of these'} ({self.scores[module]:#.2g})"
            for module, vote in votes.items()
        )


def rule(votes: Mapping[str, Vote], weights: Mapping[str, float], rules: Rules) -> Ruling:
    """Add up the scores of the modules that agree. A module with no weight yet has weight 1."""
    scores = {module: weights.get(module, 1.0) * float(vote.confidence) for module, vote in votes.items()}
    totals: dict[str | None, float] = {}
    for module, vote in votes.items():
        totals[vote.choice] = totals.get(vote.choice, 0.0) + scores[module]
    best, *rest = sorted(totals, key=totals.__getitem__, reverse=True)
    deadlock = bool(rest) and totals[best] - totals[rest[0]] <= rules.tie * totals[best]
    contested = deadlock or (bool(rest) and totals[rest[0]] >= rules.dissent * totals[best])
    return Ruling(best, bool(rest), contested, deadlock, scores)


@dataclass
class Reliability:
    """The modules' weights, and the evidence that the next recalibration will use."""

    weights: dict[str, float] = field(default_factory=dict)
    conflicts: dict[str, str] = field(default_factory=dict)
    """Each module's latest votes, the newest last: "1" where it was in conflict."""
    voted: set[str] = field(default_factory=set)
    """Since the last recalibration."""
    judged: dict[str, dict[str, bool]] = field(default_factory=dict)
    """Since the last recalibration: for each event, whether each module was right."""

    def record(self, choices: Mapping[str, str | None], rules: Rules) -> None:
        """Note one event. A module is in conflict unless most of the voters chose as it did."""
        support = Counter(choices.values())
        for module, choice in choices.items():
            mark = "0" if 2 * support[choice] > len(choices) else "1"
            self.conflicts[module] = (self.conflicts.get(module, "") + mark)[-rules.window :]
            self.weights.setdefault(module, 1.0)
        self.voted.update(choices)

    def judge(self, event: str, choices: Mapping[str, str | None], choice: str | None, right: bool) -> None:
        """Note that `choice` was right or wrong. That one choice was wrong says nothing of the others."""
        self.weights = dict.fromkeys(choices, 1.0) | self.weights
        self.judged[event] = {
            module: right and own == choice for module, own in choices.items() if right or own == choice
        }

    def recalibrate(self, rules: Rules) -> None:
        """Decay with conflict, then move towards accuracy. With no new evidence nothing changes."""
        for module, weight in self.weights.items():
            if module in self.voted:
                rate = self.conflicts[module].count("1") / len(self.conflicts[module])
                weight *= 1 - rules.decay * max(0.0, rate - rules.tolerance)
            if marks := [verdicts[module] for verdicts in self.judged.values() if module in verdicts]:
                weight += rules.recovery * (sum(marks) / len(marks) - weight)
            self.weights[module] = max(weight, LEAST_WEIGHT)
        self.voted, self.judged = set(), {}


def arbitration_counters(meter: metrics.Meter) -> dict[str, metrics.Counter]:
    """The counters of every plugin that arbitrates. Each adds its own name as the attribute `source`."""
    descriptions = {"deadlocks": "Ties between modules", "escalations": "Conflicts that persisted"}
    return {
        name: meter.create_counter(f"conation.arbitration.{name}", description=description)
        for name, description in descriptions.items()
    }
