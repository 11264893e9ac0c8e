"""The gate's view of a transcript, and what Conation says or calls in the model's place."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from conation import Decision, Engine, PastCall, ToolCall
from conation.calls.pipeline import derived_id
from conation.gate.calls import Verdict, digest
from conation.gate.keeper import HELD, RUN
from conation.replies import stock_reply
from conation_langgraph.progress import TurnProgress, announce, describe, marked, marks
from conation_langgraph.runs import NodeRun
from conation_langgraph.streams import backstage
from conation_langgraph.transcript import last_reply, latest_turn, text_of, unanswered

T = TypeVar("T")
_FAILURE = re.compile(
    r"""\s*error(?!s)|\{\s*["'](?:error["']: ?(?! |null|none|false|["']{2})|(?:success|ok)["']: ?false)""",
    re.IGNORECASE,
)
OUT_OF_PLAY = "This call has not run: the user has not asked for what the tool does."
NO_TURN = "This call has not run: it was made outside a turn, where nobody can confirm it."


def withheld(engine: Engine, decision: Decision | None) -> set[str]:
    """With `tools_in_play`, the tools of the goals that are neither being served nor pending."""
    if decision is None or decision.guidance.tools is None or engine.config.shadow:
        return set()
    return engine.tools.goals.keys() - decision.guidance.tools


def offered(engine: Engine, tools: Sequence[T], decision: Decision | None) -> list[T]:
    names = withheld(engine, decision)
    return [tool for tool in tools if not names or _name_of(tool) not in names]


async def check_call(
    engine: Engine,
    call: ToolCall,
    turn: TurnProgress | None,
    messages: Sequence[BaseMessage],
    run: NodeRun,
    attempt: str | None = None,
) -> Verdict:
    """Put one call of a graph's to the gate."""
    decision, tools = turn.decision if turn else None, engine.tools
    with backstage(run.config):
        if decision is None and not engine.config.shadow:
            rule = await engine.keeper.review(call, turn.record["tenant"] if turn else run.caller().tenant)
            if rule or call.name in tools.confirmed or tools[call.name].requires:
                return Verdict(outcome="refused", result=rule or NO_TURN, reason=rule or NO_TURN)
        if decision is None:
            return RUN
        if call.name in withheld(engine, decision) and digest(call) not in map(
            digest, _held_before(messages)
        ):
            return Verdict(outcome="refused", result=OUT_OF_PLAY, reason=OUT_OF_PLAY)
        return await engine.keeper.check(decision, call, _past(messages), _asked(messages), attempt)


async def interposed(
    engine: Engine, turn: TurnProgress, messages: Sequence[BaseMessage], run: NodeRun
) -> AIMessage | None:
    """In the model's place: the held calls that the user has agreed to, or the reply that ends a stopped turn."""
    decision, after = turn.decision, latest_turn(messages)[1]
    if decision is None or engine.config.shadow:
        return None
    if reply := await concluded(engine, turn, after, run):
        return reply
    tried = {digest(call) for call, _ in _calls(after)}
    waiting = {digest(call): call for call in _held_before(messages) if digest(call) not in tried}
    if not waiting or decision.policy.action != "answer":
        return None
    agreed = [
        tool_call(
            name=call.name, args=call.arguments, id=f"call_{derived_id(decision.id, digest(call))[:24]}"
        )
        for call in engine.keeper.agreed(decision, list(waiting.values()), _asked(messages))
    ]
    return marked(AIMessage("", tool_calls=agreed), **describe(decision)) if agreed else None


async def concluded(
    engine: Engine, turn: TurnProgress, after: Sequence[BaseMessage], run: NodeRun
) -> AIMessage | None:
    """The question or the hand-off that a turn's calls have led to, unless it has been said."""
    outcomes = [(call, marks(result).get("gate")) for call, result in _calls(after)]
    held = [call for call, outcome in outcomes if outcome == "held"]
    reply = await conclude(engine, turn, held, any(outcome == "handoff" for _, outcome in outcomes), run)
    is_said = reply and any(message.content == reply.content for message in after)
    return None if is_said else reply


async def conclude(
    engine: Engine, turn: TurnProgress, held: Sequence[ToolCall], hands_off: bool, run: NodeRun
) -> AIMessage | None:
    """Add to the turn the decision that ends it, and return that decision's words."""
    if (decision := turn.decision) is None or not (held or hands_off):
        return None
    if decision.policy.action == "answer":
        with backstage(run.config):
            decision = await engine.keeper.conclude(decision, held, hands_off=hands_off)
        turn.decisions.append(decision)
        turn.record["decisions"] = [*turn.record["decisions"], decision.id]
        if not hands_off:  # a hand-off leaves the state to the next step
            turn.record["state"] = decision.state.model_dump(mode="json")
        turn.record["phase"] = "stopped"
        announce(decision, run)
    return marked(AIMessage(stock_reply(engine.config, decision)), **describe(decision))


def has_succeeded(result: ToolMessage) -> bool:
    """Many tools return their failures as text or JSON."""
    return result.status != "error" and not _FAILURE.match(text_of(result))


def _calls(messages: Sequence[BaseMessage]) -> Iterator[tuple[ToolCall, ToolMessage]]:
    asked: dict[str | None, Any] = {}
    for message in messages:
        if isinstance(message, AIMessage):
            asked = {call["id"]: call for call in message.tool_calls} or asked
        elif isinstance(message, ToolMessage) and (call := asked.get(message.tool_call_id)):
            yield ToolCall.model_construct(name=call["name"], arguments=call["args"]), message


def _past(messages: Sequence[BaseMessage]) -> list[PastCall]:
    return [
        PastCall.model_construct(**vars(call), result=text_of(result), success=has_succeeded(result))
        for call, result in _calls(messages)
        if "gate" not in marks(result) and result.content != HELD
    ]


def _held_before(messages: Sequence[BaseMessage]) -> list[ToolCall]:
    """The calls that the turn before this one held. A client that keeps the transcript may drop our marks."""
    before = latest_turn(unanswered(messages)[1])[1]
    return [call for call, result in _calls(before) if result.content == HELD]


def _asked(messages: Sequence[BaseMessage]) -> str | None:
    reply = last_reply(unanswered(messages)[1])
    return text_of(reply) if reply else None


def _name_of(tool: Any) -> object:
    if isinstance(tool, dict):
        return tool.get("function", tool).get("name")
    return getattr(tool, "name", None) or getattr(tool, "__name__", None)
