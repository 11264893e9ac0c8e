"""The `retrieve` policy: when it is offered, what it does, and what is learned from it."""

from __future__ import annotations

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from conation.decision import Failure
from conation.plugin import MISSING, Act, Beliefs, Guidance, Memory, Policy, Record, Result, State, Turn
from conation_plugins.memory import prospects
from conation_plugins.memory.documents import Documents
from conation_plugins.memory.index import Entry, Hit, Query, Shelf
from conation_plugins.memory.library import Library
from conation_plugins.memory.outcomes import OUTCOMES, outcome_record
from conation_plugins.memory.profile import given_facts
from conation_plugins.memory.prospects import DIRECT
from conation_plugins.memory.retrieval import Retrieval
from conation_plugins.memory.settings import MemorySettings
from conation_plugins.memory.survey import Survey, Surveyor, joined
from conation_plugins.memory.usefulness import USES, use_record

CREDITED = 3
"""How many of the best passages count as useful when an answer succeeds."""
LOOK_BACK = 16

log = logging.getLogger("conation.memory")


class Exploration:
    """Its part of the state is the `prospects` of the latest message, and `subject`, a passage's id."""

    def __init__(
        self, library: Library, surveyor: Surveyor, documents: Documents | None, settings: MemorySettings
    ) -> None:
        self._library, self._surveyor, self._documents = library, surveyor, documents
        self._settings, self._host = settings, library.host

    def believe(self, turn: Turn, state: State, survey: Survey) -> Beliefs | None:
        seen = turn.observation
        if survey.search is not None:
            state["prospects"] = dict(survey.search)
        elif seen.result is None and turn.reading and turn.reading.picks > 0.5 and "prospects" in state:
            # The task's belief has taken these in already.
            state["prospects"].update(known=0.0, rival=0.0, named=0.0, evidence={})
        elif seen.result is None:
            state.pop("prospects", None)
        if (search := state.get("prospects")) is None:
            return None
        if (
            seen.result is not None
            and seen.previous is not None
            and seen.previous.policy.action == "retrieve"
        ):
            _observe(search, seen.previous.policy, seen.result)
            if search["passages"] and seen.result.success and search["passages"][0][1] > 0.3:
                state["subject"] = search["passages"][0][0]
        beliefs = given_facts(turn.beliefs, search["evidence"]) if search["evidence"] else turn.beliefs
        if search["everything"]:
            beliefs = replace(beliefs, small_talk=0.0, knowledge=beliefs.knowledge + beliefs.small_talk)
        if search["strays"]:
            strayed = beliefs.knowledge * (1 - search["known"]) ** 4
            beliefs = replace(beliefs, knowledge=beliefs.knowledge - strayed, none=beliefs.none + strayed)
        unsupported = search["silent"] * beliefs.knowledge * self._settings.priors.unsupported
        beliefs = prospects.with_known(
            beliefs, search["known"], search["rival"], search["contests"], search.get("named", 0.0)
        )
        return beliefs.with_hazard(MISSING, max(search["missing"], unsupported))

    def propose(self, turn: Turn, state: State) -> Iterator[Act]:
        if not turn.observation.idle:
            for way in state["prospects"]["ways"]:
                yield prospects.as_act(way, turn.preferences.costs.of("retrieve"))

    def is_unanswered(self, turn: Turn, policy: Policy, state: State) -> bool:
        """Whether the model is about to answer a question that the documents were to answer, and do not."""
        if (
            policy.action != "answer"
            or policy.about == "small_talk"
            or not state.get("prospects", {}).get("silent")
        ):
            return False
        goal, mentions = self._host.goals.get(policy.goal or ""), turn.reading.mentions if turn.reading else 0
        return goal is None or not (goal.answer or (goal.tool and mentions < 0.5))

    def search_memories(
        self, tenant: str, user: str, partitions: Sequence[str], search: Retrieval, asking: str | None = None
    ) -> None:
        """For the decision `asking`, its own message is left out, and so are others that only ask to recall."""
        library, is_wanted = self._library, "facts" in partitions or "episodes" in partitions
        if not (
            is_wanted
            and (memories := library.memories(tenant, user, near=[search.query], count=search.count))
        ):
            return

        def is_request(entry: Entry) -> bool:
            if asking is None or entry.data["partition"] == "facts":
                return False
            recalls = library.cues(entry.text, memories.index.vectors([entry.key])[0]).recalls > 0.3
            recalls |= entry.text == search.query.text
            return entry.key == f"episode-{asking}" or (recalls and not library.lexicon.discloses(entry.text))

        search.in_memories(memories, partitions, is_request)

    def search_texts(self, name: str, texts: Sequence[Memory], search: Retrieval) -> None:
        """Search another plugin's texts. They are few, and seldom searched."""
        index, data = self._library.new_index(), {"partition": name}
        entries = [Entry(one.id, one.text, Shelf.DOCUMENTS, thread=one.id, data=data) for one in texts]
        index.put(zip(entries, self._host.embedder.documents([one.text for one in texts]), strict=True))
        search.add(index.search(search.query, search.count, Shelf.DOCUMENTS))

    def perform(self, turn: Turn, policy: Policy, plan: Mapping[str, Any]) -> Result:
        seen, outside = turn.observation, self._surveyor.partitions
        partitions, deep = policy.arguments["partitions"], policy.arguments["deep"]
        query, budget = self._query(turn, plan), self._host.config.limits.quoted_tokens
        search = Retrieval(query, self._settings.results * (1 + deep), deep, not plan["everything"])
        has_asked = False
        self.search_memories(seen.tenant, seen.user, partitions, search, plan["id"])
        if "documents" in partitions and self._documents is not None:
            index = self._documents.index
            hits = [
                Hit(entry, score, plan["match"])
                for key, score in plan["passages"]
                if (entry := index.get(key))
            ]
            search.in_documents(index, hits, budget)
        for name in (name for name in partitions if name in outside):
            try:
                with self._host.telemetry.retrieval(name) as span:
                    operation = search.in_outside(name, outside[name], seen.tenant, seen.user)
                    span.returning(self._host.runner.run(operation))
                    has_asked = True
            except Exception as error:  # the other partitions' results are still good
                log.error("Partition %r failed", name, exc_info=error)
                turn.failures.append(
                    Failure(plugin=f"memory.{name}", hook="perform", error=repr(error)[:500])
                )
        passages = search.passages(budget)
        if not passages:
            return Result(success=False)
        data = {}
        if has_asked and self._host.goals:
            # A retriever returns its nearest passages, however far off they are.
            vectors = self._host.embedder.documents([passage.text for passage in passages[:CREDITED]])
            data["known"] = prospects.relevance(
                0.9 * self._library.scale(float(np.vecdot(vectors, query.vector).max()))
            )
        return Result(guidance=Guidance(passages=passages, reply=search.best(passages).text), data=data)

    def learn(self, turn: Turn, search: Mapping[str, Any] | None) -> None:
        """Feedback on a search, or on the answer to its request, says how good that way was."""
        seen = turn.observation
        about, feedback = seen.previous, seen.feedback
        if search is None or about is None or feedback is None or "prior" not in search:
            return
        policy, key = about.policy, f"request {search['id']}"
        if policy.action == "retrieve":
            search = dict(search)
            _observe(search, policy, Result())
        elif policy.action != "answer" or policy.text or policy.about == "small_talk":
            return
        record = Record(key)
        # An answer to the wrong goal says nothing of the search.
        if feedback.goal in (None, policy.goal):
            record = outcome_record(key, search.get("way", DIRECT), search["prior"], feedback.success)
        turn.put(turn.collection(OUTCOMES, shared=True), record)
        used = [p.id for p in about.guidance.passages[:CREDITED] if p.partition == "episodes"]
        if used and (memories := self._library.memories(seen.tenant, seen.user, turn.versions)):
            use = use_record(key, memories, used if feedback.success else (), seen.user)
            turn.put(turn.collection(USES, shared=True), use)

    def _query(self, turn: Turn, search: Mapping[str, Any]) -> Query:
        """The message that a search is for, after the one before if it refers back. State holds no text."""
        seen, about, follows = turn.observation, turn.observation.previous, search["follows"]
        said = [about.message] if about and about.message and about.id == search["id"] else []
        if follows or not said:
            log = self._host.store.conversations.history(
                seen.tenant, user=seen.user, session=seen.session, last=LOOK_BACK
            )
            by_id = {one.id: one for one in (*(logged.decision for logged in log), *turn.uncommitted)}
            id, earlier = search["id"], list[str]()
            while (decision := by_id.get(id)) and len(earlier) <= follows:
                earlier, id = [decision.message, *earlier] if decision.message else earlier, decision.parent
            said = earlier or said or [turn.request or ""]
        vector = self._surveyor.vectors.pop(search["id"], None)
        return self._library.query(joined(*said), None if follows else vector)


def _observe(search: dict[str, Any], policy: Policy, result: Result) -> None:
    """Note in the state what came of a search."""
    for way in search["ways"]:
        if all(way[name] == policy.arguments.get(name) for name in ("partitions", "deep")):
            name = prospects.way_name(way["partitions"], way["deep"])
            search.update(way=name, prior=way["prior"], missing=way["missing"] * result.success)
    judged = result.data.get("known", search["known"])
    search.update(
        ways=[],
        known=max(search["held"], judged) * result.success,
        rival=search["rival"] * result.success,
        silent=search["asks"] and not result.success,
    )
