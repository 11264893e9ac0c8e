"""The plugin that journals runs, offers `crystallize`, and hands procedures to later turns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import ClassVar, NamedTuple

from conation.calls.arguments import check_names
from conation.errors import NotFoundError, suggest
from conation.plugin import (
    MISSING,
    Act,
    Beliefs,
    Branch,
    Collection,
    Guidance,
    Memory,
    Plugin,
    Policy,
    PolicyType,
    Record,
    Result,
    State,
    Task,
    Turn,
    hookimpl,
)
from conation.reading.bans import banned_tools
from conation.store.records import Versions
from conation_plugins.procedures import recording
from conation_plugins.procedures.cues import CueReader
from conation_plugins.procedures.journal import Journal, JournalledRun, Ripeness
from conation_plugins.procedures.procedure import Procedure, Step
from conation_plugins.procedures.remit import Remit
from conation_plugins.procedures.repertoire import Repertoire, RetirementNote, Routine, note
from conation_plugins.procedures.settings import ProceduresSettings
from conation_plugins.procedures.standing import crystallize, judge

REPERTOIRE, JOURNAL = "procedures", "procedures.runs"
MAX_OFFERS = 8
READ_EVERY = 64
"""The journal is read, and cut back, once in so many runs even if all of them go as advised."""


class Footing(NamedTuple):
    """What a turn's advice rests on."""

    repertoire: Repertoire
    history: Sequence[Step]
    """Of the run that this turn may continue."""


class ProceduresPlugin(Plugin):
    """A procedure serves the user whose runs earned it or, once several users' runs have, the whole tenant.

    It advises the model, and never calls a tool itself.
    """

    name = "procedures"
    settings_model = ProceduresSettings
    settings: ProceduresSettings
    actions: ClassVar[Mapping[str, float]] = {"crystallize": 0.5}

    def start(self) -> None:
        self._cues = CueReader(self.host.language)

    def procedures(self, *, tenant: str = "default") -> list[Procedure]:
        """Every stored procedure, retired ones too, with the counts of the runs in the journal."""
        check_names(tenant=tenant)
        repertoire, journal = self._repertoire(tenant), self._journal(tenant)
        runs = {name: journal.of(name) for name, _ in repertoire.stored}
        listed = []
        for routine in sorted(repertoire.stored, key=lambda routine: (routine.name, routine.user or "")):
            outcomes = [entry.success for entry in runs[routine.name] if entry.counts_for(routine.user)]
            now = {
                "successes": sum(outcomes),
                "failures": outcomes.count(False),
                "retired": repertoire.is_retired(routine),
                "withheld": repertoire.objection(routine),
            }
            listed.append(Procedure.model_validate(repertoire.stored[routine].procedure.model_dump() | now))
        return listed

    def in_force(self, *, user: str, tenant: str = "default") -> list[Procedure]:
        """The procedures that are offered on a user's turns."""
        check_names(user=user, tenant=tenant)
        goals = self.host.goals
        return [
            Procedure.model_validate(kept.procedure.model_dump())
            for kept in self._repertoire(tenant).in_force(user)
            if not (kept.for_goal and goals and kept.procedure.name not in goals)
        ]

    def searchable(self, tenant: str, user: str) -> list[Memory]:
        return [Memory(id=one.name, text=one.describe()) for one in self.in_force(user=user, tenant=tenant)]

    def retire(self, name: str, *, tenant: str = "default") -> None:
        """Stop offering a procedure to anyone. Its routine is stored again only if later runs earn it."""
        check_names(tenant=tenant)
        repertoire, routine = self._repertoire(tenant), Routine(name)
        if name not in (names := sorted({one.name for one in repertoire.stored})):
            raise NotFoundError(f"name: tenant {tenant!r} has no procedure {name!r}. {suggest(name, names)}")
        latest = max(kept.at for one, kept in repertoire.stored.items() if one.name == name)
        retirement = note("retired", routine, RetirementNote(max(self.host.clock(), latest), ""))
        stale = [
            key for one in (routine, *repertoire.personal(name)) for key in repertoire.keys(one, ["ripe"])
        ]
        self._write(tenant, [retirement], stale)

    @hookimpl
    def perceive(self, turn: Turn) -> Footing | None:
        seen, task = turn.observation, turn.dialogue.task
        if (JOURNAL, seen.tenant, "") not in turn.versions and (
            REPERTOIRE,
            seen.tenant,
            "",
        ) not in turn.versions:
            return None
        heard = recording.heard_record(turn) if seen.kind == "message" and turn.learning else None
        if heard and heard.data["run"] in self._journal(seen.tenant, turn.versions).runs:
            self._record(turn, [heard])
        repertoire = self._repertoire(seen.tenant, turn.versions)
        for change in turn.changes:  # what this call has stored is not committed yet
            if change.collection.topic == REPERTOIRE:
                repertoire = repertoire.with_records(change.put)
        if task and task.answers and not seen.idle and repertoire.offered(task.goal, seen.user):
            run = self._journal(seen.tenant, turn.versions).entry(recording.run_of(task), seen.user)
            return Footing(repertoire, run.steps)
        return Footing(repertoire, ())

    @hookimpl
    def believe(self, turn: Turn) -> Beliefs | None:
        percept: Footing | None = turn.percepts.get(self.name)
        floor = self.settings.priors.search_needed
        if percept is None or not turn.opens_request or turn.beliefs.hazards.get(MISSING, 0) >= floor:
            return None
        kept = percept.repertoire.offered(next(iter(turn.beliefs.goals), None), turn.observation.user)
        if kept and kept.adviser.searches_first:
            return turn.beliefs.with_hazard(MISSING, floor)
        return None

    @hookimpl
    def propose(self, turn: Turn) -> list[Act] | None:
        percept: Footing | None = turn.percepts.get(self.name)
        if percept is None or not percept.repertoire.ripe or not turn.learning:
            return None
        repertoire, seen = percept.repertoire, turn.observation
        # While a user waits, only routines that concern this conversation are weighed.
        nearby = (turn.conversation.goal, next(iter(turn.beliefs.goals), None))
        offers = [
            self._offer(turn, Routine(name, user), ripe)
            for user in (None, seen.user)
            for name, ripe in repertoire.ripe.get(user, {}).items()
            if seen.idle or name in nearby or name not in self.host.goals
        ]
        return offers[:MAX_OFFERS] or None

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        seen, task = turn.observation, turn.dialogue.task
        if seen.text is not None:
            state.clear()
            if policy.inward and task and task.answers:  # the steps that follow do not see the message
                state["cues"] = self._cues(seen.text)
        percept: Footing | None = turn.percepts.get(self.name)
        if percept is None or task is None or policy.action != "answer":
            return None
        if kept := percept.repertoire.offered(policy.goal, seen.user):
            cues = partial(self._cues_of_turn, seen.text, turn.request, task, state)
            return kept.adviser(percept.history if task.answers > 1 else (), cues)
        if policy.about != "knowledge":
            return None
        advice = percept.repertoire.advice_without_goal(seen.user)
        return Guidance(instructions=[advice]) if advice else None

    @hookimpl
    def perform(self, turn: Turn, policy: Policy) -> Result:
        seen, name = turn.observation, policy.arguments["name"]
        routine = Routine(name, None if policy.arguments["shared"] else seen.user)
        repertoire = self._repertoire(seen.tenant, turn.versions)
        stored = crystallize(
            routine, self._journal(seen.tenant, turn.versions).of(name), repertoire.cutoff(routine)
        )
        records = [stored.record(), note("retired", routine, None)] if stored else []
        replaced = repertoire.personal(name) if stored and routine.user is None else []
        collection = turn.collection(REPERTOIRE, shared=True)
        # The tenant's procedure outlives the user whose turn stores it.
        turn.put(collection, note("ripe", routine, None), *records, credit=False)
        if replaced:
            turn.delete(collection, *(key for one in replaced for key in repertoire.keys(one)))
        return Result(success=stored is not None, data={"name": name})

    @hookimpl
    def learn(self, turn: Turn) -> None:
        # The active task, even after small talk: a tool may follow "ok", and a rating may follow "thanks".
        seen, decision, task = turn.observation, turn.observation.previous, turn.dialogue.active
        if not (turn.learning and decision and task) or decision.idle or decision.policy.action == "handoff":
            return
        if turn.dialogue.chat and not task.answers:
            return
        records = [recording.feedback_record(task, seen.feedback)] if seen.feedback else []
        steps = recording.steps_of(decision, task, seen.report) if decision.policy.action == "answer" else []
        # Feedback tells of a search, if no report has told of the whole turn.
        if steps and (
            seen.report or not self.host.store.get(turn.collection(JOURNAL, shared=True), decision.id)
        ):
            state = decision.state.plugins.get(self.name, {})
            steps[0] = steps[0]._replace(
                cues=self._cues_of_turn(decision.message, decision.request, task, state)
            )
            records.append(recording.turn_record(decision, task, steps, seen.report, self._remit))
        if records and seen.report and task.answers == 1 and self._as_advised(turn, records[0]):
            turn.put(turn.collection(JOURNAL, shared=True), *records)
        elif records:
            self._record(turn, records)

    @hookimpl
    def forget(self, tenant: str) -> None:
        """The user's runs and own procedures are gone, so mine again whatever the tenant drew from them."""
        repertoire, journal = self._repertoire(tenant), self._journal(tenant)
        keep: list[Record] = []
        drop: list[str] = []
        for name in {
            *(name for name, user in repertoire.stored if user is None),
            *repertoire.ripe.get(None, ()),
        }:
            routine, entries = Routine(name), journal.of(name)
            kept = repertoire.stored.get(routine)
            if kept and kept.runs != sum(kept.since < e.at <= kept.at for e in entries if e.counts_for(None)):
                drop += repertoire.keys(routine, ["procedure"])
                if again := crystallize(routine, entries, kept.since):
                    keep.append(again.record())
            if repertoire.ripeness(routine):
                keep += judge(repertoire, routine, entries, "forget", self.settings)
        if keep or drop:
            self._write(tenant, keep, drop)

    def _cues_of_turn(self, text: str | None, request: str | None, task: Task, state: State) -> Sequence[str]:
        """Of the message that a turn answers. After a pick or an inward step, that was an earlier one."""
        if text is None and task.answers > 1:
            return list(state.get("cues", ()))
        return self._cues(text or request or "")

    def _as_advised(self, turn: Turn, only_turn: Record) -> bool:
        """Whether a run went well by the tenant's procedure, which changes no standing."""
        journal, run = turn.collection(JOURNAL, shared=True), only_turn.data["run"]
        written = turn.versions.get(journal)
        if written is None or not written.number % READ_EVERY:
            return False
        entry = JournalledRun(run, turn.observation.user, self._remit).with_record(only_turn)
        kept = self._repertoire(turn.observation.tenant, turn.versions).live.get((entry.name, None))
        if kept is None or not (entry.success and entry.follows(kept.procedure)):
            return False
        return self.host.store.get(journal, recording.feedback_key(run)) is None

    def _record(self, turn: Turn, records: Sequence[Record]) -> None:
        """Add to one run, and bring the standing of its routine up to date."""
        seen, run = turn.observation, records[0].data["run"]
        journal, collection = self._journal(seen.tenant, turn.versions), turn.collection(JOURNAL, shared=True)
        entry = before = journal.entry(run, seen.user)
        for record in records:
            entry = entry.with_record(record)
        turn.put(collection, *records)
        if old := [key for other in journal.surplus() if other.id != run for key in other.records]:
            turn.delete(collection, *old)
        if not (name := entry.name or before.name):
            return
        repertoire, entries = self._repertoire(seen.tenant, turn.versions), journal.of(name, entry)
        for user in (None,) if Routine(name) in repertoire.live else (None, seen.user):
            if entry.counts_for(user) and (
                notes := [*judge(repertoire, Routine(name, user), entries, run, self.settings)]
            ):
                turn.put(turn.collection(REPERTOIRE, shared=True), *notes, credit=False)

    def _offer(self, turn: Turn, routine: Routine, ripe: Ripeness) -> Act:
        costs = turn.preferences.costs
        counts = (1 + ripe.successes, 1 + ripe.failures)
        sound, scale = (
            counts[0] / sum(counts),
            min(ripe.recurrences, self.settings.priors.recurrences) * costs.unit,
        )
        return Act(
            PolicyType.PROCEDURAL_CRYSTALLIZATION,
            "crystallize",
            costs.of("crystallize"),
            [
                Branch(sound, {}, -scale * self.settings.saving),
                Branch(1 - sound, {}, scale * self.settings.harm),
            ],
            f"the routine for {routine.name} keeps succeeding and is likely to recur",
            counts,
            {"name": routine.name, "shared": routine.user is None},
        )

    def _write(self, tenant: str, records: Sequence[Record], stale: Sequence[str]) -> None:
        with self.host.store.transaction() as transaction:
            transaction.delete(Collection(REPERTOIRE, tenant), stale)
            transaction.put(Collection(REPERTOIRE, tenant), *records)

    def _repertoire(self, tenant: str, versions: Versions | None = None) -> Repertoire:
        view = self.host.store.view(Collection(REPERTOIRE, tenant), self._fold_repertoire, versions)
        return view or Repertoire(self._remit)

    def _journal(self, tenant: str, versions: Versions | None = None) -> Journal:
        view = self.host.store.view(Collection(JOURNAL, tenant), self._fold_journal, versions)
        return view or Journal(self._remit)

    def _fold_repertoire(self, old: Repertoire | None, records: list[Record]) -> Repertoire:
        return (old or Repertoire(self._remit)).with_records(records)

    def _fold_journal(self, old: Journal | None, records: list[Record]) -> Journal:
        return (old or Journal(self._remit)).add(records)

    @cached_property
    def _remit(self) -> Remit:
        """Made late, since other plugins may add goals as they start."""
        guardrails, language = self.host.config.soul.guardrails, self.host.language
        return Remit(self.host.goals, {tool for one in guardrails for tool in banned_tools(one, language)})
