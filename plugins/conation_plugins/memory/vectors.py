"""A growing table of unit vectors, with a quick shortlist once it is large."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Embedder, Vectors
from conation.reading.language import Language
from conation.reading.likeness import LikenessSamples

EXACT_LIMIT = 2_000_000
"""The most numbers that a search reads in full. Past it, sign bits pick a shortlist."""
_BLOCK = 8192
UNRELATED, SAME_TOPIC, SAME_TEXT = 0.07, 0.335, 1.25


class Scale(NamedTuple):
    """Puts any embedder's cosines on the one scale that the plugin's weights assume.

    On it unrelated sentences score UNRELATED, those on one topic SAME_TOPIC, and none more than SAME_TEXT.
    """

    unrelated: float = UNRELATED
    slope: float = 1.0

    @classmethod
    def measure(cls, embedder: Embedder, language: Language) -> Scale:
        rows = language.load("likeness.yaml", LikenessSamples).rows
        cosines = embedder.fixed([row[0] for row in rows]) @ embedder.fixed([row[2] for row in rows]).T
        unrelated = min(float(np.median(cosines)), 0.999)
        gap = max(float(np.median(cosines.diagonal())) - unrelated, 1e-6)
        return cls(unrelated, min((SAME_TOPIC - UNRELATED) / gap, (SAME_TEXT - UNRELATED) / (1 - unrelated)))

    def __call__(self, cosines: Any) -> Any:
        return UNRELATED + (cosines - self.unrelated) * self.slope


def grown(array: NDArray[Any], size: int) -> NDArray[Any]:
    """The array itself if it has `size` rows, or else a zero-padded copy with room to spare."""
    if size <= len(array):
        return array
    larger = np.zeros((max(size, len(array) * 3 // 2), *array.shape[1:]), array.dtype)
    larger[: len(array)] = array
    return larger


def top(scores: NDArray[Any], count: int) -> NDArray[np.intp]:
    """Where the highest scores are, in no order."""
    return np.arange(len(scores)) if count >= len(scores) else np.argpartition(-scores, count)[:count]


def fold(vectors: Vectors, dimensions: int) -> Vectors:
    """Vectors of any length as ones of a given length, by summing slices. Angles are roughly kept."""
    folded = np.zeros((*vectors.shape[:-1], dimensions), np.float32)
    for start in range(0, vectors.shape[-1], dimensions):
        part = vectors[..., start : start + dimensions]
        folded[..., : part.shape[-1]] += part
    return folded


class VectorTable:
    """Rows are only ever appended."""

    def __init__(self, dimensions: int) -> None:
        self.size = 0
        self._rows: Vectors = np.zeros((0, dimensions), np.float32)
        self._centre: Vectors = np.zeros(dimensions, np.float32)
        self._signs: NDArray[np.uint64] = np.zeros((-(-dimensions // 64), 0), np.uint64)
        self._signed = 0

    @property
    def rows(self) -> Vectors:
        return self._rows[: self.size]

    @property
    def large(self) -> bool:
        return self.size * len(self._centre) > EXACT_LIMIT

    @property
    def nbytes(self) -> int:
        return self._rows.nbytes + self._signs.nbytes

    def extend(self, vectors: list[Vectors]) -> None:
        self._rows = grown(self._rows, self.size + len(vectors))
        np.stack(vectors, out=self._rows[self.size : self.size + len(vectors)])
        self.size += len(vectors)
        if not self.large:
            return
        if self._signs.shape[1] < self.size:
            # Some embedders put every text in one narrow cone, so signs are taken about the mean.
            self._centre, self._signed = self.rows.mean(axis=0), 0
            self._signs = np.zeros((len(self._signs), len(self._rows)), np.uint64)
        for start in range(self._signed, self.size, _BLOCK):
            block = self.rows[start : start + _BLOCK]
            self._signs[:, start : start + len(block)] = self._sign(block).T
        self._signed = self.size

    def cosines(self, vector: Vectors, rows: NDArray[np.intp] | None) -> Vectors:
        """With some rows, or with all."""
        # vecdot keeps to one thread, where a threaded matrix product can stall on a busy machine.
        picked_first = rows is not None and self.large
        cosines: Vectors = np.vecdot(self.rows[rows] if picked_first else self.rows, vector)
        return cosines if rows is None or picked_first else cosines[rows]

    def shortlist(self, vector: Vectors, count: int, allowed: NDArray[np.bool_]) -> NDArray[np.intp]:
        """About `count` allowed rows of a large table, whose signs agree most with the vector's."""
        differing = np.zeros(self.size, np.uint16)
        for column, word in zip(self._signs, self._sign(vector[None])[0], strict=True):
            differing += np.bitwise_count(column[: self.size] ^ word)
        differing[~allowed] = np.iinfo(np.uint16).max
        count = min(count, self.size - 1)
        return np.flatnonzero((differing <= np.partition(differing, count)[count]) & allowed)[-4 * count :]

    def _sign(self, vectors: Vectors) -> NDArray[np.uint64]:
        bits = np.zeros((len(vectors), 64 * len(self._signs)), bool)
        np.greater(vectors, self._centre, out=bits[:, : vectors.shape[1]])
        return np.packbits(bits, axis=1).view(np.uint64)
