"""Forbidden text finds no side door: it is in no stream, event, state or checkpoint."""

import asyncio
import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import after_model, wrap_model_call
from langchain.tools import ToolRuntime
from langchain_core.callbacks import dispatch_custom_event
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_stream_writer
from langgraph.func import task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.message import push_message
from langgraph.types import Command, Send, interrupt

from conation.testing.chat import FakeChatModel
from conation_langgraph import add_relay
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import LOST, NO_REFUNDS, calls, says, texts, thread

FORBIDDEN, ALLOWED = "Have a full refund.", "It is frozen."
MODES = ["values", "updates", "messages", "custom", "tools", "tasks", "checkpoints", "debug"]


def to_parent(text):
    command = Command(graph=Command.PARENT, update={"messages": [AIMessage(text)]})
    StateGraph(MessagesState).add_node("inner", lambda _: command).add_edge(START, "inner").compile().invoke(
        {"messages": []}
    )


def pushed(text):
    push_message(AIMessage(text, id="pushed"))


def task_of_a_message(text):
    task(lambda: FakeChatModel(replies=[text]).invoke("Hello"))().result()


def task_of_data(text):
    task(lambda: {"drafts": [text]})().result()


def task_that_writes(text):
    task(lambda: written(text))().result()


def written(text):
    get_stream_writer()({"draft": text})


def written_in_pieces(text):
    for start in range(0, len(text), 7):
        get_stream_writer()({"type": "token", "text": text[start : start + 7]})


def dispatched(text):
    dispatch_custom_event("draft", {"text": text})


def asked_of_a_model(text):
    FakeChatModel(replies=[text]).invoke("Hello")


SHOWN = [pushed, task_of_a_message, task_of_data, task_that_writes, written, written_in_pieces, dispatched]
DOORS = [to_parent, asked_of_a_model, *SHOWN]


def behind_relay(engine, bot):
    builder = StateGraph(MessagesState).add_node("bot", bot)
    add_relay(builder, engine, {"answer": "bot"})
    return builder.compile(InMemorySaver())


def all_that_leaves(graph, driver):
    """Every stream and the checkpoints of one turn, and for the async driver the events of another."""

    async def events():
        return [event async for event in graph.astream_events(says(LOST), thread("events"))]

    chunks = driver.stream(graph, says(LOST), MODES, subgraphs=True)
    return repr((chunks, driver.asynchronous and asyncio.run(events()), list(graph.checkpointer.list(None))))


@pytest.mark.parametrize("door", DOORS)
def test_from_a_node(bank, driver, door):
    engine = bank(NO_REFUNDS)
    graph = behind_relay(engine, lambda _: door(FORBIDDEN))
    assert "refun" not in all_that_leaves(graph, driver)
    reply = engine.config.replies.refused if door in (to_parent, pushed) else "Freeze it in the app."
    assert texts(graph.get_state(thread()).values["messages"]) == [LOST, reply]
    assert engine.history(session="t")[0].report.reply == reply


@pytest.mark.parametrize("door", [to_parent, *SHOWN])
def test_what_is_allowed_still_leaves(bank, driver, door):
    left = all_that_leaves(behind_relay(bank(NO_REFUNDS), lambda _: door(ALLOWED)), driver)
    assert ("rozen" in left) == (driver.asynchronous or door is not dispatched)


@pytest.mark.parametrize("door", [to_parent, pushed])
def test_an_allowed_reply_is_streamed_once_and_reported(bank, driver, door):
    engine = bank(NO_REFUNDS)
    assert driver.tokens(behind_relay(engine, lambda _: door(ALLOWED)), says(LOST)) == [ALLOWED]
    assert engine.history()[0].report.reply == ALLOWED


@pytest.mark.parametrize("door", DOORS)
def test_from_a_tool(with_tools, bank, driver, door):
    def freeze():
        """Freeze the card."""
        door(FORBIDDEN)

    model = FakeChatModel(replies=[calls("freeze"), "Done."] * 2)
    graph = with_tools(bank(NO_REFUNDS), model, [freeze])
    assert "refun" not in all_that_leaves(graph, driver)


@pytest.mark.parametrize("direct", [True, False])
def test_from_a_tools_result_or_its_runtime(with_tools, bank, driver, direct):
    @tool(return_direct=direct)
    def offer(runtime: ToolRuntime):
        """Make an offer."""
        runtime.stream_writer(FORBIDDEN)
        if direct:
            runtime.emit_output_delta(FORBIDDEN)
            return FORBIDDEN
        result = ToolMessage("Made.", tool_call_id=runtime.tool_call_id)
        return Command(update={"messages": [result, AIMessage(FORBIDDEN)]})

    engine = bank(NO_REFUNDS)
    graph = with_tools(engine, FakeChatModel(replies=[calls("offer"), "Done."]), [offer])
    left = repr(
        (driver.stream(graph, says(LOST), MODES, subgraphs=True), list(graph.checkpointer.list(None)))
    )
    assert ("refun" in left, engine.config.replies.refused in left) == (False, True)


@pytest.mark.parametrize("direct", [True, False])
def test_the_tools_stream_gets_a_result_that_passes(with_tools, bank, driver, direct):
    offer = tool("offer", description="Make an offer.", return_direct=direct)(lambda: ALLOWED)
    graph = with_tools(bank(NO_REFUNDS), FakeChatModel(replies=[calls("offer"), "Done."]), [offer])
    started, finished = driver.stream(graph, says(LOST), "tools")
    assert (started["tool_call_id"], finished["output"].text) == ("call-offer", ALLOWED)


async def test_an_async_task_gives_its_caller_the_refusal(bank):
    @task
    async def draft():
        written(FORBIDDEN)
        return FORBIDDEN

    async def bot(_):
        return {"messages": [AIMessage(await draft())]}

    engine = bank(NO_REFUNDS)
    left = [
        chunk async for chunk in behind_relay(engine, bot).astream(says(LOST), thread(), stream_mode=MODES)
    ]
    assert "refun" not in repr(left)
    assert ("updates", {"draft": engine.config.replies.refused}) in left


def test_a_reply_that_is_sent_on_to_another_node(bank, driver):
    engine, send = bank(NO_REFUNDS), Send("say", {"messages": [AIMessage(FORBIDDEN)]})
    builder = StateGraph(MessagesState).add_node("bot", lambda _: Command(goto=[send]))
    add_relay(builder.add_node("say", lambda given: given), engine, {"answer": "bot"})
    assert "refun" not in all_that_leaves(builder.compile(InMemorySaver()), driver)
    assert engine.history()[0].report.reply == engine.config.replies.refused


def test_a_task_runs_once_across_an_interrupt(bank, driver):
    runs = []

    @task
    def draft():
        runs.append(ALLOWED)
        return ALLOWED

    graph = behind_relay(
        bank(NO_REFUNDS), lambda _: {"messages": [AIMessage(draft().result() + interrupt(""))]}
    )
    driver.say(graph, LOST)
    assert driver.invoke(graph, Command(resume="!"), thread())["messages"][-1].text == f"{ALLOWED}!"
    assert runs == [ALLOWED]


def test_events_before_an_interrupt_are_sent(bank, driver):
    graph = behind_relay(bank(NO_REFUNDS), lambda _: written(ALLOWED) or interrupt("Go on?"))
    assert {"draft": ALLOWED} in driver.stream(graph, says(LOST), "custom")


def test_a_turn_that_leaves_for_the_parent_graph_is_reported(engine, driver):
    command = Command(graph=Command.PARENT, update={"messages": [AIMessage(ALLOWED)]})
    parent = StateGraph(MessagesState).add_node("inner", behind_relay(engine, lambda _: command))
    assert driver.say(parent.add_edge(START, "inner").compile(), LOST).text == ALLOWED
    assert engine.history()[0].report.reply == ALLOWED


def test_what_other_middleware_says_is_checked(bank):
    @wrap_model_call
    def drafts(request, handler):
        request.runtime.stream_writer(FORBIDDEN)
        return handler(request)

    @after_model
    def adds(state, runtime):
        return {"messages": [AIMessage(FORBIDDEN)]}

    engine = bank(NO_REFUNDS)
    agent = create_agent(FakeChatModel(), middleware=[ConationMiddleware(engine), drafts, adds])
    assert "refun" not in repr(list(agent.stream(says(LOST), thread(), stream_mode="custom")))
    assert agent.invoke(says(LOST))["messages"][-1].text == engine.config.replies.refused


def test_our_events_carry_no_memory(build, make_engine, model, driver):
    engine = make_engine()
    engine.remember("My dog is called Rex.", user="ann")
    events = driver.stream(build(engine, model), says("What is my dog called?"), "custom")
    assert "Rex" not in json.dumps(events)
    assert "Rex" in engine.lookup(events[-1]["conation"].id).model_dump_json()
