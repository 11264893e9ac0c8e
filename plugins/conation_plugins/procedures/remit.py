"""What today's config makes of procedures that were stored under an earlier one."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from conation.config.goals import renamed
from conation.plugin import Host
from conation.reading.bans import banned_tools
from conation_plugins.procedures.procedure import FINISH, SEARCH
from conation_plugins.procedures.repertoire import KINDS, Slot, Stored


class Remit:
    """The agent's goals, their earlier names and the tools that it may not call."""

    def __init__(self, host: Host) -> None:
        self._host, self._renamed = host, renamed(host.goals)
        self._banned = {
            tool for one in host.config.soul.guardrails for tool in banned_tools(one, host.language)
        }

    def name_today(self, name: str) -> str:
        return self._renamed.get(name, name)

    def objection(self, kept: Stored) -> str | None:
        """Why a procedure may no longer be used."""
        procedure, goals = kept.procedure, self._host.goals
        if procedure.routine and not self._host.tools.reads(procedure.name):
            return f"{procedure.name} is not marked `reads`"
        tools = (
            [procedure.name]
            if procedure.routine
            else [s for s in procedure.steps if s not in (SEARCH, FINISH)]
        )
        for tool in tools:
            if tool.casefold() in self._banned:
                return f"a guardrail forbids {tool}"
            goal = self.name_today((kept.served or {}).get(tool, ""))
            if goal and goals and (goal not in goals or tool not in goals[goal].tools):
                return f"{tool} is no longer the tool of {goal}"
        own = goals[procedure.name].tools if procedure.name in goals else []
        if (
            kept.served is None and procedure.rules and tools and own and set(own).isdisjoint(tools)
        ):  # from 0.1
            return f"it does not use {own[0]}"
        return None if procedure.routine or procedure.name in goals or not goals else "its goal is gone"

    def keys(self, slots: Iterable[Slot], kinds: Sequence[str] = KINDS) -> list[str]:
        """Of some slots' records, under every name that they have had."""
        return [
            Slot(name, slot.user).key(kind)
            for slot in slots
            for name in (slot.name, *(old for old, new in self._renamed.items() if new == slot.name))
            for kind in kinds
        ]
