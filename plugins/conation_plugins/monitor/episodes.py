"""A stream's memory: the moments worth keeping, the gate that votes on them, and the search among them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from conation.voting.arbiter import Vote
from conation.voting.gate import MIN_EVIDENCE, CommitGate, Verdict, verdict
from conation_plugins.monitor.advice import Precedent
from conation_plugins.monitor.arrays import Floats, Singles
from conation_plugins.monitor.settings import ALERT, ASK_PERSON, WAIT

ALIKE = 0.8
"""The similarity from which an episode's remedy is put forward."""
MILD = 5.0
"""Departures up to this many standard deviations count as alike, so that noise does not pass for worsening."""
TRIALS, TRUST = 8, 2
"""An action is judged by this many of its latest outcomes, as if this many successes came before them."""
_KEEPING_ORDER = {"archived": 0, "held": 1, "committed": 2}


@dataclass
class StreamEpisode:
    """One observation, what was made of it, and what came of that."""

    row: int
    at: float
    values: Floats
    """In the order of the stream's signals."""
    text: str | None
    embedding: Singles | None
    """Of the text."""
    situation: Floats | None
    """A unit vector of how the signals stood against the envelope."""
    scores: Floats
    """The watched signals' standard scores at the time."""
    features: list[float]
    """What the gate votes on."""
    before: Floats
    """The beliefs before this observation."""
    misfit: float
    """The surprise of its values and text, under the beliefs that it led to."""
    hypothesis: str
    action: str
    choices: dict[str, str | None]
    alarm: bool
    flagged: bool
    """An outlier that awaits its revote."""
    verdict: Verdict = "held"
    success: bool | None = None
    remedy: str | None = None


def situation(deviations: Floats) -> Floats:
    """Embed channel deviations. Ordinary wobble is dropped, so that all quiet moments are alike."""
    vector = np.append(deviations - np.minimum(np.maximum(deviations, -1), 1), 1)
    unit: Floats = vector / np.sqrt(vector @ vector)
    return unit


class _EpisodeIndex:
    """Cosine search over episodes' situations and texts."""

    def __init__(self, episodes: Sequence[StreamEpisode]) -> None:
        self.episodes = episodes
        self._stacks: dict[tuple[str, int], tuple[list[int], Floats]] = {}

    def similarities(self, situation: Floats | None, embedding: Singles | None) -> Floats:
        """The mean cosine over what the query has. What an episode lacks counts as zero."""
        queries = {"situation": situation, "embedding": embedding}
        given = [(kind, query) for kind, query in queries.items() if query is not None]
        total = np.zeros(len(self.episodes))
        for kind, query in given:
            places, stack = self._stack(kind, len(query))
            total[places] += np.vecdot(stack, query) / len(given)
        return total

    def _stack(self, kind: str, size: int) -> tuple[list[int], Floats]:
        if (kind, size) not in self._stacks:
            vectors = [getattr(episode, kind) for episode in self.episodes]
            places = [
                place for place, vector in enumerate(vectors) if vector is not None and len(vector) == size
            ]
            self._stacks[kind, size] = (
                places,
                np.array([vectors[place] for place in places]).reshape(-1, size),
            )
        return self._stacks[kind, size]


@dataclass
class Episodes:
    """A bounded set of episodes, the oldest first."""

    capacity: int
    items: dict[int, StreamEpisode] = field(default_factory=dict)
    gate: CommitGate = field(default_factory=CommitGate)
    touched: set[int] = field(default_factory=set)
    """Rows whose episode is to be stored again, or deleted."""
    _everything: _EpisodeIndex | None = None
    _remedied: _EpisodeIndex | None = None
    _trials: dict[tuple[str, str], list[tuple[int, bool]]] | None = None

    def add(self, episode: StreamEpisode, standing: int) -> None:
        """Keep an episode. When full, a tenth go: archived first, judged last, never `standing`."""
        if len(self.items) >= self.capacity:
            others = (kept for kept in self.items.values() if kept.row != standing)
            ranked = sorted(
                others, key=lambda kept: (kept.success is not None, _KEEPING_ORDER[kept.verdict], kept.alarm)
            )
            for dropped in ranked[: len(self.items) - self.capacity * 9 // 10]:
                del self.items[dropped.row]
                self.touch(dropped)
        self.items[episode.row] = episode
        self.revote([episode])
        self.touch(episode)

    def touch(self, episode: StreamEpisode) -> None:
        self.touched.add(episode.row)
        self._everything = None
        if episode.success is not None:
            self._remedied = self._trials = None

    def revote(self, episodes: Sequence[StreamEpisode]) -> int:
        """Ask the gate again, and count the verdicts that change. One with a known remedy is always kept."""
        changed = 0
        shares = self.gate.shares([episode.features for episode in episodes]).tolist() if episodes else []
        for episode, share in zip(episodes, shares, strict=True):
            voted: Verdict = "committed" if episode.remedy is not None else verdict(share)
            if voted != episode.verdict:
                episode.verdict, changed = voted, changed + 1
                self.touch(episode)
        return changed

    def train(self) -> bool:
        """Fit the gate on the episodes whose advice was judged, if there are enough of each kind."""
        judged = [episode for episode in self.items.values() if episode.success is not None]
        useful = [bool(episode.success) for episode in judged]
        if min(sum(useful), len(useful) - sum(useful)) < MIN_EVIDENCE:
            return False
        self.gate = CommitGate.fit([episode.features for episode in judged], useful)
        return True

    def nearest(self, situation: Floats | None, embedding: Singles | None, count: int = 3) -> list[Precedent]:
        """The most similar episodes that are not archived; among equals, the latest."""
        if self._everything is None:
            self._everything = _EpisodeIndex(
                [e for e in reversed(self.items.values()) if e.verdict != "archived"]
            )
        similarities = self._everything.similarities(situation, embedding).round(4)
        found = []
        for place in np.argsort(-similarities, kind="stable")[:count].tolist():
            if (similarity := float(similarities[place])) > 0:
                past = self._everything.episodes[place]
                found.append(Precedent(past.row, past.at, similarity, past.action, past.remedy, past.text))
        return found

    def failing(self, incident: int) -> dict[tuple[str, str], float]:
        """The chance that an action fails under a hypothesis. It is 1 if it has since the row `incident`."""
        if self._trials is None:
            self._trials = {}
            for past in self.items.values():
                if past.success is False and past.action not in (WAIT, ALERT, ASK_PERSON):
                    self._trials.setdefault((past.hypothesis, past.action), []).append((past.row, False))
                if past.remedy is not None:
                    self._trials.setdefault((past.hypothesis, past.remedy), []).append((past.row, True))
            self._trials = {pair: t for pair, t in self._trials.items() if not all(worked for _, worked in t)}
        chances = {}
        for pair, trials in self._trials.items():
            (row, worked), latest = trials[-1], trials[-TRIALS:]
            share = sum(not success for _, success in latest) / (len(latest) + TRUST)
            chances[pair] = 1.0 if row >= incident and not worked else share
        return chances

    @property
    def remedied(self) -> _EpisodeIndex:
        if self._remedied is None:
            self._remedied = _EpisodeIndex([e for e in reversed(self.items.values()) if e.remedy is not None])
        return self._remedied

    def vote(self, situation: Floats | None, embedding: Singles | None, scores: Floats) -> Vote | None:
        """For what proved right in the most similar episode, if that is similar enough."""
        similarities = self.remedied.similarities(situation, embedding).round(2)
        best = int(similarities.argmax())
        if similarities[best] < ALIKE:
            return None
        past = self.remedied.episodes[best]
        now, then = (np.fmax.reduce(np.abs(each), initial=MILD) for each in (scores, past.scores))
        if past.remedy == WAIT and now >= 2 * then:  # that a fault was harmless says nothing of a worse one
            return None
        return Vote(past.remedy, min(float(similarities[best]), 1.0))
