import math

import numpy as np
import pytest

from conation import kernel
from conation.kernel import GenerativeModel, belief_propagation
from tests.kernel.reference import (
    assert_close,
    brute_marginals,
    brute_posterior,
    make_tables,
    random_table,
    random_tables,
)

pytestmark = pytest.mark.filterwarnings("error")


def test_the_gap_between_a_half_and_four_fifths():
    prior, log_likelihood = [0.5, 0.5], np.log([0.8, 0.2])
    free_energy = kernel.variational_free_energy([0.5, 0.5], prior, log_likelihood)
    assert_close(free_energy + kernel.log_evidence(prior, log_likelihood), 0.223144, 1e-6)
    assert kernel.elbo([0.5, 0.5], prior, log_likelihood) == -free_energy


@pytest.mark.parametrize("seed", range(10))
def test_free_energy_bounds_surprise_and_meets_it_at_the_posterior(seed):
    rng = np.random.default_rng(seed)
    prior, logs = random_table(rng, (6,), zeros=0.2), -rng.exponential(3, 6)
    surprise = -kernel.log_evidence(prior, logs)
    assert_close(surprise, -math.log(prior @ np.exp(logs)))
    guesses, posterior = random_table(rng, (6, 200), zeros=0.3).T, kernel.bayes_update(prior, logs)
    free_energy = kernel.variational_free_energy(guesses, prior, logs)
    assert (free_energy >= surprise - 1e-12).all()
    assert_close(free_energy, surprise + kernel.kl_divergence(guesses, posterior))
    assert_close(kernel.variational_free_energy(posterior, prior, logs), surprise, 1e-12)


def test_model_comparison():
    evidences = {"fair": -5000.0, "bent": -5000 + math.log(3), "impossible": -np.inf}
    comparison = kernel.compare_models(evidences)
    assert comparison.best == "bent"
    assert comparison.posterior == pytest.approx({"fair": 0.25, "bent": 0.75, "impossible": 0})
    assert comparison.log_bayes_factors["fair"] == pytest.approx(-math.log(3))
    assert kernel.compare_models(evidences, {"impossible": 0, "bent": 0.1, "fair": 0.9}).best == "fair"
    assert kernel.compare_models(np.array([-2.0, -1.0]), [0.5, 0.5]).best == 1


@pytest.mark.parametrize("seed", range(20))
def test_propagation_is_exact_on_trees_and_forests(seed):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 4, 7).tolist()
    scopes, placed = [[0]], 1
    while placed < len(sizes):
        new = list(range(placed, min(placed + rng.integers(1, 3), len(sizes))))
        anchor = [int(rng.integers(placed))] if rng.random() < 0.85 else []
        scopes += [rng.permutation(anchor + new).tolist(), [int(rng.integers(placed))]]
        placed += len(new)
    factors = []
    for index in rng.permutation(len(scopes)):
        shape = [sizes[v] for v in scopes[index]]
        table = rng.exponential(size=shape) * (rng.random(shape) > 0.2)
        table.flat[0] = 1
        factors.append((scopes[index], table))
    expected, total = brute_marginals(sizes, factors)
    result = belief_propagation(factors)
    assert (result.exact, result.loopy, result.iterations) == (True, False, 1)
    assert_close([result.beliefs[v] for v in range(len(sizes))], expected, 1e-10)
    assert_close(result.log_partition, math.log(total), 1e-10)


def test_propagation_says_when_a_graph_is_loopy():
    agree = np.array([[2.0, 1.0], [1.0, 2.0]])
    factors = [([0], np.array([0.8, 0.2])), ([0, 1], agree), ([1, 2], agree), ([2, 0], agree)]
    result = belief_propagation(factors)
    assert (result.exact, result.loopy, result.converged) == (False, True, True)
    assert 1e-4 < abs(result.beliefs[1][0] - brute_marginals([2] * 3, factors)[0][1][0]) < 0.05
    assert not belief_propagation(factors, max_iterations=2).converged


def test_a_long_chain_neither_recurses_nor_underflows():
    result = belief_propagation([([t, t + 1], 1e-3 * np.eye(2)) for t in range(1200)] + [([0], [0.3, 0.7])])
    assert_close(result.beliefs[1200], [0.3, 0.7])
    assert_close(result.log_partition, 1200 * math.log(1e-3), 1e-8)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("method", ["auto", "exact", "propagation", "mean_field"])
def test_inference_is_exact_when_it_says_so(seed, method):
    tables = random_tables(seed)
    observations = [None if m == 2 and seed % 2 else m % 2 for m in range(len(tables.likelihoods))]
    expected, evidence = brute_posterior(tables, tables.beliefs, observations)
    posterior = tables.model().infer(observations, tables.beliefs, method=method)
    assert posterior.converged
    assert posterior.exact or method in ("propagation", "mean_field")
    if posterior.exact:
        assert_close(posterior.beliefs, expected)
        assert_close(posterior.free_energy, -math.log(evidence))
    elif method == "mean_field":
        assert -math.log(evidence) <= posterior.free_energy < -math.log(evidence) + 1
    else:
        assert_close(posterior.beliefs, expected, 0.2)


@pytest.mark.parametrize("method", ["auto", "propagation", "mean_field"])
def test_a_batch_of_agents_matches_single_calls(method):
    rng = np.random.default_rng(0)
    tables = make_tables(rng, [3, 4, 2, 2], [3, 2, 2], [0, 0, 0, 2], [[1, 0], [2, 1], [0]])
    model = tables.model()
    prior = [random_table(rng, (3, 5)).T, *tables.beliefs[1:]]
    first, third = rng.integers(3, size=5), rng.integers(2, size=5)
    batch = model.infer([first, 1, np.eye(2)[third]], prior, method=method)
    for agent in range(5):
        alone = model.infer([first[agent], 1, third[agent]], [prior[0][agent], *prior[1:]], method=method)
        assert_close([belief[agent] for belief in batch.beliefs], alone.beliefs, 1e-8)
        assert_close(batch.log_evidence[agent], alone.log_evidence, 1e-8)


def test_thirty_linked_factors_are_exact_as_a_chain_and_approximate_as_a_ring():
    reads = [[f, (f + 1) % 30] for f in range(30)]
    tables = make_tables(np.random.default_rng(0), [3] * 30, [2] * 30, [0] * 30, reads)
    model = tables.model()
    assert model.infer([0] * 29 + [None], tables.beliefs).exact
    assert not model.infer([0] * 30, tables.beliefs).exact
    with pytest.raises(kernel.TooLargeError, match="30 linked factors"):
        model.infer([0] * 30, tables.beliefs, method="exact")


def test_many_unlikely_observations_do_not_underflow():
    rare = np.array([[1e-6, 2e-6], [1 - 1e-6, 1 - 2e-6]], np.float32)
    posterior = GenerativeModel([rare, rare[:, ::-1]] * 20 + [rare]).infer([0] * 41, [[0.5, 0.5]])
    assert_close(posterior.beliefs[0], [1 / 3, 2 / 3], 1e-5)


def test_mean_field_survives_exact_zeros():
    same = np.stack([np.eye(2), 1 - np.eye(2)])
    posterior = GenerativeModel([same]).infer([0], [[0.7, 0.3], [0.6, 0.4]], method="mean_field")
    assert_close(posterior.beliefs, [[1, 0], [1, 0]])
    assert posterior.log_evidence <= math.log(0.7 * 0.6 + 0.3 * 0.4)


@pytest.mark.parametrize("method", ["auto", "propagation", "mean_field"])
def test_an_impossible_observation_is_refused(method):
    same = np.stack([np.eye(2), 1 - np.eye(2)])
    with pytest.raises(kernel.KernelError, match="impossible"):
        GenerativeModel([same]).infer([0], [[1, 0], [0, 1]], method=method)


def test_filtering_matches_the_sum_over_paths():
    tables = make_tables(np.random.default_rng(0), [3], [3], [2])
    (likelihood,), (transition,), seen, actions = (
        tables.likelihoods,
        tables.transitions,
        [2, 0, 1, 1],
        [1, 0, 1],
    )
    factors = [([0], tables.beliefs[0]), *(([t], likelihood[o]) for t, o in enumerate(seen))]
    factors += [([t + 1, t], transition[..., action]) for t, action in enumerate(actions)]
    expected, evidence = brute_marginals([3] * 4, factors)
    posterior = tables.model().filter([[o] for o in seen], tables.beliefs, actions)
    assert posterior.exact
    assert_close(posterior.beliefs[0], expected[-1])
    assert_close(posterior.log_evidence, math.log(evidence))


def test_filtering_linked_factors_is_marked_approximate():
    tables = make_tables(np.random.default_rng(0), [2, 2], [2], [0, 0])
    assert not tables.model().filter([[0], [1]], tables.beliefs).exact


def test_predicted_outcomes_are_the_evidence_for_each():
    tables = make_tables(np.random.default_rng(0), [2, 3], [4, 2], [0, 2], [[1, 0], [1]])
    predicted = tables.model().predict_outcomes(tables.beliefs)
    assert_close(predicted[0], [brute_posterior(tables, tables.beliefs, [o, None])[1] for o in range(4)])
    assert_close(predicted[1], [brute_posterior(tables, tables.beliefs, [None, o])[1] for o in range(2)])
