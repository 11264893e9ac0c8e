"""Keeping objects usable in a forked process, which has its parent's memory and none of its threads."""

from __future__ import annotations

import os
import threading
from typing import Protocol
from weakref import WeakKeyDictionary


class Forkable(Protocol):
    def before_fork(self) -> None:
        """Come to rest, so that the child inherits no lock that is held and nothing half done."""

    def after_fork(self, *, in_child: bool) -> None: ...


_watched: WeakKeyDictionary[Forkable, None] = WeakKeyDictionary()
_resting: list[Forkable] = []
_forking = threading.Lock()


def watch_forks(forkable: Forkable) -> None:
    """Call an object around each fork for as long as it lives. The newest object comes to rest first."""
    _watched[forkable] = None


def _before() -> None:
    _forking.acquire()
    for reference in reversed(_watched.keyrefs()):
        if (forkable := reference()) is not None:
            forkable.before_fork()
            _resting.append(forkable)


def _after(*, in_child: bool) -> None:
    while _resting:
        _resting.pop().after_fork(in_child=in_child)
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before,
        after_in_parent=lambda: _after(in_child=False),
        after_in_child=lambda: _after(in_child=True),
    )
