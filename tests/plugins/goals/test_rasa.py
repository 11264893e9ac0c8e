import pytest

from conation import Config, Engine
from conation.embedding import Embedder
from conation.errors import ConfigError
from conation_plugins.goals.examples import read_examples


def nlu(**intents):
    blocks = [
        f"- intent: {name}\n  examples: |\n" + "".join(f"    - {text}\n" for text in texts)
        for name, texts in intents.items()
    ]
    return "nlu:\n" + "".join(blocks)


RENEW = ["renew my loan", "can I keep this book longer", "extend the due date"]
RESERVE = ["reserve a book", "put a title on hold for me", "I want to borrow a novel that is out"]


@pytest.fixture
def read(tmp_path, embedder):
    def read(files, file=".", **goals):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        config = Config.from_mapping({"goals": {"file": file, **goals}}, tmp_path)
        return read_examples(config.goals, None, Embedder(embedder))

    return read


def test_a_project_is_read_from_its_data_and_domain(read):
    examples = read(
        {
            "config.yml": "language: en",
            "domain.yml": "intents: [renew]\nresponses:\n  utter_faq/fines:\n  - {text: 'Hi {name}'}\n"
            "  - {text: On Slack, channel: slack}\n  - text: Fines are 20p a day.\n  utter_renew: [{text: Which?}]",
            "data/nlu/loans.yml": nlu(renew=RENEW[:2], reserve=RESERVE),
            "data/nlu/more.yaml": nlu(renew=RENEW[2:], **{"faq/fines": ["how much are fines"]}),
            "data/stories.yml": "stories:\n- story: a\n  steps: [{intent: renew}]",
            "data/.old.yml": nlu(hidden=["a draft"]),
            "tests/test_nlu.yml": nlu(held_out=["never trained on"]),
        }
    )
    answers = {name: goal.answer for name, goal in examples.goals.items()}
    assert answers == {"renew": None, "reserve": None, "faq/fines": "Fines are 20p a day."}
    assert [text for text, goal in examples.written if goal == "renew"] == RENEW


def test_a_list_mixes_formats_and_counts_a_repeated_row_once(read):
    files = {
        "a.yml": nlu(renew=RENEW),
        "b.csv": "text,goal\nbook a room,rooms\nsing,\n",
        "c.csv": "text,goal\nbook a room,Rooms\none more week please,renew\n",
        "rules.yml": "rules: []",
    }
    examples = read(files, list(files))
    assert sorted(examples.goals) == ["renew", "rooms"]
    assert len(examples.written) == 6


def test_the_calibration_file_is_not_taken_for_examples(read):
    files = {"a.csv": "text,goal\nbook a room,rooms\n", "real.csv": "text,goal\nany room free?,rooms\n"}
    examples = read(files, calibration="real.csv")
    assert (len(examples.written), len(examples.calibration)) == (1, 1)


def test_comments_and_empty_intents_are_left_out(read, caplog):
    text = """
nlu:
# loans
- intent: renew
  examples: |
    # from the logs
    - renew loan #12

    # - disabled
    - keep [Emma](title) longer
- intent: reserve
  examples:
- intent: unwritten
- intent: affirm
  examples: |
    - yes
- intent: affirm+renew
  examples: |
    - yes, and renew it
"""
    examples = read({"nlu.yml": text})
    assert examples.written == [("renew loan #12", "renew"), ("keep Emma longer", "renew")]
    assert list(examples.goals) == ["renew"]
    assert "reserve, unwritten, affirm+renew" in caplog.text


@pytest.mark.parametrize(
    ("name", "texts", "kind"),
    [
        ("inform", ["the hardback", "my library card"], "details"),
        ("Deny", ["nein", "auf keinen Fall"], "confirms"),
        ("give_email", ["my email is kim@example.org", "it is jo@example.com"], "details"),
        ("branch", ["[Northgate](branch)", "[Old Town](branch)", "[Docks](branch)"], "details"),
        ("intent_07", ["yep", "sure thing", "that's right"], "confirms"),
        ("salute", ["good morning", "hey there", "hiya"], "greeting"),
        ("not_you", ["get me a real person", "I want to talk to a human"], "person"),
        ("librarian_handover", ["let me talk to someone", "I need a member of staff"], "person"),
        ("stop", ["stop", "forget it", "leave it"], "abandons"),
        ("cancel", ["cancel my library membership", "I want to close my library account"], None),
        ("inform_lost_book", ["I lost a book that I borrowed", "I left your novel on a train"], None),
        ("request_callback", ["call me back", "can you phone me", "request a callback"], None),
        ("hours", ["opening hours", "when are you open", "hours"], None),
    ],
)
def test_moves_are_told_from_goals(read, caplog, name, texts, kind):
    examples = read({"nlu.yml": nlu(renew=RENEW, **{name: texts})})
    assert list(examples.moves) == ([kind] if kind else [])
    assert (name in examples.goals, f"{name} ({kind})" in caplog.text) == (not kind, bool(kind))


def test_an_item_keeps_an_intent_as_a_goal(read):
    examples = read({"nlu.yml": nlu(greet=["hello"], affirm=["yes"])}, items=[{"name": "greet"}])
    assert (list(examples.goals), examples.moves) == (["greet"], {"confirms": ["yes"]})


def test_a_project_of_moves_alone_has_no_goals(read):
    examples = read({"nlu.yml": nlu(greet=["hello"], goodbye=["bye"])})
    assert (examples.goals, list(examples.moves)) == ({}, ["greeting", "farewell"])


def test_a_move_is_never_offered(tmp_path, embedder):
    (tmp_path / "nlu.yml").write_text(nlu(renew=RENEW, reserve=RESERVE, inform=["a book", "my loan"]))
    with Engine({"goals": {"file": tmp_path}, "database": "sqlite://"}, embedder=embedder) as engine:
        assert "inform" not in engine.decide("a book", session="s", user="u").beliefs.goals


@pytest.mark.parametrize(
    ("file", "message"),
    [(".", "names no goal"), ("gone.yml", r"^goals.file: \S+ does not exist[^\n]*$"), (["gone"], "file.0")],
)
def test_a_source_without_goals_is_refused(read, file, message):
    with pytest.raises(ConfigError, match=message):
        read({"stories.yml": "stories: []"}, file)
