"""Resting, readiness, sharing practice and fading, over whole runs of tasks."""

from collections import Counter

import numpy as np
import pytest
from scipy.special import expit

from conation_plugins.next_task.hrv import spectrum
from tests.plugins.next_task.support import TASKS, Lesson

DAY = 86_400
FINE = [
    {"id": f"{axis}-{level}", "axis": axis, "difficulty": level}
    for axis in "abc"
    for level in np.arange(7, 13.1, 0.25).tolist()
]


def outcome(rng, decision, level=10):
    return "correct" if rng.random() < expit(level - decision.task.difficulty) else "incorrect"


@pytest.mark.parametrize(
    ("seconds", "result"),
    [(0, "incorrect"), (300, "incorrect"), (3600, "incorrect"), (DAY, "incorrect"), (60, "refused")],
)
def test_a_failing_run_eases_off_then_stops_and_a_break_ends_the_stop(seconds, result):
    lesson, given = Lesson(FINE).revise(goal="a"), []
    while (made := lesson.choose(rmssd_ms=60)).task:
        given.append(made.task.difficulty)
        assert len(given) <= 30
        lesson.now += seconds
        lesson.answer(made, result)
    assert made.status == "rest"
    assert given[-1] < 8
    assert made.rest_efe < made.alternatives[0].efe
    lesson.now += 600
    assert lesson.choose().status == "rest"
    lesson.now += 900
    assert lesson.choose().task.difficulty < 9


def test_a_long_sitting_ends_in_a_rest_however_well_it_goes():
    lesson, start = Lesson(FINE), Lesson().now
    while (made := lesson.choose()).task:
        lesson.now += 300
        lesson.answer(made, "correct")
        assert lesson.now - start < 4 * 3600
    assert lesson.now - start > 1.5 * 3600
    lesson.now += 1200
    assert lesson.choose().task


def test_ordinary_work_is_not_interrupted():
    rng, lesson = np.random.default_rng(0), Lesson(FINE)
    for turn in range(300):
        lesson.now += 300 if turn % 10 else DAY
        made = lesson.choose()
        lesson.answer(made, outcome(rng, made))
    assert lesson.progress().axes["a"].attempts > 80


def test_distress_brings_a_calming_task_and_with_full_load_a_rest():
    made = Lesson().revise(goal="reading").choose(distress=0.9)
    assert made.task.id == "breathe"
    assert made.message == f"{made.framing}\n\nbreathe"
    assert Lesson().choose(distress=1, load=1).status == "rest"
    in_crisis = Lesson().choose(distress=1, load=1, flags=["crisis"])
    assert in_crisis.message.startswith(in_crisis.rules.crisis_protocol)


@pytest.mark.parametrize("level", [8.5, 10, 12])
def test_the_less_ready_a_learner_the_easier_the_task_even_without_the_cap(level):
    def choose(**signals):
        lesson = Lesson(FINE, safety={"low_precision": 0})
        return lesson.revise(goal="a", levels={"a": level}, baseline_rmssd_ms=60).choose(**signals)

    fresh, calm, strained, spent = (
        choose(rmssd_ms=105),
        choose(),
        choose(load=0.5, distress=0.3),
        choose(rmssd_ms=16),
    )
    assert fresh.task.difficulty >= calm.task.difficulty > strained.task.difficulty > spent.task.difficulty
    assert fresh.score.epistemic > 0.04 * -fresh.score.efe
    assert (bool(fresh.framing), calm.framing) == (True, "")


@pytest.mark.parametrize(("age", "resting"), [(28, 40), (22, 25), (60, 80)])
def test_nobody_is_capped_at_their_own_resting_rmssd(age, resting):
    made = Lesson().revise(age=age, baseline_rmssd_ms=resting).choose(rmssd_ms=resting)
    assert (made.conditions.precision, made.forbidden) == (pytest.approx(0.5, abs=0.05), {})


@pytest.mark.parametrize(
    "goal", [{"a": 2, "b": 1}, {"a": 3, "b": 2}, {"a": 9, "b": 1}, {"a": 5, "b": 3, "c": 2}]
)
def test_practice_is_shared_by_the_goals_weights(goal):
    rng = np.random.default_rng(0)
    for _ in range(4):
        lesson, levels, counts = Lesson(FINE).revise(goal=goal), rng.uniform(8, 12, 3), Counter()
        for turn in range(56):
            lesson.now += 300 if turn % 2 else DAY
            made = lesson.choose()
            lesson.answer(made, outcome(rng, made, levels["abc".index(made.task.id[0])]))
            counts[made.task.id[0]] += 1 / 56
        assert counts == pytest.approx({axis: w / sum(goal.values()) for axis, w in goal.items()}, abs=0.1)


def test_skill_fades_until_a_review_and_more_slowly_after_spaced_practice():
    def practised(gap):
        lesson = Lesson(FINE).revise(goal="a")
        for result in ("correct", "correct", "incorrect") * 4:
            lesson.now += gap
            lesson.play(result)
        return lesson

    crammed, spaced = practised(60), practised(DAY)
    before, task = spaced.progress().axes["a"], spaced.choose().task
    spaced.now += DAY
    assert spaced.progress().axes["a"] == before
    for lesson in (crammed, spaced):
        lesson.now += 15 * DAY
    assert [each.progress().axes["a"].review_due for each in (crammed, spaced)] == [True, False]
    spaced.now += 730 * DAY
    after, review = spaced.progress().axes["a"], spaced.play("correct")
    assert after.level < before.level - 1
    assert after.spread > before.spread
    assert review.task.difficulty < task.difficulty
    assert "refresh" in review.framing
    assert not spaced.progress().axes["a"].review_due


def readiness(profile=None, **signals):
    return Lesson().revise(baseline_rmssd_ms=43, **profile or {}).choose(**signals).conditions.precision


def test_hf_breathing_and_the_hour_bear_on_readiness():
    assert readiness(hf_ms2=200) < readiness(hf_ms2=200, rmssd_ms=43) < 0.5 < readiness(hf_ms2=1500)
    assert Lesson().choose(hf_ms2=30).task.regulation
    assert readiness(breathing_rate=28) < readiness(breathing_rate=14) == 0.5
    assert readiness(rmssd_ms=90, breathing_rate=6) == readiness(hf_ms2=30, breathing_rate=6) == 0.5
    assert readiness(hour=3) == readiness({"timezone": "America/New_York"}) < readiness(hour=10) == 0.5


@pytest.mark.parametrize(("breaths", "beat"), [(12, 1000), (15, 800), (21, 700)])
def test_the_spectrum_finds_a_known_wave(breaths, beat):
    rr, rng = [], np.random.default_rng(0)
    while (seconds := sum(rr) / 1000) < 180:
        rr.append(beat + 30 * np.sin(2 * np.pi * breaths / 60 * seconds) + rng.normal(0, 2))
    found = spectrum(rr)
    assert found.hf_ms2 == pytest.approx(30**2 / 2, rel=0.1)
    assert found.breathing_rate == pytest.approx(breaths, abs=0.5)
    assert spectrum(rr[:30]) is None
    assert spectrum([800] * 200).breathing_rate is None


def test_a_pattern_in_a_context_makes_tasks_gentler_there_once_confirmed():
    lesson = Lesson(FINE).revise(goal="a")
    for day in range(24):
        lesson.now += DAY
        lesson.play("correct" if day % 3 else "incorrect", context=[] if day % 3 else ["Poor sleep"])
    [pattern] = [found for found in lesson.progress().patterns if found.context]
    assert pattern.text.startswith("After poor sleep, you missed or passed on 8 of your last 8 tasks")
    lesson.selector.mark(lesson.learner, pattern.id, "confirmed")
    lesson.now += DAY
    rested, tired = lesson.choose(), lesson.choose(context=["poor_sleep"])
    assert tired.task.difficulty < rested.task.difficulty
    lesson.now += DAY
    assert lesson.choose().conditions.contexts == []


def test_a_context_that_changes_nothing_is_seldom_a_pattern():
    rng, noticed = np.random.default_rng(0), 0
    for _ in range(10):
        lesson = Lesson(FINE)
        for _ in range(30):
            lesson.now += DAY
            made = lesson.choose(context=["poor_sleep"] * (rng.random() < 0.3))
            lesson.answer(made, outcome(rng, made))
        noticed += any(found.context for found in lesson.progress().patterns)
    assert noticed <= 1


def test_grades_lie_between_wrong_and_right_and_a_bad_feeling_lowers_readiness():
    def after(result, emotion=None):
        lesson = Lesson(TASKS).revise(goal="reading")
        lesson.answer(lesson.choose(distress=0.2), result, emotion)
        return lesson.progress().axes["reading"].level, lesson.choose().conditions.precision

    levels = [after(result)[0] for result in ("incorrect", 0.2, "partial", 0.8, "correct")]
    assert (np.diff(levels) > 0).all()
    assert (after(0), after(1)) == (after("incorrect"), after("correct"))
    assert after(1, -1)[1] < after(1, 0)[1] == after(1)[1] < after(1, 1)[1]


def test_a_review_that_is_due_comes_before_the_main_goal():
    lesson = Lesson(FINE).revise(goal={"a": 4, "b": 1})
    for turn in range(30):
        lesson.now += DAY
        lesson.play("correct" if turn % 3 else "incorrect")
    while not (axes := lesson.progress().axes)["b"].review_due:
        lesson.now += DAY
    assert not axes["a"].review_due
    assert [lesson.play("correct").task.id[0] for _ in range(2)] == ["b", "a"]
