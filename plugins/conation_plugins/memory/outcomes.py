"""Learns from outcomes how much each way of searching, or not searching, helps with a question.

One user supplies only a small share of what a tenant learns. The rest of their feedback counts for them alone.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conation.embedding import Vectors
from conation.plugin import Record
from conation_plugins.memory.vectors import fold

OUTCOMES = "memory.outcomes"
DIMENSIONS = 384
PRIOR_OUTCOMES = 4.0
"""How many outcomes the prior is worth, against those of all questions."""
PRIOR_OUTCOMES_BY_TOPIC = 20.0
"""The same, against those of similar questions."""
DOUBT = 0.3
USERS_SHARE = 0.2
"""The most that one user supplies of a way's shared outcomes, beyond their first."""
OWN_KEPT = 64
"""A user's latest outcomes of each way that count for them alone."""
_BLOCK = 256
_PRIOR = np.array([1 / PRIOR_OUTCOMES, *[1 / PRIOR_OUTCOMES_BY_TOPIC] * DIMENSIONS])


class Outcome(NamedTuple):
    way: str
    user: str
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
        self._shared: dict[str, Outcome] = {}
        self._of_way, self._of_user = Counter[str](), Counter[tuple[str, str]]()
        self._own: dict[tuple[str, str], OwnCorrection] = {}
        self._own_count = 0

    @property
    def nbytes(self) -> int:
        held = 2000 * len(self._shared) + 6000 * self._own_count + 200 * len(self.found)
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
            total = len(self._shared) + sum(len(one.outcomes) for one in known if one)
            change = min(0.0, change + DOUBT * math.sqrt(math.log1p(total) / tried))
        return change, tried

    @staticmethod
    def fold(view: Outcomes | None, records: list[Record]) -> Outcomes:
        view = view or Outcomes()
        changes: dict[tuple[str, int], list[Outcome]] = defaultdict(list)
        for record in records:
            if "found" in record.data:
                view._note_search(record.data["partition"], record.user, record.data["found"])
                continue
            if old := view._withdraw(record):
                changes[old.way, -1].append(old)
            if record.vector is not None and (new := view._admit(record, record.vector)):
                changes[new.way, 1].append(new)
        for (way, sign), outcomes in changes.items():
            if way not in view.corrections:
                view.corrections = {**view.corrections, way: Correction()}
            view.corrections[way].update([o.vector for o in outcomes], [o.surprise for o in outcomes], sign)
        return view

    def _note_search(self, partition: str, user: str, found: bool) -> None:
        if (before := self.found.get((partition, user))) is not None:
            self.searches[partition, before] -= 1
        self.found[partition, user] = found
        self.searches[partition, found] += 1

    def _admit(self, record: Record, vector: Vectors) -> Outcome | None:
        """File an outcome, and return it if it is shared. What the host has taught always is."""
        data = record.data
        outcome = Outcome(
            data["way"], record.user, fold(vector, DIMENSIONS), data["success"] - data["expected"]
        )
        who = (outcome.way, outcome.user)
        if data.get("taught") or self._of_user[who] + 1 <= max(
            1, USERS_SHARE * (self._of_way[outcome.way] + 1)
        ):
            self._shared[record.key] = outcome
            self._of_way[outcome.way] += 1
            self._of_user[who] += 1
            return outcome
        earlier = list(self._own[who].outcomes.items()) if who in self._own else []
        self._keep(who, dict([*earlier, (record.key, outcome)][-OWN_KEPT:]))
        return None

    def _withdraw(self, record: Record) -> Outcome | None:
        """Take out the outcome that a record replaces, and return it if it was shared."""
        for who in ((way, record.user) for way in self.corrections):
            if (own := self._own.get(who)) and record.key in own.outcomes:
                self._keep(who, {key: kept for key, kept in own.outcomes.items() if key != record.key})
        if old := self._shared.pop(record.key, None):
            self._of_way[old.way] -= 1
            self._of_user[old.way, old.user] -= 1
        return old

    def _keep(self, who: tuple[str, str], outcomes: Mapping[str, Outcome]) -> None:
        self._own_count += len(outcomes) - (len(self._own[who].outcomes) if who in self._own else 0)
        if outcomes:
            self._own[who] = OwnCorrection(outcomes)
        else:
            del self._own[who]
