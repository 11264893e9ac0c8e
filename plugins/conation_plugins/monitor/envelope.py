"""The normal envelope of a stream's signals, as learned from its baseline rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation_plugins.monitor.arrays import Floats, Indices

LONGEST_WINDOW = 20
FEWEST_READINGS = 5
"""A signal with fewer readings in the baseline is not watched."""
WANDER = 1.2
"""Window means that vary this many times more than noise explains begin to widen the tolerance."""
WIDEST = 20.0
SMALLEST_SHIFT = 0.15
"""Part of every tolerance, as a share of the noise: a shift can be certain and still too small to matter."""
CONSTANT_SLACK = 0.005
"""The noise assumed of a signal that never moved, as a share of its value."""
SPREAD_SLACK = 2.0
"""Step sizes are skewed, so their tolerance is this much wider."""
LINKED = 0.9
"""Two signals whose steps correlate this well are also watched as a pair."""
GLITCH = 10.0
"""A baseline reading this many usual ranges outside the usual range is dropped."""
JUMP = 5.0
"""A step this many times the usual one, and larger than any in the baseline, is a jump."""
STUCK_ROWS, STUCK_TIMES = 30, 6
"""A signal is stuck once it repeats a reading this often, and this many times longer than in the baseline."""
LIVELY_TURNS = 10
"""A signal that turned, by more than its resolution, less often than this in the baseline may well rest."""


@dataclass
class Envelope:
    """What is normal for each channel: every signal's level, every signal's spread, then linked pairs."""

    window: int
    pairs: Indices
    """Shape (pairs, 2): the first signal follows the second."""
    slopes: Floats
    centre: Floats
    """Each channel's mean in the baseline; NaN where it is not watched."""
    noise: Floats
    tolerance: Floats
    widening: Floats
    """How much wider than its variation so far a channel's tolerance is, because it wanders."""
    readings: Floats
    """How many readings a window usually holds."""
    jump: Floats
    """For each signal, the smallest step that counts as a jump."""
    most_repeats: Floats
    """For each signal, the repeats of one reading beyond which it is stuck."""

    @classmethod
    def fit(cls, rows: Floats) -> Envelope:
        """Learn from baseline rows, shape (rows, signals), with NaN for gaps."""
        window = int(np.clip(len(rows) // 10, 2, LONGEST_WINDOW))
        signals = rows.shape[1]
        steps = steps_between(rows, np.full(signals, np.nan))[0]
        pairs, slopes = _linked_pairs(steps)
        values = channels(rows, steps, pairs, slopes)
        means, counts = window_means(values, window)

        centre = mean_of(values)
        centre[(~np.isnan(values)).sum(axis=0) < FEWEST_READINGS] = np.nan
        sizes = np.abs(steps_between(values, np.full(len(centre), np.nan))[0])
        # A sensor's resolution is noise too, however seldom the baseline saw it move.
        resolution = np.min(sizes, axis=0, where=sizes > 0, initial=np.inf)
        noise = np.sqrt(np.maximum(mean_of(sizes**2) / 2, resolution**2 / 12))
        noise = np.where(np.isfinite(noise), noise, CONSTANT_SLACK * np.abs(centre))
        noise = np.fmax(noise, np.maximum(1e-9 * np.abs(np.nan_to_num(centre)), 1e-30))
        spread = slice(signals, 2 * signals)
        noise[spread] = np.maximum(noise[spread], noise[:signals])
        noise[2 * signals :] = np.maximum(noise[2 * signals :], 0.02 * noise[pairs[:, 0]])

        readings = np.fmax(mean_of(np.where(counts > 0, counts, np.nan)), 1)
        expected = noise / np.sqrt(readings)
        seen = np.fmax(np.sqrt(mean_of((means - centre) ** 2)), expected)
        # A signal that wandered in the baseline has not yet shown how far it goes.
        widening = np.minimum(np.hypot(1, seen / expected / WANDER), WIDEST)
        tolerance = np.hypot(seen * widening, SMALLEST_SHIFT * noise)
        tolerance[spread] *= SPREAD_SLACK
        # Rounding does not average out of a signal that seldom moves, so its last digit is within tolerance.
        last_digit = np.fmin(resolution / 2, CONSTANT_SLACK * np.abs(centre))
        coarse = np.isfinite(resolution) & (noise < resolution / 2)
        np.maximum(tolerance, last_digit, out=tolerance, where=coarse)
        largest = np.fmax.reduce(np.abs(steps), axis=0, initial=0)
        jump = np.maximum(JUMP * np.sqrt(2) * noise[:signals], 1.5 * largest)
        most_repeats = _most_repeats(steps, resolution[:signals])
        return cls(window, pairs, slopes, centre, noise, tolerance, widening, readings, jump, most_repeats)


def without_glitches(rows: Floats) -> Floats:
    """Baseline rows with gaps for readings such as −9999, one of which would blind the detector to its signal."""
    ordered, counts = np.sort(rows, axis=0), (~np.isnan(rows)).sum(axis=0)
    trimmed = np.minimum(1 + counts // 50, counts // 10)
    low, high = np.take_along_axis(ordered, np.array([trimmed, counts - 1 - trimmed]), axis=0)
    usual = np.where(high > low, high - low, np.abs(high) + 1)
    return np.where(np.maximum(low - rows, rows - high) > GLITCH * usual, np.nan, rows)


def channels(rows: Floats, steps: Floats, pairs: Indices, slopes: Floats) -> Floats:
    """The watched quantities of each row, shape (rows, 2·signals + pairs)."""
    return np.concatenate([rows, np.abs(steps), rows[:, pairs[:, 0]] - slopes * rows[:, pairs[:, 1]]], axis=1)


def hold_over_gaps(rows: Floats, last: Floats) -> Floats:
    """`last`, then the rows, with each gap filled by the value before it."""
    held = np.concatenate([last[None], rows])
    if (missing := np.isnan(held)).any():
        latest = np.maximum.accumulate(np.where(missing, 0, np.arange(len(held))[:, None]))
        held = np.take_along_axis(held, latest, axis=0)
    return held


def steps_between(rows: Floats, last: Floats) -> tuple[Floats, Floats]:
    """Each reading's change since the signal's previous one, across gaps; and the latest readings."""
    held = hold_over_gaps(rows, last)
    return rows - held[:-1], held[-1]


def count_repeats(steps: Floats, before: Floats) -> Floats:
    """At each row, how often each signal has repeated its reading since it last moved. Gaps do not count."""
    totals = before + np.add.accumulate(steps == 0, dtype=np.float64)
    repeats: Floats = totals - np.maximum.accumulate(totals * (np.abs(steps) > 0))
    return repeats


def window_means(values: Floats, window: int) -> tuple[Floats, Floats]:
    """The mean and the number of readings in each full window of rows. An empty window's mean is NaN."""
    present = ~np.isnan(values)
    totals = np.zeros((2, len(values) + 1, values.shape[1]))
    np.copyto(totals[0, 1:], values, where=present)
    totals[1, 1:] = present
    np.add.accumulate(totals, axis=1, out=totals)
    sums, counts = totals[:, window:] - totals[:, :-window]
    return sums / np.where(counts > 0, counts, np.nan), counts


def mean_of(values: Floats) -> Floats:
    """Column means that skip gaps, and are NaN without a warning where a column is all gaps."""
    present = ~np.isnan(values)
    counts = present.sum(axis=0)
    means: Floats = np.where(present, values, 0).sum(axis=0) / np.where(counts > 0, counts, np.nan)
    return means


def _most_repeats(steps: Floats, resolution: Floats) -> Floats:
    directions = np.where(np.abs(steps) > 1.5 * resolution, np.sign(steps), np.nan)
    turns = (np.abs(steps_between(directions, np.full(len(resolution), np.nan))[0]) > 0).sum(axis=0)
    longest = count_repeats(steps, np.zeros(steps.shape[1])).max(axis=0) + 1
    return np.where(turns >= LIVELY_TURNS, np.maximum(STUCK_TIMES * longest, STUCK_ROWS), np.inf)


def _linked_pairs(steps: Floats) -> tuple[Indices, Floats]:
    """Each signal's closest earlier partner. Steps are compared, since any two trends correlate."""
    centred = np.nan_to_num(steps - mean_of(steps))
    lengths = np.maximum(np.linalg.norm(centred, axis=0), 1e-100)
    unit = centred / lengths
    correlation = np.tril(unit.T @ unit, -1)
    # Signals that moved only a few times, or once by a lot, correlate by accident.
    correlation[(unit**4).sum(axis=0) > 1 / 8] = 0
    partners = np.abs(correlation).argmax(axis=1)
    best = correlation[np.arange(len(partners)), partners]
    linked = np.flatnonzero(np.abs(best) > LINKED)
    return np.column_stack([linked, partners[linked]]), (best * lengths / lengths[partners])[linked]
