"""Which episodes proved useful, and the commit gate that is trained on them."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from conation.plugin import Record
from conation_plugins.memory.gate import CommitGate
from conation_plugins.memory.index import Shelf
from conation_plugins.memory.memories import Memories

USES = "memory.uses"
OTHERS_PER_USEFUL = 3
MAX_EXAMPLES = 5000


def use_record(key: str, memories: Memories, ids: Collection[str], user: str) -> Record:
    """Episodes that were of use, beside a sample of the same user's others to tell them from."""
    useful = {id: e.data["features"] for id in ids if (e := memories.index.get(id)) and "features" in e.data}
    rest = memories.index.latest(1000, Shelf.EPISODES | Shelf.ARCHIVE) if useful else []
    rest = [entry for entry in rest if entry.key not in useful]
    # Seeded by the key, so that repeated feedback stores the same record.
    sample = np.random.default_rng(list(key.encode())).permutation(len(rest))[
        : OTHERS_PER_USEFUL * len(useful)
    ]
    return Record(
        key, {"useful": useful, "others": {rest[n].key: rest[n].data["features"] for n in sample}}, user=user
    )


class Usefulness:
    """One tenant's view. The forest is never stored, so forgetting a user leaves no trace of them in it."""

    def __init__(self) -> None:
        self.gate = CommitGate()
        self.useful: dict[str, list[float]] = {}
        self._uses: dict[str, Mapping[str, Any]] = {}
        self._changes = 0

    @property
    def nbytes(self) -> int:
        return 500_000 + 3000 * (len(self.useful) + len(self._uses))

    @staticmethod
    def fold(view: Usefulness | None, records: list[Record]) -> Usefulness:
        view = view or Usefulness()
        replaces = any(record.key in view._uses for record in records)
        view._uses.update((record.key, record.data) for record in records)
        uses = view._uses.values() if replaces else [record.data for record in records]
        useful = {id: features for use in uses for id, features in use["useful"].items()}
        if replaces:
            view.useful = useful
        else:
            view.useful.update(useful)
        view._changes += max(len(records), len(useful) * (not replaces))
        return view

    def train(self) -> None:
        """Fit the forest anew if the evidence has changed by a tenth. This is slow."""
        if self._changes <= len(self.useful) / 10 * self.gate.trained:
            return
        self._changes = 0
        uses = list(self._uses.values())[-MAX_EXAMPLES:]
        examples = {id: row for use in uses for id, row in (*use["others"].items(), *use["useful"].items())}
        ids = list(examples)[-MAX_EXAMPLES:]
        self.gate = CommitGate.fit([examples[id] for id in ids], [id in self.useful for id in ids])
