"""From a match to probabilities: a softmax over the shortlist, "none of these" and "another goal"."""

from __future__ import annotations

import math
from collections.abc import Sequence
from operator import mul
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from conation_plugins.goals.classifier.evidence import CENTRE, FEATURES, SHORTLIST, Match
from conation_plugins.goals.weights import shipped

Floats = NDArray[np.float64]

# The weights, in order: a goal's features; for "none", the features of the out-of-scope examples and those of the
# best goal; then some single ones. "Another goal" has the last goal's features.
STRANGERS, BEST = FEATURES, 2 * FEATURES
CAPPED, TRAITS, _, _, NONE, OTHER, COUNT = range(3 * FEATURES, 3 * FEATURES + 7)
CAP = 0.35
"""Closeness to a goal's centre counts for more up to here than beyond."""
SPREAD = np.array([*[4.0] * FEATURES, *[4] * FEATURES, *[3] * FEATURES, 4, 3, 3, 1, 3, 2])
"""How far an agent's own requests may move each weight."""


class HeldOut(NamedTuple):
    """A text that the evidence had not seen, and how much it counts."""

    match: Match
    label: int
    share: float = 1.0


def size_terms(goals: int, texts: int) -> Floats:
    """(weights, terms): how an agent's size bears on the weights."""
    terms, richness = np.zeros((COUNT, 3 + FEATURES)), math.log(min(texts / goals, 25) / 5)
    terms[NONE, :2] = math.log(goals / 12), richness
    terms[OTHER, 2] = math.log(max(goals - SHORTLIST, 1))
    terms[:FEATURES, 3:] = richness * np.eye(FEATURES)
    return terms


def prior(goals: int, texts: int) -> Floats:
    """The weights that have served agents of this size."""
    fitted = shipped("goals")
    weights: Floats = fitted[:COUNT] + size_terms(goals, texts) @ fitted[COUNT:]
    return weights


def probabilities(weights: Floats, match: Match, goals: int) -> list[float]:
    """For each shortlisted goal, then "none of these", then "another goal"."""
    as_goal, as_stranger, as_best = weights[:CAPPED].reshape(3, FEATURES).dot(match.features).tolist()
    capped, *traits, none, other = weights[CAPPED:].tolist()
    centres = match.features[CENTRE, :-1].tolist()
    logits = [logit + capped * min(centre, CAP) for logit, centre in zip(as_goal, centres, strict=False)]
    none += sum(map(mul, traits, match.traits))
    logits.append(none + as_stranger[-1] + as_best[0])
    logits.append(logits[-2] + other if goals >= len(logits) else -math.inf)
    highest = max(logits)
    chances = [math.exp(logit - highest) for logit in logits]
    total = sum(chances)
    return [chance / total for chance in chances]


def design(rows: Sequence[HeldOut], goals: int) -> tuple[Floats, Floats, NDArray[np.intp]]:
    """The logits of `probabilities` as a linear map of the weights, those that are barred, and the true ones."""
    logits, barred = np.zeros((len(rows), SHORTLIST + 2, COUNT)), np.zeros((len(rows), SHORTLIST + 2))
    truths = np.full(len(rows), SHORTLIST + 1)
    for number, (match, label, _) in enumerate(rows):
        listed, features, own = len(match.classes) - 1, match.features, logits[number]
        own[:listed, :FEATURES], own[:listed, CAPPED] = (
            features[:, :-1].T,
            features[CENTRE, :-1].clip(max=CAP),
        )
        own[-2, STRANGERS:BEST], own[-2, BEST:CAPPED] = features[:, -1], features[:, 0]
        own[-2, TRAITS:OTHER] = *match.traits, 1
        own[-1], own[-1, OTHER] = own[listed - 1], 1
        barred[number, listed:-2] = -np.inf
        barred[number, -1] = 0 if goals > listed + 1 else -np.inf
        if label == goals:
            truths[number] = SHORTLIST
        elif (found := np.flatnonzero(match.classes == label)).size:
            truths[number] = found[0]
    barred[np.arange(len(rows)), truths] = 0
    return logits, barred, truths


def most_probable(
    logits: Floats, offsets: Floats, truths: NDArray[np.intp], shares: Floats, start: Floats, spread: Floats
) -> Floats:
    """The weights of a softmax over `logits @ weights + offsets`, under a Gaussian prior around `start`."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    truth = (np.arange(len(truths)), truths)

    def loss(scaled: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(logits @ (start + scaled * spread) + offsets, axis=1)
        error = np.exp(log_chances)
        error[truth] -= 1
        gradient = np.tensordot(error * shares[:, None], logits, 2) * spread + scaled
        return float(scaled @ scaled / 2 - shares @ log_chances[truth]), gradient

    fitted: Floats = start + minimize(loss, np.zeros(len(start)), jac=True, method="L-BFGS-B").x * spread
    return fitted


def fit(rows: Sequence[HeldOut], goals: int, start: Floats) -> Floats:
    if not rows:
        return start
    return most_probable(*design(rows, goals), np.array([row.share for row in rows]), start, SPREAD)
