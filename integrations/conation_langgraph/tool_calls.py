"""The checks around each call of a tool."""

from __future__ import annotations

import dataclasses
import difflib
import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.prebuilt import ToolNode
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from conation import ToolCall
from conation.calls.arguments import as_names
from conation.calls.runner import resolve
from conation.errors import InputError, suggest
from conation_langgraph.guarding import broken_rule
from conation_langgraph.progress import TurnProgress, current_turn, marked, open_decision
from conation_langgraph.runs import NodeRun
from conation_langgraph.steering import Steering
from conation_langgraph.streams import hold_result
from conation_langgraph.tool_limits import WITHHELD

Handler = Callable[[ToolCallRequest], Any]


class ToolGuard:
    """The guardrails and approvals, around each call of a tool.

    `approve` names the tools that wait for a person, unless `asked_elsewhere` says that they already do.
    """

    def __init__(
        self,
        steering: Steering,
        approve: Collection[str] = (),
        asked_elsewhere: Callable[[ToolCallRequest, NodeRun], bool] = lambda *_: False,
    ) -> None:
        self._steering, self._engine = steering, steering.engine
        self._replies, self._limits = steering.guard, steering.tool_limits
        self._approve, self._asked_elsewhere = as_names(approve), asked_elsewhere

    def wrap(self, request: ToolCallRequest, handler: Handler) -> Any:
        return self._engine.runner.run(self._call(request, handler, NodeRun()))

    async def awrap(self, request: ToolCallRequest, handler: Handler) -> Any:
        run = NodeRun()
        return await run.on_worker(self._engine.runner, self._call(request, handler, run))

    def node(self, tools: Sequence[BaseTool | Callable[..., Any]], **options: Any) -> GuardedToolNode:
        """A `ToolNode` with this guard inside any wrappers that the options name."""
        outer, async_outer = options.get("wrap_tool_call"), options.get("awrap_tool_call")
        options["wrap_tool_call"] = _nested(outer, self.wrap)
        # With only a sync wrapper, a ToolNode uses that for async calls too.
        options["awrap_tool_call"] = None if outer and not async_outer else _nested(async_outer, self.awrap)
        node = GuardedToolNode(tools, **options)
        for name in self._approve:
            if name not in node.tools_by_name:
                raise InputError(f"approve: there is no tool {name!r}. {suggest(name, node.tools_by_name)}")
        return node

    def check_spelling(self, tools: Sequence[object]) -> None:
        """For an agent whose tools may change: a name that only resembles a tool's would let that tool run."""
        offered = {tool.name for tool in tools if isinstance(tool, BaseTool)}
        for name in set(self._approve) - offered:
            if near := difflib.get_close_matches(name, offered - set(self._approve), 1, cutoff=0.85):
                raise InputError(f"approvals: there is no tool {name!r}. Did you mean {near[0]!r}?")

    async def _call(self, request: ToolCallRequest, handler: Handler, run: NodeRun) -> Any:
        call, turn = request.tool_call, await self._steering.load(run, current_turn(run))
        name, arguments = call["name"], call["args"]
        is_reply = request.tool is not None and request.tool.return_direct

        def stopped(why: str, **noted: Any) -> ToolMessage:
            return marked(ToolMessage(why, name=name, tool_call_id=call["id"], status="error"), **noted)

        config, wanted = self._engine.config, ToolCall(name=name, arguments=arguments)
        if not config.shadow and (rule := await broken_rule(self._engine, wanted, turn, run)):
            why = config.replies.refused if is_reply else f"This call is forbidden: {rule}"
            return stopped(why, refused=True)
        if name in self._limits.withheld(open_decision(turn)):
            return stopped(config.replies.refused if is_reply else WITHHELD, refused=True)
        waits = name in self._approve and not self._asked_elsewhere(request, run)
        if waits and interrupt({"tool": name, "arguments": arguments}) is not True:
            return stopped("A person declined this call.", needed_approval=True)
        release = hold_result(call, request.runtime.config) if is_reply and self._replies.is_on else None
        result = await resolve(handler(request))
        if release is not None:
            release(result := await self._checked(result, turn, run))
        return marked(result, needed_approval=True) if waits and isinstance(result, ToolMessage) else result

    async def _checked(self, result: Any, turn: TurnProgress | None, run: NodeRun) -> Any:
        if isinstance(result, list):
            return [await self._checked(item, turn, run) for item in result]
        if isinstance(result, Command) and isinstance(result.update, dict):
            update = {key: await self._checked(value, turn, run) for key, value in result.update.items()}
            return dataclasses.replace(result, update=update)
        is_said = isinstance(result, ToolMessage | AIMessage)
        return await self._replies.checked(result, turn, run) if is_said else result


class GuardedToolNode(ToolNode):
    """A `ToolNode` that has its guard already."""


def _nested(outer: Callable[..., Any] | None, inner: Callable[..., Any]) -> Callable[..., Any]:
    if outer is None:
        return inner
    return lambda request, handler: outer(request, functools.partial(inner, handler=handler))
