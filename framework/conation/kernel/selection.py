"""From expected free energy to a distribution over policies."""

import math

import numpy as np
from numpy.typing import ArrayLike

from . import _checks as check
from ._arrays import QUICK_SUM_SIZE, Floats, as_floats, ones
from .errors import KernelError


def precision(
    arousal: float,
    dominance: float,
    base: float = 1.0,
    arousal_gain: float = 0.5,
    dominance_gain: float = 0.3,
) -> float:
    """γ = max(0, base · (1 + arousal_gain · arousal + dominance_gain · dominance)), for affect in [−1, 1]."""
    gamma = base * (1.0 + arousal_gain * arousal + dominance_gain * dominance)
    if not math.isfinite(gamma):
        raise KernelError(
            f"Precision needs finite numbers, but got {arousal=}, {dominance=}, {base=}, "
            f"{arousal_gain=} and {dominance_gain=}."
        )
    return max(0.0, float(gamma))


def policy_posterior(efe: ArrayLike, precision: float, log_habit: ArrayLike | None = None) -> Floats:
    """Q = softmax(ln E − γG) along the last axis.

    A policy with G = +inf or ln E = −inf gets probability zero, even at γ = 0. If every policy that the
    habit allows has G = +inf, the habit alone decides.
    """
    if not 0 <= precision < math.inf:
        raise KernelError(f"precision is {precision}; give a finite number that is zero or more.")
    efe = as_floats(efe)
    if efe.ndim == 0 or efe.shape[-1] == 0:
        raise KernelError(f"efe has shape {efe.shape}; give one value for each policy, and at least one.")
    habit = None if log_habit is None else as_floats(log_habit)
    if habit is not None and habit.shape != efe.shape:
        if habit.shape[-1:] != efe.shape[-1:]:
            raise KernelError(
                f"log_habit has shape {habit.shape}; give {efe.shape[-1]} values, one a policy."
            )
        check.common_shape({"efe": efe.shape, "log_habit": habit.shape})
    # The usual case: logits so moderate that exp needs no shift.
    if not (0 < precision < 1e6 and _within(efe, 40 / precision) and (habit is None or _within(habit, 30))):
        return _extreme_posterior(efe, precision, np.zeros(1, efe.dtype) if habit is None else habit)
    logits = efe * -precision
    weights: Floats = np.exp(logits if habit is None else logits + habit)
    if weights.ndim == 1 and len(weights) <= QUICK_SUM_SIZE:
        weights /= weights.dot(ones(len(weights), weights.dtype.char))
    else:
        weights /= weights.sum(axis=-1, keepdims=True)
    return weights


def _within(values: Floats, bound: float) -> bool:
    """False for NaN too. On small arrays argmin takes a fraction of the time of min."""
    return not values.size or (-bound < values.item(values.argmin()) and values.item(values.argmax()) < bound)


def _extreme_posterior(efe: Floats, precision: float, log_habit: Floats) -> Floats:
    if not (efe > -np.inf).all():
        raise KernelError("efe holds NaN or −inf; give finite values, or +inf to rule a policy out.")
    if not np.isfinite(log_habit.max(axis=-1)).all():
        raise KernelError("log_habit holds NaN or +inf, or rules out every policy; allow at least one.")
    efe = np.where(log_habit > -np.inf, efe, np.inf)
    best = efe.min(axis=-1, keepdims=True)
    # Measuring from the best policy keeps a huge G from swamping the habit.
    with np.errstate(over="ignore", invalid="ignore"):
        penalty = precision * (efe - best) if precision else np.zeros_like(efe)
    penalty = np.where(efe == best, 0, np.where(efe == np.inf, np.inf, penalty))
    logits = log_habit - penalty
    weights = np.exp(logits - logits.max(axis=-1, keepdims=True))
    result: Floats = weights / weights.sum(axis=-1, keepdims=True)
    return result
