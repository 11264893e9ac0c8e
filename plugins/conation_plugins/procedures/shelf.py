"""What decisions read: the stored procedures, and the routines that may be worth storing."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from conation.plugin import Record
from conation_plugins.procedures.journal import Ripeness
from conation_plugins.procedures.procedure import Procedure

RULE_BYTES = 1000


class Stored(NamedTuple):
    procedure: Procedure
    since: float
    """Runs that began by this time were left out, as they led to a retirement."""
    at: float
    """When the latest run that it was mined from began."""
    runs: int
    """How many it was mined from."""
    for_goal: bool

    def record(self) -> Record:
        data = self._asdict() | {"procedure": self.procedure.model_dump(mode="json")}
        return Record(f"procedure:{self.procedure.name}", data)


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
                shelf.stored[name] = Stored(
                    **data | {"procedure": Procedure.model_validate(data["procedure"])}
                )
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
