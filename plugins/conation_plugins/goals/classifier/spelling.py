"""Hashed character n-grams, which see through typos and know words that the embedder does not."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from conation.reading.words import split_words

MAX_CHARACTERS = 1000
_MIX = 2_654_435_761
# Shifting the factor by a byte makes the product overflow past a window's last byte, which leaves three.
_FACTORS = np.array([[_MIX], [_MIX << 8 & 0xFFFFFFFF]], np.uint32)


def ngrams(text: str, bits: int) -> NDArray[np.uint32]:
    """The bucket, below 2**bits, of each run of three or four bytes in the text's words."""
    padded = f" {' '.join(split_words(text[:MAX_CHARACTERS])):1}  ".encode()
    windows = np.ndarray((len(padded) - 3,), "<u4", padded, strides=(1,))
    buckets: NDArray[np.uint32] = (_FACTORS * windows).ravel() >> 32 - bits
    return buckets
