"""Variational free energy, evidence and model comparison, in nats. Leading axes broadcast."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks as check
from ._arrays import Floats, exact_log, log_sum_exp
from ._checks import Each, Name
from .errors import KernelError
from .terms import log_bayes_update, risk


def _log_joint(prior: ArrayLike, log_likelihood: ArrayLike) -> Floats:
    prior, logs = check.distribution(prior, "prior"), check.log_weights(log_likelihood, "log_likelihood")
    _same_states(prior, logs, "log_likelihood")
    return exact_log(prior) + logs


def _same_states(prior: Floats, other: Floats, what: str) -> None:
    axes = [*["batch"] * (other.ndim - 1), "state"]
    check.shaped(other, (*other.shape[:-1], prior.shape[-1]), what, axes)
    check.common_shape({"prior": prior.shape, what: other.shape})


def log_evidence(prior: ArrayLike, log_likelihood: ArrayLike) -> Floats:
    """ln p(o), from `prior[..., s]` and ln p(o|s) `[..., s]` for the outcome seen."""
    return log_sum_exp(_log_joint(prior, log_likelihood))[()]


def variational_free_energy(belief: ArrayLike, prior: ArrayLike, log_likelihood: ArrayLike) -> Floats:
    """F[q] = KL[q ‖ p(s|o)] − ln p(o), for q = `belief[..., s]`. It is −ln p(o) at the posterior."""
    joint, belief = _log_joint(prior, log_likelihood), check.distribution(belief, "belief")
    _same_states(joint, belief, "belief")
    return risk(belief, joint)


def elbo(belief: ArrayLike, prior: ArrayLike, log_likelihood: ArrayLike) -> Floats:
    """The evidence lower bound, −F."""
    return -variational_free_energy(belief, prior, log_likelihood)


@dataclass(frozen=True)
class Comparison:
    """What `compare_models` returns, keyed by the models' names or positions."""

    best: Name
    """The most probable model."""
    posterior: dict[Name, float]
    log_bayes_factors: dict[Name, float]
    """Each model's log evidence minus the highest; the prior plays no part."""


def compare_models(log_evidences: Each | Floats, prior: Each | Floats | None = None) -> Comparison:
    """Rank models by their log evidence, or ELBO, for the same data. The prior is flat by default."""

    def listed(values: Any) -> Any:
        return values.tolist() if isinstance(values, np.ndarray) else values

    names = check.names_of(listed(log_evidences), "log_evidences")
    logs = check.log_weights(check.in_order(listed(log_evidences), names, "log_evidences"), "log_evidences")
    check.shaped(logs, [len(names)], "log_evidences", ["model"])
    if logs.max() == -np.inf:
        raise KernelError("log_evidences are all −inf; include a model under which the data are possible.")
    weights: Floats = np.ones(len(names))
    if prior is not None:
        weights = check.distribution(
            check.in_order(prior, names, "prior") if isinstance(prior, Mapping) else prior, "prior"
        )
        check.shaped(weights, [len(names)], "prior", ["model"])
    factors = logs.astype(np.float64) - logs.max()
    posterior = np.exp(log_bayes_update(exact_log(weights), factors)[0])
    return Comparison(
        names[posterior.argmax()],
        dict(zip(names, posterior.tolist(), strict=True)),
        dict(zip(names, factors.tolist(), strict=True)),
    )
