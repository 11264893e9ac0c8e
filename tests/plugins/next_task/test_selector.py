import itertools
import math

import numpy as np
import pytest
from scipy.special import expit

from conation import kernel
from conation.errors import InputError, NotFoundError
from conation_plugins.next_task.precision import norm_for
from conation_plugins.next_task.settings import DEFAULT_AXES, Readiness
from tests.plugins.next_task.support import Lesson

LEVELS = np.arange(7, 14)


def information(success, belief):
    return kernel.information_gain(np.stack([success, 1 - success]), belief)


def test_the_papers_rule_matches_a_hand_calculation():
    lesson = Lesson(scoring={"rule": "paper"}).revise(goal={"reading": 3, "writing": 4})
    decision = lesson.choose(rmssd_ms=53)
    gamma, score = expit((53 - 43) / 10), decision.score
    gain = 0.8 * information(expit(LEVELS - 10), lesson.library.model.prior)
    assert (score.task, score.axis_shares) == ("writing-10", {"writing": 1})
    assert decision.conditions.precision == pytest.approx(gamma)
    assert (score.epistemic, score.pragmatic) == pytest.approx((gamma * gain, gamma * 0.8), abs=1e-6)
    assert score.efe == pytest.approx(-gamma * (gain + 0.8), abs=1e-6)
    ranked = [score.efe, *(other.efe for other in decision.alternatives)]
    assert len(ranked) == 6
    assert ranked == sorted(ranked)


def test_information_about_each_axis_of_a_mixed_task_is_exact():
    task = {"id": "both", "axes": {"a": 3, "b": 1}, "difficulty": {"a": 9, "b": 11}}
    lesson = Lesson([task], scoring={"rule": "paper"}).revise(goal={"a": 3, "b": 4}, levels={"a": 9.5})
    first, second = (np.array(lesson.progress().axes[axis].posterior) for axis in "ab")
    joint = 0.75 * expit(LEVELS - 9)[:, None] + 0.25 * expit(LEVELS - 11)
    gains = np.array([0.6 * information(joint @ second, first), 0.8 * information(first @ joint, second)])
    cosines = np.array([0.6 * 3, 0.8 * 1]) / math.sqrt(10)
    score = lesson.play("correct").score
    assert (score.epistemic, score.pragmatic) == pytest.approx((gains.sum() / 2, cosines.sum() / 2), abs=1e-6)
    shares = (gains + cosines) / (gains + cosines).sum()
    assert score.axis_shares == pytest.approx(dict(zip("ab", shares, strict=True)), abs=1e-6)
    posterior = first * (joint @ second) / (first @ joint @ second)
    assert lesson.progress().axes["a"].posterior == pytest.approx(lesson.library.model.transition @ posterior)


def test_the_papers_rule_applies_precision_once_and_the_penalties_are_the_habit():
    def scores(rmssd):
        lesson = Lesson(
            [{"id": name, "axis": name[0], "difficulty": 10} for name in ("a1", "a2", "b1")],
            scoring={"rule": "paper"},
        )
        lesson.choose()
        decision = lesson.choose(rmssd_ms=rmssd)
        return decision.conditions.precision, {s.task: s for s in (decision.score, *decision.alternatives)}

    (low, at_low), (high, at_high) = scores(40), scores(60)
    assert {name: s.penalty for name, s in at_low.items()} == pytest.approx({"a1": 0.25, "a2": 0.1, "b1": 0})
    for name, score in at_low.items():
        assert (score.efe - score.penalty) / low == pytest.approx((at_high[name].efe - score.penalty) / high)
    efe, penalty = np.array([(-(s.epistemic + s.pragmatic) / low, s.penalty) for s in at_low.values()]).T
    weights = np.exp([-score.efe for score in at_low.values()])
    assert kernel.policy_posterior(efe, low, -penalty) == pytest.approx(weights / weights.sum(), abs=1e-5)


def test_teaching_leaves_a_mastered_axis_where_the_papers_rule_stays():
    def axis_chosen(rule):
        lesson = Lesson(scoring={"rule": rule}).revise(
            goal={"reading": 3, "writing": 2}, levels={"reading": 13}
        )
        return lesson.choose().task.id.split("-")[0]

    assert (axis_chosen("paper"), axis_chosen("teaching")) == ("reading", "writing")


@pytest.mark.parametrize("level", [8, 12])
def test_the_estimate_finds_a_learners_level(level):
    lesson, rng = Lesson().revise(goal="reading"), np.random.default_rng(0)
    for _ in range(80):
        decision = lesson.choose(load=0)
        outcome = "correct" if rng.random() < expit(level - decision.task.difficulty) else "incorrect"
        lesson.answer(decision, outcome)
    progress = lesson.progress()
    assert progress.axes["reading"].level == pytest.approx(level, abs=1)
    assert progress.offset * (level - 10) > 0
    assert progress.scale != 1


def test_axes_and_levels_default_to_the_papers_and_can_be_any():
    default = Lesson([{"id": "a", "axis": "Working memory", "difficulty": "L9"}]).progress().axes
    assert tuple(default) == DEFAULT_AXES
    assert {len(axis.posterior) for axis in default.values()} == {7}
    tasks = [{"id": level, "axis": "chess", "difficulty": level} for level in (400, 1400, 2400)]
    chess = Lesson(tasks, levels=[400, 800, 1000, 1400, 2000, 2400])
    assert chess.play("correct").task.id == "1400"
    assert 1400 < chess.progress().axes["chess"].level < 2400


def test_readiness_is_a_half_at_the_setpoint_and_falls_with_load_and_distress():
    def gamma(**signals):
        return (
            Lesson().revise(load_setpoint=0.3, distress_setpoint=0.1).choose(**signals).conditions.precision
        )

    assert gamma() == gamma(load=0.3, distress=0.1) == 0.5
    assert 0.5 > gamma(load=0.6) > gamma(load=0.6, distress=0.5) > gamma(load=1, distress=1) > 0


def test_tasks_tire_a_learner_and_rest_restores_them():
    lesson = Lesson()
    gammas = [lesson.play("correct").conditions.precision for _ in range(4)]
    assert all(earlier > later for earlier, later in itertools.pairwise(gammas))
    lesson.now += 86_400
    assert lesson.choose().conditions.precision == pytest.approx(0.5)


def test_rmssd_is_judged_by_age_sex_and_the_learners_own_baseline():
    norms = Readiness().norms
    assert [norm_for(norms, age, None)[0] for age in (30.9, 31, 80)] == pytest.approx([55, 42, 32])
    assert norm_for(norms, 38, "female") > norm_for(norms, 38, "male")
    given = Lesson().revise(age=38, baseline_rmssd_ms=38).choose(rmssd_ms=25).conditions
    assert (given.source, given.precision) == ("hrv", pytest.approx(expit(-1.3 - 0.15 * 0.4)))
    lesson = Lesson().revise(age=38)
    for _ in range(4):
        lesson.now += 86_400
        learned = lesson.choose(rmssd_ms=22).conditions.precision
    assert learned == pytest.approx(expit(-0.15))


def test_rr_intervals_give_precision_from_their_last_two_minutes():
    rr = np.concatenate([np.tile([0.7, 0.75], 200), np.tile([0.8, 0.81], 80)])
    decision = Lesson().choose(rr=rr)
    assert decision.conditions.rmssd_ms == pytest.approx(10)
    assert decision.task.regulation
    with pytest.raises(InputError, match=r"covers 16\.1 s"):
        Lesson().choose(rr=rr[-20:])


def streak(outcome, count=5):
    lesson = Lesson([{"id": axis, "axis": axis, "difficulty": 10} for axis in "ab"], safety={"refusals": 99})
    lesson.revise(goal={"a": 9, "b": 1}, levels={"a": 10})
    for _ in range(count):
        lesson.play(outcome)
    return lesson


@pytest.mark.parametrize(
    ("outcome", "pattern", "goal_moves", "level_moves"),
    [("correct", "finds_easy:a", 0, 1), ("incorrect", "finds_hard:a", 1, -1), ("refused", "avoids:a", -1, 0)],
)
def test_a_mark_refines_the_goal_and_priors_by_its_strength(outcome, pattern, goal_moves, level_moves):
    before, after = streak(outcome).progress(), {}
    assert [found.id for found in before.patterns] == [pattern]
    for mark in ("uncertain", "partial", "confirmed"):
        lesson = streak(outcome)
        lesson.selector.mark(lesson.learner, pattern, mark)
        after[mark] = lesson.progress().axes["a"]
        with pytest.raises(NotFoundError, match="None awaits"):
            lesson.selector.mark(lesson.learner, pattern, mark)
    for field, direction in (("goal_weight", goal_moves), ("level", level_moves)):
        values = [getattr(axis, field) for axis in (before.axes["a"], *after.values())]
        assert np.sign(np.diff(values).round(9)).tolist() == [0, direction, direction]


def test_a_preference_shows_against_refusals_elsewhere():
    lesson = streak("refused", 3).revise(goal="b")
    for outcome in ("correct", "incorrect") * 2:
        lesson.play(outcome)
    assert {pattern.id for pattern in lesson.progress().patterns} == {"avoids:a", "prefers:b"}
