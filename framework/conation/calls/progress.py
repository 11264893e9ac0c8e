"""How far one call has come: what it has committed, and what it can still take back."""

from __future__ import annotations

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from conation.decision import Decision, Policy, Result
from conation.errors import ConflictError
from conation.plugin.turn import Observation, Turn
from conation.state import ConversationState
from conation.store.loading import Loaded
from conation.store.records import Collection, Version
from conation.telemetry import Operation

RETRY_SECONDS = 10


class Draft(NamedTuple):
    """A decision that is not yet committed."""

    turn: Turn
    decision: Decision
    operation: Operation


@dataclass(slots=True)
class CallProgress:
    """One `decide`, `choose` or `perform`. It starts from an `observation`, or from an inward `previous`."""

    observation: Observation | None = None
    state: ConversationState | None = None
    """It stands in for the stored one."""
    last_reply: str | None = None
    repeatable: bool = False
    previous: Decision | None = None
    result: Result | None = None
    """Of `previous`, if the host did the work."""
    settle: bool = False
    commit: bool = True
    loaded: Loaded = field(init=False)
    decisions: list[Decision] = field(default_factory=list)
    """Those that are final."""
    drafts: list[Draft] = field(default_factory=list)
    acts: list[tuple[Policy, Turn]] = field(default_factory=list)
    """Inward work outlasts the drafts, so that starting over does not repeat it."""
    _retries: int = 0
    _deadline: float = 0.0

    @property
    def latest(self) -> Decision | None:
        if self.drafts:
            return self.drafts[-1].decision
        return self.decisions[-1] if self.decisions else self.previous

    @property
    def is_finished(self) -> bool:
        return bool(self.decisions) and not (self.settle and self.decisions[-1].policy.inward)

    def begin(self, loaded: Loaded) -> None:
        """Take the first step from what was just loaded. Work that rests on what has been erased is not kept."""
        if self.acts and (
            loaded.session.revision < self.loaded.session.revision
            or self.has_lost_records(loaded.versions.get)
        ):
            self.acts = []
        self.loaded = loaded

    def has_lost_records(self, version_of: Callable[[Collection], Version | None]) -> bool:
        """Whether any of the user's own records have been deleted since they were loaded."""
        own = [(version_of(one), was) for one, was in self.loaded.versions.items() if one.owner]
        return any(now is None or now.epoch != was.epoch for now, was in own)

    def performed(self, policy: Policy) -> Turn | None:
        """The turn in which this call carried a policy out, if it has."""
        return next((turn for done, turn in self.acts if done == policy), None)

    def keep(self) -> list[Draft]:
        """Make the drafts final."""
        kept, self.drafts = self.drafts, []
        self.decisions += [draft.decision for draft in kept]
        return kept

    def start_over(self) -> None:
        """Drop the drafts, as another call changed the session first."""
        self._deadline = self._deadline or time.monotonic() + RETRY_SECONDS
        if time.monotonic() > self._deadline:
            raise ConflictError("session: other calls keep changing it. Send one turn at a time.") from None
        time.sleep(random.uniform(0, 0.001 * min(self._retries, 20)))
        self.drafts, self._retries = [], self._retries + 1
