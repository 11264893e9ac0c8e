"""Which learners need their supervisor, and why."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from typing import Literal, get_args

from conation_plugins.next_task import beliefs, precision
from conation_plugins.next_task.decisions import Conditions
from conation_plugins.next_task.learner import Data, Learner
from conation_plugins.next_task.settings import (
    CRISIS,
    SafetyRules,
)
from conation_plugins.next_task.setup import Setup
from conation_plugins.next_task.wording import counted, spoken

ABSENT_DAYS, DAYS_TO_START = 14, 3
LATEST = 12
"""The outcomes by which a learner is judged to be failing."""


class Concern(Data):
    kind: Literal["stopped", "crisis", "low_rmssd", "failing", "refusing", "strained", "flagged", "absent"]
    text: str


class RosterEntry(Data):
    learner: str
    concerns: list[Concern]
    """The gravest first."""
    flags: list[str]
    readiness: float
    answers: int
    reviews_due: list[str]
    last_seen: datetime | None
    """When they last answered or skipped a task."""


class Roster(Data):
    """A tenant's learners, those most at risk first."""

    summary: str
    total: int
    at_risk: int
    learners: list[RosterEntry]


_GRAVEST_FIRST = get_args(Concern.model_fields["kind"].annotation)


def _concerns(rules: SafetyRules, learner: Learner, now: Conditions, days_away: float) -> Iterator[Concern]:
    if now.stopping_flags:
        yield Concern(
            kind="stopped", text=f"All tasks are stopped for {', '.join(map(spoken, now.stopping_flags))}."
        )
    if CRISIS in now.flags:
        yield Concern(kind="crisis", text="A crisis is flagged.")
    if now.rmssd_ms is not None and now.rmssd_ms < rules.min_rmssd_ms:
        yield Concern(kind="low_rmssd", text=f"Heart-rate variability is very low, at {now.rmssd_ms:.0f} ms.")
    grades = [each.grade for each in learner.occasions[-LATEST:]]
    # Tasks are set for even odds, so this is two standard deviations worse than expected.
    if grades and sum(grades) <= len(grades) / 2 - len(grades) ** 0.5:
        badly = sum(grade < 0.5 for grade in grades)
        yield Concern(kind="failing", text=f"{badly} of their last {len(grades)} tasks went badly.")
    if now.refusals >= rules.refusals:
        yield Concern(kind="refusing", text=f"They skipped {counted(now.refusals, 'task')} in a row.")
    if now.precision < rules.low_precision:
        yield Concern(kind="strained", text=f"Their readiness is low, at {now.precision:.0%}.")
    if others := [flag for flag in now.flags if flag != CRISIS and flag not in now.stopping_flags]:
        yield Concern(kind="flagged", text=f"They are flagged for {', '.join(map(spoken, others))}.")
    if not learner.answered_at and days_away >= DAYS_TO_START:
        yield Concern(kind="absent", text="They have not started.")
    elif days_away >= ABSENT_DAYS:
        yield Concern(kind="absent", text=f"They have not practised for {counted(days_away, 'day')}.")


def entry_of(setup: Setup, learner: Learner, now: float) -> RosterEntry:
    selector, settings, seen = setup.selector, setup.selector.settings, learner.answered_at
    precision.recover(learner, now)
    conditions = selector.conditions(learner, setup.rules, now, None)
    retained = beliefs.retention(learner.beliefs, selector.library, settings.fading, now)
    return RosterEntry(
        learner=learner.id,
        concerns=list(
            _concerns(setup.rules, learner, conditions, (now - (seen or learner.joined_at)) / beliefs.DAY)
        ),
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
    entries = sorted((entry_of(setup, learner, now) for learner in learners), key=_gravity)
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
