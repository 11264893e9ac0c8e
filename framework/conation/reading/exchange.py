"""The turn before this one, in words."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

from conation.embedding import Embedder, Vectors


@dataclass
class Exchange:
    """The user's last message and the agent's reply. Its vectors are computed when first read, so in I/O hooks."""

    message: str | None
    """None after a pick."""
    reply: str | None
    """None if it was neither reported nor passed as `last_reply`."""
    _embedder: Embedder

    @cached_property
    def message_embedding(self) -> Vectors | None:
        return self._embedder.recent(self.message) if self.message else None

    @cached_property
    def reply_embedding(self) -> Vectors | None:
        return self._embedder.recent(self.reply) if self.reply else None
