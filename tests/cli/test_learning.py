"""learn and compare."""

import json
import re
from pathlib import Path

import pytest
from langchain.agents import create_agent
from langchain_core.messages import convert_to_openai_messages
from langgraph.checkpoint.sqlite import SqliteSaver

from conation.errors import InputError
from conation.testing.chat import FakeChatModel
from conation_cli.recordings import fingerprint, read_transcripts
from tests.cli.test_agent_commands import run
from tests.plugins.procedures import library
from tests.plugins.procedures.library import TOOLS, TRANSCRIPTS


def write(name, values):
    Path(name).write_text("".join(json.dumps(value) + "\n" for value in values))
    return name


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    opening = [{"role": "user", "content": "Renew my <b>loan</b> please, and write to ann@example.org"}]
    others = [
        [first, *TRANSCRIPTS[0][1:]] for first in (*opening, {"role": "user", "content": "Can I renew it?"})
    ]
    write("old.jsonl", [{"messages": one} for one in [*TRANSCRIPTS, *others]])
    write(
        "tools.jsonl",
        [{"type": "function", "function": {"name": one["name"]}, "reads": True} for one in TOOLS],
    )


def compared(name):
    return json.loads(run("compare", "agent.yaml", name, "--json").rpartition("}")[0] + "}")


def test_learn_writes_an_agent_that_compare_scores_only_on_new_conversations():
    printed = run("learn", "agent.yaml", "old.jsonl", "--tools", "tools.jsonl")
    assert "book from get_member.loans[].book\n  only after get_member and sign_in" in printed
    written = Path("learned_examples.csv").read_text() + Path("routines.yaml").read_text()
    assert ("would like to renew" in written, "ann@" in written, "Novak" in written) == (True, False, False)
    assert {
        line.rpartition(",")[2] for line in Path("learned_examples.csv").read_text().splitlines()[1:]
    } == {"renew_loan"}
    new = [convert_to_openai_messages(library.transcript(number)) for number in (100, 101)]
    found = compared(write("new.jsonl", [*TRANSCRIPTS[:5], *new]))
    assert (found["conversations"], found["model_calls"]) == (2, {"plain": 12, "conation": 6, "saved": 6})
    assert (found["look_ups"], found["turns_overruled"]) == ({"early": 6, "unneeded": 0}, 0)
    assert "6 of 12 (50.0%)" in Path("conation-compare.html").read_text()
    assert not Path("conation.db").exists()


def test_compare_learns_from_other_parts_when_it_has_seen_them_all():
    run("learn", "agent.yaml", "old.jsonl", "--tools", "tools.jsonl")
    found = compared(write("two.jsonl", TRANSCRIPTS[:2]))
    assert found["model_calls"]["saved"] == 0
    assert compared(write("all.jsonl", TRANSCRIPTS))["model_calls"]["saved"] >= 30


def test_a_conversation_that_has_grown_is_not_a_new_one():
    grown = [[*one, {"role": "user", "content": "Thanks"}] for one in TRANSCRIPTS[:3]]
    assert read_transcripts(Path(write("log.jsonl", [TRANSCRIPTS[0][:5], *TRANSCRIPTS[:3], *grown]))) == grown
    run("learn", "agent.yaml", "old.jsonl", "--tools", "tools.jsonl")
    new = convert_to_openai_messages(library.transcript(100))
    assert compared(write("later.jsonl", [*grown, new]))["conversations"] == 1


def test_names_that_the_tools_know_are_masked_however_they_are_given():
    def signed(number, form):
        text = form.format(library.says(number)[0], library.NAMES[number])
        return [{"role": "user", "content": text}, *TRANSCRIPTS[number][1:]]

    talks = [signed(number, ("{}. Thanks, {}", "{1} here. {0}")[number % 2]) for number in range(8)]
    talks[0][0]["content"] = talks[0][0]["content"].lower()
    run("learn", "agent.yaml", write("signed.jsonl", talks), "--tools", "tools.jsonl")
    written = json.dumps(compared("signed.jsonl")) + Path("learned_examples.csv").read_text()
    assert "[name] here. Good Morning, I would like to renew" in written
    assert not {*re.findall(r"\w+", written.lower())} & {*" ".join(library.NAMES).lower().split()}


def test_compare_shows_the_calls_that_would_be_held():
    Path("agent.yaml").write_text("tools: [{name: renew_loan, confirm: true}]")
    found = compared(write("two.jsonl", TRANSCRIPTS[:2]))
    assert (found["calls_held"], found["examples"]["asked_again"][0][:11]) == (2, "renew_loan,")


def test_learn_leaves_an_agent_as_it_is_and_never_guesses_what_reads():
    Path("agent.yaml").write_text("slip: 0.1")
    printed = run("learn", "agent.yaml", "old.jsonl")
    assert ("found 0 routines" in printed, "No routine may call get_book, get_member" in printed) == (
        True,
        True,
    )
    assert Path("agent.yaml").read_text() == "slip: 0.1"


def test_transcripts_are_read_in_any_layout():
    Path("list.json").write_text(json.dumps(TRANSCRIPTS[:2], indent=2), encoding="utf-8-sig")
    Path("folder").mkdir()
    for number in (0, 1):
        write(f"folder/{number}.jsonl", TRANSCRIPTS[number])
    with SqliteSaver.from_conn_string("threads.db") as saver:
        agent = create_agent(FakeChatModel(replies=[library.reply]), library.FUNCTIONS, checkpointer=saver)
        for number, text in [(n, said) for n in (0, 1) for said in library.says(n)]:
            agent.invoke({"messages": [("user", text)]}, {"configurable": {"thread_id": str(number)}})
    for name in ("list.json", "folder", "threads.db"):
        assert list(map(fingerprint, read_transcripts(Path(name)))) == list(map(fingerprint, TRANSCRIPTS[:2]))


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", "no conversations"),
        ("[]\n{oops", "line 2: this is not JSON"),
        ('\n{"turns": []}', "line 2: messages"),
    ],
)
def test_a_bad_file_is_explained(text, error):
    Path("bad.jsonl").write_text(text)
    with pytest.raises(InputError, match=error):
        run("learn", "agent.yaml", "bad.jsonl")


def test_an_empty_file_of_tools_is_explained():
    with pytest.raises(InputError, match="is empty"):
        run("learn", "agent.yaml", "old.jsonl", "--tools", write("none.json", []))
