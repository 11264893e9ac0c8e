"""What a message and the agent's last reply each say by themselves."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from conation.dialogue import GoalBelief
from conation.embedding import Embedder, Vectors, unit
from conation.reading.words import has_question_mark, sentences, split_words
from conation_plugins.goals.classifier.evidence import Match
from conation_plugins.goals.classifier.fitting import Classifier
from conation_plugins.goals.examples import Examples
from conation_plugins.goals.reader.lexicon import EDGES, HEADS, KIND, KINDS, PART, REPLY, STANCE, Lexicon
from conation_plugins.goals.wording import Wording

Classify = Callable[[str, Vectors], tuple[GoalBelief, Match | None]]

MAX_CLAUSES, SAMPLED, SKETCH_BITS = 6, 12, 48
CLAIMED = 0.3
"""A goal keeps a kind of message for itself if this share of its examples are of that kind."""
NOTHING = GoalBelief()
_REQUEST, _NEGATES = PART.start + 1, STANCE.start + 1
_PERSON, _ASKING = KINDS.index("person"), slice(KINDS.index("details"))
_CLAIMABLE = slice(KIND.start, KIND.stop - 1)
"""A goal may keep any kind of message for itself, but for an emergency."""


class ParsedMessage(NamedTuple):
    text: str
    vector: Vectors
    labels: Vectors
    """The chance of each of the lexicon's labels."""
    belief: GoalBelief
    """What it wants, if it is a request."""
    match: Match | None
    requested: Sequence[GoalBelief] = ()
    """If it has several clauses to weigh: what each asks for, by their different leading goals."""
    denied: GoalBelief = NOTHING
    """What one of them says not to do."""


class AgentReply(NamedTuple):
    """The agent's last reply. All is zero if it is not known."""

    labels: Sequence[float] = (0.0,) * len(HEADS["reply"])
    belief: GoalBelief = NOTHING
    """The goal that it speaks of."""
    words: frozenset[str] = frozenset()
    vector: Vectors | None = None
    has_question: bool = False
    sketch: int = 0
    """If it asks for something, the words of its last sentence as bits, since the state holds no text."""


MENU = AgentReply([float(label == "asks") for label in HEADS["reply"]], has_question=True)
"""Stands for any question of Conation's own."""


class Parser:
    def __init__(
        self,
        lexicon: Lexicon,
        wording: Wording,
        embedder: Embedder,
        examples: Examples,
        classifier: Classifier | None,
    ) -> None:
        self.lexicon, self._wording, self._embedder, self._classifier = lexicon, wording, embedder, classifier
        texts: dict[str | None, list[str]] = {}
        for text, goal in (*examples.written, *examples.calibration):
            texts.setdefault(goal, []).append(text)
        sampled = [
            own[:: -(-len(own) // SAMPLED)] for own in (texts.get(name, [""]) for name in examples.goals)
        ]
        vectors = iter(embedder.fixed([text for own in sampled for text in own]))
        self._usual = np.zeros((len(sampled) + 1, EDGES[-1]), np.float32)
        """For each goal, how far each label is the usual one of its examples."""
        for usual, own in zip(self._usual, sampled, strict=False):
            usual[:] = np.mean([lexicon(text, next(vectors)) * bool(text) for text in own], axis=0)
        self._usual = np.minimum(self._usual / CLAIMED, 1) ** 2
        self._people = {goal: self._people_in(" ".join(own)) for goal, own in texts.items()}
        self._rows = {name: row for row, name in enumerate(examples.goals)}

    def message(self, text: str, vector: Vectors, classify: Classify) -> ParsedMessage:
        whole = self._clause(text, vector, classify)
        clauses = [self._clause(one, self._embedder.query(one), classify) for one in self._split(whole)]
        requested: dict[str | None, GoalBelief] = {}
        denied, contrast = NOTHING, clauses and self._wording.contrast.search(text)
        for clause in clauses:
            if clause.labels[_NEGATES] > 0.5 or (contrast and contrast[1] in clause.text):
                denied = clause.belief
            elif (denied.goals and clause is clauses[-1]) or (
                clause.belief.best[1] > clause.belief.none and clause.labels[_ASKING].sum() > 0.5
            ):
                requested.setdefault(clause.belief.best[0], clause.belief)
        return whole._replace(requested=[*requested.values()], denied=denied) if clauses else whole

    def reply(self, text: str, vector: Vectors, belief: GoalBelief) -> AgentReply:
        ending = sentences(text[-300:])[-2:] or [""]
        labels = self.lexicon(" ".join(ending))[REPLY].tolist()
        bits = {1 << zlib.crc32(word.encode()) % SKETCH_BITS for word in stems(ending[-1])}
        return AgentReply(
            labels,
            GoalBelief.of(belief.goals, belief.other, belief.none, belief.knowledge, kept=4),
            stems(text[-600:]),
            self.centred(vector),
            has_question_mark(text[-300:]),
            sum(bits) if labels[0] + labels[1] > 0.5 else 0,
        )

    def centred(self, vector: Vectors) -> Vectors:
        """Less what all texts share under this embedder."""
        return unit(vector - self._classifier.evidence.shift) if self._classifier else vector

    def closeness(self, message: ParsedMessage, goal: str | None) -> float:
        """To the centre of a goal's examples."""
        if not (self._classifier and message.match and goal in self._rows):
            return 0.0
        return float(self._classifier.evidence.centres[self._rows[goal]].dot(message.match.point))

    def _clause(self, text: str, vector: Vectors, classify: Classify) -> ParsedMessage:
        """What is usual for the goal that it asks for is a request, as "hello" is for a goal named `greeting`."""
        labels, (belief, match) = self.lexicon(text, vector), classify(text, vector)
        goal, chance = belief.best
        claimed = labels * self._usual[self._rows.get(goal or "", -1)] * chance
        if labels[_PERSON] > 0.001 and set() < self._people_in(text) <= self._people.get(goal, set()):
            claimed[_PERSON] = labels[_PERSON] * chance  # "add a person to my plan"
        for head in (_CLAIMABLE, STANCE):
            labels[head] -= claimed[head]
            labels[head.start] += claimed[head].sum()
        return ParsedMessage(text, vector, labels, belief, match)

    def _people_in(self, text: str) -> set[str]:
        return {found[0] for found in self._wording.someone.finditer(text.casefold()) if found[0]}

    def _split(self, whole: ParsedMessage) -> list[str]:
        """Its clauses, where the words alone suggest several requests or a denial beside one."""
        text, wording = whole.text, self._wording
        if whole.labels[_CLAIMABLE.stop] > 0.5:  # an emergency is read whole
            return []
        denies = wording.negation.search(text) and (
            whole.labels[_NEGATES] > 0.1 or wording.contrast.search(text)
        )
        if not (self._classifier and (denies or wording.further_request.search(text) or text.count("?") > 1)):
            return []
        clauses = [one.strip() for one in wording.clause_break.split(text) if len(one.split()) > 1]
        if not 1 < len(clauses) <= MAX_CLAUSES:
            return []
        if denies:
            return clauses
        clauses = [one for one in clauses if self.lexicon(one)[_REQUEST] > 0.15]
        spelt = {self._classifier.evidence.spelling(one).argmax() for one in clauses}
        return clauses if len(spelt) > 1 else []


def stems(text: str) -> frozenset[str]:
    """The beginnings of a text's longer words."""
    return frozenset([word[:5] for word in split_words(text) if len(word) > 2])
