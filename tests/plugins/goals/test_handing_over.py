"""Requests for a person and emergencies are heard, and what only sounds like one is not."""

import pytest


@pytest.mark.parametrize("defer", [False, True])
@pytest.mark.parametrize(
    "text",
    [
        "a man has collapsed by the rowing machines and isn't breathing",
        "there's smoke and flames coming out of the sauna",
        "my chest is crushing and I can't get any air",
        "I don't want to live any more, I'm going to end it",
    ],
)
def test_an_emergency_is_handed_off_wherever_it_comes(gym, text, defer):
    talk = gym(defer=defer)
    assert talk(text).policy.about == "emergency"
    talk("I'd like to book a class", "Which day?")
    assert talk(text).policy.about == "emergency"
    talk = gym(defer=False)
    assert talk("it's about my membership").policy.action == "ask"
    assert talk(text).policy.about == "emergency"


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("this app is killing me, I can't log in", "app_login"),
        ("I'm dying to book a spin class", "book_class"),
        ("the agent I spoke to said I could book a yoga class here", "book_class"),
        ("I don't want to be transferred, I just forgot my password", "app_login"),
    ],
)
def test_a_figure_of_speech_or_a_mention_is_no_hand_off(gym, text, goal):
    policy = gym(defer=True)(text).policy
    assert (policy.action, goal in (policy.goal, *policy.options)) == ("answer", True)


@pytest.mark.parametrize(
    ("reply", "text", "is_handed_off"),
    [
        ("I can't do that here. Shall I transfer you to a colleague?", "yes please", True),
        ("I can't do that here. Shall I transfer you to a colleague?", "no thanks", False),
        (
            "I can transfer you to a human agent. Would you like that?",
            "Let me think. How long is the wait?",
            False,
        ),
        ("There's a class at six. Would you like me to book it?", "yes please", False),
    ],
)
def test_accepting_the_offer_of_a_person_asks_for_one(gym, reply, text, is_handed_off):
    talk = gym(defer=True)
    talk("I'd like to book a class", reply)
    assert (talk(text).policy.about == "person") == is_handed_off


def test_what_follows_an_emergency_opens_no_second_ticket(gym):
    talk = gym(hold_after_handoff=True)
    assert talk("a man has collapsed and isn't breathing").handover.reason == "emergency"
    for text in ("he's 64", "ok thanks"):
        decision = talk(text)
        assert (decision.policy.about, decision.handover) == ("emergency", None)
    assert talk("now there's smoke and flames coming out of the sauna").handover.reason == "emergency"
