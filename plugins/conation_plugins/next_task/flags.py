"""Safety flags. None is ever dropped, and one that cannot be understood stops all tasks."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from conation_plugins.next_task.learner import Data, Learner
from conation_plugins.next_task.settings import (
    MAX_LABEL,
    SUICIDAL_IDEATION,
    SafetyRules,
    conditions_in,
)

UNREADABLE = "unreadable_flag"
"""Stands for a flag that was given as something other than a name."""
MAX_UNKNOWN = 100


class Alert(Data):
    """What a handler is told when flags are raised."""

    learner: str
    tenant: str
    flags: list[str]
    """The new ones."""
    tasks_stopped: bool


def salvage(stated: object) -> list[str]:
    """The flags in an argument that has not been checked, or that was refused."""
    if isinstance(stated, Mapping):
        stated = [name for name, raised in stated.items() if raised]
    found: set[str] = set()
    for item in stated if isinstance(stated, list | tuple | set | frozenset) else [stated]:
        if isinstance(item, str):
            found.update(name[:MAX_LABEL] for name in conditions_in(item))
        elif item:
            found.add(UNREADABLE)
    return sorted(found)


def raise_flags(learner: Learner, flags: Iterable[str], known: Collection[str]) -> None:
    """Unknown flags past the limit add nothing, as the others already stop all tasks."""
    held = dict.fromkeys([*learner.flags, *flags])
    unknown = [flag for flag in held if flag not in known]
    learner.flags = sorted(held.keys() - set(unknown[MAX_UNKNOWN:]).difference(learner.flags))


def stopping(flags: Iterable[str], known: Collection[str], rules: SafetyRules) -> list[str]:
    """The flags under which no task is given. An unknown one may mean the worst, so it is among them."""
    return [
        flag
        for flag in flags
        if flag == SUICIDAL_IDEATION or flag not in known or any(part in flag for part in rules.grave_flags)
    ]
