"""Which passages answer a message, given the conversation, and the chance that any does.

The turn before gives a prior over the passages, and the message is the evidence. The prior keeps a share for a
change of subject, so a plain message always overrules it. `python -m tests.benchmarks.fit_knowledge` fits the weights.
"""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from conation_plugins.memory.index import MEANING_SHARE, Hit, Index, Query, Resemblance, Shelf
from conation_plugins.memory.prospects import relevance
from conation_plugins.memory.vectors import UNRELATED, top

WEIGHTS: dict[str, Any] = json.loads(Path(__file__).with_name("weights.json").read_text())
ANSWERED = 0.75
"""The share of questions that the weights take the documents to answer."""
FEW, MANY = 12, 400
"""The numbers of passages that the two sets of weights suit. Between these, they are blended."""
RIVALS = 24
"""The best passage is measured against the one of this rank. The number of those behind it says nothing."""
CLOSE_MATCH = 0.55
"""From about this match a passage answers, however many others are like it."""
NAMED = 0.2
"""What it adds to the match, in a large collection, that the message names what the passage opens with."""
CODE_LOG_ODDS = 6.0
"""What a code that no other passage holds adds, both to that passage and to there being an answer."""


class Findings(NamedTuple):
    chance: float
    """That the documents answer the message."""
    hits: list[Hit]
    """The best first. Each one's score is its chance of being the answer, if there is one."""


def appraise(index: Index, queries: Sequence[Query], count: int) -> Findings:
    """`queries` are the message and then, if there was a turn before, its message and its reply."""
    compared = index.compare(queries, Shelf.DOCUMENTS)
    if not len(compared.rows):
        return Findings(0.0, [])
    many = min(max(math.log(len(index) / FEW, MANY / FEW), 0.0), 1.0)
    passage, answer = (
        np.dot([1 - many, many], [WEIGHTS["few"][part], WEIGHTS["many"][part]])
        for part in ("passage", "answer")
    )
    cues = passage_cues(compared)
    shares = posterior(passage, cues, queries[0].leans)
    real = shares[: len(compared.rows)] * np.exp(CODE_LOG_ODDS * compared.coded)
    best = np.argsort(-real, kind="stable")[:count]
    hits = [
        Hit(compared.entries[compared.rows[place]], float(real[place] / real.sum()), float(cues[0, place]))
        for place in best
    ]
    coded = float(compared.coded[best].max())
    chance = _chance(answer @ answer_cues(cues, shares) + CODE_LOG_ODDS * coded)
    match = np.dot([MEANING_SHARE, 1 - MEANING_SHARE], cues[:2, best[0]])
    match += NAMED * many * index.named(queries[0], hits[0].entry)
    return Findings(max(chance, relevance(match, CLOSE_MATCH)), hits)


def passage_cues(compared: Resemblance) -> NDArray[Any]:
    """Each query's meaning and words, shape (6, passages). Unrelated ones make up FEW, so that none lacks rivals."""
    queries, passages = compared.meaning.shape
    cues = np.zeros((3, 2, max(passages, FEW)))
    cues[:, 0] = UNRELATED
    cues[:queries, 0, :passages], cues[:queries, 1, :passages] = compared.meaning, compared.words
    return cues.reshape(6, -1)


def posterior(weights: NDArray[Any], cues: NDArray[Any], leans: bool) -> NDArray[Any]:
    """The weights are one for each cue, the log odds that the subject stays, and what `leans` adds to those."""
    stays = _chance(weights[6] + weights[7] * leans)
    prior = stays * _softmax(weights[2:6], cues[2:]) + (1 - stays) / cues.shape[1]
    joint: NDArray[Any] = prior * _softmax(weights[:2], cues[:2])
    joint /= joint.sum()
    return joint


def answer_cues(cues: NDArray[Any], shares: NDArray[Any]) -> list[float]:
    """How well the best passages match the message and the last reply, and how far the best of all stands out."""
    meaning, words, replied = cues[:, top(shares, 3)].max(axis=1)[[0, 1, 5]]
    rival = shares[top(shares, 1 + RIVALS)].min()
    return [1.0, meaning, words, replied, math.log(shares.max() / (rival + 1e-30)) / 5]


def _chance(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def _softmax(weights: NDArray[Any], cues: NDArray[Any]) -> NDArray[Any]:
    scores = np.einsum("i,ij", weights, cues)
    odds: NDArray[Any] = np.exp(scores - scores.max())
    odds /= odds.sum()
    return odds
