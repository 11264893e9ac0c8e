"""How closely a text matches each goal's examples, in several senses."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors
from conation_plugins.goals.spelling import ngrams

Indices = NDArray[np.intp]

SHORTLIST = 12
SHRINKAGE = 0.6
"""How far the spread within goals is pulled toward a sphere."""
SPELLING_WEIGHT = 0.3
TABLE_BITS = 23
"""The spelling table has at most 2**23 cells, however many goals there are."""
NEIGHBOURS = 64
"""Of a goal's examples, how many are kept for finding the nearest."""

CENTRE, NEAREST, RUNNER_UP, SPELLING, RAW_CENTRE = range(5)
FEATURES = 5


class Match(NamedTuple):
    classes: Indices
    """The shortlisted goals, the best first, and then the class of out-of-scope examples."""
    features: Vectors
    """(FEATURES, classes)."""


@dataclass(frozen=True)
class Evidence:
    """The examples, arranged for matching. Class `goals` holds those that are out of scope."""

    mean: Vectors
    whitening: Vectors
    """Shrinks the directions in which examples of one goal differ."""
    sums: Vectors
    """(classes, dimensions): of each class's whitened examples."""
    centres: Vectors
    raw_centres: Vectors
    neighbours: Vectors
    """Whitened examples. The last is all zeros, and pads `members`."""
    members: Indices
    """(classes, at most NEIGHBOURS): rows of `neighbours`."""
    rarity: Vectors
    """The squared idf of each n-gram."""
    spellings: Vectors
    """(n-grams, classes): each class's mean tf-idf vector, times the idf."""

    def whiten(self, vectors: Vectors) -> Vectors:
        return unit((vectors - self.mean) @ self.whitening)

    def match(
        self, text: str, vector: Vectors, *, centres: Vectors | None = None, without: int | None = None
    ) -> Match:
        """`centres` replaces the fitted ones. `without` hides a goal, to see how a stranger would look."""
        point, goals = self.whiten(vector), len(self.centres) - 1
        grams = ngrams(text, len(self.rarity).bit_length() - 1)
        spelling = self.spellings.take(grams, axis=0).sum(axis=0) / np.sqrt(self.rarity.take(grams).sum())
        closeness = np.vecdot(self.centres if centres is None else centres, point)  # never a threaded product
        rank = -(closeness + SPELLING_WEIGHT * spelling)
        rank[goals] = -np.inf
        if without is not None:
            rank[without] = np.inf
        size = min(SHORTLIST, goals - (without is not None)) + 1
        best = rank.argpartition(size - 1)[:size]
        order = best[rank[best].argsort()]
        classes = np.concatenate((order[1:], order[:1]))

        near = np.vecdot(self.neighbours.take(self.members[classes], axis=0), point)
        near.sort(axis=1)
        features = np.empty((FEATURES, size), np.float32)
        features[CENTRE], features[SPELLING] = closeness[classes], spelling[classes]
        features[NEAREST], features[RUNNER_UP] = near[:, -1], near[:, -2]
        features[RAW_CENTRE] = np.vecdot(self.raw_centres[classes], vector)
        return Match(classes, features)


def unit(vectors: Vectors) -> Vectors:
    scaled: Vectors = vectors / np.sqrt(np.vecdot(vectors, vectors, keepdims=True) + 1e-20)
    return scaled


def gather(texts: Sequence[str], vectors: Vectors, labels: Indices, goals: int) -> Evidence:
    """Arrange labelled texts. The label `goals` is out of scope."""
    from scipy import sparse

    rows, dimensions = vectors.shape
    membership = sparse.csr_array((np.ones(rows, np.float32), (labels, np.arange(rows))), (goals + 1, rows))
    counts = np.bincount(labels, minlength=goals + 1)
    raw_sums = membership @ vectors
    inside = labels < goals
    residuals = (vectors - raw_sums[labels] / counts[labels, None])[inside]
    # With few examples the spread and the mean are noise, so both start from nothing.
    spread = residuals.T @ residuals
    sphere = (np.trace(spread) + 1e-6) / dimensions
    shrinkage = max(SHRINKAGE, dimensions / (dimensions + len(residuals)))
    variances, axes = np.linalg.eigh((1 - shrinkage) * spread / sphere + shrinkage * np.eye(dimensions))
    whitening = (axes / np.sqrt(variances)).astype(np.float32)
    mean = (vectors[inside].mean(axis=0) * goals / (goals + 20)).astype(np.float32)
    points = unit((vectors - mean) @ whitening)

    width = max(2, min(NEIGHBOURS, int(counts[:goals].max())))
    members = np.full((goals + 1, width), rows)
    for label, own in enumerate(np.split(labels.argsort(kind="stable"), counts.cumsum()[:-1])):
        kept = own[np.linspace(0, len(own) - 1, min(width, len(own))).astype(int)]
        members[label, : len(kept)] = kept

    bits = min(15, TABLE_BITS - goals.bit_length())
    grams = [ngrams(text, bits) for text in texts]
    owners = np.repeat(np.arange(rows), [len(each) for each in grams])
    flat = np.concatenate(grams)
    tallies = sparse.csr_array((np.ones(len(flat)), (owners, flat)), (rows, 1 << bits))
    idf = np.log((1 + rows) / (1 + np.bincount(tallies.indices, minlength=1 << bits))) + 1
    weighted = tallies * idf / np.sqrt(tallies @ idf**2)[:, None]
    spellings = unit((membership @ weighted).toarray().astype(np.float32)) * idf

    sums = membership @ points
    return Evidence(
        mean=mean,
        whitening=whitening,
        sums=sums,
        centres=unit(sums),
        raw_centres=unit(raw_sums),
        neighbours=np.concatenate((points, np.zeros((1, dimensions), np.float32))),
        members=members,
        rarity=(idf**2).astype(np.float32),
        spellings=np.ascontiguousarray(spellings.T, dtype=np.float32),
    )
