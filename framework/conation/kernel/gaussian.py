"""Risk and ambiguity for continuous outcomes with diagonal Gaussian distributions, in nats.

The last axis holds the dimensions; other axes and scalars broadcast. Terms are summed one dimension at a time
in float64, so no determinant is formed and 1,024 dimensions neither overflow nor underflow.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from . import _checks as check
from ._arrays import Floats


def _finite(values: ArrayLike, what: str) -> Floats:
    array = np.atleast_1d(check.numbers(values, what)).astype(np.float64, copy=False)
    check.require(np.isfinite(array), array, what, "give finite numbers")
    return array


def _variance(values: ArrayLike, what: str) -> Floats:
    array = _finite(values, what)
    check.require(array > 0, array, what, "give variances above zero")
    return array


def gaussian_risk(
    mean: ArrayLike, variance: ArrayLike, preferred_mean: ArrayLike, preferred_variance: ArrayLike
) -> Floats:
    """KL[N(mean, variance) ‖ N(preferred_mean, preferred_variance)].

    `variance` is that of the predicted outcome: the state's variance plus the observation noise.
    """
    mean, target = _finite(mean, "mean"), _finite(preferred_mean, "preferred_mean")
    spread, allowed = _variance(variance, "variance"), _variance(preferred_variance, "preferred_variance")
    check.common_shape(
        {
            "mean": mean.shape,
            "variance": spread.shape,
            "preferred_mean": target.shape,
            "preferred_variance": allowed.shape,
        }
    )
    log_ratio = np.log(spread) - np.log(allowed)
    # expm1 keeps r − 1 − ln r accurate, and not negative, when the two variances nearly agree.
    terms = np.expm1(log_ratio) - log_ratio + np.square(mean - target) / allowed
    result: Floats = 0.5 * terms.sum(axis=-1)
    return result


def gaussian_ambiguity(noise_variance: ArrayLike) -> Floats:
    """The differential entropy of the observation noise `[..., dimension]`. It can be negative."""
    logs = np.log(_variance(noise_variance, "noise_variance"))
    result: Floats = 0.5 * (logs + math.log(2 * math.pi * math.e)).sum(axis=-1)
    return result


def gaussian_information_gain(state_variance: ArrayLike, noise_variance: ArrayLike) -> Floats:
    """What one noisy reading of a Gaussian state reveals about it: ½ Σ ln(1 + state / noise)."""
    state = check.non_negative(state_variance, "state_variance")
    noise = _variance(noise_variance, "noise_variance")
    check.common_shape({"state_variance": state.shape, "noise_variance": noise.shape})
    result: Floats = 0.5 * np.log1p(state / noise).sum(axis=-1)
    return result
