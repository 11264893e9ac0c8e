"""What each tool is, from `tools`, the goals and the tools' own hints."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping
from difflib import get_close_matches

from conation.config import Config, Goal, Tool
from conation.errors import ConfigError, suggest

logger = logging.getLogger("conation")
LOOKING = frozenset("get find list search look lookup check read fetch query show view track calculate think".split())
SETTING = frozenset("change modify set switch turn update".split())
ACTING = SETTING.union(
    "add apply book buy cancel charge close create delete end exchange issue pay place post refund "
    "remove reserve reset return schedule send stop submit transfer".split()
)
"""How a tool's name may open. Where nothing else tells what a tool is, this decides only whether it may run twice."""


def name_words(name: str) -> list[str]:
    return Goal(name=name).spoken_name.split() if name else [""]


class Tools:
    """Every tool by name. One that nothing describes has the defaults."""

    def __init__(self, config: Config, goals: Mapping[str, Goal]) -> None:
        self._stated = {tool.name: tool for tool in config.tools}
        self._hints: dict[str, bool] = {}
        self._met: set[frozenset[str]] = set()
        self.goals: dict[str, list[Goal]] = {}
        """Those that each tool serves."""
        for goal in goals.values():
            for name in goal.tools:
                self.goals.setdefault(name, []).append(goal)
        self.confirmed = {tool.name for tool in config.tools if tool.confirm} | {
            name
            for name, served in self.goals.items()
            if any(goal.confirm for goal in served) and not self[name].reads
        }
        self.required = {name for tool in config.tools for name in tool.requires}
        self._banned = {name for guardrail in config.soul.guardrails for name in guardrail.tools}

    def __getitem__(self, name: str) -> Tool:
        return self._stated.get(name) or Tool.model_construct(name=name)

    def reads(self, name: str) -> bool:
        """Whether it is safe to run unasked. The config has the last word, and then the tool's own hint."""
        if name in self.confirmed or (tool := self[name]).hands_off:
            return False
        return tool.reads if "reads" in tool.model_fields_set else self._hints.get(name, False)

    def acts(self, name: str) -> bool | None:
        """Whether running it twice may do harm. None if there is no telling."""
        if self.reads(name):
            return False
        tool, verb = self[name], name_words(name)[0]
        if name in self.confirmed or tool.hands_off or "reads" in tool.model_fields_set or name in self._hints:
            return True
        return False if verb in LOOKING else True if verb in ACTING or name in self._stated else None

    def is_setting(self, name: str) -> bool:
        """Whether a later call replaces what an earlier one did."""
        return name_words(name)[0] in SETTING

    def meet(self, offered: Mapping[str, bool | None], *, are_all: bool = False) -> None:
        """Take a host's tools, each with its read-only hint, and refuse a config that would leave one open."""
        if (names := frozenset(offered)) in self._met and not are_all:
            return
        self._hints |= {name: hint for name, hint in offered.items() if hint is not None}
        named = {*self._stated, *self.goals, *self.required}
        unnamed = {name.casefold(): name for name in names - named - self._banned}
        absent = (named - names) | {one for one in self._banned if one.casefold() not in _folded(names)}
        for name in sorted(absent):
            if near := get_close_matches(name.casefold(), unnamed, 1, 0.85):
                raise ConfigError(f"tools: there is no tool {name!r}. Did you mean {unnamed[near[0]]!r}?")
            if name in self.confirmed:
                open_ = [one for one in unnamed.values() if self.acts(one) is not False]
                problem = f"tools: {name!r} needs confirming, but there is no such tool. {suggest(name, open_)}"
                if are_all and open_:
                    raise ConfigError(f"{problem} If it is none of them, list them under `tools`.")
                logger.warning("%s", problem)
        self._met.add(names)


def _folded(names: Collection[str]) -> set[str]:
    return {name.casefold() for name in names}
