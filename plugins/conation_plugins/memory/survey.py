"""What is fetched before the step: the user's profile, and the prospects of searching for a message.

It reads only the documents and what is committed, so that every worker comes to the same.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from conation.embedding import Vectors
from conation.plugin import GoalBelief, Memory, PolicyType, State, Task, Turn
from conation_plugins.memory import prospects
from conation_plugins.memory.answers import ANSWERED, appraise
from conation_plugins.memory.cues import Cue
from conation_plugins.memory.documents import Documents
from conation_plugins.memory.index import Hit, Index, Query
from conation_plugins.memory.library import Library
from conation_plugins.memory.memories import HAS_FACTS, Memories
from conation_plugins.memory.partitions import Partition
from conation_plugins.memory.profile import Profiles, goal_evidence
from conation_plugins.memory.prospects import NEGLIGIBLE, Lead
from conation_plugins.memory.retrieval import PASSAGE_SHARE, fitting
from conation_plugins.memory.settings import MemorySettings
from conation_plugins.memory.upkeep import Upkeep

NAMES = ("retrieve", PolicyType.EPISTEMIC_EXPLORATION)
TURNS_IN_VIEW = 4
"""The turns that the model is taken to see of a conversation that has been shortened."""
SETTLED = 0.99
"""How sure a goal with its own answer must be, for no search to be weighed."""
SURE = 0.9
MAY_RECALL = 0.15
"""Below this chance that a message needs them, episodes are not looked at."""
CONTEXT_CHARACTERS = 300
NEARER = 0.1
"""How much more a message resembles another like it than the passage that answers it."""
ON_TOPIC = 0.4
"""The likeness of a passage to a goal's examples from which it is taken to be about that goal."""
LEAST_SHARE = 0.005
"""A passage is dropped if it is this many times as likely to be the answer as the best."""
NO_SEARCH: dict[str, Any] = {"ways": [], "evidence": {}, "strays": False} | dict.fromkeys(
    ("missing", "held", "known", "rival", "contests"), 0.0
)


class Survey(NamedTuple):
    search: Mapping[str, Any] | None = None
    """JSON, for the state."""
    profile: Sequence[Memory] = ()
    is_remark: bool = False
    """The message opens with a standing fact, and asks for nothing."""


def joined(*said: str) -> str:
    """A message after what came before it, as one query."""
    return " ".join([*(text[:CONTEXT_CHARACTERS] for text in said[:-1] if text), said[-1]])


class Surveyor:
    def __init__(
        self, library: Library, upkeep: Upkeep, documents: Documents | None, settings: MemorySettings
    ) -> None:
        self.partitions: dict[str, Partition] = {}
        self.vectors: dict[str, Vectors] = {}
        """Of the messages being decided on, by decision, so that none is embedded twice."""
        self._library, self._upkeep, self._documents, self._settings = library, upkeep, documents, settings
        self._host, self._priors = library.host, settings.priors
        self._profiles = Profiles(library, settings.profile)
        goals = self._host.goals.values() if documents else ()
        self._examples = {g.name: self._host.embedder.fixed([g.label, *g.examples[:20]]) for g in goals}
        example = library.cues.standing_example
        self._standing = library.query(example, library.host.embedder.fixed([example])[0])

    def survey(self, turn: Turn, state: State) -> Survey:
        seen, library, task = turn.observation, self._library, turn.dialogue.task
        who, versions, query, cue = (seen.tenant, seen.user), turn.versions, None, Cue(0, 0, 0, 0)
        is_remark = False
        if seen.text is not None and seen.embedding is not None:
            if len(self.vectors) > 256:  # left by decisions that were never committed or performed
                self.vectors.clear()
            self.vectors[seen.id], cue = seen.embedding, library.cues(seen.text, seen.embedding)
            if self._upkeep.keeps_episodes:
                is_remark = self._profiles.note(turn, cue) and turn.opens_request
            if task is None and cue.everything > SURE:  # it passes for small talk about the agent
                task = Task(seen.id, GoalBelief(knowledge=1.0))
            if task and not (turn.dialogue.held or (turn.reading and turn.reading.picks > 0.5)):
                query = library.query(seen.text, seen.embedding)
        recalls = query is not None and cue.recalls > MAY_RECALL and not self._is_settled(task)
        # From the log, since this worker may not have heard the latest messages. A stranger has no other session.
        if recalls and ("budget" in state or not seen.anonymous):
            self._upkeep.record(who)
        memories = None
        if recalls or (HAS_FACTS, *who) in versions:
            near = [query, self._standing] if query else [self._standing]
            memories = library.memories(*who, None if recalls else versions, near)
        profile = self._profiles.of(turn, memories) if versions else []
        has_sources = memories or profile or self._documents or self.partitions
        if not (query and task and has_sources) or (self._is_settled(task) and not self._coded(query)):
            return Survey(None, profile, is_remark)
        search = self._weigh(turn, state, task, query, cue, memories)
        if profile and turn.opens_request:
            search["evidence"] = self._evidence(task, query.text, profile)
        matters = any(search[part] for part in ("ways", "evidence", "silent", "strays"))
        return Survey(search if matters else None, profile, is_remark)

    def outside_leads(self) -> dict[str, Lead]:
        priors = self._priors
        return {
            name: Lead(priors.covered, priors.helpful, cost=one.cost) for name, one in self.partitions.items()
        }

    def consult(self, documents: Documents, queries: Sequence[Query]) -> tuple[Lead, list[Hit]]:
        """What the documents hold. A search that is not deep may leave the answer out for want of room."""
        documents.follow(self._host.runner.background)
        chance, hits = appraise(documents.index, queries, 2 * self._settings.results)
        if chance < self._settings.least_chance or not hits:
            return Lead(0.0, self._priors.needed), []
        hits = [hit for hit in hits if hit.score >= LEAST_SHARE * hits[0].score]
        reach = {}
        for deep, share in PASSAGE_SHARE.items():
            texts = [hit.entry.text for hit in hits[: self._settings.results * (1 + deep)]]
            reach[deep] = sum(
                hits[n].score for n in fitting(texts, share * self._host.config.limits.quoted_tokens)
            )
        return Lead(chance, self._priors.needed, chance * max(reach[True] - reach[False], 0)), hits

    def _context(self, turn: Turn, index: Index, subject: str) -> list[Query]:
        """The turn before. If its message leaned on another, the passage that answered it stands in for it."""
        if (earlier := turn.observation.earlier) is None:
            return []
        said = [(earlier.message, earlier.message_embedding), (earlier.reply, earlier.reply_embedding)]
        nothing = index.vectors([""])[0]
        before, reply = (
            self._library.query(text or "", nothing if one is None else one) for text, one in said
        )
        if before.leans and (passage := index.get(subject)) and (heading := passage.data["heading"]):
            before = self._library.query(heading.split(" > ")[0])
        return [before, reply]

    def _contests(self, goal: str | None, query: Query, best: Hit, opens: bool) -> float:
        """The chance that a passage explains a message better than a goal does. Documents cover goals' topics too."""
        if self._documents is None or (examples := self._examples.get(goal or "")) is None:
            return float(opens)
        vectors = np.stack([query.vector, *self._documents.index.vectors([best.entry.key])])
        message, passage = self._library.scale((vectors @ examples.T).max(axis=1)).tolist()
        chance = prospects.relevance(best.match + NEARER, message)
        # Within a task, only a question on another subject leaves it.
        return chance if opens else chance * (not query.leans) * (1 - prospects.relevance(passage, ON_TOPIC))

    def _coded(self, query: Query) -> float:
        return float(self._documents.index.coded(query).max()) if self._documents else 0.0

    def _is_settled(self, task: Task | None) -> bool:
        name, chance = task.belief.best if task else (None, 0.0)
        return (
            chance > SETTLED and (goal := self._host.goals.get(name or "")) is not None and bool(goal.answer)
        )

    def _weigh(
        self, turn: Turn, state: State, task: Task, query: Query, cue: Cue, memories: Memories | None
    ) -> dict[str, Any]:
        """Where a search might help, and how far what is there makes the message a question of knowledge."""
        seen, library, opens = turn.observation, self._library, turn.opens_request
        name, chance = task.belief.best
        goal, last_goal = self._host.goals.get(name or "") if chance > 0.5 else None, turn.conversation.goal
        mentions = turn.reading.mentions if turn.reading else 0.0
        asks = mentions > 0.5 or library.lexicon.phrasing.seeks_information(query.text)
        coded = self._coded(query)
        # A detail within a task, and an order for a tool, want no documents unless they name a documented code.
        is_inquiry = asks or coded > 0 or not (goal and goal.tool if opens else goal or last_goal)
        before = (seen.earlier and seen.earlier.message) or ""
        follows = bool(before and query.leans and not (opens and goal))

        personal = {}
        if memories and (is_inquiry or opens or cue.recalls > MAY_RECALL):
            asked = library.query(joined(before, query.text)) if follows else query
            personal = self._personal_leads(turn, state, asked, cue, memories, asks)
        is_recalled = any(max(lead.holds, lead.archived) > 0.5 for lead in personal.values())
        leads, hits = self.outside_leads() if is_inquiry else {}, list[Hit]()
        if (
            is_inquiry
            and self._documents is not None
            and (asks or coded or cue.recalls < 0.5 or not is_recalled)
        ):
            queries = [query, *self._context(turn, self._documents.index, state.get("subject", ""))]
            leads["documents"], hits = self.consult(self._documents, queries)
        leads = {
            name: one for name, one in (leads | personal).items() if max(one.holds, one.archived) > NEGLIGIBLE
        }

        expects = asks and cue.recalls < 0.5 and bool(self._documents or self.partitions)
        search = NO_SEARCH | {
            "id": seen.id,
            "follows": follows,
            "everything": cue.everything > 0.5,
            "asks": expects,
            "silent": expects and not any(lead.holds > 0.5 for lead in personal.values()) and not hits,
            "passages": [[hit.entry.key, round(hit.score, 4)] for hit in hits],
            "match": hits[0].match if hits else 0.0,
        }
        barred = (*seen.without, *self._host.config.disabled)
        if any(name in barred for name in NAMES) or not self._host.config.limits.inward_steps:
            return search
        # "Pet policy" asks as much as a question does. A remark about oneself, or on the task so far, seldom does.
        is_topic = len(query.text.split()[:5]) < 5 and not library.lexicon.words.speaker.search(query.text)
        inquires = 1.0 if (not (last_goal and query.leans) if asks else is_topic and not last_goal) else 0.3
        inquires = max(inquires, coded)
        # A question of its own that follows one of knowledge may still be out of scope.
        search["strays"] = (
            expects and bool(self._host.goals) and not (opens or goal or query.leans or is_topic)
        )
        if not leads:
            return search
        known = rival = 0.0
        for lead in personal.values():
            known = max(known, max(lead.holds, lead.archived) * (1.0 if cue.recalls > 0.3 else inquires))
            rival = max(rival, lead.answers * (asks or cue.recalls > 0.5))
        contests = float(opens and (asks or cue.recalls > 0.5))
        if hits and (documented := inquires * self._documented(leads["documents"].holds)) > known:
            known, rival = documented, documented**2
            contests = self._contests(name, query, hits[0], opens) * (asks or not (coded and goal))
            # The goals' classifier knows no codes. But a code may be a detail of a task, or of a plain request.
            is_detail = goal and (chance > SURE or not (asks or goal.answer) if opens else not goal.answer)
            search["named"] = coded * known * (not is_detail)
        outside = inquires * self._priors.covered * any(name in leads for name in self.partitions)
        search.update(held=known, known=max(known, outside), rival=rival, contests=contests)
        outcomes = library.outcomes(seen.tenant, turn.versions)
        return search | prospects.weigh(leads, outcomes, seen.user, turn.learning, self._priors)

    def _documented(self, chance: float) -> float:
        """The chance that the documents answer a request, given that it may as well be for a goal or for none."""
        prior = self._priors.documented
        weight = chance * prior / ANSWERED
        return weight / (weight + (1 - chance) * (1 - prior) / (1 - ANSWERED))

    def _evidence(self, task: Task, text: str, profile: Sequence[Memory]) -> Mapping[str, float]:
        known = self._host.goals
        likely = [
            known[name] for name, chance in task.belief.goals.items() if chance > 0.01 and name in known
        ]
        return goal_evidence(profile, text, likely, self._library.lexicon) if len(likely) > 1 else {}

    def _personal_leads(
        self, turn: Turn, state: State, query: Query, cue: Cue, memories: Memories, asks: bool
    ) -> dict[str, Lead]:
        seen, priors, leads = turn.observation, self._priors, {}
        if cue.everything > 0.5:
            return dict.fromkeys(
                ("facts", "episodes"), Lead(priors.covered, priors.needed, answers=priors.covered)
            )
        if (HAS_FACTS, seen.tenant, seen.user) in turn.versions and (
            lead := prospects.fact_lead(memories, query, cue.recalls, asks, priors)
        ):
            leads["facts"] = lead
        if cue.recalls > MAY_RECALL:
            seen_from = turn.conversation.turn - TURNS_IN_VIEW if "budget" in state else 0
            leads["episodes"] = prospects.episode_lead(
                memories, query, cue.recalls, seen.session, seen_from, priors
            )
        return leads
