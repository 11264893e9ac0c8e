"""Documents in whole conversations."""

import functools
import itertools
import logging
import re

import docx
import numpy as np
import pytest
from fpdf import FPDF

from conation.errors import ConfigError
from conation.reading.words import count_tokens
from conation.replies import stock_reply, system_prompt
from conation_plugins.memory import MemoryPlugin

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)

TENTS = {"Alder": (120, 2), "Birch": (340, 5), "Cedar": (95, 1), "Rowan": (610, 9), "Larch": (275, 4)}
POLICIES = """# Policies
## Refunds
Refunds take seven to ten working days.
## Parking
Our shop has free parking for two hours.
## Gift cards
Gift cards expire after two years.
"""
GOALS = [
    {
        "name": "refund_status",
        "tool": "find_refund",
        "examples": ["where is my refund", "I haven't had my money back", "how long does a refund take"],
    },
    {
        "name": "cancel_order",
        "tool": "cancel",
        "examples": ["cancel my order", "I want to cancel my purchase"],
    },
    {"name": "track_order", "tool": "track", "examples": ["where is my parcel", "track my order"]},
]


class Compressed:
    """Gives every pair of texts a cosine above 0.7, as e5 does."""

    def __init__(self, source):
        self.source = source

    def embed_query(self, text):
        return np.append(self.source.embed_query(text), 3**0.5)

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "help").mkdir()
    (folder / "policies.md").write_text(POLICIES)
    for name, (price, kilos) in TENTS.items():
        sections = (
            f"## About\nThe {name} is a tent.\n## Price\nIt costs £{price}.\n## Weight\nIt weighs {kilos} kg."
        )
        (folder / f"{name}.md").write_text(f"# {name}\n{sections}")
    return folder


def say(engine, text, session="s", reply=None):
    decision = engine.settle(engine.decide(text, session=session, user="u1"))
    engine.report(decision, reply=reply or stock_reply(engine.config, decision))
    return decision


def best(decision):
    return decision.guidance.passages[0].text


def test_follow_ups_keep_their_subject_until_it_changes(make_engine, folder):
    engine = make_engine({"knowledge": [folder]})
    for name, (price, kilos) in TENTS.items():
        say(engine, f"Tell me about the {name}", name)
        assert best(say(engine, "How much does it cost?", name)) == f"It costs £{price}."
        assert best(say(engine, "And how heavy is it?", name)) == f"It weighs {kilos} kg."
        assert "two years" in best(say(engine, "Do gift cards expire?", name))


def test_a_retriever_gets_the_message_before_one_that_leans_on_it(make_engine):
    engine, queries = make_engine(), []
    engine.plugin(MemoryPlugin).add_partition("wiki", lambda query, *_: queries.append(query) or ["Text."])
    for text in ("Who designed the Forth Bridge?", "When was it opened?", "Why do leaves turn brown?"):
        say(engine, text)
    assert queries[1:] == ["Who designed the Forth Bridge? When was it opened?", "Why do leaves turn brown?"]


def test_a_question_about_a_goal_with_a_tool_gets_its_passage_and_a_detail_gets_none(make_engine, folder):
    engine = make_engine({"knowledge": [folder], "goals": GOALS})
    decision = say(engine, "how long do refunds take", reply="Ten days. What is your order number?")
    assert (decision.policy.action, best(decision)) == ("answer", "Refunds take seven to ten working days.")
    assert decision.guidance.sources[0] == "help/policies.md: Policies > Refunds"
    assert decision.guidance.sources[0] in system_prompt(engine.config, decision)
    say(engine, "cancel my order", "other", reply="Which order is it?")
    detail = engine.decide("the Birch tent, order 4471", session="other", user="u1")
    assert (detail.policy.action, detail.policy.goal) == ("answer", "cancel_order")


@pytest.mark.parametrize("compressed", [False, True])
def test_what_the_documents_answer_is_answered_and_the_rest_is_handed_off(
    make_engine, folder, embedder, compressed
):
    engine = make_engine(
        {"knowledge": [folder], "goals": GOALS}, embedder=Compressed(embedder) if compressed else embedder
    )
    decision = say(engine, "is there parking at the shop?")
    assert (decision.policy.about, "free parking" in best(decision)) == ("knowledge", True)
    assert say(engine, "who painted the Mona Lisa?").policy.action == "handoff"


@pytest.mark.parametrize(("handoff", "action"), [(4, "answer"), (1, "handoff")])
def test_silent_documents_are_owned_up_to_or_handed_off_if_that_is_cheaper(
    make_engine, folder, handoff, action
):
    engine = make_engine({"knowledge": [folder], "costs": {"handoff": handoff}})
    assert not say(engine, "how long do refunds take?").guidance.unanswered
    decision = say(engine, "are you hiring students this summer?")
    assert (decision.policy.action, decision.guidance.passages) == (action, [])
    assert decision.guidance.unanswered == (action == "answer")


def test_a_question_on_another_subject_is_answered_and_the_task_is_kept(make_engine, folder):
    engine = make_engine({"knowledge": [folder], "goals": GOALS})
    say(engine, "cancel my order", reply="What is the order number?")
    decision = say(engine, "is there parking at the shop?", reply="Yes, for two hours.")
    assert (decision.policy.about, decision.state.dialogue.set_aside[0].goal) == ("knowledge", "cancel_order")


def test_pdf_and_word_files_are_read_and_cited(make_engine, tmp_path):
    pdf, word = FPDF(), docx.Document()
    for text in ("Refunds take ten days.", "Gift cards expire after two years."):
        pdf.add_page()
        pdf.set_font("helvetica")
        pdf.multi_cell(40, text=text)
    pdf.output(tmp_path / "terms.pdf")
    word.add_heading("Visiting", 0)
    word.add_heading("Parking", 2)
    word.add_paragraph("Parking is free.")
    word.save(tmp_path / "shop.docx")
    engine = make_engine({"knowledge": [tmp_path / "terms.pdf", tmp_path / "shop.docx"]})
    found = [
        say(engine, text).guidance.passages[0] for text in ("do gift cards expire?", "where can I park?")
    ]
    assert [(one.source, one.text) for one in found] == [
        ("terms.pdf: p. 2", "Gift cards expire after two years."),
        ("shop.docx: Visiting > Parking", "Parking is free."),
    ]


def test_a_scan_is_skipped_in_a_folder_and_refused_by_name(make_engine, folder, caplog):
    pdf = FPDF()
    pdf.add_page()
    pdf.output(folder / "scan.pdf")
    with caplog.at_level(logging.WARNING):
        make_engine({"knowledge": [folder]})
    assert "scan.pdf holds no text" in caplog.text
    with pytest.raises(ConfigError, match="text recognition"):
        make_engine({"knowledge": [folder / "scan.pdf"]})


class Worded:
    """A quick embedder for thousands of pages: the words' vectors, summed."""

    def __init__(self, source):
        self.word = functools.cache(lambda word: np.asarray(source.embed_query(word)))
        self.source = source

    def embed_query(self, text):
        if not re.search(r"Model \w+ lamp", text):
            return self.source.embed_query(text)
        return sum(map(self.word, re.findall("[A-Z]?[a-z]+", text)))

    def embed_documents(self, texts):
        return list(map(self.embed_query, texts))


@pytest.mark.parametrize("size", [30, 3000])
def test_a_large_catalogue_answers_as_a_small_one_does(make_engine, tmp_path, embedder, size):
    parts = [
        "Oak",
        "Elm",
        "Ash",
        "Fir",
        "Yew",
        "Bay",
        "Fig",
        "Box",
        "Gum",
        "Ivy",
        "Rye",
        "Oat",
        "Pea",
        "Nut",
        "Tea",
    ]
    names = ["".join(three) for three in itertools.product(parts, repeat=3)][:size]
    pages = (f"# Model {name} lamp\n£{10 + n % 80}\n" for n, name in enumerate(names))
    (tmp_path / "lamps.md").write_text("".join(pages))
    engine = make_engine({"knowledge": [tmp_path / "lamps.md"]}, embedder=Worded(embedder))
    for name in names[:: size // 6]:
        sources = say(engine, f"what would you charge me for the Model {name} lamp?", name).guidance.sources
        assert f"lamps.md: Model {name} lamp" in sources
    assert say(engine, "are you hiring students this summer?").guidance.unanswered


FAULTS = """# Faults
## E-4012
The drain is blocked.
## E-4013
The latch is open.
## Fault 57
The heater has failed.
## ERR_SYNC_LOST
Pair the app again.
# Spares
| Part | What |
|---|---|
| WX 220 B | Inlet hose |
"""


@pytest.mark.parametrize("defer", [False, True])
def test_a_documented_code_is_answered_however_it_is_written(make_engine, folder, defer):
    (folder / "faults.md").write_text(FAULTS)
    hours = {"name": "hours", "answer": "Nine to five.", "examples": ["when are you open", "opening hours"]}
    engine = make_engine({"knowledge": [folder], "goals": [*GOALS, hours], "defer": defer})
    for *before, text, answer in [
        ("e4012", "drain"),
        ("my machine shows E 4013", "latch"),
        ("I keep getting fault57", "heater"),
        ("it says err-sync-lost", "Pair"),
        ("do you stock the wx220b?", "hose"),
        ("when are you open", "E.4013", "latch"),
    ]:
        for one in (*before, text):
            decision = say(engine, one, text)
        assert (decision.policy.action, decision.policy.goal) == ("answer", None), text
        assert answer in best(decision)
    say(engine, "cancel my order", reply="Which item is it?")
    detail = say(engine, "the WX-220-B")
    assert (detail.policy.goal, "hose" in best(detail)) == ("cancel_order", True)


STEPS = [
    f"{step} Take your time over this, and check the picture in the leaflet before you go any further with it."
    for step in (
        "Lay the groundsheet flat, with the door away from the wind, and clear away any stones or twigs.",
        "Join the two long poles, and slide them through the blue sleeves so that they cross at the top.",
        "Bend each pole, and push its ends into the eyelets at the corners until the dome stands up.",
        "Throw the flysheet over the dome, with its seams along the poles, and clip it at each corner.",
        "Hammer in the pegs at an angle, starting with the corners, and then the loops by the door.",
        "Tighten the guy lines until the fabric no longer flaps, and open both of the vents.",
    )
]
NUMBERED = [f"{n}. {step}" for n, step in enumerate(STEPS, 1)]
TITLES = ["Groundsheet", "Poles", "Dome", "Flysheet", "Pegs", "Guy lines"]
HOW_TOS = {
    "list.md": "# Pitching your tent\n" + "\n".join(f"{step}\n   - Mind your fingers." for step in NUMBERED),
    "prose.md": "# Pitching your tent\n" + "\n\n".join(STEPS),
    "steps.md": "# Pitching your tent\n" + "".join(f"## Step {n}\n{s}\n" for n, s in enumerate(STEPS, 1)),
    "titles.md": "# Pitching your tent\n" + "".join(map("## {}\n{}\n".format, TITLES, STEPS)),
    "list.html": "<h1>Pitching your tent</h1><ol>" + "".join(f"<li>{step}" for step in STEPS),
    "bullets.txt": "Pitching your tent:\n" + "".join(f"- {step}\n" for step in STEPS),
    "untitled.md": "".join(f"## Step {n}\nTo pitch the tent: {s}\n" for n, s in enumerate(STEPS, 1)),
    "plain.txt": "Pitching your tent\n\n" + "\n\n".join(NUMBERED),
}


@pytest.mark.parametrize("name", HOW_TOS)
def test_a_how_to_is_given_whole_and_in_order(make_engine, folder, name):
    (folder / name).write_text(HOW_TOS[name])
    engine = make_engine({"knowledge": [folder]})
    decision = say(engine, "How do I pitch my tent?")
    for text in (best(decision), stock_reply(engine.config, decision)):
        assert re.search(".*".join(map(re.escape, STEPS)), text, re.DOTALL)


def test_numbered_sections_that_are_no_steps_stay_apart(make_engine, tmp_path):
    faults = "".join(
        f"## Error {n}\nCheck the {part}.\n" for n, part in enumerate(["door", "tap", "drain"], 1)
    )
    (tmp_path / "a.md").write_text(f"# Faults\n{faults}")
    assert best(say(make_engine({"knowledge": [tmp_path / "a.md"]}), "what is error 2?")) == "Check the tap."


@pytest.mark.parametrize("form", ["{}. {}\n", "## Step {}\n{}\n"])
def test_a_long_how_to_takes_more_room_than_other_passages(make_engine, tmp_path, form):
    steps = [STEPS[n % 6] for n in range(5000 // len(max(STEPS, key=len)))]
    page = "".join(form.format(n, step) for n, step in enumerate(steps, 1))
    (tmp_path / "a.md").write_text(f"# Pitching your tent\n{page}")
    text = best(say(make_engine({"knowledge": [tmp_path / "a.md"]}), "How do I pitch my tent?"))
    assert count_tokens(text) > 0.45 * 2000
    assert re.findall("|".join(map(re.escape, STEPS)), text) == steps


def test_a_section_too_long_to_give_whole_keeps_its_order(make_engine, tmp_path):
    steps = "\n".join(f"{n}. {STEPS[n % 6]}" for n in range(1, 80))
    (tmp_path / "a.md").write_text(f"# Pitching your tent\n{steps}")
    found = say(make_engine({"knowledge": [tmp_path / "a.md"]}), "How do I pitch my tent?").guidance.passages
    numbers = [int(passage.text.partition(".")[0]) for passage in found]
    assert len(numbers) > 1
    assert numbers == sorted(numbers)


def test_a_folders_table_of_answers_is_read_and_any_other_table_is_not(make_engine, folder, caplog):
    (folder / "faq.csv").write_text("Question;Answer\nDo you repair zips?;Yes, for £8.\n")
    (folder / "customers.csv").write_text("name,phone\nAnn Zips,555 0101\n")
    engine = make_engine({"knowledge": [folder]})
    decision = say(engine, "can you mend a broken zip?")
    assert stock_reply(engine.config, decision) == "Yes, for £8."
    assert "customers.csv has no columns named question and answer" in caplog.text
    assert all("555" not in one.text for one in engine.plugin(MemoryPlugin).search("Ann Zips", user="u1"))
