"""Kernel ridge regression on the examples. Unlike a likeness to one goal, it weighs what sets goals apart."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors, unit
from conation_plugins.goals.classifier.evidence import Indices, evenly, product

DIMENSIONS = 128
SHARPNESS = 2.0
RIDGE = 0.05
LESSON_RIDGE = 0.25
"""A lesson is trusted less than the owner's examples, so that one alone cannot overturn them."""
MAX_POINTS, MAX_LESSONS = 3000, 1200
"""Each costs time in every decision, and fitting takes their number cubed."""


@dataclass(frozen=True)
class Regression:
    shift: Vectors
    basis: Vectors
    """The directions in which the examples vary most."""
    points: Vectors
    labels: Indices
    coefficients: Vectors
    """(classes, points)."""

    @property
    def nbytes(self) -> int:
        return self.points.nbytes + self.coefficients.nbytes

    def scores(self, vector: Vectors, classes: Indices) -> Vectors:
        """Near 1 for the class that a text belongs to, and near 0 for the others."""
        likeness = _kernel(product(self.points, unit((vector - self.shift).dot(self.basis))))
        scores: Vectors = self.coefficients.take(classes, axis=0).dot(likeness)
        return scores

    def taught(self, lessons: Mapping[int, Vectors]) -> Regression:
        """This regression fitted again, with further vectors for some classes."""
        further = [(label, vector) for label in sorted(lessons) for vector in lessons[label]]
        if not (further and len(self.points)):
            return self
        labels, vectors = (evenly(np.array(column), MAX_LESSONS) for column in zip(*further, strict=True))
        points = np.concatenate((self.points, unit((vectors - self.shift) @ self.basis)))
        ridge = np.repeat([RIDGE, LESSON_RIDGE], [len(self.points), len(vectors)])
        labels = np.concatenate((self.labels, labels))
        targets = labels[:, None] == np.arange(len(self.coefficients))
        coefficients = np.linalg.solve(_gram(points, ridge), targets.astype(np.float32))
        return Regression(self.shift, self.basis, points, labels, np.ascontiguousarray(coefficients.T))


class Fit:
    """A regression, and what it would have said of rows that it had not seen."""

    def __init__(self, vectors: Vectors, labels: Indices, goals: int, shift: Vectors) -> None:
        vectors = vectors - shift
        basis = np.ascontiguousarray(np.linalg.eigh(vectors.T @ vectors)[1][:, -DIMENSIONS:])
        self._projected = unit(vectors @ basis)
        # With room for under two points a goal it would say nothing, and so it takes none.
        self._rows = evenly(labels.argsort(kind="stable"), MAX_POINTS if 2 * goals <= MAX_POINTS else 0)
        points = self._projected[self._rows]
        self._inverse = np.linalg.inv(_gram(points, RIDGE))
        coefficients = np.zeros((goals + 1, len(points)), np.float32)
        np.add.at(coefficients, labels[self._rows], self._inverse)
        self.regression = Regression(shift, basis, points, labels[self._rows], coefficients)

    def scores_without(self, hidden: NDArray[np.bool_], rows: Indices) -> Vectors:
        """Every class's score for `rows`, as a fit that lacked the `hidden` rows would give it."""
        gone, coefficients = np.flatnonzero(hidden[self._rows]), self.regression.coefficients.T
        likeness, inverse = _kernel(self._projected[rows] @ self.regression.points.T), self._inverse[:, gone]
        undone = likeness @ inverse @ np.linalg.solve(inverse[gone], coefficients[gone])
        scores: Vectors = likeness @ coefficients - undone
        return scores


def _gram(points: Vectors, ridge: float | NDArray[np.float64]) -> Vectors:
    gram = _kernel(points @ points.T)
    gram[np.diag_indices(len(points))] += ridge
    return gram


def _kernel(cosines: Vectors) -> Vectors:
    likeness: Vectors = np.exp(SHARPNESS * (cosines - 1))
    return likeness
