"""γ, the learner's readiness for a task, from their body, their load and distress, and their day."""

from __future__ import annotations

import math
from collections.abc import Sequence
from datetime import datetime
from statistics import fmean, median
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

from conation.errors import InputError
from conation.kernel.tasks import Floats
from conation_plugins.next_task.hrv import current_rmssd
from conation_plugins.next_task.inputs import Signals
from conation_plugins.next_task.learner import Learner
from conation_plugins.next_task.settings import Norm, Readiness, Sex

HOUR = 3600.0
PACED = 9.0
"""Breaths a minute. Slower breathing lies below the HF band."""
_CALM_BREATHING, _BREATH_COST = 20.0, 0.15
_HF_PER_SQUARED_RMSSD = 0.37
_STRAINED, _NIGHT_COST, _CONTEXT_HOURS = 0.35, 0.5, 12
NORM_WEIGHT = 0.15
"""Of the norm against the learner's own baseline, once there is one."""
_BASELINE_READINGS, _MIN_BASELINE_READINGS = 30, 3
_DAY = (("night", 5), ("morning", 12), ("afternoon", 17), ("evening", 23), ("night", 24))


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
    norm_weight: float = NORM_WEIGHT,
) -> Floats:
    """σ((RMSSD − reference) / sd). The reference is the baseline drawn towards the norm, or else the norm.

    The pull is bounded, so that nobody counts as tired at their own resting value.
    """
    reference = mean if baseline is None else baseline + norm_weight * np.clip(mean - baseline, -sd, sd)
    return sigmoid((rmssd - reference) / sd)


def strain(learner: Learner) -> float:
    """0 at the learner's setpoint, and more as load and distress rise above it."""
    return 2 * learner.excess_load + 3 * learner.excess_distress


def recover(learner: Learner, now: float) -> None:
    left = 0.5 ** (max(now - learner.strain_at, 0) / HOUR)
    learner.excess_load *= left
    learner.excess_distress *= left
    learner.felt *= left
    learner.strain_at = now


def take_in(learner: Learner, signals: Signals, now: float) -> None:
    """Keep all that the signals say, but for their flags."""
    if signals.rr is not None and signals.rmssd_ms is not None:
        raise InputError("Both rr and rmssd_ms are given. Give one of them.")
    recover(learner, now)
    if signals.load is not None:
        learner.excess_load = signals.load - learner.load_setpoint
    if signals.distress is not None:
        learner.excess_distress, learner.felt = signals.distress - learner.distress_setpoint, 0
    if signals.hour is not None:
        learner.utc_offset_hours = (signals.hour - now / HOUR) % 24
    if signals.context is not None:
        learner.context, learner.context_at = list(signals.context), now
    rmssd = signals.rmssd_ms if signals.rr is None else current_rmssd(signals.rr)
    if rmssd is None and signals.hf_ms2 is not None and (signals.breathing_rate or PACED) >= PACED:
        rmssd = _as_rmssd(signals.hf_ms2)
    if rmssd is not None:
        # One sitting adds one reading to the baseline, however often it is measured.
        if learner.rmssd_ms is not None and now - learner.rmssd_at > HOUR and not _paced(learner):
            learner.earlier_readings = [*learner.earlier_readings, learner.rmssd_ms][-_BASELINE_READINGS:]
        learner.rmssd_ms, learner.hf_ms2, learner.rmssd_at = rmssd, signals.hf_ms2, now
    if signals.breathing_rate is not None:
        learner.breathing_rate, learner.breathing_at = signals.breathing_rate, now


def contexts(learner: Learner, now: float) -> list[str]:
    """The stated contexts that still hold, and the part of the learner's day."""
    held = learner.context if now - learner.context_at <= _CONTEXT_HOURS * HOUR else []
    if learner.utc_offset_hours is not None:
        hour = int((now / HOUR + learner.utc_offset_hours + 1e-6) % 24)
    elif learner.timezone:
        hour = datetime.fromtimestamp(now, ZoneInfo(learner.timezone)).hour
    else:
        return held
    return list(dict.fromkeys([*held, next(name for name, until in _DAY if hour < until)]))


def estimate(
    learner: Learner, readiness: Readiness, rmssd: float | None, held: Sequence[str], now: float
) -> tuple[float, Literal["hrv", "readiness"]]:
    """γ and its source, given the reading and the contexts that hold."""
    gamma, by_hrv = float(sigmoid(-strain(learner))), False
    if rmssd is not None:
        measured = _from_reading(learner, readiness, rmssd)
        # A good reading does not overrule marked distress or load.
        if by_hrv := gamma >= min(_STRAINED, measured):
            gamma = measured
    cost = _NIGHT_COST * ("night" in held) + sum(learner.sensitivities.get(name, 0) for name in held)
    if learner.breathing_rate is not None and now - learner.breathing_at <= HOUR:
        cost += _BREATH_COST * max(learner.breathing_rate - _CALM_BREATHING, 0)
    if cost:
        gamma *= math.exp(-cost) / (1 - gamma + gamma * math.exp(-cost))
    return gamma, "hrv" if by_hrv else "readiness"


def _as_rmssd(hf_ms2: float) -> float:
    return math.sqrt(hf_ms2 / _HF_PER_SQUARED_RMSSD)


def _paced(learner: Learner) -> bool:
    """Whether the reading was taken during slow breathing, which inflates RMSSD and empties the HF band."""
    return (learner.breathing_rate or PACED) < PACED and abs(learner.rmssd_at - learner.breathing_at) < 300


def _from_reading(learner: Learner, readiness: Readiness, rmssd: float) -> float:
    baseline = learner.baseline_rmssd_ms
    if baseline is None and len(learner.earlier_readings) >= _MIN_BASELINE_READINGS:
        baseline = median(learner.earlier_readings)
    if learner.hf_ms2 is not None and not _paced(learner):
        rmssd = (rmssd + _as_rmssd(learner.hf_ms2)) / 2
    norm = norm_for(readiness.norms, learner.age, learner.sex)
    gamma = float(from_rmssd(rmssd, *norm, baseline))
    return min(gamma, 0.5) if _paced(learner) else gamma
