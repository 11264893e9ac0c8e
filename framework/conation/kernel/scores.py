"""The expected free energy of action sequences."""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _checks as check
from ._arrays import Floats, Integers, exact_log
from ._chain import ChainScorer
from ._network import Dynamics, NetworkScorer
from ._readout import AMBIGUITY, COST, NEGATIVE_ENTROPY, NOVELTY, Readout
from ._structure import Structure
from ._unrolled import UnrolledScorer, can_unroll
from .selection import policy_posterior

DENSE_LIST = 4
"""A list that holds one in this many of all sequences is scored by scoring them all."""


class Scorer:
    """Picks the way to score a request, and keeps the tables that each way derives from the model."""

    def __init__(self, structure: Structure, dynamics: Dynamics) -> None:
        self.structure, self.dynamics = structure, dynamics
        self.readout = Readout(structure)
        factors = structure.factors
        self._chain = ChainScorer(self.readout) if len(factors) == 1 and factors[0].choices > 1 else None
        self.all_totals = (self._chain or self._network).totals
        self._bytes: dict[int, float] = {}
        self._shortcuts: dict[int, Callable[[list[Floats]], Floats] | None] = {}

    @cached_property
    def _network(self) -> NetworkScorer:
        return NetworkScorer(self.readout)

    def bytes_for_all(self, horizon: int) -> float:
        """The most that scoring every sequence takes for one agent, the separate terms included."""
        if horizon not in self._bytes:
            actions, columns = self.structure.action_count, self.readout.columns(True)
            if horizon * math.log2(actions) > 60:
                return math.inf
            if self._chain:
                elements = self._chain.elements(actions**horizon, columns)
            else:
                elements = self._network.elements(horizon, columns)
            self._bytes[horizon] = elements * self.structure.dtype.itemsize
        return self._bytes[horizon]

    def efe(self, beliefs: list[Floats], horizon: int, start: int, policies: Integers | None) -> Floats:
        """G `[agents × policies]`."""
        if policies is None and len(beliefs[0]) == 1:
            if horizon not in self._shortcuts:
                self._shortcuts[horizon] = self._find_shortcut(horizon)
            if shortcut := self._shortcuts[horizon]:
                return shortcut(beliefs)
        return self.readout.column(self.totals(beliefs, horizon, start, policies, False), 0)

    def _find_shortcut(self, horizon: int) -> Callable[[list[Floats]], Floats] | None:
        if self.bytes_for_all(horizon) > self.structure.max_bytes:
            return None
        if self._chain:
            return self._chain.shortcut(horizon)
        return UnrolledScorer(self.readout, horizon).efe if can_unroll(self.readout, horizon) else None

    def totals(
        self, beliefs: list[Floats], horizon: int, start: int, policies: Integers | None, detailed: bool
    ) -> Floats:
        """`[agents × policies, columns]`, for the policies given or else for all."""
        structure, agents = self.structure, len(beliefs[0])
        needed = agents * self.bytes_for_all(horizon)
        if policies is None:
            if needed > structure.max_bytes:
                what = f"Scoring {structure.action_count}^{horizon} sequences for {agents:,} agent(s)"
                fix = "Shorten the horizon, list the policies to score, or prune with plan()"
                check.fits(needed, structure.max_bytes, f"{what} at horizon={horizon}", fix)
            return self.all_totals(beliefs, horizon, start, detailed)
        actions = structure.action_count
        if needed <= structure.max_bytes and actions**horizon <= DENSE_LIST * len(policies):
            totals = self.all_totals(beliefs, horizon, start, detailed)
            positions = policies @ actions ** np.arange(horizon - 1, -1, -1)
            return totals.reshape(agents, actions**horizon, -1)[:, positions].reshape(-1, totals.shape[1])
        node = (self._network.node_elements + 2 * self.dynamics.elements) * structure.dtype.itemsize + 64
        what = f"Scoring {len(policies):,} policies for {agents:,} agent(s)"
        check.fits(agents * len(policies) * node, structure.max_bytes, what, "Score them in several calls")
        return self._network.listed_totals(self.dynamics, beliefs, policies, start, detailed)


class Scores:
    """What `GenerativeModel.score` returns: arrays `[..., policy]` in nats, summed over steps.

    `efe = risk + ambiguity − novelty = expected_cost − information_gain − novelty`. Only `efe` is computed
    at once; the other terms are computed together when one is first read.
    """

    efe: Floats
    """Expected free energy, G. Lower is better."""

    def __init__(
        self,
        scorer: Scorer,
        beliefs: list[Floats],
        batch: tuple[int, ...],
        horizon: int,
        start: int,
        policies: Integers | None,
    ) -> None:
        self._scorer, self._request = scorer, (beliefs, horizon, start, policies)
        efe = scorer.efe(beliefs, horizon, start, policies)
        self.efe = efe.reshape(*batch, -1) if batch else efe

    def __repr__(self) -> str:
        return f"Scores(efe={self.efe!r})"

    @cached_property
    def _detail(self) -> Floats:
        return self._scorer.totals(*self._request, True)

    def _term(self, column: int) -> Floats:
        """A copy, so that editing one term in place leaves the others right."""
        values = (
            self._scorer.readout.column(self._detail, COST) if column == COST else self._detail[:, column]
        )
        return values.reshape(self.efe.shape).copy()

    @cached_property
    def expected_cost(self) -> Floats:
        """−E ln p(o)."""
        return self._term(COST)

    @cached_property
    def risk(self) -> Floats:
        """KL[q(o|π) ‖ p(o)]."""
        return self._term(COST) + self._term(NEGATIVE_ENTROPY)

    @cached_property
    def ambiguity(self) -> Floats:
        """E H[p(o|s)]."""
        return self._term(AMBIGUITY)

    @cached_property
    def novelty(self) -> Floats:
        """The expected gain about the tables that have counts."""
        return self._term(NOVELTY)

    @cached_property
    def information_gain(self) -> Floats:
        """The expected gain about states."""
        return np.maximum(-self._term(NEGATIVE_ENTROPY) - self._term(AMBIGUITY), 0)

    @cached_property
    def policies(self) -> Integers:
        """The actions `[policy, step]` that were scored."""
        _, horizon, _, listed = self._request
        if listed is not None:
            return listed.copy()
        structure, count = self._scorer.structure, self.efe.shape[-1]
        what = f"Listing {count:,} policies"
        check.fits(8 * count * (horizon + 3), structure.max_bytes, what, "Read single ones with policy()")
        return self._actions(np.arange(count))

    def policy(self, index: ArrayLike) -> Any:
        """The actions of the policy at `index`, as a list: labels if the model has them, else indices."""
        actions = self._actions(check.indices(index, self.efe.shape[-1], (), "index"))
        labels = self._scorer.structure.action_labels
        return (np.array(labels)[actions] if labels else actions).tolist()

    def _actions(self, positions: Integers) -> Integers:
        _, horizon, _, listed = self._request
        if listed is not None:
            return listed[positions]
        count = self._scorer.structure.action_count
        actions: Integers = positions[..., None] // count ** np.arange(horizon - 1, -1, -1)
        actions %= count
        return actions

    @cached_property
    def log_habit(self) -> Floats | None:
        """ln E of each policy: the sum over its steps of the log of the model's habits, if it has any."""
        habits = self._scorer.structure.habits
        if habits is None:
            return None
        _, horizon, start, listed = self._request
        logs = exact_log(habits.probabilities)
        rows = (
            logs[start : start + horizon] if logs.ndim == 2 else np.broadcast_to(logs, (horizon, len(logs)))
        )
        total: Floats = rows[0] if listed is None else rows[np.arange(horizon), listed].sum(axis=1)
        if listed is None:
            for row in rows[1:]:
                total = (total[:, None] + row).ravel()
        return total

    def posterior(self, precision: float = 1.0, log_habit: ArrayLike | None = None) -> Floats:
        """Q(π) = softmax(ln E − γG). `log_habit[policy]` replaces the model's habits."""
        if log_habit is None and self._scorer.structure.habits is not None:
            log_habit = self.log_habit
        return policy_posterior(self.efe, precision, log_habit)

    def action_posterior(self, precision: float = 1.0, log_habit: ArrayLike | None = None) -> Floats:
        """The probability `[..., action]` of each first action under `posterior`."""
        posterior, listed = self.posterior(precision, log_habit), self._request[3]
        shape = (*posterior.shape[:-1], self._scorer.structure.action_count)
        result: Floats
        if listed is None:
            result = posterior.reshape(*shape, -1).sum(axis=-1)
        else:
            result = np.zeros(shape, posterior.dtype)
            np.add.at(result.T, listed[:, 0], posterior.T)
        return result
