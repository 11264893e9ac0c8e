"""What decisions read: the stored procedures, and the routines that may be worth storing."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from pydantic import BaseModel

from conation.plugin import Guidance, Record
from conation_plugins.procedures.advice import Adviser, advice_for_tools
from conation_plugins.procedures.journal import Ripeness
from conation_plugins.procedures.procedure import Procedure

RULE_BYTES = 1000


class Stored(BaseModel, frozen=True, defer_build=True):
    """A procedure, and where it came from."""

    procedure: Procedure
    since: float
    """Runs that began by this time were left out, as they led to a retirement."""
    at: float
    """When the latest run that it was mined from began."""
    runs: int
    """How many it was mined from."""
    for_goal: bool

    def record(self) -> Record:
        return Record(f"procedure:{self.procedure.name}", self.model_dump(mode="json"))

    @cached_property
    def adviser(self) -> Adviser:
        return Adviser(self.procedure)


class Retirement(NamedTuple):
    at: float
    run: str
    """The run that tipped it, so that corrected feedback on that run can undo it."""


@dataclass(frozen=True)
class Shelf:
    """Each kind of fact has its own record, so that no writer replaces another's with a stale copy."""

    stored: dict[str, Stored] = field(default_factory=dict)
    retired: dict[str, Retirement] = field(default_factory=dict)
    ripe: dict[str, Ripeness] = field(default_factory=dict)
    live: dict[str, Stored] = field(default_factory=dict)
    """Those that are stored and not retired."""

    @cached_property
    def advice_without_goal(self) -> Guidance | None:
        return advice_for_tools([kept.procedure for kept in self.live.values() if not kept.for_goal])

    @property
    def nbytes(self) -> int:
        return RULE_BYTES * (
            len(self.ripe) + sum(len(kept.procedure.rules) + 1 for kept in self.stored.values())
        )

    @staticmethod
    def fold(old: Shelf | None, records: list[Record]) -> Shelf:
        shelf = Shelf(dict(old.stored), dict(old.retired), dict(old.ripe)) if old else Shelf()
        for record in records:
            kind, _, name = record.key.partition(":")
            data = dict(record.data)
            if kind == "procedure":
                shelf.stored[name] = Stored.model_validate(data)
            elif not data:
                (shelf.ripe if kind == "ripe" else shelf.retired).pop(name, None)
            elif kind == "ripe":
                shelf.ripe[name] = Ripeness(**data)
            else:
                shelf.retired[name] = Retirement(**data)
        shelf.live.update({name: kept for name, kept in shelf.stored.items() if name not in shelf.retired})
        return shelf


def note(kind: str, name: str, fact: Ripeness | Retirement | None) -> Record:
    """A record that states a fact or withdraws it. Deleting would make every process rebuild its view."""
    return Record(f"{kind}:{name}", fact._asdict() if fact else {})
