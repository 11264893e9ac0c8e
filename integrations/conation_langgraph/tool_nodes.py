"""Putting the gate into a host's graph: inside each `ToolNode`, and around the code that may call tools itself."""

from __future__ import annotations

import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler, CallbackManager
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig, RunnableSerializable
from langchain_core.tools import BaseTool, ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from conation import ToolCall
from conation.errors import InputError, suggest
from conation.gate.calls import Verdict
from conation_langgraph import internals
from conation_langgraph.gating import check_call, conclude, concluded, has_succeeded, interposed
from conation_langgraph.looking_ahead import early_calls, unattended
from conation_langgraph.progress import TurnProgress, current_turn, marked, open_decision
from conation_langgraph.runs import NodeRun, OperationNode
from conation_langgraph.steering import Steering
from conation_langgraph.streams import with_callbacks
from conation_langgraph.tool_calls import PASSED, ToolGuard, read_only_hints
from conation_langgraph.transcript import as_messages, latest_turn

CUT_OFF = "This call has no result: one of the calls in its reply was stopped."
WRAPPED = ("bound", "runnable", "fallbacks", "first", "middle", "last")
"""Where `with_retry`, `with_config`, `with_fallbacks` and `|` keep what they wrap."""


class GuardedToolNode(ToolNode):
    """A `ToolNode` with the gate inside any wrappers that its options name."""

    def __init__(
        self,
        steering: Steering,
        tools: Sequence[BaseTool | Callable[..., Any]],
        approve: Collection[str] = (),
        **options: Any,
    ) -> None:
        super().__init__(tools, **options)
        guard = ToolGuard(steering, approve, messages_key=options.get("messages_key", "messages"))
        for name in guard.approve:
            if name not in self.tools_by_name:
                raise InputError(f"approve: there is no tool {name!r}. {suggest(name, self.tools_by_name)}")
        # Answers are handed to interrupts in order, so calls that wait for one must not race.
        self._limits: RunnableConfig = {"max_concurrency": 1} if guard.approve else {}
        self._engine, self.approve = steering.engine, guard.approve
        _guard(self, guard)

    def unattended(self) -> list[str]:
        return unattended(self._engine, self.tools_by_name.values(), self.approve)

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return super().invoke(input, config and {**config, **self._limits}, **kwargs)


def _guard(node: ToolNode, guard: ToolGuard) -> ToolNode:
    outer, async_outer = internals.tool_wrappers(node)
    # With only a sync wrapper, a ToolNode uses that for async calls too.
    inner = None if outer and not async_outer else _nested(async_outer, guard.awrap)
    internals.set_tool_wrappers(node, _nested(outer, guard.wrap), inner)
    return node


def _nested(outer: Callable[..., Any] | None, inner: Callable[..., Any]) -> Callable[..., Any]:
    if outer is None:
        return inner
    return lambda request, handler: outer(request, functools.partial(inner, handler=handler))


def protected(graph: internals.G, steering: Steering, key: str) -> internals.G:
    """A copy of a graph, in which every tool call passes the gate."""
    engine, found = steering.engine, list[BaseTool]()
    waiting = set[str]()

    def guarded(runnable: Any) -> Any:
        if isinstance(runnable, ToolNode):
            found.extend(runnable.tools_by_name.values())
            if isinstance(runnable, GuardedToolNode):
                waiting.update(runnable.approve)
                return runnable
            copy, own_key = internals.copied_tool_node(runnable)
            return _guard(copy, ToolGuard(steering, messages_key=own_key))
        if isinstance(runnable, CompiledStateGraph):
            return within(runnable)
        if isinstance(runnable, list | tuple):
            return list(map(guarded, runnable))
        names = [
            name for name in WRAPPED if isinstance(runnable, RunnableSerializable) and name in vars(runnable)
        ]
        return (
            runnable.model_copy(update={n: guarded(vars(runnable)[n]) for n in names}) if names else runnable
        )

    def within(graph: Any) -> Any:
        bound, with_tools = {}, dict[str, list[BaseTool]]()
        for name in graph.builder.nodes:
            count, runnable = len(found), graph.nodes[name].bound
            bound[name] = guarded(runnable)
            if len(found) > count and not isinstance(runnable, CompiledStateGraph):
                with_tools[name] = found[count:]
            elif (
                isinstance(runnable, CompiledStateGraph)
                and len(found) == count
                and not engine.keeper.may_stop
            ):
                bound[name] = runnable

        def change(name: str, node: Any) -> dict[str, Any]:
            runnable = bound[name]
            if isinstance(runnable, CompiledStateGraph):
                return {"bound": runnable, "subgraphs": [runnable] if node.subgraphs else []}
            if not isinstance(runnable, OperationNode):
                branches = graph.builder.branches.get(name, {}).values()
                reached = {end for one in branches for end in (one.ends.values() if one.ends else with_tools)}
                chooses = name not in with_tools and bool(branches or graph.builder.nodes[name].ends)
                leads = [tool for end in reached if chooses for tool in with_tools.get(end, ())]
                reads = any(hint or engine.tools.reads(tool) for tool, hint in read_only_hints(leads).items())
                if engine.keeper.may_stop or reads:
                    runnable = GatedNode(runnable, steering, key, chooses, leads, waiting)
            return {"bound": runnable}

        return internals.with_nodes(graph, change)

    copy: internals.G = within(graph)
    engine.tools.meet(read_only_hints(found))
    return copy


class GatedNode(Runnable[Any, Any]):
    """One of the host's nodes.

    If it `chooses` the next node, it gives way to the reply that ends a stopped turn. If that choice `leads` to a
    `ToolNode`, the calls that the user has agreed to and routines' look-ups are made in its place.
    """

    def __init__(
        self,
        node: Runnable[Any, Any],
        steering: Steering,
        key: str,
        chooses: bool,
        leads: Sequence[BaseTool],
        waiting: Collection[str],
    ) -> None:
        self._node, self._steering, self._key, self._chooses, self._leads = (
            node,
            steering,
            key,
            chooses,
            leads,
        )
        self._runner, self._waiting = steering.engine.runner, waiting
        self.name, self.tools_by_name = node.get_name(), getattr(node, "tools_by_name", None)  # for drawings

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        turn = current_turn(run := NodeRun())
        if self._chooses and (update := self._runner.run(self._instead(turn, run))):
            return update
        try:
            with self._watched(turn, run, config) as config:
                return self._node.invoke(input, config, **kwargs)
        except CallStopped as stopped:
            return self._runner.run(self._instead(turn, run, stopped))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        turn = current_turn(run := NodeRun(asynchronous=True))
        if self._chooses and (update := await run.on_worker(self._runner, self._instead(turn, run))):
            return update
        try:
            with self._watched(turn, run, config) as config:
                return await self._node.ainvoke(input, config, **kwargs)
        except CallStopped as stopped:
            return await run.on_worker(self._runner, self._instead(turn, run, stopped))

    @contextmanager
    def _watched(
        self, turn: TurnProgress | None, run: NodeRun, config: RunnableConfig | None
    ) -> Iterator[RunnableConfig]:
        callbacks = CallbackManager.configure((config := config or run.config).get("callbacks"))
        if not any(isinstance(handler, DirectCalls) for handler in callbacks.handlers):
            callbacks.add_handler(DirectCalls(self._steering, self._key, turn, run))
        with with_callbacks(config, callbacks) as config:
            yield config

    async def _instead(
        self, turn: TurnProgress | None, run: NodeRun, stopped: CallStopped | None = None
    ) -> dict[str, Any] | None:
        engine, messages, reply = self._steering.engine, as_messages(run.read(self._key)), None
        if turn and open_decision(await self._steering.load(run, turn)):
            if stopped is None and turn.record["phase"] == "stopped":
                return turn.update()
            if stopped is None and self._leads:
                tools = unattended(engine, self._leads, self._waiting)
                reply = await interposed(engine, turn, messages, run)
                reply = reply or await early_calls(engine, turn, messages, tools, run)
            elif stopped is None:
                reply = await concluded(engine, turn, latest_turn(messages)[1], run)
            elif stopped.outcome == "declined":
                reply = AIMessage(engine.config.goals.small_talk.stop)
            elif stopped.outcome in ("held", "handoff"):
                reply = await conclude(engine, turn, [stopped.call], stopped.outcome == "handoff", run)
        if stopped and reply is None:
            raise stopped
        cut_off = getattr(messages[-1], "tool_calls", ()) if stopped and messages else ()
        results = [ToolMessage(CUT_OFF, tool_call_id=call["id"], status="error") for call in cut_off]
        added = [*(marked(result, gate="stopped") for result in results), reply]
        return {self._key: added, **turn.update()} if reply and turn else None


class CallStopped(ToolException):
    def __init__(self, call: ToolCall, verdict: Verdict) -> None:
        super().__init__(f"{call.name}: {verdict.result}")
        self.call, self.outcome = call, verdict.outcome


class DirectCalls(BaseCallbackHandler):
    """Puts to the gate each call that no `ToolNode` has. It can raise, but cannot give a result."""

    raise_error = run_inline = True

    def __init__(self, steering: Steering, key: str, turn: TurnProgress | None, run: NodeRun) -> None:
        self._engine, self._key, self._turn, self._run = steering.engine, key, turn, run
        self._running: dict[UUID, ToolCall] = {}

    def on_tool_start(
        self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **given: Any
    ) -> None:
        engine, name, stated = self._engine, serialized.get("name", ""), given.get("inputs")
        if (passed := PASSED.get()) and passed[0] == name:
            return
        call = ToolCall(name=name, arguments={"input": input_str} if stated is None else stated)
        messages = as_messages(self._run.read(self._key))
        verdict = engine.runner.run(check_call(engine, call, self._turn, messages, self._run))
        if verdict.outcome == "run":
            self._running[run_id] = call
        elif verdict.outcome != "repeated" or name in engine.tools.confirmed:
            raise CallStopped(call, verdict)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        result = output if isinstance(output, ToolMessage) else ToolMessage(str(output), tool_call_id="")
        self._settle(run_id, {"success": has_succeeded(result)})

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._settle(run_id, {} if isinstance(error, GraphBubbleUp) else {"success": False})

    def _settle(self, run_id: UUID, ending: dict[str, object]) -> None:
        if (call := self._running.pop(run_id, None)) and self._turn and self._turn.decision:
            self._engine.keeper.settle(self._turn.decision, call, ending)
