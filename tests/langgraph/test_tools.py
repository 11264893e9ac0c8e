"""The LangChain tools, and the MCP server through the official client."""

import json
from importlib.metadata import version

import pytest
from langchain.agents import create_agent
from langchain_core.messages import ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from mcp import Client

from conation.errors import InputError
from conation.testing.chat import FakeChatModel, last_said
from conation_langgraph import chat_graph, conation_tools
from conation_langgraph.mcp import mcp_server
from tests.langgraph.support import LOST, VAGUE, calls, says, thread

TASKS = {"tasks": [{"id": f"sum{level}", "axis": "sums", "difficulty": level} for level in (8, 9, 10)]}


class Failed(Exception):
    pass


@pytest.fixture(params=["langchain", "mcp"])
def call(request):
    """Call a tool as a model would, for a user whom the host has fixed."""

    async def through_langchain(engine, who, name, **arguments):
        (tool,) = conation_tools(engine, **who, only=[name])
        result = await tool.ainvoke({"type": "tool_call", "id": "1", "name": name, "args": arguments})
        if result.status == "error":
            raise Failed(result.text)
        return json.loads(result.text)

    async def through_mcp(engine, who, name, **arguments):
        async with Client(mcp_server(engine, **who)) as client:
            result = await client.call_tool(name, arguments)
        if result.is_error:
            raise Failed(result.content[0].text)
        return result.structured_content

    return through_langchain if request.param == "langchain" else through_mcp


ANN = {"user": "ann", "tenant": "acme"}
OTHERS = [{"user": "bob", "tenant": "acme"}, {"user": "ann", "tenant": "acme-corp"}]


async def test_feedback_is_for_the_users_own_decisions(engine, call):
    made = await call(engine, ANN, "decide", message=LOST)
    assert (made["action"], made["goal"], made["suggested_reply"]) == (
        "answer",
        "lost_card",
        "Freeze it in the app.",
    )
    for other in OTHERS:
        with pytest.raises(Failed, match="this user has no decision"):
            await call(engine, other, "feedback", decision=made["decision"], success=False)
    assert engine.history(**ANN)[0].feedback is None
    with pytest.raises(Failed, match="Did you mean 'lost_card'"):
        await call(engine, ANN, "feedback", decision=made["decision"], success=False, goal="lost card")
    await call(engine, ANN, "feedback", decision=made["decision"], success=True)
    assert engine.history(**ANN)[0].feedback.success


async def test_the_model_cannot_choose_whose_memories(engine, call):
    stored = await call(engine, ANN, "remember", text="I live in Leeds.")
    (memory,) = (await call(engine, ANN, "recall", query="Where do I live?"))["memories"]
    assert (memory["id"], memory["text"]) == (stored["id"], "I live in Leeds.")
    for other in OTHERS:
        assert await call(engine, other, "recall", query="Where do I live?", **ANN) == {"memories": []}


async def test_tasks(make_engine, call):
    engine = make_engine({"plugins": {"next_task": TASKS}})
    made = await call(engine, ANN, "next_task")
    assert (made["status"], made["task"]["id"][:3]) == ("task", "sum")
    with pytest.raises(Failed, match="has no decision"):
        await call(engine, OTHERS[0], "task_outcome", outcome="correct", decision=made["decision"])
    assert list((await call(engine, ANN, "task_outcome", outcome="correct"))["levels"]) == ["sums"]
    await call(engine, ANN, "next_task", flags=["suicidal_ideation"])
    assert (await call(engine, ANN, "next_task", flags=[]))["status"] == "crisis_protocol"


async def test_both_offer_the_same_tools_and_none_takes_an_identity(make_engine):
    engine = make_engine({"plugins": {"next_task": TASKS}})
    async with Client(mcp_server(engine, user="ann")) as client:
        served = {
            tool.name: list(tool.input_schema["properties"]) for tool in (await client.list_tools()).tools
        }
    assert {tool.name: list(tool.args) for tool in conation_tools(engine)} == served
    assert list(served) == ["decide", "feedback", "remember", "recall", "next_task", "task_outcome"]
    assert not {"user", "tenant", "session"} & {name for arguments in served.values() for name in arguments}


def test_a_tool_that_the_agent_lacks_is_named(engine):
    with pytest.raises(InputError, match="no tool 'next_task'"):
        conation_tools(engine, only=["next_task"])


def test_a_question_stays_open_between_calls(engine):
    decide = conation_tools(engine, user="ann")[0]
    assert decide.invoke({"message": VAGUE})["action"] == "ask"
    assert decide.invoke({"message": "the first one"})["goal"] == "lost_card"
    assert engine.history()[-1].decision.request == VAGUE


def test_in_an_agent_the_user_is_the_runs(engine, driver):
    def reply(prompt):
        return (
            "Noted."
            if isinstance(last_said(prompt), ToolMessage)
            else calls("remember", text="I live in Leeds.")
        )

    agent = create_agent(FakeChatModel(replies=[reply]), conation_tools(engine))
    driver.invoke(agent, says("Remember that."), context={"user": "ann"})
    assert [memory.text for memory in engine.recall("Leeds", user="ann")] == ["I live in Leeds."]
    assert "the host named none" in driver.invoke(agent, says("Remember that."))["messages"][-2].text


def test_after_a_resume_the_user_is_still_the_turns(engine):
    model = FakeChatModel(replies=[calls("remember", text="I live in Leeds.", id="home"), "Noted."])
    graph = chat_graph(engine, model, conation_tools(engine), InMemorySaver(), approve=["remember"])
    graph.invoke(says(LOST), thread())
    graph.invoke(Command(resume=True), thread(user=None))
    assert engine.recall("Leeds", user="ann")[0].id == "home"


async def test_the_server_states_its_version_outputs_and_hints(make_engine):
    async with Client(mcp_server(make_engine({"plugins": {"next_task": TASKS}}), user="ann")) as client:
        assert client.server_info.version == version("conation")
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert all(tool.output_schema["required"] for tool in tools.values())
    assert {"action", "goal", "pending", "sources"} <= set(tools["decide"].output_schema["properties"])
    assert [name for name, tool in tools.items() if tool.annotations.read_only_hint] == ["recall"]
    assert [name for name, tool in tools.items() if tool.annotations.destructive_hint] == [
        "feedback",
        "remember",
    ]


async def test_a_model_may_ask_the_gate_itself(make_engine):
    engine = make_engine({"tools": [{"name": "pay", "confirm": "Pay {amount}?"}], "defer": True})
    pay, outcomes = {"name": "pay", "arguments": {"amount": 5}}, []
    async with Client(mcp_server(engine, user="ann")) as client:

        async def use(name, **arguments):
            return (await client.call_tool(name, arguments)).structured_content

        for message in ("Pay my bill", "yes", "did it work?"):
            decision = (await use("decide", message=message))["decision"]
            cleared = await use("gate", decision=decision, calls=[pay])
            outcomes.append((cleared["verdicts"][0]["outcome"], cleared["reply"]))
            if message == "yes":
                assert await use("ran", decision=decision, call=pay) == {"recorded": True}
    assert outcomes == [("held", "Pay 5?"), ("run", None), ("repeated", None)]
