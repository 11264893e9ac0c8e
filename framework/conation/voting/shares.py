"""How much of what a tenant learns one user may supply."""

from __future__ import annotations

import heapq
from collections.abc import Iterable

QUORUM = 3
"""Users who must have taught a thing before it counts for anyone else."""


def fair_share(counts: Iterable[int]) -> int:
    """The most examples that one user may share, given how many each has: as many as the third busiest.

    It is 0 short of a quorum. Leave out anonymous users, as one person can be any number of them.
    """
    busiest = heapq.nlargest(QUORUM, counts)
    return busiest[-1] if len(busiest) == QUORUM else 0
