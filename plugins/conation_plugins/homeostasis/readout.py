"""Linear readings of a sentence vector, fitted for whichever embedder is in use on labelled anchor texts."""

from __future__ import annotations

import hashlib
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from pathlib import Path

import numpy as np

from conation.embedding import Embedder, Vectors, cache_folder
from conation.tables import read_yaml

FORMAT = 1
SIGNIFICANT = 4.5
"""Standard errors by which a flag's anchors must stand apart for it to be read at all."""
RIDGE = 1.0
"""Relative to the anchors' mean squared distance from their centre, so that it suits any embedder."""


@dataclass(frozen=True, slots=True)
class Readout:
    """Reads scales, which come back as they are, and flags, which come back as log-likelihood ratios."""

    weights: Vectors
    offsets: list[float]

    def __call__(self, vector: Vectors) -> list[float]:
        return list(map(add, self.weights.dot(vector).tolist(), self.offsets))

    @classmethod
    def load(
        cls, embedder: Embedder, file: Path, scales: Sequence[str] = (), flags: Sequence[str] = ()
    ) -> Readout:
        """Fit on a YAML list of groups, each with `texts` and its labels, or read that fit from the cache."""
        recipe = (
            repr((FORMAT, RIDGE, SIGNIFICANT, scales, flags, embedder.fingerprint)).encode()
            + file.read_bytes()
        )
        cached = cache_folder() / f"readout-{hashlib.sha256(recipe).hexdigest()[:24]}.npy"
        try:
            table = np.load(cached)
        except (OSError, ValueError, EOFError):
            anchors = [(text, group) for group in read_yaml(file) for text in group["texts"]]
            labels = np.array(
                [[group.get(name, 0) for name in (*scales, *flags)] for _, group in anchors], float
            )
            table = _fit(embedder.documents([text for text, _ in anchors]), labels, len(scales))
            with tempfile.NamedTemporaryFile(dir=cached.parent, delete=False) as draft:
                np.save(draft, table)
            Path(draft.name).replace(cached)
        return cls(np.ascontiguousarray(table[:, :-1]), table[:, -1].tolist())


def chance(log_ratio: float, prior: float) -> float:
    """The probability of a flag, given its reading and how often it holds."""
    return 0.5 + 0.5 * math.tanh(0.5 * (log_ratio + math.log(prior / (1 - prior))))


def _fit(vectors: Vectors, labels: np.ndarray, scales: int) -> Vectors:
    """Ridge regression, calibrated on its leave-one-out readings: a useless embedder then reads nothing."""
    centre = vectors.mean(axis=0, dtype=float)
    points, targets = vectors - centre, labels - labels.mean(axis=0)
    gram = points @ points.T
    inverse = np.linalg.inv(gram + (RIDGE * gram.diagonal().mean() + 1e-9) * np.eye(len(gram)))
    duals = inverse @ targets
    held_out = targets - duals / inverse.diagonal()[:, None]
    rows = []
    for column, (weights, label, reading) in enumerate(
        zip(duals.T @ points, labels.T, held_out.T, strict=True)
    ):
        if column < scales:
            slope = np.clip(reading @ targets[:, column] / (reading @ reading + 1e-9), 0, 2)
            zero = reading[label == 0].mean()
        else:
            on, off = reading[label > 0], reading[label == 0]
            gap, error = on.mean() - off.mean(), math.sqrt(on.var() / len(on) + off.var() / len(off))
            slope = gap / ((on.var() + off.var()) / 2 + 1e-6) if gap > SIGNIFICANT * error else 0.0
            zero = (on.mean() + off.mean()) / 2
        rows.append(slope * np.append(weights, -weights @ centre - zero))
    return np.array(rows, dtype=np.float32)
