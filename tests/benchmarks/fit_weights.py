"""Fits the weights that every agent starts from, and writes them to the goals plugin's `weights.json`.

Nothing that a benchmark scores is read: only `train.jsonl`, `examples.csv`, `calibration.csv` and `agents/`.
"""

import argparse
import json
import random
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from conation import Config
from conation.config import Goal
from conation.dialogue import GoalBelief, Task
from conation.embedding import Embedder
from conation.evaluation import read_scripts, trial_engine
from conation.reading.exchange import Exchange
from conation.reading.language import Language
from conation_plugins.goals import GoalsPlugin, calibration
from conation_plugins.goals.evidence import REGRESSION, gather
from conation_plugins.goals.regression import Fit
from conation_plugins.goals.sentences import Sentences
from conation_plugins.goals.switching import OUTCOMES
from conation_plugins.goals.weights import PATH
from tests.benchmarks.bench_conversations import SETS, read_asides, read_conversations, read_rows
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

CREDIT = (
    "Fitted on model-written conversations, and on the training splits "
    "of Schema-Guided Dialogue (Google, CC BY-SA 4.0), STAR (Rasa, MIT), "
    "BANKING77 (PolyAI, CC BY 4.0) and CLINC150 (CC BY 3.0)."
)
AGENTS = {"banking77": 110, "clinc150": 110, "sgd_a": 10, "sgd_b": 10, "star": 20}
STRANGERS = (1.5, 2.5, 0, 0, 1, 0)
SCRIPTED = Path(__file__).with_name("agents")
ASKS = re.compile(r"(?i)(?:wh|how|can|could|is|are|do|does|will)\w* ")
KEEPS, SWITCHES, LEAVES, DRIFTED, CHATS = range(5)
MISSED = 0.02
"""The share of turns on which the task is taken to be wrong, after a missed switch or a wrong first answer."""
ASIDES = 0.03
"""How many out-of-scope requests are taken to come for each turn of a task."""
UNREPORTED = 0.1
"""The share of turns whose last reply is hidden, as from a host that reports none."""


@cache
def labelled_requests(name):
    """A set's examples by goal, and its other requests."""
    if name in SETS:
        turns = [turn for turns in read_conversations(name, "train") for turn in turns]
        rows = read_rows(DATA / "conversations" / name / "examples.csv")
        others = [(turn["text"], turn["goal"]) for turn in turns if turn["kind"] == "opens"]
    else:
        rows, others = (read_rows(DATA / "intents" / name / f"{f}.csv") for f in ("examples", "calibration"))
    examples = defaultdict(list)
    for text, goal in rows:
        examples[goal].append(text)
    return {goal: texts for goal, texts in examples.items() if goal}, others


def drawn_agent(name, rng, embedder, general):
    """The design of one agent of a random size, on requests that it was not given."""
    examples, others = labelled_requests(name)
    size = min(rng.choice((1, 2, 4, 6, 12, 12, 12, 12, 20, 20, 40, 150)), len(examples))
    each, names = rng.choice((0, 2, 3, 4, 4, 4, 5, 5, 10)), rng.sample(sorted(examples), size)
    written = [
        (text, goal) for goal in names for text in rng.sample(examples[goal], min(each, len(examples[goal])))
    ]
    described = [(Goal(name=goal).spoken_name, goal) for goal in names]
    labels = np.array([names.index(goal) for _, goal in (*described, *written)])
    texts = [text for text, _ in (*described, *written)]
    vectors = embedder.documents(texts)
    exemplars = gather(texts, vectors, labels, size, general)
    regression = Fit(vectors, labels, size, exemplars.shift).regression
    spare = [(text, goal) for goal in examples for text in examples[goal] if text not in texts] + others
    inside = [row for row in spare if row[1] in names]
    near, far = [row for row in spare if row[1] not in names], [(text, None) for text in read_asides("train")]
    rows = []
    # Where goals are whole businesses, the other goals' requests are no near misses.
    for pool, count, share in ((inside, 80, 80), (near, 30, 14 if name in SETS else 18), (far, 10, 2)):
        picked = rng.sample(pool, min(count, len(pool)))
        for text, goal in picked:
            match = exemplars.match(text, vector := embedder.query(text))
            match.features[REGRESSION] = regression.scores(vector, match.classes)
            rows.append(
                calibration.HeldOut(match, names.index(goal) if goal in names else size, share / len(picked))
            )
    logits, barred, truths = calibration.design(rows, size)
    by_size = logits @ calibration.size_terms(size, len(texts))
    return np.concatenate((logits, by_size), axis=2), barred, truths, np.array([row.share for row in rows])


def fit_goals(embeddings):
    rng, embedder = random.Random(0), Embedder(embeddings)
    general = Sentences(Language(), embedder, {}).general
    agents = [
        drawn_agent(name, rng, embedder, general) for name, count in AGENTS.items() for _ in range(count)
    ]
    start, spread = np.zeros(calibration.COUNT + 3), np.full(calibration.COUNT + 3, 0.5)
    # These agents have no examples that are out of scope, so the weights of such examples are set, and stay.
    start[calibration.STRANGERS : calibration.BEST], spread[calibration.STRANGERS : calibration.BEST] = (
        STRANGERS,
        0,
    )
    return (
        calibration.most_probable(*map(np.concatenate, zip(*agents, strict=True)), start, spread)
        .round(2)
        .tolist()
    )


def public(name):
    """A set's agent, its conversations as (text, goal, reply, outcome or None), and requests from outside it."""
    config = Config.from_mapping({"goals": {"file": DATA / "conversations" / name / "examples.csv"}})
    outcomes = {"chat": CHATS, "unscored": None}
    talks = [
        [(turn["text"], turn["goal"], turn["reply"], outcomes.get(turn["kind"], KEEPS)) for turn in turns]
        for turns in read_conversations(name, "train")
    ]
    others = [text for name in ("banking77", "clinc150") for text, _ in labelled_requests(name)[1]]
    return config, talks, [*read_asides("train") * 2, *others]


def scripted(folder):
    """The same of an agent in `agents/`."""
    config = Config.from_file(folder / "agent.yaml")
    goals, talks, outside = {goal.name for goal in config.goals.items}, [], []
    for script in read_scripts(folder / "conversations.yaml"):
        talks.append([])
        for turn in script.turns:
            goal = next((name for name in (*turn.all, *turn.expect) if name in goals), None)
            is_plain = goal and turn.kind not in ("failed", "repeat", "anger", "return", "chat", "abandon")
            is_chat = turn.kind == "chat" and not goal
            talks[-1].append(
                (turn.user, goal, turn.assistant, KEEPS if is_plain else CHATS if is_chat else None)
            )
            outside += [turn.user] if turn.kind in ("oos", "kb") else []
    return config, talks, [*outside * 8, *read_asides("train")]


def retyped(text, rng):
    """The sets differ in their punctuation, which must not tell their turns apart."""
    bare = text.rstrip("?.! ")
    return bare if rng.random() < 0.4 else f"{bare}?" if ASKS.match(text) else text


def turns_with_cues(config, talks, outside, embeddings, share):
    """Each turn's cues, given the true task before it, with what it did and how much it counts."""
    rng, openings = random.Random(0), [turns[0][:2] for turns in talks if turns[0][3] == KEEPS]
    with trial_engine(config, embeddings) as engine:
        plugin = engine.plugin(GoalsPlugin)
        classify = plugin.classifying(SimpleNamespace(goal_probabilities=None, versions={}))

        if share == 1:  # some of these are requests for the agent's own goals
            outside = [text for text in outside if classify(text, engine.embedder.query(text))[0].none > 0.4]

        def row(text, reply, task, outcome, count):
            said = plugin.listener.hear(retyped(text, rng), None, classify)
            earlier = Exchange(None, None if rng.random() < UNREPORTED else reply, engine.embedder)
            cues = plugin.switch.cues(said, task, plugin.switch.last_reply(earlier, classify))
            return cues, KEEPS if outcome == CHATS else outcome, count * share

        for turns in talks:
            task = last = missed = None
            for text, goal, reply, outcome in turns:
                is_same = task is not None and goal == task.goal
                if task is not None and outcome is not None:
                    yield row(text, last, task, SWITCHES if outcome == KEEPS and not is_same else outcome, 1)
                    # In these sets people seldom break off, but in life they do.
                    if rng.random() < (drawn := min(1, 0.2 * share)):
                        # After an answer that asks nothing back, a task is often over.
                        more = 5 if task.answers == 1 and last and "?" not in last else 1
                        yield row(rng.choice(outside), last, task, LEAVES, more * ASIDES / drawn)
                        text, other = rng.choice(openings)
                        yield row(
                            text, last, task, KEEPS if other == task.goal else SWITCHES, more * ASIDES / drawn
                        )
                    if is_same and missed and rng.random() < drawn:
                        yield row(text, last, replace(missed, answers=task.answers), DRIFTED, MISSED / drawn)
                if outcome == KEEPS and not is_same:
                    heard = plugin.listener.hear(text, None, classify).belief
                    rival = next(name for name in heard.goals if name != goal)
                    missed = (
                        task if task and rng.random() < 0.7 else Task("", GoalBelief({rival: 1.0}), rival)
                    )
                if outcome == KEEPS:
                    task = Task("", GoalBelief({goal: 1.0}), goal, task.answers + 1 if is_same else 1)
                last = reply


def fit_switch(embeddings):
    sources = [*((public(name), 1) for name in SETS), *((scripted(f), 5) for f in sorted(SCRIPTED.iterdir()))]
    rows = [row for source, share in sources for row in turns_with_cues(*source, embeddings, share)]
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
    fitted = {"goals": fit_goals, "switch": fit_switch}[part](stored_embeddings())
    weights = json.loads(PATH.read_text()) | {"credit": CREDIT, part: fitted}
    cues_by_line = ",\n".join(f"    {json.dumps(cue)}: {values}" for cue, values in weights["switch"].items())
    head = f'  "credit": {json.dumps(CREDIT)},\n  "goals": {weights["goals"]}'
    PATH.write_text(f'{{\n{head},\n  "switch": {{\n{cues_by_line}\n  }}\n}}\n')


if __name__ == "__main__":
    main()
