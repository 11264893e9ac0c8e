"""A search across partitions, and the passages that it gives the reply."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from conation.plugin import Memory
from conation.reading.words import count_tokens
from conation_plugins.memory.index import Entry, Hit, Index, Query, Shelf
from conation_plugins.memory.memories import STRONG_MATCH, WEAK_MATCH, Memories, as_memory
from conation_plugins.memory.partitions import Partition
from conation_plugins.memory.sections import in_order, in_sections

RIVAL = 0.75
"""A memory whose match is this share of the best one's may be its correction."""
PASSAGE_SHARE = {False: 0.3, True: 0.45}
"""Of the token budget, for a search that is not deep and one that is."""
STEPS_SHARE = 0.8
"""Half a how-to is of no use, so it may take all of the budget that the profile cannot."""


@dataclass(slots=True)
class Retrieval:
    """One query's results, as a ranked list from each place."""

    query: Query
    count: int
    deep: bool
    strict: bool = True
    """Whether to leave out what does not bear on the query."""
    lists: list[tuple[float, list[Memory]]] = field(default_factory=list)
    """Each with the match of its best result."""
    stretch: float = 0.0
    """The room that the search may take if the best passage has grown to its whole section."""

    def in_memories(
        self, memories: Memories, partitions: Sequence[str], skip: Callable[[Entry], bool]
    ) -> None:
        shelves = Shelf.FACTS if "facts" in partitions else Shelf(0)
        if "episodes" in partitions:
            shelves |= Shelf.EPISODES | Shelf.ARCHIVE if self.deep else Shelf.EPISODES
        if not shelves:
            return
        hits = self._relevant(
            [h for h in memories.find(self.query, self.count + 3, shelves) if not skip(h.entry)]
        )
        chosen = hits[: self.count]
        if self.strict and hits:
            # A statement and its reversal match alike, and the reply should follow the newer.
            rivals = [hit for hit in chosen if hit.match >= RIVAL * hits[0].match]
            chosen = [*sorted(rivals, key=lambda hit: hit.entry.at, reverse=True), *chosen]
        followed = {hit.entry.key: hit for hit in chosen}
        for seed in hits[: 3 if self.deep else 1]:
            for entry in memories.linked(seed.entry) if seed.match >= STRONG_MATCH else ():
                followed.setdefault(entry.key, Hit(entry, min(hit.score for hit in hits), 0.0))
        self.add(list(followed.values()))

    def in_documents(self, index: Index, hits: Sequence[Hit], budget: int) -> None:
        room, most = budget * PASSAGE_SHARE[self.deep], budget * PASSAGE_SHARE[True]
        kept = in_sections(index, hits, self.query, self.count, room, most, budget * STEPS_SHARE)
        if kept and kept[0].entry is not hits[0].entry:
            self.stretch = min(room + count_tokens(kept[0].entry.text), budget * STEPS_SHARE)
        self.add(in_order(kept))

    async def in_outside(self, name: str, partition: Partition, tenant: str, user: str) -> list[Memory]:
        found = await partition.search(name, self.query.text, tenant, user, self.count)
        if self.deep and found:
            # A second step, which looks for what the first result refers to.
            onward = await partition.search(
                name, f"{self.query.text}\n{found[0].text[:300]}", tenant, user, self.count
            )
            found = _interleaved([found, onward])
        if found:
            self.lists.append((STRONG_MATCH, found))
        return found

    def results(self) -> list[Memory]:
        """The best of each place in turn, as their scores share no scale."""
        return _interleaved([found for _, found in sorted(self.lists, key=lambda pair: -pair[0])])

    def passages(self, budget: int) -> list[Memory]:
        """The results that fit their share of the token budget."""
        room, results = int(max(budget * PASSAGE_SHARE[self.deep], self.stretch)), self.results()
        if results and count_tokens(results[0].text) > room:
            cut = results[0].text.encode()[: 4 * room].decode(errors="ignore")
            return [results[0].model_copy(update={"text": cut})]
        return [results[place] for place in fitting([memory.text for memory in results], room)]

    @staticmethod
    def best(passages: Sequence[Memory]) -> Memory:
        """The first, or a better part of the same section."""
        parts = [one for one in passages if one.partition == "documents" and one.source == passages[0].source]
        return max(parts, key=lambda one: one.score, default=passages[0])

    def _relevant(self, hits: list[Hit]) -> list[Hit]:
        if not self.strict:
            return hits
        best = max((hit.match for hit in hits), default=0.0)
        if best < WEAK_MATCH - 0.03:
            return []
        # A weak match stays if its neighbours earned it a good score.
        return [
            hit
            for hit in hits
            if hit.match >= max(min(WEAK_MATCH, best), best / 2) or hit.score >= 0.75 * hits[0].score
        ]

    def add(self, hits: list[Hit]) -> None:
        if hits:
            self.lists.append((max(hit.match for hit in hits), [as_memory(hit) for hit in hits]))


def fitting(texts: Sequence[str], room: float) -> list[int]:
    """The places of the texts that fit in some tokens, taken in order. The first always does."""
    kept: list[int] = []
    for place, text in enumerate(texts):
        if (size := count_tokens(text) + 8) <= room or not kept:
            room -= size
            kept.append(place)
    return kept


def _interleaved(lists: Sequence[Sequence[Memory]]) -> list[Memory]:
    merged: dict[tuple[str, str], Memory] = {}
    for rank in zip_longest(*lists):
        for memory in filter(None, rank):
            merged.setdefault((memory.partition, memory.id), memory)
    return list(merged.values())
