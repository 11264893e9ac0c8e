"""Fan-outs, a reviewer's edits and overwritten transcripts each end in one reply."""

import asyncio

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command, Overwrite, Send

from conation.testing.chat import FakeChatModel
from conation_langgraph import add_relay, chat_graph
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import LOST, NO_REFUNDS, calls, own_tool_loop, says, texts, thread


@pytest.mark.parametrize("way", ["edge", "command", "deferred"])
def test_a_fan_out_gets_one_reply(engine, driver, way):
    sends = [Send("part", {"n": n}) for n in range(2)]
    builder = StateGraph(MessagesState).add_node("part", lambda _: {}).add_edge("part", "sum")
    builder.add_node("sum", lambda _: {"messages": [AIMessage("Summed.")]}, defer=way == "deferred")
    builder.add_node("bot", lambda _: Command(goto=sends) if way == "command" else {})
    if way != "command":
        builder.add_conditional_edges("bot", lambda _: sends, ["part"])
    add_relay(builder, engine, {"answer": "bot"})
    assert texts(driver.invoke(builder.compile(), says(LOST))["messages"]) == [LOST, "Summed."]
    assert engine.history()[0].report.reply == "Summed."


def freeze(card: str):
    """Freeze a card."""
    return f"Froze {card}."


def edit(driver, graph, message):
    if driver.asynchronous:
        asyncio.run(graph.aupdate_state(thread(), {"messages": [message]}))
    else:
        graph.update_state(thread(), {"messages": [message]})
    return texts(driver.invoke(graph, None, thread())["messages"])


@pytest.fixture(params=["relay", "chat_graph", "middleware"])
def paused(request, engine, driver):
    """A graph that waits before its tools."""
    model = FakeChatModel(replies=[calls("freeze", card="A"), "Done."])
    options = {"checkpointer": InMemorySaver(), "interrupt_before": ["tools"]}
    if request.param == "relay":
        graph = own_tool_loop(engine, model, [freeze]).compile(**options)
    elif request.param == "chat_graph":
        graph = chat_graph(engine, model, [freeze], **options)
    else:
        graph = create_agent(model, [freeze], middleware=[ConationMiddleware(engine)], **options)
    return graph, driver.say(graph, LOST)


def test_an_edited_call_runs(paused, engine, driver):
    graph, asked = paused
    edited = calls("freeze", card="B").model_copy(update={"id": asked.id})
    assert edit(driver, graph, edited) == [LOST, "", "Froze B.", "Done."]
    report = engine.history()[0].report
    assert (report.reply, [tool.name for tool in report.tools]) == ("Done.", ["freeze"])


@pytest.mark.parametrize("paused", ["chat_graph", "middleware"], indirect=True)
def test_a_reviewer_may_give_the_result(paused, driver):
    result = ToolMessage("By hand.", tool_call_id="call-freeze")
    assert edit(driver, paused[0], result) == [LOST, "", "By hand.", "Done."]


def test_a_reviewer_may_reply_in_the_calls_place(paused, driver):
    graph, asked = paused
    assert edit(driver, graph, AIMessage("No.", id=asked.id)) == [LOST, "No."]


@pytest.mark.parametrize("node", ["bot", "answer"])
def test_an_edit_after_the_relay_keeps_its_route(engine, model, driver, node):
    options = {"checkpointer": InMemorySaver(), "interrupt_before": [node]}
    builder = own_tool_loop(engine, model, [freeze])
    graph = builder.compile(**options) if node == "bot" else chat_graph(engine, model, **options)
    message = driver.say(graph, LOST)
    assert edit(driver, graph, message) == [LOST, "Here is my answer."]


def test_an_edit_after_a_turn_starts_nothing(build, engine, model, driver):
    reply = driver.say(graph := build(engine, model), LOST)
    assert edit(driver, graph, AIMessage("Better.", id=reply.id)) == [LOST, "Better."]


@pytest.mark.parametrize("text", ["Have a full refund.", "It is frozen."])
@pytest.mark.parametrize(
    "form", [Overwrite, lambda m: {"__overwrite__": m}, lambda m: {"type": "__overwrite__", "value": m}]
)
def test_an_overwritten_transcript_is_checked(bank, driver, form, text):
    engine, builder = bank(NO_REFUNDS), StateGraph(MessagesState)
    builder.add_node("bot", lambda state: {"messages": form([*state["messages"], AIMessage(text)])})
    add_relay(builder, engine, {"answer": "bot"})
    events = driver.stream(builder.compile(), says(LOST), ["updates", "values"])
    reply = engine.config.replies.refused if "refund" in text else text
    assert "full refund" not in repr(events)
    assert texts(events[-1][1]["messages"]) == [LOST, reply]
    assert engine.history()[0].report.reply == reply
