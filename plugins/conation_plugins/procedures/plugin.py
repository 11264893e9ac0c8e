"""The plugin that journals runs, offers `crystallize`, and hands procedures to later turns."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from conation.calls.arguments import check_names
from conation.decision import Feedback, Report
from conation.errors import NotFoundError, suggest
from conation.plugin import (
    MISSING,
    Act,
    Beliefs,
    Branch,
    Collection,
    Decision,
    Guidance,
    Plugin,
    Policy,
    PolicyType,
    Record,
    Result,
    State,
    Turn,
    hookimpl,
)
from conation.reading.words import has_question_mark
from conation.store.records import Change, Versions
from conation.store.schema import decisions
from conation_plugins.procedures.cues import cues_of
from conation_plugins.procedures.journal import Entry, Journal, Ripeness
from conation_plugins.procedures.procedure import FINISH, Procedure, Step
from conation_plugins.procedures.shelf import KINDS, Retirement, Routine, Shelf, note
from conation_plugins.procedures.standing import ProceduresSettings, crystallize, judge

SHELF, JOURNAL = "procedures", "procedures.runs"
ASKED = "procedures.asked"
MAX_STEPS = 32
"""In one turn. A longer turn is not a routine, and is not journalled."""
MAX_TURNS = 20
"""In one run."""
MAX_RECURRENCES = 20
MAX_OFFERS = 8
READ_EVERY = 64
"""The journal is read, and cut back, once in so many runs even if all of them go as advised."""
MISSING_FLOOR = 0.1
"""The least chance that an answer needs a search, when its procedure begins with one."""
TOOL_NAME = re.compile(r"[\w.:/-]{1,64}")


class Percept(NamedTuple):
    shelf: Shelf
    history: Sequence[Step]
    """Of the run that this turn may continue."""


class ProceduresPlugin(Plugin):
    """A procedure serves the user whose runs earned it or, once several users' runs have, the whole tenant.

    It advises the model, and never calls a tool itself.
    """

    name = "procedures"
    settings_model = ProceduresSettings
    settings: ProceduresSettings

    def start(self) -> None:
        of_decision = sa.select(decisions.c.feedback).where(decisions.c.id == sa.bindparam("p_id"))
        self._feedback = self.host.store.database.prepare(of_decision)

    def procedures(self, *, tenant: str = "default") -> list[Procedure]:
        """Every stored procedure, retired ones too, with the counts of the runs in the journal."""
        check_names(tenant=tenant)
        shelf, journal = self._shelf(tenant), self._journal(tenant)
        runs = {name: journal.of(name) for name, _ in shelf.stored}
        listed = []
        for routine in sorted(shelf.stored, key=lambda routine: (routine.name, routine.user or "")):
            outcomes = [entry.success for entry in runs[routine.name] if routine.user in (None, entry.user)]
            now = {
                "successes": sum(outcomes),
                "failures": outcomes.count(False),
                "retired": routine not in shelf.live,
            }
            listed.append(Procedure.model_validate(shelf.stored[routine].procedure.model_dump() | now))
        return listed

    def in_force(self, *, user: str, tenant: str = "default") -> list[Procedure]:
        """The procedures that are offered on a user's turns."""
        check_names(user=user, tenant=tenant)
        return [
            Procedure.model_validate(k.procedure.model_dump()) for k in self._shelf(tenant).in_force(user)
        ]

    def retire(self, name: str, *, tenant: str = "default") -> None:
        """Stop offering a procedure to anyone. Its routine is stored again only if later runs earn it."""
        check_names(tenant=tenant)
        shelf, routine = self._shelf(tenant), Routine(name)
        if name not in (names := sorted({one.name for one in shelf.stored})):
            raise NotFoundError(f"name: tenant {tenant!r} has no procedure {name!r}. {suggest(name, names)}")
        latest = max(kept.at for one, kept in shelf.stored.items() if one.name == name)
        retirement = note("retired", routine, Retirement(max(self.host.clock(), latest), ""))
        stale = [one.key("ripe") for one in (routine, *shelf.personal(name))]
        with self.host.store.transaction() as transaction:
            transaction.apply([Change(Collection(SHELF, tenant), [retirement], stale)])

    @hookimpl
    def perceive(self, turn: Turn) -> Percept | None:
        tenant = turn.observation.tenant
        if (SHELF, tenant, "") not in turn.versions:
            return None
        shelf, state = self._shelf(tenant, turn.versions), turn.conversation.plugins.get(self.name, {})
        for change in turn.changes:  # what `perform` has just stored is not committed yet
            if change.collection.topic == SHELF:
                shelf = Shelf.fold(shelf, list(change.put))
        may_continue = state.get("open") or ASKED in turn.observation.signals
        if may_continue and shelf.offered(state.get("goal"), turn.observation.user):
            return Percept(shelf, self._journal(tenant, turn.versions).entry(state["run"], "").steps)
        return Percept(shelf, ())

    @hookimpl
    def believe(self, turn: Turn) -> Beliefs | None:
        percept: Percept | None = turn.percepts.get(self.name)
        if percept is None or not turn.opens_request or turn.beliefs.hazards.get(MISSING, 0) >= MISSING_FLOOR:
            return None
        kept = percept.shelf.offered(next(iter(turn.beliefs.goals), None), turn.observation.user)
        if kept and kept.adviser.searches_first:
            return turn.beliefs.with_hazard(MISSING, MISSING_FLOOR)
        return None

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Act] | None:
        percept: Percept | None = turn.percepts.get(self.name)
        if percept is None or not percept.shelf.ripe or not turn.learning:
            return None
        shelf, seen = percept.shelf, turn.observation
        # While a user waits, only routines that concern this conversation are weighed.
        nearby = (state.get("goal"), next(iter(turn.beliefs.goals), None))
        offers = [
            self._offer(turn, Routine(name, user), ripe)
            for user in (None, seen.user)
            for name, ripe in shelf.ripe.get(user, {}).items()
            if seen.idle or name in nearby or name not in self.host.goals
        ]
        return offers[:MAX_OFFERS] or None

    @hookimpl
    def guide(self, turn: Turn, policy: Policy, state: State) -> Guidance | None:
        seen = turn.observation
        if seen.idle:
            return None
        if state and seen.signals:
            judged = "success" in seen.signals or "failure" in seen.signals
            state["open"] = (
                (state["open"] or ASKED in seen.signals) and not judged and state["turns"] < MAX_TURNS
            )
        if policy.action != "answer":
            if policy.action == "handoff":
                state.clear()
            return None
        # A run goes on while replies ask for something, the user stays with the goal and no feedback comes.
        continues = state.get("open") and policy.goal in (None, state["goal"])
        if continues:
            state.update(turns=state["turns"] + 1, open=False)
        else:
            request = seen.id if turn.opens_request else turn.conversation.request
            state.update(run=request, goal=policy.goal, turns=1, open=False)
        percept: Percept | None = turn.percepts.get(self.name)
        if percept is None:
            return None
        if kept := percept.shelf.offered(state["goal"], seen.user):
            return kept.adviser(percept.history if continues else (), turn.request or "")
        if state["goal"] or policy.about != "knowledge":
            return None
        advice = percept.shelf.advice_without_goal(seen.user)
        return Guidance(instructions=[advice]) if advice else None

    @hookimpl
    def perform(self, turn: Turn, policy: Policy) -> Result:
        seen, name = turn.observation, policy.arguments["name"]
        routine = Routine(name, None if policy.arguments["shared"] else seen.user)
        shelf = self._shelf(seen.tenant, turn.versions)
        stored = crystallize(
            routine, self._journal(seen.tenant, turn.versions).of(name), shelf.cutoff(routine)
        )
        records = [stored.record(), note("retired", routine, None)] if stored else []
        replaced = shelf.personal(name) if stored and routine.user is None else []
        _shelve(
            turn,
            [note("ripe", routine, None), *records],
            [one.key(kind) for one in replaced for kind in KINDS],
        )
        return Result(success=stored is not None, data={"name": name})

    @hookimpl
    def learn(self, turn: Turn) -> None:
        seen, decision = turn.observation, turn.observation.previous
        if decision is None or decision.policy.action == "handoff":
            return
        if seen.report and decision.policy.action == "answer" and has_question_mark(seen.report.reply):
            turn.signal(ASKED)
        state = decision.state.plugins.get(self.name, {})
        if not turn.learning or decision.idle:
            return
        answered = decision.policy.action == "answer" and "run" in state
        run = str(state["run"] if answered else decision.state.request)
        steps = _steps(decision, seen.report, state.get("goal")) if answered else []
        if not steps and (seen.report or (JOURNAL, seen.tenant, "") not in turn.versions):
            return
        feedback, records = seen.feedback or self._earlier_feedback(decision), []
        if steps:
            facts = {"goal": state["goal"], "turn": decision.state.turn, "at": decision.at.timestamp()}
            refused = bool(seen.report and seen.report.refusals)
            records.append(Record(decision.id, {"run": run, "steps": steps, "refused": refused, **facts}))
        if seen.report and feedback is None and state["turns"] == 1 and self._as_advised(turn, records[0]):
            turn.put(turn.collection(JOURNAL, shared=True), *records)
            return
        journal = self._journal(seen.tenant, turn.versions)
        entry = before = journal.entry(run, seen.user)
        if not seen.report and decision.id in entry.records:
            records.clear()
        if feedback and (records or entry.turns):
            goal = entry.turns[0]["goal"] if entry.turns else state["goal"]
            misread = goal is not None and feedback.goal not in (None, goal)
            records.append(
                Record(f"feedback:{run}", {"run": run, "success": feedback.success, "misread": misread})
            )
        if not records:
            return
        for record in records:
            entry = entry.with_record(record)
        turn.put(turn.collection(JOURNAL, shared=True), *records)
        if old := [key for other in journal.surplus() if other.id != run for key in other.records]:
            turn.delete(turn.collection(JOURNAL, shared=True), *old)
        if name := entry.name or before.name:
            self._judge(turn, name, journal.of(name, entry), run)

    @hookimpl
    def forget(self, tenant: str) -> None:
        """The user's runs and own procedures are gone, so mine again whatever the tenant drew from them."""
        shelf, journal = self._shelf(tenant), self._journal(tenant)
        keep: list[Record] = []
        drop: list[str] = []
        for name in {*(name for name, user in shelf.stored if user is None), *shelf.ripe.get(None, ())}:
            routine, entries = Routine(name), journal.of(name)
            kept = shelf.stored.get(routine)
            if kept and sum(kept.since < entry.at <= kept.at for entry in entries) != kept.runs:
                if again := crystallize(routine, entries, kept.since):
                    keep.append(again.record())
                else:
                    drop.append(routine.key("procedure"))
            if shelf.ripeness(routine):
                keep += judge(shelf, routine, entries, "forget", self.settings)
        if keep or drop:
            with self.host.store.transaction() as transaction:
                transaction.apply([Change(Collection(SHELF, tenant), keep, drop)])

    def _as_advised(self, turn: Turn, only_turn: Record) -> bool:
        """Whether a run went well by the tenant's procedure, which changes no standing."""
        written = turn.versions.get(turn.collection(JOURNAL, shared=True))
        if written is None or not written.number % READ_EVERY:
            return False
        entry = Entry(only_turn.key, turn.observation.user).with_record(only_turn)
        kept = self._shelf(turn.observation.tenant, turn.versions).live.get((entry.name, None))
        return kept is not None and entry.success and entry.follows(kept.procedure)

    def _judge(self, turn: Turn, name: str, entries: list[Entry], run: str) -> None:
        shelf = self._shelf(turn.observation.tenant, turn.versions)
        users = (None,) if Routine(name) in shelf.live else (None, turn.observation.user)
        if notes := [
            n for user in users for n in judge(shelf, Routine(name, user), entries, run, self.settings)
        ]:
            _shelve(turn, notes)

    def _offer(self, turn: Turn, routine: Routine, ripe: Ripeness) -> Act:
        costs = turn.preferences.costs
        counts = (1 + ripe.successes, 1 + ripe.failures)
        sound, scale = counts[0] / sum(counts), min(ripe.recurrences, MAX_RECURRENCES) * costs.unit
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

    def _earlier_feedback(self, decision: Decision) -> Feedback | None:
        with self.host.store.database.read() as connection:
            rows = self._feedback.run(connection, {"p_id": decision.id}).fetchall()
        return Feedback.model_validate_json(rows[0][0]) if rows and rows[0][0] else None

    def _shelf(self, tenant: str, versions: Versions | None = None) -> Shelf:
        return self.host.store.view(Collection(SHELF, tenant), Shelf.fold, versions) or Shelf()

    def _journal(self, tenant: str, versions: Versions | None = None) -> Journal:
        return self.host.store.view(Collection(JOURNAL, tenant), Journal.fold, versions) or Journal()


def _steps(decision: Decision, report: Report | None, goal: str | None) -> list[Step]:
    """What a turn did before its reply, and the reply. Empty if that is nothing to build a routine on."""
    steps = [
        Step(tool.name, tool.outcome if tool.success else "failed", (), tool.needed_approval)
        for tool in (report.tools if report else ())
        if TOOL_NAME.fullmatch(tool.name) and tool.name != FINISH
    ]
    if "retrieve" in decision.state.performed and (steps or goal):
        steps.insert(0, Step("retrieve"))
    if not 0 < len(steps) <= MAX_STEPS:
        return []
    return [steps[0]._replace(cues=cues_of(decision.request or "")), *steps[1:], Step(FINISH)]


def _shelve(turn: Turn, records: Sequence[Record], drop: Sequence[str] = ()) -> None:
    """Unlike `Turn.put`, this credits no user: the tenant's procedure outlives the one whose turn stored it."""
    turn.changes.append(Change(turn.collection(SHELF, shared=True), records, drop))
