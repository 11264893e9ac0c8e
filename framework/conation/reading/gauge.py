"""Linear readings of a sentence vector, fitted for whichever embedder is in use on labelled anchor texts."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from pydantic import Field

from conation.cache import cached
from conation.config.base import Settings
from conation.embedding import Embedder, Vectors

SIGNIFICANT = 4.5
"""Standard errors by which a flag's anchors must stand apart for it to be read at all."""
RIDGE = 1.0
"""Relative to the anchors' mean squared distance from their centre, so that it suits any embedder."""


class Anchors(Settings):
    """Texts that share their labels. A label that is left out is 0."""

    labels: dict[str, float] = {}
    texts: list[str] = Field(min_length=1)


class Gauge:
    """Reads scales, which come back as they are, and then flags, which come back as log-likelihood ratios."""

    def __init__(
        self,
        embedder: Embedder,
        anchors: Sequence[Anchors],
        scales: Sequence[str] = (),
        flags: Sequence[str] = (),
    ) -> None:
        fitted = _fit_gauge(embedder, anchors, scales, flags)
        self._weights, self._offsets = fitted["weights"], fitted["offsets"]

    def __call__(self, vector: Vectors) -> list[float]:
        readings: list[float] = (self._weights.dot(vector) + self._offsets).tolist()
        return readings


def chance(log_ratio: float, prior: float) -> float:
    """The probability of a flag, given its reading and how often it holds."""
    return 0.5 + 0.5 * math.tanh(0.5 * (log_ratio + math.log(prior / (1 - prior))))


@cached
def _fit_gauge(
    embedder: Embedder, anchors: Sequence[Anchors], scales: Sequence[str], flags: Sequence[str]
) -> dict[str, Vectors]:
    """Ridge regression, calibrated on its leave-one-out readings: a useless embedder then reads nothing."""
    vectors = embedder.fixed([text for group in anchors for text in group.texts])
    names = (*scales, *flags)
    labels = np.array(
        [[group.labels.get(name, 0.0) for name in names] for group in anchors for _ in group.texts]
    )
    centre = vectors.mean(axis=0, dtype=float)
    points, targets = vectors - centre, labels - labels.mean(axis=0)
    gram = points @ points.T
    inverse = np.linalg.inv(gram + (RIDGE * gram.diagonal().mean() + 1e-9) * np.eye(len(gram)))
    duals = inverse @ targets
    held_out = targets - duals / inverse.diagonal()[:, None]
    weights, offsets = duals.T @ points, np.zeros(len(names))
    for column, (label, reading) in enumerate(zip(labels.T, held_out.T, strict=True)):
        on, off = reading[label != 0], reading[label == 0]
        if not (len(on) and len(off)):
            slope = zero = 0.0
        elif column < len(scales):
            slope = np.clip(reading @ targets[:, column] / (reading @ reading + 1e-9), 0, 2)
            zero = off.mean()
        else:
            gap, error = on.mean() - off.mean(), math.sqrt(on.var() / len(on) + off.var() / len(off))
            slope = gap / ((on.var() + off.var()) / 2 + 1e-6) if gap > SIGNIFICANT * error else 0.0
            zero = (on.mean() + off.mean()) / 2
        offsets[column] = -slope * (weights[column] @ centre + zero)
        weights[column] *= slope
    return {"weights": weights.astype(np.float32), "offsets": offsets.astype(np.float32)}
