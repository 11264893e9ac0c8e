import numpy as np
import pytest

from conation import kernel
from conation.errors import ConfigError
from conation_plugins.monitor.hypotheses import dormancy, update
from conation_plugins.monitor.settings import Hypothesis
from tests.plugins.monitor.support import PUMP, REGIMES, eventful, feed, make_stream, noise, status


def test_the_update_is_the_stated_formula():
    prior, surprise, success = (
        np.array([0.5, 0.3, 0.2]),
        np.array([0.1, 2.0, 30.0]),
        np.array([0.2, 1.0, 0.5]),
    )
    weights = prior * np.exp(-1.2 * surprise + 0.5 * success)
    expected = (weights / weights.sum() + 1e-6) / (1 + 3e-6)
    np.testing.assert_allclose(
        update(prior, surprise[None], 0.5 * success, 1.2, 1e-6)[-1], expected, rtol=1e-12
    )


def test_enormous_surprises_do_not_underflow():
    beliefs = update(np.array([0.5, 0.5]), np.array([[9000.0, 9001.0]]), np.zeros(2), 1.2, 1e-6)[-1]
    assert beliefs[0] / beliefs[1] == pytest.approx(np.exp(1.2), rel=1e-4)


def test_a_thousand_equal_hypotheses_are_all_awake():
    assert (dormancy(10), dormancy(1000)) == (1e-3, 1e-4)
    many = [{"name": f"h{n}", "expects": {"x": {"mean": 0, "sd": 1}}} for n in range(1000)]
    stream = make_stream({"hypotheses": many})
    feed(stream, [0.0])
    assert status(stream).dormant == ["unexplained"]


def test_a_wrong_hypothesis_loses_despite_its_prior():
    cold, hot = REGIMES["hypotheses"]
    stream = make_stream({"hypotheses": [cold, {**hot, "prior": 10_000}]})
    advice = feed(stream, noise(10, 1))
    assert (advice[0].hypothesis, advice[0].action) == ("hot", "cool")
    assert (advice[-1].hypothesis, advice[-1].action) == ("cold", "heat")
    assert "hot" in stream.reflect("request").dormant


def test_a_dormant_hypothesis_returns_after_a_change_of_regime():
    stream = make_stream(REGIMES)
    assert "hot" not in feed(stream, noise(150, 1))[-1].beliefs
    assert "hot" in stream.reflect("request").dormant
    advice = feed(stream, noise(8, 1) + 6)
    assert advice[-1].action == "cool"
    report = stream.reflect("request")
    assert "hot" in report.returned
    assert "cold" in report.dormant
    assert report.drifting == ["beliefs"]


def test_faults_are_told_apart_and_one_that_nobody_declared_is_unexplained():
    values = noise(900)
    values[300:400, 0] -= 5
    values[500:600, 1] += 5
    values[700:800, 0] += 5
    advice = feed(make_stream(PUMP), values)
    assert [item.action for item in advice if item.changed] == [
        "clear",
        "wait",
        "vent",
        "wait",
        "alert",
        "wait",
    ]
    assert advice[750].rationale == (
        "Alarm: flow is high. The reading of flow is 6.86, where -0.0633 is usual. No hypothesis explains this."
    )


def test_a_second_faulty_signal_is_news_too():
    values = noise(600)
    values[300:, 0] += 5
    values[450:, 1] += 5
    news = [item for item in feed(make_stream(), values) if item.changed]
    assert [(item.action, len(item.causes)) for item in news] == [("alert", 1), ("alert", 2)]


def test_g_agrees_with_the_kernels_risk_and_ambiguity():
    costs = {"cold": 0, "hot": 0, "unexplained": 0}
    stream = make_stream(
        {**REGIMES, "actions": [{"name": "test", "cost": 2, "reveals": 0.8, "costs": costs}]}
    )
    [advice] = feed(stream, [3.0])
    belief = stream.state.beliefs
    shows = np.vstack([0.8 * np.eye(3), np.full(3, 0.2)])
    shown = kernel.risk(kernel.predict_outcomes(shows, belief), np.full(4, -3 * 2.0)) + kernel.ambiguity(
        shows, belief
    )
    assert advice.efe["test"] == pytest.approx(shown)
    assert advice.efe["heat"] == pytest.approx(3 * 10 * (1 - belief[0]))
    assert advice.action == "test"
    assert feed(stream, [0.0] * 3)[-1].action == "heat"


def test_costs_and_not_the_likeliest_hypothesis_choose_the_action():
    [advice] = feed(make_stream({**REGIMES, "actions": [{"name": "heat", "costs": {"hot": 500}}]}), [2.5])
    assert (advice.hypothesis, advice.action) == ("cold", "cool")


def test_a_cost_under_an_unknown_hypothesis_is_refused():
    with pytest.raises(ConfigError, match=r"'hott'.*'hot'"):
        make_stream({**REGIMES, "actions": [{"name": "heat", "costs": {"hott": 5}}]})


def test_a_row_of_gaps_is_no_evidence():
    stream = make_stream(REGIMES)
    before, after = feed(stream, [2.0, np.nan])
    assert after.probability == pytest.approx(before.probability, abs=1e-5)


def test_success_favours_a_hypothesis_and_counts_once():
    stream = make_stream(REGIMES)
    [first] = feed(stream, [2.9])
    for _ in range(3):
        stream.outcome(first.episode, True, None)
    before = stream.state.beliefs
    feed(stream, [3.0])
    after = stream.state.beliefs
    assert after[0] / after[1] == pytest.approx(
        before[0] / before[1] * np.exp(0.5 * (2 / 3 - 1 / 2)), rel=1e-4
    )
    stream.outcome(first.episode, False, None)
    assert stream.state.outcomes == {"cold": (0, 1)}


def test_a_hypothesis_whose_function_fails_is_named_and_gains_nothing():
    stream = make_stream(
        added=[Hypothesis(name="odd", action="act")], functions={"odd": lambda v, _: 1 / v["x"]}
    )
    failed, fine = feed(stream, [0.0, 5.0])
    assert failed.failures == ["odd: ZeroDivisionError"]
    assert not fine.failures
    assert fine.probability > failed.probability


@pytest.mark.parametrize("size", [1, 37])
def test_every_layer_gives_the_same_advice_in_any_batches(size):
    values, stream = eventful(), make_stream({**PUMP, "reflect_every": 150})
    whole = feed(make_stream({**PUMP, "reflect_every": 150}), values)
    assert [
        a for start in range(0, len(values), size) for a in feed(stream, values[start : start + size])
    ] == whole


def test_an_expected_signal_that_never_arrives_is_listed():
    stream = make_stream(PUMP)
    feed(stream, noise(3, 2), ["Flow", "pressure"])
    assert status(stream).missing == ["flow"]
