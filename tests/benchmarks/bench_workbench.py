"""Whether `discover` finds goals that an agent lacks, and what the queue's labels save beside random ones."""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

from conation import Config
from conation.embedding import OnnxEmbeddings
from conation.evaluation import replay_turns, trial_engine, whole_conversations
from conation.tables import write_table
from conation_cli.evaluation.scripted import Request, play, summarise
from conation_plugins.goals.workbench import Workbench
from tests.benchmarks.bench_conversations import read_rows
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

EMBEDDINGS = stored_embeddings()
LEFT_OUT, GROUPS, LABELS, AT_ONCE, SLIP = 8, 15, 100, 20, 0.05


def agent(*files, **changes):
    return trial_engine(Config.from_mapping({"goals": {"file": files}}), EMBEDDINGS, **changes)


def play_all(engine, rows, name):
    return summarise([play(engine, Request(*row), f"{name}{n}", SLIP) for n, row in enumerate(rows)])["cost"]


def discovery(seed, scratch):
    """A goal leads a group if it is the commonest label there."""
    examples, dev = (read_rows(DATA / "intents" / "clinc150" / f"{name}.csv") for name in ("examples", "dev"))
    missing = set(random.Random(seed).sample(sorted({goal for _, goal in examples}), LEFT_OUT))
    with write_table(path := scratch / "examples.csv", ["text", "goal"]) as write:
        for row in (row for row in examples if row[1] not in missing):
            write(row)
    with agent(path) as engine:
        play_all(engine, [(text, None if goal in missing else goal) for text, goal in dev], "")
        start = time.perf_counter()
        groups, truth = Workbench(engine).discover(limit=GROUPS), dict(dev)
        seconds = time.perf_counter() - start
    leaders = [Counter(truth[text] for text in group.messages).most_common(1)[0][0] for group in groups]
    names = [f"{group.name} ({goal})" for group, goal in zip(groups, leaders, strict=True) if goal in missing]
    print(f"draw {seed}: {len(missing & {*leaders})} of {LEFT_OUT} lead a group, in {seconds:.1f} s:", *names)


def labelling(name, seed, scratch):
    """Half the dev requests are played and labelled from, and the other half are scored."""
    examples, dev = DATA / "intents" / name / "examples.csv", read_rows(DATA / "intents" / name / "dev.csv")
    (rng := random.Random(seed)).shuffle(dev)
    seen, unseen, truth, costs = dev[::2], dev[1::2], dict(dev), {}
    with agent(examples) as engine:
        costs["none"] = play_all(engine, unseen, "before")
    for way in ("queue", "random"):
        with agent(examples) as engine:
            play_all(engine, seen, "")
            bench = Workbench(engine)
            logged = [one.decision for one in engine.history(last=10**5) if one.decision.trigger == "message"]
            drawn = iter(rng.sample([one for one in logged if one.state.dialogue.task], LABELS))
            for _ in range(LABELS // AT_ONCE):
                for one in (
                    bench.queue(limit=AT_ONCE) if way == "queue" else [next(drawn) for _ in range(AT_ONCE)]
                ):
                    bench.label(one.id, truth[one.text if way == "queue" else one.message])
                engine.plugins["goals"].learner.lessons_of("default")
                engine.runner.background.wait(60)
            costs[way] = play_all(engine, unseen, "after")
            (scratch / "reviewed.csv").write_text(bench.export(), encoding="utf-8")
        with agent(examples, scratch / "reviewed.csv") as engine:
            costs[f"{way}, exported"] = play_all(engine, unseen, "")
    return costs


def timing(copies):
    """Each call on a log of clinc150's dev requests, from users who pick. Later copies are worded anew."""
    dev = read_rows(DATA / "intents" / "clinc150" / "dev.csv")
    rows = [(f"{text}{' please' * copy}", goal) for copy in range(copies) for text, goal in dev]
    with agent(DATA / "intents" / "clinc150" / "examples.csv", learning=True) as engine:
        play_all(engine, rows, "")
        engine.runner.background.wait(60)
        engine.embedder.source, bench = OnnxEmbeddings(), Workbench(engine)
        log = engine.history(last=10**6)
        turns = whole_conversations(log[:2000])
        calls = {
            "discover": bench.discover,
            "discover again": bench.discover,
            "queue": bench.queue,
            "queue again": bench.queue,
            "lessons": bench.lessons,
            "label": lambda: bench.label(log[0].decision.id, None),
            "export": bench.export,
            f"replay of {len(turns):,} turns": lambda: list(replay_turns(engine.config, turns)),
        }
        print(f"Seconds of CPU at {len(log):,} decisions:")
        for name, call in calls.items():
            start = time.process_time()
            call()
            print(f"  {name}: {time.process_time() - start:.3f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--draws", type=int, default=3)
    parser.add_argument("--sets", nargs="*", default=["banking77", "clinc150"])
    parser.add_argument("--no-discovery", action="store_true")
    parser.add_argument(
        "--copies", type=int, default=5, help="Of the dev requests, in the log that is timed."
    )
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for seed in range(0 if options.no_discovery else options.draws):
            discovery(seed, Path(scratch))
        for name in options.sets:
            draws = [labelling(name, seed, Path(scratch)) for seed in range(options.draws)]
            means = (f"{way} {np.mean([draw[way] for draw in draws]):.3f}" for way in draws[0])
            print(f"{name}, cost after {LABELS} labels:", "; ".join(means), flush=True)
    if options.copies:
        timing(options.copies)


if __name__ == "__main__":
    main()
