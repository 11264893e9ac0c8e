"""Which episodes proved useful, and the commit gate that is trained on them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import TypeVar

import numpy as np

from conation.plugin import Record
from conation.plugin.turn import ANONYMOUS
from conation.voting.gate import CommitGate
from conation.voting.shares import QUORUM, fair_share
from conation_plugins.memory.index import Shelf
from conation_plugins.memory.memories import Memories

T = TypeVar("T")

USES = "memory.uses"
OTHERS_PER_USEFUL = 3
MAX_EXAMPLES = 5000
UNTRAINED = CommitGate()


def use_record(key: str, memories: Memories, ids: Collection[str], user: str) -> Record:
    """Episodes that were of use, beside a sample of the same user's others to tell them from."""
    useful = {id: e.data["features"] for id in ids if (e := memories.index.get(id)) and "features" in e.data}
    rest = memories.index.latest(1000, Shelf.EPISODES | Shelf.ARCHIVE) if useful else []
    rest = [entry for entry in rest if entry.key not in useful]
    # Seeded by the key, so that repeated feedback stores the same record.
    others = _sample(rest, OTHERS_PER_USEFUL * len(useful), np.random.default_rng(list(key.encode())))
    return Record(key, {"useful": useful, "others": {e.key: e.data["features"] for e in others}}, user=user)


class Usefulness:
    """One tenant's view. The forest is never stored, so forgetting a user leaves no trace of them in it."""

    def __init__(self) -> None:
        self._trained: tuple[CommitGate, frozenset[str]] = (UNTRAINED, frozenset())
        self.useful: dict[str, list[float]] = {}
        self._uses: dict[str, Record] = {}
        self._changes = 0

    @property
    def nbytes(self) -> int:
        return 500_000 + 3000 * (len(self.useful) + len(self._uses))

    @staticmethod
    def fold(view: Usefulness | None, records: list[Record]) -> Usefulness:
        view = view or Usefulness()
        replaces = any(record.key in view._uses for record in records)
        view._uses.update((record.key, record) for record in records)
        uses = view._uses.values() if replaces else records
        useful = {id: features for use in uses for id, features in use.data["useful"].items()}
        if replaces:
            view.useful = useful
        else:
            view.useful.update(useful)
        view._changes += max(len(records), len(useful) * (not replaces))
        return view

    def gate(self, user: str) -> CommitGate:
        gate, teachers = self._trained
        return gate if len(teachers) >= QUORUM or user in teachers else UNTRAINED

    def train(self) -> None:
        """Fit the forest anew if the evidence has changed by a tenth. This is slow."""
        if self._changes <= len(self.useful) / 10 * self._trained[0].trained:
            return
        self._changes = 0
        by_user: dict[str, dict[str, list[float]]] = defaultdict(dict)
        for use in list(self._uses.values()):
            if use.data["useful"] and not use.user.startswith(ANONYMOUS):
                by_user[use.user] |= use.data["others"] | use.data["useful"]
        most = fair_share(map(len, by_user.values())) or MAX_EXAMPLES
        rng = np.random.default_rng(0)
        examples = [item for rows in by_user.values() for item in _sample(list(rows.items()), most, rng)]
        examples = _sample(examples, MAX_EXAMPLES, rng)
        gate = CommitGate.fit([row for _, row in examples], [id in self.useful for id, _ in examples])
        self._trained = (gate, frozenset(by_user))


def _sample(items: list[T], count: int, rng: np.random.Generator) -> list[T]:
    return [items[n] for n in rng.permutation(len(items))[:count]]
