"""A message that is refused on another user's thread leaves no trace there."""

from dataclasses import dataclass

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from conation.errors import OwnershipError
from conation.testing.chat import FakeChatModel
from conation_langgraph import chat_graph, in_order
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import (
    LOST,
    VAGUE,
    calls,
    own_graph,
    own_tool_loop,
    says,
    texts,
    thread,
    with_menus,
)

BOBS, BOB = "My name is Zebedee", thread(user="bob")


def refuse(driver, graph, input=None, config=BOB, **options):
    with pytest.raises(OwnershipError):
        driver.invoke(graph, input or says(BOBS), config, **options)


def history(graph):
    return list(graph.checkpointer.list({"configurable": {"thread_id": "t"}}))


@pytest.mark.parametrize("other", [BOB, thread(user=None), thread(tenant="acme")])
def test_it_is_no_part_of_the_owners_next_turn(build, engine, model, driver, other):
    graph = build(engine, model)
    before = driver.invoke(graph, says(LOST), thread())["messages"]
    refuse(driver, graph, config=other)
    assert graph.get_state(thread()).values["messages"] == before
    assert len(driver.invoke(graph, says(LOST), thread())["messages"]) == 4
    refuse(driver, graph, config=other)
    assert "Zebedee" not in repr((model.prompts, engine.history(), engine.export(user="ann")))


def test_the_owners_turn_that_broke_off_is_kept(build, engine, driver):
    graph = build(engine, FakeChatModel(replies=[lambda _: 1 / 0]))
    with pytest.raises(ZeroDivisionError):
        driver.say(graph, LOST)
    refuse(driver, graph)
    assert texts(graph.get_state(thread()).values["messages"]) == [LOST]


def test_a_session_that_began_outside_the_graph_has_an_owner(build, engine, model, driver):
    engine.decide(LOST, session="t", user="ann")
    refuse(driver, graph := build(engine, model))
    assert not graph.get_state(thread()).values.get("messages")


def test_a_graph_in_order_checkpoints_nothing(build, engine, model, driver):
    graph = in_order(build(engine, model), engine)
    driver.say(graph, LOST)
    before = history(graph)
    refuse(driver, graph)
    refuse(driver, graph, Command(update=says(BOBS)))
    refuse(driver, graph, config=thread(), context={"user": "bob"})
    assert history(graph) == before


def test_nor_does_a_parent_whose_subgraph_holds_the_relay(engine, model, driver):
    parent = StateGraph(MessagesState).add_node("inner", own_graph(engine, model)).add_edge(START, "inner")
    graph = in_order(parent.compile(InMemorySaver()), engine)
    driver.say(graph, LOST)
    refuse(driver, graph)
    assert "Zebedee" not in repr(history(graph))


@with_menus
def test_only_the_owner_answers_a_question(engine, model, driver):
    graph = chat_graph(engine, model, checkpointer=InMemorySaver(), interrupt=True)
    driver.say(graph, VAGUE)
    refuse(driver, graph, Command(resume=BOBS))
    assert "Zebedee" not in repr(history(graph))
    assert len(driver.invoke(graph, Command(resume=LOST), thread(user=None))["messages"]) == 4


def test_a_reviewer_may_approve_a_call(engine, driver):
    def freeze():
        """Freeze the card."""

    model = FakeChatModel(replies=[calls("freeze"), "Done."])
    graph = own_tool_loop(engine, model, [freeze], ["freeze"]).compile(InMemorySaver())
    driver.say(graph, LOST)
    refuse(driver, graph)
    assert driver.invoke(graph, Command(resume=True), BOB)["messages"][-1].text == "Done."


def test_a_contexts_defaults_count(engine, model, driver):
    @dataclass
    class Context:
        user: str
        tenant: str = "acme"

    middleware = [ConationMiddleware(engine)]
    agent = create_agent(model, middleware=middleware, context_schema=Context, checkpointer=InMemorySaver())
    graph = in_order(agent, engine)
    for _ in range(2):
        state = driver.invoke(graph, says(LOST), thread(user=None), context={"user": "ann"})
    assert len(state["messages"]) == 4
