"""The streaming detector: which signals have left their envelope, judged from earlier rows alone."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation_plugins.monitor.arrays import Flags, Floats
from conation_plugins.monitor.envelope import (
    LONGEST_WINDOW,
    Envelope,
    channels,
    count_repeats,
    hold_over_gaps,
    mean_of,
    steps_between,
    window_means,
)

BLOCK = LONGEST_WINDOW
"""The envelope moves only between blocks of rows, so results do not depend on how the rows are batched."""
RELEASE = 0.7
"""An alarm ends when the deviation falls below this share of the threshold."""
LEVEL_RATE, LEVEL_CLIP = 0.07, 1.0
TOLERANCE_RATE, TOLERANCE_CLIP = 0.04, 5.0
"""How fast the level and the tolerance follow a quiet block, and the most tolerances that it counts for."""
LATEST, DOUBT = 5, 0.5
"""A deviation is no larger than that of the latest few rows, plus this share of the noise."""
RECOVERED = 0.3
"""A channel whose deviation has fallen to this share of its lasting size has recovered."""
SETTLING_BLOCKS = 3
"""Quiet blocks before a channel learns again, so that a fault that flickers is not learned as normal."""
DRIFT, WANDERING = 12.0, 0.5
"""Drift is measured in this many times the baseline's own variation, plus this share of its tolerance."""


def standardise(rows: Floats, norms: Floats) -> Floats:
    """Readings as standard scores, under one `Detector.norm` or one for each row."""
    return (rows - norms[..., 0, :]) / norms[..., 1, :]


@dataclass
class Detection:
    """For each row and channel: the signed deviation in tolerances, and the alarm."""

    deviations: Floats
    alarms: Flags
    norms: Floats
    """`Detector.norm` as each row arrived, shape (rows, 2, signals)."""
    drifted: Flags
    """Where a channel has crept far from its baseline."""


@dataclass
class Detector:
    """Follows slow drift for some way while a channel is quiet, and learns nothing from it while it is in alarm."""

    envelope: Envelope
    threshold: float
    level: Floats
    tolerance: Floats
    active: Flags
    standing: Floats
    """Each channel's latest deviation, which holds through a gap."""
    unsettled: Floats
    """Blocks that each channel must yet be quiet for."""
    severity: Floats
    """The lasting size of each standing alarm."""
    recent: Floats
    """Channel values of the last block and of the one in progress."""
    last: Floats
    lowest: Floats
    highest: Floats
    """With `lowest`, the range of each signal's quiet readings."""
    jumped: Floats
    """The size of each signal's standing jump, or zero."""
    repeats: Floats
    """How often each signal has repeated its latest reading."""

    @classmethod
    def fit(cls, rows: Floats, threshold: float) -> Detector:
        """Start from baseline rows, shape (rows, signals), with NaN for gaps."""
        envelope = Envelope.fit(rows)
        steps, last = steps_between(rows, np.full(rows.shape[1], np.nan))
        values = channels(rows, steps, envelope.pairs, envelope.slopes)[-BLOCK:]
        count = len(envelope.centre)
        return cls(
            envelope,
            threshold,
            level=envelope.centre.copy(),
            tolerance=envelope.tolerance.copy(),
            active=np.zeros(count, dtype=bool),
            standing=np.zeros(count),
            unsettled=np.zeros(count),
            severity=np.zeros(count),
            recent=np.concatenate([np.full((BLOCK - len(values), count), np.nan), values]),
            last=last,
            lowest=np.fmin.reduce(rows),
            highest=np.fmax.reduce(rows),
            jumped=np.zeros(rows.shape[1]),
            repeats=np.zeros(rows.shape[1]),
        )

    @property
    def room(self) -> int:
        """How many rows are left in the block in progress."""
        return 2 * BLOCK - len(self.recent)

    def update(
        self,
        rows: Floats,
        resumed: Flags | None = None,
        free: Flags | None = None,
        doubted: Flags | None = None,
    ) -> Detection:
        """Judge the next rows.

        `resumed` marks those that follow a pause, across which a step is no jump, and `free` the signals that
        may drift any distance. Nothing is learned of a signal for a while after a reading that was `doubted`.
        """
        envelope, signals = self.envelope, len(self.last)
        leash = envelope.tolerance * (DRIFT / envelope.widening + WANDERING)
        spreads = slice(
            signals, 2 * signals
        )  # steps are capped, so noise must alarm before it reaches the cap
        leash[spreads] = np.maximum(envelope.noise[spreads], 1.5 * envelope.tolerance[spreads])
        leash[2 * signals :] = np.inf  # a link's slope is too rough to hold over a long drift
        if free is not None:
            leash[: 2 * signals][np.tile(free, 2)] = np.inf
        steps, self.last = steps_between(rows, self.last)
        repeats = count_repeats(steps, self.repeats)
        self.repeats, stillness = repeats[-1].copy(), repeats / envelope.most_repeats
        if resumed is not None:
            steps[resumed] = np.nan
        # Capped, so that one great step does not pass for unsteadiness.
        values = channels(rows, np.minimum(np.abs(steps), envelope.jump), envelope.pairs, envelope.slopes)
        norms = np.empty((len(rows), 2, rows.shape[1]))
        alarms, drifted = np.empty((2, *values.shape), dtype=bool)
        found = Detection(np.empty(values.shape), alarms, norms, drifted)
        start = 0
        while start < len(rows):
            part = slice(start, start + self.room)
            norms[part] = self.norm
            if doubted is not None and doubted[part].any():
                self.unsettled[:signals][doubted[part].any(axis=0)] = SETTLING_BLOCKS + 1
            found.deviations[part], alarms[part], drifted[part] = self._judge(
                values[part], steps[part], stillness[part], leash
            )
            start = part.stop
        held = hold_over_gaps(found.deviations, self.standing)
        found.deviations, self.standing = held[1:], held[-1]
        return found

    @property
    def norm(self) -> Floats:
        """Each signal's level today, and its usual variation about that. Shape (2, signals)."""
        return np.array([self.level, np.hypot(self.envelope.noise, self.tolerance)])[:, : len(self.last)]

    def _judge(
        self, values: Floats, steps: Floats, stillness: Floats, leash: Floats
    ) -> tuple[Floats, Flags, Flags]:
        envelope, spreads = self.envelope, slice(len(self.last), 2 * len(self.last))
        self.recent = np.concatenate([self.recent, values])
        means, counts = window_means(self.recent, envelope.window)
        means, counts = means[-len(values) :], counts[-len(values) :]
        deviations = self._excess(means) * np.sqrt(np.minimum(counts / envelope.readings, 1))
        fading = np.zeros(values.shape, dtype=bool)
        if (large := np.abs(deviations) > RELEASE * self.threshold).any():
            # A long window remembers a large fault well after it is over; the latest few rows know better.
            latest = self._excess(window_means(self.recent, min(LATEST, envelope.window))[0][-len(values) :])
            latest[:, spreads] *= 3  # the mean of a few step sizes is often far too low
            fading = large & (np.abs(latest) <= self.threshold)
            bound = np.abs(latest) + DOUBT * envelope.noise / self.tolerance
            deviations = np.where(
                large & (np.abs(deviations) > bound), np.copysign(bound, deviations), deviations
            )
        drifted = self._add_drift(deviations, means, leash)
        self._add_jumps(deviations, values, steps)
        if (stuck := stillness > 1).any():
            np.copyto(deviations[:, spreads], -self.threshold * np.minimum(stillness, 2), where=stuck)
        alarms = self._latch(np.abs(deviations), counts, fading)
        if not self.room:
            self._learn(leash)
        return deviations, alarms, drifted

    def _excess(self, means: Floats) -> Floats:
        """Anywhere between the baseline and where a channel has drifted to is normal."""
        centre = self.envelope.centre
        nearest = np.minimum(
            np.maximum(means, np.minimum(centre, self.level)), np.maximum(centre, self.level)
        )
        excess: Floats = (means - nearest) / self.tolerance
        return excess

    def _add_drift(self, deviations: Floats, means: Floats, leash: Floats) -> Flags:
        """Catch what following a quiet channel hides: that it has been followed too far."""
        centre = self.envelope.centre
        followed = (self.level - centre) / leash
        far = np.abs(followed) > RELEASE * self.threshold
        if not far.any():
            return far
        drift = (means - centre) / leash
        outward = far & (drift * followed > 0)
        np.copyto(deviations, drift, where=outward & (np.abs(drift) > np.abs(deviations)))
        # In a gap the level alone says where the channel is.
        return outward | (far & np.isnan(means))

    def _add_jumps(self, deviations: Floats, values: Floats, steps: Floats) -> None:
        """Catch what a drifting signal's wide tolerance hides: a sudden step to where it has never been."""
        smallest = self.envelope.jump
        if not (self.jumped.any() or (np.abs(steps) > smallest).any()):
            return
        signals = len(smallest)
        previous = self.recent[-len(values) - 1 : -1, :signals]
        for deviation, row, step, before in zip(
            deviations, values[:, :signals], steps, previous, strict=True
        ):
            beyond = np.maximum(row - self.highest, self.lowest - row)
            undone = (step * self.jumped < -0.5 * self.jumped**2) | (beyond < smallest / 4)
            fresh = (np.abs(step) > smallest) & (beyond > smallest / 2) & ~np.isnan(before)
            self.jumped = np.where(self.jumped != 0, self.jumped * ~undone, np.where(fresh, step, 0))
            size = self.threshold * self.jumped / smallest
            np.copyto(deviation[:signals], size, where=np.abs(size) > np.abs(deviation[:signals]))

    def _latch(self, sizes: Floats, counts: Floats, fading: Flags) -> Flags:
        raised = (sizes > self.threshold) & ~fading
        if not (self.active.any() or raised.any()):
            return raised
        # A window that gaps have thinned is too weak to call a fault over.
        ended = (sizes < RELEASE * self.threshold) & (counts >= 0.7 * self.envelope.readings)
        order = np.arange(2, len(sizes) + 2)[:, None]
        last_raised = np.maximum.accumulate(np.where(raised, order, self.active))
        alarms: Flags = last_raised > np.maximum.accumulate(ended * order)
        self.active = alarms[-1]
        self.unsettled[alarms.any(axis=0)] = SETTLING_BLOCKS + 1
        return alarms

    def _learn(self, leash: Floats) -> None:
        envelope, signals = self.envelope, len(self.last)
        block = self.recent = self.recent[BLOCK:]
        means = mean_of(block)
        if self.unsettled.any():
            self._recover(means, leash)
        residual = (means - self.level) / self.tolerance
        quiet = (self.unsettled == 0) & ~np.isnan(residual)
        residual = np.where(quiet, residual, 0)
        move = LEVEL_RATE * np.minimum(np.maximum(residual, -LEVEL_CLIP), LEVEL_CLIP)
        self.level = self.level + move * self.tolerance
        wanted = np.minimum(np.abs(residual) * envelope.widening, TOLERANCE_CLIP)
        growth = np.sqrt(1 + TOLERANCE_RATE * (wanted**2 - 1) * quiet)
        self.tolerance = np.maximum(self.tolerance * growth, envelope.tolerance)
        readings = np.where(self.unsettled[:signals] < SETTLING_BLOCKS, block[:, :signals], np.nan)
        self.lowest = np.fmin(self.lowest, np.fmin.reduce(readings))
        self.highest = np.fmax(self.highest, np.fmax.reduce(readings))

    def _recover(self, means: Floats, leash: Floats) -> None:
        """A machine seldom returns to just where it was: most of the way back is the new normal."""
        self.unsettled = np.maximum(self.unsettled - 1, 0)
        size = np.abs(self._excess(means))
        recovered = self.active & (size < RECOVERED * self.severity)
        centre, far = self.envelope.centre, RELEASE * self.threshold * leash
        mended = (self.unsettled > 0) & (np.abs(self.level - centre) > far) & (np.abs(means - centre) < far)
        self.level = np.where(recovered | mended, means, self.level)
        # Capped and slow, so that a burst at a fault's onset does not make the rest of it look mild.
        change = 0.1 * np.nan_to_num(np.minimum(size, 8 * self.threshold) - self.severity)
        self.severity = (self.severity + change) * (self.active & ~recovered)
