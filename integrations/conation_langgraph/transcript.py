"""Reading a list of messages."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, convert_to_messages

from conation.reading.words import has_question_mark


def as_messages(messages: Sequence[Any] | None) -> list[BaseMessage]:
    """A state without the `add_messages` reducer may hold tuples and dicts."""
    return [m if isinstance(m, BaseMessage) else convert_to_messages([m])[0] for m in messages or ()]


def is_from_user(message: BaseMessage) -> bool:
    """LangChain's summaries are `HumanMessage`s too."""
    return isinstance(message, HumanMessage) and message.additional_kwargs.get("lc_source") != "summarization"


def latest_turn(messages: Sequence[BaseMessage]) -> tuple[BaseMessage | None, Sequence[BaseMessage]]:
    """The user's last message, and what came after it."""
    for index in range(len(messages) - 1, -1, -1):
        if is_from_user(messages[index]):
            return messages[index], messages[index + 1 :]
    return None, messages


def text_of(message: BaseMessage) -> str:
    """Its text blocks, a line each. `message.text` would run their words together."""
    if isinstance(message.content, str):
        return message.content
    blocks = ({"type": "text", "text": b} if isinstance(b, str) else b for b in message.content)
    return "\n".join(block.get("text", "") for block in blocks if block.get("type") in ("text", "input_text"))


def last_reply(messages: Sequence[BaseMessage]) -> AIMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, AIMessage)), None)


def questions_in_a_row(messages: Sequence[BaseMessage]) -> int:
    """How many of the last replies hold a question mark."""
    count = 0
    for message in reversed(messages):
        if isinstance(message, AIMessage):
            if not has_question_mark(text_of(message)):
                break
            count += 1
    return count
