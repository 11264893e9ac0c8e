import json

import pytest

from conation.errors import ConfigError
from conation.plugin import GoalBelief, Heard, Plugin, Reading, hookimpl
from conation.replies import system_prompt
from conation.testing import FakeClock


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("What name is it under?", "Robin Hale"),
        ("For how many?", "3 of us"),
        ("What's your member number?", "GX-20418"),
        ("Shall I book Monday at six?", "go for it"),
        ("Shall I book Monday at six?", "oops, I meant Wednesday"),
        ("That class is £8.", "is that each time?"),
        ("Why would you like to switch class?", "I kept forgetting the old one"),
        (False, "Thursday evening"),
    ],
)
def test_a_task_holds_through_details_and_follow_ups(gym, question, text):
    talk = gym()
    talk("I'd like to book a class", question)
    decision = talk(text)
    assert (decision.policy.goal, decision.request) == ("book_class", "I'd like to book a class")
    assert "continue" in decision.reason
    assert text not in json.dumps(decision.state.model_dump(mode="json"))


@pytest.mark.parametrize(
    ("reply", "text"), [("At ten. So, which day?", "Friday"), ("At ten.", "ok, the 14th then")]
)
def test_a_change_of_subject_switches_and_the_task_is_taken_up_again(gym, reply, text):
    talk = gym()
    talk("I'd like to book a class", "Which day would you like?")
    assert talk("wait, what time do you close?", reply).policy.goal == "opening_hours"
    assert talk(text).policy.goal == "book_class"


def test_an_aside_is_handed_off_and_the_task_goes_on(gym):
    talk = gym()
    talk("I'd like to book a class", "Which day would you like?")
    aside = talk("who wrote the novel Moby Dick?")
    assert (aside.policy.action, aside.policy.about) == ("handoff", "out_of_scope")
    assert talk("Tuesday at 7").policy.goal == "book_class"


@pytest.mark.parametrize("ending", ["bye for now", None])
def test_a_task_lapses_when_closed_or_long_idle(gym, ending):
    clock = FakeClock()
    talk = gym(options={"clock": clock})
    talk("I'd like to book a class", "Done.")
    talk(ending) if ending else clock.advance(2 * 3600)
    assert talk("GX-20418").policy.goal is None


@pytest.mark.parametrize("text", ["cancel", "oh, cancel that", "forget it then", "I've changed my mind"])
def test_abandoning_is_not_a_goal_of_the_same_name(gym, text):
    talk = gym()
    talk("I'd like to book a class", "Which day would you like?")
    assert talk(text).policy.about == "small_talk"
    assert talk.said == "All right, let's leave that."


def test_another_classifier_can_say_that_a_request_in_mid_task_is_out_of_scope(gym):
    class Theirs(Plugin):
        @hookimpl
        def classify(self, turn):
            return {"book_class" if "class" in turn.observation.text else None: 1.0}

    talk = gym(options={"plugins": [Theirs]})
    talk("I'd like to book a class", "Which day would you like?")
    assert talk("Friday", "Booked.").policy.goal == "book_class"
    assert talk("bake me a cake").policy.goal is None


def test_a_refused_answer_counts_against_its_goal(gym):
    talk = gym()
    talk("when are you open")
    policy = talk("no, you've misunderstood me").policy
    assert "opening_hours" not in (policy.goal, *policy.options)


@pytest.mark.parametrize(
    "texts", [("that did not work", "I've tried that, same thing"), ("I can't log in to the app",) * 2]
)
def test_an_answer_that_keeps_failing_is_handed_off_by_the_third_time(gym, texts):
    talk = gym()
    talk("I can't log in to the app")
    assert talk(texts[0]).policy.goal == "app_login"
    assert talk.said != "Tap Forgot password."
    last = talk(texts[1])
    assert (last.policy.action, last.policy.about) == ("handoff", "failing")
    assert "app_login" in last.handover.tried[0]
    assert talk("nope").policy.goal is None


def test_several_requests_are_served_in_turn(gym):
    talk = gym()
    first = talk("I want to book a yoga class and I forgot my password", "Which day?")
    assert (first.policy.goal, first.guidance.pending) == ("book_class", ["app_login"])
    assert "app_login" in system_prompt(talk.engine.config, first)
    assert talk("Monday", "Booked.").guidance.pending == ["app_login"]
    second = talk("and my other question?")
    assert (second.policy.goal, second.guidance.pending) == ("app_login", [])


@pytest.fixture
def menu(gym):
    talk = gym()
    talk.options = talk("there's a problem with my locker").policy.options
    assert {"lost_locker_key", "broken_locker"} <= {*talk.options}
    return talk


def test_both_answers_a_menu(menu):
    decision = menu("both of them")
    assert [decision.policy.goal, *decision.guidance.pending] == menu.options[:2]


@pytest.mark.parametrize("text", ["stop asking me things", "enough with the questions already"])
def test_a_wish_not_to_be_asked_is_heard(menu, text):
    assert menu(text).policy.action != "ask"
    assert menu("there's a problem with my locker").policy.action != "ask"


@pytest.mark.parametrize(
    "text",
    [
        "a human, please",
        "my locker is broken, get me the duty manager",
        "I need to talk to someone about cancelling",
    ],
)
def test_a_request_for_a_person_is_heard_whatever_else_it_names(gym, text):
    talk = gym()
    talk("I'd like to book a class", "Which day?")
    decision = talk(text)
    assert (decision.policy.about, talk.said) == ("person", talk.engine.config.replies.person)
    assert "book_class" in [task.goal for task in decision.handover.tasks]
    assert text in decision.handover.summary
    assert talk("when are you open").policy.goal == "opening_hours"


def test_a_goal_whose_examples_ask_for_a_person_keeps_them(gym):
    examples = [
        "I want to talk to a trainer",
        "can I speak to a personal trainer",
        "put me through to a coach",
    ]
    talk = gym({"broken_locker": {"name": "talk_to_trainer", "examples": examples}})
    assert talk("let me speak to a trainer").policy.goal == "talk_to_trainer"


def test_a_goal_that_is_about_a_person_is_no_request_for_one(gym):
    examples = ["book a personal trainer", "I want a session with a personal trainer", "personal training"]
    talk = gym({"broken_locker": {"name": "personal_trainer", "examples": examples}})
    assert talk("I'd like to speak to a personal trainer").policy.goal == "personal_trainer"


def test_a_new_question_gets_the_stock_answer_again(gym):
    talk = gym()
    talk("when are you open")
    talk("what time do you close?")
    assert talk.said == "We open from six to ten."


def test_a_held_conversation_stays_with_the_person_until_released(gym):
    talk = gym(hold_after_handoff=True)
    assert talk("who wrote the novel Moby Dick?").state.dialogue.held is None
    talk("I want a real person")
    assert talk("when are you open").policy.about == "person"
    assert talk.said == talk.engine.config.replies.held
    talk.engine.release(**talk.who)
    assert talk("when are you open").policy.goal == "opening_hours"


@pytest.mark.parametrize(
    "text",
    [
        "is this a chatbot?",
        "what things can you do?",
        "I've a quick question",
        "just a sec",
        "🙌",
        "Hi there!",
    ],
)
def test_small_talk_is_not_handed_off(gym, text):
    assert gym()(text).policy.about == "small_talk"


def test_thanks_within_a_task_has_its_own_stock_reply(gym):
    talk = gym()
    talk("when are you open")
    talk("and at weekends?")
    assert talk.said == talk.engine.config.replies.nothing_more
    talk("thank you")
    assert talk.said == "You're welcome!"


def test_a_turn_within_a_task_teaches_nothing(gym):
    talk = gym()
    talk("I'd like to book a class", "Which day?")
    talk.engine.feedback(talk("Friday"), success=True)
    assert not [record for record in talk.engine.export(user="u")["records"] if "goals." in str(record)]


@pytest.mark.parametrize(
    "text",
    [
        "do not cancel my membership",
        "I never told you to end my contract",
        "why did you cancel my membership?",
        "what are the terms for cancelling a membership?",
        "I need help with my membership",
    ],
)
def test_mentioning_is_not_requesting(gym, text):
    assert gym()(text).policy.goal != "cancel_membership"


@pytest.mark.parametrize(
    ("text", "goal"),
    [
        ("I don't want to cancel anything, I just want to book a class", "book_class"),
        ("my locker key isn't lost, it's the door that is jammed", "broken_locker"),
        ("I'm not using the gym, so please cancel my membership", "cancel_membership"),
        ("i forgto my pasword", "app_login"),
        (
            "Good evening all. I trust you had a nice holiday. My niece suggested I drop you a line. "
            "I have forgotten my password. Thanks ever so much, and warm regards.",
            "app_login",
        ),
    ],
)
def test_the_request_is_found_among_denials_typos_and_pleasantries(gym, text, goal):
    assert gym()(text).policy.goal == goal


def test_a_goal_that_needs_confirming_is_asked_once_and_only_then_has_its_tool(gym):
    talk = gym(
        {"cancel_membership": {"confirm": True}}, tools_in_play=True, replies={"confirm": "{option}, yes?"}
    )
    asked = talk("cancel my membership")
    assert (asked.policy.options, asked.guidance.tools, talk.said) == (
        ["cancel_membership"],
        [],
        "cancel membership, yes?",
    )
    assert talk("yes", "What's your member number?").guidance.tools == ["end_membership"]
    assert talk("GX-20418").policy.goal == "cancel_membership"


def test_confirming_needs_options(gym):
    with pytest.raises(ConfigError, match="cancel_membership"):
        gym({"cancel_membership": {"confirm": True}}, limits={"options": 0})


def test_what_fits_no_goal_may_go_to_the_model(gym):
    talk = gym(out_of_scope="answer")
    policy = talk("who wrote the novel Moby Dick?").policy
    assert (policy.action, policy.goal) == ("answer", None)
    assert talk("get me a human").policy.about == "person"


@pytest.mark.parametrize(("change", "goal"), [({"name": "key_help", "formerly": ["lost_locker_key"]}, "key_help"), (
    {"name": "sauna", "examples": ["is the sauna hot"]}, None)])  # fmt: skip
def test_a_pick_of_a_goal_that_has_gone_is_not_served(gym, menu, change, goal):
    state = menu.engine.history()[-1].decision.state
    later = gym({"lost_locker_key": change}).engine
    assert later.choose("lost_locker_key", state=state, **menu.who).policy.goal == goal


def test_an_edit_that_reorders_the_goals_does_not_swap_them(make_engine, tmp_path):
    texts = ["I lost my card", "what is my balance", "open a savings account", "change my address"]
    (file := tmp_path / "faq.csv").write_text(
        "text,goal\n" + "".join(f"{t},FAQ_0{n}\n" for n, t in enumerate(texts, 1))
    )
    for items in ([], [{"name": "FAQ_04", "stakes": 5}]):
        engine = make_engine({"goals": {"file": file, "items": items}})
        assert engine.decide(texts[0], session="s", user="u", commit=False).beliefs.goals["FAQ_01"] > 0.9


def test_a_few_rows_of_calibration_do_no_harm(gym, make_engine, tmp_path):
    goals = gym().engine.config.goals.items
    rows = ["what's the capital of Chile", "sing me a song", "order a pizza", "how tall is a giraffe"] * 3
    (file := tmp_path / "real.csv").write_text(
        "text,goal\n" + "".join(f"{row} {n},\n" for n, row in enumerate(rows))
    )
    engine = make_engine({"goals": {"items": goals, "calibration": file}})
    answered = [
        engine.decide(goal.examples[0], session="s", user="u", commit=False).policy.goal for goal in goals
    ]
    assert answered == [goal.name for goal in goals]


@pytest.mark.parametrize("text", ["say that again", "pardon?", "sorry, could you repeat it"])
def test_the_last_reply_is_repeated_and_the_task_goes_on(gym, text):
    talk = gym()
    talk("I'd like to book a class", "Which day would you like?")
    talk(text)
    assert talk.said == "Which day would you like?"
    assert talk("Tuesday").policy.goal == "book_class"


def test_a_question_is_repeated_and_stays_open(gym):
    talk = gym({"cancel_membership": {"confirm": True}})
    talk("cancel my membership")
    question = talk.said
    for _ in range(2):
        talk("pardon?")
        assert talk.said == question
    assert talk("yes").policy.goal == "cancel_membership"


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password\n\nOn Mon, 4 Jan 2027, Gym <hi@example.com> wrote:\n> Cancel your membership here.",
        "Hi,\nI forgot my password.\n\nKind regards,\nAda Cole\n-- \nYoga and spin classes, book today",
        "um so I, uh, I forgot my, erm, my password",
    ],
)
def test_quotations_signatures_and_fillers_are_left_out(gym, text):
    decision = gym()(text)
    assert (decision.policy.goal, decision.message) == ("app_login", text)


def test_an_email_address_is_a_detail(gym):
    talk = gym(
        {"broken_locker": {"name": "change_email", "examples": ["change my email", "my email is wrong"]}}
    )
    talk("I'd like to book a class", "What's your email address?")
    assert talk("it's ada.cole@example.com").policy.goal == "book_class"


@pytest.mark.parametrize("text", ["😡", "👎"])
def test_an_angry_emoji_says_that_the_answer_failed(gym, text):
    talk = gym()
    talk("I can't log in to the app")
    assert talk(text).reading.fails > 0.5


@pytest.mark.parametrize(("interruption", "action"), [(0, "ask"), (20, "answer")])
def test_an_interruption_has_its_price(gym, interruption, action):
    class Doubtful(Plugin):
        @hookimpl
        def read(self, turn):
            belief = GoalBelief({"book_class": 0.75, "opening_hours": 0.25})
            return Heard(Reading(continues=1.0), continued=belief) if turn.dialogue.current else None

    talk = gym(options={"plugins": [Doubtful]}, costs={"interruption": interruption})
    talk("I'd like to book a class", "Which day?")
    assert talk("Sunday").policy.action == action


def test_the_encoder_runs_once_before_a_reply(gym, embedder, monkeypatch):
    talk, embedded, embed = gym(), [], embedder.embed_query
    talk("I'd like to book a class", "Which day would suit you best?")
    monkeypatch.setattr(embedder, "embed_query", lambda text: embedded.append(text) or embed(text))
    long = "Good morning. Hope you are well. " * 6 + "Please reset the pasword. Many thanks."
    for text in ("Friday", long):
        embedded.clear()
        talk(text, False)
        assert len(embedded) == 1
