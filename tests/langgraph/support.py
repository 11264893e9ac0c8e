"""An agent, a graph and a driver that the graph tests share."""

import asyncio

import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition

from conation.plugin import Plugin
from conation.plugin.hooks import hookimpl
from conation.testing.chat import FakeChatModel
from conation_langgraph import add_relay

LOST, VAGUE, FOREIGN = "I lost my card", "my card", "bake me a cake"
GOALS = [
    {"name": "lost_card", "examples": [LOST, "my card was stolen"], "answer": "Freeze it in the app."},
    {
        "name": "card_arrival",
        "examples": ["my card has not arrived", "when will it come"],
        "answer": "Five days.",
    },
]
NO_REFUNDS = {
    "soul": {"guardrails": [{"rule": "Promise no refund.", "phrases": ["full refund"], "tools": ["wipe"]}]}
}
with_menus = pytest.mark.parametrize("engine", [{"defer": False}], indirect=True, ids=["menus"])


class Classifier(Plugin):
    """Fixed probabilities for three messages, so that the tests do not hang on the goals' calibration."""

    name = "fixed"

    @hookimpl
    def classify(self, turn):
        text = turn.observation.text
        if text.startswith(LOST):
            return {"lost_card": 0.999, "card_arrival": 0.001}
        return {VAGUE: {"lost_card": 0.5, "card_arrival": 0.5}, FOREIGN: {None: 1.0}}.get(text)


def calls(*names, **arguments):
    return AIMessage("", tool_calls=[{"name": n, "args": arguments, "id": f"call-{n}"} for n in names])


class RecordingModel(FakeChatModel):
    """Notes the options of each call, the bound tools among them."""

    calls: list[dict] = []

    def bind_tools(self, tools, **options):
        return self.bind(tools=list(tools))

    def _generate(self, messages, stop=None, run_manager=None, **options):
        self.calls.append({"stop": stop, "tags": run_manager.tags, "tools": [], **options})
        return super()._generate(messages)


def own_tool_loop(engine, model, tools, approve=()):
    """LangGraph's standard loop, which has gained the relay."""

    def bot(state):
        return {"messages": [model.bind_tools(relay.tools(tools)).invoke(relay.prompt(state["messages"]))]}

    builder = StateGraph(MessagesState).add_node(bot)
    relay = add_relay(builder, engine, {"answer": "bot"})
    builder.add_node("tools", relay.tool_node(tools, approve=approve) if approve else ToolNode(tools))
    return builder.add_conditional_edges("bot", tools_condition).add_edge("tools", "bot")


def own_graph(engine, model, checkpointer=None, **options):
    """A plain bot that has gained the relay."""
    builder = StateGraph(MessagesState)
    builder.add_node("bot", lambda state: {"messages": [model.invoke(relay.prompt(state["messages"]))]})
    builder.add_edge(START, "bot")
    relay = add_relay(builder, engine, {"answer": "bot"}, **options)
    return builder.compile(checkpointer)


def thread(id="t", user="ann", **more):
    return {"configurable": {"thread_id": id, "user": user, **more}}


def says(text, id=None, **fields):
    return {"messages": [HumanMessage(text, id=id, **fields)]}


class Driver:
    """Runs a graph through its sync or its async calls."""

    def __init__(self, asynchronous):
        self.asynchronous = asynchronous

    def invoke(self, graph, input, config=None, **options):
        if self.asynchronous:
            return asyncio.run(graph.ainvoke(input, config, **options))
        return graph.invoke(input, config, **options)

    def say(self, graph, text, config=None, id=None):
        """The last message after a turn."""
        return self.invoke(graph, says(text, id), config or thread())["messages"][-1]

    def stream(self, graph, input, mode, config=None, **options):
        async def gather():
            return [
                chunk async for chunk in graph.astream(input, config or thread(), stream_mode=mode, **options)
            ]

        if self.asynchronous:
            return asyncio.run(gather())
        return list(graph.stream(input, config or thread(), stream_mode=mode, **options))

    def tokens(self, graph, input):
        return [chunk.text for chunk, _ in self.stream(graph, input, "messages") if chunk.text]


def actions(engine, **who):
    return [logged.decision.policy.action for logged in engine.history(**who)]


def texts(messages):
    return [message.text for message in messages]
