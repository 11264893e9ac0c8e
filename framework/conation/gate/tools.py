"""What each tool is, from `tools`, the goals and the tools' own hints."""

from __future__ import annotations

import logging
import re
from collections import Counter
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from functools import cached_property, lru_cache

from conation.config import Config, Goal, Tool
from conation.errors import ConfigError, suggest
from conation.reading.bans import banned_tools
from conation.reading.language import Language

logger = logging.getLogger("conation")
LOOKING = re.compile(
    "get|find|list|search|look|lookup|check|read|fetch|query|show|view|track|calculate|think"
)
SETTING = re.compile("change|modify|set|switch|turn|update")
ACTING = re.compile(
    f"{SETTING.pattern}|add|apply|book|buy|cancel|charge|close|create|delete|end|exchange|issue|pay|place|post|"
    "refund|remove|reserve|reset|return|schedule|send|stop|submit|transfer|"
    "deposit|invite|make|notify|order|purchase|register|renew|subscribe|upgrade|withdraw"
)
"""How a tool's name may open. Where nothing else tells what a tool is, this decides only whether it may run twice."""
REPORTING = re.compile(
    f"(?!(?:{SETTING.pattern}|post|reset|send) ).+ (?:status|progress)|"
    "(?:exchange|order|purchase|refund|return|transfer) (?:details|history|info|list|lookup|policy|rate|search)"
)
"""A look-up's name that is all nouns, such as `transfer_status`."""
UNDOING = re.compile(r"cancel|delete|remove|un\w+")
UNSTATED = Tool(name="unstated")


@lru_cache(maxsize=1024)
def name_words(name: str) -> list[str]:
    return (name and Goal(name=name).spoken_name.split()) or [""]


class Tools:
    """Every tool by name. One that nothing describes has the defaults."""

    def __init__(self, config: Config, goals: Mapping[str, Goal], language: Language) -> None:
        self._stated = {tool.name: tool for tool in config.tools}
        self._hints: dict[str, bool] = {}
        self._met: set[frozenset[str]] = set()
        self._goals = goals
        self.required = {name for tool in config.tools for name in tool.requires}
        if len(self._stated) < len(config.tools):
            name, _ = Counter(tool.name for tool in config.tools).most_common(1)[0]
            raise ConfigError(f"tools: {name!r} is listed twice. Put its settings in one entry.")
        for tool in config.tools:
            if tool.reads and (tool.confirm or tool.hands_off):
                raise ConfigError(
                    f"tools: {tool.name!r} has `reads`, so it would run unasked. Remove one setting."
                )
            if tool.name in tool.requires:
                raise ConfigError(f"tools: {tool.name!r} requires itself, so it could never run.")
        self._banned = {name for guardrail in config.soul.guardrails for name in guardrail.tools}
        for guardrail in config.soul.guardrails:  # a plain word in a rule may be no tool's name
            self._banned |= {name for name in banned_tools(guardrail, language) if "_" in name}

    @cached_property
    def goals(self) -> dict[str, list[Goal]]:
        """Those that each tool serves. Plugins may add goals until they have started."""
        served: dict[str, list[Goal]] = {}
        for goal in self._goals.values():
            for name in goal.tools:
                served.setdefault(name, []).append(goal)
        return served

    @cached_property
    def confirmed(self) -> set[str]:
        """Those whose calls need a yes. One goal's `confirm` protects a tool, whichever others it serves."""
        by_goal = {name for name, served in self.goals.items() if any(goal.confirm for goal in served)}
        own = {name for name, tool in self._stated.items() if tool.confirm}
        return own | {name for name in by_goal if not self[name].reads}

    def __getitem__(self, name: str) -> Tool:
        return self._stated.get(name, UNSTATED)

    def reads(self, name: str) -> bool:
        """Whether it is safe to run unasked. The config has the last word, and then the tool's own hint."""
        if name in self.confirmed or (tool := self[name]).hands_off:
            return False
        return tool.reads if "reads" in tool.model_fields_set else self._hints.get(name, False)

    @property
    def reading(self) -> list[str]:
        return [name for name in self._stated | self._hints if self.reads(name)]

    def acts(self, name: str) -> bool | None:
        """Whether running it twice may do harm. None if there is no telling."""
        if self.reads(name):
            return False
        tool, words = self[name], name_words(name)
        if (
            name in self.confirmed
            or tool.hands_off
            or "reads" in tool.model_fields_set
            or name in self._hints
        ):
            return True
        if words[:2] in (["check", "in"], ["check", "out"]):
            return True
        if REPORTING.fullmatch(" ".join(words)):
            return False
        for word in words[:-1] or words:  # a server's name may come first
            if LOOKING.fullmatch(word) or ACTING.fullmatch(word):
                return not LOOKING.fullmatch(word)
        return True if name in self._stated else None

    def are_opposed(self, one: str, other: str) -> bool:
        """Whether one tool undoes what the other does, as far as their names tell."""
        (verb, *things), (other_verb, *other_things) = name_words(one), name_words(other)
        is_one_undoing = bool(UNDOING.fullmatch(verb)) != bool(UNDOING.fullmatch(other_verb))
        return is_one_undoing and things[-1:] == other_things[-1:]

    @property
    def acting(self) -> set[str]:
        """All those known, here or to a host, that may act."""
        return {
            name for name in {*self._stated, *self.goals}.union(*self._met) if self.acts(name) is not False
        }

    def is_setting(self, name: str) -> bool:
        """Whether a later call replaces what an earlier one did."""
        return SETTING.fullmatch(name_words(name)[0]) is not None

    def meet(self, offered: Mapping[str, bool | None], *, are_all: bool = False) -> None:
        """Take a host's tools, each with its read-only hint, and refuse a config that would leave one open."""
        if (names := frozenset(offered)) in self._met and not are_all:
            return
        self._hints |= {name: hint for name, hint in offered.items() if hint is not None}
        named = {*self._stated, *self.goals, *self.required}
        banned = _folded(self._banned)
        unnamed = {name.casefold(): name for name in names - named if name.casefold() not in banned}
        absent = (named - names) | {one for one in self._banned if one.casefold() not in _folded(names)}
        for name in sorted(absent):
            if near := get_close_matches(name.casefold(), unnamed, 1, 0.85):
                raise ConfigError(f"tools: there is no tool {name!r}. Did you mean {unnamed[near[0]]!r}?")
            if name in self.confirmed:
                open_ = [one for one in unnamed.values() if self.acts(one) is not False]
                problem = (
                    f"tools: {name!r} needs confirming, but there is no such tool. {suggest(name, open_)}"
                )
                if are_all and open_:
                    raise ConfigError(f"{problem} If it is none of them, list them under `tools`.")
                logger.warning("%s", problem)
        self._met.add(names)


def _folded(names: Collection[str]) -> set[str]:
    return {name.casefold() for name in names}
