"""The weights that every agent starts from. `python -m tests.benchmarks.fit_weights` fits them."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import numpy as np

from conation.embedding import Embedder, Vectors, alike

PATH = Path(__file__).with_name("weights.npz")


@cache
def shipped(name: str) -> Vectors:
    """One array, which all engines share."""
    with np.load(PATH) as stored:
        weights: Vectors = stored[name].astype(np.float32)
    weights.setflags(write=False)
    return weights


def is_shipped_for(embedder: Embedder) -> bool:
    """Whether the weights that apply to a vector were fitted under this embedder."""
    return alike(shipped("probes"), embedder.probes)
