"""The plugin that journals runs, offers `crystallize`, and has routines look things up ahead of the model."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from functools import cached_property, reduce
from typing import ClassVar

from conation.calls.arguments import check_names, parse
from conation.calls.pipeline import derived_id
from conation.errors import ConfigError, InputError, NotFoundError, suggest
from conation.plugin import (
    MISSING,
    Act,
    Beliefs,
    Branch,
    Collection,
    Decision,
    Event,
    Guidance,
    LookUp,
    Memory,
    Plugin,
    Policy,
    PolicyType,
    Record,
    Result,
    State,
    Turn,
    hookimpl,
)
from conation.store.records import Versions
from conation.tables import read_yaml
from conation_plugins.procedures import recording
from conation_plugins.procedures.journal import RUNS_KEPT, Journal, Run, evidence
from conation_plugins.procedures.procedure import SEARCH, Procedure, anticipate
from conation_plugins.procedures.recording import MAX_EVENTS, Savings, Tally
from conation_plugins.procedures.remit import Remit
from conation_plugins.procedures.repertoire import (
    Repertoire,
    Retirement,
    Ripeness,
    RoutinesFile,
    Slot,
    Stored,
    crystallize,
)
from conation_plugins.procedures.scene import Scene, stems
from conation_plugins.procedures.settings import ProceduresSettings

REPERTOIRE, JOURNAL, SAVINGS = "procedures", "procedures.runs", "procedures.savings"
MAX_OFFERS, GOALS_KEPT = 8, 20


class ProceduresPlugin(Plugin):
    """A procedure serves the user whose runs earned it or, once several users' runs have, the whole tenant."""

    name = "procedures"
    settings_model = ProceduresSettings
    settings: ProceduresSettings
    actions: ClassVar[dict[str, float]] = {"crystallize": 0.5, "look_up": 0.125, "model_call": 0.5}

    def start(self) -> None:
        self.file = RoutinesFile(routines=[])
        if path := self.settings.file:
            try:
                self.file = parse(RoutinesFile, read_yaml(path))
            except InputError as error:
                raise ConfigError(
                    f"plugins.procedures.file: {path}: {error} Run `conation learn` again."
                ) from None
        meter = self.host.telemetry.meter
        self._counters = {
            "model_calls": meter.create_counter("conation.model_calls.saved", "{call}", "Spared by routines"),
            "look_ups": meter.create_counter("conation.look_ups", "{call}", "Made ahead of the model"),
        }
        for counter in self._counters.values():
            counter.add(0)  # so that a dashboard shows none, and not a gap

    def procedures(self, *, tenant: str = "default") -> list[Procedure]:
        """Every stored procedure, retired ones too, with the counts of the runs in the journal."""
        check_names(tenant=tenant)
        repertoire, journal, listed = self._repertoire(tenant), self._journal(tenant), []
        for slot, kept in sorted(
            repertoire.stored.items(), key=lambda pair: (pair[0].name, pair[0].user or "")
        ):
            outcomes = [run.success for run in journal.of(slot.name) if run.counts_for(slot.user)]
            counts = (
                {"successes": outcomes.count(True), "failures": outcomes.count(False)} if outcomes else {}
            )
            now = {"retired": repertoire.is_retired(slot), "withheld": self._remit.objection(kept)}
            listed.append(kept.procedure.model_copy(update=counts | now, deep=True))
        return listed

    def in_force(self, *, user: str, tenant: str = "default") -> list[Procedure]:
        """The procedures that apply on a user's turns."""
        check_names(user=user, tenant=tenant)
        return [
            one.model_copy(deep=True) for _, one in sorted(self._repertoire(tenant).in_force(user).items())
        ]

    def routines(self, *, tenant: str = "default") -> list[Stored]:
        """The tenant's routines, as a file holds them."""
        repertoire = self._repertoire(tenant)
        return [
            Stored(procedure=one, runs=repertoire.stored[Slot(name)].runs)
            for name, one in sorted(repertoire.live.get(None, {}).items())
            if one.routine
        ]

    def savings(
        self, *, since: date | None = None, until: date | None = None, tenant: str = "default"
    ) -> Savings:
        """What routines have done on these days."""
        tally = self.host.store.view(Collection(SAVINGS, tenant), Tally)
        days = [
            one
            for day, one in (tally.days if tally else {}).items()
            if (since or day) <= day <= (until or day)
        ]
        return reduce(Savings.plus, days, Savings())

    def searchable(self, tenant: str, user: str) -> list[Memory]:
        return [Memory(id=one.name, text=one.describe()) for one in self.in_force(user=user, tenant=tenant)]

    def retire(self, name: str, *, tenant: str = "default") -> None:
        """Stop using a procedure for anyone. It is stored again only if later runs earn it."""
        check_names(tenant=tenant)
        repertoire = self._repertoire(tenant)
        if name not in (names := sorted({one.name for one in repertoire.stored})):
            raise NotFoundError(f"name: tenant {tenant!r} has no procedure {name!r}. {suggest(name, names)}")
        latest = max(
            self.host.clock(), *(kept.at for one, kept in repertoire.stored.items() if one.name == name)
        )
        stale = self._remit.keys([Slot(name), *repertoire.personal(name)], ["ripe"])
        self._write(tenant, [Slot(name).note("retired", Retirement(latest, ""))], stale)

    @hookimpl
    def perceive(self, turn: Turn) -> Repertoire:
        seen = turn.observation
        heard = recording.heard_record(turn) if seen.kind == "message" and turn.learning else None
        if heard and heard.data["run"] in self._journal(seen.tenant, turn.versions).runs:
            self._record(turn, [heard])
        repertoire = self._repertoire(seen.tenant, turn.versions)
        for change in turn.changes:  # what this call has stored is not committed yet
            if change.collection.topic == REPERTOIRE:
                repertoire = repertoire.with_records(change.put)
        return repertoire

    @hookimpl
    def believe(self, turn: Turn) -> Beliefs | None:
        floor = self.settings.priors.search_needed
        if not turn.opens_request or turn.beliefs.hazards.get(MISSING, 0) >= floor:
            return None
        procedure = self._for_goal(turn, next(iter(turn.beliefs.goals), None))
        return (
            turn.beliefs.with_hazard(MISSING, floor) if procedure and procedure.steps[0] == SEARCH else None
        )

    @hookimpl
    def propose(self, turn: Turn) -> list[Act] | None:
        repertoire: Repertoire | None = turn.percepts.get(self.name)
        if not (repertoire and repertoire.ripe and turn.learning):
            return None
        # While a user waits, other goals' procedures are left for later.
        seen, nearby = turn.observation, (turn.conversation.goal, next(iter(turn.beliefs.goals), None))
        offers = [
            self._offer(turn, Slot(name, user), ripe)
            for user in (None, seen.user)
            for name, ripe in repertoire.ripe.get(user, {}).items()
            if seen.idle or name in nearby or self.host.tools.reads(name)
        ]
        return offers[:MAX_OFFERS] or None

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        if turn.observation.kind in ("message", "choice") and self.host.tools.reading and self.host.goals:
            goal, chance = turn.dialogue.active.belief.best if turn.dialogue.active else (None, 0)
            state["goals"] = [*state.get("goals", ()), goal if chance > 0.5 else None][-GOALS_KEPT:]
        procedure = self._for_goal(turn, policy.goal) if policy.action == "answer" else None
        return Guidance(procedure=procedure.name, steps=procedure.steps) if procedure else None

    @hookimpl
    def perform(self, turn: Turn, policy: Policy) -> Result:
        seen, name = turn.observation, policy.arguments["name"]
        slot = Slot(name, None if policy.arguments["shared"] else seen.user)
        runs = self._journal(seen.tenant, turn.versions).of(name)
        records, stale = self._crystallize(slot, runs, self._repertoire(seen.tenant, turn.versions))
        # The tenant's procedure outlives the user whose turn stores it.
        turn.put(turn.collection(REPERTOIRE, shared=True), *records, credit=False)
        if stale:
            turn.delete(turn.collection(REPERTOIRE, shared=True), *stale)
        return Result(success=len(records) > 1, data={"name": name})

    @hookimpl
    def anticipate(self, decision: Decision, events: Sequence[Event]) -> list[LookUp]:
        procedures = self._repertoire(decision.tenant).in_force(decision.user)
        routines = {name: one.routine for name, one in procedures.items() if one.routine}
        goals = decision.state.plugins.get(self.name, {}).get("goals", ())
        if not routines or "look_up" in (*decision.state.without, *self.host.config.disabled):
            return []
        saving, waste = map(self.host.config.costs.of, ("model_call", "look_up"))
        return [replace(one, saving=saving, waste=waste) for one in anticipate(routines, events, goals)]

    @hookimpl
    def learn(self, turn: Turn) -> None:
        # The active task, even after small talk: a tool may follow "ok", and a rating may follow "thanks".
        seen, decision, task = turn.observation, turn.observation.previous, turn.dialogue.active
        if not decision or decision.idle:
            return
        if seen.report and 0 < len(seen.report.events) <= MAX_EVENTS and self.host.tools.reading:
            self._watch(turn, seen.report.events)
        if not (turn.learning and task and task.answers) or decision.policy.action == "handoff":
            return
        records = [recording.feedback_record(task, seen.feedback)] if seen.feedback else []
        done = recording.turn_record(decision, task, seen.report, self.host.goals)
        # Feedback tells of a search, if no report has told of the whole turn.
        if done and (seen.report or not self.host.store.get(turn.collection(JOURNAL, shared=True), done.key)):
            records.append(done)
        if records and recording.goal_of(task):
            self._record(turn, records)

    @hookimpl
    def study(self, conversations: Sequence[Sequence[Event]], tenant: str) -> list[str]:
        goal_of = {tool: goal.name for goal in self.host.goals.values() for tool in goal.tools}
        goal_of = {tool: goal for tool, goal in goal_of.items() if not self.host.tools.reads(tool)}
        cues = self._cues(tenant) | stems(" ".join({event.name for one in conversations for event in one}))
        scenes = {}
        for events in (events[:MAX_EVENTS] for events in conversations[-2 * RUNS_KEPT :]):
            # Nobody recorded the goals, but the next action shows each.
            ahead = [events[at:] for at, event in enumerate(events) if event.role == "user"]
            goals = [next((goal_of[one.name] for one in rest if one.name in goal_of), None) for rest in ahead]
            scenes[derived_id(ascii(events))] = Scene(events, cues, goals)
        records = recording.watch_records(
            scenes, self.host.tools.reading, self._journal(tenant), self.host.clock()
        )
        self.host.store.put(Collection(JOURNAL, tenant), *records)
        repertoire, journal = self._repertoire(tenant), self._journal(tenant)
        for tool in sorted(self.host.tools.reading):
            self._write(tenant, *self._crystallize(Slot(tool), journal.of(tool), repertoire))
        return [kept.procedure.describe() for kept in self.routines(tenant=tenant)]

    @hookimpl
    def forget(self, tenant: str) -> None:
        """The user's runs and own procedures are gone, so mine again whatever the tenant drew from them."""
        repertoire, journal = self._repertoire(tenant), self._journal(tenant)
        for slot in {*repertoire.stored, *map(Slot, repertoire.ripe.get(None, ()))}:
            runs, kept = journal.of(slot.name), repertoire.stored.get(slot)
            left = evidence([run for run in runs if run.at <= kept.at], None, kept.since) if kept else []
            if slot.user is None and kept and kept.at >= 0 and kept.runs != len(left):  # a file's has no time
                again = crystallize(slot, runs, kept.since)
                self._write(
                    tenant, [again.record()] if again else [], self._remit.keys([slot], ["procedure"])
                )
            if slot.user is None and slot.name in repertoire.ripe.get(None, ()):
                self._write(tenant, [*self._repertoire(tenant).judge(slot, runs, "", self.settings)], ())

    @hookimpl
    def register_panels(self) -> list[tuple[str, str, dict[str, str]]]:
        from conation_plugins.procedures.panels import PANELS

        return PANELS

    def _watch(self, turn: Turn, events: Sequence[Event]) -> None:
        """Journal what the conversation so far shows of each tool, and count what has been saved since last time."""
        seen, journal = turn.observation, self._journal(turn.observation.tenant, turn.versions)
        goals = turn.conversation.plugins.get(self.name, {}).get("goals", ())
        # Once its beginning is trimmed away, a conversation is a new one.
        id = derived_id(seen.user, seen.session, ascii(events[0].text))
        scenes = {id: Scene(events, self._cues(seen.tenant), goals)}
        records = [
            *recording.watch_records(scenes, self.host.tools.reading, journal, seen.now, turn.learning)
        ]
        if (saved := Savings.added_by(records, journal)) != Savings():
            counts = {"day": datetime.fromtimestamp(seen.now, UTC).date().isoformat(), **dict(saved)}
            turn.put(
                turn.collection(SAVINGS, shared=True),
                Record(derived_id(seen.id, seen.now), counts),
                credit=False,
            )
            for name, counter in self._counters.items():
                counter.add(max(0, getattr(saved, name)))
        if records:
            self._record(turn, records)

    def _record(self, turn: Turn, records: Sequence[Record]) -> None:
        """Add to runs, and bring the standing of their procedures up to date."""
        seen, runs = turn.observation, dict[str, Run]()
        journal, collection = self._journal(seen.tenant, turn.versions), turn.collection(JOURNAL, shared=True)
        for record in records:
            id = record.data["run"]
            runs[id] = (runs.get(id) or journal.run(id, seen.user)).with_record(record)
        turn.put(collection, *records)
        if old := [key for other in journal.surplus() if other.id not in runs for key in other.records]:
            turn.delete(collection, *old)
        repertoire = self._repertoire(seen.tenant, turn.versions)
        for id, run in runs.items():
            if name := journal.name_of(run) or journal.name_of(journal.run(id, seen.user)):
                alike = journal.of(name, [run])
                for user in (None,) if repertoire.is_live(Slot(name)) else (None, seen.user):
                    if notes := [*repertoire.judge(Slot(name, user), alike, id, self.settings)]:
                        turn.put(turn.collection(REPERTOIRE, shared=True), *notes, credit=False)

    def _crystallize(
        self, slot: Slot, runs: Sequence[Run], repertoire: Repertoire
    ) -> tuple[list[Record], list[str]]:
        """The records that store a procedure, and the keys of the users' own that it replaces."""
        stored = crystallize(slot, runs, repertoire.cutoff(slot))
        records = [
            slot.note("ripe", None),
            *([stored.record(), slot.note("retired", None)] if stored else ()),
        ]
        return records, self._remit.keys(
            repertoire.personal(slot.name) if stored and slot.user is None else ()
        )

    def _offer(self, turn: Turn, slot: Slot, ripe: Ripeness) -> Act:
        costs, counts = turn.preferences.costs, (1 + ripe.successes, 1 + ripe.failures)
        saving, harm = costs.unit * self.settings.saving, costs.unit * self.settings.harm
        if self.host.tools.reads(slot.name):
            saving, harm = costs.of("model_call"), costs.of("look_up")
        sound, times = counts[0] / sum(counts), min(ripe.recurrences, self.settings.priors.recurrences)
        return Act(
            PolicyType.PROCEDURAL_CRYSTALLIZATION,
            "crystallize",
            costs.of("crystallize"),
            [Branch(sound, {}, -times * saving), Branch(1 - sound, {}, times * harm)],
            f"the routine for {slot.name} keeps succeeding and is likely to recur",
            counts,
            {"name": slot.name, "shared": slot.user is None},
        )

    def _for_goal(self, turn: Turn, goal: str | None) -> Procedure | None:
        repertoire: Repertoire | None = turn.percepts.get(self.name)
        found = repertoire.in_force(turn.observation.user).get(goal) if repertoire and goal else None
        return found if found and found.steps else None

    def _cues(self, tenant: str) -> frozenset[str]:
        """The words of the tools' and goals' names, and any others that the tenant's routines know."""
        names = [*(tool.name for tool in self.host.config.tools), *self.host.tools.goals, *self.host.goals]
        known = (
            one.routine.cues for one in self._repertoire(tenant).live.get(None, {}).values() if one.routine
        )
        return stems(" ".join(names)).union(*known)

    def _write(self, tenant: str, records: Sequence[Record], stale: Sequence[str]) -> None:
        with self.host.store.transaction() as transaction:
            transaction.delete(Collection(REPERTOIRE, tenant), stale)
            transaction.put(Collection(REPERTOIRE, tenant), *records)

    def _repertoire(self, tenant: str, versions: Versions | None = None) -> Repertoire:
        view = self.host.store.view(Collection(REPERTOIRE, tenant), self._fold_repertoire, versions)
        return view or self._fold_repertoire(None, [])

    def _journal(self, tenant: str, versions: Versions | None = None) -> Journal:
        view = self.host.store.view(Collection(JOURNAL, tenant), self._fold_journal, versions)
        return view or Journal(self._remit.name_today)

    def _fold_repertoire(self, old: Repertoire | None, records: list[Record]) -> Repertoire:
        given = {Slot(kept.procedure.name): kept for kept in self.file.routines}
        view = old or Repertoire(self._remit.name_today, self._remit.objection, given)
        return view.with_records(records) if records else view

    def _fold_journal(self, old: Journal | None, records: list[Record]) -> Journal:
        return (old or Journal(self._remit.name_today)).add(records)

    @cached_property
    def _remit(self) -> Remit:
        """Made late, since other plugins may add goals as they start."""
        return Remit(self.host)
