"""Collections of records, in which plugins keep what they remember and learn."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from conation.embedding import Vectors

CALLS = "calls"
"""The topic under which the gate keeps a record for each of a user's sessions."""
MAX_KEY_BYTES = 300
"""With a tenant and an owner, a longer key could be too much for an index of PostgreSQL's."""


def stored_key(key: str) -> str:
    """The key as it is indexed. A long one's digest is repeated until no short key can equal it."""
    encoded = key.encode()
    return key if len(encoded) <= MAX_KEY_BYTES else hashlib.sha256(encoded).hexdigest() * 5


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
        """The data and text as they are stored, with the key if its column holds only a digest."""
        if self.vector is not None and self.text is None:
            raise ValueError("A record with a vector needs its text, so that it can be embedded again.")
        long_key = [] if stored_key(self.key) is self.key else [self.key]
        return json.dumps([dict(self.data), self.text, *long_key], allow_nan=False)


Edit = Callable[[str, str | None], str]
"""From a text, and what the other side said before it if that is known, to what may be kept of it."""


class Change(NamedTuple):
    """Records to write and keys to delete."""

    collection: Collection
    put: Sequence[Record] = ()
    delete: Sequence[str] = ()
    elsewhere: Edit | None = None
    """For the copies of what is deleted: it rewrites the owner's logged decisions and all their other records."""


class Version(NamedTuple):
    """How far a collection has come. Within an epoch, records are only added or replaced."""

    epoch: int
    number: int


Versions = Mapping[Collection, Version]
