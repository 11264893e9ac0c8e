"""Chooses what a learner should do next. It supports a decision, and makes no clinical claim.

Every engine imports this package, so all but the plugin's class is loaded on first use.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from conation_plugins.next_task.plugin import NextTaskPlugin

__all__ = [
    "Alert",
    "Audit",
    "NextTaskPlugin",
    "Pattern",
    "Progress",
    "Roster",
    "Standing",
    "Summary",
    "TaskDecision",
    "Today",
]

if TYPE_CHECKING:
    from conation_plugins.next_task import audit as audit
    from conation_plugins.next_task import calibration as calibration
    from conation_plugins.next_task import flags as flags
    from conation_plugins.next_task import ledger as ledger
    from conation_plugins.next_task import outcomes as outcomes
    from conation_plugins.next_task import portal as portal
    from conation_plugins.next_task import prose as prose
    from conation_plugins.next_task import records as records
    from conation_plugins.next_task import roster as roster
    from conation_plugins.next_task import settings as settings
    from conation_plugins.next_task import setup as setup
    from conation_plugins.next_task import wording as wording
    from conation_plugins.next_task.records import (
        Alert,
        Audit,
        Pattern,
        Progress,
        Roster,
        Standing,
        Summary,
        TaskDecision,
        Today,
    )
else:

    def __getattr__(name):
        if name in __all__:
            return getattr(import_module(f"{__name__}.records"), name)
        if not name.startswith("_") and find_spec(f"{__name__}.{name}"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
