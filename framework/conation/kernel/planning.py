"""Plans that branch on what will be observed, searched one whole level at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from . import _checks as check
from ._arrays import TINY, Floats, Integers
from ._inputs import read_actions
from ._products import multiply, outer
from ._structure import Structure
from .inference import aligned, marginals
from .scores import Scorer

_TOO_LARGE = "Shorten the horizon, raise min_probability or lower max_actions"


@dataclass
class _Level:
    """The beliefs that are reached after the same number of steps."""

    beliefs: list[Floats]
    origin: Integers
    """For each node, in ascending order: its parent × the number of actions + the action that led here."""
    probability: Floats
    observations: Integers
    efe: Floats = field(init=False)


class Contingency(NamedTuple):
    """One thing that may be observed after an action, and what to do then."""

    observations: tuple[Any, ...]
    """For each modality, the outcome's label, or its index if it has none."""
    probability: float
    plan: "Plan"


class Plan:
    """A node of the tree that `GenerativeModel.plan` returns."""

    efe: Floats
    """G of each action followed by the best plan for whatever is observed; +inf if it was pruned."""
    beliefs: list[Floats]

    def __init__(self, structure: Structure, levels: list[_Level], node: int = 0) -> None:
        self._structure, self._levels, self._node = structure, levels, node
        self.efe = levels[0].efe[node]
        self.beliefs = [belief[node] for belief in levels[0].beliefs]

    def __repr__(self) -> str:
        return f"Plan(action={self.action!r}, efe={self.efe!r})"

    @property
    def action(self) -> Any:
        """The action with the lowest G: its label, or its index if it has none."""
        return _label(int(self.efe.argmin()), self._structure.action_labels)

    def branches(self, action: int | str | None = None) -> list[Contingency]:
        """What may follow `action`, by default the best one. At the horizon there is nothing."""
        taken = int(read_actions(self._structure, self.action if action is None else action, "action"))
        if len(self._levels) == 1:
            return []
        level, origin = self._levels[1], self._node * len(self.efe) + taken
        modalities = self._structure.modalities
        return [
            Contingency(
                tuple(
                    _label(int(o), m.labels) for o, m in zip(level.observations[n], modalities, strict=True)
                ),
                float(level.probability[n]),
                Plan(self._structure, self._levels[1:], n),
            )
            for n in range(*np.searchsorted(level.origin, [origin, origin + 1]))
        ]


def _label(index: int, labels: tuple[str, ...]) -> int | str:
    return labels[index] if labels else index


def search(
    scorer: Scorer,
    beliefs: list[Floats],
    horizon: int,
    start: int,
    min_probability: float,
    max_actions: int | None,
) -> Plan:
    """G(b, a) = G₁(b, a) + E over observations of min G(posterior, ·), by backward induction."""
    structure = scorer.structure
    actions = structure.action_count
    states = sum(factor.size for factor in structure.factors)
    kept_bytes = (states + actions) * structure.dtype.itemsize + 8 * (len(structure.modalities) + 2)
    working = max(math.prod(group.shape) for group in structure.groups) + scorer.dynamics.elements
    working += max(modality.size for modality in structure.modalities)
    node_bytes = 2 * kept_bytes + 24 * working
    stored = 0

    def afford(nodes: float, bytes_each: float = node_bytes) -> None:
        needed = stored * kept_bytes + nodes * bytes_each
        check.fits(needed, structure.max_bytes, f"Planning to horizon={horizon}", _TOO_LARGE)

    width = min(actions, max_actions or actions)
    if horizon > 1 and not scorer.readout.forbids:
        # Every action that is kept has at least one branch, so this much is certain before any work.
        afford(actions * 2 ** min((horizon - 2) * math.log2(width), 100))
    levels = [_Level(beliefs, np.zeros(1, np.intp), np.ones(1), np.zeros((1, 0), np.intp))]
    for depth in range(horizon):
        level = levels[-1]
        nodes = len(level.origin)
        stored += nodes
        afford(nodes, scorer.bytes_for_all(1))
        totals = scorer.all_totals(level.beliefs, 1, start + depth, False)
        level.efe = scorer.readout.column(totals, 0).reshape(nodes, actions)
        if depth == horizon - 1:
            break
        if depth and width < actions:
            pruned = np.argsort(level.efe, axis=1, kind="stable")[:, width:]
            np.put_along_axis(level.efe, pruned, np.inf, axis=1)
        origin = np.flatnonzero(level.efe < np.inf)
        if not len(origin):
            break
        afford(len(origin))
        parents, taken = np.divmod(origin, actions)
        predicted = scorer.dynamics.advance([belief[parents] for belief in level.beliefs], taken)
        levels.append(_observe(structure, predicted, origin, min_probability, afford))
    for level, later in zip(levels[-2::-1], levels[:0:-1], strict=True):
        expected = np.bincount(later.origin, later.probability * later.efe.min(axis=1), level.efe.size)
        level.efe += expected.reshape(level.efe.shape)
    return Plan(structure, levels)


def _observe(
    structure: Structure,
    beliefs: list[Floats],
    origin: Integers,
    min_probability: float,
    afford: Callable[[int], None],
) -> _Level:
    """Branch each predicted belief on one modality after another, dropping unlikely branches as they form."""
    source = np.arange(len(origin))
    probability = np.ones(len(origin))
    observations = np.zeros((len(origin), len(structure.modalities)), np.intp)
    for group in structure.groups:
        joint = outer([beliefs[f] for f in group.factors])
        for m in group.modalities:
            modality = structure.modalities[m]
            afford(modality.size)
            table = aligned(modality.likelihood.probabilities, modality.parents, group)
            table = np.broadcast_to(table, (modality.size, *group.shape)).reshape(modality.size, -1)
            chances = multiply(joint, table.T)
            reach = probability[:, None] * chances
            keep = reach > TINY[joint.dtype.char]
            if min_probability:
                likeliest = np.zeros(len(origin))
                np.maximum.at(likeliest, source, reach.max(axis=1))
                keep &= reach >= np.minimum(likeliest, min_probability)[source, None]
            afford(int(np.count_nonzero(keep)))
            rows, outcomes = np.nonzero(keep)
            joint = joint[rows] * table[outcomes]
            joint /= joint.sum(axis=1, keepdims=True)
            source, probability, observations = source[rows], reach[keep], observations[rows]
            observations[:, m] = outcomes
            beliefs = [belief if f in group.factors else belief[rows] for f, belief in enumerate(beliefs)]
        for f, marginal in zip(group.factors, marginals(joint, group), strict=True):
            beliefs[f] = marginal
    probability /= np.bincount(source, probability)[source]
    return _Level(beliefs, origin[source], probability, observations)
