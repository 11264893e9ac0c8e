"""Generated streams, and a monitor without an engine."""

import numpy as np

from conation.config import Config
from conation_plugins.monitor import reports
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.settings import MonitorSettings
from conation_plugins.monitor.state import MonitorModel
from conation_plugins.monitor.stream import Stream

SIGNALS = ["flow", "pressure", "heat"]
PUMP = {
    "baseline_rows": 200,
    "hypotheses": [
        {"name": "blocked", "expects": {"flow": "low"}, "action": "clear"},
        {"name": "surging", "expects": {"pressure": "high"}, "action": "vent"},
    ],
}
REGIMES = {
    "hypotheses": [
        {"name": "cold", "expects": {"x": {"mean": 0, "sd": 1}}, "action": "heat"},
        {"name": "hot", "expects": {"x": {"mean": 6, "sd": 1}}, "action": "cool"},
    ]
}


def noise(rows, signals=3, seed=0):
    return np.random.default_rng(seed).normal(size=(rows, signals))


def eventful(rows=900):
    """A drift, two faults and gaps."""
    values = noise(rows)
    values[:, 2] += 0.02 * np.arange(rows)
    values[300:420, 0] -= 6
    values[600:700, 1] += 15
    values[np.random.default_rng(1).random(values.shape) < 0.03] = np.nan
    return values


def readings(values, signals=SIGNALS):
    return [
        {"values": dict(zip(signals, row, strict=True)), "at": n} for n, row in enumerate(values.tolist())
    ]


def make_stream(settings=None, **parts):
    return Stream.begin("s", MonitorModel(MonitorSettings(**(settings or {})), Config(), None, **parts))


def status(stream):
    return reports.status(stream, 0)


def feed(stream, values, signals=None, **options):
    values = np.asarray(values, dtype=float).reshape(len(values), -1)
    signals = signals or (["x"] if values.shape[1] == 1 else SIGNALS)
    return stream.observe(
        Batch(signals, values, stream.state.rows + np.arange(len(values), dtype=float)), **options
    )
