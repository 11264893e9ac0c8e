"""The time of `decide`, stored in SQLite with every default plugin on, beside a semantic-router call."""

import itertools
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation.tables import write_table
from conation_cli.evaluation.scripted import read_requests
from tests.benchmarks.routers import semantic_router
from tests.benchmarks.support import DATA, PrecomputedEmbeddings, time_calls

CLINC = DATA / "intents" / "clinc150"
MODEL = OnnxEmbeddings()
KNOWN = PrecomputedEmbeddings(MODEL)
NUMBERS = itertools.count()
ROUND = 40
TIERS, KINDS = ("gold", "silver", "basic", "plus"), ("student", "business", "family", "travel")


def agent(folder, examples):
    Path(folder, "agent.yaml").write_text(f"goals: {{file: {examples}}}")
    return Path(folder, "agent.yaml")


def opener(engine):
    """Each call opens a conversation with a new user."""
    return lambda text: engine.decide(text, session=(who := f"user{next(NUMBERS)}"), user=who)


def compare(calls, texts):
    """Takes turns, so that every call meets the same noise. Returns the median of each."""
    times = {name: [] for name in calls}
    for call in calls.values():
        time_calls(call, texts[:ROUND])
    for start in range(0, len(texts), ROUND):
        for name, call in calls.items():
            times[name].extend(time_calls(call, texts[start : start + ROUND]))
    for name, found in times.items():
        print(f"| {name} | {np.median(found):.3f} | {np.mean(found):.3f} | {np.quantile(found, 0.99):.3f} |")
    return [np.median(found) for found in times.values()]


def many_goals(examples, count):
    """Each goal again for further products, until there are `count`."""
    products = ["", *(f"for the {tier} {kind} plan" for tier in TIERS for kind in KINDS)]
    goals = dict.fromkeys(goal for _, goal in examples if goal)
    kept = set(list(itertools.product(products, goals))[:count])
    return [(f"{text} {p}", f"{goal} {p}") for p in products for text, goal in examples if (p, goal) in kept]


def seconds(*arguments):
    def once():
        start = time.perf_counter()
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
        return time.perf_counter() - start

    return np.median([once() for _ in range(5)])


def main():
    print("| Call | Median, ms | Mean | p99 |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = agent(folder, CLINC / "examples.csv")
        with Engine.from_file(path, embedder=KNOWN) as engine:
            examples = read_requests(CLINC / "examples.csv", engine)
            texts = [text for text, _ in read_requests(CLINC / "dev.csv", engine)]
            KNOWN.embed_documents(texts)
            calls = {
                "`decide`, 150 goals": opener(engine),
                "The same with `commit=False`": partial(engine.decide, session="s", user="u", commit=False),
                "semantic-router, 150 routes": semantic_router(examples, KNOWN),
            }
            ours, _, theirs = compare(calls, texts)
        with Engine.from_file(path, embedder=MODEL) as engine:
            compare({"`decide`, 150 goals, with the default embedder": opener(engine)}, texts)
        first_decision = f"conation.Engine.from_file({str(path)!r}).decide('hi', session='s', user='u')"
        restart = seconds("-c", f"import conation, os; {first_decision}; os._exit(0)")
        usage = seconds("-c", "from conation_cli.main import main; main()", "--help")

        many = many_goals(examples, 2000)
        with write_table(Path(folder, "many.csv"), ["text", "goal"]) as write:
            for row in many:
                write(row)
        with Engine.from_file(agent(folder, "many.csv"), embedder=KNOWN) as engine:
            router = semantic_router(many, KNOWN)
            calls = {"`decide`, 2,000 goals": opener(engine), "semantic-router, 2,000 routes": router}
            ours_many, theirs_many = compare(calls, texts[::3])
    print(f"\nTimes as fast: {theirs / ours:.2f} at 150 goals, {theirs_many / ours_many:.1f} at 2,000.")
    print(f"A restart to the first decision: {restart:.2f} s. `conation --help`: {usage:.2f} s.")


if __name__ == "__main__":
    main()
