"""Random models, and slow definitions of the kernel's results that share no code with it."""

import itertools
import math
from dataclasses import dataclass, field

import numpy as np
from scipy.special import digamma, gammaln, xlogy

from conation.kernel import GenerativeModel


@dataclass
class Tables:
    """The arguments of a model, with a belief about each factor."""

    likelihoods: list
    transitions: list
    log_preferences: list
    likelihood_dependencies: list
    transition_dependencies: list
    likelihood_counts: list
    transition_counts: list
    beliefs: list = field(repr=False)

    def model(self, **options):
        arguments = {name: value for name, value in vars(self).items() if name != "beliefs"}
        return GenerativeModel(**arguments | options)

    @property
    def controls(self):
        return [1 if table is None else table.shape[-1] for table in self.transitions]

    @property
    def actions(self):
        return list(itertools.product(*map(range, self.controls)))


def random_table(rng, shape, zeros=0.0, dtype=np.float64):
    """Normalised along axis 0, with about the share `zeros` of its entries exactly zero."""
    table = rng.gamma(0.7, size=shape) + 1e-3
    if zeros:
        table[(rng.random(shape) < zeros) & (table < table.max(axis=0))] = 0
    return (table / table.sum(axis=0)).astype(dtype)


def make_tables(rng, states, outcomes, controls, reads=None, moves=None, **options):
    """A factor whose entry in `controls` is 0 is static. Options: dtype, zeros, counts, steps."""
    dtype, zeros, steps = options.get("dtype", np.float64), options.get("zeros", 0.0), options.get("steps")
    reads = reads or [list(range(len(states)))] * len(outcomes)
    moves = moves or [[f] for f in range(len(states))]

    def table(size, parents, *more):
        return random_table(rng, (size, *(states[f] for f in parents), *more), zeros, dtype)

    def counts(table):
        if table is None or not options.get("counts"):
            return None
        return (table * rng.uniform(1, 20, table.shape[1:])).astype(dtype)

    likelihoods = [table(size, parents) for size, parents in zip(outcomes, reads, strict=True)]
    transitions = [table(s, p, u) if u else None for s, p, u in zip(states, moves, controls, strict=True)]
    return Tables(
        likelihoods,
        transitions,
        [rng.normal(size=(steps, size) if steps else size).astype(dtype) for size in outcomes],
        reads,
        moves,
        [counts(table) for table in likelihoods],
        [counts(table) for table in transitions],
        [table(size, []) for size in states],
    )


def random_tables(seed, static=True, **options):
    """One to three factors and modalities, with dependencies in any order."""
    rng = np.random.default_rng(seed)
    factors = 1 + seed % 3

    def some_factors():
        return rng.permutation(factors)[: rng.integers(1, factors + 1)].tolist()

    controls = rng.integers(0 if static else 1, 3, factors).tolist()
    controls[rng.integers(factors)] = 2 + seed % 2
    return make_tables(
        rng,
        rng.integers(2, 5, factors).tolist(),
        rng.integers(2, 4, modalities := rng.integers(1, 4)).tolist(),
        controls,
        [list(rng.permutation(factors).tolist())] + [some_factors() for _ in range(modalities - 1)],
        [some_factors() if controls[f] else [f] for f in range(factors)],
        **options,
    )


def weighted_states(beliefs, parents):
    for states in itertools.product(*(range(len(beliefs[f])) for f in parents)):
        yield states, math.prod(beliefs[f][s] for f, s in zip(parents, states, strict=True))


def dirichlet_gain(counts):
    """The expected KL from a Dirichlet to its update, one outcome at a time."""
    prior = counts[counts > 0].astype(float)
    gain = 0.0
    for outcome, seen in enumerate(np.eye(len(prior))):
        after = prior + seen
        divergence = gammaln(after.sum()) - gammaln(prior.sum()) - (gammaln(after) - gammaln(prior)).sum()
        divergence += seen @ (digamma(after) - digamma(after.sum()))
        gain += prior[outcome] / prior.sum() * divergence
    return gain


def step_terms(tables, beliefs, action, step):
    """The beliefs after one action, and that step's risk, ambiguity, novelty, information gain and cost."""
    risk = ambiguity = novelty = gain = cost = 0.0
    moved = list(beliefs)
    for f, table in enumerate(tables.transitions):
        if table is not None:
            moved[f] = 0
            for states, weight in weighted_states(beliefs, tables.transition_dependencies[f]):
                moved[f] += weight * table[:, *states, action[f]]
                if tables.transition_counts[f] is not None:
                    novelty += weight * dirichlet_gain(tables.transition_counts[f][:, *states, action[f]])
    for m, table in enumerate(tables.likelihoods):
        preferred = tables.log_preferences[m]
        preferred = preferred[step] if preferred.ndim == 2 else preferred
        weighted = list(weighted_states(moved, tables.likelihood_dependencies[m]))
        outcomes = sum(weight * table[:, *states] for states, weight in weighted)
        possible = outcomes > 0
        cost -= outcomes[possible] @ preferred[possible]
        risk += outcomes[possible] @ (np.log(outcomes[possible]) - preferred[possible])
        for states, weight in weighted:
            column = table[:, *states]
            ambiguity -= weight * xlogy(column, column).sum()
            gain += (xlogy(weight * column, column) - xlogy(weight * column, outcomes)).sum()
            if tables.likelihood_counts[m] is not None:
                novelty += weight * dirichlet_gain(tables.likelihood_counts[m][:, *states])
    return moved, np.array([risk, ambiguity, novelty, gain, cost])


def brute_scores(tables, horizon, start=0):
    """Every term of every action sequence, by the name that `Scores` gives it."""
    nodes = [(tables.beliefs, np.zeros(5))]
    for step in range(start, start + horizon):
        nodes = [
            (moved, total + terms)
            for beliefs, total in nodes
            for moved, terms in (step_terms(tables, beliefs, action, step) for action in tables.actions)
        ]
    names = ["risk", "ambiguity", "novelty", "information_gain", "expected_cost"]
    terms = dict(zip(names, np.array([total for _, total in nodes]).T, strict=True))
    return terms | {"efe": terms["risk"] + terms["ambiguity"] - terms["novelty"]}


def brute_marginals(sizes, factors):
    """The marginals and the sum of a product of `(variables, table)` pairs."""
    marginals, total = [np.zeros(size) for size in sizes], 0.0
    for states in itertools.product(*map(range, sizes)):
        weight = math.prod(table[tuple(states[v] for v in variables)] for variables, table in factors)
        total += weight
        for marginal, state in zip(marginals, states, strict=True):
            marginal[state] += weight
    return [marginal / (total or 1) for marginal in marginals], total


def brute_posterior(tables, beliefs, observations):
    factors = [([f], belief) for f, belief in enumerate(beliefs)]
    factors += [
        (tables.likelihood_dependencies[m], tables.likelihoods[m][outcome])
        for m, outcome in enumerate(observations)
        if outcome is not None
    ]
    return brute_marginals([len(belief) for belief in beliefs], factors)


def brute_plan(tables, beliefs, horizon, step=0):
    """G of each first action when every later action is the best for what was observed."""
    values = []
    for action in tables.actions:
        moved, (risk, ambiguity, novelty, *_) = step_terms(tables, beliefs, action, step)
        value = risk + ambiguity - novelty
        if horizon > 1:
            for observations in itertools.product(*(range(len(table)) for table in tables.likelihoods)):
                posterior, chance = brute_posterior(tables, moved, observations)
                if chance > 0:
                    value += chance * min(brute_plan(tables, posterior, horizon - 1, step + 1))
        values.append(value)
    return values


def assert_close(actual, expected, tolerance=1e-9):
    """Arrays, or lists of them, agree within an absolute tolerance and hold no NaN."""
    if isinstance(actual, list):
        for one, other in zip(actual, expected, strict=True):
            assert_close(one, other, tolerance)
    else:
        np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, equal_nan=False)
