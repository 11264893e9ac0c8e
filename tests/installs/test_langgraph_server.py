"""The relay, the chat graph and the middleware under `langgraph dev`, which refuses blocking calls on its loop."""

import json
import socket
import subprocess
import time
from contextlib import suppress

import httpx
import pytest
from langgraph_sdk import get_sync_client

from tests.installs.support import Environment, variables_of_a_stranger

GRAPHS = ["own", "chat", "agent"]
APP = '''
from langchain.agents import create_agent
from langchain_core.messages import AIMessage
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import tools_condition

from conation import Engine
from conation.testing.chat import FakeChatModel, last_said
from conation_langgraph import add_relay, chat_graph
from conation_langgraph.middleware import ConationMiddleware

engine = Engine({
    "soul": {"guardrails": [{"rule": "Promise no refund.", "phrases": ["full refund"]}]},
    "goals": [
        {"name": "lost_card", "examples": ["I lost my card", "my card was stolen", "I can't find my card"]},
        {"name": "hours", "examples": ["when do you open", "what are your opening hours", "are you open today"]},
    ],
})


def freeze():
    """Freeze the card."""
    return "Frozen."


def reply(prompt):
    if last_said(prompt).type == "tool":
        return "Have a full refund."
    if last_said(prompt).text == "4821":
        return AIMessage("", tool_calls=[{"name": "freeze", "args": {}, "id": "1"}])
    return "What are the last four digits of the card?"


async def bot(state):
    return {"messages": [await model.ainvoke(relay.prompt(state["messages"]))]}


model = FakeChatModel(replies=[reply])
builder = StateGraph(MessagesState).add_node(bot)
relay = add_relay(builder, engine, {"answer": "bot"})
builder.add_node("tools", relay.tool_node([freeze], approve=["freeze"]))
own = builder.add_conditional_edges("bot", tools_condition).add_edge("tools", "bot").compile()
chat = chat_graph(engine, model, [freeze], approve=["freeze"])
agent = create_agent(model, [freeze], middleware=[ConationMiddleware(engine, approvals=["freeze"])])
'''
OFFLINE = {
    "LANGGRAPH_CLI_NO_ANALYTICS": "1",
    "LANGGRAPH_NO_VERSION_CHECK": "true",
    "LANGSMITH_TRACING": "false",
}


@pytest.fixture(scope="module")
def environment(tmp_path_factory, wheel):
    # The server holds OpenTelemetry back. Asked for both at once, pip searches old versions for many minutes.
    with_server = Environment(tmp_path_factory.mktemp("server")).install("langgraph-cli[inmem]")
    return with_server.install(f"{wheel}[agents]")


@pytest.fixture(scope="module")
def client(environment):
    folder, log = environment.folder, environment.folder / "server.log"
    (folder / "app.py").write_text(APP)
    graphs = {name: f"./app.py:{name}" for name in GRAPHS}
    (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = ["--no-browser", "--no-reload", "--host", "127.0.0.1", "--port", str(port)]
    command, url = [environment.bin / "langgraph", "dev", *options], f"http://127.0.0.1:{port}"
    variables = variables_of_a_stranger() | OFFLINE
    with (
        log.open("w") as output,
        subprocess.Popen(command, cwd=folder, env=variables, stdout=output, stderr=output) as server,
    ):
        try:
            deadline = time.monotonic() + 300
            while not is_up(url):
                assert server.poll() is None, log.read_text()
                assert time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield get_sync_client(url=url, api_key=None)
        finally:
            server.terminate()
    assert "Blocking call" not in log.read_text()


def is_up(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/ok", trust_env=False).is_success
    return False


def says(text):
    return {"messages": [{"role": "user", "content": text}]}


@pytest.mark.parametrize("graph", GRAPHS)
def test_a_task_without_a_user_runs_through_an_approval(client, graph):
    thread = client.threads.create()["thread_id"]

    def run(**options):
        parts = list(client.runs.stream(thread, graph, stream_mode=["messages-tuple", "custom"], **options))
        assert [part.data for part in parts if part.event == "error"] == []
        said = [part.data[0] for part in parts if part.event == "messages"]
        decisions = [part.data["conation"] for part in parts if part.event == "custom"]
        return "".join(m["content"] for m in said if m["type"] != "tool"), decisions

    words, decisions = run(input=says("I lost my card"))
    assert (words, decisions[-1]["user"]) == (
        "What are the last four digits of the card?",
        f"anonymous:{thread}",
    )
    _, decisions = run(input=says("4821"))
    assert decisions[-1]["policy"]["goal"] == "lost_card"
    words, _ = run(command={"resume": True})
    *_, result, last = client.threads.get_state(thread)["values"]["messages"]
    assert (result["content"], last["content"]) == ("Frozen.", words)
    assert last["response_metadata"]["conation"]["refused"]


@pytest.mark.parametrize("graph", GRAPHS)
def test_the_server_can_draw_it_and_run_it_without_a_thread(client, graph):
    assert client.assistants.get_graph(client.assistants.create(graph)["assistant_id"], xray=True)["edges"]
    state = client.runs.wait(None, graph, input=says("I lost my card"))
    assert state["messages"][-1]["response_metadata"]["conation"]["goal"] == "lost_card"
