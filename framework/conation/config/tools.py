"""What each of the model's tools is."""

from __future__ import annotations

from pydantic import Field

from conation.config.base import Settings


class Tool(Settings):
    """One of the model's tools."""

    name: str = Field(min_length=1)
    """The name by which the model calls it."""
    reads: bool = False
    """Whether it only looks things up, and so is safe to run unasked."""
    confirm: bool | str = False
    """Whether each call needs the user's yes. A text is the question, with arguments such as `{order_id}` in it."""
    requires: list[str] = []
    """Tools that must have succeeded earlier in the conversation, such as a sign-in."""
    hands_off: bool = False
    """Whether it hands the conversation to a person."""
