"""What the benchmarks share: where the data lies, and how calls are timed."""

import os
import time
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("CONATION_DATA", Path(__file__).parents[3] / "shared" / "data"))


def time_calls(call, inputs):
    """Milliseconds that `call` took for each input."""
    times = []
    for item in inputs:
        start = time.perf_counter()
        call(item)
        times.append(time.perf_counter() - start)
    return np.array(times) * 1e3


class PrecomputedEmbeddings:
    """Remembers each vector, so that a second pass can be timed without the embedder."""

    def __init__(self, source):
        self.source, self.vectors = source, {}

    def embed_query(self, text):
        if text not in self.vectors:
            self.vectors[text] = np.asarray(self.source.embed_query(text), dtype=np.float32)
        return self.vectors[text]

    def embed_documents(self, texts):
        return [self.embed_query(text) for text in texts]
