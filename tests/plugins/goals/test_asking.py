import pytest

from conation.plugin import Plugin, hookimpl
from conation.reading.language import Language
from conation_plugins.goals.questions.picks import PickReader, TypedChoice
from conation_plugins.goals.wording import Wording
from tests.framework.support import WHO

UNCLEAR = "I need to change my order"
PICKS = PickReader(Language().load("wording.yaml", Wording))
MENU = [("card_lost", "report a lost card"), ("pin",), ("fees",)]


@pytest.mark.parametrize(
    ("text", "labels", "expected"),
    [
        *(
            (text, MENU, TypedChoice("pick", 1))
            for text in ("2", "2.", "\u0662", "\uff12", "The second one, please", "option two", "PIN")
        ),
        ("no, the last", MENU, TypedChoice("pick", 2)),
        ("Report a lost card", MENU, TypedChoice("pick", 0)),
        ("the lost one please", MENU, TypedChoice("pick", 0)),
        ("not lost", MENU, TypedChoice("not", 0)),
        ("not the first one", MENU, TypedChoice("not", 0)),
        ("it wasn't lost, just the PIN", MENU, TypedChoice("pick", 1)),
        ("not lost, the machine ate it", MENU, TypedChoice("not", 0, "the machine ate it")),
        ("not working", [("card not working",), ("fees",)], TypedChoice("pick", 0)),
        ("don't renew", [("cancel auto-renew",)], TypedChoice("other")),
        ("don't cancel", [("cancel auto-renew",)], TypedChoice("none")),
        ("2, and also where is my parcel?", MENU, TypedChoice("pick", 1)),
        ("2 cards were taken, help", MENU, TypedChoice("other")),
        ("no one stole it", MENU, TypedChoice("other")),
        ("go ahead", MENU[:1], TypedChoice("pick", 0)),
        ("correct me if I'm wrong, is there a fee?", MENU[:1], TypedChoice("other")),
        ("both", MENU, TypedChoice("both")),
        ("all of them", MENU, TypedChoice("every")),
        ("the card one", [("card_lost",), ("card_fees",)], TypedChoice("other")),
        ("7", MENU, TypedChoice("unsure")),
        ("yes", MENU, TypedChoice("any")),
        ("Yes please!", MENU[:1], TypedChoice("pick", 0)),
        ("yes but my pin is the problem", MENU[:1], TypedChoice("other")),
        *((text, MENU, TypedChoice("none")) for text in ("None of these", "no thanks", "neither")),
        ("No, I meant my invoice", MENU, TypedChoice("none", rest="my invoice")),
        ("nothing works", MENU, TypedChoice("other")),
        ("I don’t know", MENU, TypedChoice("unsure")),
        ("stop my card", MENU, TypedChoice("other")),
        ("my second card is lost", MENU, TypedChoice("other")),
    ],
)
def test_typed_replies_are_read(text, labels, expected):
    assert PICKS.read(text, labels) == expected


@pytest.mark.parametrize(
    ("text", "place"),
    [("of course", 0), ("absolutely not", 1), ("I don't think so", 1), ("please show my balance", None)],
)
def test_yes_and_no_are_read(text, place):
    assert PICKS.yes_or_no(text, ["yes", "no"]).place == place


@pytest.mark.parametrize(
    ("reply", "action", "goal", "request_goes_on"),
    [
        ("change the delivery address", "answer", "change_address", True),
        ("the postcode is wrong", "answer", "change_address", True),
        ("no, I meant booking a repair at the workshop", "answer", "book_repair", True),
        ("no, I meant the postcode is wrong", "answer", "change_address", True),
        ("I want a human", "handoff", None, False),
        ("Can a mechanic look at my bike?", "answer", "book_repair", False),
        ("Can you find me a cheap flight to Rome?", "handoff", None, False),
        ("stop", "answer", None, True),
    ],
)
def test_what_follows_a_menu(shop, reply, action, goal, request_goes_on):
    engine = shop()
    engine.decide(UNCLEAR, **WHO)
    decision = engine.decide(reply, **WHO)
    assert (decision.policy.action, decision.policy.goal) == (action, goal)
    assert reply == "stop" or (decision.request == UNCLEAR) == request_goes_on


def test_nothing_is_asked_twice(shop):
    engine = shop(limits={"questions": 6}, costs={"wrong": 100, "handoff": 100})
    decision, asked = engine.decide(UNCLEAR, **WHO), []
    while decision.policy.action == "ask":
        asked.append(frozenset(decision.policy.options))
        decision = engine.decide("not sure", **WHO)
    assert len(asked) == len(set(asked)) > 1


def test_options_refused_in_words_are_not_offered_again(shop):
    engine = shop()
    refused = engine.decide(UNCLEAR, **WHO).policy.options
    after = engine.decide("none of these", **WHO).policy
    assert {*refused}.isdisjoint([*after.options, after.goal])


def test_a_menu_outlasts_small_talk_and_teaches_its_own_request(shop):
    engine = shop()
    options = engine.decide(UNCLEAR, **WHO).policy.options
    for chat in ("hang on", "sorry"):
        assert engine.decide(chat, **WHO).policy.about == "small_talk"
    assert engine.decide("2", **WHO).policy.goal == options[1]
    taught = [record for record in engine.export(user=WHO["user"])["records"] if "goals." in str(record)]
    assert {record["text"] for record in taught} == {UNCLEAR}


@pytest.fixture
def closing(make_engine):
    """An agent that has just asked for a costly goal to be confirmed."""
    examples = {
        "close_account": ["close my account", "I want to leave this bank", "delete my account for good"],
        "balance": ["what's my balance", "how much money do I have", "show my account balance"],
        "lost_card": ["I lost my card", "my card is missing", "I left my card in a taxi"],
    }
    goals = [{"name": name, "examples": texts, "stakes": 20} for name, texts in examples.items()]
    engine = make_engine({"goals": goals})
    assert engine.decide("I would like to close it", **WHO).policy.options == ["close_account"]
    return engine


@pytest.mark.parametrize(
    ("reply", "confirms"),
    [
        ("yes, and also what's my balance?", True),
        ("go ahead", True),
        ("uh huh", True),
        ("👍🏿", True),
        ("do not close my account", False),
        ("no, I don't want to leave this bank", False),
        ("what happens if I close my account?", False),
        ("I don't know", False),
    ],
)
def test_only_agreement_confirms(closing, reply, confirms):
    assert (closing.decide(reply, **WHO).policy.goal == "close_account") == confirms


def test_a_confirmation_does_not_outlast_small_talk(closing):
    closing.decide("thanks", **WHO)
    assert closing.decide("yes", **WHO).policy.about == "small_talk"


def test_a_request_not_to_do_something_is_not_a_request_for_it(shop):
    assert shop().decide("Please don't cancel my order", **WHO).policy.goal != "cancel_order"


def test_a_doubt_that_was_settled_is_not_raised_again(shop):
    engine = shop(learning=False)
    engine.decide(UNCLEAR, **WHO)
    engine.choose("change_address", **WHO)
    assert engine.decide(UNCLEAR, **WHO).policy.goal == "change_address"


@pytest.mark.parametrize(("later", "goal"), [((0.45, 0.5), "b"), ((0.2, 0.1), None), ((0.88, 0.12), "a")])
def test_a_pick_settles_only_the_same_doubt(make_engine, later, goal):
    class Stated(Plugin):
        @hookimpl
        def classify(self, turn):
            if turn.observation.text == "goodbye":
                return {None: 1.0}
            a, b = later if turn.conversation.turn else (0.5, 0.45)
            return {"a": a, "b": b, None: round(1 - a - b, 2)}

    engine = make_engine({"goals": [{"name": "a"}, {"name": "b"}], "costs": {"wrong": 7}}, plugins=[Stated])
    engine.decide("first", **WHO)
    engine.choose("b", **WHO)
    engine.decide("goodbye", **WHO)
    assert engine.decide("second", **WHO).policy.goal == goal


@pytest.fixture
def bank(make_engine):
    """Two goals that no request tells apart, and a question that does."""
    goals = [
        {"name": f"{name}_pin", "examples": ["I forgot my PIN", "reset my PIN"]}
        for name in ("debit", "credit")
    ]
    kind = {
        "text": "Is your card a debit or a credit card?",
        "replies": {"debit": ["debit_pin"], "credit": ["credit_pin"]},
    }
    idle = {"text": "Is it about a PIN?", "goals": ["debit_pin", "credit_pin"]}
    return make_engine({"goals": {"items": goals, "questions": [idle, kind]}, "limits": {"options": 0}})


def test_the_most_telling_question_of_the_bank_is_asked_once(bank):
    assert bank.decide("I forgot my PIN", **WHO).policy.replies == ["debit", "credit"]
    assert bank.decide("it is the credit one I think", **WHO).policy.goal == "credit_pin"
    assert bank.decide("reset my PIN", **WHO).policy.goal == "credit_pin"


@pytest.mark.parametrize(
    ("reply", "goal"),
    [("not credit", "debit_pin"), ("not debit", "credit_pin"), ("what's the weather", None)],
)
def test_what_follows_a_question_of_the_bank(bank, reply, goal):
    bank.decide("I forgot my PIN", **WHO)
    assert bank.decide(reply, **WHO).policy.goal == goal


def test_what_the_message_or_memory_holds_is_not_asked(bank):
    assert bank.decide("I forgot the PIN of my debit card", session="a", user="a").policy.goal == "debit_pin"
    bank.remember("I only have a credit card", user="b")
    assert bank.settle(bank.decide("I forgot my PIN", session="b", user="b")).policy.goal == "credit_pin"
    assert bank.decide("I forgot my PIN", session="c", user="c").policy.action == "ask"


def test_a_question_without_goals_is_judged_by_meaning(shop):
    questions = ["Is your bike rusty?", "Do you want to cancel the order?"]
    engine = shop(
        {"questions": questions}, limits={"options": 0, "questions": 1}, costs={"wrong": 100, "handoff": 100}
    )
    asked = engine.decide(UNCLEAR, **WHO)
    assert asked.policy.text == questions[1]
    assert engine.decide("no", **WHO).beliefs.goals["cancel_order"] < asked.beliefs.goals["cancel_order"]


def test_g_chooses_the_kind_of_question(make_engine):
    class Even(Plugin):
        @hookimpl
        def classify(self, turn):
            return dict.fromkeys(turn.observation.text, 1.0)

    goals = {"items": [{"name": name} for name in "abcdef"], "open_question": "Tell me more?"}
    engine = make_engine({"goals": goals, "limits": {"options": 1}}, plugins=[Even])
    assert engine.decide("ab", session="1", user="u").policy.options == ["a"]
    assert engine.decide("abcdef", session="2", user="u").policy.text == "Tell me more?"
