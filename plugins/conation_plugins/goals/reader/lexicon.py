"""The model's first layer: what a sentence is by itself, as linear heads on its words and its vector."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np

from conation.embedding import Embedder, Vectors
from conation.reading.words import has_question_mark, split_words

SMALL_TALK = ("greeting", "thanks", "farewell", "assent", "waiting", "identity", "abilities", "opening")
KINDS = (
    *("opens", "unrelated", "vague", "details", "confirms", "follow_ups", "corrects", "refuses", "fails"),
    *("abandons", "returns", "stops_asking", "repeat", "person", "background", *SMALL_TALK, "emergency"),
)
HEADS = {
    "kind": KINDS,
    "stance": ("requests", "negates", "complains", "inquires"),
    "part": ("padding", "request", "other"),
    "reply": ("asks", "asks_why", "informs", "closes", "offers"),
}
"""The last two go by words alone, so that a long message and a reply can be read without the encoder."""
EDGES = [0, *accumulate(map(len, HEADS.values()))]
KIND, STANCE, PART, REPLY = (slice(*pair) for pair in pairwise(EDGES))
_HEAD_OF = np.repeat(np.arange(len(HEADS)), np.diff(EDGES))

BUCKETS, MAX_CHARACTERS = 1 << 15, 1000
VECTOR_SPREAD, TERM_SPREAD = 3.0, 2.5
"""Of the prior on the weights."""
_SYMBOL = re.compile("[@\u2600-\u27bf\U0001f300-\U0001f3fa\U0001f400-\U0001faff]")


class Sample(NamedTuple):
    text: str
    labels: Collection[str]
    """Any of these is right."""
    share: float = 1.0


@dataclass(frozen=True)
class Lexicon:
    by_term: Vectors
    """(BUCKETS, labels of all heads)."""
    by_vector: Vectors
    constant: Vectors

    def __call__(self, text: str, vector: Vectors | None = None) -> Vectors:
        """The chance of each label, for all heads at once."""
        found = terms(text)
        logits = np.full(len(found), len(found) ** -0.25, np.float32).dot(self.by_term.take(found, axis=0))
        logits += self.constant
        if vector is not None:
            logits += vector.dot(self.by_vector)
        odds = np.exp(logits.clip(-40, 40))
        chances: Vectors = odds / np.add.reduceat(odds, EDGES[:-1]).take(_HEAD_OF)
        return chances


def terms(text: str) -> list[int]:
    """The buckets of a text's words, pairs of words, emoji and shape. All numbers and codes are one word."""
    text = text[:MAX_CHARACTERS]
    words = [word if word.isalpha() or not word.isalnum() else "0" for word in split_words(text)]
    shape = f"#{min(len(words), 32).bit_length()}", "?" if has_question_mark(text) else "."
    found = {*words, *map(" ".join, pairwise(["^", *words, "$"])), *shape, *_SYMBOL.findall(text)}
    # A set's order differs between processes, and a sum's rounding would with it.
    return sorted([zlib.crc32(term.encode()) % BUCKETS for term in found])


def fit_lexicon(
    samples: Mapping[str, Sequence[Sample]], embedder: Embedder, start: Lexicon | None = None
) -> Lexicon:
    """A logistic regression for each head that has samples, under a Gaussian prior around `start`."""
    shapes = (BUCKETS, EDGES[-1]), (embedder.dimensions, EDGES[-1]), (EDGES[-1],)
    fitted = Lexicon(*(np.zeros(shape, np.float32) for shape in shapes))
    for name, weights in vars(start).items() if start else ():
        getattr(fitted, name)[:] = weights
    for (head, labels), columns in zip(HEADS.items(), (KIND, STANCE, PART, REPLY), strict=True):
        if rows := samples.get(head):
            texts = [row.text for row in rows]
            vectors = embedder.fixed(texts) if columns in (KIND, STANCE) else np.zeros((len(rows), 0))
            _fit_head(fitted, columns, rows, labels, vectors.astype(np.float32))
    return fitted


def _fit_head(
    lexicon: Lexicon, columns: slice, rows: Sequence[Sample], labels: Sequence[str], vectors: Vectors
) -> None:
    # scikit-learn takes neither a set of right labels nor a prior mean.
    from scipy import sparse
    from scipy.optimize import minimize
    from scipy.special import softmax
    from threadpoolctl import threadpool_limits

    listed = [terms(row.text) for row in rows]
    sizes, (used, places) = (
        np.array([*map(len, listed)]),
        np.unique(np.concatenate(listed), return_inverse=True),
    )
    present = sparse.csr_array(
        (np.repeat(sizes**-0.25, sizes), places, [0, *sizes.cumsum()]), dtype=np.float32
    )
    by_vector = lexicon.by_vector[: vectors.shape[1], columns]
    prior = present @ lexicon.by_term[used, columns] + vectors @ by_vector + lexicon.constant[columns]
    mean, scale = vectors.mean(axis=0), VECTOR_SPREAD / math.sqrt(vectors.var(axis=0).sum() + 1e-9)
    dense, present = (vectors - mean) * scale, present * TERM_SPREAD
    right = np.array([[label in row.labels for label in labels] for row in rows], np.float32)
    shares = np.array([row.share for row in rows], np.float32)

    def split(flat: Any) -> list[Vectors]:
        return np.split(flat.astype(np.float32).reshape(-1, len(labels)), [1, 1 + dense.shape[1]])

    def loss(flat: Any) -> tuple[float, Any]:
        constant, of_vector, of_term = split(flat)
        chances = softmax(prior + constant + dense @ of_vector + present @ of_term, axis=1)
        hits = (chances * right).sum(axis=1) + 1e-20
        error = (chances - chances * right / hits[:, None]) * shares[:, None]
        gradient = np.vstack((error.sum(axis=0), dense.T @ error, present.T @ error)).ravel() + flat
        return flat @ flat / 2 - float(shares @ np.log(hits)), gradient

    zeros = np.zeros((1 + dense.shape[1] + len(used)) * len(labels))
    with threadpool_limits(1):
        found = minimize(loss, zeros, jac=True, method="L-BFGS-B", options={"maxiter": 60, "maxcor": 4})
    constant, of_vector, of_term = split(found.x)
    by_vector += of_vector * scale
    lexicon.constant[columns] += constant[0] - mean @ of_vector * scale
    lexicon.by_term[used, columns] += of_term * TERM_SPREAD
