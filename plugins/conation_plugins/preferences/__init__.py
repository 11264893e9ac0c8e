"""The soul's part in a decision: its values weigh on the costs, and its guardrails forbid."""

from __future__ import annotations

from dataclasses import replace

from conation.errors import ConfigError, suggest
from conation.plugin import Plugin, Policy, Preferences, ToolCall, Turn, hookimpl
from conation_plugins.preferences.guardrails import Check
from conation_plugins.preferences.values import weigh


class PreferencesPlugin(Plugin):
    name = "preferences"
    required = True

    def start(self) -> None:
        soul, goals = self.host.config.soul, self.host.goals
        self._checks = [Check(guardrail, self.host.embedder) for guardrail in soul.guardrails]
        self.reviews_replies = any(check.reads_replies for check in self._checks)
        self._forbidden: dict[str | None, str] = {}
        for guardrail in soul.guardrails:
            for name in guardrail.goals:
                if goals and name not in goals:
                    raise ConfigError(f"soul.guardrails: there is no goal {name!r}. {suggest(name, goals)}")
            served = [goal.name for goal in goals.values() if goal.tool in guardrail.tools]
            self._forbidden.update(dict.fromkeys([*guardrail.goals, *served], guardrail.rule))

    @hookimpl
    def preferences(self, turn: Turn) -> Preferences | None:
        values = self.host.config.soul.values
        return replace(turn.preferences, costs=weigh(turn.preferences.costs, values)) if values else None

    @hookimpl
    def guard(self, policy: Policy) -> str | None:
        return self._forbidden.get(policy.goal)

    @hookimpl
    def review(self, output: str | ToolCall) -> str | None:
        return next((check.guardrail.rule for check in self._checks if check.is_broken_by(output)), None)
