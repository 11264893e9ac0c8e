import itertools
import time

import pytest

from conation_plugins.goals import refitting

UNCLEAR = "I need to change my order"
SESSIONS = map(str, itertools.count())


def chance(engine, user, goal="change_address", text=UNCLEAR):
    return engine.decide(text, session=next(SESSIONS), user=user, commit=False).beliefs.goals.get(goal, 0)


def pick(engine, user, text=UNCLEAR):
    who = {"session": next(SESSIONS), "user": user}
    decision = engine.decide(text, **who)
    return engine.choose("change_address", **who) if decision.policy.action == "ask" else decision


def test_one_user_teaches_only_their_own_agent(shop):
    engine = shop()
    before = chance(engine, "other")
    pick(engine, "u")
    for _ in range(10):
        engine.feedback(pick(engine, "u"), success=True, goal="change_address")
    assert chance(engine, "u") > 0.9
    assert chance(engine, "other") == before


def test_several_users_teach_everyone_until_they_are_forgotten(shop):
    engine, elsewhere = shop(), shop()
    before = chance(elsewhere, "other")
    for user in "abc":
        pick(engine, user, f"{UNCLEAR}, says secret{user}" if user == "a" else UNCLEAR)
    assert chance(elsewhere, "other") > 2 * before
    assert "secreta" not in elsewhere.decide(UNCLEAR, session="s", user="other").model_dump_json()
    assert (
        elsewhere.decide(UNCLEAR, session="s", user="a", tenant="t").beliefs.goals["change_address"] == before
    )
    engine.forget(user="a")
    assert chance(elsewhere, "new") == pytest.approx(before)


def test_one_user_cannot_overturn_a_goal_that_others_have_taught(shop):
    engine, target = shop(), "my parcel still has not arrived"
    for user in "abc":
        pick(engine, user)
    for _ in range(5):
        decision = engine.decide(target, session=next(SESSIONS), user="liar")
        engine.feedback(decision, success=False, goal="change_address")
    assert engine.decide(target, session="s", user="other").policy.goal == "track_order"


def test_a_large_agent_catches_up_off_the_reply_path(shop, monkeypatch):
    monkeypatch.setattr(refitting, "QUICK_POINTS", 0)
    engine = shop()
    for user in "abc":
        pick(engine, user)
    restarted, deadline = pytest.approx(chance(shop(), "other")), time.monotonic() + 30
    while chance(engine, "other") != restarted and time.monotonic() < deadline:
        time.sleep(0.01)
    assert chance(engine, "other") == restarted


def test_a_lesson_counts_once_and_later_feedback_withdraws_it(shop):
    engine = shop()
    before, answer = chance(engine, "u"), pick(engine, "u")
    taught = chance(engine, "u")
    engine.feedback(answer, success=True)
    assert chance(engine, "u") == pytest.approx(taught)
    assert taught > before
    engine.feedback(answer, success=False)
    assert chance(engine, "u") == pytest.approx(before)


def test_feedback_teaches_a_goal_that_was_not_considered(shop):
    engine, text = shop(), "Need the doodad sorted"
    engine.feedback(engine.decide(text, session="s", user="u"), success=False, goal="book_repair")
    assert chance(engine, "u", "book_repair", text) > 0.8


def test_nothing_is_learned_when_learning_is_off(shop):
    engine = shop(learning=False)
    engine.feedback(pick(engine, "u"), success=True)
    assert engine.export(user="u")["records"] == []
