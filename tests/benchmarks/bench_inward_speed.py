"""What the memory, homeostasis, persona and procedures plugins add to a call, without the embedder."""

import csv
import resource
import time
from collections import Counter
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from conation import Engine
from conation.embedding import OnnxEmbeddings
from tests.benchmarks.bench_locomo import conversations, turns
from tests.benchmarks.support import DATA, PrecomputedEmbeddings

PLUGINS = ("memory", "homeostasis", "persona", "procedures")
SOUL = {
    "name": "Ada",
    "purpose": "Help with banking.",
    "values": ["honesty"],
    "themes": ["cards", "payments"],
}
FOLDER = DATA / "intents" / "banking77"
REQUESTS = 600
TURNS = 6
"""In each conversation."""


def meter(engine):
    """Wrap the plugins' hooks, and return the counter in which they add up their microseconds."""
    spent = Counter()

    def timed(name, function):
        def call(*arguments):
            start = time.perf_counter()
            answer = function(*arguments)
            spent[name] += (time.perf_counter() - start) * 1e6
            return answer

        return call

    for implementations in engine.hooks.implementations.values():
        implementations[:] = [
            hook._replace(function=timed(hook.plugin.name, hook.function))
            if hook.plugin.name in PLUGINS
            else hook
            for hook in implementations
        ]
    return spent


def converse(engine, spent, requests, label, tools):
    """The microseconds of each `decide` and `report`, by plugin and for the whole call."""

    def timed(call, *arguments, **options):
        spent.clear()
        start = time.perf_counter()
        answer = call(*arguments, **options)
        whole, parts = (time.perf_counter() - start) * 1e6, [spent[name] for name in PLUGINS]
        return answer, [*parts, sum(parts), whole]

    rows = {"decide": [], "report": []}
    for number, text in enumerate(requests):
        who = f"{label} {number // TURNS}"
        decision, row = timed(engine.decide, text, session=who, user=who, without=["ask"])
        rows["decide"].append(row)
        decision = engine.settle(decision)
        rows["report"].append(
            timed(engine.report, decision, reply="Your card is on its way.", tools=tools)[1]
        )
        if tools:
            engine.feedback(decision, success=True)
    return rows


def show(label, times):
    print(f"| {label} | " + " | ".join(f"{median:.0f}" for median in np.median(times, axis=0)) + " |")


def main():
    with open(FOLDER / "dev.csv", encoding="utf-8", newline="") as file:
        requests = [row["text"] for row in csv.DictReader(file) if row["goal"]][:REQUESTS]
    embedder = PrecomputedEmbeddings(OnnxEmbeddings())
    embedder.embed_documents(requests)
    config = {"soul": SOUL, "goals": {"file": FOLDER / "examples.csv"}, "database": "sqlite://"}
    print(f"| Median µs in the hooks | {' | '.join(PLUGINS)} | Together | Whole call |\n|{'---|' * 7}")
    with Engine(config, embedder=embedder) as engine:
        spent = meter(engine)
        for call, times in converse(engine, spent, requests, "plain", []).items():
            show(f"`{call}`, nothing inward", times)
        for runs in (REQUESTS, 10 * REQUESTS):
            converse(engine, spent, islice(cycle(requests), runs), f"learning {runs}", ["find", "act"])
            for call, times in converse(
                engine, spent, requests, f"following {runs}", ["find", "act"]
            ).items():
                show(f"`{call}` with tools, after {runs:,} runs", times)
    said = [turn["text"] for *_, turn in turns(conversations("train")[0])]
    for passages in (100, 1000):
        with TemporaryDirectory() as folder:
            sections = (f"# Note {n}\n{text}\n" for n, text in zip(range(passages), cycle(said)))
            Path(folder, "notes.md").write_text("".join(sections))
            with Engine({**config, "knowledge": [folder]}, embedder=embedder) as engine:
                times = converse(engine, meter(engine), requests, "reading", [])["decide"]
        show(f"`decide` with {passages:,} passages of knowledge", times)
    print(f"\nPeak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")


if __name__ == "__main__":
    main()
