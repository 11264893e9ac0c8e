"""The moves that plugins offer, stated as probabilities, counts and costs. Only the kernel makes G of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic_core import to_json

from conation.beliefs import Beliefs, check_hazards
from conation.decision import Policy, PolicyType, ToolCall
from conation.kernel.dialogue import QuestionTree


def check_reply(policy: object) -> Policy:
    """The policy, if it can end a turn and be stored."""
    if not isinstance(policy, Policy) or policy.inward:
        raise TypeError(f"Got {policy!r}. Give a Policy that is not inward.")
    if policy.arguments:
        to_json(policy.arguments)
    return policy


@dataclass(frozen=True, slots=True)
class Branch:
    """One way in which an inward act may turn out."""

    probability: float = 1.0
    hazards: Mapping[str, float] = field(default_factory=dict)
    """The hazards that it changes, with their new values."""
    later_cost: float = 0.0
    """What it adds to the cost of later turns, apart from the hazards. A saving is negative."""


@dataclass(frozen=True, slots=True)
class Act:
    """An inward move. Acts with the same action are alternatives: a turn holds one of them at most."""

    type: str
    action: str
    cost: float
    branches: Sequence[Branch]
    why: str
    """The evidence, as a clause for the decision's reason: "the answer is probably in the documents"."""
    counts: Sequence[float] | None = None
    """Dirichlet counts, one for each branch. Few counts make the act worth trying while learning is on."""
    arguments: dict[str, Any] = field(default_factory=dict)
    """JSON that `perform` gets back in `policy.arguments`."""

    def check(self, beliefs: Beliefs) -> None:
        if not all(isinstance(text, str) for text in (self.type, self.action, self.why)):
            raise TypeError(f"Act {self.action!r}: its type, action and why must be strings.")
        chances = [branch.probability for branch in self.branches]
        if not (abs(sum(chances) - 1) < 1e-6 and min(chances) >= 0):
            raise ValueError(f"Act {self.action!r}: branch probabilities {chances} must be ≥ 0 and sum to 1.")
        if not (0 <= self.cost < 1e12 and all(abs(branch.later_cost) < 1e12 for branch in self.branches)):
            raise ValueError(f"Act {self.action!r}: its costs must be finite, and `cost` at least 0.")
        if self.counts and (
            len(self.counts) != len(chances) or not all(0 < n < math.inf for n in self.counts)
        ):
            raise ValueError(
                f"Act {self.action!r}: counts {self.counts} must be positive, one for each branch."
            )
        for branch in self.branches:
            check_hazards(branch.hazards)
        if self.arguments:
            to_json(Policy(type=self.type, action=self.action, arguments=self.arguments))


@dataclass(frozen=True, slots=True)
class Ending:
    """A further way to end the turn, beside `answer` and `handoff`."""

    policy: Policy
    costs: Sequence[float]
    """Under each of `beliefs.hypotheses()`."""

    def check(self, beliefs: Beliefs) -> None:
        check_reply(self.policy)
        size = len(beliefs.goals) + 4
        if len(self.costs) != size or not all(abs(cost) < 1e12 for cost in self.costs):
            raise ValueError(f"Ending {self.policy.action!r}: give {size} finite costs, not {self.costs}.")


@dataclass(frozen=True, slots=True)
class Questions:
    """Questions that could be put to the user."""

    tree: QuestionTree
    """Each question's p(reply | hypothesis), over `beliefs.hypotheses()`. Keep it where you can: it caches."""
    costs: Sequence[float]
    """One for each question. `math.inf` withholds a question."""
    policy: Callable[[int], Policy]
    """Words the question at an index. It is called only for the best one."""

    def check(self, beliefs: Beliefs) -> None:
        if self.tree.hypotheses != len(beliefs.goals) + 4:
            raise ValueError(
                f"Questions: likelihoods need {len(beliefs.goals) + 4} columns, one a hypothesis."
            )
        if len(self.costs) != len(self.tree.likelihoods) or not all(cost >= 0 for cost in self.costs):
            raise ValueError(f"Questions: costs {self.costs} must be at least 0, one for each question.")


@dataclass(frozen=True, slots=True)
class Probe:
    """An inward move that reveals something of the goal. Its `perform` returns a `Result` with `evidence`."""

    action: str
    cost: float
    table: ArrayLike
    """p(result | hypothesis): a row for each result, and a column for each of `beliefs.hypotheses()`."""
    why: str
    type: str = PolicyType.EPISTEMIC_EXPLORATION
    arguments: dict[str, Any] = field(default_factory=dict)

    def check(self, beliefs: Beliefs) -> None:
        table, size = np.asarray(self.table, float), len(beliefs.goals) + 4
        if not (table.shape[1:] == (size,) and table.min() >= 0 and abs(table.sum(axis=0) - 1).max() < 1e-6):
            raise ValueError(f"Probe {self.action!r}: its table needs {size} columns that each sum to 1.")
        if not 0 <= self.cost < 1e12:
            raise ValueError(f"Probe {self.action!r}: its cost must be finite and at least 0.")
        to_json(Policy(type=self.type, action=self.action, arguments=self.arguments))


Proposal = Act | Ending | Questions | Probe


@dataclass(frozen=True, slots=True)
class LookUp:
    """A call that could be made before the model is."""

    call: ToolCall
    spares: float
    """The chance that making it now spares a call of the model."""
    unneeded: float
    """The chance that the model never wants it."""
    saving: float = 1.0
    """The cost of that call of the model."""
    waste: float = 0.25
    """The cost of the look-up, if it is not needed."""

    def check(self) -> None:
        if not (isinstance(self.call, ToolCall) and 0 <= self.spares <= 1 and 0 <= self.unneeded <= 1):
            raise ValueError("LookUp: give a ToolCall, and two chances from 0 to 1.")
        if not (0 <= self.saving < 1e12 and 0 <= self.waste < 1e12):
            raise ValueError("LookUp: its saving and waste must be finite and at least 0.")


@dataclass(frozen=True, slots=True)
class Selection:
    """A selector's choice."""

    policy: Policy
    """A candidate's policy, or another answer or hand-off, which the guards then check."""
    propensity: float = 1.0
    reason: str | None = None
    """Replaces the sentence that the engine would write."""

    def check(self) -> None:
        if not (isinstance(self.policy, Policy) and 0 < self.propensity <= 1):
            raise ValueError("Selection: give a Policy, and a propensity above 0 and at most 1.")
        if not isinstance(self.reason, str | None):
            raise TypeError(f"Selection.reason: got {self.reason!r}. Give a string or None.")
