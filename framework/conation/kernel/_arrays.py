"""Array helpers that the whole kernel shares."""

from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.floating[Any]]
Integers = NDArray[np.integer[Any]]

TINY: dict[str, np.floating[Any]] = {"f": np.finfo(np.float32).tiny, "d": np.finfo(np.float64).tiny}

QUICK_SUM_SIZE = 4096
"""Up to here a dot product with `ones` sums accurately, on one thread, and sooner than `sum` starts."""


@lru_cache(maxsize=64)
def ones(size: int, dtype: str) -> Floats:
    return np.ones(size, dtype)


def as_floats(values: ArrayLike) -> Floats:
    """Leave float32 and float64 arrays as they are; make anything else float64."""
    array = np.asarray(values)
    return array if array.dtype.char in TINY else array.astype(np.float64)


def floored_log(probabilities: Floats) -> Floats:
    """A logarithm that is finite at zero, for use where the probability itself multiplies it."""
    return np.log(np.maximum(probabilities, TINY[probabilities.dtype.char]))


def exact_log(probabilities: Floats) -> Floats:
    """A logarithm that is −inf at zero, without a warning."""
    with np.errstate(divide="ignore"):
        return np.log(probabilities)


def log_sum_exp(logs: Floats, axis: int | tuple[int, ...] = -1, keepdims: bool = False) -> Floats:
    """ln Σ exp, and −inf where every term is. SciPy's costs ten times as much on small arrays."""
    top = np.maximum(logs.max(axis=axis, keepdims=True), np.finfo(logs.dtype).min)
    total: Floats = exact_log(np.exp(logs - top).sum(axis=axis, keepdims=True)) + top
    return total if keepdims else total.squeeze(axis)
