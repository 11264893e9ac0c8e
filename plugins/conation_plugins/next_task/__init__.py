"""Chooses what a learner should do next. It supports a decision, and makes no clinical claim.

Every engine imports this package, so all but the plugin's class is loaded on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from conation_plugins.next_task.plugin import NextTaskPlugin

__all__ = ["Alert", "Audit", "NextTaskPlugin", "Pattern", "Progress", "Standing", "Summary", "TaskDecision"]

if TYPE_CHECKING:
    from conation_plugins.next_task import audit as audit
    from conation_plugins.next_task import calibration as calibration
    from conation_plugins.next_task import flags as flags
    from conation_plugins.next_task import ledger as ledger
    from conation_plugins.next_task import records as records
    from conation_plugins.next_task import settings as settings
    from conation_plugins.next_task import setup as setup
    from conation_plugins.next_task.records import (
        Alert,
        Audit,
        Pattern,
        Progress,
        Standing,
        Summary,
        TaskDecision,
    )
else:

    def __getattr__(name):
        if name in __all__:
            return getattr(import_module(f"{__name__}.records"), name)
        if name in ("audit", "calibration", "flags", "ledger", "records", "settings", "setup"):
            return import_module(f"{__name__}.{name}")
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
