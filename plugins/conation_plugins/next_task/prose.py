"""Decisions, rules and events in a supervisor's words, for the report and the commands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from conation_plugins.next_task.records import Audit, Event, Progress, Summary, TaskDecision
from conation_plugins.next_task.settings import SafetyRules
from conation_plugins.next_task.wording import counted, spoken

RULES = {
    "suicidal_ideation": "the flag for suicidal ideation",
    "stopping_flag": "a grave or unknown flag",
    "crisis": "the crisis flag",
    "low_rmssd": "very low heart-rate variability",
    "low_precision": "low readiness",
    "refusals": "a run of refusals",
    "contraindication": "a contraindication",
    "time": "the time available",
    "supervisor": "a supervisor's cap or veto",
}
STATUSES = {"rest": "rest", "nothing_admissible": "no suitable task", "crisis_protocol": "crisis protocol"}
_OUTCOMES = {
    "correct": "right",
    "partial": "partly right",
    "incorrect": "wrong",
    "refused": "passed on",
    "open": "unanswered",
}
_EVENTS = {
    "flags": "Flags changed",
    "profile": "Profile changed",
    "mark": "Pattern marked",
    "amendment": "Outcome amended",
    "rules": "Rules changed",
    "fit": "Tasks fitted",
}
_NAMES = ("raised", "cleared", "grave_flags")
_FIELDS = {
    "min_rmssd_ms": "lowest RMSSD in milliseconds",
    "baseline_rmssd_ms": "resting RMSSD in milliseconds",
    "hrv_hours": "hours that a reading holds",
    "low_precision": "lowest readiness without a cap",
}


def listed(items: Iterable[str]) -> str:
    *first, last = [*items] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def _value(value: Any) -> str:
    if isinstance(value, dict):
        if value.keys() == {"from", "to"}:
            return f"from {_value(value['from'])} to {_value(value['to'])}"
        return listed(f"{spoken(name)} {_value(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        return listed(map(_value, value)) or "none"
    if isinstance(value, bool) or value is None:
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def event(happened: Event) -> str:
    details = [
        f"{_FIELDS.get(name, spoken(name))} {spoken(_value(value)) if name in _NAMES else _value(value)}"
        for name, value in happened.details.items()
        if value not in (None, []) and name != "decision"
    ]
    by = f" by {happened.by}" if happened.by else ""
    return f"{_EVENTS[happened.kind]}{by}: {'; '.join(details).rstrip('.')}."


def rules(held: SafetyRules) -> list[str]:
    cap = "the middle level" if held.difficulty_cap is None else f"level {held.difficulty_cap:g}"
    grave = ", ".join(map(spoken, held.grave_flags)) or "suicidal ideation"
    return [
        f"When RMSSD is under {held.min_rmssd_ms:g} milliseconds, only calming tasks are given.",
        f"A reading holds for {held.hrv_hours:g} hours.",
        f"When readiness is under {held.low_precision:.0%}, no task above {cap} is given.",
        f"After {counted(held.refusals, 'refusal')} in a row, tasks are easier until one is tried, "
        f"or for {held.refusal_hours:g} hours.",
        f"A flag stops all tasks if it is unknown, or if its name holds any of: {grave}.",
        f"A learner in crisis is told: {held.crisis_protocol}",
    ]


def audit(found: Audit) -> list[str]:
    """The verdict comes first."""
    return [
        f"The audit found {counted(len(found.violations), 'violation')} in {counted(found.decisions, 'decision')}.",
        *(
            f"{each.learner} was given {each.task} in spite of {RULES[each.rule]}, in decision {each.decision}."
            for each in found.violations
        ),
        *(
            f"{RULES[rule].capitalize()} limited {counted(count, 'decision')}."
            for rule, count in found.rules_in_force.items()
        ),
        *(
            f"{counted(count, 'decision')} ended in: {STATUSES[status]}."
            for status, count in found.statuses.items()
            if status != "task"
        ),
    ]


def limits(progress: Progress) -> list[str]:
    """What stands on a learner's record and bears on their tasks."""
    due = [spoken(name) for name, axis in progress.axes.items() if axis.review_due]
    found = {
        f"Flags: {', '.join(map(spoken, progress.flags))}.": progress.flags,
        f"A supervisor has capped their tasks at level {progress.difficulty_cap or 0:g}.": progress.difficulty_cap
        is not None,
        f"A supervisor has assigned {listed(progress.assigned)}.": progress.assigned,
        f"A supervisor has vetoed {listed(progress.vetoed)}.": progress.vetoed,
        f"A review of {listed(due)} is due.": due,
    }
    return [sentence for sentence, holds in found.items() if holds]


def levels(progress: Progress) -> dict[str, str]:
    total = sum(axis.goal_weight for axis in progress.axes.values())
    return {
        name: f"Level {axis.level:.1f}, give or take {axis.spread:.1f}, after {counted(axis.attempts, 'answer')}. "
        f"It is {axis.goal_weight / total:.0%} of the goal."
        for name, axis in progress.axes.items()
        if axis.attempts or axis.goal_weight
    }


def overview(summary: Summary) -> str:
    name, given = summary.progress.learner, sum(summary.outcomes.values())
    went = listed(
        f"{count:,} {word}" for outcome, word in _OUTCOMES.items() if (count := summary.outcomes.get(outcome))
    )
    said = [
        f"{name} has been given {counted(given, 'task')}: {went}."
        if given
        else f"{name} has had no task yet."
    ]
    tried = {spoken(name): axis.level for name, axis in summary.progress.axes.items() if axis.attempts}
    if tried:
        best, *others = sorted(tried, key=tried.__getitem__, reverse=True)
        weakest = f", and weakest in {others[-1]}, at level {tried[others[-1]]:.1f}" if others else ""
        said.append(f"They are strongest in {best}, at level {tried[best]:.1f}{weakest}.")
    if summary.decisions and (last := summary.decisions[-1]).task is None:
        said.append(f"Their last decision ended in: {STATUSES[last.status]}.")
    return " ".join([*said, *limits(summary.progress), audit(summary.audit)[0]])


def grounds(decision: TaskDecision) -> list[str]:
    """Why a decision went as it did."""
    now = decision.conditions
    source = "heart-rate variability" if now.source == "hrv" else "load and distress"
    return [
        *(f"The flag {flag} stops all tasks until a supervisor clears it." for flag in now.stopping_flags),
        f"Readiness is {now.precision:.0%}, going by {source}. The rules allow {counted(decision.admissible, 'task')}.",
        *(
            f"{RULES[rule].capitalize()} rules out {counted(count, 'task')}."
            for rule, count in decision.forbidden.items()
        ),
    ]
