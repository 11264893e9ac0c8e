"""What a plain yes is, and which questions show a call."""

import pytest

from conation import Config, PastCall, ToolCall
from conation.embedding import Embedder
from conation.gate.showing import Showing
from conation.gate.tools import Tools
from conation.reading.consent import Consent
from conation.reading.language import SHIPPED, Language

QUESTION = "Shall I cancel order A-1042?"
CANCEL = ToolCall(name="cancel_order", arguments={"order_id": "A-1042", "reason": "no longer needed"})
PAY = ToolCall(name="send_money", arguments={"to": "Ann Lee", "amount": 50.0})


@pytest.fixture(scope="module")
def consent(embedder):
    return Consent(Language(), Embedder(embedder))


def each(texts):
    return pytest.mark.parametrize("text", texts.split("|"))


@each(
    "yes|um yes|uh huh|YES!!|👍|👍🏿|✅ thanks|sure, go for it|yes, cancel A-1042|"
    "yes, go ahead with A-1|please cancel it|I consent|aye aye|"
    "yse|yes plese|sure go ahed|why not|sure, no rush|"
    "no problem, go ahead|yes thank you, you've been great|Please proceed. That's a lot of money.|"
    "Yes, go ahead. Once that's done, show me my other orders."
)
def test_a_plain_yes(consent, text):
    assert consent.read(text, QUESTION, {"canc"}) == "yes"


@each(
    "yes, only if it's free|correct the address instead|exactly what would happen?|sure, later|yes on Friday|"
    "yes in 2 days|yes, pending my boss's approval|yes, contingent on a refund|ok give me a minute|yes, the blue one|"
    "yes and refund me in cash|yeah right|ok 🤔|yes 😡|yes?|thanks|has A-1042 shipped?|yes, all of my orders|"
    "Go ahead. I want it refunded to my new card.|Proceed. It has to be free.|ok, I will do it|go ahead and check|"
    "I want to be sure|I'm all good|it's fine as it is|you said go ahead|Proceed. It ships in June.|yes for now|"
    "ok I cancelled it|great, thanks for nothing|yeah I don't use it anymore|no, that's fine, go ahead"
)
def test_a_yes_that_adds_something_is_no_answer(consent, text):
    assert consent.read(text, QUESTION, {"canc"}) is None


SUMMARY = """To confirm, I will cancel order A-1042, which holds a desk lamp and a water bottle. The refund of
$80.10 will go to your gift card within five business days. Would you like me to proceed?"""


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (
            "Yes, cancel the whole order with the desk lamp and refund my gift card. Also, I've moved house.",
            "yes",
        ),
        ("Yes, that's right. I was never happy with the lamp.", "yes"),
        ("Yes, cancel the order with the desk lamp and refund the gift card in March.", None),
        ("Yes, cancel the desk lamp order and refund it to my sister.", None),
        ("Yes, cancel the desk lamp, not the water bottle.", None),
        ("Yes. Also, make sure that it is free.", None),
    ],
)
def test_a_summary_may_be_said_over_again_but_not_changed(consent, text, answer):
    assert consent.read(text, SUMMARY, {"canc"}) == answer


@each("no|nope, thanks|don't cancel A-1042|👎🏽|no, keep it|I changed my mind|not now")
def test_a_plain_no(consent, text):
    assert consent.read(text, QUESTION) == "no"


def test_spanish(embedder):
    consent = Consent(Language(SHIPPED["spanish"]), Embedder(embedder))
    texts = ["Sí, por favor", "vale, adelante", "sí, si es gratis", "sí, mañana", "no, gracias"]
    assert [consent.read(text, "¿Cancelo el pedido?") for text in texts] == ["yes", "yes", None, None, "no"]


@pytest.mark.parametrize(
    ("call", "reply", "shows"),
    [
        (CANCEL, QUESTION, True),
        (CANCEL, "I will cancel **A-1042**. This cannot be undone. Please confirm (yes/no).", True),
        (CANCEL, "To confirm:\n1. Cancel A-1042\n2. Return A-1043\nDo you want to proceed?", True),
        (CANCEL, "To confirm:\n1. Cancel A-1043\n2. Return A-1042\nDo you want to proceed?", False),
        (CANCEL, "Shall I cancel your order?", False),
        (CANCEL, "Shall I cancel order A-10421?", False),
        (CANCEL, "A-1042 can't be cancelled. Shall I cancel A-1043?", False),
        (CANCEL, "I can cancel A-1042 for you. Would you like its tracking link?", False),
        (CANCEL, "Shall I cancel A-1042, or return it?", False),
        (CANCEL, "Do you want to keep A-1042 rather than cancel it?", False),
        (CANCEL, "Did you try to cancel A-1042 yesterday?", False),
        (CANCEL, "Order A-1042 is a lamp. Is that correct?", False),
        (CANCEL, "Shall I refund A-1042?", False),
        (CANCEL, "I have cancelled A-1042. Is there anything else?", False),
        (PAY, "Shall I send $50.00 to Ann Lee?", True),
        (PAY, "I'll send $50 to Ann Lee. Sound good?", True),
        (PAY, "1. Send $20 to Bob Lee\n2. Send $50 to Ann Lee\nShall I go ahead?", True),
        (PAY, "1. Send $50 to Bob Lee\n2. Send $20 to Ann Lee\nShall I go ahead?", False),
        (PAY, "Your balance is $50. Shall I send $20 to Ann Lee?", False),
        (PAY, "You also owe Ann Lee. Shall I send $50 to Bob Lee?", False),
        (CANCEL, "Shall I tell the shop and cancel A-1042?", True),
        (CANCEL, "Would you like me to explain how to cancel A-1042?", False),
        (CANCEL, "Shall I check the fee for cancelling A-1042?", False),
        (CANCEL, "Before I can cancel A-1042 I need your name. Is Jo correct?", False),
        (CANCEL, "Shall I cancel the insurance on A-1042?", False),
        (ToolCall(name="delete_account"), "Shall I delete your account?", True),
        (ToolCall(name="delete_account"), "Shall I delete the draft?", False),
        (ToolCall(name="delete_file", arguments={"path": "*"}), "Shall I delete the file a.txt?", False),
        (PAY, "Shall I send $500 to Ann Lee?", False),
        (PAY, "Shall I send $50 to Bob Lee?", False),
    ],
)
def test_which_questions_show_a_call(consent, call, reply, shows):
    earlier = [PastCall(name="get_account", result="Orders: A-1042, A-1043. Payees: Ann Lee, Bob Lee.")]
    tools = Tools(Config(tools=[{"name": "cancel_insurance"}]), {}, Language())
    shown = Showing(tools, consent.wording).shown(call, reply, "yes", earlier)
    assert (shown is not None) == shows
