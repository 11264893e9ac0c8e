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


def test_the_demo_shows_every_type_and_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    output = run("demo")
    assert [type for type in PolicyType if f"  {type}  " not in output] == []
    assert "passing you to a colleague" in output
    assert list(tmp_path.iterdir()) == []


def test_init_never_overwrites(agent):
    Path("agent.yaml").write_text("slip: 0.1")
    with pytest.raises(InputError, match="exists already"):
        run("init")
    assert Path("agent.yaml").read_text() == "slip: 0.1"


def test_chat_replies_from_answers_and_knowledge(agent):
    lines = [
        "/why",
        "Where is my order?",
        "",
        "Are you open on Saturdays?",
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
    with pytest.raises(NotFoundError, match="holds no decisions"):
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
    assert rows["selectors"] == ["yes", "select"]
    assert rows["monitor"] == ["no"]
