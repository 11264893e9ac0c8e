"""What the benchmarks share: where the data lies, and how calls are timed."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("CONATION_DATA", "data"))
CASES = DATA.parent / "cases"


def time_calls(call, inputs):
    """Milliseconds that `call` took for each input."""
    times = []
    for item in inputs:
        start = time.perf_counter()
        call(item)
        times.append(time.perf_counter() - start)
    return np.array(times) * 1e3


def time_command(*arguments, typed=""):
    """Seconds and peak memory of one run of `conation`, with its start-up."""
    # A child's peak starts from its parent's, so a small process stands between them.
    watcher = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, capture_output=True)"
    )
    watcher += "; print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    line = [sys.executable, "-c", watcher, Path(sys.executable).with_name("conation"), *map(str, arguments)]
    start = time.perf_counter()
    kilobytes = int(subprocess.run(line, input=typed, text=True, check=True, capture_output=True).stdout)
    return f"{time.perf_counter() - start:.1f} s, {kilobytes / 1024:.0f} MB"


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
