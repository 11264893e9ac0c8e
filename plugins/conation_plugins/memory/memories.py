"""One user's facts and episodes: how they are stored, and the view of them that is searched.

A memory's record is written once. What rest concludes about it goes in a note beside it, which names the
memory's `order`, so that rest can never bring back text that `remember` has replaced meanwhile.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

from conation.plugin import Memory, Record
from conation_plugins.memory.cues import StandingFact
from conation_plugins.memory.index import Entry, Hit, Index, Query, Shelf

MEMORIES = "memory.items"
HAS_FACTS = "memory.facts"
"""An empty collection. A turn's versions show whether it exists, without the memories being loaded."""
CURSOR = "cursor"
"""The record that names the last decision in the log to have been made an episode."""
FORGOTTEN = "[forgotten]"
"""Stands in the log where a user had something forgotten."""
FORMAT = 1

LIVE = Shelf.FACTS | Shelf.EPISODES
STRONG_MATCH = 0.33
"""The match at which an entry is as likely as not to bear on a query."""
WEAK_MATCH = 0.23
UNRELATED = 0.13
ASKING_PENALTY = 6.0
"""Points off an episode that only asks, and so best matches the same question. Only deep search shows it."""

_EPOCH = datetime.fromtimestamp(0, UTC)


def memory_record(
    id: str, text: str, vector: Any, partition: str, at: float, order: int, **data: Any
) -> Record:
    return Record(
        f"m:{id}", {"v": FORMAT, "partition": partition, "at": at, "order": order, **data}, text, vector
    )


def note_record(entry: Entry, **changes: Any) -> Record:
    """The note on an entry, with some of `verdict`, `outlier`, `successor`, `merged` and `links` changed."""
    return Record(f"n:{entry.key}", {**entry.data["note"], **changes, "order": entry.order})


def moment(seconds: float) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def as_memory(hit: Hit) -> Memory:
    entry = hit.entry
    if "source" in entry.data:
        # The headings go with the source, so that the text can stand as a reply.
        heading = entry.data["heading"]
        source, text = (
            f"{entry.data['source']}: {heading}".removesuffix(": "),
            entry.text[len(heading) :].lstrip(),
        )
        return Memory(id=entry.key, text=text, score=hit.score, partition="documents", source=source)
    return Memory(
        id=entry.key,
        text=entry.text,
        score=hit.score,
        partition=entry.data["partition"],
        source="an earlier statement, probably out of date" if entry.shelf == Shelf.SUPERSEDED else None,
        at=None if entry.shelf == Shelf.DOCUMENTS else moment(entry.at),
    )


class Memories:
    """The view of a user's collection."""

    def __init__(self, index: Index) -> None:
        self.index = index
        self.flagged: set[str] = set()
        """Outliers that await a revote."""
        self.unlinked: dict[str, None] = {}
        """The memories that wandering has yet to visit."""
        self.unsorted: list[str] = []
        """The memories that are not yet in `groups`. Reflection files them, which keeps loading quick."""
        self.groups: dict[str, dict[str, int]] = {}
        """Memories that may repeat or replace each other, each with its `order`."""
        self.crowded: set[str] = set()
        """The groups of more than one."""
        self.standing: dict[str, StandingFact] = {}
        """The short facts that are likeliest to matter in any conversation."""
        self._predecessors: dict[str, set[str]] = defaultdict(set)

    @property
    def nbytes(self) -> int:
        return self.index.nbytes + 700 * len(self.index)

    def fold(self, records: list[Record]) -> None:
        with self.index.lock:
            written = [record for record in records if record.key.startswith("m:")]
            self.index.put(
                (self._enter(record), record.vector) for record in written if record.vector is not None
            )
            for record in records:
                if record.key.startswith("n:"):
                    entry = self.index.get(record.key[2:])
                    if entry is not None and entry.order == record.data["order"]:
                        self._shelve(entry, record.data)
            # What a memory replaced comes back when that memory is itself rewritten.
            for record in written if self._predecessors else ():
                for key in list(self._predecessors.get(record.key[2:], ())):
                    if entry := self.index.get(key):
                        self._shelve(entry, entry.data["note"])

    def informs(self, entry: Entry) -> bool:
        """Whether a memory states anything. An episode may only ask."""
        return entry.shelf == Shelf.FACTS or not self.index.lexicon.only_asks(entry.text)

    def linked(self, entry: Entry) -> Iterator[Entry]:
        for key, order in entry.data["note"].get("links", {}).items():
            if other := self.exactly(key, order):
                yield self.current(other)

    def current(self, entry: Entry) -> Entry:
        """The entry itself, or the one that has taken its place."""
        for _ in range(16):
            if (newer := self._successor(entry, entry.data["note"])) is None:
                break
            entry = newer
        return entry

    def find(self, query: Query, count: int, shelves: Shelf) -> list[Hit]:
        """The best memories. A superseded one yields to its successor."""
        asks_of_the_past = self.index.lexicon.words.asks_of_the_past
        wants_past = bool(shelves & Shelf.ARCHIVE or asks_of_the_past.search(query.text) or query.period)
        hits: dict[str, Hit] = {}
        for hit in self.index.search(query, 2 * count + 10, shelves | Shelf.SUPERSEDED):
            entry = hit.entry
            if entry.shelf == Shelf.SUPERSEDED:
                newer = self.current(entry)
                known = hits.get(newer.key, hit)
                hits[newer.key] = Hit(newer, known.score, max(known.match, hit.match))
                if not wants_past:
                    continue
            elif not self.informs(entry):
                if not shelves & Shelf.ARCHIVE:
                    continue
                hit = Hit(entry, hit.score - ASKING_PENALTY, min(hit.match, UNRELATED))
            hits.setdefault(entry.key, hit)
        return sorted(hits.values(), key=lambda hit: -hit.score)[:count]

    def _successor(self, entry: Entry, note: Any) -> Entry | None:
        newer = self.exactly(*note["successor"]) if note.get("successor") else None
        return newer if newer and may_replace(newer, entry) else None  # earlier releases noted others too

    def exactly(self, key: str, order: int) -> Entry | None:
        """The entry, unless it has been rewritten."""
        entry = self.index.get(key)
        return entry if entry is not None and entry.order == order else None

    def _enter(self, record: Record) -> Entry:
        key, data = record.key[2:], {**record.data, "note": {}}
        self.unlinked[key] = None
        self.unsorted.append(key)
        if data.get("outlier"):
            self.flagged.add(key)
        return Entry(
            key, record.text or "", _shelf(data), data["at"], data.get("session", ""), data["order"], data
        )

    def _shelve(self, entry: Entry, note: Any) -> None:
        data = {**entry.data, "note": note}
        shelf = _shelf(data)
        if successor := self._successor(entry, note):
            shelf = Shelf.MERGED if note.get("merged") else Shelf.SUPERSEDED
            self._predecessors[successor.key].add(entry.key)
        if note.get("visited"):
            self.unlinked.pop(entry.key, None)
        if "verdict" in note:
            self.flagged.discard(entry.key)
        self.index.amend(replace(entry, shelf=shelf, data=data))


def is_remembered(data: Any) -> bool:
    """Whether a record came from `remember`, on the host's word or the user's. It is searched as a fact."""
    return bool(data.get("partition") == "facts" or data.get("remembered"))


def may_replace(newer: Entry, older: Entry) -> bool:
    """What a user says never takes the place of what the host stored."""
    return bool(newer.data["partition"] == "facts" or older.data["partition"] != "facts")


def verdict_of(data: Any) -> str:
    """Whether a memory is committed, held or archived. A fact is always committed."""
    return str(data["note"].get("verdict") or data.get("verdict", "committed"))


def _shelf(data: Any) -> Shelf:
    if is_remembered(data):
        return Shelf.FACTS
    return Shelf.ARCHIVE if verdict_of(data) == "archived" else Shelf.EPISODES
