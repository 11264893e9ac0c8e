"""The study's measures, with intervals from resampling learners."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation.kernel.tasks import Floats
from conation_plugins.next_task.safety import Mask
from conation_plugins.next_task.study.cohort import SLOTS_A_DAY
from conation_plugins.next_task.study.trial import TrialRecord


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval. All three are None where the cohort is too small to give one."""

    value: float | None
    low: float | None
    high: float | None

    @classmethod
    def of(cls, draws: Floats) -> Estimate:
        """From the figure itself, followed by its resampled values."""
        if not np.isfinite(draws[0]):
            return cls(None, None, None)
        low, high = np.percentile(draws[np.isfinite(draws)], [2.5, 97.5])
        return cls(float(draws[0]), float(low), float(high))

    def __str__(self) -> str:
        return "–" if self.value is None else f"{self.value:.2f} ({self.low:.2f}–{self.high:.2f})"


def ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full_like(top, np.nan), where=bottom != 0)


class Bootstrap:
    """One set of resamples for a cohort, so that comparisons between selectors are paired."""

    def __init__(self, learners: int, resamples: int, rng: np.random.Generator) -> None:
        self.counts = np.ones((resamples + 1, learners), dtype=np.uint8)
        for row in self.counts[1:]:
            row[:] = np.bincount(rng.integers(learners, size=learners), minlength=learners)

    def means(self, *columns: Floats) -> Floats:
        """`[column, draw]`: the mean over learners, first in the cohort itself and then in each resample."""
        table = np.column_stack(columns).astype(np.float32) / len(columns[0])
        blocks = (self.counts[at : at + 200] for at in range(0, len(self.counts), 200))
        return np.vstack([block.astype(np.float32) @ table for block in blocks]).T.astype(float)

    def auc(self, scores: Floats, outcomes: Mask, given: Mask) -> Floats:
        """The area under the ROC curve over all deliveries, resampled through DeLong's placement values."""
        sides, columns = (given & outcomes, given & ~outcomes), []
        for own, other in (sides, sides[::-1]):
            rivals, placed = np.sort(scores[other]), np.zeros(scores.shape)
            values, places = np.unique(scores[own], return_inverse=True)
            beaten = np.searchsorted(rivals, values, "left") + np.searchsorted(rivals, values, "right")
            placed[own] = beaten[places] / max(2 * len(rivals), 1)
            columns += [placed.sum(axis=0), own.sum(axis=0)]
        wins, positives, losses, negatives = self.means(*columns)
        from_positives, from_negatives = ratio(wins, positives), 1 - ratio(losses, negatives)
        result: Floats = from_positives + from_negatives - from_positives[0]
        return result

    def by_group(self, values: Floats, groups: list[Mask]) -> Floats:
        """`[group, draw]`: the mean of `values[slot, learner]` within each group of deliveries."""
        sums = self.means(*(np.where(group, values, 0).sum(axis=0) for group in groups))
        return ratio(sums, self.means(*(group.sum(axis=0) for group in groups)))


def goal_weighted_gain(outcome: TrialRecord) -> Floats:
    result: Floats = (outcome.goal * outcome.gain).sum(axis=1)
    return result


def _axes_a_week(outcome: TrialRecord) -> Floats:
    record = outcome.deliveries
    week = min(7 * SLOTS_A_DAY, len(record))
    axes = np.where(record["given"], record["axis"], -1)[: len(record) // week * week]
    weeks = axes.reshape(-1, week, axes.shape[1])
    seen = [(weeks == axis).any(axis=1) for axis in range(outcome.goal.shape[1])]
    result: Floats = np.sum(seen, axis=0).mean(axis=0)
    return result


def _share_gap(outcome: TrialRecord) -> Floats:
    """For each learner, the widest gap between an axis's share of the tasks taken up and its weight."""
    record, axes = outcome.deliveries, range(outcome.goal.shape[1])
    counts = np.stack([(record["engaged"] & (record["axis"] == axis)).sum(axis=0) for axis in axes], axis=1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    result: Floats = np.abs(shares - outcome.goal).max(axis=1)
    return result


def measures(outcome: TrialRecord, bootstrap: Bootstrap) -> dict[str, Floats]:
    """Each measure of one trial, as the figure followed by its resampled values."""
    record = outcome.deliveries
    gain, mean_gain, regret, diversity, gap, engaged, given = bootstrap.means(
        goal_weighted_gain(outcome),
        outcome.gain.mean(axis=1),
        record["regret"].sum(axis=0),
        _axes_a_week(outcome),
        _share_gap(outcome),
        record["engaged"].sum(axis=0),
        record["given"].sum(axis=0),
    )
    return {
        "goal_weighted_gain": gain,
        "mean_gain": mean_gain,
        "regret": regret,
        "axes_a_week": diversity,
        "share_gap": gap,
        "engagement": ratio(engaged, given),
        "engagement_auc": bootstrap.auc(record["merit"], record["engaged"], record["given"]),
        "learning_auc": bootstrap.auc(record["merit"], record["shifted"], record["given"]),
    }
