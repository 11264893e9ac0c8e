"""The selectors that the study compares. All share the safety rules and the penalties."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from conation.kernel import tasks as kernel
from conation.kernel.tasks import Floats
from conation_plugins.next_task.library import Library
from conation_plugins.next_task.response import Learners
from conation_plugins.next_task.safety import Situation
from conation_plugins.next_task.scoring import likelihood, log_habit, recent_counts, score
from conation_plugins.next_task.settings import Scoring


@dataclass(frozen=True, slots=True)
class View:
    """What a selector may know."""

    library: Library
    state: Learners
    situation: Situation
    rng: np.random.Generator

    def penalties(self) -> Floats:
        return -log_habit(
            self.library, Scoring(), self.situation, recent_counts(self.library, self.situation)
        )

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


Selector = Callable[[View], Floats]
"""Gives each task a cost, as `[learner, task]`; the cheapest that is allowed wins."""


def free_energy(scoring: Scoring, view: View) -> Floats:
    return score(view.library, scoring, view.state, view.situation).efe


def sampled_free_energy(samples: int, view: View) -> Floats:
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


def difficulty_only(view: View) -> Floats:
    return view.mismatch() + view.penalties()


def at_random(view: View) -> Floats:
    return view.rng.random((len(view.state.offset), len(view.library.tasks)))


def symptom_only(view: View) -> Floats:
    """The axis furthest below a flat normative profile, at the nearest difficulty."""
    return view.shortfall(-view.levels()) + difficulty_only(view)


def goal_and_difficulty(view: View) -> Floats:
    """The learner's main goal, at the nearest difficulty. It shows how much knowing the goal is worth."""
    return view.shortfall(view.situation.goal) + difficulty_only(view)


BASELINES = ("difficulty", "random", "symptom")
SELECTORS: dict[str, Selector] = {
    "teaching": partial(free_energy, Scoring()),
    "paper": partial(free_energy, Scoring(rule="paper")),
    "difficulty": difficulty_only,
    "random": at_random,
    "symptom": symptom_only,
    "goal+difficulty": goal_and_difficulty,
}
