"""Keeping a tenant's copy of the classifier up to date with its lessons, without holding up replies."""

from __future__ import annotations

import logging
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from conation.embedding import Vectors
from conation_plugins.goals.classifier import Classifier
from conation_plugins.goals.evidence import Indices

QUICK_POINTS = 200
"""A refit of this size takes about a millisecond."""
REST = 9
"""How many times its own length the worker rests before the next refit."""


class Lesson(NamedTuple):
    vector: Vectors
    grams: Indices


class Taught:
    """The fitted evidence and regression, with lessons counted in."""

    def __init__(self, fitted: Classifier) -> None:
        self._fitted, self.evidence, self.regression = fitted, fitted.evidence.copy(), fitted.regression
        self._vectors: dict[int, Vectors] = {}
        self.waiting: dict[int, list[Lesson]] = {}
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
    """Refits a small classifier at once, and a large one on a thread that is mostly idle."""

    def __init__(self) -> None:
        self._closed, self._rested_at = threading.Event(), 0.0
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="conation-refit")

    def refit(self, taught: Taught, *, is_first: bool) -> None:
        # Once the worker has a classifier it keeps it, so that two refits never overlap.
        taught.is_large |= len(taught.regression.points) > QUICK_POINTS
        if is_first or not taught.is_large:
            taught.refit()
        elif not taught.is_queued:
            taught.is_queued = True
            self._worker.submit(self._rest_and_refit, taught)

    def close(self) -> None:
        self._closed.set()
        self._worker.shutdown(cancel_futures=True)

    def _rest_and_refit(self, taught: Taught) -> None:
        # Resting first, and not afterwards, lets a process that never closed its engine exit at once.
        if self._closed.wait(self._rested_at - time.monotonic()):
            return
        started, taught.is_queued = time.monotonic(), False
        try:
            taught.refit()
        except Exception:
            logging.getLogger("conation").exception("The goals could not be refitted to their lessons")
        self._rested_at = started + (1 + REST) * (time.monotonic() - started)
