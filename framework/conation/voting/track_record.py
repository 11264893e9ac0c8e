"""How often something has worked for a tenant, kept so that no one user decides it for the others."""

from __future__ import annotations

import hashlib
import zlib
from dataclasses import dataclass

from conation.plugin import Host, Record, Turn

KEPT_A_USER, KEPT_USERS = 32, 1000


@dataclass(frozen=True)
class TrackRecord:
    """A user's own turns count in full for that user. Any other known user counts as one turn."""

    topic: str
    prior: float
    """The chance of working before anything has been seen."""
    prior_turns: float
    """How many turns that is worth."""

    def chance(self, host: Host, turn: Turn) -> float:
        tally = host.store.view(turn.collection(self.topic, shared=True), _Tally.fold, turn.versions)
        if tally is None:
            return self.prior
        faults, turns = tally.of(turn.observation.user)
        faults += (1 - self.prior) * self.prior_turns + tally.faults
        return 1 - faults / (self.prior_turns + len(tally.users) + turns)

    def note(self, turn: Turn, fault: float, one_in: int = 1) -> None:
        """From `learn`: how the decision went, from 0 to 1. Only `one_in` such outcomes is stored, for them all."""
        seen = turn.observation
        number = zlib.crc32(seen.id.encode())
        if turn.learning and not (seen.anonymous or number % one_in):
            key = hashlib.sha256(repr((seen.user, number % KEPT_A_USER)).encode()).hexdigest()[:32]
            turn.put(
                turn.collection(self.topic, shared=True), Record(key, {"counts": [fault * one_in, one_in]})
            )


class _Tally:
    """Faults and turns, by user and by record."""

    def __init__(self) -> None:
        self.users: dict[str, dict[str, tuple[float, float]]] = {}
        self.faults = 0.0
        """The sum of each user's share of faults."""

    @property
    def nbytes(self) -> int:
        return 1000 * len(self.users)

    def of(self, user: str) -> tuple[float, float]:
        kept = list(self.users.get(user, {}).values())
        return sum(faults for faults, _ in kept), sum(turns for _, turns in kept)

    def _drop(self, user: str) -> dict[str, tuple[float, float]]:
        faults, turns = self.of(user)
        self.faults -= faults / (turns or 1)
        return self.users.pop(user, {})

    @staticmethod
    def fold(view: _Tally | None, records: list[Record]) -> _Tally:
        view = view or _Tally()
        for record in records:
            view.users[record.user] = view._drop(record.user) | {record.key: tuple(record.data["counts"])}
            faults, turns = view.of(record.user)
            view.faults += faults / turns
            if len(view.users) > KEPT_USERS:
                view._drop(next(iter(view.users)))
        return view
