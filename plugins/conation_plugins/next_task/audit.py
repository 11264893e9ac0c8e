"""Checks recorded decisions against the rules that held when they were made."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable

from conation.plugin import Collection
from conation.store import Store
from conation_plugins.next_task.decisions import TaskDecision
from conation_plugins.next_task.learner import Data
from conation_plugins.next_task.ledger import NOTES, Event, read_all
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.safety import forbidden
from conation_plugins.next_task.selector import situation_of
from conation_plugins.next_task.settings import SafetyRules

MAX_LISTED, MAX_EVENTS = 100, 1000


class Violation(Data):
    decision: str
    learner: str
    task: str
    rule: str


class Audit(Data):
    """The recorded decisions, checked again against the rules that held when each was made."""

    decisions: int
    statuses: dict[str, int]
    rules_in_force: dict[str, int]
    """How many decisions each rule restricted."""
    violations: list[Violation]
    without_a_task: list[TaskDecision]
    """The latest hundred."""
    events: list[Event]
    rules: SafetyRules
    """As they are now."""


def _violations(decision: TaskDecision, libraries: dict[str, TaskLibrary]) -> list[Violation]:
    """The task is taken as it was recorded, since the library may have been edited since."""
    if (task := decision.task) is None:
        return []
    axes = sorted({*task.axes, *decision.conditions.goal})
    if (key := f"{axes}{task.model_dump_json()}") not in libraries:
        levels = [task.difficulty_on(axis) for axis in task.axes]
        libraries[key] = TaskLibrary([task], axes, (min(levels) - 1, max(levels) + 1))
    masks = forbidden(libraries[key], decision.rules, situation_of(libraries[key], decision.conditions))
    return [
        Violation(decision=decision.id, learner=decision.learner, task=task.id, rule=rule.value)
        for rule, mask in masks.items()
        if mask.any()
    ]


def check_decisions(
    store: Store, tenant: str, logs: Iterable[tuple[str, list[TaskDecision]]], rules: SafetyRules
) -> Audit:
    """`logs` gives each learner with their decisions."""
    statuses, in_force = Counter[str](), Counter[str]()
    libraries: dict[str, TaskLibrary] = {}
    violations: list[Violation] = []
    without: list[TaskDecision] = []
    events = read_all(store, Collection(NOTES, tenant), Event, MAX_EVENTS)
    for user, decisions in logs:
        for decision in decisions:
            statuses[decision.status] += 1
            in_force.update(decision.forbidden.keys())
            violations += _violations(decision, libraries)
            without += [decision] * (decision.task is None)
        without = sorted(without, key=lambda made: made.at)[-MAX_LISTED:]
        events += read_all(store, Collection(NOTES, tenant, user), Event, MAX_EVENTS)
    return Audit(
        decisions=statuses.total(),
        statuses=statuses,
        rules_in_force=in_force,
        violations=violations,
        without_a_task=without,
        events=sorted(events, key=lambda event: event.at)[-MAX_EVENTS:],
        rules=rules,
    )
