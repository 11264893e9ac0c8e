"""What reflecting and wandering would change in a user's memories. Nothing here writes."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from conation.plugin import Record
from conation.voting.gate import verdict
from conation_plugins.memory.claims import claim, gist
from conation_plugins.memory.index import Entry, Query, Shelf
from conation_plugins.memory.memories import LIVE, Memories, may_replace, note_record, verdict_of
from conation_plugins.memory.periods import DAY
from conation_plugins.memory.usefulness import Usefulness
from conation_plugins.memory.words import Lexicon

REVOTE = 100
FILED_AT_ONCE = 500
"""How many new memories a reflection compares while a user waits."""
WANDER = 50
LINK_MATCH = 0.35
LINKS_MADE = 3
LINKS_KEPT = 6

IN_FORCE = LIVE | Shelf.ARCHIVE


@dataclass(slots=True)
class Changes:
    """Notes to write, and how many memories were `revoted`, `merged`, `superseded` or `linked`."""

    counts: Counter[str] = field(default_factory=Counter)
    _notes: dict[str, tuple[Entry, dict[str, Any]]] = field(default_factory=dict)

    def note(self, entry: Entry) -> dict[str, Any]:
        return self._notes.setdefault(entry.key, (entry, {}))[1]

    def replace(self, older: Entry, newer: Entry, *, merged: bool) -> None:
        self.note(older).update(successor=[newer.key, newer.order], merged=merged)
        self.counts["merged" if merged else "superseded"] += 1
        if newer.shelf != Shelf.FACTS and verdict_of(older.data) == "committed":
            self.note(newer).update(verdict="committed", pinned=True)

    def replaces(self, entry: Entry) -> bool:
        return entry.key in self._notes and "successor" in self.note(entry)

    def link(self, one: Entry, other: Entry) -> None:
        for start, end in ((one, other), (other, one)):
            links = self.note(start).setdefault("links", dict(start.data["note"].get("links", {})))
            if len(links) < LINKS_KEPT and links.get(end.key) != end.order:
                links[end.key] = end.order
                self.counts["linked"] += start is one

    def records(self) -> list[Record]:
        return [note_record(entry, **changes) for entry, changes in self._notes.values() if changes]


def reflect(memories: Memories, usefulness: Usefulness, user: str, *, hurried: bool = False) -> Changes:
    """Revote the latest episodes and the outliers, merge duplicates, and let newer facts supersede older."""
    changes = Changes()
    with memories.index.lock:
        _revote(memories, usefulness, user, changes)
        _file(memories, FILED_AT_ONCE if hurried else len(memories.unsorted))
        # Copies first, so that only the one that stays can supersede or be superseded.
        for name in sorted(memories.crowded, reverse=True):
            group = [
                entry for member in memories.groups[name].items() if (entry := memories.exactly(*member))
            ]
            group = [entry for entry in group if entry.shelf & IN_FORCE and not changes.replaces(entry)]
            for older, newer, merged in _replacements(
                group, memories.index.lexicon, copies=name.startswith("gist")
            ):
                changes.replace(older, newer, merged=merged)
    return changes


def wander(memories: Memories, rng: np.random.Generator, now: float) -> Changes:
    """Link a sample of the memories not yet visited to those most like them."""
    changes, index = Changes(), memories.index
    with index.lock:
        waiting = list(islice(reversed(memories.unlinked), 20 * WANDER))
    sample = [entry for n in rng.permutation(len(waiting))[:WANDER] if (entry := index.get(waiting[n]))]
    for entry, vector in zip(sample, index.vectors(entry.key for entry in sample), strict=True):
        changes.note(entry)["visited"] = True
        if entry.shelf & LIVE and memories.informs(entry):
            for hit in index.closest(Query(entry.text, vector, now, index.lexicon), LINKS_MADE + 1, LIVE):
                if hit.entry.key != entry.key and hit.match >= LINK_MATCH and memories.informs(hit.entry):
                    changes.link(entry, hit.entry)
    return changes


def _revote(memories: Memories, usefulness: Usefulness, user: str, changes: Changes) -> None:
    index, gate = memories.index, usefulness.gate(user)
    further: Iterable[str] = memories.flagged
    if usefulness.useful:
        further = [*further, *(key for key in index.keys(Shelf.ARCHIVE) if key in usefulness.useful)]
    due = {entry.key: entry for entry in index.latest(REVOTE, Shelf.EPISODES | Shelf.ARCHIVE)}
    due.update((key, entry) for key in further if (entry := index.get(key)) and "features" in entry.data)
    if not due:
        return
    for entry, share in zip(
        due.values(), gate.shares([e.data["features"] for e in due.values()]), strict=True
    ):
        proven = entry.key in usefulness.useful or entry.data["note"].get("pinned")
        voted = "committed" if proven else verdict(share)
        if (proven or gate.trained) and (voted != verdict_of(entry.data) or entry.key in memories.flagged):
            changes.note(entry)["verdict"] = voted
            changes.counts["revoted"] += 1


def _file(memories: Memories, count: int) -> None:
    lexicon = memories.index.lexicon
    for _ in range(min(count, len(memories.unsorted))):
        if (entry := memories.index.get(memories.unsorted.pop())) is None:
            continue
        # "I ran 5 km today", said on two days, tells of two runs.
        day = entry.at // DAY if lexicon.words.time_word.search(entry.text.lower()) else ""
        stated = claim(entry.text, lexicon)
        for name in (
            f"gist {day} {gist(entry.text, lexicon)}",
            *([f"claim {stated.subject}"] if stated else ()),
        ):
            group = memories.groups.setdefault(name, {})
            group[entry.key] = entry.order
            if len(group) > 1:
                memories.crowded.add(name)


def _replacements(
    group: list[Entry], lexicon: Lexicon, *, copies: bool
) -> Iterator[tuple[Entry, Entry, bool]]:
    """Each member that yields to another, that other, and whether it is a mere copy."""
    newest_first = sorted(group, key=lambda entry: (entry.at, entry.order), reverse=True)
    for entry in newest_first[1:]:
        newest = next(one for one in newest_first if may_replace(one, entry))
        if newest is entry:
            continue
        latest, earlier = (
            (None, None) if copies else (claim(newest.text, lexicon), claim(entry.text, lexicon))
        )
        if copies or (latest and earlier and latest.replaces(earlier)):
            yield entry, newest, copies
