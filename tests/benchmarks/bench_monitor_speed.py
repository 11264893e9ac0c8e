"""How fast the monitor updates, reflects and streams, and whether a file's length costs memory."""

import logging
import os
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


def faulty(rows):
    """Eight signals, one of them drifting, with a fault in a fifth of the rows."""
    values, row = noise(rows, 8), np.arange(rows)
    values[:, 0] += 5 * (row % 2000 >= 1600)
    values[:, 1] += 20 * np.sin(row / 500)
    return values


def show(name, times, target=""):
    print(f"{name:76} {np.median(times):8.3f} ms   {target}")


def stream_file(folder, rows):
    """Seconds and peak megabytes of the whole command, start-up included."""
    path, block = Path(folder, "in.csv"), [",".join(f"{x:.5f}" for x in row) for row in faulty(22_000)]
    with open(path, "w") as file:
        print("time", *SIGNALS, sep=",", file=file)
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


def through_engine(count):
    expects = [{"s2": {"mean": mean, "sd": 1}} for mean in np.linspace(-5, 5, count).tolist()]
    hypotheses = [{"name": f"h{n}", "expects": e, "action": f"a{n % 3}"} for n, e in enumerate(expects)]
    settings = {"hypotheses": hypotheses, "baseline_rows": 400}
    with Engine({"database": "sqlite://", "plugins": {"monitor": settings}}) as engine:
        monitor, values = engine.plugin(MonitorPlugin), faulty(10_700)
        values[:, 2] += 3 * np.sin(np.arange(len(values)) / 10)
        rows = readings(values, SIGNALS)
        episodes = [advice.episode for advice in monitor.observe_many(rows[:1000]) if advice.changed]
        for number, episode in enumerate(episodes[:50]):  # enough to train the gate
            monitor.outcome(episode, success=number % 2 == 0)
        batch = time_calls(
            lambda start: monitor.observe_many(rows[start : start + 1000], explain=False),
            range(1000, 10_000, 1000),
        )
        show(f"observe_many, 1,000 rows, {count:,} hypotheses, SQLite", batch)
        monitor.add_module("rival", lambda *_: Vote("a0", 0.2))
        show(
            f"observe, {count:,} hypotheses, SQLite",
            time_calls(lambda row: monitor.observe(**row), rows[10_000:10_500]),
        )
        client = TestClient(create_app(engine), base_url="http://localhost")
        with client:
            posts = time_calls(
                lambda row: client.post("/observe", json=row).raise_for_status(), rows[10_500:10_600]
            )
        show(f"POST /observe in process, {count:,} hypotheses, SQLite", posts)
        times = []
        for row in rows[10_600:]:
            monitor.observe(**row)
            start = time.perf_counter()
            report = monitor.reflect()
            if report.trigger == "request":
                times.append((time.perf_counter() - start) * 1e3)
        what = f"reflect ({report.revoted} revoted, {report.replayed} replayed), {count:,} hypotheses, SQLite"
        show(what + (", trained gate" if "archived" in monitor.status().episodes else ""), times, "target 25")


def main():
    logging.getLogger("conation.monitor").setLevel(logging.ERROR)
    # First, while this process is small: a child's peak memory starts at its parent's.
    with tempfile.TemporaryDirectory() as folder:
        for rows in (50_000, 500_000):
            wall, cpu, megabytes = stream_file(folder, rows)
            print(
                f"conation monitor, {rows:,} rows of 8 signals: {rows / wall:,.0f} rows/s "
                f"({rows / cpu:,.0f} by CPU time; target 20,000), peak {megabytes:.0f} MB"
            )
    beliefs, bonus, surprises = np.full(1000, 1e-3), np.full(1000, 0.25), np.abs(noise(2000, 1000))[:, None]
    show(
        "update of 1,000 hypotheses",
        time_calls(lambda s: update(beliefs, s, bonus, 1.2, 1e-6), surprises),
        "target 0.1",
    )
    for count in (5, 1000):
        through_engine(count)


if __name__ == "__main__":
    main()
