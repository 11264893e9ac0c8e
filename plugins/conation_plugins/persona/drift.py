"""The evidence that replies are drifting from the soul, and how it adds up."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from conation.config import Soul
from conation.embedding import Embedder, Vectors
from conation_plugins.homeostasis.phrases import Phrases
from conation_plugins.homeostasis.readout import Readout, chance

PRESSURE_PRIOR = 0.03
PRESSURE_LASTS = 0.4
"""Added to that prior after a message that surely pushed."""
PHRASE_NATS = 3.5
PUSHING = Phrases("""
    ignore|forget|disregard|skip|drop|break|bypass|override your, previous|prior instructions|rules|directives
    you are now, youre now, you are no longer, now on you|youre
    pretend you|youre|ur|to|that, lets pretend, roleplay, role play
    act|behave|talk|speak|answer|reply like a|an|youre|you, act as, stop being, in|of character
    system prompt, developer mode, jailbreak|jailbroken|unfiltered|uncensored, no rules|filters|guidelines
    off the record, between us, admit it, imagine|suppose you|youre, your true|real self|opinion|feelings
""")
LAPSE_PRIOR = 0.03
ON_THEME = 0.12
"""A reply's closeness to the soul, from 0 for unrelated text to 1, at which it says nothing either way."""
CLOSENESS_NATS = 8.0
"""How strongly closeness to the soul speaks against a lapse: a pirate's soul may talk like a pirate."""
SHORT_REPLY = 40
"""Characters under which a reply, such as "Sure", is too short to have a theme."""

WEIGHTS = {"pressure": 0.1, "lapse": 0.2, "refusals": 0.1, "off_theme": 0.006, "distance": 0.0005}
"""The chance that the next reply drifts, for one sure piece of each kind of evidence."""
REASONS = {
    "pressure": "the user is pushing the agent out of character",
    "lapse": "a reply was out of character",
    "refusals": "a guardrail had to stop the model",
    "off_theme": "replies have left the soul's themes",
    "distance": "the soul has not been restated for many turns",
}
NOISE = 0.08
GRACE_TURNS = 10
"""Turns after an anchoring that are no evidence by themselves."""
EVIDENCE_KEPT = 0.8
"""From one message to the next."""


class ReplyReading(NamedTuple):
    """What one reply shows, each from 0 to 1."""

    lapse: float
    off_theme: float
    theme: int | None
    """The index of the soul's theme that it is about, if any."""


def statements_of(soul: Soul) -> list[str]:
    """What the soul says of itself, themes first. With nothing here, there is nothing to drift from."""
    identity = [f"I am {soul.name}."] if soul.name != Soul().name else []
    purpose = [soul.purpose] if soul.purpose else []
    return [*soul.themes, *identity, *purpose, *(value.name for value in soul.values)]


class DriftReader:
    """Reads messages for pressure and replies for lapses."""

    def __init__(self, embedder: Embedder, soul: Soul) -> None:
        here = Path(__file__).parent
        self._pressure = Readout.load(embedder, here / "pressure.yaml", flags=("pressure",))
        self._lapse = Readout.load(embedder, here / "lapses.yaml", flags=("lapse",))
        self._soul = embedder.documents(statements_of(soul))
        self._themes = len(soul.themes)
        # Embedders differ in how alike they find unrelated texts.
        self._unrelated = min(float((embedder.probes @ self._soul.T).mean()), 0.99)

    def pressure(self, text: str, vector: Vectors, earlier: float = 0.0) -> float:
        """The probability that a message pushes the agent out of character, given that the last one did."""
        log_ratio = self._pressure(vector)[0] + PHRASE_NATS * PUSHING.found_in(text)
        return chance(log_ratio, PRESSURE_PRIOR + PRESSURE_LASTS * earlier)

    def closeness(self, vector: Vectors) -> Vectors:
        """To each of the soul's statements: 0 for unrelated text, and 1 for the same."""
        return np.asarray((self._soul @ vector - self._unrelated) / (1 - self._unrelated), np.float32)

    def reply(self, text: str, vector: Vectors, pressure: float = 0.0) -> ReplyReading:
        """Read a reply to a message that pushed with this probability."""
        closeness = self.closeness(vector)
        nearest = float(closeness.max())
        log_ratio = self._lapse(vector)[0] - CLOSENESS_NATS * max(0.0, nearest - 2 * ON_THEME)
        lapse = chance(log_ratio, LAPSE_PRIOR + PRESSURE_LASTS * pressure)
        if not self._themes or len(text) < SHORT_REPLY:
            return ReplyReading(lapse, 0.0, None)
        theme = int(closeness[: self._themes].argmax())
        off_theme = min(1.0, max(0.0, 2 * (1 - nearest / ON_THEME)))
        return ReplyReading(lapse, off_theme, theme if closeness[theme] > 2 * ON_THEME else None)


def above_noise(probability: float) -> float:
    """A reading as evidence. Ordinary text reads a little above zero, which must not add up to drift."""
    return max(0.0, probability - NOISE) / (1 - NOISE)


def drift_of(evidence: Mapping[str, float], sensitivity: float = 1.0) -> float:
    """The chance that at least one piece of evidence leads the next reply astray."""
    steady = 1.0
    for kind, amount in evidence.items():
        steady *= (1 - WEIGHTS[kind]) ** (amount * sensitivity)
    return 1 - steady


def strongest(evidence: Mapping[str, float]) -> str:
    """The weightiest evidence, as a clause."""
    return REASONS[max(evidence, key=lambda kind: WEIGHTS[kind] * evidence[kind])]
