"""How surprising an observation is under each hypothesis, and the belief update that follows."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from conation.embedding import Vectors
from conation.errors import ConfigError, suggest
from conation_plugins.monitor.arrays import Floats, Indices
from conation_plugins.monitor.sensing import SILENT, Batch, Sensed
from conation_plugins.monitor.settings import ALERT, NORMAL, UNEXPLAINED, WAIT, Around, Hypothesis

logger = logging.getLogger("conation.monitor")

SurpriseFunction = Callable[[Mapping[str, float], str | None], float]
"""From an observation's values and text to nats: 0 for a perfect fit, above 3 for worse than no account."""

UNEXPLAINED_NATS = 3.0
# Nats for a signal in each of `sensing.CONDITIONS`. An unexpected alarm is enough to lift `unexplained` off the
# smoothing floor in one step; an expected change may merely be too small to show.
UNEXPECTED = 16.0
ASIDE = np.nan
"""Unexpected, unless the hypothesis's own symptoms show: a dead or drifted sensor must not hide another fault."""
CONDITION_NATS = {
    "unlisted": (0.0, 16.0, 16.0, 16.0, 16.0, ASIDE, ASIDE, ASIDE),
    "normal": (0.0, 16.0, 16.0, 16.0, 16.0, ASIDE, 16.0, 16.0),
    "high": (1.0, 0.0, 16.0, 2.0, 16.0, ASIDE, 0.0, 16.0),
    "low": (1.0, 16.0, 0.0, 2.0, 16.0, ASIDE, 16.0, 0.0),
    "erratic": (1.0, 2.0, 2.0, 0.0, 16.0, ASIDE, 2.0, 2.0),
    "stuck": (1.0, 2.0, 2.0, 16.0, 0.0, ASIDE, 2.0, 2.0),
    "silent": (1.0, 16.0, 16.0, 16.0, 16.0, 0.0, 16.0, 16.0),
    "any": (0.0,) * 8,
}
UNRELATED = 0.3
"""The cosine below which two texts have nothing to do with each other."""
BACKGROUND = 0.4
"""The cosine that a text must beat to favour a hypothesis with examples over one without."""
NATS_PER_COSINE = 50.0
"""Enough for one close paraphrase to lift a hypothesis off the smoothing floor."""
MOST_COMPARED, QUANTILES = 100, 64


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


def awake(beliefs: Floats) -> Floats:
    """Rows of beliefs without the dormant hypotheses."""
    kept = np.where(beliefs >= dormancy(beliefs.shape[1]), beliefs, 0)
    kept /= kept.sum(axis=1, keepdims=True)
    return kept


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
        self._by_condition = np.array([_by_condition(item, functions) for item in self.items])
        self._moves = self._read_moves()
        self._owners = np.array([place for place, item in enumerate(self.items) for _ in item.examples])
        texts = [text for item in self.items for text in item.examples]
        self._examples = embed(texts) if texts else None

    def surprises(self, batch: Batch, sensed: Sensed, failures: dict[int, list[str]]) -> Floats:
        """Nats above a perfect fit, shape (rows, hypotheses). A row that tells nothing is all zero."""
        nats = np.tile(self._quiet, (len(batch.times), 1))
        if alarming := np.flatnonzero(sensed.conditions.any(axis=0)).tolist():
            shown, aside = np.zeros((2, *nats.shape), dtype=bool)
            for place in alarming:
                table = self._tables.get(sensed.signals[place], self._other_table)
                change = (table - table[0])[sensed.conditions[:, place]]
                shown |= change < 0
                aside |= np.isnan(change)
                nats += np.where(np.isnan(change), 0, change)
            nats += UNEXPECTED * (aside & ~shown & self._by_condition)
        nats[:, self._unexplained] = UNEXPLAINED_NATS
        by_condition = [place for place, signal in enumerate(batch.signals) if signal not in self._ranges]
        blank = np.isnan(batch.values[:, by_condition]).all(axis=1)
        if by_condition and sensed.findings:
            blank &= ~(sensed.conditions == SILENT).any(axis=1)
        nats[blank] = 0
        nats += self.misfits(batch)
        if self._functions:
            self._ask_functions(batch, nats, failures)
        for row in sensed.doubted.nonzero()[0].tolist():  # a glitch is no evidence, but its text may be
            nats[row] = self.misfits(Batch((), np.zeros((1, 0)), np.zeros(1), batch[row : row + 1].texts))[0]
        return nats

    def step_ahead(self, values: Floats) -> Floats:
        """For each hypothesis, the expected value of the one that will hold a step later."""
        ahead = values.copy()
        sources, targets, chances = self._moves
        np.add.at(ahead, sources, chances * (values[targets] - values[sources]))
        return ahead

    def information(self, beliefs: Floats) -> dict[str, float]:
        """What one more reading would tell of the hypotheses, in nats, for each signal expected near a value."""
        from scipy.special import logsumexp, stdtrit

        beliefs = awake(beliefs[None])[0]
        likeliest = np.argsort(-beliefs, kind="stable")[: min(MOST_COMPARED, np.count_nonzero(beliefs))]
        chances = beliefs[likeliest] / beliefs[likeliest].sum()
        scores, gains = stdtrit(4, (np.arange(QUANTILES) + 0.5) / QUANTILES), {}
        for signal, spreads in self._ranges.items():
            means, sds, widths = (part[likeliest] for part in spreads)
            readings = means[:, None] + sds[:, None] * scores
            logs = -student_nats((readings[..., None] - means) / sds) - widths
            ratios = -student_nats(scores) - widths[:, None] - logsumexp(logs, axis=2, b=chances)
            gains[signal] = max(float(chances @ ratios.mean(axis=1)), 0.0)
        return gains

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

    def _read_moves(self) -> tuple[Indices, Indices, Floats]:
        moves = []
        for place, item in enumerate(self.items):
            for name, chance in item.leads_to.items():
                if name not in self.places:
                    raise ConfigError(
                        f"plugins.monitor.hypotheses: {item.name!r} leads to {name!r}, which is no hypothesis. "
                        f"{suggest(name, self.names)}"
                    )
                moves.append((place, self.places[name], chance))
        sources, targets, chances = np.array(moves).reshape(-1, 3).T
        return sources.astype(np.int64), targets.astype(np.int64), chances

    def _table(self, by_place: Mapping[int, Any]) -> Floats:
        """Shape (conditions, hypotheses). A signal that is expected near a value is judged by that alone."""
        ranged = any(isinstance(expected, Around) for expected in by_place.values())
        conditions = [
            "any" if ranged else by_place.get(place, "unlisted") for place in range(len(self.items))
        ]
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


def _by_condition(item: Hypothesis, functions: Mapping[str, Any]) -> bool:
    ranged = any(isinstance(expected, Around) for expected in item.expects.values())
    return not (ranged or item.examples or item.name in functions)


def _completed(declared: Sequence[Hypothesis], functions: Mapping[str, Any]) -> list[Hypothesis]:
    def expects_fault(item: Hypothesis) -> bool:
        return any(
            expected in ("high", "low", "erratic", "stuck", "silent") for expected in item.expects.values()
        )

    def expects_health(item: Hypothesis) -> bool:
        return _by_condition(item, functions) and not expects_fault(item)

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
