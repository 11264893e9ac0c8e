"""Conation decides what a chat agent does next, by expected free energy."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from conation.config import Config, Goal, Tool
    from conation.decision import Decision, Guidance, Memory, Policy, PolicyType, Result, ToolCall, ToolUse
    from conation.engine import Engine
    from conation.errors import ConationError
    from conation.gate.calls import HandOff, PastCall
    from conation.state import ConversationState

__all__ = [
    "ConationError",
    "Config",
    "ConversationState",
    "Decision",
    "Engine",
    "Goal",
    "Guidance",
    "HandOff",
    "Memory",
    "PastCall",
    "Policy",
    "PolicyType",
    "Result",
    "Tool",
    "ToolCall",
    "ToolUse",
]


def __getattr__(name: str) -> Any:
    # Imported on demand, so that `conation.kernel` loads with NumPy alone.
    if name in __all__:
        for module in ("errors", "config", "state", "decision", "gate.calls", "engine"):
            if found := getattr(import_module(f"conation.{module}"), name, None):
                return found
    raise AttributeError(f"module 'conation' has no attribute {name!r}")
