"""Recorded conversations, played again through `create_agent` with no model and no live tools."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import SkipValidation

from conation import Engine
from conation_langgraph.middleware import ConationMiddleware
from conation_langgraph.progress import marks
from conation_langgraph.transcript import as_messages, is_from_user, text_of

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

CACHED_PRICE = 0.1
"""What a provider bills for the beginning that a prompt shares with the one before it."""
MAX_QUESTIONS = 4


@dataclass
class Replay:
    """How one conversation went. Each list holds the cases of its kind."""

    turns: int = 0
    model_calls: int = 0
    billed: float = 0.0
    """In characters."""
    ran: list[str] = field(default_factory=list)
    """The calls that reached a tool."""
    overruled: list[str] = field(default_factory=list)
    """Messages that got a menu, or never reached the model."""
    asked_again: list[str] = field(default_factory=list)
    """Calls that were held for the user's yes."""
    stopped: list[str] = field(default_factory=list)
    """Calls that the model made, and that never ran."""
    lost: list[str] = field(default_factory=list)
    """Earlier messages that a prompt lacked."""


class Replayer:
    """Plays conversations of OpenAI or LangChain messages. `tools` are function schemas.

    A hand-off overrules nothing in a turn where the recording calls one of `hand_offs`.
    """

    def __init__(
        self,
        tools: Sequence[Mapping[str, Any]],
        system_prompt: str | None = None,
        hand_offs: Iterable[str] = (),
    ) -> None:
        self._schemas, self._system_prompt, self._hand_offs = tools, system_prompt, set(hand_offs)

    def play(self, conversations: Iterable[Sequence[Any]], engine: Engine | None = None) -> Iterator[Replay]:
        """Through the middleware or, without an engine, as the plain agent."""
        from langchain.agents import create_agent

        model = RecordedModel(playing=None)
        agent = create_agent(
            model,
            [self._tool(schema, model) for schema in self._schemas],
            system_prompt=self._system_prompt,
            middleware=[ConationMiddleware(engine, idle_seconds=None)] if engine else [],
            checkpointer=(saver := InMemorySaver()),
        )
        for messages in conversations:
            model.playing = playing = Playing(as_messages(messages))
            playing.run(agent, self._hand_offs)
            saver.delete_thread(playing.thread)
            yield playing.replay

    @staticmethod
    def _tool(schema: Mapping[str, Any], model: RecordedModel) -> BaseTool:
        name = schema["name"]
        return StructuredTool(
            name=name,
            description=schema.get("description", ""),
            args_schema=schema.get("parameters", {}),
            func=lambda **arguments: model.playing.result(name, arguments),
        )


class Playing:
    """One conversation under way."""

    def __init__(self, recorded: Sequence[BaseMessage]) -> None:
        self.replay, self.thread = Replay(), uuid.uuid4().hex
        self._recorded = recorded
        self._replies: list[AIMessage] = []
        self._results: dict[str, list[str]] = {}
        self._wanted: list[str] = []
        self._said: list[str] = []
        self._last_prompt = ""

    def run(self, agent: CompiledStateGraph[Any, Any, Any, Any], hand_offs: set[str]) -> None:
        for message, after in _turns(self._recorded):
            self._replies = [reply for reply in after if isinstance(reply, AIMessage)]
            if not self._replies:
                continue
            calls = {call["id"]: call for reply in self._replies for call in reply.tool_calls}
            for result in after:
                if isinstance(result, ToolMessage) and (call := calls.get(result.tool_call_id)):
                    self._results.setdefault(_spelt(call), []).append(text_of(result))
            self._take_turn(agent, text_of(message), any(c["name"] in hand_offs for c in calls.values()))
        self.replay.stopped = [call for call in self._wanted if call not in self.replay.ran]

    def _take_turn(self, agent: CompiledStateGraph[Any, Any, Any, Any], text: str, hands_off: bool) -> None:
        replay, calls_before = self.replay, self.replay.model_calls
        replay.turns += 1
        noted, got_a_menu = self._send(agent, text), False
        for _ in range(MAX_QUESTIONS):
            if noted.get("action") != "ask":
                break
            if replay.model_calls > calls_before:
                replay.asked_again.append(self._wanted[-1])
                noted = self._send(agent, "yes")
            else:
                got_a_menu, noted = True, self._send(agent, "1")
        is_rightly_handed_off = hands_off and noted.get("action") == "handoff"
        if got_a_menu or not (replay.model_calls > calls_before or is_rightly_handed_off):
            replay.overruled.append(text)

    def _send(self, agent: CompiledStateGraph[Any, Any, Any, Any], text: str) -> dict[str, Any]:
        self._said.append(text)
        who = {"thread_id": self.thread, "user": self.thread}
        return marks(agent.invoke({"messages": [HumanMessage(text)]}, {"configurable": who})["messages"][-1])

    def reply(self, prompt: Sequence[BaseMessage], tools: str) -> AIMessage:
        """The model's next recorded message."""
        texts = [text_of(message) for message in prompt]
        spelt = tools + "".join(
            f"\n{message.type}: {text}{''.join(map(_spelt, getattr(message, 'tool_calls', ())))}"
            for message, text in zip(prompt, texts, strict=True)
        )
        shared = len(os.path.commonprefix([self._last_prompt, spelt]))  # noqa: RUF071 (of texts)
        self._last_prompt = spelt
        self.replay.model_calls += 1
        self.replay.billed += len(spelt) - (1 - CACHED_PRICE) * shared
        self.replay.lost += [text for text in self._said if text.strip() and text not in texts]
        reply = self._replies.pop(0) if self._replies else AIMessage("")
        self._wanted += map(_spelt, reply.tool_calls)
        self._said.append(text_of(reply) if not reply.tool_calls else "")
        return AIMessage(reply.content, tool_calls=reply.tool_calls)

    def result(self, name: str, arguments: dict[str, Any]) -> str:
        """A tool's recorded result. The last one of a call stands for any further repeats."""
        self.replay.ran.append(call := _spelt(ToolCall(name=name, args=arguments, id=None)))
        results = self._results.get(call) or [""]
        self._said.append(result := results.pop(0) if len(results) > 1 else results[0])
        return result


class RecordedModel(BaseChatModel):
    """Speaks for the conversation that is being played."""

    playing: SkipValidation[Any]

    @property
    def _llm_type(self) -> str:
        return "recorded"

    def bind_tools(self, tools: Sequence[Any], **_: Any) -> Any:
        return self.bind(tools=json.dumps([convert_to_openai_tool(tool) for tool in tools]))

    def _generate(self, messages: list[BaseMessage], *_: Any, tools: str = "", **__: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self.playing.reply(messages, tools))])


def _turns(messages: Sequence[BaseMessage]) -> Iterator[tuple[BaseMessage, Sequence[BaseMessage]]]:
    """Each of the user's messages, with what followed it."""
    starts = [index for index, message in enumerate(messages) if is_from_user(message)]
    for start, end in zip(starts, [*starts[1:], len(messages)], strict=True):
        yield messages[start], messages[start + 1 : end]


def _spelt(call: ToolCall) -> str:
    return f"{call['name']}({json.dumps(call['args'], sort_keys=True, ensure_ascii=False)})"
