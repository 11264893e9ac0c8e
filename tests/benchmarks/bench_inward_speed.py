"""What the homeostasis, persona and procedures plugins add to a decision and a report, without the embedder."""

import csv
import time
from collections import Counter

import numpy as np

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation_plugins.procedures.mining import mine
from tests.benchmarks.bench_star import read_runs
from tests.benchmarks.support import DATA, PrecomputedEmbeddings, time_calls

PLUGINS = ("homeostasis", "persona", "procedures")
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
    def row(start):
        whole, parts = (time.perf_counter() - start) * 1e6, [spent[name] for name in PLUGINS]
        return [*parts, sum(parts), whole]

    rows = {"decide": [], "report": []}
    for number, text in enumerate(requests):
        who = f"{label} {number // TURNS}"
        spent.clear()
        start = time.perf_counter()
        decision = engine.decide(text, session=who, user=who, without=["ask"])
        rows["decide"].append(row(start))
        decision = engine.settle(decision)
        spent.clear()
        start = time.perf_counter()
        engine.report(decision, reply="Your card is on its way.", tools=tools)
        rows["report"].append(row(start))
        engine.feedback(decision, success=True)
    for call, times in rows.items():
        medians = np.median(times, axis=0)
        print(f"{call + ', ' + label:28}" + "".join(f"{median:13.1f}" for median in medians))


def main():
    with open(FOLDER / "dev.csv", encoding="utf-8", newline="") as file:
        requests = [row["text"] for row in csv.DictReader(file) if row["goal"]][:REQUESTS]
    embedder = PrecomputedEmbeddings(OnnxEmbeddings())
    embedder.embed_documents(requests)
    config = {"soul": SOUL, "goals": {"file": FOLDER / "examples.csv"}, "database": "sqlite://"}
    print(
        f"{'median µs in the hooks':28}"
        + "".join(f"{name:>13}" for name in (*PLUGINS, "together", "whole call"))
    )
    with Engine(config, embedder=embedder) as engine:
        spent = meter(engine)
        converse(engine, spent, requests, "no tools", [])
        converse(engine, spent, requests, "learning routines", ["find", "act"])
        converse(engine, spent, requests, "following them", ["find", "act"])
    runs = max(read_runs("train").values(), key=len)
    for size in (40, 400, 4000):
        sample = [runs[index % len(runs)] for index in range(size)]
        print(
            f"mining {size} runs: {time_calls(lambda chosen: mine('task', chosen), [sample] * 3).min():.1f} ms"
        )


if __name__ == "__main__":
    main()
