"""Search by meaning, words, neighbouring turns and time, over entries held in memory."""

from __future__ import annotations

import bisect
import math
import threading
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntFlag
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors
from conation.reading.words import has_question_mark
from conation_plugins.memory.codes import documented_codes, possible_codes
from conation_plugins.memory.periods import DAY, named_period
from conation_plugins.memory.vectors import Scale, VectorTable, grown, top
from conation_plugins.memory.words import Lexicon, split_speaker

# Points that each kind of evidence adds to a score.
MEANING = 8.5
OWN_WORDS = 0.1
EXACT_WORDS = 0.8
"""The same for numbers, codes and other scripts, which an embedder tells apart poorly."""
NEARBY_WORDS = 0.4
SPEAKER = 2.0
PERIOD = 3.5
TELLS_WHEN = 2.0
LENGTH = 0.7
RECENCY = 0.05
# How much a turn's own words count, then those one and two turns before, then one and two after.
WORD_REACH = np.array([1.0, 0.8, 0.6, 0.6, 0.5], np.float32)[:, None]
MEANING_REACH = np.array([0.0, 0.6, 0.2, 0.3, 0.0], np.float32)[:, None]

MEANING_SHARE = 0.8
"""Of a match. The rest is the share of the query's terms that an entry holds."""
SAME_SITTING = 3600.0
"""Entries of one thread are neighbours if no more seconds than this lie between them."""
SHORTLIST = 400
NAME_CHARACTERS = 60
MAX_QUERY_CHARACTERS = 2000
MAX_QUERY_TERMS = 48
_TIMED, _SAID_BY, _CODE = "#time", "@", "="
_NOWHERE = array("i"), array("i")

Rows = NDArray[np.intp]
Words = list[tuple[Rows, NDArray[np.intc], float, float]]
"""For each of a query's terms that occurs: its rows, its count in each, its rarity, and its points."""
Worth = list[tuple["array[int]", float]]
"""For each of a query's terms that occurs: its rows, and what it adds to their match."""


class Shelf(IntFlag):
    """Where an entry is kept. A search names the shelves that it reads."""

    FACTS = 1
    EPISODES = 2
    DOCUMENTS = 4
    ARCHIVE = 8
    SUPERSEDED = 16
    MERGED = 32


@dataclass(frozen=True, slots=True)
class Entry:
    key: str
    text: str
    shelf: Shelf
    at: float = 0.0
    thread: str = ""
    """A conversation or a file, within which entries have neighbours."""
    order: int = 0
    """Breaks ties in `at`, and differs each time that a key is written with new text."""
    data: Mapping[str, Any] = field(default_factory=dict)


class Query:
    def __init__(self, text: str, vector: Vectors, now: float, lexicon: Lexicon) -> None:
        self.text, self.vector, self.now, self._lexicon = text[:MAX_QUERY_CHARACTERS], vector, now, lexicon

    @cached_property
    def terms(self) -> list[str]:
        return list(dict.fromkeys(self._lexicon.terms(self.text)))[:MAX_QUERY_TERMS]

    @cached_property
    def codes(self) -> list[str]:
        return possible_codes(self.text)

    @cached_property
    def leans(self) -> bool:
        """Whether it seems to lean on what was said before."""
        return len(self.terms) < 2 or bool(self._lexicon.words.refers_back.search(self.text))

    @cached_property
    def period(self) -> tuple[float, float] | None:
        return named_period(self.text, self.now, self._lexicon.words)


class Hit(NamedTuple):
    entry: Entry
    score: float
    match: float
    """How well the entry alone fits the query: 0 for unrelated text, about 1 for the same words."""


class Resemblance(NamedTuple):
    """Some entries, and how each compares with several queries. The arrays have shape (queries, entries)."""

    entries: Sequence[Entry]
    rows: Rows
    """The places in `entries` of those compared."""
    meaning: NDArray[Any]
    words: NDArray[Any]
    """BM25, as a share of what the query's terms could score."""
    coded: NDArray[Any]
    """For each entry, how rare a code it shares with the first query, from 0 to 1."""


class Index:
    """Safe to share between threads. Appending takes constant time."""

    def __init__(self, dimensions: int, lexicon: Lexicon, scale: Scale) -> None:
        self.dimensions, self.lexicon, self.scale = dimensions, lexicon, scale
        self.lock = threading.RLock()
        self._clear()

    def _clear(self) -> None:
        # Row 0 stands for "no neighbour". A removed row stays, on no shelf, until the index is rebuilt.
        self._entries: list[Entry] = [Entry("", "", Shelf(0))]
        self._row: dict[str, int] = {}
        self._vectors = VectorTable(self.dimensions)
        self._vectors.extend([np.zeros(self.dimensions, np.float32)])
        self._postings: dict[str, tuple[array[int], array[int]]] = {}
        self._threads: dict[str, list[tuple[float, int, int]]] = defaultdict(list)
        self._shelf: NDArray[np.uint8] = np.zeros(1, np.uint8)
        self._asks: NDArray[np.bool_] = np.zeros(1, bool)
        self._at: NDArray[np.float64] = np.zeros(1)
        self._length: NDArray[np.float32] = np.zeros(1, np.float32)
        self._before: Rows = np.zeros(1, np.intp)
        self._after: Rows = np.zeros(1, np.intp)
        self._words = self._characters = 0

    def __len__(self) -> int:
        return len(self._row)

    @property
    def nbytes(self) -> int:
        return self._vectors.nbytes + 2 * self._characters + 900 * len(self._row) + 300 * len(self._postings)

    def get(self, key: str) -> Entry | None:
        with self.lock:
            return self._entries[self._row[key]] if key in self._row else None

    def keys(self, shelves: Shelf) -> list[str]:
        with self.lock:
            return [self._entries[row].key for row in np.flatnonzero(self._on(shelves)).tolist()]

    def vectors(self, keys: Iterable[str]) -> Vectors:
        """The vector of each key. That of a missing key is zero."""
        with self.lock:
            return self._vectors.rows[[self._row.get(key, 0) for key in keys]]

    def latest(self, count: int, shelves: Shelf) -> list[Entry]:
        """The newest entries on some shelves, the oldest of them first."""
        with self.lock:
            rows = np.flatnonzero(self._on(shelves))
            rows = rows[np.argsort(self._at[rows], kind="stable")[-count:]]
            return sorted((self._entries[row] for row in rows.tolist()), key=lambda e: (e.at, e.order))

    def put(self, items: Iterable[tuple[Entry, Vectors]]) -> None:
        """Add entries, each of which replaces any with its key."""
        with self.lock:
            fresh = list({item[0].key: item for item in items}.values())
            for entry, _ in fresh:
                self.remove(entry.key)
            if fresh:
                self._vectors.extend([vector for _, vector in fresh])
                for name in ("_shelf", "_asks", "_at", "_length", "_before", "_after"):
                    setattr(self, name, grown(getattr(self, name), self._vectors.size))
                for entry, _ in fresh:
                    self._append(entry)

    def amend(self, entry: Entry) -> None:
        """Change an entry's shelf or data, and nothing else."""
        with self.lock:
            row = self._row[entry.key]
            self._entries[row], self._shelf[row] = entry, entry.shelf

    def remove(self, key: str) -> None:
        with self.lock:
            if not (row := self._row.pop(key, 0)):
                return
            entry = self._entries[row]
            self._entries[row], self._shelf[row] = self._entries[0], 0
            self._words -= int(self._length[row])
            self._characters -= len(entry.text)
            thread = self._threads[entry.thread]
            place = bisect.bisect_left(thread, (entry.at, entry.order, row))
            del thread[place]
            self._join(thread, place)
            if len(self._entries) > 2 * len(self._row) + 256:
                kept = [(self._entries[row], self._vectors.rows[row]) for row in self._row.values()]
                self._clear()
                self.put(kept)

    def search(self, query: Query, count: int, shelves: Shelf) -> list[Hit]:
        """The best entries on some shelves, the best first."""
        with self.lock:
            allowed = self._on(shelves)
            words = self._word_weights(query)
            period = query.period
            chosen = allowed
            if self._vectors.large:
                chosen = np.zeros(len(allowed), bool)
                chosen[self._shortlist(query, words, allowed, max(SHORTLIST, count))] = True
                if period is not None:
                    at = self._at[: len(allowed)]
                    chosen[np.flatnonzero((at >= period[0]) & (at <= period[1]))[-2000:]] = True
            rows = np.flatnonzero(chosen & allowed)
            if not len(rows):
                return []
            meaning = self.scale(self._vectors.cosines(query.vector, rows))
            scores = self._in_context(rows, meaning, words) + self._priors(query, rows, period)
            best = top(scores, count)
            matches = _match(rows[best], meaning[best], self._worth(query))
            found = zip(rows[best].tolist(), scores[best].tolist(), matches.tolist(), strict=True)
            hits = [Hit(self._entries[row], score, match) for row, score, match in found]
        return sorted(hits, key=lambda hit: (hit.score, hit.entry.at, hit.entry.order), reverse=True)

    def closest(self, query: Query, count: int, shelves: Shelf, least: float = -1.0) -> list[Hit]:
        """The entries that best fit a query by themselves, the best first. Quicker than `search`.

        It gives up early, with nothing, if no entry's match can reach `least`.
        """
        with self.lock:
            table = self._vectors
            rows = table.shortlist(query.vector, SHORTLIST // 4, self._on(shelves)) if table.large else None
            cosines = table.cosines(query.vector, rows)
            nearest = cosines.item(cosines.argmax()) if len(cosines) else -1.0
            shortfall = least - MEANING_SHARE * self.scale(nearest)
            if shortfall > 1 - MEANING_SHARE:
                return []
            worth = self._worth(query)
            if shortfall > sum(share for _, share in worth):
                return []
            if rows is None:
                cosines = cosines[rows := self._on(shelves).nonzero()[0]]
            meaning = self.scale(cosines)
            best = top(meaning, count + 16)
            matches = _match(rows[best], meaning[best], worth)
            found = sorted(zip(matches.tolist(), rows[best].tolist(), strict=True), reverse=True)
            return [Hit(self._entries[row], match, match) for match, row in found[:count]]

    def compare(self, queries: Sequence[Query], shelves: Shelf) -> Resemblance:
        """With every entry on some shelves or, if there are many, with those near any of the queries."""
        with self.lock:
            allowed, table = self._on(shelves), self._vectors
            words, rows = np.stack([self._bm25(query) * allowed for query in queries]), allowed.nonzero()[0]
            coded = self.coded(queries[0])
            if table.large:
                near = [table.shortlist(query.vector, SHORTLIST // 2, allowed) for query in queries]
                near.append(coded.nonzero()[0][:SHORTLIST])
                rows = np.unique(np.concatenate([*near, top(words[0], 100), top(words.sum(axis=0), 100)]))
                rows = rows[allowed[rows]]
            meaning = self.scale(np.stack([table.cosines(query.vector, rows) for query in queries]))
            return Resemblance(self._entries, rows, meaning, words[:, rows], coded[rows])

    def coded(self, query: Query) -> NDArray[Any]:
        """For each row, how rare a code it shares with a query. "TX-200" does not count within "TX-200-B"."""
        with self.lock:
            rarity = np.zeros(len(self._entries))
            found = [code for code in query.codes if _CODE + code in self._postings]
            for code in found:
                if not any(code in longer and code != longer for longer in found):
                    rows = np.array(self._postings[_CODE + code][0], np.intp)
                    rows = rows[self._shelf[rows] > 0]
                    rarity[rows] = np.maximum(rarity[rows], self._rarity(len(rows) or 1) / self._rarity(1))
            return rarity

    def named(self, query: Query, entry: Entry) -> float:
        """How far a query singles an entry out by its opening words, and names nothing else, from 0 to 1."""
        with self.lock:
            opening = self.lexicon.terms(entry.text[:NAME_CHARACTERS])
            known = {t: self._rarity(len(self._postings[t][0])) for t in query.terms if t in self._postings}
            shared = sum(rarity for term, rarity in known.items() if term in opening)
            return min(shared / self._rarity(1), 1.0) ** 2 * shared / (sum(known.values()) + 1e-9)

    def _bm25(self, query: Query) -> NDArray[Any]:
        postings = [self._postings.get(term, _NOWHERE) for term in query.terms]
        sizes = [len(rows) for rows, _ in postings]
        rarities = np.array([self._rarity(size or 1) for size in sizes])
        rows, counts = (np.frombuffer(b"".join([one[n] for one in postings]), np.intc) for n in (0, 1))
        points = rarities.repeat(sizes) * self._saturated(counts, rows)
        # The 3 keeps one common word from counting as a whole question.
        return np.bincount(rows, points / (rarities.sum() + 3), len(self._entries))

    def _saturated(self, counts: NDArray[np.intc], rows: NDArray[Any]) -> Any:
        mean_length = max(self._words / max(len(self._row), 1), 1.0)
        return 2.2 * counts / (counts + 0.6 + 0.6 / mean_length * self._length[rows])

    def _append(self, entry: Entry) -> None:
        row = self._row[entry.key] = len(self._entries)
        self._entries.append(entry)
        words = self.lexicon.terms(entry.text)
        counts = Counter(words)
        for name in self.lexicon.terms(split_speaker(entry.text)[0]):
            counts[_SAID_BY + name] = 1
        if self.lexicon.words.time_word.search(entry.text.lower()):
            counts[_TIMED] = 1
        if entry.shelf == Shelf.DOCUMENTS:
            counts.update(_CODE + code for code in documented_codes(entry.text, self.lexicon.stop_words))
        for term, count in counts.items():
            if (posting := self._postings.get(term)) is None:
                posting = self._postings[term] = array("i"), array("i")
            posting[0].append(row)
            posting[1].append(count)
        self._shelf[row], self._at[row], self._length[row] = entry.shelf, entry.at, len(words)
        self._asks[row] = has_question_mark(entry.text)
        self._words += len(words)
        self._characters += len(entry.text)
        thread, item = self._threads[entry.thread], (entry.at, entry.order, row)
        thread.insert(place := bisect.bisect(thread, item), item)
        self._join(thread, place)
        self._join(thread, place + 1)

    def _join(self, thread: list[tuple[float, int, int]], place: int) -> None:
        """Say whether the entries on either side of a place in a thread are neighbours."""
        earlier_at, _, earlier = thread[place - 1] if place else (0.0, 0, 0)
        later_at, _, later = thread[place] if place < len(thread) else (0.0, 0, 0)
        near = earlier and later and later_at - earlier_at <= SAME_SITTING
        self._after[earlier], self._before[later] = (later, earlier) if near else (0, 0)

    def _on(self, shelves: Shelf) -> NDArray[np.bool_]:
        return (self._shelf[: len(self._entries)] & int(shelves)).astype(bool)

    def _rarity(self, entries: int) -> float:
        # The 20 makes a word that a small index holds once count as rare.
        return math.log((len(self._row) + 20) / (min(entries, len(self._row)) + 0.5))

    def _word_weights(self, query: Query) -> Words:
        weights = []
        for term in query.terms:
            if posting := self._postings.get(term):
                rows, counts = np.array(posting[0], np.intp), np.array(posting[1])
                if len(self._entries) > len(self._row) + 1:
                    kept = self._shelf[rows] > 0
                    rows, counts = rows[kept], counts[kept]
                points = OWN_WORDS if term.isascii() and term.isalpha() else EXACT_WORDS
                weights.append((rows, counts, self._rarity(len(rows)), points))
        return weights

    def _shortlist(self, query: Query, words: Words, allowed: NDArray[np.bool_], count: int) -> Rows:
        """The rows of a large index that are worth scoring: the nearest by words or meaning, and their neighbours."""
        shared = np.zeros(len(allowed), np.float32)
        for rows, _, rarity, _ in words:
            shared[rows] += rarity
        sharing = np.flatnonzero((shared > 0) & allowed)
        by_words = sharing[top(shared[sharing], count // 2)]
        rows = np.concatenate([by_words, self._vectors.shortlist(query.vector, count, allowed)])
        return np.concatenate([rows, self._before[rows], self._after[rows]])

    def _worth(self, query: Query) -> Worth:
        held = [self._postings.get(term) for term in query.terms]
        rarities = [self._rarity(len(posting[0]) if posting else 1) for posting in held]
        scale = (1 - MEANING_SHARE) / (sum(rarities) + 1e-9)
        return [
            (posting[0], scale * rarity) for posting, rarity in zip(held, rarities, strict=True) if posting
        ]

    def _in_context(self, rows: Rows, meaning: NDArray[Any], words: Words) -> NDArray[Any]:
        """Points for what each row and its neighbours share with the query."""
        before, after = self._before[rows], self._after[rows]
        window = np.stack([rows, before, self._before[before], after, self._after[after]])
        by_row = np.zeros(len(self._entries), np.float32)
        by_row[rows] = meaning - (meaning.mean() if len(rows) > 50 else 0)
        nearby = by_row[window] * MEANING_REACH
        # The turn before says what this one is about only if it asked something.
        nearby[1] *= self._asks[before]
        scores: NDArray[Any] = MEANING * (meaning + nearby.sum(axis=0))
        by_row[rows] = 0
        for holders, counts, rarity, points in words:
            # BM25, with each term counted once in a window, where it is strongest.
            by_row[holders] = rarity * self._saturated(counts, holders)
            weights = by_row[window]
            scores += points * weights[0] + NEARBY_WORDS * (weights * WORD_REACH).max(axis=0)
            by_row[holders] = 0
        return scores

    def _priors(self, query: Query, rows: Rows, period: tuple[float, float] | None) -> NDArray[Any]:
        """Points for who spoke, when, and how much was said."""
        at = self._at[rows]
        scores: NDArray[Any] = LENGTH * np.log1p(np.minimum(self._length[rows], 30))
        scores += RECENCY / (1 + (at.max() - at) / (30 * DAY))
        tags = {_SAID_BY + term: SPEAKER for term in query.terms}
        if self.lexicon.words.asks_when.search(query.text):
            tags[_TIMED] = TELLS_WHEN
        for tag, points in tags.items():
            if posting := self._postings.get(tag):
                tagged = np.zeros(len(self._entries), bool)
                tagged[np.array(posting[0], np.intp)] = True
                scores += points * tagged[rows]
        if period is not None:
            # People tell of a thing in the days after it, and seldom long before.
            days_off = np.maximum(at - period[1], 0) / 7 + np.maximum(period[0] - at, 0) / 2
            scores += PERIOD * np.exp(-days_off / DAY)
        return scores


def _match(rows: Rows, meaning: NDArray[Any], worth: Worth) -> NDArray[Any]:
    matches: NDArray[Any] = MEANING_SHARE * meaning
    wanted = rows.astype(np.intc)
    for posting, share in worth:
        holders = np.frombuffer(posting, np.intc)
        matches[holders.take(holders.searchsorted(wanted), mode="clip") == wanted] += share
    return matches
