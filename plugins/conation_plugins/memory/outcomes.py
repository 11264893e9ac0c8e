"""Learns from outcomes how much each way of searching, or not searching, helps with a question."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors
from conation.plugin import Record
from conation_plugins.memory.vectors import fold

OUTCOMES = "memory.outcomes"
DIMENSIONS = 384
PRIOR_OUTCOMES = 4.0
"""How many outcomes the prior is worth, against those of all questions."""
PRIOR_OUTCOMES_BY_TOPIC = 20.0
"""The same, against those of similar questions."""
DOUBT = 0.3
_BLOCK = 256


class Correction:
    """A Bayesian linear regression of "success minus the chance that was expected" on a question's vector.

    Outcomes can be taken out again exactly, which is how feedback is replaced and a user forgotten.
    """

    def __init__(self) -> None:
        self.outcomes = 0
        self._covariance = np.diag([1 / PRIOR_OUTCOMES, *[1 / PRIOR_OUTCOMES_BY_TOPIC] * DIMENSIONS])
        self._weights = np.zeros(DIMENSIONS + 1)

    @property
    def nbytes(self) -> int:
        return self._covariance.nbytes

    def update(self, vectors: Sequence[Vectors], surprises: Sequence[float], sign: int = 1) -> None:
        """Add outcomes, or with `sign=-1` take them out."""
        for start in range(0, len(vectors), _BLOCK):
            rows = features(np.stack(vectors[start : start + _BLOCK]))
            errors = np.asarray(surprises[start : start + _BLOCK]) - rows @ self._weights
            # A few rows come between decisions, where a threaded matrix product can stall on a busy machine.
            product = np.matmul if len(rows) > 4 else partial(np.einsum, "ij,jk")
            spread = product(rows, self._covariance)
            gain = np.linalg.solve(sign * np.eye(len(rows)) + spread @ rows.T, spread)
            self._covariance -= product(spread.T, gain)
            self._weights = self._weights + errors @ gain
            self.outcomes += sign * len(rows)

    def predict(self, row: NDArray[np.float64]) -> float:
        """What to add to the expected chance of success, for a row of `features`."""
        return float(np.vecdot(row, self._weights))


def features(vectors: Vectors) -> NDArray[np.float64]:
    rows = np.ones((*vectors.shape[:-1], DIMENSIONS + 1))
    rows[..., 1:] = fold(vectors, DIMENSIONS)
    return rows


class Outcomes:
    """One tenant's record of searches: a correction for each way, and how often each partition had results."""

    def __init__(self) -> None:
        self.corrections: dict[str, Correction] = {}
        self.searches: Counter[tuple[str, bool]] = Counter()
        self._learned: dict[str, tuple[str, Vectors, float]] = {}

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.corrections.values()) + 2000 * len(self._learned)

    def correct(self, way: str, row: NDArray[np.float64], learning: bool) -> tuple[float, int]:
        """What to add to a way's prior chance of success, and the number of outcomes that say so."""
        learned = self.corrections.get(way)
        if learned is None or not learned.outcomes:
            return 0.0, 0
        change = learned.predict(row)
        if learning and change < 0:
            # A way that is never tried cannot clear its name, so bad luck gets the benefit of the doubt.
            change = min(0.0, change + DOUBT * math.sqrt(math.log1p(len(self._learned)) / learned.outcomes))
        return change, learned.outcomes

    @staticmethod
    def fold(view: Outcomes | None, records: list[Record]) -> Outcomes:
        view = view or Outcomes()
        changes: dict[tuple[str, int], list[tuple[Vectors, float]]] = defaultdict(list)
        for record in records:
            view.searches.update(record.data.get("found", {}).items())
            if old := view._learned.pop(record.key, None):
                changes[old[0], -1].append(old[1:])
            if record.vector is not None:
                way, surprise = record.data["way"], record.data["success"] - record.data["expected"]
                view._learned[record.key] = (way, fold(record.vector, DIMENSIONS), surprise)
                changes[way, 1].append((record.vector, surprise))
        for (way, sign), outcomes in changes.items():
            if way not in view.corrections:
                view.corrections = {**view.corrections, way: Correction()}
            view.corrections[way].update([vector for vector, _ in outcomes], [s for _, s in outcomes], sign)
        return view
