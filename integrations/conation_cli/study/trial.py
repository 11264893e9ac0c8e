"""Takes one cohort through its days with one selector."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation.kernel.tasks import Floats, Integers, response_information
from conation_cli.study.cohort import CONDITION, HIGHEST, SLOTS_A_DAY
from conation_cli.study.learner_models import LearnerModel
from conation_cli.study.selectors import Selector, View
from conation_plugins.next_task.library import Library
from conation_plugins.next_task.precision import from_rmssd
from conation_plugins.next_task.safety import Situation, cheapest_allowed, forbidden
from conation_plugins.next_task.scoring import willingness
from conation_plugins.next_task.settings import Readiness, SafetyRules, Scoring

_BLOCK = 256  # learners scored at once; their arrays then stay in the processor's cache

DELIVERY = np.dtype(
    [
        ("given", bool),
        ("axis", np.int16),
        ("merit", np.float32),  # the selector's own score: its cost, negated
        ("precision", np.float32),
        ("information", np.float32),  # before it is weighted by the goal
        ("goal_weight", np.float32),
        ("level", np.float32),  # the learner's true mean level
        ("estimate", np.float32),  # the posterior mean on the task's axis
        ("expected_gain", np.float32),
        ("regret", np.float32),
        ("engaged", bool),
        ("shifted", bool),  # whether that mean was higher by the next day
    ]
)


@dataclass(frozen=True, slots=True)
class Outcome:
    deliveries: np.ndarray
    """`[slot, learner]` of `DELIVERY`."""
    gain: Floats
    """`[learner, axis]`, in true levels."""
    goal: Floats


class Trial:
    """The true learners, what the selector believes of them, and the record of what was given."""

    def __init__(
        self, truth: LearnerModel, library: Library, selector: Selector, seed: int, norm_weight: float | None
    ) -> None:
        self.truth, self.library, self.selector, self.rules = truth, library, selector, SafetyRules()
        self.rng = np.random.default_rng([seed, 1])
        self.cohort = cohort = truth.cohort
        learners, axes = cohort.goal.shape
        readings = cohort.rmssd, cohort.norm_mean, cohort.norm_sd, cohort.baseline
        self.true_precision = from_rmssd(*readings, Readiness().norm_weight)
        self.precision = self.true_precision if norm_weight is None else from_rmssd(*readings, norm_weight)
        self.goal = cohort.goal / np.linalg.norm(cohort.goal, axis=1, keepdims=True)
        self.state = library.model.newcomers(learners, learners * axes)
        self.offered, self.taken = np.zeros((2, learners, axes))
        self.recent = np.full((learners, Scoring().window), -1)
        self.refusals, self.refused_difficulty = np.zeros(learners, dtype=int), np.full(learners, np.inf)
        self.tasks_today = np.zeros(learners)
        self.deliveries = np.zeros(cohort.present.shape, dtype=DELIVERY)

    def run(self) -> Outcome:
        start = self.truth.levels.copy()
        for slot, present in enumerate(self.cohort.present):
            who = np.flatnonzero(present)
            blocks = [self._choose(slot, who[at : at + _BLOCK]) for at in range(0, len(who), _BLOCK)]
            if blocks:
                tasks = np.concatenate(blocks)
                self._deliver(slot, who[tasks >= 0], tasks[tasks >= 0])
            if (slot + 1) % SLOTS_A_DAY == 0:
                self._end_day(self.deliveries[slot + 1 - SLOTS_A_DAY : slot + 1])
        return Outcome(self.deliveries, self.truth.levels - start, self.cohort.goal)

    def _choose(self, slot: int, who: Integers) -> Integers:
        situation = Situation(
            goal=self.goal[who],
            precision=self.precision[slot, who],
            rmssd=self.cohort.rmssd[slot, who],
            flags={CONDITION: self.cohort.has_condition[who]},
            stopped=np.zeros(len(who), dtype=bool),
            refusals=self.refusals[who],
            refused_difficulty=self.refused_difficulty[who],
            minutes=np.full(len(who), np.inf),
            willingness=willingness(self.taken[who], self.offered[who]),
            recent=self.recent[who],
        )
        costs = self.selector(View(self.library, self.state.take(who), situation, self.rng))
        tasks, costs = cheapest_allowed(costs, forbidden(self.library, self.rules, situation))
        worth = self._expected_gain(slot, who[:, None], np.arange(len(self.library.tasks)))
        worth *= self.cohort.goal[who].take(self.library.main_axis, axis=1) * (costs < np.inf)
        rows, record = np.arange(len(who)), self.deliveries[slot]
        record["merit"][who] = -costs[rows, tasks]
        record["regret"][who] = worth.max(axis=1) - worth[rows, tasks]
        return tasks

    def _expected_gain(self, slot: int, who: Integers, tasks: Integers) -> Floats:
        stretch = self.truth.stretch(who, tasks)
        room = HIGHEST - self.truth.difficulties[tasks] + stretch
        taken = self.truth.engagement(stretch, self.true_precision[slot, who], self.tasks_today[who])
        return taken * np.minimum(self.truth.expected_gain(who, tasks, stretch), room)

    def _deliver(self, slot: int, who: Integers, tasks: Integers) -> None:
        truth, library, model = self.truth, self.library, self.library.model
        stretch, luck, axes = (
            truth.stretch(who, tasks),
            self.cohort.luck[slot][:, who],
            library.main_axis[tasks],
        )
        engaged = luck[0] < truth.engagement(stretch, self.true_precision[slot, who], self.tasks_today[who])
        correct = luck[1] < truth.success(who, stretch)
        forecast = model.forecast(self.state, library.attempts(who, tasks))
        for name, values in {
            "given": True,
            "axis": axes,
            "precision": self.precision[slot, who],
            "information": response_information(forecast.success, forecast.belief, forecast.predicted),
            "goal_weight": self.goal[who, axes],
            "level": truth.levels[who].mean(axis=1),
            "estimate": model.grid @ forecast.belief,
            "expected_gain": self._expected_gain(slot, who, tasks),
            "engaged": engaged,
        }.items():
            self.deliveries[name][slot, who] = values

        answered = model.forecast(self.state, library.attempts(who[engaged], tasks[engaged]))
        model.update(self.state, answered, correct[engaged].astype(float))
        truth.learn(who[engaged], tasks[engaged], correct[engaged], luck[2, engaged])
        self.offered[who, axes] += 1
        self.taken[who, axes] += engaged
        self.tasks_today[who] += engaged
        self.recent[who] = np.column_stack([self.recent[who, 1:], tasks])
        self.refusals[who] = np.where(engaged, 0, self.refusals[who] + 1)
        easiest = np.minimum(self.refused_difficulty[who], library.difficulty[tasks])
        self.refused_difficulty[who] = np.where(engaged, np.inf, easiest)

    def _end_day(self, today: np.ndarray) -> None:
        self.truth.sleep()
        self.tasks_today[:], self.refusals[:], self.refused_difficulty[:] = 0, 0, np.inf
        estimates = (self.library.model.grid @ self.state.posterior).reshape(self.goal.shape)
        today["shifted"] = estimates[np.arange(len(estimates)), today["axis"]] > today["estimate"] + 1e-5
