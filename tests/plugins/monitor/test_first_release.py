"""Streams that the first release stored open whole, and go on as they would have there."""

import json
import lzma
import sqlite3
from contextlib import closing
from dataclasses import asdict
from pathlib import Path

import pytest

from conation import Engine
from conation_plugins.monitor import MonitorPlugin

OLD = json.loads(lzma.decompress(Path(__file__).with_name("first_release.json.xz").read_bytes()))


def within(old, new):
    """The new value, cut down to the fields that the old one had."""
    if isinstance(old, dict):
        return {key: within(old[key], new[key]) for key in old}
    return [within(*pair) for pair in zip(old, new, strict=True)] if isinstance(old, list) else new


@pytest.mark.parametrize("stream", OLD["later"])
def test_a_stream_opens_whole_and_goes_on(stream, tmp_path, embedder):
    with closing(sqlite3.connect(tmp_path / "old.db")) as connection:
        connection.executescript(OLD["sql"])
    config = {"database": f"sqlite:///{tmp_path}/old.db", "plugins": {"monitor": OLD["settings"]}}
    with Engine(config, embedder=embedder) as engine:
        monitor, old = engine.plugin(MonitorPlugin), OLD["statuses"][stream]
        assert within(old, asdict(monitor.status(stream=stream))) == old
        assert [each.stream for each in monitor.streams()] == sorted(OLD["later"])
        assert len(monitor.timeline(stream=stream).rows) == sum(old["episodes"].values())
        advice = monitor.observe_many(OLD["later"][stream], stream=stream)
    found = [[a.row, a.action, a.alarm, a.settled, [past.episode for past in a.similar]] for a in advice]
    assert found == OLD["advice"][stream]
