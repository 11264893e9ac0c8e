"""The owner's own questions: how each would be answered under each goal."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Collection, Sequence

import numpy as np

from conation.config import Goals
from conation.config.goals import BankQuestion
from conation.embedding import Embedder, Vectors, unit
from conation.errors import ConfigError, suggest
from conation.kernel import information_gain
from conation.plugin import Beliefs, Policy, PolicyType, Questions, QuestionTree
from conation_plugins.goals.classifier.calibration import Floats
from conation_plugins.goals.classifier.fitting import Classifier
from conation_plugins.goals.questions.picks import words

YES_NO = ["yes", "no"]
PLANNED = 6
"""How many of the bank's most telling questions are planned with."""
RELEVANT = 0.3
"""The least cosine at which a memory is about a question, once the embedder's common part is taken away."""
OPEN = "open"
CLARITY = 0.75
"""The chance that the reply to an open question makes the goal plain."""
ELABORATION = 0.15
"""The chance that a "no" goes on to make the goal plain: "no, I want to…"."""


class BankedQuestion:
    """One question, with its table p(reply | goal). The last column is for whatever is not a listed goal."""

    def __init__(self, question: BankQuestion, vector: Vectors, table: Floats, denial: str) -> None:
        self.text, self.vector, self.table = question.text, vector, table
        self.id = hashlib.sha256(question.text.encode()).hexdigest()[:8]
        self.replies = list(question.replies) or YES_NO
        self.is_fact = {reply.casefold() for reply in self.replies} != {*YES_NO}
        """Whether the replies are words that a message or a memory could hold already."""
        self._mentions = [re.compile(rf"({denial})?\b{words(r)}\b") for r in self.replies]

    def foreseen(self, columns: Sequence[int]) -> Floats:
        """p(what the user will say | hypothesis), for planning."""
        table = self.table[:, columns]
        if self.is_fact:
            return table
        no = table[row := [reply.casefold() for reply in self.replies].index("no")]
        return np.vstack((table[1 - row], _perhaps_plain(no, ELABORATION)))

    def mentioned(self, text: str) -> str | None:
        """The reply that a text names, if it names exactly one without denying it."""
        said = words(text)
        found = [
            r
            for r, pattern in zip(self.replies, self._mentions, strict=True)
            if (m := pattern.search(said)) and not m[1]
        ]
        return found[0] if len(found) == 1 else None


class Bank:
    def __init__(
        self, config: Goals, classifier: Classifier, embedder: Embedder, slip: float, denial: str
    ) -> None:
        self._shift = classifier.evidence.shift
        self._numbers = {name: number for number, name in enumerate(classifier.names)}
        self._open_question, self.entries = config.open_question, {}
        vectors = embedder.fixed([question.text for question in config.questions])
        for question, vector in zip(config.questions, vectors, strict=True):
            stated = question.replies or question.goals
            table = self._stated(question) if stated else _inferred(question.text, vector, classifier)
            entry = BankedQuestion(question, vector, (1 - slip) * table + slip / len(table), denial)
            self.entries[entry.id] = entry
        self.facts = [entry for entry in self.entries.values() if entry.is_fact]
        self._listed = list(self.entries.values())
        shape = (
            len(self._listed),
            max((len(e.table) for e in self._listed), default=0),
            len(self._numbers) + 1,
        )
        self._tables = np.zeros(shape)
        for table, entry in zip(self._tables, self._listed, strict=True):
            table[: len(entry.table)] = entry.table

    def _stated(self, question: BankQuestion) -> Floats:
        groups = list(question.replies.values()) or [question.goals, []]
        table = np.zeros((len(groups), len(self._numbers) + 1))
        for row, names in zip(table, groups, strict=True):
            for name in names:
                if name not in self._numbers:
                    raise ConfigError(
                        f"goals.questions: there is no goal {name!r}. {suggest(name, self._numbers)}"
                    )
                row[self._numbers[name]] = 1
        unlisted = table.sum(axis=0) == 0
        table[slice(None) if question.replies else -1, unlisted] = 1
        result: Floats = table / table.sum(axis=0)
        return result

    def is_about(self, entry: BankedQuestion, vector: Vectors) -> bool:
        return bool(unit(entry.vector - self._shift) @ unit(vector - self._shift) >= RELEVANT)

    def likelihood(self, entry: BankedQuestion, reply: str, goal: str | None) -> float:
        return float(entry.table[entry.replies.index(reply), self._numbers.get(goal or "", -1)])

    def most_telling(self, beliefs: Beliefs, settled: Collection[object]) -> list[BankedQuestion]:
        """Of the questions that have not been settled, those that would reveal the most."""
        if not self._listed:
            return []
        gains = information_gain(self._tables[:, :, self._columns(beliefs)], beliefs.hypotheses())
        ranked = (self._listed[index] for index in np.argsort(-gains)[: PLANNED + len(settled)])
        return [entry for entry in ranked if entry.id not in settled][:PLANNED]

    def questions(self, beliefs: Beliefs, settled: Collection[object], cost: float) -> Questions | None:
        columns, entries = self._columns(beliefs), self.most_telling(beliefs, settled)
        tables = [entry.foreseen(columns) for entry in entries]
        wordings = [(entry.id, entry.text, entry.replies) for entry in entries]
        if self._open_question and OPEN not in settled:
            tables.append(_perhaps_plain(np.ones(len(columns)), CLARITY))
            wordings.append((OPEN, self._open_question, []))

        def policy(index: int) -> Policy:
            id, text, replies = wordings[index]
            kind = PolicyType.CLARIFYING_INTERACTION
            return Policy(type=kind, action="ask", text=text, replies=replies, arguments={"question": id})

        return Questions(QuestionTree(tables), [cost] * len(tables), policy) if tables else None

    def _columns(self, beliefs: Beliefs) -> Sequence[int]:
        return [*(self._numbers.get(name, -1) for name in beliefs.goals), -1, -1, -1, -1]


def _perhaps_plain(reply: Floats, clarity: float) -> Floats:
    """One reply's row, split into a row for naming each hypothesis and one for naming none."""
    return np.vstack((np.diag(clarity * reply), (1 - clarity) * reply))


def _inferred(text: str, vector: Vectors, classifier: Classifier) -> Floats:
    """A yes is likely for a goal that is close to the question, and closer than the other goals are."""
    evidence = classifier.evidence
    closeness = (evidence.raw_centres @ unit(vector - evidence.shift) + evidence.spelling(text) / 2)[
        :-1
    ].astype(np.float64)
    second, best = np.sort([0.0, *closeness])[-2:]
    lead = closeness - np.where(closeness == best, second, best)
    yes = np.append(1 / (1 + np.exp(2.5 - 2 * closeness - 4 * lead)), 0.05)
    return np.array([yes, 1 - yes])
