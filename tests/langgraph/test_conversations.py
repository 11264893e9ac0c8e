"""Whole conversations, with a model that asks questions back. Each way into a graph behaves as the engine does."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.tools import ToolException, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.types import Command

from conation.plugin import Plugin, hookimpl
from conation.replies import stock_reply
from conation.testing.chat import FakeChatModel
from conation_langgraph import add_relay, chat_graph, conation_tools
from tests.langgraph.support import RecordingModel, calls, says, thread

TRACK, CANCEL, BOOK = "where is my order?", "cancel my order", "book a repair"
GOALS = [
    {
        "name": "track_order",
        "tool": "track",
        "examples": [TRACK, "my parcel has not arrived", "has it shipped yet", "track my delivery"],
    },
    {
        "name": "cancel_order",
        "tool": "cancel",
        "confirm": True,
        "examples": [CANCEL, "I ordered by mistake", "call off my purchase", "withdraw my order"],
    },
    {
        "name": "book_repair",
        "tool": "book",
        "examples": [BOOK, "my bike needs fixing", "I need a mechanic", "schedule a service for my bike"],
    },
]
REPAIR = [
    (BOOK, "What name shall I put down?"),
    ("Pat Doe", "Which day suits you?"),
    ("Tuesday", "Tuesday at ten. Shall I book it?"),
    ("yes please", "It is booked."),
]


@pytest.fixture
def shop(make_engine):
    return lambda added=(), **config: make_engine({"goals": GOALS, **config}, plugins=added)


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    def named(name):
        return tool(name, description=name)(lambda: ran.append(name))

    return [named(name) for name in ("track", "cancel", "book", "clock")]


def noted(state):
    return state["messages"][-1].response_metadata["conation"]


def offered(model):
    return [tool.name for tool in model.calls[-1]["tools"]]


def test_a_task_is_decided_as_by_the_bare_engine(build, shop, driver):
    engine = shop()
    graph = build(engine, FakeChatModel(replies=[reply for _, reply in REPAIR]))
    for text, reply in REPAIR:
        bare = engine.settle(engine.decide(text, session="bare", user="bob"))
        engine.report(bare, reply=reply)
        said = driver.say(graph, text)
        made = engine.lookup(said.response_metadata["conation"]["decision"])
        assert (said.text, made.policy.goal, made.request) == (reply, "book_repair", BOOK)
        assert made.reading.stays == pytest.approx(bare.reading.stays, abs=0.01)


@pytest.mark.parametrize("kept", ["thread", "messages", "plain text"])
def test_a_task_holds_without_a_checkpointer(build, shop, kept):
    engine, history = shop(), []
    graph = build(engine, FakeChatModel(replies=[reply for _, reply in REPAIR]), checkpointer=None)
    for text, reply in REPAIR:
        state = graph.invoke({"messages": [*history, ("user", text)]}, thread() if kept == "thread" else None)
        assert (state["messages"][-1].text, noted(state)["goal"]) == (reply, "book_repair")
        history = {"thread": [], "messages": state["messages"]}.get(
            kept, [(message.type, message.text) for message in state["messages"]]
        )
    assert len(engine.history()) == len(REPAIR)


def test_the_last_reply_is_the_transcripts(shop, model):
    class Listens(Plugin):
        name = "listens"

        @hookimpl
        def perceive(self, turn):
            heard.append(turn.observation.earlier and turn.observation.earlier.reply)

    heard = []
    graph = chat_graph(shop(added=[Listens]), model, checkpointer=InMemorySaver())
    graph.invoke(says(BOOK), thread())
    graph.invoke({"messages": [AIMessage("What name shall I put down?"), HumanMessage("Pat Doe")]}, thread())
    assert heard[-1] == "What name shall I put down?"


def test_unanswered_messages_are_read_together(build, shop, model):
    state = build(shop(), model).invoke({"messages": [("user", TRACK), ("user", "thanks")]}, thread())
    assert noted(state)["goal"] == "track_order"


def test_a_second_request_is_pending_in_the_prompt(build, shop, model):
    state = build(shop(), model).invoke(says("Where is my order? Also, I need to book a repair."), thread())
    assert (noted(state)["goal"], noted(state)["pending"]) == ("track_order", ["book_repair"])
    assert "book_repair" in model.prompts[0][-1].text


def test_a_conversation_is_held_for_a_person_until_it_is_released(build, shop, model):
    engine = shop(hold_after_handoff=True)
    graph, replies = build(engine, model), engine.config.replies
    graph.invoke(says(TRACK), thread())
    state = graph.invoke(says("I want to talk to a human"), thread())
    assert (state["messages"][-1].text, noted(state)["about"]) == (replies.person, "person")
    assert engine.lookup(noted(state)["decision"]).handover.tasks[0].goal == "track_order"
    assert graph.invoke(says(BOOK), thread())["messages"][-1].text == replies.held
    engine.release(session="t", user="ann")
    assert noted(graph.invoke(says(BOOK), thread()))["goal"] == "book_repair"
    assert len(model.prompts) == 2


def test_a_handoff_node_gets_the_handover(shop):
    engine, tickets = shop(), []
    builder = StateGraph(MessagesState).add_node("ticket", lambda _: tickets.append(relay.decision()))
    relay = add_relay(builder, engine, {"handoff": "ticket"})
    reply = builder.compile().invoke(says("I want to talk to a human"))["messages"][-1]
    assert (tickets[0].handover.reason, reply.text) == ("person", stock_reply(engine.config, tickets[0]))


def test_a_reply_names_its_sources(build, make_engine, model, tmp_path):
    (tmp_path / "wifi.md").write_text("# Wifi\n\nThe wifi password in the shop is pedal123.")
    engine = make_engine({"knowledge": [tmp_path / "wifi.md"]})
    (source,) = noted(build(engine, model).invoke(says("What is the wifi password?"), thread()))["sources"]
    assert "wifi.md" in source


def test_only_tools_in_play_are_offered_and_run(with_tools, shop, tools, ran):
    model = RecordingModel(replies=[calls("book", "track", "clock"), "It is on its way."])
    with_tools(shop(tools_in_play=True), model, tools).invoke(says(TRACK), thread())
    assert (offered(model), sorted(ran)) == (["track", "clock"], ["clock", "track"])


def test_a_goals_confirm_protects_its_tool_at_the_call(with_tools, shop, tools, ran, driver):
    model = RecordingModel(replies=["Tomorrow.", "Which order?", calls("cancel"), "Done."])
    graph = with_tools(shop(), model, tools)
    driver.say(graph, TRACK)
    assert offered(model) == ["track", "cancel", "book", "clock"]
    assert driver.say(graph, CANCEL).text == "Which order?"
    assert (driver.say(graph, "48213").response_metadata["conation"]["options"], ran) == (["yes", "no"], [])
    assert (driver.say(graph, "yes").text, ran) == ("Done.", ["cancel"])


def test_a_confirmation_outlasts_the_wait_for_an_approval(with_tools, shop, tools, ran, driver):
    graph = with_tools(shop(), FakeChatModel(replies=[calls("cancel"), "Done."]), tools, approve=["cancel"])
    driver.say(graph, CANCEL)
    assert "__interrupt__" in driver.invoke(graph, says("yes"), thread())
    driver.invoke(graph, Command(resume=True), thread())
    assert ran == ["cancel"]


def test_a_node_that_calls_tools_itself_cannot_run_a_forbidden_one(bank, tools, ran, driver):
    def bot(_):
        tools[1].invoke({})

    builder = StateGraph(MessagesState).add_node(bot)
    engine = bank({"soul": {"guardrails": [{"rule": "Never cancel", "tools": ["cancel"]}]}})
    add_relay(builder, engine, {"answer": "bot"})
    with pytest.raises(ToolException, match="forbidden: Never cancel"):
        driver.say(builder.compile(), "I lost my card")
    assert ran == []


def test_a_node_that_calls_tools_itself_cannot_run_one_unconfirmed(shop, tools, ran, driver):
    def bot(_):
        tools[1].invoke({})
        return {"messages": [ToolMessage("Cancelled.", tool_call_id="1")]}

    builder = StateGraph(MessagesState).add_node(bot)
    add_relay(builder, shop(), {"answer": "bot"})
    graph = builder.compile(InMemorySaver())
    assert driver.say(graph, TRACK).text.endswith("go ahead with this?\n- cancel")
    driver.say(graph, CANCEL, thread("other"))
    assert ran == []
    driver.say(graph, "yes", thread("other"))
    assert ran == ["cancel"]


def test_the_decide_tool_keeps_to_the_task(shop):
    (decide,) = conation_tools(shop(), user="ann", only=["decide"])
    last = None
    for text, reply in REPAIR:
        advice, last = decide.invoke({"message": text, "last_reply": last}), reply
        assert (advice["goal"], advice["withheld_tools"]) == ("book_repair", ["cancel"])
    advice = decide.invoke({"message": "I want to talk to a human", "last_reply": last})
    assert (advice["about"], "repair" in advice["handover"]) == ("person", True)
