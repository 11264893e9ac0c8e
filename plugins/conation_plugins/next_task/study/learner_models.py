"""How simulated learners answer and learn. No selector sees any of this.

`Zone` is close to what the selector assumes. `Mastery` and `Practice` answer and learn in other ways.
`who` and `tasks` broadcast, to cover one task each or all of them.
"""

from __future__ import annotations

import numpy as np

from conation.kernel.tasks import Floats, Integers
from conation_plugins.next_task.precision import sigmoid
from conation_plugins.next_task.safety import Mask
from conation_plugins.next_task.study.cohort import HIGHEST, Cohort


class Zone:
    """Logistic answers. Skill grows smoothly, fastest where success is even, and is never forgotten."""

    def __init__(self, cohort: Cohort, task_axes: Integers, difficulties: Floats) -> None:
        self.cohort, self.task_axes, self.difficulties = cohort, task_axes, difficulties
        self.levels = cohort.levels.copy()

    def level(self, who: Integers, tasks: Integers) -> Floats:
        return self.levels[who, self.task_axes[tasks]]

    def stretch(self, who: Integers, tasks: Integers) -> Floats:
        """How far a task lies above the learner."""
        return self.difficulties[tasks] - self.level(who, tasks)

    def engagement(self, stretch: Floats, precision: Floats, tasks_today: Floats) -> Floats:
        """The paper's slope of 4 in γ, less for boredom, overreach and fatigue. Goals play no part."""
        return sigmoid(4 * (precision - 0.5) + 1.2 - 0.25 * (stretch + 0.5) ** 2 - 0.2 * tasks_today)

    def success(self, who: Integers, stretch: Floats) -> Floats:
        """The chance of a right answer."""
        return sigmoid(-self.cohort.sharpness[who] * stretch)

    def expected_gain(self, who: Integers, tasks: Integers, stretch: Floats) -> Floats:
        """In levels on the task's axis, if the task is taken up, before the top of the scale limits it."""
        success = self.success(who, stretch)
        return 0.06 * self.cohort.aptitude[who] * 4 * success * (1 - success)

    def learn(self, who: Integers, tasks: Integers, correct: Mask, luck: Floats) -> None:
        self._raise(who, tasks, self.expected_gain(who, tasks, self.stretch(who, tasks)))

    def sleep(self) -> None:
        """End a day."""

    def _raise(self, who: Integers, tasks: Integers, gain: Floats) -> None:
        self.levels[who, self.task_axes[tasks]] = np.minimum(self.level(who, tasks) + gain, HIGHEST)


class Mastery(Zone):
    """All or nothing, as in knowledge tracing: slips, guesses, and sudden jumps of a whole level.

    Only a task within the next level up can bring a jump.
    """

    def __init__(self, cohort: Cohort, task_axes: Integers, difficulties: Floats) -> None:
        super().__init__(cohort, task_axes, difficulties)
        self.levels = self.levels.round()

    def success(self, who: Integers, stretch: Floats) -> Floats:
        return np.where(stretch <= 0, 0.9, 0.2)

    def expected_gain(self, who: Integers, tasks: Integers, stretch: Floats) -> Floats:
        result: Floats = 0.1 * self.cohort.aptitude[who] * ((stretch > 0) & (stretch <= 1))
        return result

    def learn(self, who: Integers, tasks: Integers, correct: Mask, luck: Floats) -> None:
        self._raise(who, tasks, 1.0 * (luck < self.expected_gain(who, tasks, self.stretch(who, tasks))))


class Practice(Zone):
    """Learns mostly from success, by a power law. Tasks wear out, and gains fade overnight.

    Answers follow a straight ramp above a floor of guessing. Diminishing returns favour spreading practice.
    """

    def __init__(self, cohort: Cohort, task_axes: Integers, difficulties: Floats) -> None:
        super().__init__(cohort, task_axes, difficulties)
        self.on_axis = np.zeros_like(self.levels)
        self.on_task = np.zeros((len(self.levels), len(difficulties)))

    def success(self, who: Integers, stretch: Floats) -> Floats:
        result: Floats = np.clip(0.6 - 0.2 * self.cohort.sharpness[who] * stretch, 0.25, 0.98)
        return result

    def _gain(self, who: Integers, tasks: Integers, stretch: Floats, right: Floats | Mask) -> Floats:
        worth = np.clip(1 + stretch / 2.5, 0, 1)  # a task far below the learner is no practice
        returns = (1 + self.on_axis[who, self.task_axes[tasks]] / 10) ** -0.5
        wear = 1 / (1 + 0.25 * self.on_task[who, tasks])
        result: Floats = 0.14 * self.cohort.aptitude[who] * (0.2 + 0.8 * right) * worth * returns * wear
        return result

    def expected_gain(self, who: Integers, tasks: Integers, stretch: Floats) -> Floats:
        return self._gain(who, tasks, stretch, self.success(who, stretch))

    def learn(self, who: Integers, tasks: Integers, correct: Mask, luck: Floats) -> None:
        self._raise(who, tasks, self._gain(who, tasks, self.stretch(who, tasks), correct))
        self.on_axis[who, self.task_axes[tasks]] += 1
        self.on_task[who, tasks] += 1

    def sleep(self) -> None:
        self.levels -= 0.01 * (self.levels - self.cohort.levels)


LEARNER_MODELS: dict[str, type[Zone]] = {"zone": Zone, "mastery": Mastery, "practice": Practice}
