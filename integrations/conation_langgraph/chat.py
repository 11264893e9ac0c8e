"""A ready-made chat agent."""

from __future__ import annotations

import functools
import itertools
import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolCall, ToolMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.graph import END, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt.tool_node import ToolInvocationError
from langgraph.types import Checkpointer, Command, Send

from conation import Engine
from conation.calls.runner import resolve
from conation.errors import InputError
from conation_langgraph import internals
from conation_langgraph.gating import interposed, withheld
from conation_langgraph.looking_ahead import as_quoted, early_calls, is_early, signs_its_calls
from conation_langgraph.progress import TurnProgress, describe, marked
from conation_langgraph.prompts import build_prompt, cache_mark_of, with_readable_calls
from conation_langgraph.relay import Decisions, Relay
from conation_langgraph.routes import INWARD_ACTIONS, Routes
from conation_langgraph.runs import NodeRun, OperationNode
from conation_langgraph.steering import IDLE_SECONDS, Steering
from conation_langgraph.tool_calls import read_only_hints
from conation_langgraph.tool_nodes import GuardedToolNode
from conation_langgraph.transcript import latest_turn, refusal_in, text_of

logger = logging.getLogger("conation")
BOUND_MODELS = 256
UNSEEN_BLOCKS = ("text", "reasoning", "thinking", "redacted_thinking")


class ChatState(MessagesState):
    """What `chat_graph` returns: the transcript, and the turn's decisions in order."""

    conation_decisions: Decisions


def chat_graph(
    engine: Engine,
    model: BaseChatModel | None = None,
    tools: Sequence[BaseTool | Callable[..., Any] | dict[str, Any]] = (),
    checkpointer: Checkpointer = None,
    *,
    system_prompt: str | None = None,
    approve: Collection[str] = (),
    interrupt: bool = False,
    tool_rounds: int = 8,
    without: Sequence[str] = (),
    idle_seconds: float | None = IDLE_SECONDS,
    **compile_options: Any,
) -> CompiledStateGraph[ChatState, Any, MessagesState, ChatState]:
    """A compiled graph in which the engine decides and the model writes the answers.

    Without a model, replies come from the goals' answers and retrieved passages. A tool given as a dict is one
    that the provider runs. The graph interrupts before each tool named in `approve`. One turn calls tools at
    most `tool_rounds` times. The rest is as in `add_relay`.
    """
    if model is not None and not isinstance(model, Runnable):
        raise InputError(f"model: got {model!r}. Give a LangChain chat model, such as init_chat_model(name).")
    if tools and model is None:
        raise InputError("tools: only a model can call them. Pass `model` too.")
    # Inward steps are nodes of the graph.
    steering = Steering(engine, without, idle_seconds, settles=False, has_model=model is not None)
    routes = {action: action for action in (*INWARD_ACTIONS, *(["answer"] if model is not None else []))}
    relay = Relay(steering, Routes(routes, engine.actions), "relay", "messages", interrupt)
    builder = StateGraph(ChatState, input_schema=MessagesState)
    relay.attach(builder, closes=False)

    async def perform(_: ChatState, run: NodeRun) -> dict[str, Any]:
        turn = await steering.load(run)
        if turn and turn.decision:
            await steering.perform(turn, run)
        return turn.update() if turn else {}

    for action in INWARD_ACTIONS:
        builder.add_node(action, OperationNode(engine, perform))
    own = [tool for tool in tools if not isinstance(tool, dict)]
    tool_node = GuardedToolNode(steering, own, approve, handle_tool_errors=_tool_failed)
    engine.tools.meet(read_only_hints(tool_node.tools_by_name.values()), are_all=True)
    if model is not None:
        built_in = [tool for tool in tools if isinstance(tool, dict)]
        writer = Writer(steering, model, tool_node, built_in, system_prompt, tool_rounds)
        ends = ("tools", END) if own else (END,)
        builder.add_node(
            "answer", OperationNode(engine, functools.partial(writer.answer, relay)), destinations=ends
        )
    if own:
        builder.add_node("tools", tool_node).add_edge("tools", "answer")
    relay.wire(builder)
    graph = builder.compile(checkpointer, **{"name": engine.config.soul.name, **compile_options})
    if model is not None:
        internals.after_update(graph, "answer", _after_edit)
    return relay.finished(graph)


def _after_edit(config: RunnableConfig) -> list[Any]:
    """Where a turn goes on from, once a reviewer has changed its calls, answered them or added a message."""
    record, messages = (internals.read_state(config, key, fresh=True) for key in ("conation", "messages"))
    if not record or record["phase"] == "done" or not messages:
        return []
    after = latest_turn(messages)[1]
    results = list(itertools.takewhile(lambda m: isinstance(m, ToolMessage), reversed(after)))
    answered = {cast(ToolMessage, result).tool_call_id for result in results}
    if len(results) == len(after):
        return ["relay"]
    calls = getattr(after[-len(results) - 1], "tool_calls", ())
    return _sends([call for call in calls if call["id"] not in answered]) or ["answer"] * bool(results)


def _sends(calls: Sequence[ToolCall]) -> list[Send]:
    """A task for each call, so that resuming one does not run the others again."""
    return [Send("tools", [{**call, "type": "tool_call"}]) for call in calls]


class Writer:
    """The node that calls the model."""

    def __init__(
        self,
        steering: Steering,
        model: BaseChatModel,
        tool_node: GuardedToolNode,
        built_in: Sequence[dict[str, Any]],
        system_prompt: str | None,
        tool_rounds: int,
    ) -> None:
        self._engine, self._steering, self._guard = steering.engine, steering, steering.guard
        tools, self._tool_node, self._signs = tool_node.tools_by_name, tool_node, signs_its_calls(model)
        self._tools, self._tool_rounds = tools, tool_rounds if tools else 0
        self._cache_mark = cache_mark_of(model)
        self._preamble = [SystemMessage(system_prompt)] if system_prompt else []

        @functools.lru_cache(BOUND_MODELS)
        def with_tools(names: tuple[str, ...]) -> Runnable[Any, AIMessage]:
            offered: list[Any] = [*(tools[name] for name in names), *built_in]
            return model.bind_tools(offered) if offered else model

        self._with_tools = with_tools
        with_tools(tuple(tools))  # a model that takes no tools fails now

    async def answer(self, relay: Relay, state: ChatState, run: NodeRun) -> Command[str]:
        turn, messages = await self._steering.load(run), state["messages"]
        if turn is None:
            raise InputError("The answer node ran before the relay. Send a message to start a turn.")
        if turn.decision is None and not self._engine.config.shadow:
            reply = await self._steering.stock_reply(turn, run)
        else:
            own = await interposed(self._engine, turn, messages, run) or self._direct_reply(messages)
            own = own or await early_calls(self._engine, turn, messages, self._tool_node.unattended(), run)
            reply = own or await self._write(turn, messages, run)
            reply = await self._guard.checked(reply, turn, run)
            self._guard.release(reply, run.config)
        if turn.decision:
            reply = marked(reply, **describe(turn.decision))
        if reply.tool_calls or reply.invalid_tool_calls:
            calls = _sends(reply.tool_calls)
            reply, errors = with_readable_calls(reply)
            return Command(update={"messages": [reply, *errors]}, goto=calls or "answer")
        await self._steering.finish(turn, [*messages, reply], run)
        return Command(update={"messages": [reply], **turn.update()}, goto=relay.pauses(turn))

    def _direct_reply(self, messages: Sequence[BaseMessage]) -> AIMessage | None:
        """The last round's results, if they all come from tools with `return_direct`."""
        results = list(itertools.takewhile(lambda m: isinstance(m, ToolMessage), reversed(messages)))
        for result in cast(list[ToolMessage], results):
            tool = self._tools.get(result.name or "")
            if tool is None or not tool.return_direct or result.status == "error":
                return None
        text = "\n\n".join(dict.fromkeys(result.text for result in reversed(results)))
        return AIMessage(text) if text.strip() else None

    async def _write(self, turn: TurnProgress, messages: Sequence[BaseMessage], run: NodeRun) -> AIMessage:
        replies = self._engine.config.replies
        out_of_play = withheld(self._engine, turn.decision)
        model = self._with_tools(tuple(name for name in self._tools if name not in out_of_play))
        shown = as_quoted(messages) if self._signs else messages
        prompt = build_prompt(self._engine, turn.decision, [*self._preamble, *shown], self._cache_mark)
        with self._guard.holding_back(run.config):
            reply: AIMessage = await resolve(run.invoker(model)(prompt))
        if reply.tool_calls or reply.invalid_tool_calls:
            rounds = sum(isinstance(m, AIMessage) and not is_early(m) for m in latest_turn(messages)[1])
            if rounds < self._tool_rounds:
                return reply
            logger.error("The model still called tools after %d rounds. Raise `tool_rounds`.", rounds)
            return AIMessage(replies.error)
        if text_of(reply).strip():
            return reply
        if (refusal := refusal_in(reply)) or reply.response_metadata.get("stop_reason") == "refusal":
            return reply.model_copy(update={"content": refusal or replies.refused})
        if any(isinstance(block, dict) and block.get("type") not in UNSEEN_BLOCKS for block in reply.content):
            return reply  # such as an image
        logger.error("The model's reply was empty.")
        return AIMessage(replies.error)


def _tool_failed(error: Exception) -> str:
    """The model learns how to mend its arguments, but not the text of other errors, which may hold secrets."""
    if isinstance(error, ToolInvocationError):
        return error.message
    logger.error("A tool failed.", exc_info=error)
    return f"The tool failed with {type(error).__name__}."
