"""The `retrieve` policy: when it is offered, what it does, and what is learned from it."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from conation.decision import Failure
from conation.embedding import Vectors
from conation.plugin import MISSING, Act, Beliefs, Guidance, Policy, PolicyType, Record, Result, State, Turn
from conation_plugins.memory import prospects
from conation_plugins.memory.documents import Documents
from conation_plugins.memory.index import Entry, Index, Query, Shelf, new_index
from conation_plugins.memory.library import Library
from conation_plugins.memory.memories import HAS_FACTS, MEMORIES, Memories
from conation_plugins.memory.outcomes import OUTCOMES, Outcomes
from conation_plugins.memory.partitions import Partition
from conation_plugins.memory.prospects import COVERED, DIRECT, NEGLIGIBLE, Lead, Wording
from conation_plugins.memory.retrieval import Search, quotable
from conation_plugins.memory.upkeep import Upkeep
from conation_plugins.memory.usefulness import USES, use_record
from conation_plugins.memory.words import seeks_information

NAMES = ("retrieve", PolicyType.EPISTEMIC_EXPLORATION)
TURNS_IN_VIEW = 4
"""The turns that the model is taken to see of a conversation that has been shortened."""
CREDITED = 3
"""How many of the best passages count as useful when an answer succeeds."""
SETTLED = 0.99
"""How sure it must be that a request needs no search, for none to be weighed."""

log = logging.getLogger("conation.memory")


class Sources(NamedTuple):
    """What a turn may search."""

    memories: Memories | None
    has_facts: bool
    wording: Wording
    outcomes: Outcomes | None


class Exploration:
    """Its part of the state, `search`, holds the prospects of the request being served."""

    def __init__(self, library: Library, upkeep: Upkeep, documents: Documents | None, results: int) -> None:
        self.partitions: dict[str, Partition] = {}
        self.vectors: dict[str, Vectors] = {}
        """Of the messages being decided on, by decision, so that none is embedded twice."""
        self._library, self._upkeep, self._documents, self._results = library, upkeep, documents, results
        self._host = library.host

    def sources(self, turn: Turn) -> Sources | None:
        seen, documents = turn.observation, self._documents
        if documents is not None:
            documents.refresh_if_few()
            if not documents.few and documents.due:
                self._upkeep.soon(documents.refresh)
        tenant, user, versions = seen.tenant, seen.user, turn.versions
        facts, outside = (HAS_FACTS, tenant, user) in versions, bool(documents or self.partitions)
        said = (MEMORIES, tenant, user) in versions or (tenant, user) in self._upkeep.waiting
        if not (said or outside):
            return None
        wording = Wording.of(seen.text or "") if said else Wording(False, False)
        if not (facts or outside or any(wording)):
            return None
        memories = self._library.memories(tenant, user, versions) if facts or any(wording) else None
        return Sources(memories, facts, wording, self._library.outcomes(tenant, versions))

    def believe(self, turn: Turn, state: State, sources: Sources | None) -> Beliefs | None:
        seen = turn.observation
        if turn.opens_request:
            state.pop("search", None)
            if sources is not None and not self._settled(turn.beliefs):
                self._survey(turn, state, sources)
        search = state.get("search")
        if search is None or seen.idle:
            return None
        if (
            seen.result is not None
            and seen.previous is not None
            and seen.previous.policy.action == "retrieve"
        ):
            _observe(search, seen.previous.policy, seen.result)
        return prospects.with_known(turn.beliefs, search["known"], search["rival"]).with_hazard(
            MISSING, search["missing"]
        )

    def propose(self, turn: Turn, state: State) -> Iterator[Act]:
        if not turn.observation.idle:
            for way in state["search"]["ways"]:
                yield prospects.as_act(way, turn.preferences.costs.of("retrieve"))

    def search_locally(
        self, tenant: str, user: str, partitions: Sequence[str], search: Search, skip: str = ""
    ) -> None:
        if "episodes" in partitions and self._upkeep.waiting.get((tenant, user)):
            self._upkeep.record((tenant, user))
        if {"facts", "episodes"} & set(partitions) and (memories := self._library.memories(tenant, user)):
            search.in_memories(memories, partitions, skip)
        if "documents" in partitions and self._documents is not None:
            self._documents.refresh_if_few()
            search.in_index(self._documents.index)
        if "procedures" in partitions:
            search.in_index(self._procedures(tenant, user))

    def perform(self, turn: Turn, policy: Policy) -> Result:
        seen, text, request = turn.observation, turn.request or "", turn.conversation.request or ""
        partitions, deep = policy.arguments["partitions"], policy.arguments["deep"]
        vector = self.vectors.pop(request, None)
        query = Query(text, self._host.embedder.query(text) if vector is None else vector, seen.now)
        search, found = Search(query, self._results * (1 + deep), deep, not prospects.asks_for_all(text)), {}
        self.search_locally(seen.tenant, seen.user, partitions, search, skip=f"episode-{request}")
        for name in (name for name in partitions if name in self.partitions):
            try:
                with self._host.telemetry.retrieval(name):
                    operation = search.in_outside(name, self.partitions[name], seen.tenant, seen.user)
                    found[name] = bool(self._host.runner.run(operation))
            except Exception as error:  # the other partitions' results are still good
                log.error("Partition %r failed", name, exc_info=error)
                turn.failures.append(
                    Failure(plugin=f"memory.{name}", hook="perform", error=repr(error)[:500])
                )
        if found and turn.learning:
            self._note_searches(turn, found)
        passages = search.passages(self._host.config.limits.context_tokens)
        if not passages:
            return Result(success=False)
        data = {}
        if found and self._host.goals:
            # A retriever returns its nearest passages, however far off they are.
            vectors = self._host.embedder.documents([passage.text for passage in passages[:CREDITED]])
            data["known"] = prospects.relevance(float(np.vecdot(vectors, query.vector).max()) * 0.9)
        return Result(guidance=Guidance(passages=passages, reply=quotable(passages[0])), data=data)

    def learn(self, turn: Turn, search: Mapping[str, Any] | None) -> None:
        """Feedback on a search, or on the answer to its request, says how good that way was."""
        seen = turn.observation
        about, feedback = seen.previous, seen.feedback
        if search is None or about is None or feedback is None or about.request is None:
            return
        policy, key = about.policy, f"request {about.state.request}"
        if policy.action == "retrieve":
            search = dict(search)
            _observe(search, policy, Result())
        elif policy.action != "answer" or not self._may_need(policy.goal) or policy.about == "small_talk":
            return
        record = Record(key)
        # An answer to the wrong goal says nothing of the search.
        if feedback.goal in (None, policy.goal):
            query = Query(about.request, self._host.embedder.query(about.request), seen.now)
            record = outcome_record(key, query, search.get("way", DIRECT), search["prior"], feedback.success)
        turn.put(turn.collection(OUTCOMES, shared=True), record)
        used = [p.id for p in about.guidance.passages[:CREDITED] if p.partition == "episodes"]
        if used and (memories := self._library.memories(seen.tenant, seen.user, turn.versions)):
            use = use_record(key, memories, used if feedback.success else (), seen.user)
            turn.put(turn.collection(USES, shared=True), use)

    def shared_leads(self, query: Query, outcomes: Outcomes | None, user: str) -> dict[str, Lead]:
        """The leads in the partitions that belong to no user."""
        leads = {
            name: prospects.outside_lead(name, one.cost, outcomes, user)
            for name, one in self.partitions.items()
        }
        if self._documents is not None and (lead := prospects.document_lead(self._documents.index, query)):
            leads["documents"] = lead
        return leads

    def _note_searches(self, turn: Turn, found: Mapping[str, bool]) -> None:
        user, outcomes = turn.observation.user, self._library.outcomes(turn.observation.tenant, turn.versions)
        for name, result in found.items():
            if outcomes is None or outcomes.found.get((name, user)) != result:
                record = Record(f"found {name} {user}", {"partition": name, "found": result})
                turn.put(turn.collection(OUTCOMES, shared=True), record)

    def _procedures(self, tenant: str, user: str) -> Index:
        """The procedures in force, if the plugin that keeps them is on. They are few, and seldom searched."""
        index, keeper = new_index(self._host.embedder), self._host.plugins.get("procedures")
        kept = keeper.in_force(user=user, tenant=tenant) if keeper and hasattr(keeper, "in_force") else []
        data = {"partition": "procedures"}
        entries = [Entry(p.name, p.describe(), Shelf.DOCUMENTS, thread=p.name, data=data) for p in kept]
        index.put(zip(entries, self._host.embedder.documents([entry.text for entry in entries]), strict=True))
        return index

    def _may_need(self, goal: str | None) -> bool:
        known = self._host.goals.get(goal or "")
        return known is None or not (known.answer or known.tool)

    def _settled(self, beliefs: Beliefs) -> bool:
        goal, chance = next(iter(beliefs.goals.items()), (None, 0.0))
        return beliefs.small_talk + chance * (not self._may_need(goal)) > SETTLED

    def _survey(self, turn: Turn, state: State, sources: Sources) -> None:
        seen, memories, wording = turn.observation, sources.memories, sources.wording
        if seen.text is None or seen.embedding is None:
            return
        query = Query(seen.text, seen.embedding, seen.now)
        leads = self.shared_leads(query, sources.outcomes, seen.user)
        if memories and sources.has_facts and (lead := prospects.fact_lead(memories, query, any(wording))):
            leads["facts"] = lead
        # What the user once said seldom bears on a request that a goal explains.
        unexplained = turn.beliefs.knowledge + turn.beliefs.none
        if (unexplained > 0.5 and wording.about_self) or (unexplained > 0.02 and wording.recollects):
            seen_from = turn.conversation.turn - TURNS_IN_VIEW if "budget" in state else 0
            waiting = list(self._upkeep.waiting.get((seen.tenant, seen.user), {}).values())
            recent = [
                (said.text, said.vector)
                for said in waiting
                if said.session != seen.session or said.turn < seen_from
            ]
            leads["episodes"] = prospects.episode_lead(
                memories, query, recent, seen.session, seen_from, wording.recollects
            )
        if wording.recollects and prospects.asks_for_all(query.text):
            leads = dict.fromkeys(("facts", "episodes"), Lead(COVERED, prospects.NEEDED, answers=COVERED))
        leads = {name: lead for name, lead in leads.items() if max(lead.holds, lead.archived) > NEGLIGIBLE}
        if not leads:
            return
        search = state["search"] = prospects.weigh(
            leads, seen.embedding, sources.outcomes, seen.user, turn.learning
        )
        local = [
            max(lead.holds, lead.archived) for name, lead in leads.items() if name not in self.partitions
        ]
        search["held"] = max(local, default=0.0)
        search["known"] = max(search["held"], COVERED * (len(local) < len(leads)))
        search["rival"] = max(lead.answers for lead in leads.values()) * seeks_information(query.text)
        barred = (*seen.without, *self._host.config.disabled)
        if any(name in barred for name in NAMES) or not self._host.config.limits.inward_steps:
            search.update(missing=0.0, known=0.0, rival=0.0, ways=[])


def outcome_record(key: str, query: Query, way: str, expected: float, success: bool, **data: bool) -> Record:
    return Record(
        key, {"way": way, "expected": expected, "success": success, **data}, query.text, query.vector
    )


def _observe(search: dict[str, Any], policy: Policy, result: Result) -> None:
    """Note in the state what came of a search."""
    for way in search["ways"]:
        if all(way[name] == policy.arguments.get(name) for name in ("partitions", "deep")):
            name = prospects.way_name(way["partitions"], way["deep"])
            search.update(way=name, prior=way["prior"], missing=way["missing"] * result.success)
    judged = result.data.get("known", search["known"])
    search.update(
        ways=[], known=max(search["held"], judged) * result.success, rival=search["rival"] * result.success
    )
