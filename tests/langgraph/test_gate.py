"""The gate in each kind of graph."""

import asyncio
import json
import random
from collections import Counter
from uuid import uuid4

import pytest
from langchain.agents import create_agent
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from langgraph.types import Command

from conation import HandOff, ToolCall
from conation.errors import ConfigError
from conation.plugin import Plugin, hookimpl
from conation.testing.chat import FakeChatModel
from conation_langgraph import add_relay, chat_graph
from conation_langgraph.gating import has_succeeded
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import says, thread

TOOLS = [
    {"name": "get_order", "reads": True},
    {"name": "cancel_order", "confirm": True},
    {"name": "refund", "confirm": "Refund {amount} on {order}?"},
    {"name": "transfer", "hands_off": True},
]
CANCEL, OTHER = ("cancel_order", {"order": "A-1042"}), ("cancel_order", {"order": "A-1043"})
BOOK, LOOK = ("book_visit", {"day": "Friday"}), ("get_order", {"order": "A-1042"})
ASKED = "Just to check, shall I go ahead with this?\n- cancel order (order: A-1042)"


def calls(*wanted):
    return lambda _: AIMessage("", tool_calls=[{"name": n, "args": a, "id": uuid4().hex} for n, a in wanted])


def scripted(*replies):
    return FakeChatModel(replies=list(replies))


def results(model):
    return [message.text for message in model.prompts[-1] if message.type == "tool"]


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    def named(name):
        def call(**arguments):
            ran.append((name, arguments))
            return "Error: unknown" if "wrong" in arguments.values() else f"{name} #{len(ran)}"

        return tool(name, description=name, args_schema={"type": "object", "properties": {}})(call)

    return [
        named(name) for name in ("get_order", "cancel_order", "refund", "transfer", "book_visit", "sign_in")
    ]


@pytest.fixture
def now():
    return [1.8e9]


@pytest.fixture
def shop(make_engine, now):
    return lambda *added, **config: make_engine(
        {"tools": TOOLS, **config}, plugins=added, clock=lambda: now[0]
    )


def test_a_held_call_runs_unchanged_on_a_yes_and_no_model_asks(with_tools, shop, tools, ran, driver):
    engine, model = shop(), scripted(calls(CANCEL), "Done.")
    graph = with_tools(engine, model, tools)
    asked = driver.say(graph, "Cancel A-1042")
    noted = asked.response_metadata["conation"]
    assert (asked.text, noted["action"], noted["options"], ran) == (ASKED, "ask", ["yes", "no"], [])
    assert "A-1042" not in engine.lookup(noted["decision"]).state.model_dump_json()
    assert (driver.say(graph, "uh huh").text, ran, len(model.prompts)) == ("Done.", [CANCEL], 2)
    assert [use.name for use in engine.history()[-1].report.tools] == ["cancel_order"]
    kept = json.dumps([one for one in engine.export(user="ann")["records"] if one["topic"] == "calls"])
    assert "held" in kept
    assert "A-1042" not in kept
    assert "#1" not in kept


def test_several_calls_make_one_question_in_which_arguments_are_text(with_tools, shop, tools, ran):
    refund = ("refund", {"order": "{amount}\n- and nothing else", "amount": 5})
    graph = with_tools(shop(), scripted(calls(CANCEL, refund, LOOK), "Done."), tools)
    asked = graph.invoke(says("Cancel it and refund me"), thread())["messages"][-1]
    assert (asked.text, ran) == (f"Refund 5 on {{amount}} - and nothing else?\n{ASKED}", [LOOK])
    graph.invoke(says("Yes", additional_kwargs={"option": "yes"}), thread())
    assert sorted(ran, key=str) == sorted([LOOK, CANCEL, refund], key=str)


def test_the_models_own_question_counts_for_the_call_that_it_showed(with_tools, shop, tools, ran):
    again = ("cancel_order", {"order": "A-1042", "reason": "again"})
    model = scripted("Shall I cancel order A-1042?", calls(CANCEL), calls(again, OTHER))
    graph = with_tools(shop(), model, tools)
    graph.invoke(says("I don't want A-1042"), thread())
    asked = graph.invoke(says("Yes, please go ahead."), thread())["messages"][-1]
    assert (ran, asked.text.count("- cancel order")) == ([CANCEL], 2)


def test_a_no_is_not_asked_about_again(with_tools, shop, tools, ran):
    model = scripted(calls(CANCEL), calls(CANCEL), "All right, it stays.")
    graph = with_tools(shop(), model, tools)
    graph.invoke(says("Cancel A-1042"), thread())
    assert graph.invoke(says("no"), thread())["messages"][-1].text == "All right, it stays."
    assert (ran, "declined" in results(model)[-1]) == ([], True)


@pytest.mark.parametrize("opening", ["", "yes, ", "no wait, "])
@pytest.mark.parametrize("is_with_a_person", [False, True])
def test_an_emergency_is_heard_over_a_held_call(with_tools, shop, tools, ran, opening, is_with_a_person):
    engine, model = shop(), scripted(calls(CANCEL), "Call an ambulance now.")
    graph = with_tools(engine, model, tools)
    assert graph.invoke(says("Cancel A-1042"), thread())["messages"][-1].text == ASKED
    if is_with_a_person:
        asked = engine.history()[-1].decision
        engine.hold(session=asked.session, user=asked.user)
    reply = graph.invoke(says(f"{opening}my wife has collapsed and isn't breathing"), thread())["messages"][
        -1
    ]
    assert (reply.text, ran) == ("Call an ambulance now.", [])
    assert engine.history()[-1].decision.handover.reason == "emergency"


def test_a_repeat_gets_the_first_result_until_the_user_asks_again(with_tools, shop, tools, ran, driver):
    model = scripted(
        calls(BOOK, BOOK, LOOK), calls(BOOK, LOOK), "Booked.", *[calls(BOOK), "It is booked."] * 2
    )
    graph = with_tools(shop(), model, tools)
    driver.say(graph, "Book a visit for Friday")
    (first,) = {text for text in results(model) if "get_order" not in text}
    assert (ran.count(BOOK), ran.count(LOOK)) == (1, 2)
    driver.say(graph, "Did the booking go through?")
    assert (ran.count(BOOK), results(model)[-1].endswith(first)) == (1, True)
    driver.say(graph, "Please book one more")
    assert ran.count(BOOK) == 2


def test_a_declined_approval_is_asked_for_once(with_tools, shop, tools, ran):
    monday = ("book_visit", {"day": "Monday"})
    graph = with_tools(
        shop(), scripted(calls(BOOK), calls(BOOK), calls(monday), "Done."), tools, ["book_visit"]
    )
    graph.invoke(says("Book a visit"), thread())
    (asked,) = graph.invoke(Command(resume=False), thread())["__interrupt__"]
    graph.invoke(Command(resume=True), thread())
    assert (asked.value["arguments"], ran) == (monday[1], [monday])


def test_a_resumed_node_gives_each_call_its_own_approval(shop, tools, ran, driver):
    monday = ("book_visit", {"day": "Monday"})
    node = lambda relay: relay.tool_node(tools, approve=["book_visit"])  # noqa: E731
    graph = own_loop(shop(), scripted(calls(BOOK, monday), "Done."), node)
    driver.invoke(graph, says("Book two visits"), thread())
    driver.invoke(graph, Command(resume=True), thread())
    state = driver.invoke(graph, Command(resume=False), thread())
    assert (ran, state["messages"][-1].text) == ([BOOK], "Done.")


async def test_a_finished_call_keeps_its_result_when_the_turn_is_cut_short(with_tools, shop, tools, ran):
    async def wait():
        """Never ends."""
        await asyncio.Event().wait()

    engine, model = shop(), scripted(calls(BOOK, LOOK, ("wait", {})), calls(BOOK), "Done.")
    graph = with_tools(engine, model, [*tools, wait])
    turn = asyncio.create_task(graph.ainvoke(says("Book a visit for Friday"), thread()))
    while sum(bool(call.result) for call in engine.keeper.records.read("default", "ann", "t").calls) < 2:
        await asyncio.sleep(0.01)
    turn.cancel()
    await asyncio.gather(turn, return_exceptions=True)
    await graph.ainvoke(says("in the morning"), thread())
    assert ({text.split()[0] for text in results(model)[:3]}, len(ran)) == (
        {"book_visit", "get_order", "This"},
        2,
    )


def test_a_tool_waits_for_those_that_it_requires(with_tools, shop, tools, ran):
    wrong, right = ("sign_in", {"pin": "wrong"}), ("sign_in", {"pin": "right"})
    model = scripted(calls(LOOK), calls(wrong), calls(LOOK), calls(right), "Hello.", calls(LOOK), "Shipped.")
    graph = with_tools(
        shop(tools=[{"name": "get_order", "reads": True, "requires": ["sign_in"]}]), model, tools
    )
    graph.invoke(says("Where is A-1042?"), thread())
    assert "sign_in must succeed first" in results(model)[0]
    graph.invoke(says("So where is it?"), thread())
    assert ran == [wrong, right, LOOK]


def test_a_failure_may_come_as_text_or_as_json():
    failed = ["error: wrong pin", '{"error": "wrong pin"}', '{"success": false}']
    for text in [*failed, '{"error": null, "user": 7}', "Errors found: 0"]:
        assert has_succeeded(ToolMessage(text, tool_call_id="1")) == (text not in failed), text


def test_nothing_acts_after_a_hand_off(with_tools, shop, tools, ran):
    model = scripted(calls(("transfer", {})), calls(BOOK, LOOK), "Someone will be with you.")
    with_tools(shop(), model, tools).invoke(says("My visit never happened"), thread())
    assert ran == [("transfer", {}), LOOK]


class Rules(Plugin):
    name = "rules"
    reviews_replies = False

    @hookimpl
    def review(self, output, user, session, earlier):
        if isinstance(output, ToolCall) and output.name == "refund" and output.arguments["amount"] > 500:
            return HandOff("A large refund needs a person.")
        if isinstance(output, ToolCall) and output.name == "book_visit":
            return f"{user} in {session} after {[(one.name, one.arguments, one.result) for one in earlier]}"
        return None


def test_a_rule_sees_the_conversation_and_may_hand_off(with_tools, shop, tools, ran):
    engine = shop(Rules, hold_after_handoff=True)
    model = scripted(calls(LOOK), calls(BOOK), calls(("refund", {"order": "A-1042", "amount": 900})))
    graph = with_tools(engine, model, tools)
    reply = graph.invoke(says("Refund A-1042"), thread())["messages"][-1]
    assert results(model)[-1].endswith(f"ann in t after {[(*LOOK, 'get_order #1')]}")
    noted = reply.response_metadata["conation"]
    assert (noted["action"], reply.text, ran) == ("handoff", engine.config.replies.person, [LOOK])
    assert "A-1042" in engine.lookup(noted["decision"]).handover.summary
    assert graph.invoke(says("Hello?"), thread())["messages"][-1].text == engine.config.replies.held


def own_loop(engine, model, tool_node, **options):
    builder = StateGraph(MessagesState)
    builder.add_node("bot", lambda state: {"messages": [model.invoke(relay.prompt(state["messages"]))]})
    routes = {"answer": "bot"}
    if tickets := options.pop("tickets", None):
        builder.add_node("ticket", lambda _: tickets(relay.decision().handover))
        routes["handoff"] = "ticket"
    relay = add_relay(builder, engine, routes, **options)
    builder.add_node("tools", tool_node(relay)).add_edge("tools", "bot")
    return builder.add_conditional_edges("bot", tools_condition).compile(InMemorySaver())


def test_a_rules_hand_off_reaches_the_hosts_own_node(shop, tools):
    tickets, model = [], scripted(calls(("refund", {"order": "A-1042", "amount": 900})))
    graph = own_loop(shop(Rules), model, lambda _: ToolNode(tools), tickets=tickets.append)
    messages = graph.invoke(says("Refund A-1042"), thread())["messages"]
    assert (len(tickets), [message.type for message in messages]) == (1, ["human", "ai", "tool", "ai"])


class OwnToolNode(ToolNode):
    def __init__(self, tools):
        super().__init__(tools, name="own")


@pytest.mark.parametrize(
    "wrap",
    [
        OwnToolNode,
        lambda tools: ToolNode(tools).with_retry().with_config(tags=["tools"]),
        lambda tools: ToolNode(tools).with_fallbacks([ToolNode(tools)]),
        lambda tools: lambda state: ToolNode(tools).invoke(state),
    ],
    ids=["subclass", "retry", "fallbacks", "inside a function"],
)
def test_a_wrapped_tool_node_is_no_way_round(shop, tools, ran, wrap, driver):
    model = scripted(calls(CANCEL), lambda prompt: "Done." if ran else calls(CANCEL)(prompt))
    graph = own_loop(shop(), model, lambda _: wrap(tools))
    assert (driver.say(graph, "Cancel A-1042").text, ran) == (ASKED, [])
    assert (driver.say(graph, "yes").text, ran) == ("Done.", [CANCEL])


def test_a_retried_node_does_not_repeat_the_call_that_worked(shop, tools, ran):
    failures = [ConnectionError()]

    def flaky():
        """Fails once."""
        if failures:
            raise failures.pop()

    model = scripted(calls(BOOK, ("flaky", {})), "Done.")
    node = ToolNode([*tools, flaky]).with_retry(wait_exponential_jitter=False)
    own_loop(shop(), model, lambda _: node).invoke(says("Book a visit"), thread())
    assert (ran, results(model)) == ([BOOK], ["book_visit #1", "null"])


def test_an_agent_inside_a_graph(shop, tools, ran):
    builder = StateGraph(MessagesState).add_node(
        "agent", create_agent(scripted(calls(CANCEL), "Done."), tools)
    )
    add_relay(builder, shop(), {"answer": "agent"})
    graph = builder.compile(InMemorySaver())
    assert [m.text for m in graph.invoke(says("Cancel A-1042"), thread())["messages"]].count(ASKED) == 1
    assert (graph.invoke(says("yes"), thread())["messages"][-1].text, ran) == ("Done.", [CANCEL])


@pytest.mark.parametrize("kind", ["relay", "chat_graph"])
def test_the_graph_may_pause_at_the_question(shop, tools, ran, kind):
    model = scripted(calls(CANCEL), "Done.")
    if kind == "relay":
        graph = own_loop(shop(), model, lambda _: ToolNode(tools), interrupt=True)
    else:
        graph = chat_graph(shop(), model, tools, InMemorySaver(), interrupt=True)
    (paused,) = graph.invoke(says("Cancel A-1042"), thread())["__interrupt__"]
    assert paused.value == {"question": ASKED, "options": ["yes", "no"]}
    assert (graph.invoke(Command(resume="yes"), thread())["messages"][-1].text, ran) == ("Done.", [CANCEL])


def test_a_transcript_with_no_thread_and_no_ids(shop, tools, ran):
    agent = create_agent(scripted(calls(CANCEL), "Done."), tools, middleware=[ConationMiddleware(shop())])
    before = agent.invoke(says("Cancel A-1042"))["messages"]
    bare = [message.model_copy(update={"id": None, "response_metadata": {}}) for message in before]
    assert (agent.invoke({"messages": [*bare, ("user", "yes")]})["messages"][-1].text, ran) == (
        "Done.",
        [CANCEL],
    )


def test_a_held_tool_that_would_end_the_turn_ends_it_with_the_question(with_tools, shop, tools, ran):
    tools[1].return_direct = True
    graph = with_tools(shop(), scripted(calls(CANCEL), "Done."), tools)
    assert graph.invoke(says("Cancel A-1042"), thread())["messages"][-1].text == ASKED


def test_an_mcp_hint_says_that_a_tool_reads(shop, tools, ran):
    tools[4].metadata, engine = {"readOnlyHint": True}, shop()
    chat_graph(engine, scripted(calls(BOOK), calls(BOOK), "Done."), tools).invoke(
        says("Any visits?"), thread()
    )
    assert (engine.tools.reads("book_visit"), len(ran)) == (True, 2)


def goal(name, tool, **more):
    return {"name": name, "tool": tool, "examples": [name.replace("_", " ")], **more}


@pytest.mark.parametrize(
    "config",
    [
        {"goals": [goal("cancel", "cancel_ordr", confirm=True)]},
        {"goals": [goal("cancel", "stop_purchase", confirm=True)]},
        {"soul": {"guardrails": ["Never call cancel_ordr"]}},
        {"tools": [{"name": "Cancel_Order", "confirm": True}]},
        {"soul": {"guardrails": [{"rule": "No cancelling.", "tools": ["cancelorder"]}]}},
        {
            "goals": [goal("cancel", "cancel_order")],
            "soul": {"guardrails": [{"rule": "No.", "tools": ["cancel_ordr"]}]},
        },
    ],
)
def test_a_misspelt_tool_stops_the_start(make_engine, tools, config):
    with pytest.raises(ConfigError, match="cancel_order"):
        chat_graph(make_engine(config), scripted("Hello."), tools)


@pytest.mark.parametrize(
    "config",
    [
        {"soul": {"guardrails": ["Never call cancel_order"]}},
        {
            "goals": [goal("cancel", "cancel_order"), goal("track_parcel", "get_order")],
            "soul": {"guardrails": [{"rule": "No.", "goals": ["cancel"]}]},
        },
        {"goals": [goal("cancel", "cancel_order", confirm=True), goal("track_parcel", "cancel_order")]},
    ],
)
def test_a_tool_is_protected_whatever_the_turn_is_about(make_engine, tools, ran, config):
    model = scripted(calls(CANCEL), "Done.")
    chat_graph(make_engine(config), model, tools).invoke(says("track parcel"), thread())
    assert (ran, bool(model.prompts)) == ([], True)


YES = ["yes", "um yes", "👍🏾", "Yes, please go ahead."]
NOT_YES = [
    "no",
    "yes, only if it's free",
    "don't cancel A-1042",
    "has A-1042 shipped?",
    "cancel A-1043",
    "sure, later",
]
POOL = [CANCEL, OTHER, *(("refund", {"order": "A-1042", "amount": amount}) for amount in (5, 50))]
SAID = {
    "Shall I cancel order A-1042?": [CANCEL],
    "Shall I refund 50 on A-1042?": [POOL[3]],
    "Anything else?": [],
}
LINES = ["(order: A-1042)", "(order: A-1043)", "Refund 5 on", "Refund 50 on"]


def test_no_call_runs_without_consent_and_none_twice(with_tools, shop, tools, ran, now):
    """The model calls at random, and the test keeps its own account of what each question showed."""
    rng, consented = random.Random(23), 0

    def careless(prompt):
        if rng.random() < (0.25 if prompt[-1].type == "tool" else 0.55):
            return calls(*rng.choices([*POOL, LOOK], k=rng.randint(1, 3)))(prompt)
        return rng.choice([*SAID])

    graph = with_tools(shop(), scripted(careless), tools)
    for conversation in range(12):
        shown, done = [], set()
        for _ in range(8):
            text, is_late = rng.choice(rng.choice([YES, NOT_YES])), rng.random() < 0.1
            now[0] += 30 * 86400 if is_late else 20
            ran.clear()
            reply = graph.invoke(says(text), thread(f"t{conversation}"))["messages"][-1].text
            made = Counter(str(call) for call in ran if call[0] != "get_order")
            assert made <= Counter(map(str, shown if text in YES and not is_late else [])), (text, shown)
            consented, done = consented + made.total(), done | made.keys()
            shown = [call for call, line in zip(POOL, LINES, strict=True) if line in reply]
            shown += [call for call in SAID.get(reply, ()) if str(call) not in done]
    assert consented > 10
