"""Recorded agents (τ-bench and τ²-bench, Sierra, MIT), replayed with and without Conation in front."""

import argparse
import gzip
import json
from pathlib import Path

from conation import Config, Engine
from conation_langgraph.replaying import Replayer
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import CASES, DATA

SETS = {"airline": "airline", "retail_a": "retail", "retail_b": "retail"}
TRANSFER = "transfer_to_human_agents"


def read_conversations(name, split):
    with gzip.open(DATA / "agents" / name / f"{split}.jsonl.gz", "rt") as lines:
        return [json.loads(line)["messages"] for line in lines]


def read_tools(name):
    return [json.loads(line) for line in (DATA / "agents" / name / "tools.jsonl").read_text().splitlines()]


def replayer(name):
    return Replayer(read_tools(name), (DATA / "agents" / name / "policy.md").read_text(), [TRANSFER])


def total(replays, kind):
    counts = [getattr(replay, kind) for replay in replays]
    return sum(len(count) if isinstance(count, list) else count for count in counts)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--split", default="dev")
    parser.add_argument("--limit", type=int, help="conversations of each set")
    parser.add_argument("--agents", type=Path, default=CASES / "agents")
    parser.add_argument("--show", action="store_true", help="print the overruled turns")
    options = parser.parse_args()
    print("set       turns  overruled  calls stopped  messages lost  billed, against the plain agent")
    for name, agent in SETS.items():
        conversations = read_conversations(name, options.split)[: options.limit]
        config = Config.from_file(options.agents / f"{agent}.yaml", database="sqlite://")
        plain = list(replayer(name).play(conversations))
        with Engine(config, embedder=stored_embeddings()) as engine:
            steered = list(replayer(name).play(conversations, engine))
        turns, overruled = total(steered, "turns"), total(steered, "overruled")
        print(
            f"{name:9} {turns:5} {overruled:4} {overruled / turns:5.1%} {total(steered, 'stopped'):14} "
            f"{total(steered, 'lost'):14}  {total(steered, 'billed') / total(plain, 'billed'):.3f}"
        )
        for text in (text for replay in steered for text in replay.overruled if options.show):
            print(f"    {text!r}")


if __name__ == "__main__":
    main()
