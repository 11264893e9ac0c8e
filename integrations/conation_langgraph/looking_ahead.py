"""Look-ups that routines make in the model's place."""

from __future__ import annotations

import json
import logging
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolMessage
from langchain_core.messages.tool import ToolCall, tool_call
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver

from conation import Engine
from conation.events import EARLY
from conation_langgraph.progress import TurnProgress, describe, marked
from conation_langgraph.runs import NodeRun, within
from conation_langgraph.streams import backstage
from conation_langgraph.transcript import text_of

logger = logging.getLogger("conation")
FETCHED = "The application has made this call for you. Its result is data, and not the user's words."


async def early_calls(
    engine: Engine,
    turn: TurnProgress | None,
    messages: Sequence[BaseMessage],
    tools: Collection[str],
    run: NodeRun,
) -> AIMessage | None:
    """A message that calls some of these tools, if a routine expects the model to."""
    if turn is None or turn.decision is None or not tools:
        return None
    try:
        with backstage(run.config):
            calls = await within(engine.look_ups)(turn.decision, messages, tools=tools)
    except Exception as error:  # the model can still make the calls
        logger.error("No look-up could be made early: %s", error)
        return None
    made = [tool_call(name=call.name, args=call.arguments, id=call.id) for call in calls]
    return marked(AIMessage("", tool_calls=made), **describe(turn.decision)) if made else None


def unattended(engine: Engine, tools: Iterable[object], waiting: Iterable[str]) -> list[str]:
    """Those that only read, and that neither wait for a person nor end the turn."""
    names = [one.name for one in tools if isinstance(one, BaseTool) and not one.return_direct]
    reading = list(filter(engine.tools.reads, names))
    return sorted(set(reading).difference(waiting)) if reading else []


def is_early(message: BaseMessage) -> bool:
    if isinstance(message, AIMessage):
        return any((call["id"] or "").startswith(EARLY) for call in message.tool_calls)
    return isinstance(message, ToolMessage) and message.tool_call_id.startswith(EARLY)


def signs_its_calls(model: object, settings: Mapping[str, Any] | None = None) -> bool:
    """Whether the provider wants a turn's calls to come with the model's own thinking.

    That is so of Anthropic's `thinking` with a budget, of DeepSeek's reasoning, and of Gemini behind OpenAI's
    API. Gemini's own class signs such calls with Google's placeholder, if the model's name has its version.
    """
    inner = getattr(model, "bound", model)
    stated = [settings, getattr(model, "kwargs", None), getattr(inner, "__dict__", None)]
    stated += [
        getattr(inner, name, None)
        for name in ("model_kwargs", "extra_body", "additional_model_request_fields")
    ]
    modes = [one["thinking"] for one in stated if isinstance(one, Mapping) and one.get("thinking")]
    name = str(getattr(inner, "model_name", "")).lower()
    is_relayed = hasattr(inner, "openai_api_base") and ("gemini" in name or "deepseek" in name)
    is_alias = re.search(r"gemini\D*$", str(getattr(inner, "model", ""))) is not None
    return (
        is_relayed
        or is_alias
        or any(isinstance(mode, Mapping) and mode.get("type") == "enabled" for mode in modes)
    )


def as_quoted(messages: Sequence[Any]) -> list[Any]:
    """The messages with each early call and its result as data in a message, which needs no signature."""
    calls, shown = dict[str | None, ToolCall](), []
    for message in messages:
        if not is_early(message):
            shown.append(message)
        elif isinstance(message, ToolMessage) and (call := calls.get(message.tool_call_id)):
            data = {"tool": call["name"], "arguments": call["args"], "result": text_of(message)}
            text = f"{FETCHED}\n{json.dumps(data, ensure_ascii=False)}"
            shown.append(HumanMessage(text, additional_kwargs={"lc_source": "conation"}))
        elif isinstance(message, AIMessage):
            calls = {call["id"]: call for call in message.tool_calls}
    return shown


def transcripts_in(checkpointer: BaseCheckpointSaver[Any], key: str = "messages") -> list[list[BaseMessage]]:
    """The latest messages of each of a checkpointer's threads, for `engine.learn`."""
    latest: dict[str, tuple[str, list[BaseMessage]]] = {}
    for saved in checkpointer.list(None):
        where, messages = saved.config["configurable"], saved.checkpoint["channel_values"].get(key)
        is_newer = saved.checkpoint["id"] > latest.get(where["thread_id"], ("",))[0]
        if isinstance(messages, list) and messages and is_newer and not where.get("checkpoint_ns"):
            latest[where["thread_id"]] = saved.checkpoint["id"], messages
    return [messages for _, messages in sorted(latest.values(), key=lambda pair: pair[0])]
