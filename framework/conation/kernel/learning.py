"""Dirichlet counts: their mean, their update with forgetting, and their evidence."""

import numpy as np
from numpy.typing import ArrayLike

from . import _checks as check
from ._arrays import TINY, Floats
from .errors import KernelError


def dirichlet_mean(counts: ArrayLike, axis: int = 0, *, name: str = "counts") -> Floats:
    """The expected probabilities, with outcomes along `axis`. `name` is what an error calls the table."""
    counts = check.non_negative(counts, name)
    totals = counts.sum(axis=axis, keepdims=True)
    if not totals.all():
        raise KernelError(
            f"{name} is all zero along axis {axis % counts.ndim} at {np.argwhere(totals == 0)[0].tolist()}; "
            "give at least one entry there a positive count."
        )
    result: Floats = counts / totals
    return result


def update_counts(
    counts: ArrayLike,
    evidence: ArrayLike,
    *,
    rate: float = 1.0,
    forgetting: float = 0.0,
    prior: ArrayLike = 0.0,
) -> Floats:
    """New counts: (1 − forgetting) · counts + forgetting · prior + rate · evidence.

    `evidence` is how often each entry was seen, in expectation. A zero count is an impossible outcome and
    stays zero; a positive one never decays to zero.
    """
    counts = check.non_negative(counts, "counts")
    evidence, prior = check.non_negative(evidence, "evidence"), check.non_negative(prior, "prior")
    check.shaped(
        evidence, counts.shape, "evidence", [f"axis {axis} of counts" for axis in range(counts.ndim)]
    )
    check.common_shape({"counts": counts.shape, "prior": prior.shape})
    rate, forgetting = float(check.non_negative(rate, "rate")), check.fraction(forgetting, "forgetting")
    updated = (1 - forgetting) * counts + forgetting * prior if forgetting else counts
    updated = np.maximum(updated + rate * evidence, TINY[counts.dtype.char])
    return np.where(counts > 0, updated, 0).astype(counts.dtype, copy=False)


def dirichlet_log_evidence(counts: ArrayLike, observed: ArrayLike, axis: int = 0) -> Floats:
    """ln p of a sequence in which each outcome along `axis` was `observed` so often, under prior `counts`."""
    from scipy.special import gammaln

    counts, observed = check.non_negative(counts, "counts"), check.non_negative(observed, "observed")
    check.common_shape({"counts": counts.shape, "observed": observed.shape})
    prior, seen = np.broadcast_arrays(counts.astype(np.float64), observed.astype(np.float64))
    possible = dirichlet_mean(prior, axis) > 0
    safe, total = np.where(possible, prior, 1), prior.sum(axis=axis)
    entries = np.where(possible | (seen == 0), gammaln(safe + seen) - gammaln(safe), -np.inf)
    result: Floats = entries.sum(axis=axis) + gammaln(total) - gammaln(total + seen.sum(axis=axis))
    return result
