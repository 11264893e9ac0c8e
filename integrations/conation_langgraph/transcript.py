"""Reading a list of messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeGuard

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ChatMessage,
    HumanMessage,
    ToolMessage,
    convert_to_messages,
)

PLAIN_TYPES = frozenset({HumanMessage, AIMessage, ToolMessage})


def is_message(item: object) -> TypeGuard[BaseMessage]:
    """Testing the commonest types first spares a long transcript pydantic's slow `isinstance`."""
    return type(item) in PLAIN_TYPES or isinstance(item, BaseMessage)


def as_messages(messages: Sequence[Any] | None) -> list[BaseMessage]:
    """A state without the `add_messages` reducer may hold tuples and dicts."""
    return [m if is_message(m) else convert_to_messages([m])[0] for m in messages or ()]


def as_reply(item: Any) -> Any:
    """A `ChatMessage` in the assistant's role as the `AIMessage` that it stands for. Anything else is unchanged."""
    if isinstance(item, ChatMessage) and item.role in ("assistant", "ai"):
        return AIMessage(**item.model_dump(exclude={"role", "type"}))
    return item


def is_from_user(message: BaseMessage) -> bool:
    """LangChain's summaries are `HumanMessage`s too, and so is the guidance at the end of a prompt."""
    source = message.additional_kwargs.get("lc_source")
    return isinstance(message, HumanMessage) and source not in ("summarization", "conation")


def latest_turn(messages: Sequence[BaseMessage]) -> tuple[BaseMessage | None, Sequence[BaseMessage]]:
    """The user's last message, and what came after it."""
    for index in range(len(messages) - 1, -1, -1):
        if is_from_user(messages[index]):
            return messages[index], messages[index + 1 :]
    return None, messages


def unanswered(messages: Sequence[BaseMessage]) -> tuple[list[BaseMessage], Sequence[BaseMessage]]:
    """The user's last message with those sent straight before it, and what came before them all."""
    end = start = len(messages) - len(latest_turn(messages)[1])
    while start and not isinstance(messages[start - 1], AIMessage | ToolMessage):
        start -= 1
    return [message for message in messages[start:end] if is_from_user(message)], messages[:start]


def text_of(message: BaseMessage) -> str:
    """Its text blocks, a line each. `message.text` would run their words together."""
    if isinstance(message.content, str):
        return message.content
    blocks = ({"type": "text", "text": b} if isinstance(b, str) else b for b in message.content)
    return "\n".join(block.get("text", "") for block in blocks if block.get("type") in ("text", "input_text"))


def last_reply(messages: Sequence[BaseMessage]) -> BaseMessage | None:
    """The last that the agent said. A turn that ends in a tool's result has that as its reply."""
    return next((m for m in reversed(messages) if isinstance(m, AIMessage | ToolMessage)), None)


def refusal_in(message: BaseMessage) -> str:
    """A provider's own refusal, which comes beside the text."""
    blocks = (block.get("value", block) for block in message.content if isinstance(block, dict))
    stated = [
        block.get("refusal") for block in (*blocks, message.additional_kwargs) if isinstance(block, dict)
    ]
    return "".join(text for text in stated if isinstance(text, str))
