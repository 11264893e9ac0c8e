"""The hooks, in the order in which a turn calls them.

An implementation takes any of its hook's arguments, by name. `state` is the plugin's own slice of the
conversation state, to change in place; keep it to JSON ids and numbers. Built-in plugins run first, then
the others in the order of the config. Where the first answer wins, the built-ins stand last.
"""

# mypy: disable-error-code="empty-body"
from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import pluggy

from conation.beliefs import Beliefs, Homeostasis, Preferences
from conation.decision import Candidate, Decision, Guidance, Memory, Policy, Result, ToolCall
from conation.dialogue import Heard
from conation.gate.calls import PastCall
from conation.plugin.proposals import Proposal, Selection
from conation.plugin.turn import Turn

hookspec = pluggy.HookspecMarker("conation")
hookimpl = pluggy.HookimplMarker("conation")

State = dict[str, Any]


class StepHooks:
    """These make up the pure step: synchronous and quick, with no I/O and no randomness but `turn.rng`."""

    @hookspec
    def preferences(self, turn: Turn, state: State) -> Preferences | None:
        """Return `turn.preferences`, changed. The next plugin sees the change."""

    @hookspec(firstresult=True)
    def regulate(self, turn: Turn, state: State) -> Homeostasis | None:
        """Return affect and load, after this observation."""

    @hookspec
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        """Return `turn.beliefs`, changed. The next plugin sees the change."""

    @hookspec
    def propose(self, turn: Turn, state: State) -> Iterable[Proposal] | None:
        """Offer acts, questions and endings. The engine itself offers `answer` and `handoff`."""

    @hookspec
    def guard(self, turn: Turn, policy: Policy) -> str | None:
        """Return why a move is forbidden. A guard that fails forbids it. `handoff` is always allowed."""

    @hookspec(firstresult=True)
    def select(self, turn: Turn, candidates: Sequence[Candidate], state: State) -> Selection | None:
        """Choose among the types' best plans, which come most probable first."""

    @hookspec
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        """See what was chosen, and return what the reply should take into account."""


class IOHooks:
    """These may read, wait and call out, and may be `async def`."""

    @hookspec(firstresult=True)
    def tidy(self, text: str) -> str | None:
        """Return the part of a message that matters, such as an email without its quotations. It is embedded."""

    @hookspec(firstresult=True)
    def classify(self, turn: Turn) -> Mapping[str | None, float] | None:
        """Return each goal's probability for a message. The key None is "none of these"."""

    @hookspec(firstresult=True)
    def read(self, turn: Turn) -> Heard | None:
        """Say what a message or a pick does to `turn.dialogue`, and what it asks for."""

    @hookspec
    def perceive(self, turn: Turn) -> object:
        """Fetch or compute what the step will need. It arrives as `turn.percepts[name]`."""

    @hookspec
    def decided(self, decision: Decision) -> None:
        """See a decision once it is committed."""

    @hookspec(firstresult=True)
    def perform(self, turn: Turn, policy: Policy) -> Result | None:
        """Carry out an act that this plugin proposed. Store through `turn.put`, so that it happens once."""

    @hookspec
    def review(
        self,
        output: str | ToolCall,
        tenant: str,
        user: str | None,
        session: str | None,
        earlier: Sequence[PastCall],
    ) -> str | None:
        """Return why a reply or a tool call is forbidden, or for a call a `HandOff`. A review that fails forbids it.

        A call that comes through the gate has its `user`, its `session` and the conversation's `earlier` calls.
        """

    @hookspec
    def learn(self, turn: Turn) -> None:
        """Learn from a report or feedback. Key records by `turn.observation.id`, so that a repeat replaces."""

    @hookspec(firstresult=True)
    def remember(
        self, text: str, tenant: str, user: str, id: str, at: datetime, by_user: bool
    ) -> Memory | None:
        """Store a memory, replacing this user's one with the same id. One `by_user` never replaces the host's."""

    @hookspec(firstresult=True)
    def recall(self, query: str, tenant: str, user: str, k: int) -> Sequence[Memory] | None:
        """Return this user's k most relevant memories, the best first."""

    @hookspec
    def protect(self, tenant: str, user: str) -> str | None:
        """Return why only an admin may erase this user, if that is so."""

    @hookspec
    def forget(self, tenant: str, user: str) -> None:
        """Delete what the plugin keeps about a user outside Conation's database."""


class InterfaceHooks:
    """What a plugin adds to the server and to a model's tools. Import what they need inside the hook."""

    @hookspec
    def register_routes(self) -> Iterable[Any] | None:
        """Return FastAPI routers. `host` is not set when only the API's schema is wanted."""

    @hookspec
    def register_pages(self) -> Path | None:
        """Return a folder of files to serve under /inspector/. Each script in its `views/` is a tab."""

    @hookspec
    def register_panels(self) -> Iterable[tuple[str, str, dict[str, str]]] | None:
        """Return panels for the Grafana dashboard: a title, a unit, and queries by their legend."""

    @hookspec
    def register_tools(self, who: Callable[[], dict[str, Any]]) -> Iterable[Callable[..., Any]] | None:
        """Return functions for a model to call. `who()` gives the `user` and `tenant` of a call."""


STEP_HOOKS = [name for name in vars(StepHooks) if not name.startswith("_")]
HOOKS = [*STEP_HOOKS, *(name for name in (*vars(IOHooks), *vars(InterfaceHooks)) if not name.startswith("_"))]
