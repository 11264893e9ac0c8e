"""Holds back a wild reading until others bear it out."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from conation_plugins.monitor.arrays import Flags, Floats
from conation_plugins.monitor.detector import Detector
from conation_plugins.monitor.envelope import LONGEST_WINDOW, hold_over_gaps


@dataclass
class Glitches:
    """A reading is wild if it leaps away from its baseline. Only the first few in a window are doubted."""

    rows: int = 0
    doubted: dict[int, list[int]] = field(default_factory=dict)
    """By a signal's place, the rows of its latest wild readings."""

    def screen(self, values: Floats, resumed: Flags, detector: Detector, most: int) -> tuple[Floats, Flags]:
        """The rows with each doubted reading replaced by the one before it, and which those were."""
        envelope, count = detector.envelope, values.shape[1]
        first, self.rows = self.rows, self.rows + len(values)
        latest, held = hold_over_gaps(values, detector.last), np.zeros(values.shape, dtype=bool)
        leaps = np.asarray((np.abs(values - latest[:-1]) > envelope.jump).any(axis=1))
        if not (most and leaps.any()):
            return values, held
        values, centre, accepted = values.copy(), envelope.centre[:count], None
        for row, leapt in enumerate(leaps.tolist()):
            if not leapt and accepted is None:
                continue
            now, before = values[row], latest[row] if accepted is None else accepted
            wild = (np.abs(now - before) > envelope.jump) & _further_out(now, before, centre, envelope.jump)
            for place in np.flatnonzero(wild).tolist():
                recent = [n for n in self.doubted.get(place, ()) if n > first + row - LONGEST_WINDOW - most]
                wild[place], self.doubted[place] = len(recent) < most, [*recent, first + row][-most:]
            if wild.any():
                # Holding back one of a linked pair would break the link.
                wild[envelope.pairs[wild[envelope.pairs].any(axis=1)]] = True
                previous = values[row - 1] if row else detector.recent[-1, :count]
                now[wild], held[row] = np.nan if resumed[row] else previous[wild], wild
            accepted = np.where(np.isnan(now), before, now)
            if np.array_equal(accepted, latest[row + 1], equal_nan=True):
                accepted = None
        return values, held


def _further_out(now: Floats, before: Floats, centre: Floats, jump: Floats) -> Flags:
    """False for a step back towards the baseline, which needs no confirming."""
    return (now < np.minimum(before, centre) - jump / 2) | (now > np.maximum(before, centre) + jump / 2)
