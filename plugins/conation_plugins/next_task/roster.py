"""Which learners need their supervisor, and why."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import get_args

from conation_plugins.next_task import beliefs, precision
from conation_plugins.next_task.records import Concern, Conditions, Learner, Roster, RosterEntry
from conation_plugins.next_task.settings import CRISIS
from conation_plugins.next_task.setup import Setup
from conation_plugins.next_task.wording import counted, spoken

ABSENT_DAYS = 14
_GRAVEST_FIRST = get_args(Concern.model_fields["kind"].annotation)


def _concerns(setup: Setup, learner: Learner, now: Conditions, days_away: float) -> Iterator[Concern]:
    rules, rest = setup.rules, setup.selector.settings.rest
    if now.stopping_flags:
        yield Concern(
            kind="stopped", text=f"All tasks are stopped for {', '.join(map(spoken, now.stopping_flags))}."
        )
    if CRISIS in now.flags:
        yield Concern(kind="crisis", text="A crisis is flagged.")
    if now.rmssd_ms is not None and now.rmssd_ms < rules.min_rmssd_ms:
        yield Concern(kind="low_rmssd", text=f"Heart-rate variability is very low, at {now.rmssd_ms:.0f} ms.")
    # The stored count, as a rest that was taken does not show that the trouble is over.
    if learner.setbacks >= rest.setbacks / 2 and days_away < ABSENT_DAYS:
        yield Concern(kind="failing", text="Most of their latest tasks went badly.")
    if now.refusals >= rules.refusals:
        yield Concern(kind="refusing", text=f"They passed on {counted(now.refusals, 'task')} in a row.")
    if now.precision < rules.low_precision:
        yield Concern(kind="strained", text=f"Their readiness is low, at {now.precision:.0%}.")
    if others := [flag for flag in now.flags if flag != CRISIS and flag not in now.stopping_flags]:
        yield Concern(kind="flagged", text=f"They are flagged for {', '.join(map(spoken, others))}.")
    if days_away >= ABSENT_DAYS:
        yield Concern(kind="absent", text=f"They have not been seen for {counted(days_away, 'day')}.")


def _entry(setup: Setup, learner: Learner, now: float) -> RosterEntry:
    selector, settings, seen = setup.selector, setup.selector.settings, learner.strain_at
    precision.recover(learner, settings.readiness, now)
    conditions = selector.conditions(learner, setup.rules, now, None)
    retained = beliefs.retention(learner.beliefs, selector.library, settings.fading, now)
    return RosterEntry(
        learner=learner.id,
        concerns=list(_concerns(setup, learner, conditions, (now - seen) / beliefs.DAY if seen else 0)),
        flags=learner.flags,
        readiness=conditions.precision,
        answers=int(sum(track.taken for track in learner.beliefs.tracks.values())),
        reviews_due=[
            axis
            for axis, left in zip(selector.library.axes, retained, strict=True)
            if left < settings.fading.review_below and axis in conditions.goal
        ],
        last_seen=datetime.fromtimestamp(seen, UTC) if seen else None,
    )


def _gravity(entry: RosterEntry) -> tuple[int, int]:
    ranks = [_GRAVEST_FIRST.index(concern.kind) for concern in entry.concerns]
    return min(ranks, default=len(_GRAVEST_FIRST)), -len(ranks)


def draw_up(setup: Setup, learners: Iterable[Learner], now: float, everyone: bool, limit: int) -> Roster:
    entries = sorted((_entry(setup, learner, now) for learner in learners), key=_gravity)
    at_risk = [entry for entry in entries if entry.concerns]
    urgent = sum(entry.concerns[0].kind in ("stopped", "crisis") for entry in at_risk)
    summary = "There are no learners yet."
    if entries:
        need = "needs" if len(at_risk) <= 1 else "need"
        summary = f"Of {counted(len(entries), 'learner')}, {len(at_risk) or 'none'} {need} your attention."
    if urgent:
        summary += f" It is urgent for {urgent:,}."
    listed = entries if everyone else at_risk
    if len(listed) > limit:
        summary += f" The list shows the first {limit:,}."
    return Roster(summary=summary, total=len(entries), at_risk=len(at_risk), learners=listed[:limit])
