"""Learns from outcomes how much each way of searching, or not searching, helps.

One user supplies only a fair share of what a tenant learns. The rest of their feedback counts for them alone.
"""

from __future__ import annotations

import math
from collections import defaultdict
from typing import NamedTuple

from conation.plugin import Record
from conation.plugin.turn import ANONYMOUS
from conation.voting.shares import fair_share

OUTCOMES = "memory.outcomes"
PRIOR_OUTCOMES = 4.0
"""How many outcomes the prior is worth."""
DOUBT = 0.3
OWN_KEPT = 64
"""The latest of a user's outcomes beyond their share, which count for them alone."""
HOST = "\0"
"""Stands for the user of what the host has taught."""


class Tally(NamedTuple):
    surprise: float = 0.0
    """The successes, less those that were expected."""
    tried: int = 0


def outcome_record(
    key: str, way: str, expected: float, success: bool, user: str = "", **data: bool
) -> Record:
    return Record(key, {"way": way, "expected": expected, "success": success, **data}, user=user)


class Outcomes:
    """One tenant's record of each way."""

    def __init__(self) -> None:
        self._filed: dict[str, tuple[str, str]] = {}
        """The way and the user of each outcome, by its key."""
        self._surprises: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
        self._tallies: dict[str, tuple[Tally, dict[str, Tally]]] = {}
        """For each way: what counts for everyone, and what for each user alone."""

    @property
    def nbytes(self) -> int:
        return 500 * len(self._filed)

    def correct(self, way: str, user: str, learning: bool) -> tuple[float, int]:
        """What to add to a way's prior chance of success, and the number of outcomes that say so."""
        seen = {name: (shared, own.get(user, Tally())) for name, (shared, own) in self._tallies.items()}
        tried = sum(one.tried for one in seen.get(way, ()))
        change = sum(one.surprise for one in seen.get(way, ())) / (PRIOR_OUTCOMES + tried)
        if learning and change < 0:
            # A way that is never tried cannot clear its name, so bad luck gets the benefit of the doubt.
            total = sum(one.tried for pair in seen.values() for one in pair)
            change = min(0.0, change + DOUBT * math.sqrt(math.log1p(total) / tried))
        return change, tried

    @staticmethod
    def fold(view: Outcomes | None, records: list[Record]) -> Outcomes:
        view, touched = view or Outcomes(), set[str]()
        for record in records:
            if filed := view._filed.pop(record.key, None):
                del view._surprises[filed[0]][filed[1]][record.key]
                touched.add(filed[0])
            if "way" in (data := record.data):
                way, user = view._filed[record.key] = data["way"], HOST if data.get("taught") else record.user
                view._surprises[way][user][record.key] = data["success"] - data["expected"]
                touched.add(way)
        view._tallies = view._tallies | {way: view._shared_out(way) for way in touched}
        return view

    def _shared_out(self, way: str) -> tuple[Tally, dict[str, Tally]]:
        """What the host has taught counts for everyone, and what an anonymous user reports for nobody else."""
        every, shared, own = self._surprises[way], list[float](), {}
        share = fair_share(
            len(held) for user, held in every.items() if not user.startswith((ANONYMOUS, HOST))
        )
        for user, by_key in every.items():
            held = list(by_key.values())
            count = len(held) if user == HOST else 0 if user.startswith(ANONYMOUS) else share
            shared += held[:count]
            if rest := held[count:][-OWN_KEPT:]:
                own[user] = Tally(math.fsum(rest), len(rest))
        return Tally(math.fsum(shared), len(shared)), own
