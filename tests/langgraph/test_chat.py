import os
from typing import Annotated

import pytest
from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.utils import count_tokens_approximately
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START
from langgraph.prebuilt import InjectedState
from langgraph.types import Command

from conation import Guidance
from conation.errors import InputError
from conation.testing.chat import FakeChatModel, last_said
from conation_langgraph import chat_graph, goals_from_tools
from conation_langgraph.prompts import build_prompt
from tests.langgraph.support import LOST, NO_REFUNDS, VAGUE, actions, calls, says, texts, thread

MODEL_URL = os.environ.get("CONATION_TEST_MODEL_URL")


@pytest.fixture
def ran():
    return []


@pytest.fixture
def tools(ran):
    @tool(response_format="content_and_artifact")
    def look_up(state: Annotated[dict, InjectedState]):
        """Look up the card."""
        ran.append("look_up")
        return state["messages"][0].text, {"outcome": "active"}

    def freeze():
        """Freeze the card."""
        ran.append("freeze")

    def wipe():
        """Wipe the account."""
        ran.append("wipe")

    def broken():
        """Fail."""
        raise RuntimeError("password=hunter2")

    return [look_up, freeze, wipe, broken]


def test_without_a_model_replies_come_from_goals_and_passages(engine, make_engine, driver):
    state = driver.invoke(chat_graph(engine), says(LOST))
    assert texts(state["messages"]) == [LOST, "Freeze it in the app."]
    engine.feedback(state["messages"][-1].response_metadata["conation"]["decision"], success=True)
    assistant = make_engine()
    assistant.remember("My dog is called Rex.", user="ann")
    state = driver.invoke(chat_graph(assistant), says("What is my dog called?"), thread())
    assert "Rex" in state["messages"][-1].text
    assert [decision.policy.action for decision in state["conation_decisions"]] == ["retrieve", "answer"]


def test_the_drawing_shows_the_loops(engine, model, tools):
    edges = {(edge.source, edge.target) for edge in chat_graph(engine, model, tools).get_graph().edges}
    assert {(START, "relay"), ("relay", "reflect"), ("reflect", "relay"), ("tools", "answer")} <= edges


def test_tools_are_guarded_run_and_reported(bank, tools, ran, driver):
    engine = bank(NO_REFUNDS)
    model = FakeChatModel(replies=[calls("look_up", "wipe", "broken"), "Done."])
    state = driver.invoke(chat_graph(engine, model, tools, InMemorySaver()), says(LOST), thread())
    assert ran == ["look_up"]
    assert (state["messages"][2].text, state["messages"][-1].text) == (LOST, "Done.")
    assert "hunter2" not in repr(state["messages"])
    report = engine.history()[-1].report
    used = [(use.name, use.success, use.outcome) for use in report.tools]
    assert (used, report.refusals) == ([("look_up", True, "active"), ("broken", False, None)], 1)


@pytest.mark.parametrize(("written", "sent"), [("A full refund.", None), ("It is frozen.", "It is frozen.")])
def test_a_reply_under_review_is_streamed_whole_once_it_has_passed(bank, driver, written, sent):
    engine = bank(NO_REFUNDS)
    graph = chat_graph(engine, FakeChatModel(replies=[written]))
    assert driver.tokens(graph, says(LOST)) == [sent or engine.config.replies.refused]


@pytest.mark.parametrize("replies", [[lambda _: calls("freeze")], [""]])
def test_a_model_that_never_answers_still_ends_in_a_reply(engine, tools, replies):
    graph = chat_graph(engine, FakeChatModel(replies=replies), tools, tool_rounds=2)
    assert graph.invoke(says(LOST))["messages"][-1].text == engine.config.replies.error


@pytest.mark.parametrize("approved", [True, False, "no"])
def test_an_approval_runs_each_tool_at_most_once(engine, tools, ran, driver, approved):
    model = FakeChatModel(replies=[calls("look_up", "freeze"), "Done."])
    graph = chat_graph(engine, model, tools, InMemorySaver(), approve=["freeze"])
    paused = driver.invoke(graph, says(LOST), thread())
    assert (paused["__interrupt__"][0].value, ran) == ({"tool": "freeze", "arguments": {}}, ["look_up"])
    state = driver.invoke(graph, Command(resume=approved), {"configurable": {"thread_id": "t"}})
    assert ran == ["look_up", "freeze"][: 1 + (approved is True)]
    assert [decision.policy.goal for decision in state["conation_decisions"]] == ["lost_card"]
    use = engine.history()[-1].report.tools[1]
    assert (use.needed_approval, use.success) == (True, approved is True)


def test_a_procedure_never_skips_its_approval(engine, tools, ran):
    def routine(prompt):
        done = last_said(prompt).name
        return {None: calls("look_up"), "look_up": calls("freeze")}.get(done, "Frozen.")

    graph = chat_graph(engine, FakeChatModel(replies=[routine]), tools, InMemorySaver(), approve=["freeze"])
    for number in range(7):
        config = thread(f"t{number}", f"user{number}")
        assert "__interrupt__" in graph.invoke(says(LOST), config)
        assert ran.count("freeze") == number
        decision = graph.invoke(Command(resume=True), config)["conation_decisions"][-1]
        engine.feedback(decision, success=True)
    assert "crystallize" in actions(engine)
    assert decision.guidance.steps == ["look_up", "freeze", "answer"]


def test_a_budget_keeps_calls_with_their_results(engine):
    decision = engine.decide(LOST, session="s", user="ann")
    turn = [
        HumanMessage("Look it up."),
        calls("look_up"),
        ToolMessage("x" * 800, tool_call_id="call-look_up"),
    ]
    messages = [SystemMessage("Be brief."), *turn, AIMessage("Found."), *turn]
    for budget, count in ((1000, 9), (560, 9), (260, 5)):
        limited = decision.model_copy(update={"guidance": Guidance(token_budget=budget)})
        prompt = build_prompt(engine, limited, messages)
        assert (len(prompt), prompt[1].type) == (count, "human")
        assert count_tokens_approximately(prompt) <= budget
        assert prompt[0].text.startswith("Be brief.\n\nYou are")
    assert len(messages[-1].text) == 800


def test_goals_come_from_tools(make_engine, model):
    @tool
    def get_weather(city: str):
        """Get the weather forecast for a city.

        Details that do not describe the goal.
        """

    def book_table(people: int):
        """Book a table at a restaurant."""

    get_weather.metadata = {"examples": ["will it rain tomorrow"], "stakes": 0.5}
    weather, table = goals = goals_from_tools([get_weather, book_table])
    assert (weather.description, weather.stakes) == ("Get the weather forecast for a city.", 0.5)
    assert (table.name, table.tool) == ("book_table", "book_table")
    chat_graph(make_engine({"goals": goals}), model, [get_weather]).invoke(says("will it rain tomorrow"))
    assert "The tool get_weather serves this goal." in model.prompts[0][-1].text


def test_bad_arguments_are_named(engine, model, tools):
    for options, message in [
        ({"model": "gpt"}, "model: got 'gpt'"),
        ({"tools": tools}, "only a model can call them"),
        ({"model": model, "tools": tools, "approve": ["freze"]}, "Did you mean 'freeze'"),
        ({"without": ["retreive"]}, "Did you mean 'retrieve'"),
        ({"idle_seconds": 0}, "idle_seconds: got 0"),
    ]:
        with pytest.raises(InputError, match=message):
            chat_graph(engine, **options)


@pytest.mark.skipif(not MODEL_URL, reason="CONATION_TEST_MODEL_URL is not set")
def test_a_conversation_with_a_real_model(engine, driver):
    from langchain_openai import ChatOpenAI

    model = ChatOpenAI(base_url=MODEL_URL, api_key="none", model="local", temperature=0, max_tokens=24)
    graph = chat_graph(engine, model, checkpointer=InMemorySaver())
    question = driver.say(graph, VAGUE)
    tokens = driver.tokens(graph, says("the first one"))
    thanks = driver.say(graph, "Thank you!")
    transcript = graph.get_state(thread()).values["messages"]
    assert actions(engine) == ["ask", "answer", "answer"]
    assert len(tokens) > 1
    assert texts(transcript[1::2]) == [question.text, "".join(tokens), thanks.text]
    assert thanks.usage_metadata["output_tokens"] > 0
    assert engine.history()[1].report.reply == "".join(tokens)
