"""γ, the learner's readiness for a task: from RMSSD if there is a reading, else from load and distress."""

from __future__ import annotations

from collections.abc import Sequence
from statistics import fmean

import numpy as np

from conation.kernel.tasks import Floats
from conation_plugins.next_task.settings import Norm, Readiness, Sex


def sigmoid(logit: Floats | float) -> Floats:
    result: Floats = 0.5 + 0.5 * np.tanh(logit / 2)
    return result


def norm_for(norms: Sequence[Norm], age: float | None, sex: Sex | None) -> tuple[float, float]:
    """Mean and standard deviation of resting RMSSD, averaged over whatever is not known of the learner."""
    rows = [norm for norm in norms if None in (sex, norm.sex) or norm.sex == sex] or list(norms)
    if age is not None:
        limits = sorted(norm.up_to_age for norm in rows)
        band = next((limit for limit in limits if int(age) <= limit), limits[-1])
        rows = [norm for norm in rows if norm.up_to_age == band]
    return fmean(norm.mean_ms for norm in rows), fmean(norm.sd_ms for norm in rows)


def from_rmssd(
    rmssd: Floats | float,
    mean: Floats | float,
    sd: Floats | float,
    baseline: Floats | float | None,
    norm_weight: float,
) -> Floats:
    """σ(w · (RMSSD − norm) / sd + (1 − w) · (RMSSD − baseline) / sd); the norm alone without a baseline."""
    reference = mean if baseline is None else norm_weight * mean + (1 - norm_weight) * baseline
    return sigmoid((rmssd - reference) / sd)


def from_strain(excess_load: float, excess_distress: float, readiness: Readiness) -> float:
    """0.5 at the learner's setpoint, and less as load and distress rise above it."""
    return float(sigmoid(-readiness.load_gain * excess_load - readiness.distress_gain * excess_distress))
