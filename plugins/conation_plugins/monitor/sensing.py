"""The input layer: lines signals up, learns the baseline, then normalises and judges each row."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from conation.errors import InputError
from conation.voting.outliers import Outliers
from conation_plugins.monitor.advice import Cause
from conation_plugins.monitor.arrays import Flags, Floats, Indices, Singles
from conation_plugins.monitor.detector import Detector, standardise
from conation_plugins.monitor.envelope import without_glitches
from conation_plugins.monitor.settings import MAX_SIGNALS

PAUSE = 5
"""A wait this many times the usual one is a pause in the stream."""
CONDITIONS = ("normal", "high", "low", "erratic", "stuck")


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
        )


@dataclass
class Baseline:
    """Some of the first rows, kept until there are enough."""

    signals: list[str]
    values: Floats
    times: Floats


@dataclass
class Scatter:
    """`Outliers`, in a form that can be stored."""

    mean: Floats
    whitening: Floats
    cutoff: float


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

    @property
    def watched(self) -> list[str]:
        return self.signals[: len(self.detector.last)] if self.detector else []

    @property
    def unwatched(self) -> list[str]:
        if self.detector is None:
            return []
        known = np.flatnonzero(~np.isnan(self.detector.level[: len(self.detector.last)]))
        return sorted({*self.signals} - {self.signals[place] for place in known})

    def meet(self, names: Sequence[str]) -> None:
        signals = list(dict.fromkeys([*self.signals, *names]))
        if len(signals) > MAX_SIGNALS:
            raise InputError(
                f"values: the stream would have {len(signals):,} signals, and the limit is {MAX_SIGNALS}. "
                "Split them among several streams."
            )
        self.signals = signals

    def fit(self, parts: Sequence[Baseline], threshold: float) -> Scatter:
        """Learn what is normal from the whole baseline."""
        rows = np.concatenate([Batch(p.signals, p.values, p.times).columns(self.signals) for p in parts])
        times = np.concatenate([part.times for part in parts])
        rows = without_glitches(rows)
        self.detector = Detector.fit(rows, threshold)
        self.interval, self.previous = float(np.median(np.diff(times))), float(times[-1])
        fitted = Outliers.fit(np.nan_to_num(standardise(rows, self.detector.norm)))
        return Scatter(fitted.mean, np.ascontiguousarray(fitted.whitening), fitted.cutoff)

    def sense(self, batch: Batch, scatter: Scatter) -> Sensed:
        """Judge rows of numbers. For rows of text alone, the standing alarms are repeated."""
        assert self.detector is not None
        signals, rows = self.watched, len(batch.times)
        values = batch.columns(signals)
        if not batch.signals:
            norms, alarms = (
                np.tile(self.detector.norm, (rows, 1, 1)),
                np.tile(self.detector.active, (rows, 1)),
            )
            deviations = np.tile(self.detector.standing, (rows, 1))
        else:
            waits = batch.times - np.concatenate([[self.previous], batch.times[:-1]])
            self.previous = float(batch.times[-1])
            paused = (waits < 0) | (waits > max(PAUSE * self.interval, 1.0))
            found = self.detector.update(values, paused)
            norms, alarms, deviations = found.norms, found.alarms, found.deviations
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
        scores = standardise(values, norms)
        outliers = Outliers(scatter.mean, scatter.whitening, scatter.cutoff)
        distances = outliers.distances(np.where(np.isnan(scores), scatter.mean, scores)) / scatter.cutoff
        return Sensed(signals, norms, scores, deviations, alarms, conditions, distances.round(6))

    def causes(self, deviations: Floats, alarms: Flags) -> list[Cause]:
        """One for each signal in alarm. Those whose level has moved come first, the furthest first."""
        assert self.detector is not None
        count, pairs = len(self.detector.last), self.detector.envelope.pairs
        found: dict[str, Cause] = {}
        for channel in alarms.nonzero()[0].tolist():
            size, rising = abs(deviations.item(channel)), deviations.item(channel) > 0
            if channel < count:
                name = self.signals[channel]
                found[name] = Cause(
                    name, "high" if rising else "low", size, f"{name} is {CONDITIONS[2 - rising]}"
                )
                continue
            if channel < 2 * count:
                name, how = self.signals[channel - count], "is unsteady" if rising else "has stopped varying"
            else:
                name, partner = (self.signals[place] for place in pairs[channel - 2 * count])
                how = f"no longer follows {partner}"
                if partner in found:
                    continue
            stuck = channel < 2 * count and not rising
            found.setdefault(name, Cause(name, "stuck" if stuck else "erratic", size, f"{name} {how}"))
        return sorted(found.values(), key=lambda cause: (cause.kind not in ("high", "low"), -cause.deviation))
