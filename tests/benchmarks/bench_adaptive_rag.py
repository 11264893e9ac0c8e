"""Whether and how deep to search, chosen through `decide`, against always doing one thing.

The answers are logged, so the retriever is a placeholder and each choice is marked from the log.
"""

import gzip
import json
import tempfile

import numpy as np

from conation import Engine
from conation_plugins.memory import MemoryPlugin
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

WAYS = {"direct": "direct", "wiki": "retrieve", "wiki:deep": "multi_retrieve"}
SEARCH_COSTS = (0.02, 0.05, 0.1)
WRONG = 10


def load(split):
    with gzip.open(DATA / "adaptive_rag" / f"{split}.jsonl.gz") as file:
        rows = [json.loads(line) for line in file]
    return [row["question"] for row in rows], np.array(
        [[row[n]["correct"] for n in WAYS.values()] for row in rows]
    )


def agent(folder, cost, embedder, learning):
    # The log has no outcome for a hand-off, so it is priced as a wrong answer.
    costs = {"wrong": WRONG, "handoff": WRONG, "retrieve": cost * WRONG}
    config = {
        "database": f"sqlite:///{folder}/agent.db",
        "costs": costs,
        "plugins": {"memory": {"episodes": False}},
    }
    engine = Engine({**config, "learning": learning}, embedder=embedder)
    engine.plugin(MemoryPlugin).add_partition("wiki", lambda query, tenant, user: ["A passage."])
    return engine


def choose(engine, question, session):
    """The decision, and the number of search steps that it takes."""
    decision = engine.decide(question, session=session, user=session)
    return decision, 1 + decision.policy.arguments["deep"] if decision.policy.action == "retrieve" else 0


def choices(folder, cost, embedder, scored):
    with agent(folder, cost, embedder, learning=False) as engine:
        return [choose(engine, question, f"{cost}/{n}")[1] for n, question in enumerate(scored)]


def from_logs(embedder, questions, correct, scored):
    """Taught the outcome of all three ways for each training question."""
    with tempfile.TemporaryDirectory() as folder:
        with agent(folder, 0, embedder, learning=True) as engine:
            for question, outcomes in zip(questions, correct, strict=True):
                engine.plugin(MemoryPlugin).teach(question, dict(zip(WAYS, outcomes, strict=True)))
        for cost in SEARCH_COSTS:
            yield choices(folder, cost, embedder, scored)


def from_feedback(embedder, questions, correct, scored):
    """Told only how its own choice turned out, in one pass over the training questions, each from a new user."""
    for cost in SEARCH_COSTS:
        with tempfile.TemporaryDirectory() as folder:
            with agent(folder, cost, embedder, learning=True) as engine:
                for n in np.random.default_rng(0).permutation(len(questions)):
                    decision, steps = choose(engine, questions[n], f"train/{n}")
                    engine.feedback(decision, success=bool(correct[n, steps]))
            yield choices(folder, cost, embedder, scored)


def report(name, chosen, correct):
    ours, fixed = [], []
    print(name)
    for cost, steps in zip(SEARCH_COSTS, chosen, strict=True):
        utility = correct - cost * np.arange(3)
        ours.append(utility[np.arange(len(utility)), steps])
        fixed.append(utility[:, utility.mean(axis=0).argmax()])
        shares = np.bincount(steps, minlength=3) / len(steps)
        print(
            f"  cost {cost:<4}  {ours[-1].mean():.3f}  best fixed {fixed[-1].mean():.3f}  0/1/2 steps {shares.round(2)}"
        )
    for label, other in (
        ("the best fixed policy", np.mean(fixed, axis=0)),
        ("never searching", correct[:, 0]),
    ):
        gains = np.mean(ours, axis=0) - other
        margin = 1.96 * gains.std(ddof=1) / len(gains) ** 0.5
        print(
            f"  mean {np.mean(ours):.3f} against {other.mean():.3f} for {label}: {gains.mean():+.3f}, "
            f"paired 95% interval {gains.mean() - margin:+.3f} to {gains.mean() + margin:+.3f}"
        )


if __name__ == "__main__":
    embeddings = stored_embeddings()
    training, (asked, marks) = load("train"), load("dev")
    report("Learned from logs", from_logs(embeddings, *training, asked), marks)
    report("Learned from feedback alone", from_feedback(embeddings, *training, asked), marks)
