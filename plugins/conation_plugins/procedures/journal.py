"""The journal of runs, from which procedures are mined and by which they are judged."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from operator import attrgetter, itemgetter
from typing import Any, NamedTuple

from conation.plugin import Record
from conation.plugin.turn import ANONYMOUS
from conation_plugins.procedures.mining import MIN_SEEN, QUORUM
from conation_plugins.procedures.procedure import FINISH, SEARCH, Procedure, RunSteps, Step
from conation_plugins.procedures.remit import Remit
from conation_plugins.procedures.settings import ProceduresPriors

RUNS_KEPT = 200
"""For each routine. The journal is cut back to this when it holds twice as many."""
JUDGED_RUNS = 40
"""Older runs have faded to nothing."""
RECORD_BYTES = 1500


@dataclass(frozen=True)
class JournalledRun:
    """One run, put together from the records of its turns, its feedback and what the user said of it."""

    id: str
    user: str
    remit: Remit
    records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def with_record(self, record: Record) -> JournalledRun:
        return replace(self, records={**self.records, record.key: record.data})

    @cached_property
    def turns(self) -> list[Mapping[str, Any]]:
        return sorted(
            (data for data in self.records.values() if "steps" in data), key=lambda data: data["turn"]
        )

    @cached_property
    def steps(self) -> list[Step]:
        return [Step(*step) for turn in self.turns for step in turn["steps"]]

    @cached_property
    def goal(self) -> str | None:
        goal = self.turns[0]["goal"] if self.turns else None
        return goal and self.remit.name_today(goal)

    @cached_property
    def served(self) -> dict[str, str] | None:
        """The goals that its tools belonged to at the time."""
        stated = [turn["served"] for turn in self.turns if "served" in turn]
        return {tool: goal for served in stated for tool, goal in served.items()} if stated else None

    @cached_property
    def name(self) -> str | None:
        """The goal that was served or, with no goal, the first tool. None if the run can teach nothing."""
        actions = [step.action for step in self.steps]
        if not actions or self.remit.objection(self.goal, actions, self.served):
            return None
        if self._feedback.get("misread") or (
            not self._feedback and self._heard and "failed" not in self._heard
        ):
            return None
        return self.goal or next((action for action in actions if action != SEARCH), None)

    @cached_property
    def at(self) -> float:
        return float(self.turns[0]["at"]) if self.turns else 0.0

    @cached_property
    def success(self) -> bool:
        if self._feedback:
            return bool(self._feedback["success"])
        went_wrong = self.steps[-2].outcome == "failed" or any(turn["refused"] for turn in self.turns)
        return not (went_wrong or "failed" in self._heard)

    def weight(self, priors: ProceduresPriors) -> float:
        return 1.0 if self._feedback or self._heard else priors.unconfirmed

    def counts_for(self, user: str | None) -> bool:
        """Whether it bears on a user's own procedure or, for None, on the tenant's."""
        return not self.user.startswith(ANONYMOUS) if user is None else self.user == user

    @cached_property
    def opening(self) -> tuple[str, ...]:
        """The actions before the first reply, with repeats in a row taken as one."""
        actions = [step[0] for step in self.turns[0]["steps"]]
        return tuple(action for action, after in pairwise(actions) if action != after)

    def follows(self, procedure: Procedure) -> bool:
        """Whether each step is the one that the procedure advises. Asked on every later run, so remembered."""
        judged, verdict = self._verdict[0]
        if judged is not procedure:
            steps = self.steps
            verdict = all(
                procedure.next_action(steps[:i], step.cues) == step.action for i, step in enumerate(steps)
            )
            self._verdict[0] = (procedure, verdict)
        return verdict

    @cached_property
    def _verdict(self) -> list[tuple[Procedure | None, bool]]:
        return [(None, False)]

    @cached_property
    def _feedback(self) -> Mapping[str, Any]:
        return next((data for data in self.records.values() if "success" in data), {})

    @cached_property
    def _heard(self) -> set[str]:
        return {data["heard"] for data in self.records.values() if "heard" in data}


class Journal:
    """A tenant's runs."""

    def __init__(self, remit: Remit) -> None:
        self._remit = remit
        self.runs: dict[str, JournalledRun] = {}
        self._named: dict[str | None, dict[str, JournalledRun]] = {}
        self._lock = threading.Lock()
        self.nbytes = 0

    def add(self, records: list[Record]) -> Journal:
        with self._lock:
            for record in records:
                before = self.entry(record.data["run"], record.user)
                self._named.get(before.name, {}).pop(before.id, None)
                self.runs[before.id] = entry = before.with_record(record)
                self._named.setdefault(entry.name, {})[entry.id] = entry
                self.nbytes += RECORD_BYTES * (record.key not in before.records)
        return self

    def entry(self, run: str, user: str) -> JournalledRun:
        return self.runs.get(run) or JournalledRun(run, user, self._remit)

    def of(self, name: str, updated: JournalledRun | None = None) -> list[JournalledRun]:
        """A routine's runs, the oldest first, with one that is about to be stored in its new form."""
        with self._lock:
            entries = dict(self._named.get(name, {}))
        if updated is not None:
            entries[updated.id] = updated
        return sorted((entry for entry in entries.values() if entry.name == name), key=attrgetter("at", "id"))

    def surplus(self) -> list[JournalledRun]:
        """What to drop from routines with too many runs: anonymous ones and the busiest users' go first."""
        with self._lock:
            crowded = [list(named.values()) for named in self._named.values() if len(named) > 2 * RUNS_KEPT]
        dropped = []
        for entries in crowded:
            later, ranked = Counter[str](), []
            for entry in sorted(entries, key=attrgetter("at"), reverse=True):
                ranked.append(((not entry.counts_for(None), later[entry.user]), entry))
                later[entry.user] += 1
            dropped += [entry for _, entry in sorted(ranked, key=itemgetter(0))[RUNS_KEPT:]]
        return dropped


class Ripeness(NamedTuple):
    """The evidence for storing a routine, or for revising its procedure."""

    successes: float
    failures: float
    recurrences: float
    """Later runs that it is expected to change."""


def evidence(entries: Sequence[JournalledRun], user: str | None) -> list[JournalledRun]:
    """The runs that judge a routine: for one user all of theirs, and for the tenant each user's latest."""
    entries = [entry for entry in entries if entry.counts_for(user)]
    if user is not None:
        return entries
    latest = {entry.user: entry for entry in entries}
    return [entry for entry in entries if latest[entry.user] is entry]


def ripeness(
    entries: Sequence[JournalledRun],
    since: float,
    procedure: Procedure | None,
    shared: bool,
    priors: ProceduresPriors,
) -> Ripeness | None:
    """Of the runs after `since`: the commonest routine, or all that departed from the procedure."""
    recent = [entry for entry in entries if entry.at > since]
    if procedure is not None:
        routine = [entry for entry in recent if not entry.follows(procedure)]
    else:
        openings = Counter(entry.opening for entry in recent if entry.success).most_common(1)
        routine = [entry for entry in recent if openings and entry.opening == openings[0][0]]
        if routine and not routine[0].goal and len(set(routine[0].opening) - {SEARCH}) < 2:
            return None  # one tool, with no goal that calls for it, is nothing to follow
    if sum(entry.success for entry in routine) < (QUORUM if shared else MIN_SEEN):
        return None
    successes = sum(entry.weight(priors) for entry in routine if entry.success)
    failures = sum(entry.weight(priors) for entry in routine if not entry.success)
    # What has come up n times is expected n times more. A revision changes only its share of the runs.
    share = len(routine) / len(entries) if procedure is not None else 1.0
    return Ripeness(successes, failures, len(routine) * share)


def reliability(entries: Sequence[JournalledRun], priors: ProceduresPriors) -> float:
    """The chance that the next run succeeds: the mean of Beta counts in which old runs fade."""
    successes = failures = 0.0
    for entry in entries[-JUDGED_RUNS:]:
        successes = priors.recency * successes + entry.weight(priors) * entry.success
        failures = priors.recency * failures + entry.weight(priors) * (not entry.success)
    return (1 + successes) / (2 + successes + failures)


def failing(entries: Sequence[JournalledRun], below: float, shared: bool, priors: ProceduresPriors) -> bool:
    failures = sum(not entry.success for entry in entries[-JUDGED_RUNS:])
    return failures >= (MIN_SEEN if shared else 1) and reliability(entries, priors) < below


def as_runs(entries: Sequence[JournalledRun]) -> list[RunSteps]:
    """For mining. A tool that has never worked is left out: the model may have made its name up."""
    real = {step.action for entry in entries for step in entry.steps if step.outcome != "failed"} | {FINISH}
    return [
        RunSteps([step for step in e.steps if step.action in real or step.approval], e.success, e.user)
        for e in entries
    ]
