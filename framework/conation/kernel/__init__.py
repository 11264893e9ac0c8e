"""Discrete active inference on NumPy. Quantities are in nats, and lower free energy is better."""

from .errors import KernelError, TooLargeError
from .evidence import Comparison, compare_models, elbo, log_evidence, variational_free_energy
from .gaussian import gaussian_ambiguity, gaussian_information_gain, gaussian_risk
from .inference import Posterior
from .learning import dirichlet_log_evidence, dirichlet_mean, update_counts
from .model import GenerativeModel
from .planning import Contingency, Plan
from .propagation import Marginals, belief_propagation
from .scores import Scores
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
    "Comparison",
    "Contingency",
    "GenerativeModel",
    "KernelError",
    "Marginals",
    "Plan",
    "Posterior",
    "Scores",
    "TooLargeError",
    "ambiguity",
    "bayes_update",
    "belief_propagation",
    "column_novelty",
    "compare_models",
    "cross_entropy",
    "dirichlet_log_evidence",
    "dirichlet_mean",
    "elbo",
    "entropy",
    "gaussian_ambiguity",
    "gaussian_information_gain",
    "gaussian_risk",
    "information_gain",
    "kl_divergence",
    "log_bayes_update",
    "log_evidence",
    "novelty",
    "policy_posterior",
    "precision",
    "predict_outcomes",
    "risk",
    "update_counts",
    "variational_free_energy",
]
