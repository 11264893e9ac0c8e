"""Run under commit 9748a29, in this folder, to write learners.sql.gz and expected.json."""

import gzip
import json
import sqlite3
from pathlib import Path
from tempfile import TemporaryDirectory

from conation import Engine
from conation_plugins.next_task import NextTaskPlugin
from tests.plugins.next_task.support import TASKS, Clock

with TemporaryDirectory() as folder:
    config = {"database": f"sqlite:///{folder}/old.db", "plugins": {"next_task": {"tasks": TASKS}}}
    with Engine(config, clock=Clock()) as engine:
        tasks = engine.plugin(NextTaskPlugin)
        tasks.set_rules(by="sam", min_rmssd_ms=18)
        tasks.update_learner(user="ann", goal={"reading": 2, "writing": 1}, age=38, by="sam")
        for turn in range(105):
            tasks.next_task(user="ann", rmssd_ms=45, load=0)
            tasks.respond("correct" if turn % 3 else "incorrect", user="ann")
        tasks.fit()
        tasks.next_task(user="ann", key="open")
        for _ in range(2):
            tasks.next_task(user="bob", flags=["trauma"])
            tasks.respond("refused", user="bob")
        tasks.next_task(user="bob")
        tasks.next_task(user="cy", flags=["suicidal_ideation"])
        expected = {user: tasks.summary(user=user).model_dump(mode="json") for user in tasks.learners()}
    for summary in expected.values():
        summary["decisions"] = summary["decisions"][-1:]
    Path("expected.json").write_text(json.dumps(expected) + "\n")
    dump = "\n".join(sqlite3.connect(f"{folder}/old.db").iterdump())
    Path("learners.sql.gz").write_bytes(gzip.compress(dump.encode(), mtime=0))
