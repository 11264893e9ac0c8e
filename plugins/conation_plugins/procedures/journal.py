"""The journal of runs, from which procedures are mined and by which they are judged."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import attrgetter, itemgetter
from typing import Any

from conation.plugin import Record
from conation.plugin.turn import ANONYMOUS
from conation_plugins.procedures.procedure import FINISH
from conation_plugins.procedures.settings import ProceduresPriors
from conation_plugins.procedures.watching import Watch

MIN_SEEN = 2
RUNS_KEPT = 200
"""For each name. The journal is cut back to this when it holds twice as many."""
JUDGED_RUNS = 40
"""Older runs have faded to nothing."""
RECORD_BYTES = 4000


@dataclass(frozen=True)
class Run:
    """What was done for one task, or with one tool in one conversation, put together from its records."""

    id: str
    user: str
    """Empty for one of the owner's transcripts."""
    records: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)

    def with_record(self, record: Record) -> Run:
        return replace(self, records={**self.records, record.key: record.data})

    @cached_property
    def facts(self) -> dict[str, Any]:
        """Of its first turn, its feedback and its watch."""
        ordered = sorted(self.records.values(), key=lambda data: -data.get("turn", 0))
        return {name: value for data in ordered for name, value in data.items()}

    @cached_property
    def at(self) -> float:
        return float(self.facts.get("at", 0))

    @cached_property
    def watch(self) -> Watch | None:
        return Watch.model_validate(self.facts["watch"]) if "watch" in self.facts else None

    @cached_property
    def steps(self) -> list[list[Any]]:
        """Each is an action, its outcome, an unused place, and whether it needed approval."""
        turns = sorted((data for data in self.records.values() if "steps" in data), key=itemgetter("turn"))
        return [step for turn in turns for step in turn["steps"] if step[0] != FINISH]

    @cached_property
    def actions(self) -> tuple[str, ...]:
        """Those that worked, each once."""
        return tuple(dict.fromkeys(step[0] for step in self.steps if step[1] != "failed"))

    @cached_property
    def name(self) -> str | None:
        """Its tool, or else its goal. None if the request was misread."""
        is_misread = self.facts.get("misread") or ("success" not in self.facts and self._heard - {"failed"})
        return None if is_misread else self.facts.get("tool") or self.facts.get("goal")

    @cached_property
    def success(self) -> bool | None:
        """None if a tool was neither wanted nor fetched."""
        if self.watch:
            return bool(self.watch.sightings) if self.watch.sightings or self.watch.early else None
        if "success" in self.facts:
            return bool(self.facts["success"])
        refused = any(data.get("refused") for data in self.records.values())
        return not (refused or "failed" in self._heard or any(s[1] == "failed" for s in self.steps[-1:]))

    def counts_for(self, user: str | None) -> bool:
        """Whether it bears on a user's own procedure or, for None, on the tenant's."""
        return not self.user.startswith(ANONYMOUS) if user is None else self.user == user

    def weight(self, priors: ProceduresPriors) -> float:
        if self.watch:  # the model may have read a result that it did not repeat
            is_sure = self.success or not any("unused" in fates for fates in self.watch.early)
        else:
            is_sure = "success" in self.facts or bool(self._heard)
        return 1.0 if is_sure else priors.unconfirmed

    @cached_property
    def _heard(self) -> set[str]:
        return {data["heard"] for data in self.records.values() if "heard" in data}


class Journal:
    """A tenant's runs. `name_today` follows a goal that has been renamed."""

    def __init__(self, name_today: Callable[[str], str]) -> None:
        self.runs: dict[str, Run] = {}
        self._name_today = name_today
        self._named: dict[str | None, dict[str, Run]] = {}
        self._lock = threading.Lock()
        self.nbytes = 0

    def add(self, records: Iterable[Record]) -> Journal:
        with self._lock:
            for record in records:
                before = self.run(record.data["run"], record.user)
                self._named.get(self.name_of(before), {}).pop(before.id, None)
                self.runs[before.id] = run = before.with_record(record)
                self._named.setdefault(self.name_of(run), {})[run.id] = run
                self.nbytes += RECORD_BYTES * (record.key not in before.records)
        return self

    def run(self, id: str, user: str) -> Run:
        return self.runs.get(id) or Run(id, user)

    def name_of(self, run: Run) -> str | None:
        return run.name and self._name_today(run.name)

    def of(self, name: str, updated: Iterable[Run] = ()) -> list[Run]:
        """A name's runs, the oldest first, with those that are about to be stored in their new form."""
        with self._lock:
            runs = dict(self._named.get(name, {}))
        for run in updated:
            runs.pop(run.id, None)
            runs |= {run.id: run} if self.name_of(run) == name else {}
        return sorted(runs.values(), key=attrgetter("at"))

    def surplus(self) -> list[Run]:
        """What to drop where there are too many runs: the oldest of the busiest users go first."""
        with self._lock:
            crowded = [list(named.values()) for named in self._named.values() if len(named) > 2 * RUNS_KEPT]
        dropped = []
        for runs in crowded:
            later, ranked = Counter[str](), []
            for run in sorted(runs, key=attrgetter("at"), reverse=True):
                ranked.append((later[run.user or run.id], run))
                later[run.user or run.id] += 1
            dropped += [run for _, run in sorted(ranked, key=itemgetter(0))[RUNS_KEPT:]]
        return dropped


def evidence(runs: Sequence[Run], user: str | None, since: float = -1.0) -> list[Run]:
    """For one user all of their runs. For the tenant each known user's latest, and all of the owner's."""
    runs = [run for run in runs if run.at > since and run.counts_for(user)]
    latest = {run.user: run for run in runs}
    return [run for run in runs if user or not run.user or latest[run.user] is run]


def reliability(runs: Sequence[Run], priors: ProceduresPriors) -> float:
    """The chance that the next run succeeds: the mean of Beta counts in which old runs fade."""
    successes = failures = 0.0
    for run in runs[-JUDGED_RUNS:]:
        successes = priors.recency * successes + run.weight(priors) * bool(run.success)
        failures = priors.recency * failures + run.weight(priors) * (not run.success)
    return (1 + successes) / (2 + successes + failures)
