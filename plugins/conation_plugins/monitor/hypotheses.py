"""How surprising an observation is under each hypothesis, and the belief update that follows."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from conation.embedding import Vectors
from conation_plugins.monitor.arrays import Floats
from conation_plugins.monitor.sensing import Batch, Sensed
from conation_plugins.monitor.settings import ALERT, NORMAL, UNEXPLAINED, WAIT, Around, Hypothesis

logger = logging.getLogger("conation.monitor")

SurpriseFunction = Callable[[Mapping[str, float], str | None], float]
"""From an observation's values and text to nats: 0 for a perfect fit, above 3 for worse than no account."""

UNEXPLAINED_NATS = 3.0
# Nats for a signal that is normal, high, low, erratic or stuck. An unexpected alarm is enough to lift
# `unexplained` off the smoothing floor in one step; an expected change may merely be too small to show.
CONDITION_NATS = {
    "normal": (0.0, 16.0, 16.0, 16.0, 16.0),
    "high": (1.0, 0.0, 16.0, 2.0, 16.0),
    "low": (1.0, 16.0, 0.0, 2.0, 16.0),
    "erratic": (1.0, 2.0, 2.0, 0.0, 16.0),
    "stuck": (1.0, 2.0, 2.0, 16.0, 0.0),
    "any": (0.0, 0.0, 0.0, 0.0, 0.0),
}
UNRELATED = 0.3
"""The cosine below which two texts have nothing to do with each other."""
BACKGROUND = 0.4
"""The cosine that a text must beat to favour a hypothesis with examples over one without."""
NATS_PER_COSINE = 50.0
"""Enough for one close paraphrase to lift a hypothesis off the smoothing floor."""


def update(beliefs: Floats, surprises: Floats, bonus: Floats, weight: float, smoothing: float) -> Floats:
    """P ∝ P_old·exp(−weight·surprise + bonus), smoothed after normalising, for each row of `surprises`.

    Returns the beliefs before the first row and after each, shape (rows + 1, hypotheses).
    """
    logs = bonus - weight * surprises
    # Shifted in log space, so that the best factor is 1; smoothing keeps the product clear of underflow.
    factors = np.exp(logs - logs.max(axis=1, keepdims=True))
    total = 1 + smoothing * len(beliefs)
    floor, path = smoothing / total, [beliefs]
    for factor in factors:
        beliefs = beliefs * factor
        beliefs /= np.add.reduce(beliefs) * total
        beliefs += floor
        path.append(beliefs)
    return np.array(path)


def dormancy(count: int) -> float:
    """The probability below which one of `count` hypotheses is dormant."""
    return min(1e-3, 0.1 / count)


class Hypotheses:
    """The declared hypotheses, with `normal` where none describes health, and always `unexplained`."""

    def __init__(
        self,
        declared: Sequence[Hypothesis],
        functions: Mapping[str, SurpriseFunction],
        embed: Callable[[Sequence[str]], Vectors],
    ) -> None:
        self.items = _completed(declared, functions)
        self.names = [item.name for item in self.items]
        self.places = {name: place for place, name in enumerate(self.names)}
        self.priors = np.array([item.prior for item in self.items])
        self.priors /= self.priors.sum()
        self._functions = {self.places[name]: function for name, function in functions.items()}
        self._unexplained = self.places[UNEXPLAINED]

        stated: dict[str, dict[int, Any]] = {}
        for place, item in enumerate(self.items):
            for signal, expected in item.expects.items():
                stated.setdefault(signal, {})[place] = expected
        self.signals = list(stated)
        self._tables = {signal: self._table(by_place) for signal, by_place in stated.items()}
        self._other_table = self._table({})
        self._ranges = {
            signal: self._spreads(ranges)
            for signal, by_place in stated.items()
            if (ranges := {p: expected for p, expected in by_place.items() if isinstance(expected, Around)})
        }
        self.ranged_signals = list(self._ranges)
        """Those that some hypothesis expects near a value."""
        self._quiet = sum((table[0] for table in self._tables.values()), np.zeros(len(self.items)))
        self._owners = np.array([place for place, item in enumerate(self.items) for _ in item.examples])
        texts = [text for item in self.items for text in item.examples]
        self._examples = embed(texts) if texts else None

    def surprises(self, batch: Batch, sensed: Sensed, failures: dict[int, list[str]]) -> Floats:
        """Nats above a perfect fit, shape (rows, hypotheses). A row that tells nothing is all zero."""
        nats = np.tile(self._quiet, (len(batch.times), 1))
        for place in np.flatnonzero(sensed.conditions.any(axis=0)).tolist():
            table = self._tables.get(sensed.signals[place], self._other_table)
            nats += (table - table[0])[sensed.conditions[:, place]]
        nats[:, self._unexplained] = UNEXPLAINED_NATS
        by_condition = [place for place, signal in enumerate(batch.signals) if signal not in self._ranges]
        nats[np.isnan(batch.values[:, by_condition]).all(axis=1)] = 0
        nats += self.misfits(batch)
        if self._functions:
            self._ask_functions(batch, nats, failures)
        return nats

    def misfits(self, batch: Batch) -> Floats:
        """The part of the surprise that comes from values and texts, and so needs no envelope."""
        nats = np.zeros((len(batch.times), len(self.items)))
        if self._ranges:
            columns = batch.columns(self.ranged_signals).T
            for readings, (means, sds, widths) in zip(columns, self._ranges.values(), strict=True):
                nats += np.fmax(student_nats((readings[:, None] - means) / sds) + widths, 0)
        if self._examples is not None:
            for row, (_, vector) in batch.texts.items():
                closeness = np.full(len(self.items), BACKGROUND)
                closeness[self._unexplained] = (BACKGROUND + UNRELATED) / 2
                closeness[self._owners] = -1
                np.maximum.at(closeness, self._owners, np.vecdot(self._examples, vector))
                nats[row] += NATS_PER_COSINE * (closeness.max() - closeness)
        return nats

    def _ask_functions(self, batch: Batch, nats: Floats, failures: dict[int, list[str]]) -> None:
        unexplained = nats[:, self._unexplained]
        np.maximum(unexplained, UNEXPLAINED_NATS, out=unexplained)
        for row in range(len(nats)):
            values = batch.readings(row)
            text = batch.texts[row][0] if row in batch.texts else None
            for place, function in self._functions.items():
                try:
                    if not (surprise := float(function(values, text))) >= -1e6:
                        raise ValueError(f"Its surprise is {surprise}. Return a number of nats.")
                    nats[row, place] = min(surprise, 1e6)
                except Exception as error:
                    logger.exception("Hypothesis %r failed.", self.names[place])
                    failures.setdefault(row, []).append(f"{self.names[place]}: {type(error).__name__}")
                    nats[row, place] = unexplained[row]

    def _table(self, by_place: Mapping[int, Any]) -> Floats:
        """Shape (conditions, hypotheses). A signal that is expected near a value is judged by that alone."""
        ranged = any(isinstance(expected, Around) for expected in by_place.values())
        conditions = ["any" if ranged else by_place.get(place, "normal") for place in range(len(self.items))]
        return np.array([CONDITION_NATS[condition] for condition in conditions]).T

    def _spreads(self, ranges: Mapping[int, Around]) -> tuple[Floats, Floats, Floats]:
        """Each hypothesis's mean, sd and log width. One that is silent spans all that the others expect."""
        stated = np.array([(expected.mean, expected.sd) for expected in ranges.values()])
        span = float(np.sqrt(stated[:, 0].var() + (stated[:, 1] ** 2).mean()))
        means, sds = np.full(len(self.items), stated[:, 0].mean()), np.full(len(self.items), 1.5 * span)
        sds[self._unexplained] = 5 * span
        means[list(ranges)], sds[list(ranges)] = stated.T
        return means, sds, np.log(sds / sds.min())


def student_nats(scores: Floats) -> Floats:
    """Surprise above the peak of Student's t with 4 degrees of freedom: one wild reading settles little."""
    nats: Floats = 2.5 * np.log1p(scores**2 / 4)
    return nats


def _completed(declared: Sequence[Hypothesis], functions: Mapping[str, Any]) -> list[Hypothesis]:
    def expects_fault(item: Hypothesis) -> bool:
        return any(expected in ("high", "low", "erratic", "stuck") for expected in item.expects.values())

    def expects_health(item: Hypothesis) -> bool:
        ranged = any(isinstance(expected, Around) for expected in item.expects.values())
        return not (expects_fault(item) or ranged or item.examples or item.name in functions)

    items = [item for item in declared if item.name != UNEXPLAINED]
    priors = [item.prior for item in items] or [1.0]
    described = any(item.name == NORMAL or expects_health(item) for item in items)
    only_bad_texts = any(item.examples for item in items) and all(item.action != WAIT for item in items)
    if not items or ((only_bad_texts or any(map(expects_fault, items))) and not described):
        items.insert(0, Hypothesis.model_construct(name=NORMAL, prior=10 * sum(priors)))
    stated = [item for item in declared if item.name == UNEXPLAINED]
    return items + (
        stated or [Hypothesis.model_construct(name=UNEXPLAINED, action=ALERT, prior=min(priors) / 10)]
    )
