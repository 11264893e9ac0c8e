"""Turns that overlap, and a database that goes away."""

import asyncio
import multiprocessing
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from conation import Engine
from conation.errors import ConflictError
from conation.testing import FakeEmbeddings
from conation.testing.chat import FakeChatModel, last_said
from conation_langgraph import chat_graph, in_order
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import LOST, VAGUE, own_graph, says, texts, thread

on_both_databases = pytest.mark.parametrize("database_url", ["sqlite", "postgres"], indirect=True)


def slow_echo(prompt):
    time.sleep(0.005)
    return f"Re: {last_said(prompt).text}"


def assert_whole(messages, turns):
    said = texts(messages)
    assert len(set(said)) == len(said) == 2 * turns
    assert said[1::2] == [f"Re: {text}" for text in said[::2]]


class Held:
    """A turn that stays inside its model call until the block ends."""

    def __init__(self):
        self.entered, self.released = threading.Event(), threading.Event()
        self.model = FakeChatModel(replies=[self.reply, "Next."])

    def reply(self, _):
        self.entered.set()
        self.released.wait(30)
        return "Held."

    def during(self, graph):
        self.turn = threading.Thread(target=graph.invoke, args=[says(LOST), thread()])
        return self

    def __enter__(self):
        self.turn.start()
        assert self.entered.wait(30)

    def __exit__(self, *_):
        self.released.set()
        self.turn.join()


@on_both_databases
async def test_tasks_and_threads_take_turns(make_engine):
    graph = own_graph(make_engine(), FakeChatModel(replies=[slow_echo]), InMemorySaver()).with_config(
        tags=["a"]
    )
    with ThreadPoolExecutor(3) as pool:
        threads = [pool.submit(graph.invoke, says(f"Thread {n}"), thread()) for n in range(3)]
        await asyncio.gather(*(graph.ainvoke(says(f"Task {n}"), thread()) for n in range(3)))
        await asyncio.gather(*map(asyncio.wrap_future, threads))
    messages = graph.get_state(thread()).values["messages"]
    assert_whole(messages, 6)
    assert [text for text in texts(messages) if text.startswith("Task")] == ["Task 0", "Task 1", "Task 2"]


def converse(database_url, checkpoints, name, barrier):
    """Five turns, and then death in the middle of a turn on another thread."""
    model = FakeChatModel(replies=[*[slow_echo] * 5, lambda _: os._exit(0)])
    engine = Engine({"database": database_url}, embedder=FakeEmbeddings())
    with SqliteSaver.from_conn_string(checkpoints) as saver:
        graph = chat_graph(engine, model, checkpointer=saver)
        barrier.wait(60)
        for number in range(5):
            graph.invoke(says(f"{name} {number}"), thread())
        graph.invoke(says("Farewell"), thread("last"))


@on_both_databases
def test_processes_take_turns_and_a_dead_one_holds_nobody_up(make_engine, database_url, tmp_path):
    engine, checkpoints = make_engine(embedder=FakeEmbeddings()), str(tmp_path / "checkpoints.db")
    context = multiprocessing.get_context("spawn")
    barrier = context.Barrier(2)
    workers = [context.Process(target=converse, args=[database_url, checkpoints, n, barrier]) for n in "AB"]
    with SqliteSaver.from_conn_string(checkpoints) as saver:
        saver.setup()
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join(120)
        assert [worker.exitcode for worker in workers] == [0, 0]
        state = chat_graph(engine, checkpointer=saver).get_state(thread()).values
    assert_whole(state["messages"], 10)
    assert state["conation"]["state"]["turn"] == 10


def test_a_turn_that_waits_too_long_is_refused_and_changes_nothing(engine, driver):
    held = Held()
    graph = in_order(chat_graph(engine, held.model, checkpointer=InMemorySaver()), engine, wait_seconds=0.02)
    with held.during(graph):
        with pytest.raises(ConflictError, match="still running"):
            driver.say(graph, VAGUE)
        assert driver.say(graph, LOST, thread("another")).text == "Next."
    assert texts(graph.get_state(thread()).values["messages"]) == [LOST, "Held."]


def test_the_middleware_alone_refuses_an_overlap(engine, driver):
    held = Held()
    agent = create_agent(held.model, middleware=[ConationMiddleware(engine)], checkpointer=InMemorySaver())
    with held.during(agent), pytest.raises(ConflictError, match="still running"):
        driver.say(agent, VAGUE)
    assert texts(agent.get_state(thread()).values["messages"]) == [LOST, "Held."]


async def test_an_agent_in_order_takes_turns(make_engine):
    engine, model = make_engine(), FakeChatModel(replies=[slow_echo])
    agent = create_agent(model, middleware=[ConationMiddleware(engine)], checkpointer=InMemorySaver())
    agent = in_order(agent, engine)
    await asyncio.gather(*(agent.ainvoke(says(f"Task {n}"), thread()) for n in range(3)))
    assert_whole(agent.get_state(thread()).values["messages"], 3)


@on_both_databases
async def test_a_cancelled_or_abandoned_run_lets_go(engine, model):
    graph = in_order(chat_graph(engine, model, checkpointer=InMemorySaver()), engine, wait_seconds=10)
    stream = graph.stream(says(LOST), thread())
    next(stream)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(graph.ainvoke(says(LOST), thread()), 0.02)
    del stream
    assert (await graph.ainvoke(says(LOST), thread()))["messages"][-1].text == "Here is my answer."


def test_an_interrupt_may_be_answered_inside_the_loop_over_its_stream(engine):
    graph = in_order(chat_graph(engine, checkpointer=InMemorySaver(), interrupt=True), engine, wait_seconds=0)
    for update in graph.stream(says(VAGUE), thread(), durability="sync"):
        if "__interrupt__" in update:
            option = update["__interrupt__"][0].value["options"][0]
            state = graph.invoke(Command(resume=option), thread())
    assert state["messages"][-1].text == engine.goals[option].answer


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr("conation_langgraph.ordering.UNREAD_SECONDS", 0.02)


@on_both_databases
@pytest.mark.usefixtures("impatient")
async def test_a_stream_that_is_kept_but_not_read_gives_way(engine, model):
    graph = in_order(chat_graph(engine, model, checkpointer=InMemorySaver()), engine, wait_seconds=10)
    blocking, awaited = graph.stream(says(LOST), thread()), graph.astream(says(LOST), thread())
    next(blocking)
    await anext(awaited)
    state = await graph.ainvoke(says(LOST), thread())
    assert (list(blocking), [chunk async for chunk in awaited]) == ([], [])
    assert graph.get_state(thread()).values["messages"] == state["messages"]
    assert texts(state["messages"]) == [LOST, LOST, LOST, "Here is my answer."]


@pytest.mark.usefixtures("impatient")
def test_a_slow_reader_loses_nothing(engine, model):
    graph = chat_graph(engine, model, checkpointer=InMemorySaver(), idle_seconds=None)
    states = [
        s for s in graph.stream(says(LOST), thread(), stream_mode="values") if engine.runner.background.wait()
    ]
    assert texts(states[-1]["messages"]) == [LOST, "Here is my answer."]
