"""`conation tasks predict` on real students' answers, and `conation hrv` on real recordings."""

import csv
import gzip
import json
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from sklearn.metrics import log_loss, roc_auc_score

from tests.benchmarks.support import DATA

TARGETS = {"assistments09": 0.775, "statics": 0.825}


def conation(*arguments):
    command = [Path(sys.executable).with_name("conation"), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def load(split, course):
    with gzip.open(DATA / "learners" / f"{split}.jsonl.gz") as file:
        learners = [learner for line in file if (learner := json.loads(line))["course"] == course]
    return [
        (learner["learner"], *answer)
        for learner in learners
        for answer in zip(learner["items"], learner["skills"], learner["correct"], strict=True)
    ]


def write(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("learner", "item", "skill", "correct"), *rows])
    return path


def predict(folder, rows):
    log, out = write(folder / "log.csv", rows), folder / "out.csv"
    conation("tasks", "predict", log, "--train", folder / "train.csv", "--out", out)
    with out.open() as file:
        return [float(row["p_correct"]) for row in csv.DictReader(file)]


def item_means(train, dev):
    overall, answers = sum(row[3] for row in train) / len(train), defaultdict(list)
    for _, item, _, correct in train:
        answers[item].append(correct)
    means = {item: (sum(seen) + 3 * overall) / (len(seen) + 3) for item, seen in answers.items()}
    return [means.get(row[1], overall) for row in dev]


def score_course(folder, course, target):
    train, dev = load("train", course), load("dev", course)
    write(folder / "train.csv", train)
    start = time.perf_counter()
    predicted = predict(folder, dev)
    seconds, truth, middle = time.perf_counter() - start, [row[3] for row in dev], len(dev) // 2
    changed = predict(folder, [*dev[:middle], *((*row[:3], 1 - row[3]) for row in dev[middle:])])
    print(
        f"{course}: AUC {roc_auc_score(truth, predicted):.4f} (target {target}, "
        f"item means {roc_auc_score(truth, item_means(train, dev)):.4f}), "
        f"log loss {log_loss(truth, predicted):.4f}; {len(train):,} + {len(dev):,} rows in {seconds:.1f} s; "
        f"unchanged up to the first changed answer: {changed[: middle + 1] == predicted[: middle + 1]}"
    )


def score_recordings(folder):
    for line in (DATA / "rr_intervals" / "dev.jsonl").read_text().splitlines():
        recording, path = json.loads(line), folder / "recording"
        path.write_bytes(recording["raw"].encode())
        raw, clean = (json.loads(conation("hrv", path, flag, "--json")) for flag in ("--no-clean", "--clean"))
        print(
            f"{recording['id']}: RMSSD {raw['rmssd_ms']:.4f} ms, off by "
            f"{abs(raw['rmssd_ms'] - recording['rmssd_uncleaned_ms']):.1e} (target 0.01); "
            f"cleaned {clean['rmssd_ms']:.2f} without {clean['artefacts']} of {clean['intervals']}"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        for course, target in TARGETS.items():
            score_course(Path(name), course, target)
        score_recordings(Path(name))
