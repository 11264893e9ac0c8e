"""Why the agent hands off, and what a colleague needs to carry on."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

from conation.config import Goal
from conation.decision import HandedTask, HandoffReason, Handover, LoggedDecision
from conation.dialogue import Task
from conation.plugin.turn import Turn

REASONS = {
    "person": "The user asked for a person.",
    "emergency": "Somebody's life or safety may be in danger.",
    "transferred": "The conversation was passed to a person.",
    "out_of_scope": "The request is not one that the agent can serve.",
    "failing": "The agent could not help.",
    "forbidden": "The agent may not answer this.",
}
MAX_QUOTED, MAX_LISTED = 300, 20
_WORD = re.compile(r"#?\w+(?:[-./@+]\w+)*")


def reason_for(turn: Turn, was_refused: bool) -> HandoffReason:
    beliefs, task, reading, costs = turn.beliefs, turn.dialogue.task, turn.reading, turn.preferences.costs
    if reading and reading.emergency * costs.of_emergency > (1 - reading.emergency) * costs.handoff:
        return "emergency"
    if reading and reading.person > 0.5:
        return "person"
    if was_refused:
        return "forbidden"
    has_struggled = task and (task.failures or task.answers or task.asked or turn.dialogue.no_questions)
    if (has_struggled and beliefs.none < 0.5) or (reading and reading.refuses > 0.5):
        return "failing"
    if turn.defers and task and task.failures > 1:
        return "failing"
    servable = max([*beliefs.goals.values(), beliefs.knowledge])
    return "failing" if servable > 0.9 else "out_of_scope"


def hand_over(
    turn: Turn, reason: HandoffReason, catalog: Mapping[str, Goal], log: Sequence[LoggedDecision]
) -> Handover:
    """From the dialogue as it stood before the hand-off closed anything, and the conversation's `log`."""
    dialogue, text = turn.handed_over or turn.dialogue, turn.observation.text
    listed = [
        *(("active", task) for task in [dialogue.active] if task),
        *(("pending", task) for task in dialogue.pending),
        *(("closed" if task.closed else "set_aside", task) for task in dialogue.set_aside),
    ]
    calls = [tool for logged in log if logged.report for tool in logged.report.tools][-MAX_LISTED:]
    tried = [
        f"called {c.name}, which {'worked' if c.success else 'failed'}" + f" ({c.outcome})" * bool(c.outcome)
        for c in calls
    ]
    tasks = []
    for status, task in listed:
        goal = task.goal or (task.belief.best[0] if task.belief.best[1] > 0.5 else None)
        if goal is not None or task.answers or status == "active":
            failures = min(round(task.failures), task.answers)
            tasks.append(HandedTask(goal=goal, status=status, answers=task.answers, failures=failures))
            tried += _tried(task, goal)
    titles = dict.fromkeys(
        catalog[task.goal].label if task.goal in catalog else task.goal
        for task in tasks
        if task.goal and task.status != "closed"
    )
    said = [one for one in (*(logged.decision.message for logged in log), text) if one]
    ids = list(dict.fromkeys(word for one in said for word in _WORD.findall(one) if _identifies(word)))[
        -MAX_LISTED:
    ]
    sentences = [REASONS[reason]]
    if turn.request:
        sentences.append(f'They wrote: "{turn.request[:MAX_QUOTED]}"')
    if said and said[-1] != turn.request:
        sentences.append(f'Then: "{said[-1][:MAX_QUOTED]}"')
    if titles:
        sentences.append(f"Topics: {'; '.join(titles)}.")
    if ids:
        sentences.append(f"They gave: {', '.join(ids)}.")
    if tried:
        sentences.append(f"The agent {'; '.join(tried)}.")
    return Handover(
        reason=reason, tasks=tasks, tried=tried, ids=ids, tools=calls, summary=" ".join(sentences)
    )


def _identifies(word: str) -> bool:
    """Whether a word has the shape of a reference, a number of some length or an email address."""
    is_code = word.isupper() and len(word) == 6 and sum(map(word.count, "AEIOU")) < 2
    return 4 <= len(word) <= 80 and (is_code or "@" in word or any(map(str.isdigit, word)))


def _tried(task: Task, goal: str | None) -> list[str]:
    about = f" to {goal}" if goal else ""
    failed = [f"gave an answer{about}, which did not help"] if task.answers and task.failures >= 0.5 else []
    return [*failed, *(f"asked about {' or '.join(options)}" for options in task.asked if options)]
