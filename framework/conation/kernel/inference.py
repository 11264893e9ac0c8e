"""State inference: from a prior and observations to a posterior."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, get_args

import numpy as np

from . import _checks as check
from ._arrays import Floats, exact_log, log_sum_exp
from ._inputs import flatten, observed_shapes
from ._products import outer
from ._structure import Group, Structure
from .errors import KernelError
from .propagation import FactorGraph
from .terms import cross_entropy, entropy, log_bayes_update

Method = Literal["auto", "exact", "propagation", "mean_field"]
METHODS = get_args(Method)

SMALL_JOINT = 1 << 14
"""Joint states up to which enumeration is quicker than passing messages."""
LOOPY_JOINT = 1 << 22
"""Joint states up to which "auto" enumerates a loopy group, so that the result is exact."""
MAX_ITERATIONS = 200
TOLERANCE = 1e-10
DAMPING = 0.3
UNDERFLOW = {"f": 1e-20, "d": 1e-200}

Terms = list[tuple[tuple[int, ...], Floats]]
"""Priors and likelihoods: the factors that each reads, and its values `[agents, *states]`."""


@dataclass(frozen=True)
class Posterior:
    """What `GenerativeModel.infer` and `filter` return."""

    beliefs: list[Floats]
    """The marginal `[..., state]` of each factor."""
    log_evidence: Floats
    """ln p(o) `[...]`. If not exact, it is Bethe's estimate or, for "mean_field", the ELBO."""
    exact: bool
    converged: bool = True

    @property
    def free_energy(self) -> Floats:
        """F, which is −ln p(o) when the result is exact."""
        return -self.log_evidence


def infer(
    structure: Structure, prior: list[Floats], batch: tuple[int, ...], seen: dict[int, Any], method: Method
) -> Posterior:
    """Update each group of linked factors apart from the others."""
    if method not in METHODS:
        raise KernelError(f"method is {method!r}; use one of {list(METHODS)}.")
    if any(outcome.ndim for outcome in seen.values()):
        shape = check.common_shape({"prior": batch} | observed_shapes(structure, seen))
        prior, batch = [flatten(belief.reshape(*batch, -1), shape) for belief in prior], shape
    beliefs = list(prior)
    log_evidence = np.zeros(len(prior[0]), structure.dtype)
    exact = converged = True
    for group in structure.groups:
        terms: Terms = [
            (structure.modalities[m].parents, _likelihood(structure, m, seen[m], batch))
            for m in group.modalities
            if m in seen
        ]
        if terms:
            terms += [((f,), prior[f]) for f in group.factors]
            result = _infer_group(structure, group, terms, method)
            for f, belief in zip(group.factors, result.beliefs, strict=True):
                beliefs[f] = belief.astype(structure.dtype, copy=False)
            log_evidence += result.log_evidence
            exact, converged = exact and result.exact, converged and result.converged
        else:
            for f in group.factors:
                beliefs[f] = prior[f] / prior[f].sum(axis=1, keepdims=True)
    beliefs = [belief.reshape(*batch, -1) for belief in beliefs]
    return Posterior(beliefs, log_evidence.reshape(batch)[()], exact, converged)


def _likelihood(structure: Structure, m: int, outcome: Any, batch: tuple[int, ...]) -> Floats:
    """p(what was seen | parents), `[agents or 1, *parents]`."""
    table = structure.modalities[m].likelihood.probabilities
    if outcome.ndim == 0:
        values: Floats = table[outcome, None]
        return values
    if outcome.dtype.kind == "f":
        mixed: Floats = np.einsum("ao,os->as", flatten(outcome, batch), table.reshape(len(table), -1))
        return mixed.reshape(-1, *table.shape[1:])
    return flatten(table[outcome], batch, table.ndim - 1)


def _infer_group(structure: Structure, group: Group, terms: Terms, method: Method) -> Posterior:
    size = math.prod(group.shape)
    needed = 4 * size * len(terms[-1][1]) * structure.dtype.itemsize
    affordable = needed <= structure.max_bytes
    if (
        len(group.factors) == 1
        or method == "exact"
        or (method == "auto" and size <= SMALL_JOINT and affordable)
    ):
        if not affordable:
            what = f"Exact inference over {len(group.factors)} linked factors"
            check.fits(needed, structure.max_bytes, what, 'Use method="auto" or fewer agents')
        return _enumerate(group, terms)
    logs = [(parents, exact_log(values.astype(np.float64))) for parents, values in terms]
    if method == "mean_field":
        return _mean_field(group, logs)
    graph = FactorGraph(logs)
    if graph.loopy and method == "auto" and size <= LOOPY_JOINT and affordable:
        return _enumerate(group, terms)
    converged, _ = graph.run(MAX_ITERATIONS, TOLERANCE, DAMPING)
    beliefs, log_evidence = graph.read()
    return Posterior([beliefs[f] for f in group.factors], log_evidence, not graph.loopy, converged)


def aligned(values: Floats, parents: Sequence[int], group: Group) -> Floats:
    """`values[n, *parents]` with one axis for each factor of the group, of size 1 where it is not read."""
    if parents == group.factors:
        return values
    order = sorted(range(len(parents)), key=parents.__getitem__)
    shape = [size if f in parents else 1 for f, size in zip(group.factors, group.shape, strict=True)]
    return values.transpose(0, *[axis + 1 for axis in order]).reshape(len(values), *shape)


def marginals(joint: Floats, group: Group) -> list[Floats]:
    """Each factor's marginal of `joint[n, states]`."""
    result = []
    for size in group.shape[:-1]:
        joint = joint.reshape(len(joint), size, -1)
        result.append(joint.sum(axis=2))
        joint = joint.sum(axis=1)
    return [*result, joint]


def _enumerate(group: Group, terms: Terms) -> Posterior:
    tables = [aligned(values, parents, group) for parents, values in terms]
    joint = tables[-1]
    for table in tables[-2::-1]:
        joint = joint * table
    joint = joint.reshape(len(joint), -1)
    evidence = joint.sum(axis=1, keepdims=True)
    # Probabilities only shrink a product, so a sound total shows that nothing of weight underflowed.
    if evidence.item(evidence.argmin()) > UNDERFLOW[joint.dtype.char]:
        return Posterior(marginals(joint / evidence, group), np.log(evidence[:, 0]), True)
    logs = sum((exact_log(table.astype(np.float64)) for table in tables), np.zeros(1))
    log_joint, log_evidence = log_bayes_update(logs.reshape(len(joint), -1), 0)
    return Posterior(marginals(np.exp(log_joint), group), log_evidence, True)


def _mean_field(group: Group, logs: Terms) -> Posterior:
    """Coordinate ascent on the ELBO over independent marginals, starting from the prior."""
    beliefs = {parents[0]: np.exp(values) for parents, values in logs[-len(group.factors) :]}
    # Finite stand-ins for ln 0 let the ascent leave a start at which every state looks impossible.
    floored = [(parents, np.maximum(values, np.log(np.finfo(np.float64).tiny))) for parents, values in logs]
    floored[-len(beliefs) :] = logs[-len(beliefs) :]
    converged = False
    for _ in range(MAX_ITERATIONS):
        change = 0.0
        for f in group.factors:
            parts = [_average(values, parents, beliefs, f) for parents, values in floored if f in parents]
            total = sum(parts[1:], parts[0])
            belief = np.exp(total - log_sum_exp(total, keepdims=True))
            belief[belief < UNDERFLOW["d"]] = 0  # all that the stand-ins leave on impossible states
            change = max(change, float(np.abs(belief - beliefs[f]).max()))
            beliefs[f] = belief
        if converged := change <= TOLERANCE:
            break
    elbo = np.sum([entropy(belief) for belief in beliefs.values()], axis=0)
    for parents, values in logs:
        weights = outer([beliefs[f] for f in parents])
        elbo -= cross_entropy(weights, values.reshape(len(values), -1))
    if elbo.min() == -np.inf:
        raise KernelError(
            "The observations are impossible under the independent beliefs that mean field found. "
            'Use method="auto", or give the likelihoods a small probability in place of zero.'
        )
    return Posterior([beliefs[f] for f in group.factors], elbo, False, converged)


def _average(values: Floats, parents: Sequence[int], beliefs: dict[int, Floats], keep: int) -> Floats:
    """The expectation of `values[agents, *parents]` over every parent but `keep`."""
    operands: list[Any] = [values, [..., *range(len(parents))]]
    for axis, f in enumerate(parents):
        if f != keep:
            operands += [beliefs[f], [..., axis]]
    result: Floats = np.einsum(*operands, [..., parents.index(keep)])
    return result
