"""How alike two texts are, on a scale that means the same for every embedder.

Cosines do not: unrelated sentences score about 0.1 with one model and 0.8 with another.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import Field

from conation.config.base import Settings
from conation.embedding import Embedder, Vectors
from conation.reading.language import Language


class LikenessSamples(Settings):
    """`likeness.yaml`."""

    rows: list[tuple[str, str, str]] = Field(min_length=10)


class Likeness:
    """Compares texts with some of the agent's own: 0 is as alike as an unrelated sentence, and 1 is the same."""

    same_topic: float
    """The usual likeness of two sentences on one topic."""
    same_meaning: float
    """The likeness from which one sentence is taken to say what the other does."""

    def __init__(
        self, texts: Sequence[str], embedder: Embedder, language: Language, *, varied: bool = False
    ) -> None:
        """With `varied`, the texts are many and of one kind, and show themselves what is unrelated for that kind."""
        rows = language.load("likeness.yaml", LikenessSamples).rows
        samples = embedder.fixed([text for row in rows for text in row])
        among_samples = _comparer(samples[::3], samples)(samples)
        reworded, related = among_samples[1::3].diagonal(), among_samples[2::3].diagonal()
        self.same_topic = max(float(np.median(related)), 0.1)
        self.same_meaning = min(max(float(np.quantile(reworded, 0.25)), float(related.max()), 0.5), 0.95)
        own = embedder.fixed(texts)
        self._compare = _comparer(own, own if varied else samples)

    def __call__(self, vectors: Vectors) -> Vectors:
        """Of one vector, or of each row, to each of the agent's texts."""
        return self._compare(vectors)


def _comparer(own: Vectors, samples: Vectors) -> Callable[[Vectors], Vectors]:
    unrelated = np.median(samples @ own.T, axis=0).clip(max=0.999)
    weights, offsets = np.ascontiguousarray(own.T / (1 - unrelated)), unrelated / (1 - unrelated)
    return lambda vectors: vectors.dot(weights) - offsets
