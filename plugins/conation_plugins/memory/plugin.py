"""The plugin: its hooks, and the calls that it adds to the engine's."""

from __future__ import annotations

import contextlib
import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, Literal

import numpy as np
from pydantic import Field, ImportString

from conation.calls.arguments import as_names, check_names, check_recall_count, check_text
from conation.calls.runner import Runner, twins
from conation.decision import Failure
from conation.errors import ConfigError, InputError, suggest
from conation.plugin import (
    Act,
    Beliefs,
    Collection,
    Decision,
    Guidance,
    Memory,
    Plugin,
    Policy,
    Result,
    Settings,
    State,
    Turn,
    hookimpl,
)
from conation_plugins.memory import prospects
from conation_plugins.memory.documents import Documents
from conation_plugins.memory.exploration import Exploration, Sources, outcome_record
from conation_plugins.memory.index import Hit, Query, Shelf, new_index
from conation_plugins.memory.library import Forgotten, Library
from conation_plugins.memory.memories import HAS_FACTS, LIVE, MEMORIES, as_memory, memory_record, verdict_of
from conation_plugins.memory.outcomes import OUTCOMES
from conation_plugins.memory.partitions import Partition
from conation_plugins.memory.resting import Resting, Untidy
from conation_plugins.memory.retrieval import Search
from conation_plugins.memory.upkeep import Said, Upkeep
from conation_plugins.memory.usefulness import USES, use_record

FLUSHED_SESSIONS = 1000
NOTHING = (None, None, None)

Percept = tuple[Sources | None, Untidy | None, str | None]


class MemorySettings(Settings):
    """`plugins.memory` in the config."""

    episodes: bool = True
    """Whether users' messages are kept as episodes. With `learning: false` they never are."""
    results: int = Field(default=5, ge=1, le=100)
    """From each partition, in a search that is not deep. A deep one takes twice as many."""
    partitions: dict[str, ImportString[Any]] = {}
    """Further places to search: by name, the `module:attribute` of a retriever, a store or a `Partition`."""


class Episode(Memory):
    """Something that a user said. Its score is the share of the gate's trees that vote for it now."""

    verdict: Literal["committed", "held", "archived"]
    outlier: bool
    """Whether it is flagged for a revote."""


class MemoryPlugin(Plugin):
    """Facts, episodes and documents, and the policies `retrieve`, `reflect` and `wander`."""

    name = "memory"
    settings_model = MemorySettings
    settings: MemorySettings

    def start(self) -> None:
        config, embedder = self.host.config, self.host.embedder
        self._keeps_episodes = self.settings.episodes and config.learning
        self._library = Library(self.host)
        self._documents = (
            Documents(config.knowledge, embedder, new_index(embedder)) if config.knowledge else None
        )
        self._upkeep = Upkeep(self._library, episodes=self._keeps_episodes)
        self._exploration = Exploration(self._library, self._upkeep, self._documents, self.settings.results)
        self._resting = Resting(self._library, self._upkeep)
        for name, source in self.settings.partitions.items():
            self.add_partition(name, source)

    def close(self) -> None:
        self._upkeep.close()

    @property
    def runner(self) -> Runner:
        return self.host.runner

    @property
    def failures(self) -> list[Failure]:
        """The latest failures of work off the reply path. Each is logged too."""
        return list(self._upkeep.failures)

    def add_partition(self, name: str, source: Any, **options: Any) -> None:
        """Let `retrieve` search a retriever, a LangGraph store or a function. The options are `Partition`'s."""
        if name in (*prospects.LOCAL, prospects.DIRECT) or not re.fullmatch(r"[\w-]{1,64}", name):
            raise ConfigError(
                f"partition: the name {name!r} is taken or malformed. Choose another single word."
            )
        partition = source if isinstance(source, Partition) else Partition(source, **options)
        self._exploration.partitions = {**self._exploration.partitions, name: partition}

    async def _search(
        self,
        query: str,
        *,
        user: str,
        partitions: Sequence[str] = (),
        deep: bool = False,
        k: int = 10,
        tenant: str = "default",
    ) -> list[Memory]:
        """The best results from some partitions, or from all. A deep search reads the archive too."""
        check_names(user=user, tenant=tenant)
        check_text("query", query, self.host.config.limits.message_characters)
        check_recall_count(k)
        search = Search(self._query(query), k, deep, strict=False)
        names = self._partitions(as_names(partitions))
        self._exploration.search_locally(tenant, user, names, search)
        for name, partition in self._exploration.partitions.items():
            if name in names:
                await search.in_outside(name, partition, tenant, user)
        return search.results()[:k]

    async def _episodes(self, *, user: str, tenant: str = "default") -> list[Episode]:
        """What a user has said, the oldest first, with the commit gate's verdicts."""
        check_names(user=user, tenant=tenant)
        self._upkeep.record((tenant, user))
        memories = self._library.memories(tenant, user)
        entries = (
            memories.index.latest(len(memories.index), Shelf.EPISODES | Shelf.ARCHIVE) if memories else []
        )
        if not (memories and entries):
            return []
        usefulness = self._library.usefulness(tenant)
        usefulness.train()
        shares = usefulness.gate(user).shares([entry.data["features"] for entry in entries]).tolist()
        return [
            Episode(
                **vars(as_memory(Hit(entry, share, 0.0))),
                verdict=verdict_of(entry.data),
                outlier=entry.key in memories.flagged,
            )
            for entry, share in zip(entries, shares, strict=True)
        ]

    async def _credit(self, ids: Iterable[str], *, user: str, tenant: str = "default") -> None:
        """Say that episodes proved useful, for example because a reply cited them. The gate trains on it."""
        check_names(user=user, tenant=tenant)
        ids, memories = sorted(as_names(ids)), self._library.memories(tenant, user)
        if unknown := [id for id in ids if memories is None or memories.index.get(id) is None]:
            raise InputError(
                f"ids: user {user!r} has no memory {unknown[0]!r}. Give ids that a search returned."
            )
        if memories:
            self.host.store.put(
                Collection(USES, tenant), use_record(_digest(user, *ids), memories, ids, user)
            )

    async def _teach(
        self, question: str, outcomes: Mapping[str, bool], *, user: str = "", tenant: str = "default"
    ) -> None:
        """Learn from a logged evaluation whether each way led to a good answer.

        A way is "direct", a partition's name, or that name followed by ":deep". Name the `user` if the
        question is theirs, so that `forget` finds it.
        """
        check_names(tenant=tenant, **({"user": user} if user else {}))
        check_text("question", question, self.host.config.limits.message_characters)
        query = self._query(question)
        leads, records = self._exploration.shared_leads(query, None, user), []
        for way, success in outcomes.items():
            deep, name = way.endswith(":deep"), way.removesuffix(":deep")
            searched = [] if way == prospects.DIRECT else self._partitions([name])
            expected = prospects.expected_success(leads, searched, deep)
            if success not in (True, False):
                raise InputError(f"outcomes[{way!r}]: got {success!r}. Give True or False.")
            record = outcome_record(
                _digest(user, question, way), query, way, expected, bool(success), taught=True
            )
            records.append(replace(record, user=user))
        self.host.store.put(Collection(OUTCOMES, tenant), *records)

    async def _rest(self, *, user: str, tenant: str = "default") -> dict[str, int]:
        """Reflect on a user's memories and wander through them all, now. It returns counts of what changed."""
        check_names(user=user, tenant=tenant)
        self._upkeep.serve((tenant, user))
        counts, rng = Counter[str](), np.random.default_rng(0)
        with contextlib.suppress(Forgotten):
            reflected = False
            while (memories := self._library.memories(tenant, user)) and (memories.unlinked or not reflected):
                writes, made = (
                    self._resting.wander(memories, rng)
                    if reflected
                    else self._resting.reflect(memories, tenant, user)
                )
                self._resting.store(tenant, user, writes)
                counts, reflected = counts + made, True
        self._upkeep.serve((tenant, user))
        return dict(counts)

    async def _flush(self, *, tenant: str = "default") -> list[Failure]:
        """Do now what is waiting off the reply path, and return what failed.

        That includes what a crashed process left undone for the tenant's latest 1,000 sessions.
        """
        check_names(tenant=tenant)
        recent = self.host.store.conversations.sessions(tenant, limit=FLUSHED_SESSIONS)
        users = dict.fromkeys([*self._upkeep.waiting.copy(), *((tenant, session.user) for session in recent)])
        failures = [failure for who in users for failure in self._upkeep.serve(who)]
        if self._documents is not None:
            self._documents.refresh()
            failures += [
                Failure(plugin=self.name, hook="knowledge", error=e) for e in self._documents.errors.values()
            ]
        return failures

    search, asearch = twins(_search)
    episodes, aepisodes = twins(_episodes)
    credit, acredit = twins(_credit)
    teach, ateach = twins(_teach)
    rest, arest = twins(_rest)
    flush, aflush = twins(_flush)

    @hookimpl
    def perceive(self, turn: Turn) -> Percept | None:
        seen = turn.observation
        if seen.idle:
            return None, self._resting.inspect(turn), None
        sources = summary = None
        if seen.embedding is not None:
            vectors = self._exploration.vectors
            if len(vectors) > 256:  # left by decisions that were never committed or performed
                vectors.clear()
            vectors[seen.id] = seen.embedding
            sources = self._exploration.sources(turn)
        # The step after a reflection has the new summary in its result.
        if seen.result is None and (
            "budget" in turn.slices.get(self.name, ()) or "performed.reflect" in seen.signals
        ):
            summary = self._resting.summary(turn)
        return (sources, None, summary) if sources or summary else None

    @hookimpl
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        percept: Percept = turn.percepts.get(self.name) or NOTHING
        return self._exploration.believe(turn, state, percept[0]) if state or percept[0] else None

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Act] | None:
        percept: Percept = turn.percepts.get(self.name) or NOTHING
        acts = list(self._exploration.propose(turn, state)) if "search" in state else []
        if percept[1] or "load" in turn.beliefs.hazards:
            acts += self._resting.propose(turn, percept[1])
        return acts or None

    @hookimpl
    def guide(self, turn: Turn, state: State) -> Guidance | None:
        return self._resting.guide(turn, state, (turn.percepts.get(self.name) or NOTHING)[2])

    @hookimpl
    def decided(self, decision: Decision) -> None:
        vectors, who = self._exploration.vectors, (decision.tenant, decision.user)
        vector = vectors.get(decision.id) if decision.policy.inward else vectors.pop(decision.id, None)
        if decision.message and self._keeps_episodes:
            said = (
                None
                if vector is None
                else Said(decision.session, decision.state.turn, decision.message[:2000], vector)
            )
            self._upkeep.expect(who, decision.id, said)
        elif self.host.complete and decision.state.performed:
            self._upkeep.expect(who)

    @hookimpl
    def perform(self, turn: Turn, policy: Policy) -> Result:
        if policy.action == "retrieve":
            return self._exploration.perform(turn, policy)
        return self._resting.perform(turn, policy)

    @hookimpl
    def learn(self, turn: Turn) -> None:
        if turn.learning:
            self._exploration.learn(turn, turn.slices.get(self.name, {}).get("search"))

    @hookimpl(trylast=True)
    def remember(self, text: str, tenant: str, user: str, id: str, at: datetime) -> Memory:
        vector = self.host.embedder.documents([text])[0]
        record = memory_record(id, text, vector, "facts", at.timestamp(), self._library.next_order())
        with self.host.store.transaction() as transaction:
            transaction.lock(Collection(HAS_FACTS, tenant, user))
            transaction.put(Collection(MEMORIES, tenant, user), record)
        return Memory(id=id, text=text, at=at)

    @hookimpl(trylast=True)
    def recall(self, query: str, tenant: str, user: str, k: int) -> list[Memory]:
        if self._upkeep.waiting.get((tenant, user)):
            self._upkeep.record((tenant, user))
        memories = self._library.memories(tenant, user)
        return [as_memory(hit) for hit in memories.find(self._query(query), k, LIVE)] if memories else []

    @hookimpl
    def forget(self, tenant: str, user: str) -> None:
        self._upkeep.drop((tenant, user))
        self._exploration.vectors.clear()

    def _query(self, text: str) -> Query:
        return Query(text, self.host.embedder.query(text), self.host.clock())

    def _partitions(self, names: Sequence[str]) -> Sequence[str]:
        known = [*prospects.LOCAL, *self._exploration.partitions]
        for name in names:
            if name not in known:
                raise InputError(f"partitions: there is no partition {name!r}. {suggest(name, known)}")
        return names or known


def _digest(*parts: str) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]
