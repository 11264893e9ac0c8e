"""What the outcome of a task changes in a learner, and how to take it back."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from conation.errors import InputError
from conation_plugins.next_task import beliefs, patterns, precision, scoring
from conation_plugins.next_task.decisions import TaskDecision
from conation_plugins.next_task.inputs import Attempt
from conation_plugins.next_task.learner import Learner, Occasion
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.settings import Exercise, NextTaskSettings, Rest, SafetyRules

_LEARNED = {"beliefs", "occasions", "setbacks", "sitting_since", "answered_at"}
_LEARNED |= {"refusals", "refused_difficulty", "refused_at"}
_FULL_LOAD_MINUTES = 180
_SETBACK_HALF_LIFE = 7 * beliefs.DAY


def setbacks_now(learner: Learner, rest: Rest, now: float) -> float:
    """Only success or a rest that was advised ends a failing run, so a slow one is stopped as a fast one is."""
    setbacks = learner.setbacks * math.pow(0.5, max(now - learner.answered_at, 0) / _SETBACK_HALF_LIFE)
    if learner.rest_at < learner.answered_at:
        return setbacks
    if now - learner.rest_at >= 60 * rest.minutes:
        return min(setbacks, scoring.FREE_SETBACKS + 1)
    # The break is taken whole, although the load that helped to bring it on eases meanwhile.
    return max(setbacks, rest.setbacks) if setbacks > rest.setbacks / 2 else setbacks


def sitting_minutes(learner: Learner, rest: Rest, now: float) -> float:
    if now - learner.answered_at >= 60 * rest.minutes:
        return 0.0
    return (learner.answered_at - learner.sitting_since) / 60


def refusals_now(learner: Learner, rules: SafetyRules, now: float) -> int:
    return learner.refusals * (now - learner.refused_at <= rules.refusal_hours * precision.HOUR)


def repeats(decision: TaskDecision, attempt: Attempt) -> bool:
    """Whether the decision already holds this outcome."""
    same = decision.outcome == attempt.kind and decision.grade in (None, attempt.grade)
    return same and attempt.emotion in (None, decision.emotion)


def snapshot(learner: Learner) -> dict[str, Any]:
    """What `observe` is about to change, as JSON."""
    return learner.model_dump(mode="json", include=_LEARNED)


def restore(learner: Learner, before: dict[str, Any]) -> None:
    earlier = Learner.model_validate({"id": learner.id, **before})
    for name in _LEARNED:
        setattr(learner, name, getattr(earlier, name))


def observe(
    library: TaskLibrary,
    settings: NextTaskSettings,
    learner: Learner,
    decision: TaskDecision,
    attempt: Attempt,
    rules: SafetyRules,
    now: float,
) -> None:
    """Learn from what came of a decision's task, and note the outcome in the decision."""
    task, grade = decision.task, attempt.grade
    if task is None or decision.score is None:
        raise InputError(f"Decision {decision.id!r} gave no task, so it takes no response.")
    _bear(settings.rest, learner, decision, task, attempt, now)
    _count(library, learner, decision, task, attempt, decision.score.p_correct, now)
    decision.outcome, decision.grade, decision.levels = attempt.kind, grade, {}
    decision.emotion = decision.emotion if attempt.emotion is None else attempt.emotion
    learner.assigned = [id for id in learner.assigned if id != task.id]
    learner.last_answered = decision.id
    if grade is None:
        before = refusals_now(learner, rules, now)
        hardest, earlier = max(map(task.difficulty_on, task.axes)), learner.refused_difficulty
        learner.refused_difficulty = min(hardest, earlier) if before and earlier is not None else hardest
        learner.refusals, learner.refused_at = before + 1, now
        return
    learner.refusals, learner.refused_difficulty = 0, None
    if (index := library.task_index.get(task.id)) is not None:  # it may since have left the library
        retained = beliefs.retention(learner.beliefs, library, settings.fading, now)
        state, model = beliefs.to_arrays(learner.beliefs, library, retained), library.model
        forecast = model.forecast(state, library.attempts(np.array([0]), np.array([index])))
        model.update(state, forecast, np.array([grade]))
        beliefs.from_arrays(learner.beliefs, library, state, forecast.attempts.tracks, now)
        levels = model.working_levels(state)[0]
        decision.levels = {library.axes[at]: float(levels[at]) for at in forecast.attempts.tracks}


def _bear(
    rest: Rest, learner: Learner, decision: TaskDecision, task: Exercise, attempt: Attempt, now: float
) -> None:
    """The toll of a task. An amended outcome adds no load twice, and its emotion replaces the first."""
    precision.recover(learner, now)
    if attempt.grade is not None and decision.outcome in (None, "refused"):
        effort = task.duration / _FULL_LOAD_MINUTES
        learner.excess_load = min(learner.excess_load + effort, 1 - learner.load_setpoint)
    if decision.outcome is None:
        learner.felt = 0
    if attempt.emotion is not None and attempt.emotion != decision.emotion:
        before = learner.excess_distress - learner.felt
        room = 1 - learner.distress_setpoint - before if attempt.emotion < 0 else max(before, 0)
        learner.felt = -attempt.emotion / 2 * room
        learner.excess_distress = before + learner.felt
    grade = np.array(attempt.grade, dtype=float)
    learner.setbacks = float(scoring.setbacks_after(np.array(setbacks_now(learner, rest, now)), grade))
    # A task that lay open for much longer than it takes was put aside, which is a break too.
    began = max(decision.at.timestamp(), now - 60 * task.duration)
    if began - learner.answered_at >= 60 * rest.minutes:
        learner.sitting_since = began
    learner.answered_at = now


def _count(
    library: TaskLibrary,
    learner: Learner,
    decision: TaskDecision,
    task: Exercise,
    attempt: Attempt,
    chance: float,
    now: float,
) -> None:
    main, grade, tracks = max(task.axes, key=task.axes.__getitem__), attempt.grade, learner.beliefs.tracks
    for axis in task.axes:
        track = beliefs.track(learner.beliefs, library.model, axis)
        if (grade or 0) >= 0.5 and now - track.good_at > beliefs.DAY * 0.75:
            track.good_days, track.good_at = track.good_days + 1, now
    shares = np.array([task.axes.get(axis, 0.0) for axis in tracks]) / sum(task.axes.values())
    practice = scoring.practice_after(
        np.array([kept.practice for kept in tracks.values()]), shares, grade is not None
    )
    for kept, count in zip(tracks.values(), practice.tolist(), strict=True):
        kept.practice = count
    track = tracks[main]
    track.offered, track.taken = track.offered + 1, track.taken + (grade is not None)
    track.history = [*track.history, (attempt.kind, chance)][-patterns.HISTORY :]
    occasion = Occasion(
        axis=main, contexts=decision.conditions.contexts, grade=grade or 0, predicted=round(chance, 3)
    )
    # Until a context is met, a few outcomes are enough to compare it with.
    room = patterns.OCCASIONS if any(each.contexts for each in learner.occasions) else patterns.HISTORY * 2
    learner.occasions = [*learner.occasions, occasion][-room:]
