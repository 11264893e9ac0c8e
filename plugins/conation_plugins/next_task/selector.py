"""The selector for one learner, with no storage: each call changes the `Learner` that it is given."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from statistics import median

import numpy as np

from conation.errors import InputError, NotFoundError, suggest
from conation_plugins.next_task import beliefs, flags, patterns, precision
from conation_plugins.next_task.hrv import current_rmssd
from conation_plugins.next_task.library import Library
from conation_plugins.next_task.records import (
    Conditions,
    Learner,
    Mark,
    Outcome,
    Pattern,
    Profile,
    Progress,
    Score,
    Signals,
    TaskDecision,
)
from conation_plugins.next_task.safety import Rule, Situation, cheapest_allowed, forbidden
from conation_plugins.next_task.scoring import Scores, score, willingness
from conation_plugins.next_task.settings import (
    CRISIS,
    SUICIDAL_IDEATION,
    NextTaskSettings,
    SafetyRules,
    Task,
)

ALTERNATIVES = 5
_HOUR = 3600.0
_STRAINED = 0.35
_BASELINE_READINGS, _MIN_BASELINE_READINGS = 30, 3
_NOTHING = "No task is suitable right now. Rest, or ask your supervisor."


def situation_of(library: Library, conditions: Conditions, learner: Learner | None = None) -> Situation:
    """One learner's conditions as arrays. The safety rules need no `learner`."""
    goal, taken, offered = np.zeros((3, 1, len(library.axes)))
    goal[0] = [conditions.goal.get(axis, 0.0) for axis in library.axes]
    for axis, track in learner.beliefs.tracks.items() if learner else ():
        if (at := library.axis_index.get(axis)) is not None:
            taken[0, at], offered[0, at] = track.taken, track.offered
    recent = [library.task_index.get(task, -1) for task in learner.recent] if learner else []
    return Situation(
        goal=goal,
        precision=np.array([conditions.precision]),
        rmssd=np.array([conditions.rmssd_ms], dtype=float),
        flags={flag: np.array([True]) for flag in conditions.flags},
        stopped=np.array([bool(conditions.stopping_flags)]),
        refusals=np.array([conditions.refusals]),
        refused_difficulty=np.array([conditions.refused_difficulty], dtype=float),
        minutes=np.array([conditions.minutes or np.inf]),
        willingness=willingness(taken, offered),
        recent=np.array([[-1, *recent]]),
    )


class Selector:
    """One library under one set of settings. `now` is in seconds since the epoch."""

    def __init__(self, library: Library, settings: NextTaskSettings) -> None:
        self.library, self.settings = library, settings
        self.flags = dict.fromkeys(
            (CRISIS, SUICIDAL_IDEATION, *library.contraindicated, *settings.conditions)
        )

    def newcomer(self, name: str) -> Learner:
        return Learner(id=name, beliefs=beliefs.fresh(self.library.model))

    def on_this_scale(self, learner: Learner) -> Learner:
        beliefs.rescale(learner.beliefs, self.library.model)
        return learner

    def goal(self, learner: Learner) -> dict[str, float]:
        """At unit length. Without a goal on any of the library's axes, all count equally."""
        known = {axis: weight for axis, weight in learner.goal.items() if axis in self.library.axis_index}
        weights = known if any(known.values()) else dict.fromkeys(self.library.axes, 1.0)
        length = math.hypot(*weights.values())
        return {axis: weight / length for axis, weight in weights.items()}

    def revise(self, learner: Learner, profile: Profile) -> None:
        library, levels = self.library, self.settings.levels
        _check_names("goal", profile.goal or (), library.axes)
        _check_names("levels", profile.levels, library.axes)
        _check_names("clear_flags", profile.clear_flags, [*self.flags, *learner.flags])
        for axis, level in profile.levels.items():
            if not levels[0] <= level <= levels[-1]:
                raise InputError(
                    f"levels.{axis} is {level:g}. Give a level from {levels[0]:g} to {levels[-1]:g}."
                )
            beliefs.place(learner.beliefs, library.model, axis, level)
        for name in ("goal", "age", "sex", "baseline_rmssd_ms", "load_setpoint", "distress_setpoint"):
            if (value := getattr(profile, name)) is not None:
                setattr(learner, name, value)
        learner.flags = [flag for flag in learner.flags if flag not in profile.clear_flags]
        flags.raise_flags(learner, profile.flags, self.flags)
        if profile.clear_refusals:
            learner.refusals, learner.refused_difficulty = 0, None

    def sense(self, learner: Learner, signals: Signals, now: float) -> None:
        if signals.rr is not None and signals.rmssd_ms is not None:
            raise InputError("Both rr and rmssd_ms are given. Give one of them.")
        flags.raise_flags(learner, signals.flags, self.flags)
        self._recover(learner, now)
        if signals.load is not None:
            learner.excess_load = signals.load - learner.load_setpoint
        if signals.distress is not None:
            learner.excess_distress = signals.distress - learner.distress_setpoint
        if (rmssd := signals.rmssd_ms if signals.rr is None else current_rmssd(signals.rr)) is not None:
            # One sitting adds one reading to the baseline, however often it is measured.
            if learner.rmssd_ms is not None and now - learner.rmssd_at > _HOUR:
                learner.earlier_readings = [*learner.earlier_readings, learner.rmssd_ms][-_BASELINE_READINGS:]
            learner.rmssd_ms, learner.rmssd_at = rmssd, now

    def conditions(
        self, learner: Learner, rules: SafetyRules, now: float, minutes: float | None
    ) -> Conditions:
        readiness = self.settings.readiness
        rmssd = learner.rmssd_ms if now - learner.rmssd_at <= rules.hrv_hours * _HOUR else None
        gamma = precision.from_strain(learner.excess_load, learner.excess_distress, readiness)
        by_hrv = False
        if rmssd is not None:
            baseline = learner.baseline_rmssd_ms
            if baseline is None and len(learner.earlier_readings) >= _MIN_BASELINE_READINGS:
                baseline = median(learner.earlier_readings)
            norm = precision.norm_for(readiness.norms, learner.age, learner.sex)
            measured = float(precision.from_rmssd(rmssd, *norm, baseline, readiness.norm_weight))
            # A good reading does not overrule marked distress or load.
            if by_hrv := gamma >= min(_STRAINED, measured):
                gamma = measured
        refusing = now - learner.refused_at <= rules.refusal_hours * _HOUR
        return Conditions(
            goal=self.goal(learner),
            precision=gamma,
            source="hrv" if by_hrv else "readiness",
            rmssd_ms=rmssd,
            flags=learner.flags,
            stopping_flags=flags.stopping(learner.flags, self.flags, rules),
            refusals=learner.refusals * refusing,
            refused_difficulty=learner.refused_difficulty if refusing else None,
            minutes=minutes,
        )

    def allows(self, task: Task | None, conditions: Conditions, rules: SafetyRules) -> bool:
        """Whether a task that was given earlier could be given under these conditions."""
        if task is None or (index := self.library.task_index.get(task.id)) is None:
            return False
        masks = forbidden(self.library, rules, situation_of(self.library, conditions))
        return not any(mask[0, index] for mask in masks.values())

    def still_holds(
        self, made: TaskDecision, learner: Learner, signals: Signals, rules: SafetyRules, now: float
    ) -> bool:
        """Whether a repeated call may have its first decision. Its signals may be older or newer than ours."""
        for heard in (Signals(), signals):
            self.sense(copy := learner.model_copy(), heard, now)
            conditions = self.conditions(copy, rules, now, signals.minutes)
            if not set(conditions.flags) <= set(made.conditions.flags):
                return False
            if made.task and not self.allows(made.task, conditions, rules):
                return False
        return True

    def choose(
        self, learner: Learner, signals: Signals, rules: SafetyRules, now: float, id: str
    ) -> TaskDecision:
        library = self.library
        self.sense(learner, signals, now)
        conditions = self.conditions(learner, rules, now, signals.minutes)
        situation = situation_of(library, conditions, learner)
        masks = forbidden(library, rules, situation)
        scores = score(library, self.settings.scoring, beliefs.to_arrays(learner.beliefs, library), situation)
        costs = cheapest_allowed(scores.efe, masks)[1][0]
        count = min(ALTERNATIVES + 1, len(costs))
        leaders = np.flatnonzero((costs <= np.partition(costs, count - 1)[count - 1]) & (costs < np.inf))
        ranked = leaders[costs[leaders].argsort(kind="stable")[:count]].tolist()
        explained = [self._explain(scores, index, conditions.precision) for index in ranked]

        task = library.tasks[ranked[0]] if ranked else None
        if task:
            learner.recent = [*learner.recent, task.id][-self.settings.scoring.window :]
        learner.last_decision = id
        crisis = bool(conditions.stopping_flags)
        said = [rules.crisis_protocol] * (crisis or Rule.CRISIS in masks)
        said += [task.script or task.description or task.id] if task else []
        return TaskDecision(
            id=id,
            learner=learner.id,
            at=datetime.fromtimestamp(now, UTC),
            status="task" if task else "crisis_protocol" if crisis else "nothing_admissible",
            message="\n\n".join(said) or _NOTHING,
            task=task,
            score=explained[0] if explained else None,
            alternatives=explained[1:],
            admissible=int(np.count_nonzero(costs < np.inf)),
            forbidden={rule.value: int(np.count_nonzero(mask)) for rule, mask in masks.items()},
            conditions=conditions,
            rules=rules,
        )

    def observe(
        self, learner: Learner, decision: TaskDecision, outcome: Outcome, rules: SafetyRules, now: float
    ) -> None:
        """Learn from what came of a decision's task, and note the outcome in the decision."""
        library, task = self.library, decision.task
        if task is None or decision.score is None:
            raise InputError(f"Decision {decision.id!r} gave no task, so it takes no response.")
        self._recover(learner, now)
        track = beliefs.track(learner.beliefs, library.model, max(task.axes, key=task.axes.__getitem__))
        track.offered, track.taken = track.offered + 1, track.taken + (outcome != "refused")
        track.history = [*track.history, (outcome, decision.score.p_correct)][-patterns.HISTORY :]
        decision.outcome = outcome
        if outcome == "refused":
            before = self.conditions(learner, rules, now, None)
            easiest = math.inf if before.refused_difficulty is None else before.refused_difficulty
            learner.refused_difficulty = min(easiest, max(map(task.difficulty_on, task.axes)))
            learner.refusals, learner.refused_at = before.refusals + 1, now
            return
        learner.refusals, learner.refused_difficulty = 0, None
        effort = task.duration / self.settings.readiness.full_load_minutes
        learner.excess_load = min(learner.excess_load + effort, 1 - learner.load_setpoint)
        if (index := library.task_index.get(task.id)) is not None:  # it may since have left the library
            state, model = beliefs.to_arrays(learner.beliefs, library), library.model
            forecast = model.forecast(state, library.attempts(np.array([0]), np.array([index])))
            model.update(state, forecast, np.array([float(outcome == "correct")]))
            beliefs.from_arrays(learner.beliefs, library, state)
            levels = model.working_levels(state)[0]
            decision.levels = {library.axes[at]: float(levels[at]) for at in forecast.attempts.tracks}

    def mark(self, learner: Learner, pattern: str, mark: Mark) -> Pattern:
        noticed = {found.id: found for found in patterns.notice(learner, self.library)}
        if pattern not in noticed:
            advice = suggest(pattern, noticed) if noticed else "None awaits a mark."
            raise NotFoundError(f"Learner {learner.id!r} has no open pattern {pattern[:200]!r}. {advice}")
        patterns.apply_mark(learner, self.library, self.goal(learner), noticed[pattern], mark)
        return noticed[pattern]

    def progress(self, learner: Learner) -> Progress:
        return Progress(
            learner=learner.id,
            axes=beliefs.describe_axes(learner.beliefs, self.library, self.goal(learner)),
            scale=learner.beliefs.scale,
            offset=learner.beliefs.offset,
            flags=learner.flags,
            patterns=patterns.notice(learner, self.library)[:2],
        )

    def _recover(self, learner: Learner, now: float) -> None:
        left = 0.5 ** (max(now - learner.strain_at, 0) / 60 / self.settings.readiness.half_life_minutes)
        learner.excess_load *= left
        learner.excess_distress *= left
        learner.strain_at = now

    def _explain(self, scores: Scores, task: int, gamma: float) -> Score:
        library = self.library
        rows = slice(library.bounds[task], library.bounds[task + 1])
        terms = (scores.information, scores.alignment, scores.learning, scores.engagement)
        parts = [term[0, rows].tolist() for term in terms]
        information, alignment, learning, engagement = (gamma * sum(part) for part in parts)
        by_row = [sum(row) for row in zip(*parts, strict=True)]
        weights = by_row if any(by_row) else library.load[rows].tolist()
        axes = (library.axes[at] for at in library.row_axis[rows].tolist())
        return Score(
            task=library.tasks[task].id,
            efe=scores.efe.item(0, task),
            epistemic=information,
            pragmatic=alignment + learning + engagement,
            alignment=alignment,
            learning=learning,
            engagement=engagement,
            penalty=0.0 - scores.log_habit.item(0, task),
            p_correct=scores.predicted.item(0, task),
            axis_shares={axis: weight / sum(weights) for axis, weight in zip(axes, weights, strict=True)},
        )


def _check_names(field: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{field}: {name!r} is not known. {suggest(name, known)}")
