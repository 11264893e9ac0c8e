"""Pairs of conversations that differ only in tone or history, and end differently."""

import pytest

from conation.plugin import Plugin, hookimpl

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
GOALS = [
    {"name": "parcel", "examples": ["where is my parcel", "track my order"], "answer": "It is on its way."},
    {"name": "close", "examples": ["close my account", "delete my profile"], "stakes": 3, "tool": "close"},
    {"name": "login", "examples": ["I can't log in", "reset my password"], "answer": "Use the reset link."},
]
WHO = {"session": "s", "user": "u"}
PARCEL, URGENT_PARCEL = "Where is my parcel?", "Quick, this is urgent: where is my parcel?"
FURIOUS_PARCEL = "This is ridiculous, you useless idiots! Where is my parcel?"


class Told(Plugin):
    """Takes the goal and its chance from the context, so that tone cannot move the belief."""

    @hookimpl
    def believe(self, turn):
        if goal := turn.observation.context.get("goal"):
            chance = turn.observation.context["chance"]
            return turn.beliefs.with_goals({goal: chance, "login": 1 - chance})
        return None


@pytest.fixture
def engine(make_engine):
    return make_engine({"goals": GOALS, "plugins": {"memory": False}}, plugins=[Told])


def request(engine, text, goal, chance, session="s", **options):
    return engine.decide(text, session=session, user="u", context={"goal": goal, "chance": chance}, **options)


def test_urgency_skips_a_question(engine):
    calm, urgent = (request(engine, text, "parcel", 0.82, text) for text in (PARCEL, URGENT_PARCEL))
    assert (calm.policy.action, urgent.policy.action) == ("ask", "answer")
    assert urgent.precision > calm.precision + 0.25
    assert "urgency has raised arousal" in urgent.reason


def test_urgency_skips_no_question_where_the_stakes_are_high(engine):
    assert request(engine, "Quick, this is urgent: close my account", "close", 0.95).policy.action == "ask"


def test_no_rush_is_not_urgency(engine):
    assert request(engine, "It isn't urgent, but where is my parcel?", "parcel", 0.82).policy.action == "ask"


def test_anger_lowers_precision_and_brings_a_confirmation(engine):
    calm, angry = (request(engine, text, "parcel", 0.91, text) for text in (PARCEL, FURIOUS_PARCEL))
    assert (calm.policy.action, angry.policy.action) == ("answer", "ask")
    assert angry.precision < 0.9 < calm.precision
    assert "lowered dominance" in angry.reason


def test_earlier_failures_bring_a_confirmation(engine):
    endings = {}
    for success in (True, False):
        for text in ("I can't log in", "close my account"):
            engine.feedback(engine.decide(text, session=str(success), user="u"), success=success)
        endings[success] = request(engine, PARCEL, "parcel", 0.92, str(success))
    assert (endings[True].policy.action, endings[False].policy.action) == ("answer", "ask")
    assert endings[False].precision < 0.9 < endings[True].precision
    assert "lowered dominance" in endings[False].reason


def test_a_furious_user_is_handed_over_after_one_failure_and_a_calm_one_gets_another_try(engine):
    endings = []
    for session, text in enumerate(("that didn't work", "That didn't work, you useless piece of junk!")):
        who = {"session": str(session), "user": "u"}
        engine.report(engine.decide("reset my password", **who), reply="Use the reset link.")
        endings.append(engine.decide(text, **who))
    assert [ending.policy.about for ending in endings] == ["goal", "failing"]
    assert "lowered dominance" in endings[1].reason
    assert endings[1].handover.reason == "failing"


@pytest.mark.parametrize("text", ["where is my parcel", "thanks!"])
def test_a_shaken_agent_still_answers_what_is_plain(engine, text):
    decision = engine.decide(text, **WHO, affect={"dominance": -1, "arousal": 0})
    assert decision.policy.action == "answer"


def test_rest_is_worth_less_when_the_conversation_is_ending(make_engine):
    engine = make_engine({"goals": GOALS})
    going_on, ending = (
        engine.decide(text, session=text, user="u", affect={"load": 0.6}) for text in (PARCEL, "goodbye")
    )
    assert going_on.beliefs.turns_expected > 1.5 > 0.5 > ending.beliefs.turns_expected
    assert (going_on.policy.action, ending.policy.action) == ("reflect", "answer")


def test_caution_and_haste_can_be_turned_off(make_engine):
    engine = make_engine({"goals": GOALS, "precision": {"caution": 0, "haste": 0}}, plugins=[Told])
    assert request(engine, URGENT_PARCEL, "parcel", 0.82).policy.action == "ask"
    assert request(engine, FURIOUS_PARCEL, "parcel", 0.91, "t").policy.action == "answer"
