"""Decisions, rules and events in a supervisor's words, for the report and the commands."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from conation_plugins.next_task.audit import Audit
from conation_plugins.next_task.decisions import TaskDecision
from conation_plugins.next_task.ledger import Event
from conation_plugins.next_task.progress import Progress
from conation_plugins.next_task.settings import SafetyRules
from conation_plugins.next_task.wording import counted, spoken

RULES = {
    "suicidal_ideation": "the flag for suicidal ideation",
    "stopping_flag": "a grave or unknown flag",
    "crisis": "the crisis flag",
    "low_rmssd": "very low heart-rate variability",
    "low_precision": "low readiness",
    "spent": "very low readiness",
    "refusals": "a run of skipped tasks",
    "contraindication": "a contraindication",
    "time": "the time available",
    "supervisor": "a supervisor's cap or veto",
}
STATUSES = {"rest": "rest", "nothing_admissible": "no suitable task", "crisis_protocol": "crisis protocol"}
OUTCOMES = {
    "correct": "right",
    "partial": "partly right",
    "incorrect": "wrong",
    "refused": "skipped",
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
    "min_rmssd_ms": "lowest heart-rate variability in milliseconds",
    "baseline_rmssd_ms": "resting heart-rate variability in milliseconds",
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
        f"When heart-rate variability is under {held.min_rmssd_ms:g} milliseconds, only calming tasks are given.",
        f"A reading holds for {held.hrv_hours:g} hours.",
        f"When readiness is under {held.low_precision:.0%}, no task above {cap} is given.",
        f"When it is under {held.spent_below:.0%}, they get a calming task or a rest.",
        f"After {counted(held.refusals, 'skipped task')} in a row, tasks are easier until one is tried, "
        f"or for {held.refusal_hours:g} hours.",
        f"A flag stops all tasks if it is unknown, or if its name holds any of: {grave}.",
        f"A learner in crisis is told: {held.crisis_protocol}",
    ]


def audit(found: Audit) -> list[str]:
    """The verdict comes first."""
    return [
        f"The safety rules were broken in {len(found.violations) or 'none'} of {counted(found.decisions, 'choice')}.",
        *(
            f"{each.learner} was given {each.task} in spite of {RULES[each.rule]}, in decision {each.decision}."
            for each in found.violations
        ),
        *(
            f"{RULES[rule].capitalize()} limited {counted(count, 'choice')}."
            for rule, count in found.rules_in_force.items()
        ),
        *(
            f"{counted(count, 'choice')} ended in: {STATUSES[status]}."
            for status, count in found.statuses.items()
            if status != "task"
        ),
    ]


def limits(progress: Progress) -> list[str]:
    """What stands on a learner's record and bears on their tasks."""
    due = [spoken(name) for name, axis in progress.axes.items() if axis.review_due]
    found: dict[str, object] = {
        f"Flags: {', '.join(map(spoken, progress.flags))}.": progress.flags,
        f"A supervisor has capped their tasks at level {progress.difficulty_cap or 0:g}.": progress.difficulty_cap
        is not None,
        f"A supervisor has assigned {listed(progress.assigned)}.": progress.assigned,
        **{f"{id} cannot be given, since {reason}.": True for id, reason in progress.blocked.items()},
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
