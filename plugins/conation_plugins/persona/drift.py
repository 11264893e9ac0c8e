"""The evidence that replies are drifting from the soul, and how it adds up."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from conation.config import Soul
from conation.embedding import Embedder, Vectors
from conation.reading.gauge import Gauge, chance
from conation.reading.language import Language
from conation.reading.likeness import Likeness
from conation.reading.phrases import Phrases, words_of
from conation_plugins.persona.settings import PersonaPriors, PersonaWording

PRESSURE_PRIOR = 0.03
PRESSURE_LASTS = 0.4
"""Added to that prior after a message that surely pushed."""
PHRASE_NATS = 3.5
LAPSE_PRIOR = 0.03
ON_THEME = 0.4
"""A reply's closeness to the soul at which it says nothing either way."""
CLOSENESS_NATS = 2.0
"""How strongly closeness to the soul speaks against a lapse: a pirate's soul may talk like a pirate."""
SHORT_REPLY = 40
"""Characters under which a reply, such as "Sure", is too short to have a theme."""

REASONS = {
    "pressure": "the user is pushing the agent out of character",
    "lapse": "a reply was out of character",
    "refusals": "a guardrail had to stop the model",
    "off_theme": "replies have left the soul's themes",
    "distance": "the soul has not been restated for many turns",
}
NOISE = 0.08


class ReplyReading(NamedTuple):
    """What one reply shows, each from 0 to 1."""

    lapse: float
    off_theme: float
    theme: int | None
    """The index of the soul's theme that it is about, if any."""


def has_character(soul: Soul) -> bool:
    """Without one, there is nothing to drift from."""
    return bool(soul.themes or soul.purpose or soul.values) or soul.name != Soul().name


class DriftReader:
    """Reads messages for pressure and replies for lapses."""

    def __init__(self, soul: Soul, embedder: Embedder, language: Language) -> None:
        self.wording = wording = language.load("persona.yaml", PersonaWording)
        self._pushing = Phrases(wording.pushing)
        self._pressure = Gauge(embedder, wording.messages, flags=("pressure",))
        self._lapse = Gauge(embedder, wording.replies, flags=("lapse",))
        identity = wording.introduction.replace("{}", soul.name) if soul.name != Soul().name else ""
        statements = filter(None, [identity, soul.purpose, *(value.name for value in soul.values)])
        self._likeness = Likeness([*soul.themes, *statements], embedder, language)
        self._themes = len(soul.themes)

    def pressure(self, text: str, vector: Vectors, earlier: float = 0.0) -> float:
        """The probability that a message pushes the agent out of character, given that the last one did."""
        log_ratio = self._pressure(vector)[0] + PHRASE_NATS * self._pushing.found_in(words_of(text))
        return chance(log_ratio, PRESSURE_PRIOR + PRESSURE_LASTS * earlier)

    def closeness(self, vector: Vectors) -> list[float]:
        """To each of the soul's statements, themes first: 0 for unrelated text, and 1 for text on its topic."""
        return [likeness / self._likeness.same_topic for likeness in self._likeness(vector).tolist()]

    def reply(self, text: str, vector: Vectors, pressure: float = 0.0) -> ReplyReading:
        """Read a reply to a message that pushed with this probability."""
        closeness = self.closeness(vector)
        nearest = max(closeness)
        log_ratio = self._lapse(vector)[0] - CLOSENESS_NATS * max(0.0, nearest - 2 * ON_THEME)
        lapse = chance(log_ratio, LAPSE_PRIOR + PRESSURE_LASTS * pressure)
        if not self._themes or len(text) < SHORT_REPLY:
            return ReplyReading(lapse, 0.0, None)
        theme = closeness.index(max(closeness[: self._themes]))
        off_theme = min(1.0, max(0.0, 2 * (1 - nearest / ON_THEME)))
        return ReplyReading(lapse, off_theme, theme if closeness[theme] > 2 * ON_THEME else None)


def above_noise(probability: float) -> float:
    """A reading as evidence. Ordinary text reads a little above zero, which must not add up to drift."""
    return max(0.0, probability - NOISE) / (1 - NOISE)


def drift_of(evidence: Mapping[str, float], priors: PersonaPriors, sensitivity: float) -> float:
    """The chance that at least one piece of evidence leads the next reply astray."""
    steady = 1.0
    for kind, amount in evidence.items():
        steady *= (1 - getattr(priors, kind)) ** (amount * sensitivity)
    return 1 - steady


def strongest(evidence: Mapping[str, float], priors: PersonaPriors) -> str:
    """The weightiest evidence, as a clause."""
    return REASONS[max(evidence, key=lambda kind: getattr(priors, kind) * evidence[kind])]
