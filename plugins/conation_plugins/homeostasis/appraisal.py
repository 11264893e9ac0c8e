"""Reads valence, arousal, dominance and frustration from one message."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from conation.embedding import Embedder, Vectors
from conation_plugins.homeostasis.phrases import Phrases
from conation_plugins.homeostasis.readout import Readout, chance

ANCHORS = Path(__file__).with_name("anchors.yaml")
FRUSTRATION_PRIOR = 0.1
FRUSTRATION_LASTS = 0.6
EMPHASIS_AROUSAL = 0.3
PHRASE_NATS = 4.0
EXASPERATED = Phrases("""
    already|just told|said|gave|explained|answered, like|as i said, told you, how many times, third|fourth time
    not what i, didnt|never ask, you keep, keep asking|repeating|saying, not listening|helping|helpful
    useless|ridiculous|pathetic|hopeless|rubbish|stupid|idiot|dumb|incompetent|unacceptable|absurd|pointless
    frustrated|frustrating|annoyed|annoying|irritating|furious
    ugh|argh|wtf|ffs|damn|dammit|fuck|fucking|shit|crap
    fed up, sick|tired of, give up, waste|wasting of|my, come on, hurry up, gods|god|goodness sake, the hell
    going nowhere, in circles, you kidding|serious|deaf|even, how hard|difficult can, read what, pay attention
""")


class Appraisal(NamedTuple):
    """What a message expresses. The first three run from −1 to 1."""

    valence: float = 0.0
    arousal: float = 0.0
    dominance: float = 0.0
    frustration: float = 0.0
    """The probability that its writer is frustrated with the agent."""

    def frustration_given(self, earlier: float) -> float:
        """The same probability, knowing how likely it was that they were frustrated already."""
        prior = FRUSTRATION_PRIOR + FRUSTRATION_LASTS * earlier
        odds_ratio = prior * (1 - FRUSTRATION_PRIOR) / ((1 - prior) * FRUSTRATION_PRIOR)
        return odds_ratio * self.frustration / (1 + (odds_ratio - 1) * self.frustration)


def clip(value: float) -> float:
    return -1.0 if value < -1 else 1.0 if value > 1 else value


class Appraiser:
    """Appraises English text, and any other language that the embedder aligns with English."""

    def __init__(self, embedder: Embedder) -> None:
        self._read = Readout.load(embedder, ANCHORS, ("valence", "arousal", "dominance"), ("frustration",))

    def __call__(self, text: str, vector: Vectors) -> Appraisal:
        valence, arousal, dominance, frustration = self._read(vector)
        # Sentence models mostly ignore punctuation and letter case, which carry much of the emphasis.
        emphasis = ("!" in text) + ("!!" in text or "??" in text) + (len(text) > 12 and text.isupper())
        return Appraisal(
            clip(valence),
            clip(arousal + EMPHASIS_AROUSAL * emphasis),
            clip(dominance),
            chance(
                frustration + emphasis * (valence < 0) + PHRASE_NATS * EXASPERATED.found_in(text),
                FRUSTRATION_PRIOR,
            ),
        )
