import operator
import threading
from typing import Annotated, TypedDict

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.config import get_config
from langgraph.graph import END, START, MessagesState, StateGraph, add_messages
from langgraph.prebuilt import tools_condition
from langgraph.types import Command, interrupt
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic import BaseModel

from conation import PolicyType
from conation.errors import InputError
from conation.plugin import Ending, Plugin, Policy, hookimpl
from conation.testing.chat import FakeChatModel
from conation_langgraph import Decisions, add_relay
from tests.langgraph.support import (
    FOREIGN,
    LOST,
    NO_REFUNDS,
    VAGUE,
    actions,
    calls,
    own_graph,
    says,
    texts,
    thread,
    with_menus,
)


def saying(text, key="messages"):
    return lambda _: {key: [AIMessage(text)]}


def bot(schema=MessagesState):
    return StateGraph(schema).add_node("bot", saying("From the bot."))


def test_the_schema_is_left_alone_and_the_routes_are_drawn(engine, model):
    graph = own_graph(engine, model)
    assert list(graph.invoke(says(LOST))) == ["messages"]
    edges = {(edge.source, edge.target, edge.data) for edge in graph.get_graph().edges}
    assert {(START, "relay", None), ("relay", "bot", "answer")} <= edges
    assert (START, "bot", None) not in edges


def test_a_schema_that_declares_the_decisions_gets_them(engine):
    class State(MessagesState):
        conation_decisions: Decisions

    builder = bot(State)
    add_relay(builder, engine, {"answer": "bot"})
    (decision,) = builder.compile().invoke(says(LOST))["conation_decisions"]
    assert decision.policy.goal == "lost_card"


@with_menus
def test_an_actions_route_wins_over_its_types(engine, driver):
    builder = bot().add_node("person", saying("From a person.")).add_node("asker", saying("Which?"))
    routes = {
        PolicyType.PRAGMATIC_EXPLOITATION: "bot",
        "handoff": "person",
        "CLARIFYING_INTERACTION": "asker",
    }
    add_relay(builder, engine, routes)
    graph = builder.compile()
    replies = [texts(driver.invoke(graph, says(text))["messages"][1:]) for text in (LOST, FOREIGN, VAGUE)]
    assert replies == [["From the bot."], ["From a person."], ["Which?"]]


def test_a_node_that_says_nothing_is_followed_by_the_stock_reply(engine):
    builder = StateGraph(MessagesState).add_node("open_ticket", lambda _: None)
    add_relay(builder, engine, {"handoff": "open_ticket"})
    assert texts(builder.compile().invoke(says(FOREIGN))["messages"]) == [
        FOREIGN,
        engine.config.replies.handoff,
    ]


def test_pydantic_state_with_another_key(engine):
    class State(BaseModel):
        chat: Annotated[list, add_messages]

    builder = StateGraph(State).add_node("bot", lambda _: {"chat": [AIMessage(relay.decision().policy.goal)]})
    with pytest.raises(InputError, match="messages_key"):
        add_relay(builder, engine, {"answer": "bot"})
    relay = add_relay(builder, engine, {"answer": "bot"}, messages_key="chat")
    assert texts(builder.compile().invoke({"chat": [("user", LOST)]})["chat"]) == [LOST, "lost_card"]


def test_a_plain_list_of_messages_without_ids(engine):
    class State(TypedDict):
        messages: Annotated[list, operator.add]

    builder = bot(State)
    add_relay(builder, engine, {"answer": "bot"})
    graph = builder.compile(InMemorySaver())
    for _ in range(2):
        state = graph.invoke({"messages": [{"role": "user", "content": LOST}]}, thread())
    assert (len(state["messages"]), actions(engine)) == (4, ["answer", "answer"])


@pytest.mark.parametrize(("passages", "expected"), [(["The vet calls him Fido."], "Fido"), (None, "Rex")])
def test_an_inward_node_loops_back(make_engine, model, driver, passages, expected):
    engine = make_engine()
    engine.remember("My dog is called Rex.", user="ann")
    builder = StateGraph(MessagesState)
    builder.add_node("search", lambda _: relay.result(passages) if passages else {})
    builder.add_node("bot", lambda state: {"messages": [model.invoke(relay.prompt(state["messages"]))]})
    relay = add_relay(builder, engine, {"answer": "bot", PolicyType.EPISTEMIC_EXPLORATION: "search"})
    state = driver.invoke(builder.compile(InMemorySaver()), says("What is my dog called?"), thread())
    assert (len(state["messages"]), actions(engine)) == (2, ["retrieve", "answer"])
    (passage,) = engine.history()[-1].decision.guidance.passages
    assert expected in passage.text
    assert passage.text in model.prompts[0][-1].text


def test_a_route_for_a_plugins_own_reply_ends_the_turn(bank, driver):
    class Calls(Plugin):
        name = "calls"

        @hookimpl
        def propose(self, turn):
            policy = Policy(type="CALLBACK", action="call_back")
            return [Ending(policy, [-1.0] * len(turn.beliefs.hypotheses()))]

    engine = bank(plugins=[Calls])
    builder = StateGraph(MessagesState).add_node("ring", lambda _: {"messages": [AIMessage("We will ring.")]})
    add_relay(builder, engine, {"call_back": "ring"})
    assert texts(driver.invoke(builder.compile(), says(LOST), thread())["messages"]) == [
        LOST,
        "We will ring.",
    ]
    assert engine.history()[0].report.reply == "We will ring."


def test_one_node_may_serve_an_inward_action_and_the_reply(make_engine, driver):
    def serve(_):
        if relay.decision().policy.inward:
            return relay.result(["The dog is Fido."])
        return {"messages": [AIMessage(f"Found: {relay.decision().guidance.passages[0].text}")]}

    engine = make_engine()
    engine.remember("My dog is called Rex.", user="ann")
    builder = StateGraph(MessagesState).add_node(serve)
    relay = add_relay(builder, engine, {"retrieve": "serve", "answer": "serve"})
    assert driver.say(builder.compile(), "What is my dog called?").text == "Found: The dog is Fido."


def test_an_own_tool_loop_is_guarded_and_reported_once_it_ends(bank, driver):
    def freeze():
        """Freeze the card."""
        return "Frozen."

    def wipe():
        """Wipe the account."""
        pytest.fail("A forbidden tool ran.")

    promise = calls("freeze").model_copy(update={"content": "A full refund is coming."})
    engine, model = bank(NO_REFUNDS), FakeChatModel(replies=[calls("wipe"), promise, "Done."])
    builder = StateGraph(MessagesState).add_node("bot", lambda s: {"messages": [model.invoke(s["messages"])]})
    relay = add_relay(builder, engine, {"answer": "bot"})
    builder.add_node("tools", relay.tool_node([freeze, wipe]))
    builder.add_conditional_edges("bot", tools_condition).add_edge("tools", "bot")
    edited = driver.invoke(builder.compile(), says(LOST))["messages"][3]
    assert (edited.text, edited.tool_calls) == ("", promise.tool_calls)
    report = engine.history()[-1].report
    assert (report.reply, [tool.name for tool in report.tools], report.refusals) == ("Done.", ["freeze"], 2)


def test_a_node_may_come_before_the_relay(engine):
    builder = bot().add_node("tidy", lambda _: {}).add_edge(START, "tidy").add_edge("tidy", "relay")
    add_relay(builder, engine, {"answer": "bot"})
    assert texts(builder.compile().invoke(says(LOST))["messages"]) == [LOST, "From the bot."]


def test_a_graph_that_loops_through_the_user_reports_every_turn(engine):
    builder = bot().add_node("listen", lambda _: says(interrupt("Go on.")))
    builder.add_edge("bot", "listen").add_edge("listen", "relay")
    add_relay(builder, engine, {"answer": "bot"})
    graph = builder.compile(InMemorySaver())
    graph.invoke(says(LOST), thread())
    graph.invoke(Command(resume=LOST), thread())
    first, second = engine.history()
    assert (first.report.reply, second.decision.user) == ("From the bot.", "ann")


@pytest.mark.parametrize(
    ("routes", "edges", "message"),
    [
        ({"answer": "bott"}, [], "Did you mean 'bot'"),
        ({"anwser": "bot"}, [], "Did you mean 'answer'"),
        ({"pragmatic_exploitation": "bot"}, [], "Did you mean 'PRAGMATIC_EXPLOITATION'"),
        ({"answer": print}, [], "Give the name of a node"),
        ({"answer": "bot"}, [("relay", "bot")], "would reply twice"),
        ({"answer": "bot"}, [("bot", "relay")], "would never end"),
        ({"answer": "bot"}, [(START, "tidy"), ("tidy", "bot"), ("bot", END)], "No edge leads to 'relay'"),
    ],
)
def test_bad_wiring_fails_by_compile_time(engine, routes, edges, message):
    def wire():
        builder = bot().add_node("tidy", lambda _: {})
        add_relay(builder, engine, routes)
        for edge in edges:
            builder.add_edge(*edge)
        builder.compile()

    with pytest.raises(InputError, match=message):
        wire()


def test_an_interrupt_asks_once_and_leaves_no_text_in_spans(bank, model, driver):
    provider, exporter = TracerProvider(), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    engine = bank({"defer": False}, tracer_provider=provider)
    graph = own_graph(engine, model, InMemorySaver(), interrupt=True)
    paused = driver.invoke(graph, says(VAGUE), {"configurable": {"thread_id": "t"}}, context={"user": "ann"})
    asked = paused["__interrupt__"][0].value
    assert asked["question"] == paused["messages"][-1].text
    resume = Command(resume=asked["options"][0])
    tokens = driver.stream(graph, resume, "messages", {"configurable": {"thread_id": "t"}})
    assert "".join(chunk.text for chunk, _ in tokens) == "Here is my answer."
    assert [message.type for message in graph.get_state(thread()).values["messages"]] == ["human", "ai"] * 2
    assert actions(engine, user="ann") == ["ask", "answer"]
    spans = exporter.get_finished_spans()
    assert all(span.status.is_ok and not span.events for span in spans)
    assert asked["question"].splitlines()[0] not in "".join(span.to_json() for span in spans)


@pytest.mark.parametrize("reply", [says(LOST), Command(resume=LOST), Command(resume={"option": None})])
@with_menus
def test_other_replies_to_an_interrupt(engine, model, reply):
    graph = own_graph(engine, model, InMemorySaver(), interrupt=True)
    graph.invoke(says(VAGUE), thread())
    assert [message.type for message in graph.invoke(reply, thread())["messages"]] == ["human", "ai"] * 2
    assert len(engine.history()) == 2


@pytest.mark.parametrize("shape", ["last", "checked"])
def test_an_own_node_streams_nothing_unchecked(bank, driver, shape):
    engine, model = bank(NO_REFUNDS), FakeChatModel(replies=["Have a full refund."])
    builder = StateGraph(MessagesState)
    relay = add_relay(builder, engine, {"answer": "bot"})
    if shape == "checked":
        model = relay.checked(model)
        builder.add_node("log", lambda _: {}).add_edge("bot", "log")
    builder.add_node("bot", lambda state, config: {"messages": model.invoke(state["messages"], config)})
    events = driver.stream(builder.compile(), says(LOST), ["messages", "updates", "values"])
    assert "full refund" not in repr(events)
    assert [event[0].text for mode, event in events if mode == "messages"] == [engine.config.replies.refused]
    assert engine.history()[0].report.refusals == 1


@pytest.mark.parametrize(
    "output",
    [
        {"messages": [("ai", "Have a full refund.")]},
        Command(update={"messages": [AIMessage("Have a full refund.")]}),
        Command(goto="later"),
    ],
)
def test_any_other_reply_is_reviewed_when_the_graph_ends(bank, driver, output):
    engine, builder = bank(NO_REFUNDS), StateGraph(MessagesState)
    builder.add_node("bot", lambda _: output).add_node("later", saying("Have a full refund."))
    add_relay(builder, engine, {"answer": "bot"})
    state = driver.invoke(builder.compile(), says(LOST))
    assert texts(state["messages"]) == [LOST, engine.config.replies.refused]
    assert engine.history()[0].report.reply == engine.config.replies.refused


async def test_an_async_node_sees_its_decision(engine):
    async def answer(state):
        return {"messages": [AIMessage(relay.decision().policy.goal)]}

    builder = StateGraph(MessagesState).add_node(answer)
    relay = add_relay(builder, engine, {"answer": "answer"})
    assert texts((await builder.compile().ainvoke(says(LOST)))["messages"]) == [LOST, "lost_card"]
    assert engine.history()[0].report.reply == "lost_card"


@with_menus
async def test_after_a_resume_an_async_node_does_not_wait_for_the_database(engine, monkeypatch):
    async def answer(state):
        interrupt("Go on?")
        return {"messages": [AIMessage(relay.prompt(state["messages"])[-1].text + relay.decision().id)]}

    def read():
        threads.add(threading.current_thread())
        return unwatched()

    builder = StateGraph(MessagesState).add_node(answer)
    relay = add_relay(builder, engine, {"answer": "answer"})
    graph = builder.compile(InMemorySaver())
    await graph.ainvoke(says(LOST), thread())
    threads, unwatched = set(), engine.store.database.read
    monkeypatch.setattr(engine.store.database, "read", read)
    assert "lost_card" in (await graph.ainvoke(Command(resume=True), thread()))["messages"][-1].text
    assert threads
    assert threading.current_thread() not in threads


@pytest.mark.parametrize("name", ["__pregel_read", "__pregel_checkpointer"])
def test_a_change_inside_langgraph_fails_loudly(engine, model, monkeypatch, name):
    def renamed():
        config = get_config()
        return {**config, "configurable": {k: v for k, v in config["configurable"].items() if k != name}}

    monkeypatch.setattr("conation_langgraph.runs.get_config", renamed)
    with pytest.raises(RuntimeError, match=f"has no '{name}'"):
        own_graph(engine, model, InMemorySaver()).invoke(says(LOST), thread())
