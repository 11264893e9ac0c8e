"""The rules that remove tasks before any is scored."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from conation.kernel.tasks import Floats, Integers
from conation_plugins.next_task.library import TaskLibrary
from conation_plugins.next_task.settings import CRISIS, SUICIDAL_IDEATION, SafetyRules

Mask = NDArray[np.bool_]


class SafetyRule(StrEnum):
    SUICIDAL_IDEATION = "suicidal_ideation"
    STOPPING_FLAG = "stopping_flag"
    CRISIS = "crisis"
    LOW_RMSSD = "low_rmssd"
    LOW_PRECISION = "low_precision"
    SPENT = "spent"
    REFUSALS = "refusals"
    CONTRAINDICATION = "contraindication"
    TIME = "time"
    SUPERVISOR = "supervisor"


@dataclass(frozen=True, slots=True)
class Situation:
    """How some learners stand at the moment of a choice. The first axis of each array is the learner."""

    goal: Floats
    """`[learner, axis]`, at unit length."""
    precision: Floats
    rmssd: Floats
    """NaN without a reading."""
    flags: Mapping[str, Mask]
    stopped: Mask
    """Whether a grave or unknown flag stops all tasks."""
    spent: Mask
    refusals: Integers
    """In a row."""
    refused_difficulty: Floats
    """Of the easiest task in that run."""
    easiest: Floats
    """The difficulty of the easiest task on the main goal, which no run of refusals rules out."""
    minutes: Floats
    """The time that the learner has; inf if they did not say."""
    cap: Floats
    """The supervisor's cap on difficulty; inf without one."""
    vetoed: Sequence[int] = ()
    """The tasks that a supervisor has ruled out for these learners."""


def on_main_goal(library: TaskLibrary, goal: Floats) -> Mask:
    """`[learner, task]`: whether a task's main axis is the heaviest in the goal."""
    result: Mask = (goal == goal.max(axis=1, keepdims=True))[:, library.main_axis]
    return result


def forbidden(library: TaskLibrary, rules: SafetyRules, situation: Situation) -> dict[SafetyRule, Mask]:
    """For each rule that is in force for some learner, the tasks that it forbids, as `[learner, task]`."""
    found: dict[SafetyRule, Mask] = {}
    flags, goal = situation.flags, situation.goal
    if SUICIDAL_IDEATION in flags:
        found[SafetyRule.SUICIDAL_IDEATION] = flags[SUICIDAL_IDEATION][:, None].repeat(
            len(library.tasks), axis=1
        )
    elif situation.stopped.any():
        found[SafetyRule.STOPPING_FLAG] = situation.stopped[:, None].repeat(len(library.tasks), axis=1)
    if (who := situation.rmssd < rules.min_rmssd_ms).any():
        found[SafetyRule.LOW_RMSSD] = who[:, None] & ~library.regulation
    if (who := situation.spent & ~who).any():
        found[SafetyRule.SPENT] = who[:, None] & ~library.regulation
    if (who := situation.precision < rules.low_precision).any():
        cap = library.model.middle if rules.difficulty_cap is None else rules.difficulty_cap
        found[SafetyRule.LOW_PRECISION] = who[:, None] & (library.difficulty > cap)
    if (who := situation.refusals >= rules.refusals).any():
        easier = library.difficulty < situation.refused_difficulty[:, None]
        easier |= library.difficulty <= situation.easiest[:, None]
        found[SafetyRule.REFUSALS] = who[:, None] & ~(
            on_main_goal(library, goal) & easier | library.regulation
        )
    if conditions := flags.keys() & library.contraindicated.keys():
        found[SafetyRule.CONTRAINDICATION] = mask = np.zeros((len(goal), len(library.tasks)), dtype=bool)
        for condition in conditions:
            mask[:, library.contraindicated[condition]] |= flags[condition][:, None]
    if situation.minutes.min() < np.inf:
        found[SafetyRule.TIME] = library.duration > situation.minutes[:, None]
    if situation.vetoed or situation.cap.min() < np.inf:
        found[SafetyRule.SUPERVISOR] = library.difficulty > situation.cap[:, None]
        found[SafetyRule.SUPERVISOR][:, situation.vetoed] = True
    if CRISIS in flags:
        others = np.logical_or.reduce(
            [np.zeros((len(goal), len(library.tasks)), dtype=bool), *found.values()]
        )
        calming = np.where(library.regulation & ~others, library.difficulty, np.inf)
        harder = library.difficulty > calming.min(axis=1, keepdims=True)
        found[SafetyRule.CRISIS] = flags[CRISIS][:, None] & (harder | ~library.regulation)
    return found


def cheapest_allowed(costs: Floats, masks: Mapping[SafetyRule, Mask]) -> tuple[Integers, Floats]:
    """Each learner's best task, or −1 where every task is forbidden; and the costs, inf where forbidden."""
    if not masks:
        return costs.argmin(axis=1), costs
    excluded = np.logical_or.reduce(list(masks.values()))
    costs = np.where(excluded, np.inf, costs)
    return np.where(excluded.all(axis=1), -1, costs.argmin(axis=1)), costs
