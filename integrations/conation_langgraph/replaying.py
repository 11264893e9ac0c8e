"""Recorded conversations, played again through `create_agent` with no model and no live tools."""

from __future__ import annotations

import json
import os
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langchain_core.utils.function_calling import convert_to_openai_tool
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import SkipValidation

from conation import Engine
from conation.events import Event, read_events, records_in
from conation.masking import mask_personal
from conation_langgraph.middleware import ConationMiddleware
from conation_langgraph.progress import marks
from conation_langgraph.transcript import text_of

if TYPE_CHECKING:
    from langgraph.graph.state import CompiledStateGraph

CACHED_PRICE = 0.1
"""What a provider bills for the beginning that a prompt shares with the one before it."""
MAX_QUESTIONS = 4
NO_RESULT = Event("tool", "", 0)


@dataclass
class Replay:
    """How one conversation went. Each list holds the cases of its kind. Messages have personal details masked."""

    opening: str = ""
    turns: int = 0
    model_calls: int = 0
    billed: float = 0.0
    """In characters."""
    ran: list[str] = field(default_factory=list)
    """The calls that reached a tool."""
    saved: list[str] = field(default_factory=list)
    """The calls of each recorded message that was skipped, as Conation had made them all."""
    early: list[str] = field(default_factory=list)
    """Calls that ran, and that the model had not asked for."""
    unneeded: list[str] = field(default_factory=list)
    """Those of them that the recording never makes."""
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

    A look-up that a recording lacks gets its result from another conversation, among these or `others`.
    If none has it, it gets filler as long as one of the tool's results.
    A hand-off overrules nothing in a turn where the recording calls one of `hand_offs`.
    """

    def __init__(
        self,
        tools: Sequence[Mapping[str, Any]],
        system_prompt: str | None = None,
        hand_offs: Iterable[str] = (),
        others: Iterable[Sequence[Any]] = (),
    ) -> None:
        self._others = [read_events(messages) for messages in others]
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
        recordings = [read_events(messages) for messages in conversations]
        calls = [event for events in (*self._others, *recordings) for event in events if event.role == "tool"]
        elsewhere = {_spelt(_as_call(event)): event for event in calls}
        elsewhere |= {one.name: one._replace(text="." * len(one.text)) for one in calls if one.success}
        reading = {
            schema["name"] for schema in self._schemas if engine and engine.tools.reads(schema["name"])
        }
        for events in recordings:
            model.playing = playing = Playing(events, elsewhere, reading)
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
            handle_tool_error=True,
        )


class Playing:
    """One conversation under way."""

    def __init__(self, recorded: Sequence[Event], elsewhere: Mapping[str, Event], reading: set[str]) -> None:
        self.replay, self.thread = Replay(), uuid.uuid4().hex
        self._recorded, self._elsewhere, self._reading = recorded, elsewhere, reading
        self._replies: list[AIMessage] = []
        self._wanted: list[str] = []
        self._fresh: set[str] = set()  # the early look-ups since the last write
        self._said: list[str] = []
        self._last_prompt, self._step = "", 0

    def run(self, agent: CompiledStateGraph[Any, Any, Any, Any], hand_offs: set[str]) -> None:
        said: list[str] = []
        for is_user, events in groupby(self._recorded, lambda event: event.role == "user"):
            if is_user:
                said = [event.text for event in events]
                self.replay.opening = self.replay.opening or self._masked(said[0])
            elif said:
                turn = sorted(events, key=attrgetter("step"))
                self._replies = [
                    _as_reply(step, list(one)) for step, one in groupby(turn, attrgetter("step"))
                ]
                self._step = turn[0].step
                self._take_turn(agent, "\n".join(said), any(event.name in hand_offs for event in turn))
        recorded = {_spelt(_as_call(event)) for event in self._recorded}
        self.replay.stopped = [call for call in self._wanted if call not in self.replay.ran]
        self.replay.unneeded = [call for call in self.replay.early if call not in recorded]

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
            replay.overruled.append(self._masked(text))

    def _masked(self, text: str) -> str:
        return mask_personal(text, records_in(self._recorded))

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
        reply = AIMessage("")
        while self._replies:
            reply = self._replies.pop(0)
            self._step, calls = int(reply.id or 0), list(map(_spelt, reply.tool_calls))
            if not (calls and self._fresh.issuperset(calls) and self._replies):
                break
            self.replay.saved.append(", ".join(calls))
        self._wanted += map(_spelt, reply.tool_calls)
        self._said.append(text_of(reply) if not reply.tool_calls else "")
        return AIMessage(reply.content, tool_calls=reply.tool_calls)

    def result(self, name: str, arguments: dict[str, Any]) -> str:
        """What the recording's next such call gave or, failing that, its last one or another conversation's."""
        self.replay.ran.append(call := _spelt(ToolCall(name=name, args=arguments, id=None)))
        if call not in self._wanted:
            self.replay.early.append(call)
            self._fresh.add(call)
        if name not in self._reading:
            self._fresh.clear()
        same = [event for event in self._recorded if event.name == name and _spelt(_as_call(event)) == call]
        found = [*(event for event in same if event.step >= self._step), *reversed(same)]
        event = found[0] if found else self._elsewhere.get(call) or self._elsewhere.get(name, NO_RESULT)
        self._said.append(event.text)
        if not event.success:
            raise ToolException(event.text)
        return event.text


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


def _as_call(event: Event) -> ToolCall:
    return ToolCall(name=event.name, args=dict(event.arguments), id=f"call_{uuid.uuid4().hex[:24]}")


def _as_reply(step: int, events: Sequence[Event]) -> AIMessage:
    text = "".join(event.text for event in events if event.role == "assistant")
    return AIMessage(text, id=str(step), tool_calls=[_as_call(e) for e in events if e.role == "tool"])


def _spelt(call: ToolCall) -> str:
    return f"{call['name']}({json.dumps(call['args'], sort_keys=True, ensure_ascii=False)})"
