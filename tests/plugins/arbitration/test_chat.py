import pytest

from conation.plugin import Plugin, hookimpl
from conation_plugins.arbitration import ArbitrationPlugin, Vote

GOALS = [
    {"name": "refund", "examples": ["I want my money back", "refund my order"]},
    {
        "name": "delivery",
        "examples": ["where is my parcel", "my order is late"],
        "answer": "It is on its way.",
    },
]


class Classifier(Plugin):
    """Takes the message to be the chance of `refund`."""

    @hookimpl
    def classify(self, turn):
        chance = float(turn.observation.text)
        return {"refund": chance, "delivery": 1 - chance}


@pytest.fixture
def make_agent(make_engine):
    def make(router=None, learning=True, **settings):
        config = {"goals": GOALS, "learning": learning, "plugins": {"arbitration": settings}}
        engine = make_engine(config, plugins=[Classifier])
        if router:
            engine.plugin(ArbitrationPlugin).add_module("router", router)
        return engine

    return make


def decide(engine, chance, session="s", **options):
    return engine.settle(engine.decide(str(chance), session=session, user="u", **options))


def test_with_agreement_or_no_vote_the_engine_decides(make_agent):
    for session, router in enumerate([None, lambda _: None, lambda _: Vote("refund", 0.5)]):
        decision = decide(make_agent(router), 0.99, str(session))
        assert (decision.policy.goal, decision.failures) == ("refund", [])
        assert "modules" not in decision.reason


def test_the_more_confident_side_wins_and_the_reason_says_so(make_agent):
    async def router(text):
        return Vote("delivery", 0.9)

    engine = make_agent(router)
    decision = decide(engine, 0.6)
    assert (decision.policy.goal, decision.policy.text) == ("delivery", "It is on its way.")
    assert "router is for delivery (0.90)" in decision.reason
    assert decide(engine, 0.999, "t").policy.goal == "refund"


def test_votes_can_come_with_the_message(make_agent):
    votes = {"rasa": {"choice": None, "confidence": 0.95}}
    assert decide(make_agent(), 0.6, context={"votes": votes}).policy.action == "handoff"


@pytest.mark.parametrize(
    ("fallback", "action"), [("ask", "ask"), ("handoff", "handoff"), ("engine", "answer")]
)
def test_a_tie_is_a_logged_deadlock(make_agent, caplog, fallback, action):
    decision = decide(make_agent(lambda _: Vote("delivery", 1), on_deadlock=fallback), 0.99)
    assert decision.policy.action == action
    assert f"Deadlock in decision {decision.id}" in caplog.text


def test_the_users_pick_outweighs_the_votes(make_agent):
    engine = make_agent(lambda _: Vote("delivery", 1))
    assert "refund" in decide(engine, 0.99).policy.options
    assert engine.choose("refund", session="s", user="u").policy.goal == "refund"


def test_a_conflict_that_persists_goes_to_a_person(make_engine):
    engine = make_engine({"goals": GOALS, "plugins": {"arbitration": {}}})
    router = engine.plugin(ArbitrationPlugin)
    router.add_module("router", lambda text: Vote("refund" if "parcel" in text else "delivery", 0.3))
    decisions = [
        decide(engine, text) for text in ("I want my money back", "where is my parcel", "refund my order")
    ]
    assert [decision.policy.about for decision in decisions] == ["goal", "goal", "failing"]


def test_routers_have_no_say_on_the_details_of_a_task(make_engine):
    engine = make_engine({"goals": GOALS, "plugins": {"arbitration": {}}})
    engine.plugin(ArbitrationPlugin).add_module("router", lambda text: Vote(None) if "4" in text else None)
    engine.report(decide(engine, "I want my money back"), reply="What is your order number?")
    assert decide(engine, "48213").policy.goal == "refund"


def test_a_router_cannot_bypass_a_confirmation(make_engine):
    goals = [*GOALS, {"name": "close", "examples": ["close my account"], "confirm": True}]
    engine = make_engine({"goals": goals, "plugins": {"arbitration": {}}}, plugins=[Classifier])
    decision = decide(engine, 0.6, context={"votes": {"rasa": Vote("close")}})
    assert "close" in decision.policy.options
    assert engine.choose("close", session="s", user="u").policy.goal == "close"


@pytest.mark.parametrize("learning", [True, False])
def test_an_unreliable_router_loses_weight_and_then_its_say(make_agent, learning):
    engine, goals = make_agent(lambda _: Vote("delivery", 1), learning, recalibrate_every=2), []
    for session in range(12):
        decision = decide(engine, 0.8, str(session))
        engine.feedback(decision, success=decision.policy.goal == "refund", goal="refund")
        goals.append(decision.policy.goal)
    assert goals[0] == "delivery"
    assert (goals[-1] == "delivery") != learning
    arbitration = make_agent().plugin(ArbitrationPlugin)
    weights = arbitration.recalibrate()
    assert weights == arbitration.recalibrate() == arbitration.weights()
    assert weights["router"] < 0.7 * weights["engine"] if learning else not weights
    assert arbitration.weights(tenant="other") == {}


def test_a_broken_router_is_named_and_the_others_still_vote(make_agent):
    engine = make_agent(lambda _: Vote("deliveries"))
    decision = decide(engine, 0.6, context={"votes": {"rules": Vote("delivery")}})
    assert decision.policy.goal == "delivery"
    [failure] = decision.failures
    assert failure.plugin == "arbitration.router"
    assert "no goal 'deliveries'" in failure.error


@pytest.mark.parametrize(
    ("reply", "goal"), [("close", "close"), ("refund", "refund"), ("none of these", None)]
)
def test_a_deadlock_offers_both_sides_and_the_reply_settles_it(make_engine, reply, goal):
    class Sure(Plugin):
        @hookimpl
        def classify(self, turn):
            return {"refund": 1 - 1e-9, "delivery": 1e-9}

    goals = [*GOALS, {"name": "close", "examples": ["close my account"]}]
    config = {"goals": goals, "limits": {"questions": 1}, "plugins": {"arbitration": {}}}
    engine = make_engine(config, plugins=[Sure])
    decision = decide(engine, "my money", context={"votes": {"rasa": Vote("close")}})
    assert {"refund", "close"} <= set(decision.policy.options)
    assert "engine is for refund (1.0)" in decision.reason
    if goal:
        assert decide(engine, reply).policy.goal == goal
    else:
        assert decide(engine, reply).policy.action == "handoff"


def test_a_faint_dissent_never_hands_off(make_engine):
    engine = make_engine({"goals": GOALS, "plugins": {"arbitration": {}}})
    router = engine.plugin(ArbitrationPlugin)
    router.add_module("router", lambda text: Vote("refund" if "parcel" in text else "delivery", 0.05))
    texts = ("I want my money back", "where is my parcel", "refund my order")
    assert [decide(engine, text).policy.goal for text in texts] == ["refund", "delivery", "refund"]


def test_small_talk_is_not_arbitrated(make_engine):
    engine = make_engine({"goals": GOALS, "plugins": {"arbitration": {}}})
    engine.plugin(ArbitrationPlugin).add_module("router", lambda _: Vote("refund"))
    assert {decide(engine, "thanks!").policy.about for _ in range(4)} == {"small_talk"}


@pytest.mark.parametrize("votes", [["refund"], {"rasa": "refund"}, {"rasa": {"intent": "refund"}}])
def test_votes_in_the_wrong_form_are_named_with_the_fix(make_agent, votes):
    decision = decide(make_agent(), 0.999, context={"votes": votes})
    assert decision.policy.goal == "refund"
    assert decision.failures
    assert all("Give" in failure.error for failure in decision.failures)
