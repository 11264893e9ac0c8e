"""init, chat, explain, demo, plugins, export, forget and prune."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from conation import PolicyType
from conation.errors import InputError, NotFoundError
from conation_cli.main import build_app


def run(*arguments, input=None):
    result = CliRunner(env={"COLUMNS": "120"}).invoke(build_app(), arguments, input, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture
def agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("init")


def test_the_demo_shows_a_task_with_a_tool_and_every_type_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = run("demo")
    assert [type for type in PolicyType if f"  {type}  " not in output] == []
    assert "Leave it to the model" in output
    assert "A colleague will be with you" in output
    details = output.partition("User: A-1042")[2].partition("User:")[0]
    assert ("Answer track_order" in details, "Tool find_order  with the courier" in details) == (True, True)
    again = output.partition("User: A-1043")[2].partition("User:")[0]
    assert ("this turn: 2" in details, "Routine find_order" in again, "this turn: 1" in again) == (True,) * 3
    assert list(tmp_path.iterdir()) == []


def test_init_never_overwrites(agent):
    Path("agent.yaml").write_text("slip: 0.1")
    with pytest.raises(InputError, match="exists already"):
        run("init")
    assert Path("agent.yaml").read_text() == "slip: 0.1"


def test_the_tests_that_init_writes_pass(agent):
    assert "(100%)" in run("test", "agent.yaml", "tests")


def test_chat_holds_a_conversation_and_reports_its_replies(agent):
    output = run("chat", "--why", input="I need to book a repair\nFriday at 10")
    assert (output.count("Answer book_repair"), output.count("Workshop page")) == (2, 1)
    logged = json.loads(run("export", "agent.yaml", "--user", "local"))["decisions"]
    replies = [line.removeprefix("Spoke: ") for line in output.splitlines() if line.startswith("Spoke")]
    assert [row["report"]["reply"] for row in logged if row["report"]] == replies


def test_commands_find_the_database_by_the_variable(agent, monkeypatch):
    monkeypatch.setenv("CONATION_DATABASE", "sqlite:///elsewhere.db")
    run("chat", input="Who won the football?")
    assert "football" in run("explain")
    assert "football" in run("discover")
    assert "0 of 1 turns" in run("replay", "agent.yaml")
    assert not Path("conation.db").exists()


def test_chat_replies_from_answers_and_knowledge(agent):
    lines = [
        "/why",
        "Are you open on Saturdays?",
        "",
        "Where is my order?",
        "/bad nope",
        "/bad track_order",
        "/why",
    ]
    output = run("chat", "agent.yaml", input="\n".join(lines))
    for expected in (
        "no decision yet",
        "dispatch email",
        "10 to 4 on Saturdays",
        "no goal 'nope'",
        "Ambiguity",
    ):
        assert expected in output
    assert (
        json.loads(run("export", "agent.yaml", "--user", "local"))["decisions"][-1]["feedback"]["success"]
        is False
    )


def test_explain_shows_a_stored_decision_as_plain_text(agent):
    with pytest.raises(NotFoundError, match="does not exist"):
        run("explain")
    assert not Path("conation.db").exists()
    run("chat", input="Where is my order? [bold]\x1b[2J")
    id = json.loads(run("explain", "--json"))["id"]
    output = run("explain", id)
    assert "Where is my order? [bold][2J" in output
    assert "█" in output
    assert output == run("explain", "agent.yaml", id)


def test_prune_and_forget(agent):
    run("chat", input="Where is my order?")
    assert "Deleted 0" in run("prune", "agent.yaml", "--days", "1")
    assert "Deleted 1" in run("prune", "agent.yaml", "--days", "0")
    run("forget", "agent.yaml", "--user", "local")
    assert json.loads(run("export", "agent.yaml", "--user", "local"))["sessions"] == []


def test_plugins_lists_what_is_enabled_and_hooked():
    rows = {line.split()[0]: line.split()[3:] for line in run("plugins").splitlines() if "conation" in line}
    assert rows["selectors"] == ["yes", "preferences,", "select,", "perceive,", "learn"]
    assert rows["monitor"] == ["no"]
