"""Goals from Rasa's other formats, Dialogflow's exports and tables of answers."""

import json
import shutil

import pytest

from conation.errors import ConfigError
from tests.plugins.goals.test_rasa import RENEW, RESERVE, nlu, read  # noqa: F401

# ruff: noqa: F811

FLOWS = """
flows:
  renew:
    name: renew a loan
    description: >
      Keep a book
      for longer.
    nlu_trigger: [{intent: {name: wants_longer, confidence_threshold: 0.8}}]
    steps: [{collect: title}]
  reserve: {description: Put a title on hold., steps: []}
  check_card: {description: Only other flows call this., if: false, steps: []}
  pattern_chitchat: {description: A repair., steps: []}
"""


def texts(examples, goal):
    return [text for text, name in examples.written if name == goal]


def test_flows_are_goals_and_their_triggers_are_examples(read):
    examples = read(
        {"domain.yml": "slots: {}", "data/flows.yml": FLOWS, "data/nlu.yml": nlu(wants_longer=RENEW)}
    )
    assert [(goal.name, goal.label, goal.description) for goal in examples.goals.values()] == [
        ("renew", "renew a loan", "Keep a book for longer."),
        ("reserve", "Put a title on hold", "Put a title on hold."),
    ]
    assert texts(examples, "renew") == RENEW


def test_small_talk_is_no_goal_though_it_has_a_response(read):
    chat = {
        "chitchat/bye": ["see you", "ciao"],
        "chitchat/ask_name": ["who are you?", "what is your name", "are you a robot"],
        "smalltalk/weather": ["is it raining", "how hot is it outside"],
        "social/thanks": ["thank you", "thanks a lot"],
        "faq/greet": ["is there a welcome tour"],
    }
    domain = "responses:\n" + "".join(f"  utter_{name}: [{{text: Words.}}]\n" for name in chat)
    examples = read({"nlu.yml": nlu(renew=RENEW, **chat), "domain.yml": domain})
    assert list(examples.goals) == ["faq/greet", "renew"]
    assert list(examples.moves) == ["farewell", "identity", "assent", "thanks"]


MARKDOWN = """<!-- ## intent:old
- gone -->
## intent:renew
- renew my loan <!-- the commonest -->
* can I keep [this book](title:it) longer

+ extend the due date
## synonym:loan
- borrowing
## intent: faq/fines
- how much are fines
"""
JSON = {"common_examples": [{"text": text, "intent": "renew", "entities": []} for text in RENEW]}


@pytest.mark.parametrize(
    ("name", "text"), [("nlu.md", MARKDOWN), ("nlu.json", json.dumps({"rasa_nlu_data": JSON}))]
)
def test_rasas_older_formats_are_read(read, name, text):
    assert texts(read({name: text}, name), "renew") == RENEW


def test_a_project_names_the_files_that_were_not_understood(read, caplog):
    examples = read(
        {
            "domain.yml": "intents: [renew]",
            "data/nlu.md": MARKDOWN,
            "data/responses.md": "## fines\n* faq/fines\n    - Twenty pence a day.\n",
            "data/stories.md": "## a story\n* renew\n  - utter_done\n",
            "data/notes.md": "# To do\nMore examples.",
            "data/luis.json": '{"luis_schema_version": "7"}',
            "data/phrases.txt": "hello",
        }
    )
    assert examples.goals["faq/fines"].answer == "Twenty pence a day."
    named = caplog.text.partition("left out: ")[2].partition(". Conation")[0]
    assert [name.rpartition("/")[2] for name in named.split(", ")] == ["luis.json", "notes.md", "phrases.txt"]


def test_a_file_that_is_not_understood_is_named_in_the_error(read):
    with pytest.raises(ConfigError, match=r"not understood.*luis\.json"):
        read({"luis.json": '{"luis_schema_version": "7"}'}, "luis.json")


def intent(name, phrases, speech, **more):
    messages = [
        {"type": "0", "lang": "de", "speech": ["Nein."]},
        {"type": "0", "lang": "en", "platform": "slack", "speech": ["On Slack."]},
        {"type": "0", "lang": "en", "speech": [speech, "Or so."]},
    ]
    said = [{"data": [{"text": part} for part in text.partition(" ")]} for text in phrases]
    return {
        f"intents/{name}.json": json.dumps({"name": name, "responses": [{"messages": messages}], **more}),
        f"intents/{name}_usersays_en.json": json.dumps(said),
    }


EXPORT = {
    "agent.json": '{"language": "en", "supportedLanguages": ["de"]}',
    "package.json": '{"version": "1.0.0"}',
    "entities/title.json": '{"name": "title"}',
    "entities/title_entries_en.json": '[{"value": "Emma", "synonyms": ["Emma"]}]',
    "intents/loan.renew_usersays_de.json": '[{"data": [{"text": "verlängern"}]}]',
    **intent("loan.renew", RENEW, "Renewing costs $2."),
    **intent("loan.renew - yes", ["yes", "sure", "of course"], "Done.", parentId="1"),
    **intent("loan.renew - custom", ["the novel about whales and sailors"], "Done.", parentId="1"),
    **intent("reserve [new]", RESERVE, "$title is on hold."),
    **intent("fines", ["what do I owe in fines"], "Sorry, try later.", webhookUsed=True),
    **intent("retired", ["rent a video"], "Yes.", priority=-1),
    **intent("smalltalk.greetings.bye", ["bye", "see you"], "Bye."),
    **intent("Default Welcome Intent", ["hi", "just going to say hi"], "Hello!"),
    **intent("Default Fallback Intent", ["order a pizza"], "Pardon?", fallbackIntent=True),
}


@pytest.mark.parametrize("source", ["bot", "bot/intents", "bot.zip"])
def test_a_dialogflow_export_is_read(read, tmp_path, caplog, source):
    read({f"bot/{name}": text for name, text in EXPORT.items()})
    shutil.make_archive(tmp_path / "bot", "zip", tmp_path / "bot")
    caplog.clear()
    examples = read({}, source)
    answers = {name: goal.answer for name, goal in examples.goals.items()}
    assert answers == {"fines": None, "loan.renew": "Renewing costs $2.", "reserve [new]": None}
    assert (texts(examples, "loan.renew"), texts(examples, None)) == (RENEW, ["order a pizza"])
    assert sorted(examples.moves) == ["confirms", "farewell", "greeting"]
    assert caplog.text.count(".json") == caplog.text.count("renew_usersays_de.json") == 1
    assert "left out: loan.renew - custom" in caplog.text


def test_an_intent_that_needs_a_context_is_no_goal(read, caplog):
    needs = {"name": "pool.price", "contexts": ["pool"], "responses": [{"messages": [{"speech": "£5"}]}]}
    needs["userSays"] = [{"data": [{"text": "what does a swim cost"}]}]
    examples = read({**EXPORT, "intents/pool.price.json": json.dumps(needs)})
    assert "pool.price" not in examples.goals
    assert "pool.price" in caplog.text


@pytest.mark.parametrize(
    ("table", "answers"),
    [
        (
            "Question,Answer,Category\nWifi?,Free.,Visits\nInternet?,Free.,Visits\nDogs?,No.,Visits\nDogs?,Yes.,Park",
            {"Wifi?": "Free.", "Dogs?": "No.", "Dogs? (Park)": "Yes."},
        ),
        ("Q\tA\nWifi?\tFree.", {"Wifi?": "Free."}),
        (
            "text,intent,response\nWifi?,net,Free.\nWeb?,net,\nA?,pets,No.\nB?,pets,Yes.",
            {"net": "Free.", "pets": None},
        ),
    ],
)
def test_a_table_of_answers_keeps_them(read, table, answers):
    assert {name: goal.answer for name, goal in read({"faq.csv": table}).goals.items()} == answers
