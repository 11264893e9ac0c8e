"""The monitor: hypotheses, arbitration and reflection for streams of observations."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Advice", "MonitorPlugin", "Sample", "Vote"]

if TYPE_CHECKING:
    from conation_plugins.monitor.advice import Advice, Sample, Vote
    from conation_plugins.monitor.plugin import MonitorPlugin
else:

    def __getattr__(name):  # on demand, so that `conation --help` can list the commands without NumPy
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'plugin' if name == 'MonitorPlugin' else 'advice'}"), name)
