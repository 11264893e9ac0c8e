"""What goes into the gate, and what comes out."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Literal

from pydantic import ConfigDict

from conation.decision import Decision, ToolCall
from conation.state import Model

Outcome = Literal["run", "held", "repeated", "declined", "refused", "handoff"]


class HandOff(str):
    """A `review` hook's refusal of a call, which also hands the conversation to a person."""

    __slots__ = ()


class PastCall(ToolCall):
    """A call that was made earlier in the conversation."""

    model_config = ConfigDict(extra="forbid")

    result: str = ""
    success: bool = True


class Verdict(Model):
    """What is to become of one call."""

    outcome: Outcome
    """Make the call only on `run`."""
    result: str = ""
    """For any other outcome, what to give the model in place of the tool's result."""
    reason: str | None = None
    """Why it was refused or handed off."""


class Gated(Model):
    """What is to become of the calls in one reply."""

    verdicts: list[Verdict]
    """One for each call, in order."""
    decision: Decision | None = None
    """If a call was held or handed off: the `ask` or the `handoff` that now ends the turn."""


def digest(call: ToolCall) -> str:
    """The same for the same tool and arguments, in whatever order."""
    stated = json.dumps([call.name, _plain(call.arguments)], sort_keys=True, default=str)
    return hashlib.sha256(stated.encode()).hexdigest()[:20]


def _plain(value: Any) -> Any:
    """Models write 2, 2.0 or "2", and leave an optional argument out or set it to null."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items() if item is not None}
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    return str(value).removesuffix(".0") if type(value) in (int, float) else value
