"""Collections of records, in which plugins keep what they remember and learn."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from conation.embedding import Vectors


class Collection(NamedTuple):
    """The records on one topic that belong to one user, or to a whole tenant."""

    topic: str
    """Start it with the plugin's name."""
    tenant: str
    owner: str = ""
    """The user, or "" if the tenant shares the collection."""


@dataclass(slots=True)
class Record:
    """One stored item."""

    key: str
    data: Mapping[str, Any] = field(default_factory=dict)
    """JSON."""
    text: str | None = None
    vector: Vectors | None = None
    """The embedding of `text`. It is computed anew when the embedder changes."""
    user: str = ""
    """In a shared collection, whom the record came from, so that `forget` finds it. `Turn.put` fills it in."""
    version: int = 0
    """Set by the store. Records are read in the order of their versions, which is the order of writing."""

    def encode(self) -> str:
        """The data and text as they are stored."""
        if self.vector is not None and self.text is None:
            raise ValueError("A record with a vector needs its text, so that it can be embedded again.")
        return json.dumps([dict(self.data), self.text], allow_nan=False)


class Change(NamedTuple):
    """Records to write and keys to delete."""

    collection: Collection
    put: Sequence[Record] = ()
    delete: Sequence[str] = ()


class Version(NamedTuple):
    """How far a collection has come. Within an epoch, records are only added or replaced."""

    epoch: int
    number: int


Versions = Mapping[Collection, Version]
