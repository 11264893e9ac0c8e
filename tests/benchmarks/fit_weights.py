"""Fits the weights that every agent starts from, and writes them to the goals plugin's `weights.json`.

Nothing that a benchmark scores is read: only `train.jsonl`, `examples.csv` and `calibration.csv`.
"""

import argparse
import json
import random
from types import SimpleNamespace

import numpy as np

from conation import Config
from conation.dialogue import GoalBelief, Task
from conation.evaluation import trial_engine
from conation_plugins.goals import GoalsPlugin, calibration
from conation_plugins.goals.reader import content
from conation_plugins.goals.switching import OUTCOMES, cues
from conation_plugins.goals.weights import PATH
from tests.benchmarks.bench_conversations import SETS, read_asides, read_conversations
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

CREDIT = (
    "Fitted on the training splits of Schema-Guided Dialogue (Google, CC BY-SA 4.0), STAR (Rasa, MIT), "
    "BANKING77 (PolyAI, CC BY 4.0) and CLINC150 (CC BY 3.0)."
)
KEEPS, SWITCHES, LEAVES, CHATS = range(4)
ASIDES = 0.03
"""How many out-of-scope requests are taken to come for each turn of a task."""
UNREPORTED = 0.1
"""The share of turns whose last reply is hidden, as from a host that reports none."""


def turns_with_cues(name, embeddings):
    """Each turn's cues, given the true task before it, with what it did and how much it counts."""
    rng, asides = random.Random(name), read_asides("train")
    config = Config.from_mapping({"goals": {"file": DATA / "conversations" / name / "examples.csv"}})
    with trial_engine(config, embeddings) as engine:
        plugin = engine.plugin(GoalsPlugin)
        classify = plugin.classifying(SimpleNamespace(goal_probabilities=None, versions={}))

        def found(text, reply, task):
            said = plugin.listener.hear(text, None, classify)
            return cues(said, plugin.reader.last_reply(reply), task, content(said.text))

        for turns in read_conversations(name, "train"):
            task = reply = None
            for turn in turns:
                if turn["kind"] == "unscored":
                    reply = turn["reply"]
                    continue
                is_same = task is not None and turn["goal"] == task.goal
                if task is not None:
                    reply = None if rng.random() < UNREPORTED else reply
                    outcome = CHATS if turn["kind"] == "chat" else KEEPS if is_same else SWITCHES
                    yield found(turn["text"], reply, task), outcome, 1.0
                    if rng.random() < 0.15:
                        yield found(rng.choice(asides), reply, task), LEAVES, ASIDES / 0.15
                    if (
                        rng.random() < 0.1
                    ):  # in these sets people seldom interrupt a question, but in life they do
                        text, goal = rng.choice(openings[name])
                        yield found(text, reply, task), KEEPS if goal == task.goal else SWITCHES, 0.3
                if turn["kind"] != "chat":
                    answers = task.answers + 1 if is_same else 1
                    task = Task("", GoalBelief({turn["goal"]: 1.0}), turn["goal"], answers)
                reply = turn["reply"]


openings = {
    name: [(t[0]["text"], t[0]["goal"]) for t in read_conversations(name, "train") if t[0]["kind"] == "opens"]
    for name in SETS
}


def fit_switch(embeddings):
    rows = [row for name in SETS for row in turns_with_cues(name, embeddings)]
    names, values = list(rows[0][0]), np.array([list(found.values()) for found, _, _ in rows])
    logits = np.zeros((len(rows), 1 + len(OUTCOMES), len(OUTCOMES), len(names)))
    for outcome in range(len(OUTCOMES)):
        logits[:, outcome + 1, outcome] = values
    truths, shares = (np.array([row[column] for row in rows]) for column in (1, 2))
    size = len(OUTCOMES) * len(names)
    fitted = calibration.most_probable(
        logits.reshape(len(rows), -1, size), 0, truths, shares, np.zeros(size), np.full(size, 1.0)
    )
    return dict(zip(names, fitted.reshape(len(OUTCOMES), -1).T.round(2).tolist(), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "part", choices=("goals", "switch"), help="Fit the goals first: the switch builds on them."
    )
    part = parser.parse_args().part
    fitted = {"goals": None, "switch": fit_switch}[part](stored_embeddings())
    weights = json.loads(PATH.read_text()) | {"credit": CREDIT, part: fitted}
    cues_by_line = ",\n".join(f"    {json.dumps(cue)}: {values}" for cue, values in weights["switch"].items())
    PATH.write_text(
        f'{{\n  "credit": {json.dumps(CREDIT)},\n  "goals": {weights["goals"]},\n  "switch": {{\n{cues_by_line}\n  }}\n}}\n'
    )


if __name__ == "__main__":
    main()
