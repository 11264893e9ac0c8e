import math

import numpy as np
import pytest

from conation.kernel import GenerativeModel, dirichlet_log_evidence, update_counts
from tests.kernel.reference import assert_close, random_tables, weighted_states

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("seed", range(9))
def test_one_step_of_learning_matches_enumeration(seed):
    tables = random_tables(seed, counts=True)
    model, before = tables.model(), tables.beliefs
    action, observations = model.action_count - 1, [1] * len(tables.likelihoods)
    predicted = model.predict(before, action)
    after = model.infer(observations, predicted).beliefs
    learned = model.learn(observations, after, previous_beliefs=before, actions=action, rate=2)
    for m, counts in enumerate(tables.likelihood_counts):
        for states, weight in weighted_states(after, tables.likelihood_dependencies[m]):
            counts[1, *states] += 2 * weight
        assert_close(learned.likelihood_counts[m], counts)
        assert_close(learned.likelihoods[m], counts / counts.sum(axis=0))
    for f, counts in enumerate(tables.transition_counts):
        if counts is not None:
            for states, weight in weighted_states(before, tables.transition_dependencies[f]):
                counts[:, *states, -1] += (
                    2 * weight * tables.transitions[f][:, *states, -1] * after[f] / predicted[f]
                )
            assert_close(learned.transition_counts[f], counts)
            assert_close(counts.sum() - model.transition_counts[f].sum(), 2)


def test_novelty_draws_an_agent_to_what_it_has_not_tried_and_then_fades():
    go_to = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
    model = GenerativeModel(transitions=[go_to], likelihood_counts=[[[50, 1], [50, 1]]])
    scores = model.score([[1, 0]])
    assert scores.efe.argmin() == 1
    assert_close(scores.novelty[1], math.log(2) - 0.5)
    experienced = model.learn([[0, 1] * 500], [[0, 1]])
    assert experienced.score([[1, 0]]).efe.argmin() == 0
    assert_close(model.likelihood_counts[0], [[50, 1], [50, 1]])


def test_forgetting_follows_a_change_and_returns_to_the_first_counts():
    steady = forgetful = GenerativeModel(likelihood_counts=[[[1, 2], [1, 3]]])
    for outcome in [0] * 100 + [1] * 40:
        steady = steady.learn([outcome], [[1, 0]])
        forgetful = forgetful.learn([outcome], [[1, 0]], forgetting=0.1)
    assert steady.likelihoods[0][1, 0] < 0.3 < 0.9 < forgetful.likelihoods[0][1, 0]
    assert_close(forgetful.likelihood_counts[0][:, 1], [2, 3])


def test_habits_are_learned_for_the_step_given():
    stay = np.stack([np.eye(2)] * 3, axis=-1)
    model = GenerativeModel([np.eye(2)], [stay], habit_counts=[1, 1, 1], action_labels=["a", "b", "c"])
    assert_close(model.learn(actions=["c", "c", "a"]).score([[1, 0]]).posterior(), [2 / 6, 1 / 6, 3 / 6])
    timed = GenerativeModel([np.eye(2)], [stay], habit_counts=np.ones((2, 3))).learn(actions=0, step=1)
    assert_close(timed.habit_counts, [[1, 1, 1], [2, 1, 1]])


def test_a_transition_without_actions_is_learned():
    model = GenerativeModel([np.eye(2)], transition_counts=[np.ones((2, 2))])
    assert_close(
        model.learn(beliefs=[[0, 1]], previous_beliefs=[[1, 0]]).transition_counts[0][..., 0],
        [[1, 1], [2, 1]],
    )


def test_a_float32_model_keeps_counting_past_two_to_the_24():
    model = GenerativeModel(likelihood_counts=[np.full((2, 1), 2**24, np.float32)]).learn([0], [[1]])
    assert model.dtype == model.likelihoods[0].dtype == np.float32
    assert model.likelihood_counts[0][0, 0] == 2**24 + 1


def test_zero_counts_stay_zero_and_others_stay_positive():
    counts = update_counts([0, 4, 4], [1, 1, 0], forgetting=1)
    assert counts[:2].tolist() == [0, 1]
    assert 0 < counts[2] < 1e-300
    assert_close(update_counts([4, 2], [1, 0], rate=3, forgetting=0.5, prior=1), [5.5, 1.5])


def test_dirichlet_evidence_is_the_product_of_successive_predictions():
    assert_close(dirichlet_log_evidence([1, 2, 0], [2, 1, 0]), math.log(1 / 3 * 2 / 4 * 2 / 5))
    assert dirichlet_log_evidence([1, 0], [0, 1]) == -np.inf
