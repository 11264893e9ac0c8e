"""The monitor: hypotheses, arbitration and reflection for streams of observations."""

from conation.voting.arbiter import Vote
from conation_plugins.monitor.advice import (
    Advice,
    Alarm,
    Cause,
    Experiment,
    HandlerFailure,
    Precedent,
    Reflection,
    Sample,
    Status,
    StreamSummary,
    Timeline,
)
from conation_plugins.monitor.plugin import MonitorPlugin
from conation_plugins.monitor.settings import Hypothesis

__all__ = [
    "Advice",
    "Alarm",
    "Cause",
    "Experiment",
    "HandlerFailure",
    "Hypothesis",
    "MonitorPlugin",
    "Precedent",
    "Reflection",
    "Sample",
    "Status",
    "StreamSummary",
    "Timeline",
    "Vote",
]
