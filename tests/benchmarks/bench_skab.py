"""Fault detection on SKAB (waico/SKAB, GPL-3.0), through the monitor's default settings.

Each run's first 400 rows are the baseline, and the rest are scored. Cut-offs are chosen on train.
"""

import csv
import gzip
from collections import defaultdict

import numpy as np

from tests.benchmarks.support import DATA
from tests.plugins.monitor.support import feed, make_stream

BASELINE = 400
WINDOW = 10
LABELS = ("run", "step", "time", "anomaly", "changepoint")
NOT_TEMPERATURES = [0, 1, 2, 3, 6, 7]


def load(split):
    """Each run's signals and labels."""
    runs = defaultdict(list)
    with gzip.open(DATA / "skab" / f"{split}.csv.gz", "rt") as file:
        for row in csv.DictReader(file):
            runs[row["run"]].append([*(float(row[c]) for c in row if c not in LABELS), float(row["anomaly"])])
    return [(table[:, :-1], table[:, -1] > 0) for table in map(np.array, runs.values())]


def monitor(values):
    names = [f"signal {n}" for n in range(values.shape[1])]
    advice = feed(make_stream({"baseline_rows": BASELINE}), values, names, explain=False)
    return np.array([item.alarm for item in advice])[BASELINE:]


def mahalanobis(values):
    """The peer: the distance of 10-row means from those of the baseline."""
    means = np.lib.stride_tricks.sliding_window_view(values, WINDOW, axis=0).mean(axis=2)
    normal, later = np.split(means, [BASELINE - WINDOW + 1])
    scores = (later - normal.mean(axis=0)) / normal.std(axis=0)
    return np.sqrt(np.vecdot(scores @ np.linalg.pinv(np.corrcoef(normal.T)), scores))


def figures(detect, runs):
    """F1 and the share of normal rows in alarm, pooled over the runs that hold a fault."""
    faulty = [(values, labels) for values, labels in runs if labels.any()]
    alarms = np.concatenate([detect(values) for values, _ in faulty])
    truth = np.concatenate([labels[BASELINE:] for _, labels in faulty])
    return 2 * (alarms & truth).sum() / (alarms.sum() + truth.sum()), alarms[~truth].mean()


def stretched(runs):
    """Alarm shares: of runs cut 20 rows before their fault and repeated; of caught faults made ten times longer."""
    quiet, lasting = [], []
    for values, labels in runs:
        start, length = int(labels.argmax()), int(labels.sum())
        if start < BASELINE + 40:
            continue
        normal = values[: start - 20]
        quiet += [
            monitor(np.vstack([normal, *[part] * 5])).mean()
            for part in (normal, normal[BASELINE:], normal[::-1])
        ]
        if monitor(values)[labels[BASELINE:]].mean() > 0.5:
            middle = values[start + length // 4 : start + 3 * length // 4]
            longer = np.vstack([values[: start + length // 4], *[middle] * 20])
            lasting.append(monitor(longer)[-5 * len(middle) :].mean())
    return quiet, lasting


def peers(name, columns, train):
    """The distance over some columns, cut where train gives the best F1, and the best within 13.5%."""

    def above(cut):
        return lambda values: mahalanobis(values[:, columns]) > cut

    tried = {cut: figures(above(cut), train) for cut in np.arange(3, 60, 0.5)}
    best = max(tried, key=lambda cut: tried[cut][0])
    careful = max((cut for cut in tried if tried[cut][1] <= 0.135), key=lambda cut: tried[cut][0])
    return {f"{name}, cut for F1": above(best), f"{name}, cut for 13.5% false alarms": above(careful)}


def main():
    train, dev = load("train"), load("dev")
    detectors = {
        "Monitor": monitor,
        **peers("Mahalanobis", slice(None), train),
        **peers("Mahalanobis without the temperatures", NOT_TEMPERATURES, train),
        "Always alarm": lambda values: np.ones(len(values) - BASELINE, dtype=bool),
    }
    print("| Detector | Train F1 | Train false alarms | Dev F1 | Dev false alarms |\n|---|---|---|---|---|")
    for name, detect in detectors.items():
        print(
            "| {} | {:.3f} | {:.1%} | {:.3f} | {:.1%} |".format(
                name, *figures(detect, train), *figures(detect, dev)
            )
        )

    print("\n| Rows in alarm | Streams | Mean | Worst stream |\n|---|---|---|---|")
    for split, runs in (("train", train), ("dev", dev)):
        quiet, lasting = stretched(runs)
        cases = {
            "Cut before the fault and extended": (quiet, max),
            "End of a fault ten times as long": (lasting, min),
        }
        if healthy := [monitor(values).mean() for values, labels in runs if not labels.any()]:
            cases["Run with no fault"] = healthy, max
        for name, (shares, worst) in cases.items():
            print(f"| {name}, {split} | {len(shares)} | {np.mean(shares):.1%} | {worst(shares):.1%} |")


if __name__ == "__main__":
    main()
