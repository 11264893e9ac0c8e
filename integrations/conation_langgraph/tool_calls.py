"""The gate and the approvals, around each call that a `ToolNode` makes."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextvars import ContextVar
from typing import Any
from weakref import WeakValueDictionary

from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp, ParentCommand
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command, interrupt

from conation import Decision, ToolCall
from conation.calls.arguments import as_names
from conation.calls.runner import resolve
from conation.events import EARLY
from conation.gate.calls import digest
from conation_langgraph.gating import check_call, has_succeeded
from conation_langgraph.outlets import Outlets
from conation_langgraph.progress import TurnProgress, current_turn, marked
from conation_langgraph.runs import NodeRun
from conation_langgraph.steering import Steering
from conation_langgraph.streams import HeldResult, hold_result
from conation_langgraph.transcript import as_messages, text_of

logger = logging.getLogger("conation")
Handler = Callable[[ToolCallRequest], Any]
PASSED: ContextVar[tuple[str, str | None] | None] = ContextVar("conation_passed", default=None)
"""The tool and the id of the running call, so that a second guard around it lets it be."""
_UNDER_WAY: dict[tuple[str, str], Future[None]] = {}
UNAPPROVED = "A person declined this call."


class ToolGuard:
    """`approve` names the tools that wait for a person, unless `asked_elsewhere` says that they already do."""

    def __init__(
        self,
        steering: Steering,
        approve: Collection[str] = (),
        asked_elsewhere: Callable[[ToolCallRequest, NodeRun], bool] = lambda *_: False,
        messages_key: str = "messages",
    ) -> None:
        self._steering, self._engine, self._replies = steering, steering.engine, steering.guard
        self.approve, self._asked_elsewhere, self._key = as_names(approve), asked_elsewhere, messages_key
        self._queues: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()

    def wrap(self, request: ToolCallRequest, handler: Handler) -> Any:
        return self._engine.runner.run(self._in_turn(request, handler, NodeRun()))

    async def awrap(self, request: ToolCallRequest, handler: Handler) -> Any:
        run, queue, asked = NodeRun(), asyncio.Lock(), request.tool_call
        # Answers are handed to a node's interrupts in order, so the calls that wait for one must not race.
        if asked["name"] in self.approve and PASSED.get() != (asked["name"], asked["id"]):
            task = run.runtime.execution_info and run.runtime.execution_info.task_id
            queue = self._queues.setdefault((asyncio.get_running_loop(), task), queue)
        async with queue:
            return await run.on_worker(self._engine.runner, self._in_turn(request, handler, run))

    async def _in_turn(self, request: ToolCallRequest, handler: Handler, run: NodeRun) -> Any:
        """Of two equal calls in one reply, the second waits for the first one's result."""
        asked = request.tool_call
        if PASSED.get() == (asked["name"], asked["id"]):
            return await resolve(handler(request))
        turn = await self._steering.load(run, current_turn(run))
        call, own = ToolCall(name=asked["name"], arguments=asked["args"]), Future[None]()
        key = (turn.decision.id if turn and turn.decision else "", digest(call))
        while (other := _UNDER_WAY.setdefault(key, own)) is not own:
            await resolve(_finished(other))
        try:
            return await self._call(request, call, handler, turn, run)
        finally:
            del _UNDER_WAY[key]
            own.set_result(None)

    async def _call(
        self,
        request: ToolCallRequest,
        call: ToolCall,
        handler: Handler,
        turn: TurnProgress | None,
        run: NodeRun,
    ) -> Any:
        id, decision, gate = request.tool_call["id"], turn.decision if turn else None, self._engine.keeper
        is_reply = request.tool is not None and request.tool.return_direct
        messages = as_messages(run.read(self._key))
        attempt = f"{run.runtime.execution_info and run.runtime.execution_info.task_id}:{id}"
        verdict = await check_call(self._engine, call, turn, messages, run, attempt)
        waits = call.name in self.approve and not self._asked_elsewhere(request, run)
        question = {"tool": call.name, "arguments": call.arguments}

        def answer(text: str, **noted: Any) -> ToolMessage:
            status = "success" if noted.get("gate") == "repeated" else "error"
            return marked(ToolMessage(text, name=call.name, tool_call_id=id, status=status), **noted)

        if verdict.outcome != "run":
            if waits and decision and self._was_put(decision, attempt):
                interrupt(question)  # a resumed node hands out its answers in order
            noted = {"gate": verdict.outcome} | ({"refused": True} if verdict.outcome == "refused" else {})
            is_refusal = is_reply and verdict.outcome in ("refused", "declined")
            return answer(self._engine.config.replies.refused if is_refusal else verdict.result, **noted)
        ending: dict[str, object] | None = None
        token = PASSED.set((call.name, id))
        try:
            if waits and interrupt(question) is not True:
                ending = {"outcome": "declined", "reason": UNAPPROVED}
                return answer(f"{UNAPPROVED} Do not make it again.", needed_approval=True)
            result = await self._checked(request, handler, is_reply, turn, run)
            said = next((one for one in _results(result) if one.tool_call_id == id), None)
            ending = {
                "success": said is None or has_succeeded(said),
                "result": text_of(said) if said else None,
            }
            return (
                marked(result, needed_approval=True) if waits and isinstance(result, ToolMessage) else result
            )
        except (
            GraphBubbleUp
        ) as error:  # unless the tool has left for another graph, a resume will call it again
            ending = {"success": True} if isinstance(error, ParentCommand) else {}
            raise
        except Exception as error:
            ending = {"success": False}
            if (id or "").startswith(EARLY):  # a routine's guess must not end the turn
                logger.warning("An early look-up failed.", exc_info=error)
                return answer(f"The tool failed with {type(error).__name__}.")
            raise
        finally:
            PASSED.reset(token)
            if decision and ending is not None:
                batch = next((m.tool_calls for m in reversed(messages) if isinstance(m, AIMessage)), ())
                gate.settle(decision, call, ending, is_one_of_many=len(batch) > 1)

    def _was_put(self, decision: Decision, attempt: str) -> bool:
        """Whether a person has answered for this very call, in an earlier run of the same node."""
        record = self._engine.keeper.records.read(decision.tenant, decision.user, decision.session)
        first = next((entry for entry in record.calls if entry.attempt == attempt), None)
        return first is not None and (first.outcome == "run" or first.reason == UNAPPROVED)

    async def _checked(
        self,
        request: ToolCallRequest,
        handler: Handler,
        is_reply: bool,
        turn: TurnProgress | None,
        run: NodeRun,
    ) -> Any:
        """The tool's result, with nothing forbidden in what the user will read of it."""
        held, result = list[HeldResult](), None
        kinds = (AIMessage, ToolMessage) if is_reply else (AIMessage,)

        def call(request: ToolCallRequest) -> Any:
            held.extend(hold_result(request.runtime.config, is_reply) if self._replies.is_on else ())
            return handler(request)

        try:
            unchecked = await Outlets(self._replies, turn, run).around_request(call, request)
            return (result := await self._replies.cleaned(unchecked, turn, run, kinds))
        finally:
            for one in held:
                one.release(result)


def read_only_hints(tools: Iterable[object]) -> Mapping[str, bool | None]:
    """Each tool's name, with the hint that an MCP server gave it."""
    hints = {}
    for tool in tools:
        if isinstance(tool, BaseTool):
            metadata = tool.metadata or {}
            hints[tool.name] = metadata.get("readOnlyHint", metadata.get("read_only_hint"))
    return hints


async def _finished(other: Future[None]) -> None:
    await asyncio.shield(asyncio.wrap_future(other))


def _results(output: Any) -> Iterator[ToolMessage]:
    if isinstance(output, ToolMessage):
        yield output
    elif isinstance(output, Command):
        yield from _results(output.update)
    elif isinstance(output, list | tuple | dict):
        for item in output.values() if isinstance(output, dict) else output:
            yield from _results(item)
