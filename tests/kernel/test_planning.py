import numpy as np
import pytest

from conation.kernel import GenerativeModel, TooLargeError
from tests.kernel.reference import assert_close, brute_plan, make_tables, random_tables

pytestmark = pytest.mark.filterwarnings("error")

PLACES = ["centre", "left", "right", "cue"]
START = {"place": "centre", "cheese": [0.5, 0.5]}


def t_maze(cue_validity):
    """Cheese is in one arm and a shock in the other. An arm cannot be left."""
    move = np.zeros((4, 4, 4))
    for place in range(4):
        for target in range(4):
            move[place if place in (1, 2) else target, place, target] = 1
    reward, hint = np.zeros((3, 4, 2)), np.full((2, 4, 2), 0.5)
    reward[0, [0, 3]] = 1
    reward[1:, 1], reward[1:, 2] = [[0.9, 0.1], [0.1, 0.9]], [[0.1, 0.9], [0.9, 0.1]]
    hint[:, 3] = [[cue_validity, 1 - cue_validity], [1 - cue_validity, cue_validity]]
    return GenerativeModel(
        likelihoods={"reward": reward, "hint": hint},
        transitions={"place": move, "cheese": None},
        log_preferences={"reward": [0, 3, -3]},
        state_labels={"place": PLACES},
        outcome_labels={"reward": ["nothing", "cheese", "shock"], "hint": ["left", "right"]},
        action_labels=PLACES,
    )


def test_the_t_maze_agent_visits_the_cue_first_and_then_follows_it():
    model = t_maze(1.0)
    scores = model.score(START, horizon=2)
    assert scores.policy(scores.efe.argmin())[0] == "cue"
    assert PLACES[scores.action_posterior(16).argmax()] == "cue"
    for side in ("left", "right"):
        beliefs = model.infer({"reward": "nothing", "hint": side}, model.predict(START, "cue")).beliefs
        scores = model.score(beliefs)
        assert scores.policy(scores.efe.argmin()) == [side]


def test_the_t_maze_plan_branches_on_the_cue():
    plan = t_maze(1.0).plan(START, horizon=2)
    assert plan.action == "cue"
    assert [(b.observations, b.probability, b.plan.action) for b in plan.branches()] == [
        (("nothing", "left"), 0.5, "left"),
        (("nothing", "right"), 0.5, "right"),
    ]
    assert plan.branches("left")[0].plan.branches() == []


def test_an_uninformative_cue_is_not_visited():
    model = t_maze(0.5)
    scores = model.score(START, horizon=2)
    assert scores.policy(scores.efe.argmin())[0] in ("left", "right")
    assert model.plan(START, horizon=2).action in ("left", "right")


@pytest.mark.parametrize("seed", range(9))
def test_plans_match_recursion(seed):
    tables = random_tables(seed, zeros=0.4 * (seed % 2), counts=seed == 1, steps=4)
    horizon = 2 if seed % 3 or len(tables.likelihoods) > 2 else 3
    plan = tables.model().plan(tables.beliefs, horizon, start=1)
    assert_close(plan.efe, brute_plan(tables, tables.beliefs, horizon, step=1))


def test_plans_over_unlinked_factors_match_recursion():
    tables = make_tables(np.random.default_rng(0), [2, 3, 2, 2], [2, 2, 2], [2, 0, 1, 1], [[2, 0], [1], [0]])
    assert_close(tables.model().plan(tables.beliefs, 3).efe, brute_plan(tables, tables.beliefs, 3))


def test_pruning_drops_unlikely_observations_but_never_all():
    tables = make_tables(np.random.default_rng(0), [5], [6, 3], [3])
    model = tables.model()
    full, pruned = model.plan(tables.beliefs, 3), model.plan(tables.beliefs, 3, min_probability=0.04)
    likely = [branch.observations for branch in full.branches(0) if branch.probability >= 0.04]
    assert [branch.observations for branch in pruned.branches(0)] == likely
    assert len(likely) < len(full.branches(0))
    assert sum(branch.probability for branch in pruned.branches(0)) == pytest.approx(1)
    assert_close(pruned.efe, full.efe, 0.1)
    assert len(model.plan(tables.beliefs, 3, min_probability=1).branches()) == 1


def test_pruning_actions_can_only_raise_g_and_reaches_far_horizons():
    tables = make_tables(np.random.default_rng(1), [5], [3], [4])
    model = tables.model()
    pruned = model.plan(tables.beliefs, 4, max_actions=2)
    assert np.isfinite(pruned.efe).all()
    assert (pruned.efe >= model.plan(tables.beliefs, 4).efe - 1e-12).all()
    assert np.isinf(pruned.branches()[0].plan.efe).sum() == 2
    assert np.isfinite(model.plan(tables.beliefs, 200, max_actions=1, min_probability=1).efe).all()
    for horizon in (8, 200):
        with pytest.raises(TooLargeError, match="min_probability"):
            tables.model(max_bytes=2**24).plan(tables.beliefs, horizon)


def test_forbidden_outcomes_end_a_branch():
    go_to = np.broadcast_to(np.eye(2)[:, None], (2, 2, 2))
    model = GenerativeModel([np.eye(2)], [go_to], [[-1, -np.inf]])
    assert_close(model.plan([[1, 0]], 50).efe[0], 50)
    assert np.isposinf(model.with_preferences([[-np.inf] * 2]).plan([[1, 0]], 3).efe).all()
