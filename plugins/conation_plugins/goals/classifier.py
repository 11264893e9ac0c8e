"""Fitting the goal classifier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from conation.cache import cached
from conation.embedding import Embedder, Vectors
from conation_plugins.goals import calibration
from conation_plugins.goals.calibration import Floats, HeldOut
from conation_plugins.goals.evidence import NEAREST, REGRESSION, Exemplars, Match, common_part, gather
from conation_plugins.goals.examples import Examples, Labelled
from conation_plugins.goals.regression import Fit, Regression

FOLDS = 5
MAX_HELD_OUT = 4000
SAME_REQUEST = 0.9
"""An example this close to another goal's would not be out of scope without its own."""
STRANGER_SHARE = 0.15
"""The odds of an out-of-scope request, when no calibration file shows them."""
WRITTEN_SPREAD, FEW, MANY = 0.6, 90, 180
"""Examples are tidier than real requests, so they move the weights by this share of what those do once there are
MANY of them. With FEW, what they say of the weights is noise."""
ENOUGH = 20
"""Requests in scope, and a quarter as many out of it, from which a file shows how common each kind is."""


@dataclass(frozen=True)
class Classifier:
    names: list[str]
    evidence: Exemplars
    regression: Regression
    weights: Floats


def load_or_fit(examples: Examples, embedder: Embedder, general: Vectors) -> Classifier:
    names = list(examples.goals)
    stored = _fit_goals(embedder, names, examples.described, examples.written, examples.calibration, general)
    evidence = Exemplars(*[stored[field.name] for field in fields(Exemplars)])
    regression = Regression(*[stored[field.name] for field in fields(Regression)])
    return Classifier(names, evidence, regression, stored["weights"])


@cached
def _fit_goals(*arguments: Any) -> dict[str, Any]:
    fitted = fit(*arguments)
    return {"weights": fitted.weights, **vars(fitted.evidence), **vars(fitted.regression)}


def fit(
    embedder: Embedder,
    names: list[str],
    described: Sequence[Labelled],
    examples: Sequence[Labelled],
    requests: Sequence[Labelled],
    general: Vectors,
) -> Classifier:
    """Every text is evidence, and each is also matched by evidence that lacks it, to fit the probabilities."""
    from threadpoolctl import threadpool_limits

    goals, numbers = len(names), {name: number for number, name in enumerate([*names, None])}
    rows = [*described, *examples, *requests]
    texts, labels = [text for text, _ in rows], np.array([numbers[goal] for _, goal in rows])
    vectors = embedder.fixed(texts)
    first_written, first_real = len(described), len(rows) - len(requests)

    prior = calibration.prior(goals, int((labels < goals).sum()))
    if len(examples) <= FEW and len(requests) < ENOUGH:
        with threadpool_limits(1):
            regression = Fit(vectors, labels, goals, common_part(general))
            return Classifier(
                names, gather(texts, vectors, labels, goals, general), regression.regression, prior
            )

    folds = np.full(len(rows), -1)
    shuffled = first_written + np.random.default_rng(0).permutation(len(rows) - first_written)
    folds[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(shuffled)) % FOLDS
    sampled = np.zeros(len(rows), bool)
    for kind in (shuffled < first_real, shuffled >= first_real):
        sampled[shuffled[kind][:MAX_HELD_OUT]] = True
    written: list[HeldOut] = []
    real: list[HeldOut] = []
    with threadpool_limits(1):  # threads gain nothing at this size, and stall on a busy machine
        regression = Fit(vectors, labels, goals, common_part(general))
        as_stranger: dict[int, Vectors] = {}
        for label in range(goals if goals > 1 else 0):
            own = np.flatnonzero((labels == label) & sampled & (np.arange(len(rows)) < first_real))
            as_stranger.update(
                zip(own.tolist(), regression.scores_without(labels == label, own), strict=True)
            )
        for fold in range(min(FOLDS, len(shuffled))):
            kept, tried = np.flatnonzero(folds != fold), np.flatnonzero((folds == fold) & sampled)
            evidence = gather([texts[row] for row in kept], vectors[kept], labels[kept], goals, general)
            for row, scores in zip(
                tried.tolist(), regression.scores_without(folds == fold, tried), strict=True
            ):
                text, vector, label = texts[row], vectors[row], int(labels[row])
                match = _with_scores(evidence.match(text, vector), scores)
                (written if row < first_real else real).append(HeldOut(match, label))
                if row in as_stranger:
                    stranger = _with_scores(evidence.match(text, vector, without=label), as_stranger[row])
                    if stranger.features[NEAREST, 0] < SAME_REQUEST:
                        written.append(HeldOut(stranger, goals, STRANGER_SHARE))
        weights = _calibrated(written, real, goals, prior, min(1, max(0, len(examples) - FEW) / (MANY - FEW)))
        evidence = gather(texts, vectors, labels, goals, general)
    return Classifier(names, evidence, regression.regression, weights)


def _calibrated(
    written: list[HeldOut], real: list[HeldOut], goals: int, prior: Floats, trust: float
) -> Floats:
    strangers = sum(row.label == goals for row in real)
    if len(real) - strangers < ENOUGH or strangers < ENOUGH / 4:
        written, real = written + real, []
    # However many out-of-scope examples the owner has written, that says nothing of how often they come.
    share = STRANGER_SHARE * sum(row.label < goals for row in written)
    scale = min(1.0, share / (sum(row.share for row in written if row.label == goals) or 1))
    written = [row._replace(share=row.share * scale) if row.label == goals else row for row in written]
    weights = calibration.fit(written, goals, prior, trust * WRITTEN_SPREAD * calibration.SPREAD)
    return calibration.fit(real, goals, weights, calibration.SPREAD)


def _with_scores(match: Match, scores: Vectors) -> Match:
    match.features[REGRESSION] = scores[match.classes]
    return match
