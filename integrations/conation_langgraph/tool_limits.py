"""Which tools the model may call in a turn."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import ToolException

from conation import Decision, Engine
from conation.reading.bans import banned_tools
from conation.reading.language import Language
from conation_langgraph.streams import with_callbacks

T = TypeVar("T")
WITHHELD = "This tool was not run: the user has not asked for what it does, or has yet to confirm it."


class ToolLimits:
    """The tools of goals that are not in play or not confirmed. A tool that no goal names is never withheld."""

    def __init__(self, engine: Engine) -> None:
        self._goals = engine.goals
        goals = [] if engine.config.shadow else engine.goals.values()
        self._owned = {tool for goal in goals for tool in goal.tools}
        self._to_confirm = {tool for goal in goals if goal.confirm for tool in goal.tools}
        rules, language = engine.config.soul.guardrails, Language(engine.config.language)
        self._banned = {
            name: guardrail.rule
            for guardrail in ([] if engine.config.shadow else rules)
            for name in banned_tools(guardrail, language)
        }
        self.is_on = bool(self._banned or self._to_confirm or (self._owned and engine.config.tools_in_play))

    def withheld(self, decision: Decision | None) -> set[str]:
        if decision is None or decision.guidance.tools is None:
            return self._unconfirmed(decision)
        return self._unconfirmed(decision) | self._owned.difference(decision.guidance.tools)

    def offered(self, tools: Sequence[T], decision: Decision | None) -> list[T]:
        withheld = self.withheld(decision) if self.is_on else ()
        return [tool for tool in tools if _name_of(tool) not in withheld] if withheld else list(tools)

    def enforced(
        self, decision: Decision | None, config: RunnableConfig
    ) -> AbstractContextManager[RunnableConfig]:
        """Around the host's own code, which may call a tool without a `ToolNode`."""
        if not (unconfirmed := self._unconfirmed(decision)) and not self._banned:
            return nullcontext(config)
        callbacks = CallbackManager.configure(config.get("callbacks"))
        callbacks.add_handler(ToolStopper(unconfirmed, self._banned))
        return with_callbacks(config, callbacks)

    def _unconfirmed(self, decision: Decision | None) -> set[str]:
        """The engine answers a goal with `confirm` only once the user has confirmed it."""
        is_answer = decision is not None and decision.policy.action == "answer"
        goal = self._goals.get(decision.policy.goal or "") if decision and is_answer else None
        return self._to_confirm.difference(goal.tools) if goal else self._to_confirm


class ToolStopper(BaseCallbackHandler):
    """Raises as one of some tools is about to run."""

    raise_error = run_inline = True

    def __init__(self, unconfirmed: Collection[str], banned: Mapping[str, str]) -> None:
        self._unconfirmed, self._banned = unconfirmed, banned

    def on_tool_start(self, serialized: dict[str, Any], *_: Any, **__: Any) -> None:
        name = serialized.get("name", "")
        if rule := self._banned.get(name.casefold()):
            raise ToolException(f"{name}: a guardrail forbids this tool: {rule}")
        if name in self._unconfirmed:
            raise ToolException(
                f"{name}: {WITHHELD} Bind `relay.tools(tools)` to the model, to offer it in time."
            )


def _name_of(tool: object) -> object:
    if isinstance(tool, dict):
        return tool.get("function", tool).get("name")
    return getattr(tool, "name", None) or getattr(tool, "__name__", None)
