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

from conation_plugins.memory.index import Hit, Index, Query, Resemblance, Shelf
from conation_plugins.memory.vectors import UNRELATED, top

WEIGHTS: dict[str, Any] = json.loads(Path(__file__).with_name("weights.json").read_text())
ANSWERED = 0.75
"""The share of questions that the weights take the documents to answer."""
FEW, MANY = 12, 400
"""The numbers of passages that the two sets of weights suit. Between these, they are blended."""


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
    real = shares[: len(compared.rows)]
    hits = [
        Hit(compared.entries[compared.rows[place]], float(real[place] / real.sum()), float(cues[0, place]))
        for place in np.argsort(-real, kind="stable")[:count]
    ]
    return Findings(_chance(answer @ answer_cues(cues, shares)), hits)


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
    """How well the best passages match the message itself, and how much doubt is left about which is best."""
    meaning, words = cues[:2, top(shares, 3)].max(axis=1)
    return [1.0, meaning, words, -float(np.vecdot(shares, np.log(shares + 1e-30))) / 3]


def _chance(log_odds: float) -> float:
    return 0.5 + 0.5 * math.tanh(log_odds / 2)


def _softmax(weights: NDArray[Any], cues: NDArray[Any]) -> NDArray[Any]:
    scores = np.einsum("i,ij", weights, cues)
    odds: NDArray[Any] = np.exp(scores - scores.max())
    odds /= odds.sum()
    return odds
