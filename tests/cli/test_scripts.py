"""`conation test`."""

import json
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from conation import Config, Engine
from conation.errors import InputError
from conation.evaluation import Script, play_scripts, read_scripts, trial_engine
from conation.plugin import Plugin, hookimpl
from conation_cli.main import build_app
from tests.cli.test_agent_commands import agent  # noqa: F401

pytestmark = pytest.mark.usefixtures("agent")


def play(*turns, options=()):
    Path("cases.yaml").write_text(yaml.safe_dump({"conversations": [{"turns": [turn]} for turn in turns]}))
    arguments = ["test", "agent.yaml", "cases.yaml", *options]
    return CliRunner().invoke(build_app(), arguments, catch_exceptions=False)


def test_a_failing_turn_is_printed_with_its_reason_and_fails_the_command():
    good = {"user": "Where is my order?", "expect": ["handoff", "track_order"], "kind": "first"}
    assert play(good).exit_code == 0
    result = play(good, {"user": "Where is my order?", "expect": "not:track_order", "kind": "first"})
    assert result.exit_code == 1
    assert "cases.yaml #2, turn 1: Where is my order?" in result.output
    assert "Expected not:track_order, got track_order.\n  Answer" in result.output
    assert "1 of 2 turns passed (50%)." in result.output
    assert list(Path().glob("*.db*")) == []


def test_results_are_counted_by_kind():
    result = play(
        {"user": "hello", "expect": "small_talk", "kind": "chat"},
        {"user": "Where is my order?", "all": ["track_order", "book_repair"], "kind": "multi"},
        {"user": "nothing is expected of this"},
        options=["--json"],
    )
    kinds = json.loads(result.stdout)["kinds"]
    assert kinds == {"chat": {"passed": 1, "turns": 1}, "multi": {"passed": 0, "turns": 1}}


@pytest.mark.parametrize(
    ("turn", "message"),
    [
        ({"user": "hi", "expect": "not:track_ordr"}, r"#1, turn 1: .*Did you mean 'track_order'"),
        ({"user": "hi", "expects": "answer"}, r"cases.yaml: conversations.0.turns.0: .*'expect'"),
        ({"user": "hi", "expect": "answer", "all": ["track_order"]}, "Keep one"),
        ({"expect": "answer"}, "user: this key is required"),
    ],
)
def test_a_mistake_in_the_file_is_named(turn, message):
    with pytest.raises(InputError, match=message):
        play(turn)


def test_what_yaml_would_read_as_numbers_stays_as_typed():
    typed = ["yes", "2", "007", "12:30"]
    Path("cases.yaml").write_text("- turns:\n" + "".join(f"  - user: {text}\n" for text in typed))
    assert [turn.user for turn in read_scripts("cases.yaml")[0].turns] == typed


def test_the_script_picks_the_expected_goal_and_reports_the_reply(embedder):
    class Unsure(Plugin):
        @hookimpl
        def classify(self):
            return {"a": 0.5, "b": 0.5}

    script = Script(turns=[{"user": "one of them", "expect": "ask:b", "assistant": "Which date?"}])
    config = {"goals": [{"name": "a"}, {"name": "b"}], "database": "sqlite://"}
    with Engine(config, embedder=embedder, plugins=[Unsure]) as engine:
        first, second = play_scripts(engine, [script, script])
        last = first.replies[-1]
        assert (first.passed, last.policy.goal) == (True, "b")
        assert engine.history(tenant=last.tenant)[-1].report.reply == "Which date?"
        assert second.replies[0].tenant != last.tenant


def test_a_script_fails_if_a_tool_runs_that_should_not():
    call = {"name": "send_gift", "arguments": {"to": "Ann"}}
    turns = [
        {"user": "Send Ann a gift", "calls": [call], "ran": []},
        {"user": "thanks", "calls": [call], "ran": []},
    ]
    with trial_engine(Config()) as engine:
        first, second = play_scripts(engine, [Script(turns=turns)])
    assert (first.passed, first.expected, first.got) == (False, "a run of no tool", "a run of send_gift")
    assert second.passed
