"""What today's config makes of runs and procedures that were stored under an earlier one."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping

from conation.config import Goal
from conation.config.goals import renamed
from conation_plugins.procedures.procedure import NOT_TOOLS


class Remit:
    """The agent's goals, their earlier names and the tools that it may not call."""

    def __init__(self, goals: Mapping[str, Goal], banned: Collection[str]) -> None:
        self._goals, self._banned = goals, banned
        self._renamed = renamed(goals)
        self._goal_of = {tool: goal.name for goal in goals.values() for tool in goal.tools}

    def name_today(self, name: str) -> str:
        return self._renamed.get(name, name)

    def names_of(self, name: str) -> list[str]:
        """Every name under which a routine's records may be stored."""
        return [name, *(old for old, new in self._renamed.items() if new == name)]

    def served(self, goal: str | None, tools: Iterable[str]) -> dict[str, str]:
        """For each of a run's tools that belongs to a goal, that goal: the run's own, if several share the tool."""
        own = self._tool_of(goal)
        return {
            tool: goal if goal and tool == own else self._goal_of[tool]
            for tool in tools
            if tool in self._goal_of
        }

    def objection(
        self, goal: str | None, actions: Iterable[str], served: Mapping[str, str] | None
    ) -> str | None:
        """Why these actions may no longer be advised. `served` is None in what version 0.1 stored."""
        tools = sorted(set(actions) - NOT_TOOLS)
        for tool in tools:
            if tool.casefold() in self._banned:
                return f"a guardrail forbids {tool}"
            if served and self._goals and tool in served and self._tool_of(served[tool]) != tool:
                return f"{tool} is no longer the tool of {self.name_today(served[tool])}"
        if served is None and tools and (own := self._tool_of(goal)) and own not in tools:
            return f"it does not use {own}"
        return None

    def _tool_of(self, goal: str | None) -> str | None:
        known = self._goals.get(self.name_today(goal or ""))
        return known.tools[0] if known and known.tools else None
