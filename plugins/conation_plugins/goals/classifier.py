"""Fitting the goal classifier, and keeping it between starts."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from dataclasses import dataclass, fields
from zipfile import BadZipFile

import numpy as np
from filelock import FileLock
from pydantic_core import to_json

from conation.embedding import Embedder, Vectors, cache_folder
from conation_plugins.goals import calibration
from conation_plugins.goals.calibration import Floats
from conation_plugins.goals.evidence import NEAREST, REGRESSION, Evidence, Match, gather
from conation_plugins.goals.examples import Examples
from conation_plugins.goals.regression import Fit, Regression

METHOD = 7
"""Part of the cache's key: raise it with any change to how a classifier is fitted."""
ABSENT_OR_CUT_SHORT = (OSError, BadZipFile, EOFError, ValueError)
FOLDS = 5
MAX_HELD_OUT = 4000
SAME_REQUEST = 0.9
"""An example this close to another goal's would not be out of scope without its own."""
STRANGER_SHARE = 0.15
"""The odds of an out-of-scope request, when no calibration file shows them."""


@dataclass(frozen=True)
class Classifier:
    names: list[str]
    evidence: Evidence
    regression: Regression
    weights: Floats


def load_or_fit(examples: Examples, embedder: Embedder) -> Classifier:
    names = list(examples.goals)
    source = to_json(
        [METHOD, embedder.fingerprint, examples.described, examples.written, examples.calibration]
    )
    path = cache_folder() / f"goals-{hashlib.sha256(source).hexdigest()[:32]}.npz"
    with FileLock(f"{path}.lock"):
        with suppress(*ABSENT_OR_CUT_SHORT), np.load(path) as stored:
            evidence = Evidence(*[stored[field.name] for field in fields(Evidence)])
            regression = Regression(*[stored[field.name] for field in fields(Regression)])
            return Classifier(names, evidence, regression, stored["weights"])
        classifier = fit(examples, embedder)
        np.savez(path, weights=classifier.weights, **vars(classifier.evidence), **vars(classifier.regression))
    return classifier


def fit(examples: Examples, embedder: Embedder) -> Classifier:
    """Every text is evidence, and each is also matched by evidence that lacks it, to fit the probabilities."""
    from threadpoolctl import threadpool_limits

    names = list(examples.goals)
    goals, numbers = len(names), {name: number for number, name in enumerate([*names, None])}
    rows = [*examples.described, *examples.written, *examples.calibration]
    texts, labels = [text for text, _ in rows], np.array([numbers[goal] for _, goal in rows])
    vectors = embedder.documents(texts)
    first_written, first_real = len(examples.described), len(rows) - len(examples.calibration)

    folds = np.full(len(rows), -1)
    shuffled = first_written + np.random.default_rng(0).permutation(len(rows) - first_written)
    folds[shuffled[labels[shuffled].argsort(kind="stable")]] = np.arange(len(shuffled)) % FOLDS
    sampled = np.zeros(len(rows), bool)
    for kind in (shuffled < first_real, shuffled >= first_real):
        sampled[shuffled[kind][:MAX_HELD_OUT]] = True
    written: list[tuple[Match, int, float]] = []
    real: list[tuple[Match, int, float]] = []
    with threadpool_limits(1):  # threads gain nothing at this size, and stall on a busy machine
        regression = Fit(vectors, labels, goals)
        as_stranger: dict[int, Vectors] = {}
        for label in range(goals if goals > 1 else 0):
            own = np.flatnonzero((labels == label) & sampled & (np.arange(len(rows)) < first_real))
            as_stranger.update(
                zip(own.tolist(), regression.scores_without(labels == label, own), strict=True)
            )
        for fold in range(min(FOLDS, len(shuffled))):
            kept, tried = np.flatnonzero(folds != fold), np.flatnonzero((folds == fold) & sampled)
            evidence = gather([texts[row] for row in kept], vectors[kept], labels[kept], goals)
            for row, scores in zip(
                tried.tolist(), regression.scores_without(folds == fold, tried), strict=True
            ):
                text, vector, label = texts[row], vectors[row], int(labels[row])
                match = _with_scores(evidence.match(text, vector), scores)
                (written if row < first_real else real).append((match, label, 1.0))
                if row in as_stranger:
                    stranger = _with_scores(evidence.match(text, vector, without=label), as_stranger[row])
                    if stranger.features[NEAREST, 0] < SAME_REQUEST:
                        written.append((stranger, goals, STRANGER_SHARE))
        weights = calibration.PRIOR
        for held_out in (written, real):
            if held_out:
                matches, truths, shares = zip(*held_out, strict=True)
                weights = calibration.fit(matches, truths, shares, goals, weights)
        return Classifier(names, gather(texts, vectors, labels, goals), regression.regression, weights)


def _with_scores(match: Match, scores: Vectors) -> Match:
    match.features[REGRESSION] = scores[match.classes]
    return match
