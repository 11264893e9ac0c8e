import json

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import (
    HumanInTheLoopMiddleware,
    ModelRetryMiddleware,
    PIIMiddleware,
    SummarizationMiddleware,
    wrap_model_call,
)
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from conation.errors import InputError
from conation.testing.chat import FakeChatModel
from conation_langgraph.middleware import ConationMiddleware
from tests.langgraph.support import LOST, NO_REFUNDS, VAGUE, actions, calls, says, thread

EMAIL = "ann@example.com"


@pytest.fixture(params=["first", "last"])
def agent(request):
    """An agent with Conation on either side of another middleware."""

    def make(engine, model, other, tools=(), **options):
        both = [ConationMiddleware(engine, **options), other]
        ordered = both if request.param == "first" else both[::-1]
        return create_agent(model, tools, middleware=ordered, checkpointer=InMemorySaver())

    return make


def look_up():
    """Look up the card."""
    return "Active."


def test_it_decides_once_a_turn_and_keeps_the_agents_prompt(engine, driver):
    model = FakeChatModel(replies=[calls("look_up"), "Done."])
    graph = create_agent(model, [look_up], system_prompt="Be brief.", middleware=[ConationMiddleware(engine)])
    state = driver.invoke(graph, says(LOST))
    assert set(state) == {"messages", "conation_decisions"}
    (logged,) = engine.history()
    assert state["conation_decisions"] == [logged.decision]
    assert ([use.name for use in logged.report.tools], logged.report.reply) == (["look_up"], "Done.")
    assert all(prompt[0].text.startswith("Be brief.\n\nYou are") for prompt in model.prompts)


def test_it_stores_only_redacted_text(agent, engine, driver):
    model = FakeChatModel(replies=[f"I wrote to {EMAIL}."])
    graph = agent(engine, model, PIIMiddleware("email", apply_to_output=True))
    driver.say(graph, f"{LOST}, write to {EMAIL}")
    driver.say(graph, f"{EMAIL} is about {VAGUE}")
    stored = json.dumps(engine.export(user="ann"))
    assert engine.history()[0].report.reply == "I wrote to [REDACTED_EMAIL]."
    assert EMAIL not in stored + repr(graph.get_state(thread()).values)


def test_a_summary_is_not_taken_for_the_users_message(agent, engine, driver):
    summariser = SummarizationMiddleware(
        FakeChatModel(replies=["They lost a card."]), trigger=("messages", 3), keep=("messages", 1)
    )
    model = FakeChatModel(replies=[calls("look_up"), calls("look_up"), "Done."])
    graph = agent(engine, model, summariser, [look_up])
    assert [driver.say(graph, LOST).text for _ in range(2)] == ["Done.", "Done."]
    assert LOST not in [message.text for message in model.prompts[2]]
    first, second = engine.history()
    assert (first.decision.message, second.decision.message) == (LOST, LOST)
    assert (len(first.report.tools), first.report.reply, second.report.tools) == (2, "Done.", [])


@pytest.mark.parametrize("verdict", ["approve", "reject"])
def test_it_never_bypasses_an_approval(agent, engine, driver, verdict):
    def freeze():
        """Freeze the card."""
        ran.append(True)

    ran, model = [], FakeChatModel(replies=[calls("freeze"), "Done."])
    graph = agent(engine, model, HumanInTheLoopMiddleware({"freeze": True}), [freeze], approvals=["freeze"])
    assert "__interrupt__" in driver.invoke(graph, says(LOST), thread())
    assert ran == []
    driver.invoke(
        graph, Command(resume={"decisions": [{"type": verdict}]}), {"configurable": {"thread_id": "t"}}
    )
    (logged,) = engine.history(user="ann")
    (use,) = logged.report.tools
    assert (bool(ran), use.success, use.needed_approval) == (verdict == "approve", verdict == "approve", True)


def test_a_retried_model_call_is_one_decision(agent, engine):
    def fail(_):
        raise ConnectionError

    graph = agent(engine, FakeChatModel(replies=[fail, "Done."]), ModelRetryMiddleware(initial_delay=0))
    assert graph.invoke(says(LOST), thread())["messages"][-1].text == "Done."
    assert actions(engine) == ["answer"]


def test_guardrails_stop_a_tool_and_hold_back_tokens(bank, driver):
    def wipe():
        """Wipe the account."""
        pytest.fail("A forbidden tool ran.")

    engine, model = bank(NO_REFUNDS), FakeChatModel(replies=[calls("wipe"), "Have a full refund."])
    graph = create_agent(model, [wipe], middleware=[ConationMiddleware(engine)])
    assert driver.tokens(graph, says(LOST))[1:] == [engine.config.replies.refused]
    assert engine.history()[0].report.refusals == 2


def test_middleware_that_rewrites_each_request_starts_no_new_turn(engine):
    @wrap_model_call
    def rewrite(request, handler):
        first, *rest = request.messages
        rewritten = first.model_copy(update={"content": f"{LOST} at step {len(rest)}"})
        return handler(request.override(messages=[rewritten, *rest, HumanMessage("Be brief.")]))

    model = FakeChatModel(replies=[calls("look_up"), "Done."])
    graph = create_agent(model, [look_up], middleware=[rewrite, ConationMiddleware(engine)])
    assert len(graph.invoke(says(f"{LOST}, {EMAIL}"))["messages"]) == 4
    assert [logged.decision.message for logged in engine.history()] == [f"{LOST} at step 0"]


@pytest.mark.parametrize("approved", [True, False])
def test_an_approval_needs_no_other_middleware(agent, engine, driver, approved):
    def freeze():
        """Freeze the card."""
        ran.append(True)

    ran, model = [], FakeChatModel(replies=[calls("freeze"), "Done."])
    graph = agent(engine, model, HumanInTheLoopMiddleware({"other": True}), [freeze], approvals=["freeze"])
    paused = driver.invoke(graph, says(LOST), thread())
    assert (paused["__interrupt__"][0].value, ran) == ({"tool": "freeze", "arguments": {}}, [])
    assert driver.invoke(graph, Command(resume=approved), thread())["messages"][-1].text == "Done."
    assert ran == [True] * approved


def test_a_misspelt_approval_does_not_let_the_tool_run(bank):
    def freeze_card():
        """Freeze the card."""
        pytest.fail("It ran unapproved.")

    middleware = [ConationMiddleware(bank(), approvals=["freez_card", "a_tool_of_another_agent"])]
    graph = create_agent(FakeChatModel(replies=[calls("freeze_card")]), [freeze_card], middleware=middleware)
    with pytest.raises(InputError, match="Did you mean 'freeze_card'"):
        graph.invoke(says(LOST), thread())
