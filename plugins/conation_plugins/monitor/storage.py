"""Streams in the store: one collection each, cached in the process and checked against its version."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

from cachetools import LRUCache
from opentelemetry.metrics import Meter
from pydantic import TypeAdapter

from conation.errors import ConfigError, ConflictError
from conation.store import Store
from conation.store.records import Collection, Record, Version
from conation.voting.arbiter import arbitration_counters
from conation.voting.gate import CommitGate
from conation.voting.outliers import Outliers
from conation_plugins.monitor.advice import Alarm
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.episodes import Episodes, StreamEpisode
from conation_plugins.monitor.history import PAGE_ROWS, HistoryPage
from conation_plugins.monitor.sensing import Batch
from conation_plugins.monitor.state import VERSION, MonitorModel, StreamState
from conation_plugins.monitor.stream import Stream

T = TypeVar("T")
ATTEMPTS = 200
STATE, EPISODE, BASELINE, SCATTER = map(
    TypeAdapter[Any], (StreamState, StreamEpisode, Batch, dict[str, float | Floats])
)
PAGE, ALARMS = map(TypeAdapter[Any], (HistoryPage, list[Alarm]))
PREFIX = "monitor."
COUNTERS = {
    "observations": "Observations counted",
    "alarms": "Alarms raised",
    "surprise_spikes": "Spikes of surprise",
    "reflections": "Reflections",
    "drifts": "Reflections that flagged a drift",
    "episodes": "Episodes stored",
    "silences": "Streams reported as silent",
    "handler_failures": "Calls of handlers that raised",
}
ATTRIBUTES = {"reflections": "trigger", "episodes": "verdict"}


def name_of(collection: Collection) -> str:
    return collection.topic.removeprefix(PREFIX)


def _read_state(record: Record, name: str) -> StreamState:
    if record.data["version"] > VERSION:
        raise ConfigError(f"database: stream {name!r} is from a newer release. Upgrade Conation.")
    state: StreamState = STATE.validate_python(record.data)
    return state


@dataclass
class _CachedStream:
    """A stream, and how much of it the store is known to hold."""

    stream: Stream
    version: Version | None = None
    baseline: int = 0
    scatter: Outliers | None = None
    gate: CommitGate | None = None

    @property
    def nbytes(self) -> int:
        state = self.stream.state
        signals = len(state.senses.signals)
        each = 4000 + 8 * (len(state.beliefs) + 8 * signals)
        return (len(self.stream.episodes.items) + 20) * each + 8 * signals * (
            signals + state.senses.collected + PAGE_ROWS * len(self.stream.history.pages)
        )

    def read(self, record: Record) -> None:
        stream, (kind, _, number) = self.stream, record.key.partition("/")
        if kind == "state":
            stream.state = _read_state(record, stream.name)
        elif kind == "episode":
            episode = EPISODE.validate_python({**record.data, "text": record.text, "embedding": None})
            episode.embedding, stream.episodes.items[int(number)] = record.vector, episode
            stream.episodes.touch(episode)
        elif kind == "baseline":
            stream.baseline[int(number) :] = [BASELINE.validate_python(record.data)]
        elif kind == "scatter":
            stream.scatter = Outliers(**SCATTER.validate_python(record.data))
        elif kind == "page":
            stream.history.pages[int(number)] = PAGE.validate_python(record.data)
        elif kind == "alarms":
            stream.history.alarms = ALARMS.validate_python(record.data["alarms"])
        elif kind == "gate":
            stream.episodes.gate = CommitGate.from_json(dict(record.data))

    def changed(self) -> Iterator[Record]:
        stream, episodes = self.stream, self.stream.episodes
        for number, part in enumerate(stream.baseline[self.baseline :], self.baseline):
            yield Record(f"baseline/{number}", BASELINE.dump_python(part, mode="json", exclude={"texts"}))
        if stream.scatter and stream.scatter is not self.scatter:
            yield Record("scatter", SCATTER.dump_python(asdict(stream.scatter), mode="json"))
        if episodes.gate.trained and episodes.gate is not self.gate:
            yield Record("gate", episodes.gate.to_json())
        for episode in filter(None, map(episodes.items.get, sorted(episodes.touched))):
            data = EPISODE.dump_python(episode, mode="json", exclude={"text", "embedding"})
            yield Record(f"episode/{episode.row}", data, episode.text, episode.embedding)
        for slot in sorted(stream.history.touched):
            yield Record(f"page/{slot}", PAGE.dump_python(stream.history.pages[slot], mode="json"))
        if stream.history.alarms_touched:
            yield Record("alarms", {"alarms": ALARMS.dump_python(stream.history.alarms, mode="json")})
        yield Record("state", STATE.dump_python(stream.state, mode="json"))

    def removed(self) -> Iterator[str]:
        stream = self.stream
        yield from (f"baseline/{number}" for number in range(len(stream.baseline), self.baseline))
        yield from (f"episode/{row}" for row in stream.episodes.touched if row not in stream.episodes.items)
        if self.scatter and not stream.scatter:
            yield "scatter"

    def mark_stored(self, version: Version | None) -> None:
        stream = self.stream
        self.version, self.baseline = version, len(stream.baseline)
        self.scatter, self.gate = stream.scatter, stream.episodes.gate
        stream.episodes.touched.clear()
        stream.history.touched, stream.history.alarms_touched = set(), False


class Streams:
    """Runs operations on stored streams, each as if it were alone, whatever other processes do."""

    def __init__(self, store: Store, meter: Meter, cache_bytes: int) -> None:
        self._store = store
        self._counters = arbitration_counters(meter) | {
            name: meter.create_counter(f"conation.monitor.{name}", description=words)
            for name, words in COUNTERS.items()
        }
        self._cache: LRUCache[Collection, _CachedStream] = LRUCache(
            cache_bytes, lambda it: min(it.nbytes, cache_bytes)
        )
        self._cache_lock = threading.Lock()
        self._locks = [threading.RLock() for _ in range(64)]

    def run(
        self, model: MonitorModel, tenant: str, name: str, operation: Callable[[Stream], T], *, save: bool
    ) -> T:
        """The operation runs outside the transaction, and again if another process wrote first."""
        collection = Collection(PREFIX + name, tenant)
        with self._locks[hash(collection) % len(self._locks)]:
            for _ in range(ATTEMPTS):
                loaded = self._take(collection, name, model)
                result = operation(loaded.stream)
                if not (save and loaded.stream.state.rows) or self._save(collection, loaded):
                    for (event, kind), count in loaded.stream.events.items():
                        self._counters[event].add(
                            count, {ATTRIBUTES.get(event, "source"): kind} if kind else None
                        )
                    loaded.stream.events.clear()
                    with self._cache_lock:
                        self._cache[collection] = loaded
                    return result
        raise ConflictError(f"stream: other processes keep writing to {name!r}. Send it through one of them.")

    def versions(self, tenant: str | None = None) -> dict[Collection, Version]:
        """The streams of one tenant or of all, with those that have been dropped."""
        return self._store.collections(PREFIX, tenant)

    def outlines(self, model: MonitorModel, tenant: str) -> Iterator[Stream]:
        """A tenant's streams in the order of their names, each with its state and nothing else."""
        for collection in sorted(self.versions(tenant)):
            if state := self.state(collection):
                stream = Stream(name_of(collection), model, state, Episodes(0))
                stream.adopt(model)
                yield stream

    def state(self, collection: Collection) -> StreamState | None:
        """A stream's state alone, which is much quicker to read than the stream."""
        record = self._store.get(collection, "state")
        return _read_state(record, name_of(collection)) if record else None

    def drop(self, tenant: str, name: str) -> None:
        collection = Collection(PREFIX + name, tenant)
        while keys := [record.key for record in self._store.records(collection)]:
            with self._store.transaction() as transaction:
                transaction.delete(collection, keys)
        with self._cache_lock:
            self._cache.pop(collection, None)

    def _take(self, collection: Collection, name: str, model: MonitorModel) -> _CachedStream:
        """Out of the cache, so that an operation that fails half-way leaves nothing behind."""
        with self._cache_lock:
            loaded = self._cache.pop(collection, None)
        version = self._store.version(collection)
        if not (loaded and loaded.version and version and loaded.version.epoch == version.epoch):
            loaded = _CachedStream(Stream.begin(name, model))
        if loaded.version != version:
            for record in self._store.records(
                collection, after=loaded.version.number if loaded.version else 0
            ):
                loaded.read(record)
            loaded.stream.episodes.items = dict(sorted(loaded.stream.episodes.items.items()))
            loaded.mark_stored(version)
        loaded.stream.adopt(model)
        return loaded

    def _save(self, collection: Collection, loaded: _CachedStream) -> bool:
        changed, removed = list(loaded.changed()), list(loaded.removed())
        with self._store.transaction() as transaction:
            transaction.lock(collection)
            found = transaction.version(collection)
            if found and found.number and found != loaded.version:
                return False
            if removed:
                transaction.delete(collection, removed)
            transaction.put(collection, *changed)
            loaded.mark_stored(transaction.version(collection))
        return True
