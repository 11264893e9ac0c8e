"""Who is told what: retries, escalation, silence and drift."""

import threading

import numpy as np
import pytest

from conation_plugins.monitor import MonitorPlugin
from tests.plugins.monitor.support import REGIMES, noise, readings

WEEK = 7 * 86_400


class Clock:
    now = 1e9

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def make_monitor(make_engine, clock):
    return lambda settings=True: make_engine({"plugins": {"monitor": settings}}, clock=clock).plugin(
        MonitorPlugin
    )


def failing(times, calls, error=OSError):
    def cool(advice):
        calls.append(advice)
        if len(calls) <= times:
            raise error

    return cool


def test_a_failed_handler_stays_in_the_status_and_is_retried_until_it_works(make_monitor):
    monitor, calls, paged = make_monitor(REGIMES), [], []
    monitor.add_handler(failing(4, calls), action="cool")
    monitor.add_handler(paged.append, action="alert")
    monitor.observe({"x": 6})
    status = make_monitor(REGIMES).status()
    assert [(f.handler, f.error, f.retrying) for f in status.failures] == [("cool", "OSError", True)]
    assert "The handler cool failed to carry out cool." in status.summary
    for _ in range(40):
        monitor.observe({"x": 6})
    assert [call.row for call in calls] == [1] * 5
    assert [(told.action, told.notice, told.escalated) for told in paged] == [("ask_person", "handler", True)]
    assert monitor.status().failures == []


def test_a_retry_needs_no_further_observation(make_engine):
    monitor, calls = make_engine({"plugins": {"monitor": REGIMES}}).plugin(MonitorPlugin), []
    done, flaky = threading.Event(), failing(1, calls)
    monitor.add_handler(lambda advice: (flaky(advice), done.set()))
    monitor.observe({"x": 6})
    assert done.wait(20)


def test_a_call_that_a_crash_cut_short_is_made_by_the_next_process(make_monitor, clock):
    first, calls = make_monitor(REGIMES), []
    first.add_handler(failing(1, [], KeyboardInterrupt))
    first.runner.background.close()
    with pytest.raises(KeyboardInterrupt):
        first.observe({"x": 6})
    second = make_monitor(REGIMES)
    second.add_handler(failing(0, calls))
    second.check()
    assert calls == []
    clock.now += 61
    second.check()
    second.check()
    assert [call.action for call in calls] == ["cool"]


def test_advice_that_has_been_replaced_is_not_retried(make_monitor, clock):
    monitor, calls = make_monitor(REGIMES), []
    monitor.add_handler(failing(99, calls), action="cool")
    monitor.observe_many([{"values": {"x": x}} for x in [6] + [0] * 9])
    clock.now += 500
    monitor.check()
    assert len(calls) == 1
    assert [failure.retrying for failure in monitor.status().failures] == [False]


def test_a_silent_stream_is_an_alarm_that_is_told_once(make_monitor, clock):
    monitors, heard = [make_monitor(), make_monitor()], []
    for monitor in monitors:
        monitor.add_handler(heard.append)
    monitor.observe_many(readings(noise(250)), tenant="plant")
    monitor.observe(text="a log line", stream="log")
    clock.now += 300
    monitor.check()
    assert str(monitor.status(tenant="plant")) == "There is no alarm."
    clock.now += WEEK
    status = monitor.status(tenant="plant")
    assert (status.silent, status.advice.action, status.missing) == (True, "alert", status.signals)
    assert str(status) == "Someone should look at this. Nothing has arrived for 7 days."
    for each in monitors * 2:
        each.check()
    monitor.observe({"flow": 0}, tenant="plant")
    assert [(told.action, told.notice) for told in heard] == [("alert", "silence"), ("wait", None)]


@pytest.mark.parametrize(
    ("setting", "silent"), [("auto", [False, True]), (60, [True, True]), ("never", [False, False])]
)
def test_silence_is_measured_against_a_streams_own_pace(make_monitor, clock, setting, silent):
    monitor, found = make_monitor({"silent_after": setting, "baseline_rows": 10}), []
    for day in range(4):
        monitor.observe_many([{"values": {"x": 1}, "at": 10 * day + n} for n in range(10)])
        clock.now += 86_400
    for _ in silent:
        found.append(monitor.status().silent)
        clock.now += WEEK
    assert found == silent


@pytest.mark.parametrize(("free", "told"), [([], 1), (["heat"], 0)])
def test_an_audit_that_finds_drift_tells_those_who_take_alerts_once(make_monitor, free, told):
    monitor, heard, values = make_monitor({"may_drift": free}), [], noise(6000)
    monitor.add_handler(heard.append, action="alert")
    values[:, 2] += 0.001 * np.arange(6000)
    monitor.observe_many(readings(values), explain=False)
    assert "the usual level of heat has moved" in str(monitor.reflect())
    assert [(each.notice, each.reflection.drifting) for each in heard] == [("drift", ["heat"])] * told
    assert monitor.status().advice.action == "wait"


def test_the_experiment_that_would_teach_most_comes_first(make_monitor):
    far = {"y": {"mean": 1000, "sd": 1}}
    cold, hot = REGIMES["hypotheses"]
    hypotheses = [
        {**cold, "expects": cold["expects"] | {"y": {"mean": 0, "sd": 1}}},
        {**hot, "expects": hot["expects"] | far},
        {"name": "unexplained", "prior": 1e-9},
    ]
    monitor = make_monitor({"hypotheses": hypotheses})
    monitor.observe({"x": 3}, stream="open")
    monitor.observe_many([{"values": {"x": 0}}] * 9, stream="closed")
    first, second, *rest = monitor.experiments()
    assert [(each.stream, each.signal) for each in (first, second)] == [("open", "y"), ("open", "x")]
    assert first.information == pytest.approx(np.log(2), abs=1e-3)
    assert [each.information for each in rest] == pytest.approx([0, 0])


def test_the_timeline_keeps_the_latest_rows_and_samples_the_rest(make_monitor):
    values = noise(2500)
    values[300:400, 1] += 6
    monitor = make_monitor()
    monitor.observe_many(readings(values[:2490]), explain=False)
    for row in readings(values)[2490:]:
        monitor.observe(**row)
    recent, whole = make_monitor().timeline(), monitor.timeline(whole=True)
    assert recent.rows == list(range(525, 2501))
    assert (recent.tracks[0].signal, recent.tracks[0].values) == ("pressure", values[524:, 1].tolist())
    [alarm] = whole.alarms
    assert (alarm.causes, alarm.row in whole.rows) == ({"pressure": "pressure is high"}, True)
    assert 400 < alarm.ended_row < 425


def test_its_words_can_be_replaced(make_engine, tmp_path):
    (tmp_path / "monitor.yaml").write_text('recommended: "Empfohlen: {action}."')
    monitor = make_engine({"language": str(tmp_path), "plugins": {"monitor": REGIMES}}).plugin(MonitorPlugin)
    assert monitor.describe(monitor.observe({"x": 6})).startswith("Empfohlen: cool. The likeliest")


@pytest.mark.parametrize(("rows", "gap", "hours"), [(3, 1, 1), (1, 0, 49), (3, 86_400, 121)])
def test_a_stream_that_stops_in_its_baseline_falls_silent_at_its_own_pace(
    make_monitor, clock, rows, gap, hours
):
    monitor = make_monitor()
    for _ in range(rows):
        clock.now += gap
        monitor.observe({"flow": 1})
    clock.now += (hours - 1) * 3600 * 0.99
    assert monitor.streams()[0].state == "learning"
    clock.now += 3 * 3600
    assert monitor.streams()[0].state == "alarm"


def test_an_outage_within_an_alarm_is_recorded_beside_it(make_monitor, clock):
    monitor = make_monitor({"limits": {"x": {"max": 5}}, "silent_after": 60})
    monitor.observe({"x": 9})
    clock.now += 3600
    monitor.observe_many([{"values": {"x": 1}}] * 12)
    alarms = make_monitor().timeline().alarms
    assert [(alarm.silence, alarm.ended_row) for alarm in alarms] == [
        ("Nothing arrived for 60 minutes.", 1),
        ("", 11),
    ]
