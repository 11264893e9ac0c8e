"""A transcript of OpenAI or LangChain messages, as the events that plugins learn from."""

from __future__ import annotations

import json
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, Literal, NamedTuple

from conation.errors import InputError

EARLY = "early_"
"""Begins the id of a call that Conation made ahead of the model. It is the one mark that every client keeps."""
ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "system"}


class Event(NamedTuple):
    """A user's message, a reply, or a call with its result."""

    role: Literal["user", "assistant", "tool"]
    text: str
    step: int
    """The number of its message. Calls that were made together share one."""
    name: str = ""
    arguments: Mapping[str, Any] = {}
    success: bool = True
    early: bool = False


def has_failed(result: str) -> bool:
    """Many tools return their failures as text, or as an object with an `error`."""
    if result.lstrip().startswith("{") and '"error"' in result:
        with suppress(ValueError, RecursionError):
            return bool(json.loads(result).get("error"))
    return result.lstrip()[:5].lower() == "error"


def read_events(messages: Iterable[Any], field: str = "messages") -> list[Event]:
    """System messages, summaries and calls that have no result are left out."""
    if isinstance(messages, str | Mapping) or not isinstance(messages, Iterable):
        raise InputError(f"{field}: got {reprlib.repr(messages)}. Give a list of messages.")
    events: list[Event] = []
    waiting: dict[str, Event] = {}
    for step, message in enumerate(messages):
        try:
            fields = fields_of(message)
            role, text = fields["role"], _text(fields.get("content"))
            if role == "tool" and (call := waiting.pop(fields["tool_call_id"], None)):
                failed = fields.get("status") == "error" or has_failed(text)
                events.append(call._replace(text=text, success=not failed))
            elif role == "user" and not (fields.get("additional_kwargs") or {}).get("lc_source"):
                events.append(Event("user", text, step))
            elif role == "assistant":
                waiting |= {call["id"]: _call(call, step) for call in fields.get("tool_calls") or ()}
                events += [Event("assistant", text, step)] if text else []
        except (AttributeError, KeyError, TypeError, ValueError):
            raise InputError(
                f"{field}[{step}]: got {reprlib.repr(message)}. Give an OpenAI or LangChain message, "
                'such as {"role": "user", "content": "Hello"}.'
            ) from None
    return events


def read_conversations(conversations: Iterable[Any]) -> list[list[Event]]:
    """Each is a list of messages, or an object that has one under `messages`."""
    if isinstance(conversations, str | Mapping) or not isinstance(conversations, Iterable):
        raise InputError(
            f"conversations: got {reprlib.repr(conversations)}. Give a list of lists of messages."
        )
    listed = (one.get("messages", one) if isinstance(one, Mapping) else one for one in conversations)
    return [read_events(one, f"conversations[{number}]") for number, one in enumerate(listed)]


def records_in(events: Iterable[Event]) -> str:
    """What tools were given and gave back, by which `mask_personal` knows a conversation's names."""
    return " ".join(f"{_unescaped(one.text)} {dict(one.arguments)}" for one in events if one.role == "tool")


def _unescaped(result: str) -> str:
    with suppress(ValueError, RecursionError):
        return json.dumps(json.loads(result), ensure_ascii=False)
    return result


def fields_of(message: Any) -> dict[str, Any]:
    """Of a message in any of the forms that OpenAI and LangChain give or save, with its role as OpenAI names it."""
    if isinstance(message, tuple):
        message = dict(zip(("role", "content"), message, strict=True))
    outer = message if isinstance(message, Mapping) else vars(message)
    fields = dict(outer.get("kwargs") or outer.get("data") or outer)
    role = (fields.get("role") or fields.get("type") or outer["type"]).lower().removesuffix("messagechunk")
    fields["role"] = ROLES.get(role, role)
    if isinstance(message, Mapping) and fields["role"] not in ("user", "assistant", "tool", "system"):
        raise ValueError(role)
    return fields


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "\n".join(block if isinstance(block, str) else block.get("text", "") for block in content)
    return content if isinstance(content, str) else "" if content is None else json.dumps(content)


def _call(call: Mapping[str, Any], step: int) -> Event:
    named = call.get("function") or call
    if not named["name"].strip():
        raise ValueError("a call with no name")
    arguments = named.get("args", named.get("arguments")) or {}
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments)
        except (ValueError, RecursionError):  # models do write these
            arguments = None
    if not isinstance(arguments, Mapping):
        arguments = {"": arguments or []}
    return Event("tool", "", step, named["name"], arguments, early=(call["id"] or "").startswith(EARLY))
