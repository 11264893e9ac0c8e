"""Reads valence, arousal, dominance, frustration and urgency from one message."""

from __future__ import annotations

from typing import NamedTuple

from conation.embedding import Embedder, Vectors
from conation.plugin import Settings
from conation.reading.gauge import Anchors, Gauge, chance
from conation.reading.language import Language
from conation.reading.phrases import Phrases, words_of

FRUSTRATION_PRIOR, URGENCY_PRIOR = 0.1, 0.02
FRUSTRATION_LASTS = 0.6
EMPHASIS_AROUSAL = 0.3
PHRASE_NATS = 4.0


class AffectWording(Settings):
    """`affect.yaml`."""

    calming: str
    gentle: str
    brisk: str
    exasperated: str
    hurried: str
    unhurried: str
    anchors: list[Anchors]
    pace: list[Anchors]


class Appraisal(NamedTuple):
    """What a message expresses. The first three run from −1 to 1."""

    valence: float = 0.0
    arousal: float = 0.0
    dominance: float = 0.0
    frustration: float = 0.0
    """The probability that its writer is frustrated with the agent."""
    urgency: float = 0.0
    """The probability that its writer is in a hurry."""

    def frustration_given(self, earlier: float) -> float:
        """The same probability, knowing how likely it was that they were frustrated already."""
        prior = FRUSTRATION_PRIOR + FRUSTRATION_LASTS * earlier
        odds_ratio = prior * (1 - FRUSTRATION_PRIOR) / ((1 - prior) * FRUSTRATION_PRIOR)
        return odds_ratio * self.frustration / (1 + (odds_ratio - 1) * self.frustration)


def clip(value: float) -> float:
    return -1.0 if value < -1 else 1.0 if value > 1 else value


class Appraiser:
    """Appraises text in one language, and in any other that the embedder aligns with it."""

    def __init__(self, embedder: Embedder, language: Language | None = None) -> None:
        self.wording = wording = (language or Language()).load("affect.yaml", AffectWording)
        self._read = Gauge(embedder, wording.anchors, ("valence", "arousal", "dominance"), ("frustration",))
        self._read_pace = Gauge(embedder, [*wording.anchors, *wording.pace], flags=("urgency",))
        self._exasperated, self._hurried, self._unhurried = (
            Phrases(listing) for listing in (wording.exasperated, wording.hurried, wording.unhurried)
        )

    def __call__(self, text: str, vector: Vectors) -> Appraisal:
        valence, arousal, dominance, frustration = self._read(vector)
        (urgency,) = self._read_pace(vector)
        words = words_of(text)
        # Sentence models mostly ignore punctuation and letter case, which carry much of the emphasis.
        emphasis = ("!" in text) + ("!!" in text or "??" in text) + (len(text) > 12 and text.isupper())
        frustration += emphasis * (valence < 0) + PHRASE_NATS * self._exasperated.found_in(words)
        if self._hurried.found_in(words):  # whatever the rest of the message is about
            urgency = max(urgency, 0.0) + 1.5 * PHRASE_NATS
        urgency += emphasis
        return Appraisal(
            clip(valence),
            clip(arousal + EMPHASIS_AROUSAL * emphasis),
            clip(dominance),
            chance(frustration, FRUSTRATION_PRIOR),
            0.0 if urgency > 0 and self._unhurried.found_in(words) else chance(urgency, URGENCY_PRIOR),
        )
