"""Scores small models whose factors move independently, with no loop over steps.

On small models the time goes into starting NumPy calls. Here one product gives a factor's beliefs after
every prefix of its own choices, each modality is read for all steps at once, and a stored index adds up the
readings that belong to each sequence.
"""

import math

import numpy as np

from ._arrays import Floats, floored_log
from ._readout import Readout
from ._structure import Factor

MAX_ELEMENTS = 1 << 15
"""No array grows beyond this, which also keeps the products on one thread."""
MAX_WORK = 400_000


def _prefixes(factor: Factor, horizon: int) -> int:
    if factor.transition is None:
        return 1
    return sum(factor.choices**length for length in range(1, horizon + 1))


def can_unroll(readout: Readout, horizon: int) -> bool:
    """Whether `UnrolledScorer` applies and is small enough to pay."""
    structure = readout.structure
    factors = structure.factors
    if horizon > 8 or readout.varies or any(table is not None for table in readout.transition_novelty):
        return False
    if any(factor.parents != (f,) for f, factor in enumerate(factors)):
        return False
    sizes = [horizon * len(structure.modalities) * structure.action_count**horizon]
    sizes += [factor.size**2 * _prefixes(factor, horizon) for factor in factors]
    for modality, features in zip(structure.modalities, readout.features, strict=True):
        nodes = 1
        for done, f in enumerate(modality.parents, 1):
            nodes *= _prefixes(factors[f], horizon)
            sizes.append(nodes * math.prod(features.shape[done:]))
            if sizes[-1] * factors[f].size > MAX_WORK:
                return False
    return bool(max(sizes) <= MAX_ELEMENTS)


class UnrolledScorer:
    """G of every sequence of one horizon, for one agent."""

    def __init__(self, readout: Readout, horizon: int) -> None:
        self._readout, structure = readout, readout.structure
        actions = structure.action_count
        steps = np.arange(actions**horizon) // actions ** np.arange(horizon - 1, -1, -1)[:, None] % actions
        self._futures = []
        positions = []  # for each factor, [step, sequence]: which of its beliefs holds then
        for factor in structure.factors:
            level = np.eye(factor.size, dtype=structure.dtype)[:, None]
            levels, position = [level], np.zeros_like(steps)
            if factor.transition is not None:
                levels, prefix = [], np.zeros_like(steps[0])
                for step, taken in enumerate(steps):
                    prefix = prefix * factor.choices + structure.choices(factor, taken)
                    position[step] = _prefixes(factor, step) + prefix
                    level = np.einsum("ips,nsu->ipun", level, factor.transition.probabilities)
                    level = level.reshape(factor.size, -1, factor.size)
                    levels.append(level)
            self._futures.append(np.concatenate(levels, axis=1).reshape(factor.size, -1))
            positions.append(position)
        self._senses = []
        indices, offset = [], 0
        for m, (modality, features) in enumerate(zip(structure.modalities, readout.features, strict=True)):
            table = features.reshape(len(features), -1)
            self._senses.append(
                (modality.parents[0], modality.parents[1:], table, readout.weights(m, 0, False))
            )
            counts = [_prefixes(structure.factors[f], horizon) for f in modality.parents]
            indices.append(offset + np.ravel_multi_index([positions[f] for f in modality.parents], counts))
            offset += math.prod(counts)
        self._index = np.concatenate(indices)

    def efe(self, beliefs: list[Floats]) -> Floats:
        futures = [
            b.dot(table).reshape(-1, len(table)) for b, table in zip(beliefs, self._futures, strict=True)
        ]
        readings = []
        for first, others, table, weights in self._senses:
            features = futures[first].dot(table)
            for f in others:
                features = futures[f] @ features.reshape(len(features), futures[f].shape[1], -1)
                features = features.reshape(-1, features.shape[2])
            values = features.dot(weights)
            column = values[:, 0]
            column += np.vecdot(features[:, :-2], floored_log(features)[:, :-2])
            readings.append(values)
        return self._readout.column(np.add.reduce(np.concatenate(readings).take(self._index, axis=0)), 0)
