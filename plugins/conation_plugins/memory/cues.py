"""What a text means for memory, read from its vector by a gauge that `memory_cues.yaml` teaches."""

from __future__ import annotations

import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from conation.embedding import Vectors
from conation.plugin import Host, Record, Settings
from conation.reading.gauge import Anchors, Gauge, chance
from conation_plugins.memory.claims import Assertion, claim
from conation_plugins.memory.settings import Priors
from conation_plugins.memory.words import Lexicon

MAX_STANDING_CHARACTERS = 200
KEPT_STANDING = 64
RARE = 0.01
TELLING, SUGGESTIVE = 2.5, 1.2
"""What words add to the log odds of a cue. Embedders catch a subject better than a tense or a mood."""


class CueSamples(Settings):
    anchors: list[Anchors]


class Cue(NamedTuple):
    """Chances."""

    recalls: float
    """It needs something that the user once said."""
    everything: float
    """It asks for all that is known of the user, which no one memory resembles."""
    standing: float
    """It will hold in later conversations."""
    vital: float
    """It concerns the user's health, diet or access."""


class StandingFact(NamedTuple):
    """A fact that may go in the profile."""

    worth: float
    record: Record
    claim: Assertion | None


class Cues:
    def __init__(self, host: Host, priors: Priors, lexicon: Lexicon) -> None:
        self._lexicon = lexicon
        anchors = host.language.load("memory_cues.yaml", CueSamples).anchors
        self._gauge = Gauge(host.embedder, anchors, flags=Cue._fields)
        self._priors = (priors.recalls, RARE, priors.standing, 0.1)
        self.standing_example = next(group.texts[0] for group in anchors if group.labels.get("vital"))

    def __call__(self, text: str, vector: Vectors) -> Cue:
        (recalls, everything, standing, vital), words, text = (
            self._gauge(vector),
            self._lexicon.words,
            text[:2000],
        )
        if words.recollects.search(text):
            recalls += TELLING
        if not words.speaker.search(text):
            recalls -= SUGGESTIVE
        elif words.asks_to_remember.search(text):
            standing += TELLING
        elif words.request.search(text):
            standing -= TELLING
        elif words.has.match(text.lower()) or words.lacks.search(text.lower()):
            standing += SUGGESTIVE
        return Cue(*map(chance, (recalls, everything, standing, vital), self._priors))

    def with_standing(
        self, kept: Mapping[str, StandingFact], new: Sequence[Record]
    ) -> dict[str, StandingFact]:
        """The short facts that are likeliest to matter in any conversation, once some more have been written."""
        every = {key: (fact.worth, fact.record) for key, fact in kept.items()}
        for record in new:
            every.pop(record.key, None)
            if record.vector is not None and len(record.text or "") <= MAX_STANDING_CHARACTERS:
                *_, standing, vital = map(chance, self._gauge(record.vector), self._priors)
                every[record.key] = (standing / 2 + vital, record)
        best = heapq.nlargest(KEPT_STANDING, every.values(), lambda pair: (pair[0], pair[1].version))
        return {r.key: StandingFact(worth, r, claim(r.text or "", self._lexicon)) for worth, r in best}
