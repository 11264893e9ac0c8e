"""What decisions read: the stored procedures, and the routines that may be worth storing."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel

from conation.plugin import Record
from conation_plugins.procedures.advice import Adviser, advice_for_tools
from conation_plugins.procedures.journal import Ripeness
from conation_plugins.procedures.procedure import Procedure
from conation_plugins.procedures.remit import Remit

RULE_BYTES = 1000
KINDS = ("procedure", "retired", "ripe")


class Routine(NamedTuple):
    """What a procedure is for."""

    name: str
    user: str | None = None
    """None for the whole tenant."""

    def key(self, kind: str) -> str:
        return f"{kind}:{json.dumps(self)}"


class StoredProcedure(BaseModel, frozen=True, defer_build=True):
    """A procedure, and where it came from."""

    procedure: Procedure
    since: float
    """Runs that began by this time were left out, as they led to a retirement."""
    at: float
    """When the latest run that it was mined from began."""
    runs: int
    """How many it was mined from."""
    for_goal: bool
    served: dict[str, str] | None = None
    """The goals that its tools belonged to, by which a tool that has since been taken away is known."""

    def record(self) -> Record:
        routine = Routine(self.procedure.name, self.procedure.user)
        return Record(routine.key("procedure"), self.model_dump(mode="json"), user=routine.user or "")

    @cached_property
    def adviser(self) -> Adviser:
        return Adviser(self.procedure)


class RetirementNote(NamedTuple):
    at: float
    run: str
    """The run that tipped it, so that corrected feedback on that run can undo it."""


@dataclass(frozen=True)
class Repertoire:
    """Each kind of fact has its own record, so that no writer replaces another's with a stale copy."""

    remit: Remit
    stored: dict[Routine, StoredProcedure] = field(default_factory=dict)
    retired: dict[Routine, RetirementNote] = field(default_factory=dict)
    ripe: dict[str | None, dict[str, Ripeness]] = field(default_factory=dict)
    """By user, and then by name."""

    @cached_property
    def live(self) -> dict[tuple[str | None, str | None], StoredProcedure]:
        """Those that are neither retired nor withheld."""
        return {
            routine: kept
            for routine, kept in self.stored.items()
            if not (self.is_retired(routine) or self.objection(routine))
        }

    def is_retired(self, routine: Routine) -> bool:
        """The tenant's retirement takes users' earlier procedures with it."""
        ended = self.retired.get(Routine(routine.name))
        return routine in self.retired or (ended is not None and self.stored[routine].at <= ended.at)

    def objection(self, routine: Routine) -> str | None:
        kept = self.stored[routine]
        actions = (rule.do for rule in kept.procedure.rules)
        return self.remit.objection(routine.name if kept.for_goal else None, actions, kept.served)

    def keys(self, routine: Routine, kinds: Iterable[str] = KINDS) -> list[str]:
        """Of a routine's records, under every name that it has had."""
        names = self.remit.names_of(routine.name)
        return [Routine(name, routine.user).key(kind) for kind in kinds for name in names]

    def offered(self, name: str | None, user: str) -> StoredProcedure | None:
        """The tenant's procedure, or else the user's own."""
        return self.live.get((name, None)) or self.live.get((name, user))

    def in_force(self, user: str) -> list[StoredProcedure]:
        names = sorted({routine.name for routine in self.stored})
        return [kept for name in names if (kept := self.offered(name, user))]

    def advice_without_goal(self, user: str) -> str | None:
        whose = user if user in self._users else ""
        if whose not in self._advice:
            self._advice[whose] = advice_for_tools(
                [k.procedure for k in self.in_force(whose) if not k.for_goal]
            )
        return self._advice[whose]

    def cutoff(self, routine: Routine) -> float:
        """Runs up to a retirement show the way that stopped working."""
        ends = [self.retired[one].at for one in (routine, Routine(routine.name)) if one in self.retired]
        return max([*ends, self.stored[routine].since if routine in self.stored else -1.0])

    def ripeness(self, routine: Routine) -> Ripeness | None:
        return self.ripe.get(routine.user, {}).get(routine.name)

    def personal(self, name: str) -> list[Routine]:
        """The single users' routines of a name that have any record here."""
        ripe = (Routine(name, user) for user, named in self.ripe.items() if name in named)
        return [one for one in {*self.stored, *self.retired, *ripe} if one.name == name and one.user]

    @cached_property
    def _users(self) -> frozenset[str | None]:
        return frozenset(routine.user for routine in self.stored)

    @cached_property
    def _advice(self) -> dict[str, str | None]:
        return {}

    @property
    def nbytes(self) -> int:
        return RULE_BYTES * (
            len(self.ripe) + sum(len(kept.procedure.rules) + 1 for kept in self.stored.values())
        )

    def with_records(self, records: Iterable[Record]) -> Repertoire:
        repertoire = Repertoire(self.remit, dict(self.stored), dict(self.retired), dict(self.ripe))
        for record in records:
            kind, _, listed = record.key.partition(":")
            (name, user), data = json.loads(listed), dict(record.data)
            routine = Routine(self.remit.name_today(name), user)
            if kind == "procedure":
                data["procedure"] = {**data["procedure"], "name": routine.name}
                repertoire.stored[routine] = StoredProcedure.model_validate(data)
            elif kind == "ripe":
                others = {
                    n: ripe for n, ripe in repertoire.ripe.pop(routine.user, {}).items() if n != routine.name
                }
                if named := others | ({routine.name: Ripeness(**data)} if data else {}):
                    repertoire.ripe[routine.user] = named
            elif data:
                repertoire.retired[routine] = RetirementNote(**data)
            else:
                repertoire.retired.pop(routine, None)
        return repertoire


def note(kind: str, routine: Routine, fact: Ripeness | RetirementNote | None) -> Record:
    """A record that states a fact or withdraws it. Deleting would make every process rebuild its view."""
    return Record(routine.key(kind), fact._asdict() if fact else {}, user=routine.user or "")
