"""The paper's four hypotheses, judged by its own thresholds."""

from __future__ import annotations

from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from conation.kernel.tasks import Floats
from conation_plugins.next_task.settings import DEFAULT_LEVELS
from conation_plugins.next_task.study.cohort import TASKS_A_DAY
from conation_plugins.next_task.study.selectors import BASELINES
from conation_plugins.next_task.study.statistics import Bootstrap, Estimate, ratio
from conation_plugins.next_task.study.trial import TrialRecord

_BINS = 10


@dataclass(frozen=True, slots=True)
class Finding:
    claim: str
    supported: bool
    figures: dict[str, Estimate]
    curve: list[tuple[float, Estimate]] = field(default_factory=list)


def _curve(bootstrap: Bootstrap, x: Floats, y: Floats, given: np.ndarray) -> tuple[Floats, Floats]:
    """The mean of y in each tenth of x, as the tenths' means and `[tenth, draw]`."""
    edges = [-np.inf, *np.quantile(x[given], np.arange(1, _BINS) / _BINS), np.inf] if given.any() else []
    groups = [group for low, high in pairwise(edges) if (group := given & (x > low) & (x <= high)).any()]
    if not groups:
        return np.array([np.nan]), np.full((1, 1), np.nan)
    return np.array([x[group].mean() for group in groups]), bootstrap.by_group(y, groups)


def _points(xs: Floats, draws: Floats) -> list[tuple[float, Estimate]]:
    return [(float(x), Estimate.of(row)) for x, row in zip(xs, draws, strict=True) if np.isfinite(row[0])]


def precision_predicts_engagement(paper: TrialRecord, bootstrap: Bootstrap) -> Finding:
    record = paper.deliveries
    auc = bootstrap.auc(record["precision"], record["engaged"], record["given"])
    curve = _curve(bootstrap, record["precision"], record["engaged"], record["given"])
    claim = "readiness predicts engagement with an AUC of 0.80 or more"
    return Finding(claim, bool(auc[0] >= 0.8), {"AUC": Estimate.of(auc)}, _points(*curve))


def learning_peaks_midway(random: TrialRecord, bootstrap: Bootstrap) -> Finding:
    """Taken from randomly chosen tasks, which alone cover the range of I."""
    record = random.deliveries
    rate = record["expected_gain"] * 28 * TASKS_A_DAY / random.gain.shape[1]
    information, rates = _curve(bootstrap, record["information"], rate, record["given"])
    peaks = np.nan_to_num(rates, nan=-np.inf).argmax(axis=0)
    supported = 0 < peaks[0] < len(information) - 1 and 0.5 <= information[peaks[0]] <= 1.5
    claim = "learning is an inverted U in information, with its peak between 0.5 and 1.5 nats"
    figures = {"information at the peak": Estimate.of(information[peaks])}
    return Finding(claim, bool(supported), figures, _points(information, rates))


def share_shifts_with_level(paper: TrialRecord, bootstrap: Bootstrap) -> Finding:
    record = paper.deliveries
    given, level = record["given"], record["level"].round()
    share = ratio(record["goal_weight"], record["goal_weight"] * (1 + record["information"]))
    groups = [given & (level <= 8), given & (level >= 12), *(given & (level == at) for at in DEFAULT_LEVELS)]
    low, high, *by_level = bootstrap.by_group(share, groups)
    return Finding(
        "usefulness has 0.65 or more of a task's worth at levels 7–8, and information has at levels 12–13",
        bool(low[0] >= 0.65 and 1 - high[0] >= 0.65),
        {"usefulness at 7–8": Estimate.of(low), "information at 12–13": Estimate.of(1 - high)},
        _points(np.array(DEFAULT_LEVELS), np.array(by_level)),
    )


def beats_the_baselines(draws: dict[str, dict[str, Floats]]) -> Finding:
    gaps = {
        f"least gap in {name} AUC": draws["paper"][f"{name}_auc"]
        - np.max([draws[baseline][f"{name}_auc"] for baseline in BASELINES], axis=0)
        for name in ("engagement", "learning")
    }
    return Finding(
        "the paper's rule leads each baseline by 0.10 in engagement AUC and in learning AUC",
        all(gap[0] >= 0.1 for gap in gaps.values()),
        {name: Estimate.of(gap) for name, gap in gaps.items()},
    )
