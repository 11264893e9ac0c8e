import numpy as np
import pytest

from conation.errors import InputError, NotFoundError
from conation_plugins.monitor import Vote
from conation_plugins.monitor.reflection import reflect
from conation_plugins.monitor.storage import STATE
from tests.plugins.monitor.support import PUMP, REGIMES, eventful, feed, make_stream, noise, status

BLOCKED = np.array([-6, 0, 0])


def triggers(advice):
    return [item.reflection.trigger for item in advice if item.reflection]


def test_reflecting_again_with_no_new_data_changes_nothing():
    stream = make_stream(PUMP, modules={"contrary": lambda *_: Vote("vent", 0.3)})
    feed(stream, eventful())
    first = stream.reflect("request")
    state = STATE.dump_python(stream.state)
    stream.episodes.touched.clear()
    assert stream.reflect("request") == first
    assert STATE.dump_python(stream.state) == state
    again = reflect(stream.model, stream.state, stream.episodes, "request", stream.state.senses.detector.norm)
    assert (again.weights, again.drift, again.changed) == (first.weights, first.drift, 0)
    assert STATE.dump_python(stream.state)["beliefs"] == state["beliefs"]
    assert not stream.episodes.touched


def test_a_spike_starts_one_reflection_and_the_schedule_starts_others():
    values = noise(700)
    values[300:] += BLOCKED
    assert triggers(feed(make_stream({**PUMP, "reflect_every": 250}), values)) == [
        "schedule",
        "surprise",
        "schedule",
    ]
    assert triggers(feed(make_stream({"reflect_after": 60}), noise(130))) == ["schedule"] * 2


def test_replay_flags_the_signal_that_has_drifted():
    values = noise(6000)
    steady, drifting = make_stream(), make_stream()
    feed(steady, values, explain=False)
    values[:, 2] += 0.001 * np.arange(6000)
    feed(drifting, values, explain=False)
    assert steady.reflect("request").drifting == []
    assert drifting.reflect("request").drifting == ["heat"]


def test_a_tie_is_a_logged_deadlock_and_a_lasting_conflict_escalates(caplog):
    def other(values, _):
        return Vote("cool" if values["x"] < 0 else "heat", 1.0)

    stream = make_stream({**REGIMES, "on_deadlock": "wait"}, modules={"other": other})
    feed(stream, [0.1] * 5)
    advice = feed(stream, [-0.1] * 12 + [0.1])
    assert [item.action for item in advice] == ["wait"] * 9 + ["ask_person"] * 3 + ["heat"]
    assert triggers(advice) == ["deadlock", "conflict"]
    assert advice[0].deadlock
    assert advice[9].escalated
    assert caplog.text.count("Deadlock in stream 's' at row 6") == 1


def test_an_unreliable_module_loses_weight_and_then_its_say():
    stream = make_stream(REGIMES, modules={"stubborn": lambda *_: Vote("cool", 1.0)})
    assert feed(stream, [0.0] * 3)[-1].action == "ask_person"
    for _ in range(6):
        feed(stream, [6.0] * 8)
        advice = feed(stream, [0.0] * 6)[-1]
        weights = stream.outcome(advice.episode, advice.action == "heat", "heat").weights
    assert weights["stubborn"] < 0.7 * weights["inference"]
    assert advice.action == "heat"


def test_a_module_that_fails_is_named_and_skipped():
    [advice] = feed(make_stream(REGIMES, modules={"typo": lambda *_: Vote("kool")}), [0.0])
    assert (advice.action, advice.failures) == ("heat", ["typo: InputError"])


def test_an_update_that_proves_bad_is_rolled_back():
    stream = make_stream(REGIMES)
    feed(stream, [0.0] * 20)
    [switch] = [item for item in feed(stream, [6.0] * 5) if item.changed]
    assert stream.outcome(switch.episode, False, None).rolled_back == switch.episode
    beliefs = status(stream).beliefs
    assert beliefs["cold"] > 0.5 > beliefs["hot"]


def test_memory_recalls_what_proved_right_last_time():
    stream = make_stream(PUMP)
    feed(stream, noise(300))
    first = feed(stream, noise(40, seed=1) + BLOCKED)[-1]
    feed(stream, noise(200, seed=2))
    stream.outcome(first.episode, False, "vent")
    advice = feed(stream, noise(10, seed=3) + BLOCKED)
    news = next(item for item in advice if item.changed)
    assert (news.action, news.votes["inference"].choice) == ("vent", "clear")
    assert (news.similar[0].episode, news.similar[0].remedy) == (first.episode, "vent")
    assert "The modules disagree" in news.rationale


@pytest.mark.parametrize("ending", [[0, 0, 0], [-6, 9, 0]])
def test_a_correction_holds_for_the_incident_and_no_longer(ending):
    stream = make_stream(PUMP)
    feed(stream, noise(300))
    stream.outcome(feed(stream, noise(20, seed=1) + BLOCKED)[-1].episode, False, "wait")
    during = feed(stream, noise(100, seed=2) + BLOCKED)
    assert {(item.action, item.settled, item.alarm) for item in during} == {("wait", True, True)}
    assert "outcome was that wait is right" in during[0].rationale
    assert not feed(stream, noise(60, seed=3) + ending)[-1].settled
    assert feed(stream, noise(60, seed=4) + 5 * BLOCKED)[-1].action != "wait"


def test_a_person_who_has_answered_is_not_asked_again():
    stream = make_stream(REGIMES, modules={"stubborn": lambda *_: Vote("cool", 1.0)})
    asked = feed(stream, [0.0] * 15)[-1]
    assert asked.escalated
    stream.outcome(asked.episode, True, "heat")
    assert {item.action for item in feed(stream, [0.0] * 30)} == {"heat"}
    stream.outcome(asked.episode, True, "cool")
    assert {item.action for item in feed(stream, [0.0] * 30)} == {"cool"}


def test_the_gate_learns_from_outcomes_and_the_revote_applies_it():
    stream = make_stream({"baseline_rows": 200})
    feed(stream, noise(200))
    onsets = []
    for number in range(60):
        advice = feed(
            stream, np.vstack([noise(8, seed=number) + (200 if number % 2 else 12), noise(100, seed=number)])
        )
        onsets.append(next(item for item in advice if item.changed).episode)
    assert status(stream).episodes.keys() == {"held"}
    for number, episode in enumerate(onsets[:50]):
        report = stream.outcome(episode, bool(number % 2), None)
    assert (report.revoted, report.replayed) == (100, 50)
    assert [stream.episodes.items[row].verdict for row in onsets[50:]] == ["archived", "committed"] * 5


def test_memory_is_bounded_and_keeps_what_proved_right():
    stream = make_stream({**REGIMES, "episodes": 100})
    stream.outcome(feed(stream, [0.0])[0].episode, True, None)
    feed(stream, ([6.0] * 6 + [0.0] * 6) * 150, explain=False)
    assert 90 <= len(stream.episodes.items) <= 100
    assert 1 in stream.episodes.items


def test_a_bad_outcome_is_refused():
    stream = make_stream(REGIMES)
    feed(stream, [0.0])
    with pytest.raises(NotFoundError, match="no episode 7"):
        stream.outcome(7, True, None)
    with pytest.raises(InputError, match=r"'kool'.*'cool'"):
        stream.outcome(1, False, "kool")
    with pytest.raises(InputError, match="contradicts"):
        stream.outcome(1, True, "cool")
