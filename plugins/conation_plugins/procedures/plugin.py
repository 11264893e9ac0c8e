"""The plugin that journals runs, offers `crystallize`, and hands procedures to later turns."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Annotated, NamedTuple

from pydantic import Field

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
    Settings,
    State,
    Turn,
    hookimpl,
)
from conation.store.records import Change, Versions
from conation_plugins.procedures.cues import cues_of
from conation_plugins.procedures.journal import (
    RUNS_KEPT,
    Entry,
    Journal,
    Ripeness,
    as_runs,
    reliability,
    ripeness,
)
from conation_plugins.procedures.mining import mine
from conation_plugins.procedures.procedure import FINISH, Procedure, Step
from conation_plugins.procedures.shelf import Retirement, Shelf, Stored, note

SHELF, JOURNAL = "procedures", "procedures.runs"
ASKED = "procedures.asked"
MAX_STEPS = 32
"""In one turn. A longer turn is not a routine, and is not journalled."""
MAX_TURNS = 20
"""In one run."""
MAX_RECURRENCES = 20
MISSING_FLOOR = 0.1
"""The least chance that an answer needs a search, when its procedure begins with one."""
TOOL_NAME = re.compile(r"[\w.:/-]{1,64}")

Cost = Annotated[float, Field(ge=0, le=1e6)]


class ProceduresSettings(Settings):
    """`plugins.procedures` in the config. Costs are in questions."""

    saving: Cost = 0.5
    """What following a sound procedure saves, each time."""
    harm: Cost = 1.0
    """What following an unsound one costs, each time."""
    retire_below: float = Field(default=0.5, ge=0, le=1)
    """The recent success rate under which a procedure is retired."""


class Percept(NamedTuple):
    shelf: Shelf
    history: Sequence[Step]
    """Of the run that this turn may continue."""


class ProceduresPlugin(Plugin):
    """A tenant's users share its procedures. A procedure advises the model, and never calls a tool itself."""

    name = "procedures"
    settings_model = ProceduresSettings
    settings: ProceduresSettings

    def procedures(self, *, tenant: str = "default") -> list[Procedure]:
        """Every stored procedure, retired ones too, with the counts of the runs in the journal."""
        shelf, journal = self._shelf(tenant), self._journal(tenant)
        listed = []
        for name, kept in sorted(shelf.stored.items()):
            outcomes = [entry.success for entry in journal.of(name)]
            counts = {"successes": sum(outcomes), "failures": outcomes.count(False)}
            listed.append(kept.procedure.model_copy(update={**counts, "retired": name in shelf.retired}))
        return listed

    def retire(self, name: str, *, tenant: str = "default") -> None:
        """Stop offering a procedure. Its routine is stored again only if later runs earn it."""
        stored = self._shelf(tenant).stored
        if name not in stored:
            raise NotFoundError(f"name: tenant {tenant!r} has no procedure {name!r}. {suggest(name, stored)}")
        retirement = note("retired", name, Retirement(self.host.clock(), ""))
        self.host.store.put(Collection(SHELF, tenant), retirement, note("ripe", name, None))

    @hookimpl
    def perceive(self, turn: Turn) -> Percept | None:
        tenant = turn.observation.tenant
        if (SHELF, tenant, "") not in turn.versions:
            return None
        shelf, state = self._shelf(tenant, turn.versions), turn.conversation.plugins.get(self.name, {})
        for change in turn.changes:  # what `perform` has just stored is not committed yet
            if change.collection.topic == SHELF:
                shelf = Shelf.fold(shelf, list(change.put))
        if state.get("goal") in shelf.live and (state["open"] or ASKED in turn.observation.signals):
            return Percept(shelf, self._journal(tenant, turn.versions).entry(state["run"], "").steps)
        return Percept(shelf, ())

    @hookimpl
    def believe(self, turn: Turn) -> Beliefs | None:
        percept: Percept | None = turn.percepts.get(self.name)
        if percept is None or not turn.opens_request or turn.beliefs.hazards.get(MISSING, 0) >= MISSING_FLOOR:
            return None
        kept = percept.shelf.live.get(next(iter(turn.beliefs.goals), ""))
        if kept and kept.adviser.searches_first:
            return turn.beliefs.with_hazard(MISSING, MISSING_FLOOR)
        return None

    @hookimpl
    def propose(self, turn: Turn, state: State) -> list[Act] | None:
        percept: Percept | None = turn.percepts.get(self.name)
        if percept is None or not percept.shelf.ripe or not turn.learning:
            return None
        ripe = percept.shelf.ripe
        # While a user waits, only routines that concern this conversation are weighed.
        nearby = (state.get("goal"), next(iter(turn.beliefs.goals), None))
        names = [
            name for name in ripe if turn.observation.idle or name in nearby or name not in self.host.goals
        ]
        return [self._offer(turn, name, ripe[name]) for name in names[:8]]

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
        if kept := percept.shelf.live.get(state["goal"]):
            return kept.adviser(percept.history if continues else (), turn.request or "")
        return (
            percept.shelf.advice_without_goal if not state["goal"] and policy.about == "knowledge" else None
        )

    @hookimpl
    def perform(self, turn: Turn, policy: Policy) -> Result:
        name = policy.arguments["name"]
        stored = _crystallize(
            name, self._journal(turn.observation.tenant, turn.versions), self._cutoff(turn, name)
        )
        records = [stored.record(), note("retired", name, None)] if stored else []
        _share(turn, note("ripe", name, None), *records)
        return Result(success=stored is not None, data={"name": name})

    @hookimpl
    def learn(self, turn: Turn) -> None:
        seen, decision = turn.observation, turn.observation.previous
        if decision is None or decision.policy.action == "handoff":
            return
        if seen.report and "?" in seen.report.reply and decision.policy.action == "answer":
            turn.signal(ASKED)
        state = decision.state.plugins.get(self.name, {})
        if not turn.learning or decision.idle:
            return
        answered = decision.policy.action == "answer" and "run" in state
        run = str(state["run"] if answered else decision.state.request)
        steps = _steps(decision, seen.report, state.get("goal")) if answered else []
        if not steps and (seen.report or (JOURNAL, seen.tenant, "") not in turn.versions):
            return
        journal = self._journal(seen.tenant, turn.versions)
        entry = before = journal.entry(run, seen.user)
        records = []
        if steps and (seen.report or decision.id not in entry.records):
            facts = {"goal": state["goal"], "turn": decision.state.turn, "at": decision.at.timestamp()}
            refused = bool(seen.report and seen.report.refusals)
            records.append(Record(decision.id, {"run": run, "steps": steps, "refused": refused, **facts}))
        if (records or entry.turns) and (feedback := seen.feedback or self._earlier_feedback(decision)):
            goal = entry.turns[0]["goal"] if entry.turns else state["goal"]
            misread = goal is not None and feedback.goal not in (None, goal)
            records.append(
                Record(f"feedback:{run}", {"run": run, "success": feedback.success, "misread": misread})
            )
        for record in records:
            entry = entry.with_record(record)
        if records:
            turn.put(turn.collection(JOURNAL, shared=True), *records)
        if records and (name := entry.name or before.name):
            self._judge(turn, name, journal.of(name, entry), run)

    @hookimpl
    def forget(self, tenant: str) -> None:
        """The user's runs are gone, so mine again whatever was mined from them."""
        shelf, journal, collection = self._shelf(tenant), self._journal(tenant), Collection(SHELF, tenant)
        keep: list[Record] = []
        drop: list[str] = []
        for name in {*shelf.stored, *shelf.ripe}:
            entries, kept = journal.of(name), shelf.stored.get(name)
            if kept and sum(kept.since < entry.at <= kept.at for entry in entries) != kept.runs:
                if kept := _crystallize(name, journal, kept.since):
                    keep.append(kept.record())
                else:
                    drop += [f"procedure:{name}", f"retired:{name}"]
            if name in shelf.ripe:
                keep.append(note("ripe", name, self._ripeness(entries, kept, shelf.retired.get(name))))
        if keep or drop:
            with self.host.store.transaction() as transaction:
                transaction.apply([Change(collection, keep, drop)])

    def _judge(self, turn: Turn, name: str, entries: list[Entry], run: str) -> None:
        """Bring a routine's standing up to date with a run that has just changed."""
        shelf = self._shelf(turn.observation.tenant, turn.versions)
        kept, retirement = shelf.stored.get(name), shelf.retired.get(name)
        if kept and (retirement is None or retirement.run == run):
            failing = reliability(entries) < self.settings.retire_below
            retirement = Retirement(entries[-1].at, run) if failing and entries else None
            if retirement != shelf.retired.get(name):
                _share(turn, note("retired", name, retirement))
        if (ripe := self._ripeness(entries, kept, retirement)) != shelf.ripe.get(name):
            _share(turn, note("ripe", name, ripe))
        if len(entries) > 2 * RUNS_KEPT:
            old = [key for entry in entries[:-RUNS_KEPT] if entry.id != run for key in entry.records]
            turn.delete(turn.collection(JOURNAL, shared=True), *old)

    def _ripeness(
        self, entries: list[Entry], kept: Stored | None, retirement: Retirement | None
    ) -> Ripeness | None:
        if retirement or not kept:
            ripe = ripeness(entries, retirement.at if retirement else -math.inf, None)
        else:
            ripe = ripeness(entries, kept.at, kept.procedure)
        # A routine that is expected to do harm cannot win, however cheap storing it is.
        saves = (
            ripe and (1 + ripe.successes) * self.settings.saving > (1 + ripe.failures) * self.settings.harm
        )
        return ripe if saves else None

    def _offer(self, turn: Turn, name: str, ripe: Ripeness) -> Act:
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
            f"the routine for {name} keeps succeeding and is likely to recur",
            counts,
            {"name": name},
        )

    def _cutoff(self, turn: Turn, name: str) -> float:
        """Runs up to a retirement show the way that stopped working."""
        shelf = self._shelf(turn.observation.tenant, turn.versions)
        if name in shelf.retired:
            return shelf.retired[name].at
        return shelf.stored[name].since if name in shelf.stored else -1.0

    def _earlier_feedback(self, decision: Decision) -> Feedback | None:
        logged = self.host.store.conversations.history(decision.tenant, id=decision.id, last=1)
        return next((entry.feedback for entry in logged), None)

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


def _crystallize(name: str, journal: Journal, since: float) -> Stored | None:
    entries = [entry for entry in journal.of(name) if entry.at > since]
    procedure = mine(name, as_runs(entries))
    if procedure.next_action() is None:
        return None
    for_goal = any(entry.turns[0]["goal"] for entry in entries)
    return Stored(procedure=procedure, since=since, at=entries[-1].at, runs=len(entries), for_goal=for_goal)


def _share(turn: Turn, *records: Record) -> None:
    """Unlike `Turn.put`, this credits no user: a procedure outlives the one whose turn stored it."""
    turn.changes.append(Change(turn.collection(SHELF, shared=True), records))
