"""Secrets are masked before anything is stored."""

import json
from pathlib import Path

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from conation.finding import Finder
from conation.masking import mask_personal, mask_secrets
from conation.replies import system_prompt
from conation.testing.chat import FakeChatModel
from conation_langgraph import chat_graph
from conation_plugins.memory import MemoryPlugin

# Each secret stands between « and ».
SECRETS = """\
my card is «4111 1111 1111 1111» exp 12/27, cvv «737»
pay with «5555-5555-5555-4444».
«378282246310005»
amex «3782 822463 10005» thanks
«４１１１１１１１１１１１１１１１»
my card number is «1234 5678 9012 3456»
order 2024 «4111 1111 1111 1111»
«4111 1111 1111 1111» 1227
My password is «hunter2»
my password is «Tr0ub4dor&3», can you log me in?
my password is «sunshine» and I can't log in
my password is «sunshine». It fails
my password is «lightning»
my password's «correct horse battery staple»
my password is «"open sesame"» I think
Password: «swordfish»
{"password": «"s3cret"»}
user=bob pwd=«abc123»
the password for my online account is «Blue$ky»
I changed my password to «Winter2026!» yesterday
set my password to «marmalade» please
I changed the password from «abc123 to xyz789»
I log in with password «P@ssw0rd» every day
«hunter2» is my password
my username and password are «bob and hunter2»
I forgot my password, it was «fluffy99»
我的卡号是«4111111111111111»谢谢
my password is «kelly»
my password is «wicked»
my password is «enchanted» and it fails
my password is «correct horse battery»
my password is «strong red ox»
the password is «dancing queen», can you check?
my password is «lovely»
my password is «abc123» and the new one is «xyz789»
my password is the same as before, «Abc12345».
my PIN is «one two three four»
MY PIN IS «4821»
pin «4821»
my PIN number is «4 8 2 1», is that ok?
the pin for my debit card is «0042».
Oh I remember my PIN! It's either «7402 or 9503». Try those
change my pin to «9911»
«4821» is my new PIN
the verification code is «482 913»
mi contraseña es «gato1234»
my api key is «sk-abc123DEF456»""".splitlines()

HARMLESS = """\
I forgot my password
my password is not working
My password is wrong!
my password is expired, what now?
my password is too short
my password was stolen
my password is locked
my password was changed yesterday
my password is getting rejected
my password is apparently incorrect
my password is correct but it fails
my password was flagged by your system
my password is driving me mad
my password is case sensitive
my password was working fine yesterday
my password is way too long
How do I change my password to something stronger?
the password must be 12 characters long
password reset link never came for order 48213
reset the password for mia_li_3668, or mail ann2@example.com within 24hours
my PIN is blocked
I forgot the PIN for the card ending 4821
I typed my pin 3 times
my order is 402-1234567-1234567
tracking number 9400111899223197428490
parcel 1234567890123456 is late
call me on +44 7700 900123
a spinning top, 1200 of them""".splitlines()


@pytest.mark.parametrize("marked", SECRETS)
def test_a_secret_is_masked_and_the_rest_is_kept(marked):
    masked = mask_secrets(marked.replace("«", "").replace("»", ""))
    kept = [part.rpartition("»")[2] for part in marked.split("«")]
    assert masked.replace("[card number]", "[secret]").split("[secret]") == kept
    assert mask_secrets(masked) == masked


@pytest.mark.parametrize("text", HARMLESS)
def test_talk_of_secrets_and_other_numbers_are_left(text):
    assert mask_secrets(text) == text


@pytest.mark.parametrize(
    ("after", "text", "masked"),
    [
        ("What is your PIN?", "it's 4821", "it's [secret]"),
        ("Please enter your current password.", "sunshine", "[secret]"),
        ("my password is [secret]", 'Noted: "sunshine" it is.', "Noted: [secret] it is."),
        ("Could I get the PIN on the account?", "4821", "[secret]"),
        ("Thanks. Your 4-digit PIN, please.", "sure, 4821", "sure, [secret]"),
        ("Which code did we text you? I mean the verification code:", "482913", "[secret]"),
        ("Password?", "tiger", "[secret]"),
        ("What would you like your new password to be?", "blue whale song", "[secret]"),
        ("May I have your password to continue?", "ok, it's wicked.", "ok, it's [secret]."),
        ("What is your password?", "no idea", "no idea"),
        ("What is your password?", "cancel", "cancel"),
        ("What is your password?", "talk to a person", "talk to a person"),
        ("What is the 6-digit code that we sent?", "482913", "[secret]"),
        ("Can I help with your password?", "track parcel", "track parcel"),
        ("To reset your password, tell me the new password.", "tiger", "[secret]"),
        ("Did you forget your password?", "totally", "totally"),
        ("I have reset your password.", "brilliant", "brilliant"),
        ("Which email should the password reset link go to?", "ann2@example.com", "ann2@example.com"),
        ("What is your PIN?", "I forgot it", "I forgot it"),
        ("Never share your PIN. Which order is it?", "48213", "48213"),
    ],
)
def test_what_was_said_before_can_name_the_secret(after, text, masked):
    assert mask_secrets(text, after) == masked


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("mail ann.lee+shop@example.co.uk.", "mail [email]."),
        ("ring +44 (0)7700 900123 or 555-010-9999", "ring [number] or [number]"),
        ("order #W2378156 of mia_li_3668, booking ZFA04Y", "order [id] of [id], booking [id]"),
        ("My name is Mia Li, zip 19122", "My name is [name], zip [number]"),
        ("I'm Yusuf Rossi, at 12 Elm Street, LS1 4AP", "I'm [name], at [address], [address]"),
        ("to GB82 WEST 1234 5698 7654 32, pin 4821", "to [id], pin [secret]"),
        (
            "I'm after 2 bags on the 21st, 500ml, for $1250.50",
            "I'm after 2 bags on the 21st, 500ml, for $1250.50",
        ),
    ],
)
def test_personal_details_are_masked(text, masked):
    assert mask_personal(text) == masked


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_the_model_gets_a_secret_and_nothing_stores_it(make_engine, database_url):
    engine = make_engine({"goals": [{"name": "log_in", "examples": ["I can't log in"]}]})
    typed = "remember that my password is Zebra77x and my card is 4242 4242 4242 4242"
    model = FakeChatModel(replies=["I have noted Zebra77x. What is your PIN?"])
    chat_graph(engine, model, without=["ask"]).invoke(
        {"messages": [("user", f"I can't log in, {typed}")]},
        {"configurable": {"thread_id": "s", "user": "u"}},
    )
    assert any(typed in message.text for message in model.prompts[0])
    engine.decide("90817263", session="s", user="u", settle=True)
    engine.feedback(engine.decide(typed, session="t", user="u", settle=True), success=False, goal="log_in")
    engine.remember(typed, user="u")
    engine.plugin(MemoryPlugin).teach(typed, {"direct": True}, user="u")
    engine.tick()
    assert Finder.of(engine).conversations(search="password")
    later = engine.decide("what is my password?", session="later", user="u", settle=True)
    held = json.dumps(engine.export(user="u")) + system_prompt(engine.config, later)
    file = Path(database_url.removeprefix("sqlite:///"))
    held += "".join(one.read_bytes().decode("latin-1") for one in file.parent.glob(f"{file.name}*"))
    assert not [secret for secret in ("zebra77x", "4242 4242", "90817263") if secret in held.lower()]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_secret_that_a_tool_or_a_later_reply_repeats_is_not_stored(make_engine, database_url):
    @tool
    def log_in(password: str):
        """Log the user in."""
        return f"{password} was accepted"

    engine = make_engine({"tools": [{"name": "log_in"}]})
    call = AIMessage("", tool_calls=[{"name": "log_in", "args": {"password": "marzipan"}, "id": "1"}])
    replies = ["Could I have your password?", lambda _: call, "You are in.", "You used marzipan."]
    graph = chat_graph(engine, FakeChatModel(replies=replies), tools=[log_in])
    for text in ("I want to log in", "marzipan", "what did I use?"):
        state = graph.invoke(
            {"messages": [("user", text)]}, {"configurable": {"thread_id": "s", "user": "u"}}
        )
    assert state["messages"][-1].text == "You used marzipan."
    assert engine.history(session="s")[-1].report.reply == "You used [secret]."
    file = Path(database_url.removeprefix("sqlite:///"))
    assert not [one for one in file.parent.glob(f"{file.name}*") if b"marzipan" in one.read_bytes()]


def test_a_goals_own_answer_can_ask_for_a_secret(make_engine):
    goal = {"name": "unlock", "examples": ["unlock my card"], "answer": "What is your PIN?"}
    engine = make_engine({"goals": [goal]})
    engine.decide("unlock my card", session="s", user="u", settle=True)
    assert engine.decide("4821", session="s", user="u").message == "[secret]"
