"""Grouping the requests that no goal served, and naming each group."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Container, Sequence
from itertools import count

import numpy as np

from conation.embedding import Embedder, Vectors, unit
from conation.evaluation import LoggedRequest
from conation.masking import mask_personal
from conation.reading.language import Language
from conation.reading.words import split_words

TOGETHER = 0.9
"""How alike a group's messages are on average, as a share of how alike an ordinary request is to its nearest."""
LIKELY = 0.8
"""A question that was left unanswered shows no missing goal if one was this likely."""
NAMED_IN = 0.25
"""The share of a group's messages that should hold its name."""
EMPTY_WORDS = 32
"""So many of the commonest words of requests, such as "my" and "can", neither begin nor end a name."""
CLEARLY = 0.15
"""By how much a message must be nearer to a detail than to any request, for its other words not to matter."""
NAME_WORDS, NAMES_TRIED, NAMED_BY = 3, 8, 50
_MASK = re.compile(r"\[[a-z ]+\]")


def is_unserved(request: LoggedRequest, goals_tools: Container[str]) -> bool:
    """Whether the agent had no goal for a request, or the user turned down the ones that it offered."""
    ending, feedback = request.ending, request.feedback
    policy, task = ending.policy, ending.state.dialogue.task
    if (feedback and feedback.goal) or policy.about in ("small_talk", "person", "forbidden", "emergency"):
        return False
    if policy.action == "handoff":
        return ending.handover is not None or not ending.state.dialogue.held
    if feedback:
        return not feedback.success
    if policy.action == "ask":
        return not (task and task.picked) and max(ending.beliefs.goals.values(), default=0) < LIKELY
    if policy.about == "open":
        reports = [entry.report for turn in request.turns for entry in turn.entries if entry.report]
        is_settled = any(tool.name in goals_tools for report in reports for tool in report.tools)
        if is_settled or sum(ending.beliefs.goals.values()) >= LIKELY:
            return False
    if policy.goal is None:
        return ending.guidance.unanswered or not ending.guidance.passages
    later = [turn.first.reading for turn in request.turns[len(request.opening) :]]
    return bool(later and later[0] and later[0].refuses > 0.5)


class Grouper:
    """It measures likeness against ordinary requests, so that it suits any embedder."""

    def __init__(self, language: Language, embedder: Embedder, centre: Vectors) -> None:
        """`centre` is what the agent's own examples have in common, which says nothing of a topic."""
        ordinary = [*language.lines("messages/opens.txt"), *language.lines("messages/unrelated.txt")]
        vectors = embedder.fixed(ordinary)
        points = unit(vectors - vectors.mean(axis=0))
        self._least = TOGETHER * float(np.median(np.sort(points @ points.T)[:, -2]))
        self._embedder, self._centre = embedder, centre
        masked = (mask_personal(line) for line in language.lines("messages/details.txt"))
        details = [bare for line in masked if _MASK.search(line) and (bare := without_details(line))]
        self._requests, self._details = vectors, embedder.fixed(["", *details])
        counts = Counter(word for text in ordinary for word in set(_words(text)))
        self._commonness = {word: math.log1p(n) / math.log(len(ordinary)) for word, n in counts.items()}
        self._empty = {word for word, _ in counts.most_common(EMPTY_WORDS)}
        self._detail_words = self._empty.union(*map(_words, details))

    def asks(self, bare: str, vector: Vectors) -> bool:
        """Whether what is left of a message without its details says more than "my email is".

        It does if it is more like a request, or is less than clearly a detail and has a word that details lack.
        """
        lead = float((self._details @ vector).max() - (self._requests @ vector).max())
        return lead < (0 if self._detail_words.issuperset(_words(bare)) else CLEARLY)

    def group(self, vectors: Vectors) -> list[list[int]]:
        """The rows of each group, the most typical first."""
        from scipy.cluster.hierarchy import fcluster, linkage
        from scipy.spatial.distance import squareform

        if len(vectors) < 2:
            return [[0]] * len(vectors)
        points = unit(vectors - self._centre)
        distances = squareform((1 - points @ points.T).clip(0), checks=False)
        labels = fcluster(linkage(distances, "average"), 1 - self._least, "distance")
        groups = [np.flatnonzero(labels == label) for label in np.unique(labels)]
        return [rows[np.argsort(-points[rows] @ points[rows].sum(axis=0))].tolist() for rows in groups]

    def name(self, texts: Sequence[str], vectors: Vectors, taken: Container[str]) -> str:
        """Of the phrases that are frequent here and rare elsewhere, the nearest in meaning to the whole group."""
        counts = Counter(phrase for text in texts[:NAMED_BY] for phrase in _phrases(text))

        def telling(phrase: tuple[str, ...]) -> float:
            rarities = [1 - self._commonness.get(word, 0.0) for word in phrase]
            return counts[phrase] * min(rarities[0], rarities[-1]) ** 2 * math.sqrt(sum(rarities))

        free = [
            one for one in counts if "_".join(one) not in taken and self._empty.isdisjoint((one[0], one[-1]))
        ]
        least = min(max(map(counts.__getitem__, free), default=0), max(2, NAMED_IN * len(texts[:NAMED_BY])))
        tried = sorted((one for one in free if counts[one] >= least), key=telling, reverse=True)[:NAMES_TRIED]
        if not tried:
            return next(name for number in count(1) if (name := f"unnamed_{number}") not in taken)
        points = unit(self._embedder.documents([" ".join(phrase) for phrase in tried]) - self._centre)
        fit = points @ unit(vectors - self._centre).mean(axis=0)
        return "_".join(tried[int(np.argmax(fit * [telling(phrase) ** 0.25 for phrase in tried]))])


def without_details(masked: str) -> str:
    """A masked text less its masks, which would make messages on any subject look alike."""
    return " ".join(_MASK.sub(" ", masked).split())


def _words(text: str) -> list[str]:
    return split_words(text.replace("'", "").replace("’", ""))


def _phrases(text: str) -> list[tuple[str, ...]]:
    """Each run of a few words, once. A word with a digit is somebody's detail, and names nothing."""
    words = _words(text[:300])
    runs = (tuple(words[at : at + size]) for size in range(1, NAME_WORDS + 1) for at in range(len(words)))
    return [run for run in dict.fromkeys(runs) if not any(map(str.isdigit, "".join(run)))]
