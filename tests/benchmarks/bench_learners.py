"""`conation tasks predict` on real students' answers, and `conation hrv` on real recordings."""

import csv
import gzip
import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from sklearn.metrics import log_loss, roc_auc_score

from tests.benchmarks.support import DATA

COURSES = ("assistments09", "statics")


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


def score_course(folder, course):
    train, dev = load("train", course), load("dev", course)
    write(folder / "train.csv", train)
    predicted = predict(folder, dev)
    truth, middle = [row[3] for row in dev], len(dev) // 2
    changed = predict(folder, [*dev[:middle], *((*row[:3], 1 - row[3]) for row in dev[middle:])])
    print(
        f"| {course} | {len(train):,} + {len(dev):,} | {roc_auc_score(truth, predicted):.3f} "
        f"| {roc_auc_score(truth, item_means(train, dev)):.3f} | {log_loss(truth, predicted):.3f} "
        f"| {'yes' if changed[: middle + 1] == predicted[: middle + 1] else 'NO'} |"
    )


def score_recordings(folder):
    for line in (DATA / "rr_intervals" / "dev.jsonl").read_text().splitlines():
        recording, path = json.loads(line), folder / "recording"
        path.write_bytes(recording["raw"].encode())
        raw, clean = (json.loads(conation("hrv", path, flag, "--json")) for flag in ("--no-clean", "--clean"))
        print(
            f"| {recording['id']} | {recording['format']} | {raw['intervals']:,} | {raw['rmssd_ms']:.2f} "
            f"| {abs(raw['rmssd_ms'] - recording['rmssd_uncleaned_ms']):.5f} "
            f"| {clean['rmssd_ms']:.2f} | {clean['artefacts']} |"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        print("| Course | Rows fitted + scored | AUC | Item means' AUC | Log loss | Blind to later answers |")
        print("|---" * 6 + "|")
        for course in COURSES:
            score_course(Path(name), course)
        print("\n| Recording | Format | Intervals | RMSSD, ms | Off by | Cleaned | Artefacts |")
        print("|---" * 7 + "|")
        score_recordings(Path(name))
