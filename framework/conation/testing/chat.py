"""A LangChain chat model for testing graphs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, Self

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.messages.tool import tool_call_chunk
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult


def last_said(prompt: Sequence[BaseMessage]) -> BaseMessage:
    """The conversation's last message in a prompt, which may end with Conation's guidance."""
    return prompt[-2] if prompt[-1].additional_kwargs.get("lc_source") == "conation" else prompt[-1]


class FakeChatModel(BaseChatModel):
    """Gives its replies in turn, and the last one for ever. It streams, and accepts tools."""

    replies: list[Any] = ["Here is my answer."]
    """Each is a text, an `AIMessage` (which may call tools), or a function from the prompt to either."""
    prompts: list[list[BaseMessage]] = []
    """What it has been shown."""

    @property
    def _llm_type(self) -> str:
        return "fake"

    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *_: Any, **__: Any) -> ChatResult:
        return ChatResult(generations=[ChatGeneration(message=self._next(messages))])

    def _stream(self, messages: list[BaseMessage], *_: Any, **__: Any) -> Iterator[ChatGenerationChunk]:
        reply = self._next(messages)
        for word in re.findall(r"\s*\S+\s*", reply.text):
            yield ChatGenerationChunk(message=AIMessageChunk(content=word))
        calls = [
            tool_call_chunk(name=call["name"], args=json.dumps(call["args"]), id=call["id"], index=index)
            for index, call in enumerate(reply.tool_calls)
        ]
        yield ChatGenerationChunk(message=AIMessageChunk(content="", tool_call_chunks=calls))

    def _next(self, messages: list[BaseMessage]) -> AIMessage:
        reply = self.replies[min(len(self.prompts), len(self.replies) - 1)]
        self.prompts.append(messages)
        reply = reply(messages) if callable(reply) else reply
        return AIMessage(reply) if isinstance(reply, str) else reply.model_copy()
