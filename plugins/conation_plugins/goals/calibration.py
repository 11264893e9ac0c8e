"""From a match to probabilities: a softmax over the shortlist, "none of these" and "another goal"."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conation_plugins.goals.evidence import FEATURES, Match

Floats = NDArray[np.float64]

# The weights, in order: a goal's features; for "none", the features of the out-of-scope examples, those of the
# best goal and a constant; for "another goal", a constant. "Another goal" also has the last goal's features.
STRANGERS, BEST, NONE, OTHER = FEATURES, 2 * FEATURES, 3 * FEATURES, 3 * FEATURES + 1
PRIOR = np.array([2, 6, 3, 5, 0, *[0] * FEATURES, *[0] * FEATURES, 4.2, 2])
"""What holds with descriptions alone: a cosine of about 0.25 is as likely out of scope as not."""
PRIOR_SPREAD = np.array([*[4.0] * FEATURES, *[4] * FEATURES, *[3] * FEATURES, 3, 2])


def probabilities(weights: Floats, match: Match, goals: int) -> list[float]:
    """For each shortlisted goal, then "none of these", then "another goal"."""
    as_goal, as_stranger, as_best = weights[:NONE].reshape(3, FEATURES).dot(match.features).tolist()
    none, other = weights[NONE:].tolist()
    logits = [*as_goal[:-1], none + as_stranger[-1] + as_best[0]]
    logits.append(logits[-2] + other if goals >= len(logits) else -math.inf)
    highest = max(logits)
    chances = [math.exp(logit - highest) for logit in logits]
    total = sum(chances)
    return [chance / total for chance in chances]


def _design(match: Match, rows: int, goals: int) -> tuple[Floats, Floats]:
    """The logits of `probabilities` as a linear map of the weights, padded to `rows`, and which rows are barred."""
    listed, features = len(match.classes) - 1, match.features
    design, barred = np.zeros((rows, len(PRIOR))), np.zeros(rows)
    design[:listed, :FEATURES], barred[listed:-2] = features[:, :-1].T, -np.inf
    design[-2, NONE], design[-2, STRANGERS:BEST], design[-2, BEST:NONE] = 1, features[:, -1], features[:, 0]
    design[-1, :FEATURES], design[-1, OTHER] = features[:, -2], 1
    barred[-1] = 0 if goals > listed + 1 else -np.inf
    return design, barred


def fit(
    matches: Sequence[Match], labels: Sequence[int], shares: Sequence[float], goals: int, prior: Floats
) -> Floats:
    """The most probable weights, given matches of texts that the evidence had not seen."""
    from scipy.optimize import minimize
    from scipy.special import log_softmax

    if not matches:
        return prior
    rows = max(len(match.classes) for match in matches) + 1
    design, barred = map(np.array, zip(*(_design(match, rows, goals) for match in matches), strict=True))
    places = [
        rows - 2
        if label == goals
        else found[0]
        if (found := np.flatnonzero(match.classes == label)).size
        else rows - 1
        for match, label in zip(matches, labels, strict=True)
    ]
    truth, share = (np.arange(len(places)), np.array(places)), np.array(shares)
    barred[truth] = 0

    def loss(scaled: Floats) -> tuple[float, Floats]:
        log_chances = log_softmax(design @ (prior + scaled * PRIOR_SPREAD) + barred, axis=1)
        error = np.exp(log_chances)
        error[truth] -= 1
        gradient = np.tensordot(error * share[:, None], design, 2) * PRIOR_SPREAD + scaled
        return float(scaled @ scaled / 2 - share @ log_chances[truth]), gradient

    fitted: Floats = (
        prior + minimize(loss, np.zeros(len(prior)), jac=True, method="L-BFGS-B").x * PRIOR_SPREAD
    )
    return fitted
