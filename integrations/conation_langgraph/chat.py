"""A ready-made chat agent."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.runnables import Runnable
from langchain_core.tools import BaseTool
from langgraph.graph import END, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt.tool_node import ToolInvocationError
from langgraph.types import Checkpointer, Command, Send

from conation import Engine
from conation.errors import InputError
from conation_langgraph.guarding import marked
from conation_langgraph.prompts import build_prompt, without_unanswered_calls
from conation_langgraph.relay import Decisions, Relay
from conation_langgraph.routes import INWARD_ACTIONS, Routes
from conation_langgraph.runs import Node, Run
from conation_langgraph.steering import IDLE_SECONDS, Progress, Steering, describe
from conation_langgraph.transcript import latest_turn, text_of

logger = logging.getLogger("conation")


class ChatState(MessagesState):
    """What `chat_graph` returns: the transcript, and the turn's decisions in order."""

    conation_decisions: Decisions


def chat_graph(
    engine: Engine,
    model: BaseChatModel | None = None,
    tools: Sequence[BaseTool | Callable[..., Any]] = (),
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

    Without a model, replies come from the goals' answers and retrieved passages. The graph interrupts before each
    tool named in `approve`. One turn calls tools at most `tool_rounds` times. The rest is as in `add_relay`.
    """
    if model is not None and not isinstance(model, Runnable):
        raise InputError(f"model: got {model!r}. Give a LangChain chat model, such as init_chat_model(name).")
    if tools and model is None:
        raise InputError("tools: only a model can call them. Pass `model` too.")
    steering = Steering(engine, without, idle_seconds)
    routes = {action: action for action in (*INWARD_ACTIONS, *(["answer"] if model is not None else []))}
    relay = Relay(steering, Routes(routes), "relay", "messages", interrupt)
    builder = StateGraph(ChatState, input_schema=MessagesState)
    relay.attach(builder, closes=False)

    async def perform(_: ChatState, run: Run) -> dict[str, Any]:
        turn = await steering.load(run)
        if turn and turn.decision:
            await steering.perform(turn, run)
        return turn.update() if turn else {}

    for action in INWARD_ACTIONS:
        builder.add_node(action, Node(engine, perform))
    tool_node = relay.tool_node(tools, approve=approve, handle_tool_errors=_tool_failed)
    if model is not None:
        bound = model.bind_tools(list(tool_node.tools_by_name.values())) if tools else model
        writer = Writer(steering, bound, system_prompt, tool_rounds if tools else 0)
        builder.add_node(
            "answer", Node(engine, writer.answer), destinations=("tools", END) if tools else (END,)
        )
    if tools:
        builder.add_node("tools", tool_node).add_edge("tools", "answer")
    return builder.compile(checkpointer, **{"name": engine.config.soul.name, **compile_options})


class Writer:
    """The node that calls the model."""

    def __init__(
        self, steering: Steering, model: Runnable[Any, AIMessage], system_prompt: str | None, tool_rounds: int
    ) -> None:
        self._engine, self._steering, self._guard = steering.engine, steering, steering.guard
        self._model, self._tool_rounds = model, tool_rounds
        self._preamble = [SystemMessage(system_prompt)] if system_prompt else []

    async def answer(self, state: ChatState, run: Run) -> Command[str]:
        turn, messages = await self._steering.load(run), state["messages"]
        if turn is None:
            raise InputError("The answer node ran before the relay. Send a message to start a turn.")
        if turn.decision is None and not self._engine.config.shadow:
            reply = self._steering.stock_message(turn)
        else:
            reply = await self._write(turn, messages, run)
        if turn.decision:
            reply = marked(reply, **describe(turn.decision))
        if reply.tool_calls:
            # A task for each call, so that resuming one does not run the others again.
            calls = [Send("tools", [{**call, "type": "tool_call"}]) for call in reply.tool_calls]
            return Command(update={"messages": [reply]}, goto=calls)
        await self._steering.finish(turn, [*self._preamble, *messages, reply], run)
        return Command(update={"messages": [reply], **turn.update()})

    async def _write(self, turn: Progress, messages: Sequence[BaseMessage], run: Run) -> AIMessage:
        seen = [*self._preamble, *without_unanswered_calls(messages)]
        with self._guard.holding_back(run):
            invoke = run.pick(self._model.invoke, self._model.ainvoke)
            reply = await invoke(build_prompt(self._engine, turn.decision, seen))
        rounds = sum(isinstance(message, AIMessage) for message in latest_turn(messages)[1])
        if reply.tool_calls and rounds >= self._tool_rounds:
            logger.error("The model still called tools after %d rounds. Raise `tool_rounds`.", rounds)
            return AIMessage(self._engine.config.replies.error)
        if not (reply.tool_calls or text_of(reply).strip()):
            logger.error("The model's reply was empty.")
            return AIMessage(self._engine.config.replies.error)
        return await self._steering.review(turn, reply, run)


def _tool_failed(error: Exception) -> str:
    """The model learns how to mend its arguments, but not the text of other errors, which may hold secrets."""
    if isinstance(error, ToolInvocationError):
        return error.message
    logger.error("A tool failed.", exc_info=error)
    return f"The tool failed with {type(error).__name__}."
