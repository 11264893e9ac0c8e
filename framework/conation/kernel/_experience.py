"""Turns what an agent saw and did into counts for the tables of its model."""

from dataclasses import replace
from typing import Any

import numpy as np

from . import _checks as check
from ._arrays import Floats, Integers
from ._checks import Each
from ._inputs import flatten, observed_shapes, one_hot, read_actions, read_beliefs, read_observations
from ._products import multiply, outer
from ._structure import Conditional, Structure, frozen
from .errors import KernelError
from .learning import dirichlet_mean, update_counts


def learn(
    structure: Structure,
    observations: Each | None,
    beliefs: Each | None,
    previous_beliefs: Each | None,
    actions: Any,
    step: int,
    rate: float,
    forgetting: float,
) -> Structure:
    """The structure after one update of every table that has counts and that the arguments bear on."""
    if beliefs is None and (observations is not None or previous_beliefs is not None):
        raise KernelError("beliefs is missing; give the beliefs held after the observations, from infer().")
    if actions is None and previous_beliefs is not None and structure.action_count > 1:
        raise KernelError("actions is missing; give the actions taken between previous_beliefs and beliefs.")
    seen = read_observations(structure, observations) if observations is not None else {}
    taken = read_actions(structure, 0 if actions is None else actions)
    shapes = observed_shapes(structure, seen) | {"actions": taken.shape}
    given = {}
    for what, value in (("beliefs", beliefs), ("previous_beliefs", previous_beliefs)):
        if value is not None:
            given[what], shapes[what] = read_beliefs(structure, value, what)
    batch = check.common_shape(shapes)
    held = {
        what: [flatten(row.reshape(*shapes[what], -1), batch).astype(np.float64) for row in rows]
        for what, rows in given.items()
    }
    taken = np.broadcast_to(taken, batch).ravel()
    learned = []

    def updated(table: Conditional, evidence: Floats, axis: int) -> Conditional:
        assert table.counts is not None
        assert table.prior_counts is not None
        evidence = evidence.reshape(table.counts.shape)
        counts = update_counts(
            table.counts, evidence, rate=rate, forgetting=forgetting, prior=table.prior_counts
        )
        counts.flags.writeable = False
        learned.append(table)
        return Conditional(frozen(dirichlet_mean(counts, axis), structure.dtype), counts, table.prior_counts)

    modalities = list(structure.modalities)
    for m, outcome in seen.items():
        modality = modalities[m]
        if modality.likelihood.counts is not None:
            outcomes = flatten(
                outcome if outcome.dtype.kind == "f" else one_hot(outcome, modality.size), batch
            )
            evidence = multiply(outcomes.T, outer([held["beliefs"][f] for f in modality.parents]))
            modalities[m] = replace(modality, likelihood=updated(modality.likelihood, evidence, 0))

    factors = list(structure.factors)
    for f, factor in enumerate(structure.factors):
        if previous_beliefs is not None and factor.transition and factor.transition.counts is not None:
            before = outer([held["previous_beliefs"][parent] for parent in factor.parents])
            table = factor.transition.probabilities.reshape(factor.size, -1, factor.choices)
            evidence = _expected_moves(table, before, held["beliefs"][f], structure.choices(factor, taken))
            factors[f] = replace(factor, transition=updated(factor.transition, evidence, 0))

    habits = structure.habits
    if actions is not None and habits is not None and habits.counts is not None:
        evidence = np.zeros(habits.counts.shape)
        row = (
            evidence
            if evidence.ndim == 1
            else evidence[check.whole_number(step, "step", 0, len(evidence) - 1)]
        )
        row += np.bincount(taken, minlength=len(row))
        habits = updated(habits, evidence, -1)

    if not learned:
        raise KernelError(
            "Nothing to learn. Likelihoods need likelihood_counts and observations; transitions need "
            "transition_counts and previous_beliefs; habits need habit_counts and actions."
        )
    return replace(structure, factors=tuple(factors), modalities=tuple(modalities), habits=habits)


def _expected_moves(table: Floats, before: Floats, after: Floats, choices: Integers) -> Floats:
    """Σ over samples of q(next, previous) = q(next) · p(previous | next), shaped as `table`.

    The product of the two marginals would be simpler, but would count moves that the table rules out.
    """
    evidence = np.zeros(table.shape)
    for choice in np.unique(choices):
        rows, move = choices == choice, table[:, :, choice].astype(np.float64)
        predicted = multiply(before[rows], move.T)
        surprise = np.divide(after[rows], predicted, out=np.zeros_like(predicted), where=predicted > 1e-300)
        evidence[:, :, choice] = move * multiply(surprise.T, before[rows])
    return evidence
