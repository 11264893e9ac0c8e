"""Kernel ridge regression on the examples. Unlike a likeness to one goal, it weighs what sets goals apart."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors, unit
from conation_plugins.goals.evidence import Indices, evenly, product

DIMENSIONS = 128
SHARPNESS = 2.0
RIDGE = 0.05
MAX_POINTS = 3000
"""Each costs time in every decision, and fitting takes their number cubed."""


@dataclass(frozen=True)
class Regression:
    basis: Vectors
    """The directions in which the examples vary most."""
    points: Vectors
    coefficients: Vectors
    """(classes, points)."""

    def scores(self, vector: Vectors, classes: Indices) -> Vectors:
        """Near 1 for the class that a text belongs to, and near 0 for the others."""
        likeness = _kernel(product(self.points, unit(vector.dot(self.basis))))
        scores: Vectors = self.coefficients.take(classes, axis=0).dot(likeness)
        return scores


class Fit:
    """A regression, and what it would have said of rows that it had not seen."""

    def __init__(self, vectors: Vectors, labels: Indices, goals: int) -> None:
        basis = np.ascontiguousarray(np.linalg.eigh(vectors.T @ vectors)[1][:, -DIMENSIONS:])
        self._projected = unit(vectors @ basis)
        # With room for under two points a goal it would say nothing, and so it takes none.
        self._rows = evenly(labels.argsort(kind="stable"), MAX_POINTS if 2 * goals <= MAX_POINTS else 0)
        points = self._projected[self._rows]
        self._inverse = np.linalg.inv(
            _kernel(points @ points.T) + RIDGE * np.eye(len(points), dtype=np.float32)
        )
        coefficients = np.zeros((goals + 1, len(points)), np.float32)
        np.add.at(coefficients, labels[self._rows], self._inverse)
        self.regression = Regression(basis, points, coefficients)

    def scores_without(self, hidden: NDArray[np.bool_], rows: Indices) -> Vectors:
        """Every class's score for `rows`, as a fit that lacked the `hidden` rows would give it."""
        gone, coefficients = np.flatnonzero(hidden[self._rows]), self.regression.coefficients.T
        likeness, inverse = _kernel(self._projected[rows] @ self.regression.points.T), self._inverse[:, gone]
        undone = likeness @ inverse @ np.linalg.solve(inverse[gone], coefficients[gone])
        scores: Vectors = likeness @ coefficients - undone
        return scores


def _kernel(cosines: Vectors) -> Vectors:
    likeness: Vectors = np.exp(SHARPNESS * (cosines - 1))
    return likeness
