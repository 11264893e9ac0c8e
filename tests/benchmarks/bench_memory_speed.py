"""How quickly memory recalls, reflects and decides, without the embedder: median (p99), in ms.

The memories are LoCoMo turns, repeated with a serial number and a perturbed vector to reach each size.
Pass `cold` to time only a new worker's first calls on PostgreSQL, which needs CONATION_TEST_POSTGRES.
"""

import gc
import resource
import sys
import time
from datetime import UTC, datetime
from functools import partial

import numpy as np
from langgraph.store.memory import InMemoryStore

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation.plugin import Collection
from conation_plugins.memory import MemoryPlugin
from conation_plugins.memory.memories import MEMORIES, memory_record
from tests.benchmarks.bench_locomo import conversations, line, questions, turns
from tests.benchmarks.databases import empty_databases
from tests.benchmarks.support import PrecomputedEmbeddings, time_calls

START = datetime(2023, 1, 1, tzinfo=UTC).timestamp()
LARGEST_PEER = 10_000


def summary(times):
    return f"{np.median(times):.2f} ({np.percentile(times, 99):.2f})"


def corpus(lines, embedder, size):
    noise = np.random.default_rng(0).standard_normal((size, 384), np.float32) * 0.03
    vectors = np.resize(embedder.embed_documents(lines), (size, 384)) + noise
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    return [f"{lines[n % len(lines)]} n{n}" for n in range(size)], vectors


def time_peer(texts, vectors, asked, embedder):
    known = dict(zip(texts, vectors, strict=True)) | {text: embedder.embed_query(text) for text in asked}
    lists = {text: vector.tolist() for text, vector in known.items()}
    store = InMemoryStore(
        index={"embed": lambda batch: [lists[text] for text in batch], "dims": 384, "fields": ["text"]}
    )
    for n, text in enumerate(texts):
        store.put(("u",), str(n), {"text": text})
    return time_calls(lambda text: store.search(("u",), query=text, limit=10), asked[:15])


def fill(engine, texts, vectors):
    records = (
        memory_record(str(n), text, vectors[n], "facts", START + n // 20 * 7200, n)
        for n, text in enumerate(texts)
    )
    engine.remember(texts[0], user="u")
    engine.store.put(Collection(MEMORIES, "default", "u"), *records)


def time_cold(lines, asked, embedder, size=100_000):
    """The first call of each of five new engines."""
    for url in (url for kind, url, _ in empty_databases() if kind == "PostgreSQL"):
        with Engine({"database": url}, embedder=embedder) as engine:
            fill(engine, *corpus(lines, embedder, size))
            with engine.store.database.write() as connection:
                connection.exec_driver_sql("ANALYZE")
        calls = {
            "recall": lambda engine, text: engine.recall(text, user="u"),
            "decide": lambda engine, text: engine.decide(text, session=text, user="u", commit=False),
        }
        for name, call in calls.items():
            times = []
            for text in asked[:5]:
                with Engine({"database": url}, embedder=embedder) as engine:
                    times.extend(time_calls(partial(call, engine), [text]))
            print(f"A cold `{name}` with {size:,} memories on PostgreSQL: {summary(times)} ms")


def time_size(size, lines, asked, embedder):
    texts, vectors = corpus(lines, embedder, size)
    with Engine({"database": "sqlite://", "learning": False}, embedder=embedder) as engine:
        fill(engine, texts, vectors)
        (load,) = time_calls(lambda text: engine.recall(text, user="u"), asked[:1])
        recall = time_calls(lambda text: engine.recall(text, user="u"), asked)
        decide = time_calls(lambda text: engine.decide(text, session=text, user="u"), asked)
        remember = time_calls(lambda text: engine.remember(text, user="u"), lines[:200])
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    peer = "not run"
    if size <= LARGEST_PEER:
        theirs = np.median(time_peer(texts, vectors, asked, embedder))
        peer = f"{theirs:.0f}, or {theirs / np.median(recall):.0f} times ours"
    ours = " | ".join(map(summary, (recall, decide, remember)))
    print(f"| {size:,} | {ours} | {load:,.0f} | {peer} | {peak:,.0f} |")


def time_reflection(lines, embedder):
    """`perform` on a reflection, for users with 100 fresh episodes and a trained gate."""
    with Engine({"database": "sqlite://"}, embedder=embedder) as engine:
        memory, times = engine.plugin(MemoryPlugin), []
        for user in map(str, range(11)):
            for text in lines[int(user) * 40 :][:100]:
                engine.decide(text, session=user, user=user, without=["reflect", "retrieve"])
            episodes = memory.episodes(user=user)
            memory.credit([episode.id for episode in episodes if len(episode.text) > 150], user=user)
            memory.flush()
            decision = engine.decide(
                lines[0], session=user, user=user, affect={"load": 1}, without=["retrieve"]
            )
            assert decision.policy.action == "reflect"
            gc.collect()  # what the set-up left behind
            start = time.perf_counter()
            engine.perform(decision)
            times.append((time.perf_counter() - start) * 1e3)
    print(f"Reflecting over 100 memories, with its summary and the next decision: {summary(times)} ms\n")


if __name__ == "__main__":
    conversation = conversations("dev")[0]
    said = [line(turn) for *_, turn in turns(conversation)]
    queries = [qa["question"] for qa in questions(conversation)]
    embeddings = PrecomputedEmbeddings(OnnxEmbeddings())
    embeddings.embed_documents([*said, *queries])
    time_cold(said, queries, embeddings)
    if sys.argv[1:] == ["cold"]:
        sys.exit()
    time_reflection(said, embeddings)
    print("| Memories | `recall` | `decide` | `remember` | First call | LangGraph's search | Peak MB |")
    print("|---" * 7 + "|")
    for count in (1_000, 10_000, 100_000):
        time_size(count, said, queries, embeddings)
