"""What picks and feedback teach the classifier.

A user's lessons count in full for that user. For everyone else a user counts once for each goal, and only
once several users have taught that goal. Others see vectors alone, never words.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from conation.embedding import Vectors
from conation.plugin import Record, Turn
from conation_plugins.goals.classifier import Classifier
from conation_plugins.goals.evidence import CENTRE, NEAREST, RUNNER_UP, Match, unit

OWN, SHARED = "goals.own", "goals.shared"
QUORUM = 3
KEPT_A_GOAL = 64
MAX_CHARACTERS = 1000


@dataclass(frozen=True)
class Lessons:
    """The latest lessons on each goal, as whitened points."""

    keys: Mapping[int, Sequence[str]] = field(default_factory=dict)
    points: Mapping[int, Vectors] = field(default_factory=dict)
    centres: Vectors | None = None
    """For shared lessons: every class's centre, with them counted in."""

    @property
    def nbytes(self) -> int:
        held = sum(points.nbytes + 200 * len(points) for points in self.points.values())
        return held + (0 if self.centres is None else self.centres.nbytes)


class Learner:
    def __init__(self, classifier: Classifier) -> None:
        self._evidence = classifier.evidence
        self._numbers = {name: number for number, name in enumerate([*classifier.names, None])}

    def fold_own(self, view: Lessons | None, records: list[Record]) -> Lessons:
        view, replaced = view or Lessons(), {record.key for record in records}
        keys, points = dict(view.keys), dict(view.points)
        for label in [label for label, held in keys.items() if not replaced.isdisjoint(held)]:
            kept = [place for place, key in enumerate(keys[label]) if key not in replaced]
            keys[label], points[label] = [keys[label][place] for place in kept], points[label][kept]
        for record in records:
            taught = self._numbers.get(record.data["goal"])
            if taught is not None and record.vector is not None:
                point = self._evidence.whiten(record.vector)[None]
                keys[taught] = [*keys.get(taught, ()), record.key][-KEPT_A_GOAL:]
                points[taught] = np.concatenate((points.get(taught, point[:0]), point))[-KEPT_A_GOAL:]
        return Lessons(keys, {label: held for label, held in points.items() if len(held)})

    def fold_shared(self, view: Lessons | None, records: list[Record]) -> Lessons:
        lessons, centres = self.fold_own(view, records), self._evidence.centres.copy()
        for label, points in lessons.points.items():
            if len(points) >= QUORUM:
                centres[label] = unit(self._evidence.sums[label] + points.sum(axis=0))
        return Lessons(lessons.keys, lessons.points, centres)

    def match(self, text: str, vector: Vectors, own: Lessons | None, shared: Lessons | None) -> Match:
        evidence = self._evidence
        if own is None and shared is None:
            return evidence.match(text, vector)
        match = evidence.match(text, vector, centres=shared and shared.centres)
        point, features = evidence.whiten(vector), match.features
        for place, label in enumerate(match.classes.tolist()):
            near: list[float] = []
            if shared is not None and len(points := shared.points.get(label, ())) >= QUORUM:
                # The nearest is passed over, so that it takes two users to draw a message to a goal.
                near += sorted((points @ point).tolist())[-2:-1] * 2
            if own is not None and label in own.points:
                near += (own.points[label] @ point).tolist()
                centre = unit(evidence.sums[label] + own.points[label].sum(axis=0))
                features[CENTRE, place] = max(features[CENTRE, place], centre @ point)
            if near:
                near += (features[NEAREST, place], features[RUNNER_UP, place])
                features[RUNNER_UP, place], features[NEAREST, place] = sorted(near)[-2:]
        return match


def teach(turn: Turn, request: str, text: str, vector: Vectors, goal: str | None) -> None:
    """Store a request's lesson, in place of any earlier one on it."""
    turn.put(turn.collection(OWN), Record(request, {"goal": goal}, text[:MAX_CHARACTERS], vector))
    turn.put(
        turn.collection(SHARED, shared=True),
        Record(shared_key(turn, goal), {"goal": goal, "request": request}, text[:MAX_CHARACTERS], vector),
    )


def shared_key(turn: Turn, goal: str | None) -> str:
    return hashlib.sha256(repr((turn.observation.user, goal)).encode()).hexdigest()[:32]
