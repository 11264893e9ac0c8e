"""Retries, resumes, replays, forks, resends and edits."""

import json
import logging

import pytest
from langchain.agents import create_agent
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy

from conation.plugin import Plugin
from conation.plugin.hooks import hookimpl
from conation.state import ConversationState
from conation.testing.chat import FakeChatModel
from conation_langgraph import chat_graph
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import FOREIGN, LOST, VAGUE, actions, own_graph, says, texts, thread, with_menus


def fail(_):
    raise ConnectionError("The model is down.")


def conversation(graph, config=None):
    return graph.get_state(config or thread()).values["conation"]["state"]


def test_resuming_after_a_crash_decides_once(build, engine, driver):
    model = FakeChatModel(replies=[fail, "Freeze it."])
    graph = build(engine, model)
    with pytest.raises(ConnectionError):
        driver.say(graph, LOST)
    assert texts(driver.invoke(graph, None, thread())["messages"]) == [LOST, "Freeze it."]
    assert [logged.report.reply for logged in engine.history()] == ["Freeze it."]
    assert model.prompts[0] == model.prompts[1]
    assert conversation(graph)["turn"] == 1


def test_resending_after_a_crash_decides_once(build, engine):
    graph = build(engine, FakeChatModel(replies=[fail, "Freeze it."]))
    with pytest.raises(ConnectionError):
        graph.invoke(says(LOST, "m1"), thread())
    assert texts(graph.invoke(says(LOST, "m1"), thread())["messages"]) == [LOST, "Freeze it."]
    assert [logged.report.reply for logged in engine.history()] == ["Freeze it."]


def test_a_retried_subgraph_decides_once(engine):
    builder = StateGraph(MessagesState)
    inner = chat_graph(engine, FakeChatModel(replies=[fail, fail, "Freeze it."]))
    builder.add_node("agent", inner, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    graph = builder.add_edge(START, "agent").compile()
    assert texts(graph.invoke(says(LOST), thread())["messages"]) == [LOST, "Freeze it."]
    assert actions(engine) == ["answer"]


def test_a_resent_message_keeps_its_reply(build, engine, model, driver):
    graph = build(engine, model)
    first = driver.invoke(graph, says(LOST, "m1"), thread())
    assert driver.invoke(graph, says(LOST, "m1"), thread()) == first
    assert (len(model.prompts), actions(engine), conversation(graph)["turn"]) == (1, ["answer"], 1)


def test_a_message_that_failed_may_be_sent_again(build, bank, model):
    class Flaky(Plugin):
        name, required = "flaky", True

        @hookimpl
        def perceive(self, turn):
            if outages:
                raise outages.pop()

    outages = [OSError("Out of order.")]
    engine = bank(plugins=[Flaky])
    graph = build(engine, model)
    assert graph.invoke(says(LOST, "m1"), thread())["messages"][-1].text == engine.config.replies.error
    assert texts(graph.invoke(says(LOST, "m1"), thread())["messages"]) == [LOST, "Here is my answer."]


@with_menus
def test_an_edited_message_replaces_its_turn(build, engine, model, driver):
    graph = build(engine, model)
    driver.say(graph, VAGUE, id="m1")
    assert driver.tokens(graph, says(LOST, "m1")) == ["Here ", "is ", "my ", "answer."]
    assert texts(graph.get_state(thread()).values["messages"]) == [LOST, "Here is my answer."]
    assert texts(model.prompts[0][1:-1]) == [LOST]
    state = ConversationState.model_validate(conversation(graph))
    assert (state.turn, state.question) == (1, None)


def test_a_replay_from_any_checkpoint_learns_nothing_more(build, make_engine, model):
    engine = make_engine()
    engine.remember("My dog is called Rex.", user="ann")
    graph = build(engine, model)
    graph.invoke(says("What is my dog called?", "m1"), thread())
    logged, state = engine.history(), conversation(graph)
    for snapshot in list(graph.get_state_history(thread())):
        replayed = graph.invoke(None, thread(**snapshot.config["configurable"]))
        assert texts(replayed["messages"]) == ["What is my dog called?", "Here is my answer."]
        assert (engine.history(), conversation(graph)) == (logged, state)


@with_menus
def test_a_fork_rewinds_the_conversation(build, engine, model):
    graph = build(engine, model)
    option = graph.invoke(says(VAGUE), thread())["messages"][-1].response_metadata["conation"]["options"][0]
    asked = graph.get_state(thread()).config["configurable"]
    graph.invoke(says(FOREIGN), thread())
    graph.invoke(says(LOST), thread())
    forked = graph.invoke(says("That one", additional_kwargs={"option": option}), thread(**asked))
    assert len(forked["messages"]) == 4
    assert (conversation(graph)["turn"], conversation(graph)["goal"]) == (2, option)


def test_an_edit_through_update_state_starts_from_the_state_before(engine, model):
    graph = own_graph(engine, model, InMemorySaver())
    graph.invoke(says(VAGUE, "m1"), thread())
    before = next(snapshot for snapshot in graph.get_state_history(thread()) if snapshot.next == ("relay",))
    fork = graph.update_state(before.config, says(LOST, "m1"))
    assert texts(graph.invoke(None, thread(**fork["configurable"]))["messages"]) == [
        LOST,
        "Here is my answer.",
    ]
    assert conversation(graph)["turn"] == 1


@pytest.mark.parametrize("kept", ["thread", "messages", "plain text"])
def test_without_a_checkpointer_the_limit_on_questions_holds(build, bank, model, kept):
    engine = bank({"limits": {"questions": 1}, "defer": False})
    graph, history = build(engine, model, checkpointer=None), []
    for text in (VAGUE, "not sure"):
        config = thread() if kept == "thread" else None
        messages = graph.invoke({"messages": [*history, HumanMessage(text)]}, config)["messages"]
        history = {"thread": [], "messages": messages, "plain text": [(m.type, m.text) for m in messages]}[
            kept
        ]
    assert [action == "ask" for action in actions(engine)] == [True, False]


@pytest.mark.parametrize("own_checkpoints", [None, True])
def test_a_subgraph_keeps_its_question_between_turns(engine, own_checkpoints):
    builder = StateGraph(MessagesState).add_node("agent", chat_graph(engine, checkpointer=own_checkpoints))
    graph = builder.add_edge(START, "agent").compile(InMemorySaver())
    option = graph.invoke(says(VAGUE), thread())["messages"][-1].response_metadata["conation"]["options"][0]
    state = graph.invoke(says("That one", additional_kwargs={"option": option}), thread())
    assert state["messages"][-1].text == engine.goals[option].answer


def test_checkpoints_hold_plain_json_and_no_memories(build, make_engine, model, caplog, recwarn):
    engine, saver = make_engine(), InMemorySaver(serde=JsonPlusSerializer(allowed_msgpack_modules=None))
    engine.remember("My dog is called Rex.", user="ann")
    graph = build(engine, model, checkpointer=saver)
    with caplog.at_level(logging.WARNING):
        graph.invoke(says("What is my dog called?"), thread())
        graph.invoke(says("Thank you"), thread())
        record = graph.get_state(thread()).values["conation"]
        assert list(graph.get_state_history(thread()))
    assert (caplog.records, recwarn.list) == ([], [])
    assert json.loads(json.dumps(record)) == record
    assert "Rex" in model.prompts[0][-1].text
    assert "Rex" not in repr((saver.storage, saver.writes, saver.blobs))


def test_a_caller_cannot_plant_a_turn(engine, model):
    for graph in (chat_graph(engine, model), create_agent(model, middleware=[ConationMiddleware(engine)])):
        graph.invoke({**says(LOST), "conation": {"user": "bob"}}, thread(None))
    assert [logged.decision.user for logged in engine.history()] == ["ann", "ann"]
