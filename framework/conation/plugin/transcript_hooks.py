"""The hooks that are shown whole transcripts. They may read, wait and call out, and may be `async def`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from conation.decision import Decision
from conation.events import Event
from conation.plugin.hooks import hookspec
from conation.plugin.proposals import LookUp


class TranscriptHooks:
    @hookspec
    def anticipate(self, decision: Decision, events: Sequence[Event]) -> Iterable[LookUp] | None:
        """Offer look-ups to make before the model is called. The kernel weighs them, and the gate checks them."""

    @hookspec
    def study(self, conversations: Sequence[Sequence[Event]], tenant: str) -> Iterable[str] | None:
        """Learn from the owner's transcripts, and say in words what was found."""
