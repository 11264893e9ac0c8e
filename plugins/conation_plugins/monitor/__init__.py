"""The monitor: hypotheses, arbitration and reflection for streams of observations."""

from conation.voting.arbiter import Vote
from conation_plugins.monitor.advice import Advice, Cause, Precedent, Reading, Reflection, Status
from conation_plugins.monitor.plugin import MonitorPlugin
from conation_plugins.monitor.settings import Hypothesis

__all__ = [
    "Advice",
    "Cause",
    "Hypothesis",
    "MonitorPlugin",
    "Precedent",
    "Reading",
    "Reflection",
    "Status",
    "Vote",
]
