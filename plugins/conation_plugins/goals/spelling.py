"""Hashed character n-grams, which see through typos and know words that the embedder does not."""

from __future__ import annotations

import re

import numpy as np
from numpy.typing import NDArray

MAX_BYTES = 1000
_NOT_WORD = re.compile(r"[\W_]+")
_PRIME, _MIX = np.uint32(16_777_619), np.uint32(2_654_435_761)


def ngrams(text: str, bits: int) -> NDArray[np.intp]:
    """The bucket, below 2**bits, of each run of three or four bytes in the text's words."""
    padded = f" {_NOT_WORD.sub(' ', text[:MAX_BYTES].casefold()).strip():1} "
    codes = np.frombuffer(padded.encode(), np.uint8).astype(np.uint32)
    threes = (codes[:-2] * _PRIME + codes[1:-1]) * _PRIME + codes[2:]
    fours = threes[:-1] * _PRIME + codes[3:]
    return (np.concatenate((threes, fours)) * _MIX >> np.uint32(32 - bits)).astype(np.intp)
