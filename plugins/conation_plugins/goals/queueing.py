"""Which requests are most worth the owner's label."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from conation.config import Costs
from conation.embedding import Vectors
from conation.evaluation import LoggedRequest
from conation.plugin import GoalBelief

REACH = 2.0
"""A label is taken to remove this power of its likeness to a request from that request's cost."""


def doubt(belief: GoalBelief, requests: Sequence[LoggedRequest], costs: Costs) -> float:
    """What requests with one wording are expected to cost as the agent now stands, by its cheapest move."""
    chances, best = list(belief.goals.values()), belief.best[0]
    answering = costs.wrong * (1 - belief.best[1])
    asking = costs.question + costs.handoff * (belief.other + sum(chances[3:]))
    expected = min(answering, asking, costs.handoff * (1 - belief.none))
    total = 0.0
    for request in requests:
        feedback, answered = request.feedback, request.ending.policy.goal
        is_denied = feedback is not None and (
            feedback.goal != best if feedback.goal else not feedback.success and answered == best
        )
        total += max(expected, costs.wrong * belief.best[1] * is_denied)
    return total


def most_teaching(points: Vectors, doubts: Sequence[float], count: int) -> Iterator[tuple[int, float]]:
    """Rows, each with the cost that its label would save once the earlier ones have theirs."""
    reach = (points @ points.T).clip(0, 1) ** REACH
    left, is_free = np.array(doubts, np.float32), np.ones(len(doubts), bool)
    for _ in range(min(count, len(doubts))):
        savings = np.where(is_free, reach @ left, -1)
        row = int(savings.argmax())
        yield row, float(savings[row])
        left *= 1 - reach[row]
        is_free[row] = False
