import itertools

import pytest

from conation.plugin import Collection, Record
from conation_plugins.goals.lessons import refitting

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
    chance(engine, "other")
    assert engine.runner.background.wait(30)
    assert chance(engine, "other") == pytest.approx(chance(shop(), "other"))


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


def tell(engine, user, text, goal):
    engine.feedback(engine.decide(text, session=next(SESSIONS), user=user), success=False, goal=goal)


def test_anonymous_conversations_teach_only_themselves(shop):
    engine = shop()
    before = chance(engine, "other")
    for number in range(5):
        pick(engine, f"anonymous:{number}")
    assert chance(engine, "anonymous:0") > 0.9
    assert chance(engine, "other") == before


def test_what_anonymous_users_taught_an_earlier_release_counts_no_more(shop):
    engine = shop()
    before, data = chance(engine, "other"), {"goal": "change_address", "request": "r"}
    for prefix in ("anonymous:", "user"):
        assert chance(engine, "other") == before
        records = [
            Record(f"{prefix}{n}", data, UNCLEAR, engine.embedder.query(UNCLEAR), f"{prefix}{n}")
            for n in "abc"
        ]
        engine.store.put(Collection("goals.shared", "default"), *records)
    assert chance(engine, "other") > 1.5 * before


@pytest.mark.parametrize("text", ["Where is my order?", "where's my order", "Where is my order now?"])
def test_no_lesson_overrules_an_example(shop, text):
    engine = shop()
    for user in "abcdefgh":
        tell(engine, user, text, "book_repair")
    for user, message in itertools.product(("a", "other"), (text, "Where is my order?")):
        assert engine.decide(message, session=next(SESSIONS), user=user).policy.goal == "track_order"


@pytest.mark.parametrize("text", [UNCLEAR, "Need the doodad sorted"])
def test_no_lesson_removes_the_confirmation_of_a_goal_with_stakes(shop, text):
    engine = shop()
    for user in "abcdefgh":
        tell(engine, user, text, "cancel_order")
    for user in ("a", "other"):
        policy = engine.decide(text, session=next(SESSIONS), user=user).policy
        assert (policy.action, policy.options[0]) == ("ask", "cancel_order")


def test_a_renamed_goal_keeps_its_lessons_and_counts_each_user_once(make_engine):
    def agent(name, **keys):
        moving = {"name": name, "examples": ["change my address", "I have moved house"], **keys}
        return make_engine({"goals": [moving, {"name": "cancel", "examples": ["cancel my order"]}]})

    old, new, text = agent("address"), agent("moving", formerly=["address"]), "Need the doodad sorted"
    before = chance(new, "other", "moving", text)
    for user in "ab":
        tell(old, user, text, "address")
    tell(new, "b", text, "moving")
    assert chance(new, "a", "moving", text) > 0.8
    assert chance(new, "other", "moving", text) == before
    tell(new, "c", text, "moving")
    assert chance(new, "other", "moving", text) > 0.8
