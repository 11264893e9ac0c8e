"""The selectors that the study compares. All share the estimates, the safety rules and the penalties."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from conation.kernel import tasks as kernel
from conation.kernel.tasks import Floats
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.response import Learners
from conation_plugins.next_task.safety import Situation
from conation_plugins.next_task.scoring import Experience, likelihood, log_habit, score
from conation_plugins.next_task.settings import Scoring


@dataclass(frozen=True, slots=True)
class Knowledge:
    """What a selector may know."""

    library: TaskLibrary
    state: Learners
    situation: Situation
    experience: Experience
    rng: np.random.Generator

    def penalties(self) -> Floats:
        return -log_habit(self.library, Scoring(rule="paper"), self.experience.recent)

    def levels(self) -> Floats:
        return self.library.model.working_levels(self.state)

    def mismatch(self) -> Floats:
        """How far each task is from the learner's estimated level on its axis."""
        result: Floats = np.abs(self.library.difficulty - self.levels()[:, self.library.main_axis])
        return result

    def shortfall(self, preference: Floats) -> Floats:
        """For each task, nothing on the preferred axis, and more than any mismatch elsewhere."""
        elsewhere = preference < preference.max(axis=1, keepdims=True)
        return np.where(elsewhere, 10.0, 0.0)[:, self.library.main_axis]


Chooser = Callable[[Knowledge], Floats]
"""Gives each task a cost, as `[learner, task]`; the cheapest that is allowed wins."""


def free_energy(scoring: Scoring, view: Knowledge) -> Floats:
    return score(view.library, scoring, view.state, view.situation, view.experience).efe


def sampled_free_energy(samples: int, view: Knowledge) -> Floats:
    """The paper's rule as it ran there, with I averaged over sampled responses."""
    success, belief, predicted = likelihood(view.library, view.state)
    if_right, if_wrong = (
        kernel.expect_over_levels(chance * np.log(chance), belief) / mean - np.log(mean)
        for chance, mean in ((success, predicted), (1 - success, 1 - predicted))
    )
    right = view.rng.binomial(samples, predicted) / samples
    weight = view.situation.goal[:, view.library.main_axis]
    efe = kernel.task_efe(weight * (right * if_right + (1 - right) * if_wrong), weight)
    return kernel.weighted_efe(efe, view.situation.precision[:, None], -view.penalties())


def difficulty_only(view: Knowledge) -> Floats:
    return view.mismatch() + view.penalties()


def at_random(view: Knowledge) -> Floats:
    return view.rng.random((len(view.state.offset), len(view.library.tasks)))


def symptom_only(view: Knowledge) -> Floats:
    """The axis furthest below a flat normative profile, at the nearest difficulty."""
    return view.shortfall(-view.levels()) + difficulty_only(view)


def goal_and_difficulty(view: Knowledge) -> Floats:
    """The learner's main goal, at the nearest difficulty. It shows how much knowing the goal is worth."""
    return view.shortfall(view.situation.goal) + difficulty_only(view)


def goals_in_turn(view: Knowledge) -> Floats:
    """The axis furthest behind its share of the goal, at the nearest difficulty."""
    goal, practice = view.situation.goal, view.experience.practice
    owed = goal / goal.sum(axis=1, keepdims=True) * (practice.sum(axis=1, keepdims=True) + 1) - practice
    return view.shortfall(owed) + difficulty_only(view)


BASELINES = ("difficulty", "random", "symptom")
SELECTORS: dict[str, Chooser] = {
    "teaching": partial(free_energy, Scoring()),
    "focused": partial(free_energy, Scoring(balance=0)),
    "paper": partial(free_energy, Scoring(rule="paper")),
    "difficulty": difficulty_only,
    "random": at_random,
    "symptom": symptom_only,
    "goal+difficulty": goal_and_difficulty,
    "shares+difficulty": goals_in_turn,
}
