"""Telling the intents that are moves in a dialogue, such as `inform` and `affirm`, from those that are goals."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np

from conation.config import Goal, Settings
from conation.embedding import Embedder, Vectors, unit
from conation.reading.language import ENGLISH, Language
from conation_plugins.goals.classifier.evidence import evenly
from conation_plugins.goals.formats import Intent

NEIGHBOURS, SAMPLED = 5, 40
NEARLY_ALL, MOST = 0.9, 0.6
"""The share of an intent's neighbours that must be moves, without and with a hint in its name."""
SMALL_TALK = re.compile(r"(?:chit|small)[ _-]?(?:chat|talk)", re.IGNORECASE)
"""How Rasa's and Dialogflow's projects begin the names of such intents."""
SOCIAL = ("assent", "greeting", "farewell", "thanks", "identity", "abilities", "waiting", "person")


class _Signs(Settings):
    names: list[str] = []
    hints: list[str] = []


class _Moves(Settings):
    moves: dict[str, _Signs]


class MoveFinder:
    """Without an embedder it goes by names and entities alone."""

    def __init__(self, language: Language, embedder: Embedder | None) -> None:
        self._language, self._embedder = language, embedder
        self._signs = language.load("intents.yaml", _Moves).moves

    def kind(self, intent: Intent) -> str | None:
        """The kind of message that an intent's examples are, or None if it is a goal."""
        group, _, last = intent.name.replace(".", "/").rpartition("/")
        is_chat = SMALL_TALK.match(intent.name) is not None
        if intent.answer and group.lower().startswith("faq"):
            return None
        kind = self._plain_kind(intent, Goal(name=(last if is_chat else "") or intent.name).spoken_name)
        if is_chat and kind not in (*SOCIAL, "confirms"):
            shares = self._shares(intent.examples)
            return max(SOCIAL, key=lambda one: shares.get(one, 0.0) * (shares.get(one, 0.0) > 1 - MOST))
        return kind if is_chat or kind in SOCIAL or not (intent.answer and intent.opens) else None

    def _plain_kind(self, intent: Intent, name: str) -> str | None:
        for kind, signs in self._signs.items():
            if _matches(name, signs.names):
                return kind
        if intent.bare_entities > MOST * len(intent.examples):
            return "details"
        shares = self._shares(intent.examples)
        moves = {kind: shares.get(kind, 0.0) for kind in self._signs}
        ranked, total = sorted(moves, key=lambda kind: -moves[kind]), sum(moves.values())
        for kind in ranked:
            if total >= MOST and moves[kind] and _matches(name, self._signs[kind].hints):
                return kind
        return ranked[0] if total >= NEARLY_ALL else None

    def _shares(self, texts: Sequence[str]) -> dict[str, float]:
        """How the language's sentences that are nearest to the texts divide among the kinds of message."""
        if self._embedder is None:
            return {}
        kinds, mean, points = self._sentences
        vectors = self._embedder.fixed([texts[row] for row in evenly(np.arange(len(texts)), SAMPLED)])
        nearest = (unit(vectors - mean) @ points.T).argpartition(-NEIGHBOURS)[:, -NEIGHBOURS:]
        return {kind: n / nearest.size for kind, n in Counter(kinds[row] for row in nearest.flat).items()}

    @cached_property
    def _sentences(self) -> tuple[list[str], Vectors, Vectors]:
        assert self._embedder is not None
        rows = [
            (file.stem, line)
            for file in sorted((ENGLISH / "messages").glob("*.txt"))
            for line in self._language.lines(f"messages/{file.name}")
        ]
        vectors = self._embedder.fixed([text for _, text in rows])
        mean = vectors.mean(axis=0)
        return [kind for kind, _ in rows], mean, unit(vectors - mean)


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
