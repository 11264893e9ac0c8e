"""What the model sees: the decision as a system message, and as much of the conversation as its budget allows."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately as count_tokens

from conation import Decision, Engine
from conation.replies import stock_reply, system_prompt
from conation_langgraph.transcript import text_of

CHARACTERS_A_TOKEN = 4
SHORTEST_CUT = 200
CUT_MARK = " […] "


def build_prompt(
    engine: Engine, decision: Decision | None, messages: Sequence[BaseMessage]
) -> list[BaseMessage]:
    """One system message, then the conversation. The transcript itself is never changed."""
    if decision is None or decision.shadow:
        return list(messages)
    instructions = system_prompt(engine.config, decision, engine.goals.get(decision.policy.goal or ""))
    if decision.policy.action in ("ask", "handoff"):
        instructions += f"\nSay this, and nothing more: {stock_reply(engine.config, decision)}"
    start = next((i for i, m in enumerate(messages) if not isinstance(m, SystemMessage)), len(messages))
    system = _joined([*messages[:start], SystemMessage(instructions)])
    budget = decision.guidance.token_budget
    rest = messages[start:]
    return [system, *(rest if budget is None else _fit(rest, budget - count_tokens([system])))]


def without_unanswered_calls(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A message sent in place of an approval strands the tool call, which providers refuse."""
    answered = {m.tool_call_id for m in messages if isinstance(m, ToolMessage)}
    kept: list[BaseMessage] = []
    stranded = False
    for message in messages:
        if not isinstance(message, ToolMessage):
            calls = (
                [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
            )
            stranded = any(call["id"] not in answered for call in calls)
        if not stranded:
            kept.append(message)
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
        size = count_tokens(turn)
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
            half = max(SHORTEST_CUT, len(text) - (excess + 1) * CHARACTERS_A_TOKEN - len(CUT_MARK)) // 2
            if 2 * half + len(CUT_MARK) < len(text):
                kept[index] = message.model_copy(update={"content": text[:half] + CUT_MARK + text[-half:]})
                excess -= count_tokens([message]) - count_tokens([kept[index]])
    return kept
