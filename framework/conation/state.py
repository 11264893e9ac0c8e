"""A conversation's state: plain JSON of ids and numbers, never text or embeddings."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Base of the records that Conation returns and stores."""

    model_config = ConfigDict(frozen=True, use_attribute_docstrings=True)


class OpenQuestion(Model):
    """The question that the user has yet to answer."""

    decision: str
    choices: list[str]
    """What `choose` accepts, besides None."""
    arguments: dict[str, Any] = {}


class ConversationState(Model):
    """Everything that one step hands to the next."""

    version: Literal[1] = 1
    turn: int = 0
    """Messages and picks so far."""
    at: float | None = None
    """When the last step ran, in seconds since the epoch."""
    decision: str | None = None
    """The id of the last decision."""
    action: str | None = None
    goal: str | None = None
    request: str | None = None
    """The id of the decision that opened the current request."""
    questions: int = 0
    """Asked for the current request."""
    question: OpenQuestion | None = None
    performed: list[str] = []
    """Inward actions taken in the current turn."""
    without: list[str] = []
    """Actions and types that the host ruled out for the current turn."""
    plugins: dict[str, dict[str, Any]] = {}
    """Each plugin's own slice."""
