"""Agreement with pymdp, an independent implementation, in float32."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from pymdp import algos, control, learning

from tests.kernel.reference import assert_close, make_tables, random_table, random_tables

TOLERANCE = 1e-4


def pymdp_scores(tables, horizon, habit, precision, novelty=False):
    states = [len(belief) for belief in tables.beliefs]
    policies = control.construct_policies(states, tables.controls, horizon)

    @jax.jit
    def run(*arrays):
        dependencies = tables.likelihood_dependencies, tables.transition_dependencies
        return control.update_posterior_policies(
            policies, *arrays, *dependencies, gamma=precision, use_param_info_gain=novelty
        )

    counts = (tables.likelihood_counts, tables.transition_counts) if novelty else (None, None)
    arrays = tables.beliefs, tables.likelihoods, tables.transitions, tables.log_preferences, habit, *counts
    posterior, negative_efe = run(*arrays)
    return np.asarray(policies), np.asarray(posterior), -np.asarray(negative_efe)


@pytest.mark.parametrize("seed", range(9))
def test_efe_and_policy_posterior(seed):
    tables = random_tables(seed, static=False, dtype=np.float32, zeros=0.3 * (seed % 2), steps=3 * (seed > 4))
    horizon = 3 - seed % 2
    scores = tables.model().score(tables.beliefs, horizon)
    habit = random_table(np.random.default_rng(seed), scores.efe.shape, dtype=np.float32)
    policies, posterior, efe = pymdp_scores(tables, horizon, habit, 4.0)
    assert_close(scores.efe, efe, TOLERANCE)
    assert_close(scores.posterior(4.0, np.log(habit)), posterior, TOLERANCE)
    assert_close(tables.model().score(tables.beliefs, policies=policies[::5]).efe, efe[::5], TOLERANCE)


def test_novelty_where_states_are_known():
    """pymdp weights novelty by q(o) q(s), which equals the joint q(o, s) only when the state is certain."""
    rng = np.random.default_rng(0)
    tables = make_tables(rng, [4, 3], [5, 3], [3, 2], [[0, 1], [1]], counts=True, dtype=np.float32)
    tables.beliefs = [np.eye(len(belief), dtype=np.float32)[1] for belief in tables.beliefs]
    for horizon in (1, 2):
        if horizon == 1:
            # Uncertain moves teach the transition; a flat likelihood has the same novelty in every state.
            counts = [np.ones_like(table) for table in tables.likelihoods]
        else:
            counts = [rng.uniform(1, 5, table.shape).astype(np.float32) for table in tables.likelihoods]
            tables.transitions = [(t == t.max(axis=0)).astype(np.float32) for t in tables.transitions]
            tables.transition_counts = [3 * table for table in tables.transitions]
        tables.likelihood_counts, tables.likelihoods = counts, [c / c.sum(axis=0) for c in counts]
        scores = tables.model().score(tables.beliefs, horizon)
        assert scores.novelty.min() > 0.1
        assert_close(scores.efe, pymdp_scores(tables, horizon, np.ones(6**horizon), 1.0, True)[2], TOLERANCE)


@pytest.mark.parametrize("seed", range(6))
def test_state_posteriors(seed):
    tables = random_tables(seed, dtype=np.float32)
    observations = [seed % len(table) for table in tables.likelihoods]
    hot = [np.eye(len(table))[o] for table, o in zip(tables.likelihoods, observations, strict=True)]
    run = jax.jit(
        lambda a, o, q: algos.run_factorized_fpi(a, o, q, tables.likelihood_dependencies, num_iter=200)
    )
    posterior = tables.model().infer(observations, tables.beliefs, method="mean_field")
    assert_close(posterior.beliefs, run(tables.likelihoods, hot, tables.beliefs), TOLERANCE)


@pytest.mark.parametrize("seed", [1, 2, 5])
def test_learning(seed):
    rng = np.random.default_rng(seed)
    tables = random_tables(seed, static=False, dtype=np.float32, counts=True, zeros=0.2)
    model, samples = tables.model(), 7
    before = [random_table(rng, (len(q), samples), dtype=np.float32).T for q in tables.beliefs]
    actions = rng.integers(model.action_count, size=samples)
    observations = [rng.integers(len(table), size=samples) for table in tables.likelihoods]
    predicted = model.predict(before, actions)
    after = [q * rng.uniform(0.1, 1, q.shape).astype(np.float32) for q in predicted]
    after = [q / q.sum(axis=1, keepdims=True) for q in after]
    learned = model.learn(observations, after, previous_beliefs=before, actions=actions, rate=0.7)

    @jax.jit
    def learn_likelihoods(*arrays):
        sizes = [len(table) for table in tables.likelihoods]
        return learning.update_obs_likelihood_dirichlet(
            *arrays,
            A_dependencies=tables.likelihood_dependencies,
            categorical_obs=False,
            num_obs=sizes,
            lr=0.7,
        )

    counts, means = learn_likelihoods(tables.likelihood_counts, tables.likelihoods, observations, after)
    assert_close(learned.likelihood_counts, counts, TOLERANCE)
    assert_close(learned.likelihoods, means, TOLERANCE)

    choices = np.stack(np.unravel_index(actions, model.control_sizes), axis=-1)
    joints = []
    for f, parents in enumerate(tables.transition_dependencies):
        axes = list(range(2, len(parents) + 2))
        operands = [np.moveaxis(tables.transitions[f][..., choices[:, f]], -1, 0), [0, 1, *axes]]
        operands += [after[f] / predicted[f].clip(1e-30), [0, 1]]
        for axis, parent in zip(axes, parents, strict=True):
            operands += [before[parent], [0, axis]]
        joints.append(jnp.asarray(np.einsum(*operands, [0, 1, *axes])))
    counts, means = jax.jit(
        lambda *arrays: learning.update_state_transition_dirichlet(
            *arrays, num_controls=tables.controls, lr=0.7
        )
    )(tables.transition_counts, tables.transitions, joints, choices)
    assert_close(learned.transition_counts, counts, TOLERANCE)
    assert_close(learned.transitions, means, TOLERANCE)
