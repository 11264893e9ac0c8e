import re

import numpy as np
import pytest

from conation import kernel
from conation.kernel import GenerativeModel, KernelError, TooLargeError

pytestmark = pytest.mark.filterwarnings("error")

LIKELIHOOD, TRANSITION, BELIEF = np.full((2, 3), 1 / 2), np.full((3, 3, 6), 1 / 3), np.full(3, 1 / 3)


def build(**changes):
    return GenerativeModel(**{"likelihoods": [LIKELIHOOD], "transitions": [TRANSITION]} | changes)


def spoiled(table, index, value):
    table = table.copy()
    table[index] = value
    return table


BAD_MODELS = {
    "likelihoods[0] is not normalised along axis 0 (outcome): [:, 2] sums to 0.9": {
        "likelihoods": [spoiled(LIKELIHOOD, (0, 2), 0.4)]
    },
    "transitions['place'] is not normalised along axis 0 (next state): [:, 1, 4]": {
        "transitions": {"place": spoiled(TRANSITION, (0, 1, 4), 0)}
    },
    "transitions[0] holds NaN at [0, 1, 4] (axes: next state, state of factor 0, action)": {
        "transitions": [spoiled(TRANSITION, (0, 1, 4), np.nan)]
    },
    "likelihoods[0] holds -0.5 at [1, 0]": {"likelihoods": [[[1.5] * 3, [-0.5] * 3]]},
    "likelihoods[0] has shape (2, 2): axis 1 (state of factor 0) has 2": {"likelihoods": [np.eye(2)]},
    "transitions[0] has shape (3, 4, 6): axis 1": {"transitions": [np.full((3, 4, 6), 1 / 3)]},
    "transitions[0] has shape (3,), but needs one axis for each of": {"transitions": [BELIEF]},
    "log_preferences[0] has shape (3,): axis 0 (outcome)": {"log_preferences": [BELIEF]},
    "log_preferences[0] holds NaN at [1] (axes: outcome)": {"log_preferences": [[0, np.nan]]},
    "log_preferences[0] holds inf": {"log_preferences": [[0, np.inf]]},
    "log_preferences has 2 entries; give 1": {"log_preferences": [0, 1]},
    "as in likelihoods=[...]": {"likelihoods": LIKELIHOOD},
    "likelihoods is empty": {"likelihoods": []},
    "likelihoods[0] has rows of different lengths": {"likelihoods": [[[1, 1, 1], [0]]]},
    "list them in likelihood_dependencies": {"transitions": [TRANSITION, TRANSITION]},
    "likelihood_dependencies[0] is ['plaice']": {"likelihood_dependencies": [["plaice"]]},
    "likelihood_counts[0] is all zero along axis 0": {
        "likelihoods": None,
        "likelihood_counts": [np.eye(2, 3)],
    },
    "transition_counts[0] has shape (3, 3, 2): axis 2 (action)": {"transition_counts": [np.ones((3, 3, 2))]},
    "habits is not normalised along axis 0 (action)": {"habits": np.ones(6)},
    "action_labels is ['a']; give a list of 6": {"action_labels": ["a"]},
    "dtype is float16": {"dtype": np.float16},
    "shares control 0": {
        "transitions": [TRANSITION, TRANSITION[..., :2]],
        "likelihood_dependencies": [[0]],
        "controls": [0, 0],
    },
}


@pytest.mark.parametrize("message", BAD_MODELS)
def test_a_bad_model_is_refused_by_name(message):
    with pytest.raises(KernelError, match=re.escape(message)):
        build(**BAD_MODELS[message])


BAD_CALLS = {
    "beliefs[0] is not normalised": lambda: build().score([BELIEF * 2]),
    "beliefs[0] holds NaN at [1]": lambda: build().score([spoiled(BELIEF, 1, np.nan)]),
    "beliefs[0] holds inf at [1]": lambda: build().score([spoiled(BELIEF, 1, np.inf)]),
    "beliefs[0] holds -1.0 at [2]": lambda: build().score([np.array([1.0, 1, -1])]),
    "axis 1 (state) has 2 entries, but needs 3": lambda: build().score([np.eye(2)]),
    "beliefs[0] is missing": lambda: build().score({}),
    "beliefs has the unknown name 'x'": lambda: build().score({"x": BELIEF}),
    "beliefs is of type ndarray": lambda: build().score(BELIEF),
    "horizon is 0": lambda: build().score([BELIEF], 0),
    "horizon is 2.5": lambda: build().score([BELIEF], 2.5),
    "horizon is 3, but policies have 2 steps": lambda: build().score([BELIEF], 3, policies=[[0, 1]]),
    "policies holds -1 at [0, 1]": lambda: build().score([BELIEF], policies=[[0, -1]]),
    "factors[0] is 'rain'": lambda: kernel.belief_propagation({"rain": [0.8, 0.2]}),
    "policies has shape (2,)": lambda: build().score([BELIEF], policies=[0, 1]),
    "log_preferences[0] has 2 entries on axis 0": lambda: build(log_preferences=[np.eye(2)]).score(
        [BELIEF], 3
    ),
    "log_habit has shape (2,)": lambda: build().score([BELIEF]).posterior(log_habit=[0, 0]),
    "observations[0] holds 2": lambda: build().infer([2], [BELIEF]),
    "observations[0] holds the unknown label 'x'": lambda: build().infer(["x"], [BELIEF]),
    "prior has (3,), observations[0] has (2,)": lambda: build().infer([[0, 1]], [np.eye(3)]),
    "method is 'best'": lambda: build().infer([0], [BELIEF], method="best"),
    "action is missing": lambda: build().predict([BELIEF]),
    "2 observations and 2 actions": lambda: build().filter([[0], [1]], [BELIEF], [0, 0]),
    "Nothing to learn": lambda: build().learn([0], [BELIEF]),
    "one agent at a time": lambda: build().plan([np.eye(3)], 2),
    "forgetting is 2": lambda: kernel.update_counts([1], [1], forgetting=2),
    "precision is -1": lambda: kernel.policy_posterior([1], -1),
    "efe holds NaN": lambda: kernel.policy_posterior([1, np.nan], 1),
    "arousal=nan": lambda: kernel.precision(np.nan, 0),
    "impossible in every state": lambda: kernel.bayes_update([1, 0], [-np.inf, 0]),
    "preferred_variance holds 0.0": lambda: kernel.gaussian_risk(0, 1, 0, 0),
    "mean has (3,)": lambda: kernel.gaussian_risk(BELIEF, 1, [0, 0], 1),
    "axis 0 (variable 'a') has 2": lambda: kernel.belief_propagation([(["a"], BELIEF), (["a"], [1, 1])]),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call_is_refused_by_name(message):
    with pytest.raises(KernelError, match=re.escape(message)):
        BAD_CALLS[message]()


def test_the_tolerance_on_sums_follows_the_dtype():
    nearly = LIKELIHOOD * (1 + 1e-6)
    build(likelihoods=[nearly.astype(np.float32)])
    with pytest.raises(KernelError, match="not normalised"):
        build(likelihoods=[nearly])


@pytest.mark.parametrize("dtype", [None, np.float64])
def test_a_model_accepts_its_own_results_when_tables_were_float32(dtype):
    rough = np.float32(1 + 5e-5)
    model = build(
        likelihoods=[np.float32(LIKELIHOOD) * rough],
        transitions=[np.float32(TRANSITION) * rough],
        dtype=dtype,
    )
    beliefs = model.infer([None], [np.float32(BELIEF) * rough]).beliefs
    for _ in range(10):
        beliefs = model.predict(beliefs, 0)
    assert np.isfinite(model.score(beliefs).efe).all()


@pytest.mark.parametrize("horizon", [12, 40, 100_000])
def test_a_horizon_that_would_not_fit_is_refused(horizon):
    with pytest.raises(TooLargeError, match=rf"6\^{horizon} sequences.*max_bytes.*Shorten the horizon"):
        build().score([BELIEF], horizon)
