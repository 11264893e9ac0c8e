"""Scores every action sequence of a model with one controlled factor.

Sequences share their prefixes, and the likelihoods are multiplied into the transition once, so the widest
level of the tree needs no states at all. Where the table stays small, two steps are fused in the same way.
"""

from collections.abc import Callable

import numpy as np

from ._arrays import Floats
from ._products import SCRATCH_SIZE, TiledMatrix, multiply, scratch
from ._readout import Readout

OUTCOME_FLOOR = {"f": 1e-20, "d": 1e-150}
"""Added to the fused tables so that no logarithm meets a zero. It is far below rounding error."""

TWO_STEP_SIZE = 1 << 20
TWO_STEP_WORK = 1 << 28
SHORTCUT_ACTIONS = 16
"""Up to here a matrix product adds two steps' entropies sooner than broadcasting does."""
SMALL_BLOCK = 1 << 13
"""Elements below which a new array costs less than a view of the scratch memory."""


class ChainScorer:
    def __init__(self, readout: Readout) -> None:
        transition = readout.structure.factors[0].transition
        assert transition is not None
        self._readout = readout
        self._states, _, self._actions = transition.probabilities.shape
        # Rows are (state, action) and columns the next state.
        self._moves = np.ascontiguousarray(transition.probabilities.reshape(self._states, -1).T)
        self._advance = TiledMatrix(self._moves.reshape(self._states, -1))
        self._likelihood = np.concatenate([features[:, :-2] for features in readout.features], axis=1)
        self._outcomes = self._likelihood.shape[1]
        size = self._states * self._actions**2 * self._outcomes
        self._fuses_two = size <= TWO_STEP_SIZE and size * self._states <= TWO_STEP_WORK
        self._predictors: dict[int, TiledMatrix] = {}
        self._tables: dict[tuple[int, int, bool], tuple[TiledMatrix, TiledMatrix]] = {}

    def elements(self, sequences: float, columns: int) -> float:
        """An upper bound on the array elements that one agent's sequences hold at once."""
        widest = sequences / self._actions ** (2 if self._fuses_two and sequences > self._actions else 1)
        return float(2 * widest * self._states + sequences * (2 * columns + 3))

    def shortcut(self, horizon: int) -> Callable[[list[Floats]], Floats] | None:
        """G for one agent in the fewest NumPy calls, if one small table spans the whole horizon."""
        actions = self._actions
        longest = 2 if self._fuses_two and actions <= SHORTCUT_ACTIONS else 1
        if horizon > longest or self._readout.varies or self._readout.forbids:
            return None
        key = (horizon, 0, False)
        predictor, linear = (table.whole for table in self._tables.get(key) or self._build(*key))
        if predictor is None or linear is None:
            return None
        shape, paths = (-1, self._outcomes), None
        if horizon == 2:
            firsts = np.eye(actions, dtype=linear.dtype).repeat(actions, axis=1)
            paths = np.concatenate([firsts, np.eye(actions**2, dtype=linear.dtype)])

        def efe(beliefs: list[Floats]) -> Floats:
            belief = beliefs[0][0]
            outcomes = belief.dot(predictor).reshape(shape)
            entropies = np.vecdot(outcomes, np.log(outcomes))
            result: Floats = belief.dot(linear)
            result += entropies if paths is None else entropies.dot(paths)
            return result

        return efe

    def totals(self, beliefs: list[Floats], horizon: int, start: int, detailed: bool) -> Floats:
        """`[agents × sequences, columns]`."""
        states, actions = beliefs[0], self._actions
        step, end = start, start + horizon
        totals = None
        while True:
            span = 2 if self._fuses_two and (end - step) % 2 == 0 else 1
            key = (span, step if self._readout.varies else 0, detailed)
            predictor, linear = self._tables.get(key) or self._build(*key)
            nodes = len(states)
            values = linear.apply(states)
            entropies = self._negative_entropies(states, predictor)
            if span == 2:
                entropies = entropies[:, :actions, None] + entropies[:, actions:].reshape(nodes, actions, -1)
            values = values.reshape(entropies.size, -1)
            first = values[:, 0]
            first += entropies.ravel()
            if totals is not None:
                children = values.reshape(nodes, -1, values.shape[1])
                children += totals[:, None]
            totals = values
            step += span
            if step == end:
                return totals
            for _ in range(span):
                states = self._advance.apply(states).reshape(-1, self._states)

    def _negative_entropies(self, states: Floats, predictor: TiledMatrix) -> Floats:
        """Σ q(o) ln q(o) after each action sequence of the span, `[node, sequence]`."""
        nodes, width = len(states), predictor.width
        if nodes * width <= SMALL_BLOCK:
            outcomes = predictor.apply(states).reshape(nodes, -1, self._outcomes)
            small: Floats = np.vecdot(outcomes, np.log(outcomes))
            return small
        result = np.empty((nodes, width // self._outcomes), states.dtype)
        block = max(32, SCRATCH_SIZE // width) if width <= SCRATCH_SIZE else 1
        for first in range(0, nodes, block):
            rows = states[first : first + block]
            pair = scratch(len(rows), width, states.dtype)
            np.log(predictor.apply(rows, pair[0]), out=pair[1])
            pair = pair.reshape(2, len(rows), -1, self._outcomes)
            np.vecdot(pair[0], pair[1], out=result[first : first + block])
        return result

    def _after_action(self, table: Floats) -> Floats:
        """From `table[next state, x]` to its expectation `[state, action × x]`."""
        return multiply(self._moves, table).reshape(self._states, -1)

    def _linear(self, step: int, detailed: bool) -> Floats:
        """`[state, action, column]`."""
        readout = self._readout
        parts = [multiply(f, readout.weights(m, step, detailed)) for m, f in enumerate(readout.features)]
        table = self._after_action(np.sum(parts, axis=0)).reshape(self._states, self._actions, -1)
        if (novelty := readout.transition_novelty[0]) is not None:
            table += novelty[..., None] * readout.novelty_weights(detailed)
        return table

    def _build(self, span: int, step: int, detailed: bool) -> tuple[TiledMatrix, TiledMatrix]:
        """Threads that race here build equal tables, so it needs no lock."""
        if span not in self._predictors:
            table = self._after_action(self._likelihood)
            if span == 2:
                table = np.concatenate([table, self._after_action(table)], axis=1)
            self._predictors[span] = TiledMatrix(table + OUTCOME_FLOOR[table.dtype.char])
        linear = self._linear(step, detailed)
        if span == 2:
            later = self._after_action(self._linear(step + 1, detailed).reshape(self._states, -1))
            linear = linear[:, :, None] + later.reshape(self._states, self._actions, self._actions, -1)
        tables = self._predictors[span], TiledMatrix(linear.reshape(self._states, -1))
        self._tables[span, step, detailed] = tables
        return tables
