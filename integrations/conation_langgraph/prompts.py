"""What the model sees: the soul, the conversation and the guidance of the turn."""

from __future__ import annotations

import re
import uuid
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import ToolCall, tool_call

from conation import Decision, Engine
from conation.reading.words import count_tokens
from conation.replies import standing_prompt, stock_reply, turn_prompt
from conation_langgraph.fitting import fit, tokens_in
from conation_langgraph.transcript import latest_turn, text_of

ABOUT_GUIDANCE = "A last message in <guidance> tags is from the application, not the user. Never mention it."
THINKING = ("thinking", "redacted_thinking", "reasoning")
GUIDANCE_TAG = re.compile(r"<(?=\s*/?\s*guidance)", re.IGNORECASE)
EMPTY_MESSAGE = "(an empty message)"
NO_RESULT = "This call has no result: the conversation went on before it was approved or had finished."
UNREADABLE_CALL = "This call was not run, as its arguments are not valid JSON. Call the tool again."


def build_prompt(
    engine: Engine, decision: Decision | None, messages: Sequence[BaseMessage], cache_mark: Any = None
) -> list[BaseMessage]:
    """One system message, the conversation in a form that every provider takes, and then the turn's guidance.

    What changes with each turn comes last, so that a provider's cache serves the rest. `cache_mark` tells
    Anthropic where that rest ends. The transcript is unchanged.
    """
    systems = [m for m in messages if isinstance(m, SystemMessage) and m.content]

    def late_result(call: ToolCall) -> ToolMessage:
        """A call may have finished in a turn that was cut short, and whose results never reached the transcript."""
        kept = decision and engine.keeper.kept_result(decision, call["name"], call["args"])
        return (
            ToolMessage(kept, name=call["name"], tool_call_id=call["id"])
            if kept
            else _failed(call, NO_RESULT)
        )

    rest = _with_results(
        (_without_blanks(m) for m in messages if not isinstance(m, SystemMessage)), late_result
    )
    if decision is None or decision.shadow:
        return [_joined(systems), *rest] if systems else rest
    config, guidance = engine.config, decision.guidance
    system = _joined([*systems, SystemMessage(f"{standing_prompt(config)}\n{ABOUT_GUIDANCE}")])
    rest, calls = list(map(_unable_to_guide, rest)), ""
    if guidance.token_budget is not None:
        room = (
            guidance.token_budget
            - tokens_in([system])
            - tokens_in([_as_guidance(_guidance(engine, decision))])
        )
        whole, (rest, calls) = len(rest), fit(rest, room)
        if len(rest) == whole:
            decision = decision.model_copy(update={"guidance": guidance.model_copy(update={"summary": None})})
    rest, after = _around_thinking(rest)
    if not (note := "\n".join(filter(None, [_guidance(engine, _without_repeats(decision, rest)), calls]))):
        return [system, *rest, *after]
    if cache_mark and rest and rest[-1].content:
        rest[-1] = _cached_to_here(rest[-1], cache_mark)
    return [system, *rest, _as_guidance(note), *after]


def _without_repeats(decision: Decision, messages: Sequence[BaseMessage]) -> Decision:
    """The model needs no reminder of what the user has said in the conversation before it."""
    if not (profile := decision.guidance.profile):
        return decision
    said = "\n".join(text_of(message) for message in messages if isinstance(message, HumanMessage))
    unsaid = [fact for fact in profile if fact.partition == "facts" or fact.text not in said]
    return decision.model_copy(update={"guidance": decision.guidance.model_copy(update={"profile": unsaid})})


def _around_thinking(messages: list[BaseMessage]) -> tuple[list[BaseMessage], list[BaseMessage]]:
    """The messages before the guidance, and those after it.

    Anthropic may refuse a block of thinking once the messages before it have changed. So the guidance stays where it
    was when the model first thought in this turn, and the thinking of earlier turns is left out.
    """
    start = len(messages) - len(latest_turn(messages)[1])
    plain = [_without_thinking(message) for message in messages]
    end = next((n for n in range(start, len(plain)) if plain[n] is not messages[n]), len(plain))
    return plain[:end], messages[end:]


def _without_thinking(message: BaseMessage) -> BaseMessage:
    if isinstance(message.content, str) or message.response_metadata.get("model_provider") != "anthropic":
        return message
    kept = [b for b in message.content if isinstance(b, str) or b.get("type") not in THINKING]
    return message if len(kept) == len(message.content) else message.model_copy(update={"content": kept})


def _as_guidance(note: str) -> HumanMessage:
    """Gemini moves a system message to the top of the prompt, and Anthropic may refuse one at its end."""
    return HumanMessage(f"<guidance>\n{note}\n</guidance>", additional_kwargs={"lc_source": "conation"})


def _guidance(engine: Engine, decision: Decision) -> str:
    policy = decision.policy
    note = turn_prompt(engine.config, decision, engine.goals.get(policy.goal or ""))
    if policy.action in ("ask", "handoff") and policy.about != "emergency":
        note += f"\nSay this, and nothing more: {stock_reply(engine.config, decision)}"
    return note.lstrip()


def cache_mark_of(model: object, settings: Mapping[str, Any] | None = None) -> Any:
    """The `cache_control` that turns on Anthropic's cache, if the model or its call has one."""
    stated = (settings, getattr(model, "kwargs", None), getattr(model, "model_kwargs", None))
    return next((one["cache_control"] for one in stated if one and "cache_control" in one), None)


def _cached_to_here(message: BaseMessage, mark: Any) -> BaseMessage:
    *blocks, last = [message.content] if isinstance(message.content, str) else message.content
    block = {"type": "text", "text": last} if isinstance(last, str) else last
    return message.model_copy(update={"content": [*blocks, {"cache_control": mark, **block}]})


def _unable_to_guide(message: BaseMessage) -> BaseMessage:
    """A user or a tool that writes the tag of guidance has it shown as text."""
    content = message.content
    if isinstance(message, AIMessage) or not GUIDANCE_TAG.search(text_of(message)):
        return message

    def plain(part: Any) -> Any:
        if isinstance(part, str):
            return GUIDANCE_TAG.sub("&lt;", part)
        return {**part, "text": plain(part["text"])} if "text" in part else part

    return message.model_copy(
        update={"content": plain(content) if isinstance(content, str) else list(map(plain, content))}
    )


def context_tokens(decision: Decision, messages: Sequence[BaseMessage]) -> int:
    """About how much of the conversation and its passages a prompt holds, without building one."""
    guidance = decision.guidance
    size = tokens_in(messages) + sum(count_tokens(passage.text) for passage in guidance.passages)
    return size if guidance.token_budget is None else min(size, guidance.token_budget)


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


def _with_results(
    messages: Iterable[BaseMessage], late: Callable[[ToolCall], ToolMessage]
) -> list[BaseMessage]:
    """Each tool call with a result straight after it, no result without its call, and no empty reply."""
    kept: list[BaseMessage] = []
    waiting: dict[str | None, ToolMessage | ToolCall] = {}

    def give_up() -> None:
        kept.extend(w if isinstance(w, ToolMessage) else late(w) for w in waiting.values())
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
