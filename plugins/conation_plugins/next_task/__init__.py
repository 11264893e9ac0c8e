"""Chooses what a learner should do next. It supports a decision, and makes no clinical claim."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = ["Alert", "NextTaskPlugin", "Progress", "TaskDecision"]

if TYPE_CHECKING:
    from conation_plugins.next_task.decisions import TaskDecision
    from conation_plugins.next_task.flags import Alert
    from conation_plugins.next_task.plugin import NextTaskPlugin
    from conation_plugins.next_task.progress import Progress
else:

    def __getattr__(name):  # on demand, so that `conation --help` can list the commands without NumPy
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{'plugin' if name == 'NextTaskPlugin' else 'calls'}"), name)
