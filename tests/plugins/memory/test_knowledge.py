"""Documents in whole conversations."""

import logging

import docx
import numpy as np
import pytest
from fpdf import FPDF

from conation.errors import ConfigError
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
