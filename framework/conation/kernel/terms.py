"""The terms of expected free energy, one function each, in nats.

Leading axes broadcast, exact zeros are safe and float32 stays float32. These functions sit on hot paths and
do not check that their tables are normalised; `GenerativeModel` does.
"""

import numpy as np
from numpy.typing import ArrayLike

from ._arrays import Floats, as_floats, exact_log, floored_log, log_sum_exp
from .errors import KernelError


def entropy(p: ArrayLike, axis: int = -1) -> Floats:
    """H[p] = −Σ p ln p along `axis`."""
    p = as_floats(p)
    result: Floats = 0.0 - (p * floored_log(p)).sum(axis=axis)
    return result


def cross_entropy(p: ArrayLike, log_q: ArrayLike) -> Floats:
    """−Σ p ln q along the last axis; +inf where `p` allows what `log_q` rules out."""
    p = as_floats(p)
    result: Floats = 0.0 - np.vecdot(p, np.where(p == 0, 0, as_floats(log_q)))
    return result


def kl_divergence(p: ArrayLike, q: ArrayLike) -> Floats:
    """KL[p ‖ q] along the last axis."""
    return risk(p, exact_log(as_floats(q)))


def predict_outcomes(likelihood: ArrayLike, belief: ArrayLike) -> Floats:
    """q(o) = Σ p(o|s) q(s), from `likelihood[..., o, s]` and `belief[..., s]`."""
    return (as_floats(likelihood) @ as_floats(belief)[..., None])[..., 0]


def risk(outcomes: ArrayLike, log_preferences: ArrayLike) -> Floats:
    """KL[q(o) ‖ p(o)], from `outcomes[..., o]` and `log_preferences[..., o]`, which are used as given."""
    return cross_entropy(outcomes, log_preferences) - entropy(outcomes)


def ambiguity(likelihood: ArrayLike, belief: ArrayLike) -> Floats:
    """E H[p(o|s)], from `likelihood[..., o, s]` and `belief[..., s]`."""
    result: Floats = np.vecdot(entropy(likelihood, axis=-2), as_floats(belief))
    return result


def information_gain(likelihood: ArrayLike, belief: ArrayLike) -> Floats:
    """What an outcome is expected to reveal about the state: H[q(o)] − ambiguity, never below zero."""
    gain = entropy(predict_outcomes(likelihood, belief)) - ambiguity(likelihood, belief)
    return np.maximum(gain, 0)


def column_novelty(counts: ArrayLike, axis: int = -2) -> Floats:
    """What one draw is expected to reveal about each Dirichlet whose counts lie along `axis`.

    This is E KL[Dir(a + 1ₒ) ‖ Dir(a)] = Σ pₒ (ψ(aₒ + 1) − ψ(Σa + 1) − ln pₒ), with p = a / Σa.
    A zero count is an outcome known to be impossible.
    """
    from scipy.special import digamma

    given = as_floats(counts)
    exact = given.astype(np.float64, copy=False)  # the terms nearly cancel when counts are large
    total = exact.sum(axis=axis, keepdims=True)
    mean = exact / np.where(total > 0, total, 1)
    gain = (mean * (digamma(exact + 1) - digamma(total + 1) - floored_log(mean))).sum(axis=axis)
    result: Floats = np.maximum(gain, 0).astype(given.dtype, copy=False)
    return result


def novelty(counts: ArrayLike, belief: ArrayLike) -> Floats:
    """The exact expected gain about a likelihood, from Dirichlet `counts[..., o, s]` and `belief[..., s]`."""
    result: Floats = np.vecdot(column_novelty(counts), as_floats(belief))
    return result


def log_bayes_update(log_prior: ArrayLike, log_likelihood: ArrayLike) -> tuple[Floats, Floats]:
    """Return ln p(s|o) `[..., s]` and ln p(o) `[...]`, from ln p(s) and ln p(o|s) for the outcome seen."""
    joint = as_floats(log_prior) + as_floats(log_likelihood)
    evidence = log_sum_exp(joint, keepdims=True)
    if not np.isfinite(evidence).all():
        raise KernelError(
            "The observation is impossible in every state that the prior allows, or an input holds NaN. "
            "Give the likelihood or the prior a small probability in place of zero."
        )
    return joint - evidence, evidence[..., 0]


def bayes_update(prior: ArrayLike, log_likelihood: ArrayLike) -> Floats:
    """p(s|o), from the probabilities `prior[..., s]` and ln p(o|s) `[..., s]`; computed in log space."""
    return np.exp(log_bayes_update(exact_log(as_floats(prior)), log_likelihood)[0])
