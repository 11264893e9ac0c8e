"""The selector for one learner, with no storage: each call changes the `Learner` that it is given."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np

from conation.errors import InputError, NotFoundError, suggest
from conation.kernel.tasks import Floats
from conation_plugins.next_task import beliefs, flags, outcomes, patterns, precision, scoring
from conation_plugins.next_task.decisions import Conditions, Score, TaskDecision
from conation_plugins.next_task.inputs import Mark, Profile, Signals
from conation_plugins.next_task.learner import Learner
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.progress import Pattern, Progress
from conation_plugins.next_task.safety import (
    Mask,
    SafetyRule,
    Situation,
    cheapest_allowed,
    forbidden,
    on_main_goal,
)
from conation_plugins.next_task.settings import (
    CRISIS,
    SUICIDAL_IDEATION,
    Exercise,
    NextTaskSettings,
    SafetyRules,
)
from conation_plugins.next_task.wording import LearnerWording, load_wording, spoken

ALTERNATIVES, MAX_LISTED_TASKS = 5, 1000
_FRESH = 0.8


def situation_of(library: TaskLibrary, conditions: Conditions) -> Situation:
    """One learner's conditions as arrays."""
    return Situation(
        goal=np.array([[conditions.goal.get(axis, 0.0) for axis in library.axes]]),
        precision=np.array([conditions.precision]),
        rmssd=np.array([conditions.rmssd_ms], dtype=float),
        flags={flag: np.array([True]) for flag in conditions.flags},
        stopped=np.array([bool(conditions.stopping_flags)]),
        spent=np.array([conditions.spent]),
        refusals=np.array([conditions.refusals]),
        refused_difficulty=np.array([conditions.refused_difficulty], dtype=float),
        easiest=np.array([conditions.easiest], dtype=float),
        minutes=np.array([conditions.minutes or np.inf]),
        cap=np.array([np.inf if conditions.difficulty_cap is None else conditions.difficulty_cap]),
        vetoed=[library.task_index[id] for id in conditions.vetoed if id in library.task_index],
    )


def experience_of(
    library: TaskLibrary, learner: Learner, setbacks: float, review_due: Mask
) -> scoring.Experience:
    taken, offered, practice = np.zeros((3, 1, len(library.axes)))
    for axis, track in learner.beliefs.tracks.items():
        if (at := library.axis_index.get(axis)) is not None:
            taken[0, at], offered[0, at], practice[0, at] = track.taken, track.offered, track.practice
    return scoring.Experience(
        willingness=scoring.willingness(taken, offered),
        practice=practice,
        review_due=review_due[None],
        setbacks=np.array([setbacks]),
        distress=np.array([max(learner.excess_distress, 0)]),
        recent=np.array([[-1, *(library.task_index.get(task, -1) for task in learner.recent)]]),
    )


class Selector:
    """One library under one set of settings. `now` is in seconds since the epoch."""

    def __init__(
        self, library: TaskLibrary, settings: NextTaskSettings, wording: LearnerWording | None = None
    ) -> None:
        self.library, self.settings, self.wording = library, settings, wording or load_wording()
        self.flags = dict.fromkeys(
            (CRISIS, SUICIDAL_IDEATION, *library.contraindicated, *settings.conditions)
        )

    def newcomer(self, name: str, now: float = 0) -> Learner:
        return Learner(id=name, joined_at=now, beliefs=beliefs.fresh(self.library.model))

    def opened(self, learner: Learner) -> Learner:
        """A stored learner, on the config's levels."""
        beliefs.rescale(learner.beliefs, self.library.model)
        for track in learner.beliefs.tracks.values():
            if track.practised_at is None and track.attempts:  # format 1 kept only when they were last seen
                track.practised_at, track.practice = learner.strain_at, min(track.taken, 20)
            if track.offered and not learner.answered_at:
                learner.answered_at = learner.sitting_since = learner.strain_at
        learner.joined_at = learner.joined_at or learner.strain_at
        return learner

    def goal(self, learner: Learner) -> dict[str, float]:
        """At unit length. Without a goal on any of the library's axes, all count equally."""
        known = {axis: weight for axis, weight in learner.goal.items() if axis in self.library.axis_index}
        weights = known if any(known.values()) else dict.fromkeys(self.library.axes, 1.0)
        length = math.hypot(*weights.values())
        return {axis: weight / length for axis, weight in weights.items()}

    def revise(self, learner: Learner, profile: Profile, now: float) -> None:
        library, levels = self.library, self.settings.levels
        _check_names("goal", profile.goal or (), library.axes)
        _check_names("levels", profile.levels, library.axes)
        _check_names("clear_flags", profile.clear_flags, [*self.flags, *learner.flags])
        stated = {f"levels.{axis}": level for axis, level in profile.levels.items()}
        for name, level in (stated | {"difficulty_cap": profile.difficulty_cap}).items():
            if level is not None and not levels[0] <= level <= levels[-1]:
                raise InputError(f"{name} is {level:g}. Give a level from {levels[0]:g} to {levels[-1]:g}.")
        for axis, level in profile.levels.items():
            beliefs.place(learner.beliefs, library.model, axis, level, now)
        if profile.goal is not None and profile.goal != learner.goal:
            learner.goal = profile.goal
            for track in learner.beliefs.tracks.values():  # a new goal owes nothing for the past
                track.practice = 0
        if profile.clear_cap:
            learner.difficulty_cap = None
        if profile.timezone:
            learner.utc_offset_hours = None
        for name, value in profile:  # the single values, such as age and difficulty_cap
            if name in Learner.model_fields and isinstance(value, str | float):
                setattr(learner, name, value)
        learner.vetoed = self._relisted(learner.vetoed, profile, "veto", "clear_vetoes")
        learner.assigned = self._relisted(learner.assigned, profile, "assign", "clear_assignments")
        if both := set(profile.assign) & set(learner.vetoed):
            raise InputError(f"assign: {min(both)!r} is vetoed for this learner. Clear the veto first.")
        learner.flags = [flag for flag in learner.flags if flag not in profile.clear_flags]
        flags.raise_flags(learner, profile.flags, self.flags)
        if profile.clear_refusals:
            learner.refusals, learner.refused_difficulty = 0, None
        if profile.levels or profile.clear_refusals:
            learner.last_answered = None  # amending it would undo this change

    def _relisted(self, held: list[str], profile: Profile, adding: str, clearing: str) -> list[str]:
        added, cleared = getattr(profile, adding), getattr(profile, clearing)
        _check_names(adding, added, self.library.task_index)
        _check_names(clearing, set(cleared).difference(held), self.library.task_index)
        listed = list(dict.fromkeys([*(id for id in held if id not in cleared), *added]))
        if len(listed) > MAX_LISTED_TASKS:
            raise InputError(f"{adding}: that makes {len(listed):,} tasks. Keep to {MAX_LISTED_TASKS:,}.")
        return listed

    def sense(self, learner: Learner, signals: Signals, now: float) -> None:
        flags.raise_flags(learner, signals.flags, self.flags)
        precision.take_in(learner, signals, now)

    def conditions(
        self, learner: Learner, rules: SafetyRules, now: float, minutes: float | None
    ) -> Conditions:
        library, readiness, rest = self.library, self.settings.readiness, self.settings.rest
        rmssd = learner.rmssd_ms if now - learner.rmssd_at <= rules.hrv_hours * precision.HOUR else None
        contexts = precision.contexts(learner, now)
        gamma, source = precision.estimate(learner, readiness, rmssd, contexts, now)
        refusals = outcomes.refusals_now(learner, rules, now)
        found = Conditions(
            goal=self.goal(learner),
            precision=gamma,
            spent=gamma < rules.spent_below,
            source=source,
            rmssd_ms=rmssd,
            flags=learner.flags,
            stopping_flags=flags.stopping(learner.flags, self.flags, rules),
            refusals=refusals,
            refused_difficulty=learner.refused_difficulty if refusals else None,
            minutes=minutes,
            difficulty_cap=learner.difficulty_cap,
            vetoed=learner.vetoed,
            contexts=contexts,
            setbacks=outcomes.setbacks_now(learner, rest, now),
            sitting_minutes=outcomes.sitting_minutes(learner, rest, now),
            strain=precision.strain(learner),
        )
        if refusals >= rules.refusals:
            situation = situation_of(library, found)
            others = forbidden(library, rules, situation)
            del others[SafetyRule.REFUSALS]
            on_goal = np.where(on_main_goal(library, situation.goal), library.difficulty, np.inf)
            easiest = float(cheapest_allowed(on_goal, others)[1].min())
            found.easiest = easiest if easiest < math.inf else None
        return found

    def allows(self, task: Exercise | None, conditions: Conditions, rules: SafetyRules) -> bool:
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
        library, settings = self.library, self.settings
        self.sense(learner, signals, now)
        conditions = self.conditions(learner, rules, now, signals.minutes)
        situation = situation_of(library, conditions)
        masks = forbidden(library, rules, situation)
        retained = beliefs.retention(learner.beliefs, library, settings.fading, now)
        state = beliefs.to_arrays(learner.beliefs, library, retained)
        experience = experience_of(
            library, learner, conditions.setbacks, retained < settings.fading.review_below
        )
        scores = scoring.score(library, settings.scoring, state, situation, experience)
        costs = cheapest_allowed(scores.efe, masks)[1][0]
        assigned = [
            at
            for id in learner.assigned
            if (at := library.task_index.get(id)) is not None and costs[at] < np.inf
        ][:1]
        best = _cheapest(costs)
        if assigned and conditions.precision < rules.low_precision and library.regulation[best[0]]:
            assigned = [
                at for at in assigned if library.regulation[at]
            ]  # it waits until they have calmed down
        ranked = list(dict.fromkeys([*assigned, *best]))[: ALTERNATIVES + 1]
        explained = [self._explain(scores, index) for index in ranked]

        rest_efe = float(
            scoring.rest_efe(
                settings.rest, conditions.setbacks, conditions.sitting_minutes, conditions.strain
            )
        )
        resting = (
            rest_efe < costs.min() if ranked else SafetyRule.SPENT in masks and not conditions.stopping_flags
        )
        task = library.tasks[ranked[0]] if ranked and not resting else None
        learner.last_decision, framing = id, ""
        status: Any = "crisis_protocol" if conditions.stopping_flags else "nothing_admissible"
        said = [rules.crisis_protocol] if conditions.stopping_flags or SafetyRule.CRISIS in masks else []
        if task:
            learner.recent = [*learner.recent, task.id][-settings.scoring.window :]
            review = experience.review_due[0, library.main_axis[ranked[0]]]
            framing = "" if said else self._framing(task, conditions, rules, bool(assigned), review)
            status, said = "task", [*said, framing, task.script or task.description or task.id]
        elif resting:
            learner.rest_at = now if learner.rest_at < learner.answered_at else learner.rest_at
            status, said = "rest", [*said, self.wording.rest]
        return TaskDecision(
            id=id,
            learner=learner.id,
            at=datetime.fromtimestamp(now, UTC),
            status=status,
            message="\n\n".join(filter(None, said)) or self.wording.nothing,
            framing=framing,
            task=task,
            assigned=bool(task and assigned),
            rest_efe=rest_efe,
            score=explained[0] if task else None,
            alternatives=explained[bool(task) :][:ALTERNATIVES],
            admissible=int(np.count_nonzero(costs < np.inf)),
            forbidden={rule.value: int(np.count_nonzero(mask)) for rule, mask in masks.items()},
            conditions=conditions,
            rules=rules,
        )

    def mark(self, learner: Learner, pattern: str, mark: Mark) -> Pattern:
        noticed = {found.id: found for found in patterns.notice(learner, self.library, self.wording)}
        if pattern not in noticed:
            advice = suggest(pattern, noticed) if noticed else "None awaits a mark."
            raise NotFoundError(f"Learner {learner.id!r} has no open pattern {pattern[:200]!r}. {advice}")
        patterns.apply_mark(learner, self.library, self.goal(learner), noticed[pattern], mark)
        learner.last_answered = None  # amending it would undo the mark
        return noticed[pattern]

    def progress(self, learner: Learner, now: float) -> Progress:
        return Progress(
            learner=learner.id,
            axes=beliefs.describe_axes(
                learner.beliefs, self.library, self.goal(learner), self.settings.fading, now
            ),
            scale=learner.beliefs.scale,
            offset=learner.beliefs.offset,
            flags=learner.flags,
            patterns=patterns.notice(learner, self.library, self.wording)[:2],
            difficulty_cap=learner.difficulty_cap,
            assigned=learner.assigned,
            vetoed=learner.vetoed,
            blocked={id: reason for id in learner.assigned if (reason := self._blocks(learner, id))},
        )

    def _blocks(self, learner: Learner, id: str) -> str | None:
        """Why an assignment cannot be given until a supervisor acts."""
        if (at := self.library.task_index.get(id)) is None:
            return "it is no longer in the library"
        if id in learner.vetoed:
            return "it is vetoed"
        if learner.difficulty_cap is not None and self.library.difficulty[at] > learner.difficulty_cap:
            return f"it is above their cap of level {learner.difficulty_cap:g}"
        if flagged := set(self.library.tasks[at].contraindications).intersection(learner.flags):
            return f"it is not for someone flagged for {spoken(min(flagged))}"
        return None

    def _framing(
        self, task: Exercise, conditions: Conditions, rules: SafetyRules, assigned: bool, review: bool
    ) -> str:
        low_rmssd = conditions.rmssd_ms is not None and conditions.rmssd_ms < rules.min_rmssd_ms
        tired = low_rmssd or conditions.precision < rules.low_precision
        states = {
            "calming": tired and task.regulation,
            "tired": tired,
            "assigned": assigned,
            "struggling": conditions.setbacks > scoring.FREE_SETBACKS
            or conditions.refusals >= rules.refusals,
            "review": review,
            "fresh": conditions.precision > _FRESH,
        }
        return next((self.wording.framing[name] for name, holds in states.items() if holds), "")

    def _explain(self, scores: scoring.TaskScores, task: int) -> Score:
        library = self.library
        rows = slice(library.bounds[task], library.bounds[task + 1])
        terms = (scores.information, scores.alignment, scores.learning, scores.engagement)
        parts = [term[0, rows].tolist() for term in terms]
        information, alignment, learning, engagement = map(sum, parts)
        strain = scores.strain.item(0, task)
        by_row = [sum(row) for row in zip(*parts, strict=True)]
        weights = by_row if any(by_row) else library.load[rows].tolist()
        axes = (library.axes[at] for at in library.row_axis[rows].tolist())
        return Score(
            task=library.tasks[task].id,
            efe=scores.efe.item(0, task),
            epistemic=information,
            pragmatic=alignment + learning + engagement - strain,
            alignment=alignment,
            learning=learning,
            engagement=engagement,
            strain=strain,
            penalty=0.0 - scores.log_habit.item(0, task),
            p_correct=scores.predicted.item(0, task),
            axis_shares={axis: weight / sum(weights) for axis, weight in zip(axes, weights, strict=True)},
        )


def _cheapest(costs: Floats) -> list[int]:
    """The best few tasks that are allowed, in order."""
    count = min(ALTERNATIVES + 1, len(costs))
    leaders = np.flatnonzero((costs <= np.partition(costs, count - 1)[count - 1]) & (costs < np.inf))
    ranked: list[int] = leaders[costs[leaders].argsort(kind="stable")[:count]].tolist()
    return ranked


def _check_names(field: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{field}: {name!r} is not known. {suggest(name, known)}")
