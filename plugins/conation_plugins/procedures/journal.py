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
from conation_plugins.procedures.mining import MIN_SEEN, QUORUM
from conation_plugins.procedures.procedure import FINISH, Procedure, Run, Step

RUNS_KEPT = 200
"""For each routine. The journal is cut back to this when it holds twice as many."""
UNCONFIRMED = 0.5
"""The weight of a run that got no feedback, and is judged by its tools alone."""
RECENCY = 0.8
"""The weight of a run relative to the next one, when a procedure is judged."""
JUDGED_RUNS = 40
"""Older runs have faded to nothing."""
RECORD_BYTES = 1500


@dataclass(frozen=True)
class Entry:
    """One run, put together from the records of its turns and its feedback."""

    id: str
    user: str
    records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def with_record(self, record: Record) -> Entry:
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
    def name(self) -> str | None:
        """The goal that was served or, with no goal, the first tool. None if it was the wrong goal."""
        if not self.turns or self._feedback.get("misread"):
            return None
        return self.turns[0]["goal"] or next((s.action for s in self.steps if s.action != "retrieve"), None)

    @cached_property
    def at(self) -> float:
        return float(self.turns[0]["at"]) if self.turns else 0.0

    @cached_property
    def success(self) -> bool:
        if self._feedback:
            return bool(self._feedback["success"])
        return self.steps[-2].outcome != "failed" and not any(turn["refused"] for turn in self.turns)

    @property
    def weight(self) -> float:
        return 1.0 if self._feedback else UNCONFIRMED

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


class Journal:
    """A tenant's runs."""

    def __init__(self) -> None:
        self.runs: dict[str, Entry] = {}
        self._named: dict[str | None, dict[str, Entry]] = {}
        self._lock = threading.Lock()
        self.nbytes = 0

    @staticmethod
    def fold(journal: Journal | None, records: list[Record]) -> Journal:
        journal = journal or Journal()
        with journal._lock:
            for record in records:
                before = journal.entry(record.data["run"], record.user)
                journal._named.get(before.name, {}).pop(before.id, None)
                journal.runs[before.id] = entry = before.with_record(record)
                journal._named.setdefault(entry.name, {})[entry.id] = entry
                journal.nbytes += RECORD_BYTES * (record.key not in before.records)
        return journal

    def entry(self, run: str, user: str) -> Entry:
        return self.runs.get(run) or Entry(run, user)

    def of(self, name: str, updated: Entry | None = None) -> list[Entry]:
        """A routine's runs, the oldest first, with one that is about to be stored in its new form."""
        with self._lock:
            entries = dict(self._named.get(name, {}))
        if updated is not None:
            entries[updated.id] = updated
        return sorted((entry for entry in entries.values() if entry.name == name), key=attrgetter("at", "id"))

    def surplus(self) -> list[Entry]:
        """What to drop from routines with too many runs: the busiest users' first, so none crowds out the rest."""
        with self._lock:
            crowded = [list(named.values()) for named in self._named.values() if len(named) > 2 * RUNS_KEPT]
        dropped = []
        for entries in crowded:
            later, ranked = Counter[str](), []
            for entry in sorted(entries, key=attrgetter("at"), reverse=True):
                ranked.append((later[entry.user], entry))
                later[entry.user] += 1
            dropped += [entry for _, entry in sorted(ranked, key=itemgetter(0))[RUNS_KEPT:]]
        return dropped


class Ripeness(NamedTuple):
    """The evidence for storing a routine, or for revising its procedure."""

    successes: float
    failures: float
    recurrences: float
    """Later runs that it is expected to change."""


def evidence(entries: Sequence[Entry], user: str | None) -> list[Entry]:
    """The runs that judge a routine: for one user all of theirs, and for the tenant each user's latest."""
    if user is not None:
        return [entry for entry in entries if entry.user == user]
    latest = {entry.user: entry for entry in entries}
    return [entry for entry in entries if latest[entry.user] is entry]


def ripeness(
    entries: Sequence[Entry], since: float, procedure: Procedure | None, shared: bool
) -> Ripeness | None:
    """Of the runs after `since`: the commonest routine, or all that departed from the procedure."""
    recent = [entry for entry in entries if entry.at > since]
    if procedure is not None:
        routine = [entry for entry in recent if not entry.follows(procedure)]
    else:
        openings = Counter(entry.opening for entry in recent if entry.success).most_common(1)
        routine = [entry for entry in recent if openings and entry.opening == openings[0][0]]
        if routine and not routine[0].turns[0]["goal"] and len(set(routine[0].opening) - {"retrieve"}) < 2:
            return None  # one tool, with no goal that calls for it, is nothing to follow
    if sum(entry.success for entry in routine) < (QUORUM if shared else MIN_SEEN):
        return None
    successes = sum(entry.weight for entry in routine if entry.success)
    failures = sum(entry.weight for entry in routine if not entry.success)
    # What has come up n times is expected n times more. A revision changes only its share of the runs.
    share = len(routine) / len(entries) if procedure is not None else 1.0
    return Ripeness(successes, failures, len(routine) * share)


def reliability(entries: Sequence[Entry]) -> float:
    """The chance that the next run succeeds: the mean of Beta counts in which old runs fade."""
    successes = failures = 0.0
    for entry in entries[-JUDGED_RUNS:]:
        successes = RECENCY * successes + entry.weight * entry.success
        failures = RECENCY * failures + entry.weight * (not entry.success)
    return (1 + successes) / (2 + successes + failures)


def failing(entries: Sequence[Entry], below: float, shared: bool) -> bool:
    failures = sum(not entry.success for entry in entries[-JUDGED_RUNS:])
    return failures >= (MIN_SEEN if shared else 1) and reliability(entries) < below


def as_runs(entries: Sequence[Entry]) -> list[Run]:
    """For mining. A tool that has never worked is left out: the model may have made its name up."""
    real = {step.action for entry in entries for step in entry.steps if step.outcome != "failed"} | {FINISH}
    return [
        Run([step for step in e.steps if step.action in real or step.approval], e.success, e.user)
        for e in entries
    ]
