"""The plugin: its start, and its part in a chat turn."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from conation.errors import ConfigError, InputError, suggest
from conation.plugin import Guidance, Policy, PolicyType, Selection, Turn, hookimpl
from conation_plugins.next_task import ledger
from conation_plugins.next_task.calls import Calls
from conation_plugins.next_task.inputs import Signals
from conation_plugins.next_task.learner import Learner
from conation_plugins.next_task.settings import CRISIS, NextTaskSettings
from conation_plugins.next_task.setup import Setup
from conation_plugins.next_task.tools import TaskTools

_IN_CRISIS = "The learner has a grave or unknown flag, so the crisis protocol applies."


class _Fetched(NamedTuple):
    setup: Setup
    book: ledger.LearnerLedger
    learner: Learner


class NextTaskPlugin(Calls):
    """Get it with `engine.plugin(NextTaskPlugin)`. A learner is a `user`. Each call has an async twin."""

    name = "next_task"
    settings_model = NextTaskSettings
    required = True  # a turn must not go on without knowing whether its user is in crisis

    def start(self) -> None:
        self._handlers = [self.settings.on_flag] if self.settings.on_flag else []
        try:
            self._configured = Setup.from_settings(self.settings, self.host.language)
        except InputError as error:
            raise ConfigError(f"plugins.next_task: {error}") from None
        if (goal := self.settings.goal) is None:
            return
        if goal not in self.host.goals:
            raise ConfigError(
                f"plugins.next_task.goal: there is no goal {goal!r}. {suggest(goal, self.host.goals)}"
            )
        if self.host.goals[goal].answer:
            raise ConfigError(
                f"plugins.next_task.goal: {goal!r} has an answer, which would hide the task. Remove the answer."
            )

    @hookimpl
    def perceive(self, turn: Turn) -> _Fetched | None:
        seen = turn.observation
        known = turn.collection(ledger.LEARNER) in turn.versions
        if seen.idle or not (known or self.settings.goal):
            return None
        book = ledger.LearnerLedger(seen.tenant, seen.user, self.host.store.get if known else lambda *_: None)
        return _Fetched(self._setup(seen.tenant, turn.versions), book, self._learner(book))

    @hookimpl
    def guard(self, turn: Turn, policy: Policy) -> str | None:
        return _IN_CRISIS if self._in_crisis(turn) else None

    @hookimpl(tryfirst=True)
    def select(self, turn: Turn) -> Selection | None:
        if not self._in_crisis(turn):
            return None
        protocol = turn.percepts[self.name].setup.rules.crisis_protocol
        handoff = Policy(type=PolicyType.PRAGMATIC_EXPLOITATION, action="handoff", text=protocol)
        return Selection(policy=handoff, reason=_IN_CRISIS)

    @hookimpl
    def guide(self, turn: Turn, policy: Policy) -> Guidance | None:
        """Answer the configured goal with a task. Its decision has the id of the turn's."""
        wanted = policy.action == "answer" and policy.goal is not None and policy.goal == self.settings.goal
        if (percept := turn.percepts.get(self.name)) is None:
            return None
        setup, book, learner = percept
        if not (wanted or self._in_crisis(turn)):
            if CRISIS not in learner.flags:
                return None
            return Guidance(instructions=[f"Tell the user where to get help: {setup.rules.crisis_protocol}"])
        decision = setup.selector.choose(
            learner, Signals(), setup.rules, turn.observation.now, turn.observation.id
        )
        if not self.host.config.shadow:
            book.give(learner, decision)
            for collection, written in book.writes.items():
                turn.put(collection, *written)
        lead = "Set the user this task, and no other" if decision.task else "Set no task. Tell the user this"
        return Guidance(instructions=[f"{lead}: {decision.message}"], reply=decision.message)

    @hookimpl
    def protect(self, tenant: str, user: str) -> str | None:
        learner = self._stored(tenant, user)
        if learner.flags:
            return "Erasing this learner would lift their safety flags."
        if learner.vetoed or learner.difficulty_cap is not None:
            return "Erasing this learner would lift their supervisor's limits."
        return None

    @hookimpl
    def register_routes(self) -> list[Any]:
        from conation_plugins.next_task.routes import api, learner

        return [api.router, learner.router]

    @hookimpl
    def register_pages(self) -> Path:
        return Path(__file__).with_name("pages")

    @hookimpl
    def register_tools(self, who: Callable[[], dict[str, Any]]) -> list[Callable[..., Any]]:
        tools = TaskTools(self, who)
        return [tools.next_task, tools.task_outcome]

    def _in_crisis(self, turn: Turn) -> bool:
        percept = turn.percepts.get(self.name)
        return percept is not None and percept.setup.stops(percept.learner)
