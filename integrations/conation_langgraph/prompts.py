"""What the model sees: the decision as a system message, and as much of the conversation as its budget allows."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import ToolCall, tool_call

from conation import Decision, Engine
from conation.reading.words import count_tokens
from conation.replies import stock_reply, system_prompt
from conation_langgraph.transcript import text_of

MESSAGE_TOKENS = 6
"""What a message takes besides its content."""
MEDIA_TOKENS = 85
MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file", "document", "media")
SHORTEST_CUT = 200
CUT_MARK = " […] "
EMPTY_MESSAGE = "(an empty message)"
NO_RESULT = "This call has no result: the conversation went on before it was approved or had finished."
UNREADABLE_CALL = "This call was not run, as its arguments are not valid JSON. Call the tool again."


def build_prompt(
    engine: Engine, decision: Decision | None, messages: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """One system message, then the conversation in a form that every provider takes. The transcript is unchanged."""
    systems = [m for m in messages if isinstance(m, SystemMessage) and m.content]
    rest = _with_results(_without_blanks(m) for m in messages if not isinstance(m, SystemMessage))
    if decision is None or decision.shadow:
        return [_joined(systems), *rest] if systems else rest
    instructions = system_prompt(engine.config, decision, engine.goals.get(decision.policy.goal or ""))
    if decision.policy.action in ("ask", "handoff"):
        instructions += f"\nSay this, and nothing more: {stock_reply(engine.config, decision)}"
    system = _joined([*systems, SystemMessage(instructions)])
    budget = decision.guidance.token_budget
    return [system, *(rest if budget is None else _fit(rest, budget - tokens_in([system])))]


def context_tokens(decision: Decision, messages: Sequence[BaseMessage]) -> int:
    """About how much of the conversation and its passages a prompt holds, without building one."""
    guidance = decision.guidance
    size = tokens_in(messages) + sum(count_tokens(passage.text) for passage in guidance.passages)
    return size if guidance.token_budget is None else min(size, guidance.token_budget)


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


def with_readable_calls(message: AIMessage) -> tuple[AIMessage, list[ToolMessage]]:
    """The message with its malformed calls emptied, and an error for each. Some providers take no other form."""
    emptied = [
        tool_call(name=call["name"] or "unknown", args={}, id=call["id"] or f"call_{uuid.uuid4().hex[:16]}")
        for call in message.invalid_tool_calls
    ]
    if emptied:
        calls = [*message.tool_calls, *emptied]
        message = message.model_copy(update={"tool_calls": calls, "invalid_tool_calls": []})
    return message, [_failed(call, UNREADABLE_CALL) for call in emptied]


def _failed(call: ToolCall, why: str) -> ToolMessage:
    return ToolMessage(why, name=call["name"], tool_call_id=call["id"], status="error")


def _without_blanks(message: BaseMessage) -> BaseMessage:
    """Providers refuse a user's message without content, and a block of text without any."""
    content = message.content
    if isinstance(content, str):
        if content and not content.isspace():
            return message
        content = ""
    else:
        content = [block for block in content if not _is_blank(block)] or ""
    if not content and isinstance(message, HumanMessage):
        content = EMPTY_MESSAGE
    return message if content == message.content else message.model_copy(update={"content": content})


def _is_blank(block: str | dict[str, Any]) -> bool:
    if isinstance(block, str):
        return not block.strip()
    # Gemini signs its reasoning under `extras`, at times on an empty block.
    return block.get("type") == "text" and not (block.get("text", "").strip() or block.get("extras"))


def _with_results(messages: Iterable[BaseMessage]) -> list[BaseMessage]:
    """Each tool call with a result straight after it, no result without its call, and no empty reply."""
    kept: list[BaseMessage] = []
    waiting: dict[str | None, ToolMessage | ToolCall] = {}

    def give_up() -> None:
        kept.extend(w if isinstance(w, ToolMessage) else _failed(w, NO_RESULT) for w in waiting.values())
        waiting.clear()

    for message in messages:
        if isinstance(message, ToolMessage):
            if waiting.pop(message.tool_call_id, None):
                kept.append(message)
            continue
        if waiting:
            give_up()
        if isinstance(message, AIMessage):
            if message.tool_calls or message.invalid_tool_calls:
                message, errors = with_readable_calls(message)
                waiting |= {call["id"]: call for call in message.tool_calls}
                waiting |= {error.tool_call_id: error for error in errors}
            elif not message.content:
                continue
        kept.append(message)
    give_up()
    return kept


def _joined(parts: Sequence[BaseMessage]) -> BaseMessage:
    """Many providers take only one system message. Blocks stay blocks, as they may carry cache marks."""
    if len(parts) == 1:
        return parts[0]
    if all(isinstance(part.content, str) for part in parts):
        return SystemMessage("\n\n".join(map(text_of, parts)))
    as_blocks = (
        [{"type": "text", "text": p.content}] if isinstance(p.content, str) else p.content for p in parts
    )
    return SystemMessage([block for blocks in as_blocks for block in blocks])


def _fit(messages: Sequence[BaseMessage], room: int) -> list[BaseMessage]:
    """The latest whole turns that fit, so that a tool call stays with its results."""
    kept: list[BaseMessage] = []
    for turn in _turns_from_last(messages):
        size = tokens_in(turn)
        if size > room:
            return kept or _shortened(turn, size - room)
        kept[:0] = turn
        room -= size
    return kept


def _turns_from_last(messages: Sequence[BaseMessage]) -> Iterator[Sequence[BaseMessage]]:
    end = len(messages)
    for start in range(end - 1, -1, -1):
        if start == 0 or isinstance(messages[start], HumanMessage):
            yield messages[start:end]
            end = start


def _shortened(turn: Sequence[BaseMessage], excess: int) -> list[BaseMessage]:
    """A turn that is over the budget by itself loses the middle of its tool results, the oldest first."""
    kept = list(turn)
    for index, message in enumerate(kept):
        text = message.content
        if excess > 0 and isinstance(message, ToolMessage) and isinstance(text, str):
            share = 1 - (excess + 2) / max(1, count_tokens(text))
            half = max(SHORTEST_CUT, int(share * len(text)) - len(CUT_MARK)) // 2
            if 2 * half + len(CUT_MARK) < len(text):
                kept[index] = message.model_copy(update={"content": text[:half] + CUT_MARK + text[-half:]})
                excess -= tokens_in([message]) - tokens_in([kept[index]])
    return kept
