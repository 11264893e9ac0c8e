"""How deferring is priced, what the model's calls teach, and hand-overs, in the bare engine."""

import pytest

from conation import ToolUse
from conation.errors import NotFoundError
from conation.replies import stock_reply

GOALS = [
    {
        "name": "track",
        "tool": "get_parcel",
        "examples": ["where is my parcel", "track my order", "has it shipped?"],
    },
    {
        "name": "cancel",
        "tool": "cancel_order",
        "examples": ["cancel my order", "stop my order", "I ordered by mistake"],
    },
    {
        "name": "send_back",
        "tool": ["make_label", "refund"],
        "examples": ["I want to return this", "refund me", "send it back"],
    },
]
VAGUE, ODD = "it's about my order", "the blasted thing is no use to man nor beast"


@pytest.fixture
def database_url():
    return "sqlite://"


@pytest.fixture
def shop(make_engine):
    return lambda **config: make_engine({"goals": GOALS, "defer": True, **config})


def turn(engine, text, reply="", tools=(), session="s", user="ann", **report):
    decision = engine.decide(text, session=f"{user} {session}", user=user, settle=True)
    engine.report(decision, reply=reply, tools=tools, **report)
    return decision


@pytest.mark.parametrize("text", [VAGUE, ODD, "Wo bleibt meine Sendung?", "私の荷物はどこですか"])
def test_doubt_is_left_to_the_model_with_a_reason(shop, text):
    decision = turn(shop(), text)
    assert (decision.policy.action, decision.policy.goal) == ("answer", None)
    assert decision.policy.about != "open" or decision.reason.startswith("Leave it to the model: the")


def test_it_is_off_in_the_bare_engine_unless_asked_for(make_engine):
    engine = make_engine({"goals": GOALS})
    assert engine.decide(VAGUE, session="a", user="ann").policy.action == "ask"
    policy = engine.decide(VAGUE, session="b", user="ann", defer=True).policy
    assert policy.about == "open"
    assert {"track", "cancel"} <= set(policy.options)


def test_high_stakes_bring_the_menu_back(shop):
    assert turn(shop(goals=[{**goal, "stakes": 20} for goal in GOALS]), VAGUE).policy.action == "ask"


def test_a_forbidden_goal_is_not_left_to_the_model(shop):
    engine = shop(soul={"guardrails": [{"rule": "Never cancel.", "goals": ["cancel"]}]})
    assert turn(engine, "please cancel my order").policy.about == "forbidden"
    assert turn(engine, "who won the cup final?", session="other").policy.about == "open"


@pytest.mark.parametrize("fault", ["feedback", "refusals"])
def test_a_model_with_a_bad_record_is_trusted_less(shop, fault):
    engine = shop()

    def fail(user, session):
        decision = turn(engine, ODD, user=user, session=session, refusals=int(fault == "refusals"))
        if fault == "feedback":
            engine.feedback(decision, success=False)

    for number in range(30):
        fail("grumbler", number)
        fail(f"anonymous:{number}", 0)
    assert turn(engine, VAGUE, user="grumbler", session="last").policy.action == "ask"
    assert turn(engine, VAGUE, user="bea").policy.about == "open"
    for number in range(30):
        fail(f"user {number}", 0)
    assert turn(engine, VAGUE, user="cy").policy.action == "ask"


def test_a_call_is_a_lesson_for_its_user_alone(shop):
    engine = shop()
    assert turn(engine, ODD, "What is the order's number?").policy.about == "open"
    turn(engine, "A-1042", "Here is your label.", ["make_label"])
    assert turn(engine, ODD, session="again").policy.goal == "send_back"
    assert turn(engine, ODD, user="bea").policy.about == "open"


def test_nothing_is_taught_when_learning_is_off(shop):
    engine = shop(learning=False)
    turn(engine, ODD, "Here is your label.", ["make_label"])
    assert turn(engine, ODD, session="again").policy.about == "open"


def test_the_models_proposal_changes_the_task_and_not_the_meaning_of_the_request(shop):
    engine = shop()
    turn(engine, "please cancel order A-1042", "It has shipped. Shall I return it instead?", ["get_parcel"])
    agreed = turn(engine, "yes please", "Done. Which email shall I send the label to?", ["make_label"])
    assert agreed.state.dialogue.task.goal == "cancel"
    assert turn(engine, "ann@example.org").policy.goal == "send_back"
    assert turn(engine, "please cancel order A-1042", session="again").policy.goal == "cancel"


def test_a_look_up_settles_a_task_that_no_other_goal_claims(shop):
    engine = shop()
    turn(engine, "Wo bleibt meine Sendung?", "Welche Postleitzahl?", ["get_parcel"])
    assert turn(engine, "10115").policy.goal == "track"


@pytest.mark.parametrize("defer", [True, False])
def test_three_parcels_in_a_row_are_not_a_failing_answer(shop, defer):
    engine = shop(defer=defer)
    for number in range(1041, 1046):
        decision = turn(engine, f"where is my parcel A-{number}?", "It is with the courier.", ["get_parcel"])
        assert (decision.policy.goal, decision.state.dialogue.task.failures < 0.5) == ("track", True)


def test_the_model_has_one_more_try_than_a_stock_answer(shop):
    engine = shop()
    said = [
        "I want to return this",
        "that didn't work",
        "it still doesn't work",
        "still not working",
        "that failed again",
    ]
    moves = [turn(engine, text, "Try the link under My orders.").policy for text in said]
    assert [move.action for move in moves[:3]] == ["answer"] * 3
    assert moves[-1].about == "failing"


def test_a_hand_over_gives_the_ids_and_the_calls(shop):
    engine = shop()
    turn(engine, "cancel my order, I'm ann@example.org", "Which order?", ["sign_in"])
    turn(engine, "it's #W5061109", "That did not go through.", [ToolUse(name="cancel_order", success=False)])
    handover = turn(engine, "get me a human please").handover
    assert handover.ids == ["ann@example.org", "#W5061109"]
    assert "called sign_in, which worked; called cancel_order, which failed" in handover.summary
    assert "times" not in handover.summary


def test_hold_hands_over_until_release(shop):
    engine, who = shop(), {"session": "ann s", "user": "ann"}
    with pytest.raises(NotFoundError, match="has no session 'ann s'"):
        engine.hold(**who)
    turn(engine, "where is my parcel A-1042?", "It is late.", ["get_parcel"])
    decision = engine.hold(**who)
    assert (decision.policy.action, decision.policy.about, decision.handover.ids) == (
        "handoff",
        "transferred",
        ["A-1042"],
    )
    assert engine.history(**who)[-1].decision == decision
    waiting = turn(engine, "cancel my order")
    assert (waiting.handover, stock_reply(engine.config, waiting)) == (None, engine.config.replies.held)
    engine.release(**who)
    assert turn(engine, "cancel my order").policy.goal == "cancel"


def test_a_hand_off_whose_tool_failed_holds_nothing(shop):
    engine = shop(hold_after_handoff=True, tools=[{"name": "page", "hands_off": True}])
    turn(engine, "get me a human please", tools=[ToolUse(name="page", success=False)])
    assert turn(engine, "cancel my order").policy.goal == "cancel"


@pytest.mark.parametrize("text", ["are you hiring?", "are you hiring staff?", "are you open on Sundays?"])
def test_a_question_about_the_business_is_neither_small_talk_nor_a_call_for_a_person(shop, text):
    assert turn(shop(), text).policy.about == "open"


@pytest.mark.parametrize("text", ["Not loading", "Voucher give me please"])
def test_a_first_message_is_a_request_unless_it_is_plainly_small_talk(shop, text):
    engine = shop(defer=False)
    assert turn(engine, text).policy.about != "small_talk"
    assert turn(engine, "hello", session="other").policy.about == "small_talk"
