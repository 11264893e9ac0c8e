"""Goals from an agent's tools."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function

from conation import Goal


def goals_from_tools(tools: Iterable[BaseTool | Callable[..., Any] | dict[str, Any]]) -> list[Goal]:
    """A goal for each tool, described by the first paragraph of its description.

    A tool's `metadata` may give the goal's `examples`, `stakes` and `confirm`.
    """
    goals = []
    for tool in tools:
        spec, metadata = convert_to_openai_function(tool), getattr(tool, "metadata", None) or {}
        description = " ".join(spec.get("description", "").strip().split("\n\n")[0].split())
        stated = {key: metadata[key] for key in ("examples", "stakes", "confirm") if key in metadata}
        goals.append(Goal(name=spec["name"], description=description, tool=spec["name"], **stated))
    return goals
