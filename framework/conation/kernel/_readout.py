"""The parts of G that are linear in the belief, as tables that both scorers contract.

A scorer adds up, for each policy, either one column (G) or the four of `DETAIL`. Column 0 also receives
the one term that is not linear, Σ q(o) ln q(o). If some preference is −inf, a last column adds up the
probability of those outcomes, since inf cannot go through a matrix product.
"""

import numpy as np

from ._arrays import Floats
from ._structure import Factor, Structure
from .terms import column_novelty, entropy

DETAIL = NEGATIVE_ENTROPY, COST, AMBIGUITY, NOVELTY = range(4)


class Readout:
    def __init__(self, structure: Structure) -> None:
        self.structure = structure
        self.forbids = any(np.isinf(m.log_preferences).any() for m in structure.modalities)
        self.varies = any(m.log_preferences.ndim == 2 for m in structure.modalities)
        self.features = [self._features(m) for m in range(len(structure.modalities))]
        """For each modality, `[*parents, outcomes + 2]`: p(o|s), then that state's ambiguity and novelty."""
        self.transition_novelty = [self._transition_novelty(factor) for factor in structure.factors]
        """For each factor whose transition is learned, `[*parents, action]`."""

    def columns(self, detailed: bool) -> int:
        return (len(DETAIL) if detailed else 1) + self.forbids

    def novelty_weights(self, detailed: bool) -> Floats:
        """What a nat of novelty adds to each column."""
        weights = np.zeros(self.columns(detailed), self.structure.dtype)
        weights[NOVELTY if detailed else 0] = 1 if detailed else -1
        return weights

    def weights(self, m: int, step: int, detailed: bool) -> Floats:
        """`[outcomes + 2, columns]`: what each feature of modality `m` adds to each column."""
        preferred = self.structure.modalities[m].log_preferences
        if preferred.ndim == 2:
            preferred = preferred[step]
        forbidden = np.isinf(preferred)
        weights = np.zeros((len(preferred) + 2, self.columns(detailed)), self.structure.dtype)
        weights[:-2, COST if detailed else 0] = np.where(forbidden, 0, -preferred)
        weights[-2, AMBIGUITY if detailed else 0] = 1
        weights[-1] = self.novelty_weights(detailed)
        if self.forbids:
            weights[:-2, -1] = forbidden
        return weights

    def column(self, totals: Floats, index: int) -> Floats:
        """The column of `totals[n, columns]` that holds the costs, infinite where something is forbidden."""
        return np.where(totals[:, -1] > 0, np.inf, totals[:, index]) if self.forbids else totals[:, index]

    def _features(self, m: int) -> Floats:
        table = self.structure.modalities[m].likelihood
        features = np.empty(
            (*table.probabilities.shape[1:], len(table.probabilities) + 2), self.structure.dtype
        )
        features[..., :-2] = np.moveaxis(table.probabilities, 0, -1)
        features[..., -2] = entropy(features[..., :-2])
        features[..., -1] = 0 if table.counts is None else column_novelty(table.counts, axis=0)
        return features

    def _transition_novelty(self, factor: Factor) -> Floats | None:
        if factor.transition is None or factor.transition.counts is None:
            return None
        return column_novelty(factor.transition.counts, axis=0).astype(self.structure.dtype)
