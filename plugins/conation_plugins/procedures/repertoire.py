"""The stored procedures, and what the journal says of each: whether to store it, revise it or retire it."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import yaml

from conation.plugin import Record
from conation.voting.shares import QUORUM
from conation_plugins.procedures.journal import JUDGED_RUNS, MIN_SEEN, RUNS_KEPT, Run, evidence, reliability
from conation_plugins.procedures.mining import mine
from conation_plugins.procedures.procedure import Frozen, Procedure
from conation_plugins.procedures.settings import ProceduresSettings

PROCEDURE_BYTES = 20_000
KINDS = ("procedure", "retired", "ripe")


class Slot(NamedTuple):
    """A procedure's name, and its user or None for the whole tenant."""

    name: str
    user: str | None = None

    def key(self, kind: str) -> str:
        return f"{kind}:{json.dumps(self)}"

    def note(self, kind: str, fact: Ripeness | Retirement | None) -> Record:
        """A record that states a fact or withdraws it. Deleting would make every process rebuild its view."""
        return Record(self.key(kind), fact._asdict() if fact else {}, user=self.user or "")

    @property
    def quorum(self) -> int:
        return QUORUM if self.user is None else MIN_SEEN


class Stored(Frozen):
    """A procedure, and where it came from."""

    procedure: Procedure
    since: float = -1.0
    """Runs that began by this time were left out, as they led to a retirement."""
    at: float = -1.0
    """When the latest run that it was mined from began."""
    runs: int
    """How many it was mined from."""
    served: dict[str, str] | None = None
    """The goals that its tools belonged to, by which a tool that has since been taken away is known."""

    def record(self) -> Record:
        slot = Slot(self.procedure.name, self.procedure.user)
        return Record(slot.key("procedure"), self.model_dump(mode="json"), user=slot.user or "")


class RoutinesFile(Frozen):
    """What `conation learn` writes."""

    routines: list[Stored]
    learned_from: list[str] = []
    """Digests of the conversations, by which `conation compare` leaves them out."""

    def as_yaml(self) -> str:
        """With what each routine does in words at the top."""
        words = [line for kept in self.routines for line in kept.procedure.describe().splitlines()]
        data = yaml.safe_dump(
            self.model_dump(mode="json", exclude_defaults=True), default_flow_style=None, sort_keys=False
        )
        return "".join(f"# {line}\n" for line in words) + data


class Ripeness(NamedTuple):
    """The evidence for storing a procedure, or for revising it."""

    successes: float
    failures: float
    recurrences: float
    """Later runs that it is expected to change."""


class Retirement(NamedTuple):
    at: float
    run: str
    """The run that tipped it, so that later news of that run can undo it."""


@dataclass(frozen=True)
class Repertoire:
    """Each kind of fact has its own record, so that no writer replaces another's with a stale copy."""

    name_today: Callable[[str], str]
    objection: Callable[[Stored], str | None]
    stored: Mapping[Slot, Stored] = field(default_factory=dict)
    retired: Mapping[Slot, Retirement] = field(default_factory=dict)
    ripe: Mapping[str | None, Mapping[str, Ripeness]] = field(default_factory=dict)
    """By user, and then by name."""

    @cached_property
    def live(self) -> dict[str | None, dict[str, Procedure]]:
        """Those that are neither retired nor withheld, by user and then by name."""
        live: dict[str | None, dict[str, Procedure]] = {}
        for slot, kept in self.stored.items():
            if not (self.is_retired(slot) or self.objection(kept)):
                live.setdefault(slot.user, {})[slot.name] = kept.procedure
        return live

    @property
    def nbytes(self) -> int:
        return PROCEDURE_BYTES * len(self.stored) + 500 * len(self.ripe)

    def in_force(self, user: str) -> dict[str, Procedure]:
        """The tenant's procedures, and the user's own for any other name."""
        return self.live.get(user, {}) | self.live.get(None, {})

    def is_live(self, slot: Slot) -> bool:
        return slot.name in self.live.get(slot.user, ())

    def is_retired(self, slot: Slot) -> bool:
        """The tenant's retirement takes users' earlier procedures with it."""
        ended = self.retired.get(Slot(slot.name))
        return slot in self.retired or (ended is not None and self.stored[slot].at <= ended.at)

    def cutoff(self, slot: Slot) -> float:
        """Runs up to a retirement, or that a procedure now withheld came from, show a way that no longer works."""
        ends = [self.retired[one].at for one in (slot, Slot(slot.name)) if one in self.retired]
        if kept := self.stored.get(slot):
            ends.append(kept.at if self.objection(kept) else kept.since)
        return max(ends, default=-1.0)

    def personal(self, name: str) -> list[Slot]:
        """The single users' slots of a name that have any record here."""
        ripe = (Slot(name, user) for user, named in self.ripe.items() if name in named)
        return [one for one in {*self.stored, *self.retired, *ripe} if one.name == name and one.user]

    def with_records(self, records: Iterable[Record]) -> Repertoire:
        stored, retired, ripe = dict(self.stored), dict(self.retired), dict(self.ripe)
        for record in records:
            kind, _, listed = record.key.partition(":")
            (name, user), data = json.loads(listed), dict(record.data)
            slot = Slot(self.name_today(name), user)
            if kind == "procedure":
                stored[slot] = Stored.model_validate(
                    data | {"procedure": data["procedure"] | {"name": slot.name}}
                )
            elif kind == "ripe":
                others = {name: one for name, one in ripe.pop(user, {}).items() if name != slot.name}
                if named := others | ({slot.name: Ripeness(**data)} if data else {}):
                    ripe[user] = named
            elif data:
                retired[slot] = Retirement(**data)
            else:
                retired.pop(slot, None)
        return replace(self, stored=stored, retired=retired, ripe=ripe)

    def judge(
        self, slot: Slot, runs: Sequence[Run], run: str, settings: ProceduresSettings
    ) -> Iterator[Record]:
        """The notes that bring a slot's standing up to date with a run that has just changed."""
        current, retirement = self, self.retired.get(slot)
        if slot in self.stored and (self.is_live(slot) or (retirement and retirement.run == run)):
            kept = self.stored[slot]
            judged = [
                one
                for one in evidence(runs, slot.user, kept.since)
                if one.user and (one.watch.early if one.watch else not kept.procedure.routine)
            ]
            failures = sum(not one.success for one in judged[-JUDGED_RUNS:])
            fails = (
                failures >= slot.quorum - 1 and reliability(judged, settings.priors) < settings.retire_below
            )
            if (now := Retirement(judged[-1].at, run) if fails else None) != retirement:
                yield (record := slot.note("retired", now))
                current = self.with_records([record])
        if (ripe := current._ripeness(slot, runs, settings)) != self.ripe.get(slot.user, {}).get(slot.name):
            yield slot.note("ripe", ripe)

    def _ripeness(self, slot: Slot, runs: Sequence[Run], settings: ProceduresSettings) -> Ripeness | None:
        """Of the runs that the procedure has not seen. What has come up n times is expected n times more."""
        runs = evidence(runs, slot.user, self.cutoff(slot))
        kept = self.stored[slot] if self.is_live(slot) else None
        new = [run for run in runs if run.success is not None and (kept is None or run.at > kept.at)]
        if kept and len(runs) < min(kept.runs, RUNS_KEPT):  # as when it came from a file
            return None
        usual = Counter(run.actions for run in new if run.success).most_common(1)
        alike = [run for run in new if usual and (run.actions == usual[0][0] or not run.success)]
        if (
            not usual
            or usual[0][1] < slot.quorum
            or (kept and [*usual[0][0]] == kept.procedure.steps[:-1] != [])
        ):
            return None
        counts = (
            sum(run.weight(settings.priors) for run in alike if run.success is one) for one in (True, False)
        )
        share = len(alike) / len(runs) if kept else 1.0
        ripe = Ripeness(*counts, recurrences=len(alike) * share**2)  # type: ignore[misc]
        return ripe if ripe.recurrences >= 1 and ripe.successes > ripe.failures else None


def crystallize(slot: Slot, runs: Sequence[Run], since: float) -> Stored | None:
    runs = evidence(runs, slot.user, since)
    if sum(bool(run.success) for run in runs) < slot.quorum:
        return None
    procedure = mine(slot.name, runs, slot.user, slot.quorum)
    if procedure is None:
        return None
    served = {
        tool: goal
        for run in runs
        for data in run.records.values()
        for tool, goal in data.get("served", {}).items()
    }
    return Stored(procedure=procedure, since=since, at=runs[-1].at, runs=len(runs), served=served)
