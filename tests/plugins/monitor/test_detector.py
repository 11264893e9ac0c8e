import numpy as np
import pytest

from conation_plugins.monitor.detector import Detector
from conation_plugins.monitor.sensing import Batch
from tests.plugins.monitor.support import SIGNALS, eventful, feed, make_stream, noise, status

pytestmark = pytest.mark.filterwarnings("error")


def watch(values, baseline=400, **settings):
    return feed(make_stream({"baseline_rows": baseline, **settings}), values, explain=False)


def alarms(values, baseline=400, **settings):
    return np.array([advice.alarm for advice in watch(values, baseline, **settings)])


@pytest.mark.parametrize("size", [1, 7, 20, 333])
def test_results_are_the_same_to_the_bit_in_any_batches(size):
    values = eventful()
    whole, parts = Detector.fit(values[:200], 3.25).update(values[200:]), Detector.fit(values[:200], 3.25)
    found = [parts.update(values[start : start + size]) for start in range(200, len(values), size)]
    assert whole.alarms.any()
    for name in ("deviations", "alarms", "norms"):
        np.testing.assert_array_equal(np.concatenate([getattr(f, name) for f in found]), getattr(whole, name))


def test_no_result_uses_a_later_row():
    assert watch(eventful()[:350], 200) == watch(eventful(), 200)[:350]


@pytest.mark.parametrize("baseline", [30, 100, 400])
def test_noise_is_quiet(baseline):
    assert alarms(noise(5000), baseline).mean() < 0.003


@pytest.mark.parametrize("start", [450, 3000])
@pytest.mark.parametrize("shift", [2.5, -4, 100])
def test_a_fault_is_found_whenever_it_comes_and_lasts_as_long_as_it_does(start, shift):
    values = noise(start + 5300)
    values[start : start + 5000, 1] += shift
    advice = watch(values)
    raised = np.array([item.alarm for item in advice])
    assert not raised[:start].any()
    assert raised[start + 20 : start + 5000].all()
    assert not raised[start + 5025 :].any()
    assert [cause.detail for cause in advice[start + 100].causes] == [
        f"pressure is {'high' if shift > 0 else 'low'}"
    ]


def test_units_do_not_matter():
    values = eventful()
    np.testing.assert_array_equal(alarms(values * [1e-6, 1e9, -1] + [5, 0, 1e4], 200), alarms(values, 200))


@pytest.mark.parametrize(
    "drift",
    [
        lambda row: 0.02 * row,
        lambda row: 0.001 * row,
        lambda row: 20 * np.sin(row / 500),
        lambda row: 0.3 * noise(len(row), 1, seed=5)[:, 0].cumsum(),
        lambda row: 0.02 * (row % 570),
    ],
    ids=["trend", "creep", "cycle", "walk", "repeated"],
)
def test_a_signal_may_be_let_drift_and_hides_no_other_fault(drift):
    values = noise(6000)
    values[:, 2] += drift(np.arange(6000))
    values[5500:, 0] += 3
    raised = alarms(values, may_drift=["heat"])
    assert not raised[:5500].any()
    assert raised[5520:].all()


def test_a_jump_in_a_drifting_signal_is_an_alarm_until_it_is_undone():
    values = noise(2000)
    values[:, 2] += 0.05 * np.arange(2000)
    values[800:1500, 2] += 15
    raised = alarms(values)
    assert raised[802:1500].all()
    assert not raised[:800].any()
    assert not raised[1510:].any()


def test_a_drifting_signal_may_move_on_during_a_pause():
    values, times = noise(1000), np.arange(1000.0)
    times[800:] += 300
    values[:, 2] += 0.05 * times
    assert not any(
        a.alarm for a in make_stream({"baseline_rows": 400}).observe(Batch(SIGNALS, values, times))
    )


@pytest.mark.parametrize(("constant", "later"), [(0, 1), (32, 30), (1e9, 0)])
def test_a_constant_signal_is_quiet_until_it_moves(constant, later):
    values = noise(900)
    values[:, 0], values[700:, 0] = constant, later
    raised = alarms(values)
    assert not raised[:700].any()
    assert raised[710:].all()


def test_short_gaps_neither_raise_nor_end_an_alarm():
    values = noise(1500)
    values[np.random.default_rng(2).random(values.shape) < 0.3] = np.nan
    values[500:530] = np.nan
    values[900:, 0] += 6
    values[1100:1300, 0] = np.nan
    raised = alarms(values)
    assert not raised[:900].any()
    assert raised[920:].all()


def test_a_signal_missing_from_the_baseline_is_named_and_watched_after_relearning():
    stream, values = make_stream({"baseline_rows": 100}), noise(300)
    values[:100, 1] = np.nan
    assert not any(advice.alarm for advice in feed(stream, values))
    assert status(stream).unwatched == ["pressure"]
    stream.relearn()
    feed(stream, noise(100))
    assert feed(stream, noise(30) + np.array([0, 9, 0]))[-1].causes[0].signal == "pressure"


def test_more_noise_is_a_fault():
    values = noise(900)
    values[600:, 0] *= 6
    advice = watch(values)
    assert np.mean([item.alarm for item in advice[620:]]) > 0.95
    details = [cause.detail for item in advice[620:] for cause in item.causes]
    assert details.count("flow is unsteady") > 0.95 * len(details)


def test_a_broken_link_is_a_fault_though_each_signal_stays_in_range():
    values = noise(900)
    values[:, 1] = values[:, 0] + 0.05 * values[:, 1]
    values[600:, 1] += 0.4
    advice = watch(values)
    assert not any(item.alarm for item in advice[:600])
    assert advice[-1].causes[0].detail == "pressure no longer follows flow"


def test_one_odd_row_is_an_outlier_and_no_alarm():
    values = noise(600)
    values[500] = [4, -4, 4]
    advice = watch(values)
    assert advice[500].outlier
    assert not advice[500].alarm
    assert sum(item.outlier for item in advice) < 5


@pytest.mark.parametrize("glitch", [-9999, 3.4e38])
def test_a_glitch_blinds_nothing(glitch):
    values = noise(1200) + 30
    values[[100, 605], 0] = glitch
    values[900:, 0] += 3
    raised = alarms(values)
    assert not raised[:900].any()
    assert raised[920:].all()


@pytest.mark.parametrize("seed", range(12))
def test_awkward_streams_give_finite_advice_whatever_the_batches(seed):
    rng = np.random.default_rng(seed)
    values = (noise(150, seed=seed) * 10.0 ** rng.integers(-40, 45, 3)).round(rng.integers(-1, 3))
    values[rng.random(values.shape) < rng.choice([0, 0.5, 0.97], 3)] = np.nan
    values[rng.integers(150, size=2), rng.integers(3, size=2)] = 1e50
    settings = {"baseline_rows": int(rng.integers(10, 80)), "reflect_every": 7}
    whole, stream = feed(make_stream(settings), values), make_stream(settings)
    assert np.isfinite([(item.score, item.surprise, item.probability) for item in whole]).all()
    assert [item for part in np.array_split(values, 23) for item in feed(stream, part)] == whole


@pytest.mark.parametrize("decimals", [9, 0])
def test_a_sensor_stuck_within_its_range_is_an_alarm_until_it_moves(decimals):
    values = noise(3000).round(decimals)
    values[1000:2500, 0] = 0
    values[1500:1600, 0] = np.nan
    settings = {
        "hypotheses": [
            {"name": "frozen", "expects": {"flow": "stuck"}, "action": "replace"},
            {"name": "cavitating", "expects": {"flow": "erratic"}, "action": "slow"},
        ]
    }
    advice, stream = feed(make_stream(settings), values, explain=False), make_stream(settings)
    assert not any(item.alarm for item in advice[:1000] + advice[2525:])
    assert {item.action for item in advice[1070:2500]} == {"replace"}
    assert [cause.detail for cause in advice[2400].causes] == ["flow has stopped varying"]
    assert [
        item for part in np.array_split(values, 131) for item in feed(stream, part, explain=False)
    ] == advice


def test_a_signal_that_only_climbed_may_come_to_rest():
    values = noise(1000)
    values[:, 2] = np.minimum(np.arange(1000), 450) // 2
    assert not alarms(values).any()


@pytest.mark.parametrize("level", [21.0, 21.05])
def test_a_coarse_sensor_may_rest_or_move_by_its_last_digit(level):
    values, row = noise(2000), np.arange(2000)
    values[:, 2] = (level + 0.015 * values[:, 2] + 0.1 * np.clip(row / 400 - 1, 0, 1.5)).round(1)
    values[100, 2] = 21.1
    assert not alarms(values).any()
    values[1500:, 2] += 0.8
    assert alarms(values)[1520:].all()
