"""What a report, feedback or the user's next message adds to the journal. A run is one task of the dialogue."""

from __future__ import annotations

import re
from collections.abc import Sequence

from conation.decision import Feedback, Report
from conation.plugin import Decision, Record, Task, Turn
from conation_plugins.procedures.procedure import FINISH, SEARCH, Step
from conation_plugins.procedures.remit import Remit

MAX_STEPS = 32
"""In one turn. A longer turn is not a routine, and is not journalled."""
MAX_TURNS = 20
"""In one run."""
TOOL_NAME = re.compile(r"[\w.:/-]{1,64}")


def goal_of(task: Task) -> str | None:
    """The goal that was answered or, before an answer, the one that is expected."""
    return task.goal if task.answers else task.belief.best[0]


def run_of(task: Task) -> str:
    """The requests of one message share their id, and a refused answer leaves a task with another goal."""
    return f"{task.id}:{goal_of(task) or ''}"


def steps_of(decision: Decision, task: Task, report: Report | None) -> list[Step]:
    """What a turn did before its reply, and the reply. Empty if that is nothing to build a routine on."""
    steps = [
        Step(tool.name, tool.outcome if tool.success else "failed", (), tool.needed_approval)
        for tool in (report.tools if report else ())
        if TOOL_NAME.fullmatch(tool.name) and tool.name != FINISH
    ]
    if SEARCH in decision.state.performed and (steps or task.goal):
        steps.insert(0, Step(SEARCH))
    return [*steps, Step(FINISH)] if 0 < len(steps) <= MAX_STEPS and task.answers <= MAX_TURNS else []


def turn_record(
    decision: Decision, task: Task, steps: Sequence[Step], report: Report | None, remit: Remit
) -> Record:
    facts = {
        "run": run_of(task),
        "steps": steps,
        "refused": bool(report and report.refusals),
        "goal": task.goal,
        "served": remit.served(task.goal, (step.action for step in steps)),
        "turn": decision.state.turn,
        "at": decision.at.timestamp(),
    }
    return Record(decision.id, facts)


def feedback_key(run: str) -> str:
    return f"feedback:{run}"


def feedback_record(task: Task, feedback: Feedback) -> Record:
    run, goal = run_of(task), goal_of(task)
    misread = goal is not None and feedback.goal not in (None, goal)
    return Record(feedback_key(run), {"run": run, "success": feedback.success, "misread": misread})


def heard_record(turn: Turn) -> Record | None:
    """What a message says of an earlier answer: that it failed, that it was refused, or that it is needed again."""
    reading, task, before = turn.reading, turn.dialogue.task, turn.conversation.dialogue
    if reading is None or task is None:
        return None
    if reading.fails + reading.refuses > 0.5:
        earlier, heard = before.current, "failed" if reading.fails >= reading.refuses else "refused"
    elif turn.opens_request:
        earlier, heard = _asked_before(turn, task.belief.best[0]), "repeated"
    else:
        return None
    if earlier is None or not earlier.answers:
        return None
    # A failure has its own key, so that a later repeat does not wipe it out.
    return Record(f"{heard}:{run_of(earlier)}", {"run": run_of(earlier), "heard": heard})


def _asked_before(turn: Turn, goal: str | None) -> Task | None:
    before, last = turn.conversation.dialogue, turn.observation.earlier
    if last is not None and last.message == turn.observation.text:
        return before.active
    tasks = (before.active, *before.set_aside) if goal else ()
    return next((task for task in tasks if task and task.goal == goal and not task.closed), None)
