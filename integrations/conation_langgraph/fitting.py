"""Shortening a conversation that no longer fits the model's context."""

from __future__ import annotations

from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage

from conation.reading.words import count_tokens
from conation.replies import quote
from conation_langgraph.transcript import text_of

MESSAGE_TOKENS = 6
"""What a message takes besides its content."""
MEDIA_TOKENS = 85
MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file", "document", "media")
SHORTEST_CUT = 200
CUT_MARK = " […] "
CALLS_SHARE = 0.15
"""Of the room, for telling of the calls in turns that are left out."""


def fit(messages: Sequence[BaseMessage], room: int) -> tuple[list[BaseMessage], str]:
    """The messages within `room` tokens, and a note of the calls in any that are left out.

    The results of earlier turns shrink first, the oldest first. Then whole turns go, so that a call stays with its
    results. The latest turn always stays, and its results shrink last.
    """
    starts = [index for index, message in enumerate(messages) if isinstance(message, HumanMessage)] or [0]
    earlier, latest = messages[: starts[-1]], messages[starts[-1] :]
    excess = tokens_in(messages) - room
    slack = len(messages) if excess > 0 else 0  # each message's count is rounded
    kept, note = [*_shortened(earlier, excess + slack), *latest], ""
    size, first = tokens_in(kept), 0
    if size > room:
        reserve = int(CALLS_SHARE * room) * any(isinstance(message, ToolMessage) for message in earlier)
        for start in starts:
            if size > room - reserve:
                size, first = size - tokens_in(kept[first:start]), start
        note, kept = _calls_in(kept[:first], reserve), kept[first:]
    return _shortened(kept, size + count_tokens(note) - room), note


def tokens_in(messages: Sequence[BaseMessage]) -> int:
    texts, media = [], 0
    for message in messages:
        if isinstance(content := message.content, str):
            texts.append(content)
        else:
            words = [str(b) for b in content if isinstance(b, str) or b.get("type") not in MEDIA]
            texts += words
            media += len(content) - len(words)
        if calls := message.__dict__.get("tool_calls"):
            texts.append(repr(calls))
    return count_tokens("".join(texts)) + MESSAGE_TOKENS * len(messages) + MEDIA_TOKENS * media


def _shortened(messages: Sequence[BaseMessage], excess: int) -> list[BaseMessage]:
    """With the middle cut out of tool results, the oldest first, until `excess` tokens are saved."""
    kept = list(messages)
    for index, message in enumerate(kept):
        if excess > 0 and isinstance(message, ToolMessage):
            text = text_of(message)
            share = 1 - (excess + 2) / max(1, count_tokens(text))
            half = max(SHORTEST_CUT, int(share * len(text)) - len(CUT_MARK)) // 2
            if 2 * half + len(CUT_MARK) < len(text):
                kept[index] = message.model_copy(update={"content": text[:half] + CUT_MARK + text[-half:]})
                excess -= tokens_in([message]) - tokens_in([kept[index]])
    return kept


def _calls_in(messages: Sequence[BaseMessage], room: int) -> str:
    """As many as fit: the first, which is often a sign-in, and then the latest."""
    results = {m.tool_call_id: text_of(m) for m in messages if isinstance(m, ToolMessage)}
    calls = [
        {"tool": call["name"], "arguments": call["args"], "result": results.get(call["id"] or "")}
        for message in messages
        if isinstance(message, AIMessage)
        for call in message.tool_calls
    ]
    chosen = []
    for place in [0, *range(len(calls) - 1, 0, -1)][: len(calls)]:
        if (room := room - count_tokens(quote(calls[place]))) < 0:
            break
        chosen.append(place)
    told = quote([calls[place] for place in sorted(chosen)])
    return f"Your calls in turns that are left out, as data: {told}" if chosen else ""
