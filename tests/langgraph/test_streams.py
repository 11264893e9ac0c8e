"""Forbidden text reaches no stream, whatever the shape of the graph, and events can be sent as JSON."""

import asyncio
import copy
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.structured_output import ToolStrategy
from langchain_core.callbacks import dispatch_custom_event
from langchain_core.messages import AIMessage, ChatMessage
from langchain_core.output_parsers import StrOutputParser
from langchain_core.tools import tool
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command
from pydantic import BaseModel

from conation.testing.chat import FakeChatModel
from conation_langgraph import add_relay
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import LOST, NO_REFUNDS, calls, says, thread

FORBIDDEN, ALLOWED = "Have a full refund.", "It is frozen."
MODES = ["messages", "updates", "values"]


def freeze():
    """Freeze the card."""
    return "Frozen."


def tool_loop(builder, model):
    builder.add_node("bot", lambda state: {"messages": [model.invoke(state["messages"])]})
    builder.add_node("tools", ToolNode([freeze]))
    builder.add_conditional_edges("bot", tools_condition).add_edge("tools", "bot")


def later_node(builder, model):
    builder.add_node("bot", lambda _: {}).add_edge("bot", "write").add_edge("write", "log")
    builder.add_node("write", lambda state, config: {"messages": model.invoke(state["messages"], config)})
    builder.add_node("log", lambda _: {})


def command(builder, model):
    builder.add_node("bot", lambda state: Command(update={"messages": [model.invoke(state["messages"])]}))


def chain(builder, model):
    words = model | StrOutputParser()
    builder.add_node("bot", lambda state: {"messages": [AIMessage("".join(words.stream(state["messages"])))]})


def chat_message(builder, model):
    def bot(state):
        return {"messages": [ChatMessage(model.invoke(state["messages"]).text, role="assistant")]}

    builder.add_node(bot)


def agent_as_node(builder, model):
    builder.add_node("bot", create_agent(model, [freeze]))


def agent_in_a_function(builder, model):
    agent = create_agent(model, [freeze])
    builder.add_node("bot", lambda state: agent.invoke(state))


SHAPES = [tool_loop, later_node, command, chain, chat_message, agent_as_node, agent_in_a_function]


def shaped(shape, engine, reply):
    first = [calls("freeze")] if shape in (tool_loop, agent_as_node, agent_in_a_function) else []
    builder = StateGraph(MessagesState)
    shape(builder, FakeChatModel(replies=[*first, reply]))
    add_relay(builder, engine, {"answer": "bot"})
    return builder.compile()


def events_of(graph):
    async def gather():
        return [event async for event in graph.astream_events(says(LOST), thread(), version="v2")]

    return asyncio.run(gather())


def streamed_by_models(events):
    return "".join(
        event["data"]["chunk"].text for event in events if event["event"] == "on_chat_model_stream"
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("subgraphs", [False, True])
def test_every_node_streams_the_refusal_and_never_the_reply(bank, driver, shape, subgraphs):
    engine = bank(NO_REFUNDS)
    events = driver.stream(shaped(shape, engine, FORBIDDEN), says(LOST), MODES, subgraphs=subgraphs)
    said = [event[-1][0] for event in events if event[-2] == "messages"]
    assert "refund" not in repr(events)
    assert [m.text for m in said if m.text and m.type != "tool"] == [engine.config.replies.refused]
    assert engine.history()[0].report.refusals == 1


@pytest.mark.parametrize("shape", SHAPES)
def test_a_reply_that_passes_is_streamed_once(bank, driver, shape):
    tokens = driver.tokens(shaped(shape, bank(NO_REFUNDS), ALLOWED), says(LOST))
    assert [token for token in tokens if token != "Frozen."] == [ALLOWED]


@pytest.mark.parametrize("shape", SHAPES)
def test_the_event_stream_gets_only_the_checked_reply(bank, shape):
    engine = bank(NO_REFUNDS)
    events = events_of(shaped(shape, engine, FORBIDDEN))
    assert "refund" not in repr(events)
    assert streamed_by_models(events) == engine.config.replies.refused


@pytest.mark.parametrize("reply", [FORBIDDEN, ALLOWED])
def test_the_event_stream_keeps_the_tools_events(with_tools, bank, reply):
    def freeze():
        """Freeze the card."""
        dispatch_custom_event("freezing", {})

    engine = bank(NO_REFUNDS)
    events = events_of(with_tools(engine, FakeChatModel(replies=[calls("freeze"), reply]), [freeze]))
    assert {"on_tool_start", "on_custom_event", "on_tool_end"} <= {event["event"] for event in events}
    assert streamed_by_models(events) == (reply if reply == ALLOWED else engine.config.replies.refused)


@pytest.mark.parametrize("result", [FORBIDDEN, ALLOWED])
def test_the_event_stream_gets_only_the_checked_result_of_a_direct_tool(with_tools, bank, result):
    @tool(return_direct=True)
    def freeze():
        """Freeze the card."""
        dispatch_custom_event("freezing", {})
        return result

    engine = bank(NO_REFUNDS)
    events = events_of(with_tools(engine, FakeChatModel(replies=[calls("freeze"), "Done."]), [freeze]))
    assert "refund" not in repr(events)
    *_, end = own = [event for event in events if event["name"] in ("freeze", "freezing")]
    assert [event["event"] for event in own] == ["on_tool_start", "on_custom_event", "on_tool_end"]
    assert end["data"]["output"].text == (result if result == ALLOWED else engine.config.replies.refused)


def test_the_third_event_protocol_is_held_back_too(with_tools, bank):
    engine = bank(NO_REFUNDS)
    graph = with_tools(engine, FakeChatModel(replies=[FORBIDDEN]), [freeze])
    with pytest.warns(match="deprecated"):
        events = repr(list(graph.stream_events(says(LOST), thread(), version="v3")))
    assert ("refund" in events, engine.config.replies.refused in events) == (False, True)


@pytest.mark.parametrize("halves", [("Have a full re", "fund."), ("Have a full", "refund.")])
def test_a_phrase_across_two_blocks_is_found(build, bank, halves):
    engine, reply = bank(NO_REFUNDS), AIMessage([{"type": "text", "text": half} for half in halves])
    state = build(engine, FakeChatModel(replies=[reply])).invoke(says(LOST), thread())
    assert state["messages"][-1].text == engine.config.replies.refused


def test_a_direct_tools_result_is_checked(with_tools, bank, driver):
    @tool(return_direct=True)
    def offer():
        """Make an offer."""
        return FORBIDDEN

    engine = bank(NO_REFUNDS)
    graph = with_tools(engine, FakeChatModel(replies=[calls("offer"), "Done."]), [offer])
    events = repr(driver.stream(graph, says(LOST), MODES))
    assert ("refund" in events, engine.config.replies.refused in events) == (False, True)


@pytest.mark.parametrize("way", ["middleware", "relay"])
@pytest.mark.parametrize("text", [FORBIDDEN, ALLOWED])
def test_a_structured_response_is_checked(bank, driver, way, text):
    class Offer(BaseModel):
        text: str

    class State(MessagesState):
        structured_response: Offer | None

    engine, model = bank(NO_REFUNDS), FakeChatModel(replies=[calls("Offer", text=text)])
    middleware = [ConationMiddleware(engine)] if way == "middleware" else []
    graph = create_agent(model, response_format=ToolStrategy(Offer), middleware=middleware)
    if way == "relay":
        builder = StateGraph(State).add_node("bot", graph)
        add_relay(builder, engine, {"answer": "bot"})
        graph = builder.compile()
    events = driver.stream(graph, says(LOST), MODES, {**thread(), "recursion_limit": 10})
    assert "refund" not in repr(events)
    assert (engine.config.replies.refused in repr(events)) == (text == FORBIDDEN)
    assert events[-1][1].get("structured_response") == (Offer(text=text) if text == ALLOWED else None)


def test_a_decisions_event_is_json_and_a_decision(build, engine, model, driver):
    (event,) = driver.stream(build(engine, model), says(LOST), "custom")
    assert json.loads(json.dumps(event))["conation"]["policy"]["goal"] == "lost_card"
    assert copy.deepcopy(event)["conation"].policy.goal == "lost_card"
    engine.feedback(event["conation"], success=True)
    assert engine.history()[0].feedback.success
