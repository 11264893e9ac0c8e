"""Writes first_release.json.xz. Run it with the packages of commit 9748a29 on the path."""

import json
import lzma
import sqlite3
import sys
import tempfile
from dataclasses import asdict

import numpy as np

from conation import Engine
from conation_plugins.monitor import MonitorPlugin

SETTINGS = {
    "baseline_rows": 100,
    "hypotheses": [
        {"name": "blocked", "expects": {"flow": "low"}, "action": "clear"},
        {"name": "storage", "examples": ["the disk is full"], "action": "clean"},
    ],
}
rng = np.random.default_rng(0)


def rows(count, shift=0):
    return [
        {"values": {"flow": x + shift, "heat": y}} for x, y in rng.normal(size=(count, 2)).round(3).tolist()
    ]


with (
    tempfile.TemporaryDirectory() as folder,
    Engine({"database": f"sqlite:///{folder}/old.db", "plugins": {"monitor": SETTINGS}}) as engine,
):
    monitor = engine.plugin(MonitorPlugin)
    monitor.observe_many(rows(40), stream="learning")
    monitor.observe(text="out of disk space", stream="log")
    for stream in ("settled", "judged"):
        monitor.observe_many(rows(150), stream=stream)
    monitor.outcome(
        monitor.observe_many(rows(30, -5), stream="settled")[-1].episode,
        success=False,
        action="wait",
        stream="settled",
    )
    for number in range(41):  # enough outcomes to train the commit gate
        episode = monitor.observe_many(rows(25, -5), stream="judged")[-1].episode
        monitor.observe_many(rows(40), stream="judged")
        monitor.outcome(episode, success=number % 2 == 0, stream="judged")
    later = {
        "learning": rows(90),
        "log": [{"text": "no disk space left"}],
        "settled": rows(30, -5),
        "judged": rows(50),
    }
    statuses = {stream: asdict(monitor.status(stream=stream)) for stream in later}
    sql = "\n".join(sqlite3.connect(f"{folder}/old.db").iterdump())
    advice = {
        stream: [
            (a.row, a.action, a.alarm, a.settled, [p.episode for p in a.similar])
            for a in monitor.observe_many(more, stream=stream)
        ]
        for stream, more in later.items()
    }
with lzma.open(sys.argv[1], "wt") as file:
    json.dump(
        {"settings": SETTINGS, "sql": sql, "statuses": statuses, "later": later, "advice": advice}, file
    )
