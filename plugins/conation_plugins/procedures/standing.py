"""What the journal's runs say of a routine: whether to store it, revise it or retire it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Annotated

from pydantic import Field

from conation.plugin import Record, Settings
from conation_plugins.procedures.journal import Entry, Ripeness, as_runs, evidence, failing, ripeness
from conation_plugins.procedures.mining import QUORUM, mine
from conation_plugins.procedures.shelf import Retirement, Routine, Shelf, Stored, note

Cost = Annotated[float, Field(ge=0, le=1e6)]


class ProceduresSettings(Settings):
    """`plugins.procedures` in the config. Costs are in questions."""

    saving: Cost = 0.5
    """What following a sound procedure saves, each time."""
    harm: Cost = 1.0
    """What following an unsound one costs, each time."""
    retire_below: float = Field(default=0.5, ge=0, le=1)
    """The recent success rate under which a procedure is retired."""


def judge(
    shelf: Shelf, routine: Routine, entries: Sequence[Entry], run: str, settings: ProceduresSettings
) -> Iterator[Record]:
    """The notes that bring a routine's standing up to date with a run that has just changed."""
    entries, shared = evidence(entries, routine.user), routine.user is None
    retirement = shelf.retired.get(routine)
    if routine in shelf.live or (retirement and retirement.run == run):
        since = shelf.stored[routine].since if routine in shelf.stored else -1.0
        fails = failing([entry for entry in entries if entry.at > since], settings.retire_below, shared)
        if (now := Retirement(entries[-1].at, run) if fails else None) != retirement:
            yield (record := note("retired", routine, now))
            shelf = Shelf.fold(shelf, [record])
    if (ripe := _ripeness(shelf, routine, entries, settings)) != shelf.ripeness(routine):
        yield note("ripe", routine, ripe)


def crystallize(routine: Routine, entries: Sequence[Entry], since: float) -> Stored | None:
    entries = [entry for entry in entries if entry.at > since and routine.user in (None, entry.user)]
    if routine.user is None and len({entry.user for entry in entries if entry.success}) < QUORUM:
        return None
    procedure = mine(routine.name, as_runs(entries), routine.user)
    if procedure.next_action() is None:
        return None
    for_goal = any(entry.turns[0]["goal"] for entry in entries)
    return Stored(procedure=procedure, since=since, at=entries[-1].at, runs=len(entries), for_goal=for_goal)


def _ripeness(
    shelf: Shelf, routine: Routine, entries: Sequence[Entry], settings: ProceduresSettings
) -> Ripeness | None:
    kept = shelf.live.get(routine)
    since, procedure = (kept.at, kept.procedure) if kept else (shelf.cutoff(routine), None)
    ripe = ripeness(entries, since, procedure, routine.user is None)
    # A routine that is expected to do harm cannot win, however cheap storing it is.
    saves = ripe and (1 + ripe.successes) * settings.saving > (1 + ripe.failures) * settings.harm
    return ripe if saves else None
