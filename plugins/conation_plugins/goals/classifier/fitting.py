"""Fitting the goal classifier."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from conation.cache import cached
from conation.embedding import Embedder
from conation.reading.language import Language
from conation_plugins.goals.classifier import calibration
from conation_plugins.goals.classifier.calibration import Floats, HeldOut
from conation_plugins.goals.classifier.evidence import REGRESSION, Exemplars, Requests, common_part, gather
from conation_plugins.goals.classifier.regression import Fit, Regression
from conation_plugins.goals.examples import Examples, Labelled
from conation_plugins.goals.weights import is_shipped_for, shipped

FOLDS = 5
MAX_HELD_OUT = 4000
ENOUGH = 20
"""Requests in scope, and a quarter as many out of it, from which a file shows how common each kind is."""


@dataclass(frozen=True)
class Classifier:
    names: list[str]
    evidence: Exemplars
    regression: Regression
    weights: Floats


def load_or_fit(examples: Examples, embedder: Embedder, language: Language) -> Classifier:
    names, general = list(examples.goals), _general(embedder, language)
    stored = _fit_goals(
        embedder, names, [*examples.described, *examples.written], examples.calibration, general
    )
    evidence = Exemplars(*[stored[field.name] for field in fields(Exemplars)])
    regression = Regression(*[stored[field.name] for field in fields(Regression)])
    return Classifier(names, evidence, regression, stored["weights"])


def _general(embedder: Embedder, language: Language) -> Requests:
    if is_shipped_for(embedder):
        return Requests(shipped("mean"), shipped("styles"))
    plain, remote = (
        embedder.fixed(language.lines(f"messages/{kind}.txt")) for kind in ("opens", "unrelated")
    )
    # The language's sentences do not show a request's style, so every request gets the same traits.
    return Requests(
        np.vstack((plain, remote)).mean(axis=0), np.zeros((2, embedder.dimensions + 1), np.float32)
    )


@cached
def _fit_goals(*arguments: Any) -> dict[str, Any]:
    fitted = fit(*arguments)
    return {"weights": fitted.weights, **vars(fitted.evidence), **vars(fitted.regression)}


def fit(
    embedder: Embedder,
    names: list[str],
    written: Sequence[Labelled],
    requests: Sequence[Labelled],
    general: Requests,
) -> Classifier:
    """Every text is evidence. Real requests are also matched by evidence that lacks them, to fit the probabilities."""
    from threadpoolctl import threadpool_limits

    goals, numbers = len(names), {name: number for number, name in enumerate([*names, None])}
    rows = [*written, *requests]
    texts, labels = [text for text, _ in rows], np.array([numbers[goal] for _, goal in rows])
    vectors, held = embedder.fixed(texts), []
    real = len(written) + np.random.default_rng(0).permutation(len(requests))[:MAX_HELD_OUT]
    real, strangers = real[labels[real].argsort(kind="stable")], int((labels[real] == goals).sum())
    is_telling = len(real) - strangers >= ENOUGH and strangers >= ENOUGH / 4
    with threadpool_limits(1):  # threads gain nothing at this size, and stall on a busy machine
        regression = Fit(vectors, labels, goals, common_part(general.mean))
        for fold in range(FOLDS if is_telling else 0):
            is_tried = np.isin(np.arange(len(rows)), tried := real[fold::FOLDS])
            kept = np.flatnonzero(~is_tried)
            evidence = gather([texts[row] for row in kept], vectors[kept], labels[kept], goals, general)
            for row, scores in zip(tried.tolist(), regression.scores_without(is_tried, tried), strict=True):
                match = evidence.match(texts[row], vectors[row])
                match.features[REGRESSION] = scores[match.classes]
                held.append(HeldOut(match, int(labels[row])))
        weights = calibration.fit(held, goals, calibration.prior(goals, int((labels < goals).sum())))
        return Classifier(
            names, gather(texts, vectors, labels, goals, general), regression.regression, weights
        )
