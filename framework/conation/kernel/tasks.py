"""Expected free energy of tasks that a learner gets right or wrong, in nats.

`success[level, ...]` is the chance of a right answer at each level, strictly between 0 and 1, and
`belief[level, ...]` the probability of that level. Levels come first so that NumPy works along the long axis.
"""

import numpy as np

from ._arrays import Floats as Floats
from ._arrays import Integers as Integers


def expect_over_levels(values: Floats, belief: Floats) -> Floats:
    """Σ q(level) · values(level)."""
    result: Floats = np.einsum("l...,l...->...", values, belief)
    return result


def _negative_entropy(success: Floats) -> Floats:
    failure = 1 - success
    result, other = np.log(success), np.log(failure)
    result *= success
    other *= failure
    result += other
    return result


def response_information(success: Floats, belief: Floats, predicted: Floats) -> Floats:
    """I(level; response) = H[predicted] − E H[success], exactly; `predicted` is E success."""
    gain = expect_over_levels(_negative_entropy(success), belief) - _negative_entropy(predicted)
    return np.maximum(gain, 0)


def learning_gain(success: Floats, belief: Floats) -> Floats:
    """E 4p(1 − p) below the top level: 1 for a task at the edge of what the learner can do, 0 far from it."""
    below_top = success[:-1]
    return 4 * expect_over_levels(below_top * (1 - below_top), belief[:-1])


def engagement(predicted: Floats, willingness: Floats, comfort: float) -> Floats:
    """The chance that a task is taken up: the learner's willingness, less as success strays from `comfort`."""
    result: Floats = willingness * (1 - (predicted - comfort) ** 2)
    return result


def task_efe(information: Floats, utility: Floats) -> Floats:
    """−(I + U), before precision."""
    return -(information + utility)


def weighted_efe(efe: Floats, precision: Floats | float, log_habit: Floats) -> Floats:
    """G = γ · efe − ln E. It is the negative logit of `policy_posterior(efe, precision, log_habit)`."""
    return precision * efe - log_habit
