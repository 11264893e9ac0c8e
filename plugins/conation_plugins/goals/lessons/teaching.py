"""What picks, feedback and the owner's labels teach the classifier.

A user's lessons count in full for that user. For everyone else a user counts once for each goal, and only
once several known users have taught that goal. Others see vectors alone, never words. What the owner has
approved counts in full for everyone.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from operator import itemgetter

import numpy as np

from conation.config.goals import renamed
from conation.decision import Feedback
from conation.dialogue import Task
from conation.dialogue.settling import only_looks
from conation.embedding import Vectors, unit
from conation.plugin import Collection, Decision, GoalBelief, Host, Record, Turn
from conation.plugin.turn import ANONYMOUS
from conation.store.records import Versions
from conation.voting.shares import QUORUM
from conation_plugins.goals.classifier.calibration import probabilities
from conation_plugins.goals.classifier.evidence import CENTRE, NEAREST, REGRESSION, Exemplars, Match, product
from conation_plugins.goals.classifier.fitting import Classifier
from conation_plugins.goals.examples import Examples
from conation_plugins.goals.lessons.precedence import Precedence, wording
from conation_plugins.goals.lessons.refitting import Refitter, Taught, TaughtText

OWN, SHARED = "goals.own", "goals.shared"
REVIEWED = "reviewed:"
"""Begins the key of a shared record that holds the owner's verdict on a request."""
LONE_LEAD = 0.15
"""How much closer one other user's lesson may count than the next user's."""
KEPT_A_GOAL, APPROVED_A_GOAL = 64, 512
LESSON_BYTES = 5500
MAX_CHARACTERS = 1000
SURE_CALL = 0.8
"""A tool that serves several goals teaches one only if it is this likely."""


@dataclass
class Lessons:
    """The latest lessons on each goal."""

    least: int = 1
    """How many a goal needs before any counts."""
    most: int = KEPT_A_GOAL
    by_label: dict[int, dict[str, TaughtText]] = field(default_factory=dict)
    labels: dict[str, int] = field(default_factory=dict)
    """Of each key."""
    points: dict[int, Vectors] = field(default_factory=dict)
    """Whitened, for the labels whose lessons count."""
    stacked: tuple[Vectors, list[int]] | None = None
    """All those points, and the label of each, where one lesson is enough to count."""

    @property
    def nbytes(self) -> int:
        return LESSON_BYTES * len(self.labels)

    def closest(self, point: Vectors) -> tuple[float, int | None]:
        if (stacked := self.stacked) is None:
            return -1.0, None
        row = (cosines := product(stacked[0], point)).argmax()
        return cosines[row], stacked[1][row]

    def counting(self, label: int) -> list[TaughtText]:
        return [*self.by_label[label].values()] if label in self.points else []


NO_LESSONS = Lessons()


@dataclass
class TenantLessons:
    shared: Lessons = field(default_factory=lambda: Lessons(least=QUORUM))
    approved: Lessons = field(default_factory=lambda: Lessons(most=APPROVED_A_GOAL))
    """By their wordings."""
    labels: dict[str, dict[str, Record]] = field(default_factory=dict)
    """The approved verdicts on each wording by their keys, the latest last."""
    wordings: dict[str, str] = field(default_factory=dict)
    """Of those keys."""
    taught: Taught | None = None
    """Once any of them count."""

    @property
    def nbytes(self) -> int:
        taught = self.taught.nbytes if self.taught else 0
        return self.shared.nbytes + LESSON_BYTES * len(self.wordings) + taught

    def prevailing(self, verdict: Record) -> Record:
        """Take in a verdict, and return the latest label on its words with those as its key, or else a blank."""
        words = self.wordings.pop(verdict.key, None) or wording(verdict.text or "") or verdict.key
        same = self.labels.setdefault(words, {})
        same.pop(verdict.key, None)
        if verdict.vector is not None:
            same[verdict.key], self.wordings[verdict.key] = verdict, words
        return replace(next(reversed(same.values()), Record(words)), key=words)


class TaughtClassifier:
    """The classifier, with what it has been taught since it was fitted."""

    def __init__(self, classifier: Classifier, host: Host, examples: Examples) -> None:
        self.classifier, self._evidence, self._host = classifier, classifier.evidence, host
        self._numbers = {name: number for number, name in enumerate([*classifier.names, None])}
        self.present_names = renamed(host.goals)
        self.present_names |= {name: name for name in classifier.names}
        """Each goal's name, by that name or a former one."""
        self.precedence = Precedence(classifier.names, host.goals, examples)
        self._refitter = Refitter(host.runner.background)

    def classify(self, turn: Turn, text: str, vector: Vectors) -> tuple[GoalBelief, Match]:
        own = tenant = None
        if turn.versions:
            own = self._host.store.view(turn.collection(OWN), self._fold_own, turn.versions)
            tenant = self.lessons_of(turn.observation.tenant, turn.versions)
        return self.believe(text, vector, tenant, own)

    def lessons_of(self, tenant: str, versions: Versions | None = None) -> TenantLessons | None:
        return self._host.store.view(Collection(SHARED, tenant), self._fold_tenant, versions)

    def believe(
        self, text: str, vector: Vectors, tenant: TenantLessons | None, own: Lessons | None = None
    ) -> tuple[GoalBelief, Match]:
        """What a text wants, if it is a request."""
        approved, shared = (tenant.approved, tenant.shared.points) if tenant else (NO_LESSONS, {})
        personal = own or NO_LESSONS
        current = (tenant and tenant.taught) or self.classifier
        match, closeness = self._match(text, vector, current, approved, personal, shared)
        belief = self._belief(match)
        if (personal.points or shared) and (limit := self.precedence.limit(text, belief, match, closeness)):
            owners = self._belief(self._match(text, vector, self.classifier, approved, NO_LESSONS, {})[0])
            belief = limit(owners)
        return belief, match

    def teach(self, turn: Turn, about: Decision, vector: Vectors, goal: str | None) -> None:
        """Store the lesson of a decision's request, in place of any earlier one on it."""
        request, text = about.state.request or about.id, (about.request or "")[:MAX_CHARACTERS]
        own, counted = lesson_records(about.user, request, text, vector, goal)
        turn.put(turn.collection(OWN), own)
        turn.put(turn.collection(SHARED, shared=True), counted)

    def take_feedback(self, turn: Turn, about: Decision, feedback: Feedback) -> None:
        """Withdraw what the request has taught so far, and teach what the feedback shows."""
        policy, request = about.policy, about.state.request or about.id
        is_ending = policy.goal is not None or policy.action == "handoff"
        if not (about.request and (feedback.goal or is_ending)):
            return
        verdict = self._host.store.get(turn.collection(SHARED, shared=True), REVIEWED + request)
        if verdict and verdict.text:
            return
        for collection, record in self.withdrawal(about.tenant, about.user, request):
            turn.put(collection, record)
        # A hand-off that went well shows a request to be out of scope only if that was its reason.
        was_right = feedback.success and not about.shadow and (policy.goal or about.beliefs.none > 0.5)
        if feedback.goal or was_right:
            self.teach(turn, about, self._host.embedder.query(about.request), feedback.goal or policy.goal)

    def take_call(self, turn: Turn, about: Decision, task: Task, settled: GoalBelief) -> None:
        """Teach the request that led the model to call a goal's tool."""
        goal, chance = settled.best
        if goal == task.goal or chance < SURE_CALL or task.shares_message:
            return
        # Once a goal that acts has been named and has stood, a call to another's tool is a change of plan.
        named, reading = (
            self._host.goals.get(task.goal or ""),
            {t.name for t in self._host.config.tools if t.reads},
        )
        if (
            task.answers <= 1
            or named is None
            or (named.tools and all(only_looks(t, reading) for t in named.tools))
        ):
            self.take_feedback(turn, about, Feedback(success=True, goal=goal))

    def withdrawal(self, tenant: str, user: str, request: str) -> list[tuple[Collection, Record]]:
        """The records that undo a request's lesson. To delete it would have every worker build its view anew."""
        store, own, shared = self._host.store, Collection(OWN, tenant, user), Collection(SHARED, tenant)
        if (earlier := store.get(own, request)) is None:
            return []
        blanks = [(own, Record(request, {"goal": None}))]
        counted = store.get(shared, _shared_key(user, earlier.data["goal"]))
        if counted and counted.data.get("request") == request:
            blanks.append((shared, Record(counted.key, {"goal": None}, user=user)))
        return blanks

    def _fold_own(self, view: Lessons | None, records: list[Record]) -> Lessons:
        view = view or Lessons()
        self._take(view, records)
        return view

    def _fold_tenant(self, view: TenantLessons | None, records: list[Record]) -> TenantLessons:
        is_first, view = view is None, view or TenantLessons()
        verdicts = [view.prevailing(one) for one in records if one.key.startswith(REVIEWED)]
        # The agent's own files have the last word, and may hold these already, by way of an export.
        verdicts = [one for one in verdicts if not self.precedence.example(one.key)]
        users = [
            one for one in records if not (one.key.startswith(REVIEWED) or one.user.startswith(ANONYMOUS))
        ]
        changed = self._take(view.approved, verdicts) | self._take(view.shared, users)
        if view.taught is None and (view.approved.points or view.shared.points):
            view.taught = Taught(self.classifier)
        if view.taught is not None and changed:
            for label in changed:
                view.taught.waiting[label] = view.shared.counting(label) + view.approved.counting(label)
            self._refitter.refit(view.taught, is_first=is_first)
        return view

    def _take(self, view: Lessons, records: Iterable[Record]) -> set[int]:
        """Add the records to a view, and return the labels that changed."""
        changed = set()
        for record in records:
            key = record.key
            if (label := view.labels.pop(key, None)) is not None:
                del view.by_label[label][key]
                changed.add(label)
            goal = record.data.get("goal")
            label = self._numbers.get(None if goal is None else self.present_names.get(goal, goal))
            if label is not None and record.vector is not None:
                held = view.by_label.setdefault(label, {})
                held[key] = TaughtText(record.vector, self._evidence.ngrams(record.text or ""), record.user)
                view.labels[key] = label
                # Under a goal's former and present names, one user could otherwise count twice.
                twice = [old for old, one in held.items() if view.least > 1 and one.user == record.user][:-1]
                for dropped in twice or list(held)[: -view.most]:
                    del held[dropped], view.labels[dropped]
                changed.add(label)
        points = dict(view.points)  # other threads are reading the old one
        for label in changed:
            if len(held := view.by_label[label]) >= view.least:
                points[label] = self._evidence.whiten(np.array([one.vector for one in held.values()]))
            else:
                points.pop(label, None)
        view.points = points
        if changed and view.least == 1:
            labels = [label for label, rows in points.items() for _ in rows]
            view.stacked = (np.concatenate([*points.values()]), labels) if points else None
        return changed

    def _match(
        self,
        text: str,
        vector: Vectors,
        current: Classifier | Taught,
        approved: Lessons,
        personal: Lessons,
        shared: Mapping[int, Vectors],
    ) -> tuple[Match, Vectors]:
        """The match, and how close the text is to the nearest of the owner's examples of each class in it."""
        evidence = current.evidence
        match = evidence.match(text, vector)
        # The closest lesson that counts in full earns its goal a place on the shortlist, however unlike the examples.
        _, best = max(approved.closest(match.point), personal.closest(match.point), key=itemgetter(0))
        if best is not None and best not in match.classes:
            match = evidence.match(text, vector, including=best)
        match.features[REGRESSION] = current.regression.scores(vector, match.classes)
        if approved.points:
            _count_lessons(match, evidence, approved.points, {})
        closeness = match.features[NEAREST].copy()
        if personal.points or shared:
            _count_lessons(match, evidence, personal.points, shared)
        return match, closeness

    def _belief(self, match: Match) -> GoalBelief:
        names = self.classifier.names
        *chances, none, other = probabilities(self.classifier.weights, match, len(names))
        ranked = sorted(zip(chances, match.classes.tolist(), strict=False), reverse=True)
        return GoalBelief({names[label]: chance for chance, label in ranked}, other, none)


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


def lesson_records(
    user: str, request: str, text: str, vector: Vectors, goal: str | None
) -> tuple[Record, Record]:
    """A user's lesson, for their own collection and for the tenant's."""
    # An anonymous user's is shared only for the owner to review, so it needs no vector there.
    counted, data = None if user.startswith(ANONYMOUS) else vector, {"goal": goal, "request": request}
    return Record(request, {"goal": goal}, text, vector), Record(
        _shared_key(user, goal), data, text, counted, user
    )


def _shared_key(user: str, goal: str | None) -> str:
    return hashlib.sha256(repr((user, goal)).encode()).hexdigest()[:32]
