"""What users may want from the agent."""

from __future__ import annotations

from pydantic import Field

from conation.config.base import ExistingPath, Settings


class Goal(Settings):
    """One thing that the agent can do for a user."""

    name: str = Field(min_length=1)
    description: str = ""
    examples: list[str] = []
    answer: str | None = None
    """The reply, when no model writes one."""
    tool: str | None = None
    """The tool that serves this goal."""
    stakes: float = Field(default=1.0, gt=0, le=1e6)
    """Multiplies the cost of answering this goal when it was not what the user wanted."""


class Goals(Settings):
    """Where the goals come from."""

    file: ExistingPath | None = None
    """Examples, with the columns `text,goal`."""
    calibration: ExistingPath | None = None
    """Further requests, `text,goal`, in which an empty goal is out of scope."""
    items: list[Goal] = []
