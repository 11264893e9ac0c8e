"""The soul's part in a decision: its values weigh on the costs, and its guardrails forbid."""

from __future__ import annotations

import logging
from difflib import get_close_matches

from conation.errors import ConfigError, suggest
from conation.plugin import Plugin, Policy, Preferences, ToolCall, Turn, hookimpl
from conation_plugins.preferences.guardrails import GuardrailCheck
from conation_plugins.preferences.values import ValueReader, cost_multipliers

logger = logging.getLogger("conation")


def _check_spelling(banned: list[str], known: list[str]) -> None:
    folded = {name.casefold(): name for name in known if name not in banned}
    for name in banned:
        near = get_close_matches(name.casefold(), folded, 1, 0.85) if name not in known else []
        if near and near[0] != name.casefold():
            raise ConfigError(
                f"soul.guardrails: there is no tool {name!r}. Did you mean {folded[near[0]]!r}? "
                "If not, list it under `tools`."
            )


class PreferencesPlugin(Plugin):
    name = "preferences"
    required = True

    def start(self) -> None:
        soul, goals = self.host.config.soul, self.host.goals
        self._checks = [GuardrailCheck(guardrail, self.host) for guardrail in soul.guardrails]
        self.reviews_replies = any(check.reads_replies for check in self._checks)
        self.reviews_calls = bool(self._checks)
        self._forbidden: dict[str | None, str] = {}
        for check in self._checks:
            guardrail = check.guardrail
            for name in guardrail.goals:
                if goals and name not in goals:
                    raise ConfigError(f"soul.guardrails: there is no goal {name!r}. {suggest(name, goals)}")
            known = [*self.host.tools.goals, *(tool.name for tool in self.host.config.tools)]
            _check_spelling(guardrail.tools, known)
            check.tools |= self._tools_of(guardrail.goals)
            served = [
                goal.name for goal in goals.values() if any(t.casefold() in check.tools for t in goal.tools)
            ]
            self._forbidden.update(dict.fromkeys([*guardrail.goals, *served], guardrail.rule))
        self._multipliers = cost_multipliers(soul.values, ValueReader(self.host)) if soul.values else {}
        self._weighed: tuple[Preferences | None, Preferences | None] = (None, None)
        for cost, multiplier in self._multipliers.items():
            logger.info("The soul's values multiply costs.%s by %g.", cost, multiplier)

    def _tools_of(self, forbidden: list[str]) -> set[str]:
        """A goal that is never answered has its tools banned in every turn. A look-up may serve others too."""
        tools, banned = self.host.tools, set()
        ruled_out = {name for guardrail in self.host.config.soul.guardrails for name in guardrail.goals}
        for tool, served in tools.goals.items():
            if goal := next((one.name for one in served if one.name in forbidden), None):
                other = next((one.name for one in served if one.name not in ruled_out), None)
                if other is None:
                    banned.add(tool.casefold())
                elif not tools.reads(tool):
                    raise ConfigError(
                        f"soul.guardrails: {goal!r} is forbidden, but its tool {tool!r} also serves {other!r}. "
                        "Take the tool from one of them, or give it `reads: true` under `tools`."
                    )
        return banned

    @hookimpl
    def preferences(self, turn: Turn) -> Preferences | None:
        given, weighed = self._weighed
        if self._multipliers and given is not turn.preferences:  # it is nearly always the same object
            given = turn.preferences
            weighed = given.with_costs(
                **{n: getattr(given.costs, n) * by for n, by in self._multipliers.items()}
            )
            self._weighed = (given, weighed)
        return weighed

    @hookimpl
    def guard(self, policy: Policy) -> str | None:
        return self._forbidden.get(policy.goal)

    @hookimpl
    def review(self, output: str | ToolCall) -> str | None:
        return next((check.guardrail.rule for check in self._checks if check.is_broken_by(output)), None)
