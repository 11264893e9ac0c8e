"""Learns from outcomes how much each way of searching, or not searching, helps with a question.

One user supplies only a fair share of what a tenant learns. The rest of their feedback counts for them alone.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors
from conation.plugin import Record
from conation.plugin.turn import ANONYMOUS
from conation.voting.shares import fair_share
from conation_plugins.memory.vectors import fold

OUTCOMES = "memory.outcomes"
DIMENSIONS = 384
PRIOR_OUTCOMES = 4.0
"""How many outcomes the prior is worth, against those of all questions."""
PRIOR_OUTCOMES_BY_TOPIC = 20.0
"""The same, against those of similar questions."""
DOUBT = 0.3
KEPT = 1000
"""A user's outcomes of each way."""
OWN_KEPT = 64
"""The latest of those beyond their share, which count for them alone."""
HOST = "\0"
"""Stands for the user of what the host has taught."""
_BLOCK = 256
_PRIOR = np.array([1 / PRIOR_OUTCOMES, *[1 / PRIOR_OUTCOMES_BY_TOPIC] * DIMENSIONS])


class Outcome(NamedTuple):
    vector: Vectors
    surprise: float
    """Success, less the chance of it that was expected."""


class Correction:
    """A Bayesian linear regression of "success minus the chance that was expected" on a question's vector.

    Outcomes can be taken out again exactly, which is how feedback is replaced and a user forgotten.
    """

    def __init__(self) -> None:
        self.outcomes = 0
        self._covariance = np.diag(_PRIOR)
        self._weights = np.zeros(DIMENSIONS + 1)

    @property
    def nbytes(self) -> int:
        return self._covariance.nbytes

    def update(self, vectors: Sequence[Vectors], surprises: Sequence[float], sign: int = 1) -> None:
        """Add outcomes, or with `sign=-1` take them out."""
        for start in range(0, len(vectors), _BLOCK):
            rows = features(np.stack(vectors[start : start + _BLOCK]))
            errors = np.asarray(surprises[start : start + _BLOCK]) - rows @ self._weights
            # A few rows come between decisions, where a threaded matrix product can stall on a busy machine.
            product = np.matmul if len(rows) > 4 else partial(np.einsum, "ij,jk")
            spread = product(rows, self._covariance)
            gain = np.linalg.solve(sign * np.eye(len(rows)) + spread @ rows.T, spread)
            self._covariance -= product(spread.T, gain)
            self._weights = self._weights + errors @ gain
            self.outcomes += sign * len(rows)

    def predict(self, rows: NDArray[np.float64]) -> NDArray[np.float64]:
        """What to add to the expected chance of success, for rows of `features`."""
        changes: NDArray[np.float64] = np.vecdot(rows, self._weights)
        return changes


@dataclass(frozen=True)
class OwnCorrection:
    """The same regression on what the tenant's leaves unexplained. Its few outcomes need no large matrix."""

    outcomes: Mapping[str, Outcome]

    @cached_property
    def _fit(self) -> tuple[NDArray[np.float64], ...]:
        rows = features(np.stack([outcome.vector for outcome in self.outcomes.values()]))
        inverse = np.linalg.inv(np.vecdot(rows[:, None], rows * _PRIOR) + np.eye(len(rows)))
        return rows, inverse, np.array([outcome.surprise for outcome in self.outcomes.values()])

    def predict(self, row: NDArray[np.float64], shared: Correction) -> float:
        rows, inverse, surprises = self._fit
        return float(np.vecdot(rows, row * _PRIOR) @ np.vecdot(inverse, surprises - shared.predict(rows)))


def features(vectors: Vectors) -> NDArray[np.float64]:
    rows = np.ones((*vectors.shape[:-1], DIMENSIONS + 1))
    rows[..., 1:] = fold(vectors, DIMENSIONS)
    return rows


class Outcomes:
    """One tenant's record of searches: corrections for each way, and for whom each partition had results."""

    def __init__(self) -> None:
        self.corrections: dict[str, Correction] = {}
        self.found: dict[tuple[str, str], bool] = {}
        """By partition and user: whether their last search of it found anything."""
        self.searches: Counter[tuple[str, bool]] = Counter()
        """How many users' last search of a partition did, and did not."""
        self._filed: dict[str, tuple[str, str]] = {}
        """The way and the user of each outcome, by its key."""
        self._every: dict[str, dict[str, dict[str, Outcome]]] = defaultdict(lambda: defaultdict(dict))
        self._shares: dict[str, int] = {}
        self._shared: dict[tuple[str, str], dict[str, Outcome]] = {}
        self._own: dict[tuple[str, str], OwnCorrection] = {}

    @property
    def nbytes(self) -> int:
        held = 2000 * len(self._filed) + 20_000 * len(self._own) + 200 * len(self.found)
        return held + sum(part.nbytes for part in self.corrections.values())

    def correct(self, way: str, user: str, row: NDArray[np.float64], learning: bool) -> tuple[float, int]:
        """What to add to a way's prior chance of success, and the number of outcomes that say so."""
        if (shared := self.corrections.get(way)) is None:
            return 0.0, 0
        change, tried = float(shared.predict(row)), shared.outcomes
        if own := self._own.get((way, user)):
            change, tried = change + own.predict(row, shared), tried + len(own.outcomes)
        if learning and tried and change < 0:
            # A way that is never tried cannot clear its name, so bad luck gets the benefit of the doubt.
            known = (self._own.get((name, user)) for name in self.corrections)
            total = sum(one.outcomes for one in self.corrections.values())
            total += sum(len(one.outcomes) for one in known if one)
            change = min(0.0, change + DOUBT * math.sqrt(math.log1p(total) / tried))
        return change, tried

    @staticmethod
    def fold(view: Outcomes | None, records: list[Record]) -> Outcomes:
        view = view or Outcomes()
        touched: dict[str, set[str]] = defaultdict(set)
        for record in records:
            data = record.data
            if "found" in data:
                view._note_search(data["partition"], record.user, data["found"])
                continue
            if filed := view._filed.pop(record.key, None):
                del view._every[filed[0]][filed[1]][record.key]
                touched[filed[0]].add(filed[1])
            if record.vector is not None:
                way, user = view._filed[record.key] = data["way"], HOST if data.get("taught") else record.user
                held = view._every[way][user]
                held[record.key] = Outcome(
                    fold(record.vector, DIMENSIONS), data["success"] - data["expected"]
                )
                if len(held) > KEPT and user != HOST:
                    oldest = next(iter(held))
                    del held[oldest], view._filed[oldest]
                touched[way].add(user)
        for way, users in touched.items():
            view._share_out(way, users)
        return view

    def _note_search(self, partition: str, user: str, found: bool) -> None:
        before, self.found[partition, user] = self.found.get((partition, user)), found
        if not user.startswith(ANONYMOUS):
            self.searches[partition, found] += 1
            if before is not None:
                self.searches[partition, before] -= 1

    def _share_out(self, way: str, users: Iterable[str]) -> None:
        """Settle anew which of some users' outcomes count for everyone. What the host has taught always does."""
        every = self._every[way]
        share = fair_share(
            len(held) for user, held in every.items() if not user.startswith((ANONYMOUS, HOST))
        )
        added, removed = list[Outcome](), list[Outcome]()
        for user in sorted(users if share == self._shares.get(way) else every):
            held, before = list(every[user].items()), self._shared.get((way, user), {})
            count = len(held) if user == HOST else 0 if user.startswith(ANONYMOUS) else share
            now = self._shared[way, user] = dict(held[:count])
            added += [outcome for key, outcome in now.items() if before.get(key) is not outcome]
            removed += [outcome for key, outcome in before.items() if now.get(key) is not outcome]
            if own := held[count:][-OWN_KEPT:]:
                self._own[way, user] = OwnCorrection(dict(own))
            else:
                self._own.pop((way, user), None)
        self._shares[way] = share
        correction = self.corrections.get(way) or Correction()
        for outcomes, sign in ((removed, -1), (added, 1)):
            correction.update([o.vector for o in outcomes], [o.surprise for o in outcomes], sign)
        self.corrections = {**self.corrections, way: correction}
