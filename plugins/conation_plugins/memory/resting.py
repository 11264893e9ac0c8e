"""The `reflect` and `wander` policies: when they are offered, and what they store."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from conation.plugin import Act, Branch, Collection, Guidance, Policy, PolicyType, Record, Result, State, Turn
from conation_plugins.memory import jobs, rest, summaries
from conation_plugins.memory.library import Forgotten, Library
from conation_plugins.memory.memories import MEMORIES, Memories
from conation_plugins.memory.settings import Priors
from conation_plugins.memory.summaries import SUMMARIES, SessionSummaries
from conation_plugins.memory.upkeep import Upkeep

Writes = dict[str, list[Record]]
"""Records by the topic of the user's collection that they go in."""


class Untidy(NamedTuple):
    """What rest would find to do."""

    changes: Counter[str]
    unlinked: int


class Resting:
    """Its part of the state, `budget`, is there once the conversation has been shortened."""

    def __init__(self, library: Library, upkeep: Upkeep, priors: Priors) -> None:
        self._spared = priors.spared.model_dump()
        self._library, self._upkeep, self._host = library, upkeep, library.host

    def inspect(self, turn: Turn) -> Untidy | None:
        """While nobody waits: do the work that is outstanding, and see what rest would change."""
        tenant, user = turn.observation.tenant, turn.observation.user
        if turn.observation.kind == "tick":
            self._upkeep.serve((tenant, user))
        if (memories := self._library.load(tenant, user)) is None:
            return None
        changes = Counter[str]() if "reflect" in _performed(turn) else self.reflect(memories, tenant, user)[1]
        return Untidy(changes, min(len(memories.unlinked), rest.WANDER) if len(memories.index) > 1 else 0)

    def summary(self, turn: Turn) -> str | None:
        seen = turn.observation
        stored = self._host.store.view(turn.collection(SUMMARIES), SessionSummaries.fold, turn.versions)
        record = None if stored is None else stored.get(seen.session)
        # After a rewind, the summary tells of turns that have not happened.
        return record.text if record is not None and record.data["turn"] <= turn.conversation.turn else None

    def propose(self, turn: Turn, untidy: Untidy | None) -> Iterator[Act]:
        costs, load = turn.preferences.costs, turn.beliefs.hazards.get("load", 0.0)
        spared = (
            sum(self._spared[change] * count for change, count in untidy.changes.items()) if untidy else 0.0
        )
        if spared or load > 0.001:
            why = (
                "load is making errors likely"
                if load >= spared
                else "some memories repeat or are out of date"
            )
            branch = Branch(hazards={"load": 0.0}, later_cost=-spared * costs.wrong)
            yield Act(PolicyType.HOMEOSTATIC_REST, "reflect", costs.of("reflect"), [branch], why)
        if untidy and untidy.unlinked:
            branch = Branch(later_cost=-self._spared["visited"] * untidy.unlinked * costs.wrong)
            why = f"{untidy.unlinked} memories have yet to be linked"
            yield Act(PolicyType.HOMEOSTATIC_REST, "wander", costs.of("wander"), [branch], why)

    def perform(self, turn: Turn, policy: Policy) -> Result:
        seen, guidance = turn.observation, Guidance()
        memories = (self._library.load if seen.idle else self._library.memories)(
            seen.tenant, seen.user, turn.versions
        )
        writes: Writes = {}
        counts = Counter[str]()
        if policy.action == "wander" and memories:
            writes, counts = self.wander(memories, turn.rng)
        elif policy.action == "reflect":
            if memories:
                writes, counts = self.reflect(memories, seen.tenant, seen.user, hurried=not seen.idle)
            budget = self._host.config.limits.context_tokens
            guidance = Guidance(token_budget=budget, summary=self._summarise(turn, budget, writes))
        for topic, records in writes.items():
            if records:
                turn.put(turn.collection(topic), *records)
        return Result(guidance=guidance, data=dict(counts))

    def budget(self, turn: Turn, state: State) -> int | None:
        """The tokens that the model should see, once the conversation has been shortened."""
        if "performed.reflect" in turn.observation.signals:
            state["budget"] = True
        return self._host.config.limits.context_tokens if "budget" in state else None

    def reflect(
        self, memories: Memories, tenant: str, user: str, *, hurried: bool = False
    ) -> tuple[Writes, Counter[str]]:
        changes = rest.reflect(memories, self._library.usefulness(tenant), user, hurried=hurried)
        pairs = jobs.doubtful_pairs(memories, changes) if self._host.complete else []
        writes = {
            MEMORIES: changes.records(),
            jobs.JOBS: [jobs.pair_job(pairs)] if pairs else [],
        }
        return writes, changes.counts + Counter(doubtful=len(pairs) // 2)

    def wander(self, memories: Memories, rng: np.random.Generator) -> tuple[Writes, Counter[str]]:
        changes = rest.wander(memories, rng, self._host.clock())
        return {MEMORIES: changes.records()}, changes.counts

    def store(self, tenant: str, user: str, writes: Writes) -> None:
        """Write outside a turn, unless the user has just been forgotten."""
        with self._host.store.transaction() as transaction:
            transaction.lock(collection := Collection(MEMORIES, tenant, user))
            version = transaction.version(collection)
            if version is None or not version.number:
                raise Forgotten
            for topic, records in writes.items():
                transaction.put(Collection(topic, tenant, user), *records)

    def _summarise(self, turn: Turn, budget: int, writes: Writes) -> str | None:
        seen, store = turn.observation, self._host.store
        earlier = store.get(turn.collection(SUMMARIES), seen.session)
        if earlier is not None and earlier.data["turn"] > turn.conversation.turn:
            earlier = None
        after = earlier.data["sequence"] if earlier else 0
        log = store.conversations.history(
            seen.tenant, user=seen.user, session=seen.session, after=after, last=summaries.MAX_DECISIONS
        )
        older = summaries.older_turns(list(log), turn.conversation.decision, budget, turn.uncommitted)
        if older is None:
            return earlier.text if earlier else None
        lines = [*(earlier.text or "").splitlines(), *older.lines] if earlier else older.lines
        summary = Record(
            seen.session,
            {"sequence": older.sequence, "turn": older.turn},
            summaries.extract(lines, budget, self._library.lexicon),
        )
        writes[SUMMARIES] = [summary]
        if self._host.complete:
            writes.setdefault(jobs.JOBS, []).append(jobs.summary_job(summary, lines, budget))
        return summary.text


def _performed(turn: Turn) -> list[str]:
    before = turn.conversation
    return [*before.performed, before.action or ""] if turn.observation.kind == "result" else []
