"""From a match to probabilities: a softmax over the shortlist, "none of these" and "another goal"."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from conation_plugins.goals.evidence import FEATURES, Match

Floats = NDArray[np.float64]

# The weights, in order: a goal's features; for "none", a constant, the features of the out-of-scope examples and
# those of the best goal; for "another goal", a constant. "Another goal" also has the last goal's features.
NONE, STRANGERS, BEST, OTHER = FEATURES, FEATURES + 1, 2 * FEATURES + 1, 3 * FEATURES + 1
PRIOR = np.array([2, 2, 6, 3, 5, 4.2, *[0] * FEATURES, *[0] * FEATURES, 2])
"""What holds with descriptions alone: a cosine of about 0.25 is as likely out of scope as not."""
PRIOR_SPREAD = np.array([*[4.0] * FEATURES, 3, *[4] * FEATURES, *[3] * FEATURES, 2])


def probabilities(weights: Floats, match: Match, goals: int) -> Floats:
    """For each shortlisted goal, then "none of these", then "another goal"."""
    features = match.features
    logits = np.empty(features.shape[1] + 1)
    logits[:-1] = weights[:FEATURES] @ features
    logits[-2] = (
        weights[NONE] + weights[STRANGERS:BEST] @ features[:, -1] + weights[BEST:OTHER] @ features[:, 0]
    )
    logits[-1] = logits[-3] + weights[OTHER] if goals > len(logits) - 2 else -np.inf
    chances = np.exp(logits - logits.max())
    result: Floats = chances / chances.sum()
    return result


def _design(match: Match, rows: int, goals: int) -> tuple[Floats, Floats]:
    """The logits of `probabilities` as a linear map of the weights, padded to `rows`, and which rows are barred."""
    listed, features = len(match.classes) - 1, match.features
    design, barred = np.zeros((rows, len(PRIOR))), np.zeros(rows)
    design[:listed, :FEATURES], barred[listed:-2] = features[:, :-1].T, -np.inf
    design[-2, NONE], design[-2, STRANGERS:BEST], design[-2, BEST:OTHER] = 1, features[:, -1], features[:, 0]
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
