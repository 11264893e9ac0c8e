"""The input layer: lines signals up, learns the baseline, then normalises and judges each row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import hypot
from typing import Literal

import numpy as np

from conation.errors import InputError
from conation.voting.outliers import Outliers
from conation_plugins.monitor.advice import Cause
from conation_plugins.monitor.arrays import Flags, Floats, Indices, Singles
from conation_plugins.monitor.checks import Checks, dead
from conation_plugins.monitor.detector import Detector, standardise
from conation_plugins.monitor.envelope import without_glitches
from conation_plugins.monitor.glitches import Glitches
from conation_plugins.monitor.settings import MAX_SIGNALS, MonitorSettings
from conation_plugins.monitor.wording import MonitorWords

PAUSE = 5
"""A wait this many times the usual one is a pause in the stream."""
CONDITIONS = ("normal", "high", "low", "erratic", "stuck", "silent", "drifted_high", "drifted_low")
SILENT, DRIFTED = CONDITIONS.index("silent"), CONDITIONS.index("drifted_high")


@dataclass
class Batch:
    """Observations in order of arrival."""

    signals: Sequence[str]
    values: Floats
    """Shape (rows, signals), with NaN for gaps."""
    times: Floats
    texts: Mapping[int, tuple[str, Singles]] = field(default_factory=dict)
    """By row: the text and its unit vector."""

    def __getitem__(self, part: slice) -> Batch:
        rows = range(len(self.times))[part]
        texts = {row - rows.start: self.texts[row] for row in rows if row in self.texts} if self.texts else {}
        return Batch(self.signals, self.values[part], self.times[part], texts)

    def readings(self, row: int) -> dict[str, float]:
        """One row's values by signal, without its gaps."""
        return {name: x for name, x in zip(self.signals, self.values[row].tolist(), strict=True) if x == x}

    def columns(self, names: Sequence[str]) -> Floats:
        """The named signals, with gaps for those that the batch lacks."""
        places = {name: place for place, name in enumerate(self.signals)}
        padded = np.concatenate([self.values, np.full((len(self.times), 1), np.nan)], axis=1)
        return padded.take([places.get(name, -1) for name in names], axis=1)


@dataclass
class Sensed:
    """A batch as the later layers see it. During the baseline it has no signals."""

    signals: Sequence[str]
    norms: Floats
    scores: Floats
    deviations: Floats
    """For each channel."""
    alarms: Flags
    conditions: Indices
    """For each signal, its place in `CONDITIONS`."""
    distances: Floats
    """Each row's Mahalanobis distance, as a share of the cut-off."""
    values: Floats
    """The readings that were believed."""
    drifted: Flags
    doubted: Flags
    """The rows that hold a glitch."""
    findings: dict[int, list[Cause]] = field(default_factory=dict)
    """By row, the hard limits that are broken and the sensors that are dead."""

    @classmethod
    def blank(cls, rows: int) -> Sensed:
        nothing = np.zeros((rows, 0))
        return cls(
            (),
            np.zeros((rows, 2, 0)),
            nothing,
            nothing,
            nothing > 0,
            nothing.astype(np.int64),
            np.zeros(rows),
            nothing,
            nothing > 0,
            np.zeros(rows, dtype=bool),
        )


@dataclass
class Senses:
    """A stream's signals and its detector."""

    signals: list[str] = field(default_factory=list)
    """In order of first appearance. Those beyond the detector's came after the baseline."""
    collected: int = 0
    detector: Detector | None = None
    interval: float = 0.0
    """The usual seconds between rows."""
    previous: float = 0.0
    """The time of the last row of numbers."""
    glitches: Glitches = field(default_factory=Glitches)
    checks: Checks = field(default_factory=Checks)
    findings: list[Cause] = field(default_factory=list)
    """Those of the last row of numbers."""
    drifted: list[int] = field(default_factory=list)
    """The channels that had drifted at that row."""

    @property
    def watched(self) -> list[str]:
        return self.signals[: len(self.detector.last)] if self.detector else []

    @property
    def unwatched(self) -> list[str]:
        if self.detector is None:
            return []
        known = np.flatnonzero(~np.isnan(self.detector.level[: len(self.detector.last)]))
        return sorted({*self.signals} - {self.signals[place] for place in known})

    @property
    def unread(self) -> list[str]:
        """The signals that have been named, but only ever with gaps."""
        blank = [name for name, gap in zip(self.signals, self.checks.longest, strict=False) if gap != gap]
        return [name for name in blank if self.usual(self.signals.index(name)) is None]

    def usual(self, place: int) -> float | None:
        """A signal's mean in the baseline, if it is watched."""
        if self.detector is None or place >= len(self.detector.last):
            return None
        centre: float = self.detector.envelope.centre.item(place)
        return centre if centre == centre else None

    def meet(self, names: Sequence[str]) -> None:
        signals = list(dict.fromkeys([*self.signals, *names]))
        if len(signals) > MAX_SIGNALS:
            raise InputError(
                f"values: the stream would have {len(signals):,} signals, and the limit is {MAX_SIGNALS}. "
                "Split them among several streams."
            )
        self.signals = signals

    def fit(self, parts: Sequence[Batch], settings: MonitorSettings) -> Outliers:
        """Learn what is normal from the whole baseline."""
        rows = np.concatenate([part.columns(self.signals) for part in parts])
        times = np.concatenate([part.times for part in parts])
        for name, readings in zip(self.signals, rows.T, strict=True):
            if name in settings.limits:
                readings[settings.limits[name].excludes(readings)] = np.nan
        rows = without_glitches(rows)
        self.detector = Detector.fit(rows, settings.threshold)
        self.interval, self.previous = float(np.median(np.diff(times))), float(times[-1])
        fitted = Outliers.fit(np.nan_to_num(standardise(rows, self.detector.norm)))
        return replace(fitted, whitening=np.ascontiguousarray(fitted.whitening))  # as it will be once stored

    def sense(
        self, batch: Batch, scatter: Outliers | None, settings: MonitorSettings, words: MonitorWords
    ) -> Sensed:
        """Judge rows of numbers. For rows of text alone, the standing alarms are repeated."""
        rows = len(batch.times)
        sensed = self._detect(batch, scatter, settings) if scatter else Sensed.blank(rows)
        if batch.signals:
            sensed.findings = self._check(batch.columns(self.signals), settings, words)
            self.findings = sensed.findings.get(rows - 1, [])
        elif self.findings:
            sensed.findings = dict.fromkeys(range(rows), self.findings)
        places = {name: place for place, name in enumerate(sensed.signals)} if sensed.findings else {}
        for row, causes in sensed.findings.items():
            for cause in causes:
                place = places.get(cause.signal)
                if cause.kind == "silent" and place is not None and not sensed.conditions[row, place]:
                    sensed.conditions[row, place] = SILENT
        return sensed

    def _check(
        self, values: Floats, settings: MonitorSettings, words: MonitorWords
    ) -> dict[int, list[Cause]]:
        found = self.checks.beyond(self.signals, values, settings.limits, words)
        absent, longest = self.checks.gaps(values, learning=self.detector is None)
        if self.detector is None or not absent.any():
            return found
        envelope, count = self.detector.envelope, len(self.detector.last)
        watched = np.flatnonzero(~np.isnan(envelope.centre[:count]))
        # Of a signal that is not watched, little is known: it may be rare. With none watched, any gap is grave.
        spacing = np.full(len(self.signals), np.inf if len(watched) else 1.0)
        spacing[watched] = envelope.window / envelope.readings[watched]
        relied_on = {*settings.limits, *(name for item in settings.hypotheses for name in item.expects)}
        for place in np.flatnonzero(np.isinf(spacing)).tolist():
            if self.signals[place] in relied_on:
                spacing[place] = envelope.window
        silent = dead(absent, longest, spacing)
        for place in np.flatnonzero(silent.any(axis=0)).tolist():
            name = self.signals[place]
            cause = Cause(name, "silent", 0.0, words.say("silent", signal=name))
            for row in np.flatnonzero(silent[:, place]).tolist():
                found.setdefault(row, []).append(cause)
        return found

    def _detect(self, batch: Batch, scatter: Outliers, settings: MonitorSettings) -> Sensed:
        assert self.detector is not None
        signals, rows = self.watched, len(batch.times)
        values = believed = batch.columns(signals)
        if not batch.signals:
            norms, alarms = (
                np.tile(self.detector.norm, (rows, 1, 1)),
                np.tile(self.detector.active, (rows, 1)),
            )
            deviations = np.tile(self.detector.standing, (rows, 1))
            drifted, doubted = np.zeros(alarms.shape, dtype=bool), np.zeros(rows, dtype=bool)
            drifted[:, self.drifted] = True
        else:
            waits = batch.times - np.concatenate([[self.previous], batch.times[:-1]])
            self.previous = float(batch.times[-1])
            paused = (waits < 0) | (waits > max(PAUSE * self.interval, 1.0))
            believed, held = self.glitches.screen(values, paused, self.detector, settings.glitch_rows)
            free = np.array([name in settings.may_drift for name in signals]) if settings.may_drift else None
            found = self.detector.update(believed, paused, free, held)
            doubted = np.asarray(held.any(axis=1))
            norms, alarms, deviations, drifted = found.norms, found.alarms, found.deviations, found.drifted
            self.drifted = drifted[-1].nonzero()[0].tolist()
        conditions = np.zeros(values.shape, dtype=np.int64)
        if alarms.any():
            count = len(signals)
            levels, spreads = slice(count), slice(count, 2 * count)
            # More noise throws the mean about too, which is no change of level.
            swamped = np.abs(deviations[:, levels]) < 2 * deviations[:, spreads]
            alarms[:, levels] &= ~(alarms[:, spreads] & swamped)
            # A signal's level outranks its spread, and its spread a broken link.
            conditions[:, self.detector.envelope.pairs[:, 0]] = 3 * alarms[:, 2 * count :]
            for first, channels in ((3, spreads), (1, levels)):
                conditions = np.where(alarms[:, channels], first + (deviations[:, channels] < 0), conditions)
            crept = alarms[:, levels] & drifted[:, levels]
            conditions = np.where(crept, DRIFTED + (deviations[:, levels] < 0), conditions)
        scores = standardise(values, norms)
        distances = scatter.distances(np.where(np.isnan(scores), scatter.mean, scores)) / scatter.cutoff
        return Sensed(
            signals,
            norms,
            scores,
            deviations,
            alarms,
            conditions,
            distances.round(6),
            believed,
            drifted,
            doubted,
        )

    def causes(self, sensed: Sensed, row: int, words: MonitorWords) -> list[Cause]:
        """One for each signal in alarm. Those whose level has moved come first, the furthest first."""
        if not sensed.signals:
            return [*sensed.findings.get(row, ())]
        assert self.detector is not None
        deviations, alarms = sensed.deviations[row], sensed.alarms[row]
        count, pairs = len(self.detector.last), self.detector.envelope.pairs
        found: dict[str, Cause] = {}
        for channel in alarms.nonzero()[0].tolist():
            size, rising = abs(deviations.item(channel)), deviations.item(channel) > 0
            if channel < count:
                name, value = self.signals[channel], sensed.values.item(row, channel)
                level: Literal["high", "low"] = "high" if rising else "low"
                detail = words.say(
                    f"drifted_{level}" if sensed.drifted.item(row, channel) else level, signal=name
                )
                found[name] = Cause(
                    name, level, size, detail, value if value == value else None, self.usual(channel)
                )
            elif channel < 2 * count:
                name = self.signals[channel - count]
                detail = words.say("unsteady" if rising else "stuck", signal=name)
                found.setdefault(name, Cause(name, "erratic" if rising else "stuck", size, detail))
            else:
                name, partner = (self.signals[place] for place in pairs[channel - 2 * count])
                if partner not in found:
                    detail = words.say("unlinked", signal=name, partner=partner)
                    found.setdefault(name, Cause(name, "erratic", size, detail))
        ranked = sorted(
            found.values(), key=lambda cause: (cause.kind not in ("high", "low"), -cause.deviation)
        )
        return ranked + sensed.findings.get(row, [])

    def departure(self, cause: Cause) -> float | None:
        """How far a cause's reading is from the baseline, in the signal's own variation there."""
        if self.detector is None or cause.value is None or cause.usual is None:
            return None
        envelope, place = self.detector.envelope, self.signals.index(cause.signal)
        return abs(cause.value - cause.usual) / hypot(
            envelope.noise.item(place), envelope.tolerance.item(place)
        )
