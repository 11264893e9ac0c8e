"""Takes one cohort through its days with one selector."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conation.kernel.tasks import Floats, Integers, response_information
from conation_plugins.next_task import scoring
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.precision import from_rmssd, sigmoid
from conation_plugins.next_task.safety import Situation, cheapest_allowed, forbidden, on_main_goal
from conation_plugins.next_task.settings import Fading, Rest, SafetyRules, Scoring
from conation_plugins.next_task.study.cohort import CONDITION, HIGHEST, SLOTS_A_DAY
from conation_plugins.next_task.study.learner_models import Zone
from conation_plugins.next_task.study.selectors import Chooser, Knowledge, free_energy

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
class TrialRecord:
    deliveries: np.ndarray
    """`[slot, learner]` of `DELIVERY`."""
    gain: Floats
    """`[learner, axis]`, in true levels."""
    goal: Floats


class CohortTrial:
    """The true learners, what the selector believes of them, and the record of what was given."""

    def __init__(
        self, truth: Zone, library: TaskLibrary, selector: Chooser, seed: int, norm_weight: float
    ) -> None:
        self.truth, self.library, self.selector, self.rules = truth, library, selector, SafetyRules()
        self.rng = np.random.default_rng([seed, 1])
        self.cohort = cohort = truth.cohort
        learners, axes = cohort.goal.shape
        # The paper's γ drives the learners, whatever the selector makes of their readings.
        self.true_precision = sigmoid(
            (cohort.rmssd - (cohort.norm_mean + cohort.baseline) / 2) / cohort.norm_sd
        )
        self.precision = from_rmssd(
            cohort.rmssd, cohort.norm_mean, cohort.norm_sd, cohort.baseline, norm_weight
        )
        self.goal = cohort.goal / np.linalg.norm(cohort.goal, axis=1, keepdims=True)
        self.state = library.model.newcomers(learners, learners * axes)
        self.easiest = np.where(on_main_goal(library, self.goal), library.difficulty, np.inf).min(axis=1)
        self.offered, self.taken, self.practice, self.days_away, self.good_days = np.zeros(
            (5, learners, axes)
        )
        self.setbacks, self.went_well = np.zeros(learners), np.zeros((learners, axes), dtype=bool)
        self.recent = np.full((learners, Scoring().window), -1)
        self.refusals, self.refused_difficulty = np.zeros(learners, dtype=int), np.full(learners, np.inf)
        self.tasks_today = np.zeros(learners)
        self.deliveries = np.zeros(cohort.present.shape, dtype=DELIVERY)

    def run(self) -> TrialRecord:
        start = self.truth.levels.copy()
        for slot, present in enumerate(self.cohort.present):
            who = np.flatnonzero(present)
            blocks = [self._choose(slot, who[at : at + _BLOCK]) for at in range(0, len(who), _BLOCK)]
            if blocks:
                tasks = np.concatenate(blocks)
                self._deliver(slot, who[tasks >= 0], tasks[tasks >= 0])
            if (slot + 1) % SLOTS_A_DAY == 0:
                self._end_day(self.deliveries[slot + 1 - SLOTS_A_DAY : slot + 1])
        return TrialRecord(self.deliveries, self.truth.levels - start, self.cohort.goal)

    def _choose(self, slot: int, who: Integers) -> Integers:
        situation = Situation(
            goal=self.goal[who],
            precision=self.precision[slot, who],
            rmssd=self.cohort.rmssd[slot, who],
            flags={CONDITION: self.cohort.has_condition[who]},
            stopped=np.zeros(len(who), dtype=bool),
            spent=self.precision[slot, who] < self.rules.spent_below,
            refusals=self.refusals[who],
            refused_difficulty=self.refused_difficulty[who],
            minutes=np.full(len(who), np.inf),
            easiest=self.easiest[who],
            cap=np.full(len(who), np.inf),
        )
        retained = self._retention()[who]
        experience = scoring.Experience(
            willingness=scoring.willingness(self.taken[who], self.offered[who]),
            practice=self.practice[who],
            review_due=retained < Fading().review_below,
            setbacks=self.setbacks[who],
            distress=np.zeros(len(who)),
            recent=self.recent[who],
        )
        state = self.state.take(who)
        state.posterior = self.library.model.faded(state.posterior, retained.ravel())
        costs = self.selector(Knowledge(self.library, state, situation, experience, self.rng))
        tasks, costs = cheapest_allowed(costs, forbidden(self.library, self.rules, situation))
        if getattr(self.selector, "func", None) is free_energy:  # the baselines never rest
            resting = scoring.rest_efe(Rest(), experience.setbacks) < costs.min(axis=1)
            tasks[resting], self.setbacks[who[resting]] = -1, 0
        worth = self._expected_gain(slot, who[:, None], np.arange(len(self.library.tasks)))
        worth *= self.cohort.goal[who].take(self.library.main_axis, axis=1) * (costs < np.inf)
        rows, record = np.arange(len(who)), self.deliveries[slot]
        record["merit"][who] = -costs[rows, tasks]
        record["regret"][who] = worth.max(axis=1) - worth[rows, tasks]
        return tasks

    def _retention(self) -> Floats:
        return scoring.retention(self.days_away * (self.taken > 0), self.good_days, Fading())

    def _expected_gain(self, slot: int, who: Integers, tasks: Integers) -> Floats:
        stretch = self.truth.stretch(who, tasks)
        room = HIGHEST - self.truth.difficulties[tasks] + stretch
        taken = self.truth.engagement(stretch, self.true_precision[slot, who], self.tasks_today[who])
        return taken * np.minimum(self.truth.expected_gain(who, tasks, stretch), room)

    def _deliver(self, slot: int, who: Integers, tasks: Integers) -> None:
        truth, library, model = self.truth, self.library, self.library.model
        stretch, axes = truth.stretch(who, tasks), library.main_axis[tasks]
        luck = self.cohort.luck[slot][:, who]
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

        tracks = (who * len(library.axes) + axes)[engaged]
        self.state.posterior[:, tracks] = model.faded(
            self.state.posterior[:, tracks], self._retention().flat[tracks]
        )
        self.days_away.flat[tracks] = 0
        self.went_well[who, axes] |= engaged & correct
        self.setbacks[who] = scoring.setbacks_after(self.setbacks[who], np.where(engaged, correct, np.nan))
        on_axis = np.eye(len(library.axes))[axes]
        self.practice[who] = scoring.practice_after(self.practice[who], on_axis, engaged[:, None])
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
        self.days_away += 1
        self.good_days += self.went_well
        self.went_well[:] = False
        self.tasks_today[:], self.refusals[:], self.refused_difficulty[:] = 0, 0, np.inf
        estimates = (self.library.model.grid @ self.state.posterior).reshape(self.goal.shape)
        today["shifted"] = estimates[np.arange(len(estimates)), today["axis"]] > today["estimate"] + 1e-5
