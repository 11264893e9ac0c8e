"""Telling kinds of sentence apart: a logistic regression on a sentence's words and its vector."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from conation.cache import cached
from conation.embedding import Embedder, Vectors
from conation.reading.words import has_question_mark, split_words

VECTOR_SPREAD, TERM_SPREAD = 4.0, 1.5
"""Of the prior on the weights."""
MAX_CHARACTERS = 400


def terms(text: str) -> set[str]:
    """Words, pairs of words, and the sentence's shape. All numbers and codes are one word."""
    text = text[:MAX_CHARACTERS]
    words = [word if word.isalpha() or not word.isalnum() else "0" for word in split_words(text)]
    shape = f"#{min(len(words), 16).bit_length()}", "?" if has_question_mark(text) else "."
    return {*words, *map(" ".join, pairwise(["^", *words, "$"])), *shape}


class Recogniser:
    def __init__(self, samples: Mapping[str, Sequence[str]], embedder: Embedder | None = None) -> None:
        """Without an embedder it goes by the words alone."""
        fitted = fit_recogniser(samples, embedder)
        self._kinds, self._by_vector, self._by_term = list(samples), fitted["by_vector"], fitted["by_term"]
        self._rows = {term: row for row, term in enumerate(fitted["terms"].tolist())}
        self._constant = fitted["constant"]

    def __call__(self, text: str, vector: Vectors | None = None) -> dict[str, float]:
        """The chance of each kind."""
        rows = [self._rows[term] for term in terms(text) & self._rows.keys()]
        rows.sort()  # a set's order differs between processes, and a sum's rounding would with it
        logits = np.add.reduce(self._by_term.take(rows, axis=0)) + self._constant
        if vector is not None:
            logits += vector.dot(self._by_vector)
        weights = np.exp(logits - logits[logits.argmax()]).tolist()
        total = sum(weights)
        return {kind: weight / total for kind, weight in zip(self._kinds, weights, strict=True)}


@cached
def fit_recogniser(samples: Mapping[str, Sequence[str]], embedder: Embedder | None) -> dict[str, Any]:
    # scikit-learn would hold the dense vectors as a sparse matrix, which takes ten times as long.
    from scipy import sparse
    from scipy.optimize import minimize
    from scipy.special import log_softmax
    from threadpoolctl import threadpool_limits

    texts = [text for kind in samples.values() for text in kind]
    truth = np.arange(len(texts)), np.repeat(np.arange(len(samples)), [*map(len, samples.values())])
    vectors = embedder.fixed(texts) if embedder else np.zeros((len(texts), 1), np.float32)
    mean = vectors.mean(axis=0)
    scale = VECTOR_SPREAD / math.sqrt(vectors.var(axis=0).sum() + 1e-9)
    dense, listed = (vectors - mean) * scale, [sorted(terms(text)) for text in texts]
    names, columns = np.unique([term for each in listed for term in each], return_inverse=True)
    rows = np.repeat(truth[0], [*map(len, listed)])
    present = sparse.csr_array((np.full(len(rows), TERM_SPREAD, np.float32), (rows, columns)))

    def split(flat: Any) -> list[Vectors]:
        return np.split(flat.astype(np.float32).reshape(-1, len(samples)), [dense.shape[1]])

    def loss(flat: Any) -> tuple[float, Any]:
        by_vector, by_term = split(flat)
        log_chances = log_softmax(dense @ by_vector + present @ by_term, axis=1)
        error = np.exp(log_chances)
        error[truth] -= 1
        gradient = np.concatenate((dense.T @ error, present.T @ error)).ravel() + flat
        return flat @ flat / 2 - float(log_chances[truth].sum()), gradient

    start = np.zeros((dense.shape[1] + len(names)) * len(samples))
    with threadpool_limits(1):
        found = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 40, "maxcor": 5})
    by_vector, by_term = split(found.x)
    by_vector *= scale
    return {
        "by_vector": by_vector,
        "constant": -mean @ by_vector,
        "by_term": by_term * TERM_SPREAD,
        "terms": names,
    }
