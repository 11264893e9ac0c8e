import gzip
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from conation import Engine
from conation_plugins.next_task import NextTaskPlugin
from conation_plugins.next_task.report import render
from tests.plugins.next_task.support import TASKS, Clock

FOLDER = Path(__file__).with_name("format_1")


def within(old, new):
    """Whether all that was there is still there."""
    if isinstance(old, dict):
        return all(within(value, new[key]) for key, value in old.items())
    if isinstance(old, list):
        return len(old) == len(new) and all(map(within, old, new))
    return new == (pytest.approx(old) if isinstance(old, float) else old)


def test_learners_stored_in_format_1_open_whole_and_carry_on(tmp_path, embedder):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(gzip.decompress((FOLDER / "learners.sql.gz").read_bytes()).decode())
    config = {"database": f"sqlite:///{tmp_path}/old.db", "plugins": {"next_task": {"tasks": TASKS}}}
    clock = Clock()
    clock.now += 60
    with Engine(config, embedder=embedder, clock=clock) as engine:
        tasks = engine.plugin(NextTaskPlugin)
        for user, old in json.loads((FOLDER / "expected.json").read_text()).items():
            summary = tasks.summary(user=user)
            new = summary.model_dump(mode="json")
            new["decisions"] = new["decisions"][-1:]
            for each in (old, new):  # its default has been reworded
                del each["audit"]["rules"]["crisis_protocol"]
            assert within(old, new)
            assert user in render(summary)
        assert [entry.learner for entry in tasks.roster().learners] == ["cy", "bob"]
        assert tasks.next_task(user="cy").status == "crisis_protocol"
        assert tasks.next_task(user="bob").forbidden.keys() == {"refusals", "contraindication"}
        tasks.respond("incorrect", user="ann", decision="open")
        progress = tasks.respond("correct", user="ann", amend=True)
        assert sum(axis.attempts for axis in progress.axes.values()) == 106
        assert tasks.fit()
        clock.now += 730 * 86_400
        assert tasks.progress(user="ann").axes["reading"].review_due
        assert tasks.audit().violations == []
