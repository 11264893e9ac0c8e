"""Keeping a tenant's copy of the classifier up to date with its lessons, without holding up replies."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

import numpy as np

from conation.background import Background
from conation.embedding import Vectors
from conation_plugins.goals.classifier.evidence import Indices
from conation_plugins.goals.classifier.fitting import Classifier

QUICK_POINTS = 200
"""A refit of this size takes about a millisecond."""
REST = 9
"""How many times its own length the background rests before the next refit."""


class TaughtText(NamedTuple):
    vector: Vectors
    grams: Indices
    user: str


class Taught:
    """The fitted evidence and regression, with lessons counted in."""

    def __init__(self, fitted: Classifier) -> None:
        self._fitted, self.evidence, self.regression = fitted, fitted.evidence.copy(), fitted.regression
        self._vectors: dict[int, Vectors] = {}
        self.waiting: dict[int, list[TaughtText]] = {}
        """All the lessons of each class that has changed since the last refit."""
        self.is_large = self.is_queued = False

    @property
    def nbytes(self) -> int:
        return self.evidence.spellings.nbytes + 2 * self.evidence.centres.nbytes + self.regression.nbytes

    def refit(self) -> None:
        evidence = self._fitted.evidence
        for label in list(self.waiting):
            lessons = self.waiting.pop(label)
            vectors = np.array([one.vector for one in lessons], np.float32).reshape(-1, len(evidence.mean))
            self.evidence.recount(label, evidence, vectors, [one.grams for one in lessons])
            self._vectors[label] = vectors
        self.regression = self._fitted.regression.taught(self._vectors)


class Refitter:
    """Refits a small classifier at once, and a large one in the background."""

    def __init__(self, background: Background) -> None:
        self._background, self._queued = background, deque[Taught]()

    def refit(self, taught: Taught, *, is_first: bool) -> None:
        # Once the background has a classifier it keeps it, so that two refits never overlap.
        taught.is_large |= len(taught.regression.points) > QUICK_POINTS
        if is_first or not taught.is_large:
            taught.refit()
            return
        if not taught.is_queued:
            taught.is_queued = True
            self._queued.append(taught)
        self._background.soon(self._refit_next, rest=REST)

    def _refit_next(self) -> None:
        try:
            if self._queued:
                taught = self._queued.popleft()
                taught.is_queued = False
                taught.refit()
        finally:
            if self._queued:
                self._background.soon(self._refit_next, rest=REST)
