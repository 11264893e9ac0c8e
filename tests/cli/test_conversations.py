"""`conation conversations` and `conation overview`."""

import json

import pytest
import yaml

from conation import Engine
from conation_cli.main import main
from tests.server.support import AGENT


def test_conversations_are_listed_counted_and_totalled(tmp_path, embedder, capsys, monkeypatch):
    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as ended:
            main(arguments)
        assert ended.value.code == status
        return "".join(capsys.readouterr())

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("COLUMNS", "160")
    (tmp_path / "agent.yaml").write_text(yaml.safe_dump(AGENT))
    assert "does not exist" in run("conversations", status=1)
    with Engine.from_file("agent.yaml", embedder=embedder) as engine:
        wrong = engine.decide("I lost my card", session="first", user="al")
        engine.feedback(wrong, success=False)
        engine.decide("close my account [bold]", session="second" * 12, user="bo")

    listed = run("conversations", "--last", "1")
    assert "close my account [bold]" in listed
    assert "second" * 12 in listed
    assert "Conversations found: 2." in listed
    assert "first" in run("conversations", "--before", listed.split()[-1].rstrip("."))
    found = json.loads(
        run("conversations", "--mark", "negative_feedback", "--since", f"{wrong.at:%F}", "--json")
    )
    assert (found["count"], found["conversations"][0]["goals"]) == (1, ["lost_card"])
    assert "negative_feedback" in run("conversations", "--mark", "angry", status=1)
    assert ["lost_card", "0", "1", "0", "0", "0", "0", "10.0"] in map(str.split, run("overview").splitlines())
    assert json.loads(run("overview", "--until", "2020-01-01", "--json"))["conversations"] == 0
