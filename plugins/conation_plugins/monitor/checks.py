"""What needs no envelope to be seen as wrong: a reading beyond a hard limit, a dead sensor, a silent stream."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from conation_plugins.monitor.advice import Cause
from conation_plugins.monitor.arrays import Flags, Floats
from conation_plugins.monitor.envelope import STUCK_ROWS, STUCK_TIMES
from conation_plugins.monitor.settings import HardLimit
from conation_plugins.monitor.wording import MonitorWords, figure

BACK_WITHIN = 10
"""Readings within a limit that end its alarm, so that a signal which hovers at the limit raises one alarm."""
WAITS = 16
LATE_TIMES, LEAST_SILENCE = 5, 600.0
"""A stream is silent after this many of its long waits, and no fewer than this many seconds."""
UNKNOWN_PACE = 2 * 86_400.0
"""The seconds that a stream may take over its second row."""


@dataclass
class Breach:
    """A signal's latest reading beyond a limit."""

    value: float
    within: int = 0
    """Readings within the limit since."""


@dataclass
class Checks:
    """Follows every signal from its first row, whether or not the detector watches it."""

    absent: Floats = field(default_factory=lambda: np.zeros(0))
    """For each signal, the rows since its last reading."""
    longest: Floats = field(default_factory=lambda: np.zeros(0))
    """For each signal, the longest gap that ended within the baseline. NaN until its first reading."""
    breaches: dict[str, Breach] = field(default_factory=dict)

    def gaps(self, values: Floats, *, learning: bool) -> tuple[Floats, Floats]:
        """At each row: for how many rows each signal has been absent, and its longest usual gap."""
        if new := values.shape[1] - len(self.absent):
            self.absent = np.append(self.absent, np.zeros(new))
            self.longest = np.append(self.longest, np.full(new, np.nan))
        present = ~np.isnan(values)
        if present.all() and not self.absent.any():
            self.longest = np.fmax(self.longest, 0)
            return np.zeros(values.shape), np.broadcast_to(self.longest, values.shape)
        totals = self.absent + np.add.accumulate(~present, dtype=np.float64)
        absent = totals - np.maximum.accumulate(totals * present)
        ended = np.where(present, np.vstack([self.absent, absent[:-1]]) * learning, np.nan)
        longest = np.fmax(np.fmax.accumulate(ended), self.longest)
        self.absent, self.longest = absent[-1].copy(), longest[-1].copy()
        return absent, longest

    def beyond(
        self, signals: Sequence[str], values: Floats, limits: Mapping[str, HardLimit], words: MonitorWords
    ) -> dict[int, list[Cause]]:
        """By row, a cause for each limit whose alarm stands."""
        self.breaches = {
            name: breach
            for name, breach in self.breaches.items()
            if name in limits and limits[name].excludes(breach.value)
        }
        found: dict[int, list[Cause]] = {}
        for name, limit in limits.items():
            readings = values[:, signals.index(name)] if name in signals else None
            if readings is None or not (name in self.breaches or np.any(limit.excludes(readings))):
                continue
            breach = self.breaches.pop(name, None)
            for row, value in enumerate(readings.tolist()):
                if limit.excludes(value):
                    breach = Breach(value)
                elif breach and value == value:
                    breach = Breach(breach.value, breach.within + 1)
                if breach and breach.within < BACK_WITHIN:
                    found.setdefault(row, []).append(_over(name, breach.value, limit, words))
            if breach and breach.within < BACK_WITHIN:
                self.breaches[name] = breach
        return found


def dead(absent: Floats, longest: Floats, spacing: Floats) -> Flags:
    """Whether each gap is far longer than the signal's usual `spacing`, and than any in the baseline."""
    return absent > np.fmax(STUCK_ROWS * spacing, STUCK_TIMES * longest)


def _over(name: str, value: float, limit: HardLimit, words: MonitorWords) -> Cause:
    above = limit.max is not None and value > limit.max
    bound = limit.max if above else limit.min
    detail = words.say("above_limit" if above else "below_limit", signal=name, limit=figure(bound or 0, 12))
    return Cause(name, "high" if above else "low", 0.0, detail, value, limit=bound)


@dataclass
class Arrivals:
    """When calls with observations came, by the engine's clock. The observations' own times may be old."""

    last: float | None = None
    waits: list[float] = field(default_factory=list)
    reported: bool = False
    """Whether the handlers have been told of the present silence."""

    def note(self, now: float) -> None:
        if self.last is not None:
            self.waits = [*self.waits[1 - WAITS :], round(max(now - self.last, 0), 1)]
        self.last, self.reported = now, False

    def deadline(self, setting: float | Literal["auto", "never"], interval: float | None) -> float | None:
        """When the stream will count as silent. `interval` is the baseline's usual time between rows."""
        if self.last is None or setting == "never":
            return None
        if setting != "auto":
            return self.last + setting
        if interval is None and not self.waits:
            return self.last + UNKNOWN_PACE
        # The longest wait is left out, as it may itself have been an outage.
        usual = max([*sorted(self.waits)[:-1], interval or 0])
        return self.last + max(LATE_TIMES * usual, LEAST_SILENCE)
