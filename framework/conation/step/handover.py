"""Why the agent hands off, and what a colleague needs to carry on."""

from __future__ import annotations

from collections.abc import Mapping

from conation.config import Goal
from conation.decision import HandedTask, HandoffReason, Handover
from conation.dialogue import Task
from conation.plugin.turn import Turn

REASONS = {
    "person": "The user asked for a person.",
    "out_of_scope": "The request is not one that the agent can serve.",
    "failing": "The agent could not help.",
    "forbidden": "The agent may not answer this.",
}
MAX_QUOTED = 300


def reason_for(turn: Turn, was_refused: bool) -> HandoffReason:
    beliefs, task, reading = turn.beliefs, turn.dialogue.task, turn.reading
    if reading and reading.person > 0.5:
        return "person"
    if was_refused:
        return "forbidden"
    has_struggled = task and (task.failures or task.answers or task.asked or turn.dialogue.no_questions)
    if (has_struggled and beliefs.none < 0.5) or (reading and reading.refuses > 0.5):
        return "failing"
    servable = max([*beliefs.goals.values(), beliefs.knowledge])
    return "failing" if servable > 0.9 else "out_of_scope"


def hand_over(turn: Turn, reason: HandoffReason, catalog: Mapping[str, Goal]) -> Handover:
    """From the dialogue as it stood before the hand-off closed anything."""
    dialogue = turn.dialogue
    listed = [
        *(("active", task) for task in [dialogue.active] if task),
        *(("pending", task) for task in dialogue.pending),
        *(("closed" if task.closed else "set_aside", task) for task in dialogue.set_aside),
    ]
    tasks, tried = [], []
    for status, task in listed:
        goal = task.goal or (task.belief.best[0] if task.belief.best[1] > 0.5 else None)
        if goal is None and not task.answers and status != "active":
            continue
        tasks.append(
            HandedTask(
                goal=goal,
                status=status,
                answers=task.answers,
                failures=min(round(task.failures), task.answers),
            )
        )
        tried += _tried(task, goal)
    titles = dict.fromkeys(
        catalog[task.goal].label if task.goal in catalog else task.goal
        for task in tasks
        if task.goal and task.status != "closed"
    )
    sentences = [REASONS[reason]]
    if turn.request:
        sentences.append(f'They wrote: "{turn.request[:MAX_QUOTED]}"')
    if (text := turn.observation.text) and text != turn.request:
        sentences.append(f'Then: "{text[:MAX_QUOTED]}"')
    if titles:
        sentences.append(f"Topics: {'; '.join(titles)}.")
    if tried:
        sentences.append(f"The agent {', then '.join(tried)}.")
    return Handover(reason=reason, tasks=tasks, tried=tried, summary=" ".join(sentences))


def _tried(task: Task, goal: str | None) -> list[str]:
    tried = []
    if task.answers:
        times = {1: "once", 2: "twice"}.get(task.answers, f"{task.answers} times")
        outcome = ", which did not help" if task.failures >= 0.5 else ""
        tried.append(f"answered {goal or 'from its knowledge'} {times}{outcome}")
    return [*tried, *(f"asked about {' or '.join(options)}" for options in task.asked if options)]
