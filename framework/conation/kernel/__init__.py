"""Discrete active inference on NumPy. Quantities are in nats, and lower free energy is better."""

from .errors import KernelError, TooLargeError
from .selection import policy_posterior, precision
from .terms import (
    ambiguity,
    bayes_update,
    column_novelty,
    cross_entropy,
    entropy,
    information_gain,
    kl_divergence,
    log_bayes_update,
    novelty,
    predict_outcomes,
    risk,
)

__all__ = [
    "KernelError",
    "TooLargeError",
    "ambiguity",
    "bayes_update",
    "column_novelty",
    "cross_entropy",
    "entropy",
    "information_gain",
    "kl_divergence",
    "log_bayes_update",
    "novelty",
    "policy_posterior",
    "precision",
    "predict_outcomes",
    "risk",
]
