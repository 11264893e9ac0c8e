"""What picks and feedback teach the classifier.

A user's lessons count in full for that user. For everyone else a user counts once for each goal, and only
once several users have taught that goal. Others see vectors alone, never words.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from conation.decision import Feedback
from conation.embedding import Vectors
from conation.plugin import Decision, Host, Record, Turn
from conation_plugins.goals.belief import Belief
from conation_plugins.goals.calibration import probabilities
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
    """The classifier, with what it has been taught since it was fitted."""

    def __init__(self, classifier: Classifier, host: Host) -> None:
        self._classifier, self._evidence, self._host = classifier, classifier.evidence, host
        self._numbers = {name: number for number, name in enumerate([*classifier.names, None])}

    def classify(self, turn: Turn, text: str, vector: Vectors) -> Belief:
        own = shared = None
        if turn.versions:
            own = self._host.store.view(turn.collection(OWN), self.fold_own, turn.versions)
            shared = self._host.store.view(
                turn.collection(SHARED, shared=True), self.fold_shared, turn.versions
            )
        match, names = self.match(text, vector, own, shared), self._classifier.names
        *chances, none, other = probabilities(self._classifier.weights, match, len(names)).tolist()
        ranked = sorted(zip(chances, match.classes.tolist(), strict=False), reverse=True)
        return Belief({names[label]: chance for chance, label in ranked}, other, none)

    def teach(self, turn: Turn, about: Decision, vector: Vectors, goal: str | None) -> None:
        """Store the lesson of a decision's request, in place of any earlier one on it."""
        request, text = about.state.request or about.id, (about.request or "")[:MAX_CHARACTERS]
        turn.put(turn.collection(OWN), Record(request, {"goal": goal}, text, vector))
        counted = Record(_shared_key(turn, goal), {"goal": goal, "request": request}, text, vector)
        turn.put(turn.collection(SHARED, shared=True), counted)

    def take_feedback(self, turn: Turn, about: Decision, feedback: Feedback) -> None:
        """Withdraw what the request has taught so far, and teach what the feedback shows."""
        policy, store = about.policy, self._host.store
        is_ending = policy.goal is not None or policy.action == "handoff"
        if not (about.request and (feedback.goal or is_ending)):
            return
        request, own, shared = (
            about.state.request or about.id,
            turn.collection(OWN),
            turn.collection(SHARED, shared=True),
        )
        if earlier := store.get(own, request):
            # A record with no vector teaches nothing. Deleting it would have every worker build its view anew.
            turn.put(own, Record(request, {"goal": None}))
            counted = store.get(shared, _shared_key(turn, earlier.data["goal"]))
            if counted and counted.data.get("request") == request:
                turn.put(shared, Record(counted.key, {"goal": None}))
        # A hand-off that went well shows a request to be out of scope only if that was its reason.
        was_right = feedback.success and not about.shadow and (policy.goal or about.beliefs.none > 0.5)
        if feedback.goal or was_right:
            self.teach(turn, about, self._host.embedder.query(about.request), feedback.goal or policy.goal)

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


def _shared_key(turn: Turn, goal: str | None) -> str:
    return hashlib.sha256(repr((turn.observation.user, goal)).encode()).hexdigest()[:32]
