"""Reviewing replies and tool calls, and reading back what the tools did."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import interrupt

from conation import Engine, ToolCall
from conation.calls.arguments import as_names
from conation_langgraph.runs import Run
from conation_langgraph.transcript import text_of

M = TypeVar("M", bound=BaseMessage)
MAX_OUTCOME = 80


def marks(message: BaseMessage) -> dict[str, Any]:
    """What Conation has noted on a message."""
    noted: dict[str, Any] = message.response_metadata.get("conation", {})
    return noted


def marked(message: M, **noted: Any) -> M:
    metadata = {**message.response_metadata, "conation": {**marks(message), **noted}}
    return message.model_copy(update={"response_metadata": metadata})


class Guard:
    """The engine's guardrails, applied to messages. `approve` names the tools that wait for a person."""

    def __init__(self, engine: Engine, approve: Collection[str] = ()) -> None:
        self._engine, self._approve = engine, as_names(approve)
        self.reviews_replies = engine.reviews_replies and not engine.config.shadow

    async def reply(self, message: AIMessage, run: Run, tenant: str) -> AIMessage:
        """The message, or the refusal that takes its place and id."""
        text = text_of(message)
        if self.reviews_replies and text.strip() and await self._refusal(text, run, tenant):
            return marked(AIMessage(self._engine.config.replies.refused, id=message.id), refused=True)
        return message

    def holding_back(self, run: Run) -> AbstractContextManager[None]:
        """Around a model call: a reply that could be refused is not streamed."""
        return run.backstage() if self.reviews_replies else nullcontext()

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        run = Run(asynchronous=False)
        return self._engine.runner.run(self._call(request, run.blocking(handler), run))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]]
    ) -> Any:
        return await self._call(request, handler, Run(asynchronous=True))

    async def _call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[Any]], run: Run
    ) -> Any:
        call = request.tool_call
        name, arguments = call["name"], call["args"]

        def stopped(why: str, **noted: Any) -> ToolMessage:
            return marked(ToolMessage(why, name=name, tool_call_id=call["id"], status="error"), **noted)

        wanted = ToolCall(name=name, arguments=arguments)
        if not self._engine.config.shadow and (rule := await self._refusal(wanted, run, run.tenant)):
            return stopped(f"This call is forbidden: {rule}", refused=True)
        if name not in self._approve:
            return await handler(request)
        if interrupt({"tool": name, "arguments": arguments}) is not True:
            return stopped("A person declined this call.", needed_approval=True)
        result = await handler(request)
        return marked(result, needed_approval=True) if isinstance(result, ToolMessage) else result

    async def _refusal(self, output: str | ToolCall, run: Run, tenant: str) -> str | None:
        with run.backstage():
            return await run.pick(self._engine.review, self._engine.areview)(output, tenant=tenant)


def tools_used(messages: Sequence[BaseMessage], approvals: Collection[str] = ()) -> dict[str, dict[str, Any]]:
    """The fields of a `ToolUse` for each call that got past the guardrails, by the id of its result."""
    names = {c["id"]: c["name"] for m in messages if isinstance(m, AIMessage) for c in m.tool_calls}
    used = {}
    for message in messages:
        if isinstance(message, ToolMessage) and not marks(message).get("refused"):
            name = names.get(message.tool_call_id) or message.name or "tool"
            outcome = message.artifact.get("outcome") if isinstance(message.artifact, dict) else None
            used[message.id or message.tool_call_id] = {
                "name": name,
                "success": message.status != "error",
                "outcome": outcome[:MAX_OUTCOME] if isinstance(outcome, str) else None,
                "needed_approval": name in approvals or marks(message).get("needed_approval", False),
            }
    return used
