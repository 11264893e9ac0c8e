"""Next-action prediction on STAR's single-task dialogues, by stored procedures and nothing else."""

import gzip
import json
import time
from collections import Counter, defaultdict

import numpy as np

from conation.reading.language import Language
from conation_plugins.procedures.cues import CueReader
from conation_plugins.procedures.mining import mine
from conation_plugins.procedures.procedure import START, Procedure, RunSteps, Step
from tests.benchmarks.support import DATA


def label_of(item):
    """What a host would report as a tool's outcome: its status message, or whether it found anything."""
    if not item:
        return "nothing found"
    return str(item.get("Message") or item.get("ReservationStatus") or "found")[:80]


def read_runs(split, outcomes=True, words=True):
    runs, cues_of = defaultdict(list), CueReader(Language())
    with gzip.open(DATA / "star" / f"{split}.jsonl.gz", "rt", encoding="utf-8") as lines:
        for dialogue in map(json.loads, lines):
            if dialogue["multi_task"]:
                continue
            steps, cues = [], []
            for event in dialogue["events"]:
                if event["role"] == "user":
                    cues = cues_of(event["text"]) if words else []
                elif event["role"] == "assistant":
                    steps.append(Step(event["action"], cues=cues))
                    cues = []
                elif outcomes:
                    steps[-1] = steps[-1]._replace(outcome=label_of(event["item"]))
            runs[dialogue["tasks"][0]].append(RunSteps(steps, user=str(dialogue["id"])))
    return runs


def learn(train):
    """Through JSON, so that only what is stored can take part."""
    return {
        task: Procedure.model_validate_json(mine(task, runs).model_dump_json())
        for task, runs in train.items()
    }


def follow(procedures):
    return lambda task, history, cues: (
        procedures[task].next_action(history, cues) if task in procedures else None
    )


def commonest(train, key):
    counts = defaultdict(Counter)
    for task, runs in train.items():
        for run in runs:
            for index, step in enumerate(run.steps):
                counts[task, key(run.steps[:index])][step.action] += 1
    best = {situation: actions.most_common(1)[0][0] for situation, actions in counts.items()}
    return lambda task, history, cues: best.get((task, key(history)))


def score(predict, dev):
    """For each dialogue: its steps, those that got a prediction, and those predicted rightly."""
    rows = []
    for task, runs in dev.items():
        for run in runs:
            guesses = [predict(task, run.steps[:index], step.cues) for index, step in enumerate(run.steps)]
            right = sum(guess == step.action for guess, step in zip(guesses, run.steps, strict=True))
            rows.append((len(guesses), sum(guess is not None for guess in guesses), right))
    return np.array(rows)


def show(name, rows):
    steps, covered, right = rows.sum(axis=0)
    resampled = rows[np.random.default_rng(0).integers(len(rows), size=(1000, len(rows)))].sum(axis=1)
    low, high = np.quantile(resampled[:, 2] / resampled[:, 0], [0.025, 0.975])
    print(
        f"{name:46} {right / steps:.3f} [{low:.3f}, {high:.3f}] {covered / steps:9.3f} {right / covered:12.3f}"
    )


def main():
    train, dev = read_runs("train"), read_runs("dev")
    start = time.process_time()
    procedures = learn(train)
    seconds = time.process_time() - start
    rules = sum(len(procedure.rules) for procedure in procedures.values())
    rows = score(follow(procedures), dev)
    print(f"{len(procedures)} procedures with {rules} rules, mined in {seconds:.1f} s")
    print(f"{len(rows)} dev dialogues, {rows[:, 0].sum()} actions\n")
    print(f"{'':46} {'right [95% interval]':20} {'coverage':>9} {'where apply':>12}")
    show("procedures", rows)
    for name, without in (("result labels", {"outcomes": False}), ("the user's cues", {"words": False})):
        reduced = learn(read_runs("train", **without))
        show(f"procedures without {name}", score(follow(reduced), read_runs("dev", **without)))
    few = learn({task: runs[:10] for task, runs in train.items()})
    show("procedures from 10 runs a task", score(follow(few), dev))
    previous = commonest(train, lambda history: history[-1].action if history else START)
    show("commonest action after the previous one", score(previous, dev))
    show("no procedure: the task's commonest action", score(commonest(train, lambda history: None), dev))
    print("\n" + min(procedures.values(), key=lambda procedure: len(procedure.rules)).describe())


if __name__ == "__main__":
    main()
