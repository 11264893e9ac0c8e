"""Expected free energy of conversation plans: inward acts, then up to two questions, then an ending.

All plans share one outcome space and one ln Z, which is left out. So, in nats,
G = β·E[cost] − H[replies] + E H[replies | hypothesis] − novelty: the first two terms are the risk, the third
is the ambiguity, and the second and third together are minus the information gained about the goal.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from conation.kernel.terms import entropy

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

FORBIDDEN = 1e30
"""The cost of a move that is ruled out. It is finite, because a branch's probability may be exactly zero."""
MAX_REPLIES = 512
MAX_PATHS = 20_000
KEPT_CELLS = 2_000_000
"""How much a tree keeps of its tables for earlier sets of questions."""

EFE, COST, AMBIGUITY, NOVELTY = range(4)
"""The rows of an array of terms."""


class _ScoringArrays(NamedTuple):
    """What scoring needs for one set of questions, at a depth of one question or of two."""

    by_hypothesis: Floats
    """Side by side, so that one product serves: `pairs`, the ambiguity of each second question after each first
    reply, and that of each first question."""
    pairs: Floats
    """p(first reply, second reply | hypothesis), of the shape (hypotheses, replies × second replies)."""
    firsts: Floats
    """Which of all the questions each first reply belongs to."""
    members: Floats
    """Which second question each second reply belongs to."""
    seconds: Indices
    barred: Floats


class QuestionTree:
    """Questions, each a table p(reply | hypothesis) of shape (replies, hypotheses).

    Internally, question 0 is silence: it has one certain reply and costs nothing. Ending at once, asking once
    and asking twice are then all the same sum over pairs of replies.
    """

    def __init__(self, likelihoods: Sequence[ArrayLike], hypotheses: int | None = None) -> None:
        self.likelihoods = [np.asarray(table, dtype=np.float64) for table in likelihoods]
        self.hypotheses: int = hypotheses or self.likelihoods[0].shape[-1]
        if any(table.shape[1:] != (self.hypotheses,) for table in self.likelihoods):
            raise ValueError(f"Each question's likelihood must have the shape (replies, {self.hypotheses}).")
        tables = [np.ones((1, self.hypotheses)), *self.likelihoods]
        self._replies = np.concatenate(tables)
        if len(self._replies) > MAX_REPLIES:
            raise ValueError(f"The questions have {len(self._replies)} replies. Offer {MAX_REPLIES} at most.")
        owners = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
        self._members = np.eye(len(tables))[owners]
        if not (np.abs(self._members.T @ self._replies - 1).max() < 1e-6 and self._replies.min() >= 0):
            raise ValueError("Each column of a question's likelihood must be probabilities that sum to 1.")
        self._ambiguity = entropy(self._replies[:, :, None], axis=-1).T @ self._members
        # Nothing is asked twice, and nothing is asked after silence.
        self._barred = FORBIDDEN * self._members
        self._barred[0], self._barred[:, 0] = FORBIDDEN, 0
        self._tables: dict[tuple[bool, ...], _ScoringArrays] = {}

    def score(
        self, belief: Floats, ending_costs: Floats, question_costs: Sequence[float], beta: float, depth: int
    ) -> Floats:
        """The terms of the best plan that starts with silence or with each question.

        `belief` has the shape (hypotheses,) and `ending_costs` (contexts, endings, hypotheses). A second
        question is planned, for each reply to the first, if `depth` is over 1. Returns an array of the shape
        (4 terms, contexts, 1 + questions).
        """
        key = (depth > 1, *[cost < FORBIDDEN for cost in question_costs])
        by_hypothesis, pairs, firsts, members, asked, barred = self._tables.get(key) or self._tabulate(key)
        contexts, (replies, seconds), size = len(ending_costs), barred.shape, pairs.shape[1]
        prices = np.array([0.0, *[cost if cost < FORBIDDEN else FORBIDDEN for cost in question_costs]])

        # On arrays this small, dot and take cost half as much as @ and indexing.
        expected = belief.dot(by_hypothesis)
        chance, first_ambiguity = expected[:size].reshape(replies, -1), expected[-len(prices) :]
        ambiguity = expected[size : -len(prices)].reshape(replies, seconds)
        endings = (ending_costs * belief).reshape(-1, len(belief)).dot(pairs)
        best = np.minimum.reduce(endings.reshape(contexts, -1, size), axis=1)
        cost = best.reshape(-1, len(members)).dot(members).reshape(contexts, replies, seconds)
        cost += chance[:, :1] * prices.take(asked)
        efe = beta * cost + ((chance * np.log(chance + 1e-300)).dot(members) + ambiguity + barred)

        chosen = efe.argmin(axis=2).ravel() + np.arange(0, efe.size, seconds)
        branches = np.zeros((4, len(chosen)))
        branches[EFE], branches[COST] = efe.take(chosen), cost.take(chosen)
        branches[AMBIGUITY] = ambiguity.take(chosen, mode="wrap")
        first = np.array([beta * prices + first_ambiguity, prices, first_ambiguity])
        terms: Floats = branches.reshape(-1, replies).dot(firsts).reshape(4, contexts, -1)
        terms[:NOVELTY] += first[:, None]
        return terms

    def _tabulate(self, key: tuple[bool, ...]) -> _ScoringArrays:
        """The key says whether to ask twice, and which questions are offered. Most are withheld on a usual turn."""
        asks_twice, *offered = key
        questions = np.flatnonzero([True, *offered])
        rows = np.flatnonzero(self._members[:, questions].any(axis=1))
        second_rows, seconds = (rows, questions) if asks_twice else (rows[:1], questions[:1])
        first = self._replies[rows].T[:, :, None]
        pairs = (first * self._replies[second_rows].T[:, None]).reshape(self.hypotheses, -1)
        ambiguities = (first * self._ambiguity[:, None, seconds]).reshape(self.hypotheses, -1)
        tables = _ScoringArrays(
            np.hstack([pairs, ambiguities, self._ambiguity]),
            np.ascontiguousarray(pairs),
            self._members[rows],
            self._members[np.ix_(second_rows, seconds)],
            seconds,
            self._barred[np.ix_(rows, seconds)],
        )
        is_full = sum([kept.by_hypothesis.size for kept in self._tables.values()]) > KEPT_CELLS
        self._tables = {**({} if is_full else self._tables), key: tables}  # other threads may be reading it
        return tables


class InwardChoices(NamedTuple):
    """One inward action's alternatives, with a row for each way in which each may turn out."""

    alternative: Indices
    """From 1 upwards. 0 is the row for leaving the action out."""
    probability: Floats
    cost: Floats
    novelty: Floats
    hazards: Floats
    """(rows, hazards): the new values, NaN where unchanged."""


class Paths(NamedTuple):
    """Every way in which every set of inward acts may turn out. Path 0 and plan 0 take no act."""

    plan: Indices
    probability: Floats
    cost: Floats
    novelty: Floats
    hazards: Floats
    alternatives: tuple[int, ...]
    """Of each step, leaving it out included. Plans are numbered in the C order of this shape."""


def expand(hazards: Floats, steps: Sequence[InwardChoices]) -> Paths:
    """Combine the steps, starting from the present `hazards`."""
    paths = Paths(np.zeros(1, np.intp), np.ones(1), np.zeros(1), np.zeros(1), hazards[None], ())
    for step in steps:
        if len(paths.plan) * len(step.cost) > MAX_PATHS:
            raise ValueError(f"The inward acts combine in over {MAX_PATHS} ways. Offer fewer.")
        count = int(step.alternative[-1]) + 1
        paths = Paths(
            (paths.plan[:, None] * count + step.alternative).ravel(),
            (paths.probability[:, None] * step.probability).ravel(),
            (paths.cost[:, None] + step.cost).ravel(),
            (paths.novelty[:, None] + step.novelty).ravel(),
            np.where(np.isnan(step.hazards), paths.hazards[:, None], step.hazards).reshape(-1, len(hazards)),
            (*paths.alternatives, count),
        )
    return paths


def ending_terms(cost: float, beta: float) -> list[float]:
    """The terms of a plan that ends at once, at this expected cost."""
    return [beta * cost, cost, 0.0, 0.0]


def add_cost(terms: Floats, cost: Floats, beta: float) -> None:
    """Charge `terms`, in place, with a cost that no reply changes."""
    terms[EFE] += beta * cost
    terms[COST] += cost


def best_plans(paths: Paths, outward: Floats, beta: float) -> tuple[Floats, Indices]:
    """For each step, the best plan that holds it.

    `outward`, of the shape (4, paths), holds the terms of the best continuation of each path. Returns the
    plans' terms, (4, steps), and the alternative that each takes at its own step.
    """
    terms = outward.copy()
    add_cost(terms, paths.cost, beta)
    terms[EFE] -= paths.novelty
    terms[NOVELTY] += paths.novelty
    taken = np.indices(paths.alternatives).reshape(len(paths.alternatives), -1)
    plans = np.zeros((taken.shape[1], 4))
    np.add.at(plans, paths.plan, (terms * paths.probability).T)
    best = np.where(taken > 0, plans[:, EFE], np.inf).argmin(axis=1)
    return plans[best].T, taken[np.arange(len(best)), best]


def read_terms(terms: Sequence[float], beta: float) -> dict[str, float]:
    """Both readings of one plan's G, by name."""
    efe, cost, ambiguity, novelty = terms
    return {
        "efe": efe,
        "expected_cost": cost,
        "pragmatic": beta * cost,
        "information_gain": max(0.0, round(beta * cost - novelty - efe, 12)),
        "risk": efe + novelty - ambiguity,
        "ambiguity": ambiguity,
        "novelty": novelty,
    }
