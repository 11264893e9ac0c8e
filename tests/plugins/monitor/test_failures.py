"""The faults that hide: slow ones, dead sensors, glitches, and remedies that do not work."""

import numpy as np
import pytest

from conation.errors import ConfigError
from conation_plugins.monitor import Vote
from conation_plugins.monitor.settings import Hypothesis
from tests.plugins.monitor.support import PUMP, REGIMES, eventful, feed, make_stream, noise, status

pytestmark = pytest.mark.filterwarnings("error")

USUAL = np.array([80, 50, 60])
LEAK = {"hypotheses": [{"name": "leak", "expects": {"flow": "low", "pressure": "low"}, "action": "stop"}]}
BLOCKED = np.array([-6, 0, 0])


def running(settings=None, **parts):
    stream = make_stream(settings, **parts)
    feed(stream, noise(300) + USUAL, explain=False)
    return stream


def then(stream, rows, shift=0):
    return feed(stream, noise(rows, seed=stream.state.rows) + USUAL + shift, explain=False)


def news(advice):
    return [item.action for item in advice if item.changed]


@pytest.mark.parametrize("start", [0, 500])
def test_a_slow_failure_alarms_until_it_is_mended_and_then_hides_nothing(start):
    values = noise(10_000) + USUAL
    values[start:, 0] -= np.linspace(0, 40, 10_000 - start)
    stream = make_stream(PUMP)
    advice = feed(stream, values, explain=False)
    assert {item.action for item in advice[5000:]} == {"clear"}
    assert advice[-1].causes[0].detail == "flow has drifted low"
    assert advice[-1].severity > 1
    assert not any(item.alarm for item in then(stream, 300)[25:])
    assert then(stream, 40, BLOCKED)[-1].alarm


def test_noise_that_grows_slowly_alarms():
    values = noise(8000)
    values[:, 0] *= np.linspace(1, 30, 8000)
    assert feed(make_stream(), values, explain=False)[-1].causes[0].signal == "flow"


@pytest.mark.parametrize("heat", [np.linspace(0, 30, 6000), np.full(6000, np.nan)], ids=["drifted", "dead"])
def test_a_bad_sensor_is_an_alert_and_hides_no_other_fault(heat):
    stream = running(LEAK)
    assert set(news(then(stream, 6000, heat[:, None] * [0, 0, 1] if heat[0] == 0 else [0, 0, np.nan]))) == {
        "alert"
    }
    assert then(stream, 30, [-6, -6, heat[-1]])[-1].action == "stop"


def test_dead_sensors_are_an_alarm_and_no_symptom():
    stream = running(LEAK)
    assert news(then(stream, 2000, np.nan)) == ["alert"]
    found = status(stream)
    assert (found.missing, found.advice.hypothesis) == (["flow", "pressure", "heat"], "unexplained")
    assert "flow gives no readings" in found.summary
    assert news(then(stream, 50)) == ["wait"]
    assert status(stream).missing == []


def test_a_hypothesis_may_expect_silence():
    stream = running({"hypotheses": [{"name": "cut", "expects": {"heat": "silent"}, "action": "rewire"}]})
    assert news(then(stream, 60, [0, 0, np.nan])) == ["rewire"]


def test_a_sensor_that_always_came_seldom_or_in_bursts_is_not_dead():
    values, row = noise(3000), np.arange(3000)
    values[row % 35 > 0, 0] = np.nan
    values[row % 150 > 40, 1] = np.nan
    advice = feed(make_stream(), values, explain=False)
    assert not any(cause.kind == "silent" for item in advice for cause in item.causes)


def test_a_stream_that_was_dead_from_the_start_is_an_alarm():
    stream = make_stream()
    assert news(feed(stream, np.full((300, 3), np.nan))) == ["alert"]


@pytest.mark.parametrize("rows", [1, 2])
@pytest.mark.parametrize(
    "parts",
    [
        {"settings": LEAK},
        {
            "added": [Hypothesis(name="well"), Hypothesis(name="dry", action="stop")],
            "functions": {"dry": lambda values, _: 0 if values["flow"] <= 0 else 20},
        },
        {
            "settings": {
                "hypotheses": [
                    {"name": "well", "expects": {"flow": {"mean": 80, "sd": 1}}},
                    {"name": "dry", "expects": {"flow": {"mean": 0, "sd": 1}}, "action": "stop"},
                ]
            }
        },
    ],
    ids=["conditions", "function", "values"],
)
def test_a_glitch_calls_for_nothing_but_a_lasting_collapse_does(parts, rows):
    stream = running(**parts)
    glitch = feed(stream, np.zeros((rows, 3)))
    assert news(glitch + then(stream, 50)) == []
    assert glitch[0].outlier
    assert "looks like a glitch" in glitch[0].rationale
    assert (
        feed(stream, np.tile([0, 0 if parts.get("settings") is LEAK else 50, 60], (4, 1)))[-1].action
        == "stop"
    )


def test_a_glitch_during_a_fault_does_not_change_the_advice():
    stream = running(PUMP)
    then(stream, 100, BLOCKED)
    assert news(feed(stream, np.zeros((1, 3))) + then(stream, 50, BLOCKED)) == []


def test_spikes_that_keep_coming_are_an_alarm():
    assert any(item.alarm for item in then(running(), 30, np.outer(np.arange(30) % 5 == 0, [50, 0, 0])))


def test_a_hard_limit_holds_from_the_first_row_over_every_vote_and_is_not_learned():
    settings = {"limits": {"flow": {"max": 90, "action": "stop"}, "heat": {"min": 50}}}
    stream = make_stream(settings, modules={name: lambda *_: Vote("wait") for name in "ab"})
    [first] = feed(stream, [[95, 50, 60]])
    assert (first.action, first.causes[0].detail) == ("stop", "flow is above its limit of 90")
    assert news(then(stream, 80, np.outer(np.arange(80) % 3 == 0, [20, 0, 0]))) == []
    assert news(then(stream, 200)) == ["wait"]
    assert stream.state.senses.usual(0) == pytest.approx(80, abs=0.3)
    assert feed(stream, [[80, 50, 49]])[0].action == "alert"


@pytest.mark.parametrize("settled", [False, True])
def test_a_fault_that_gets_much_worse_is_news_again(settled):
    stream = running(PUMP)
    [onset] = [item for item in then(stream, 500, [0, 12, 0]) if item.changed]
    if settled:
        stream.outcome(onset.episode, False, "wait")
        assert news(then(stream, 50, [0, 12, 0])) == ["wait"]
    [worse] = [item for item in then(stream, 50, [0, 360, 0]) if item.changed]
    assert onset.severity == 1
    assert worse.severity >= 5
    assert worse.action == ("ask_person" if settled else "vent")
    assert "much worse" in worse.rationale


def test_an_action_that_fails_gives_way_to_the_next_best_and_then_to_a_person():
    stream = running({**PUMP, "actions": [{"name": "bypass", "costs": {"blocked": 3}}]})
    tried = []
    for _ in range(4):
        advice = then(stream, 30, BLOCKED)[-1]
        tried.append(advice.action)
        stream.outcome(advice.episode, False, None)
    assert tried == ["clear", "bypass", "ask_person", "ask_person"]
    assert "The usual action, clear, has failed" in feed(stream, [USUAL + BLOCKED])[0].rationale


def test_an_action_that_keeps_failing_is_not_advised_again_until_it_works():
    stream = running(PUMP)

    def incident(success, action=None):
        advice = then(stream, 30, BLOCKED)[-1]
        then(stream, 100)
        stream.outcome(advice.episode, success, action)
        return advice.action

    assert {incident(True) for _ in range(20)} == {"clear"}
    failing = [incident(False) for _ in range(25)]
    assert set(failing[:3]) == {"clear"}
    assert set(failing[7:]) == {"ask_person"}
    assert [incident(True, "clear") for _ in range(6)][-1] == "clear"


def test_a_longer_horizon_makes_a_dear_repair_worth_it():
    def advise(horizon):
        settings = {**PUMP, "horizon": horizon, "actions": [{"name": "clear", "cost": 25}]}
        return feed(running(settings), noise(30) + USUAL + BLOCKED)[-1]

    assert advise(2).action == "wait"
    # In nats, three to a unit of cost: repair now; or bear one step and then repair.
    assert (advise(10).action, advise(10).efe["clear"], advise(10).efe["wait"]) == ("clear", 75, 105)


def test_a_horizon_sees_what_a_harmless_state_leads_to():
    def advise(horizon, worsens="hot"):
        cold, hot = REGIMES["hypotheses"]
        settings = {
            "horizon": horizon,
            "hypotheses": [{**cold, "leads_to": {worsens: 0.2}}, hot],
            "actions": [
                {"name": "wait", "costs": {"cold": 0, "hot": 100}},
                {"name": "heat", "cost": 3},
                {"name": "cool", "cost": 50},
            ],
        }
        return feed(make_stream(settings), [0.0] * 9)[-1]

    assert (advise(1).action, advise(2).action) == ("wait", "heat")
    assert advise(2).efe["wait"] == pytest.approx(3 * (0.8 * 3 + 0.2 * 13))
    with pytest.raises(ConfigError, match=r"'hott'.*'hot'"):
        advise(2, "hott")


@pytest.mark.parametrize("size", [1, 37])
def test_all_of_it_is_the_same_in_any_batches(size):
    values = np.vstack([eventful(), noise(900, seed=4)])
    values[[250, 500, 501, 1000], :2] = 99
    values[950:1100, 1] = np.nan
    values[900:, 0] -= np.linspace(0, 14, 900)
    settings = {**PUMP, "horizon": 5, "limits": {"pressure": {"max": 15}}, "reflect_every": 150}
    whole, parts = make_stream(settings), make_stream(settings)
    assert [a for start in range(0, 1800, size) for a in feed(parts, values[start : start + size])] == feed(
        whole, values
    )
    assert (parts.news, parts.history.alarms) == (whole.news, whole.history.alarms)
    np.testing.assert_array_equal(parts.history.latest(3)[1], whole.history.latest(3)[1])
