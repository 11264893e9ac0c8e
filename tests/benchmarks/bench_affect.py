"""The appraisal against people's ratings on EmoBank, and frustration in scripted and in real conversations."""

import csv
import gzip
import json
from pathlib import Path

import numpy as np
from sklearn.metrics import roc_auc_score

from conation import Engine
from conation.tables import read_yaml
from conation_plugins.homeostasis import HomeostasisPlugin
from tests.benchmarks.stored_embeddings import stored_embeddings
from tests.benchmarks.support import DATA

SCRIPTS = Path(__file__).with_name("scripted_conversations.yaml")
FITTED_ON_EMOBANK = {"valence": 0.64, "arousal": 0.48, "dominance": 0.29}


def interval(statistic, *columns):
    columns = [np.asarray(column) for column in columns]
    samples = np.random.default_rng(0).integers(len(columns[0]), size=(500, len(columns[0])))
    low, high = np.nanquantile(
        [statistic(*(column[rows] for column in columns)) for rows in samples], [0.025, 0.975]
    )
    return f"{statistic(*columns):.2f} [{low:.2f}, {high:.2f}]"


def star_dialogues():
    with gzip.open(DATA / "star" / "dev.jsonl.gz", "rt", encoding="utf-8") as lines:
        return [dialogue for dialogue in map(json.loads, lines) if not dialogue["multi_task"]]


def emobank(appraise):
    with gzip.open(DATA / "emobank" / "dev.csv.gz", "rt", encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    appraisals = [appraise(row["text"]) for row in rows]
    print(f"EmoBank dev, {len(rows)} sentences: Pearson's r, with nothing fitted on EmoBank")
    for part, reference in FITTED_ON_EMOBANK.items():
        ours, theirs = [getattr(a, part) for a in appraisals], [float(row[part]) for row in rows]
        correlation = interval(lambda a, b: np.corrcoef(a, b)[0, 1], ours, theirs)
        print(f"  {part:10} {correlation}   (a ridge fitted on its train rows: {reference})")


def scripted(engine):
    turns, calming = [], engine.plugin(HomeostasisPlugin).appraiser.wording.calming
    for number, script in enumerate(read_yaml(SCRIPTS)["frustration"]["test"]):
        for line in script:
            decision = engine.settle(
                engine.decide(line.removeprefix("! "), session=f"s{number}", user=f"u{number}")
            )
            turns.append((line.startswith("! "), calming in decision.guidance.instructions))
    frustrated, noticed = np.array(turns).T
    print("Scripted conversations (model-written and model-labelled), through the engine")
    print(f"  frustrated turns noticed {noticed[frustrated].sum()} of {frustrated.sum()}")
    print(f"  other turns flagged      {noticed[~frustrated].sum()} of {(~frustrated).sum()}")


def real(appraise):
    dialogues = [dialogue for dialogue in star_dialogues() if dialogue["user_annoyed"] is not None]
    annoyed = [dialogue["user_annoyed"] for dialogue in dialogues]
    peaks = [
        max(appraise(e["text"]).frustration for e in d["events"] if e["role"] == "user") for d in dialogues
    ]
    print(f"STAR dev, {len(dialogues)} dialogues, {sum(annoyed)} marked as having an annoyed user")
    print(f"  AUC of a dialogue's highest frustration {interval(roc_auc_score, annoyed, peaks)}")
    with open(DATA / "intents" / "banking77" / "dev.csv", encoding="utf-8", newline="") as file:
        tones = [appraise(row["text"]) for row in csv.DictReader(file)]
    frustrated, urgent = np.mean([(tone.frustration > 0.5, tone.urgency > 0.5) for tone in tones], axis=0)
    print(
        f"banking77 dev, {len(tones)} opening requests: {frustrated:.1%} read as frustrated, {urgent:.1%} as urgent"
    )


def main():
    with Engine({"database": "sqlite://"}, embedder=stored_embeddings()) as engine:

        def appraise(text):
            return engine.plugin(HomeostasisPlugin).appraiser(text, engine.embedder.query(text))

        emobank(appraise)
        scripted(engine)
        real(appraise)


if __name__ == "__main__":
    main()
