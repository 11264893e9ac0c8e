"""The one function that changes a dialogue. It is pure."""

from __future__ import annotations

from dataclasses import replace

from conation.dialogue.belief import Evidence, GoalBelief
from conation.dialogue.events import Heard, Move, Pause
from conation.dialogue.settling import USED, settled_belief
from conation.dialogue.tasks import Dialogue, Task

MAX_SET_ASIDE, MAX_PENDING = 4, 8
KEPT_ANSWERED, KEPT_ASIDE = 4, 2
"""How many goals a task remembers once it has been answered, and once it has been set aside."""
GOING_ALONG = 8
"""How much likelier a user is to carry on after a stock answer to their goal than after an answer to another."""
FADING = 0.5
"""What is left of a task's failures after a message that moves it on."""
GIVEN_UP = 2
"""The failures that a hand-off adds, so that they outlast the next message."""
RELEASED, HELD = "released", "held"
"""Signals: the host has taken the conversation from a person, or has given it to one."""
SAME_DOUBT = 0.1
"""A doubt is the one that the user settled before if each leading goal's chance is within this of what it was."""
PLAINLY_IN_SCOPE = 0.25
PICKED_BEFORE = 50
"""How many times likelier a goal is if the user picked it when the same doubt last came up."""


def update(dialogue: Dialogue, event: Pause | Heard | Evidence | Move) -> Dialogue:
    """The dialogue after a pause, a message, an inward probe's result or the agent's reply."""
    if isinstance(event, Pause):
        return _after_pause(dialogue, event)
    if dialogue.held:
        return replace(dialogue, reading=event.reading) if isinstance(event, Heard) else dialogue
    if isinstance(event, Heard):
        return _after_message(dialogue, event)
    if isinstance(event, Move):
        return _after_reply(dialogue, event)
    task = dialogue.task
    return replace(dialogue, active=replace(task, belief=task.belief.given(event))) if task else dialogue


def _after_pause(dialogue: Dialogue, pause: Pause) -> Dialogue:
    signals = pause.signals
    if dialogue.held and RELEASED not in signals:
        return dialogue
    if HELD in signals:
        return replace(dialogue, question=None, held="transferred")
    if dialogue.held or (pause.is_long and dialogue.question is None):
        return Dialogue(facts=dialogue.facts)
    if signals and (settled := settled_belief(signals)):
        dialogue = _settled(dialogue, settled)
    if pause.goals is not None:
        dialogue = _among(dialogue, pause)
    if dialogue.pending and signals:
        left = [task for task in dialogue.pending if f"{USED}{task.belief.best[0]}" not in signals]
        dialogue = replace(dialogue, pending=tuple(left))
    task = dialogue.task
    if task and task.answers and ("success" in signals or "failure" in signals):
        outcome = {"failures": task.failures + 1, "doubt": {}} if "failure" in signals else {"failures": 0.0}
        dialogue = replace(dialogue, active=replace(task, **outcome))
    return dialogue


def _settled(dialogue: Dialogue, belief: GoalBelief) -> Dialogue:
    """After the model has called a goal's tool, which shows what the task is."""
    task, goal = dialogue.active or Task("", belief), belief.best[0]
    task = replace(
        task,
        belief=belief,
        goal=goal,
        answers=max(task.answers, 1),
        failures=task.failures if goal == task.goal or task.deferred else 0.0,
        deferred=False,
    )
    return replace(
        dialogue, active=task, set_aside=tuple(one for one in dialogue.set_aside if one.goal != goal)
    )


def _among(dialogue: Dialogue, pause: Pause) -> Dialogue:
    """With the goals under their present names, and those that the agent has lost counted as out of scope."""
    known, renamed = pause.goals or (), pause.renamed
    tasks = [task for task in (dialogue.active, *dialogue.set_aside, *dialogue.pending) if task]
    if all(name in known for task in tasks for name in task.belief.goals):
        return dialogue

    def now(name: str | None) -> str | None:
        return name if name is None or name in known else renamed.get(name)

    def today(task: Task) -> Task:
        goals: dict[str | None, float] = {None: task.belief.none}
        for name, chance in task.belief.goals.items():
            goals[now(name)] = goals.get(now(name), 0.0) + chance
        listed = {name: chance for name, chance in goals.items() if name is not None}
        belief = GoalBelief.of(listed, task.belief.other, goals[None], task.belief.knowledge)
        return replace(task, belief=belief, goal=now(task.goal), picked=now(task.picked), doubt={})

    return replace(
        dialogue,
        active=dialogue.active and today(dialogue.active),
        set_aside=tuple(map(today, dialogue.set_aside)),
        pending=tuple(task for task in map(today, dialogue.pending) if task.belief.none < 0.5),
    )


def _after_message(dialogue: Dialogue, heard: Heard) -> Dialogue:
    reading, task, resumed = heard.reading, dialogue.current, heard.resumed
    aside, pending, question, chat = dialogue.set_aside, dialogue.pending, None, None
    if task is not dialogue.active:  # the active one is closed
        aside = aside[1:] if task else (*filter(None, [dialogue.active]), *aside)
    stays, returns = reading.stays if task else 0.0, reading.returns if resumed else 0.0
    opens = max(0.0, 1 - stays - returns - reading.small_talk - reading.abandons)
    if task and task.answers:  # it is that task which a person would take over
        stays, opens = stays + reading.person, max(0.0, opens - reading.person)

    if reading.abandons > 0.5 or (reading.small_talk > 0.5 and heard.chat == "farewell"):
        chat, task = heard.chat or "stop", task and replace(task, closed=True)
        aside = aside if reading.abandons > 0.5 else tuple(replace(one, closed=True) for one in aside)
    elif reading.small_talk > 0.5:
        chat, question = heard.chat or "assent", dialogue.question
        # A later "yes" could be to anything, so only a question with named options stays open.
        if question and chat != "repeat" and len({*map(str.casefold, question.choices)} - {"yes", "no"}) < 2:
            question = None
        task = task and replace(task, awaits=heard.awaited or task.awaits)
    else:
        continued = _continued(task, heard) if task and stays else None
        options = [
            (stays, continued),
            (returns, resumed),
            (opens or (not stays and not returns), Task(heard.id, _as_settled(heard.opened, task, aside))),
        ]
        weighed = [(weight, one) for weight, one in options if one]
        chosen = max(weighed, key=lambda option: option[0])[1]
        belief = GoalBelief.mix((weight, one.belief) for weight, one in weighed)
        if chosen is not continued:
            aside = (_put_aside(task, heard.awaited), *aside) if task else aside
            aside, pending = (tuple(one for one in tasks if one is not chosen) for tasks in (aside, pending))
        task = replace(chosen, belief=belief, awaits=0, closed=False)
        if chosen is not continued and chosen is not resumed:
            # Asking again does not wipe out the answers that failed.
            same = next((one for one in aside if one.goal and one.goal == belief.best[0]), None)
            task = replace(task, failures=same.failures) if same and same.failures else task
        if heard.further:
            task = replace(task, shares_message=True)
            asked_in = task.id if reading.picks else heard.id
            pending += tuple(Task(asked_in, one, shares_message=True) for one in heard.further)
        chat = heard.chat if chosen is continued and reading.continues else None

    return Dialogue(
        task,
        aside[:MAX_SET_ASIDE],
        pending[:MAX_PENDING],
        question,
        reading,
        chat,
        {**dialogue.facts, **heard.facts} if heard.facts else dialogue.facts,
        dialogue.no_questions or heard.no_questions,
    )


def _continued(task: Task, heard: Heard) -> Task:
    """The current task, given that the message belongs to it."""
    reading, belief = heard.reading, heard.continued or task.belief
    stays = reading.stays + reading.person
    refuses, fails = reading.refuses / stays, reading.fails / stays
    if task.answers and refuses and not task.deferred:
        belief = GoalBelief.mix([(1 - refuses, belief), (refuses, belief.without([task.goal]))])
    if heard.picked:
        doubt = dict(list(task.belief.goals.items())[:2])
        return replace(task, belief=belief, picked=heard.picked, doubt=doubt)
    failures = task.failures
    if task.answers and not reading.picks:
        failures = failures * (FADING + (1 - FADING) * fails) + fails
    picked = task.picked if refuses < 0.5 else None
    return replace(task, belief=belief, failures=failures if failures > 0.05 else 0.0, picked=picked)


def _as_settled(belief: GoalBelief, task: Task | None, aside: tuple[Task, ...]) -> GoalBelief:
    """A doubt that the user has settled in this conversation is not raised again."""
    for earlier in (task, *aside):
        if (
            earlier
            and earlier.picked
            and earlier.doubt
            and belief.none < PLAINLY_IN_SCOPE
            and earlier.picked in list(belief.goals)[:3]
            and all(abs(belief.goals.get(name, 0) - p) < SAME_DOUBT for name, p in earlier.doubt.items())
        ):
            return belief.given(Evidence({earlier.picked: PICKED_BEFORE}))
    return belief


def _put_aside(task: Task, awaited: int) -> Task:
    was = task.belief
    belief = GoalBelief.of(was.goals, was.other, was.none, was.knowledge, KEPT_ASIDE)
    # One that never got as far as an answer is nothing to come back to.
    closed = task.closed or not task.answers
    return replace(task, belief=belief, asked=(), awaits=awaited or task.awaits, closed=closed)


def _interrupted(task: Task, dialogue: Dialogue, aside: tuple[Task, ...]) -> tuple[Task, ...]:
    """The tasks set aside, when what looked like a turn of this one has turned out to be something else."""
    if dialogue.reading and dialogue.reading.refuses > 0.5:
        return aside
    if task.deferred and task.goal is None:
        return aside
    belief = GoalBelief({task.goal: 1.0}) if task.goal else GoalBelief(knowledge=1.0)
    return (replace(task, belief=belief, asked=(), picked=None), *aside)[:MAX_SET_ASIDE]


def _after_reply(dialogue: Dialogue, move: Move) -> Dialogue:
    task, aside, pending = dialogue.task, dialogue.set_aside, dialogue.pending
    held = move.about if move.action == "handoff" and move.hold and move.about != "out_of_scope" else None
    if task is None or move.belief is None:
        return replace(dialogue, question=move.question or dialogue.question, held=held)
    if move.question is not None:
        task = task if task.asked or not task.answers else replace(task, doubted_in=move.id)
        key = move.question.arguments.get("question")
        asked = (key,) if isinstance(key, str) else tuple(sorted(move.question.choices))
        task = replace(task, belief=move.belief, asked=(*task.asked, asked))
    elif move.about == "open":
        task = replace(
            task, belief=move.belief, answers=task.answers + 1, asked=(), doubted_in=None, deferred=True
        )
    elif move.action == "answer" and move.about != "small_talk":
        goal, was = move.goal, move.belief
        support = 1 if move.by_model and task.deferred else GOING_ALONG  # the model was serving it already
        goals = {**was.goals, goal: max(was.goals.get(goal, 0.0), 0.5) * support} if goal else was.goals
        knowledge = 0.0 if goal else max(was.knowledge, 0.5) * support
        is_same = goal == task.goal or not task.answers or (task.deferred and task.goal is None)
        if not is_same:
            aside, task = (
                _interrupted(task, dialogue, aside),
                replace(task, id=task.doubted_in or move.id, doubt={}),
            )
        task = replace(
            task,
            belief=GoalBelief.of(goals, was.other, was.none, knowledge, KEPT_ANSWERED),
            goal=goal,
            answers=task.answers + 1 if is_same else 1,
            failures=task.failures if is_same else 0.0,
            asked=(),
            doubted_in=None,
            closed=dialogue.chat == "farewell",
            deferred=False,
        )
        if goal is not None:  # one goal, one task
            aside = tuple(one for one in aside if one.goal != goal or one.doubt)
            pending = tuple(one for one in pending if one.belief.best[0] != goal)
    elif task.answers and move.about == "out_of_scope":
        aside, task = _interrupted(task, dialogue, aside), Task(move.id, move.belief, closed=True)
    else:  # a task that keeps failing stays open, so that more of the same is handed off for the same reason
        is_failing = move.about == "failing" and task.failures > 0
        task = replace(task, asked=(), closed=not is_failing, failures=task.failures + GIVEN_UP * is_failing)
    return replace(dialogue, active=task, set_aside=aside, pending=pending, question=move.question, held=held)
