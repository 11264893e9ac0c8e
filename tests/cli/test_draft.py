"""`conation draft`, against a server that speaks OpenAI's protocol."""

import csv
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from conation import Config, Engine
from conation.config import Goal
from conation.errors import InputError
from conation_cli.drafting import Drafter
from tests.cli.test_agent_commands import run

AGENT = """
soul: {name: Penny, purpose: Help a bank's customers.}
tools: [{name: find_branch}]
goals:
  items:
    - {name: lost_card, tool: block_card, examples: [I lost my card, my card was stolen]}
    - {name: balance, examples: [what is my balance, how much money do I have]}
"""
REPLIES = {
    None: 'text,goal\n"can you fix my boiler, it leaks",\nwhat is my balance today,\n',
    "lost_card": (
        'Here you are:\n```csv\ntext,goal\n"left my purse on the tram, ""again""",lost_card\n'
        "I lost my card!,lost_card\nhow much money do I have left,lost_card\n=mugged last night,LOST_CARD\n```"
    ),
    "balance": "Hi Penny,\n1. am I skint, or can I go out\n2. Am I skint or can I go out?\nI hope that these help.",
}


@pytest.fixture
def model(tmp_path, monkeypatch):
    """The server, with the `replies` that it gives for each goal and the `prompts` that it got."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            prompt = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][0][
                "content"
            ]
            goal = json.loads(prompt.splitlines()[1]).get("goal", {}).get("name")
            server.prompts[goal] = prompt
            message = {"role": "assistant", "content": server.replies.get(goal)}
            body = {"choices": [{"message": message}]} if goal in server.replies else {"error": "No credit"}
            self.send_response(200 if goal in server.replies else 402)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    monkeypatch.chdir(tmp_path)
    Path("agent.yaml").write_text(AGENT)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.replies, server.prompts = dict(REPLIES), {}
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.draft = lambda *options: run("draft", "--model", "any", "--base-url", url, *options)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def drafted():
    with open("drafted.csv", encoding="utf-8-sig", newline="") as file:
        return list(map(tuple, csv.reader(file)))[1:]


def test_it_writes_a_table_that_teaches_the_agent(model, embedder):
    output = model.draft()
    assert drafted() == [
        ("can you fix my boiler, it leaks", ""),
        ('left my purse on the tram, "again"', "lost_card"),
        ("'=mugged last night", "lost_card"),
        ("am I skint, or can I go out", "balance"),
    ]
    assert "Dropped from lost_card, as it reads like balance: how much money do I have left" in output
    assert "Dropped from out of scope, as it reads like balance" in output
    for stated in (
        "Help a bank's customers.",
        "block_card",
        "find_branch",
        "my card was stolen",
        "Write 20 ",
    ):
        assert stated in model.prompts["lost_card"]
    assert sorted(path.name for path in Path().iterdir()) == ["agent.yaml", "drafted.csv"]

    def chance():
        with Engine.from_file("agent.yaml", embedder=embedder) as engine:
            who = {"session": str(len(Path("agent.yaml").read_text())), "user": "ann"}
            return engine.decide("I left my purse on the bus", **who).beliefs.goals["lost_card"]

    before = chance()
    Path("agent.yaml").write_text(AGENT + "  file: drafted.csv\n")
    assert chance() > before


def test_what_was_written_before_a_failure_is_kept_and_the_rest_can_follow(model):
    del model.replies["balance"]
    with pytest.raises(InputError, match=r"--model: 'any' failed.*No credit"):
        model.draft()
    assert {goal for _, goal in drafted()} == {"", "lost_card"}
    model.replies, model.prompts = REPLIES, {}
    assert "Examples in more.csv: 1." in model.draft("--goal", "balance", "--count", "5", "-o", "more.csv")
    assert (list(model.prompts), "Write 5 " in model.prompts["balance"]) == (["balance"], True)


def test_a_goal_that_got_nothing_is_named_and_no_empty_table_is_written(model):
    model.replies["balance"] = "I'm sorry, I can't help with that."
    with pytest.raises(InputError, match="wrote no new examples"):
        model.draft("--goal", "balance")
    assert "Got none for balance" in model.draft()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "agent.yaml"], "exists already"),
        (["-o", "nowhere/drafted.csv"], "folder that does not exist"),
        (["--goal", "balanse"], "Did you mean 'balance'"),
        (["empty.yaml"], "has none"),
    ],
)
def test_a_mistake_is_refused_before_any_call(model, options, message):
    Path("empty.yaml").write_text("soul: {name: Penny}")
    with pytest.raises(InputError, match=message):
        model.draft(*options)
    assert (model.prompts, Path("agent.yaml").read_text()) == ({}, AGENT)


def test_thinking_and_texts_with_two_goals_are_left_out_and_a_name_may_hold_a_comma():
    name = "Hi, when do you open?"
    drafter = Drafter(Config(), {name: Goal(name=name)}, [])
    reply = f'<think>\n- plan it\n</think>\n"open late, or not?","{name}"\nis it shut,{name}\n"Is it shut?",'
    assert drafter.new(list(drafter.rows(reply, name))) == [("open late, or not?", name)]
