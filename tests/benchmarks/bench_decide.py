"""The time of `decide`, stored in SQLite with every default plugin on, beside a semantic-router call.

The embedder is left out by a rehearsal, which also embeds the clauses, corrected texts and replies that are read.
"""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from conation import Engine
from conation.embedding import OnnxEmbeddings
from conation.tables import write_table
from conation_plugins.memory import MemoryPlugin
from tests.benchmarks.bench_conversations import read_rows
from tests.benchmarks.routers import semantic_router
from tests.benchmarks.support import DATA, PrecomputedEmbeddings, time_calls

CLINC = DATA / "intents" / "clinc150"
MODEL = OnnxEmbeddings()
KNOWN = PrecomputedEmbeddings(MODEL)
NUMBERS = itertools.count()
ROUND, REQUESTS = 40, 1500
TIERS, KINDS = ("gold", "silver", "basic", "plus"), ("student", "business", "family", "travel")
EXCHANGES = (
    ("I can help with that. What is your account number?", "It's 4471-2290"),
    ("Of course. Which day would you like?", "next Tuesday, in the morning if possible"),
    ("Sure. Whose name is it under?", "Pat Doe"),
    ("I have it all ready. Shall I go ahead?", "yes please"),
    ("That is done, and you will get an email shortly.", "how long does that usually take?"),
    ("I have put that down for Friday. Is that right?", "sorry, I meant Saturday"),
)


def agent(folder, examples):
    """Each has a database of its own."""
    database = f"sqlite:///{folder}/{next(NUMBERS)}.db"
    Path(folder, "agent.yaml").write_text(f"goals: {{file: {examples}}}\ndatabase: {database}")
    return Path(folder, "agent.yaml")


def opener(engine):
    """Each call opens a conversation with a new user."""
    return lambda text: engine.decide(text, session=(who := f"user{next(NUMBERS)}"), user=who)


def follower(engine, texts):
    """Each call is the second message of a conversation whose request was answered. It ignores its argument."""
    waiting, exchanges = [], itertools.cycle(EXCHANGES)
    for text in itertools.cycle(texts):
        if len(waiting) == len(texts) + ROUND:
            break
        decision = engine.decide(text, session=(who := f"user{next(NUMBERS)}"), user=who, settle=True)
        if decision.policy.goal:
            reply, message = next(exchanges)
            engine.report(decision, reply=reply)
            waiting.append(partial(engine.decide, message, session=who, user=who))
    engine.plugin(MemoryPlugin).flush()  # or the upkeep of all these would fall among the timed calls
    return lambda _: waiting.pop()()


def rehearse(path, texts):
    KNOWN.embed_documents(texts)
    with Engine.from_file(path, embedder=KNOWN) as engine:
        time_calls(follower(engine, texts), range(len(texts) + ROUND))
        time_calls(opener(engine), texts)


def compare(calls, texts):
    """Takes turns, so that every call meets the same noise. Returns the median of each."""
    times = {name: [] for name in calls}
    for call in calls.values():
        time_calls(call, texts[:ROUND])
    known = len(KNOWN.vectors)
    for start in range(0, len(texts), ROUND):
        for name, call in calls.items():
            times[name].extend(time_calls(call, texts[start : start + ROUND]))
    assert len(KNOWN.vectors) == known, "The embedder was called."
    for name, found in times.items():
        print(f"| {name} | {np.median(found):.3f} | {np.mean(found):.3f} | {np.quantile(found, 0.99):.3f} |")
    return [np.median(found) for found in times.values()]


def many_goals(examples, count):
    """Each goal again for further products, until there are `count`."""
    products = ["", *(f"for the {tier} {kind} plan" for tier in TIERS for kind in KINDS)]
    goals = dict.fromkeys(goal for _, goal in examples if goal)
    kept = set(list(itertools.product(products, goals))[:count])
    return [(f"{text} {p}", f"{goal} {p}") for p in products for text, goal in examples if (p, goal) in kept]


def main():
    examples, texts = read_rows(CLINC / "examples.csv"), [text for text, _ in read_rows(CLINC / "dev.csv")]
    texts = texts[:: 1 + len(texts) // REQUESTS]
    print("| Call | Median, ms | Mean | p99 |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        rehearse(agent(folder, CLINC / "examples.csv"), texts)
        with Engine.from_file(agent(folder, CLINC / "examples.csv"), embedder=KNOWN) as engine:
            calls = {
                "`decide`, 150 goals, a first request": opener(engine),
                "The same with `commit=False`": partial(engine.decide, session="s", user="u", commit=False),
                "`decide`, 150 goals, in mid-task": follower(engine, texts),
                "semantic-router, 150 routes": semantic_router(examples, KNOWN),
            }
            ours, _, ours_later, theirs = compare(calls, texts)
        with Engine.from_file(agent(folder, CLINC / "examples.csv"), embedder=MODEL) as engine:
            calls = {
                "A first request, with the default embedder": opener(engine),
                "In mid-task, with the default embedder": follower(engine, texts),
            }
            compare(calls, texts)

        many = many_goals(examples, 2000)
        with write_table(Path(folder, "many.csv"), ["text", "goal"]) as write:
            for row in many:
                write(row)
        rehearse(agent(folder, "many.csv"), texts[::3])
        with Engine.from_file(agent(folder, "many.csv"), embedder=KNOWN) as engine:
            router = semantic_router(many, KNOWN)
            calls = {"`decide`, 2,000 goals": opener(engine), "semantic-router, 2,000 routes": router}
            ours_many, theirs_many = compare(calls, texts[::3])
    print(f"\nTimes as fast at 150 goals: {theirs / ours:.2f}, and {theirs / ours_later:.2f} in mid-task.")
    print(f"At 2,000 goals: {theirs_many / ours_many:.1f}.")


if __name__ == "__main__":
    main()
