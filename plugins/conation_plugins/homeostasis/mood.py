"""Affect and load as a conversation's state holds them."""

from __future__ import annotations

from dataclasses import dataclass

from conation.plugin import State
from conation_plugins.homeostasis.settings import Impulse

MAX_REPEATS = 3
"""Of one event between two steps, beyond which affect moves no further."""


@dataclass(slots=True)
class Mood:
    """Affect is held as its distance from the setpoints, so that a changed setpoint acts at once."""

    valence: float = 0.0
    arousal: float = 0.0
    dominance: float = 0.0
    frustration: float = 0.0
    """The probability that the user is frustrated."""
    strain: float = 0.0
    """The load that comes from events, and fades."""
    tokens: float = 0
    """By which the context has grown since the last reflection."""
    unanswered: float = 0
    """The tokens of the latest message. They count from the next turn, since until then they cannot be cut."""
    context: float | None = 0
    """The size of the context after the last reflection. None until a report gives it."""

    def fade(self, kept: float, strain_kept: float) -> None:
        self.valence *= kept
        self.arousal *= kept
        self.dominance *= kept
        self.frustration *= kept
        self.strain *= strain_kept

    def feel(self, impulse: Impulse, times: float = 1.0) -> None:
        felt = min(times, MAX_REPEATS)
        self.pull(impulse.valence * felt, impulse.arousal * felt, impulse.dominance * felt)
        self.strain = min(max(self.strain + impulse.load * times, 0.0), 1.0)

    def pull(self, valence: float, arousal: float, dominance: float) -> None:
        """Move a share of the way to 1 or −1, so that a run of good news cannot hide bad news after it."""
        self.valence += valence - abs(valence) * self.valence
        self.arousal += arousal - abs(arousal) * self.arousal
        self.dominance += dominance - abs(dominance) * self.dominance

    def measure_context(self, tokens: float) -> None:
        if self.context is None:
            self.context = tokens
        self.tokens = max(self.tokens, tokens - self.context - self.unanswered)

    def relieve(self) -> None:
        self.strain, self.tokens, self.context = 0.0, 0, None

    def store(self, state: State) -> None:
        """Every turn stores this, so it is cut to three decimals and what is at rest is left out."""
        state.clear()
        for name in ("valence", "arousal", "dominance", "frustration", "strain"):
            if thousandths := int(getattr(self, name) * 1000):
                state[name] = thousandths / 1000
        for name in ("tokens", "unanswered", "context"):
            if (count := getattr(self, name)) != 0:
                state[name] = count and int(count)
