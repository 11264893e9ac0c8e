"""What a report, feedback, a message or a transcript adds to the journal."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import Any

from conation.calls.pipeline import derived_id
from conation.config import Goal
from conation.decision import Feedback, Report
from conation.plugin import Decision, Record, Task, Turn
from conation_plugins.procedures.journal import Journal
from conation_plugins.procedures.procedure import FINISH, SEARCH, Frozen
from conation_plugins.procedures.scene import Fate, Scene
from conation_plugins.procedures.watching import Watch, common_ways, sightings, watch

MAX_STEPS, MAX_TURNS = 32, 20
"""In one turn, and in one task."""
MAX_EVENTS = 120
"""Only so much of a conversation is learned from."""
RECENT = 30
"""The runs whose ways are tried on a new conversation."""
TOOL_NAME = re.compile(r"[\w.:/-]{1,64}")


class Savings(Frozen):
    """What routines have done. A result counts as used once the model repeats something that only it held."""

    model_calls: int = 0
    """Rounds of early look-ups with a result that was used. The model would have needed a call for each."""
    look_ups: int = 0
    unused: int = 0

    @classmethod
    def of(cls, rounds: Sequence[Sequence[Fate]]) -> Savings:
        used = [fates for fates in rounds if "used" in fates]
        made = sum(map(len, rounds))
        return cls(model_calls=len(used), look_ups=made, unused=made - sum(map(len, used)))

    @classmethod
    def added_by(cls, records: Sequence[Record], journal: Journal) -> Savings:
        """What some watches hold beyond those that they replace."""
        earlier = [run.watch for one in records if (run := journal.runs.get(one.key))]
        now = cls.of([fates for one in records for fates in one.data["watch"]["early"]])
        return now.plus(cls.of([fates for one in earlier if one for fates in one.early]), -1)

    def plus(self, other: Savings, times: int = 1) -> Savings:
        return Savings(**{name: count + times * getattr(other, name) for name, count in self})


class Tally:
    """A tenant's savings, by day."""

    nbytes = 100_000

    def __init__(self, earlier: Tally | None, records: list[Record]) -> None:
        self.days: dict[date, Savings] = dict(earlier.days) if earlier else {}
        for record in records:
            day = date.fromisoformat(record.data["day"])
            self.days[day] = self.days.get(day, Savings()).plus(Savings.model_validate(record.data))


def watch_records(
    scenes: Mapping[str, Scene], tools: Collection[str], journal: Journal, now: float, learning: bool = True
) -> Iterator[Record]:
    """For each conversation, by its id, and each tool, the run as it now stands if that is news.

    Without `learning`, a run holds only what the count of savings needs, and has no name.
    """
    for tool in sorted(tools):
        seen = {id: sightings(scene, tool) if learning else [] for id, scene in scenes.items()}
        known = [run.watch.sightings for run in journal.of(tool) if run.watch and run.success][-RECENT:]
        ways = common_ways([*known, *seen.values()], 1) if learning else []
        for id, scene in scenes.items():
            watched = watch(scene, tool, ways, seen[id])
            before = journal.runs.get(run := derived_id(id, tool))
            if watched != (before.watch if before else Watch()):
                facts = {"run": run, "tool": tool if learning else None, "at": before.at if before else now}
                yield Record(run, facts | {"watch": watched.model_dump(mode="json")})


def goal_of(task: Task) -> str | None:
    """The goal that was answered or, before an answer, the one that is expected."""
    return task.goal if task.answers else task.belief.best[0]


def run_of(task: Task) -> str:
    """The requests of one message share their id, and a refused answer leaves a task with another goal."""
    return f"{task.id}:{goal_of(task) or ''}"


def turn_record(
    decision: Decision, task: Task, report: Report | None, goals: Mapping[str, Goal]
) -> Record | None:
    """What a turn did for a goal before its reply."""
    steps: list[list[Any]] = [[SEARCH, None, [], False]] * (SEARCH in decision.state.performed)
    steps += [
        [tool.name, tool.outcome if tool.success else "failed", [], tool.needed_approval]
        for tool in (report.tools if report else ())
        if TOOL_NAME.fullmatch(tool.name) and tool.name != FINISH
    ]
    if not (task.goal and 0 < len(steps) <= MAX_STEPS and task.answers <= MAX_TURNS):
        return None
    own = goals[task.goal].tools if task.goal in goals else []
    facts = {
        "run": run_of(task),
        "steps": steps,
        "refused": bool(report and report.refusals),
        "goal": task.goal,
        "served": {step[0]: task.goal for step in steps if step[0] in own},
        "turn": decision.state.turn,
        "at": decision.at.timestamp(),
    }
    return Record(decision.id, facts)


def feedback_record(task: Task, feedback: Feedback) -> Record:
    run, goal = run_of(task), goal_of(task)
    misread = goal is not None and feedback.goal not in (None, goal)
    return Record(f"feedback:{run}", {"run": run, "success": feedback.success, "misread": misread})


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
