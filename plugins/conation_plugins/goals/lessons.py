"""What picks and feedback teach the classifier.

A user's lessons count in full for that user. For everyone else a user counts once for each goal, and only
once several users have taught that goal. Others see vectors alone, never words.
"""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from conation.decision import Feedback
from conation.embedding import Vectors, unit
from conation.plugin import Decision, GoalBelief, Host, Record, Turn
from conation_plugins.goals.calibration import probabilities
from conation_plugins.goals.classifier import Classifier
from conation_plugins.goals.evidence import CENTRE, NEAREST, REGRESSION, Exemplars, Match
from conation_plugins.goals.refitting import Lesson, Refitter, Taught

OWN, SHARED = "goals.own", "goals.shared"
QUORUM = 3
LONE_LEAD = 0.15
"""How much closer one other user's lesson may count than the next user's."""
KEPT_A_GOAL = 64
LESSON_BYTES = 4096
MAX_CHARACTERS = 1000


@dataclass
class Lessons:
    """The latest lessons on each goal."""

    by_label: dict[int, dict[str, Lesson]] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    """Of each key."""
    points: dict[int, Vectors] = field(default_factory=dict)
    """Whitened, for the labels whose lessons count."""
    taught: Taught | None = None
    """For shared lessons, once any count."""

    @property
    def nbytes(self) -> int:
        return (self.taught.nbytes if self.taught else 0) + LESSON_BYTES * len(self.labels)


class Learner:
    """The classifier, with what it has been taught since it was fitted."""

    def __init__(self, classifier: Classifier, host: Host) -> None:
        self._classifier, self._evidence, self._host = classifier, classifier.evidence, host
        self._numbers = {name: number for number, name in enumerate([*classifier.names, None])}
        self._refitter = Refitter()

    def close(self) -> None:
        self._refitter.close()

    def classify(self, turn: Turn, text: str, vector: Vectors) -> tuple[GoalBelief, Match]:
        own = shared = None
        if turn.versions:
            own = self._host.store.view(turn.collection(OWN), self.fold_own, turn.versions)
            shared = self._host.store.view(
                turn.collection(SHARED, shared=True), self.fold_shared, turn.versions
            )
        match, names = self.match(text, vector, own, shared), self._classifier.names
        *chances, none, other = probabilities(self._classifier.weights, match, len(names))
        ranked = sorted(zip(chances, match.classes.tolist(), strict=False), reverse=True)
        return GoalBelief({names[label]: chance for chance, label in ranked}, other, none), match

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
        view = view or Lessons()
        self._take(view, records, 1)
        return view

    def fold_shared(self, view: Lessons | None, records: list[Record]) -> Lessons:
        is_first, view = view is None, view or Lessons()
        changed = self._take(view, records, QUORUM)
        if view.points and view.taught is None:
            view.taught = Taught(self._classifier)
        if view.taught is not None and changed:
            for label in changed:
                view.taught.waiting[label] = [*view.by_label[label].values()] if label in view.points else []
            self._refitter.refit(view.taught, is_first=is_first)
        return view

    def _take(self, view: Lessons, records: list[Record], least: int) -> set[int]:
        """Add the records to a view, and return the labels that changed."""
        changed = set()
        for record in records:
            if (label := view.labels.pop(record.key, None)) is not None:
                del view.by_label[label][record.key]
                changed.add(label)
            label = self._numbers.get(record.data["goal"])
            if label is not None and record.vector is not None:
                held = view.by_label.setdefault(label, {})
                held[record.key] = Lesson(record.vector, self._evidence.ngrams(record.text or ""))
                view.labels[record.key] = label
                if len(held) > KEPT_A_GOAL:
                    oldest = next(iter(held))
                    del held[oldest], view.labels[oldest]
                changed.add(label)
        for label in changed:
            if len(held := view.by_label[label]) >= least:
                view.points[label] = self._evidence.whiten(np.array([one.vector for one in held.values()]))
            else:
                view.points.pop(label, None)
        return changed

    def match(self, text: str, vector: Vectors, own: Lessons | None, shared: Lessons | None) -> Match:
        current = (shared and shared.taught) or self._classifier
        evidence = current.evidence
        match = evidence.match(text, vector)
        if own is not None and own.points:
            match = self._with_own_best(match, evidence, own, text, vector)
        match.features[REGRESSION] = current.regression.scores(vector, match.classes)
        if (own and own.points) or (shared and shared.points):
            _count_lessons(match, evidence, own.points if own else {}, shared.points if shared else {})
        return match

    @staticmethod
    def _with_own_best(match: Match, evidence: Exemplars, own: Lessons, text: str, vector: Vectors) -> Match:
        """The user's own closest lesson earns its goal a place on the shortlist, however unlike the examples."""
        closeness = {label: (points @ match.point).max() for label, points in own.points.copy().items()}
        best = max(closeness, key=closeness.__getitem__, default=None)
        return (
            match if best is None or best in match.classes else evidence.match(text, vector, including=best)
        )


def _count_lessons(
    match: Match, evidence: Exemplars, own: Mapping[int, Vectors], shared: Mapping[int, Vectors]
) -> None:
    """Change a match's features to take in the lessons on its classes."""
    features, point = match.features, match.point
    nearest = features[NEAREST].tolist()
    closest_own = [0.0] * len(nearest)
    for place, label in enumerate(match.classes.tolist()):
        if (points := shared.get(label)) is not None:
            second, first = sorted(points.dot(point).tolist())[-2:]
            nearest[place] = max(nearest[place], min(first, second + LONE_LEAD))
        if (points := own.get(label)) is not None:
            closest_own[place] = points.dot(point).max()
            centre = unit(evidence.sums[label] + points.sum(axis=0))
            features[CENTRE, place] = max(features[CENTRE, place], centre.dot(point))
    features[NEAREST] = np.maximum(nearest, closest_own)
    if own:  # the regression gives way to a user's own lesson, as far as that is closer than all else
        leads = np.maximum(features[NEAREST] - max(nearest), 0) / (1.001 - max(nearest))
        features[REGRESSION] += leads - leads.max() * features[REGRESSION]


def _shared_key(turn: Turn, goal: str | None) -> str:
    return hashlib.sha256(repr((turn.observation.user, goal)).encode()).hexdigest()[:32]
