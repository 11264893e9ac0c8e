import itertools
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from conation.kernel import GenerativeModel, ambiguity, information_gain, risk
from tests.kernel.reference import assert_close, brute_scores, make_tables, random_table, random_tables

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("seed", range(24))
def test_every_term_matches_enumeration(seed):
    horizon = 2 if seed % 3 else 1 + seed // 3 % 5
    options = {"counts": seed % 4 < 2, "zeros": 0.4 * (seed % 5 < 2), "steps": 7 * (seed % 7 < 4)}
    tables = random_tables(seed, **options)
    scores = tables.model().score(tables.beliefs, horizon, start=1)
    for name, expected in brute_scores(tables, horizon, start=1).items():
        assert_close(getattr(scores, name), expected)
    assert_close(scores.efe, scores.risk + scores.ambiguity - scores.novelty)
    assert_close(scores.efe, scores.expected_cost - scores.information_gain - scores.novelty)


@pytest.mark.parametrize("seed", range(9))
def test_float32_stays_float32_and_agrees(seed):
    tables = random_tables(seed, counts=True, zeros=0.3)
    single = tables.model(dtype=np.float32).score(tables.beliefs, 3)
    assert single.efe.dtype == single.risk.dtype == single.posterior().dtype == np.float32
    assert_close(single.efe, tables.model().score(tables.beliefs, 3).efe, 1e-4)


@pytest.mark.parametrize(
    ("states", "outcomes", "actions", "horizon"),
    [(256, 64, 6, 4), (131, 37, 7, 3), (300, 170, 5, 3), (50, 150, 1000, 1), (5, 3, 2, 13)],
)
def test_tiled_and_blocked_products_match_plain_ones(states, outcomes, actions, horizon):
    tables = make_tables(np.random.default_rng(0), [states], [outcomes], [actions])
    (likelihood,), (transition,) = tables.likelihoods, tables.transitions
    beliefs, expected = tables.beliefs[0][None], np.zeros(1)
    for _ in range(horizon):
        beliefs = np.einsum("tsu,ns->nut", transition, beliefs, optimize=True).reshape(-1, states)
        step = risk(beliefs @ likelihood.T, tables.log_preferences[0]) + ambiguity(likelihood, beliefs)
        expected = expected.repeat(actions) + step
    model = tables.model()
    scores = model.score(tables.beliefs, horizon)
    assert_close(scores.efe, expected)
    assert_close(model.score(tables.beliefs, policies=scores.policies[::5]).efe, expected[::5])


@pytest.mark.parametrize("horizon", [1, 2, 3])
@pytest.mark.parametrize("controls", [[2, 3, 0], [1, 2, 2]])
def test_independent_factors_match_enumeration_alone_and_in_a_large_batch(horizon, controls):
    rng = np.random.default_rng(horizon)
    tables = make_tables(
        rng, [3, 2, 4], [3, 2, 2], controls, [[2, 0, 1], [1, 0], [2]], zeros=0.3, counts=True
    )
    tables.transition_counts = [None] * 3
    model, expected = tables.model(), brute_scores(tables, horizon)["efe"]
    assert_close(model.score(tables.beliefs, horizon).efe, expected)
    crowd = [np.vstack([random_table(rng, (len(belief), 199)).T, belief]) for belief in tables.beliefs]
    assert_close(model.score(crowd, horizon).efe[-1], expected)


def test_sequences_come_in_product_order():
    tables = random_tables(3)
    scores = tables.model().score(tables.beliefs, 3)
    assert scores.policies.tolist() == [list(p) for p in itertools.product(range(3), repeat=3)]
    assert scores.policy(5) == [0, 1, 2]


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("count", [1, 3, 400])
def test_a_list_of_policies_for_a_batch_matches_single_calls(seed, count):
    rng = np.random.default_rng(seed)
    tables = random_tables(seed, counts=True, steps=4)
    model = tables.model()
    beliefs = [random_table(rng, (len(belief), 3, 2)).T for belief in tables.beliefs]
    beliefs[1:] = [belief[0] for belief in beliefs[1:]]
    everything = model.score(beliefs, 4)
    picked = rng.integers(everything.efe.shape[-1], size=count)
    listed = model.score(beliefs, policies=everything.policies[picked])
    assert_close(listed.efe, everything.efe[..., picked])
    assert_close(listed.novelty, everything.novelty[..., picked])
    alone = model.score([beliefs[0][1, 2], *(belief[2] for belief in beliefs[1:])], 4)
    assert_close(everything.efe[1, 2], alone.efe)


def test_policies_may_name_each_controls_choice():
    tables = make_tables(np.random.default_rng(0), [3, 2, 4], [3], [2, 0, 3])
    model = tables.model()
    by_control = model.score(tables.beliefs, policies=[[[1, 0, 2], [0, 0, 1]]])
    assert_close(by_control.efe, model.score(tables.beliefs, policies=[[5, 1]]).efe)


def test_a_long_policy_needs_no_tree():
    model = GenerativeModel([np.eye(2)], [np.stack([np.eye(2)] * 6, axis=-1)], [[-1, -3]])
    assert_close(model.score([[1, 0]], policies=[[4] * 500]).efe, [500])


def test_factors_can_share_a_control():
    tables = make_tables(np.random.default_rng(1), [3, 4], [3], [3, 3], counts=True)
    shared = tables.model(controls=[0, 0])
    together = np.array(list(itertools.product([0, 4, 8], repeat=3)))
    expected = tables.model().score(tables.beliefs, policies=together).efe
    assert_close(shared.score(tables.beliefs, 3).efe, expected)
    assert_close(shared.score(tables.beliefs, policies=[[0, 1, 2]]).efe, expected[5])


def test_two_thousand_static_goals_need_no_transition():
    rng = np.random.default_rng(0)
    answers, goals = random_table(rng, (3, 2000, 4)), random_table(rng, (2000,))
    ask = np.broadcast_to(np.eye(4)[:, None], (4, 4, 4))
    scores = GenerativeModel([answers], [None, ask]).score([goals, np.eye(4)[0]])
    assert_close(scores.information_gain, information_gain(answers.transpose(2, 0, 1), goals))
    still = GenerativeModel([answers[..., 0]]).score([goals], horizon=70)
    assert_close(still.information_gain, 70 * scores.information_gain[:1])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("static_factors", [0, 1])
@pytest.mark.parametrize("horror", [-np.inf, -1e308, -1e30])
def test_zeros_and_huge_costs_give_no_nan(dtype, static_factors, horror):
    go_to = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
    likelihood = np.eye(2).reshape(2, 2, *[1] * static_factors)
    model = GenerativeModel([likelihood], [go_to, *[None] * static_factors], [[0, horror]], dtype=dtype)
    scores = model.score([[1, 0], *[[1]] * static_factors], horizon=3)
    assert_close(scores.efe[0], 0, 1e-12)
    assert_close(scores.risk[0], 0, 1e-12)
    assert (scores.efe[1:] > 1e29).all()
    assert_close(scores.posterior(16), np.eye(8)[0])
    assert_close(scores.posterior(0).sum(), 1, 1e-6)


def test_habits_may_change_with_time():
    tables = make_tables(np.random.default_rng(0), [3], [3], [2])
    model = tables.model(habits=[[0.5, 0.5], [0.9, 0.1], [0, 1]])
    scores = model.score(tables.beliefs, 2, start=1)
    assert_close(scores.posterior(0), [0, 0.9, 0, 0.1])
    assert_close(scores.action_posterior(0), [0.9, 0.1])
    assert_close(scores.posterior(0, log_habit=np.zeros(4)), [0.25] * 4)
    listed = model.score([np.eye(3)], policies=[[1, 1], [0, 1], [1, 0]], start=1)
    assert_close(listed.action_posterior(0), np.tile([0.9, 0.1], (3, 1)))
    steady = tables.model(habits=[0.8, 0.2]).score(tables.beliefs, 2)
    assert_close(steady.posterior(0), [0.64, 0.16, 0.16, 0.04])


def test_new_preferences_leave_the_old_model_alone():
    tables = random_tables(4, counts=True)
    model, before = tables.model(), brute_scores(tables, 1)["efe"]
    model.score(tables.beliefs)
    tables.log_preferences[0] = -tables.log_preferences[0]
    changed = model.with_preferences({0: tables.log_preferences[0]})
    assert_close(changed.score(tables.beliefs).efe, brute_scores(tables, 1)["efe"])
    assert_close(model.score(tables.beliefs).efe, before)


def test_changing_the_inputs_afterwards_changes_nothing():
    tables = random_tables(0)
    expected = brute_scores(tables, 2)["risk"]
    scores = tables.model().score(tables.beliefs, 2)
    for array in (*tables.beliefs, *tables.likelihoods, *tables.transitions, *tables.log_preferences):
        array[...] = 7
    assert_close(scores.risk, expected)


def test_threads_can_share_a_model_and_processes_can_receive_it():
    rng = np.random.default_rng(0)
    tables = make_tables(rng, [64], [32], [6])
    beliefs = random_table(rng, (64, 40)).T
    shared, private = tables.model(), tables.model()
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda belief: shared.score([belief], 4).efe, beliefs))
    assert_close(results, [private.score([belief], 4).efe for belief in beliefs], 0)
    assert_close(pickle.loads(pickle.dumps(shared)).score([beliefs[0]], 4).efe, results[0], 0)


@pytest.mark.parametrize(
    ("states", "controls", "horizon"), [([40], [6], 7), ([400], [3], 8), ([9, 8, 7], [3, 2, 0], 6)]
)
def test_the_longest_horizon_allowed_stays_within_max_bytes(states, controls, horizon):
    tables = make_tables(np.random.default_rng(0), states, [20], controls)
    model = tables.model(max_bytes=(limit := 20 * 2**20))
    model.score(tables.beliefs, 3).risk.sum()
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="max_bytes"):  # noqa: PT012
            for longer in range(horizon - 2, horizon + 4):
                model.score(tables.beliefs, longer).risk.sum()
        assert limit / 20 < tracemalloc.get_traced_memory()[1] < limit
    finally:
        tracemalloc.stop()


def test_editing_one_result_in_place_leaves_the_others_right():
    tables = random_tables(0)
    scores = tables.model().score(tables.beliefs, policies=[[0, 1], [1, 1]])
    scores.policies[...] = 0
    scores.expected_cost[...] = 0
    assert_close(scores.risk + scores.ambiguity, scores.efe)
