"""The plugin: its hooks, and the calls that it adds to the engine's."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from conation.calls.arguments import as_names, check_names, check_recall_count, check_text
from conation.calls.pipeline import derived_id
from conation.calls.runner import Runner, twins
from conation.decision import Failure
from conation.errors import ConfigError, InputError, suggest
from conation.masking import mask_secrets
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
    State,
    Turn,
    hookimpl,
)
from conation_plugins.memory import prospects
from conation_plugins.memory.answers import appraise
from conation_plugins.memory.documents import Documents
from conation_plugins.memory.exploration import Exploration
from conation_plugins.memory.forgetting import Forgetting, forget
from conation_plugins.memory.index import Hit, Shelf
from conation_plugins.memory.library import Forgotten, Library
from conation_plugins.memory.memories import (
    HAS_FACTS,
    LIVE,
    MEMORIES,
    as_memory,
    memory_record,
    moment,
    verdict_of,
)
from conation_plugins.memory.outcomes import OUTCOMES, outcome_record
from conation_plugins.memory.partitions import Partition
from conation_plugins.memory.profile import as_remark
from conation_plugins.memory.quoting import PERSONAL, quote_memories
from conation_plugins.memory.resting import Resting, Untidy
from conation_plugins.memory.retrieval import Retrieval
from conation_plugins.memory.settings import MemorySettings
from conation_plugins.memory.survey import Survey, Surveyor
from conation_plugins.memory.upkeep import Upkeep
from conation_plugins.memory.usefulness import USES, use_record

FLUSHED_SESSIONS = 1000


class Percept(NamedTuple):
    survey: Survey = Survey()
    untidy: Untidy | None = None
    summary: str | None = None
    forgetting: Forgetting | None = None


NOTHING = Percept()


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
    actions: ClassVar[Mapping[str, float]] = {"retrieve": 0.2, "reflect": 0.5, "wander": 0.05}

    def start(self) -> None:
        config, embedder = self.host.config, self.host.embedder
        self._keeps_episodes = self.settings.episodes and config.learning
        library = self._library = Library(self.host, self.settings.priors)
        self._documents = (
            Documents(config.knowledge, embedder, library.new_index()) if config.knowledge else None
        )
        self._upkeep = Upkeep(library, episodes=self._keeps_episodes)
        self._surveyor = Surveyor(library, self._upkeep, self._documents, self.settings)
        self._exploration = Exploration(library, self._surveyor, self._documents, self.settings)
        self._resting = Resting(library, self._upkeep, self.settings.priors)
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
        if name in (*prospects.LOCAL, prospects.DIRECT, *self._lenders()) or not re.fullmatch(
            r"[\w-]{1,64}", name
        ):
            raise ConfigError(
                f"partition: the name {name!r} is taken or malformed. Choose another single word."
            )
        partition = source if isinstance(source, Partition) else Partition(source, **options)
        self._surveyor.partitions = {**self._surveyor.partitions, name: partition}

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
        search = Retrieval(self._library.query(query), k, deep, strict=False)
        names = self._partitions(as_names(partitions))
        if "episodes" in names and self._upkeep.waiting.get((tenant, user)):
            self._upkeep.record((tenant, user))
        self._exploration.search_memories(tenant, user, names, search)
        if "documents" in names and self._documents is not None:
            self._documents.follow(self.runner.background)
            search.add(appraise(self._documents.index, [search.query], k).hits)
        for name, plugin in self._lenders().items():
            if name in names:
                self._exploration.search_texts(name, plugin.searchable(tenant, user) or (), search)
        for name, partition in self._surveyor.partitions.items():
            if name in names:
                await search.in_outside(name, partition, tenant, user)
        return search.results()[:k]

    async def _episodes(self, *, user: str, tenant: str = "default") -> list[Episode]:
        """What a user has said, the oldest first, with the commit gate's verdicts."""
        check_names(user=user, tenant=tenant)
        self._upkeep.record((tenant, user))
        memories = self._library.load(tenant, user)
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
        ids, memories = sorted(as_names(ids)), self._library.load(tenant, user)
        if unknown := [id for id in ids if memories is None or memories.index.get(id) is None]:
            raise InputError(
                f"ids: user {user!r} has no memory {unknown[0]!r}. Give ids that a search returned."
            )
        if memories:
            self.host.store.put(
                Collection(USES, tenant), use_record(derived_id(user, *ids), memories, ids, user)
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
        query = self._library.query(mask_secrets(question))
        leads, records = self._surveyor.outside_leads(), []
        if self._documents is not None:
            leads["documents"] = self._surveyor.consult(self._documents, [query])[0]
        for way, success in outcomes.items():
            deep, name = way.endswith(":deep"), way.removesuffix(":deep")
            searched = [] if way == prospects.DIRECT else self._partitions([name])
            expected = prospects.expected_success(leads, searched, deep, self.settings.priors)
            if success not in (True, False):
                raise InputError(f"outcomes[{way!r}]: got {success!r}. Give True or False.")
            key = derived_id(user, question, way)
            records.append(outcome_record(key, way, expected, bool(success), user, taught=True))
        self.host.store.put(Collection(OUTCOMES, tenant), *records)

    async def _rest(self, *, user: str, tenant: str = "default") -> dict[str, int]:
        """Reflect on a user's memories and wander through them all, now. It returns counts of what changed."""
        check_names(user=user, tenant=tenant)
        self._upkeep.serve((tenant, user))
        counts, rng = Counter[str](), np.random.default_rng(0)
        with contextlib.suppress(Forgotten):
            reflected = False
            while (memories := self._library.load(tenant, user)) and (memories.unlinked or not reflected):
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
        seen, summary = turn.observation, None
        if seen.idle:
            return Percept(untidy=self._resting.inspect(turn))
        if (
            seen.result is not None
        ):  # it inherits the guidance so far, and a reflection's result has the summary
            return None
        if "budget" in turn.slices.get(self.name, ()) or "performed.reflect" in seen.signals:
            summary = self._resting.summary(turn)
        survey = self._surveyor.survey(turn, turn.slices.get(self.name, {}))
        if (what := self._library.lexicon.to_forget(seen.text or "")) is None:
            return Percept(survey, None, summary)
        self._upkeep.record((seen.tenant, seen.user))
        if forgetting := forget(turn, what, self._library):
            left = [fact for fact in survey.profile if fact.id not in forgetting.ids]
            survey = (
                Survey(None, left, turn.opens_request) if forgetting.is_all else survey._replace(profile=left)
            )
        return Percept(survey, None, summary, forgetting)

    @hookimpl
    def believe(self, turn: Turn, state: State) -> Beliefs | None:
        if turn.observation.idle:
            return None
        survey, _, _, forgetting = self._percept(turn)
        if forgetting and forgetting.is_all and forgetting.is_plain:
            state["remark"] = "forget"
        elif survey.is_remark:
            state["remark"] = True
        elif turn.observation.result is None:
            state.pop("remark", None)
        beliefs = self._exploration.believe(turn, state, survey)
        if "remark" in state:
            return as_remark(beliefs or turn.beliefs, is_sure=state["remark"] == "forget")
        return beliefs

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Act] | None:
        untidy = self._percept(turn).untidy
        acts = list(self._exploration.propose(turn, state)) if "prospects" in state else []
        if untidy or "load" in turn.beliefs.hazards:
            acts += self._resting.propose(turn, untidy)
        return acts or None

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        percept, budget = self._percept(turn), self._resting.budget(turn, state)
        unanswered = self._exploration.is_unanswered(turn, policy, state)
        is_noted = state.get("remark") is True and policy.action == "answer" and policy.goal is None
        if not (budget or unanswered or is_noted or percept.survey.profile or percept.forgetting):
            return None
        guidance = Guidance(
            token_budget=budget,
            summary=percept.summary,
            profile=list(percept.survey.profile),
            unanswered=unanswered,
            reply=self.host.config.replies.noted if is_noted else None,
        )
        return guidance.merge(percept.forgetting.guidance) if percept.forgetting else guidance

    @hookimpl
    def decided(self, decision: Decision) -> None:
        vectors, who = self._surveyor.vectors, (decision.tenant, decision.user)
        vector = vectors.get(decision.id) if decision.policy.inward else vectors.pop(decision.id, None)
        if decision.message and self._library.lexicon.to_forget(decision.message) is not None:
            self.host.store.database.scrub()
        if decision.message and self._keeps_episodes:
            self._upkeep.expect(who, decision.id, vector)
        elif self.host.complete and decision.state.performed:
            self._upkeep.expect(who)

    @hookimpl
    def perform(self, turn: Turn, policy: Policy) -> Result:
        if policy.action != "retrieve":
            return self._resting.perform(turn, policy)
        result = self._exploration.perform(turn, policy, turn.slices[self.name]["prospects"])
        found, asked = result.guidance.passages, turn.observation.previous
        is_personal = any(one.partition in PERSONAL and one.text == result.guidance.reply for one in found)
        if turn.observation.defer or not (asked and is_personal):
            return result
        reply = quote_memories(
            asked.message or asked.request or "", found, asked.guidance.profile, self._library
        )
        return result.model_copy(update={"guidance": result.guidance.merge(Guidance(reply=reply))})

    @hookimpl
    def learn(self, turn: Turn) -> None:
        if turn.learning:
            self._exploration.learn(turn, turn.slices.get(self.name, {}).get("prospects"))

    @hookimpl(trylast=True)
    def remember(self, text: str, tenant: str, user: str, id: str, at: datetime, by_user: bool) -> Memory:
        vector, partition = self.host.embedder.documents([text])[0], "episodes" if by_user else "facts"
        order, collection = self._library.next_order(), Collection(MEMORIES, tenant, user)
        record = memory_record(id, text, vector, partition, at.timestamp(), order, remembered=True)
        with self.host.store.transaction() as transaction:
            transaction.lock(Collection(HAS_FACTS, tenant, user))
            older = transaction.get(collection, record.key) if by_user else None
            if older and older.data["partition"] == "facts":
                return Memory(id=id, text=older.text or "", at=moment(older.data["at"]))
            transaction.put(collection, record)
        return Memory(id=id, text=text, at=at, partition=partition)

    @hookimpl(trylast=True)
    def recall(self, query: str, tenant: str, user: str, k: int) -> list[Memory]:
        if self._upkeep.waiting.get((tenant, user)):
            self._upkeep.record((tenant, user))
        asked = self._library.query(query)
        memories = self._library.memories(tenant, user, near=[asked], count=k)
        return [as_memory(hit) for hit in memories.find(asked, k, LIVE)] if memories else []

    @hookimpl
    def forget(self, tenant: str, user: str) -> None:
        self._upkeep.drop((tenant, user))
        self._surveyor.vectors.clear()

    def _percept(self, turn: Turn) -> Percept:
        return turn.percepts.get(self.name) or NOTHING

    def _lenders(self) -> dict[str, Plugin]:
        """The plugins that keep texts of their own to be searched."""
        return {
            n: one for n, one in self.host.plugins.items() if type(one).searchable is not Plugin.searchable
        }

    def _partitions(self, names: Sequence[str]) -> Sequence[str]:
        known = [*prospects.LOCAL, *self._lenders(), *self._surveyor.partitions]
        for name in names:
            if name not in known:
                raise InputError(f"partitions: there is no partition {name!r}. {suggest(name, known)}")
        return names or known
