"""Reviewing what the user will read."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any, cast

from langchain_core.load import Serializable
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.runnables import RunnableConfig
from langgraph.types import Send
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from conation import Engine, ToolCall
from conation.reading.words import leaves
from conation.replies import stock_reply
from conation_langgraph.progress import M, TurnProgress, marked
from conation_langgraph.runs import NodeRun, within
from conation_langgraph.streams import backstage, retell
from conation_langgraph.transcript import latest_turn, refusal_in, text_of

REMEMBERED_PASSES = 4096


class ReplyGuard:
    """The engine's guardrails, applied to what the user will read."""

    def __init__(self, engine: Engine) -> None:
        self._engine, self.runner = engine, engine.runner
        self.is_on = engine.reviews_replies and not engine.config.shadow
        # A reply may pass a model's check, a node's and the graph's, and a review may cost a call to a model.
        self._passed: set[int] = set()

    def holding_back(self, config: RunnableConfig) -> AbstractContextManager[RunnableConfig]:
        """Around a model call: a reply that could be refused is not streamed."""
        return backstage(config) if self.is_on else nullcontext(config)

    def release(self, reply: AIMessage, config: RunnableConfig) -> None:
        """After `holding_back`, with the reply that stands."""
        if self.is_on:
            retell(reply, config)

    async def checked(self, message: M, turn: TurnProgress | None, run: NodeRun) -> M:
        """The message, or the refusal that takes its place and id."""
        if not self.is_on or self._is_the_owners(message, turn):
            return message
        # Some clients run a message's blocks together, and some show them apart.
        for text in dict.fromkeys((str(message.text), text_of(message), refusal_in(message))):
            if await self._forbids(text, turn, run):
                return cast(M, self.refusal(message))
        return message

    async def forbids_data(self, data: object, turn: TurnProgress | None, run: NodeRun) -> bool:
        """Whether the texts in some data, such as a structured response, break a guardrail."""
        if not self.is_on or data is None:
            return False
        return await self._forbids("\n".join(strings_in(data)), turn, run)

    async def cleaned(
        self, value: Any, turn: TurnProgress | None, run: NodeRun, kinds: tuple[type, ...] = (AIMessage,)
    ) -> Any:
        """The value, with a refusal for each forbidden message or string in it that is of these kinds."""
        if not self.is_on:
            return value
        if isinstance(value, kinds) and isinstance(value, str):
            return self._engine.config.replies.refused if await self._forbids(value, turn, run) else value
        if isinstance(value, kinds) and isinstance(value, BaseMessage):
            checked = await self.checked(value, turn, run)
            keeps_calls = checked is not value and isinstance(value, AIMessage) and value.tool_calls
            return without_words(cast(AIMessage, value)) if keeps_calls else checked
        changed, parts = {}, _parts(value)
        # A hand-off passes the whole transcript on, and a review may cost a call to a model.
        old = set(map(id, run.read("messages") or ())) if len(parts) > 1 else ()
        for key, part in parts.items():
            if id(part) not in old and (clean := await self.cleaned(part, turn, run, kinds)) is not part:
                changed[key] = clean
        return with_fields(value, changed)

    async def mend(self, messages: list[BaseMessage], turn: TurnProgress, run: NodeRun) -> list[BaseMessage]:
        """Check a turn's transcript in place, and return the replacements.

        This is for what no other check has seen, such as a cached reply or a tool's result that ends the turn.
        """
        replaced = []
        for index in range(len(messages) - len(latest_turn(messages)[1]), len(messages)):
            kinds = (AIMessage, ToolMessage) if index == len(messages) - 1 else (AIMessage,)
            if (clean := await self.cleaned(messages[index], turn, run, kinds)) is not messages[index]:
                messages[index] = clean
                replaced.append(clean)
        return replaced

    def refusal(self, message: Any) -> Any:
        words = self._engine.config.replies.refused
        if isinstance(message, ToolMessage):  # the tool has run, and is reported
            return marked(message.model_copy(update={"content": words, "artifact": None}), withheld=True)
        return marked(AIMessage(words, id=message.id), refused=True)

    def _is_the_owners(self, message: BaseMessage, turn: TurnProgress | None) -> bool:
        """The owner's words for a handoff or a failure, such as a crisis line, always stand."""
        config, decision = self._engine.config, turn and turn.decision
        if (
            decision
            and decision.policy.action == "handoff"
            and message.content == stock_reply(config, decision)
        ):
            return True
        return message.content in (config.replies.refused, config.replies.error, config.replies.empty)

    async def _forbids(self, text: str, turn: TurnProgress | None, run: NodeRun) -> bool:
        key = hash((turn.decision.id, text)) if turn and turn.decision else None
        if not text.strip() or key in self._passed:
            return False
        if await broken_rule(self._engine, text, turn, run):
            return True
        if len(self._passed) >= REMEMBERED_PASSES:
            self._passed.clear()
        if key is not None:
            self._passed.add(key)
        return False


def without_words(message: AIMessage) -> AIMessage:
    """A refused message whose tool calls must stay, as the graph's next step or their results need them."""
    blocks = [block for block in message.content if isinstance(block, dict) and block.get("type") != "text"]
    return marked(message.model_copy(update={"content": blocks or ""}), refused=True)


async def broken_rule(
    engine: Engine, output: str | ToolCall, turn: TurnProgress | None, run: NodeRun
) -> str | None:
    # The turn's tenant outlasts a resume that leaves out the context.
    tenant = turn.record["tenant"] if turn else run.caller().tenant
    with backstage(run.config):
        return await within(engine.review)(output, tenant=tenant)


def strings_in(data: object) -> list[str]:
    plain = to_jsonable_python(data, fallback=str, bytes_mode="base64")
    return [leaf for leaf in leaves(plain) if isinstance(leaf, str)]


def fields_of(state: Any) -> Mapping[Any, Any]:
    if isinstance(state, Mapping):
        return state
    if isinstance(state, BaseModel):
        return dict(state)
    if dataclasses.is_dataclass(state):
        return {field.name: getattr(state, field.name) for field in dataclasses.fields(state)}
    return {}


def with_fields(value: Any, changed: dict[Any, Any]) -> Any:
    """A copy with some fields or items changed, or the value itself if none is."""
    if not changed:
        return value
    if isinstance(value, list | tuple):
        items = [changed.get(index, item) for index, item in enumerate(value)]
        return items if isinstance(value, list) else tuple(items)
    if isinstance(value, Send):
        value = copy.copy(value)
        value.arg = changed["arg"]
        return value
    if isinstance(value, BaseModel):
        return value.model_copy(update=changed)
    return {**value, **changed} if isinstance(value, Mapping) else dataclasses.replace(value, **changed)


def _parts(value: Any) -> Mapping[Any, Any]:
    """LangChain's own objects, such as documents and the user's messages, are not the agent's words."""
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, Send):
        return {"arg": value.arg}
    return {} if isinstance(value, Serializable | type) else fields_of(value)
