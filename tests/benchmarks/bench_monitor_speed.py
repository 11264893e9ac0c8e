"""How fast the monitor updates, reflects and streams, and whether a file's length costs memory."""

import logging
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from fastapi.testclient import TestClient

from conation import Engine
from conation_plugins.monitor import MonitorPlugin, Vote
from conation_plugins.monitor.hypotheses import update
from conation_server.app import create_app
from tests.benchmarks.support import time_calls
from tests.plugins.monitor.support import noise, readings

SIGNALS = [f"s{n}" for n in range(8)]


def faulty(rows, signals):
    """Signals, one of them drifting, with a fault in a fifth of the rows."""
    values, row = noise(rows, signals), np.arange(rows)
    values[:, 0] += 5 * (row % 2000 >= 1600)
    values[:, 1] += 20 * np.sin(row / 500)
    return values


def stream_file(folder, rows, signals):
    """Seconds, CPU seconds and peak megabytes of the whole command, start-up included."""
    path = Path(folder, "in.csv")
    block = [",".join(f"{x:.5f}" for x in row) for row in faulty(22_000, signals)]
    with open(path, "w") as file:
        print("time", *(f"s{n}" for n in range(signals)), sep=",", file=file)
        for start in range(0, rows, 10_000):
            times = (np.datetime64("2026-01-01T00:00:00") + np.arange(start, start + 10_000)).astype(str)
            file.writelines(f"{at},{block[n % len(block)]}\n" for n, at in enumerate(times, start))
    command = [Path(sys.executable).with_name("conation"), "monitor", path, "--baseline-rows", "400"]
    start = time.perf_counter()
    process = subprocess.Popen(
        [*command, "--out", Path(folder, "out.csv")], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"conation monitor ended with status {status}")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def through_engine(folder, count):
    """Median milliseconds of each call, with `count` hypotheses and a SQLite file."""
    beliefs, bonus = np.full(count, 1 / count), np.full(count, 0.25)
    updates = time_calls(lambda s: update(beliefs, s, bonus, 1.2, 1e-6), np.abs(noise(300, count))[:, None])
    expects = [{"s2": {"mean": mean, "sd": 1}} for mean in np.linspace(-5, 5, count).tolist()]
    hypotheses = [{"name": f"h{n}", "expects": e, "action": f"a{n % 3}"} for n, e in enumerate(expects)]
    settings = {"hypotheses": hypotheses, "baseline_rows": 400}
    with Engine({"database": f"sqlite:///{folder}/{count}.db", "plugins": {"monitor": settings}}) as engine:
        monitor, values = engine.plugin(MonitorPlugin), faulty(4400, len(SIGNALS))
        values[:, 2] += 3 * np.sin(np.arange(len(values)) / 10)
        rows = readings(values, SIGNALS)
        episodes = [advice.episode for advice in monitor.observe_many(rows[:1000]) if advice.changed]
        for number, episode in enumerate(episodes[:50]):  # enough to train the gate
            monitor.outcome(episode, success=number % 2 == 0)
        batches = time_calls(
            lambda start: monitor.observe_many(rows[start : start + 1000], explain=False), (1000, 2000, 3000)
        )
        monitor.add_module("rival", lambda *_: Vote("a0", 0.2))
        singles = time_calls(lambda row: monitor.observe(**row), rows[4000:4200])
        with TestClient(create_app(engine), base_url="http://localhost") as client:
            posts = time_calls(
                lambda row: client.post("/observe", json=row).raise_for_status(), rows[4200:4300]
            )
        reflections = []
        for row in rows[4300:]:
            if not monitor.observe(**row).reflection:  # else a second one would have nothing to do
                reflections += [*time_calls(lambda _: monitor.reflect(), [None])]
        report = monitor.reflect()
        if (report.revoted, report.replayed) < (100, 50):
            raise RuntimeError(f"The reflection was not a full one: {report}")
    return map(np.median, (updates, reflections, singles, posts, batches))


def main():
    logging.getLogger("conation.monitor").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        # First, while this process is small: a child's peak memory starts at its parent's.
        print("| Rows | Signals | Rows a second | Rows a CPU second | Peak MB |\n|---|---|---|---|---|")
        for rows, signals in ((50_000, 8), (500_000, 8), (50_000, 80)):
            wall, cpu, megabytes = stream_file(folder, rows, signals)
            print(f"| {rows:,} | {signals} | {rows / wall:,.0f} | {rows / cpu:,.0f} | {megabytes:.0f} |")
        calls = "Belief update | `reflect` | `observe` | `POST /observe` | `observe_many`, 1,000 rows"
        print(f"\n| Hypotheses | {calls} | Peak MB |\n|---|---|---|---|---|---|---|")
        for count in (5, 1000, 10_000):
            cells = " | ".join(f"{ms:.{3 if ms < 0.5 else 1}f} ms" for ms in through_engine(folder, count))
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(f"| {count:,} | {cells} | {megabytes:.0f} |", flush=True)


if __name__ == "__main__":
    main()
