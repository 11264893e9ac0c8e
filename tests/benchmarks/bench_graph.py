"""banking77's dev rows through the compiled chat graph, with a script that answers its questions."""

import random
import time
from collections import Counter

import numpy as np
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver

from conation import Config
from conation.embedding import OnnxEmbeddings
from conation_cli.evaluation.scripted import read_requests, trial_engine
from conation_langgraph import chat_graph
from tests.benchmarks.support import DATA, PrecomputedEmbeddings

FOLDER = DATA / "intents" / "banking77"
SLIP = 0.05


def banking_agent(**changes):
    """The engine, and the dev rows, whose vectors are already computed."""
    embedder = PrecomputedEmbeddings(OnnxEmbeddings())
    goals = {"file": FOLDER / "examples.csv", "calibration": FOLDER / "calibration.csv"}
    engine = trial_engine(Config.from_mapping({"goals": goals}), embedder, **changes)
    requests = read_requests(FOLDER / "dev.csv", engine)
    embedder.embed_documents([request.text for request in requests])
    return engine, requests


def timed(call, seconds):
    def run(*arguments, **options):
        wall, cpu = time.perf_counter(), time.thread_time()
        result = call(*arguments, **options)
        seconds.append((time.perf_counter() - wall, time.thread_time() - cpu))
        return result

    return run


def converse(invoke, request, name):
    """The ending, and the number of questions. The user picks the true option or "none", but sometimes slips."""
    rng, config = random.Random(name), {"configurable": {"thread_id": name}}
    message, questions = HumanMessage(request.text), 0
    while True:
        state = invoke({"messages": [message]}, config)
        assert len(state["messages"]) == 2 * questions + 2
        policy = state["conation_decisions"][-1].policy
        if policy.action != "ask":
            return policy, questions
        pick = request.goal if request.goal in policy.options else None
        if rng.random() < SLIP:
            pick = rng.choice([*policy.options, None])
        message = HumanMessage(pick or "None of these", additional_kwargs={"option": pick})
        questions += 1


def main():
    engine, requests = banking_agent()
    counts, turns = Counter(), []
    with engine:
        graph = chat_graph(engine, checkpointer=InMemorySaver(), idle_seconds=None)
        for number, request in enumerate(requests):
            ending, questions = converse(timed(graph.invoke, turns), request, str(number))
            counts["asked about"] += questions > 0
            if ending.action == "answer":
                counts["resolved" if (ending.goal or "") == request.goal else "wrong"] += 1
            else:
                counts["handed off"] += 1
                counts["handed off though in scope"] += request.goal is not None
    print(f"{len(requests):,} requests, {sum(r.goal is None for r in requests):,} of them out of scope\n")
    print("| Requests | Count | Share |\n|---|--:|--:|")
    for name in ("resolved", "wrong", "handed off", "handed off though in scope", "asked about"):
        print(f"| {name} | {counts[name]:,} | {counts[name] / len(requests):.1%} |")
    print("\n| Without the embedder (ms) | p50 | p99 | CPU p50 | CPU p99 |\n|---|--:|--:|--:|--:|")
    (wall, cpu), (wall_99, cpu_99) = np.percentile(np.array(turns) * 1e3, [50, 99], axis=0)
    print(f"| a whole turn of the graph | {wall:.2f} | {wall_99:.2f} | {cpu:.2f} | {cpu_99:.2f} |")


if __name__ == "__main__":
    main()
