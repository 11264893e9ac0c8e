"""`conation discover` and `conation review`."""

import json
from pathlib import Path

import pytest

from conation import Engine
from conation.errors import NotFoundError
from tests.cli.test_agent_commands import agent, run  # noqa: F401

pytestmark = pytest.mark.usefixtures("agent")
GIFTS = ["do you sell gift vouchers?", "I want to buy a gift voucher", "how much is a gift voucher \x1b[2J"]


def send(*texts):
    with Engine.from_file("agent.yaml") as engine:
        for number, text in enumerate(texts):
            who = {"session": str(number), "user": str(number)}
            decision = engine.settle(engine.decide(text, **who))
            while decision.policy.action == "ask":
                decision = engine.settle(engine.choose(None, **who))


def test_nothing_is_created_for_an_agent_that_has_not_run():
    with pytest.raises(NotFoundError, match="does not exist"):
        run("discover", "agent.yaml")
    assert list(Path().glob("*.db*")) == []


def test_a_discovered_group_becomes_a_goal():
    send("Who won the football?", *GIFTS)
    gifts, football = json.loads(run("discover", "agent.yaml", "--json"))
    assert (sorted(gifts["messages"]), football["size"]) == (sorted(GIFTS), 1)
    assert "\x1b" not in run("discover")
    run("review", "add-goal", "agent.yaml", "vouchers", "--group", gifts["name"])
    run("review", "export", "--output", "reviewed.csv")
    config = Path("agent.yaml")
    config.write_text(config.read_text().replace("file: examples.csv", "file: [examples.csv, reviewed.csv]"))
    assert "Answer vouchers" in run("chat", "--why", input="I'd like to buy a gift voucher")
    assert len(json.loads(run("review", "lessons", "--json"))) == 3


def test_the_queue_takes_labels_which_can_be_withdrawn_and_saved_as_a_case():
    send("Need the doodad sorted")
    (queued,) = json.loads(run("review", "queue", "--json"))
    assert "Did you mean 'book_repair'" in run("review", "queue", "--ask", input="book_repai\nbook_repair\n")
    assert "approved  book_repair: Need the doodad" in run("review", "lessons")
    assert "expect: book_repair" in run("review", "case", "agent.yaml", "0")
    assert "rejected" in run("review", "reject", "agent.yaml", queued["id"])
    assert "approved  book_repair" in run("review", "approve", "agent.yaml", queued["id"])
    assert "(out of scope)" in run("review", "label", "agent.yaml", queued["id"], "out_of_scope")
