"""Scores policies of a model with any factors, modalities and dependencies.

While scoring every sequence, arrays have one axis for each control at each step, of size 1 wherever that
choice cannot matter. A factor that one control of four choices moves thus has 4ᵗ beliefs after t steps,
however many other controls there are, and broadcasting pairs them up only where a table reads both.
"""

import math
from collections.abc import Sequence
from functools import cached_property, reduce
from operator import attrgetter

import numpy as np

from ._arrays import TINY, Floats, Integers
from ._products import SERIAL_WORK, TiledMatrix, outer, scratch
from ._readout import Readout
from ._structure import Factor, Structure

GROUPED_SIZE = 512
"""Elements of belief from which stacking them repays the reordering."""

GATHER_PER_ACTION = 30_000
"""Table elements that can be copied in the time that one more product takes to start."""


def _grouped_product(belief: Floats, tables: Floats) -> Floats:
    """`belief[..., None, :] @ tables`, with the beliefs that meet the same table stacked in one product."""
    axes = range(belief.ndim - 1)
    own = [axis for axis in axes if tables.shape[axis] == 1]
    shared = [axis for axis in axes if axis not in own]
    height = math.prod(belief.shape[axis] for axis in own)
    if height * math.prod(tables.shape[-2:]) > SERIAL_WORK:
        return belief[..., None, :] @ tables
    rows = belief.transpose(*shared, *own, -1).reshape(*(belief.shape[axis] for axis in shared), height, -1)
    product = rows @ tables.squeeze(tuple(own))
    product = product.reshape(*product.shape[:-2], *(belief.shape[axis] for axis in own), -1)
    return product.transpose(*np.argsort(shared + own), -1)[..., None, :]


class _Contraction:
    """The expectation of `table[*parents, x]` under independent beliefs about its parents."""

    def __init__(self, table: Floats, parents: Sequence[int], branching: Sequence[int]) -> None:
        # Parents with few distinct beliefs go first, while the table is still large.
        order = sorted(range(len(parents)), key=lambda axis: (branching[parents[axis]], -table.shape[axis]))
        self.parents = [parents[axis] for axis in order]
        self.shape = [table.shape[axis] for axis in order] + [table.shape[-1]]
        self._matrix = TiledMatrix(table.transpose(*order, -1).reshape(self.shape[0], -1))

    def __call__(self, beliefs: Sequence[Floats]) -> Floats:
        first = beliefs[self.parents[0]]
        result, nodes = self._matrix.apply(first.reshape(-1, self.shape[0])), first.shape[:-1]
        for parent in self.parents[1:]:
            belief = beliefs[parent]
            tables = result.reshape((*nodes, belief.shape[-1], -1))
            if belief.size >= GROUPED_SIZE and belief.shape[:-1] != nodes:
                result = _grouped_product(belief, tables)
            else:
                result = belief[..., None, :] @ tables
            nodes = result.shape[:-2]
        return result.reshape((*nodes, -1))


class Dynamics:
    """Moves each of many beliefs on by an action of its own."""

    def __init__(self, structure: Structure) -> None:
        self._structure = structure
        self._tables = {
            f: factor.transition.probabilities.reshape(factor.size, -1, factor.choices).T
            for f, factor in enumerate(structure.factors)
            if factor.transition is not None
        }
        self._tiled: dict[tuple[int, int], TiledMatrix] = {}
        self.elements = max((table.shape[1] for table in self._tables.values()), default=0)
        """The largest joint belief that one node needs."""
        self._stacked: dict[int, Floats] = {}

    def advance(self, beliefs: Sequence[Floats], actions: Integers) -> list[Floats]:
        """Beliefs `[n, states]` after `actions[n]`."""
        moved = list(beliefs)
        for f, table in self._tables.items():
            factor = self._structure.factors[f]
            joint = outer([beliefs[parent] for parent in factor.parents])
            choices = self._structure.choices(factor, actions)
            if len(joint) == 1 or len(table) == 1:
                moved[f] = self._matrix(f, int(choices[0])).apply(joint)
            elif len(joint) * table[0].size <= min(len(joint), len(table)) * GATHER_PER_ACTION:
                if f not in self._stacked:
                    self._stacked[f] = np.ascontiguousarray(table)
                moved[f] = (joint[:, None] @ self._stacked[f][choices])[:, 0]
            else:
                moved[f] = np.empty((len(joint), factor.size), joint.dtype)
                order = np.argsort(choices)
                for rows in np.split(order, np.flatnonzero(np.diff(choices[order])) + 1):
                    moved[f][rows] = self._matrix(f, int(choices[rows[0]])).apply(joint[rows])
        return moved

    def _matrix(self, f: int, choice: int) -> TiledMatrix:
        if (f, choice) not in self._tiled:
            self._tiled[f, choice] = TiledMatrix(self._tables[f][choice])
        return self._tiled[f, choice]


class NetworkScorer:
    def __init__(self, readout: Readout) -> None:
        self._readout = readout
        self._structure = structure = readout.structure
        self._live = [control for control, size in enumerate(structure.controls) if size > 1]
        self._reach = _controls_reaching(structure.factors)
        self._branching = [math.prod(structure.controls[c] for c in reach) for reach in self._reach]
        self._senses = [
            _Contraction(features, modality.parents, self._branching)
            for features, modality in zip(readout.features, structure.modalities, strict=True)
        ]
        self._novelties = {
            f: _Contraction(table, structure.factors[f].parents, self._branching)
            for f, table in enumerate(readout.transition_novelty)
            if table is not None
        }
        self._choice_axes = [
            tuple(factor.choices if control == factor.control else 1 for control in self._live)
            for factor in structure.factors
        ]
        self._weights: dict[tuple[int, bool], list[TiledMatrix]] = {}

    @cached_property
    def _moves(self) -> dict[int, _Contraction]:
        moves = {}
        for f, factor in enumerate(self._structure.factors):
            if factor.transition is not None:
                table = np.moveaxis(factor.transition.probabilities, 0, -1)
                moves[f] = _Contraction(table.reshape(*table.shape[:-2], -1), factor.parents, self._branching)
        return moves

    def elements(self, horizon: int, columns: int) -> float:
        """An upper bound on the array elements that one agent's sequences hold at once."""
        controls = self._structure.controls

        def peak(table: _Contraction, steps: int) -> float:
            reach: set[int] = set()
            sizes = []
            for done, parent in enumerate(table.parents, 1):
                reach |= self._reach[parent]
                sizes.append(math.prod(controls[c] for c in reach) ** steps * math.prod(table.shape[done:]))
            return float(max(sizes))

        factors = zip(self._structure.factors, self._branching, strict=True)
        held = sum(factor.size * branching**horizon for factor, branching in factors)
        working = [peak(sense, horizon) for sense in self._senses]
        working += [peak(move, horizon - 1) for move in self._moves.values()]
        return float(2 * held + 3 * max(working) + 3 * columns * self._structure.action_count**horizon)

    @cached_property
    def node_elements(self) -> int:
        """The same for one node of a given list of policies."""
        widest = max(math.prod(table.shape[1:]) for table in [*self._senses, *self._novelties.values()])
        return 3 * (sum(factor.size for factor in self._structure.factors) + widest)

    def totals(self, beliefs: list[Floats], horizon: int, start: int, detailed: bool) -> Floats:
        """`[agents × sequences, columns]`."""
        agents, columns = len(beliefs[0]), self._readout.columns(detailed)
        new_axes = (..., *[None] * len(self._live), slice(None))
        moves = self._moves
        parts: list[Floats] = []
        for step in range(start, start + horizon):
            parts = [part[new_axes] for part in parts]
            for f, novelty in self._novelties.items():
                gain = novelty(beliefs)
                gain = gain.reshape(*gain.shape[:-1], *self._choice_axes[f], 1)
                parts.append(gain * self._readout.novelty_weights(detailed))
            moved = [belief if f in moves else belief[new_axes] for f, belief in enumerate(beliefs)]
            for f, move in moves.items():
                after = move(beliefs)
                moved[f] = after.reshape(*after.shape[:-1], *self._choice_axes[f], -1)
            beliefs = moved
            parts += self._sense(beliefs, step, detailed)
            parts.sort(key=attrgetter("size"))
            parts = [reduce(np.add, parts)]
        totals = parts[0]
        shape = (agents, *[self._structure.controls[c] for c in self._live] * horizon, columns)
        if totals.shape != shape:
            totals = np.broadcast_to(totals, shape).copy()
        return totals.reshape(-1, columns)

    def listed_totals(
        self, dynamics: Dynamics, beliefs: list[Floats], policies: Integers, start: int, detailed: bool
    ) -> Floats:
        """`[agents × policies, columns]`. Policies that begin alike share the work for those steps."""
        agents, actions = len(beliefs[0]), self._structure.action_count
        totals = np.zeros((agents, self._readout.columns(detailed)), self._structure.dtype)
        # Rows are prefix-major, so row = prefix × agents + agent.
        lanes = np.arange(agents)
        prefix: Integers = np.zeros(len(policies), np.intp)
        all_differ = False
        for step, column in enumerate(policies.T, start):
            if all_differ:
                taken = np.empty_like(column)
                taken[prefix] = column
            else:
                branches, prefix = np.unique(prefix * actions + column, return_inverse=True)
                parents, taken = np.divmod(branches, actions)
                rows = (parents[:, None] * agents + lanes).ravel()
                beliefs, totals = [belief[rows] for belief in beliefs], totals[rows]
                all_differ = len(branches) == len(policies)
            taken = taken.repeat(agents)
            for f, novelty in self._novelties.items():
                choices = self._structure.choices(self._structure.factors[f], taken)
                gain = np.take_along_axis(novelty(beliefs), choices[:, None], axis=1)
                totals += gain * self._readout.novelty_weights(detailed)
            beliefs = dynamics.advance(beliefs, taken)
            for part in self._sense(beliefs, step, detailed):
                totals += part
        return totals.take((lanes[:, None] + prefix * agents).ravel(), axis=0)

    def _sense(self, beliefs: Sequence[Floats], step: int, detailed: bool) -> list[Floats]:
        """What each modality adds at this step, `[..., columns]`."""
        key = (step if self._readout.varies else 0, detailed)
        if key not in self._weights:
            self._weights[key] = [
                TiledMatrix(self._readout.weights(m, *key)) for m in range(len(self._senses))
            ]
        parts = []
        for sense, weights in zip(self._senses, self._weights[key], strict=True):
            features = sense(beliefs)
            rows = features.reshape(-1, weights.depth)
            values = weights.apply(rows)
            first = values[:, 0]
            logs = scratch(len(rows), weights.depth, rows.dtype, 1)[0]
            np.log(np.maximum(rows, TINY[rows.dtype.char], out=logs), out=logs)
            first += np.vecdot(rows[:, :-2], logs[:, :-2])
            parts.append(values.reshape(*features.shape[:-1], -1))
        return parts


def _controls_reaching(factors: Sequence[Factor]) -> list[set[int]]:
    """For each factor, the controls that can change the belief about it, however indirectly."""
    reach = [{factor.control} if factor.choices > 1 else set() for factor in factors]
    while True:
        wider = [own.union(*(reach[p] for p in f.parents)) for own, f in zip(reach, factors, strict=True)]
        if wider == reach:
            return reach
        reach = wider
