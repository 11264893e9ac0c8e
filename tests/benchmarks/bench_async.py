"""Memory over 200,000 conversations, and the event loop under 1,000 and 10,000 concurrent `adecide` calls."""

import asyncio
import gc
import itertools
import resource
import time

import numpy as np

from conation import Engine
from conation.embedding import OnnxEmbeddings
from tests.benchmarks.bench_server import GOALS, read_messages
from tests.benchmarks.support import PrecomputedEmbeddings

CONFIG = {"database": "sqlite://", "goals": GOALS}
MARKS = (2_000, 20_000, 100_000, 200_000)
# Calls, runs, whether the embedder runs, and whether the heap is frozen first, as `conation serve` does.
BURSTS = [(1000, 5, False, False), (1000, 5, False, True), (1000, 5, True, True), (10_000, 1, False, True)]
names = map(str, itertools.count())


async def burst(engine, texts):
    """The longest stall of the loop in ms, and the calls a second."""
    longest = 0.0

    async def watch():
        nonlocal longest
        while True:
            before = time.perf_counter()
            await asyncio.sleep(0.001)
            longest = max(longest, time.perf_counter() - before - 0.001)

    watcher = asyncio.create_task(watch())
    await asyncio.sleep(0)
    start = time.perf_counter()
    await asyncio.gather(*[engine.adecide(t, session=n, user=n) for t, n in zip(texts, names, strict=False)])
    seconds = time.perf_counter() - start
    watcher.cancel()
    return longest * 1e3, len(texts) / seconds


def print_stalls(embedder, texts):
    print(
        "| Calls at once | Embedder | `gc.freeze()` | Longest stall (ms) | In the worst run | Calls a second |"
    )
    print("|--:|---|---|--:|--:|--:|")
    for calls, runs, embeds, frozen in BURSTS:
        with Engine(CONFIG, embedder=embedder.source if embeds else embedder) as engine:
            engine.decide("hello", session="first", user="first")
            if frozen:
                gc.collect()
                gc.freeze()
            batch = list(itertools.islice(itertools.cycle(texts), calls))
            stalls, rates = np.array([asyncio.run(burst(engine, batch)) for _ in range(runs)]).T
        figures = f"{np.median(stalls):.1f} | {stalls.max():.1f} | {np.median(rates):,.0f}"
        print(f"| {calls:,} | {'with' if embeds else 'without'} | {'yes' if frozen else 'no'} | {figures} |")


def print_memory(embedder, texts):
    print("| Conversations | Peak memory (MB) | Processor time for each (ms) |\n|--:|--:|--:|")
    messages = itertools.cycle(texts)
    with Engine(CONFIG, embedder=embedder) as engine:
        for done, mark in itertools.pairwise((0, *MARKS)):
            start = time.process_time()
            for name in itertools.islice(names, mark - done):
                engine.decide(next(messages), session=name, user=name)
            each = (time.process_time() - start) / (mark - done) * 1e3
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"| {mark:,} | {peak:.0f} | {each:.2f} |", flush=True)


def main():
    texts, embedder = read_messages(), PrecomputedEmbeddings(OnnxEmbeddings())
    embedder.embed_documents(texts)
    print_memory(embedder, texts)  # first, as the bursts would raise the peak
    print()
    print_stalls(embedder, texts)


if __name__ == "__main__":
    main()
