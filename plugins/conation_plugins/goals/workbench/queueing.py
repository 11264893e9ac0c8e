"""Which requests are most worth the owner's label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from conation.embedding import Vectors
from conation.evaluation import LoggedRequest
from conation.plugin import GoalBelief

REACH = 3
"""A label is taken to remove this power of its likeness to a request from the doubt about that request."""


def doubt(belief: GoalBelief, requests: Sequence[LoggedRequest]) -> float:
    """How many of the requests with one wording the agent's best guess would now get wrong."""
    best, chance = belief.best
    total = 0.0
    for request in requests:
        feedback, task = request.feedback, request.ending.state.dialogue.task
        if told := (feedback and feedback.goal) or (task and task.picked):
            total += 1 - belief.goals.get(told, 0.0)
        elif feedback and not feedback.success and request.ending.policy.goal in (best, None):
            total += 1
        else:
            total += 1 - max(chance, belief.none)
    return total


def most_teaching(points: Vectors, doubts: Sequence[float], count: int) -> Iterator[tuple[int, float]]:
    """Rows, each with the doubt that its label would remove once the earlier ones have theirs."""
    reach = (points @ points.T).clip(0, 1) ** REACH
    left, is_free = np.array(doubts, np.float32), np.ones(len(doubts), bool)
    for _ in range(min(count, len(doubts))):
        savings = np.where(is_free, reach @ left, -1)
        row = int(savings.argmax())
        yield row, float(savings[row])
        left *= 1 - reach[row]
        is_free[row] = False
