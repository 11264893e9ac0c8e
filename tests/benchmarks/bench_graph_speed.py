"""What the relay and the middleware add to a turn, and what a tool call takes, all without the embedder."""

import asyncio
import itertools
import time

import numpy as np
from langchain.agents import create_agent
from langchain_core.language_models import FakeListChatModel
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from mcp import Client

from conation_langgraph import add_relay, conation_tools
from conation_langgraph.mcp import mcp_server
from conation_langgraph.middleware import ConationMiddleware
from tests.benchmarks.bench_graph import banking_agent

TURNS = 150
names = (f"conversation {number}" for number in itertools.count())


def bot():
    return StateGraph(MessagesState).add_node("bot", lambda _: {"messages": [AIMessage("Done.")]})


def relay_pair(engine, saver):
    """A bot behind a node that does nothing, and the same bot behind the relay."""
    plain = bot().add_node("nothing", lambda _: {}).add_edge(START, "nothing").add_edge("nothing", "bot")
    steered = bot()
    add_relay(steered, engine, dict.fromkeys(("answer", "ask", "handoff"), "bot"), idle_seconds=None)
    return plain.compile(saver()), steered.compile(saver())


def middleware_pair(engine, saver):
    model, middleware = FakeListChatModel(responses=["Done."]), ConationMiddleware(engine, idle_seconds=None)
    return [create_agent(model, middleware=used, checkpointer=saver()) for used in ([], [middleware])]


async def medians(calls, texts):
    """Of milliseconds, as wall and CPU time. The calls take each text in turn, so that they share the noise."""
    times = np.zeros((len(texts), len(calls), 2))
    for (row, text), (column, call) in itertools.product(enumerate(texts), enumerate(calls)):
        wall, cpu = time.perf_counter(), time.process_time()
        if asyncio.iscoroutine(result := call(text)):
            await result
        times[row, column] = time.perf_counter() - wall, time.process_time() - cpu
    return np.median(times, axis=0) * 1e3


def turn(invoke, earlier):
    history = [
        kind("An earlier message.", id=f"m{n}{kind}")
        for n in range(earlier)
        for kind in (HumanMessage, AIMessage)
    ]
    return lambda text: invoke(
        {"messages": [*history, HumanMessage(text)]}, {"configurable": {"thread_id": next(names)}}
    )


async def main():
    engine, requests = banking_agent(learning=True)
    answered = (
        r.text for r in requests if engine.decide(r.text, session="s", user="u", commit=False).policy.goal
    )
    texts = list(itertools.islice(answered, TURNS))
    print("| Median (ms) | Call | Checkpoints | Turn | Without | With | Times | CPU added | CPU times |")
    print("|---|---|---|--:|--:|--:|--:|--:|--:|")
    for pair, saver, mode, earlier in [
        (relay_pair, lambda: None, "invoke", 0),
        (relay_pair, lambda: None, "ainvoke", 0),
        (relay_pair, InMemorySaver, "invoke", 0),
        (relay_pair, InMemorySaver, "ainvoke", 0),
        (relay_pair, InMemorySaver, "invoke", 10),
        (relay_pair, InMemorySaver, "invoke", 100),
        (middleware_pair, InMemorySaver, "invoke", 0),
        (middleware_pair, InMemorySaver, "ainvoke", 0),
    ]:
        plain, steered = await medians([turn(getattr(g, mode), earlier) for g in pair(engine, saver)], texts)
        label = f"{pair.__name__[:-5]} | `{mode}` | {'yes' if saver() else 'no'} | {earlier + 1}"
        (times, cpu_times), cpu = steered / plain, steered[1] - plain[1]
        print(f"| {label} | {plain[0]:.2f} | {steered[0]:.2f} | {times:.2f} | {cpu:.2f} | {cpu_times:.2f} |")

    def decide_and_report(text):
        engine.report(engine.decide(text, session=(name := next(names)), user=name), reply="Done.")

    async def adecide_and_areport(text):
        await engine.areport(
            await engine.adecide(text, session=(name := next(names)), user=name), reply="Done."
        )

    print("\n| Median (ms) | Time | CPU |\n|---|--:|--:|")
    tool = conation_tools(engine, user="tools", only=["decide"])[0]
    async with Client(mcp_server(engine, user="mcp")) as client:
        calls = {
            "the engine's `decide` and `report`": decide_and_report,
            "the engine's `adecide` and `areport`": adecide_and_areport,
            "`decide` as a LangChain tool": lambda text: tool.invoke({"message": text}),
            "`decide` by MCP, in one process": lambda text: client.call_tool("decide", {"message": text}),
        }
        for label, call in calls.items():
            ((wall, cpu),) = await medians([call], texts)
            print(f"| {label} | {wall:.2f} | {cpu:.2f} |")
    engine.close()


if __name__ == "__main__":
    asyncio.run(main())
