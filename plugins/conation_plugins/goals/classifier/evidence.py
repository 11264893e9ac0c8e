"""How closely a text matches each goal's examples, in several senses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors, unit
from conation_plugins.goals.classifier.spelling import ngrams

T = TypeVar("T", bound=np.generic)
Indices = NDArray[np.integer[Any]]

SHORTLIST = 12
SHRINKAGE = 0.7
"""How far the spread within goals is pulled toward a sphere."""
SPELLING_WEIGHT = 0.3
TABLE_BITS = 23
"""The spelling table has at most 2**23 cells, however many goals there are."""
NEIGHBOURS, STRANGERS = 32, 512
"""How many of a goal's examples, and of those out of scope, are kept for finding the nearest."""

USUAL_COSINE = 0.07
"""Between two unrelated requests, under the embedder for which the prior was fitted."""

CENTRE, NEAREST, SPELLING, RAW_CENTRE, REGRESSION, TIGHTNESS = range(6)
FEATURES = 6


class Requests(NamedTuple):
    """What is known of requests to any agent, under one embedder."""

    mean: Vectors
    styles: Vectors
    """(2, dimensions and a constant): against a plain request to a business, the log odds of the `Match.traits`."""


class Match(NamedTuple):
    classes: Indices
    """The shortlisted goals, the best first, and then the class of out-of-scope examples."""
    features: Vectors
    """(FEATURES, classes). The row for the regression is left for it to fill."""
    point: Vectors
    """The text, whitened."""
    traits: tuple[float, float, float]
    """The chance that it describes a situation, as a request in scope may without being like any example; the
    chance that it has nothing to do with any business; and the logarithm of its length against the usual."""


@dataclass(frozen=True)
class Exemplars:
    """The examples, arranged for matching. Class `goals` holds those that are out of scope."""

    shift: Vectors
    """What all texts share under this embedder, beyond what they do under the default one."""
    mean: Vectors
    whitening: Vectors
    """Shrinks the directions in which examples of one goal differ."""
    sums: Vectors
    """(classes, dimensions): of each class's whitened examples."""
    centres: Vectors
    raw_sums: Vectors
    raw_centres: Vectors
    neighbours: Vectors
    """(goals, at most NEIGHBOURS, dimensions): whitened examples, padded with zeros."""
    strangers: Vectors
    """Whitened examples that are out of scope, and a row of zeros."""
    styles: Vectors
    tightness: Vectors
    """How alike each class's examples are. A tight class is close to its own centre by chance."""
    spelling_lengths: Vectors
    """Of each class's summed tf-idf vector."""
    rarity: Vectors
    """The squared idf of each n-gram."""
    spellings: Vectors
    """(n-grams, classes): each class's mean tf-idf vector, times the idf."""

    def whiten(self, vectors: Vectors) -> Vectors:
        return unit((vectors - self.mean).dot(self.whitening))

    def copy(self) -> Exemplars:
        """One that `recount` may change."""
        return replace(
            self,
            centres=self.centres.copy(),
            raw_centres=self.raw_centres.copy(),
            spellings=self.spellings.copy(),
        )

    def recount(self, label: int, fitted: Exemplars, further: Vectors, grams: Sequence[Indices]) -> None:
        """Set a class's centres to those of its fitted examples together with further ones."""
        idf = np.sqrt(self.rarity)
        self.centres[label] = unit(fitted.sums[label] + self.whiten(further).sum(axis=0))
        self.raw_centres[label] = unit(fitted.raw_sums[label] + unit(further - self.shift).sum(axis=0))
        spelt = fitted.spellings[:, label] / idf * fitted.spelling_lengths[label]
        for each in grams:
            np.add.at(spelt, each, idf[each] / math.sqrt(self.rarity[each].sum()))
        self.spellings[:, label] = unit(spelt) * idf

    def ngrams(self, text: str) -> Indices:
        return ngrams(text, len(self.rarity).bit_length() - 1)

    def spelling(self, text: str) -> Vectors:
        """The cosine between the text's n-grams and each class's."""
        grams = self.ngrams(text)
        share = 1 / math.sqrt(np.add.reduce(self.rarity.take(grams)))
        total: Vectors = np.full(len(grams), share, np.float32).dot(self.spellings.take(grams, axis=0))
        return total

    def match(
        self, text: str, vector: Vectors, without: int | None = None, including: int | None = None
    ) -> Match:
        """`without` hides a goal, to show the request as if out of scope. `including` shortlists one."""
        point, goals, spelling = self.whiten(vector), len(self.neighbours), self.spelling(text)
        closeness = product(self.centres, point)
        rank = closeness + SPELLING_WEIGHT * spelling
        if including is not None:
            rank[including] = rank.max() + 1
        rank[goals] = np.inf
        if without is not None:
            rank[without] = -np.inf
        size = min(SHORTLIST, goals - (without is not None)) + 1
        best = rank.argpartition(-size)[-size:]
        classes = best.take(rank.take(best).argsort())
        classes[:-1] = classes[-2::-1]

        features = np.zeros((FEATURES, size), np.float32)
        near = self.neighbours.take(classes[:-1], axis=0).reshape(-1, len(point)).dot(point)
        features[NEAREST, :-1] = np.maximum.reduce(near.reshape(size - 1, -1), axis=1)
        strange = product(self.strangers, point)
        features[NEAREST, -1] = strange[strange.argmax()]
        features[CENTRE], features[SPELLING] = closeness.take(classes), spelling.take(classes)
        features[RAW_CENTRE] = self.raw_centres.take(classes, axis=0).dot(unit(vector - self.shift))
        features[TIGHTNESS] = self.tightness.take(classes)
        situation, remote = np.exp(self.styles[:, :-1].dot(vector) + self.styles[:, -1]).tolist()
        total, length = 1 + situation + remote, math.log(min(text.count(" "), 40) + 2) - 2
        return Match(classes, features, point, (situation / total, remote / total, length))


def product(rows: Vectors, point: Vectors) -> Vectors:
    """BLAS would share a large product between threads, which stalls on a busy machine."""
    cosines: Vectors = rows.dot(point) if rows.size < 200_000 else np.vecdot(rows, point)
    return cosines


def gather(
    texts: Sequence[str], vectors: Vectors, labels: Indices, goals: int, general: Requests
) -> Exemplars:
    """Arrange labelled texts. The label `goals` is out of scope."""
    from scipy import sparse

    rows, dimensions = vectors.shape
    membership = sparse.csr_array((np.ones(rows, np.float32), (labels, np.arange(rows))), (goals + 1, rows))
    counts = np.bincount(labels, minlength=goals + 1)
    shift = common_part(general.mean)
    raw_sums = membership @ unit(vectors - shift)
    inside = labels < goals
    residuals = (vectors - (membership @ vectors)[labels] / counts[labels, None])[inside]
    # With few examples the spread and the mean are noise, so both start from nothing.
    spread = residuals.T @ residuals
    sphere = (np.trace(spread) + 1e-6) / dimensions
    shrinkage = max(SHRINKAGE, dimensions / (dimensions + len(residuals)))
    variances, axes = np.linalg.eigh((1 - shrinkage) * spread / sphere + shrinkage * np.eye(dimensions))
    whitening = (axes / np.sqrt(variances)).astype(np.float32)
    mean = ((goals * vectors[inside].mean(axis=0) + 20 * general.mean) / (goals + 20)).astype(np.float32)
    points = unit((vectors - mean) @ whitening)

    *own, strange = np.split(points[labels.argsort(kind="stable")], counts.cumsum()[:-1])
    neighbours = np.zeros((goals, min(NEIGHBOURS, counts[:goals].max()), dimensions), np.float32)
    for kept, examples in zip(neighbours, own, strict=True):
        kept[: len(examples)] = evenly(examples, NEIGHBOURS)

    bits = min(15, TABLE_BITS - goals.bit_length())
    grams = [ngrams(text, bits) for text in texts]
    owners = np.repeat(np.arange(rows), [len(each) for each in grams])
    flat = np.concatenate(grams)
    tallies = sparse.csr_array((np.ones(len(flat)), (owners, flat)), (rows, 1 << bits))
    idf = np.log((1 + rows) / (1 + np.bincount(tallies.indices, minlength=1 << bits))) + 1
    weighted = tallies * idf / np.sqrt(tallies @ idf**2)[:, None]
    spelt = (membership @ weighted).toarray().astype(np.float32)

    sums = membership @ points
    return Exemplars(
        shift=shift,
        styles=_own_styles(general.styles, vectors[inside]),
        tightness=np.linalg.norm(sums, axis=1) / np.maximum(counts, 1).astype(np.float32),
        mean=mean,
        whitening=whitening,
        sums=sums,
        centres=unit(sums),
        raw_sums=raw_sums,
        raw_centres=unit(raw_sums),
        neighbours=neighbours,
        strangers=np.concatenate((evenly(strange, STRANGERS), np.zeros((1, dimensions), np.float32))),
        spelling_lengths=np.linalg.norm(spelt, axis=1),
        rarity=(idf**2).astype(np.float32),
        spellings=np.ascontiguousarray((unit(spelt) * idf).T, dtype=np.float32),
    )


def _own_styles(styles: Vectors, examples: Vectors) -> Vectors:
    """For an agent that tells jokes or gives the weather, a request must be more remote than its own to count."""
    own = styles.copy()
    own[1, -1] -= max(0.0, np.quantile(examples @ styles[1, :-1], 0.9) + styles[1, -1] + 1)
    return own


def common_part(mean: Vectors) -> Vectors:
    """What to take from every vector so that unrelated texts have the usual cosine, whatever the embedder."""
    shared = float(mean @ mean)
    wanted = USUAL_COSINE * (1 - shared) / (1 - USUAL_COSINE)
    return mean * np.float32(max(0.0, 1 - math.sqrt(max(wanted, 0.0) / (shared + 1e-12))))


def evenly(rows: NDArray[T], most: int) -> NDArray[T]:
    """At most so many rows, at even steps."""
    return rows.take(np.linspace(0, len(rows) - 1, min(most, len(rows))).astype(int), axis=0)
