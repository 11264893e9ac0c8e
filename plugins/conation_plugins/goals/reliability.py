"""How often the model serves a turn well, learned from its refusals, its failed calls and feedback."""

from __future__ import annotations

import hashlib
import zlib

from conation.plugin import Beliefs, Host, Record, Turn

TURNS = "goals.model_turns"
PRIOR_TURNS = 100
"""How many turns the starting reliability is worth. Each other user counts as one turn at most."""
KEPT_A_USER, KEPT_USERS = 32, 1000
SAMPLED = 5
"""One in this many faultless turns is stored, and stands for them all."""
FAILED_CALL = 0.25
"""The chance that a failed call was the model's fault."""


class TrackRecord:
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
    def fold(view: TrackRecord | None, records: list[Record]) -> TrackRecord:
        view = view or TrackRecord()
        for record in records:
            view.users[record.user] = view._drop(record.user) | {record.key: tuple(record.data["counts"])}
            faults, turns = view.of(record.user)
            view.faults += faults / turns
            if len(view.users) > KEPT_USERS:
                view._drop(next(iter(view.users)))
        return view


def reliability(host: Host, turn: Turn) -> float:
    """A user's own turns count in full for that user."""
    prior = Beliefs().reliability
    record = host.store.view(turn.collection(TURNS, shared=True), TrackRecord.fold, turn.versions)
    if record is None:
        return prior
    faults, turns = record.of(turn.observation.user)
    return 1 - ((1 - prior) * PRIOR_TURNS + record.faults + faults) / (
        PRIOR_TURNS + len(record.users) + turns
    )


def learn(turn: Turn) -> None:
    """From the report or the feedback on a reply that a model wrote."""
    seen, decision = turn.observation, turn.observation.previous
    if not (seen.defer and decision and decision.policy.action == "answer") or seen.anonymous:
        return
    number, fault, weight = zlib.crc32(decision.id.encode()), 0.0, 1
    if seen.feedback:
        fault = float(not seen.feedback.success)
    elif seen.report and (seen.report.refusals or not all(tool.success for tool in seen.report.tools)):
        fault = 1.0 if seen.report.refusals else FAILED_CALL
    elif number % SAMPLED:
        return
    else:
        weight = SAMPLED
    key = hashlib.sha256(repr((seen.user, number % KEPT_A_USER)).encode()).hexdigest()[:32]
    turn.put(turn.collection(TURNS, shared=True), Record(key, {"counts": [fault, weight]}))
