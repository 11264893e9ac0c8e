"""What the journal's runs say of a routine: whether to store it, revise it or retire it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from conation.plugin import Record
from conation_plugins.procedures.journal import JournalledRun, Ripeness, as_runs, evidence, failing, ripeness
from conation_plugins.procedures.mining import QUORUM, mine
from conation_plugins.procedures.repertoire import Repertoire, RetirementNote, Routine, StoredProcedure, note
from conation_plugins.procedures.settings import ProceduresSettings


def judge(
    repertoire: Repertoire,
    routine: Routine,
    entries: Sequence[JournalledRun],
    run: str,
    settings: ProceduresSettings,
) -> Iterator[Record]:
    """The notes that bring a routine's standing up to date with a run that has just changed."""
    entries, shared = evidence(entries, routine.user), routine.user is None
    retirement = repertoire.retired.get(routine)
    if entries and (routine in repertoire.live or (retirement and retirement.run == run)):
        since = repertoire.stored[routine].since if routine in repertoire.stored else -1.0
        fails = failing(
            [entry for entry in entries if entry.at > since], settings.retire_below, shared, settings.priors
        )
        if (now := RetirementNote(entries[-1].at, run) if fails else None) != retirement:
            yield (record := note("retired", routine, now))
            repertoire = repertoire.with_records([record])
    if (ripe := _ripeness(repertoire, routine, entries, settings)) != repertoire.ripeness(routine):
        yield note("ripe", routine, ripe)


def crystallize(routine: Routine, entries: Sequence[JournalledRun], since: float) -> StoredProcedure | None:
    entries = [entry for entry in entries if entry.at > since and entry.counts_for(routine.user)]
    if routine.user is None and len({entry.user for entry in entries if entry.success}) < QUORUM:
        return None
    procedure = mine(routine.name, as_runs(entries), routine.user)
    if procedure.next_action() is None:
        return None
    return StoredProcedure(
        procedure=procedure,
        since=since,
        at=entries[-1].at,
        runs=len(entries),
        for_goal=any(entry.goal for entry in entries),
        served={tool: goal for entry in entries for tool, goal in (entry.served or {}).items()},
    )


def _ripeness(
    repertoire: Repertoire, routine: Routine, entries: Sequence[JournalledRun], settings: ProceduresSettings
) -> Ripeness | None:
    kept = repertoire.live.get(routine)
    since, procedure = (kept.at, kept.procedure) if kept else (repertoire.cutoff(routine), None)
    ripe = ripeness(entries, since, procedure, routine.user is None, settings.priors)
    # A routine that is expected to do harm cannot win, however cheap storing it is.
    saves = ripe and (1 + ripe.successes) * settings.saving > (1 + ripe.failures) * settings.harm
    return ripe if saves else None
